//! The invocation API: creating and destroying the VM, and attaching threads.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use dewar_home::Home;
use dewar_options::{Error, VmOptions, process_environment};
use dewar_runtime::{Cx, Handle, Thread, Throws, frames, method, vm};

use super::arrays::foreign;
use super::{FAILED, OK, addresses, versions};
use crate::declare::{Argument, Env, Object};
use crate::platform::{self, exit};
use crate::{boot, jvmti, lang};

const DETACHED: i32 = -2;
const BAD_VERSION: i32 = -3;
const EXISTS: i32 = -5;
const BAD_ARGUMENTS: i32 = -6;

/// A `JavaVM*`.
pub type JavaVm = *const usize;

static CREATED: OnceLock<()> = OnceLock::new();
static DESTROYED: AtomicBool = AtomicBool::new(false);
/// An embedder has destroyed the VM, and no thread runs in it any more.
static IS_GONE: AtomicBool = AtomicBool::new(false);

pub fn java_vm() -> JavaVm {
    static FUNCTIONS: LazyLock<[usize; 8]> = LazyLock::new(|| {
        let [destroy, attach, detach, get_env, attach_daemon] =
            addresses![destroy_for_embedder, attach_current::<false>, detach, get_env, attach_current::<true>];
        [0, 0, 0, destroy, attach, detach, get_env, attach_daemon]
    });
    static VM: LazyLock<usize> = LazyLock::new(|| FUNCTIONS.as_ptr() as usize);
    &*VM
}

/// `JavaVMOption`.
#[repr(C)]
struct VmOption {
    text: *const c_char,
    extra: usize,
}

/// `JavaVMInitArgs`.
#[repr(C)]
struct InitArguments {
    version: i32,
    count: i32,
    options: *const VmOption,
    ignore_unrecognized: u8,
}

/// `JavaVMAttachArgs`.
#[repr(C)]
struct AttachArguments {
    version: i32,
    name: *const c_char,
    group: Object,
}

/// Says what is wrong, on the stream on which HotSpot says it.
pub fn report(error: &Error) {
    match error {
        Error::Initialisation(_) => platform::print(format_args!("{error}\n")),
        _ => eprintln!("{error}"),
    }
}

/// Starts the VM, with the calling thread as its main thread.
pub fn create(mut options: VmOptions, home: Home) -> Result<&'static Thread, Error> {
    options.notes.drain(..).for_each(|note| eprintln!("{note}"));
    platform::print(format_args!("{}", options.flags.requested_listings()));
    platform::prepare_process(&options);
    let options = jvmti::load_all(options, &home).map_err(Error::Initialisation)?;
    let thread = boot::create(options, home).map_err(Error::Initialisation)?;
    CREATED.get_or_init(|| ());
    thread.enter(jvmti::start);
    thread.enter(|cx| crate::tools::start(cx).map_err(|_| Error::Initialisation(boot::describe_failure(cx))))?;
    Ok(thread)
}

/// Gives the calling thread a record and a `java.lang.Thread`. Without a group, it joins the main one.
pub(crate) fn attach(name: Option<&[u8]>, group: Object, daemon: bool) -> Option<&'static Thread> {
    platform::signals::unblock(&platform::crash::FAULTS);
    let thread = Thread::attach();
    thread.jni_functions.set(super::table());
    thread.jni_first_local.set(0);
    let attached = thread.enter(|cx| {
        // SAFETY: JNI's callers give a global reference or null.
        let group: Option<Handle> = unsafe { Argument::import(cx, group) }?;
        lang::thread::attach_object(cx, name, group, daemon).map(|_| jvmti::thread_started(cx))
    });
    attached.map(|_| thread).inspect_err(|_| thread.detach()).ok()
}

fn is_gone() -> bool {
    IS_GONE.load(Ordering::SeqCst)
}

fn current() -> Option<&'static Thread> {
    Thread::current().filter(|_| !is_gone())
}

pub extern "C" fn detach() -> i32 {
    let Some(thread) = current() else { return OK };
    let ended = thread.enter(|cx| {
        let idle = frames::physical(thread).next().is_none();
        idle.then(|| lang::thread::exit(cx)).is_some()
    });
    if ended {
        thread.detach();
    }
    if ended { OK } else { FAILED }
}

