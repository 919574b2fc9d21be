//! The young collection: copies what is live in eden and one survivor space to the other, or to the old generation.
//!
//! Copying is depth-first from an explicit stack of slots, which leaves an object next to its first child; Cheney's
//! queue would need no stack, but scatters trees. A copied object's header is replaced by class 0 and, in place of the
//! mark, the copy. Workers that meet at a small object each copy it, and the first to replace the header wins. A large
//! one is claimed first, with a header of 0, and the others wait for its copy.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::*};

use dewar_layout::class::ShapeKind;
use dewar_layout::object::{MARK_OFFSET, mark};
use dewar_layout::{MetaOffset, Ref};

use crate::Roots;
use crate::buffer::{Buffer, Target};
use crate::cards::{ObjectStarts, mark_card};
use crate::gang::{Backlog, Gang, ROUND, Worker};
use crate::object::{Object, Slot, Slots, gap_at, prefetch, prefetch_address};
use crate::references::{self, References, Tracer};
use crate::spaces::{COPY_BLOCK, Spaces};

/// Where the mark is in the header, read as one word.
const MARK_SHIFT: u32 = MARK_OFFSET * 8;

/// Objects up to this size are copied in line; `memcpy` wins beyond it.
pub const INLINE_COPY: usize = 256;

/// How many runs of dirty cards a worker takes at a time.
const DIRTY_BATCH: usize = 32;
/// While it scans one run, this many are on their way from memory.
const RUNS_AHEAD: usize = 4;
const CACHE_LINE: usize = 64;

pub const AGES: usize = (mark::AGE_MASK >> mark::AGE_SHIFT) as usize + 1;

/// The bytes that a young collection has copied, by the age that they had before it.
#[derive(Clone, Copy, Default)]
pub struct Census {
    /// To the survivor space.
    pub kept: [usize; AGES],
    pub promoted: [usize; AGES],
}

pub struct Survivors {
    pub census: Census,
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

/// The runs of dirty cards, and how many of them have been taken.
struct Dirty {
    runs: Vec<Range<usize>>,
    taken: AtomicUsize,
}

struct Scavenger<'a> {
    condemned: Condemned,
    young_start: usize,
    survivor: Buffer<'a>,
    old: Buffer<'a>,
    /// Objects of this age are promoted.
    tenuring_age: usize,
    census: Census,
    starts: &'a ObjectStarts,
    dirty: &'a Dirty,
    /// Slots that held condemned objects when they were pushed.
    backlog: Backlog<Slot>,
    references: References,
}

/// # Safety
/// The world must be stopped, the heap sound, and `roots` complete. The old generation must have room for everything
/// young, and unless `gang` is one thread, for [`crate::buffer::with_waste`] of it.
pub unsafe fn scavenge(
    spaces: &mut Spaces,
    survivor_capacity: usize,
    tenuring_age: u32,
    references: References,
    roots: &mut dyn Roots,
    gang: Gang,
) -> Survivors {
    // Cards are cleaned before anything is copied, because copying dirties those that must stay so.
    let dirty = Dirty { runs: spaces.cards.take_dirty(spaces.old.objects()), taken: AtomicUsize::new(0) };
    let first = Ref::of_address(spaces.eden.start.min(spaces.from.start)).0;
    let end = Ref::of_address(spaces.eden.end.max(spaces.from.end)).0;
    let survivor = Target::new(spaces.to.start..spaces.to.start + survivor_capacity + COPY_BLOCK, None);
    let old = Target::new(spaces.old.top..spaces.old.end, Some(&spaces.starts));
    let mut scavenger = Scavenger {
        condemned: Condemned { first, count: end - first },
        young_start: spaces.young_start(),
        survivor: Buffer::whole(&survivor),
        old: Buffer::whole(&old),
        tenuring_age: (tenuring_age as usize).min(AGES - 1),
        census: Census::default(),
        starts: &spaces.starts,
        dirty: &dirty,
        backlog: Backlog::new(),
        references,
    };
    roots.strong(&mut |root| {
        if scavenger.condemned.contains(root.get()) {
            root.set(scavenger.evacuate::<false>(root.get()));
        }
    });
    gang.run(&mut scavenger);
    let pending = references::process(&mut scavenger, None);
    roots.weak(&mut |root| {
        if scavenger.condemned.contains(root.get()) {
            root.set(scavenger.survivor(root.get()).unwrap_or(Ref::NULL));
        }
    });

    scavenger.survivor.retire();
    scavenger.old.retire();
    let (census, survivor_top, old_top) = (scavenger.census, survivor.top(), old.top());
    spaces.old.set_top(old_top);
    spaces.to.set_top(survivor_top);
    spaces.eden.empty();
    spaces.from.empty();
    std::mem::swap(&mut spaces.from, &mut spaces.to);
    Survivors { census, pending }
}

