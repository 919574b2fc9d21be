//! Handles, and through them all of the runtime's access to heap objects.
//!
//! A [`Handle`] is a slot that the collector updates, so it stays good across a collection. Reading through one takes
//! `&Cx`, and whatever may collect takes `&mut Cx`: a slice of an array therefore cannot outlive a safepoint.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

use dewar_layout::class::ShapeKind;
use dewar_layout::object::{self, ARRAY_LENGTH_OFFSET, MARK_OFFSET, mark};
use dewar_layout::{MetaOffset, Ref, RefSlot};

use super::arena::Meta;
use crate::{Class, Cx};

/// A non-null reference that survives collections. `Option<Handle>` has the layout of a JNI `jobject`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle<'s>(&'s RefSlot);

/// A Java primitive, as it lies in an object. `boolean` is `u8`, because `Unsafe` can store any byte in one.
pub trait Primitive: Copy + Default + 'static {
    /// # Safety
    /// `address` is aligned and readable.
    unsafe fn load(address: usize) -> Self;
    /// # Safety
    /// `address` is aligned and writable.
    unsafe fn store(address: usize, value: Self);
}

macro_rules! primitives {
    ($($type:ty: $atomic:ty),*) => {$(
        impl Primitive for $type {
            #[inline]
            unsafe fn load(address: usize) -> Self {
                // SAFETY: the caller's promise.
                Self::from_ne_bytes(unsafe { &*(address as *const $atomic) }.load(Ordering::Acquire).to_ne_bytes())
            }

            #[inline]
            unsafe fn store(address: usize, value: Self) {
                let bits = <_>::from_bytes(value.to_ne_bytes());
                // SAFETY: the caller's promise.
                unsafe { &*(address as *const $atomic) }.store(bits, Ordering::Release);
            }
        }
    )*};
}

trait FromBytes<const N: usize> {
    fn from_bytes(bytes: [u8; N]) -> Self;
}

macro_rules! from_bytes {
    ($($type:ty),*) => {$(
        impl FromBytes<{ size_of::<$type>() }> for $type {
            #[inline]
            fn from_bytes(bytes: [u8; size_of::<$type>()]) -> Self {
                Self::from_ne_bytes(bytes)
            }
        }
    )*};
}

from_bytes!(u8, u16, u32, u64);
primitives!(u8: AtomicU8, i8: AtomicU8, u16: AtomicU16, i16: AtomicU16, i32: AtomicU32, u32: AtomicU32, f32: AtomicU32);
primitives!(i64: AtomicU64, u64: AtomicU64, f64: AtomicU64);

/// Where a field of type `T` (a [`Primitive`] or [`Ref`]) lies in its object. Use it only on objects that have the field.
pub struct Slot<T>(u32, PhantomData<fn() -> T>);

impl<T> Slot<T> {
    pub(crate) const fn at(offset: u32) -> Self {
        Self(offset, PhantomData)
    }

    pub fn offset(self) -> u32 {
        self.0
    }
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

impl<'s> Handle<'s> {
    /// # Safety
    /// `slot` is visited by the collector, and keeps its object, for all of `'s`.
    #[inline]
    pub unsafe fn of_slot(slot: &'s RefSlot) -> Option<Self> {
        (!slot.get().is_null()).then_some(Self(slot))
    }

    pub fn slot(self) -> &'s RefSlot {
        self.0
    }

    /// The object's address, good until the next safepoint.
    #[inline]
    pub fn address(self, _: &Cx) -> usize {
        self.0.get().address()
    }

    #[inline]
    pub fn is(self, _: &Cx, other: Handle) -> bool {
        self.0.get() == other.0.get()
    }