/// Waits for the other threads that are not daemons, and runs the shutdown hooks.
pub fn destroy() -> i32 {
    fn shut_down(cx: &mut Cx) -> Throws<()> {
        cx.clear_exception();
        lang::thread::await_last_non_daemon(cx);
        let shutdown = method!(cx, "java/lang/Shutdown", "shutdown", "()V")?;
        cx.call(shutdown, &[]).map(drop)
    }
    if CREATED.get().is_none() || DESTROYED.swap(true, Ordering::SeqCst) {
        return FAILED;
    }
    let thread = Thread::current().or_else(|| attach(Some(b"DestroyJavaVM"), std::ptr::null(), false));
    let Some(thread) = thread else { return FAILED };
    thread.enter(|cx| {
        let _ = shut_down(cx);
        let _ = exit::before_halt(cx);
    });
    OK
}

/// The process goes on, and may free what daemon threads would use.
extern "C" fn destroy_for_embedder() -> i32 {
    let status = destroy();
    if let Some(thread) = Thread::current().filter(|_| status == OK) {
        IS_GONE.store(true, Ordering::SeqCst);
        thread.enter(|cx| cx.stop_for_ever());
    }
    status
}

unsafe extern "C" fn attach_current<const DAEMON: bool>(
    _: JavaVm,
    env: &mut Env,
    given: Option<&AttachArguments>,
) -> i32 {
    if is_gone() {
        return FAILED;
    }
    let thread = Thread::current().or_else(|| {
        let given = given.filter(|given| versions(vm().feature).any(|version| version == given.version));
        // SAFETY: JNI's callers give null or a C string.
        let name = given.filter(|given| !given.name.is_null()).map(|given| unsafe { CStr::from_ptr(given.name) });
        attach(name.map(CStr::to_bytes), given.map_or(std::ptr::null(), |given| given.group), DAEMON)
    });
    thread.map(|thread| *env = Env::of(thread)).map_or(FAILED, |()| OK)
}

extern "C" fn get_env(_: JavaVm, env: &mut usize, version: i32) -> i32 {
    let (found, status) = match (jvmti::new_environment(version), current()) {
        (Some(tool), _) => (tool, OK),
        (_, None) => (0, DETACHED),
        _ if !versions(vm().feature).any(|other| other == version) => (0, BAD_VERSION),
        (_, Some(thread)) => (Env::of(thread).address(), OK),
    };
    *env = found;
    status
}

pub(super) extern "C" fn get_java_vm(_: Env, vm: &mut JavaVm) -> i32 {
    *vm = java_vm();
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_CreateJavaVM(vm: &mut JavaVm, env: &mut Env, given: &InitArguments) -> i32 {
    if dewar_runtime::try_vm().is_some() {
        return EXISTS;
    }
    let Ok(home) = Home::find().inspect_err(|message| eprintln!("{message}")) else { return FAILED };
    if !versions(home.version).skip(1).any(|version| version == given.version) {
        return BAD_VERSION;
    }
    // SAFETY: JNI's callers give this many options, each with a C string.
    let options =
        unsafe { foreign(given.options, given.count).iter().map(|option| (CStr::from_ptr(option.text), option.extra)) };
    let mut arguments = Vec::new();
    for (text, extra) in options {
        match text.to_bytes() {
            // SAFETY: JNI specifies this type for the hook.
            b"exit" => exit::set_hook(unsafe { std::mem::transmute::<usize, Option<extern "C" fn(i32)>>(extra) }),
            b"abort" | b"vfprintf" => {}
            _ => arguments.push(text.to_string_lossy().into_owned()),
        }
    }
    platform::crash::remember_handlers();
    let options = VmOptions::parse(&arguments, home.version, given.ignore_unrecognized != 0, &process_environment);
    match options.and_then(|options| create(options, home)).inspect_err(report) {
        Ok(thread) => {
            platform::signals::start_dispatcher();
            (*vm, *env) = (java_vm(), Env::of(thread));
            OK
        }
        Err(Error::Option(_)) => BAD_ARGUMENTS,
        Err(_) => FAILED,
    }
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(vm: Option<&mut JavaVm>, room: i32, count: Option<&mut i32>) -> i32 {
    let exists = is_created() && !is_gone();
    if let Some(vm) = vm.filter(|_| exists && room > 0) {
        *vm = java_vm();
    }
    if let Some(count) = count {
        *count = exists.into();
    }
    OK
}

/// Launchers ask with the version of JDK 1.1, whose arguments held the default stack size; they have one of their own.
#[unsafe(no_mangle)]
extern "C" fn JNI_GetDefaultJavaVMInitArgs(version: &i32) -> i32 {
    if versions(u32::MAX).skip(1).any(|other| other == *version) { OK } else { FAILED }
}

pub fn await_creation() {
    CREATED.wait();
}

pub fn is_created() -> bool {
    CREATED.get().is_some()
}
