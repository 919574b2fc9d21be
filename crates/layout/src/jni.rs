//! How compiled code calls a JNI function, without the interpreter's adapter or the runtime.
//!
//! One stub serves all methods whose arguments come in registers. It makes an interpreter frame that holds only arguments, though
//! below its link and not above, and then takes each of C's arguments from the word of that frame that the method's [`Plan`]
//! names. Words are numbered upwards from the lowest:
//!
//! ```text
//! link, method, no instruction
//! 17         a static method's class, in the place of the pool
//! 16         the distance to the locals
//! 15 .. 8    argument slots 0 to 7
//! 7 .. 0     for each that holds a reference, a local reference to it: its address, or null
//! ```

use std::sync::atomic::AtomicUsize;

use crate::MetaOffset;
use crate::x64::{ARGUMENT_REGISTERS, interpreter_frame};

pub const SLOTS: usize = ARGUMENT_REGISTERS.len();

/// From the frame pointer: argument slot 0, and word 0.
pub const LOCALS: i32 = interpreter_frame::LOCALS - 8;
pub const WORDS: i32 = LOCALS - 8 * (2 * SLOTS as i32 - 1);

pub const CLASS_WORD: u8 = ((interpreter_frame::POOL - WORDS) / 8) as u8;

pub const fn argument_word(slot: usize) -> u8 {
    (2 * SLOTS - 1 - slot) as u8
}

/// A native method's `code` leads to this, once its `entry` is the stub.
#[repr(C)]
pub struct Plan {
    /// The function's address is 0 while the method is unbound.
    pub function: &'static AtomicUsize,
    /// The root cell of the class's mirror.
    pub mirror: MetaOffset,
    /// The word whose address is the second argument: the class, or the receiver.
    pub this: u8,
    /// The words for four registers, and then for the stack.
    pub general: [u8; SLOTS],
    pub vector: [u8; SLOTS],
    /// The words of the other arguments that are references, and then 0.
    pub references: [u8; SLOTS + 1],
    /// Whether it needs vector registers or the stack.
    pub is_long: bool,
    /// The result's `BasicType`, or 0 if `rax` serves as it is.
    pub result: u8,
}
