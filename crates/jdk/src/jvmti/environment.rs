//! A `jvmtiEnv`: what one agent has asked for.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use dewar_engine::debug::{self, Point};
use dewar_runtime::agents::{self, Kinds, kind};
use dewar_runtime::{Cx, Method, Thread};
use parking_lot::{Mutex, RwLock};

use super::call::{Given, Items, Out, in_vm};
use super::errors::*;
use super::{Phase, capabilities, objects, phase, threads};

const KINDS: usize = 39;

/// The kinds that cannot be enabled for one thread.
const GLOBAL: Kinds = kind::VM_INIT
    | kind::VM_START
    | kind::VM_DEATH
    | kind::THREAD_START
    | kind::VIRTUAL_START
    | kind::STUB
    | kind::DUMP_REQUEST;

/// The kinds that a thread's own [`agents::Watch`] must know of.
const WATCHED: Kinds = kind::STEP | kind::ENTRY | kind::EXIT | kind::FRAME_POP | kind::EXCEPTION | kind::CATCH;

#[derive(Default)]
pub struct PerThread {
    enabled: Kinds,
    pub storage: usize,
    /// The frames whose end is to be reported: how many activations the thread has while each is the newest.
    pub frame_pops: Vec<(usize, &'static Method)>,
}

/// None of its locks is held across a safepoint.
#[repr(C)]
pub struct Environment {
    /// A `jvmtiEnv*` points at this.
    functions: usize,
    pub capabilities: AtomicU64,
    callbacks: [AtomicUsize; KINDS],
    /// The kinds that are enabled for all threads.
    enabled: AtomicU64,
    storage: AtomicUsize,
    /// By the address of the thread's record.
    threads: Mutex<HashMap<usize, PerThread>>,
    /// Breakpoints and watched fields.
    pub points: Mutex<Vec<(Kinds, Point)>>,
    pub tags: Mutex<objects::Tags>,
}

pub type Agent = &'static Environment;

static ALL: RwLock<Vec<Agent>> = RwLock::new(Vec::new());

/// Oldest first.
pub fn all() -> Vec<Agent> {
    ALL.read().clone()
}

fn key(thread: &Thread) -> usize {
    std::ptr::from_ref(thread).addr()
}

impl Environment {
    pub fn create() -> Agent {
        let agent = &*Box::leak(Box::new(Self {
            functions: super::table(),
            capabilities: 0.into(),
            callbacks: [const { AtomicUsize::new(0) }; _],
            enabled: 0.into(),
            storage: 0.into(),
            threads: Mutex::default(),
            points: Mutex::default(),
            tags: Mutex::default(),
        }));
        ALL.write().push(agent);
        agent
    }

    pub fn can(&self, capabilities: u64) -> bool {
        self.capabilities.load(Relaxed) & capabilities == capabilities
    }

    pub fn needs(&self, capabilities: u64) -> Outcome {
        require(self.can(capabilities), MUST_POSSESS_CAPABILITY)
    }

    pub fn of_thread<T>(&self, thread: &Thread, work: impl FnOnce(&mut PerThread) -> T) -> T {
        work(self.threads.lock().entry(key(thread)).or_default())
    }

    fn enabled_for(&self, thread: &Thread) -> Kinds {
        self.enabled.load(Relaxed) | self.threads.lock().get(&key(thread)).map_or(0, |state| state.enabled)
    }

    /// The function that wants this kind of event of this thread.
    pub fn callback(&self, kind: Kinds, thread: &Thread) -> Option<usize> {
        let function = self.callbacks[kind.trailing_zeros() as usize].load(Relaxed);
        (function != 0 && agents::wants(kind) && self.enabled_for(thread) & kind != 0).then_some(function)
    }

    /// Drops the requests for frame pops that `is_spent` picks, by the height of their frames. Returns whether there were any.
    pub fn drop_frame_pops(&self, cx: &mut Cx, thread: &Thread, is_spent: impl Fn(usize) -> bool) -> bool {
        let spent: Vec<_> =
            self.of_thread(thread, |state| state.frame_pops.extract_if(.., |it| is_spent(it.0)).collect());
        spent.iter().for_each(|&(_, method)| debug::remove(cx, Point::Returns(method)));
        !spent.is_empty()
    }

