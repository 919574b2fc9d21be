//! From JDK 24, a virtual thread that waits for or on a monitor leaves its carrier.
//!
//! The VM freezes it where it stands and notes the monitor in the `VirtualThread`, which takes its place in the monitor's
//! queue. Whoever takes it off the queue hands it to the JDK's unblocker thread, which schedules it. The monitor is then
//! acquired before the frames are thawed, so losing the race for it costs no copying.

use std::sync::LazyLock;
use std::sync::atomic::{Ordering::SeqCst, fence};

use dewar_layout::Ref;
use parking_lot::{Condvar, Mutex};

use super::{Mount, Survey};
use crate::threads::java;
use crate::threads::monitor::{self, Hold};
use crate::threads::waiters::{Queue, Waiter};
use crate::{Cx, Handle, Root, Slot, Strength, Thread, Throws, field, throw, vm};

const VIRTUAL: &str = "java/lang/VirtualThread";

/// Values of `VirtualThread.state`.
mod state {
    pub const RUNNING: i32 = 2;
    pub const BLOCKING: i32 = 12;
    pub const BLOCKED: i32 = 13;
    pub const WAITING: i32 = 15;
    pub const WAIT: i32 = 16;
    pub const TIMED_WAITING: i32 = 17;
    pub const TIMED_WAIT: i32 = 18;
}

/// Where a thread stands with its monitor's queue. It changes only under the queue's lock.
mod place {
    pub const OUTSIDE: u8 = 0;
    pub const IN_WAIT_SET: u8 = 1;
    pub const ENTERING: u8 = 2;
    /// A release has taken it off the queue.
    pub const SUCCESSOR: u8 = 3;
}

fn state_slot() -> Slot<i32> {
    field!(VIRTUAL, "state": i32)
}

fn monitor_slot() -> Slot<Ref> {
    field!(VIRTUAL, "vmmonitor": Ref)
}

fn place_slot() -> Slot<u8> {
    field!(VIRTUAL, "vmplace": u8)
}

/// Set if the thread is in `Object.wait`, and so has the monitor on its lock stack already.
fn waits_slot() -> Slot<u8> {
    field!(VIRTUAL, "vmwaits": u8)
}

fn notified_slot() -> Slot<u8> {
    field!(VIRTUAL, "notified": u8)
}

/// Whether a continuation may take monitors along.
fn owns_monitors(mount: Mount) -> bool {
    mount.is_virtual_thread && vm().feature >= 24
}

/// The virtual thread whose continuation is the innermost, if monitors do not pin it.
fn current<'s>(cx: &Cx<'s>) -> Option<Handle<'s>> {
    owns_monitors(cx.thread().mount.get()).then(|| cx.load(&cx.thread().header.current_thread))?
}

/// Whether the monitors that a thread holds let its continuation yield.
pub(super) fn can_move(thread: &Thread, mount: Mount) -> bool {
    thread.with_locks(|stack, jni| {
        let (outer, own) = stack.split_at(mount.outer_locks);
        let is_shared = |object| outer.iter().any(|entry| entry.object.get() == object);
        jni.is_empty() && own.iter().all(|entry| owns_monitors(mount) && !is_shared(entry.object.get()))
    })
}

/// `None` if the thread is pinned, or the heap has no room for its frames.
fn prepare<'s>(cx: &mut Cx<'s>, thread: Handle) -> Option<Survey<'s>> {
    let is_running = thread.get(cx, state_slot()) == state::RUNNING;
    is_running.then(|| super::prepare(cx).inspect_err(|_| cx.clear_exception()).ok()?.ok())?
}

/// `monitorenter` for generated code, to which the caller returns at once. It may have been frozen by then.
pub fn enter(cx: &mut Cx, object: Handle) {
    let Some(thread) = current(cx).filter(|_| !monitor::holds(cx, object)) else { return monitor::enter(cx, object) };
    if monitor::spin(cx, object, false) {
        return cx.thread().add_hold(cx.raw(object), false, Hold::Frame { above: 0 });
    }
    let Some(survey) = prepare(cx, thread) else { return monitor::enter(cx, object) };
    thread.set_ref(cx, monitor_slot(), object);
    thread.set(cx, waits_slot(), 0);
    survey.freeze(cx);
}

/// `Object.wait`, for the native method, which returns at once. It may have been frozen by then.
pub fn wait(cx: &mut Cx, object: Handle, millis: u64) -> Throws<()> {
    let thread = current(cx).filter(|_| monitor::holds(cx, object) && !java::is_interrupted(cx));
    let Some((thread, survey)) = thread.and_then(|thread| Some((thread, prepare(cx, thread)?))) else {
        return monitor::wait(cx, object, millis);
    };
    thread.set_ref(cx, monitor_slot(), object);
    thread.set(cx, waits_slot(), 1);
    thread.set(cx, notified_slot(), 0);
    thread.set(cx, field!(VIRTUAL, "timeout": u64), millis);
    thread.set(cx, state_slot(), if millis == 0 { state::WAITING } else { state::TIMED_WAITING });
    survey.freeze(cx);
    thread.set(cx, place_slot(), place::IN_WAIT_SET);
    Queue::of(cx, object).wait(Waiter::Virtual(Root::new(cx, Some(thread))));
    monitor::release(cx, object);
    Ok(())
}

