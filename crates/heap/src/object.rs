//! The collector's view of an object: its size, and where its references are.
//!
//! [`Object`] and [`Slot`] are valid only while the world is stopped, so their loads and stores need no order.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use dewar_layout::class::{Shape, ShapeKind};
use dewar_layout::object::{ARRAY_LENGTH_OFFSET, CLASS_OFFSET, mirror, padded};
use dewar_layout::space::ref_shift;
use dewar_layout::{MetaOffset, Ref};

const SLOT_SIZE: usize = size_of::<Ref>();

/// How many elements of an array a collector takes at a time, which bounds the growth of its work list.
const SLICE: usize = 256;

/// An object's size in bytes, header and padding included.
///
/// # Safety
/// `object` must be an object with its header written, and no collection may be running.
#[inline]
pub unsafe fn object_size(object: Ref) -> usize {
    // SAFETY: the caller's promise. Only fields that never change are read.
    unsafe { Object::at(object.address()) }.size()
}

/// Asks the processor to fetch an object that will be needed soon.
#[inline(always)]
pub fn prefetch(object: Ref) {
    prefetch_address(object.address());
}

#[inline(always)]
pub fn prefetch_address(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) };
}

/// Makes unused memory between objects something that a walk can step over: a header with class 0, and in place of the
/// mark the number of reference units that follow it. Zeroed memory is therefore a row of gaps.
///
/// # Safety
/// The caller must own the range, which must not be empty.
pub unsafe fn make_gap(range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { *(range.start as *mut [u32; 2]) = [0, (range.len() >> ref_shift()) as u32 - 1] };
}

/// The size of the gap at `address`, if it is one.
///
/// # Safety
/// A gap or an object that has not been copied must be there.
#[inline(always)]
pub unsafe fn gap_at(address: usize) -> Option<usize> {
    // SAFETY: the caller's promise.
    let [class, words] = unsafe { *(address as *const [u32; 2]) };
    (class == 0).then_some((words as usize + 1) << ref_shift())
}

/// A reference field or element of an [`Object`].
#[derive(Clone, Copy, Debug)]
pub struct Slot(usize);

impl Slot {
    #[inline(always)]
    pub fn address(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub fn get(self) -> Ref {
        // SAFETY: slots come only from valid objects.
        Ref(unsafe { AtomicU32::from_ptr(self.0 as *mut u32) }.load(Relaxed))
    }

    #[inline(always)]
    pub fn set(self, value: Ref) {
        // SAFETY: slots come only from valid objects.
        unsafe { AtomicU32::from_ptr(self.0 as *mut u32) }.store(value.0, Relaxed);
    }
}

/// Adjacent slots.
#[derive(Clone, Debug)]
pub struct Slots(Range<usize>);

impl Slots {
    const NONE: Self = Self(0..0);

    pub fn within(&self, addresses: &Range<usize>) -> Self {
        Self(self.0.start.max(addresses.start)..self.0.end.min(addresses.end))
    }

    /// Returns the first few slots, and leaves any others on `later`.
    #[inline(always)]
    pub fn first_slice(self, later: &mut Vec<Self>) -> Self {
        let cut = self.0.start + SLICE * SLOT_SIZE;
        if cut >= self.0.end {
            return self;
        }
        later.push(Self(cut..self.0.end));
        Self(self.0.start..cut)
    }

    /// Gives up the second half, if there are many.
    pub fn halve(&mut self) -> Option<Self> {
        let half = self.0.len() / SLOT_SIZE / 2;
        let cut = self.0.start + half * SLOT_SIZE;
        (half >= SLICE).then(|| Self(cut..std::mem::replace(&mut self.0.end, cut)))
    }

    /// Visits the last slot first: see [`Object::for_each_field`].
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(Slot)) {
        let mut address = self.0.end;
        while address > self.0.start {
            address -= SLOT_SIZE;
            visit(Slot(address));
        }
    }
}

#[derive(Clone, Copy)]
pub struct Object {
    address: usize,
    shape: &'static Shape,
}

