//! Breakpoints, watched fields, and requests to hear of a frame's end.

use std::sync::Once;

use dewar_engine::debug::{self, Point};
use dewar_runtime::agents::{Kinds, kind};
use dewar_runtime::classes::unload;
use dewar_runtime::frames;
use dewar_runtime::memory::arena::Condemned;

use super::call::{FieldId, Given, MethodId, in_vm};
use super::capabilities::{can, needed_for};
use super::environment::{self, Agent};
use super::errors::*;
use super::{stacks, threads};

fn purge(dead: &Condemned) {
    environment::all().into_iter().for_each(|agent| agent.points.lock().retain(|(_, point)| !point.is_in_arenas(dead)));
}

fn change(agent: Agent, kind: Kinds, point: Point, sets: bool) -> Outcome {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| unload::listen(purge));
    agent.needs(needed_for(kind))?;
    in_vm(|call| {
        if !sets {
            return require(
                agent.drop_points(call, |other_kind, other| (other_kind, other) == (kind, point)),
                NOT_FOUND,
            );
        }
        let mut points = agent.points.lock();
        require(!points.contains(&(kind, point)), DUPLICATE)?;
        points.push((kind, point));
        drop(points);
        debug::add(call, point);
        Ok(())
    })
}

extern "C" fn breakpoint<const SETS: bool>(agent: Agent, method: MethodId, bci: i64) -> Outcome {
    let method = method.get()?;
    let instruction = method.code().and_then(|code| code.instructions().find(|it| i64::from(it.bci) == bci));
    change(agent, kind::BREAKPOINT, Point::Instruction(method, instruction.ok_or(INVALID_LOCATION)?.bci), SETS)
}

extern "C" fn watch<const KIND: Kinds, const SETS: bool>(agent: Agent, _: Given, field: FieldId) -> Outcome {
    change(agent, KIND, Point::Field(field.ok_or(INVALID_FIELDID)?), SETS)
}

extern "C" fn notify_frame_pop(agent: Agent, thread: Given, depth: i32) -> Outcome {
    agent.needs(can::SEE_FRAME_POPS)?;
    in_vm(|call| {
        let (thread, depth) = (thread.thread(call)?, stacks::count_of(depth)?);
        let method = threads::stopped(call, thread, |cx, thread| {
            require(thread == cx.thread() || thread.watch.is_suspended(), THREAD_NOT_SUSPENDED)?;
            let method = frames::activations(thread).nth(depth).ok_or(NO_MORE_FRAMES)?.method;
            method.code().ok_or(OPAQUE_FRAME)?;
            let request = (frames::activations(thread).count() - depth, method);
            agent.of_thread(thread, |state| {
                require(!state.frame_pops.contains(&request), DUPLICATE).map(|()| state.frame_pops.push(request))
            })?;
            Ok(method)
        })?;
        debug::add(call, Point::Returns(method));
        Ok(())
    })
}

extern "C" fn clear_frame_pops(agent: Agent, thread: Given) -> Outcome {
    agent.needs(can::SEE_FRAME_POPS)?;
    in_vm(|call| threads::record(call, thread).map(|thread| _ = agent.drop_frame_pops(call, thread, |_| true)))
}

slots!(
    20: notify_frame_pop, 38: breakpoint::<true>, 39: breakpoint::<false>, 41: watch::<{ kind::FIELD_READ }, true>,
    42: watch::<{ kind::FIELD_READ }, false>, 43: watch::<{ kind::FIELD_WRITE }, true>,
    44: watch::<{ kind::FIELD_WRITE }, false>, 67: clear_frame_pops,
);
