//! Freeing compiled code, while the world is stopped.
//!
//! Code that has a frame, even a frozen one, stays, and keeps all that it mentions. Other code goes if it can no longer be entered, if a loader
//! that it mentions dies, or if the cache is full and it is among the oldest.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::{Installed, dependencies, space};
use crate::classes::link::lock_hierarchy;
use crate::classes::unload;
use crate::frames::{self, Frame};
use crate::{Cx, Thread};

/// Oldest first.
pub(super) static ALL: Mutex<Vec<&'static Installed>> = Mutex::new(Vec::new());

/// All code, which lasts until the next safepoint.
pub fn all(_: &Cx) -> Vec<&'static Installed> {
    ALL.lock().clone()
}

/// All code, by what is to become of it.
#[derive(Default)]
pub(crate) struct Census {
    pub running: Vec<&'static Installed>,
    /// It has no frame, but may get one.
    pub idle: Vec<&'static Installed>,
    pub dead: Vec<&'static Installed>,
}

impl Census {
    /// `threads` are all that there are, and are stopped.
    pub fn take(threads: &[&'static Thread]) -> Self {
        let frames = threads.iter().flat_map(|thread| frames::physical(thread));
        let start = |frame| if let Frame::Compiled(frame) = frame { Some(frame.code.start) } else { None };
        let running: FxHashSet<_> = frames.filter_map(start).collect();
        let mut census = Self::default();
        for &code in ALL.lock().iter() {
            match code.method().state().tiers.history().code.contains(&code) {
                _ if running.contains(&code.start) || code.keeper.is_alive() => census.running.push(code),
                true => census.idle.push(code),
                false => census.dead.push(code),
            }
        }
        census
    }
}

/// # Safety
/// The world is stopped, no compilation is under way, and none of the code has a frame.
pub(crate) unsafe fn free(all: &[&'static Installed]) {
    if all.is_empty() {
        return;
    }
    let starts: FxHashSet<_> = all.iter().map(|code| code.start).collect();
    let is_freed = |code: &Installed| starts.contains(&code.start);
    ALL.lock().retain(|code| !is_freed(code));
    dependencies::forget(is_freed);
    for &code in all {
        code.method().state().tiers.history().evict(code);
        code.own_roots.iter().for_each(|root| root.release());
        space::free_code(code.start, code.size);
        // SAFETY: the caller's promise, and every list that had the code has just dropped it.
        unsafe { code.unregister() };
    }
}

/// Frees code until at most half of the cache is in use. What is still hot is compiled again.
pub fn make_room(cx: &mut Cx) {
    let Some(_turn) = unload::await_turn(cx) else { return };
    let _hierarchy = lock_hierarchy(cx);
    cx.stop_the_world(|_, threads| {
        let Census { mut idle, mut dead, .. } = Census::take(threads);
        let freed: usize = dead.iter().map(|code| space::room_for(code.size)).sum();
        let mut excess = (space::code_used() - freed).saturating_sub(space::code_limit() / 2);
        // Code that better code has superseded is needed only if that fails.
        idle.sort_by_cached_key(|&code| code.method().state().tiers.history().best(code.osr) == Some(code));
        for code in idle {
            if excess == 0 {
                break;
            }
            excess = excess.saturating_sub(space::room_for(code.size));
            dead.push(code);
        }
        // SAFETY: this thread has its turn, and the census has left out the code with frames.
        unsafe { free(&dead) };
    });
}
