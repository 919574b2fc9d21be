//! `ROOT/runs/PROGRAM`: the text in which each program's last run says what the cache did for it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Store;
use crate::directory::{self, Draft};

pub(crate) const RUNS: &str = "runs";

/// How many programs' accounts are kept.
const MOST: usize = 200;

impl Store {
    pub fn leave_account(&self, text: &str) -> io::Result<()> {
        let own = self.roots().own.as_ref().ok_or(io::ErrorKind::ReadOnlyFilesystem)?;
        let mut draft = Draft::create(own.join(RUNS).join(self.config.program.to_string()), text.len() as u64)?;
        draft.write_all(text.as_bytes())?;
        draft.publish()
    }
}

/// The files and when they were written, the newest first.
pub fn list(root: &Path) -> Vec<(SystemTime, PathBuf)> {
    let paths = directory::list(&root.join(RUNS), "").into_iter().filter(|path| crate::maintenance::is_key(path));
    let mut all: Vec<_> = paths.filter_map(|path| Some((fs::metadata(&path).ok()?.modified().ok()?, path))).collect();
    all.sort_by(|a, b| b.cmp(a));
    all
}

pub(crate) fn trim(root: &Path) {
    // Another VM may be trimming too.
    list(root).iter().skip(MOST).for_each(|(_, path)| _ = fs::remove_file(path));
}
