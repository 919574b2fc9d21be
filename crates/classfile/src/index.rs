//! Builds a class file's index: the offsets that make every look-up O(1).
//!
//! The index is a header, one word for each constant-pool entry (the offset of its tag, or 0), the field section, the
//! method section, and the offset of each bootstrap method. A member section holds every member's hash, then every
//! member's [`record`], then, if there are more than [`SCAN_LIMIT`] members, their numbers sorted by hash, name and
//! descriptor. It is sorted and not hashed so that colliding names cannot make loading quadratic.
//!
//! This pass checks the version, and that everything it steps over lies within the file.

use crate::bytes::{slice_at, u8_at, u16_at, u32_at};
use crate::{Attributes, ClassFile, FormatError, FormatErrorKind, access, descriptor, member_hash, mutf8, tag};

/// The words of the header.
pub(crate) mod header {
    pub const CONSTANT_COUNT: usize = 0;
    /// The offset of the class's access flags.
    pub const BODY: usize = 1;
    /// Each is followed by a count: where in the index a section starts.
    pub const FIELDS: usize = 2;
    pub const METHODS: usize = 4;
    pub const BOOTSTRAPS: usize = 6;
    /// The offset of the class's attribute table.
    pub const ATTRIBUTES: usize = 8;
    pub const LENGTH: usize = 9;
}

/// The words of a member's record.
pub(crate) mod record {
    pub const OFFSET: usize = 0;
    /// The flags in the low half; a method's argument slots in the high half.
    pub const FLAGS: usize = 1;
    /// The offset of the body of a method's `Code` attribute, or 0.
    pub const CODE: usize = 2;
    pub const LENGTH: usize = 3;
}

/// Up to this many hashes, two cache lines, are scanned.
pub(crate) const SCAN_LIMIT: usize = 32;

const PREVIEW_MINOR: u16 = 0xFFFF;

#[derive(Clone, Copy, Debug)]
pub struct ParseOptions {
    /// The JDK's own class-file version: 61 for JDK 17.
    pub max_major: u16,
    /// `--enable-preview`.
    pub preview: bool,
    /// Check only the version and the file's outline, as suits the JDK's own classes.
    pub trusted: bool,
}

/// Checks a class file's format (JVMS 4.8) and returns the index that [`ClassFile::new`] takes.
pub fn parse(bytes: &[u8], options: &ParseOptions) -> Result<Vec<u32>, FormatError> {
    if bytes.len() < 8 {
        return Err(truncated());
    }
    let magic = u32_at(bytes, 0);
    if magic != 0xCAFE_BABE {
        return Err(FormatError::malformed(format_args!("Incompatible magic value {magic} in class file")));
    }
    let mut indexer = Indexer { bytes, at: 8, index: Vec::new() };
    let pool = indexer.constants();
    // The version comes first, since a newer file may hold constants that are unknown here. Its message wants a name.
    let name = if pool.is_ok() { indexer.class().name() } else { b"<Unknown>" };
    check_version(u16_at(bytes, 6), u16_at(bytes, 4), name, options)?;
    pool?;
    indexer.body()?;
    if !options.trusted {
        crate::check::check(indexer.class())?;
    }
    Ok(indexer.index)
}

fn check_version(major: u16, minor: u16, name: &[u8], options: &ParseOptions) -> Result<(), FormatError> {
    let max = options.max_major;
    if (45..=max).contains(&major)
        && (major < 56 || minor == 0 || (minor == PREVIEW_MINOR && major == max && options.preview))
    {
        return Ok(());
    }
    let name = mutf8::to_str(name);
    let version = format!("(class file version {major}.{minor})");
    let only = "this version of the Java Runtime only recognizes";
    let message = if major < 45 {
        format!("{name} {version} was compiled with an invalid major version")
    } else if major > max {
        format!(
            "{name} has been compiled by a more recent version of the Java Runtime {version}, \
             {only} class file versions up to {max}.0"
        )
    } else if minor != PREVIEW_MINOR {
        format!("{name} {version} was compiled with an invalid non-zero minor version")
    } else if major != max {
        format!(
            "{name} {version} was compiled with preview features that are unsupported. \
             This version of the Java Runtime only recognizes preview features for class file version {max}.{minor}"
        )
    } else {
        format!("Preview features are not enabled for {name} {version}. Try running with '--enable-preview'")
    };
    Err(FormatError { kind: FormatErrorKind::UnsupportedClassVersion, message })
}

fn truncated() -> FormatError {
    FormatError::malformed(format_args!("Truncated class file"))
}

struct Indexer<'a> {
    bytes: &'a [u8],
    at: usize,
    index: Vec<u32>,
}

