//! Metadata arenas, one for each class loader, and the 32-bit pointers into them.
//!
//! Metadata is plain data: it names other metadata by offset and holds no pointer to the Rust heap, so the region can
//! be written to disk and mapped again. It never moves, and lives as long as its loader, which Rust code sees as
//! `'static`.

use std::marker::PhantomData;
use std::num::NonZeroI32;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use dewar_layout::MetaOffset;
use dewar_layout::space::{JDK_CLASSES, METADATA, PACKS};
use parking_lot::Mutex;

pub use super::chunks::metadata_used;
use super::chunks::{ALIGNMENT, Chunks};

/// A pointer to metadata.
#[repr(transparent)]
pub struct Meta<T>(NonZeroI32, PhantomData<fn() -> T>);

impl<T> Meta<T> {
    /// Panics unless `value` lies below the heap's base.
    pub fn of(value: &T) -> Self {
        let address = std::ptr::from_ref(value) as usize;
        let offset = MetaOffset::of_address(address);
        assert!(offset.0 < 0 && offset.address() == address, "not metadata");
        Self(NonZeroI32::new(offset.0).expect("negative"), PhantomData)
    }

    /// # Safety
    /// `offset` is none, or came from a `Meta<T>`.
    #[inline]
    pub unsafe fn from_offset(offset: MetaOffset) -> Option<Self> {
        NonZeroI32::new(offset.0).map(|offset| Self(offset, PhantomData))
    }

    #[inline]
    pub fn offset(self) -> MetaOffset {
        MetaOffset(self.0.get())
    }

    #[inline]
    pub fn get(self) -> &'static T {
        // SAFETY: a `Meta` is only made from a `T` in a region that stays mapped.
        unsafe { &*(self.offset().address() as *const T) }
    }
}

impl<T> Clone for Meta<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Meta<T> {}

impl<T> PartialEq for Meta<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Meta<T> {}

impl<T: 'static> Deref for Meta<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.get()
    }
}

/// An optional pointer to metadata that threads may change.
#[repr(transparent)]
pub struct AtomicMeta<T>(AtomicI32, PhantomData<fn() -> T>);

impl<T> Default for AtomicMeta<T> {
    fn default() -> Self {
        Self(AtomicI32::new(0), PhantomData)
    }
}

impl<T> AtomicMeta<T> {
    pub const fn none() -> Self {
        Self(AtomicI32::new(0), PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only `set` and `set_once` store here, and they store a `Meta<T>`.
        unsafe { Meta::from_offset(MetaOffset(self.0.load(Ordering::Acquire))) }.map(Meta::get)
    }

    pub fn set(&self, value: Option<&'static T>) {
        self.0.store(value.map_or(0, |value| Meta::of(value).offset().0), Ordering::Release);
    }

    pub fn swap(&self, value: &'static T) -> Option<&'static T> {
        Self(AtomicI32::new(self.0.swap(Meta::of(value).offset().0, Ordering::AcqRel)), PhantomData).get()
    }

    /// Unlinks what `keep` rejects from the list that starts here and goes on through `next`. No other thread changes it.
    pub fn retain(&'static self, next: impl Fn(&'static T) -> &'static Self, keep: impl Fn(&'static T) -> bool) {
        let mut link = self;
        while let Some(node) = link.get() {
            if keep(node) { link = next(node) } else { link.set(next(node).get()) }
        }
    }

    /// Stores `value` unless another got there first, and returns the winner.
    pub fn set_once(&self, value: &'static T) -> &'static T {
        let _ = self.0.compare_exchange(0, Meta::of(value).offset().0, Ordering::AcqRel, Ordering::Acquire);
        self.get().unwrap_or(value)
    }
}

/// A slice of metadata.
#[repr(C)]
pub struct MetaSlice<T> {
    start: MetaOffset,
    len: u32,
    element: PhantomData<fn() -> T>,
}

impl<T> MetaSlice<T> {
    pub const EMPTY: Self = Self { start: METADATA.start, len: 0, element: PhantomData };

    pub fn of(slice: &'static [T]) -> Self {
        slice.first().map_or(Self::EMPTY, |first| Self {
            start: Meta::of(first).offset(),
            len: slice.len() as u32,
            element: PhantomData,
        })
    }

    pub fn offset(self) -> MetaOffset {
        self.start
    }

    #[inline]
    pub fn get(self) -> &'static [T] {
        // SAFETY: made from a slice in a region that stays mapped, or empty and aligned.
        unsafe { std::slice::from_raw_parts(self.start.address() as *const T, self.len as usize) }
    }
}

impl<T> Clone for MetaSlice<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for MetaSlice<T> {}

impl<T> Default for MetaSlice<T> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<T: 'static> Deref for MetaSlice<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.get()
    }
}

/// Where the region's first allocation, the root of all metadata, lies.
pub(crate) const FIRST_ALLOCATION: MetaOffset = MetaOffset(METADATA.start.0 + (ALIGNMENT + size_of::<Chunk>()) as i32);

/// The start of each piece of the region that an arena has.
struct Chunk {
    previous: Option<Meta<Chunk>>,
    size: u32,
}

const SMALLEST_CHUNK: usize = 1 << 10;
const LARGEST_CHUNK: usize = 64 << 10;

/// Allocation is brief and rare, so all arenas share a lock, which keeps it out of the metadata.
static ALLOCATION: Mutex<Chunks> = Mutex::new(Chunks::new());

