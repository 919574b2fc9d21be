//! The metadata region's chunks, which arenas take and, when their loader dies, give back.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use dewar_layout::space::METADATA;
use rustix::mm::{Advice, madvise};

use super::free_ranges::FreeRanges;

pub const ALIGNMENT: usize = 8;
const PAGE: usize = 4 << 10;

/// The first word of the region: how many of its bytes have ever been handed out.
fn extent() -> &'static AtomicU32 {
    // SAFETY: `Vm::create` maps the region before any arena exists, and nothing else uses its first word.
    unsafe { &*(METADATA.address() as *const AtomicU32) }
}

static FREE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// How many bytes of metadata there are.
pub fn metadata_used() -> usize {
    (extent().load(Relaxed) as usize + ALIGNMENT).saturating_sub(FREE_BYTES.load(Relaxed))
}

/// The part of the region that has ever been handed out.
pub(super) fn touched() -> std::ops::Range<usize> {
    METADATA.address()..METADATA.address() + extent().load(Relaxed) as usize + ALIGNMENT
}

/// Has the system provide the region's pages a batch at a time, which is cheaper than a fault for each. A program that loads
/// next to nothing is spared the first batch.
fn provide_ahead(taken: Range<usize>) {
    const BATCH: usize = 256 << 10;
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    let next = taken.start.next_multiple_of(BATCH);
    if TAKEN.fetch_add(taken.len(), Relaxed) >= BATCH && next < taken.end && next + BATCH <= METADATA.size {
        // SAFETY: the advice changes no content. Older kernels refuse it, and then take the faults.
        let _ = unsafe { madvise((METADATA.address() + next) as _, BATCH, Advice::LinuxPopulateWrite) };
    }
}

/// The memory that has been given back, which is zero.
pub struct Chunks(FreeRanges);

impl Chunks {
    pub const fn new() -> Self {
        Self(FreeRanges::new())
    }

    /// The address of this many zeroed bytes.
    pub fn take(&mut self, bytes: usize) -> usize {
        if let Some(start) = self.0.take(bytes) {
            FREE_BYTES.store(self.0.total(), Relaxed);
            return start;
        }
        let start = ALIGNMENT + extent().fetch_add(bytes as u32, Relaxed) as usize;
        assert!(start + bytes <= METADATA.size, "the metadata region is full");
        provide_ahead(start..start + bytes);
        METADATA.address() + start
    }

    /// # Safety
    /// The range came from [`Self::take`], and nothing uses it any more.
    pub unsafe fn give_back(&mut self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::write_bytes(range.start as *mut u8, 0, range.len()) };
        let Range { start, end } = self.0.add(range.clone());
        FREE_BYTES.store(self.0.total(), Relaxed);
        let pages = start.next_multiple_of(PAGE).max(range.start / PAGE * PAGE)
            ..(end / PAGE * PAGE).min(range.end.next_multiple_of(PAGE));
        if !pages.is_empty() {
            // SAFETY: the pages are free, and read as zero whether the system takes them or not.
            let _ = unsafe { madvise(pages.start as _, pages.len(), Advice::LinuxDontNeed) };
        }
    }
}
