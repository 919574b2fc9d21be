//! The context that runtime code runs in: a running thread, and a scope of handles.

use std::marker::PhantomData;

use crate::{Handle, Thread, Throws};

/// Proof that this thread is running, so that no collection is. Whatever may reach a safepoint takes `&mut Cx`.
///
/// The handles made through a `Cx<'s>` are released when it is dropped.
pub struct Cx<'s> {
    thread: &'static Thread,
    first_handle: usize,
    scope: PhantomData<(&'s (), *const ())>,
}

impl<'s> Cx<'s> {
    /// # Safety
    /// `thread` is the calling thread and is running; no other `Cx` of it is used until this one is dropped; and its
    /// handles are not used after that.
    #[inline]
    pub unsafe fn new(thread: &'static Thread) -> Self {
        Self { thread, first_handle: thread.handles.mark(), scope: PhantomData }
    }

    #[inline]
    pub fn thread(&self) -> &'static Thread {
        self.thread
    }

    /// An inner scope, for loops and other work whose handles should not pile up.
    #[inline]
    pub fn scope(&mut self) -> Cx<'_> {
        // SAFETY: `self` stays borrowed for as long as the inner scope's handles can be named.
        unsafe { Cx::new(self.thread) }
    }

    /// Runs `work` in an inner scope, and keeps only its result.
    pub fn escape(
        &mut self,
        work: impl for<'i> FnOnce(&mut Cx<'i>) -> Throws<Option<Handle<'i>>>,
    ) -> Throws<Option<Handle<'s>>> {
        let object = {
            let inner = &mut self.scope();
            let result = work(inner)?;
            inner.raw(result)
        };
        // SAFETY: no safepoint has passed since the reference was read.
        Ok(unsafe { self.handle(object) })
    }

    /// Runs `work`, which may block or run native code, while other threads are free to collect.
    #[inline]
    pub fn blocked<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.thread.leave();
        let result = work();
        self.thread.resume();
        result
    }

    /// A safepoint: waits here if the world is being stopped, or a debugger suspends the thread.
    #[inline]
    pub fn poll(&mut self) {
        if self.thread.is_asked_to_stop() {
            self.blocked(|| ());
            self.obey_suspension();
        }
    }
}

impl Drop for Cx<'_> {
    #[inline]
    fn drop(&mut self) {
        self.thread.handles.release(self.first_handle);
    }
}
