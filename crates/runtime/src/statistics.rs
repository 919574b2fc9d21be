//! What the runtime counts only for those who watch it.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use dewar_heap::Outcome;
use parking_lot::Mutex;

use crate::threads::java::Status;

/// How often a thread has blocked on entering a monitor, and how often it has waited, parked or slept.
#[derive(Default)]
pub struct Waits([AtomicU64; 2]);

impl Waits {
    pub(crate) fn count(&self, old: Status, new: Status) {
        if new != old && new != Status::RUNNABLE {
            self.0[usize::from(new != Status::BLOCKED)].fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn reset(&self) {
        self.0.iter().for_each(|count| count.store(0, Relaxed));
    }

    pub fn blocked_and_waited(&self) -> [i64; 2] {
        self.0.each_ref().map(|count| count.load(Relaxed) as i64)
    }
}

/// The nanoseconds spent on defining classes.
pub static DEFINING_TIME: AtomicU64 = AtomicU64::new(0);

/// The bytes of metadata that unloading has freed.
pub static UNLOADED_BYTES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_DEFINING: Cell<bool> = const { Cell::new(false) };
}

/// Adds to [`DEFINING_TIME`] when it is dropped.
pub(crate) struct Defining(Instant);

impl Defining {
    /// None while the class's subclass is being timed.
    pub fn start() -> Option<Self> {
        (!IS_DEFINING.replace(true)).then(|| Self(Instant::now()))
    }
}

impl Drop for Defining {
    fn drop(&mut self) {
        IS_DEFINING.set(false);
        DEFINING_TIME.fetch_add(self.0.elapsed().as_nanos() as u64, Relaxed);
    }
}

/// The collector's pauses, with the time that it takes to stop the threads.
#[derive(Clone)]
pub struct Pauses {
    /// Empty before the first.
    pub last_cause: String,
    pub last: Duration,
    pub longest: Duration,
}

pub static PAUSES: Mutex<Pauses> =
    Mutex::new(Pauses { last_cause: String::new(), last: Duration::ZERO, longest: Duration::ZERO });

/// Called with the cause after each collection, and before the next. It must not reach a safepoint.
pub static ON_COLLECTION: OnceLock<fn(&Outcome, &str)> = OnceLock::new();

pub(crate) fn collected(outcome: &Outcome, cause: &str, pause: Duration) {
    {
        let mut pauses = PAUSES.lock();
        cause.clone_into(&mut pauses.last_cause);
        (pauses.last, pauses.longest) = (pause, pauses.longest.max(pause));
    }
    ON_COLLECTION.get().inspect(|listener| listener(outcome, cause));
}
