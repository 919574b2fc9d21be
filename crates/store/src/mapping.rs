//! Mapping the cache's files. Dewar never changes a published file, and [`lease`] deals with others who would.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::mm::{
    Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags, madvise, mmap, mmap_anonymous, mprotect, mremap_fixed,
    munmap,
};

use crate::lease::{self, Guard};

pub const PAGE: usize = 4096;

/// Addresses at which packs are mapped while there is room. The default has none.
#[derive(Default)]
pub struct Window {
    next: AtomicUsize,
    end: usize,
}

impl Window {
    /// The range starts on a page.
    pub fn new(range: Range<usize>) -> Self {
        Self { next: AtomicUsize::new(range.start), end: range.end }
    }

    fn take(&self, bytes: usize) -> Option<usize> {
        let after = |next: usize| Some(next + bytes.next_multiple_of(PAGE)).filter(|&after| after <= self.end);
        self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, after).ok()
    }
}

/// A file that is mapped.
pub struct Source {
    pub path: PathBuf,
    length: usize,
    /// It stays open because on an overlay file system, a mapping alone does not keep the lease.
    leased: Option<File>,
}

static MAPPED: Mutex<Vec<(Range<usize>, Arc<Source>)>> = Mutex::new(Vec::new());

/// A mapped file that `is_it` picks. It is for a signal's handler, so it allocates nothing, and its own thread may hold the lock.
fn find_mapped(is_it: impl Fn(&Range<usize>, &Source) -> bool) -> Option<Arc<Source>> {
    let pause = || std::thread::sleep(Duration::from_millis(1));
    let all = (0..1000).find_map(|_| MAPPED.try_lock().ok_or_else(pause).ok())?;
    all.iter().find(|(range, source)| is_it(range, source)).map(|entry| entry.1.clone())
}

/// The file of the cache that is mapped at `address`.
pub fn file_at(address: usize) -> Option<Arc<Source>> {
    find_mapped(|range, _| range.contains(&address))
}

/// A mapped file of the cache that is about to be written, or has become shorter.
pub fn changed_file() -> Option<Arc<Source>> {
    find_mapped(|_, source| match &source.leased {
        Some(file) => lease::is_broken(file),
        None => source.path.metadata().is_ok_and(|now| now.len() < source.length as u64),
    })
}

/// A whole file, read-only.
pub struct Mapping {
    start: usize,
    length: usize,
    source: Arc<Source>,
}

impl Mapping {
    pub fn new(path: &Path, file: File, length: usize, window: &Window) -> io::Result<Self> {
        let (at, guard) = (window.take(length).unwrap_or(0) as *mut _, lease::take(&file));
        // SAFETY: the address is only a hint.
        let start = unsafe {
            match guard {
                Guard::Copied => mmap_anonymous(at, length, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE),
                _ => mmap(at, length, ProtFlags::READ, MapFlags::PRIVATE, &file, 0),
            }
        }?;
        // SAFETY: the memory is new, and writable if it is to be a copy.
        let copy = || file.read_exact_at(unsafe { std::slice::from_raw_parts_mut(start.cast(), length) }, 0);
        let filled = if guard == Guard::Copied { copy() } else { Ok(()) };
        let source = Arc::new(Source { path: path.into(), length, leased: (guard == Guard::Leased).then_some(file) });
        let mapping = Self { start: start as usize, length, source };
        mapping.note(mapping.start..mapping.start + length);
        filled.map(|()| mapping)
    }

    fn note(&self, addresses: Range<usize>) {
        MAPPED.lock().push((addresses, self.source.clone()));
    }

    /// Has the system map all pages now, which is cheaper than a fault for each few.
    pub fn populate(&self) {
        // SAFETY: the advice changes no content. Older kernels refuse it, and then take the faults.
        let _ = unsafe { madvise(self.start as *mut _, self.length, Advice::LinuxPopulateRead) };
    }

    /// Moves the pages of `part` to `address`, where they are writable and private.
    ///
    /// # Safety
    /// Both start on a page; what is at `address` is the caller's and not in use; and `part` is not read here again.
    pub unsafe fn move_part(&self, part: Range<usize>, address: usize) -> io::Result<()> {
        let (from, length) = ((self.start + part.start) as *mut _, part.len());
        // Other mappings may take the old addresses.
        self.note(address..address + length);
        MAPPED.lock().retain(|entry| entry.0.start != self.start);
        // SAFETY: the caller's promise.
        unsafe {
            let moved = mremap_fixed(from, length, length, MremapFlags::MAYMOVE, address as *mut _)?;
            Ok(mprotect(moved, length, MprotectFlags::READ | MprotectFlags::WRITE)?)
        }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping lasts as long as `self`, and its file does not change.
        unsafe { std::slice::from_raw_parts(self.start as *const u8, self.length) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        MAPPED.lock().retain(|entry| entry.0.start != self.start);
        // SAFETY: no slice of the mapping outlives it.
        let _ = unsafe { munmap(self.start as *mut _, self.length) };
    }
}