/// # Safety
/// `object` must be condemned. It is then an object, copied or not.
#[inline(always)]
unsafe fn header_of<'a>(object: Ref) -> &'a AtomicU64 {
    // SAFETY: the caller's promise.
    unsafe { AtomicU64::from_ptr(object.address() as *mut u64) }
}

/// The copy that a header names, if it is no longer the object's own.
#[inline(always)]
fn forwarded(header: u64) -> Option<Ref> {
    (header as u32 == 0).then_some(Ref((header >> MARK_SHIFT) as u32))
}

#[cold]
fn await_copy(header: &AtomicU64) -> Ref {
    loop {
        match forwarded(header.load(Acquire)) {
            Some(copy) if !copy.is_null() => return copy,
            _ => std::thread::yield_now(),
        }
    }
}

impl Scavenger<'_> {
    /// Takes some runs of dirty cards, and returns how many objects they had; None if there were none left.
    #[inline(never)]
    fn scan_dirty(&mut self) -> Option<usize> {
        let runs = self.dirty.runs.get(self.dirty.taken.fetch_add(DIRTY_BATCH, Relaxed)..)?;
        let runs = &runs[..runs.len().min(DIRTY_BATCH)];
        runs.iter().for_each(|run| self.starts.prefetch(run.start));
        let fetch = |run: &Range<usize>| {
            (run.start - CACHE_LINE..run.end).step_by(CACHE_LINE).take(9).for_each(prefetch_address)
        };
        runs.iter().take(RUNS_AHEAD).for_each(fetch);
        let scan = |(index, run)| {
            runs.get(index + RUNS_AHEAD).inspect(|run| fetch(run));
            self.scan_run(run)
        };
        Some(runs.iter().enumerate().map(scan).sum())
    }

    /// Treats the old objects in a run of dirty cards as roots. Their referents count as strong: an old reference may
    /// itself be dead, and only a full collection can tell.
    fn scan_run(&mut self, run: &Range<usize>) -> usize {
        let referent = self.references.fields.referent;
        let (mut address, mut objects) = (self.starts.covering(run.start), 0);
        while address < run.end {
            objects += 1;
            // SAFETY: the table gives the start of an object or gap, and those follow each other.
            if let Some(gap) = unsafe { gap_at(address) } {
                address += gap;
                continue;
            }
            // SAFETY: as above.
            let object = unsafe { Object::at(address) };
            address += object.size();
            if object.kind() == ShapeKind::ReferenceArray {
                self.push_all(object.elements().within(run));
            } else {
                object.for_each_slot(referent, |slot| self.push(slot));
            }
        }
        objects
    }

    #[inline(always)]
    fn push(&mut self, slot: Slot) {
        let object = slot.get();
        if self.condemned.contains(object) {
            // The second line has the rest of the object or, as often, what was allocated for its fields.
            prefetch(object);
            prefetch_address(object.address() + CACHE_LINE);
            self.backlog.stack.push(slot);
        }
    }

    #[inline(always)]
    fn push_all(&mut self, slots: Slots) {
        slots.first_slice(&mut self.backlog.arrays).for_each(|slot| self.push(slot));
    }

    /// Returns the copy of a condemned object, making it and pushing its slots if there is none yet.
    #[inline(always)]
    fn evacuate<const SHARED: bool>(&mut self, original: Ref) -> Ref {
        // SAFETY: the object is condemned.
        let cell = unsafe { header_of(original) };
        let header = cell.load(Acquire);
        if let Some(copy) = forwarded(header) {
            return if SHARED && copy.is_null() { await_copy(cell) } else { copy };
        }
        let (from, class) = (original.address(), MetaOffset(header as i32));
        // SAFETY: copying an object leaves all but its header intact.
        let size = unsafe { Object::of_class(from, class) }.size();
        let claims = SHARED && size > INLINE_COPY;
        if claims && cell.compare_exchange(header, 0, Acquire, Relaxed).is_err() {
            return await_copy(cell);
        }
        let age = (header >> (MARK_SHIFT + mark::AGE_SHIFT)) as usize % AGES;
        let young = if age < self.tenuring_age { self.survivor.allocate(size) } else { None };
        let to = young.unwrap_or_else(|| self.old.allocate(size).expect("the old generation has room"));
        // SAFETY: the memory is this worker's, with the slack that `copy_object` needs.
        let copy = unsafe {
            copy_object(from, to, size);
            *(to as *mut u64) = header + (u64::from(young.is_some()) << (MARK_SHIFT + mark::AGE_SHIFT));
            Object::of_class(to, class)
        };
        let forwarding = u64::from(copy.reference().0) << MARK_SHIFT;
        if !SHARED || claims {
            cell.store(forwarding, Release);
        } else if let Err(winner) = cell.compare_exchange(header, forwarding, AcqRel, Acquire) {
            if young.is_some() { &mut self.survivor } else { &mut self.old }.undo(size);
            return Ref((winner >> MARK_SHIFT) as u32);
        }
        if young.is_some() {
            self.census.kept[age] += size;
        } else {
            self.census.promoted[age] += size;
            self.starts.record(to, size);
        }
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
/// The ranges must not overlap. Up to [`INLINE_COPY`], both must have a block of slack after them.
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

impl Worker for Scavenger<'_> {
    type Packet = Backlog<Slot>;

    #[inline(never)]
    fn round<const SHARED: bool>(&mut self) -> bool {
        let mut steps = 0;
        while steps < ROUND {
            if let Some(slot) = self.backlog.stack.pop() {
                // An old object that reaches into two runs of cards has its slots pushed twice.
                let object = slot.get();
                if self.condemned.contains(object) {
                    let copy = self.evacuate::<SHARED>(object);
                    self.store(slot, copy);
                }
                steps += 1;
            } else if let Some(slots) = self.backlog.arrays.pop() {
                self.push_all(slots);
                steps += 16;
            } else if let Some(objects) = self.scan_dirty() {
                steps += objects;
            } else {
                return false;
            }
        }
        true
    }

    fn fork(&mut self) -> Self {
        Self {
            survivor: self.survivor.fork(),
            old: self.old.fork(),
            census: Census::default(),
            backlog: Backlog::new(),
            references: self.references.fork(),
            ..*self
        }
    }

    fn join(&mut self, mut helper: Self) {
        helper.survivor.retire();
        helper.old.retire();
        for age in 0..AGES {
            self.census.kept[age] += helper.census.kept[age];
            self.census.promoted[age] += helper.census.promoted[age];
        }
        self.references.join(helper.references);
    }

    fn split(&mut self) -> Option<Self::Packet> {
        self.backlog.split()
    }

    fn accept(&mut self, packet: Self::Packet) {
        self.backlog.accept(packet);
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
        // SAFETY: the object is condemned.
        forwarded(unsafe { header_of(object) }.load(Relaxed))
    }

    fn keep_alive(&mut self, slots: impl Iterator<Item = Slot>) {
        slots.for_each(|slot| self.push(slot));
        Gang::SOLO.run(self);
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
