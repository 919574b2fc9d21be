//! A directory or jar in which the boot loader looks for classes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::Jar;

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
        match self.jar.get_or_init(|| Jar::open(std::fs::File::open(&self.path).ok()?)) {
            Some(jar) => jar.file(&file),
            // No valid class name has a dot or starts with a slash, and such a one could leave the directory.
            None if name.starts_with(b"/") || name.contains(&b'.') => None,
            None => std::fs::read(self.path.join(OsStr::from_bytes(&file))).ok(),
        }
    }
}
