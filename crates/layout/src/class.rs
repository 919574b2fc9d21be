//! The part of a class that generated code and the collector read. An object's header points at it.

use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU64};

use crate::MetaOffset;

/// How the collector treats a class's instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ShapeKind {
    Instance,
    /// `java.lang.Class`: see [`crate::object::mirror`].
    Mirror,
    PrimitiveArray,
    ReferenceArray,
    /// Subclasses of `java.lang.ref.Reference`. Their reference maps leave out `referent` and include `discovered`.
    SoftReference,
    WeakReference,
    FinalReference,
    PhantomReference,
}

/// All that the collector knows about a class.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shape {
    /// Bit `i` is set if the 4 bytes at offset `4 * i` hold a reference.
    pub near_refs: u64,
    /// An instance's size in bytes, aligned; for arrays, the offset of element 0.
    pub size: u32,
    /// An array of `far_ref_count` offsets (`u32`) of the references beyond the reach of `near_refs`.
    pub far_refs: MetaOffset,
    pub far_ref_count: u32,
    pub kind: ShapeKind,
    /// For arrays: an element takes `1 << element_shift` bytes.
    pub element_shift: u8,
}

/// How many superclasses, counted from `Object`, a class lists in its display.
pub const DISPLAY_DEPTH: usize = 8;

/// Values of [`ClassHeader::state`], in the order that a class passes through them.
pub mod state {
    pub const LOADED: u8 = 0;
    pub const LINKED: u8 = 1;
    pub const INITIALISING: u8 = 2;
    pub const FAILED: u8 = 3;
    pub const INITIALISED: u8 = 4;
}

/// Bits of [`ClassHeader::traits`].
pub mod traits {
    /// `Object.<init>` must register instances for finalization.
    pub const FINALIZER: u8 = 1;
    pub const CLONEABLE: u8 = 2;
    pub const INTERFACE: u8 = 4;
    pub const ARRAY: u8 = 8;
    pub const PRIMITIVE: u8 = 16;
    pub const HIDDEN: u8 = 32;
}

/// The start of every class. The virtual table lies just below it: see [`vtable_offset`].
#[derive(Debug)]
#[repr(C)]
pub struct ClassHeader {
    pub shape: Shape,
    /// The class's lookup table, which answers interface calls and the subtype checks that the display cannot.
    ///
    /// The low half is the table's `MetaOffset`; the high half is a byte mask, `(capacity - 1) * 8`. An entry is a
    /// `u64`: its low half is the key (an interface method or a class; 0 if free), and its high half the value (the
    /// selected method; for a class, 1 if this class is a subtype of it and 0 if not). The search starts at byte
    /// `key & mask` and steps by 8, wrapping. A free entry means that the runtime must work the answer out; it then
    /// adds it. Every class has a table, and every table has a free entry.
    pub lookup: AtomicU64,
    /// `display[d]` is the superclass at depth `d`, this class included, or none. The last entry is always none.
    pub display: [MetaOffset; DISPLAY_DEPTH + 1],
    /// This class's index in its subclasses' displays; [`DISPLAY_DEPTH`] if they must use the lookup table instead
    /// (interfaces, arrays of them, and deep classes).
    pub depth: u8,
    pub state: AtomicU8,
    pub traits: u8,
    pub superclass: MetaOffset,
    /// For arrays: the class of the elements.
    pub element: MetaOffset,
    /// The root cell that holds the `java.lang.Class` object.
    pub mirror: MetaOffset,
    /// The class of arrays of this class, once there is one.
    pub array: AtomicI32,
}

/// Where, relative to the class, the `MetaOffset` of virtual method number `index` lies.
#[inline]
pub const fn vtable_offset(index: u32) -> i32 {
    -4 * (index as i32 + 1)
}
