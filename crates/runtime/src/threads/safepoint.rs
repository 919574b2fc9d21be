//! Stopping the world.
//!
//! A thread is *running* (in Java code or the runtime, where it may touch the heap) or *away* (blocked, or in native
//! code). To stop the world, a thread sets `STOP` in every other thread's requests and waits until it has seen each one away;
//! running ones go at their next poll, since their stack limit is raised.
//!
//! A thread changes its state by a store and then reads its requests; the stopper stores the request and then reads the state.
//! With a fence between the two on each side, at least one sees the other's store. So a thread that was seen away sees `STOP`
//! when it next resumes, and goes away again having touched nothing; and one that was seen running sees it when it leaves, and
//! wakes the stopper.
//!
//! Calls of native code change the state twice, and the fences would be half their cost. So a thread fences only while it has
//! `FENCE`. It drops that when it has resumed often, and the next stopper sets it again, in the one operation that sets `STOP`
//! and tells it whether `FENCE` was there. If it was not, the stopper fences on the thread's behalf ([`barrier`]), which acts
//! at some point of the thread's program: after the thread's store, which the stopper then sees, or before its load, which
//! then sees `STOP`. A stop thus pays for that system call only when it has spared thousands of fences.

use std::cell::Cell;
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering, compiler_fence, fence};

use parking_lot::Mutex;
use rustix::thread::futex;

use super::barrier;
use super::event::Event;
use crate::{Cx, Thread, vm};

const STOP: u32 = 1;
/// The thread sleeps until `STOP` is cleared.
const ASLEEP: u32 = 2;
const FENCE: u32 = 4;

/// This many fences cost several times as much as one barrier.
const FENCES: u32 = 4096;

/// How often to look before sleeping: most threads reach a poll, and most young collections end, within microseconds.
const SPINS: u32 = 200;

/// The attached threads.
#[derive(Default)]
pub struct Threads {
    /// Held for as long as the world is stopped, and only ever taken by a thread that is away.
    list: Mutex<Vec<&'static Thread>>,
    /// Granted by each thread that goes away while it has `STOP`.
    reported: Event,
}

pub(crate) struct State {
    /// Only the thread itself changes this.
    is_away: AtomicBool,
    requests: AtomicU32,
    resumptions: Cell<u32>,
}

impl Default for State {
    fn default() -> Self {
        Self { is_away: true.into(), requests: FENCE.into(), resumptions: 0.into() }
    }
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
    /// Generated code stores a byte at the first. Unless the 32 bits at the second are then zero, it calls [`Self::leave`] or
    /// [`Self::resume`], which start again.
    pub const AWAY_OFFSET: usize = offset_of!(Self, state.is_away);
    pub const REQUESTS_OFFSET: usize = offset_of!(Self, state.requests);

    /// A thread that is trying to resume is not away for a moment, even while the world is stopped.
    #[inline]
    pub fn is_away(&self) -> bool {
        self.state.is_away.load(Ordering::Acquire)
    }

    #[inline]
    pub fn is_asked_to_stop(&self) -> bool {
        self.state.requests.load(Ordering::SeqCst) & STOP != 0
    }

    /// Makes the calling thread's polls pass again, unless it is asked to stop.
    pub(crate) fn lower_stack_limit(&self) {
        self.header.stack_limit.store(self.real_stack_limit(), Ordering::SeqCst);
        if self.is_asked_to_stop() {
            self.header.stack_limit.store(usize::MAX, Ordering::SeqCst);
        }
    }

    /// The usual part of [`Self::leave`] and [`Self::resume`]. If it gives true there are requests, and the caller must call
    /// that function before all else.
    #[inline]
    pub fn set_away(&self, is_away: bool) -> bool {
        self.state.is_away.store(is_away, Ordering::Release);
        compiler_fence(Ordering::SeqCst);
        self.state.requests.load(Ordering::Acquire) != 0
    }

    /// The calling thread stops running. Prefer [`Cx::blocked`].
    #[inline]
    pub fn leave(&self) {
        if self.set_away(true) {
            self.report();
        }
    }

    /// The calling thread runs again, once the world does.
    #[inline]
    pub fn resume(&self) {
        if self.set_away(false) {
            self.await_release();
        }
    }

    #[inline]
    fn must_stop(&self) -> bool {
        fence(Ordering::SeqCst);
        self.is_asked_to_stop()
    }

    #[cold]
    fn report(&self) {
        if self.must_stop() {
            vm().threads.reported.grant();
        }
    }

    #[cold]
    fn await_release(&self) {
        let State { requests, resumptions, .. } = &self.state;
        while self.must_stop() {
            self.leave();
            let asleep = FENCE | STOP | ASLEEP;
            let _ = requests.compare_exchange(FENCE | STOP, asleep, Ordering::SeqCst, Ordering::SeqCst);
            let _ = futex::wait(requests, futex::Flags::PRIVATE, asleep, None);
            self.set_away(false);
            resumptions.set(0);
        }
        resumptions.set((resumptions.get() + 1) % FENCES);
        if resumptions.get() == 0 && barrier::wish() {
            // It fails if a stop has begun, which this thread will meet at its next poll.
            let _ = requests.compare_exchange(FENCE, 0, Ordering::SeqCst, Ordering::SeqCst);
        }
    }
}

fn stop(threads: impl Iterator<Item = &'static Thread> + Clone) {
    let ask = |thread: &Thread| thread.state.requests.fetch_or(STOP | FENCE, Ordering::SeqCst);
    if threads.clone().map(ask).fold(FENCE, |all, requests| all & requests) == 0 {
        barrier::fence_all();
    }
    fence(Ordering::SeqCst);
    for thread in threads.clone().filter(|thread| !thread.is_away()) {
        thread.header.stack_limit.store(usize::MAX, Ordering::SeqCst);
    }
    let mut spins = 0..SPINS;
    for thread in threads {
        while !thread.is_away() {
            if spins.next().is_some() { std::hint::spin_loop() } else { vm().threads.reported.wait(None) }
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
            if thread.state.requests.swap(FENCE, Ordering::SeqCst) & ASLEEP != 0 {
                let _ = futex::wake(&thread.state.requests, futex::Flags::PRIVATE, 1);
            }
        }
        result
    }
}
