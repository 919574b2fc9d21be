//! The stubs that compiled code calls. See `dewar_layout::linkage::Stub`.

use super::{label, routine};

const GENERAL: [&str; 14] = ["rax", "rcx", "rdx", "", "", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13"];

/// One instruction for each register that compiled code allocates, given the register and its place in `SavedRegisters`.
fn for_saved(instruction: impl Fn(&str, &str, &str) -> String) -> String {
    let general = GENERAL.iter().enumerate().filter(|(_, name)| !name.is_empty());
    let general =
        general.map(|(number, name)| instruction("mov", name, &format!("[rsp + $saved_general + {}]", 8 * number)));
    let vector =
        (0..15).map(|number| instruction("movsd", &format!("xmm{number}"), &format!("[rsp + {}]", 8 * number)));
    general.chain(vector).collect()
}

/// Calls `from_compiled` with the request in `ebx`. It answers 0 to return, or else a `Transfer`: the stack pointer, frame
/// pointer and address to go on with, and a count of words that are to be copied to the top of that stack.
fn helper() -> String {
    format!(
        "mov [r15 + $thread_anchor_sp], rsp; mov qword ptr [r15 + $thread_anchor_fp], 0; sub rsp, $saved_registers
         {}
         mov rdi, r15; mov esi, ebx; mov rbx, rsp; and rsp, -16; call $from_compiled; test rax, rax; jnz 2f
         {} mov rsp, rbx; {}
         add rsp, $saved_registers; ret
         2: mov rsp, [rax]; mov rbp, [rax + 8]; mov rcx, [rax + 24]; jrcxz 3f; lea rsi, [rax + 32]; mov rdi, rsp; rep movsq
         3: jmp [rax + 16]",
        for_saved(|mov, register, place| format!("{mov} {place}, {register}; ")),
        label("dewar_helper_return"),
        for_saved(|mov, register, place| format!("{mov} {register}, {place}; "))
    )
}

/// Searches the lookup table of the class in the first scratch word for the key in the second.
const LOOKUP: &str = "
    push rax; push rcx; push rdx
    mov rax, [r15 + $thread_scratch]; mov rax, [r14 + rax + $class_lookup]; movsxd rdx, eax; add rdx, r14; shr rax, 32
    mov ecx, [r15 + $thread_scratch + 8]
    2: and ecx, eax; cmp dword ptr [rdx + rcx], 0; je 3f
    push rax; mov eax, [rdx + rcx]; add ecx, 8; cmp eax, [r15 + $thread_scratch + 8]; pop rax; jne 2b
    movsxd rax, dword ptr [rdx + rcx - 4]; mov [r15 + $thread_scratch], rax; pop rdx; pop rcx; pop rax; ret
    3: pop rdx; pop rcx; pop rax; jmp dewar_helper";

fn profile_type() -> String {
    let done = "pop rax; ret 8";
    format!(
        "push rax; mov eax, [rsp + 16]; test eax, eax; jz 4f; imul rax, [rip + $ref_unit]; mov eax, [r14 + rax]
         .rept $profiled_classes
         cmp eax, [rbx]; je 3f; cmp dword ptr [rbx], 0; je 2f; add rbx, 8
         .endr
         inc dword ptr [rbx + $profile_others - 8 * $profiled_classes]; {done}
         2: mov [rbx], eax
         3: inc dword ptr [rbx + 4]; {done}
         4: inc dword ptr [rbx + $profile_nulls]; {done}"
    )
}

pub fn routines() -> String {
    [
        routine("dewar_helper", &helper()),
        routine("dewar_lookup", LOOKUP),
        routine("dewar_profile_type", &profile_type()),
        routine("dewar_trap", "mov ebx, $trap; jmp dewar_helper"),
        routine("dewar_throw_to_compiled_caller", "mov ebx, $throw; jmp dewar_helper"),
        // A callee has returned here. The frame's first word has the address that it should have returned to.
        format!("{} push [rsp]; mov ebx, $invalidated; jmp dewar_helper\n", label("dewar_invalidated")),
    ]
    .concat()
}
