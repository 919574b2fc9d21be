//! Which threads hold and await objects' monitors.

use dewar_runtime::stack::Stack;
use dewar_runtime::threads::java::{self, Status};
use dewar_runtime::{Cx, Handle, Thread};

use super::call::{Given, Out, array, in_vm};
use super::capabilities::can;
use super::environment::Agent;
use super::errors::*;
use super::threads::{self, stopped};
use crate::declare::Object;

/// What the thread is waiting for or on, with its status.
fn awaited<'s>(cx: &Cx<'s>, thread: &Thread) -> Option<(Handle<'s>, Status)> {
    Some((cx.load(&thread.blocked_on)?, java::status(cx, cx.load(&thread.object)?)))
}

/// Each hold that a stopped thread has on a monitor, innermost first, with the depth of the frame that took it; -1 for JNI.
fn holds<'s>(cx: &Cx<'s>, thread: &Thread) -> Vec<(Handle<'s>, i32)> {
    let mut all =
        Vec::from_iter(Stack::current(cx, thread).monitors.into_iter().map(|(depth, object)| (object, depth as i32)));
    thread.with_locks(|_, jni| all.extend(jni.iter().filter_map(|entry| Some((cx.load(&entry.object)?, -1)))));
    // `Object.wait` leaves its entries where they are.
    all.retain(|hold| cx.raw(hold.0) != thread.blocked_on.get());
    all
}

fn owned_by<'s>(cx: &mut Cx<'s>, thread: Given) -> Outcome<Vec<(Handle<'s>, i32)>> {
    let thread = thread.thread(cx)?;
    let all = stopped(cx, thread, |cx, thread| Ok(holds(cx, thread)))?;
    let is_first = |index: usize| !all[..index].iter().any(|other| other.0.is(cx, all[index].0));
    Ok((0..all.len()).filter(|&index| is_first(index)).map(|index| all[index]).collect())
}

extern "C" fn owned(agent: Agent, thread: Given, count: Out<i32>, out: Out<*mut Object>) -> Outcome {
    agent.needs(can::GET_OWNED_MONITORS)?;
    in_vm(|call| {
        let objects = owned_by(call, thread)?.into_iter().map(|hold| hold.0).collect();
        threads::export(call, objects, count, out)
    })
}

/// `jvmtiMonitorStackDepthInfo`.
#[repr(C)]
struct Hold {
    object: Object,
    depth: i32,
}

extern "C" fn owned_with_depths(agent: Agent, thread: Given, count: Out<i32>, out: Out<*mut Hold>) -> Outcome {
    agent.needs(can::GET_MONITOR_DEPTHS)?;
    in_vm(|call| {
        let holds = owned_by(call, thread)?;
        out.set_array(count, holds.into_iter().map(|(object, depth)| Hold { object: call.local(object), depth }))
    })
}

extern "C" fn contended(agent: Agent, thread: Given, out: Out<Object>) -> Outcome {
    agent.needs(can::GET_CONTENDED_MONITOR)?;
    in_vm(|call| {
        let thread = thread.thread(call)?;
        let awaited = stopped(call, thread, |cx, thread| Ok(awaited(cx, thread)))?;
        // Since version 23, a thread that has not been notified does not count.
        let object = awaited.filter(|it| it.1 == Status::BLOCKED || super::feature() < 23).map(|it| it.0);
        out.set(call.local(object))
    })
}

/// `jvmtiMonitorUsage`.
#[repr(C)]
struct Usage {
    owner: Object,
    holds: i32,
    entering_count: i32,
    entering: *mut Object,
    waiting_count: i32,
    waiting: *mut Object,
}

extern "C" fn usage(agent: Agent, object: Given, out: Out<Usage>) -> Outcome {
    agent.needs(can::GET_MONITOR_USAGE)?;
    in_vm(|call| {
        let (object, mut owner, mut queues) = (object.object(call)?, (None, 0), [Vec::new(), Vec::new()]);
        call.stop_the_world(|cx, threads| {
            for thread in threads {
                match holds(cx, thread).into_iter().filter(|hold| hold.0.is(cx, object)).count() {
                    0 => {}
                    count => owner = (cx.load(&thread.object), count as i32),
                }
                if let Some((_, status)) = awaited(cx, thread).filter(|it| it.0.is(cx, object)) {
                    queues[usize::from(status != Status::BLOCKED)].extend(cx.load(&thread.object));
                }
            }
        });
        let [(entering_count, entering), (waiting_count, waiting)] = queues
            .map(|queue| (queue.len() as i32, array(queue.into_iter().map(|thread| call.local(thread)).collect())));
        out.set(Usage { owner: call.local(owner.0), holds: owner.1, entering_count, entering, waiting_count, waiting })
    })
}

slots!(10: owned, 11: contended, 59: usage, 153: owned_with_depths);
