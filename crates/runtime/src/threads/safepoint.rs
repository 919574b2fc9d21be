//! Stopping the world.
//!
//! A thread is *running* (in Java code or the runtime, where it may touch the heap) or *away* (blocked, or in native
//! code). To stop the world, a thread sets `STOP` in every other thread's state and waits for those that were running
//! to go away; they do at their next poll, since their stack limit is raised. No thread resumes while it has `STOP`.
//! Every change of state is one atomic operation on one word, so a thread is counted exactly when it will report.

use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use rustix::thread::futex;

use crate::{Cx, Thread, vm};

const RUNNING: u32 = 0;
pub const AWAY: u32 = 1;
const STOP: u32 = 2;
/// The thread sleeps until `STOP` is cleared.
const ASLEEP: u32 = 4;

/// How often to look before sleeping: most threads reach a poll, and most young collections end, within microseconds.
const SPINS: u32 = 200;

/// The attached threads.
#[derive(Default)]
pub struct Threads {
    /// Held for as long as the world is stopped, and only ever taken by a thread that is away.
    list: Mutex<Vec<&'static Thread>>,
    /// How many threads are still to stop. It wraps below zero if they report before they are counted.
    pending: AtomicU32,
}

impl Threads {
    /// The caller is not running.
    pub fn register(&self, thread: &'static Thread) {
        self.list.lock().push(thread);
    }

    pub(super) fn unregister(&self, thread: &Thread, last_act: impl FnOnce()) {
        let mut list = self.list.lock();
        last_act();
        list.retain(|&other| other != thread);
    }
}

impl Thread {
    /// Where generated code finds the state, which is 0 or [`AWAY`] unless the thread is asked to stop.
    pub const STATE_OFFSET: usize = std::mem::offset_of!(Self, state);

    #[inline]
    pub fn is_away(&self) -> bool {
        self.state.load(Ordering::Relaxed) & AWAY != 0
    }

    #[inline]
    pub fn is_asked_to_stop(&self) -> bool {
        self.state.load(Ordering::Relaxed) & STOP != 0
    }

    /// Makes the calling thread's polls pass again, unless it is asked to stop.
    pub(crate) fn lower_stack_limit(&self) {
        self.header.stack_limit.store(self.real_stack_limit(), Ordering::SeqCst);
        if self.state.load(Ordering::SeqCst) & STOP != 0 {
            self.header.stack_limit.store(usize::MAX, Ordering::SeqCst);
        }
    }

    /// The calling thread stops running. Prefer [`Cx::blocked`].
    #[inline]
    pub fn leave(&self) {
        if self.state.fetch_add(AWAY, Ordering::SeqCst) & STOP != 0 {
            report_stopped();
        }
    }

    /// The calling thread runs again, once the world does.
    #[inline]
    pub fn resume(&self) {
        while self.state.compare_exchange(AWAY, RUNNING, Ordering::SeqCst, Ordering::SeqCst).is_err() {
            self.await_release();
        }
    }

    #[cold]
    fn await_release(&self) {
        debug_assert!(self.is_away(), "the thread is already running");
        let asleep = AWAY | STOP | ASLEEP;
        let _ = self.state.compare_exchange(AWAY | STOP, asleep, Ordering::SeqCst, Ordering::SeqCst);
        let _ = futex::wait(&self.state, futex::Flags::PRIVATE, asleep, None);
    }
}

#[cold]
fn report_stopped() {
    let pending = &vm().threads.pending;
    if pending.fetch_sub(1, Ordering::SeqCst) == 1 {
        let _ = futex::wake(pending, futex::Flags::PRIVATE, 1);
    }
}

fn stop(threads: impl Iterator<Item = &'static Thread>) {
    let pending = &vm().threads.pending;
    let mut running = 0;
    for thread in threads {
        if thread.state.fetch_or(STOP, Ordering::SeqCst) & AWAY == 0 {
            thread.header.stack_limit.store(usize::MAX, Ordering::SeqCst);
            running += 1;
        }
    }
    pending.fetch_add(running, Ordering::SeqCst);
    for round in 0.. {
        match pending.load(Ordering::SeqCst) {
            0 => break,
            _ if round < SPINS => std::hint::spin_loop(),
            left => _ = futex::wait(pending, futex::Flags::PRIVATE, left, None),
        }
    }
}

impl Cx<'_> {
    /// Stops every other thread, and lets none go on or attach.
    pub fn stop_for_ever(&mut self) {
        let list = self.blocked(|| vm().threads.list.lock());
        stop(list.iter().copied().filter(|&thread| thread != self.thread()));
        std::mem::forget(list);
    }

    /// Runs `work` on the list of threads, which cannot change meanwhile. `work` must not reach a safepoint.
    pub fn with_threads<T>(&mut self, work: impl FnOnce(&mut Self, &[&'static Thread]) -> T) -> T {
        let list = self.blocked(|| vm().threads.list.lock());
        work(self, &list)
    }

    /// Runs `work` while every other thread is stopped. `work` must neither allocate in the heap nor run Java code.
    pub fn stop_the_world<T>(&mut self, work: impl FnOnce(&mut Self, &[&'static Thread]) -> T) -> T {
        self.with_threads(|cx, threads| cx.with_stopped(threads, |cx| work(cx, threads)))
    }

    /// Runs `work` while `threads` are stopped. They come from [`Self::with_threads`], and may include this one.
    pub fn with_stopped<T>(&mut self, threads: &[&'static Thread], work: impl FnOnce(&mut Self) -> T) -> T {
        let me = self.thread();
        let others = || threads.iter().copied().filter(|&thread| thread != me);
        stop(others());

        let result = work(self);

        for thread in others() {
            if thread.header.stack_limit.load(Ordering::SeqCst) == usize::MAX && !thread.watch.has_faulted() {
                thread.header.stack_limit.store(thread.real_stack_limit(), Ordering::SeqCst);
            }
            if thread.state.swap(AWAY, Ordering::SeqCst) & ASLEEP != 0 {
                let _ = futex::wake(&thread.state, futex::Flags::PRIVATE, 1);
            }
        }
        result
    }
}
