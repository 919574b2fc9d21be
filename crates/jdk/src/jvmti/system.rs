//! Memory, properties, search paths, clocks and the other functions that concern the whole VM.

use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use dewar_runtime::linking::members;
use dewar_runtime::{Thread, args, log, method, vm};

use super::call::{Given, Out, Text, in_vm, text};
use super::capabilities::can;
use super::environment::Agent;
use super::errors::{self, *};
use super::loading::STARTING;
use super::{Phase, threads};
use crate::boot;
use crate::management::threads::processor_time;
use crate::platform::properties::{self, platform_string};

extern "C" fn allocate(_: Agent, size: i64, out: Out<*mut c_void>) -> Outcome {
    let size = usize::try_from(size).map_err(|_| ILLEGAL_ARGUMENT)?;
    // SAFETY: the call has no preconditions.
    let memory = if size == 0 { std::ptr::null_mut() } else { unsafe { libc::malloc(size) } };
    out.set(memory).and(require(size == 0 || !memory.is_null(), OUT_OF_MEMORY))
}

unsafe extern "C" fn deallocate(_: Agent, memory: *mut c_void) -> Outcome {
    // SAFETY: agents give back only what JVMTI has allocated.
    unsafe { libc::free(memory) };
    Ok(())
}

extern "C" fn phase(_: Agent, out: Out<Phase>) -> Outcome {
    out.set(super::phase())
}

extern "C" fn version(_: Agent, out: Out<i32>) -> Outcome {
    out.set(super::version())
}

extern "C" fn error_name(_: Agent, number: i32, out: Out<*mut u8>) -> Outcome {
    out.set(text(format!("JVMTI_ERROR_{}", errors::name(number).ok_or(ILLEGAL_ARGUMENT)?).as_bytes()))
}

extern "C" fn location_format(_: Agent, out: Out<i32>) -> Outcome {
    const BYTECODE_INDEX: i32 = 1;
    out.set(BYTECODE_INDEX)
}

/// There are no extension functions or events.
extern "C" fn extensions(_: Agent, count: Out<i32>, out: Out<*mut u8>) -> Outcome {
    out.set_array(count, [])
}

extern "C" fn set_extension_callback() -> Outcome {
    Err(ILLEGAL_ARGUMENT)
}

/// For the functions that need no capability, and that Dewar lacks.
pub extern "C" fn not_available() -> Outcome {
    Err(NOT_AVAILABLE)
}

fn all_properties() -> Outcome<Vec<Vec<u8>>> {
    match &*STARTING.lock() {
        Some((options, home)) => Ok(properties::of(options, home)),
        None if super::phase() == Phase::Primordial => Err(WRONG_PHASE),
        None => Ok(properties::of(&vm().options, boot::home())),
    }
}

extern "C" fn property_names(_: Agent, count: Out<i32>, out: Out<*mut *mut u8>) -> Outcome {
    let names = std::collections::BTreeSet::from_iter(all_properties()?.into_iter().step_by(2));
    out.set_array(count, names.iter().map(|name| text(name)))
}

extern "C" fn property(_: Agent, name: Text, out: Out<*mut u8>) -> Outcome {
    let (all, name) = (all_properties()?, name.get()?);
    out.set(text(&all.as_chunks().0.iter().rfind(|[other, _]| other == name).ok_or(NOT_AVAILABLE)?[1]))
}

extern "C" fn set_property(_: Agent, name: Text, value: Text) -> Outcome {
    let name = String::from_utf8_lossy(name.get()?);
    let mut starting = STARTING.lock();
    let (options, _) = starting.as_mut().ok_or(WRONG_PHASE)?;
    // Without a value, the agent only asks whether it could set one.
    if let Ok(value) = value.get() {
        options.set_property(&name, &String::from_utf8_lossy(value));
    }
    Ok(())
}

extern "C" fn set_verbose(_: Agent, subject: i32, is_on: u8) -> Outcome {
    const OTHER: i32 = 0;
    const GC: i32 = 1;
    const CLASS: i32 = 2;
    const JNI: i32 = 4;
    match (subject, STARTING.lock().as_mut()) {
        (GC, Some((options, _))) => options.verbose_gc = is_on != 0,
        (GC, None) => log::GC.switch().store(is_on != 0, Relaxed),
        (CLASS, Some((options, _))) => options.verbose_class = is_on != 0,
        (CLASS, None) => log::CLASS_LOAD.switch().store(is_on != 0, Relaxed),
        (OTHER | JNI, _) => {}
        _ => return Err(ILLEGAL_ARGUMENT),
    }
    Ok(())
}

