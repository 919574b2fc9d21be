//! What compiled code calls outside itself. It finds each address in [`crate::space::STUB_TABLE`].

use crate::space::STUB_TABLE;

/// Machine-code routines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stub {
    /// Carries out the [`Helper`] whose number is in `ebx`. Arguments and result are in the thread's `scratch`. Every
    /// register but `rbx` is preserved, and references in them are updated.
    Helper,
    /// As `Helper`, for `IsSubtype` and `FindMethod`, but first searches the class's lookup table.
    Lookup,
    /// Replaces the calling frame with interpreter frames.
    Trap,
    /// `dewar_throw_to_compiled_caller`.
    Throw,
    /// Counts the class of the object that was pushed in the [`TypeProfile`] at the address in `rbx`, and pops
    /// it. Every register but `rbx` is preserved.
    ProfileType,
    /// Calls a C function, in the compiled convention. See [`crate::foreign`].
    Downcall,
}

/// The runtime's part of operations whose common case is inline. All may stop the thread unless they say otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Helper {
    /// The stack limit was crossed: a request to stop, or an overflow.
    Poll,
    /// (method): its `calls_left` ran out.
    CallTick,
    /// (method): its `loops_left` ran out.
    LoopTick,
    /// (class) -> object. The object's card is dirty if it is not young.
    New,
    /// (array class, length) -> array.
    NewArray,
    /// (array class, `int[]` of lengths) -> array.
    NewMultiArray,
    /// (class).
    Initialise,
    /// (object).
    MonitorEnter,
    /// Releases the top entry of the lock stack. Never stops the thread.
    MonitorExit,
    /// (class, class) -> whether the first is a subtype of the second. Never stops the thread.
    IsSubtype,
    /// (class, interface method) -> the method that is selected.
    FindMethod,
    ThrowNull,
    /// (index, length).
    ThrowBounds,
    /// (object, class).
    ThrowCast,
    /// (object).
    ThrowArrayStore,
    ThrowDivideByZero,
    /// (length).
    ThrowNegativeSize,
    /// (exception): `athrow`, where a debugger may want to know.
    Throw,
}

/// Functions with the C convention that never stop the thread. Every argument and result is an integer: references
/// are compressed, and floating-point values are their bits. Offsets count bytes from the start of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    FloatRemainder,
    DoubleRemainder,
    /// Those of `java.lang.Math`.
    Sin,
    Cos,
    Tan,
    Log,
    Exp,
    Pow,
    /// (source, offset, target, offset, bytes), as `memmove`.
    MoveBytes,
    /// (source, offset, target, offset, bytes) between arrays of references, with the write barrier.
    MoveReferences,
    /// The arguments of `System.arraycopy` -> 0, having done nothing, if it would throw; else 1.
    ArrayCopy,
    /// (object or null, offset, object or null, offset, bytes) -> the first byte that differs, or -1.
    Mismatch,
    /// (array, offset, bytes) -> how many bytes precede the first negative one.
    CountPositives,
    /// (array, offset, bytes, byte) -> how many bytes precede the first equal one, or -1.
    FindByte,
    /// (source, offset, target, offset, count): widens bytes to chars.
    Inflate,
    /// (source, offset, target, offset, count, limit) -> how many chars it narrowed before one above the limit.
    Compress,
    /// (array, offset, bytes, initial) -> the polynomial hash, with factor 31, of unsigned bytes.
    HashBytes,
    NanoTime,
    TimeMillis,
    /// C's `malloc` and `free`.
    Allocate,
    Free,
    // These take the arguments of the JDK's method that they replace. They answer 0, having done nothing, or else 1.
    DigestBlock,
    AesEncrypt,
    AesDecrypt,
    AesCounter,
    ChainEncrypt,
    ChainDecrypt,
    Ghash,
    Poly1305,
    Sort,
    Multiply,
    Square,
    MontgomeryMultiply,
    MontgomerySquare,
    // These take the same, and answer with its result or `DECLINED`.
    ChaCha20,
    DigestBlocks,
    Crc32Byte,
    Crc32,
    Crc32c,
    Adler32,
    FindLatin1,
    FindChar,
    HashElements,
    Base64Encode,
    Base64Decode,
    InflateToUtf16,
    CopyUtf16,
    CompressChars,
    CompressUtf16,
}

impl Helper {
    /// By number.
    pub const ALL: [Self; 18] = {
        use Helper::*;
        [
            Poll,
            CallTick,
            LoopTick,
            New,
            NewArray,
            NewMultiArray,
            Initialise,
            MonitorEnter,
            MonitorExit,
            IsSubtype,
            FindMethod,
            ThrowNull,
            ThrowBounds,
            ThrowCast,
            ThrowArrayStore,
            ThrowDivideByZero,
            ThrowNegativeSize,
            Throw,
        ]
    };
}

const STUBS: i32 = 8;

impl Stub {
    /// The `MetaOffset` of the word that holds the routine's address.
    pub const fn cell(self) -> i32 {
        STUB_TABLE.start.0 + 8 * self as i32
    }
}

/// What a [`Leaf`] that stands for a method answers to leave the call to it. No `int` has this value.
pub const DECLINED: i64 = i64::MIN;

impl Leaf {
    /// The one for a method of `java.lang.Math`.
    pub fn of_math(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"sin" => Self::Sin,
            b"cos" => Self::Cos,
            b"tan" => Self::Tan,
            b"log" => Self::Log,
            b"exp" => Self::Exp,
            b"pow" => Self::Pow,
            _ => return None,
        })
    }

    /// Whether it changes the heap.
    pub const fn writes(self) -> bool {
        use Leaf::*;
        !matches!(self, FloatRemainder | DoubleRemainder | Mismatch | CountPositives | FindByte | HashBytes | NanoTime)
            && !matches!(self, Crc32Byte | Crc32 | Crc32c | Adler32 | FindLatin1 | FindChar | HashElements)
            && !matches!(self, Sin | Cos | Tan | Log | Exp | Pow | TimeMillis)
    }

    /// The `MetaOffset` of the word that holds the function's address.
    pub const fn cell(self) -> i32 {
        STUB_TABLE.start.0 + 8 * (STUBS + self as i32)
    }
}

/// How many classes a [`TypeProfile`] tells apart.
pub const PROFILED_CLASSES: usize = 3;

/// The classes that one instruction has seen. Threads update it without synchronising, so counts are approximate.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TypeProfile {
    /// A class (a `MetaOffset`; 0 while the row is free) and its count.
    pub rows: [[u32; 2]; PROFILED_CLASSES],
    pub others: u32,
    pub nulls: u32,
}
