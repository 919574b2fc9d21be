//! Where the workers of a young collection put their copies.
//!
//! A worker that is alone has the whole of a space, and wastes nothing. Several take chunks of it, and leave a gap at
//! the end of each.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::cards::ObjectStarts;
use crate::gang::MOST_WORKERS;
use crate::object::make_gap;
use crate::scavenge::INLINE_COPY;
use crate::spaces::COPY_BLOCK;

const CHUNK: usize = 32 << 10;

/// An object above this size that does not fit in a chunk gets room of its own, which bounds the gaps.
const LARGE: usize = 2 * INLINE_COPY;

/// The most room that several workers need for objects of this total size, given that each chunk may end in a gap and
/// each worker may leave a chunk unused.
pub fn with_waste(bytes: usize) -> usize {
    bytes + bytes / (CHUNK / LARGE / 2) + 2 * MOST_WORKERS * CHUNK
}

/// The free part of a space.
pub struct Target<'a> {
    top: AtomicUsize,
    end: usize,
    /// For the old generation.
    starts: Option<&'a ObjectStarts>,
}

impl<'a> Target<'a> {
    pub fn new(free: Range<usize>, starts: Option<&'a ObjectStarts>) -> Self {
        Self { top: AtomicUsize::new(free.start), end: free.end, starts }
    }

    pub fn top(&self) -> usize {
        self.top.load(Relaxed)
    }

    /// Takes as much of `wanted` as there is, if that is at least `least`.
    fn claim(&self, least: usize, wanted: usize) -> Option<Range<usize>> {
        let end = |top: usize| top + wanted.min(self.end - top);
        let top = self.top.fetch_update(Relaxed, Relaxed, |top| (end(top) - top >= least).then(|| end(top))).ok()?;
        Some(top..end(top))
    }

    fn give_back(&self, unused: Range<usize>) {
        if self.top.compare_exchange(unused.end, unused.start, Relaxed, Relaxed).is_err() {
            // SAFETY: the range was claimed, and holds nothing.
            unsafe { make_gap(unused.clone()) };
            self.starts.inspect(|starts| starts.record(unused.start, unused.len()));
        }
    }
}

/// One worker's part of a [`Target`].
pub struct Buffer<'a> {
    top: usize,
    /// A [`COPY_BLOCK`] before the end; 0 if the worker has no part.
    limit: usize,
    chunk: usize,
    target: &'a Target<'a>,
}

impl<'a> Buffer<'a> {
    pub fn whole(target: &'a Target<'a>) -> Self {
        Self { top: 0, limit: 0, chunk: usize::MAX, target }
    }

    /// A buffer for another worker. From now on, this one too takes chunks.
    pub fn fork(&mut self) -> Self {
        if self.chunk != CHUNK {
            self.retire();
            self.chunk = CHUNK;
        }
        Self { top: 0, limit: 0, ..*self }
    }

    /// Unless the size is above [`INLINE_COPY`], the block after the object is free too.
    #[inline(always)]
    pub fn allocate(&mut self, size: usize) -> Option<usize> {
        let address = self.top;
        if address + size > self.limit {
            return self.refill(size);
        }
        self.top += size;
        Some(address)
    }

    #[inline(never)]
    fn refill(&mut self, size: usize) -> Option<usize> {
        if size > LARGE && self.chunk == CHUNK {
            return self.target.claim(size, size).map(|room| room.start);
        }
        let room = self.target.claim(size + COPY_BLOCK, self.chunk)?;
        self.retire();
        (self.top, self.limit) = (room.start + size, room.end - COPY_BLOCK);
        Some(room.start)
    }

    /// Takes back the last allocation, which was not above [`INLINE_COPY`].
    #[cold]
    pub fn undo(&mut self, size: usize) {
        self.top -= size;
        // SAFETY: the memory is this worker's. A space counts on what lies beyond its top being as zero as it was.
        unsafe { std::ptr::write_bytes(self.top as *mut u8, 0, size + COPY_BLOCK) };
    }

    pub fn retire(&mut self) {
        if self.limit != 0 {
            self.target.give_back(self.top..self.limit + COPY_BLOCK);
            (self.top, self.limit) = (0, 0);
        }
    }
}
