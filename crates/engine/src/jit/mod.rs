//! When and how methods are compiled.

use std::sync::atomic::Ordering;

use dewar_layout::space::CODE;
use dewar_runtime::frames::InterpreterFrame;
use dewar_runtime::{Cx, Method, Throws};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};

use crate::machine::address_of;

/// Puts the jump to the interpreter at `INTERPRETER_ENTRY`.
pub fn start() -> Result<(), String> {
    // mov rax, imm64; jmp rax
    let jump = [&[0x48, 0xb8][..], &address_of!(dewar_to_interpreter).to_ne_bytes(), &[0xff, 0xe0]].concat();
    let flags = MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE;
    // SAFETY: the mapping is new, and nothing runs in it until it is executable.
    let mapped = unsafe {
        mmap_anonymous(CODE.address() as *mut _, jump.len(), ProtFlags::READ | ProtFlags::WRITE, flags).and_then(
            |page| {
                page.cast::<u8>().copy_from(jump.as_ptr(), jump.len());
                mprotect(page, jump.len(), MprotectFlags::READ | MprotectFlags::EXEC)
            },
        )
    };
    mapped.map_err(|error| format!("Could not reserve address space for code: {error}"))
}

/// The method is about to run for the first time.
pub(crate) fn on_prepare(method: &Method) {
    method.header.calls_left.store(i32::MAX, Ordering::Relaxed);
    method.header.loops_left.store(i32::MAX, Ordering::Relaxed);
}

/// The method's `calls_left` has run out, and must be made positive unless the method becomes compiled.
pub(crate) fn on_calls(_: &mut Cx, method: &'static Method) -> Throws<()> {
    on_prepare(method);
    Ok(())
}

/// The method's `loops_left` has run out, at the head of a loop. Gives the code that replaces the frame, if there is any.
pub(crate) fn on_loops(_: &mut Cx, frame: InterpreterFrame) -> Throws<Option<usize>> {
    on_prepare(frame.method());
    Ok(None)
}
