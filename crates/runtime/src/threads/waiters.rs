//! The threads that wait for or on monitors, in a global table under each object's identity hash.

use std::collections::VecDeque;

use dewar_layout::Ref;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Cx, Handle, Root, Thread, continuations};

pub enum Waiter {
    /// A platform thread, or a pinned virtual thread's carrier.
    Platform(&'static Thread),
    /// A `VirtualThread` that has left its carrier.
    Virtual(Root),
}

impl Waiter {
    /// Objects with the same hash share their lists.
    fn awaits(&self, cx: &Cx, object: Ref) -> bool {
        object
            == match self {
                Self::Platform(thread) => thread.blocked_on.get(),
                Self::Virtual(root) => cx.raw(root.get(cx).and_then(|it| continuations::monitor_awaited_by(cx, it))),
            }
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if let Self::Virtual(root) = self {
            root.release();
        }
    }
}

#[derive(Default)]
struct Lists {
    /// In `Object.wait`, and not yet notified.
    waiting: VecDeque<Waiter>,
    /// Waiting to enter: platform threads, and virtual ones.
    entering: [VecDeque<Waiter>; 2],
}

type Shard = FxHashMap<u32, Lists>;

/// A shard's lock is held only by running threads, and never across a safepoint.
static SHARDS: [Mutex<Shard>; 256] = [const { Mutex::new(Shard::with_hasher(FxBuildHasher)) }; _];

/// The waiters of one object, locked.
pub struct Queue {
    shard: MutexGuard<'static, Shard>,
    hash: u32,
    object: Ref,
}

impl Queue {
    pub fn of(cx: &Cx, object: Handle) -> Self {
        let hash = object.identity_hash(cx);
        Self { shard: SHARDS[hash as usize % SHARDS.len()].lock(), hash, object: cx.raw(object) }
    }

    pub fn wait(&mut self, waiter: Waiter) {
        push(&mut self.shard.entry(self.hash).or_default().waiting, waiter);
    }

    pub fn enter(&mut self, waiter: Waiter) {
        let kind = usize::from(matches!(waiter, Waiter::Virtual(_)));
        push(&mut self.shard.entry(self.hash).or_default().entering[kind], waiter);
    }

    /// Takes the first such waiter out of the wait set.
    pub fn stop_waiting(&mut self, is_it: impl FnMut(&Waiter) -> bool) -> Option<Waiter> {
        take(&mut self.shard.get_mut(&self.hash)?.waiting, is_it)
    }

    pub fn take_longest_waiting(&mut self, cx: &Cx) -> Option<Waiter> {
        let object = self.object;
        self.stop_waiting(|waiter| waiter.awaits(cx, object))
    }

    /// The first platform thread and the first virtual thread that want to enter. One of them would not do: the virtual thread
    /// may need a carrier that is itself in the queue, and platform threads must not starve it.
    pub fn take_successors(&mut self, cx: &Cx) -> [Option<Waiter>; 2] {
        let Some(lists) = self.shard.get_mut(&self.hash) else { return [None, None] };
        lists.entering.each_mut().map(|list| take(list, |waiter| waiter.awaits(cx, self.object)))
    }
}

/// Most lists never have a second waiter, and there may be a million of them.
fn push(list: &mut VecDeque<Waiter>, waiter: Waiter) {
    list.reserve_exact(usize::from(list.capacity() == 0));
    list.push_back(waiter);
}

fn take(list: &mut VecDeque<Waiter>, is_it: impl FnMut(&Waiter) -> bool) -> Option<Waiter> {
    list.iter().position(is_it).and_then(|index| list.remove(index))
}

impl Drop for Queue {
    fn drop(&mut self) {
        let is_empty = |lists: &Lists| lists.waiting.is_empty() && lists.entering.iter().all(VecDeque::is_empty);
        if self.shard.get(&self.hash).is_some_and(is_empty) {
            self.shard.remove(&self.hash);
        }
    }
}
