//! The part of a method that generated code reads.

use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32, AtomicUsize};

use crate::MetaOffset;

/// What happens when the interpreter calls a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum EntryKind {
    /// Never called so far: the interpreter's copy of the bytecode is still to be made.
    Unprepared,
    Bytecode,
    /// Bytecode that is synchronized, or that uses monitors.
    Locking,
    /// `entry` is compiled code.
    Compiled,
    /// The runtime carries the call out: native methods, and abstract ones (by throwing).
    Native,
    InvokeBasic,
    /// `linkToStatic`.
    LinkToStatic,
    /// `linkToSpecial`.
    LinkToSpecial,
    /// `linkToVirtual` and `linkToInterface`.
    LinkToVirtual,
    /// An agent has given the method another body, to which calls pass on.
    Redefined,
}

/// [`MethodHeader::vtable_offset`] of a method that is never selected by the receiver's class.
pub const NOT_VIRTUAL: i32 = 0;

/// [`MethodHeader::vtable_offset`] of an interface method: calls go through the receiver class's lookup table.
pub const BY_LOOKUP: i32 = 1;

/// The start of every method.
#[derive(Debug)]
#[repr(C)]
pub struct MethodHeader {
    /// What compiled code calls: this method's compiled code, a stub for native methods, or else [`INTERPRETER_ENTRY`].
    pub entry: AtomicUsize,
    /// The interpreter's rewritable copy of the bytecode (a `MetaOffset`), or a native method's [`crate::jni::Plan`].
    pub code: AtomicI32,
    /// The class's resolved constants: one `i32` for each constant-pool index.
    pub pool: MetaOffset,
    /// Calls left before the interpreter consults the tier policy.
    pub calls_left: AtomicI32,
    /// Backward branches left before the interpreter consults the tier policy.
    pub loops_left: AtomicI32,
    /// See [`crate::class::vtable_offset`]; or [`NOT_VIRTUAL`] or [`BY_LOOKUP`].
    pub vtable_offset: i32,
    /// At least `argument_slots`.
    pub max_locals: u16,
    pub max_stack: u16,
    /// The receiver included; `long` and `double` count twice.
    pub argument_slots: u16,
    /// 0 for `void`, 2 for `long` and `double`, else 1.
    pub result_slots: u8,
    /// An [`EntryKind`].
    pub kind: AtomicU8,
    /// The runtime's notes on the method's annotations.
    pub hints: AtomicU32,
}

/// The [`MethodHeader::entry`] of a method without compiled code: a jump, at the start of the code region, to the
/// adapter that enters the interpreter. Its address is the same in every process.
pub const INTERPRETER_ENTRY: usize = crate::space::CODE.address();
