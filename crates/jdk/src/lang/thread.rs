//! `java.lang.Thread`: the life of a platform thread, and its natives.

use std::ffi::CString;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::time::Duration;

use dewar_runtime::threads::java::{self, Status};
use dewar_runtime::threads::monitor;
use dewar_runtime::threads::thread::STACK_RESERVE;
use dewar_runtime::{
    Cx, Handle, Ref, Root, Thread, Throws, args, class, exceptions, field, method, strings, thread_field, throw, vm,
};
use parking_lot::{Condvar, Mutex};

use crate::declare::Static;
use crate::jvmti;

pub const NORMAL_PRIORITY: i32 = 5;

static MAIN_GROUP: OnceLock<Root> = OnceLock::new();

/// How many threads that are not daemons have started and not ended.
static USER_THREADS: Mutex<usize> = Mutex::new(0);
static USER_THREAD_ENDED: Condvar = Condvar::new();

pub(crate) fn set_main_group(cx: &Cx, group: Handle) {
    MAIN_GROUP.get_or_init(|| Root::new(cx, Some(group)));
}

pub(crate) fn main_group<'s>(cx: &Cx<'s>) -> Option<Handle<'s>> {
    MAIN_GROUP.get()?.get(cx)
}

/// The stack that a thread needs to give Java code `bytes` of it; 0 asks for the default.
pub fn stack_size(bytes: usize) -> usize {
    const DEFAULT: usize = 1 << 20;
    const LEAST: usize = 64 << 10;
    const MOST: usize = 1 << 40;
    let asked = [bytes, vm_default()].into_iter().find(|&size| size != 0).unwrap_or(DEFAULT);
    asked.clamp(LEAST, MOST) + STACK_RESERVE
}

fn vm_default() -> usize {
    dewar_runtime::try_vm().map_or(0, |vm| vm.options.flags.thread_stack_size << 10)
}

fn count_user_thread(cx: &Cx, thread: Handle, change: isize) {
    if !java::is_daemon(cx, thread) {
        let mut count = USER_THREADS.lock();
        *count = count.saturating_add_signed(change);
        USER_THREAD_ENDED.notify_all();
    }
}

/// Gives the calling thread, which is attached, its `java.lang.Thread`. Without a group, it joins the main one.
pub fn attach_object<'s>(
    cx: &mut Cx<'s>,
    name: Option<&[u8]>,
    group: Option<Handle>,
    daemon: bool,
) -> Throws<Handle<'s>> {
    if vm().feature >= 21 {
        class!(cx, "java/lang/Thread$FieldHolder")?;
    }
    let group = group.or(main_group(cx));
    let object = cx.new_object(class!("java/lang/Thread"))?;
    // The constructor takes this very object for its parent.
    java::set_record(cx, object, Some(cx.thread()));
    if let Some((holder, slot)) = thread_field!(cx, object, "priority": i32) {
        holder.set(cx, slot, NORMAL_PRIORITY);
    }
    let name = name.map(|name| strings::from_mutf8(cx, name)).transpose()?;
    let constructor = match name {
        Some(_) => method!(cx, "java/lang/Thread", "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V")?,
        None => method!(cx, "java/lang/Thread", "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V")?,
    };
    cx.call(constructor, args![object, group, name])?;
    if let Some((holder, slot)) = thread_field!(cx, object, "daemon": u8) {
        holder.set(cx, slot, daemon.into());
    }
    // JDK 17's `initPhase1` adds the main thread to its group itself.
    if vm().feature < 21 && dewar_runtime::globals().java_base().is_bound() {
        let add = method!(cx, "java/lang/ThreadGroup", "add", "(Ljava/lang/Thread;)V")?;
        cx.call(add, args![group, object])?;
    }
    java::set_status(cx, object, Status::RUNNABLE);
    count_user_thread(cx, object, 1);
    Ok(object)
}

/// Makes the calling thread the main thread of a JDK image.
pub(crate) fn adopt_main(cx: &Cx, object: Handle) {
    if let Some(group) = thread_field!(cx, object, "group": Ref).and_then(|(holder, slot)| holder.get_ref(cx, slot)) {
        set_main_group(cx, group);
    }
    java::set_record(cx, object, Some(cx.thread()));
    count_user_thread(cx, object, 1);
}

fn report_uncaught(cx: &mut Cx, thread: Handle, exception: Handle) {
    let dispatch = method!(cx, "java/lang/Thread", "dispatchUncaughtException", "(Ljava/lang/Throwable;)V");
    if dispatch.and_then(|dispatch| cx.call(dispatch, args![thread, exception])).is_err()
        && let Some(second) = cx.take_exception()
    {
        let (class, name) = (second.class(cx), name_of(cx, thread));
        eprintln!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
    }
}

pub fn name_of(cx: &Cx, thread: Handle) -> String {
    thread
        .get_ref(cx, field!("java/lang/Thread", "name": Ref))
        .map(|name| strings::to_string(cx, name))
        .unwrap_or_default()
}

