//! What JNI needs of the System V calling convention on x86-64.

use dewar_runtime::{Cx, Value};

use crate::declare::Returned;

/// A result in both `rax` and `xmm0`, so that one function serves callers that expect any type.
#[repr(C)]
pub struct AnyResult(u64, f64);

impl AnyResult {
    #[inline]
    pub fn of(bits: u64) -> Self {
        Self(bits, f64::from_bits(bits))
    }
}

impl Returned for Value<'_> {
    type Native = AnyResult;

    fn failed() -> AnyResult {
        AnyResult(0, 0.0)
    }

    #[inline]
    fn export(self, cx: Cx) -> AnyResult {
        let bits = match self {
            Self::Ref(object) => object.export(cx) as u64,
            primitive => primitive.bits(&cx),
        };
        AnyResult::of(bits)
    }

    fn bits(self, cx: &Cx) -> u64 {
        Value::bits(self, cx)
    }
}

/// What a `va_list` points at.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u8,
}

/// Where the six integer and the eight vector registers end among those that were saved.
const INTEGERS_END: u32 = 48;
const FLOATS_END: u32 = 176;

impl VaList {
    /// The bits of the next argument, a `double` if `floating`.
    ///
    /// # Safety
    /// The caller of the variadic function passed such an argument.
    pub unsafe fn next(&mut self, floating: bool) -> u64 {
        let (offset, end, step) = if floating {
            (&mut self.float_offset, FLOATS_END, 16)
        } else {
            (&mut self.integer_offset, INTEGERS_END, 8)
        };
        // SAFETY: the caller's promise.
        unsafe {
            if *offset < end {
                *offset += step;
                return self.registers.add((*offset - step) as usize).cast::<u64>().read();
            }
            self.stack = self.stack.add(1);
            self.stack.sub(1).read()
        }
    }
}

/// Defines a C-variadic function, which stable Rust cannot: it has `$fixed` integer parameters, and calls `$target` with
/// those and then a `va_list`, which goes in `$register`.
macro_rules! variadic {
    ($(#[$attribute:meta])* $name:ident => $target:path, $fixed:literal, $register:literal) => {
        /// # Safety
        /// As for the function that takes a `va_list`.
        $(#[$attribute])*
        #[unsafe(naked)]
        #[allow(non_snake_case)]
        pub(crate) unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 216",
                ".cfi_def_cfa_offset 224",
                "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
                "movaps [rsp + 48], xmm0; movaps [rsp + 64], xmm1; movaps [rsp + 80], xmm2; movaps [rsp + 96], xmm3",
                "movaps [rsp + 112], xmm4; movaps [rsp + 128], xmm5; movaps [rsp + 144], xmm6; movaps [rsp + 160], xmm7",
                "mov dword ptr [rsp + 176], {integers}",
                "mov dword ptr [rsp + 180], 48",
                "lea rax, [rsp + 224]",
                "mov [rsp + 184], rax",
                "mov [rsp + 192], rsp",
                concat!("lea ", $register, ", [rsp + 176]"),
                "call {target}",
                "add rsp, 216",
                ".cfi_def_cfa_offset 8",
                "ret",
                ".cfi_endproc",
                integers = const 8 * $fixed,
                target = sym $target,
            )
        }
    };
}
pub(crate) use variadic;
