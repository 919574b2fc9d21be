//! The file `hsperfdata_USER/PID`.
//!
//! It lies in a directory that all users share, perhaps with other containers, where the same process id means another
//! process. So no link is followed, and a VM holds a lock on its file, as HotSpot does: a locked file is never replaced or
//! removed.
//!
//! The VM writes the file instead of mapping it. A full disk or a truncated file then cannot fault, and no pause waits for
//! a page that the kernel is writing back.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Dir, FlockOperation, Mode, OFlags, flock, openat, unlinkat};
use rustix::io::Errno;
use rustix::process::{Pid, geteuid, test_kill_process};

use crate::format::{Counter, FILE_SIZE, HEADER_SIZE, encode};

const PREFIX: &str = "hsperfdata_";

fn open_at(directory: impl rustix::fd::AsFd, name: impl AsRef<Path>, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let file = File::from(openat(directory, name.as_ref(), flags, Mode::RUSR | Mode::WUSR)?);
    let metadata = file.metadata()?;
    let is_ours = metadata.uid() == geteuid().as_raw();
    let may_use = is_ours || geteuid().is_root() && !flags.contains(OFlags::CREATE);
    let is_plain = if flags.contains(OFlags::DIRECTORY) { true } else { metadata.is_file() && metadata.nlink() == 1 };
    if may_use && is_plain && metadata.mode() & 0o022 == 0 {
        Ok(file)
    } else {
        Err(io::ErrorKind::PermissionDenied.into())
    }
}

fn is_alive(pid: u32) -> bool {
    i32::try_from(pid).ok().and_then(Pid::from_raw).is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
}

fn pids_in(directory: &File) -> Vec<u32> {
    let entries = Dir::read_from(directory).into_iter().flatten().map_while(Result::ok);
    entries.filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok()).collect()
}

fn remove_stale(directory: &File) {
    for name in pids_in(directory).into_iter().filter(|&pid| !is_alive(pid)).map(|pid| pid.to_string()) {
        if let Ok(file) = open_at(directory, &name, OFlags::RDONLY)
            && flock(&file, FlockOperation::NonBlockingLockExclusive).is_ok()
        {
            // Another VM may have been first.
            let _ = unlinkat(directory, &name, AtFlags::empty());
        }
    }
}

/// This process's file. Dropping it removes it.
pub struct Published {
    directory: File,
    file: File,
    used: usize,
}

impl Published {
    /// Also removes the files of this user's VMs that were killed.
    pub fn create(root: &Path, user: &str, counters: &[Counter]) -> io::Result<Self> {
        let path = root.join(format!("{PREFIX}{}", user.replace('/', "_")));
        // If it exists, it is checked next.
        let _ = DirBuilder::new().mode(0o755).create(&path);
        let directory = open_at(CWD, path, OFlags::DIRECTORY)?;
        if directory.metadata()?.uid() != geteuid().as_raw() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        remove_stale(&directory);
        let file = open_at(&directory, std::process::id().to_string(), OFlags::RDWR | OFlags::CREATE)?;
        flock(&file, FlockOperation::NonBlockingLockExclusive)?;
        let mut bytes = encode(counters);
        let this = Self { directory, file, used: bytes.len() };
        bytes.resize(FILE_SIZE, 0);
        this.file.write_all_at(&bytes, 0)?;
        Ok(this)
    }

    /// `counters` start with those of the last time, in the same order.
    pub fn update(&mut self, counters: &[Counter]) -> io::Result<()> {
        let bytes = encode(counters);
        self.file.write_all_at(&bytes[HEADER_SIZE..], HEADER_SIZE as u64)?;
        // Readers must not learn of new entries before those are there.
        if std::mem::replace(&mut self.used, bytes.len()) != bytes.len() {
            self.file.write_all_at(&bytes[..HEADER_SIZE], 0)?;
        }
        Ok(())
    }
}

impl Drop for Published {
    fn drop(&mut self) {
        // If it stays, the next VM removes it.
        let _ = unlinkat(&self.directory, std::process::id().to_string(), AtFlags::empty());
    }
}

fn directories(root: &Path) -> impl Iterator<Item = File> {
    let is_it =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    let paths = fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(is_it).filter_map(|path| open_at(CWD, path, OFlags::DIRECTORY).ok())
}

/// The live processes whose counters this user may read, in order.
pub fn processes(root: &Path) -> Vec<u32> {
    let mut pids: Vec<_> = directories(root).flat_map(|it| pids_in(&it)).filter(|&pid| is_alive(pid)).collect();
    pids.sort_unstable();
    pids.dedup();
    pids
}

/// A live process's file. If several users have one for this id, all but the newest are stale.
pub fn open(root: &Path, pid: u32) -> Option<File> {
    let files = directories(root).filter_map(|directory| open_at(directory, pid.to_string(), OFlags::RDONLY).ok());
    files.max_by_key(|file| file.metadata().and_then(|it| it.modified()).ok()).filter(|_| is_alive(pid))
}
