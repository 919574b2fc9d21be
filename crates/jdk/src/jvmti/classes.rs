//! Questions about classes.

use std::iter::successors;

use dewar_classfile::ClassFile;
use dewar_layout::class::state;
use dewar_runtime::classes::unload::classes_and_arrays;
use dewar_runtime::{Class, Loader};

use super::call::{Call, FieldId, Given, MethodId, Out, in_vm, optional_text, text};
use super::capabilities::can;
use super::environment::Agent;
use super::errors::*;
use crate::declare::Object;

fn about(class: Given, answer: impl FnOnce(&mut Call, &'static Class) -> Outcome) -> Outcome {
    in_vm(|call| class.class(call).and_then(|class| answer(call, class)))
}

/// As [`about`], for what only a linked class has.
fn about_members(class: Given, answer: impl FnOnce(&mut Call, &'static Class) -> Outcome) -> Outcome {
    about(class, |call, class| {
        require(class.class_file().is_none() || class.state() != state::LOADED, CLASS_NOT_PREPARED)?;
        answer(call, class)
    })
}

fn file(class: &'static Class) -> Outcome<ClassFile<'static>> {
    class.newest_version().class_file().ok_or(ABSENT_INFORMATION)
}

extern "C" fn loaded(_: Agent, count: Out<i32>, out: Out<*mut Object>) -> Outcome {
    in_vm(|call| {
        let all = Loader::all().flat_map(classes_and_arrays).filter(|class| !class.is_primitive());
        out.set_array(count, all.map(|class| call.mirror(class)))
    })
}

extern "C" fn initiated(_: Agent, loader: Given, count: Out<i32>, out: Out<*mut Object>) -> Outcome {
    in_vm(|call| {
        let primitives = dewar_runtime::BasicType::PRIMITIVES.map(Class::primitive);
        let elements = loader.loader(call)?.initiated().into_iter().chain(primitives);
        let all = elements.flat_map(|class| successors(Some(class), |class| class.existing_array_class()));
        out.set_array(count, all.filter(|class| !class.is_primitive()).map(|class| call.mirror(class)))
    })
}

extern "C" fn signature(_: Agent, class: Given, out: Out<*mut u8>, generic: Out<*mut u8>) -> Outcome {
    about(class, |_, class| {
        let mut descriptor = class.descriptor();
        if let Some(plus) = descriptor.iter().rposition(|&byte| byte == b'+').filter(|_| class.innermost().is_hidden())
        {
            descriptor[plus] = b'.';
        }
        out.offer(|| text(&descriptor));
        generic.offer(|| optional_text(file(class).ok().and_then(|file| file.attributes().signature())));
        Ok(())
    })
}

extern "C" fn status(_: Agent, class: Given, out: Out<i32>) -> Outcome {
    const PREPARED: i32 = 1 | 2;
    const INITIALISED: i32 = 4;
    const ERROR: i32 = 8;
    const ARRAY: i32 = 16;
    const PRIMITIVE: i32 = 32;
    about(class, |_, class| {
        out.set(match class.state() {
            _ if class.is_array() => ARRAY,
            _ if class.is_primitive() => PRIMITIVE,
            state::LOADED => 0,
            state::INITIALISED => PREPARED | INITIALISED,
            state::FAILED => PREPARED | ERROR,
            _ => PREPARED,
        })
    })
}

extern "C" fn source_file(agent: Agent, class: Given, out: Out<*mut u8>) -> Outcome {
    agent.needs(can::GET_SOURCE_FILE)?;
    about(class, |_, class| out.set(text(file(class)?.source_file().ok_or(ABSENT_INFORMATION)?)))
}

extern "C" fn debug_extension(agent: Agent, class: Given, out: Out<*mut u8>) -> Outcome {
    agent.needs(can::GET_DEBUG_EXTENSION)?;
    about(class, |_, class| {
        out.set(text(file(class)?.attributes().get(b"SourceDebugExtension").ok_or(ABSENT_INFORMATION)?))
    })
}

extern "C" fn modifiers(_: Agent, class: Given, out: Out<i32>) -> Outcome {
    about(class, |_, class| out.set((class.modifiers() | class.flags() & dewar_classfile::access::SUPER).into()))
}

extern "C" fn methods(_: Agent, class: Given, count: Out<i32>, out: Out<*mut MethodId>) -> Outcome {
    about_members(class, |_, class| out.set_array(count, class.methods().iter().map(|it| MethodId::of(it.newest()))))
}

extern "C" fn fields(_: Agent, class: Given, count: Out<i32>, out: Out<*mut FieldId>) -> Outcome {
    about_members(class, |_, class| out.set_array(count, class.fields().iter().map(Some)))
}

extern "C" fn interfaces(_: Agent, class: Given, count: Out<i32>, out: Out<*mut Object>) -> Outcome {
    about_members(class, |call, class| {
        out.set_array(count, class.interfaces().filter(|_| !class.is_array()).map(|interface| call.mirror(interface)))
    })
}

extern "C" fn versions(_: Agent, class: Given, minor: Out<i32>, major: Out<i32>) -> Outcome {
    about(class, |_, class| {
        minor.set(file(class)?.minor_version().into())?;
        major.set(file(class)?.major_version().into())
    })
}

extern "C" fn is_interface(_: Agent, class: Given, out: Out<bool>) -> Outcome {
    about(class, |_, class| out.set(class.is_interface()))
}

extern "C" fn is_array(_: Agent, class: Given, out: Out<bool>) -> Outcome {
    about(class, |_, class| out.set(class.is_array()))
}

extern "C" fn is_modifiable(_: Agent, class: Given, out: Out<bool>) -> Outcome {
    about(class, |_, class| out.set(class.is_modifiable()))
}

extern "C" fn loader(_: Agent, class: Given, out: Out<Object>) -> Outcome {
    about(class, |call, class| {
        let object = class.loader().object(call);
        out.set(call.local(object))
    })
}

slots!(
    45: is_modifiable, 48: signature, 49: status, 50: source_file, 51: modifiers, 52: methods, 53: fields, 54: interfaces,
    55: is_interface, 56: is_array, 57: loader, 78: loaded, 79: initiated, 90: debug_extension, 145: versions,
);
