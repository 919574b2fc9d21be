//! The entries of native methods for compiled callers. See `dewar_layout::jni`, whose frame both make.

use dewar_classfile::BasicType;

use super::adapters::ARGUMENTS;
use super::foreign::set_away;
use super::{label, routine};

const WORD: &str = "[rbp + rax*8 + $jni_words]";

/// Puts in `rax` the number of the word that an entry of one of the plan's lists names.
fn choose(list: &str, index: usize) -> String {
    format!("movzx eax, byte ptr [r12 + $plan_{list} + {index}]")
}

/// Puts a result that is not an `int` or a `long` in Java's form. Its type is in `ecx`.
fn convert() -> String {
    let ways = [
        (BasicType::Reference, "test rax, rax; jz 5b; mov eax, [rax]"),
        (BasicType::Boolean, "test al, al; setnz al; movzx eax, al"),
        (BasicType::Byte, "movsx eax, al"),
        (BasicType::Char, "movzx eax, ax"),
        (BasicType::Short, "movsx eax, ax"),
    ];
    let ways = ways.map(|(kind, way)| format!("cmp ecx, {}; jne 20f; {way}; jmp 5b\n20: ", kind as u8));
    ways.concat() + "movq rax, xmm0; jmp 5b"
}

/// Makes the frame, with `class` in the place of the pool, and `room` bytes below the arguments. The runtime's general way deals
/// with a full stack and with a request to stop.
fn make_frame(class: &str, room: usize) -> String {
    format!(
        "cmp rsp, [r15 + $thread_stack_limit]; jb dewar_to_interpreter
         push 0; mov rbp, rsp; push rbx; push 0; push {class}; push $jni_locals; push {}
         sub rsp, {room}; and rsp, -16; mov [r15 + $thread_anchor_sp], rsp; mov [r15 + $thread_anchor_fp], rbp",
        ARGUMENTS.join("; push ")
    )
}

const LEAVE: &str =
    "lea rsp, [rbp + 8]; cmp dword ptr [r15 + $thread_exception], 0; jne dewar_throw_to_compiled_caller; ret";

/// For a method that the VM supplies. A continuation may be frozen in its call.
fn builtin() -> String {
    format!("{}; mov rdi, r15; call $call_builtin\n{} {LEAVE}", make_frame("0", 0), label("dewar_builtin_return"))
}

pub fn routines() -> String {
    routine("dewar_builtin", &builtin()) + &routine("dewar_jni", &jni())
}

/// `r12` has the plan. During the call, `r13` has the height of the stack of handles, and `rbx` the outer native method's.
fn jni() -> String {
    let registers = ["rdx", "rcx", "r8", "r9"].iter().enumerate();
    let general = String::from_iter(registers.map(|(n, to)| format!("{}; mov {to}, {WORD}; ", choose("general", n))));
    let stacked =
        (0..4).map(|n| format!("{}; mov rax, {WORD}; mov [rsp + {}], rax; ", choose("general", 4 + n), 8 * n));
    let vectors = (0..8).map(|n| format!("{}; movq xmm{n}, {WORD}; ", choose("vector", n)));
    // The room is for the local references, the function's address, and four words of arguments.
    let (rest, frame) = (String::from_iter(stacked.chain(vectors)), make_frame("rax", 8 * (8 + 1 + 4)));
    let (leave, resume, this, convert) = (set_away(true, "12f"), set_away(false, "14f"), choose("this", 0), convert());
    format!(
        "movsxd r12, dword ptr [r14 + rbx + $method_code]; add r12, r14; mov r13, [r12 + $plan_function]; mov r13, [r13]
         test r13, r13; jz dewar_to_interpreter; movsxd rax, dword ptr [r12 + $plan_mirror]; mov eax, [r14 + rax]; {frame}
         mov [rbp + $jni_words - 8], r13; mov r13, [r15 + $thread_handles]
         mov rbx, [r15 + $thread_first_local]; mov [r15 + $thread_first_local], r13
         movzx eax, byte ptr [r12 + $plan_references]; test eax, eax; jnz 10f
         2: {leave}
         3: mov r11, [rbp + $jni_words - 8]; cmp byte ptr [r12 + $plan_is_long], 0; jne 13f
         6: lea rdi, [r15 + $thread_jni]; {this}; lea rsi, {WORD}; {general} call r11
         {resume}
         4: mov [r15 + $thread_handles], r13; mov [r15 + $thread_first_local], rbx
         cmp dword ptr [r15 + $thread_exception], 0; jne 16f; movzx ecx, byte ptr [r12 + $plan_result]; test ecx, ecx; jnz 15f
         5: cmp qword ptr [r15 + $thread_dispatch], 0; jne 16f; lea rsp, [rbp + 8]; ret
         10: lea rsi, [r12 + $plan_references]
         11: lea rcx, {WORD}; mov edx, [rcx]; test edx, edx; cmovnz rdx, rcx; mov [rcx - 64], rdx
         inc rsi; movzx eax, byte ptr [rsi]; test eax, eax; jnz 11b; jmp 2b
         12: mov rdi, r15; call $leave_thread; jmp 3b
         13: {rest} jmp 6b
         14: mov [rsp], rax; movq [rsp + 8], xmm0; mov rdi, r15; call $resume_thread; mov rax, [rsp]; movq xmm0, [rsp + 8]; jmp 4b
         15: {convert}
         16: mov rdi, r15; mov rsi, rax; call $finish_native; {LEAVE}"
    )
}
