//! Signals for `jdk.internal.misc.Signal`, and the thread dump on SIGQUIT.
//!
//! A handler only counts the signal and wakes the dispatcher, a thread that attaches to the VM at its first signal. In
//! between, it keeps the tools' counters fresh.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use dewar_options::VmOptions;
use dewar_runtime::{Cx, Throws, args, exceptions, method, vm};
use rustix::thread::futex;

use super::crash::FAULTS;
use crate::jni::invocation;
use crate::management::thread_dump;
use crate::tools::{self, attach};

/// What the JDK passes for "the handler that calls Java", beside `SIG_DFL` and `SIG_IGN`.
const JAVA_HANDLER: usize = 2;
const REFUSED: usize = usize::MAX;

const DISPATCHER_STACK: usize = 512 << 10;

static PENDING: [AtomicU32; 65] = [const { AtomicU32::new(0) }; _];
static ARRIVALS: AtomicU32 = AtomicU32::new(0);

macro_rules! names {
    ($($signal:ident)*) => { [$((stringify!($signal), libc::$signal)),*] };
}

const NAMES: [(&str, c_int); 33] = names!(
    SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGIOT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM SIGTERM
    SIGSTKFLT SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH SIGIO SIGPOLL
    SIGPWR SIGSYS
);

pub fn name(signal: c_int) -> &'static str {
    NAMES.iter().find(|(_, number)| *number == signal).map_or("an unknown signal", |(name, _)| name)
}

extern "C" fn note(signal: c_int) {
    PENDING[signal as usize].fetch_add(1, SeqCst);
    ARRIVALS.fetch_add(1, SeqCst);
    let _ = futex::wake(&ARRIVALS, futex::Flags::PRIVATE, 1);
}

/// Unlike `SIG_IGN`, this is not passed on to child processes.
extern "C" fn ignore(_: c_int) {}

/// Sets a signal's handler, if one is given, and returns the one before; None if the signal cannot be handled.
pub fn swap_handler(signal: c_int, handler: Option<usize>, flags: c_int) -> Option<usize> {
    // SAFETY: all zeroes are a `sigaction`, and callers give a handler of the type that `flags` asks for.
    unsafe {
        let [mut new, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
        (new.sa_sigaction, new.sa_flags) = (handler.unwrap_or_default(), flags | libc::SA_RESTART);
        let new = if handler.is_some() { &raw const new } else { std::ptr::null() };
        (libc::sigaction(signal, new, &mut old) == 0).then_some(old.sa_sigaction)
    }
}

/// A thread inherits its creator's mask, even across `exec`. A fault whose signal is blocked ends the process.
pub fn unblock(signals: &[c_int]) {
    // SAFETY: all zeroes are an empty set, and the calls touch nothing else.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
}

pub fn install(options: &VmOptions) {
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        swap_handler(signal, Some(ignore as *const () as usize), 0);
    }
    if !options.flags.reduce_signal_usage {
        swap_handler(libc::SIGQUIT, Some(note as *const () as usize), 0);
    }
    let requests = [libc::SIGQUIT, libc::SIGHUP, libc::SIGINT, libc::SIGTERM];
    unblock(&[&FAULTS[..], if options.flags.reduce_signal_usage { &[][..] } else { &requests }].concat());
}

/// For an embedder, which has no thread to spare.
pub fn start_dispatcher() {
    let builder = std::thread::Builder::new().name("Signal Dispatcher".into()).stack_size(DISPATCHER_STACK);
    if let Err(error) = builder.spawn(dispatch) {
        eprintln!("Dewar warning: signals will not reach their handlers: {error}");
    }
}

pub fn dispatch() -> ! {
    let mut thread = None;
    let mut seen = 0u32;
    let mut period = futex::Timespec::try_from(tools::PERIOD).ok();
    loop {
        while ARRIVALS.load(SeqCst) == seen {
            if futex::wait(&ARRIVALS, futex::Flags::PRIVATE, seen, period.as_ref()) == Err(rustix::io::Errno::TIMEDOUT)
            {
                period = period.filter(|_| tools::tick());
            }
        }
        seen = seen.wrapping_add(1);
        invocation::await_creation();
        let signal =
            PENDING.iter().position(|count| count.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok());
        if signal == Some(libc::SIGQUIT as usize) && attach::is_requested() {
            attach::listen();
            continue;
        }
        thread = thread.or_else(|| invocation::attach(Some(b"Signal Dispatcher"), std::ptr::null(), true));
        let Some((thread, signal)) = thread.zip(signal) else { continue };
        thread.enter(|cx| {
            if let Some(exception) = deliver(cx, signal as c_int).err().and_then(|_| cx.take_exception()) {
                let (exception, signal) = (exceptions::describe(cx, exception), name(signal as c_int));
                eprintln!("Dewar warning: {exception} occurred while dispatching {signal} to its handler");
            }
        });
    }
}

fn deliver(cx: &mut Cx, signal: c_int) -> Throws<()> {
    if signal == libc::SIGQUIT {
        let text = thread_dump::text(cx, false);
        super::print(format_args!("{text}"));
        crate::jvmti::dump_requested(cx);
        return Ok(());
    }
    let dispatch = method!(cx, "jdk/internal/misc/Signal", "dispatch", "(I)V")?;
    cx.call(dispatch, args![signal]).map(drop)
}

natives!(
    #[export(JVM_DumpAllStacks)]
    fn dump_all_stacks(cx: &mut Cx) -> Throws<()> {
        deliver(cx, libc::SIGQUIT)
    }
);

fn is_for_shutdown(signal: c_int) -> bool {
    matches!(signal, libc::SIGHUP | libc::SIGINT | libc::SIGTERM)
}

/// A process that was started with a signal ignored, as by `nohup`, keeps ignoring it.
fn stays_ignored(signal: c_int) -> bool {
    is_for_shutdown(signal) && swap_handler(signal, None, 0) == Some(libc::SIG_IGN)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindSignal(name: *const c_char) -> c_int {
    // SAFETY: the JDK gives a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    NAMES.iter().find(|(other, _)| other.as_bytes()[3..] == *name).map_or(-1, |(_, number)| *number)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RegisterSignal(signal: c_int, handler: usize) -> usize {
    let reserved = matches!(signal, libc::SIGSEGV | libc::SIGFPE | libc::SIGILL | libc::SIGQUIT);
    if reserved || (is_for_shutdown(signal) && vm().options.flags.reduce_signal_usage) {
        return REFUSED;
    }
    if stays_ignored(signal) {
        return libc::SIG_IGN;
    }
    let note = note as *const () as usize;
    match swap_handler(signal, Some(if handler == JAVA_HANDLER { note } else { handler }), 0) {
        Some(old) if old == note => JAVA_HANDLER,
        old => old.unwrap_or(REFUSED),
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RaiseSignal(signal: c_int) -> bool {
    let refused = stays_ignored(signal) || (is_for_shutdown(signal) && vm().options.flags.reduce_signal_usage);
    // SAFETY: raising a signal breaks no invariant.
    !refused && unsafe { libc::raise(signal) } == 0
}
