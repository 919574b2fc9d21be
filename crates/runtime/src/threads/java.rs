//! The state that a thread shares with its `java.lang.Thread`: status, interrupts, sleeping and parking.

use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::time::{Duration, Instant};

use dewar_layout::Ref;

use crate::{Cx, Handle, Thread, Throws, field, throw, vm};

/// A value of `Thread.threadStatus`: JVMTI's thread-state bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub i32);

impl Status {
    pub const NEW: Self = Self(0);
    pub const TERMINATED: Self = Self(0x2);
    pub const RUNNABLE: Self = Self(0x5);
    pub const SLEEPING: Self = Self(0xe1);
    pub const WAIT: Self = Self(0x191);
    pub const TIMED_WAIT: Self = Self(0x1a1);
    pub const PARKED: Self = Self(0x291);
    pub const TIMED_PARKED: Self = Self(0x2a1);
    pub const BLOCKED: Self = Self(0x401);
}

/// Finds a field of a platform thread that JDK 21 moved into `Thread.FieldHolder`: the object that has it, if there is
/// one yet, and its slot.
#[macro_export]
macro_rules! thread_field {
    ($cx:expr, $thread:expr, $name:literal: $type:ty) => {
        if $crate::vm().feature >= 21 {
            $crate::threads::java::holder($cx, $thread)
                .map(|holder| (holder, $crate::field!("java/lang/Thread$FieldHolder", $name: $type)))
        } else {
            Some(($thread, $crate::field!("java/lang/Thread", $name: $type)))
        }
    };
}

#[doc(hidden)]
pub fn holder<'s>(cx: &Cx<'s>, thread: Handle) -> Option<Handle<'s>> {
    debug_assert!(vm().feature >= 21);
    thread.get_ref(cx, field!("java/lang/Thread", "holder": Ref))
}

pub fn status(cx: &Cx, thread: Handle) -> Status {
    thread_field!(cx, thread, "threadStatus": i32).map_or(Status::NEW, |(holder, slot)| Status(holder.get(cx, slot)))
}

pub fn set_status(cx: &Cx, thread: Handle, status: Status) {
    if let Some((holder, slot)) = thread_field!(cx, thread, "threadStatus": i32) {
        holder.set(cx, slot, status.0);
    }
}

pub fn is_daemon(cx: &Cx, thread: Handle) -> bool {
    thread_field!(cx, thread, "daemon": u8).is_none_or(|(holder, slot)| holder.get(cx, slot) != 0)
}

/// Sets the status of `thread`, and returns the one before.
pub(crate) fn swap_status(cx: &Cx, thread: &Thread, new: Status) -> Status {
    cx.load(&thread.object).map_or(Status::RUNNABLE, |object| {
        let old = status(cx, object);
        set_status(cx, object, new);
        thread.waits.count(old, new);
        old
    })
}

/// The record of a `java.lang.Thread` that is alive.
pub fn record_of(cx: &Cx, thread: Handle) -> Option<&'static Thread> {
    let address = thread.get(cx, field!("java/lang/Thread", "eetop": u64));
    // SAFETY: only `set_record` writes the field, and records are never freed.
    unsafe { (address as *const Thread).as_ref() }
}

/// How many `java.lang.Thread`s have been alive: ever, now, and at most at once.
pub struct Counts {
    pub started: AtomicU32,
    pub live: AtomicU32,
    pub peak: AtomicU32,
}

pub static COUNTS: Counts = Counts { started: AtomicU32::new(0), live: AtomicU32::new(0), peak: AtomicU32::new(0) };

/// Ties a `java.lang.Thread` to its record, which makes it alive, or unties it.
pub fn set_record(cx: &Cx, thread: Handle, record: Option<&'static Thread>) {
    let address = record.map_or(0, |record| std::ptr::from_ref(record) as u64);
    if let Some(record) = record {
        record.object.set(cx.raw(thread));
        record.header.current_thread.set(cx.raw(thread));
        COUNTS.started.fetch_add(1, Ordering::Relaxed);
        COUNTS.peak.fetch_max(COUNTS.live.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Relaxed);
    } else if record_of(cx, thread).is_some() {
        COUNTS.live.fetch_sub(1, Ordering::Relaxed);
    }
    thread.set(cx, field!("java/lang/Thread", "eetop": u64), address);
}

pub fn is_interrupted(cx: &Cx) -> bool {
    fence(Ordering::SeqCst);
    cx.load(&cx.thread().object)
        .is_some_and(|thread| thread.get(cx, field!("java/lang/Thread", "interrupted": u8)) != 0)
}

/// Clears this thread's interrupt, and returns whether there was one.
pub fn take_interrupt(cx: &Cx) -> bool {
    let thread = cx.load(&cx.thread().object).filter(|_| is_interrupted(cx));
    thread.inspect(|thread| thread.set(cx, field!("java/lang/Thread", "interrupted": u8), 0)).is_some()
}

/// Wakes a thread whose `interrupted` field has been set.
pub fn interrupt(cx: &Cx, thread: Handle) {
    if let Some(record) = record_of(cx, thread) {
        record.wakeup.grant();
        record.permit.grant();
    }
}

/// `Thread.sleep`.
pub fn sleep(cx: &mut Cx, duration: Duration) -> Throws<()> {
    let thread = cx.thread();
    let deadline = Instant::now().checked_add(duration);
    let status = swap_status(cx, thread, Status::SLEEPING);
    if duration.is_zero() {
        cx.blocked(std::thread::yield_now);
    }
    while !is_interrupted(cx) && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        cx.blocked(|| thread.wakeup.wait(deadline));
    }
    swap_status(cx, thread, status);
    if take_interrupt(cx) { Err(throw!(cx, InterruptedException, "sleep interrupted")) } else { Ok(()) }
}

/// `LockSupport.park`.
pub fn park(cx: &mut Cx, timeout: Option<Duration>) {
    let thread = cx.thread();
    if thread.permit.try_take() || is_interrupted(cx) {
        return;
    }
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let status = swap_status(cx, thread, if timeout.is_some() { Status::TIMED_PARKED } else { Status::PARKED });
    cx.blocked(|| thread.permit.wait(deadline));
    swap_status(cx, thread, status);
}
