//! Closing a shared arena, whose memory other threads may be using.

use dewar_layout::code_info::SiteKind;
use dewar_runtime::classes::method::hint;
use dewar_runtime::frames::{self, Frame};
use dewar_runtime::{Cx, Handle, Thread, Throws};

/// Whether a stopped thread is between the check that an arena is open and the access.
fn is_accessing(thread: &Thread) -> bool {
    /// How far below a scoped method a thread can be.
    const DEPTH: usize = 10;
    frames::activations(thread).take(DEPTH).any(|frame| frame.method.has(hint::SCOPED))
}

/// Compiled code may check once for a whole loop of accesses, though never across a call. The interpreter checks each.
fn check_again(thread: &Thread) {
    if let Some(Frame::Compiled(frame)) = frames::physical(thread).next()
        && frame.site.kind != SiteKind::Call
        && frame.code.methods.iter().any(|method| method.has(hint::SCOPED))
    {
        frame.divert();
    }
}

natives!(
    /// The session is already marked closed, so only accesses that have begun can still touch its memory. This waits until
    /// each thread has been seen outside any.
    #[native("jdk/internal/misc/ScopedMemoryAccess", "closeScope0", jdk = 21..25)]
    fn close_session(cx: &mut Cx, _: Handle, _: Handle) -> Throws<bool> {
        let mut suspects = cx.with_threads(|_, threads| threads.to_vec());
        loop {
            cx.with_threads(|cx, threads| {
                suspects.retain(|thread| threads.contains(thread));
                cx.with_stopped(&suspects.clone(), |_| {
                    suspects.iter().for_each(|thread| check_again(thread));
                    suspects.retain(|thread| is_accessing(thread));
                });
            });
            if suspects.is_empty() {
                return Ok(true);
            }
            cx.blocked(std::thread::yield_now);
        }
    }

    #[native("jdk/internal/misc/ScopedMemoryAccess", "closeScope0", jdk = ..21)]
    #[native("jdk/internal/misc/ScopedMemoryAccess", "closeScope0", jdk = 25..)]
    fn close_scope(cx: &mut Cx, this: Handle, scope: Handle, _: Handle) -> Throws<bool> {
        close_session(cx, this, scope)
    }
);
