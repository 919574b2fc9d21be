//! One bit for each 8 bytes of the heap. It is all clear between collections.

use std::io;
use std::ops::Range;

use dewar_layout::Ref;

use crate::mapping::Table;

const BITS: usize = u64::BITS as usize;

pub struct Bitmap(Table<u64>);

/// The number of the bit for an address.
#[inline(always)]
fn bit_of(address: usize) -> usize {
    Ref::of_address(address).0 as usize
}

impl Bitmap {
    pub fn new(heap_end: usize) -> io::Result<Self> {
        Table::new(Self::words_of(&(heap_end..heap_end)).end + 1).map(Self)
    }

    pub fn words(&self) -> &[u64] {
        &self.0
    }

    /// The words that hold the bits of some addresses.
    pub fn words_of(addresses: &Range<usize>) -> Range<usize> {
        bit_of(addresses.start) / BITS..bit_of(addresses.end).div_ceil(BITS)
    }

    /// The word of an object's first bit, and that bit's mask.
    #[inline(always)]
    pub fn position(object: Ref) -> (usize, u64) {
        (object.0 as usize / BITS, 1 << (object.0 as usize % BITS))
    }

    #[inline(always)]
    pub fn get(&self, object: Ref) -> bool {
        let (word, bit) = Self::position(object);
        self.0.get(word).is_some_and(|word| word & bit != 0)
    }

    /// Sets an object's first bit, and tells whether it was clear.
    #[inline(always)]
    pub fn set(&mut self, object: Ref) -> bool {
        let (word, bit) = Self::position(object);
        let word = &mut self.0[word];
        let was_clear = *word & bit == 0;
        *word |= bit;
        was_clear
    }

    /// Sets the bits of `size` bytes, at least 8.
    #[inline(always)]
    pub fn set_all(&mut self, address: usize, size: usize) {
        let (first, last) = (bit_of(address), bit_of(address + size - 1));
        let (head, tail) = (u64::MAX << (first % BITS), u64::MAX >> (BITS - 1 - last % BITS));
        let (first, last) = (first / BITS, last / BITS);
        if first == last {
            self.0[first] |= head & tail;
        } else {
            self.0[first] |= head;
            self.0[first + 1..last].fill(u64::MAX);
            self.0[last] |= tail;
        }
    }

    /// The first of `addresses` whose bit equals `value`, or else their end.
    #[inline]
    pub fn find(&self, value: bool, addresses: Range<usize>) -> usize {
        let flip = if value { 0 } else { u64::MAX };
        let mut mask = u64::MAX << (bit_of(addresses.start) % BITS);
        for index in Self::words_of(&addresses) {
            let found = (self.0[index] ^ flip) & mask;
            if found != 0 {
                return Ref((index * BITS) as u32 + found.trailing_zeros()).address().min(addresses.end);
            }
            mask = u64::MAX;
        }
        addresses.end
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
