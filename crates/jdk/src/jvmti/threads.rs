//! Threads and their groups: listing, describing, starting and suspending them.

use dewar_runtime::threads::java::{self, Status};
use dewar_runtime::{Cx, Handle, Ref, Thread, exceptions, field, frames, strings, thread_field, vm};

use super::call::{Call, Given, Items, Out, in_vm, optional_text};
use super::capabilities::can;
use super::environment::Agent;
use super::errors::*;
use super::events;
use crate::declare::{Env, Object};
use crate::lang;

const THREAD: &str = "java/lang/Thread";
const GROUP: &str = "java/lang/ThreadGroup";

pub fn is_virtual(cx: &Cx, thread: Handle) -> bool {
    exceptions::is_a(cx, thread, "java/lang/BaseVirtualThread")
}

/// The record that runs a thread: its own, or for the calling virtual thread its carrier's.
fn record_of(cx: &Cx, thread: Handle) -> Outcome<&'static Thread> {
    let is_caller = cx.raw(thread) == cx.thread().header.current_thread.get();
    java::record_of(cx, thread).or(is_caller.then(|| cx.thread())).ok_or(THREAD_NOT_ALIVE)
}

pub fn record(cx: &Cx, thread: Given) -> Outcome<&'static Thread> {
    if thread.is_null() { Ok(cx.thread()) } else { record_of(cx, thread.thread(cx)?) }
}

/// Runs `work` while a thread is stopped. It must neither allocate in the heap nor run Java code.
pub fn stopped<'s, T>(
    cx: &mut Cx<'s>,
    thread: Handle,
    work: impl FnOnce(&mut Cx<'s>, &'static Thread) -> Outcome<T>,
) -> Outcome<T> {
    if record_of(cx, thread)? == cx.thread() {
        return work(cx, cx.thread());
    }
    cx.with_threads(|cx, _| {
        let record = record_of(cx, thread)?;
        // It may have ended before it stopped.
        cx.with_stopped(&[record], |cx| record_of(cx, thread).and_then(|record| work(cx, record)))
    })
}

/// The platform threads that are alive.
pub fn alive<'s>(cx: &mut Cx<'s>) -> Vec<Handle<'s>> {
    let mut all = lang::thread::alive(cx);
    all.retain(|&thread| !is_virtual(cx, thread));
    all
}

/// A set of `JVMTI_THREAD_STATE` bits. If the thread has a record, it is stopped.
pub fn state_of(cx: &Cx, thread: Handle) -> i32 {
    const SUSPENDED: i32 = 0x10_0000;
    const INTERRUPTED: i32 = 0x20_0000;
    const IN_NATIVE: i32 = 0x40_0000;
    let status = java::status(cx, thread);
    let Some(record) = java::record_of(cx, thread) else { return status.0 };
    let is_native = || frames::activations(record).next().is_none_or(|frame| frame.method.runs_natively());
    let marks = [
        (SUSPENDED, record.watch.is_suspended()),
        (INTERRUPTED, thread.get(cx, field!(THREAD, "interrupted": u8)) != 0),
        (IN_NATIVE, status == Status::RUNNABLE && is_native()),
    ];
    marks.into_iter().filter(|mark| mark.1).fold(status.0, |state, mark| state | mark.0)
}

extern "C" fn state(_: Agent, thread: Given, out: Out<i32>) -> Outcome {
    in_vm(|call| {
        let thread = thread.thread(call)?;
        let state = stopped(call, thread, |cx, _| Ok(state_of(cx, thread)));
        out.set(state.unwrap_or_else(|_| java::status(call, thread).0))
    })
}

extern "C" fn current(_: Agent, out: Out<Object>) -> Outcome {
    in_vm(|call| {
        let thread = call.load(&call.thread().header.current_thread);
        out.set(call.local(thread))
    })
}

pub fn export(call: &mut Call, objects: Vec<Handle>, count: Out<i32>, out: Out<*mut Object>) -> Outcome {
    out.set_array(count, objects.into_iter().map(|object| call.local(object)))
}

extern "C" fn all(_: Agent, count: Out<i32>, out: Out<*mut Object>) -> Outcome {
    in_vm(|call| {
        let threads = alive(call);
        export(call, threads, count, out)
    })
}