/// Ends the calling thread's `java.lang.Thread`: reports a pending exception, and wakes those that join it.
pub fn exit(cx: &mut Cx) {
    let Some(object) = cx.load(&cx.thread().object) else { return };
    if let Some(exception) = cx.take_exception() {
        report_uncaught(cx, object, exception);
    }
    // With the heap full the JDK's clean-up may fail, and the thread must end all the same.
    let _ = method!(cx, "java/lang/Thread", "exit", "()V").and_then(|exit| cx.call(exit, args![object]));
    cx.clear_exception();
    jvmti::thread_ending(cx);
    monitor::exit_unstructured(cx);
    monitor::synchronized(cx, object, |cx| {
        java::set_status(cx, object, Status::TERMINATED);
        java::set_record(cx, object, None);
        monitor::notify(cx, object, true).expect("the monitor is held");
    });
    jvmti::thread_ended(cx);
    count_user_thread(cx, object, -1);
}

pub fn daemon_count() -> usize {
    (java::COUNTS.live.load(std::sync::atomic::Ordering::Relaxed) as usize).saturating_sub(*USER_THREADS.lock())
}

/// Waits until no thread but the calling one keeps the VM alive.
pub fn await_last_non_daemon(cx: &mut Cx) {
    let own = cx.load(&cx.thread().object).map_or(0, |object| usize::from(!java::is_daemon(cx, object)));
    cx.blocked(|| USER_THREAD_ENDED.wait_while(&mut USER_THREADS.lock(), |count| *count > own));
}

fn name_os_thread(name: &str) {
    const LONGEST: usize = 15;
    if let Ok(name) = CString::new(&name[..name.floor_char_boundary(LONGEST)]) {
        // The name only helps those who look at the process from outside.
        let _ = rustix::thread::set_name(&name);
    }
}

fn run(thread: &'static Thread, body: impl FnOnce(&mut Cx, Handle)) {
    thread.bind();
    thread.enter(|cx| {
        if let Some(object) = cx.load(&thread.object) {
            name_os_thread(&name_of(cx, object));
            jvmti::thread_started(cx);
            if vm().feature >= 21 || object.get(cx, field!("java/lang/Thread", "stillborn": u8)) == 0 {
                body(cx, object);
            }
        }
        exit(cx);
    });
    thread.detach();
}

/// Starts a thread, which runs `body` with its `java.lang.Thread`.
pub fn start_with(cx: &mut Cx, object: Handle, body: impl FnOnce(&mut Cx, Handle) + Send + 'static) -> Throws<()> {
    if java::record_of(cx, object).is_some() {
        return Err(throw!(cx, IllegalThreadStateException));
    }
    let asked = thread_field!(cx, object, "stackSize": i64).map_or(0, |(holder, slot)| holder.get(cx, slot));
    let thread = Thread::create();
    thread.jni_functions.set(cx.thread().jni_functions.get());
    cx.blocked(|| vm().threads.register(thread));
    java::set_record(cx, object, Some(thread));
    java::set_status(cx, object, Status::RUNNABLE);
    count_user_thread(cx, object, 1);
    let builder = std::thread::Builder::new().stack_size(stack_size(asked.max(0) as usize));
    if cx.blocked(|| builder.spawn(move || run(thread, body))).is_ok() {
        return Ok(());
    }
    count_user_thread(cx, object, -1);
    java::set_status(cx, object, Status::NEW);
    java::set_record(cx, object, None);
    cx.blocked(|| thread.discard());
    let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
    Err(exceptions::throw_named(cx, "java/lang/OutOfMemoryError", Some(message)))
}

/// The `java.lang.Thread`s that are alive.
pub fn alive<'s>(cx: &mut Cx<'s>) -> Vec<Handle<'s>> {
    cx.with_threads(|cx, threads| {
        let objects = threads.iter().filter_map(|thread| cx.load(&thread.object));
        objects
            .filter(|&object| java::record_of(cx, object).is_some() && java::status(cx, object) != Status::NEW)
            .collect()
    })
}

