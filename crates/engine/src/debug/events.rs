//! Turning what the interpreter and compiled code do into events.

use dewar_classfile::{BasicType, Instruction, op};
use dewar_runtime::agents::{self, Event, kind};
use dewar_runtime::frames::{self, Activation, InterpreterFrame};
use dewar_runtime::linking::resolve;
use dewar_runtime::{Cx, Method, Throws, Value};

use crate::interpreter::runtime::handler_for;

fn operand<'s>(cx: &Cx<'s>, frame: InterpreterFrame, above: usize, kind: BasicType) -> Value<'s> {
    // SAFETY: callers name an operand of the frame's current instruction, which has been verified, with its type.
    unsafe { Value::from_bits(cx, kind, frame.operand(above)) }
}

fn field_use(cx: &mut Cx, frame: InterpreterFrame, at: Activation, instruction: &Instruction) -> Throws<()> {
    let opcode = instruction.opcode;
    let (is_static, writes) = (opcode <= op::PUTSTATIC, matches!(opcode, op::PUTSTATIC | op::PUTFIELD));
    let field = resolve::field_use(cx, at.method, instruction.index(), is_static, writes)?;
    let new_value = writes.then(|| operand(cx, frame, 0, field.kind));
    let above = if writes { field.kind.slots().into() } else { 0 };
    let object = (!is_static).then(|| operand(cx, frame, above, BasicType::Reference).object());
    if !matches!(object, Some(None)) {
        let kind = if writes { kind::FIELD_WRITE } else { kind::FIELD_READ };
        agents::post(cx, kind, Event::Field { at, field, object: object.flatten(), new_value });
    }
    Ok(())
}

/// Before an instruction that is hooked, or that a followed thread runs. Each event may change which others are wanted.
pub(crate) fn before(cx: &mut Cx, frame: InterpreterFrame, instruction: &Instruction) -> Throws<()> {
    let (method, watch) = (frame.method(), &cx.thread().watch);
    let at = Activation { method, bci: instruction.bci };
    if watch.has_entered.take() && at.bci == 0 && watch.wants(kind::ENTRY) {
        agents::post(cx, kind::ENTRY, Event::Entry(method));
    }
    if watch.wants(kind::STEP) && !watch.hides_steps.get() {
        agents::post(cx, kind::STEP, Event::Step(at));
    }
    if super::is_hooked(method, instruction) {
        agents::post(cx, kind::BREAKPOINT, Event::Breakpoint(at));
        if (op::GETSTATIC..=op::PUTFIELD).contains(&instruction.opcode) {
            field_use(cx, frame, at, instruction)?;
        }
    }
    if instruction.flow() == op::Flow::Return {
        let result = operand(cx, frame, 0, method.return_type());
        leaving(cx, method, Some(result));
    }
    Ok(())
}

/// The newest frame is about to return `result`, or else to be removed by an exception.
#[inline]
pub(crate) fn leaving(cx: &mut Cx, method: &'static Method, result: Option<Value>) {
    if cx.thread().watch.wants(kind::EXIT | kind::FRAME_POP) {
        agents::post(cx, kind::EXIT | kind::FRAME_POP, Event::Exit { method, result });
    }
}

/// Runs a native method. A suspended thread stays in it.
#[inline]
pub(crate) fn around_native(
    cx: &mut Cx,
    method: &'static Method,
    call: impl FnOnce(&mut Cx) -> Throws<u64>,
) -> Throws<u64> {
    if cx.thread().watch.wants(kind::ENTRY) {
        agents::post(cx, kind::ENTRY, Event::Entry(method));
    }
    let result = call(cx);
    // A virtual thread may just have left its frames behind.
    if cx.thread().is_followed() && !cx.thread().is_carrying() { after_native(cx, method, result) } else { result }
}

#[cold]
fn after_native(cx: &mut Cx, method: &'static Method, result: Throws<u64>) -> Throws<u64> {
    // SAFETY: the method has just returned these bits.
    let result = result.map(|bits| unsafe { Value::from_bits(cx, method.return_type(), bits) });
    let result = cx.obey_watch().and(result);
    leaving(cx, method, result.as_ref().ok().copied());
    result.map(|value| value.bits(cx))
}

/// The pending exception has just been thrown.
#[inline]
pub(crate) fn thrown(cx: &mut Cx) {
    if cx.thread().watch.wants(kind::EXCEPTION) {
        report_throw(&mut cx.scope());
    }
}

#[cold]
fn report_throw(cx: &mut Cx) {
    let mut running = frames::activations(cx.thread()).filter(|frame| frame.method.code().is_some()).peekable();
    let Some((&at, exception)) = running.peek().zip(cx.exception()) else { return };
    let handler = running.find_map(|Activation { method, bci }| {
        cx.throw(exception);
        handler_for(cx, method, bci).map(|bci| Activation { method, bci })
    });
    cx.throw(exception);
    agents::post(cx, kind::EXCEPTION, Event::Exception { at, exception, handler });
}

/// The newest frame, which is interpreted, is about to go on at a handler.
#[inline]
pub(crate) fn caught(cx: &mut Cx, at: Activation) {
    if let Some(exception) = cx.thread().watch.wants(kind::CATCH).then(|| cx.exception()).flatten() {
        agents::post(cx, kind::CATCH, Event::Catch { at, exception });
    }
}

/// Runs `link`, through which a thread that is stepping does not step.
#[inline]
pub(crate) fn unseen<T>(cx: &mut Cx, link: impl FnOnce(&mut Cx) -> T) -> T {
    let watch = &cx.thread().watch;
    let outer = watch.hides_steps.replace(watch.hides_steps.get() || watch.wants(kind::STEP));
    let result = link(cx);
    watch.hides_steps.set(outer);
    result
}
