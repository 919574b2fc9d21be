//! A permit that one thread waits for and any thread grants.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use rustix::thread::futex;

const NONE: u32 = 0;
const GRANTED: u32 = 1;
const AWAITED: u32 = 2;

#[derive(Default)]
pub struct Event(AtomicU32);

impl Event {
    /// Takes the permit if it is there.
    pub fn try_take(&self) -> bool {
        self.0.swap(NONE, Ordering::SeqCst) == GRANTED
    }

    /// Waits for the permit, or until `deadline`, and takes it.
    pub fn wait(&self, deadline: Option<Instant>) {
        while self.0.compare_exchange(NONE, AWAITED, Ordering::SeqCst, Ordering::SeqCst) != Err(GRANTED) {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_some_and(|left| left.is_zero()) {
                break;
            }
            let timeout = left.and_then(|left| futex::Timespec::try_from(left).ok());
            // Whatever ended the wait, the loop looks again.
            let _ = futex::wait(&self.0, futex::Flags::PRIVATE, AWAITED, timeout.as_ref());
        }
        self.try_take();
    }

    pub fn grant(&self) {
        if self.0.swap(GRANTED, Ordering::SeqCst) == AWAITED {
            let _ = futex::wake(&self.0, futex::Flags::PRIVATE, 1);
        }
    }
}
