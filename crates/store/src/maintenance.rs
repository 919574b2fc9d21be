//! Listing, checking, bounding and clearing a cache. Files that Dewar did not name are left alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::Window;
use crate::directory::{self, DRAFT, PORTABLE_STAMPS, STAMPS};
use crate::pack::{self, Pack};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pack,
    Image,
    /// A file that a process is writing, or was when it was killed.
    Draft,
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub path: PathBuf,
    pub kind: Kind,
    pub size: u64,
    pub last_used: SystemTime,
}

pub(crate) fn is_key(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.len() == 32 && name.iter().all(u8::is_ascii_hexdigit)
}

/// The files of a cache, the least recently used first.
pub fn files(root: &Path) -> Vec<Stored> {
    let spaces = directory::list(root, "").into_iter().filter(|path| is_key(path));
    let folders =
        spaces.flat_map(|space| directory::list(&space, "")).filter(|path| is_key(path) || path.ends_with("images"));
    let describe = |path: PathBuf| {
        let kinds = [(pack::SUFFIX, Kind::Pack), (".image", Kind::Image), (DRAFT, Kind::Draft)];
        let kind = kinds.into_iter().find(|(suffix, _)| path.to_string_lossy().ends_with(suffix))?.1;
        let metadata = fs::symlink_metadata(&path).ok()?;
        Some(Stored { kind, size: metadata.len(), last_used: metadata.modified().ok()?, path })
    };
    let mut files: Vec<_> = folders.flat_map(|folder| directory::list(&folder, "")).filter_map(describe).collect();
    files.sort_by_key(|file| file.last_used);
    files
}

/// Removes a file, and the directories that this empties.
pub fn remove(file: &Stored) -> std::io::Result<()> {
    fs::remove_file(&file.path)?;
    // This stops at the first that still holds something.
    let _ = file.path.ancestors().skip(1).take(2).try_for_each(fs::remove_dir);
    Ok(())
}

/// Removes abandoned drafts, and the least recently used files until the rest fit in `limit` bytes.
pub fn trim(root: &Path, limit: u64) {
    const ABANDONED: Duration = Duration::from_secs(60);
    crate::accounts::trim(root);
    let files = files(root);
    let mut total: u64 = files.iter().map(|file| file.size).sum();
    for file in files {
        let is_abandoned = file.last_used.elapsed().is_ok_and(|age| age > ABANDONED);
        if if file.kind == Kind::Draft { is_abandoned } else { total > limit } && remove(&file).is_ok() {
            total -= file.size;
        }
    }
}

/// Removes everything, and gives the number of bytes freed.
pub fn clear(root: &Path) -> std::io::Result<u64> {
    for stamps in [STAMPS, PORTABLE_STAMPS, crate::accounts::RUNS].map(|name| root.join(name)) {
        directory::list(&stamps, "").iter().filter(|path| is_key(path)).try_for_each(fs::remove_file)?;
        // It may hold someone else's files, or not exist.
        let _ = fs::remove_dir(stamps);
    }
    files(root).iter().map(|file| remove(file).map(|()| file.size)).sum()
}

/// How many entries of a pack are sound, and how many are damaged.
pub fn check_pack(path: &Path) -> std::io::Result<(usize, usize)> {
    let pack = Pack::open(path, &Window::default())?;
    Ok(pack.entries().fold(
        (0, 0),
        |(sound, damaged), entry| if entry.is_ok() { (sound + 1, damaged) } else { (sound, damaged + 1) },
    ))
}