/// A bump allocator for metadata. Nothing in it is ever dropped.
#[derive(Default)]
pub struct Arena {
    top: AtomicI32,
    end: AtomicI32,
    size: AtomicU32,
    newest: AtomicMeta<Chunk>,
}

impl Arena {
    /// Zeroed, aligned memory.
    fn bytes(&self, bytes: usize) -> usize {
        let bytes = bytes.max(1).next_multiple_of(ALIGNMENT);
        let mut chunks = ALLOCATION.lock();
        let top = self.top.load(Ordering::Relaxed);
        if bytes <= (self.end.load(Ordering::Relaxed) - top) as usize {
            self.top.store(top + bytes as i32, Ordering::Relaxed);
            return MetaOffset(top).address();
        }
        // Chunks grow with the arena, so a loader of one small class stays small.
        let size = self.size.load(Ordering::Relaxed) as usize;
        let usual = (size / 2).clamp(SMALLEST_CHUNK, LARGEST_CHUNK).next_multiple_of(ALIGNMENT);
        let alone = bytes > usual / 4;
        let chunk = if alone { size_of::<Chunk>() + bytes } else { usual };
        let header = chunks.take(chunk) as *mut Chunk;
        // SAFETY: the chunk is fresh, aligned and larger than its header.
        self.newest.set(Some(unsafe {
            header.write(Chunk { previous: self.newest.get().map(Meta::of), size: chunk as u32 });
            &*header
        }));
        let start = header as usize + size_of::<Chunk>();
        self.size.store((size + chunk) as u32, Ordering::Relaxed);
        if !alone {
            self.top.store(MetaOffset::of_address(start + bytes).0, Ordering::Relaxed);
            self.end.store(MetaOffset::of_address(header as usize + chunk).0, Ordering::Relaxed);
        }
        start
    }

    fn uninitialised<T>(&self, prefix: usize, count: usize) -> *mut T {
        const { assert!(align_of::<T>() <= ALIGNMENT && !std::mem::needs_drop::<T>()) };
        (self.bytes(prefix + count * size_of::<T>()) + prefix) as *mut T
    }

    pub fn alloc<T>(&self, value: T) -> &'static mut T {
        self.alloc_after(0, value).1
    }

    /// Allocates `value` with `words` zero words directly below it.
    pub(crate) fn alloc_after<T>(&self, words: usize, value: T) -> (&'static mut [MetaOffset], &'static mut T) {
        let place = self.uninitialised::<T>((words * 4).next_multiple_of(ALIGNMENT), 1);
        // SAFETY: the memory is fresh, zeroed, aligned and large enough for both parts.
        unsafe {
            place.write(value);
            (std::slice::from_raw_parts_mut(place.cast::<MetaOffset>().sub(words), words), &mut *place)
        }
    }

    pub fn alloc_with<T>(&self, count: usize, mut element: impl FnMut(usize) -> T) -> &'static mut [T] {
        if count == 0 {
            return &mut [];
        }
        let place = self.uninitialised::<T>(0, count);
        for i in 0..count {
            // SAFETY: the memory is fresh and holds `count` elements.
            unsafe { place.add(i).write(element(i)) };
        }
        // SAFETY: every element was written above.
        unsafe { std::slice::from_raw_parts_mut(place, count) }
    }

    pub fn copy<T: Copy + 'static>(&self, values: &[T]) -> MetaSlice<T> {
        MetaSlice::of(self.alloc_with(values.len(), |i| values[i]))
    }

    /// As [`Self::copy`], but what lies in a file that stays mapped within reach is not copied.
    pub fn share<T: Copy + 'static>(&self, values: &[T]) -> MetaSlice<T> {
        let start = values.as_ptr() as usize;
        if JDK_CLASSES.contains(start) || PACKS.contains(start) {
            MetaSlice { start: MetaOffset::of_address(start), len: values.len() as u32, element: PhantomData }
        } else {
            self.copy(values)
        }
    }

    /// How many bytes of the region this arena has taken.
    pub fn size(&self) -> usize {
        self.size.load(Ordering::Relaxed) as usize
    }
}

/// The memory of arenas that are about to be freed.
pub struct Condemned(Vec<Range<usize>>);

impl Condemned {
    pub(crate) fn new<'a>(arenas: impl Iterator<Item = &'a Arena>) -> Self {
        let chunks =
            arenas.flat_map(|arena| std::iter::successors(arena.newest.get(), |it| it.previous.map(Meta::get)));
        let range = |chunk: &Chunk| {
            Meta::of(chunk).offset().address()..Meta::of(chunk).offset().address() + chunk.size as usize
        };
        let mut ranges: Vec<_> = chunks.map(range).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, range| (range.end == next.start).then(|| range.end = next.end).is_some());
        Self(ranges)
    }

    pub fn contains<T>(&self, metadata: &T) -> bool {
        self.contains_offset(Meta::of(metadata).offset())
    }

    pub fn contains_offset(&self, offset: MetaOffset) -> bool {
        let index = self.0.partition_point(|range| range.end <= offset.address());
        self.0.get(index).is_some_and(|range| range.contains(&offset.address()))
    }

    /// # Safety
    /// Nothing names anything in the arenas any more.
    pub(crate) unsafe fn free(self) {
        let mut chunks = ALLOCATION.lock();
        // SAFETY: the caller's promise.
        self.0.into_iter().for_each(|range| unsafe { chunks.give_back(range) });
    }
}
