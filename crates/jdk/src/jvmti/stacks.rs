//! Threads' frames, and their variables. Hidden frames are shown.

use dewar_classfile::{BasicType, descriptor};
use dewar_engine::debug::locals::{Fault, Local};
use dewar_runtime::classes::load;
use dewar_runtime::threads::java;
use dewar_runtime::{Cx, Handle, Thread, Value, frames};

use super::call::{Call, Given, Items, Location, MethodId, Out, array, in_vm};
use super::capabilities::can;
use super::environment::Agent;
use super::errors::*;
use super::threads::{self, stopped};
use crate::declare::Object;

pub fn count_of(number: i32) -> Outcome<usize> {
    usize::try_from(number).map_err(|_| ILLEGAL_ARGUMENT)
}

fn with_stack(thread: Given, work: impl FnOnce(&Thread) -> Outcome) -> Outcome {
    in_vm(|call| thread.thread(call).and_then(|thread| stopped(call, thread, |_, thread| work(thread))))
}

extern "C" fn frame_count(_: Agent, thread: Given, out: Out<i32>) -> Outcome {
    with_stack(thread, |thread| out.set(frames::activations(thread).count() as i32))
}

extern "C" fn location(_: Agent, thread: Given, depth: i32, method: Out<MethodId>, bci: Out<i64>) -> Outcome {
    with_stack(thread, |thread| {
        let at = Location::from(frames::activations(thread).nth(count_of(depth)?).ok_or(NO_MORE_FRAMES)?);
        method.set(at.method).and(bci.set(at.bci))
    })
}

/// A negative `start` counts from the oldest frame.
extern "C" fn trace(_: Agent, thread: Given, start: i32, most: i32, out: Out<Location>, count: Out<i32>) -> Outcome {
    with_stack(thread, |thread| {
        let from_end = || frames::activations(thread).count().checked_sub(start.unsigned_abs() as usize);
        let skipped = usize::try_from(start).ok().or_else(from_end).ok_or(ILLEGAL_ARGUMENT)?;
        let mut rest = frames::activations(thread).skip(skipped).peekable();
        require(start <= 0 || rest.peek().is_some(), ILLEGAL_ARGUMENT)?;
        let frames = Vec::from_iter(rest.take(count_of(most)?).map(Location::from));
        count.set(frames.len() as i32).and(out.set_all(frames))
    })
}

/// `jvmtiStackInfo`.
#[repr(C)]
struct Stack {
    thread: Object,
    state: i32,
    frames: *mut Location,
    count: i32,
}

/// The stacks at one moment, followed by their frames in the same piece of memory.
fn stacks(call: &mut Call, threads: &[Handle], most: usize) -> *mut Stack {
    let all: Vec<(i32, Vec<Location>)> = call.stop_the_world(|cx, _| {
        let frames = |&thread: &Handle| java::record_of(cx, thread).into_iter().flat_map(frames::activations);
        threads
            .iter()
            .map(|it| (threads::state_of(cx, *it), frames(it).take(most).map(Location::from).collect()))
            .collect()
    });
    let size = all.iter().map(|(_, frames)| size_of::<Stack>() + size_of_val(&frames[..])).sum();
    let start = array(vec![0u8; size]).cast::<Stack>();
    // SAFETY: the memory is aligned, and has room for one `Stack` a thread and then for every frame.
    unsafe {
        let mut next = start.add(all.len()).cast::<Location>();
        for (index, (state, frames)) in all.into_iter().enumerate() {
            let thread = call.local(threads[index]);
            start.add(index).write(Stack { thread, state, frames: next, count: frames.len() as i32 });
            next.copy_from(frames.as_ptr(), frames.len());
            next = next.add(frames.len());
        }
    }
    start
}

extern "C" fn all_traces(_: Agent, most: i32, out: Out<*mut Stack>, count: Out<i32>) -> Outcome {
    in_vm(|call| {
        let threads = threads::alive(call);
        count.set(threads.len() as i32)?;
        out.set(stacks(call, &threads, count_of(most)?))
    })
}

extern "C" fn listed_traces(_: Agent, count: i32, threads: Items<Given>, most: i32, out: Out<*mut Stack>) -> Outcome {
    in_vm(|call| {
        let threads = threads.get(count)?.iter().map(|thread| thread.thread(call)).collect::<Outcome<Vec<_>>>()?;
        out.set(stacks(call, &threads, count_of(most)?))
    })
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::NoFrame => NO_MORE_FRAMES,
            Fault::Opaque => OPAQUE_FRAME,
            Fault::NoValue => INVALID_SLOT,
            Fault::OtherType => TYPE_MISMATCH,
        }
    }
}

