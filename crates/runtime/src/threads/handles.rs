//! A thread's stack of handle slots. JNI local references are these slots too.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::collections::VecDeque;

use dewar_layout::{Ref, RefSlot};

const CHUNK: usize = 256;
const MOST_HOLES: usize = 64;

/// Slots never move, so it grows by chunks. Only its thread touches it, unless that thread is stopped.
#[derive(Default)]
pub struct HandleStack {
    chunks: UnsafeCell<Vec<&'static [RefSlot; CHUNK]>>,
    top: Cell<usize>,
    /// Slots that were lately deleted beneath newer ones. Some may have been released and used again since.
    holes: RefCell<VecDeque<usize>>,
}

impl HandleStack {
    /// Where generated code finds [`Self::mark`].
    pub const TOP_OFFSET: usize = std::mem::offset_of!(Self, top);

    #[inline]
    fn slot(&self, index: usize) -> &'static RefSlot {
        // SAFETY: one thread at a time is here, and the borrow ends with this call.
        let chunks = unsafe { &mut *self.chunks.get() };
        let chunk = chunks.get(index / CHUNK).copied();
        &chunk.unwrap_or_else(|| Self::grow(chunks))[index % CHUNK]
    }

    /// Chunks are never freed: a thread's record, and they with it, serve the next thread.
    #[cold]
    fn grow(chunks: &mut Vec<&'static [RefSlot; CHUNK]>) -> &'static [RefSlot; CHUNK] {
        chunks.push(Box::leak(Box::new(std::array::from_fn(|_| RefSlot::default()))));
        chunks[chunks.len() - 1]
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

    /// As [`Self::push`], but fills a slot that has been deleted, if one lies at `floor` or above.
    #[inline]
    pub fn insert(&self, object: Ref, floor: impl Fn() -> usize) -> &'static RefSlot {
        while let Some(hole) = self.holes.borrow_mut().pop_back_if(|hole| *hole >= floor()) {
            if hole < self.top.get() && self.slot(hole).get().is_null() {
                self.slot(hole).set(object);
                return self.slot(hole);
            }
        }
        self.push(object)
    }

    /// Frees the slot at `address`, if it is among those pushed since `mark`. The stack shrinks no further than `floor`.
    pub fn delete(&self, address: *const RefSlot, mark: usize, floor: usize) {
        let top = self.top.get();
        let index = (mark / CHUNK..top.div_ceil(CHUNK)).rev().find_map(|chunk| {
            let offset = address.addr().wrapping_sub(std::ptr::from_ref(self.slot(chunk * CHUNK)).addr());
            Some(offset / size_of::<RefSlot>()).filter(|&index| index < CHUNK).map(|index| chunk * CHUNK + index)
        });
        let Some(index) = index.filter(|index| (mark..top).contains(index)) else { return };
        self.slot(index).set(Ref::NULL);
        while self.top.get() > floor && self.slot(self.top.get() - 1).get().is_null() {
            self.top.set(self.top.get() - 1);
        }
        if index < self.top.get() {
            let mut holes = self.holes.borrow_mut();
            if holes.len() == MOST_HOLES {
                holes.pop_front();
            }
            holes.push_back(index);
        }
    }

    pub fn slots(&self) -> impl Iterator<Item = &'static RefSlot> {
        (0..self.top.get()).map(|index| self.slot(index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sliding_window_of_references_takes_bounded_room() {
        let (stack, mut window) = (HandleStack::default(), VecDeque::new());
        for number in 1..10_000 {
            window.push_back((stack.insert(Ref(number), || 0), number));
            if let Some((oldest, number)) = window.pop_front_if(|_| number > 100) {
                assert_eq!(oldest.get(), Ref(number));
                stack.delete(oldest, 0, 0);
            }
        }
        assert_eq!(stack.mark(), 101);
    }
}
