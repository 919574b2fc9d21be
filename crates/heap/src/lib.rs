//! The Java heap: allocation, and a precise, moving, generational collector that sees only shapes and roots.
//!
//! ```text
//! BASE | null guard | image, old generation | survivor 0 | eden | survivor 1 |
//! ```
//!
//! The old generation reserves addresses for the whole maximum size, and [`policy`] keeps the sum of all spaces below
//! that size. So everything that is young always fits in the old generation: promotion cannot fail, and live data can
//! fill the heap. Eden lies between the survivor spaces so that the part being collected is one range of addresses.
//!
//! An image is a start of the old generation that an earlier process saved. Its objects never move. Only a full
//! collection reads them all, and it turns the dead ones into gaps.
//!
//! Collections stop the world. They run on the calling thread, and take on helpers when they last: see [`gang`].

mod bitmap;
mod buffer;
mod cards;
mod compact;
mod gang;
mod heap;
mod mapping;
mod mark;
mod object;
mod policy;
mod provider;
mod references;
mod scavenge;
mod spaces;
mod verify;

use std::time::Duration;

use dewar_layout::space::{BASE, NULL_GUARD, REF_SHIFTS};
use dewar_layout::{MetaOffset, Ref, RefSlot};

pub use cards::{mark_card, mark_cards};
pub use heap::Heap;
pub use object::{move_elements, object_size};

/// The smallest maximum size of a heap.
pub const MIN_SIZE: usize = 2 << 20;

/// The largest maximum size.
pub const MAX_SIZE: usize = largest_size(*REF_SHIFTS.end());

/// What 32-bit references reach with this shift, less room for the young generation.
pub const fn largest_size(ref_shift: u32) -> usize {
    (1 << (u32::BITS + ref_shift)) / 32 * 31
}

/// The least shift of references that reaches a heap of this size.
pub fn ref_shift_for(max: usize) -> Option<u32> {
    REF_SHIFTS.into_iter().find(|&shift| max <= largest_size(shift))
}

/// Where the old generation, and so an image, starts.
pub const IMAGE_START: usize = BASE + NULL_GUARD;

/// Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct Config {
    pub max: usize,
    /// The size of a range from [`Heap::freeze`], which the caller maps at [`IMAGE_START`] before it uses the heap. It
    /// does not count towards any other size.
    pub image: usize,
    /// The heap may grow to this size without a full collection.
    pub initial: usize,
    /// The young generation is smaller than this only when the heap is nearly full.
    pub min_young: Option<usize>,
    pub max_young: Option<usize>,
    /// The young generation shrinks when its collections take longer than this.
    pub pause_goal: Option<Duration>,
    /// The most threads that collect together. The default is one for each processor.
    pub workers: Option<usize>,
    /// Take the pages of the initial size from the system at the start, and keep them.
    pub pretouch: bool,
    /// How many young collections an object may survive before the next one promotes it; at most 15.
    pub max_tenuring: Option<u32>,
    /// Eden's size as a multiple of one survivor space's.
    pub survivor_ratio: Option<usize>,
    /// Objects of this size and more start in the old generation, as do all that would take half of eden.
    pub pretenure: Option<usize>,
    /// How long an unused soft reference lasts, for each free megabyte of the heap.
    pub soft_ms_per_mb: u64,
    /// Check the whole heap before and after each collection, and panic at the first fault.
    pub verify: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max: 256 << 20,
            image: 0,
            initial: 0,
            min_young: None,
            max_young: None,
            pause_goal: None,
            workers: None,
            pretouch: false,
            max_tenuring: None,
            survivor_ratio: None,
            pretenure: None,
            soft_ms_per_mb: 1000,
            verify: false,
        }
    }
}

/// The references that the heap does not hold itself.
///
/// A collection may call each method more than once, and each call must visit every slot exactly once. Objects may be
/// half moved meanwhile, so an implementation must not look inside them.
pub trait Roots {
    fn strong(&mut self, visit: &mut dyn FnMut(&RefSlot));
    /// Slots that become null when their object is no longer even phantom reachable.
    fn weak(&mut self, visit: &mut dyn FnMut(&RefSlot));

