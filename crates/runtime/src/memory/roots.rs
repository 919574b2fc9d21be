//! Root cells: the references that metadata and native code keep into the heap.
//!
//! They lie together in one dense region, which has a part for each strength, so that a young collection scans arrays
//! and never walks the metadata.

use std::sync::atomic::{AtomicU32, Ordering};

use dewar_layout::space::ROOTS;
use dewar_layout::{MetaOffset, Ref, RefSlot};
use parking_lot::Mutex;

use super::arena::Meta;
use super::handle::Handle;
use crate::Cx;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Strong,
    /// Cleared once the object is otherwise unreachable.
    Weak,
    /// Strong for as long as the mortal class loader, or the compiled code, that has it lives.
    Owned,
}

pub(super) const STRENGTHS: [Strength; 3] = [Strength::Strong, Strength::Weak, Strength::Owned];
const CELLS_PER_PART: usize = ROOTS.size / size_of::<RefSlot>() / STRENGTHS.len();

static FREE: [Mutex<Vec<Root>>; STRENGTHS.len()] = [const { Mutex::new(Vec::new()) }; _];

impl Strength {
    /// The part's first word counts the cells that follow it.
    fn part(self) -> (&'static AtomicU32, &'static [RefSlot]) {
        let start = ROOTS.address() + self as usize * CELLS_PER_PART * size_of::<RefSlot>();
        // SAFETY: `Vm::create` maps the region before any root is made, and zero is a valid count and cell.
        unsafe { (&*(start as *const _), std::slice::from_raw_parts((start + 4) as *const _, CELLS_PER_PART - 1)) }
    }

    /// Whether what can fail should, so that cells are left for what cannot.
    #[inline]
    pub fn is_scarce(self) -> bool {
        const RESERVE: usize = CELLS_PER_PART / 16;
        let unused = CELLS_PER_PART - self.cells().len();
        unused < RESERVE && unused + FREE[self as usize].lock().len() < RESERVE
    }

    /// Every cell of this strength that was ever handed out. Free ones hold null.
    pub fn cells(self) -> &'static [RefSlot] {
        let (count, cells) = self.part();
        &cells[..count.load(Ordering::Acquire) as usize]
    }
}

/// A root cell.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Root(Meta<RefSlot>);

impl Root {
    pub fn new(cx: &Cx, value: Option<Handle>) -> Self {
        Self::with_strength(cx, Strength::Strong, value)
    }

    pub fn with_strength(cx: &Cx, strength: Strength, value: Option<Handle>) -> Self {
        let root = Self::empty(strength);
        root.set(cx, value);
        root
    }

    pub fn empty(strength: Strength) -> Self {
        let mut free = FREE[strength as usize].lock();
        free.pop().unwrap_or_else(|| {
            let (count, cells) = strength.part();
            let cell = cells.get(count.fetch_add(1, Ordering::AcqRel) as usize);
            Self(Meta::of(cell.expect("too many global references")))
        })
    }

    /// The root whose cell is at `address`, if that is one.
    pub fn at(address: usize) -> Option<Self> {
        let index = address.wrapping_sub(ROOTS.address()) / size_of::<RefSlot>();
        let strength = STRENGTHS.get(index / CELLS_PER_PART)?;
        let cell = strength.cells().get((index % CELLS_PER_PART).wrapping_sub(1))?;
        Some(Self(Meta::of(cell)))
    }

    pub(crate) fn of_cell(cell: &'static RefSlot) -> Self {
        Self(Meta::of(cell))
    }

    pub fn offset(self) -> MetaOffset {
        self.0.offset()
    }

    #[inline]
    pub fn slot(self) -> &'static RefSlot {
        self.0.get()
    }

    pub fn strength(self) -> Strength {
        STRENGTHS[(self.offset().address() - ROOTS.address()) / size_of::<RefSlot>() / CELLS_PER_PART]
    }

    #[inline]
    pub fn get<'s>(self, cx: &Cx<'s>) -> Option<Handle<'s>> {
        cx.load(self.slot())
    }

    pub fn set(self, cx: &Cx, value: Option<Handle>) {
        self.slot().set(cx.raw(value));
    }

    /// Gives the cell back, or leaves that to its owner's death. Nothing may use this root afterwards.
    pub fn free(self) {
        if self.strength() == Strength::Owned { self.slot().set(Ref::NULL) } else { self.release() }
    }

    /// Gives the cell back, as its owner.
    pub fn release(self) {
        self.slot().set(Ref::NULL);
        FREE[self.strength() as usize].lock().push(self);
    }
}
