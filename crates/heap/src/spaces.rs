//! Where the spaces are, and how far each is filled.
//!
//! Every space can be walked from its start: what lies between objects is a gap (see [`crate::object::make_gap`]).

use std::io;
use std::ops::Range;

use dewar_layout::space::{BASE, NULL_GUARD, ref_shift};

use crate::IMAGE_START;
use crate::cards::{Cards, ObjectStarts};
use crate::mapping::{HUGE_PAGE, Mapping, populate};
use crate::object::{Object, gap_at, make_gap};

/// The copying loop moves whole blocks of this size, so it reads and writes up to this far beyond an object.
pub const COPY_BLOCK: usize = 32;

/// The addresses that a young generation may reserve beside an old one of size `max`.
pub fn room_for_young(max: usize) -> usize {
    // Each of the four spaces is padded by up to two huge pages.
    (1 << (u32::BITS + ref_shift())) - NULL_GUARD - max - 9 * HUGE_PAGE
}

#[derive(Clone, Debug)]
pub struct Space {
    pub start: usize,
    /// The end of the part that is permanent and counts as no use: the image. In other spaces, `start`.
    pub floor: usize,
    pub top: usize,
    /// The end of the reserved addresses.
    pub end: usize,
    /// Memory from here on is zero and takes no pages.
    touched: usize,
}

impl Space {
    fn new(start: usize, image: usize, size: usize) -> Self {
        let (floor, end) = (start + image, start + (image + size + COPY_BLOCK).next_multiple_of(HUGE_PAGE));
        Self { start, floor, top: floor, end, touched: floor }
    }

    pub fn used(&self) -> usize {
        self.top - self.floor
    }

    pub fn objects(&self) -> Range<usize> {
        self.start..self.top
    }

    pub fn set_top(&mut self, top: usize) {
        self.top = top;
        if top > self.start {
            self.touched = self.touched.max(top + COPY_BLOCK);
        }
    }

    /// The huge pages that the next `bytes` would be the first to touch. They count as touched from now on.
    pub fn untouched(&mut self, bytes: usize) -> Range<usize> {
        let start = self.touched.next_multiple_of(HUGE_PAGE).max((self.floor + HUGE_PAGE).next_multiple_of(HUGE_PAGE));
        let end = (self.top + bytes).next_multiple_of(HUGE_PAGE).min(self.end);
        if start < end {
            self.touched = end;
        }
        start..end
    }

    pub fn empty(&mut self) {
        self.top = self.start;
    }
}

pub struct Spaces {
    pub old: Space,
    pub eden: Space,
    /// The survivor space that holds objects.
    pub from: Space,
    /// The empty one.
    pub to: Space,
    pub cards: Cards,
    pub starts: ObjectStarts,
    memory: Mapping,
    _guard: Mapping,
}

impl Spaces {
    pub fn map(image: usize, old: usize, eden: usize, survivor: usize) -> io::Result<Self> {
        let old = Space::new(IMAGE_START, image, old);
        let from = Space::new(old.end, 0, survivor);
        let eden = Space::new(from.end, 0, eden);
        let to = Space::new(eden.end, 0, survivor);
        let memory = Mapping::at(old.start, to.end - old.start)?;
        // A program that stays within the first huge page of each space is better off with small ones.
        for space in [&old, &from, &eden, &to] {
            memory.prefer_huge_pages((space.floor + HUGE_PAGE).next_multiple_of(HUGE_PAGE).min(space.end)..space.end);
        }
        let (cards, starts) = (Cards::map()?, ObjectStarts::new(old.end, old.start..old.floor)?);
        Ok(Self { old, eden, from, to, cards, starts, memory, _guard: Mapping::guard(BASE, NULL_GUARD)? })
    }

    pub fn young_start(&self) -> usize {
        self.old.end
    }

    pub fn end(&self) -> usize {
        self.from.end.max(self.to.end)
    }

    pub fn used(&self) -> usize {
        self.old.used() + self.eden.used() + self.from.used()
    }

    /// The filled part of each space, in order of address.
    pub fn occupied(&self) -> [Range<usize>; 3] {
        let mut ranges = [self.old.objects(), self.eden.objects(), self.from.objects()];
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    /// Takes room for one object in the old generation. Returns its address, and how much of it is not yet zero.
    pub fn claim_old(&mut self, size: usize) -> (usize, usize) {
        let address = self.old.top;
        let dirty = size.min(self.old.touched.saturating_sub(address));
        self.old.set_top(address + size);
        self.starts.record(address, size);
        (address, dirty)
    }

    /// Ends the old generation on a page boundary, with a gap that holds its table of object starts.
    pub fn seal(&mut self) -> Range<usize> {
        let size = ObjectStarts::size_with_table(self.old.top - self.old.start + size_of::<u64>());
        let gap = self.old.top..self.old.start + size;
        assert!(gap.end <= self.old.end, "the heap is too full for an image");
        self.claim_old(gap.len());
        // SAFETY: the gap has just been claimed, and is large enough for its header and the table.
        unsafe {
            make_gap(gap);
            self.starts.save(self.old.objects());
        }
        self.old.objects()
    }

    /// Gives back the pages beyond each space's objects and the capacity given for it.
    pub fn trim(&mut self, old: usize, eden: usize, survivor: usize) {
        for (space, capacity) in
            [(&mut self.old, old), (&mut self.eden, eden), (&mut self.from, survivor), (&mut self.to, survivor)]
        {
            let keep = (space.top.max(space.floor + capacity) + COPY_BLOCK).next_multiple_of(HUGE_PAGE);
            if keep < space.touched {
                // SAFETY: no object lies beyond `top`.
                unsafe { self.memory.discard(keep..space.touched.next_multiple_of(HUGE_PAGE)) };
                space.touched = keep;
            }
        }
    }

    /// Has the system provide the pages of these capacities now.
    pub fn touch(&self, old: usize, eden: usize, survivor: usize) {
        for (space, capacity) in [(&self.old, old), (&self.eden, eden), (&self.from, survivor), (&self.to, survivor)] {
            populate(space.floor..space.floor + capacity);
        }
    }

    /// Visits every object, dead ones included. `inspect` sees each address before the object there is read.
    ///
    /// # Safety
    /// The world must be stopped, with every allocated object's header written.
    pub unsafe fn walk(&self, mut inspect: impl FnMut(usize), mut visit: impl FnMut(Object)) {
        for range in self.occupied() {
            let mut address = range.start;
            while address < range.end {
                // SAFETY: objects and gaps follow each other.
                if let Some(gap) = unsafe { gap_at(address) } {
                    address += gap;
                    continue;
                }
                inspect(address);
                // SAFETY: as above.
                let object = unsafe { Object::at(address) };
                address += object.size();
                visit(object);
            }
        }
    }
}
