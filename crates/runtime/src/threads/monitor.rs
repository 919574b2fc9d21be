//! Monitors (JVMS 2.11.10, JLS 17.2).
//!
//! A monitor is two bits of the object's header and an entry on its owner's lock stack. Threads that wait for or on
//! one queue in a global table, under the object's identity hash. So nothing is inflated or deflated, and a moving
//! collector has nothing to fix but each thread's `blocked_on`.
//!
//! A release that finds `CONTENDED` clears it and wakes one thread, which sets it again if others are left. So at most
//! one successor is awake, and the releases in between are fast.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use dewar_layout::Ref;
use dewar_layout::object::mark::{CONTENDED, LOCKED};

use super::java::{self, Status};
pub use super::lock_stack::Hold;
use super::waiters::{Queue, Waiter};
use crate::agents::{self, Event, kind};
use crate::continuations::monitors as unmounted;
use crate::{Cx, Handle, Throws, throw};

/// How often to retry before parking, which costs some microseconds.
const SPINS: u32 = 40;

/// A `successor` was woken by a release, and owes the queue a `CONTENDED`.
fn try_lock(cx: &Cx, object: Handle, successor: bool) -> bool {
    let bits = if successor { LOCKED | CONTENDED } else { LOCKED };
    object.mark(cx).fetch_update(Acquire, Relaxed, |mark| (mark & LOCKED == 0).then_some(mark | bits)).is_ok()
}

pub(crate) fn spin(cx: &Cx, object: Handle, successor: bool) -> bool {
    (0..SPINS).any(|round| {
        (0..round.min(8)).for_each(|_| std::hint::spin_loop());
        try_lock(cx, object, successor)
    })
}

/// Takes the lock bit, or else makes the next release look at the queue, whose lock the caller holds.
pub(crate) fn lock_or_announce(cx: &Cx, object: Handle, successor: bool) -> bool {
    let change = |mark| Some(mark | LOCKED | if successor || mark & LOCKED != 0 { CONTENDED } else { 0 });
    object.mark(cx).fetch_update(SeqCst, Relaxed, change).is_ok_and(|mark| mark & LOCKED == 0)
}

fn waiter(cx: &Cx, object: Handle) -> Waiter {
    let thread = cx.thread();
    thread.blocked_on.set(cx.raw(object));
    thread.dequeued.store(false, Relaxed);
    Waiter::Platform(thread)
}

fn await_dequeue(cx: &mut Cx) {
    let thread = cx.thread();
    cx.blocked(|| {
        while !thread.dequeued.load(Acquire) {
            thread.wakeup.wait(None);
        }
    });
}

/// Takes the lock bit, waiting if need be.
fn acquire(cx: &mut Cx, object: Handle, mut successor: bool) {
    let mut status = None;
    while !spin(cx, object, successor) {
        let mut queue = Queue::of(cx, object);
        if lock_or_announce(cx, object, successor) {
            break;
        }
        queue.enter(waiter(cx, object));
        drop(queue);
        status = status.or(Some(java::swap_status(cx, cx.thread(), Status::BLOCKED)));
        await_dequeue(cx);
        successor = true;
    }
    cx.thread().blocked_on.set(Ref::NULL);
    if let Some(status) = status {
        java::swap_status(cx, cx.thread(), status);
    }
}

pub(crate) fn release(cx: &Cx, object: Handle) {
    let uncontended = |mark| (mark & CONTENDED == 0).then_some(mark & !LOCKED);
    if object.mark(cx).fetch_update(Release, Relaxed, uncontended).is_ok() {
        return;
    }
    let mut queue = Queue::of(cx, object);
    object.mark(cx).fetch_and(!(LOCKED | CONTENDED), Release);
    let [platform, unmounted] = queue.take_successors(cx);
    if let Some(Waiter::Virtual(thread)) = unmounted {
        unmounted::on_chosen(cx, thread.get(cx).expect("a thread"));
    }
    if let Some(Waiter::Platform(thread)) = platform {
        thread.dequeued.store(true, Release);
        drop(queue);
        thread.wakeup.grant();
    }
}

pub fn holds(cx: &Cx, object: Handle) -> bool {
    object.mark(cx).load(Relaxed) & LOCKED != 0 && cx.thread().holds(cx.raw(object))
}

/// `monitorenter`.
pub fn enter(cx: &mut Cx, object: Handle) {
    enter_as(cx, object, Hold::Frame { above: 0 });
}

