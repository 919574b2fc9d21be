//! What the stub through which compiled code calls C functions needs of Rust.

use dewar_runtime::Thread;

/// Where the stub finds an argument slot that is not in a register, from its return address.
pub const fn on_stack(slot: usize) -> usize {
    16 + 8 * (slot - dewar_layout::x64::ARGUMENT_REGISTERS.len())
}

pub extern "C" fn leave(thread: &Thread) {
    thread.leave();
}

pub extern "C" fn resume(thread: &Thread) {
    thread.resume();
}

pub extern "C" fn errno() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}
