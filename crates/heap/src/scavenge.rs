//! The young collection: copies what is live in eden and one survivor space to the other, or to the old generation.
//!
//! Copying is depth-first from an explicit stack of slots, which leaves an object next to its first child; Cheney's
//! queue would need no stack, but scatters trees. A copied object's header is replaced by class 0 and, in place of the
//! mark, the copy.

use std::ops::Range;

use dewar_layout::class::ShapeKind;
use dewar_layout::object::{MARK_OFFSET, mark};
use dewar_layout::{MetaOffset, Ref};

use crate::Roots;
use crate::cards::{ObjectStarts, mark_card};
use crate::object::{Object, Slot, Slots, prefetch};
use crate::references::{self, References, Tracer};
use crate::spaces::{COPY_BLOCK, Spaces};

/// Where the mark is in the header, read as one word.
const MARK_SHIFT: u32 = MARK_OFFSET * 8;

/// Objects up to this size are copied in line; `memcpy` wins beyond it.
const INLINE_COPY: usize = 256;

pub const AGES: usize = (mark::AGE_MASK >> mark::AGE_SHIFT) as usize + 1;

pub struct Survivors {
    /// The bytes in the survivor space, by age.
    pub by_age: [usize; AGES],
    pub pending: Option<(Ref, Ref)>,
}

/// The references being collected.
#[derive(Clone, Copy)]
struct Condemned {
    first: u32,
    count: u32,
}

impl Condemned {
    #[inline(always)]
    fn contains(self, object: Ref) -> bool {
        object.0.wrapping_sub(self.first) < self.count
    }
}

struct Scavenger<'a> {
    condemned: Condemned,
    young_start: usize,
    survivor_top: usize,
    survivor_end: usize,
    old_top: usize,
    /// Objects of this age are promoted.
    tenuring_age: usize,
    by_age: [usize; AGES],
    starts: &'a mut ObjectStarts,
    /// Slots that hold condemned objects, each at most once.
    stack: Vec<Slot>,
    /// The parts of long arrays that are still to be scanned.
    arrays: Vec<Slots>,
    references: References,
}

/// # Safety
/// The world must be stopped, the heap sound, and `roots` complete.
pub unsafe fn scavenge(
    spaces: &mut Spaces,
    survivor_capacity: usize,
    tenuring_age: u32,
    references: References,
    roots: &mut dyn Roots,
) -> Survivors {
    // Cards are cleaned before anything is copied, because copying dirties those that must stay so.
    let dirty = spaces.cards.take_dirty(spaces.old.objects());
    let first = Ref::of_address(spaces.eden.start.min(spaces.from.start)).0;
    let end = Ref::of_address(spaces.eden.end.max(spaces.from.end)).0;
    let mut scavenger = Scavenger {
        condemned: Condemned { first, count: end - first },
        young_start: spaces.young_start(),
        survivor_top: spaces.to.start,
        survivor_end: spaces.to.start + survivor_capacity,
        old_top: spaces.old.top,
        tenuring_age: (tenuring_age as usize).min(AGES - 1),
        by_age: [0; AGES],
        starts: &mut spaces.starts,
        stack: Vec::with_capacity(1024),
        arrays: Vec::new(),
        references,
    };
    roots.strong(&mut |root| {
        if scavenger.condemned.contains(root.get()) {
            root.set(scavenger.evacuate(root.get()));
            scavenger.drain();
        }
    });
    for range in dirty {
        scavenger.scan_dirty(range);
    }
    let pending = references::process(&mut scavenger, None);
    roots.weak(&mut |root| {
        if scavenger.condemned.contains(root.get()) {
            root.set(scavenger.survivor(root.get()).unwrap_or(Ref::NULL));
        }
    });

    let Scavenger { survivor_top, old_top, by_age, .. } = scavenger;
    spaces.old.set_top(old_top);
    spaces.to.set_top(survivor_top);
    spaces.eden.empty();
    spaces.from.empty();
    std::mem::swap(&mut spaces.from, &mut spaces.to);
    Survivors { by_age, pending }
}