/// Runs `work` on a `java.lang.Thread`'s record while it is stopped, if it is alive.
fn while_stopped(cx: &mut Cx, thread: Handle, work: impl FnOnce(&Cx, &'static Thread)) {
    cx.with_threads(|cx, _| {
        let Some(record) = java::record_of(cx, thread) else { return };
        cx.with_stopped(&[record], |cx| java::record_of(cx, thread).map(|record| work(cx, record)));
    });
}

natives!(
    #[export(JVM_StartThread)]
    pub fn start(cx: &mut Cx, object: Handle) -> Throws<()> {
        if crate::image::is_making() {
            crate::image::note_thread_start(cx, object);
            return Ok(());
        }
        start_with(cx, object, |cx, object| {
            let _ = method!(cx, "java/lang/Thread", "run", "()V").and_then(|run| cx.call_virtual(run, args![object]));
        })
    }

    #[native("java/lang/Thread", "currentThread")]
    #[export(JVM_CurrentThread)]
    fn current<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Option<Handle<'s>>> {
        Ok(cx.load(&cx.thread().header.current_thread))
    }

    #[native("java/lang/Thread", "currentCarrierThread")]
    #[export(JVM_CurrentCarrierThread)]
    fn current_carrier<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Option<Handle<'s>>> {
        Ok(cx.load(&cx.thread().object))
    }

    #[export(JVM_GetAllThreads)]
    fn all<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Handle<'s>> {
        let threads = alive(cx);
        cx.new_array_from(class!("java/lang/Thread"), threads, |cx, thread| Ok(Some(cx.keep(thread))))
    }

    /// Early updates of JDK 17 ask this.
    #[export(JVM_IsThreadAlive)]
    fn is_alive(cx: &mut Cx, thread: Handle) -> Throws<bool> {
        Ok(java::record_of(cx, thread).is_some())
    }

    #[native("java/lang/Thread", "holdsLock")]
    #[export(JVM_HoldsLock)]
    fn holds_lock(cx: &mut Cx, _: Static, object: Handle) -> Throws<bool> {
        Ok(monitor::holds(cx, object))
    }

    #[export(JVM_Interrupt)]
    fn interrupt(cx: &mut Cx, thread: Handle) -> Throws<()> {
        java::interrupt(cx, thread);
        Ok(())
    }

    #[export(JVM_Yield)]
    fn yield_now(cx: &mut Cx, _: Static) -> Throws<()> {
        cx.blocked(std::thread::yield_now);
        Ok(())
    }

    #[export(JVM_SleepNanos)]
    fn sleep_nanos(cx: &mut Cx, _: Static, nanos: i64) -> Throws<()> {
        let nanos = u64::try_from(nanos)
            .map_err(|_| throw!(cx, IllegalArgumentException, "nanosecond timeout value out of range"))?;
        java::sleep(cx, Duration::from_nanos(nanos))
    }

    /// It takes milliseconds from JDK 17, and nanoseconds from 21.
    #[export(JVM_Sleep)]
    fn sleep(cx: &mut Cx, _: Static, time: i64) -> Throws<()> {
        if vm().feature >= 21 {
            return sleep_nanos(cx, Static, time);
        }
        let millis =
            u64::try_from(time).map_err(|_| throw!(cx, IllegalArgumentException, "timeout value is negative"))?;
        java::sleep(cx, Duration::from_millis(millis))
    }

    /// Linux's scheduler is not told: raising a priority again would need privileges.
    #[export(JVM_SetThreadPriority)]
    pub fn set_priority(cx: &mut Cx, thread: Handle, priority: i32) -> Throws<()> {
        if let Some((holder, slot)) = thread_field!(cx, thread, "priority": i32) {
            holder.set(cx, slot, priority);
        }
        Ok(())
    }

    #[export(JVM_SetNativeThreadName)]
    fn set_native_name(cx: &mut Cx, thread: Handle, name: Handle) -> Throws<()> {
        if java::record_of(cx, thread) == Some(cx.thread()) {
            name_os_thread(&strings::to_string(cx, name));
        }
        Ok(())
    }

    #[export(JVM_GetNextThreadIdOffset)]
    fn next_id_address(_: &mut Cx, _: Static) -> Throws<usize> {
        // The main thread has the id before this one.
        let (counter, first) = (&dewar_runtime::globals().next_thread_id, if vm().feature >= 25 { 4 } else { 2 });
        counter.fetch_max(first, Ordering::Relaxed);
        Ok(counter.as_ptr() as usize)
    }

    #[export(JVM_StopThread)]
    pub fn stop(cx: &mut Cx, thread: Handle, exception: Handle) -> Throws<()> {
        if java::record_of(cx, thread) == Some(cx.thread()) {
            return Err(cx.throw(exception));
        }
        if vm().feature < 21 && java::status(cx, thread) == Status::NEW {
            thread.set(cx, field!("java/lang/Thread", "stillborn": u8), 1);
        }
        while_stopped(cx, thread, |cx, record| {
            record.send_exception(cx, exception);
            thread.set(cx, field!("java/lang/Thread", "interrupted": u8), 1);
            java::interrupt(cx, thread);
        });
        Ok(())
    }

    #[export(JVM_SuspendThread)]
    fn suspend(cx: &mut Cx, thread: Handle) -> Throws<()> {
        while_stopped(cx, thread, |_, record| _ = record.set_suspended(true));
        Ok(())
    }

    #[export(JVM_ResumeThread)]
    fn resume(cx: &mut Cx, thread: Handle) -> Throws<()> {
        while_stopped(cx, thread, |_, record| _ = record.set_suspended(false));
        Ok(())
    }
);
