//! The metadata region's chunks, which arenas take and, when their loader dies, give back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use dewar_layout::space::METADATA;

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

/// The memory that has been given back. It is zero, and no two ranges touch.
pub struct Chunks {
    /// Each range's start and end.
    by_address: BTreeMap<usize, usize>,
    /// Each range's size and start.
    by_size: BTreeSet<(usize, usize)>,
}

impl Chunks {
    pub const fn new() -> Self {
        Self { by_address: BTreeMap::new(), by_size: BTreeSet::new() }
    }

    /// The address of this many zeroed bytes.
    pub fn take(&mut self, bytes: usize) -> usize {
        if let Some(&(size, start)) = self.by_size.range((bytes, 0)..).next() {
            self.remove(start);
            self.insert(start + bytes..start + size);
            return start;
        }
        let start = ALIGNMENT + extent().fetch_add(bytes as u32, Relaxed) as usize;
        assert!(start + bytes <= METADATA.size, "the metadata region is full");
        METADATA.address() + start
    }

    /// # Safety
    /// The range came from [`Self::take`], and nothing uses it any more.
    pub unsafe fn give_back(&mut self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::write_bytes(range.start as *mut u8, 0, range.len()) };
        let before = self.by_address.range(..range.start).next_back().filter(|(_, end)| **end == range.start);
        let start = before.map_or(range.start, |(start, _)| *start);
        self.remove(start);
        let end = self.remove(range.end).unwrap_or(range.end);
        self.insert(start..end);

        let pages = start.next_multiple_of(PAGE).max(range.start / PAGE * PAGE)
            ..(end / PAGE * PAGE).min(range.end.next_multiple_of(PAGE));
        if !pages.is_empty() {
            // SAFETY: the pages are free, and read as zero whether the system takes them or not.
            let _ = unsafe { rustix::mm::madvise(pages.start as _, pages.len(), rustix::mm::Advice::LinuxDontNeed) };
        }
    }

    fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.by_address.insert(range.start, range.end);
            self.by_size.insert((range.len(), range.start));
            FREE_BYTES.fetch_add(range.len(), Relaxed);
        }
    }

    /// Returns the end of the free range that starts here, if one does.
    fn remove(&mut self, start: usize) -> Option<usize> {
        let end = self.by_address.remove(&start)?;
        self.by_size.remove(&(end - start, start));
        FREE_BYTES.fetch_sub(end - start, Relaxed);
        Some(end)
    }
}