/// Whether [`enter`] has frozen the thread, which is yet to be queued.
pub(super) fn has_just_blocked(cx: &Cx) -> bool {
    current(cx).is_some_and(|it| it.get(cx, waits_slot()) == 0 && it.get_ref(cx, monitor_slot()).is_some())
}

/// What is left to do once a continuation's frames are on the stack.
#[derive(Clone, Copy)]
pub(super) enum Finish<'s> {
    Nothing,
    Enter(Handle<'s>),
    /// A wait has ended without a notification.
    CheckInterrupt,
}

impl Finish<'_> {
    pub fn run(self, cx: &mut Cx) {
        match self {
            Self::Enter(object) => cx.thread().add_hold(cx.raw(object), false, Hold::Frame { above: 0 }),
            Self::CheckInterrupt if java::take_interrupt(cx) => _ = throw!(cx, InterruptedException),
            Self::CheckInterrupt | Self::Nothing => {}
        }
    }
}

/// Acquires the monitor that the frozen thread is waiting for, if any. `None` means that it stays blocked.
pub(super) fn acquire_or_queue<'s>(cx: &Cx<'s>) -> Option<Finish<'s>> {
    let Some((thread, object)) = current(cx).and_then(|it| Some((it, it.get_ref(cx, monitor_slot())?))) else {
        return Some(Finish::Nothing);
    };
    let mut queue = Queue::of(cx, object);
    let place = thread.get(cx, place_slot());
    if place == place::IN_WAIT_SET {
        queue.stop_waiting(|waiter| matches!(waiter, Waiter::Virtual(root) if root.slot().get() == cx.raw(thread)));
    }
    // The JDK may schedule a thread that is still in the queue.
    let is_queued = place == place::ENTERING;
    if is_queued || !monitor::lock_or_announce(cx, object, place == place::SUCCESSOR) {
        if !is_queued {
            thread.set(cx, place_slot(), place::ENTERING);
            queue.enter(Waiter::Virtual(Root::new(cx, Some(thread))));
        }
        thread.set(cx, state_slot(), state::BLOCKING);
        return None;
    }
    thread.set(cx, place_slot(), place::OUTSIDE);
    thread.set_ref(cx, monitor_slot(), None);
    Some(match (thread.get(cx, waits_slot()), thread.get(cx, notified_slot())) {
        (0, _) => Finish::Enter(object),
        (_, 0) => Finish::CheckInterrupt,
        _ => Finish::Nothing,
    })
}

/// The monitor that a virtual thread has left its carrier for.
pub fn monitor_awaited_by<'s>(cx: &Cx<'s>, thread: Handle) -> Option<Handle<'s>> {
    thread.get_ref(cx, monitor_slot())
}

/// The thread has been moved from the wait set to the queue for the monitor, whose lock the caller holds.
pub(crate) fn on_notified(cx: &Cx, thread: Handle) {
    thread.set(cx, place_slot(), place::ENTERING);
    thread.set(cx, notified_slot(), 1);
    // A thread that is still on its way to one of these states looks at `notified` afterwards.
    fence(SeqCst);
    for waiting in [state::WAIT, state::TIMED_WAIT] {
        thread.compare_and_set(cx, state_slot(), waiting, state::BLOCKED);
    }
}

/// The threads to unblock, linked through `VirtualThread.next`.
static UNBLOCKED: LazyLock<Mutex<Root>> = LazyLock::new(|| Mutex::new(Root::empty(Strength::Strong)));
static UNBLOCKED_CHANGED: Condvar = Condvar::new();

/// The thread has been taken off the queue for the monitor, whose lock the caller holds.
pub(crate) fn on_chosen(cx: &Cx, thread: Handle) {
    thread.set(cx, place_slot(), place::SUCCESSOR);
    let (first, is_listed) = (UNBLOCKED.lock(), field!(VIRTUAL, "onWaitingList": u8));
    if thread.get(cx, is_listed) == 0 {
        thread.set(cx, is_listed, 1);
        thread.set_ref(cx, field!(VIRTUAL, "next": Ref), first.get(cx));
        first.set(cx, Some(thread));
        UNBLOCKED_CHANGED.notify_one();
    }
}

/// Waits for threads to unblock, and takes the list of them.
pub fn await_unblocked<'s>(cx: &mut Cx<'s>) -> Option<Handle<'s>> {
    cx.blocked(|| UNBLOCKED_CHANGED.wait_while(&mut UNBLOCKED.lock(), |first| first.slot().get().is_null()));
    let first = UNBLOCKED.lock();
    first.get(cx).inspect(|_| first.set(cx, None))
}
