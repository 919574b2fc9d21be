//! The full collection: marks, then slides every live object, young ones too, to the start of the old generation.
//!
//! An object's new address is the count of live words before it, which a table gives for each word of the bitmap and
//! a population count finishes (Kermany and Petrank's Compressor). So headers hold no forwarding addresses, and one
//! pass both updates and moves.

use std::io;
use std::ops::Range;

use dewar_layout::Ref;

use crate::Roots;
use crate::bitmap::Bitmap;
use crate::cards::ObjectStarts;
use crate::mapping::Table;
use crate::mark::Marker;
use crate::object::Object;
use crate::references::{self, References, Tracer};
use crate::spaces::Spaces;

/// Adjacent objects are moved together, about this many bytes at a time, while they are still in the cache.
const BATCH: usize = 16 << 10;

pub struct Compactor {
    pub live: Bitmap,
    /// For each word of the bitmap, the reference that its first live bit moves to.
    targets: Table<u32>,
    /// Nothing below this moves.
    first_gap: Ref,
}

pub struct Compacted {
    pub pending: Option<(Ref, Ref)>,
    /// Whether clearing soft references might free more.
    pub kept_soft: bool,
}

impl Compactor {
    pub fn new(heap_end: usize) -> io::Result<Self> {
        let live = Bitmap::new(heap_end)?;
        Ok(Self { targets: Table::new(live.words().len())?, live, first_gap: Ref::NULL })
    }

    /// `pending` is the list of references that the same pause has already made pending; the result includes it.
    ///
    /// # Safety
    /// The world must be stopped, the heap sound, and `roots` complete.
    pub unsafe fn collect(
        &mut self,
        spaces: &mut Spaces,
        references: References,
        pending: Option<(Ref, Ref)>,
        roots: &mut dyn Roots,
    ) -> Compacted {
        let referent = references.fields.referent;
        // SAFETY: the caller's promise.
        let mut marker = unsafe { Marker::new(&mut self.live, references) };
        roots.strong(&mut |root| marker.find(root.get()));
        marker.find(pending.map_or(Ref::NULL, |(head, _)| head));
        marker.drain();
        let pending = references::process(&mut marker, pending);
        let kept_soft = marker.references().kept_soft;

        self.plan(spaces);
        roots.strong(&mut |root| root.set(self.forward(root.get())));
        roots.weak(&mut |root| root.set(if self.live.get(root.get()) { self.forward(root.get()) } else { Ref::NULL }));
        let pending = pending.map(|(head, tail)| (self.forward(head), self.forward(tail)));
        let mut top = spaces.old.start;
        for range in spaces.occupied() {
            top = self.slide(range, top, referent, &mut spaces.starts);
        }

        spaces.cards.take_dirty(spaces.old.objects());
        spaces.old.set_top(top);
        spaces.eden.empty();
        spaces.from.empty();
        self.live.clear();
        self.targets.clear();
        Compacted { pending, kept_soft }
    }

    fn plan(&mut self, spaces: &Spaces) {
        self.first_gap = Ref::of_address(self.live.find(false, spaces.old.objects()));
        let mut target = Ref::of_address(spaces.old.start).0;
        for word in spaces.occupied().iter().flat_map(Bitmap::words_of) {
            let bits = self.live.words()[word];
            if bits != 0 {
                self.targets[word] = target;
                target += bits.count_ones();
            }
        }
    }

    #[inline(always)]
    fn forward(&self, object: Ref) -> Ref {
        if object < self.first_gap {
            return object;
        }
        let (word, bit) = Bitmap::position(object);
        Ref(self.targets[word] + (self.live.words()[word] & (bit - 1)).count_ones())
    }

    /// Updates the live objects of one space and moves them to `top`. Returns the new top.
    fn slide(&self, space: Range<usize>, mut top: usize, referent: u32, starts: &mut ObjectStarts) -> usize {
        let mut next = space.start;
        loop {
            let start = self.live.find(true, next..space.end);
            if start == space.end {
                return top;
            }
            let end = self.live.find(false, start..space.end.min(start + BATCH));
            next = start;
            while next < end {
                // SAFETY: a run of live words is a run of objects, and nothing has been moved over it.
                let object = unsafe { Object::at(next) };
                object.for_each_slot(referent, |slot| {
                    if slot.get() >= self.first_gap {
                        slot.set(self.forward(slot.get()));
                    }
                });
                let size = object.size();
                starts.record(top + (next - start), size);
                next += size;
            }
            if top != start {
                // SAFETY: objects only move down, over what is dead or has moved already.
                unsafe { std::ptr::copy(start as *const u8, top as *mut u8, next - start) };
            }
            top += next - start;
        }
    }
}
