//! Root cells: the references that metadata and native code keep into the heap.
//!
//! They lie together in one dense region, strong ones in its lower half and weak ones in its upper half, so that a
//! collection scans two arrays and never walks the metadata.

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
}

const CELLS_PER_HALF: usize = ROOTS.size / 2 / size_of::<RefSlot>();

static FREE: [Mutex<Vec<Root>>; 2] = [const { Mutex::new(Vec::new()) }; 2];

impl Strength {
    /// The half's first word counts the cells that follow it.
    fn half(self) -> (&'static AtomicU32, &'static [RefSlot]) {
        let start = ROOTS.address() + self as usize * (ROOTS.size / 2);
        // SAFETY: `Vm::create` maps the region before any root is made, and zero is a valid count and cell.
        unsafe { (&*(start as *const _), std::slice::from_raw_parts((start + 4) as *const _, CELLS_PER_HALF - 1)) }
    }

    /// Every cell of this strength that was ever handed out. Free ones hold null.
    pub fn cells(self) -> &'static [RefSlot] {
        let (count, cells) = self.half();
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
            let (count, cells) = strength.half();
            let cell = cells.get(count.fetch_add(1, Ordering::AcqRel) as usize);
            Self(Meta::of(cell.expect("too many global references")))
        })
    }

    /// The root whose cell is at `address`, if that is one.
    pub fn at(address: usize) -> Option<Self> {
        let index = address.wrapping_sub(ROOTS.address()) / size_of::<RefSlot>();
        let strength = if index < CELLS_PER_HALF { Strength::Strong } else { Strength::Weak };
        let cell = strength.cells().get(index.wrapping_sub(strength as usize * CELLS_PER_HALF + 1))?;
        Some(Self(Meta::of(cell)))
    }

    pub(crate) fn of_cell(cell: &'static RefSlot) -> Self {
        Self(Meta::of(cell))
    }

    pub fn offset(self) -> MetaOffset {
        self.0.offset()
    }

    pub fn slot(self) -> &'static RefSlot {
        self.0.get()
    }

    pub fn strength(self) -> Strength {
        if self.offset().address() < ROOTS.address() + ROOTS.size / 2 { Strength::Strong } else { Strength::Weak }
    }

    pub fn get<'s>(self, cx: &Cx<'s>) -> Option<Handle<'s>> {
        cx.load(self.slot())
    }

    pub fn set(self, cx: &Cx, value: Option<Handle>) {
        self.slot().set(cx.raw(value));
    }

    /// Gives the cell back. Nothing may use this root afterwards.
    pub fn free(self) {
        self.slot().set(Ref::NULL);
        FREE[self.strength() as usize].lock().push(self);
    }
}
