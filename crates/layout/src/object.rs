//! Objects: references, the 8-byte header, and where array elements start.
//!
//! ```text
//! offset 0   class (a MetaOffset)
//! offset 4   mark: identity hash (26 bits) | age (4) | contended (1) | locked (1)
//! offset 8   fields, or an array's length
//! ```

use std::sync::atomic::{AtomicU32, Ordering};

use crate::space::{BASE, ref_shift, ref_unit};

/// A compressed reference; 0 is null. References have this form everywhere: in the heap, in frames and in registers
/// (zero-extended).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Ref(pub u32);

impl Ref {
    pub const NULL: Self = Self(0);

    #[inline]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn address(self) -> usize {
        BASE + self.0 as usize * ref_unit()
    }

    #[inline]
    pub fn of_address(address: usize) -> Self {
        Self(((address - BASE) >> ref_shift()) as u32)
    }
}

/// A place that holds a reference, which the collector may rewrite.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct RefSlot(AtomicU32);

impl RefSlot {
    #[inline]
    pub const fn new(value: Ref) -> Self {
        Self(AtomicU32::new(value.0))
    }

    #[inline]
    pub fn get(&self) -> Ref {
        Ref(self.0.load(Ordering::Acquire))
    }

    #[inline]
    pub fn set(&self, value: Ref) {
        self.0.store(value.0, Ordering::Release);
    }
}

pub const CLASS_OFFSET: u32 = 0;
pub const MARK_OFFSET: u32 = 4;
pub const HEADER_SIZE: u32 = 8;
pub const ARRAY_LENGTH_OFFSET: u32 = 8;

/// The room that an object of this many bytes takes.
#[inline(always)]
pub fn padded(bytes: usize) -> usize {
    let mask = ref_unit() - 1;
    (bytes + mask) & !mask
}

/// The mark word. A new object's is 0.
pub mod mark {
    /// Some thread holds the monitor. Which one is recorded only on that thread's lock stack.
    pub const LOCKED: u32 = 1;
    /// Threads are parked on the monitor, so its release must go through the runtime.
    pub const CONTENDED: u32 = 2;
    pub const AGE_SHIFT: u32 = 2;
    pub const AGE_MASK: u32 = 0xf << AGE_SHIFT;
    /// `mark >> HASH_SHIFT` is the identity hash, or 0 while the object has none.
    pub const HASH_SHIFT: u32 = 6;
}

/// The offset of element 0 in an array whose elements take `1 << element_shift` bytes.
///
/// Byte arrays start on a multiple of 8 because JDK 17 and 21 offer atomic `long` views of them.
#[inline]
pub const fn array_base(element_shift: u32) -> u32 {
    if element_shift == 0 || element_shift == 3 { 16 } else { 12 }
}

/// The size in bytes of an array, header and padding included.
#[inline]
pub fn array_size(element_shift: u32, length: u32) -> usize {
    padded(array_base(element_shift) as usize + ((length as usize) << element_shift))
}

/// `java.lang.Class` objects carry their class's static fields. The VM puts these fields first in each of them.
pub mod mirror {
    /// The class that the mirror stands for (a `MetaOffset`). Primitive types have classes too.
    pub const CLASS_OFFSET: u32 = 8;
    /// The whole object's size in bytes (`u32`).
    pub const SIZE_OFFSET: u32 = 12;
    /// How many static references follow the instance fields, from `Shape::size` on (`u32`).
    pub const STATIC_REFS_OFFSET: u32 = 16;
}
