//! The JDK's `lib/modules` file.
//!
//! The index is read here, and classes are lent straight from a mapping that all processes share. The JDK's libjimage
//! would copy each one, and on Debian it brings the C++ library in with it. It is loaded only for an image that jlink
//! has compressed.

use std::borrow::Cow;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use dewar_layout::space::JDK_CLASSES;
use rustix::mm::{MapFlags, ProtFlags, mmap};

use crate::{Home, Library};

const MAGIC: u32 = 0xcafe_dada;
const VERSION: u32 = 1 << 16;
const HEADER_SIZE: usize = 28;
const HASH_MULTIPLIER: u32 = 0x0100_0193;

/// A resource's attributes, by their numbers in the file.
mod attribute {
    pub const MODULE: usize = 1;
    pub const PARENT: usize = 2;
    pub const BASE: usize = 3;
    pub const EXTENSION: usize = 4;
    pub const OFFSET: usize = 5;
    pub const COMPRESSED_SIZE: usize = 6;
    pub const SIZE: usize = 7;
}

struct Location {
    /// Where the attributes are, which is libjimage's name for the resource.
    at: usize,
    attributes: [usize; 8],
}

pub struct Image {
    /// A perfect hash table: `redirect` leads to an index of `offsets`, and that to a place in `locations`.
    redirect: &'static [u8],
    offsets: &'static [u8],
    locations: &'static [u8],
    strings: &'static [u8],
    resources: &'static [u8],
    file: PathBuf,
    library: PathBuf,
    /// The address of libjimage's reader.
    reader: OnceLock<Option<(Library, usize)>>,
}

fn word(words: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*words.get(4 * index..)?.first_chunk()?))
}

fn hash(parts: &[&[u8]], seed: u32) -> usize {
    let bytes = parts.iter().copied().flatten();
    (bytes.fold(seed, |hash, &byte| hash.wrapping_mul(HASH_MULTIPLIER) ^ u32::from(byte)) & 0x7fff_ffff) as usize
}

/// Maps the file where metadata can name its classes, if it fits and those addresses are free.
fn map(file: &File) -> std::io::Result<&'static [u8]> {
    let length = file.metadata()?.len() as usize;
    let wish = if length <= JDK_CLASSES.size { JDK_CLASSES.address() } else { 0 };
    // SAFETY: the address is only a hint, and an installed JDK's files are replaced, never rewritten in place.
    unsafe {
        let start = mmap(wish as *mut _, length, ProtFlags::READ, MapFlags::SHARED, file, 0)?;
        Ok(std::slice::from_raw_parts(start.cast(), length))
    }
}

impl Image {
    /// Whether the file lies at the start of [`JDK_CLASSES`].
    pub fn is_in_place(&self) -> bool {
        self.redirect.as_ptr() as usize == JDK_CLASSES.address() + HEADER_SIZE
    }

    /// The file stays mapped until the process ends.
    pub fn open(home: &Home) -> Result<Self, String> {
        let file = home.modules();
        let mapping = File::open(&file).and_then(|file| map(&file));
        let mapping = mapping.map_err(|error| format!("Cannot read {}: {error}", file.display()))?;
        Self::split(mapping, home).ok_or_else(|| format!("{} is damaged", file.display()))
    }

    fn split(bytes: &'static [u8], home: &Home) -> Option<Self> {
        let size = |index| word(bytes, index).map(|size| size as usize);
        let table = size(4).filter(|&length| length > 0 && word(bytes, 0) == Some(MAGIC))? * 4;
        word(bytes, 1).filter(|&version| version == VERSION)?;
        let mut rest = bytes.get(HEADER_SIZE..)?;
        Some(Self {
            redirect: rest.split_off(..table)?,
            offsets: rest.split_off(..table)?,
            locations: rest.split_off(..size(5)?)?,
            strings: rest.split_off(..size(6)?)?,
            resources: rest,
            file: home.modules(),
            library: home.library("jimage"),
            reader: OnceLock::new(),
        })
    }

