//! What tools outside the process use: the counter file, the attach socket, diagnostic commands and the profiler.
//!
//! None of it exists in a short run. The signal dispatcher, which is idle anyway, starts to publish counters after
//! [`PERIOD`], and the socket is made when a tool asks for it.

pub mod agent;
pub mod attach;
pub mod commands;
pub mod counters;
pub mod explain;
mod memory;
pub mod profiler;

use std::sync::Once;
use std::time::Duration;

use dewar_runtime::threads::java;
use dewar_runtime::{Cx, Ref, Thread, Throws, vm};

pub use self::memory::module_name;
use crate::jni::invocation;

/// How long a run lasts before it publishes its counters, and how often it then refreshes them. HotSpot's is the same.
pub const PERIOD: Duration = Duration::from_millis(50);

/// Starts what the options ask for. The JDK has booted.
pub fn start(cx: &mut Cx) -> Throws<()> {
    let flags = &vm().options.flags;
    // Without SIGQUIT, no tool could ask.
    if flags.start_attach_listener || flags.reduce_signal_usage {
        attach::listen();
    }
    profiler::start_if_asked(cx)?;
    agent::start_if_asked(cx)
}

/// Gives whether it wants to be called again after [`PERIOD`].
pub fn tick() -> bool {
    static FIRST: Once = Once::new();
    if !invocation::is_created() {
        return true;
    }
    FIRST.call_once(attach::remove_stale_socket);
    counters::publish()
}

pub fn before_halt(cx: &mut Cx) {
    profiler::write_if_asked(cx);
    explain::save();
}

/// Has the files removed however the process exits. Few of the ways pass through the VM.
fn remove_files_at_exit() {
    extern "C" fn remove() {
        counters::withdraw();
        attach::withdraw();
    }
    static ONCE: Once = Once::new();
    // SAFETY: the VM's library is never unloaded.
    ONCE.call_once(|| _ = unsafe { libc::atexit(remove) });
}

/// Gives a thread from [`spawn`] its `java.lang.Thread`, unless it has one. False if the heap is too full for that, in which
/// case it must run no Java code.
pub fn may_run_java(cx: &mut Cx) -> bool {
    let record = cx.thread();
    if record.object.get().is_null() {
        let current = std::thread::current();
        if crate::lang::thread::attach_object(cx, current.name().map(str::as_bytes), None, true).is_err() {
            cx.clear_exception();
            cx.load(&record.object).inspect(|&object| java::set_record(cx, object, None));
            record.object.set(Ref::NULL);
            return false;
        }
        crate::jvmti::thread_started(cx);
    }
    true
}

/// Starts a daemon thread of the VM's own.
pub fn spawn(name: &'static str, work: impl FnOnce(&'static Thread) + Send + 'static) -> std::io::Result<()> {
    let run = move || {
        let thread = Thread::attach();
        thread.jni_functions.set(crate::jni::table());
        thread.jni_first_local.set(0);
        thread.enter(may_run_java);
        work(thread);
        invocation::detach();
    };
    std::thread::Builder::new().name(name.into()).stack_size(crate::lang::thread::stack_size(0)).spawn(run).map(drop)
}