    #[inline]
    pub fn class(self, cx: &Cx) -> &'static Class {
        let class = MetaOffset(self.get(cx, Slot::at(object::CLASS_OFFSET)));
        // SAFETY: an object's header holds its class.
        unsafe { Meta::<Class>::from_offset(class).unwrap_unchecked() }.get()
    }

    pub fn is_instance(self, cx: &Cx, class: &'static Class) -> bool {
        self.class(cx).is_subtype_of(class)
    }

    /// The object's size in bytes.
    pub fn size(self, _: &Cx) -> usize {
        // SAFETY: a handle holds a whole object.
        unsafe { dewar_heap::object_size(self.0.get()) }
    }

    #[inline]
    pub fn get<T: Primitive>(self, cx: &Cx, slot: Slot<T>) -> T {
        // SAFETY: a slot is a field of this object, which cannot move while `cx` is borrowed.
        unsafe { T::load(self.address(cx) + slot.0 as usize) }
    }

    #[inline]
    pub fn set<T: Primitive>(self, cx: &Cx, slot: Slot<T>, value: T) {
        // SAFETY: as for `get`.
        unsafe { T::store(self.address(cx) + slot.0 as usize, value) }
    }

    pub(crate) fn compare_and_set(self, cx: &Cx, slot: Slot<i32>, expected: i32, new: i32) -> bool {
        // SAFETY: as for `get`.
        let field = unsafe { &*((self.address(cx) + slot.0 as usize) as *const AtomicU32) };
        field.compare_exchange(expected as u32, new as u32, Ordering::SeqCst, Ordering::SeqCst).is_ok()
    }

    #[inline]
    fn ref_slot<'a>(self, cx: &'a Cx, offset: usize) -> &'a RefSlot {
        // SAFETY: callers pass the offset of a reference in this object, which cannot move while `cx` is borrowed.
        unsafe { &*((self.address(cx) + offset) as *const RefSlot) }
    }

    #[inline]
    fn store_ref(self, cx: &Cx, offset: usize, value: Option<Handle>) {
        self.ref_slot(cx, offset).set(cx.raw(value));
        // SAFETY: the address is in the heap.
        unsafe { dewar_heap::mark_card(self.address(cx) + offset) };
    }

    #[inline]
    pub fn get_ref<'t>(self, cx: &Cx<'t>, slot: Slot<Ref>) -> Option<Handle<'t>> {
        cx.load(self.ref_slot(cx, slot.0 as usize))
    }

    #[inline]
    pub fn set_ref<'v>(self, cx: &Cx, slot: Slot<Ref>, value: impl Into<Option<Handle<'v>>>) {
        self.store_ref(cx, slot.0 as usize, value.into());
    }

    #[inline]
    pub(crate) fn mark<'a>(self, cx: &'a Cx) -> &'a AtomicU32 {
        // SAFETY: every object has a mark word, and cannot move while `cx` is borrowed.
        unsafe { &*((self.address(cx) + MARK_OFFSET as usize) as *const AtomicU32) }
    }

    /// The identity hash, if the object has been given one.
    pub fn existing_hash(self, cx: &Cx) -> Option<u32> {
        Some(self.mark(cx).load(Ordering::Relaxed) >> mark::HASH_SHIFT).filter(|&hash| hash != 0)
    }

    pub fn identity_hash(self, cx: &Cx) -> u32 {
        self.existing_hash(cx).unwrap_or_else(|| {
            let fresh = (cx.thread().next_random() >> mark::HASH_SHIFT).max(1) << mark::HASH_SHIFT;
            let give = |word: u32| (word >> mark::HASH_SHIFT == 0).then_some(word | fresh);
            let word = self.mark(cx).fetch_update(Ordering::Relaxed, Ordering::Relaxed, give);
            word.map_or_else(|other| other, |_| fresh) >> mark::HASH_SHIFT
        })
    }

    /// An array's length. Panics if the object is no array.
    #[inline]
    pub fn length(self, cx: &Cx) -> usize {
        assert!(self.class(cx).is_array(), "not an array");
        self.get(cx, Slot::<u32>::at(ARRAY_LENGTH_OFFSET)) as usize
    }

    /// The address of element 0, and the length, of an array of `kind` whose elements are `size` bytes.
    #[inline]
    fn body(self, cx: &Cx, kind: ShapeKind, size: usize) -> (usize, usize) {
        let shape = &self.class(cx).header.shape;
        assert!(shape.kind == kind && 1 << shape.element_shift == size, "an array of another type");
        (self.address(cx) + shape.size as usize, self.length(cx))
    }

    /// The elements of a primitive array. Java code may change them meanwhile, as it may under any other reader.
    #[inline]
    pub fn elements<'a, T: Primitive>(self, cx: &'a Cx) -> &'a [T] {
        let (start, length) = self.body(cx, ShapeKind::PrimitiveArray, size_of::<T>());
        // SAFETY: `body` checked the type, any bits are a valid `T`, and the array cannot move while `cx` is borrowed.
        unsafe { std::slice::from_raw_parts(start as *const T, length) }
    }

    /// The elements of the primitive array that a field holds, for which it makes no handle. Null has none.
    #[inline]
    pub fn array_in<'a, T: Primitive>(self, cx: &'a Cx, slot: Slot<Ref>) -> &'a [T] {
        let slot = self.ref_slot(cx, slot.0 as usize);
        let array = RefSlot::new(slot.get());
        if array.get().is_null() { &[] } else { Handle(&array).elements(cx) }
    }

    #[inline]
    pub fn elements_mut<'a, T: Primitive>(self, cx: &'a mut Cx) -> &'a mut [T] {
        let (start, length) = self.body(cx, ShapeKind::PrimitiveArray, size_of::<T>());
        // SAFETY: as for `elements`; `cx` is borrowed exclusively, so this thread has no other view of the array.
        unsafe { std::slice::from_raw_parts_mut(start as *mut T, length) }
    }

    fn element_offset(self, cx: &Cx, index: usize) -> usize {
        let (start, length) = self.body(cx, ShapeKind::ReferenceArray, size_of::<Ref>());
        assert!(index < length, "index out of bounds");
        start - self.address(cx) + index * size_of::<Ref>()
    }

    /// An element of an array of references. Panics if `index` is out of bounds.
    pub fn element<'t>(self, cx: &Cx<'t>, index: usize) -> Option<Handle<'t>> {
        cx.load(self.ref_slot(cx, self.element_offset(cx, index)))
    }

    /// Stores into an array of references, whose element type the caller has checked.
    pub fn set_element<'v>(self, cx: &Cx, index: usize, value: impl Into<Option<Handle<'v>>>) {
        self.store_ref(cx, self.element_offset(cx, index), value.into());
    }

    #[inline]
    fn reference_elements<'a>(self, cx: &'a Cx) -> &'a [RefSlot] {
        let (start, length) = self.body(cx, ShapeKind::ReferenceArray, size_of::<Ref>());
        // SAFETY: `body` checked the type, and the array cannot move while `cx` is borrowed.
        unsafe { std::slice::from_raw_parts(start as *const RefSlot, length) }
    }

    /// Stores objects at the start of an `Object[]`, as far as it has room.
    pub(crate) fn fill_references(self, cx: &Cx, objects: impl Iterator<Item = Ref>) {
        let slots = self.reference_elements(cx);
        let count = slots.iter().zip(objects).map(|(slot, object)| slot.set(object)).count();
        let addresses = slots[..count].as_ptr_range();
        // SAFETY: the addresses are in the heap.
        unsafe { dewar_heap::mark_cards(addresses.start.addr()..addresses.end.addr()) };
    }

    /// The first elements of an array of references.
    #[inline]
    pub(crate) fn first_references<'a>(self, cx: &'a Cx, count: usize) -> impl Iterator<Item = Ref> + use<'a> {
        self.reference_elements(cx)[..count].iter().map(RefSlot::get)
    }

    #[inline]
    pub(crate) fn clear_references(self, cx: &Cx, count: usize) {
        self.reference_elements(cx)[..count].iter().for_each(|slot| slot.set(Ref::NULL));
    }

    /// Copies elements between arrays whose elements are of one kind; the ranges may overlap. Panics if a range is out
    /// of bounds. The caller has checked that references may be stored in `target`.
    pub fn copy_elements(self, cx: &Cx, from: usize, target: Handle, to: usize, count: usize) {
        let shape = &self.class(cx).header.shape;
        let size = 1 << shape.element_shift;
        let (source, source_length) = self.body(cx, shape.kind, size);
        let (start, length) = target.body(cx, shape.kind, size);
        assert!(from + count <= source_length && to + count <= length, "range out of bounds");
        let (start, bytes) = (start + to * size, count * size);
        // SAFETY: both ranges were checked.
        unsafe {
            dewar_heap::move_elements(source + from * size, start, bytes);
            if shape.kind == ShapeKind::ReferenceArray {
                dewar_heap::mark_cards(start..start + bytes);
            }
        }
    }

    /// The offsets of the fields or elements that refer to `target`.
    pub fn offsets_of(self, cx: &Cx, target: Handle) -> Vec<u32> {
        let class = self.class(cx);
        let fields = class.chain().flat_map(Class::all_fields).filter(|field| !field.is_static());
        let statics = (class.header.shape.kind == ShapeKind::Mirror).then(|| Class::of_mirror(cx, self).all_fields());
        let fields = fields.chain(statics.into_iter().flatten().filter(|field| field.is_static()));
        let offsets =
            fields.filter(|field| field.kind == crate::BasicType::Reference).map(|field| field.offset as usize);
        let length = if class.header.shape.kind == ShapeKind::ReferenceArray { self.length(cx) } else { 0 };
        let offsets = offsets.chain((0..length).map(|index| self.element_offset(cx, index)));
        offsets
            .filter(|&offset| self.ref_slot(cx, offset).get() == cx.raw(target))
            .map(|offset| offset as u32)
            .collect()
    }

    /// Copies all but the header into `target`, an object of the same class and size.
    pub(crate) fn copy_body(self, cx: &Cx, target: Handle) {
        let (header, size) = (object::HEADER_SIZE as usize, self.size(cx));
        assert!(self.class(cx) == target.class(cx) && size == target.size(cx));
        let start = target.address(cx);
        // SAFETY: the objects have the same layout.
        unsafe {
            std::ptr::copy((self.address(cx) + header) as *const u8, (start + header) as *mut u8, size - header);
            dewar_heap::mark_cards(start..start + size);
        }
    }
}

