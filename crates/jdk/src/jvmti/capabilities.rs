//! What an agent may ask for. It is refused whatever Dewar lacks.

use std::sync::atomic::Ordering::Relaxed;

use dewar_runtime::agents::{self, Kinds, kind};

use super::call::Out;
use super::environment::Agent;
use super::errors::*;
use super::{Phase, feature, phase};

/// The bits of `jvmtiCapabilities`.
pub mod can {
    pub const TAG: u64 = 1 << 0;
    pub const WATCH_WRITES: u64 = 1 << 1;
    pub const WATCH_READS: u64 = 1 << 2;
    pub const GET_BYTECODES: u64 = 1 << 3;
    pub const GET_SYNTHETIC: u64 = 1 << 4;
    pub const GET_OWNED_MONITORS: u64 = 1 << 5;
    pub const GET_CONTENDED_MONITOR: u64 = 1 << 6;
    pub const GET_MONITOR_USAGE: u64 = 1 << 7;
    pub const REDEFINE: u64 = 1 << 9;
    pub const SIGNAL: u64 = 1 << 10;
    pub const GET_SOURCE_FILE: u64 = 1 << 11;
    pub const GET_LINES: u64 = 1 << 12;
    pub const GET_DEBUG_EXTENSION: u64 = 1 << 13;
    pub const ACCESS_LOCALS: u64 = 1 << 14;
    pub const KEEP_METHOD_ORDER: u64 = 1 << 15;
    pub const STEP: u64 = 1 << 16;
    pub const SEE_EXCEPTIONS: u64 = 1 << 17;
    pub const SEE_FRAME_POPS: u64 = 1 << 18;
    pub const BREAK: u64 = 1 << 19;
    pub const SUSPEND: u64 = 1 << 20;
    pub const REDEFINE_ANY: u64 = 1 << 21;
    pub const GET_OWN_TIME: u64 = 1 << 22;
    pub const GET_THREAD_TIME: u64 = 1 << 23;
    pub const SEE_ENTRIES: u64 = 1 << 24;
    pub const SEE_EXITS: u64 = 1 << 25;
    pub const SEE_ALL_CLASS_FILES: u64 = 1 << 26;
    pub const SEE_MONITORS: u64 = 1 << 28;
    pub const SEE_COLLECTIONS: u64 = 1 << 31;
    pub const SEE_FREES: u64 = 1 << 32;
    pub const GET_MONITOR_DEPTHS: u64 = 1 << 34;
    pub const RETRANSFORM: u64 = 1 << 37;
    pub const RETRANSFORM_ANY: u64 = 1 << 38;
    pub const SEE_VIRTUAL_THREADS: u64 = 1 << 44;
}

use can::*;

const ALWAYS: u64 = TAG
    | GET_BYTECODES
    | GET_SYNTHETIC
    | GET_OWNED_MONITORS
    | GET_CONTENDED_MONITOR
    | GET_MONITOR_USAGE
    | GET_MONITOR_DEPTHS
    | REDEFINE
    | REDEFINE_ANY
    | RETRANSFORM
    | RETRANSFORM_ANY
    | SIGNAL
    | SUSPEND
    | GET_SOURCE_FILE
    | GET_LINES
    | GET_DEBUG_EXTENSION
    | KEEP_METHOD_ORDER
    | GET_OWN_TIME
    | GET_THREAD_TIME
    | SEE_ALL_CLASS_FILES
    | SEE_MONITORS
    | SEE_COLLECTIONS
    | SEE_FREES;

/// These change how code is compiled, so some agent must ask for one before any is.
const DEBUGGING: u64 = WATCH_WRITES
    | WATCH_READS
    | ACCESS_LOCALS
    | STEP
    | SEE_EXCEPTIONS
    | SEE_FRAME_POPS
    | BREAK
    | SEE_ENTRIES
    | SEE_EXITS
    | SEE_VIRTUAL_THREADS;

/// No agent can have this.
const LACKING: u64 = 1 << 63;

/// The capability that it takes to enable a kind of event.
pub fn needed_for(event: Kinds) -> u64 {
    match event {
        kind::EXCEPTION | kind::CATCH => SEE_EXCEPTIONS,
        kind::STEP => STEP,
        kind::FRAME_POP => SEE_FRAME_POPS,
        kind::BREAKPOINT => BREAK,
        kind::FIELD_READ => WATCH_READS,
        kind::FIELD_WRITE => WATCH_WRITES,
        kind::ENTRY => SEE_ENTRIES,
        kind::EXIT => SEE_EXITS,
        kind::WAIT | kind::WAITED | kind::CONTENDING | kind::CONTENDED => SEE_MONITORS,
        kind::COLLECTING | kind::COLLECTED => SEE_COLLECTIONS,
        kind::OBJECT_FREE => SEE_FREES,
        kind::VIRTUAL_START | kind::VIRTUAL_END => SEE_VIRTUAL_THREADS,
        kind::NATIVE_BIND | kind::CODE_LOAD | kind::CODE_UNLOAD | kind::VM_ALLOCATION | kind::SAMPLED_ALLOCATION => {
            LACKING
        }

        _ => 0,
    }
}

fn available() -> u64 {
    let all = ALWAYS | if phase() == Phase::OnLoad || agents::is_debuggable() { DEBUGGING } else { 0 };
    if feature() >= 21 { all } else { all & !SEE_VIRTUAL_THREADS }
}

/// `jvmtiCapabilities`, which is aligned as an `int` is.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Set(u64, u64);

extern "C" fn potential(_: Agent, out: Out<Set>) -> Outcome {
    out.set(Set(available(), 0))
}

extern "C" fn held(agent: Agent, out: Out<Set>) -> Outcome {
    out.set(Set(agent.capabilities.load(Relaxed), 0))
}

extern "C" fn add(agent: Agent, wanted: Option<&Set>) -> Outcome {
    let Set(wanted, _) = *wanted.ok_or(NULL_POINTER)?;
    require(wanted & !available() == 0, NOT_AVAILABLE)?;
    if wanted & DEBUGGING != 0 {
        agents::make_debuggable();
    }
    agent.capabilities.fetch_or(wanted, Relaxed);
    Ok(())
}

extern "C" fn relinquish(agent: Agent, unwanted: Option<&Set>) -> Outcome {
    agent.capabilities.fetch_and(!unwanted.ok_or(NULL_POINTER)?.0, Relaxed);
    Ok(())
}

slots!(89: held, 140: potential, 142: add, 143: relinquish);