impl Object {
    /// # Safety
    /// An object with an intact header must be at `address`, and stay there while the result and its slots are used.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::of_class(address, *((address + CLASS_OFFSET as usize) as *const MetaOffset)) }
    }

    /// # Safety
    /// As for [`Self::at`], and `class` must be the object's.
    #[inline(always)]
    pub unsafe fn of_class(address: usize, class: MetaOffset) -> Self {
        // SAFETY: a class starts with its shape, and outlives its instances.
        Self { address, shape: unsafe { &*(class.address() as *const Shape) } }
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.address
    }

    #[inline(always)]
    pub fn reference(self) -> Ref {
        Ref::of_address(self.address)
    }

    #[inline(always)]
    pub fn class(self) -> MetaOffset {
        MetaOffset::of_address(std::ptr::from_ref(self.shape) as usize)
    }

    #[inline(always)]
    pub fn kind(self) -> ShapeKind {
        self.shape.kind
    }

    /// Whether this is a `java.lang.ref.Reference`, whose referent [`Self::for_each_field`] leaves out.
    #[inline(always)]
    pub fn has_referent(self) -> bool {
        self.kind() as u8 >= ShapeKind::SoftReference as u8
    }

    #[inline(always)]
    fn word(self, offset: u32) -> usize {
        // SAFETY: callers name a field that objects of this kind have.
        unsafe { *((self.address + offset as usize) as *const u32) as usize }
    }

    pub fn long(self, offset: u32) -> i64 {
        assert!(offset + 8 <= self.shape.size);
        // SAFETY: the field is inside the object.
        unsafe { ((self.address + offset as usize) as *const i64).read_unaligned() }
    }

    #[inline]
    pub fn slot(self, offset: u32) -> Slot {
        assert!(offset < self.shape.size);
        Slot(self.address + offset as usize)
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        let fixed = self.shape.size as usize;
        if self.kind() == ShapeKind::Instance {
            return fixed;
        }
        match self.kind() {
            ShapeKind::PrimitiveArray | ShapeKind::ReferenceArray => {
                padded(fixed + (self.word(ARRAY_LENGTH_OFFSET) << self.shape.element_shift))
            }
            ShapeKind::Mirror => self.word(mirror::SIZE_OFFSET),
            _ => fixed,
        }
    }

    /// Visits the instance fields in the class's reference map. The last comes first, so that a collector that
    /// pushes them on a stack reaches objects in field order, which is the order that programs tend to read them in.
    #[inline(always)]
    pub fn for_each_field(self, mut visit: impl FnMut(Slot)) {
        for index in (0..self.shape.far_ref_count as usize).rev() {
            // SAFETY: the shape has this many offsets there.
            let offset = unsafe { *(self.shape.far_refs.address() as *const u32).add(index) };
            visit(Slot(self.address + offset as usize));
        }
        let mut map = self.shape.near_refs;
        while map != 0 {
            let index = map.ilog2() as usize;
            map ^= 1 << index;
            visit(Slot(self.address + index * SLOT_SIZE));
        }
    }

    /// A reference array's elements, or a mirror's static references.
    #[inline(always)]
    pub fn elements(self) -> Slots {
        let count = match self.kind() {
            ShapeKind::ReferenceArray => self.word(ARRAY_LENGTH_OFFSET),
            ShapeKind::Mirror => self.word(mirror::STATIC_REFS_OFFSET),
            _ => return Slots::NONE,
        };
        let start = self.address + self.shape.size as usize;
        Slots(start..start + count * SLOT_SIZE)
    }

    /// Visits every reference, a referent (at offset `referent`) included.
    #[inline(always)]
    pub fn for_each_slot(self, referent: u32, mut visit: impl FnMut(Slot)) {
        self.for_each_field(&mut visit);
        if self.kind() != ShapeKind::Instance {
            self.elements().for_each(&mut visit);
            if self.has_referent() {
                visit(self.slot(referent));
            }
        }
    }
}

/// Copies between arrays, so that a race tears no element. `memmove` moves aligned words whole on x86-64, but copies the first
/// of two bytes a second time.
///
/// # Safety
/// As for [`std::ptr::copy`].
#[inline]
pub unsafe fn move_elements(from: usize, to: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            2 => (to as *mut u16).write_unaligned((from as *const u16).read_unaligned()),
            _ => std::ptr::copy(from as *const u8, to as *mut u8, bytes),
        }
    }
}
