//! Anonymous memory that costs nothing until it is touched.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

pub const PAGE: usize = 4 << 10;
pub const HUGE_PAGE: usize = 2 << 20;

/// Zero-filled pages, unmapped on drop.
pub struct Mapping {
    range: Range<usize>,
}

impl Mapping {
    fn anywhere(size: usize) -> io::Result<Self> {
        Self::map(0, size, libc::PROT_READ | libc::PROT_WRITE, 0)
    }

    pub fn at(address: usize, size: usize) -> io::Result<Self> {
        Self::map(address, size, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_FIXED_NOREPLACE)
    }

    /// Addresses that fault, and that nothing else can map.
    pub fn guard(address: usize, size: usize) -> io::Result<Self> {
        Self::map(address, size, libc::PROT_NONE, libc::MAP_FIXED_NOREPLACE)
    }

    fn map(address: usize, size: usize, protection: i32, placement: i32) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | placement;
        // SAFETY: without MAP_FIXED, no existing mapping is replaced.
        let start = unsafe { libc::mmap(address as *mut _, size, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { range: start as usize..start as usize + size.next_multiple_of(PAGE) })
    }

    pub fn start(&self) -> usize {
        self.range.start
    }

    /// A hint: a kernel without transparent huge pages refuses it, and nothing is lost.
    pub fn prefer_huge_pages(&self, range: Range<usize>) {
        // SAFETY: this advice leaves the contents alone.
        unsafe { self.advise(range, libc::MADV_HUGEPAGE) };
    }

    /// Gives whole pages back to the system. They read as zero afterwards.
    ///
    /// # Safety
    /// Nothing may still need the contents.
    pub unsafe fn discard(&self, range: Range<usize>) {
        // SAFETY: the caller gives the contents up.
        if !unsafe { self.advise(range.clone(), libc::MADV_DONTNEED) } {
            // The kernel keeps the pages of a process that has called `mlockall`.
            // SAFETY: as above, and `advise` has checked the range.
            unsafe { std::ptr::write_bytes(range.start as *mut u8, 0, range.len()) };
        }
    }

    unsafe fn advise(&self, range: Range<usize>, advice: i32) -> bool {
        if range.is_empty() {
            return true;
        }
        assert!(self.range.start <= range.start && range.end <= self.range.end);
        // SAFETY: the range is ours, and the caller answers for the advice.
        unsafe { libc::madvise(range.start as *mut _, range.len(), advice) == 0 }
    }
}

/// Has the system provide the pages now.
pub fn populate(range: Range<usize>) {
    // SAFETY: this advice leaves the contents alone, whoever's they are.
    unsafe { libc::madvise(range.start as *mut _, range.len(), libc::MADV_POPULATE_WRITE) };
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours.
        unsafe { libc::munmap(self.range.start as *mut _, self.range.len()) };
    }
}

/// A large array of integers, all zero at first, of which only the touched pages take memory.
pub struct Table<T> {
    mapping: Mapping,
    length: usize,
    element: std::marker::PhantomData<T>,
}

/// Types for which every bit pattern is a value.
pub trait Integer {}
impl Integer for u32 {}
impl Integer for AtomicU8 {}
impl Integer for AtomicU32 {}
impl Integer for AtomicU64 {}

impl<T: Integer> Table<T> {
    pub fn new(length: usize) -> io::Result<Self> {
        Ok(Self { mapping: Mapping::anywhere(length * size_of::<T>())?, length, element: std::marker::PhantomData })
    }

    /// Zeroes the table and frees its pages.
    pub fn clear(&mut self) {
        // SAFETY: nothing borrows the contents, and zero is a value.
        unsafe { self.mapping.discard(self.mapping.range.clone()) };
    }
}

impl<T: Integer> std::ops::Deref for Table<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is ours, aligned to a page, and holds `length` integers.
        unsafe { std::slice::from_raw_parts(self.mapping.start() as *const T, self.length) }
    }
}

impl<T: Integer> std::ops::DerefMut for Table<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.start() as *mut T, self.length) }
    }
}
