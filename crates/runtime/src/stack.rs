//! A stack as a dump shows it: its methods, and the monitors that each holds.

use dewar_layout::code_info::{Location, SiteKind};
use dewar_layout::thread::LockEntry;

use crate::frames::{self, Activation, Frame, Frames};
use crate::{Cx, Handle, Thread};

#[derive(Default)]
pub struct Stack<'s> {
    /// Newest first, hidden ones included.
    pub frames: Vec<Activation>,
    /// Innermost first, each with the index of its frame. Monitors that the compiler has elided are missing.
    pub monitors: Vec<(usize, Handle<'s>)>,
}

impl<'s> Stack<'s> {
    /// That of the virtual thread that `thread` carries, or else its own. It is stopped, or the caller.
    pub fn current(cx: &Cx<'s>, thread: &Thread) -> Self {
        Self::of_thread(cx, thread, frames::own(thread), thread.lock_count())
    }

    /// That of the platform thread, whatever it carries.
    pub fn of_carrier(cx: &Cx<'s>, thread: &Thread) -> Self {
        let locks = if thread.is_carrying() { thread.mount.get().outer_locks } else { thread.lock_count() };
        Self::of_thread(cx, thread, frames::of_carrier(thread), locks)
    }

    fn of_thread(cx: &Cx<'s>, thread: &Thread, frames: Frames, locks: usize) -> Self {
        let locks = thread.with_locks(|stack, _| stack[..locks].iter().filter_map(|it| cx.load(&it.object)).collect());
        Self::new(cx, frames, locks, 0, !thread.blocked_on.get().is_null())
    }

    /// `locks` is the lock stack, less its first `outer_locks` entries.
    pub(crate) fn new(
        cx: &Cx,
        frames: Frames,
        mut locks: Vec<Handle<'s>>,
        outer_locks: usize,
        is_blocked: bool,
    ) -> Self {
        let mut stack = Self::default();
        for frame in frames {
            let mut counts = match frame {
                Frame::Interpreted(frame) if frame.bci().is_some() && frame.method().uses_monitors() => {
                    vec![(outer_locks + locks.len()).saturating_sub(frame.lock_depth() / size_of::<LockEntry>())]
                }
                Frame::Interpreted(frame) => {
                    vec![usize::from(frame.method().runs_natively() && frame.method().uses_monitors())]
                }
                Frame::Compiled(frame) => {
                    let taken =
                        |locks: &[Location]| locks.iter().filter(|it| !matches!(it, Location::Virtual(_))).count();
                    frame.code.info.frames(frame.site).1.iter().map(|info| taken(&info.locks)).collect()
                }
            };
            // Compiled code lists a monitor that it is still waiting for.
            if is_blocked
                && stack.frames.is_empty()
                && matches!(frame, Frame::Compiled(it) if it.site.kind == SiteKind::Helper)
            {
                counts[0] = counts[0].saturating_sub(1);
            }
            for (activation, count) in frame.activations().zip(counts) {
                let held = locks.drain(locks.len().saturating_sub(count)..).rev();
                stack.monitors.extend(held.map(|object| (stack.frames.len(), object)));
                stack.frames.push(activation);
            }
        }
        crate::classes::unload::keep_loaded(cx, &stack.frames);
        stack
    }

    /// Leaves out frames. Their monitors go to the callers that stay.
    pub fn retain(&mut self, is_shown: impl Fn(&Activation) -> bool) {
        for (index, _) in &mut self.monitors {
            *index = self.frames[..*index].iter().filter(|frame| is_shown(frame)).count();
        }
        self.frames.retain(is_shown);
    }
}
