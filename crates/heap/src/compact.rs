//! The full collection: marks, then slides live objects, young ones too, towards the start of the old generation.
//!
//! An object's new address follows from the count of live words before it, which a table gives for each word of the
//! bitmap and a population count finishes (Kermany and Petrank's Compressor). So headers hold no forwarding addresses,
//! and one pass both updates and moves. The dense start of the old generation is swept instead: its objects stay, and
//! the dead ones between them become gaps.
//!
//! Workers take stretches of the heap in order of address. Each updates its stretch in place, and moves it once the
//! earlier stretches that lie where it goes have moved.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};

use dewar_layout::Ref;
use dewar_layout::space::ref_shift;

use crate::Roots;
use crate::bitmap::Bitmap;
use crate::cards::ObjectStarts;
use crate::gang::{Gang, Worker};
use crate::mapping::Table;
use crate::mark::{Marking, Marks};
use crate::object::{Object, make_gap};
use crate::references::{self, References, Tracer};
use crate::spaces::Spaces;

/// The swept part may be dead to one part in this many.
const DENSE: usize = 32;

pub struct Compactor {
    pub marks: Marks,
    /// For each word of the bitmap, the reference that its first live bit moves to.
    targets: Table<u32>,
    /// Nothing below this moves.
    first_moved: Ref,
}

pub struct Compacted {
    pub pending: Option<(Ref, Ref)>,
    /// Whether clearing soft references, or moving everything, might free more.
    pub spared: bool,
}

/// How much of the old generation is swept rather than moved.
#[derive(Clone, Copy)]
pub struct Limits {
    /// No gap is left for speed's sake.
    pub thorough: bool,
    /// This object, if any, and all before it stay where they are.
    pub last_pinned: Ref,
}

/// Whole objects, live or dead, that one worker handles.
struct Stretch {
    addresses: Range<usize>,
    moved: AtomicBool,
}

impl Compactor {
    pub fn new(heap_end: usize) -> io::Result<Self> {
        let marks = Marks::new(heap_end)?;
        Ok(Self {
            targets: Table::new(Bitmap::words_of(&(heap_end..heap_end)).end + 1)?,
            marks,
            first_moved: Ref::NULL,
        })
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
        limits: Limits,
        gang: Gang,
    ) -> Compacted {
        let referent = references.fields.referent;
        let head = pending.map_or(Ref::NULL, |(head, _)| head);
        // SAFETY: the caller's promise.
        let mut marking = unsafe { Marking::run(&self.marks, references, roots, head, gang) };
        let pending = references::process(&mut marking, pending);
        let kept_soft = marking.references().kept_soft;
        roots.marked();

        let stretches = self.stretches(spaces);
        let first_gap = self.marks.live.find(false, spaces.old.objects());
        let first_moved =
            if limits.thorough { first_gap } else { self.end_of_dense(first_gap, &stretches, spaces.old.objects()) };
        let pinned = stretches.iter().find(|stretch| stretch.addresses.contains(&limits.last_pinned.address()));
        let top =
            self.plan(first_moved.max(spaces.old.floor).max(pinned.map_or(0, |stretch| stretch.addresses.end)), spaces);
        roots.strong(&mut |root| root.set(self.forward(root.get())));
        roots.weak(&mut |root| {
            root.set(if self.marks.live.get(root.get()) { self.forward(root.get()) } else { Ref::NULL });
        });
        let pending = pending.map(|(head, tail)| (self.forward(head), self.forward(tail)));
        let taken = &AtomicUsize::new(0);
        gang.run(&mut Slider { compactor: self, stretches: &stretches, taken, starts: &spaces.starts, referent });

        spaces.cards.take_dirty(spaces.old.objects());
        spaces.old.set_top(top);
        spaces.eden.empty();
        spaces.from.empty();
        self.marks.clear();
        self.targets.clear();
        roots.compacted();
        Compacted { pending, spared: kept_soft || first_moved > first_gap.max(spaces.old.floor) }
    }

    fn stretches(&self, spaces: &Spaces) -> Vec<Stretch> {
        let mut stretches = Vec::new();
        for space in spaces.occupied() {
            let mut start = space.start;
            for end in self.marks.firsts(&space).chain([space.end]) {
                stretches.push(Stretch { addresses: start..end, moved: AtomicBool::new(false) });
                start = end;
            }
        }
        stretches
    }

    /// The end of the longest dense run of stretches at the start of the old generation, or `first_gap`.
    fn end_of_dense(&self, first_gap: usize, stretches: &[Stretch], old: Range<usize>) -> usize {
        let (mut dead, mut end) = (0, first_gap);
        for Stretch { addresses, .. } in stretches.iter().take_while(|stretch| stretch.addresses.end <= old.end) {
            dead += addresses.len() - (self.marks.live.count(addresses) << ref_shift());
            if dead * DENSE <= addresses.end - old.start {
                end = end.max(addresses.end);
            } else if dead * DENSE > old.len() {
                break;
            }
        }
        end
    }

