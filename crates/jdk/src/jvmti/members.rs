//! Questions about fields and methods.

use dewar_classfile::{Attributes, Code, access};

use super::call::{FieldId, Given, MethodId, Out, in_vm, optional_text, text};
use super::capabilities::can;
use super::environment::Agent;
use super::errors::*;
use crate::declare::Object;

type Texts = [Out<*mut u8>; 3];

fn describe(
    [name_out, descriptor_out, generic]: Texts,
    name: &[u8],
    descriptor: &[u8],
    attributes: Option<Attributes>,
) -> Outcome {
    name_out.offer(|| text(name));
    descriptor_out.offer(|| text(descriptor));
    generic.offer(|| optional_text(attributes.and_then(Attributes::signature)));
    Ok(())
}

fn is_synthetic(flags: u16, attributes: Option<Attributes>) -> bool {
    flags & access::SYNTHETIC != 0 || attributes.is_some_and(|attributes| attributes.get(b"Synthetic").is_some())
}

extern "C" fn field_name(
    _: Agent,
    _: Given,
    field: FieldId,
    name: Out<*mut u8>,
    descriptor: Out<*mut u8>,
    generic: Out<*mut u8>,
) -> Outcome {
    let field = field.ok_or(INVALID_FIELDID)?;
    describe([name, descriptor, generic], field.name(), field.descriptor(), field.file().map(|file| file.attributes()))
}

extern "C" fn field_class(_: Agent, _: Given, field: FieldId, out: Out<Object>) -> Outcome {
    in_vm(|call| out.set(call.mirror(field.ok_or(INVALID_FIELDID)?.class())))
}

extern "C" fn field_modifiers(_: Agent, _: Given, field: FieldId, out: Out<i32>) -> Outcome {
    out.set(field.ok_or(INVALID_FIELDID)?.flags.into())
}

extern "C" fn is_field_synthetic(agent: Agent, _: Given, field: FieldId, out: Out<bool>) -> Outcome {
    agent.needs(can::GET_SYNTHETIC)?;
    let field = field.ok_or(INVALID_FIELDID)?;
    out.set(is_synthetic(field.flags, field.file().map(|file| file.attributes())))
}

extern "C" fn method_name(
    _: Agent,
    method: MethodId,
    name: Out<*mut u8>,
    descriptor: Out<*mut u8>,
    generic: Out<*mut u8>,
) -> Outcome {
    let method = method.get()?;
    describe([name, descriptor, generic], method.name(), method.descriptor(), Some(method.file().attributes()))
}

extern "C" fn method_class(_: Agent, method: MethodId, out: Out<Object>) -> Outcome {
    in_vm(|call| out.set(call.mirror(method.get()?.class())))
}

extern "C" fn method_modifiers(_: Agent, method: MethodId, out: Out<i32>) -> Outcome {
    out.set(method.get()?.flags().into())
}

extern "C" fn is_method_synthetic(agent: Agent, method: MethodId, out: Out<bool>) -> Outcome {
    agent.needs(can::GET_SYNTHETIC)?;
    let method = method.get()?;
    out.set(is_synthetic(method.flags(), Some(method.file().attributes())))
}

extern "C" fn is_native(_: Agent, method: MethodId, out: Out<bool>) -> Outcome {
    out.set(method.get()?.is(access::NATIVE))
}

extern "C" fn is_obsolete(_: Agent, method: MethodId, out: Out<bool>) -> Outcome {
    method.get().and_then(|_| out.set(method.is_obsolete()))
}

/// An abstract method has none.
fn code(method: MethodId) -> Outcome<Option<Code<'static>>> {
    let method = method.get()?;
    require(!method.is(access::NATIVE), NATIVE_METHOD).map(|()| method.code())
}

extern "C" fn max_locals(_: Agent, method: MethodId, out: Out<i32>) -> Outcome {
    out.set(code(method)?.map_or(0, Code::max_locals).into())
}

extern "C" fn argument_slots(_: Agent, method: MethodId, out: Out<i32>) -> Outcome {
    code(method)?;
    out.set(method.get()?.header.argument_slots.into())
}

extern "C" fn range(_: Agent, method: MethodId, start: Out<i64>, end: Out<i64>) -> Outcome {
    let length = code(method)?.map_or(0, |code| code.bytes().len() as i64);
    start.set(if length == 0 { -1 } else { 0 })?;
    end.set(length - 1)
}

extern "C" fn bytecodes(agent: Agent, method: MethodId, count: Out<i32>, out: Out<*mut u8>) -> Outcome {
    agent.needs(can::GET_BYTECODES)?;
    out.set_array(count, code(method)?.map(Code::bytes).unwrap_or_default().iter().copied())
}

/// `jvmtiLineNumberEntry`.
#[repr(C)]
struct Line {
    start: i64,
    line: i32,
}

extern "C" fn lines(agent: Agent, method: MethodId, count: Out<i32>, out: Out<*mut Line>) -> Outcome {
    agent.needs(can::GET_LINES)?;
    let code = code(method)?.filter(|code| code.line_numbers().next().is_some()).ok_or(ABSENT_INFORMATION)?;
    out.set_array(count, code.line_numbers().map(|row| Line { start: row.start.into(), line: row.line.into() }))
}

/// `jvmtiLocalVariableEntry`.
#[repr(C)]
struct Variable {
    start: i64,
    length: i32,
    name: *mut u8,
    descriptor: *mut u8,
    generic: *mut u8,
    slot: i32,
}

extern "C" fn variables(agent: Agent, method: MethodId, count: Out<i32>, out: Out<*mut Variable>) -> Outcome {
    agent.needs(can::ACCESS_LOCALS)?;
    // A static method without variables has no table, even where the class was compiled with them.
    let mut bodies = method.get()?.version().methods().iter().filter_map(|other| other.code());
    let code = code(method)?.filter(|_| bodies.any(|code| code.local_variables().next().is_some()));
    let code = code.ok_or(ABSENT_INFORMATION)?;
    let rows = code.local_variables().map(|row| {
        let generic = code.local_variable_types().find(|other| (other.start, other.slot) == (row.start, row.slot));
        Variable {
            start: row.start.into(),
            length: row.length.into(),
            name: text(row.name),
            descriptor: text(row.descriptor),
            generic: optional_text(generic.map(|generic| generic.descriptor)),
            slot: row.slot.into(),
        }
    });
    out.set_array(count, rows)
}

slots!(
    60: field_name, 61: field_class, 62: field_modifiers, 63: is_field_synthetic, 64: method_name, 65: method_class,
    66: method_modifiers, 68: max_locals, 69: argument_slots, 70: lines, 71: range, 72: variables, 75: bytecodes,
    76: is_native, 77: is_method_synthetic, 91: is_obsolete,
);
