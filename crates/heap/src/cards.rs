//! The remembered set: which parts of the old generation may refer to young objects, and where their objects start.
//!
//! Invariant: if an old slot holds a young reference, the slot's card is dirty, or (except in arrays) the card of its
//! object's header is. The barrier marks the cards of young objects too; nothing reads those.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};

use dewar_layout::Ref;
use dewar_layout::space::{BASE, CARD_DIRTY, CARD_SHIFT, CARDS, ref_shift};

use crate::mapping::{Mapping, PAGE, Table};

/// Runs of dirty cards are cut at this many bytes, so that workers can share them.
const LONGEST_RUN: usize = 2048;

#[inline(always)]
fn card_size() -> usize {
    1 << (CARD_SHIFT + ref_shift())
}

#[inline(always)]
fn card_of(address: usize) -> usize {
    (address - BASE) >> (CARD_SHIFT + ref_shift())
}

/// The first card that starts at `address` or after it.
#[inline(always)]
fn card_from(address: usize) -> usize {
    card_of(address + card_size() - 1)
}

/// The write barrier: call it after storing a reference at `address`.
///
/// # Safety
/// `address` must lie in a live [`crate::Heap`].
#[inline(always)]
pub unsafe fn mark_card(address: usize) {
    // SAFETY: the heap has mapped a card for each of its addresses.
    unsafe { AtomicU8::from_ptr((CARDS.address() + card_of(address)) as *mut u8) }.store(CARD_DIRTY, Ordering::Relaxed);
}

/// The write barrier for a run of slots.
///
/// # Safety
/// `addresses` must lie in a live [`crate::Heap`].
#[inline]
pub unsafe fn mark_cards(addresses: Range<usize>) {
    if !addresses.is_empty() {
        for card in card_of(addresses.start)..card_from(addresses.end) {
            // SAFETY: the caller's promise.
            unsafe { mark_card(BASE + card * card_size()) };
        }
    }
}

/// The card table, as a collection sees it while the world is stopped.
pub struct Cards(Mapping);

impl Cards {
    pub fn map() -> io::Result<Self> {
        Mapping::at(CARDS.address(), CARDS.size).map(Self)
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours, and no barrier runs while the world is stopped.
        unsafe { std::slice::from_raw_parts_mut(self.0.start() as *mut u8, CARDS.size) }
    }

    pub fn is_dirty(&mut self, address: usize) -> bool {
        self.bytes()[card_of(address)] != 0
    }

    /// Cleans the cards of `space`, and returns the parts of it that were dirty.
    pub fn take_dirty(&mut self, space: Range<usize>) -> Vec<Range<usize>> {
        /// Most cards are clean, and this many are tested with a few vector instructions.
        const GROUP: usize = 64;
        let first = card_of(space.start);
        let cards = &mut self.bytes()[first..card_from(space.end).next_multiple_of(GROUP)];
        let mut dirty: Vec<Range<usize>> = Vec::new();
        for (number, group) in cards.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
            if group.iter().fold(0, |any, card| any | card) == 0 {
                continue;
            }
            for index in (0..GROUP).filter(|&index| group[index] != 0) {
                let start = BASE + (first + number * GROUP + index) * card_size();
                let end = space.end.min(start + card_size());
                match dirty.last_mut() {
                    Some(last) if last.end == start && last.len() < LONGEST_RUN => last.end = end,
                    _ => dirty.push(start..end),
                }
            }
            group.fill(0);
        }
        dirty
    }
}

/// For each card of the old generation, the object or gap that covers the card's first byte.
pub struct ObjectStarts {
    table: Table<AtomicU32>,
    /// An image whose own entries, which end it, have not been copied yet.
    unread: Range<usize>,
}

impl ObjectStarts {
    pub fn new(old_end: usize, image: Range<usize>) -> io::Result<Self> {
        Ok(Self { table: Table::new(card_from(old_end))?, unread: image })
    }

    /// The size, in whole pages, of an image with room for its entries after this many bytes.
    pub fn size_with_table(bytes: usize) -> usize {
        let entries_per_card = card_size() / size_of::<u32>();
        (bytes + bytes.div_ceil(entries_per_card - 1)).next_multiple_of(PAGE.max(card_size()))
    }

    /// The entries of an image, here and at its end.
    ///
    /// # Safety
    /// The image is mapped, and ends in a gap with room for them.
    unsafe fn entries(&self, image: Range<usize>) -> impl Iterator<Item = (&AtomicU32, &AtomicU32)> {
        let own = &self.table[card_of(image.start)..][..image.len() / card_size()];
        // SAFETY: the caller's promise.
        own.iter().zip(unsafe { std::slice::from_raw_parts((image.end - size_of_val(own)) as *const _, own.len()) })
    }

    /// # Safety
    /// As for [`Self::entries`].
    pub unsafe fn save(&self, image: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { self.entries(image) }
            .for_each(|(own, saved)| saved.store(own.load(Ordering::Relaxed), Ordering::Relaxed));
    }

    /// Must precede the first collection.
    ///
    /// # Safety
    /// The image, if there is one, is mapped.
    pub unsafe fn load(&mut self) {
        let image = std::mem::replace(&mut self.unread, BASE..BASE);
        // SAFETY: the caller's promise; `save` has put the entries there.
        unsafe { self.entries(image) }
            .for_each(|(own, saved)| own.store(saved.load(Ordering::Relaxed), Ordering::Relaxed));
    }

    #[inline(always)]
    pub fn record(&self, address: usize, size: usize) {
        let cards = card_from(address)..card_from(address + size);
        if !cards.is_empty() {
            self.fill(cards, Ref::of_address(address));
        }
    }

    #[inline(never)]
    fn fill(&self, cards: Range<usize>, object: Ref) {
        self.table[cards].iter().for_each(|start| start.store(object.0, Ordering::Relaxed));
    }

    /// Prepares for [`Self::covering`].
    pub fn prefetch(&self, address: usize) {
        crate::object::prefetch_address(std::ptr::from_ref(&self.table[card_of(address)]).addr());
    }

    /// The address of the object that covers the start of `address`'s card.
    pub fn covering(&self, address: usize) -> usize {
        Ref(self.table[card_of(address)].load(Ordering::Relaxed)).address()
    }
}
