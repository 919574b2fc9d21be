//! Leaving a continuation's frames, and coming back to them. See `dewar_runtime::continuations`.

use super::LOAD_TABLE;
use super::adapters::CALL_FRAME;
use super::control::RESTORE;
use super::routine;

/// `Stubs::thaw`. The frames were frozen in a call of the runtime, so it ends as the stub that made that call would have.
fn thaw() -> String {
    format!(
        "{CALL_FRAME}; sub rsp, rsi; mov rbx, rsp; and rsp, -16; mov rsi, rbx; xchg rcx, rdx; call rcx
         mov rbp, [r15 + $thread_anchor_fp]; test rbp, rbp; jz dewar_helper_return
         mov rsp, rbx; {LOAD_TABLE}; {RESTORE}; xor eax, eax; cmp eax, [r15 + $thread_exception]; jne 2f; ret
         2: lea rdx, [rip + dewar_builtin_return]; cmp rdx, [rsp]; jne dewar_unwind; ret"
    )
}

pub fn routines() -> String {
    routine("dewar_thaw", &thaw())
        + &routine("dewar_frozen", "mov rbp, [r15 + $thread_frozen_call]; jmp dewar_call_return")
}
