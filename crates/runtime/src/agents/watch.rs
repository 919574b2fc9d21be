//! What a debugger has asked of one thread: to report each step or call, to stay suspended, or to throw.
//!
//! Such a thread is *followed*: it is interpreted, through a dispatch table whose every entry calls the runtime first.
//! A thread is never suspended at an arbitrary point of the runtime, where it may hold a lock that all threads need. It
//! goes on to its next poll, its next instruction or its return from native code, and waits there.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

use dewar_layout::thread::FOLLOWED_DISPATCH;
use dewar_layout::{Ref, RefSlot};

use super::{Kinds, kind};
use crate::frames::{self, Frame};
use crate::threads::event::Event;
use crate::{Cx, Handle, Thread, Throws, throw};

const FOLLOWED: Kinds = kind::STEP | kind::ENTRY | kind::EXIT;

#[derive(Default)]
pub struct Watch {
    kinds: AtomicU64,
    is_suspended: AtomicBool,
    resumed: Event,
    /// It has touched a part of a mapped file that is gone, and has yet to throw.
    has_faulted: AtomicBool,
    /// What `Thread.stop` wants it to throw.
    pub(crate) exception: RefSlot,
    /// The next instruction is the first of its method.
    pub has_entered: Cell<bool>,
    /// The Java code that runs is the VM's own way of linking an instruction, which a step passes over.
    pub hides_steps: Cell<bool>,
}

impl Watch {
    #[inline]
    pub fn wanted(&self) -> Kinds {
        self.kinds.load(Relaxed)
    }

    #[inline]
    pub fn wants(&self, kinds: Kinds) -> bool {
        self.wanted() & kinds != 0
    }

    #[inline]
    pub fn is_suspended(&self) -> bool {
        self.is_suspended.load(SeqCst)
    }

    #[inline]
    pub fn has_faulted(&self) -> bool {
        self.has_faulted.load(Relaxed)
    }

    /// The calling thread, whose watch this is, is not running.
    pub fn await_resumption(&self) {
        while self.is_suspended() {
            self.resumed.wait(None);
        }
    }
}

/// The thread is stopped, or the caller, for all of these.
impl Thread {
    #[inline]
    pub fn is_followed(&self) -> bool {
        self.header.dispatch.load(Relaxed) != 0
    }

    /// Chooses the dispatch table, and sends the compiled ones among the newest `depth` frames to the interpreter.
    fn follow(&self, depth: usize) {
        let must_throw = self.watch.has_faulted() || !self.watch.exception.get().is_null();
        let is_followed = self.watch.wants(FOLLOWED) || self.watch.is_suspended() || must_throw;
        self.header.dispatch.store(if is_followed { FOLLOWED_DISPATCH } else { 0 }, Relaxed);
        for frame in frames::physical(self).take(depth) {
            if let Frame::Compiled(frame) = frame {
                frame.divert();
            }
        }
    }

    /// Says which kinds of events some agent wants of this thread.
    pub fn set_wanted(&self, kinds: Kinds) {
        let added = kinds & !self.watch.kinds.swap(kinds, Relaxed);
        self.follow(if added & FOLLOWED == 0 { 0 } else { usize::MAX });
    }

    /// Suspends or resumes the thread. Returns whether that changed anything.
    pub fn set_suspended(&self, is_suspended: bool) -> bool {
        let has_changed = self.watch.is_suspended.swap(is_suspended, SeqCst) != is_suspended;
        self.follow(is_suspended.into());
        self.watch.resumed.grant();
        has_changed
    }

    /// Has the thread throw at its next instruction, or at its return from native code.
    pub fn send_exception(&self, cx: &Cx, exception: Handle) {
        self.watch.exception.set(cx.raw(exception));
        self.follow(1);
    }

    /// As [`Self::send_exception`] with an `InternalError`, for a signal handler on this very thread. Compiled code learns of it
    /// at its next poll.
    pub fn note_fault(&self) {
        self.watch.has_faulted.store(true, Relaxed);
        self.header.dispatch.store(FOLLOWED_DISPATCH, Relaxed);
        self.header.stack_limit.store(usize::MAX, SeqCst);
    }

    fn forget_fault(&self) {
        self.watch.has_faulted.store(false, Relaxed);
        self.lower_stack_limit();
        self.follow(0);
    }
}

impl Cx<'_> {
    /// As [`Self::obey_suspension`], and then throws what the thread has been sent.
    pub fn obey_watch(&mut self) -> Throws<()> {
        self.obey_suspension();
        let thread = self.thread();
        if thread.watch.has_faulted() {
            thread.forget_fault();
            return Err(throw!(self, InternalError, "a fault occurred in an unsafe memory access operation"));
        }
        let Some(exception) = self.load(&thread.watch.exception) else { return Ok(()) };
        thread.watch.exception.set(Ref::NULL);
        thread.follow(0);
        Err(self.throw(exception))
    }

    /// Waits here for as long as the thread is suspended.
    #[inline]
    pub fn obey_suspension(&mut self) {
        let watch = &self.thread().watch;
        while watch.is_suspended() {
            self.blocked(|| watch.await_resumption());
        }
    }
}
