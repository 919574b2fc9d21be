//! Starting the JDK: the classes and objects that must exist before Java code can run, and `System`'s three phases.

use std::sync::OnceLock;

use dewar_home::{BootSource, Home, Library};
use dewar_options::VmOptions;
use dewar_runtime::classes::{init, load, mirror};
use dewar_runtime::linking::dynamic;
use dewar_runtime::{
    BootClass, Cx, Hooks, Thread, Throws, Vm, args, class, collect, exceptions, field, globals, log, method, strings,
};

use crate::{image, lang, native_call};

struct Jdk {
    home: Home,
    source: BootSource,
    libjava: Library,
}

static JDK: OnceLock<Jdk> = OnceLock::new();

fn jdk() -> &'static Jdk {
    JDK.get().expect("the VM has been created")
}

pub fn home() -> &'static Home {
    &jdk().home
}

pub fn source() -> &'static BootSource {
    &jdk().source
}

pub(crate) fn libjava() -> Library {
    jdk().libjava
}

fn read_boot_class(name: &[u8], module: Option<&[u8]>) -> Option<BootClass> {
    let found = source().find(module.map(str::from_utf8).transpose().ok()?, name)?;
    Some(BootClass { bytes: found.bytes, source: found.source.to_string().into() })
}

/// Makes the VM and boots the JDK, with the calling thread as the main thread. It is not running afterwards. An error is
/// what follows "Error occurred during initialization of VM".
pub fn create(options: VmOptions, home: Home) -> Result<&'static Thread, String> {
    let source = BootSource::open(&home, &options.patches, &options.boot_class_path_append)?;
    let libjava = Library::open(&home.library("java"))?;
    log::open(&options)?;
    dewar_heap::ref_shift_for(options.flags.max_heap_size).into_iter().for_each(dewar_layout::space::set_ref_shift);
    let layer = home.overlay().filter(|_| !image::is_making()).map(|(overlay, warning)| {
        warning.inspect(|warning| eprintln!("Dewar warning: {warning}"));
        overlay.layer()
    });
    let store = if image::is_making() { None } else { dewar_cache::open(&options, &home.modules(), layer.as_deref()) };
    let hooks = Hooks {
        stubs: dewar_engine::stubs(),
        read_boot_class,
        checked_classes: store.map(|_| dewar_cache::classes::CHECKED_CLASSES),
        load_directly: dewar_cache::classes::load_directly,
        call_native: native_call::call,
    };
    let saved = store.and_then(|store| image::find(store, &options, &home, &source));
    Vm::create(options, home.version, hooks, saved.as_ref().map(|saved| saved as _))?;
    JDK.get_or_init(|| Jdk { home, source, libjava });
    dewar_engine::jit::start()?;

    let thread = Thread::attach();
    thread.jni_functions.set(crate::jni::table());
    let boot = |cx: &mut Cx| match &saved {
        Some(saved) => image::restore(cx, saved).map(|()| true),
        None => start(cx),
    };
    thread.enter(|cx| match boot(cx) {
        Ok(true) => Ok(thread),
        // The JDK has said why the module system did not start.
        Ok(false) => std::process::exit(1),
        Err(_) => Err(describe_failure(cx)),
    })
}

/// The pending exception with its trace and causes. The JDK may be in no state to print it.
pub(crate) fn describe_failure(cx: &mut Cx) -> String {
    let mut lines = Vec::new();
    let mut next = cx.take_exception();
    while let Some(exception) = next.filter(|_| lines.len() < 1000) {
        lines.push(format!(
            "{}{}",
            if lines.is_empty() { "" } else { "Caused by: " },
            exceptions::describe(cx, exception)
        ));
        let trace = exception.get_ref(cx, field!("java/lang/Throwable", "backtrace": dewar_runtime::Ref));
        let frames = trace.into_iter().flat_map(|trace| dewar_runtime::backtrace::unpack(cx, trace));
        lines.extend(frames.map(|frame| format!("\tat {frame}")));
        next = exception.get_ref(cx, field!("java/lang/Throwable", "cause": dewar_runtime::Ref));
        next = next.filter(|cause| !cause.is(cx, exception));
    }
    lines.join("\n")
}