impl Scavenger<'_> {
    /// Treats the old objects in a run of dirty cards as roots. Their referents count as strong: an old reference may
    /// itself be dead, and only a full collection can tell.
    fn scan_dirty(&mut self, range: Range<usize>) {
        let referent = self.references.fields.referent;
        let mut address = self.starts.covering(range.start);
        while address < range.end {
            // SAFETY: the old generation has no gaps, and the table gives the start of an object.
            let object = unsafe { Object::at(address) };
            address += object.size();
            if object.kind() == ShapeKind::ReferenceArray {
                self.push_all(object.elements().within(&range));
            } else {
                object.for_each_slot(referent, |slot| self.push(slot));
            }
            if self.stack.len() >= 64 {
                self.drain();
            }
        }
        // An object may reach into the next run too, and its slots must not be on the stack twice.
        self.drain();
    }

    #[inline(always)]
    fn push(&mut self, slot: Slot) {
        let object = slot.get();
        if self.condemned.contains(object) {
            prefetch(object);
            self.stack.push(slot);
        }
    }

    #[inline(always)]
    fn push_all(&mut self, slots: Slots) {
        slots.first_slice(&mut self.arrays).for_each(|slot| self.push(slot));
    }

    fn drain(&mut self) {
        loop {
            while let Some(slot) = self.stack.pop() {
                let copy = self.evacuate(slot.get());
                self.store(slot, copy);
            }
            let Some(slots) = self.arrays.pop() else { return };
            self.push_all(slots);
        }
    }

    /// Returns the copy of a condemned object, making it and pushing its slots if there is none yet.
    #[inline(always)]
    fn evacuate(&mut self, original: Ref) -> Ref {
        let from = original.address();
        // SAFETY: a condemned reference is to an object, copied or not.
        let mut header = unsafe { *(from as *const u64) };
        let class = MetaOffset(header as i32);
        if class == MetaOffset::NONE {
            return Ref((header >> MARK_SHIFT) as u32);
        }
        // SAFETY: the object has not been copied, so it is intact.
        let size = unsafe { Object::of_class(from, class) }.size();
        let age = (header >> (MARK_SHIFT + mark::AGE_SHIFT)) as usize % AGES;
        let to;
        if age < self.tenuring_age && self.survivor_top + size <= self.survivor_end {
            to = self.survivor_top;
            self.survivor_top += size;
            header += 1 << (MARK_SHIFT + mark::AGE_SHIFT);
            self.by_age[(age + 1) % AGES] += size;
        } else {
            to = self.old_top;
            self.old_top += size;
            self.starts.record(to, size);
        }
        // SAFETY: the old generation has room for everything young, nothing lies beyond the top of either target,
        // and every space is padded by a block.
        let copy = unsafe {
            copy_object(from, to, size);
            *(to as *mut u64) = header;
            *(from as *mut u64) = u64::from(Ref::of_address(to).0) << MARK_SHIFT;
            Object::of_class(to, class)
        };
        copy.for_each_field(|slot| self.push(slot));
        match copy.kind() {
            ShapeKind::Instance | ShapeKind::PrimitiveArray => {}
            _ => self.scan_rest(copy),
        }
        copy.reference()
    }

    #[inline(never)]
    fn scan_rest(&mut self, copy: Object) {
        if !copy.has_referent() {
            return self.push_all(copy.elements());
        }
        let referent = self.references.referent(copy);
        if self.condemned.contains(referent.get()) && !self.references.discover(copy) {
            self.push(referent);
        }
    }
}

/// # Safety
/// Both ranges, lengthened by a block, must be mapped, and they must not overlap.
#[inline(always)]
unsafe fn copy_object(from: usize, to: usize, size: usize) {
    // SAFETY: the caller's promise.
    let copy = |offset: usize, length: usize| unsafe {
        std::ptr::copy_nonoverlapping((from + offset) as *const u8, (to + offset) as *mut u8, length);
    };
    copy(0, COPY_BLOCK);
    if size > INLINE_COPY {
        return copy(COPY_BLOCK, size - COPY_BLOCK);
    }
    let mut offset = COPY_BLOCK;
    while offset < size {
        // Hidden from the optimiser, which would turn this loop back into a call.
        copy(std::hint::black_box(offset), COPY_BLOCK);
        offset += COPY_BLOCK;
    }
}

impl Tracer for Scavenger<'_> {
    fn references(&mut self) -> &mut References {
        &mut self.references
    }

    fn survivor(&self, object: Ref) -> Option<Ref> {
        if !self.condemned.contains(object) {
            return Some(object);
        }
        // SAFETY: a condemned reference is to an object, copied or not.
        let header = unsafe { *(object.address() as *const u64) };
        (header as u32 == 0).then_some(Ref((header >> MARK_SHIFT) as u32))
    }

    fn keep_alive(&mut self, slot: Slot) {
        self.push(slot);
        self.drain();
    }

    #[inline(always)]
    fn store(&mut self, slot: Slot, value: Ref) {
        slot.set(value);
        if slot.address() < self.young_start && value.address() >= self.young_start {
            // SAFETY: slots are in the heap.
            unsafe { mark_card(slot.address()) };
        }
    }
}
