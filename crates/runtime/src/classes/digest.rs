//! The hash by which the cache knows a class.

use dewar_classfile::{ClassFile, tag};

use crate::Class;

/// It is a secret if the class's bytes are one.
pub type Digest = [u8; 32];

/// The JDK numbers the classes that it generates under these names in the order in which it makes them.
const NUMBERED: [&[u8]; 3] = [b"$Proxy", b"Accessor", b"$$Lambda$"];

fn is_numbered(name: &[u8]) -> bool {
    let stem = &name[..name.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1)];
    stem.len() < name.len() && NUMBERED.iter().any(|suffix| stem.ends_with(suffix))
}

/// The hash of all of a class's bytes, unless its [`Class::digest`] leaves its name out.
pub(super) fn of_bytes(file: ClassFile) -> Option<Digest> {
    (!is_numbered(file.name())).then(|| blake3::hash(file.bytes()).into())
}

/// No class file starts as the texts below do, so none has one of these hashes.
fn of_parts(kind: &str, parts: &[&[u8]]) -> Digest {
    let mut hasher = blake3::Hasher::new();
    hasher.update(kind.as_bytes());
    for part in parts {
        hasher.update(&(part.len() as u32).to_le_bytes()).update(part);
    }
    hasher.finalize().into()
}

fn without_name(file: ClassFile) -> Digest {
    let (bytes, name) = (file.bytes(), file.name());
    // The name's tag and length come before it.
    let start = name.as_ptr().addr() - bytes.as_ptr().addr() - 3;
    debug_assert!(bytes[start] == tag::UTF8);
    of_parts("numbered", &[&bytes[..start], &bytes[start + 3 + name.len()..]])
}

impl Class {
    /// Two classes have the same digest, under one JDK, only if their class files are the same, but for the number in a
    /// generated name. A class of the JDK's image, an array and a primitive type are known by their names.
    pub fn digest(&self) -> Digest {
        *self.digest.get().unwrap_or_else(|| {
            let digest = match self.class_file().filter(|_| !self.from_image) {
                Some(file) => of_bytes(file).unwrap_or_else(|| without_name(file)),
                None => of_parts("named", &[self.name()]),
            };
            self.digest.set_once(self.owner().arena.alloc(digest))
        })
    }

    /// The digest, if it covers every byte.
    pub(super) fn exact_digest(&self) -> Option<Digest> {
        (!is_numbered(self.file().name())).then(|| self.digest())
    }
}

#[cfg(test)]
mod tests {
    use dewar_classfile::write::ClassWriter;
    use dewar_classfile::{ParseOptions, parse};

    use super::*;

    #[test]
    fn only_the_numbers_of_generated_names_are_left_out() {
        let digest = |name: &str, flags| {
            let bytes = ClassWriter::new(name.as_bytes(), 61, flags).bytes();
            let index = parse(&bytes, &ParseOptions { max_major: 61, preview: false, trusted: false }).unwrap();
            let file = ClassFile::new(&bytes, &index);
            of_bytes(file).unwrap_or_else(|| without_name(file))
        };
        assert_eq!(digest("jdk/proxy1/$Proxy9", 0), digest("jdk/proxy2/$Proxy10", 0));
        assert_ne!(digest("jdk/proxy1/$Proxy9", 0), digest("jdk/proxy1/$Proxy9", 1));
        assert_ne!(digest("Outer$1", 0), digest("Outer$2", 0));
    }
}
