//! `-XX:+TraceBytecodes`: each instruction of the chosen methods, with the frame as the instruction leaves it.

use std::cell::RefCell;

use dewar_classfile::flow::SlotKind;
use dewar_classfile::{Instruction, mutf8, op};
use dewar_runtime::frames::{Arguments, InterpreterFrame};
use dewar_runtime::{Cx, Method, Value, class, strings};

thread_local! {
    /// For each traced frame, newest last: the instruction that it began last, whose line is still to be printed.
    static BEGUN: RefCell<Vec<(usize, &'static Method, Instruction<'static>)>> = const { RefCell::new(Vec::new()) };
}

fn show(cx: &Cx, value: Value) -> String {
    match value {
        Value::Void => "-".into(),
        Value::Int(value) => value.to_string(),
        Value::Long(value) => format!("{value}L"),
        Value::Float(value) => format!("{value:?}f"),
        Value::Double(value) => format!("{value:?}"),
        Value::Ref(None) => "null".into(),
        Value::Ref(Some(object)) if object.class(cx) == class!("java/lang/String") => {
            format!("{:?}", strings::to_string(cx, object))
        }
        Value::Ref(Some(object)) => object.class(cx).to_string().escape_debug().to_string(),
    }
}

fn show_slots(cx: &Cx, slots: Arguments, kinds: &[SlotKind]) -> String {
    let values = kinds.iter().enumerate().map(|(slot, &kind)| show(cx, InterpreterFrame::value(cx, slots, slot, kind)));
    values.collect::<Vec<_>>().join(", ")
}

fn print(method: &Method, instruction: &Instruction, state: &str) {
    let name = format!("{}.{}", method.class(), mutf8::to_str(method.name()));
    let line = format!("{} {:4} {:16}{state}", name.escape_debug(), instruction.bci, instruction.info().name);
    println!("{}", line.trim_end());
}

/// Runs before each instruction.
pub(super) fn trace(cx: &Cx, frame: InterpreterFrame, method: &'static Method, instruction: Instruction<'static>) {
    BEGUN.with_borrow_mut(|begun| {
        // Frames below this one have been left by exceptions.
        while let Some((fp, other, before)) = begun.pop_if(|entry| entry.0 <= frame.fp) {
            match frame.state().filter(|_| fp == frame.fp && other == method) {
                Some(state) => {
                    let (stack, locals) =
                        (show_slots(cx, frame.stack(), &state.stack), show_slots(cx, frame.locals(), &state.locals));
                    print(method, &before, &format!("stack [{stack}] locals [{locals}]"));
                }
                None => print(other, &before, "throws"),
            }
        }
        match instruction.flow() {
            op::Flow::Return => print(method, &instruction, ""),
            _ => begun.push((frame.fp, method, instruction)),
        }
    });
}
