//! `Stub::Downcall`. It has no frame that a walk could meet: the anchor is at its compiled caller.

use super::routine;

const ARGUMENTS: [&str; 8] = ["rdi", "rsi", "rdx", "rcx", "r8", "r9", "r10", "r11"];

/// Changes the thread's state, and goes to `slowly` if the runtime must do so instead.
pub fn set_away(is_away: bool, slowly: &str) -> String {
    format!(
        "mov byte ptr [r15 + $thread_away], {}; cmp dword ptr [r15 + $thread_requests], 0; jne {slowly}",
        u8::from(is_away)
    )
}

pub fn routines() -> String {
    let vectors: String = (0..8).map(|n| format!("movq xmm{n}, [rbx + $downcall_vectors + {}]; ", 8 * n)).collect();
    let pops: String = ARGUMENTS.iter().rev().map(|register| format!("pop {register}; ")).collect();
    let (leave, resume) = (set_away(true, "7f"), set_away(false, "9f"));
    let text = format!(
        "mov [r15 + $thread_anchor_sp], rsp; mov qword ptr [r15 + $thread_anchor_fp], 0
         mov rbx, rsp; mov r12, r11; and rsp, -16; test r12b, $downcall_critical; jnz 2f
         {leave}
         2: {vectors} mov eax, 8; call r10
         movq r13, xmm0; test r12b, $downcall_floating; cmovz r13, rax; test r12b, $downcall_captures; jnz 8f
         3: test r12b, $downcall_critical; jnz 4f
         {resume}
         4: mov rax, r13; mov rsp, rbx; ret
         7: push {}; mov rdi, r15; call $leave_thread; {pops} jmp 2b
         8: call $errno; mov rcx, [rbx + $downcall_errno]; mov [rcx], eax; jmp 3b
         9: mov rdi, r15; call $resume_thread; jmp 4b",
        ARGUMENTS.join("; push ")
    );
    routine("dewar_downcall", &text)
}
