//! `jdk.internal.vm.Continuation`, on which virtual threads run.
//!
//! A continuation runs on its carrier's stack, in an ordinary call from the runtime into Java. To yield, it copies the frames
//! of that call to the heap ([`frozen`]) and makes the call return. To go on, a stub makes the same kind of call frame on
//! any thread and puts the copy below it. Frames hold no address of the stack or of the thread, so they need no repair.
//!
//! Frames of Rust or C cannot move. A continuation that has any between its Java frames is *pinned*: it blocks its carrier.

mod frozen;
pub(crate) mod monitors;
mod survey;

use dewar_layout::{Ref, RefSlot};

pub use self::frozen::stack as frozen_stack;
pub use self::monitors::{await_unblocked, enter as enter_monitor, monitor_awaited_by, wait as wait_on_monitor};
pub(crate) use self::survey::Findings;
use self::survey::Survey;
use crate::{Cx, Handle, Thread, Throws, args, field, method, throw};

pub const CLASS: &str = "jdk/internal/vm/Continuation";

/// Why a continuation cannot yield, by the JDK's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

/// The innermost continuation that a thread runs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mount {
    continuation: Option<&'static RefSlot>,
    is_virtual_thread: bool,
    /// The stack and frame pointer of the frame that entered it.
    entry: (usize, usize),
    /// The address just above its frames if they have been thawed, else 0.
    base: usize,
    /// As `entry`, for the virtual thread that it is, or runs in. Zero if there is none.
    pub carrier: (usize, usize),
    /// How many entries of the lock stack are not the continuation's.
    pub outer_locks: usize,
}

impl Thread {
    /// Whether it is running a virtual thread's frames. It is stopped, or the caller.
    pub fn is_carrying(&self) -> bool {
        self.mount.get().carrier.0 != 0
    }
}

/// Runs a continuation, from its start or from where it yielded, until it ends or yields.
pub fn run(cx: &mut Cx, continuation: Handle, has_started: bool, is_virtual_thread: bool) -> Throws<()> {
    let (thread, outer) = (cx.thread(), cx.thread().mount.get());
    let entry = (thread.header.anchor.sp.get(), thread.header.anchor.fp.get());
    thread.mount.set(Mount {
        continuation: Some(thread.handles.push(cx.raw(continuation))),
        is_virtual_thread,
        entry,
        base: 0,
        carrier: if is_virtual_thread { entry } else { outer.carrier },
        outer_locks: thread.lock_count(),
    });
    let pins = thread.header.pins.replace(0);
    let result = run_mounted(cx, continuation, has_started);
    thread.header.pins.set(pins);
    thread.mount.set(outer);
    if !frozen::has_frames(cx, continuation) {
        frozen::discard(cx, continuation);
    }
    result
}

fn run_mounted(cx: &mut Cx, continuation: Handle, has_started: bool) -> Throws<()> {
    if !has_started {
        let enter = method!(cx, CLASS, "enter", "(Ljdk/internal/vm/Continuation;Z)V")?;
        cx.call(enter, args![continuation, false])?;
    }
    let mut is_due = has_started;
    while is_due || monitors::has_just_blocked(cx) {
        let cx = &mut cx.scope();
        frozen::check_room(cx, continuation)?;
        let Some(finish) = monitors::acquire_or_queue(cx) else { break };
        frozen::thaw(cx, continuation, finish)?;
        is_due = false;
    }
    Ok(())
}

/// Looks over the frames of the running continuation, and makes room for them in the heap.
#[inline(always)]
fn prepare<'s>(cx: &mut Cx<'s>) -> Throws<Result<Survey<'s>, Pinned>> {
    let mount = cx.thread().mount.get();
    let Some(continuation) = mount.continuation.and_then(|slot| cx.load(slot)) else {
        return Err(throw!(cx, IllegalStateException, "not in a continuation"));
    };
    if cx.thread().header.pins.get() != 0 {
        return Ok(Err(Pinned::CriticalSection));
    }
    if !monitors::can_move(cx.thread(), mount) {
        return Ok(Err(Pinned::Monitor));
    }
    Ok(Survey::take(cx, continuation, mount)?.ok_or(Pinned::Native))
}

/// Yields, unless the continuation is pinned. The calling native method must return at once: that return ends [`run`].
pub fn suspend(cx: &mut Cx) -> Throws<Option<Pinned>> {
    Ok(prepare(cx)?.map(|survey| survey.freeze(cx)).err())
}

/// What would keep the running continuation from yielding.
pub fn pinned(cx: &mut Cx) -> Throws<Option<Pinned>> {
    if cx.thread().mount.get().continuation.is_none() { Ok(None) } else { prepare(cx).map(Result::err) }
}

/// Ends a critical section.
pub fn unpin(cx: &mut Cx) -> Throws<()> {
    let thread = cx.thread();
    match thread.header.pins.get().checked_sub(1) {
        Some(fewer) => thread.header.pins.set(fewer),
        None if thread.mount.get().continuation.is_none() => {}
        None => return Err(throw!(cx, IllegalStateException, "not pinned")),
    }
    Ok(())
}

/// After a `StackOverflowError` or `OutOfMemoryError` the JDK may fail to undo a binding of scoped values. With the thread's
/// own record of them cleared, it asks for a search of the stack.
pub(crate) fn forget_scoped_values(cx: &Cx) {
    if let Some(thread) = cx.load(&cx.thread().header.current_thread).filter(|_| crate::vm().feature >= 21) {
        thread.set_ref(cx, field!("java/lang/Thread", "scopedValueBindings": Ref), None);
        cx.thread().header.scoped_value_cache.set(Ref::NULL);
    }
}
