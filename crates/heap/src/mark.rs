//! The full collection's first half: sets the bit of every word of every live object.
//!
//! An object's first bit is set when it is found, and the rest when it is scanned, so finding it does not touch it.

use dewar_layout::Ref;
use dewar_layout::class::ShapeKind;

use crate::bitmap::Bitmap;
use crate::object::{Object, Slot, Slots, prefetch};
use crate::references::{References, Tracer};

/// How many objects are on their way from memory while one is scanned.
const IN_FLIGHT: usize = 8;

pub struct Marker<'a> {
    live: &'a mut Bitmap,
    /// Objects found and not yet scanned.
    stack: Vec<Ref>,
    /// The parts of long arrays that are still to be scanned.
    arrays: Vec<Slots>,
    references: References,
}

impl<'a> Marker<'a> {
    /// # Safety
    /// The world must be stopped and the heap sound, and only null and objects may be given to [`Self::find`].
    pub unsafe fn new(live: &'a mut Bitmap, references: References) -> Self {
        Self { live, stack: Vec::with_capacity(1024), arrays: Vec::new(), references }
    }

    #[inline(always)]
    pub fn find(&mut self, object: Ref) {
        if !object.is_null() && self.live.set(object) {
            self.stack.push(object);
        }
    }

    /// Marks everything that the objects found so far reach.
    pub fn drain(&mut self) {
        let mut queue = [Ref::NULL; IN_FLIGHT];
        let (mut entered, mut left) = (0, 0);
        loop {
            while entered - left < IN_FLIGHT
                && let Some(object) = self.stack.pop()
            {
                prefetch(object);
                queue[entered % IN_FLIGHT] = object;
                entered += 1;
            }
            if left < entered {
                self.scan(queue[left % IN_FLIGHT]);
                left += 1;
            } else if let Some(slots) = self.arrays.pop() {
                self.find_all(slots);
            } else {
                return;
            }
        }
    }

    #[inline(always)]
    fn find_all(&mut self, slots: Slots) {
        slots.first_slice(&mut self.arrays).for_each(|slot| self.find(slot.get()));
    }

    #[inline(always)]
    fn scan(&mut self, object: Ref) {
        // SAFETY: it was found in a root or in a live object.
        let object = unsafe { Object::at(object.address()) };
        self.live.set_all(object.address(), object.size());
        object.for_each_field(|slot| self.find(slot.get()));
        if object.kind() == ShapeKind::Instance {
            return;
        }
        self.find_all(object.elements());
        if object.has_referent() {
            let referent = self.references.referent(object).get();
            if self.survivor(referent).is_none() && !self.references.discover(object) {
                self.find(referent);
            }
        }
    }
}

impl Tracer for Marker<'_> {
    fn references(&mut self) -> &mut References {
        &mut self.references
    }

    fn survivor(&self, object: Ref) -> Option<Ref> {
        (object.is_null() || self.live.get(object)).then_some(object)
    }

    fn keep_alive(&mut self, slot: Slot) {
        self.find(slot.get());
        self.drain();
    }

    fn store(&mut self, slot: Slot, value: Ref) {
        slot.set(value);
    }
}
