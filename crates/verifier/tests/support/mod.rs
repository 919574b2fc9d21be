//! A small world of classes for the verifier to ask about.

use dewar_assembler::Class;
use dewar_classfile::access::*;
use dewar_classfile::{ClassFile, FormatError, ParseOptions, parse};
use dewar_verifier::{Environment, Error, replay, verify_with_transcript};

pub const OPTIONS: ParseOptions = ParseOptions { max_major: 61, preview: false, trusted: false };

/// The last class is the one that is verified.
pub struct World {
    classes: Vec<(Vec<u8>, Vec<u32>)>,
    /// The names that were asked for, in order.
    pub loaded: Vec<String>,
}

impl World {
    pub fn new() -> Self {
        let interface = |name| Class::new(name).flags(INTERFACE | ABSTRACT);
        let classes = [
            Class::new("java/lang/Object").extends("").method(PROTECTED | NATIVE, "clone()Ljava/lang/Object;", ""),
            Class::new("java/lang/Throwable"),
            Class::new("java/lang/String"),
            Class::new("java/lang/RuntimeException").extends("java/lang/Throwable"),
            Class::new("java/lang/LinkageError").extends("java/lang/Throwable"),
            interface("java/lang/Runnable"),
            interface("java/lang/Cloneable"),
            interface("Face"),
            Class::new("p/Base").field(PROTECTED, "guarded", "I").method(PROTECTED, "<init>()V", "return"),
            Class::new("Left").extends("p/Base"),
            Class::new("Right").extends("p/Base"),
        ];
        let classes = classes.map(|class| (class.bytes(), parse(&class.bytes(), &OPTIONS).unwrap()));
        Self { classes: classes.into(), loaded: Vec::new() }
    }

    pub fn verify(&mut self, bytes: &[u8]) -> Result<Result<(), Error<String>>, FormatError> {
        self.with(bytes, |class, world| world.verify_and_replay(class))
    }

    /// Runs `work` with this as the last class.
    pub fn with<T>(&mut self, bytes: &[u8], work: impl FnOnce(ClassFile, &mut Self) -> T) -> Result<T, FormatError> {
        let index = parse(bytes, &OPTIONS)?;
        self.classes.push((bytes.to_vec(), index.clone()));
        self.loaded.clear();
        let outcome = work(ClassFile::new(bytes, &index), self);
        self.classes.pop();
        Ok(outcome)
    }

    /// A replay must succeed as the verification did, and load the same classes first in the same order.
    fn verify_and_replay(&mut self, class: ClassFile) -> Result<(), Error<String>> {
        let Some(transcript) = verify_with_transcript(class, self)? else { return Ok(()) };
        let verified = std::mem::take(&mut self.loaded);
        assert_eq!(replay(class, self, &transcript), Ok(true));
        let firsts = |names: &[String]| {
            Vec::from_iter((0..names.len()).filter(|&i| !names[..i].contains(&names[i])).map(|i| names[i].clone()))
        };
        assert_eq!(firsts(&self.loaded), firsts(&verified));
        self.loaded = verified;
        Ok(())
    }

    fn find(&self, name: &[u8]) -> Option<usize> {
        (0..self.this_class()).find(|&class| self.class_file(class).name() == name)
    }
}

impl Environment for World {
    type Class = usize;
    type Error = String;

    fn this_class(&self) -> usize {
        self.classes.len() - 1
    }

    fn load(&mut self, name: &[u8]) -> Result<usize, String> {
        let text = String::from_utf8_lossy(name).into_owned();
        self.loaded.push(text.clone());
        self.find(name).ok_or(text)
    }

    fn superclass(&self, class: usize) -> Option<usize> {
        self.find(self.class_file(class).super_name()?)
    }

    fn class_file(&self, class: usize) -> ClassFile<'_> {
        ClassFile::new(&self.classes[class].0, &self.classes[class].1)
    }

    fn is_in_same_package(&self, class: usize) -> bool {
        !self.class_file(class).name().contains(&b'/')
    }
}