fn group_of<'s>(cx: &Cx<'s>, thread: Handle) -> Option<Handle<'s>> {
    thread_field!(cx, thread, "group": Ref).and_then(|(holder, slot)| holder.get_ref(cx, slot))
}

fn name_text(cx: &Cx, name: Option<Handle>) -> *mut u8 {
    optional_text(name.map(|name| strings::to_mutf8(cx, name)).as_deref())
}

/// `jvmtiThreadInfo`.
#[repr(C)]
struct Info {
    name: *mut u8,
    priority: i32,
    is_daemon: bool,
    group: Object,
    loader: Object,
}

extern "C" fn info(_: Agent, thread: Given, out: Out<Info>) -> Outcome {
    in_vm(|call| {
        let thread = thread.thread(call)?;
        let group = group_of(call, thread).filter(|_| java::status(call, thread) != Status::TERMINATED);
        let loader = thread.get_ref(call, field!(THREAD, "contextClassLoader": Ref));
        let priority = thread_field!(call, thread, "priority": i32).map(|(holder, slot)| holder.get(call, slot));
        out.set(Info {
            name: name_text(call, thread.get_ref(call, field!(THREAD, "name": Ref))),
            priority: priority.unwrap_or(lang::thread::NORMAL_PRIORITY),
            is_daemon: java::is_daemon(call, thread),
            group: call.local(group),
            loader: call.local(loader),
        })
    })
}

fn parent_of<'s>(cx: &Cx<'s>, group: Handle) -> Option<Handle<'s>> {
    group.get_ref(cx, field!(GROUP, "parent": Ref))
}

extern "C" fn top_groups(_: Agent, count: Out<i32>, out: Out<*mut Object>) -> Outcome {
    in_vm(|call| {
        let system = lang::thread::main_group(call).and_then(|main| parent_of(call, main));
        export(call, Vec::from_iter(system), count, out)
    })
}

/// `jvmtiThreadGroupInfo`.
#[repr(C)]
struct GroupInfo {
    parent: Object,
    name: *mut u8,
    max_priority: i32,
    is_daemon: bool,
}

extern "C" fn group_info(_: Agent, group: Given, out: Out<GroupInfo>) -> Outcome {
    in_vm(|call| {
        let group = group.instance(call, GROUP, INVALID_THREAD_GROUP)?;
        let parent = parent_of(call, group);
        out.set(GroupInfo {
            parent: call.local(parent),
            name: name_text(call, group.get_ref(call, field!(GROUP, "name": Ref))),
            max_priority: group.get(call, field!(GROUP, "maxPriority": i32)),
            is_daemon: group.get(call, field!(GROUP, "daemon": u8)) != 0,
        })
    })
}

/// They are read without the group's lock, which a suspended thread may hold.
fn subgroups<'s>(cx: &Cx<'s>, group: Handle) -> Vec<Handle<'s>> {
    let elements = |slot| {
        let array = group.get_ref(cx, slot);
        array.into_iter().flat_map(|array| (0..array.length(cx)).filter_map(move |index| array.element(cx, index)))
    };
    let weak = (vm().feature >= 21).then(|| elements(field!(GROUP, "weaks": Ref))).into_iter().flatten();
    let referents = weak.filter_map(|weak| weak.get_ref(cx, field!("java/lang/ref/Reference", "referent": Ref)));
    elements(field!(GROUP, "groups": Ref)).chain(referents).collect()
}

extern "C" fn children(
    _: Agent,
    group: Given,
    thread_count: Out<i32>,
    threads: Out<*mut Object>,
    group_count: Out<i32>,
    groups: Out<*mut Object>,
) -> Outcome {
    in_vm(|call| {
        let (group, mut members) = (group.instance(call, GROUP, INVALID_THREAD_GROUP)?, alive(call));
        members.retain(|&thread| call.raw(group_of(call, thread)) == call.raw(group));
        let subgroups = subgroups(call, group);
        export(call, members, thread_count, threads).and(export(call, subgroups, group_count, groups))
    })
}

