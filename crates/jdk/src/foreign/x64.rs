//! Calls to and from C, in the System V convention for x86-64, with any arguments.

use std::arch::naked_asm;
use std::mem::offset_of;

use dewar_layout::foreign::{Place, VECTOR_ARGUMENTS};

/// The registers of a call before it, and of its result afterwards.
#[derive(Default)]
#[repr(C)]
pub struct Registers {
    /// By hardware number.
    general: [u64; 16],
    vector: [u64; VECTOR_ARGUMENTS],
}

impl Registers {
    /// `None` if the place is no register.
    #[inline]
    pub fn at(&mut self, place: Place) -> Option<&mut u64> {
        match place {
            Place::General(number) => Some(&mut self.general[usize::from(number)]),
            Place::Vector(number) => Some(&mut self.vector[usize::from(number)]),
            _ => None,
        }
    }
}

/// Calls `target` with these registers, and `count` words on the stack.
///
/// # Safety
/// Those are the arguments that it takes.
#[unsafe(naked)]
pub unsafe extern "C" fn call(registers: &mut Registers, target: u64, stack: *const u64, count: usize) {
    naked_asm!(
        ".cfi_startproc; push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov rbp, rsp; .cfi_def_cfa_register rbp",
        "push rdi; mov r11, rsi; lea rax, [rcx*8]; sub rsp, rax; and rsp, -16; jrcxz 3f",
        "2: mov rax, [rdx + rcx*8 - 8]; mov [rsp + rcx*8 - 8], rax; dec rcx; jnz 2b",
        "3:",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movq xmm\\n, [rdi + {vector} + 8 * \\n]; .endr",
        "mov rax, [rdi]; mov rcx, [rdi + 8]; mov rdx, [rdi + 16]; mov rsi, [rdi + 48]",
        "mov r8, [rdi + 64]; mov r9, [rdi + 72]; mov rdi, [rdi + 56]; call r11",
        "mov rdi, [rbp - 8]; mov [rdi], rax; mov [rdi + 16], rdx",
        "movq [rdi + {vector}], xmm0; movq [rdi + {vector} + 8], xmm1",
        "leave; .cfi_def_cfa rsp, 8; ret; .cfi_endproc",
        vector = const offset_of!(Registers, vector),
    )
}

pub const TRAMPOLINE_SIZE: usize = 16;

/// Code that jumps to the address which lies `distance` bytes after its own start, with that place in `r10`.
pub fn trampoline(distance: usize) -> [u8; TRAMPOLINE_SIZE] {
    let [a, b, c, d] = (distance as u32 - 7).to_le_bytes();
    [0x4c, 0x8d, 0x15, a, b, c, d, 0x41, 0xff, 0x22, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc]
}

/// Where the trampolines of upcalls lead.
#[unsafe(naked)]
pub unsafe extern "C" fn upcall() {
    naked_asm!(
        ".cfi_startproc; sub rsp, {frame}; .cfi_adjust_cfa_offset {frame}",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movq [rsp + {vector} + 8 * \\n], xmm\\n; .endr",
        "mov [rsp + 8], rcx; mov [rsp + 16], rdx; mov [rsp + 48], rsi; mov [rsp + 56], rdi",
        "mov [rsp + 64], r8; mov [rsp + 72], r9",
        "mov rdi, r10; mov rsi, rsp; lea rdx, [rsp + {frame} + 8]; call {run}",
        "mov rax, [rsp]; mov rdx, [rsp + 16]; movq xmm0, [rsp + {vector}]; movq xmm1, [rsp + {vector} + 8]",
        "add rsp, {frame}; .cfi_adjust_cfa_offset -{frame}; ret; .cfi_endproc",
        frame = const size_of::<Registers>() + 8,
        vector = const offset_of!(Registers, vector),
        run = sym super::upcall::run,
    )
}
