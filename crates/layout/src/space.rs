//! The address space: the heap above one base address, and everything else in the 2 GB below it.
//!
//! Generated code keeps the base in a register, so a heap reference, a card, a class, a method and a stub are each one
//! addressing mode away. Stored data names other data by its distance from the base, so it can be written to disk and
//! mapped again.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

const MB: usize = 1 << 20;

/// Where the heap starts. Linux puts nothing of its own near this address.
pub const BASE: usize = 0x2000_0000_0000;

/// The values of [`ref_shift`]. The least is what an addressing mode can scale by, and only a heap that needs more gets more.
pub const REF_SHIFTS: std::ops::RangeInclusive<u32> = 3..=9;

/// For generated code. Rust calls [`ref_shift`] and [`ref_unit`].
pub static REF_SHIFT: AtomicU32 = AtomicU32::new(*REF_SHIFTS.start());
pub static REF_UNIT: AtomicUsize = AtomicUsize::new(1 << *REF_SHIFTS.start());

/// The logarithm of [`ref_unit`].
#[inline(always)]
pub fn ref_shift() -> u32 {
    REF_SHIFT.load(Relaxed)
}

/// A reference is the object's distance from [`BASE`] in units of this many bytes. Objects start and end on its multiples.
#[inline(always)]
pub fn ref_unit() -> usize {
    REF_UNIT.load(Relaxed)
}

/// Must precede the first class and the first object.
pub fn set_ref_shift(shift: u32) {
    assert!(REF_SHIFTS.contains(&shift));
    REF_SHIFT.store(shift, Relaxed);
    REF_UNIT.store(1 << shift, Relaxed);
}

/// The start of the heap is never mapped, so an access through null at a smaller offset faults.
pub const NULL_GUARD: usize = 2 * MB;

/// A card covers `1 << CARD_SHIFT` reference units, which is usually 512 bytes.
pub const CARD_SHIFT: u32 = 6;

/// What the write barrier stores in a card. Fresh pages are zero, and so clean.
pub const CARD_DIRTY: u8 = 1;

/// The distance from [`BASE`] of something below it: always negative, or 0 for none. Machine code loads it with sign
/// extension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct MetaOffset(pub i32);

impl MetaOffset {
    pub const NONE: Self = Self(0);

    #[inline]
    pub const fn address(self) -> usize {
        BASE.wrapping_add_signed(self.0 as isize)
    }

    #[inline]
    pub const fn of_address(address: usize) -> Self {
        Self(address.wrapping_sub(BASE) as i32)
    }
}

/// A range of addresses below [`BASE`].
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub start: MetaOffset,
    pub size: usize,
}

impl Region {
    const fn below(self, size: usize) -> Self {
        Self { start: MetaOffset(self.start.0 - size as i32), size }
    }

    #[inline]
    pub const fn address(self) -> usize {
        self.start.address()
    }

    #[inline]
    pub const fn addresses(self) -> std::ops::Range<usize> {
        self.address()..self.address() + self.size
    }

    #[inline]
    pub const fn contains(self, address: usize) -> bool {
        address.wrapping_sub(self.address()) < self.size
    }
}

/// One byte for each card of the heap.
///
/// The write barrier: after storing a reference in a field, mark the card of the object's header
/// (`reference >> CARD_SHIFT`) or of the field; after storing one in an array, mark the card of the element.
pub const CARDS: Region = Region { start: MetaOffset::NONE, size: 0 }.below(64 * MB);

/// Addresses of this process's stubs, which compiled code calls through. Never stored.
pub const STUB_TABLE: Region = CARDS.below(2 * MB);

/// Root cells: the only place where metadata holds heap references. A dense array of [`crate::RefSlot`].
pub const ROOTS: Region = STUB_TABLE.below(128 * MB);

/// Compiled code, which is never changed once it is installed.
pub const CODE: Region = ROOTS.below(256 * MB);

/// The profiles that compiled code counts in.
pub const CODE_DATA: Region = CODE.below(64 * MB);

/// The class loaders' arenas.
pub const METADATA: Region = CODE_DATA.below(900 * MB);

/// Where the JDK's `lib/modules` is mapped if it fits, so that metadata can name its class files without copying them.
pub const JDK_CLASSES: Region = METADATA.below(300 * MB);

/// Where the cache's packs are mapped while they fit, for the same reason.
pub const PACKS: Region = JDK_CLASSES.below(300 * MB);
