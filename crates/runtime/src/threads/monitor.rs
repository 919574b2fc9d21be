//! Monitors (JVMS 2.11.10, JLS 17.2).
//!
//! A monitor is two bits of the object's header and an entry on its owner's lock stack. Threads that wait for or on
//! one queue in a global table, under the object's identity hash. So nothing is inflated or deflated, and a moving
//! collector has nothing to fix but each thread's `blocked_on`.
//!
//! A release that finds `CONTENDED` clears it and wakes one thread, which sets it again if others are left. So at most
//! one successor is awake, and the releases in between are fast.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use dewar_layout::Ref;
use dewar_layout::object::mark::{CONTENDED, LOCKED};
use parking_lot::{Mutex, MutexGuard};

use super::java::{self, Status};
pub use super::lock_stack::Hold;
use crate::{Cx, Handle, Thread, Throws, throw};

struct Waiter {
    thread: &'static Thread,
    /// In `Object.wait` and not yet notified; otherwise waiting to enter.
    in_wait_set: bool,
}

type Queue = VecDeque<Waiter>;

/// A queue's lock is held only by running threads, and never across a safepoint.
static QUEUES: [Mutex<Queue>; 256] = [const { Mutex::new(VecDeque::new()) }; 256];

/// How often to retry before parking, which costs some microseconds.
const SPINS: u32 = 40;

fn queue_of(cx: &Cx, object: Handle) -> MutexGuard<'static, Queue> {
    QUEUES[object.identity_hash(cx) as usize % QUEUES.len()].lock()
}

fn try_lock(cx: &Cx, object: Handle, extra: u32) -> bool {
    object.mark(cx).fetch_update(Acquire, Relaxed, |mark| (mark & LOCKED == 0).then_some(mark | LOCKED | extra)).is_ok()
}

fn enqueue(cx: &Cx, queue: &mut Queue, object: Handle, in_wait_set: bool) {
    let thread = cx.thread();
    thread.blocked_on.set(cx.raw(object));
    thread.dequeued.store(false, Relaxed);
    queue.push_back(Waiter { thread, in_wait_set });
}

fn await_dequeue(cx: &mut Cx) {
    let thread = cx.thread();
    cx.blocked(|| {
        while !thread.dequeued.load(Acquire) {
            thread.wakeup.wait(None);
        }
    });
}

/// Takes the lock bit, waiting if need be. A `successor` was woken by a release, and owes the queue a `CONTENDED`.
fn acquire(cx: &mut Cx, object: Handle, mut successor: bool) {
    let mut status = None;
    'acquire: loop {
        for round in 0..SPINS {
            if try_lock(cx, object, if successor { CONTENDED } else { 0 }) {
                break 'acquire;
            }
            (0..round.min(8)).for_each(|_| std::hint::spin_loop());
        }
        let mut queue = queue_of(cx, object);
        let announce = |mark| (mark & LOCKED != 0).then_some(mark | CONTENDED);
        if object.mark(cx).fetch_update(SeqCst, Relaxed, announce).is_ok() {
            enqueue(cx, &mut queue, object, false);
            drop(queue);
            status = status.or(Some(java::swap_status(cx, cx.thread(), Status::BLOCKED)));
            await_dequeue(cx);
            successor = true;
        }
    }
    cx.thread().blocked_on.set(Ref::NULL);
    if let Some(status) = status {
        java::swap_status(cx, cx.thread(), status);
    }
}

fn release(cx: &Cx, object: Handle) {
    let uncontended = |mark| (mark & CONTENDED == 0).then_some(mark & !LOCKED);
    if object.mark(cx).fetch_update(Release, Relaxed, uncontended).is_ok() {
        return;
    }
    let mut queue = queue_of(cx, object);
    object.mark(cx).fetch_and(!(LOCKED | CONTENDED), Release);
    let next = queue.iter().position(|waiter| !waiter.in_wait_set && waiter.thread.blocked_on.get() == cx.raw(object));
    if let Some(Waiter { thread, .. }) = next.and_then(|index| queue.remove(index)) {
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
    if !recursive {
        acquire(cx, object, false);
    }
    cx.thread().add_hold(cx.raw(object), recursive, hold);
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

/// `Object.wait`.
pub fn wait(cx: &mut Cx, object: Handle, timeout: Option<Duration>) -> Throws<()> {
    require_owner(cx, object)?;
    if java::take_interrupt(cx) {
        return Err(throw!(cx, InterruptedException));
    }
    let thread = cx.thread();
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let status = java::swap_status(cx, thread, if timeout.is_some() { Status::TIMED_WAIT } else { Status::WAIT });
    enqueue(cx, &mut queue_of(cx, object), object, true);
    release(cx, object);

    let expired = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
    while !thread.dequeued.load(Acquire) && !java::is_interrupted(cx) && !expired() {
        cx.blocked(|| thread.wakeup.wait(deadline));
    }
    let notified = thread.dequeued.load(Acquire) || {
        let mut queue = queue_of(cx, object);
        let place = queue.iter().position(|waiter| waiter.thread == thread && waiter.in_wait_set);
        place.and_then(|index| queue.remove(index)).is_none()
    };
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
    let mut queue = queue_of(cx, object);
    let waiting = queue.iter_mut().filter(|w| w.in_wait_set && w.thread.blocked_on.get() == cx.raw(object));
    for waiter in waiting.take(if all { usize::MAX } else { 1 }) {
        waiter.in_wait_set = false;
        java::swap_status(cx, waiter.thread, Status::BLOCKED);
        object.mark(cx).fetch_or(CONTENDED, SeqCst);
    }
    Ok(())
}
