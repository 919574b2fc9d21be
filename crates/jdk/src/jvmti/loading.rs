//! Finding agents' libraries, and calling their entry points.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use dewar_home::{Home, Library};
use dewar_options::{Agent, VmOptions};
use dewar_runtime::{Cx, vm};
use parking_lot::Mutex;

use super::{FEATURE, PHASE, Phase, events};
use crate::boot;
use crate::jni::invocation::{JavaVm, java_vm};

/// While agents load there is no VM yet, and they may still change its options.
pub(super) static STARTING: Mutex<Option<(VmOptions, Home)>> = Mutex::new(None);

static LOADED: Mutex<Vec<Library>> = Mutex::new(Vec::new());

fn open(agent: &Agent, home: &Home) -> Result<Library, String> {
    let name = &agent.library;
    let (library, place) = match agent.is_path {
        true => (Library::open(Path::new(name)), "in absolute path"),
        false => (
            Library::open(&home.library(name)).or_else(|_| Library::open(Path::new(&format!("lib{name}.so")))),
            "on the library path",
        ),
    };
    library.map_err(|error| format!("Could not find agent library {name} {place}, with error: {error}"))
}

/// Calls `Agent_OnLoad` or `Agent_OnAttach`, and gives its result.
fn begin(agent: &Agent, home: &Home, entry: &CStr) -> Result<i32, String> {
    type Entry = unsafe extern "C" fn(JavaVm, *mut c_char, *mut c_void) -> i32;
    let library = open(agent, home)?;
    let missing =
        || format!("Could not find {} function in the agent library {}", entry.to_string_lossy(), agent.library);
    let function = library.symbol(entry).ok_or_else(missing)?;
    // Agents keep and change their options.
    let options = agent.options.as_deref().and_then(|text| CString::new(text).ok());
    let options = options.map_or(std::ptr::null_mut(), CString::into_raw);
    // SAFETY: JVMTI gives both functions this type.
    let result =
        unsafe { std::mem::transmute::<NonNull<c_void>, Entry>(function)(java_vm(), options, std::ptr::null_mut()) };
    LOADED.lock().extend((result == 0).then_some(library));
    Ok(result)
}

/// Loads the agents of the command line, and gives the options as they leave them.
pub fn load_all(options: VmOptions, home: &Home) -> Result<VmOptions, String> {
    if options.agents.is_empty() {
        return Ok(options);
    }
    let agents = options.agents.clone();
    FEATURE.store(home.version, Relaxed);
    (*STARTING.lock(), *PHASE.write()) = (Some((options, home.clone())), Phase::OnLoad);
    for agent in &agents {
        if begin(agent, home, c"Agent_OnLoad")? != 0 {
            return Err(format!("agent library failed Agent_OnLoad: {}", agent.library));
        }
    }
    *PHASE.write() = Phase::Primordial;
    Ok(STARTING.lock().take().expect("put there above").0)
}

/// Loads an agent into the running VM, and gives the result of its `Agent_OnAttach`. The calling thread has a
/// `java.lang.Thread`.
pub fn attach(cx: &mut Cx, agent: &Agent) -> Result<i32, String> {
    if !vm().options.flags.enable_dynamic_agent_loading {
        return Err(
            "Dynamic agent loading is not enabled. Use -XX:+EnableDynamicAgentLoading to launch target VM.".into()
        );
    }
    if agent.library == "instrument" {
        crate::classes::load_module(cx, "java.instrument").map_err(|_| boot::describe_failure(cx))?;
    }
    events::natively(cx, || begin(agent, boot::home(), c"Agent_OnAttach"))
}

/// The address of a function in an agent's library, where native methods are looked for last.
pub fn find_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    LOADED.lock().iter().find_map(|library| library.symbol(name))
}

pub(super) fn unload_all(cx: &mut Cx) {
    let loaded = LOADED.lock().clone();
    for function in loaded.into_iter().filter_map(|library| library.symbol(c"Agent_OnUnload")) {
        // SAFETY: JVMTI gives the function this type.
        let function = unsafe { std::mem::transmute::<NonNull<c_void>, extern "C" fn(JavaVm)>(function) };
        events::natively(cx, || function(java_vm()));
    }
}