    /// Fills the table, and returns the old generation's new top.
    fn plan(&mut self, first_moved: usize, spaces: &Spaces) -> usize {
        self.first_moved = Ref::of_address(first_moved);
        let live = &self.marks.live;
        let (first_word, bit) = Bitmap::position(self.first_moved);
        let mut target = self.first_moved.0 - (live.word(first_word) & (bit - 1)).count_ones();
        for word in spaces.occupied().iter().flat_map(Bitmap::words_of).filter(|&word| word >= first_word) {
            let bits = live.word(word);
            if bits != 0 {
                self.targets[word] = target;
                target += bits.count_ones();
            }
        }
        Ref(target).address()
    }

    #[inline(always)]
    fn forward(&self, object: Ref) -> Ref {
        if object < self.first_moved {
            return object;
        }
        let (word, bit) = Bitmap::position(object);
        Ref(self.targets[word] + (self.marks.live.word(word) & (bit - 1)).count_ones())
    }
}

#[derive(Clone, Copy)]
struct Slider<'a> {
    compactor: &'a Compactor,
    stretches: &'a [Stretch],
    taken: &'a AtomicUsize,
    starts: &'a ObjectStarts,
    referent: u32,
}

impl Slider<'_> {
    /// Updates the objects of a stretch where they are, and sweeps it if it stays. Returns where it goes, if it does.
    #[inline(always)]
    fn update(&self, addresses: &Range<usize>) -> Option<Range<usize>> {
        let compactor = self.compactor;
        let first_moved = compactor.first_moved;
        let (mut destination, mut next): (Option<Range<usize>>, _) = (None, addresses.start);
        for run in compactor.marks.live.runs(addresses.clone()) {
            self.sweep(next..run.start);
            let to = compactor.forward(Ref::of_address(run.start)).address();
            next = run.start;
            while next < run.end {
                // SAFETY: a run of live words is a run of objects, and nothing has been moved over it.
                let object = unsafe { Object::at(next) };
                object.for_each_slot(self.referent, |slot| {
                    if slot.get() >= first_moved {
                        slot.set(compactor.forward(slot.get()));
                    }
                });
                let size = object.size();
                self.starts.record(to + (next - run.start), size);
                next += size;
            }
            if to != run.start {
                destination.get_or_insert(to..to).end = to + run.len();
            }
        }
        self.sweep(next..addresses.end);
        destination
    }

    /// [`Self::update`] with the population count as one instruction, which the x86-64 baseline lacks.
    #[target_feature(enable = "popcnt")]
    fn update_quickly(&self, addresses: &Range<usize>) -> Option<Range<usize>> {
        self.update(addresses)
    }

    #[inline(always)]
    fn sweep(&self, dead: Range<usize>) {
        let dead = dead.start..dead.end.min(self.compactor.first_moved.address());
        if !dead.is_empty() {
            self.starts.record(dead.start, dead.len());
            // SAFETY: nothing lives there, and nothing moves there.
            unsafe { make_gap(dead) };
        }
    }

    fn slide(&self, index: usize) {
        let Stretch { addresses, moved } = &self.stretches[index];
        let destination = match is_x86_feature_detected!("popcnt") {
            // SAFETY: the processor has the instruction.
            true => unsafe { self.update_quickly(addresses) },
            false => self.update(addresses),
        };
        if let Some(destination) = destination {
            let earlier = &self.stretches[..index];
            let earlier = &earlier[earlier.partition_point(|other| other.addresses.end <= destination.start)..];
            for other in earlier.iter().take_while(|other| other.addresses.start < destination.end) {
                while !other.moved.load(Acquire) {
                    std::thread::yield_now();
                }
            }
            let mut to = destination.start;
            for run in self.compactor.marks.live.runs(addresses.start.max(destination.start)..addresses.end) {
                // SAFETY: objects only move down, over what is dead or has moved already.
                unsafe { std::ptr::copy(run.start as *const u8, to as *mut u8, run.len()) };
                to += run.len();
            }
        }
        moved.store(true, Release);
    }
}

impl Worker for Slider<'_> {
    type Packet = std::convert::Infallible;

    fn round<const SHARED: bool>(&mut self) -> bool {
        let index = self.taken.fetch_add(1, Relaxed);
        (index < self.stretches.len()).then(|| self.slide(index)).is_some()
    }

    fn fork(&mut self) -> Self {
        *self
    }

    fn join(&mut self, _: Self) {}

    fn split(&mut self) -> Option<Self::Packet> {
        None
    }

    fn accept(&mut self, packet: Self::Packet) {
        match packet {}
    }
}
