//! Registers, calling conventions and frames on x86-64.
//!
//! All generated code keeps [`crate::space::BASE`] in `r14` and the thread in `r15`. Java frames need no stack
//! alignment (stubs align before they call Rust) and hold no absolute address of the stack.
//!
//! # The compiled convention
//!
//! `rbx` holds the callee (a sign-extended `MetaOffset`), and the call is `call [r14 + rbx + entry]`. Arguments are
//! passed by their local-variable slot, whatever their type: slots 0 to 7 in [`ARGUMENT_REGISTERS`], and slot `8 + i` at
//! `[rsp + 8 + 8 * i]` of the caller. A `long` or `double` is in the second of its two slots, and the first is
//! undefined. Floating-point values travel as their bits. The adapters between the conventions therefore need no
//! signature. The result is in `rax`. The upper half of a register or slot is zero for a reference, and undefined for
//! an `int` or `float`. No register is preserved but `r14` and `r15`.
//!
//! Arguments belong to the callee from the call on, and it moves them into its own frame or registers before its first
//! safepoint. A call's target is therefore worked out before the call, never by a stub on the way.
//!
//! A compiled frame has a fixed size and no frame pointer. The word at `[rsp]` is the VM's: when the code is invalidated,
//! it takes the return address that was redirected.
//!
//! To throw, a callee puts the exception in the thread, pops its frame so that `rsp` points at its return address, and
//! jumps to `dewar_throw_to_compiled_caller`.
//!
//! # The interpreter's convention
//!
//! The arguments are the top of the caller's operand stack, and become the callee's first locals. `rdi` holds the
//! callee. The caller has a frame pointer in `rbp`, which the callee restores. See [`interpreter_frame`].

/// Hardware numbers of the argument registers: `rsi`, `rdx`, `rcx`, `r8`, `r9`, `rdi`, `r10`, `r11`.
pub const ARGUMENT_REGISTERS: [u8; 8] = [6, 2, 1, 8, 9, 7, 10, 11];

/// The most stack that a compiled frame, or the interpreter frames that replace it, may take. Code checks the stack
/// limit after it has made its frame, and a thread has more than this in reserve below the limit.
pub const MAX_COMPILED_FRAME: usize = 32 << 10;

/// What a stub pushes, directly below its return address, when compiled code calls the runtime.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct SavedRegisters {
    /// The low 64 bits of each vector register.
    pub xmm: [u64; 16],
    /// By hardware number.
    pub general: [u64; 16],
}

/// An interpreter frame, by offsets from its frame pointer. Slots are 8 bytes.
///
/// ```text
/// local 0 .. local max_locals - 1      at falling addresses
/// return address                       fp + 8
/// link                                 fp
/// method, lock depth, bcp, pool, locals
/// a spare slot
/// operand stack                        at falling addresses
/// ```
///
/// The top of the operand stack is cached in `rax`, and pushed whenever the frame is not running; the spare slot
/// stands in for it while the stack is empty. A `long` or `double` is in the second of its two slots.
pub mod interpreter_frame {
    pub const RETURN_ADDRESS: i32 = 8;
    /// The caller's frame pointer minus this frame's.
    pub const LINK: i32 = 0;
    /// `i32`: the method.
    pub const METHOD: i32 = -8;
    /// `u32`, set only if the method uses monitors: how many bytes of the lock stack were in use when it was called.
    pub const LOCK_DEPTH: i32 = -4;
    /// The address of the current instruction in the method's `code`; 0 in a frame that holds only arguments (a native
    /// method, or a call that failed before it began).
    pub const BCP: i32 = -16;
    /// The address of the method's `pool`. A frame that holds only arguments has a reference here: see [`crate::jni`].
    pub const POOL: i32 = -24;
    /// The address of local 0 minus the frame pointer.
    pub const LOCALS: i32 = -32;
    /// The bottom slot of the operand stack.
    pub const STACK: i32 = -48;
}

/// The frame of the stub through which the runtime calls Java, by offsets from its frame pointer.
pub mod call_frame {
    /// The thread's [`crate::thread::Anchor`] before the call.
    pub const ANCHOR_SP: i32 = -48;
    pub const ANCHOR_FP: i32 = -56;
}
