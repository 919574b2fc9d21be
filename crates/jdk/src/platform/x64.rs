//! As much of x86-64's encoding as it takes to skip an instruction that accesses memory.
//!
//! The disassembler that prints code will not do: it allocates its tables at first use, and is built without the EVEX forms
//! that the C library's `memmove` has.

use std::ffi::c_int;

use libc::*;

/// The most bytes that an instruction has.
pub const LONGEST: usize = 15;

/// Where a signal's context has each register, by its number in instructions.
pub const REGISTERS: [c_int; 16] = [
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10, REG_R11, REG_R12,
    REG_R13, REG_R14, REG_R15,
];

#[derive(Debug, PartialEq)]
pub struct Access {
    pub length: usize,
    /// The general register that it loads, if what was there before says nothing of the result's range.
    pub result: Option<usize>,
}

impl Access {
    /// `byte` gives the bytes of an instruction that accesses memory. `None` for one that also jumps or moves the stack.
    pub fn decode(byte: impl Fn(usize) -> u8) -> Option<Self> {
        let is_prefix =
            |byte| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
        let prefixes = (0..LONGEST).find(|&index| !is_prefix(byte(index)))?;
        let rex = prefixes.checked_sub(1).map(&byte).filter(|byte| byte & 0xf0 == 0x40).unwrap_or(0);
        let is_short = (0..prefixes).any(|index| byte(index) == 0x66) && rex & 8 == 0;
        let (first, second) = (byte(prefixes), || byte(prefixes + 1));
        // The table that the opcode is in, and the bytes that choose it.
        let (map, escape) = match first {
            0xc5 => (1, 2),
            0xc4 => (second() & 0x1f, 3),
            0x62 => (second() & 7, 4),
            0x0f if second() == 0x38 => (2, 2),
            0x0f if second() == 0x3a => (3, 2),
            0x0f => (1, 1),
            0xa4..=0xa7 | 0xaa..=0xaf => return Some(Self { length: prefixes + 1, result: None }),
            _ => (0, 0),
        };
        let is_vex = matches!(first, 0xc4 | 0xc5 | 0x62);
        let at = prefixes + escape;
        let (opcode, operands) = (byte(at), byte(at + 1));
        let (mode, register, has_index) = (operands >> 6, operands >> 3 & 7, operands & 7 == 4);
        let base = if has_index { byte(at + 2) } else { operands } & 7;
        let displacement = match mode {
            0 if base != 5 => 0,
            1 => 1,
            0 | 2 => 4,
            _ => return None,
        };
        let full = if is_short { 2 } else { 4 };
        let immediate = match (map, opcode, register) {
            (0, 0x8f, _) | (0, 0xff, 2..) => return None,
            (0, 0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 | 0xc6, _) | (0, 0xf6, 0 | 1) => 1,
            (0, 0x69 | 0x81 | 0xc7, _) | (0, 0xf7, 0 | 1) => full,
            (1, 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6, _) | (3, ..) => 1,
            _ => 0,
        };
        let loads = matches!(
            (map, opcode, is_vex),
            (0, 0x23 | 0x63 | 0x69 | 0x6b | 0x8b, _)
                | (1, 0xaf | 0xb6..=0xb8 | 0xbc..=0xbf, false)
                | (2 | 3, 0xf0, _)
                | (2, 0xf2 | 0xf5 | 0xf7, true)
        );
        let is_high = if is_vex { second() & 0x80 == 0 } else { rex & 4 != 0 };
        Some(Self {
            length: at + 2 + usize::from(has_index) + displacement + immediate,
            result: loads.then_some(usize::from(register) + 8 * usize::from(is_high)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Access;

    #[test]
    fn lengths_and_results_are_those_of_the_assembler() {
        macro_rules! check {
            ($($text:literal => $result:expr,)*) => {$({
                let (start, end): (*const u8, *const u8);
                // SAFETY: the instruction is jumped over.
                unsafe {
                    std::arch::asm!("lea {}, [rip + 2f]; lea {}, [rip + 3f]; jmp 3f; 2:", $text, "3:", out(reg) start, out(reg) end);
                }
                // SAFETY: the labels enclose the instruction.
                let bytes = unsafe { std::slice::from_raw_parts(start, end.offset_from_unsigned(start)) };
                let expected = Access { length: bytes.len(), result: $result };
                assert_eq!(Access::decode(|index| bytes[index]), Some(expected), $text);
            })*};
        }
        check! {
            "mov eax, [rsi]" => Some(0),
            "mov r9, [r13 + 8*rcx + 4096]" => Some(9),
            "movzx r11d, byte ptr [r12]" => Some(11),
            "movbe ecx, [4*rax + 16]" => Some(1),
            "shlx r10, [rax + 8], rcx" => Some(10),
            "mov word ptr [rbp], 300" => None,
            "mov qword ptr [rax], 300" => None,
            "test byte ptr [rax], 1" => None,
            "neg dword ptr [rax]" => None,
            "lock cmpxchg [rdi + rsi], rdx" => None,
            "rep movsb" => None,
            "pshufd xmm9, [rax], 1" => None,
            "vmovdqu ymm0, [rsi + 32]" => None,
            "vpalignr ymm8, ymm1, [r8], 3" => None,
            "vmovdqu64 [rdi + 128], zmm16" => None,
        }
    }
}