    /// Where a full collection's marking starts: the strong slots, less those that belong to something that can die,
    /// such as a class loader.
    fn unconditional(&mut self, visit: &mut dyn FnMut(&RefSlot)) {
        self.strong(visit);
    }

    /// Visits the strong slots whose owners have turned out to be live since the last call, and tells whether there
    /// were any such owners. Marking goes on until there are none.
    fn implied(&mut self, _live: &dyn Liveness, _visit: &mut dyn FnMut(&RefSlot)) -> bool {
        false
    }

    /// Marking is over. From now on, [`Self::strong`] must not give the objects of slots that it has not reached.
    fn marked(&mut self) {}

    /// The full collection is over, and no dead object is left whose class a walk of the heap would read.
    fn compacted(&mut self) {}
}

/// What a full collection has marked so far.
pub trait Liveness {
    fn is_live(&self, object: Ref) -> bool;
    fn has_instances(&self, class: MetaOffset) -> bool;
}

/// The offsets of fields in `java.lang.ref.Reference` and `SoftReference`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReferenceFields {
    pub referent: u32,
    pub discovered: u32,
    pub next: u32,
    pub soft_timestamp: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Young,
    Full,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// The least that is to run. The heap goes on to a full collection, and to one that clears soft references, if it
    /// must.
    pub kind: Kind,
    /// The size of the allocation that failed, or 0.
    pub needed: usize,
    pub clear_soft: bool,
    /// The program is idle: give back every page that holds no object, but for the initial size.
    pub shrink: bool,
    /// `SoftReference.clock`: the time that soft references' timestamps are compared with.
    pub now_ms: i64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// The `needed` bytes, zeroed. None if the heap is out of memory, or if nothing was needed.
    pub allocated: Option<Ref>,
    /// Whether a young collection ran.
    pub young: bool,
    /// Whether a full collection ran.
    pub full: bool,
    pub cleared_soft: bool,
    /// Bytes in use before the collection.
    pub before: usize,
    /// Bytes in use after it, without the new allocation.
    pub after: usize,
    pub capacity: usize,
    /// Head and tail of the references that became pending, linked through `discovered`. The tail's link is null.
    pub pending: Option<(Ref, Ref)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SpaceUsage {
    pub used: usize,
    /// What may be used before the next collection.
    pub committed: usize,
    pub max: usize,
}

/// The use of each space at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpacesUsage {
    pub eden: SpaceUsage,
    pub survivor: SpaceUsage,
    pub old: SpaceUsage,
}

impl SpacesUsage {
    /// For each space, the fuller of the two.
    fn max(self, other: Self) -> Self {
        let fuller = |a: SpaceUsage, b: SpaceUsage| if a.used > b.used { a } else { b };
        let (eden, survivor) = (fuller(self.eden, other.eden), fuller(self.survivor, other.survivor));
        Self { eden, survivor, old: fuller(self.old, other.old) }
    }

    pub fn used(&self) -> usize {
        self.eden.used + self.survivor.used + self.old.used
    }

    pub fn committed(&self) -> usize {
        self.eden.committed + self.survivor.committed + self.old.committed
    }
}

/// The collections of one kind so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Collections {
    pub count: u64,
    pub time: Duration,
    pub last: Option<Collection>,
}

#[derive(Clone, Copy, Debug)]
pub struct Collection {
    /// Counted from the heap's creation.
    pub start: Duration,
    pub end: Duration,
    pub before: SpacesUsage,
    pub after: SpacesUsage,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub used: usize,
    pub committed: usize,
    pub max: usize,
    pub initial: usize,
    /// All bytes ever handed out, to objects and to threads' buffers.
    pub allocated: u64,
    /// The age at which the next young collection promotes an object.
    pub tenuring_age: u32,
    pub spaces: SpacesUsage,
    pub peak: SpacesUsage,
    pub young: Collections,
    pub full: Collections,
}
