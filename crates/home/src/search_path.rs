//! A directory or jar in which the boot loader looks for classes.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};
use zlib_rs::{InflateConfig, ReturnCode};

/// No class file is this large, so a jar that says otherwise is damaged.
const LARGEST_CLASS: u64 = i32::MAX as u64;

pub struct Entry {
    pub path: PathBuf,
    /// Read at the first search. None if the path is not a jar.
    jar: OnceLock<Option<Jar>>,
}

impl Entry {
    pub fn new(path: PathBuf) -> Self {
        Self { path, jar: OnceLock::new() }
    }

    /// A missing or damaged entry has no classes.
    pub fn class(&self, name: &[u8]) -> Option<Vec<u8>> {
        let file = [name, b".class"].concat();
        match self.jar.get_or_init(|| Jar::read(&self.path)) {
            Some(jar) => jar.file(&file),
            // No valid class name has a dot or starts with a slash, and such a one could leave the directory.
            None if name.starts_with(b"/") || name.contains(&b'.') => None,
            None => std::fs::read(self.path.join(OsStr::from_bytes(&file))).ok(),
        }
    }
}

struct Jar {
    /// A copy, since a program may rewrite the file while it runs.
    archive: ZipSliceArchive<Vec<u8>>,
    files: HashMap<Box<[u8]>, (ZipArchiveEntryWayfinder, CompressionMethod)>,
}

impl Jar {
    fn read(path: &Path) -> Option<Self> {
        let archive = ZipArchive::from_slice(std::fs::read(path).ok()?).ok()?;
        let mut files = HashMap::new();
        let mut entries = archive.entries();
        while let Some(entry) = entries.next_entry().ok()? {
            files.insert(entry.file_path().as_ref().into(), (entry.wayfinder(), entry.compression_method()));
        }
        Some(Self { archive, files })
    }

    fn file(&self, name: &[u8]) -> Option<Vec<u8>> {
        let &(place, method) = self.files.get(name)?;
        let data = self.archive.get_entry(place).ok()?.data();
        match method {
            CompressionMethod::STORE => Some(data.to_vec()),
            CompressionMethod::DEFLATE if place.uncompressed_size_hint() <= LARGEST_CLASS => {
                let mut bytes = vec![0; place.uncompressed_size_hint() as usize];
                let (_, status) = zlib_rs::decompress_slice(&mut bytes, data, InflateConfig { window_bits: -15 });
                (status == ReturnCode::Ok).then_some(bytes)
            }
            _ => None,
        }
    }
}
