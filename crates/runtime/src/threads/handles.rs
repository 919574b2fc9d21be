//! A thread's stack of handle slots. JNI local references are these slots too.

use std::cell::{Cell, UnsafeCell};

use dewar_layout::{Ref, RefSlot};

const CHUNK: usize = 256;

/// Slots never move, so it grows by chunks. Only its thread touches it, unless that thread is stopped.
#[derive(Default)]
pub struct HandleStack {
    chunks: UnsafeCell<Vec<&'static [RefSlot; CHUNK]>>,
    top: Cell<usize>,
}

impl HandleStack {
    #[inline]
    fn slot(&self, index: usize) -> &'static RefSlot {
        // SAFETY: one thread at a time is here, and the borrow ends with this call.
        let chunks = unsafe { &mut *self.chunks.get() };
        if index / CHUNK == chunks.len() {
            Self::grow(chunks);
        }
        &chunks[index / CHUNK][index % CHUNK]
    }

    /// Chunks are never freed: a thread's record, and they with it, serve the next thread.
    #[cold]
    fn grow(chunks: &mut Vec<&'static [RefSlot; CHUNK]>) {
        chunks.push(Box::leak(Box::new(std::array::from_fn(|_| RefSlot::default()))));
    }

    #[inline]
    pub fn push(&self, object: Ref) -> &'static RefSlot {
        let slot = self.slot(self.top.replace(self.top.get() + 1));
        slot.set(object);
        slot
    }

    /// How many slots are in use.
    #[inline]
    pub fn mark(&self) -> usize {
        self.top.get()
    }

    /// Frees the slots pushed since `mark`.
    #[inline]
    pub fn release(&self, mark: usize) {
        self.top.set(mark);
    }

    /// Frees the newest slots, down to `mark`, for as long as they hold null.
    pub fn trim(&self, mark: usize) {
        while self.top.get() > mark && self.slot(self.top.get() - 1).get().is_null() {
            self.top.set(self.top.get() - 1);
        }
    }

    /// The slot at `address`, if it is among those pushed since `mark`.
    pub fn find(&self, address: *const RefSlot, mark: usize) -> Option<&'static RefSlot> {
        let top = self.top.get();
        let index = (mark / CHUNK..top.div_ceil(CHUNK)).rev().find_map(|chunk| {
            let offset = address.addr().wrapping_sub(std::ptr::from_ref(self.slot(chunk * CHUNK)).addr());
            Some(offset / size_of::<RefSlot>()).filter(|&index| index < CHUNK).map(|index| chunk * CHUNK + index)
        })?;
        (mark..top).contains(&index).then(|| self.slot(index))
    }

    pub fn slots(&self) -> impl Iterator<Item = &'static RefSlot> {
        (0..self.top.get()).map(|index| self.slot(index))
    }
}