    /// Drops the breakpoints and watches that `is_spent` picks. Returns whether there were any.
    pub fn drop_points(&self, cx: &mut Cx, is_spent: impl Fn(Kinds, Point) -> bool) -> bool {
        let spent: Vec<_> = self.points.lock().extract_if(.., |it| is_spent(it.0, it.1)).collect();
        spent.iter().for_each(|&(_, point)| debug::remove(cx, point));
        !spent.is_empty()
    }
}

/// The calling thread has ended, and its record will serve another.
pub fn forget_thread(cx: &mut Cx) {
    let thread = cx.thread();
    for agent in all() {
        agent.drop_frame_pops(cx, thread, |_| true);
        agent.threads.lock().remove(&key(thread));
    }
    thread.set_wanted(0);
}

/// Tells the runtime which kinds of events are wanted now.
fn publish() {
    // The lock orders the stores.
    let all = ALL.write();
    let of =
        |agent: &Agent| agent.threads.lock().values().fold(agent.enabled.load(Relaxed), |sum, it| sum | it.enabled);
    let wanted = all.iter().map(of).fold(0, |sum, kinds| sum | kinds);
    agents::set_wanted(if matches!(phase(), Phase::Start | Phase::Live) { wanted } else { 0 });
}

/// As [`publish`], and tells each thread too.
pub fn refresh(cx: &mut Cx) {
    publish();
    cx.with_threads(|cx, threads| {
        let agents = if phase() == Phase::Live { all() } else { Vec::new() };
        for &thread in threads.iter().filter(|thread| !thread.object.get().is_null()) {
            let wanted = agents.iter().fold(0, |sum, agent| sum | agent.enabled_for(thread)) & WATCHED;
            if wanted != thread.watch.wanted() {
                cx.with_stopped(&[thread], |_| thread.set_wanted(wanted));
            }
        }
    });
}

extern "C" fn set_mode(agent: Agent, mode: i32, number: u32, thread: Given) -> Outcome {
    let bit = number.checked_sub(kind::FIRST).filter(|&bit| (bit as usize) < KINDS).ok_or(INVALID_EVENT_TYPE)?;
    let (event, enables) = (1 << bit, mode == 1);
    require(mode == 0 || enables, ILLEGAL_ARGUMENT)?;
    require(thread.is_null() || event & GLOBAL == 0, ILLEGAL_ARGUMENT)?;
    agent.needs(if enables { capabilities::needed_for(event) } else { 0 })?;
    let change = |kinds: Kinds| if enables { kinds | event } else { kinds & !event };
    if event == kind::OBJECT_FREE && enables {
        objects::start_reporter();
    }
    if thread.is_null() {
        let _ = agent.enabled.fetch_update(Relaxed, Relaxed, |kinds| Some(change(kinds)));
        if event & WATCHED == 0 || phase() != Phase::Live {
            publish();
            return Ok(());
        }
    }
    in_vm(|call| {
        if !thread.is_null() {
            let thread = threads::record(call, thread)?;
            agent.of_thread(thread, |state| state.enabled = change(state.enabled));
            // Debuggers leave their requests behind after a step, which would keep those methods interpreted.
            if event == kind::FRAME_POP && agent.enabled_for(thread) & event == 0 {
                agent.drop_frame_pops(call, thread, |_| true);
            }
        }
        refresh(call);
        Ok(())
    })
}

extern "C" fn set_callbacks(agent: Agent, callbacks: Items<usize>, size: i32) -> Outcome {
    require(size >= 0, ILLEGAL_ARGUMENT)?;
    let given = callbacks.get(size / size_of::<usize>() as i32).unwrap_or_default();
    agent
        .callbacks
        .iter()
        .zip(given.iter().chain(std::iter::repeat(&0)))
        .for_each(|(own, &new)| own.store(new, Relaxed));
    Ok(())
}

extern "C" fn dispose(agent: Agent) -> Outcome {
    ALL.write().retain(|&other| !std::ptr::eq(other, agent));
    agent.capabilities.store(0, Relaxed);
    publish();
    // Without a live VM there is nothing to undo.
    let _ = in_vm(|call| {
        agent.drop_points(call, |_, _| true);
        let frame_pops: Vec<_> = agent.threads.lock().drain().flat_map(|(_, state)| state.frame_pops).collect();
        frame_pops.into_iter().for_each(|(_, method)| debug::remove(call, Point::Returns(method)));
        agent.tags.lock().clear();
        refresh(call);
        Ok(())
    });
    Ok(())
}

extern "C" fn storage(agent: Agent, out: Out<usize>) -> Outcome {
    out.set(agent.storage.load(Relaxed))
}

extern "C" fn set_storage(agent: Agent, data: usize) -> Outcome {
    agent.storage.store(data, Relaxed);
    Ok(())
}

slots!(2: set_mode, 122: set_callbacks, 127: dispose, 147: storage, 148: set_storage);
