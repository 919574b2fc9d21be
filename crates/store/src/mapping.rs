//! Mapping the cache's files. Published files never change, which is what makes that sound.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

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

/// A whole file, read-only.
pub struct Mapping {
    start: usize,
    length: usize,
}

impl Mapping {
    pub fn new(file: &File, length: usize, window: &Window) -> io::Result<Self> {
        let at = window.take(length).unwrap_or(0);
        // SAFETY: the address is only a hint.
        let start = unsafe { mmap(at as *mut _, length, ProtFlags::READ, MapFlags::PRIVATE, file, 0) }?;
        Ok(Self { start: start as usize, length })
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
        // SAFETY: no slice of the mapping outlives it.
        let _ = unsafe { munmap(self.start as *mut _, self.length) };
    }
}
