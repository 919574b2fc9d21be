//! Mapping the cache's files. Published files never change, which is what makes that sound.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::mm::{
    Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags, madvise, mmap, mprotect, mremap_fixed, munmap,
};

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

/// The addresses at which a file is mapped, and how long it was.
type Mapped = (Range<usize>, Arc<Path>, usize);

static MAPPED: Mutex<Vec<Mapped>> = Mutex::new(Vec::new());

/// A mapped file that `is_it` picks. It is for a process that has faulted, which may hold the lock.
fn find_mapped(is_it: impl Fn(&Range<usize>, &Path, usize) -> bool) -> Option<Arc<Path>> {
    let all = MAPPED.try_lock_for(Duration::from_secs(1))?;
    all.iter().find(|(range, path, length)| is_it(range, path, *length)).map(|entry| entry.1.clone())
}

/// The file of the cache that is mapped at `address`.
pub fn file_at(address: usize) -> Option<Arc<Path>> {
    find_mapped(|range, _, _| range.contains(&address))
}

/// A mapped file of the cache that has become shorter.
pub fn shortened_file() -> Option<Arc<Path>> {
    find_mapped(|_, path, length| path.metadata().is_ok_and(|now| now.len() < length as u64))
}

/// A whole file, read-only.
pub struct Mapping {
    start: usize,
    length: usize,
    path: Arc<Path>,
}

impl Mapping {
    pub fn new(path: &Path, file: &File, length: usize, window: &Window) -> io::Result<Self> {
        let at = window.take(length).unwrap_or(0);
        // SAFETY: the address is only a hint.
        let start = unsafe { mmap(at as *mut _, length, ProtFlags::READ, MapFlags::PRIVATE, file, 0) }?;
        let mapping = Self { start: start as usize, length, path: path.into() };
        mapping.note(mapping.start..mapping.start + length);
        Ok(mapping)
    }

    fn note(&self, addresses: Range<usize>) {
        MAPPED.lock().push((addresses, self.path.clone(), self.length));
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
        MAPPED.lock().retain(|entry| entry.0.start != self.start);
        self.note(address..address + length);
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
