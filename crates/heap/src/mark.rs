//! The full collection's first half: sets the bit of every word of every live object.
//!
//! References are pushed untested, and wait in a short queue while their object and its bits are fetched. An object then
//! costs one update of the bitmap, which is also what decides between workers.

use std::io;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use dewar_layout::class::ShapeKind;
use dewar_layout::space::METADATA;
use dewar_layout::{MetaOffset, Ref};

use crate::bitmap::Bitmap;
use crate::gang::{Backlog, Gang, ROUND, Worker};
use crate::mapping::Table;
use crate::object::{Object, Slot, Slots, prefetch};
use crate::references::{References, Tracer};
use crate::{Liveness, Roots};

/// How many objects are on their way from memory while one is scanned.
const IN_FLIGHT: usize = 16;

/// A region, the unit in which workers share compaction, is `1 << REGION_SHIFT` reference units: 128 KB, so that it is
/// still in the cache when it is moved.
const REGION_SHIFT: u32 = 14;

/// No two classes are closer together than this.
const CLASS_SPACING: usize = 64;

/// What marking finds out. It is all clear between collections.
pub struct Marks {
    pub live: Bitmap,
    /// For each region, the complement of the first live object that starts in it; 0 if none does.
    firsts: Table<AtomicU32>,
    /// For each class, whether it has a live instance.
    classes: Table<AtomicU8>,
}

impl Marks {
    pub fn new(heap_end: usize) -> io::Result<Self> {
        Ok(Self {
            live: Bitmap::new(heap_end)?,
            firsts: Table::new(region_of(Ref::of_address(heap_end)) + 1)?,
            classes: Table::new(METADATA.size / CLASS_SPACING)?,
        })
    }

    /// The address of the first live object of each region in a range.
    pub fn firsts(&self, addresses: &std::ops::Range<usize>) -> impl Iterator<Item = usize> {
        let [start, end] = [addresses.start, addresses.end].map(|address| region_of(Ref::of_address(address)));
        let firsts = self.firsts[start..=end].iter().map(|first| first.load(Relaxed));
        firsts.filter(|&first| first != 0).map(|first| Ref(!first).address()).filter(|first| addresses.contains(first))
    }

    #[inline(always)]
    fn class_mark(&self, class: MetaOffset) -> &AtomicU8 {
        &self.classes[(class.0 - METADATA.start.0) as usize / CLASS_SPACING]
    }

    pub fn clear(&mut self) {
        self.live.clear();
        self.firsts.clear();
        self.classes.clear();
    }
}

impl Liveness for Marks {
    fn is_live(&self, object: Ref) -> bool {
        self.live.get(object)
    }

    fn has_instances(&self, class: MetaOffset) -> bool {
        self.class_mark(class).load(Relaxed) != 0
    }
}

#[inline(always)]
fn region_of(object: Ref) -> usize {
    (object.0 >> REGION_SHIFT) as usize
}

/// One worker.
struct Marker<'a> {
    marks: &'a Marks,
    backlog: Backlog<Ref>,
    references: References,
}

impl Marker<'_> {
    #[inline(always)]
    fn find(&mut self, object: Ref) {
        if !object.is_null() {
            self.backlog.stack.push(object);
        }
    }

    #[inline(always)]
    fn find_all(&mut self, slots: Slots) {
        slots.first_slice(&mut self.backlog.arrays).for_each(|slot| self.find(slot.get()));
    }

    #[inline(always)]
    fn scan<const SHARED: bool>(&mut self, reference: Ref) {
        let marks = self.marks;
        if marks.live.get(reference) {
            return;
        }
        // SAFETY: it was found in a root or in a live object.
        let object = unsafe { Object::at(reference.address()) };
        if !marks.live.set_all::<SHARED>(object.address(), object.size()) {
            return;
        }
        // Both tables are read far more often than they change, so workers can share their cache lines.
        let (first, class) = (&marks.firsts[region_of(reference)], marks.class_mark(object.class()));
        if first.load(Relaxed) < !reference.0 {
            first.fetch_max(!reference.0, Relaxed);
        }
        if class.load(Relaxed) == 0 {
            class.store(1, Relaxed);
        }
        object.for_each_field(|slot| self.find(slot.get()));
        if object.kind() == ShapeKind::Instance {
            return;
        }
        self.find_all(object.elements());
        if object.has_referent() {
            let referent = self.references.referent(object).get();
            if !referent.is_null() && !marks.live.get(referent) && !self.references.discover(object) {
                self.find(referent);
            }
        }
    }
}

impl Worker for Marker<'_> {
    type Packet = Backlog<Ref>;

    #[inline(never)]
    fn round<const SHARED: bool>(&mut self) -> bool {
        let mut queue = [Ref::NULL; IN_FLIGHT];
        let (mut entered, mut left) = (0, 0);
        loop {
            while entered - left < IN_FLIGHT
                && entered < ROUND
                && let Some(object) = self.backlog.stack.pop()
            {
                prefetch(object);
                self.marks.live.prefetch(object);
                queue[entered % IN_FLIGHT] = object;
                entered += 1;
            }
            if left < entered {
                self.scan::<SHARED>(queue[left % IN_FLIGHT]);
                left += 1;
            } else if entered == ROUND {
                return true;
            } else if let Some(slots) = self.backlog.arrays.pop() {
                self.find_all(slots);
            } else {
                return false;
            }
        }
    }

    fn fork(&mut self) -> Self {
        Self { marks: self.marks, backlog: Backlog::new(), references: self.references.fork() }
    }

    fn join(&mut self, helper: Self) {
        self.references.join(helper.references);
    }

    fn split(&mut self) -> Option<Self::Packet> {
        self.backlog.split()
    }

    fn accept(&mut self, packet: Self::Packet) {
        self.backlog.accept(packet);
    }
}

/// The whole phase.
pub struct Marking<'a> {
    marker: Marker<'a>,
    roots: &'a mut dyn Roots,
    gang: Gang,
}

impl<'a> Marking<'a> {
    /// Marks all that `roots` and `extra` reach strongly.
    ///
    /// # Safety
    /// The world must be stopped and the heap sound, and the roots must hold only null and objects.
    pub unsafe fn run(
        marks: &'a Marks,
        references: References,
        roots: &'a mut dyn Roots,
        extra: Ref,
        gang: Gang,
    ) -> Self {
        let mut marker = Marker { marks, backlog: Backlog::new(), references };
        roots.unconditional(&mut |root| marker.find(root.get()));
        marker.find(extra);
        let mut marking = Self { marker, roots, gang };
        marking.drain();
        marking
    }

    fn drain(&mut self) {
        let marks = self.marker.marks;
        loop {
            self.gang.run(&mut self.marker);
            if !self.roots.implied(marks, &mut |root| self.marker.find(root.get())) {
                return;
            }
        }
    }
}

impl Tracer for Marking<'_> {
    fn references(&mut self) -> &mut References {
        &mut self.marker.references
    }

    fn survivor(&self, object: Ref) -> Option<Ref> {
        (object.is_null() || self.marker.marks.live.get(object)).then_some(object)
    }

    fn keep_alive(&mut self, slots: impl Iterator<Item = Slot>) {
        slots.for_each(|slot| self.marker.find(slot.get()));
        self.drain();
    }

    fn store(&mut self, slot: Slot, value: Ref) {
        slot.set(value);
    }
}
