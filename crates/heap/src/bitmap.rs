//! One bit for each reference unit of the heap. It is all clear between collections.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dewar_layout::Ref;

use crate::mapping::Table;
use crate::object::prefetch_address;

const BITS: usize = u64::BITS as usize;

pub struct Bitmap(Table<AtomicU64>);

/// The number of the bit for an address.
#[inline(always)]
fn bit_of(address: usize) -> usize {
    Ref::of_address(address).0 as usize
}

impl Bitmap {
    pub fn new(heap_end: usize) -> io::Result<Self> {
        Table::new(Self::words_of(&(heap_end..heap_end)).end + 1).map(Self)
    }

    #[inline(always)]
    pub fn word(&self, index: usize) -> u64 {
        self.0[index].load(Relaxed)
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
        self.0.get(word).is_some_and(|word| word.load(Relaxed) & bit != 0)
    }

    #[inline(always)]
    pub fn prefetch(&self, object: Ref) {
        prefetch_address(self.0.as_ptr() as usize + Self::position(object).0 * size_of::<u64>());
    }

    /// Sets the bits of `size` bytes, which is not 0, and tells whether they were clear. Only if `SHARED` may other threads
    /// set bits meanwhile.
    #[inline(always)]
    pub fn set_all<const SHARED: bool>(&self, address: usize, size: usize) -> bool {
        let set = |index: usize, bits: u64| {
            let word = &self.0[index];
            if SHARED {
                return word.fetch_update(Relaxed, Relaxed, |old| (old & bits == 0).then_some(old | bits)).is_ok();
            }
            let old = word.load(Relaxed);
            word.store(old | bits, Relaxed);
            old & bits == 0
        };
        let (first, last) = (bit_of(address), bit_of(address + size - 1));
        let (head, tail) = (u64::MAX << (first % BITS), u64::MAX >> (BITS - 1 - last % BITS));
        let (first, last) = (first / BITS, last / BITS);
        if first == last {
            return set(first, head & tail);
        }
        set(first, head) && {
            self.0[first + 1..last].iter().for_each(|word| word.store(u64::MAX, Relaxed));
            set(last, tail)
        }
    }

    /// How many bits of `addresses` are set.
    pub fn count(&self, addresses: &Range<usize>) -> usize {
        let below = |address| {
            let (word, bit) = Self::position(Ref::of_address(address));
            (self.word(word) & (bit - 1)).count_ones() as usize
        };
        let whole = bit_of(addresses.start) / BITS..bit_of(addresses.end) / BITS;
        whole.map(|word| self.word(word).count_ones() as usize).sum::<usize>() + below(addresses.end)
            - below(addresses.start)
    }

    /// The runs of set bits among `addresses`.
    #[inline(always)]
    pub fn runs(&self, mut addresses: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let start = self.find(true, addresses.clone());
            addresses.start = self.find(false, start..addresses.end);
            (start < addresses.end).then_some(start..addresses.start)
        })
    }

    /// The first of `addresses` whose bit equals `value`, or else their end.
    #[inline]
    pub fn find(&self, value: bool, addresses: Range<usize>) -> usize {
        let flip = if value { 0 } else { u64::MAX };
        let mut mask = u64::MAX << (bit_of(addresses.start) % BITS);
        for index in Self::words_of(&addresses) {
            let found = (self.word(index) ^ flip) & mask;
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