extern "C" fn run_agent_thread(
    agent: Agent,
    thread: Given,
    function: usize,
    argument: usize,
    priority: i32,
) -> Outcome {
    require(function != 0, NULL_POINTER).and(require((1..=10).contains(&priority), INVALID_PRIORITY))?;
    in_vm(|call| {
        let thread = thread.instance(call, THREAD, INVALID_THREAD)?;
        let (holder, daemon) = thread_field!(call, thread, "daemon": u8).ok_or(INVALID_THREAD)?;
        holder.set(call, daemon, 1);
        lang::thread::set_priority(call, thread, priority)?;
        let run = move |cx: &mut Cx, _: Handle| {
            let env = Env::of(cx.thread()).address();
            events::natively(cx, || events::call_back(agent, function, &[env, argument]));
        };
        lang::thread::start_with(call, thread, run).map_err(|_| OUT_OF_MEMORY)
    })
}

extern "C" fn interrupt(agent: Agent, thread: Given) -> Outcome {
    agent.needs(can::SIGNAL)?;
    in_vm(|call| {
        let thread = thread.thread(call)?;
        record_of(call, thread)?;
        thread.set(call, field!(THREAD, "interrupted": u8), 1);
        java::interrupt(call, thread);
        Ok(())
    })
}

extern "C" fn stop(agent: Agent, thread: Given, exception: Given) -> Outcome {
    agent.needs(can::SIGNAL)?;
    in_vm(|call| {
        let (thread, exception) =
            (thread.thread(call)?, exception.instance(call, "java/lang/Throwable", INVALID_OBJECT)?);
        lang::thread::stop(call, thread, exception).map_err(|_| NOT_AVAILABLE)
    })
}

extern "C" fn storage(agent: Agent, thread: Given, out: Out<usize>) -> Outcome {
    in_vm(|call| out.set(agent.of_thread(record(call, thread)?, |state| state.storage)))
}

extern "C" fn set_storage(agent: Agent, thread: Given, data: usize) -> Outcome {
    in_vm(|call| record(call, thread).map(|thread| agent.of_thread(thread, |state| state.storage = data)))
}

/// A thread that suspends itself has yet to wait.
fn set_suspended(cx: &mut Cx, thread: Handle, suspends: bool) -> Outcome {
    let unchanged = if suspends { THREAD_SUSPENDED } else { THREAD_NOT_SUSPENDED };
    stopped(cx, thread, |_, thread| require(thread.set_suspended(suspends), unchanged))
}

/// Runs `change`, and then waits if that has suspended the caller.
fn suspending(agent: Agent, change: impl FnOnce(&mut Call) -> Outcome) -> Outcome {
    agent.needs(can::SUSPEND)?;
    in_vm(|call| change(call).inspect(|()| call.obey_suspension()))
}

extern "C" fn suspend<const SUSPENDS: bool>(agent: Agent, thread: Given) -> Outcome {
    suspending(agent, |call| thread.thread(call).and_then(|thread| set_suspended(call, thread, SUSPENDS)))
}

extern "C" fn suspend_list<const SUSPENDS: bool>(
    agent: Agent,
    count: i32,
    threads: Items<Given>,
    results: Out<Outcome>,
) -> Outcome {
    suspending(agent, |call| {
        let each = |thread: &Given| thread.thread(call).and_then(|thread| set_suspended(call, thread, SUSPENDS));
        results.set_all(threads.get(count)?.iter().map(each))
    })
}

extern "C" fn suspend_virtual<const SUSPENDS: bool>(agent: Agent, count: i32, spared: Items<Given>) -> Outcome {
    agent.needs(can::SEE_VIRTUAL_THREADS)?;
    suspending(agent, |call| {
        let spared = Vec::from_iter(spared.get(count)?.iter().filter_map(|thread| thread.get(call)));
        for thread in lang::thread::alive(call) {
            if is_virtual(call, thread) && !spared.iter().any(|other| other.is(call, thread)) {
                // It may be in that state already, or have ended.
                let _ = set_suspended(call, thread, SUSPENDS);
            }
        }
        Ok(())
    })
}

slots!(
    4: all, 5: suspend::<true>, 6: suspend::<false>, 7: stop, 8: interrupt, 9: info, 12: run_agent_thread, 13: top_groups,
    14: group_info, 15: children, 17: state, 18: current, 92: suspend_list::<true>, 93: suspend_list::<false>,
    102: storage, 103: set_storage, 118: suspend_virtual::<true>, 119: suspend_virtual::<false>,
);
