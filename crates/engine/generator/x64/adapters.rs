//! The stubs between Rust, the interpreter and compiled code. None of them needs a method's signature.

use super::calls::{LEAVE_ANY, LINK, enter};
use super::{LOAD_TABLE, label, routine};

/// `ARGUMENT_REGISTERS`.
pub const ARGUMENTS: [&str; 8] = ["rsi", "rdx", "rcx", "r8", "r9", "rdi", "r10", "r11"];

/// Makes a `call_frame`, for the thread in `rdi`.
pub const CALL_FRAME: &str = "
    push rbp; mov rbp, rsp; push rbx; push r12; push r13; push r14; push r15
    mov r15, rdi; movabs r14, $base; push [r15 + $thread_anchor_sp]; push [r15 + $thread_anchor_fp]";

/// `Stubs::call`.
fn call() -> String {
    format!(
        "{CALL_FRAME}; {LOAD_TABLE}; movsxd rdi, esi; push 0; jrcxz 3f
         2: push [rdx]; add rdx, 8; dec ecx; jnz 2b
         3: {}
         {}
         lea rsp, [rbp + $call_anchor_fp]; pop [r15 + $thread_anchor_fp]; pop [r15 + $thread_anchor_sp]
         pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret",
        enter("call"),
        label("dewar_call_return")
    )
}

/// From the interpreter's convention to the compiled one. The frame has a link and a method, and is of one of two sizes,
/// because compiled code keeps no register by which to find it.
fn to_compiled() -> String {
    let load: String = ARGUMENTS
        .iter()
        .enumerate()
        .map(|(slot, register)| format!("mov {register}, [r12 - {}]; ", slot * 8))
        .collect();
    let load = format!("{load} mov rax, [r14 + rbx + $method_entry]");
    format!(
        "mov rsi, rdi
         {} mov rbx, rsi; movzx ecx, word ptr [r14 + rdi + $method_argument_slots]; lea r12, [rsp + rcx*8]; {LINK}
         cmp ecx, 8; ja 3f; {load}
         {} call rax
         {} lea rbp, [rsp + 8]
         2: {LOAD_TABLE}; movsxd rdi, dword ptr [rbp + $frame_method]
         movzx ecx, word ptr [r14 + rdi + $method_argument_slots]; lea r12, [rbp + rcx*8 + 8]; {LEAVE_ANY}
         3: sub rsp, $stack_arguments; lea rsi, [rbp + 16]
         4: mov rdx, [rsi]; mov [rsp + rcx*8 - 64], rdx; add rsi, 8; dec ecx; cmp ecx, 8; ja 4b
         {load}; call rax
         {} lea rbp, [rsp + $stack_arguments + 8]; jmp 2b",
        // With the arguments of the method in `rdi`, calls the one in `rsi`.
        label("dewar_to_compiled_other"),
        label("dewar_to_compiled_call"),
        label("dewar_to_compiled_return"),
        label("dewar_to_compiled_return_large")
    )
}

/// On-stack replacement: turns the interpreter's frame into the adapter's, and calls the code in `rax`. Its one argument
/// is the thread's first scratch word.
fn replace_frame() -> String {
    format!(
        "movsxd rdi, dword ptr [rbp + $frame_method]; mov rsi, [rbp + 8]; add rbp, [rbp]
         movzx ecx, word ptr [r14 + rdi + $method_argument_slots]; neg rcx; lea rsp, [r12 + rcx*8 + 8]
         push rsi; {LINK}; mov rbx, rdi; mov rsi, [r15 + $thread_scratch]; jmp dewar_to_compiled_call"
    )
}

/// From the compiled convention to the interpreter's. The frame has an unused link, a spare slot and the arguments.
fn to_interpreter() -> String {
    format!(
        "push rbp; mov rbp, rsp; push 0; push {}; mov rdi, rbx; {LOAD_TABLE}
         movzx ecx, word ptr [r14 + rdi + $method_argument_slots]; cmp ecx, 8; ja 3f; neg rcx; lea rsp, [rbp + rcx*8 - 8]
         2: {}
         {} leave; ret
         3: lea rsi, [rbp + 24]
         4: push [rsi]; add rsi, 8; dec ecx; cmp ecx, 8; ja 4b; jmp 2b",
        ARGUMENTS.join("; push "),
        enter("call"),
        label("dewar_to_interpreter_return")
    )
}

/// Entered with the exception in the thread, and the stack pointer at a return address into `dewar_to_compiled`.
const THROW_TO_ADAPTER: &str = "
    lea rbp, [rsp + 16]; lea rdx, [rip + dewar_to_compiled_return]; cmp rdx, [rsp]; je 2f
    add rbp, $stack_arguments; lea rdx, [rip + dewar_to_compiled_return_large]; cmp rdx, [rsp]; je 2f
    ud2
    2: mov rcx, [rbp + 8]; add rbp, [rbp]; jmp dewar_unwind_caller";

pub fn routines() -> String {
    [
        routine("dewar_call", &call()),
        routine("dewar_to_compiled", &to_compiled()),
        routine("dewar_replace_frame", &replace_frame()),
        routine("dewar_to_interpreter", &to_interpreter()),
        routine("dewar_throw_to_adapter", THROW_TO_ADAPTER),
    ]
    .concat()
}