pub fn enter_as(cx: &mut Cx, object: Handle, hold: Hold) {
    let recursive = holds(cx, object);
    let is_reported =
        !recursive && agents::wants(kind::CONTENDING | kind::CONTENDED) && object.mark(cx).load(Relaxed) & LOCKED != 0;
    if is_reported {
        agents::post(cx, kind::CONTENDING, Event::Contending(object));
    }
    if !recursive {
        acquire(cx, object, false);
    }
    cx.thread().add_hold(cx.raw(object), recursive, hold);
    if is_reported {
        agents::post(cx, kind::CONTENDED, Event::Contended(object));
    }
}

/// `monitorexit`. Returns false, and does nothing, if the thread does not hold the monitor.
pub fn exit(cx: &Cx, object: Handle) -> bool {
    exit_as(cx, object, Hold::Frame { above: 0 })
}

pub fn exit_as(cx: &Cx, object: Handle, hold: Hold) -> bool {
    let last = cx.thread().remove_hold(cx.raw(object), hold);
    if last == Some(true) {
        release(cx, object);
    }
    last.is_some()
}

/// Leaves monitors, innermost first, until the lock stack has `count` entries.
pub fn exit_down_to(cx: &Cx, count: usize) {
    let innermost = |stack: &[_], _: &[_]| stack.get(count..)?.last().and_then(|entry| held(cx, entry));
    while let Some(object) = cx.thread().with_locks(innermost) {
        exit(cx, object);
    }
}

/// Leaves the monitors that were entered through JNI, as a thread does when it detaches.
pub fn exit_unstructured(cx: &Cx) {
    while let Some(object) = cx.thread().with_locks(|_, jni| jni.last().and_then(|entry| held(cx, entry))) {
        exit_as(cx, object, Hold::Jni);
    }
}

fn held<'s>(cx: &Cx<'s>, entry: &dewar_layout::thread::LockEntry) -> Option<Handle<'s>> {
    cx.load(&entry.object)
}

/// Runs `work` while holding the monitor of `object`.
pub fn synchronized<'s, T>(cx: &mut Cx<'s>, object: Handle, work: impl FnOnce(&mut Cx<'s>) -> T) -> T {
    enter(cx, object);
    let result = work(cx);
    exit(cx, object);
    result
}

fn require_owner(cx: &mut Cx, object: Handle) -> Throws<()> {
    if holds(cx, object) {
        Ok(())
    } else {
        Err(throw!(cx, IllegalMonitorStateException, "current thread is not owner"))
    }
}

/// `Object.wait`, for which 0 is no time limit.
pub fn wait(cx: &mut Cx, object: Handle, millis: u64) -> Throws<()> {
    let timeout = (millis != 0).then(|| Duration::from_millis(millis));
    require_owner(cx, object)?;
    if java::take_interrupt(cx) {
        return Err(throw!(cx, InterruptedException));
    }
    let thread = cx.thread();
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let status = java::swap_status(cx, thread, if timeout.is_some() { Status::TIMED_WAIT } else { Status::WAIT });
    Queue::of(cx, object).wait(waiter(cx, object));
    release(cx, object);

    let expired = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
    while !thread.dequeued.load(Acquire) && !java::is_interrupted(cx) && !expired() {
        cx.blocked(|| thread.wakeup.wait(deadline));
    }
    let is_this = |waiter: &Waiter| matches!(waiter, Waiter::Platform(other) if *other == thread);
    let notified = thread.dequeued.load(Acquire) || Queue::of(cx, object).stop_waiting(is_this).is_none();
    if notified {
        await_dequeue(cx);
    }
    acquire(cx, object, notified);
    java::swap_status(cx, thread, status);
    // A thread that was notified keeps its interrupt for later, so that the notification is not lost (JLS 17.2.4).
    if !notified && java::take_interrupt(cx) { Err(throw!(cx, InterruptedException)) } else { Ok(()) }
}

/// `Object.notify`, or `notifyAll`: moves threads from the wait set to the queue for the monitor.
pub fn notify(cx: &mut Cx, object: Handle, all: bool) -> Throws<()> {
    require_owner(cx, object)?;
    if object.existing_hash(cx).is_none() {
        return Ok(());
    }
    let mut queue = Queue::of(cx, object);
    for _ in 0..if all { usize::MAX } else { 1 } {
        let cx = &cx.scope();
        let Some(waiter) = queue.take_longest_waiting(cx) else { break };
        match waiter {
            Waiter::Platform(thread) => _ = java::swap_status(cx, thread, Status::BLOCKED),
            Waiter::Virtual(thread) => unmounted::on_notified(cx, thread.get(cx).expect("a thread")),
        }
        queue.enter(waiter);
        object.mark(cx).fetch_or(CONTENDED, SeqCst);
    }
    Ok(())
}
