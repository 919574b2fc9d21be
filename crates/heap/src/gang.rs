//! Spreads one phase of a collection over the processors.
//!
//! A phase starts on the calling thread alone and without atomic instructions, and most end that way. Helpers are started
//! one at a time for as long as the work lasts, so their number follows the work and none exists between collections.
//! Each worker keeps its work private, and gives half of it away when it sees that another has run out: a work-stealing
//! deque would put a fence in every step.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

/// Starting and joining a helper costs as much as several rounds, so a phase runs this many alone.
const SOLO_ROUNDS: usize = 32;
const ROUNDS_PER_HELPER: usize = 4;
pub const MOST_WORKERS: usize = 64;
const HELPER_STACK: usize = 256 << 10;

/// How many objects a worker should handle in one round: some tens of microseconds.
pub const ROUND: usize = 1024;

pub trait Worker: Send + Sized {
    type Packet: Send;

    /// Does a round of work, and tells whether any may be left. Other workers run meanwhile only if `SHARED`.
    fn round<const SHARED: bool>(&mut self) -> bool;
    /// A worker for the same phase, with no work yet.
    fn fork(&mut self) -> Self;
    /// Takes over what a helper has found.
    fn join(&mut self, helper: Self);
    /// Gives up part of the work, if there is enough.
    fn split(&mut self) -> Option<Self::Packet>;
    fn accept(&mut self, packet: Self::Packet);
}

/// The most threads that a phase may use.
#[derive(Clone, Copy, Debug)]
pub struct Gang(pub Option<usize>);

impl Gang {
    pub const SOLO: Self = Self(Some(1));

    pub fn size(self) -> usize {
        static PROCESSORS: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
        self.0.unwrap_or_else(|| *PROCESSORS).clamp(1, MOST_WORKERS)
    }

    /// Returns when all of `leader`'s work is done, and all that it leads to.
    pub fn run<W: Worker>(self, leader: &mut W) {
        if !(0..SOLO_ROUNDS).all(|_| leader.round::<false>()) {
            return;
        }
        let most_helpers = self.size() - 1;
        if most_helpers == 0 {
            while leader.round::<false>() {}
            return;
        }
        let pool = &Pool::new();
        thread::scope(|scope| {
            let (mut helpers, mut rounds) = (Vec::new(), 0);
            pool.work(leader, |leader| {
                if helpers.len() < most_helpers && rounds % ROUNDS_PER_HELPER == 0 {
                    let mut helper = leader.fork();
                    let builder = thread::Builder::new().name("GC helper".into()).stack_size(HELPER_STACK);
                    // A process that is out of threads collects with those that it has.
                    helpers.push(builder.spawn_scoped(scope, move || {
                        pool.work(&mut helper, |_| ());
                        helper
                    }));
                }
                rounds += 1;
            });
            for helper in helpers.into_iter().flatten() {
                leader.join(helper.join().expect("a collector thread panicked"));
            }
        });
    }
}

struct Pool<P> {
    /// How many workers wait for a packet that is not there yet.
    hungry: AtomicUsize,
    state: Mutex<PoolState<P>>,
    changed: Condvar,
}

struct PoolState<P> {
    packets: Vec<P>,
    busy: usize,
    waiting: usize,
}

impl<P> Pool<P> {
    fn new() -> Self {
        let state = Mutex::new(PoolState { packets: Vec::new(), busy: 0, waiting: 0 });
        Self { hungry: AtomicUsize::new(0), state, changed: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, PoolState<P>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note_hunger(&self, state: &PoolState<P>) {
        self.hungry.store(state.waiting.saturating_sub(state.packets.len()), Relaxed);
    }

    /// `recruit` is called before each round in which no worker is idle.
    fn work<W: Worker<Packet = P>>(&self, worker: &mut W, mut recruit: impl FnMut(&mut W)) {
        self.lock().busy += 1;
        loop {
            if self.hungry.load(Relaxed) == 0 {
                recruit(worker);
            } else if let Some(packet) = worker.split() {
                let mut state = self.lock();
                state.packets.push(packet);
                self.note_hunger(&state);
                self.changed.notify_one();
            }
            if !worker.round::<true>() {
                let Some(packet) = self.wait() else { return };
                worker.accept(packet);
            }
        }
    }

    /// None once every worker has run out.
    fn wait(&self) -> Option<P> {
        let mut state = self.lock();
        state.busy -= 1;
        state.waiting += 1;
        self.note_hunger(&state);
        let idle = |state: &mut PoolState<P>| state.packets.is_empty() && state.busy > 0;
        let mut state = self.changed.wait_while(state, idle).unwrap_or_else(PoisonError::into_inner);
        let packet = state.packets.pop();
        state.waiting -= 1;
        self.note_hunger(&state);
        match packet {
            Some(_) => state.busy += 1,
            None => self.changed.notify_all(),
        }
        packet
    }
}

/// What a tracing worker has still to do: single items, and the parts of long arrays.
pub struct Backlog<T> {
    pub stack: Vec<T>,
    pub arrays: Vec<crate::object::Slots>,
}

impl<T> Backlog<T> {
    pub fn new() -> Self {
        Self { stack: Vec::with_capacity(ROUND), arrays: Vec::new() }
    }

    /// Gives up half of an array, or else the older half of the stack, which leads to the larger parts of a tree.
    pub fn split(&mut self) -> Option<Self> {
        if let Some(half) = self.arrays.first_mut().and_then(|slots| slots.halve()) {
            return Some(Self { stack: Vec::new(), arrays: vec![half] });
        }
        let (items, arrays) = (self.stack.len() / 2, self.arrays.len() / 2);
        (items + arrays > 0)
            .then(|| Self { stack: self.stack.drain(..items).collect(), arrays: self.arrays.drain(..arrays).collect() })
    }

    pub fn accept(&mut self, other: Self) {
        self.stack.extend(other.stack);
        self.arrays.extend(other.arrays);
    }
}
