//! The part of a thread that generated code reads and writes.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;

use crate::RefSlot;

/// A thread's allocation buffer, in reference units. The memory in `top..end` is already zero, so allocation is: take
/// `top` as the reference, add the size, compare with `end`, and store the class (and an array's length).
#[derive(Debug, Default)]
#[repr(C)]
pub struct Tlab {
    pub top: Cell<u64>,
    pub end: Cell<u64>,
    /// The bytes that the thread has taken from the heap, this buffer included.
    pub taken: Cell<u64>,
}

impl Tlab {
    /// A buffer is zeroed when it is handed out, and should still be in the first-level cache when it is filled.
    pub const SIZE: usize = 32 << 10;

    /// The bytes of the thread's objects so far.
    pub fn allocated(&self) -> u64 {
        self.taken.get() - ((self.end.get() - self.top.get()) << crate::space::ref_shift())
    }
}

/// One entry of a thread's lock stack, which lists the monitors that its frames hold, innermost last.
///
/// To lock: if there is room, set the mark's `LOCKED` bit by compare-and-swap and push the object; or, if the top
/// entry is the same object, push it as `recursive`. To unlock: if the top entry is the object, pop it, and unless it
/// is `recursive` clear `LOCKED` by a compare-and-swap that expects `CONTENDED` clear. The runtime does every other
/// case. Frames hold no lock state, so on-stack replacement and deoptimisation move none.
#[derive(Debug, Default)]
#[repr(C)]
pub struct LockEntry {
    pub object: RefSlot,
    /// 1 if the thread already held the monitor, else 0.
    pub recursive: Cell<u32>,
}

/// How far after the ordinary dispatch table lies that of the threads whose every instruction a debugger follows.
pub const FOLLOWED_DISPATCH: usize = 4096;

/// The start of every thread.
#[derive(Debug, Default)]
#[repr(C)]
pub struct ThreadHeader {
    /// Code that finds its stack pointer below this calls the runtime. It is the stack's limit, or `usize::MAX` when the
    /// thread is asked to stop, so one comparison is both the overflow check and the safepoint poll.
    pub stack_limit: AtomicUsize,
    pub tlab: Tlab,
    /// The address of the first free [`LockEntry`]. The entry below `lock_base` is a null sentinel.
    pub lock_top: Cell<usize>,
    pub lock_end: Cell<usize>,
    pub lock_base: Cell<usize>,
    /// `Thread.currentThread()`.
    pub current_thread: RefSlot,
    /// The exception being thrown.
    pub exception: RefSlot,
    /// While the thread is in the runtime: where its newest Java frame is.
    pub anchor: Anchor,
    /// Arguments and result of a call from compiled code to the runtime, which therefore needs no registers.
    pub scratch: [Cell<u64>; 4],
    /// `Thread.scopedValueCache()`.
    pub scoped_value_cache: RefSlot,
    /// How many critical sections keep the running continuation from yielding.
    pub pins: Cell<u32>,
    /// The frame pointer of the call whose frames have just been frozen.
    pub frozen_call: Cell<usize>,
    /// What the interpreter adds to the address of its dispatch table: 0, or [`FOLLOWED_DISPATCH`].
    pub dispatch: AtomicUsize,
}

/// Where a thread has its platform thread's `java.lang.Thread`: just after the header.
pub const CARRIER_OFFSET: usize = size_of::<ThreadHeader>();

/// Where a walk of the Java frames starts.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Anchor {
    /// The newest frame's stack pointer; 0 if there is no frame. Compiled frames: the address of the return address
    /// that points into the frame's code.
    pub sp: Cell<usize>,
    /// The frame pointer if the newest frame is the interpreter's; 0 if it is compiled, in which case the stub has put
    /// [`crate::x64::SavedRegisters`] just below `sp`.
    pub fp: Cell<usize>,
}
