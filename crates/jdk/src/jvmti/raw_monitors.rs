//! Agents' own monitors. They work on any thread at any time, so they know nothing of the VM but whether a thread is suspended
//! or interrupted.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dewar_runtime::threads::event::Event;
use dewar_runtime::threads::java;
use dewar_runtime::{Cx, Thread, field};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::call::{Out, Text};
use super::environment::Agent;
use super::errors::*;

#[derive(Default)]
struct State {
    owner: Option<libc::pthread_t>,
    holds: usize,
    /// The threads that wait to be notified.
    waiting: VecDeque<Arc<Waiter>>,
}

struct Waiter {
    /// None if it cannot be interrupted: it is not attached, or the VM is calling it in the midst of its own work.
    thread: Option<&'static Thread>,
    spare: Event,
}

impl Waiter {
    fn wakeup(&self) -> &Event {
        self.thread.map_or(&self.spare, |thread| &thread.wakeup)
    }

    /// This waits while the world is stopped, so the caller must not hold a monitor's state.
    fn ask(&self, question: fn(&Cx) -> bool) -> bool {
        self.thread.is_some_and(|thread| thread.enter(|cx| question(cx)))
    }
}

/// A virtual thread has a flag of its own, beside its carrier's.
fn take_interrupt(cx: &Cx) -> bool {
    let current = cx.load(&cx.thread().header.current_thread).filter(|_| java::take_interrupt(cx));
    current.inspect(|thread| thread.set(cx, field!("java/lang/Thread", "interrupted": u8), 0)).is_some()
}

#[derive(Default)]
struct Monitor {
    state: Mutex<State>,
    released: Condvar,
}

type Id = Option<&'static Monitor>;

fn caller() -> Option<libc::pthread_t> {
    // SAFETY: the call has no preconditions.
    Some(unsafe { libc::pthread_self() })
}

impl Monitor {
    /// A suspended thread must not take the monitor, which the thread that is to resume it may need.
    fn acquire(&self, state: &mut MutexGuard<State>, holds: usize) {
        let watch = Thread::current().filter(|thread| thread.is_away()).map(|thread| &thread.watch);
        loop {
            self.released.wait_while(state, |state| state.owner.is_some());
            let Some(watch) = watch.filter(|watch| watch.is_suspended()) else { break };
            self.released.notify_one();
            MutexGuard::unlocked(state, || watch.await_resumption());
        }
        (state.owner, state.holds) = (caller(), holds);
    }

    fn release(&self, state: &mut State) {
        state.owner = None;
        self.released.notify_one();
    }
}

fn owned(monitor: Id) -> Outcome<(&'static Monitor, MutexGuard<'static, State>)> {
    let monitor = monitor.ok_or(INVALID_MONITOR)?;
    let state = monitor.state.lock();
    require(state.owner == caller(), NOT_MONITOR_OWNER).map(|()| (monitor, state))
}

extern "C" fn create(_: Agent, name: Text, out: Out<Id>) -> Outcome {
    name.get()?;
    out.set(Some(Box::leak(Box::default())))
}

unsafe extern "C" fn destroy(_: Agent, monitor: *mut Monitor) -> Outcome {
    // SAFETY: agents give null or what `create` made, and do not use that again.
    unsafe {
        let owner = monitor.as_ref().ok_or(INVALID_MONITOR)?.state.lock().owner;
        require(owner.is_none() || owner == caller(), NOT_MONITOR_OWNER)?;
        drop(Box::from_raw(monitor));
    }
    Ok(())
}

extern "C" fn enter(_: Agent, monitor: Id) -> Outcome {
    let monitor = monitor.ok_or(INVALID_MONITOR)?;
    let mut state = monitor.state.lock();
    if state.owner == caller() {
        state.holds += 1;
    } else {
        monitor.acquire(&mut state, 1);
    }
    Ok(())
}

extern "C" fn exit(_: Agent, monitor: Id) -> Outcome {
    let (monitor, mut state) = owned(monitor)?;
    state.holds -= 1;
    if state.holds == 0 {
        monitor.release(&mut state);
    }
    Ok(())
}

extern "C" fn wait(_: Agent, monitor: Id, millis: i64) -> Outcome {
    let (monitor, mut state) = owned(monitor)?;
    let own = Arc::new(Waiter { thread: Thread::current().filter(|thread| thread.is_away()), spare: Event::default() });
    let deadline = (millis > 0).then(|| Instant::now().checked_add(Duration::from_millis(millis as u64))).flatten();
    let (holds, mut is_interrupted) = (state.holds, false);
    state.waiting.push_back(own.clone());
    monitor.release(&mut state);
    let place = |state: &State| state.waiting.iter().position(|other| Arc::ptr_eq(other, &own));
    while !is_interrupted && place(&state).is_some() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        MutexGuard::unlocked(&mut state, || {
            is_interrupted = own.ask(java::is_interrupted);
            if !is_interrupted {
                own.wakeup().wait(deadline);
            }
        });
    }
    // A thread that was also notified keeps its interrupt for later, so that neither is lost.
    let is_notified = place(&state).and_then(|place| state.waiting.remove(place)).is_none();
    let was_interrupted = !is_notified && MutexGuard::unlocked(&mut state, || own.ask(take_interrupt));
    monitor.acquire(&mut state, holds);
    require(!was_interrupted, INTERRUPT)
}

extern "C" fn notify<const ALL: bool>(_: Agent, monitor: Id) -> Outcome {
    let waiting = &mut owned(monitor)?.1.waiting;
    let count = if ALL { waiting.len() } else { waiting.len().min(1) };
    waiting.drain(..count).for_each(|waiter| waiter.wakeup().grant());
    Ok(())
}

slots!(31: create, 32: destroy, 33: enter, 34: exit, 35: wait, 36: notify::<false>, 37: notify::<true>);