/// Which variable an agent means: its thread, the depth of its frame, and its slot.
type Variable = (Given, i32, i32);

fn with_local<'s, T>(
    cx: &mut Cx<'s>,
    agent: Agent,
    (thread, depth, slot): Variable,
    kind: BasicType,
    work: impl FnOnce(&Cx<'s>, Local) -> Outcome<T>,
) -> Outcome<T> {
    agent.needs(can::ACCESS_LOCALS)?;
    let (thread, depth, slot) =
        (thread.thread(cx)?, count_of(depth)?, usize::try_from(slot).map_err(|_| INVALID_SLOT)?);
    stopped(cx, thread, |cx, thread| work(cx, Local::find(thread, depth, slot, kind)?))
}

macro_rules! primitive_locals {
    ($($get:ident, $set:ident: $type:ty, $kind:ident;)*) => {$(
        extern "C" fn $get(agent: Agent, thread: Given, depth: i32, slot: i32, out: Out<$type>) -> Outcome {
            in_vm(|call| match with_local(call, agent, (thread, depth, slot), BasicType::$kind, |cx, it| Ok(it.get(cx)?))? {
                Value::$kind(value) => out.set(value),
                _ => Err(TYPE_MISMATCH),
            })
        }

        extern "C" fn $set(agent: Agent, thread: Given, depth: i32, slot: i32, value: $type) -> Outcome {
            in_vm(|call| {
                with_local(call, agent, (thread, depth, slot), BasicType::$kind, |cx, local| {
                    local.set(cx, value.into());
                    Ok(())
                })
            })
        }
    )*};
}

primitive_locals! {
    int, set_int: i32, Int;
    long, set_long: i64, Long;
    float, set_float: f32, Float;
    double, set_double: f64, Double;
}

fn read_object(agent: Agent, variable: Variable, is_receiver: bool, out: Out<Object>) -> Outcome {
    in_vm(|call| {
        let value = with_local(call, agent, variable, BasicType::Reference, |cx, local| {
            require(!is_receiver || !local.at.method.is_static(), INVALID_SLOT)?;
            Ok(local.get(cx)?)
        })?;
        out.set(call.local(value.object()))
    })
}

extern "C" fn object(agent: Agent, thread: Given, depth: i32, slot: i32, out: Out<Object>) -> Outcome {
    read_object(agent, (thread, depth, slot), false, out)
}

extern "C" fn receiver(agent: Agent, thread: Given, depth: i32, out: Out<Object>) -> Outcome {
    read_object(agent, (thread, depth, 0), true, out)
}

/// Whether the variable's declaration, if there is one, admits the object.
fn admits(cx: &Cx, local: &Local, slot: i32, object: Handle) -> bool {
    let (method, bci) = (local.at.method, local.at.bci);
    let mut rows = method.code().into_iter().flat_map(|code| code.local_variables());
    let declared =
        rows.find(|row| i32::from(row.slot) == slot && bci.wrapping_sub(row.start.into()) <= row.length.into());
    declared.and_then(|row| descriptor::class_name(row.descriptor)).is_none_or(|name| {
        let class = object.class(cx);
        match load::find_loaded(method.class().loader(), name) {
            Some(declared) => class.is_subtype_of(declared),
            None => class.chain().chain(class.all_interfaces()).any(|class| class.name() == name),
        }
    })
}

extern "C" fn set_object(agent: Agent, thread: Given, depth: i32, slot: i32, value: Given) -> Outcome {
    in_vm(|call| {
        with_local(call, agent, (thread, depth, slot), BasicType::Reference, |cx, local| {
            let object = value.get(cx);
            require(object.is_none_or(|object| admits(cx, &local, slot, object)), TYPE_MISMATCH)?;
            local.set(cx, object.into());
            Ok(())
        })
    })
}

slots!(
    16: frame_count, 19: location, 21: object, 22: int, 23: long, 24: float, 25: double, 26: set_object, 27: set_int,
    28: set_long, 29: set_float, 30: set_double, 100: all_traces, 101: listed_traces, 104: trace, 155: receiver,
);