impl<'s> Cx<'s> {
    /// A new handle to what `slot` holds now.
    #[inline]
    pub fn load(&self, slot: &RefSlot) -> Option<Handle<'s>> {
        // SAFETY: slots that safe code can name hold null or an object while the thread runs.
        unsafe { self.handle(slot.get()) }
    }

    /// # Safety
    /// `object` is null or an object, and no safepoint has passed since it was read.
    #[inline]
    pub unsafe fn handle(&self, object: Ref) -> Option<Handle<'s>> {
        (!object.is_null()).then(|| Handle(self.thread().handles.push(object)))
    }

    /// Visits every object, dead ones included, each in a scope of its own.
    ///
    /// # Safety
    /// The world is stopped, and `visit` does not allocate in the heap.
    pub unsafe fn for_each_object(&mut self, mut visit: impl FnMut(&mut Cx, Handle)) {
        // SAFETY: the caller's promise; and the heap has just given each reference.
        unsafe {
            crate::vm().heap.for_each_object(|object| {
                let cx = &mut self.scope();
                cx.handle(object).inspect(|&object| visit(cx, object));
            });
        }
    }

    /// The bare reference, good until the next safepoint.
    #[inline]
    pub fn raw<'h>(&self, handle: impl Into<Option<Handle<'h>>>) -> Ref {
        handle.into().map_or(Ref::NULL, |handle| handle.0.get())
    }

    /// A handle of this scope to the same object.
    pub fn keep(&self, handle: Handle) -> Handle<'s> {
        Handle(self.thread().handles.push(handle.0.get()))
    }
}