/// In a running VM it must be a jar.
fn live_segment(segment: &[u8]) -> Outcome<&Path> {
    let path = Path::new(OsStr::from_bytes(segment));
    std::fs::File::open(path).ok().and_then(dewar_home::Jar::open).map(|_| path).ok_or(ILLEGAL_ARGUMENT)
}

extern "C" fn add_to_boot_path(_: Agent, segment: Text) -> Outcome {
    match &mut *STARTING.lock() {
        Some((options, _)) => options.boot_class_path_append.push(OsStr::from_bytes(segment.get()?).into()),
        None if super::phase() == Phase::Live => boot::source().append(live_segment(segment.get()?)?),
        None => return Err(WRONG_PHASE),
    }
    Ok(())
}

extern "C" fn add_to_class_path(_: Agent, segment: Text) -> Outcome {
    let segment = segment.get()?;
    if let Some((options, _)) = &mut *STARTING.lock() {
        let path = options.property("java.class.path").map(|path| format!("{path}:")).unwrap_or_default();
        options.set_property("java.class.path", &(path + &String::from_utf8_lossy(segment)));
        return Ok(());
    }
    live_segment(segment)?;
    in_vm(|call| {
        let get = method!(call, "java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;")?;
        let loader = call.call(get, &[])?.object().ok_or(INTERNAL)?;
        let append =
            members::find_method(loader.class(call), b"appendToClassPathForInstrumentation", b"(Ljava/lang/String;)V");
        let (append, path) =
            (append.filter(|it| !it.is_static()).ok_or(CLASS_LOADER_UNSUPPORTED)?, platform_string(call, segment)?);
        Ok(call.call(append, args![loader, path]).map(drop)?)
    })
}

extern "C" fn processors(_: Agent, out: Out<i32>) -> Outcome {
    let starting = STARTING.lock().as_ref().map(|(options, _)| options.processors());
    out.set(starting.or_else(|| Some(dewar_runtime::try_vm()?.options.processors())).ok_or(WRONG_PHASE)? as i32)
}

/// `jvmtiTimerInfo`.
#[repr(C)]
struct Timer {
    max_value: i64,
    may_skip: [bool; 2],
    kind: i32,
    reserved: [i64; 2],
}

const TOTAL_CPU: i32 = 31;
const ELAPSED: i32 = 32;

extern "C" fn timer<const KIND: i32>(_: Agent, out: Out<Timer>) -> Outcome {
    out.set(Timer { max_value: -1, may_skip: [false; 2], kind: KIND, reserved: [0; 2] })
}

extern "C" fn time(_: Agent, out: Out<i64>) -> Outcome {
    out.set(dewar_runtime::time::nanos())
}

extern "C" fn own_time(agent: Agent, out: Out<i64>) -> Outcome {
    agent.needs(can::GET_OWN_TIME)?;
    out.set(processor_time(Thread::current().ok_or(UNATTACHED_THREAD)?, true).ok_or(INTERNAL)?)
}

extern "C" fn thread_time(agent: Agent, thread: Given, out: Out<i64>) -> Outcome {
    agent.needs(can::GET_THREAD_TIME)?;
    in_vm(|call| out.set(processor_time(threads::record(call, thread)?, true).ok_or(THREAD_NOT_ALIVE)?))
}

slots!(
    46: allocate, 47: deallocate, 88: version, 120: not_available, 121: not_available, 124: extensions, 125: extensions,
    126: set_extension_callback, 128: error_name, 129: location_format, 130: property_names, 131: property,
    132: set_property, 133: phase, 134: timer::<TOTAL_CPU>, 135: own_time, 136: timer::<TOTAL_CPU>, 137: thread_time,
    138: timer::<ELAPSED>, 139: time, 144: processors, 149: add_to_boot_path, 150: set_verbose, 151: add_to_class_path,
);