impl Indexer<'_> {
    /// A view of what has been indexed so far.
    fn class(&self) -> ClassFile<'_> {
        ClassFile::new(self.bytes, &self.index)
    }

    #[inline]
    fn skip(&mut self, length: usize) -> Result<(), FormatError> {
        self.at += length;
        if self.at <= self.bytes.len() { Ok(()) } else { Err(truncated()) }
    }

    #[inline]
    fn count(&mut self) -> Result<usize, FormatError> {
        self.skip(2)?;
        Ok(u16_at(self.bytes, self.at - 2).into())
    }

    fn constants(&mut self) -> Result<(), FormatError> {
        let count = self.count()?;
        if count == 0 {
            return Err(FormatError::malformed(format_args!("Illegal constant pool size 0 in class file")));
        }
        // Few classes need more for their members than for their constants.
        self.index.reserve(header::LENGTH + 2 * count);
        self.index.resize(header::LENGTH + count, 0);
        let (bytes, offsets) = (self.bytes, &mut self.index[header::LENGTH..]);
        let (mut at, mut i) = (self.at, 1);
        while i < count {
            offsets[i] = at as u32;
            i += 1;
            at += match *bytes.get(at).ok_or_else(truncated)? {
                tag::UTF8 => 3 + usize::from(u16_at(bytes, at + 1)),
                tag::CLASS | tag::STRING | tag::METHOD_TYPE | tag::MODULE | tag::PACKAGE => 3,
                tag::METHOD_HANDLE => 4,
                tag::INTEGER | tag::FLOAT | tag::FIELD..=tag::NAME_AND_TYPE | tag::DYNAMIC | tag::INVOKE_DYNAMIC => 5,
                tag::LONG | tag::DOUBLE => {
                    i += 1;
                    9
                }
                other => {
                    return Err(FormatError::malformed(format_args!("Unknown constant tag {other} in class file")));
                }
            };
        }
        if i > count {
            return Err(FormatError::malformed(format_args!("Invalid constant pool entry {} in class file", i - 2)));
        }
        self.index[header::CONSTANT_COUNT] = count as u32;
        self.index[header::BODY] = at as u32;
        self.skip(at - self.at)
    }

    fn body(&mut self) -> Result<(), FormatError> {
        self.skip(6)?;
        if self.class().flags() & access::MODULE != 0 {
            let name = mutf8::to_str(self.class().name());
            let message = format!("{name} is not a class because access_flag ACC_MODULE is set");
            return Err(FormatError { kind: FormatErrorKind::NoClassDefFound, message });
        }
        let interfaces = self.count()?;
        self.skip(2 * interfaces)?;
        self.members(header::FIELDS)?;
        self.members(header::METHODS)?;
        self.index[header::ATTRIBUTES] = self.at as u32;
        let bootstraps = self.attributes(b"BootstrapMethods")?;
        self.index[header::BOOTSTRAPS] = self.index.len() as u32;
        if bootstraps != 0 && self.class().major_version() >= 51 {
            self.bootstraps(bootstraps)?;
        }
        if self.at != self.bytes.len() {
            let name = mutf8::to_str(self.class().name());
            return Err(FormatError::malformed(format_args!("Extra bytes at the end of class file {name}")));
        }
        Ok(())
    }

    /// Steps over an attribute table. Returns the offset of the body of the attribute called `wanted`, or 0.
    #[inline]
    fn attributes(&mut self, wanted: &[u8]) -> Result<usize, FormatError> {
        let mut found = 0;
        for _ in 0..self.count()? {
            if found == 0 && self.class().utf8(u16_at(self.bytes, self.at)) == wanted {
                found = self.at + Attributes::HEADER;
            }
            self.skip(Attributes::HEADER + u32_at(self.bytes, self.at + 2) as usize)?;
        }
        Ok(found)
    }

    fn members(&mut self, section: usize) -> Result<(), FormatError> {
        let count = self.count()?;
        let start = self.index.len();
        self.index[section] = start as u32;
        self.index[section + 1] = count as u32;
        self.index.resize(start + count * (1 + record::LENGTH), 0);
        for i in 0..count {
            let offset = self.at;
            self.skip(6)?;
            let code = self.attributes(b"Code")?;
            let class = self.class();
            let written = u16_at(self.bytes, offset);
            let name = class.utf8(u16_at(self.bytes, offset + 2));
            let descriptor = class.utf8(u16_at(self.bytes, offset + 4));
            let flags = if section == header::METHODS {
                let flags = method_flags(written, name, class.major_version());
                let slots = descriptor::parameter_slots(descriptor) + u32::from(flags & access::STATIC == 0);
                u32::from(flags) | slots.min(0xFFFF) << 16
            } else {
                u32::from(written & access::OF_FIELD)
            };
            self.index[start + i] = member_hash(name, descriptor);
            let words = &mut self.index[start + count + i * record::LENGTH..];
            words[record::OFFSET] = offset as u32;
            words[record::FLAGS] = flags;
            words[record::CODE] = code as u32;
        }
        if count > SCAN_LIMIT {
            let members = self.class().members(section);
            let mut order: Vec<u64> = members.hashes.iter().zip(0..).map(|(&h, i)| u64::from(h) << 32 | i).collect();
            order.sort_unstable();
            for colliding in order.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
                colliding.sort_unstable_by_key(|&key| members.get(key as u16).key());
            }
            self.index.extend(order.iter().map(|&key| key as u32));
        }
        Ok(())
    }

    fn bootstraps(&mut self, body: usize) -> Result<(), FormatError> {
        let length = u32_at(self.bytes, body - 4) as usize;
        let table = slice_at(self.bytes, body, length);
        let count = u16_at(table, 0);
        self.index[header::BOOTSTRAPS + 1] = count.into();
        let mut at = 2;
        for _ in 0..count {
            self.index.push((body + at) as u32);
            at += 4 + 2 * usize::from(u16_at(table, at + 2));
        }
        if at != length {
            let name = mutf8::to_str(self.class().name());
            return Err(FormatError::malformed(format_args!("Bad length on BootstrapMethods in class file {name}")));
        }
        Ok(())
    }
}

/// A class initialiser's flags are ignored but for `STATIC`, and before version 51 that is implied (JVMS 4.6).
fn method_flags(written: u16, name: &[u8], major: u16) -> u16 {
    match (u8_at(name, 0) == b'<' && name == b"<clinit>", major) {
        (false, _) => written & access::OF_METHOD,
        (true, ..=50) => access::STATIC,
        (true, 51..=60) => written & (access::STATIC | access::STRICT),
        (true, _) => written & access::STATIC,
    }
}