pub(crate) fn initialise(cx: &mut Cx, names: &[&str]) -> Throws<()> {
    names.iter().try_for_each(|name| {
        let class = load::load(cx, globals().boot_loader(), name.as_bytes())?;
        init::initialise(cx, class)
    })
}

fn create_main_thread(cx: &mut Cx) -> Throws<()> {
    let group_class = class!("java/lang/ThreadGroup");
    let (system, name) = (cx.construct(group_class, "()V", &[])?, strings::from_str(cx, "main")?);
    let main = if dewar_runtime::vm().feature >= 21 {
        const MAX_PRIORITY: i32 = 10;
        cx.construct(
            group_class,
            "(Ljava/lang/ThreadGroup;Ljava/lang/String;IZ)V",
            args![system, name, MAX_PRIORITY, false],
        )
    } else {
        cx.construct(
            group_class,
            "(Ljava/lang/Void;Ljava/lang/ThreadGroup;Ljava/lang/String;)V",
            args![None, system, name],
        )
    }?;
    lang::thread::set_main_group(cx, main);
    lang::thread::attach_object(cx, Some(b"main"), None, false).map(drop)
}

fn set_machine_constants(cx: &mut Cx) -> Throws<()> {
    initialise(cx, &["jdk/internal/misc/UnsafeConstants"])?;
    let statics = class!("jdk/internal/misc/UnsafeConstants").mirror(cx);
    // SAFETY: the call has no preconditions.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    statics.set(cx, field!("jdk/internal/misc/UnsafeConstants", "ADDRESS_SIZE0": i32), size_of::<usize>() as i32);
    statics.set(cx, field!("jdk/internal/misc/UnsafeConstants", "PAGE_SIZE": i32), page_size as i32);
    statics.set(cx, field!("jdk/internal/misc/UnsafeConstants", "UNALIGNED_ACCESS": u8), 1);
    Ok(())
}

/// Gives false if the module system could not start.
fn start(cx: &mut Cx) -> Throws<bool> {
    mirror::load_first_classes(cx)?;
    collect::load_reference_classes(cx)?;
    for name in ["java/lang/ClassLoader", "java/lang/Module", "java/lang/Thread", "java/lang/Throwable"] {
        load::load(cx, globals().boot_loader(), name.as_bytes())?;
    }
    initialise(cx, &["java/lang/String", "java/lang/System", "java/lang/Class", "java/lang/ThreadGroup"])?;
    create_main_thread(cx)?;
    initialise(cx, &["java/lang/Module"])?;
    set_machine_constants(cx)?;
    initialise(cx, &["java/lang/OutOfMemoryError", "java/lang/StackOverflowError"])?;
    exceptions::reserve_out_of_memory(cx)?;
    initialise(cx, &["java/lang/reflect/Method", "java/lang/ref/Finalizer"])?;
    let phase = method!(cx, "java/lang/System", "initPhase1", "()V")?;
    cx.call(phase, &[])?;

    // These may first be needed with no stack or heap left, and a class whose initialisation fails stays unusable.
    initialise(
        cx,
        &[
            "java/lang/NullPointerException",
            "java/lang/ClassCastException",
            "java/lang/ArrayStoreException",
            "java/lang/ArithmeticException",
            "java/lang/ArrayIndexOutOfBoundsException",
            "java/lang/IllegalMonitorStateException",
            "java/lang/IllegalArgumentException",
        ],
    )?;
    dynamic::load_method_handle_classes(cx)?;
    initialise(
        cx,
        &["java/lang/invoke/MethodHandle", "java/lang/invoke/MemberName", "java/lang/invoke/MethodHandleNatives"],
    )?;

    let phase = method!(cx, "java/lang/System", "initPhase2", "(ZZ)I")?;
    if cx.call(phase, args![false, false])?.int() != 0 {
        return Ok(false);
    }
    let phase = method!(cx, "java/lang/System", "initPhase3", "()V")?;
    cx.call(phase, &[]).map(|_| true)
}