    pub fn class(&self, module: &str, name: &[u8]) -> Option<Cow<'static, [u8]>> {
        let location = self.locate(&[b"/", module.as_bytes(), b"/", name, b".class"])?;
        let (package, base) =
            name.iter().rposition(|&byte| byte == b'/').map_or((&[][..], name), |at| (&name[..at], &name[at + 1..]));
        self.content(&location, [module.as_bytes(), package, base, b"class"])
    }

    /// The module that has classes in a package, whose name has slashes.
    pub fn module_of(&self, package: &[u8]) -> Option<&'static str> {
        let dotted: Vec<u8> = package.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let location = self.locate(&[b"/packages/", &dotted])?;
        // For each module with a directory of this name: whether it is empty, and the module's name.
        let modules = self.content(&location, [b"packages", b"", &dotted, b""])?;
        let entry = modules.chunks_exact(8).find(|entry| word(entry, 0) == Some(0))?;
        str::from_utf8(self.string(word(entry, 1)? as usize)?).ok()
    }

    /// The only resource that could have this name.
    fn locate(&self, name: &[&[u8]]) -> Option<Location> {
        let length = self.redirect.len() / 4;
        let index = match word(self.redirect, hash(name, HASH_MULTIPLIER) % length)? as i32 {
            0 => return None,
            seed @ 1.. => hash(name, seed as u32) % length,
            direct => !direct as usize,
        };
        let at = word(self.offsets, index)? as usize;
        let mut stream = self.locations.get(at..)?;
        let mut attributes = [0; 8];
        while let Some(&header) = stream.split_off_first().filter(|&&header| header >= 8) {
            let value = stream.split_off(..usize::from(header & 7) + 1)?;
            *attributes.get_mut(usize::from(header >> 3))? =
                value.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        }
        Some(Location { at, attributes })
    }

    /// None unless the resource's name has these four parts.
    fn content(&self, location: &Location, name: [&[u8]; 4]) -> Option<Cow<'static, [u8]>> {
        use attribute::*;
        let attributes = &location.attributes;
        if [MODULE, PARENT, BASE, EXTENSION].map(|part| self.string(attributes[part])) != name.map(Some) {
            return None;
        }
        if attributes[COMPRESSED_SIZE] != 0 {
            return self.decompress(location).map(Cow::Owned);
        }
        self.resources.get(attributes[OFFSET]..)?.get(..attributes[SIZE]).map(Cow::Borrowed)
    }

    fn string(&self, at: usize) -> Option<&'static [u8]> {
        self.strings.get(at..)?.split(|&byte| byte == 0).next()
    }

    /// Has libjimage open the file too.
    pub fn native_reader(&self) -> Option<(Library, usize)> {
        *self.reader.get_or_init(|| {
            let library = Library::open(&self.library).ok()?;
            let file = CString::new(self.file.as_os_str().as_bytes()).ok()?;
            // SAFETY: this is the function's type in jimage.hpp.
            let reader = unsafe {
                let open: unsafe extern "C" fn(*const c_char, &mut c_int) -> *mut c_void =
                    std::mem::transmute(library.symbol(c"JIMAGE_Open")?);
                open(file.as_ptr(), &mut 0)
            };
            (!reader.is_null()).then_some((library, reader as usize))
        })
    }

    fn decompress(&self, location: &Location) -> Option<Vec<u8>> {
        let (library, reader) = self.native_reader()?;
        let mut bytes = vec![0; location.attributes[attribute::SIZE]];
        // SAFETY: this is the function's type in jimage.hpp, and the buffer has the resource's size.
        unsafe {
            let get: unsafe extern "C" fn(usize, i64, *mut u8, i64) -> i64 =
                std::mem::transmute(library.symbol(c"JIMAGE_GetResource")?);
            get(reader, location.at as i64, bytes.as_mut_ptr(), bytes.len() as i64);
        }
        Some(bytes)
    }
}
