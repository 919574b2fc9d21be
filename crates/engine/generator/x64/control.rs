//! Branches, switches and exceptions, and the way into the runtime.

use dewar_classfile::op;

use super::{LOAD_TABLE, label, next, routine, runtime, runtime_pushed};
use crate::table::Table;

/// Branches by the offset in `rdx`. A backward branch counts towards compilation, and is a safepoint.
fn branch() -> String {
    let next = next(0);
    format!(
        "add r13, rdx; test edx, edx; jle 8f; {next}
         8: movsxd rdi, dword ptr [rbp + $frame_method]; sub dword ptr [r14 + rdi + $method_loops_left], 1
         js dewar_loop; cmp rsp, [r15 + $thread_stack_limit]; jb dewar_loop; {next}"
    )
}

const NEAR_OFFSET: &str = "movsx rdx, word ptr [r13 + 1]";
const FAR_OFFSET: &str = "movsxd rdx, dword ptr [r13 + 1]";

/// `compare` pops the operands without disturbing the flags.
fn conditional(table: &mut Table, opcode: u8, compare: &str, condition: &str) {
    table.plain(opcode, format!("{compare}; j{condition} 2f; {}\n2: {NEAR_OFFSET}; {}", next(3), branch()));
}

pub fn templates(table: &mut Table) {
    let (one, two) = ("test eax, eax; pop rax", "pop rcx; cmp ecx, eax; pop rax");
    for (index, condition) in (0..).zip(["e", "ne", "l", "ge", "g", "le"]) {
        conditional(table, op::IFEQ + index, one, condition);
        conditional(table, op::IF_ICMPEQ + index, two, condition);
        if index < 2 {
            conditional(table, op::IFNULL + index, one, condition);
            conditional(table, op::IF_ACMPEQ + index, two, condition);
        }
    }
    let branch = branch();
    for (goto, jsr, offset) in [(op::GOTO, op::JSR, NEAR_OFFSET), (op::GOTO_W, op::JSR_W, FAR_OFFSET)] {
        table.plain(goto, format!("{offset}; {branch}"));
        // A return address is a bytecode offset.
        let push = format!(
            "push rax; movsxd rdi, dword ptr [rbp + $frame_method]; lea rax, [r13 + {}]; sub rax, r14
             sub eax, [r14 + rdi + $method_code]",
            super::length(jsr)
        );
        table.plain(jsr, format!("{push}; {offset}; {branch}"));
    }

    let operands = "lea rsi, [r13 + 4]; and rsi, -4; mov edi, eax; pop rax; movsxd rdx, dword ptr [rsi]";
    let indexed = "mov ecx, [rsi + 8]; sub ecx, [rsi + 4]; sub edi, [rsi + 4]; cmp edi, ecx; ja 2f
                   movsxd rdx, dword ptr [rsi + rdi*4 + 12]";
    table.plain(op::TABLESWITCH, format!("{operands}; {indexed}\n2: {branch}"));
    let search = "mov ecx, [rsi + 4]; add rsi, 8; test ecx, ecx; jz 4f
                  2: mov r8d, ecx; shr r8d, 1; jz 3f
                  sub ecx, r8d; lea r9, [rsi + r8*8]; cmp edi, [r9]; cmovge rsi, r9; jmp 2b
                  3: cmp edi, [rsi]; jne 4f; movsxd rdx, dword ptr [rsi + 4]";
    table.plain(op::LOOKUPSWITCH, format!("{operands}; {search}\n4: {branch}"));

    let throw = "test eax, eax; jz dewar_null; mov [r15 + $thread_exception], eax; mov [rbp + $frame_bcp], r13";
    table.plain(op::ATHROW, format!("{throw}; jmp dewar_throw"));
}

/// Calls the function in `r11`, with the stack aligned. The frame walker starts at the caller's frame.
const CALL_RUNTIME: &str = "
    lea r10, [rsp + 8]; mov [r15 + $thread_anchor_sp], r10; mov [r15 + $thread_anchor_fp], rbp
    mov rdi, r15; mov rbx, rsp; and rsp, -16; call r11; mov rsp, rbx";

/// Leaves only the spare slot on the operand stack.
const EMPTY_STACK: &str = "lea rsp, [rbp + $frame_stack + 8]";

/// Reloads the registers that a callee does not keep.
pub const RESTORE: &str = "mov r13, [rbp + $frame_bcp]; mov r12, [rbp + $frame_locals]; add r12, rbp";

pub fn routines() -> String {
    let next = next(0);
    // These are entered with the stack in any state, and what the message needs in `rsi` and `rdx`.
    let faults = ["null", "zero_divisor", "bad_index", "bad_cast", "bad_store"];
    let faults =
        faults.map(|name| routine(&format!("dewar_{name}"), &format!("{EMPTY_STACK}; {}; ud2", runtime_pushed(name))));
    let unwind = format!(
        "xor esi, esi
         3: {EMPTY_STACK}; lea r11, [rip + $find_handler]; call dewar_runtime_unchecked; test rax, rax; jz 2f
         mov [rbp + $frame_bcp], rax; {RESTORE}
         mov eax, [r15 + $thread_exception]; mov dword ptr [r15 + $thread_exception], 0; {next}
         2: mov rcx, [rbp + 8]; add rbp, [rbp]
         {}
         lea rdx, [rip + dewar_call_return]; cmp rcx, rdx; je dewar_call_return
         lea rdx, [rip + dewar_to_interpreter_return]; cmp rcx, rdx; jne dewar_unwind
         lea rsp, [rbp + 8]; jmp dewar_throw_to_compiled_caller
         {} mov esi, 1; jmp 3b",
        // The frame pointer is the caller's, and `rcx` the return address into it.
        label("dewar_unwind_caller"),
        // For the frame in which the exception starts.
        label("dewar_throw")
    );
    let resume = format!("{LOAD_TABLE}; {RESTORE}; pop rax; {next}");
    [
        routine(
            "dewar_runtime",
            &format!("{CALL_RUNTIME}; {LOAD_TABLE}; cmp dword ptr [r15 + $thread_exception], 0; jne dewar_throw; ret"),
        ),
        routine("dewar_runtime_unchecked", &format!("{CALL_RUNTIME}; {LOAD_TABLE}; ret")),
        faults.concat(),
        routine("dewar_unwind", &unwind),
        routine("dewar_resume", &resume),
        routine(
            "dewar_loop",
            &format!("{}; test rax, rax; jnz dewar_replace_frame; pop rax; {next}", runtime("on_loop")),
        ),
    ]
    .concat()
}
