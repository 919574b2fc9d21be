//! The report that ends a process with a broken invariant: a fault, a panic, or JNI's `FatalError`.
//!
//! It allocates and takes locks, which a signal handler should not. The process is lost anyway, so the most useful parts
//! come first, and a second fault or a hang ends it.

use std::backtrace::Backtrace;
use std::ffi::{c_int, c_void};
use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

use dewar_layout::space::CODE;
use dewar_runtime::{Thread, frames, try_vm};

use super::{signals, truncation};

pub const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
const PATIENCE_SECONDS: u32 = 20;
const MOST_FRAMES: usize = 100;

const REGISTERS: [&str; 17] = [
    "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp", "rip",
];

/// The thread that is writing the report.
static REPORTER: AtomicI32 = AtomicI32::new(0);

/// The handlers of [`FAULTS`] that an embedder had, which get the faults of its own code.
static EARLIER: OnceLock<[Option<usize>; FAULTS.len()]> = OnceLock::new();

pub fn remember_handlers() {
    let is_function = |handler: &usize| ![libc::SIG_DFL, libc::SIG_IGN].contains(handler);
    EARLIER.get_or_init(|| FAULTS.map(|signal| signals::swap_handler(signal, None, 0).filter(is_function)));
}

pub fn install() {
    std::panic::set_hook(Box::new(|panic| {
        if !dewar_engine::jit::survives_panic() {
            fatal(format_args!("Dewar {panic}"))
        }
    }));
    for signal in FAULTS {
        signals::swap_handler(signal, Some(on_fault as *const () as usize), libc::SA_SIGINFO | libc::SA_NODEFER);
    }
    // It is the VM's already, and already means trouble with a mapped file.
    dewar_store::lease_with(libc::SIGBUS);
}

/// If the fault is compiled code's null check, makes the thread go on as if that code had called its trap.
fn resume_after_null(address: usize, context: &mut libc::ucontext_t) -> bool {
    let registers = &mut context.uc_mcontext.gregs;
    let (pc, sp) = (libc::REG_RIP as usize, libc::REG_RSP as usize);
    let Some((return_address, stub)) = dewar_engine::jit::null_check(registers[pc] as usize, address) else {
        return false;
    };
    (registers[pc], registers[sp]) = (stub as i64, registers[sp] - 8);
    // SAFETY: the word is in the red zone of the thread's own stack, which compiled code does not use.
    unsafe { *(registers[sp] as *mut usize) = return_address };
    true
}

/// For native code that has replaced the VM's handler, and passes on what it does not know. Gives 1 if the signal is dealt with.
#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_handle_linux_signal(
    signal: c_int,
    info: Option<&libc::siginfo_t>,
    context: *mut c_void,
    must_abort: c_int,
) -> c_int {
    let fault = info.filter(|_| FAULTS.contains(&signal) && !context.is_null());
    // SAFETY: the caller passes on what the kernel gave it.
    unsafe {
        match fault {
            Some(info) if is_expected(signal, info, context) => 1,
            Some(info) if must_abort != 0 => report_fault(signal, info, context),
            _ => matches!(signal, libc::SIGPIPE | libc::SIGXFSZ).into(),
        }
    }
}

/// # Safety
/// The arguments are those of a handler of a fault.
unsafe fn is_expected(signal: c_int, info: &libc::siginfo_t, context: *mut c_void) -> bool {
    // SAFETY: the kernel gives a fault's address and the thread's context.
    let (address, context) = unsafe { (info.si_addr() as usize, &mut *context.cast()) };
    match signal {
        libc::SIGSEGV => resume_after_null(address, context),
        libc::SIGBUS if dewar_store::is_lease_broken(info) => truncation::stop_for_writer(),
        libc::SIGBUS => info.si_code == libc::BUS_ADRERR && truncation::resume(address, context),
        _ => false,
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: &libc::siginfo_t, context: *mut c_void) {
    type Handler = unsafe extern "C" fn(c_int, &libc::siginfo_t, *mut c_void);
    let is_in_vm = || Thread::current().is_some_and(|thread| !thread.is_away());
    let earlier = EARLIER.get().and_then(|all| all[FAULTS.iter().position(|&fault| fault == signal)?]);
    // SAFETY: the kernel has called this handler. One that takes only the signal ignores the other arguments.
    unsafe {
        match earlier {
            _ if is_expected(signal, info, context) => {}
            Some(handler) if !is_in_vm() => std::mem::transmute::<usize, Handler>(handler)(signal, info, context),
            _ => report_fault(signal, info, context),
        }
    }
}

/// # Safety
/// As for [`is_expected`].
unsafe fn report_fault(signal: c_int, info: &libc::siginfo_t, context: *mut c_void) -> ! {
    // SAFETY: the kernel gives a fault's address and the thread's context.
    let (address, registers) = unsafe { (info.si_addr(), (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs) };
    let [fp, sp, pc] =
        [libc::REG_RBP, libc::REG_RSP, libc::REG_RIP].map(|register| registers[register as usize] as usize);
    let interpreting = try_vm().is_some_and(|vm| vm.hooks.stubs.interpreter.contains(&pc));
    let place = match () {
        () if interpreting => "the interpreter",
        () if CODE.contains(pc) => "compiled code",
        () => "native code",
    };
    if let Some(anchor) = Thread::current().filter(|_| interpreting).map(|thread| &thread.header.anchor) {
        anchor.sp.set(sp);
        anchor.fp.set(fp);
    }
    let registers = fmt::from_fn(|f| {
        let mut values = REGISTERS.iter().zip(registers).enumerate();
        values.try_for_each(|(index, (name, value))| {
            write!(f, "{}{name:>4} {value:016x}", if index % 4 == 0 { "\n" } else { " " })
        })
    });
    fatal(format_args!("{} at address {address:p}, in {place} at {pc:#x}\n{registers}", signals::name(signal)))
}

fn abort() -> ! {
    signals::swap_handler(libc::SIGABRT, Some(libc::SIG_DFL), 0);
    std::process::abort()
}

pub fn fatal(cause: fmt::Arguments) -> ! {
    let me = rustix::thread::gettid().as_raw_nonzero().get();
    match REPORTER.compare_exchange(0, me, Ordering::SeqCst, Ordering::SeqCst) {
        Err(reporter) if reporter == me => abort(),
        Err(_) => loop {
            std::thread::park();
        },
        // SAFETY: an alarm breaks no invariant.
        Ok(_) => _ = unsafe { libc::alarm(PATIENCE_SECONDS) },
    }
    truncation::stop_if_cache_is_changed();
    let name = try_vm().map(|vm| dewar_options::with_pid(&vm.options.flags.error_file));
    let mut file = name.filter(|name| !name.is_empty()).and_then(|name| File::create(name).ok());
    let mut say = |text: fmt::Arguments| {
        let _ = writeln!(io::stderr(), "{text}");
        file.as_mut().map(|file| writeln!(file, "{text}"));
    };

    say(format_args!("#\n# A fatal error has been detected by Dewar {}:\n#\n{cause}\n", env!("CARGO_PKG_VERSION")));
    if let Some(vm) = try_vm() {
        say(format_args!("JDK {}, thread {me}, options: {}\n", vm.feature, vm.options.arguments.join(" ")));
    }
    say(format_args!("Native frames:\n{}", Backtrace::force_capture()));
    if let Some(thread) = Thread::current() {
        say(format_args!("Java frames:"));
        for frame in frames::activations(thread).take(MOST_FRAMES) {
            say(format_args!("\tat {frame} @{}", frame.bci));
        }
    }
    abort()
}
