//! The JVM Tool Interface: loading agents, and the functions that they call.
//!
//! Each module declares the slots of `jvmtiInterface_1_` that it fills. The other slots belong to capabilities that no agent
//! is given.

/// Declares a module's functions, each with its number in `jvmti.h`.
macro_rules! slots {
    ($($number:literal: $function:expr),* $(,)?) => {
        pub(super) fn fill(table: &mut [usize]) {
            $(table[$number - 1] = $function as *const () as usize;)*
        }
    };
}

mod call;
mod capabilities;
mod classes;
mod debugging;
mod environment;
mod errors;
mod events;
mod heap;
mod loading;
mod members;
mod modules;
mod monitors;
mod objects;
mod raw_monitors;
mod redefinition;
mod stacks;
mod system;
mod threads;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use dewar_runtime::agents::{self, Listener, kind};
use dewar_runtime::{Cx, vm};
pub use events::{dump_requested, thread_ended, thread_ending, thread_started};
pub use loading::{attach, find_symbol, load_all};
use parking_lot::RwLock;

use self::environment::Environment;
use self::errors::{MUST_POSSESS_CAPABILITY, Outcome};

/// `jvmtiPhase`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
enum Phase {
    OnLoad = 1,
    Primordial = 2,
    Live = 4,
    Start = 6,
    Dead = 8,
}

static PHASE: RwLock<Phase> = RwLock::new(Phase::Primordial);

/// The JDK's feature release, which is also JVMTI's major version.
static FEATURE: AtomicU32 = AtomicU32::new(0);

fn phase() -> Phase {
    *PHASE.read()
}

fn feature() -> u32 {
    dewar_runtime::try_vm().map_or_else(|| FEATURE.load(Relaxed), |_| vm().feature)
}

/// The bits of a version that name this interface.
const INTERFACE: i32 = 0x3000_0000;

fn version() -> i32 {
    INTERFACE | (feature() as i32) << 16
}

extern "C" fn lacking() -> Outcome {
    Err(MUST_POSSESS_CAPABILITY)
}

fn table() -> usize {
    static TABLE: LazyLock<[usize; 156]> = LazyLock::new(|| {
        let mut table = [lacking as *const () as usize; _];
        let parts = [
            capabilities::fill,
            classes::fill,
            debugging::fill,
            environment::fill,
            heap::fill,
            members::fill,
            modules::fill,
            monitors::fill,
            objects::fill,
            raw_monitors::fill,
            redefinition::fill,
            stacks::fill,
            system::fill,
            threads::fill,
        ];
        parts.iter().for_each(|fill| fill(&mut table));
        table
    });
    TABLE.as_ptr() as usize
}

/// For `GetEnv`: a new `jvmtiEnv*`, if this is a version of JVMTI that the JDK has.
pub fn new_environment(wanted: i32) -> Option<usize> {
    (wanted & 0x7000_0000 == INTERFACE && wanted >> 16 <= version() >> 16).then(|| {
        agents::listen(Listener { post: events::post, transform: redefinition::transform });
        std::ptr::from_ref(Environment::create()).addr()
    })
}

fn enter_phase(cx: &mut Cx, phase: Phase) {
    *PHASE.write() = phase;
    if agents::are_present() {
        environment::refresh(cx);
    }
}

/// The JDK has booted. Java agents run their `premain` here.
pub fn start(cx: &mut Cx) {
    enter_phase(cx, Phase::Start);
    environment::all().into_iter().for_each(|agent| events::deliver(cx, agent, kind::VM_START, &[]));
    enter_phase(cx, Phase::Live);
    if agents::are_present() {
        events::tell(cx, kind::VM_INIT, &[]);
        thread_started(cx);
    }
}

/// The process is about to end.
pub fn stop(cx: &mut Cx) {
    static STOPPING: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    if !STOPPING.swap(true, Relaxed) {
        objects::report_frees(cx);
        environment::all().into_iter().for_each(|agent| events::deliver(cx, agent, kind::VM_DEATH, &[]));
        enter_phase(cx, Phase::Dead);
        loading::unload_all(cx);
    }
}
