//! A memory fence that one thread executes on behalf of all, through `membarrier(2)`.
//!
//! The process must register first, and that waits for the kernel's next grace period, ten milliseconds or more. So it is
//! done on a thread of its own, and only once the fences that it would have spared have cost about as much.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use rustix::thread::{MembarrierCommand, membarrier};

/// How often the barrier is wanted before the process registers.
const PATIENCE: u32 = 200;

static WISHES: AtomicU32 = AtomicU32::new(0);
static IS_READY: AtomicBool = AtomicBool::new(false);

fn register() {
    let commands = [MembarrierCommand::RegisterPrivateExpedited, MembarrierCommand::PrivateExpedited];
    IS_READY.store(commands.into_iter().all(|command| membarrier(command).is_ok()), SeqCst);
}

/// Whether [`fence_all`] is cheap. If the system refuses, it never becomes so.
pub fn wish() -> bool {
    let is_ready = IS_READY.load(SeqCst);
    if !is_ready
        && WISHES.fetch_update(SeqCst, SeqCst, |count| (count <= PATIENCE).then_some(count + 1)) == Ok(PATIENCE)
    {
        // Without it, threads go on fencing for themselves.
        let _ = std::thread::Builder::new().name("Barrier".into()).spawn(register);
    }
    is_ready
}

/// Returns once every thread has passed a point at which its earlier stores were visible to all.
pub fn fence_all() {
    /// Longer than any tick of the scheduler, whose interrupt empties a processor's buffer of stores.
    const DRAINED: Duration = Duration::from_millis(20);
    // A filter of system calls may have been added since the process registered.
    if membarrier(MembarrierCommand::PrivateExpedited).is_err() {
        IS_READY.store(false, SeqCst);
        std::thread::sleep(DRAINED);
    }
}
