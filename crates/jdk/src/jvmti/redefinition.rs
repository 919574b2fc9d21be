//! Showing class files to agents, as classes load and when they are redefined.

use std::borrow::Cow;
use std::ffi::CString;

use dewar_engine::debug::Point;
use dewar_runtime::agents::{Transformed, kind};
use dewar_runtime::classes::define::Definition;
use dewar_runtime::classes::redefine::{self, Refusal, Replacement};
use dewar_runtime::{Class, Cx, Package, Ref, field};

use super::call::{Given, Items, in_vm};
use super::capabilities::can;
use super::environment::{self, Agent};
use super::errors::*;
use super::events::{deliver, reference};
use super::modules;

/// Passes a class file through the agents that can retransform, or through the others. Gives it if any has replaced it.
fn pass(
    cx: &mut Cx,
    definition: &Definition,
    old: Option<&Class>,
    bytes: &[u8],
    retransformers: bool,
) -> Option<Vec<u8>> {
    let name = definition.name.and_then(|name| CString::new(name).ok());
    let subject = [
        reference(old.map(|class| cx.keep(class.mirror(cx)))),
        reference(definition.loader.object(cx)),
        name.as_ref().map_or(0, |name| name.as_ptr().expose_provenance()),
        reference(definition.protection_domain),
    ];
    let mut newest: Option<Vec<u8>> = None;
    for agent in environment::all().into_iter().filter(|agent| agent.can(can::RETRANSFORM) == retransformers) {
        let (given, mut length, mut start) = (newest.as_deref().unwrap_or(bytes), 0i32, std::ptr::null_mut::<u8>());
        let data = [given.len(), given.as_ptr() as usize, &raw mut length as usize, &raw mut start as usize];
        deliver(cx, agent, kind::CLASS_FILE, &[subject, data].concat());
        if !start.is_null() {
            // SAFETY: the agent has filled this much memory from `Allocate`, which is the VM's to free.
            unsafe {
                newest = Some(std::slice::from_raw_parts(start, length.max(0) as usize).to_vec());
                libc::free(start.cast());
            }
        }
    }
    newest.filter(|new| new != bytes)
}

/// A retransformation leaves out the agents that cannot take part in one: their changes are in the bytes already.
fn through_agents(cx: &mut Cx, definition: &Definition, old: Option<&Class>, is_retransformation: bool) -> Transformed {
    let first = (!is_retransformation).then(|| pass(cx, definition, old, definition.bytes, false)).flatten();
    let base = first.map_or(Cow::Borrowed(definition.bytes), Cow::Owned);
    let transformed = match (pass(cx, definition, old, &base, true), base) {
        (Some(bytes), base) => Transformed { bytes: Some(bytes), base: Some(base.into_owned()) },
        (None, Cow::Owned(bytes)) => Transformed { bytes: Some(bytes), base: None },
        (None, Cow::Borrowed(_)) => return Transformed { bytes: None, base: None },
    };
    if let Some(package) = definition.name.and_then(|name| definition.loader.find_package(Package::name_in(name))) {
        modules::open_to_agents(cx, package.module());
    }
    transformed
}

/// `Listener::transform`.
pub fn transform(cx: &mut Cx, definition: &Definition) -> Transformed {
    through_agents(cx, definition, None, false)
}

fn error_for(refusal: Refusal) -> Error {
    match refusal {
        Refusal::Unmodifiable => UNMODIFIABLE_CLASS,
        Refusal::Malformed => INVALID_CLASS_FORMAT,
        Refusal::UnsupportedVersion => UNSUPPORTED_VERSION,
        Refusal::OtherName => NAMES_DONT_MATCH,
        Refusal::Hierarchy => UNSUPPORTED_REDEFINITION_HIERARCHY_CHANGED,
        Refusal::ClassModifiers => UNSUPPORTED_REDEFINITION_CLASS_MODIFIERS_CHANGED,
        Refusal::ClassAttribute => UNSUPPORTED_REDEFINITION_CLASS_ATTRIBUTE_CHANGED,
        Refusal::Fields => UNSUPPORTED_REDEFINITION_SCHEMA_CHANGED,
        Refusal::MethodAdded => UNSUPPORTED_REDEFINITION_METHOD_ADDED,
        Refusal::MethodDeleted => UNSUPPORTED_REDEFINITION_METHOD_DELETED,
        Refusal::MethodModifiers => UNSUPPORTED_REDEFINITION_METHOD_MODIFIERS_CHANGED,
        Refusal::Unverifiable => FAILS_VERIFICATION,
        Refusal::OutOfMemory => OUT_OF_MEMORY,
    }
}

/// A class without new bytes is retransformed. If one is refused, none changes.
fn redefine_all(cx: &mut Cx, all: &[(&'static Class, Option<&[u8]>)]) -> Outcome {
    require(all.iter().all(|(class, _)| class.is_modifiable()), UNMODIFIABLE_CLASS)?;
    let prepare = |&(class, given): &(&'static Class, Option<&[u8]>)| {
        let cx = &mut cx.scope();
        let definition = Definition {
            loader: class.loader(),
            name: Some(class.name()),
            bytes: given.unwrap_or_else(|| class.base_bytes()),
            protection_domain: class.mirror(cx).get_ref(cx, field!("java/lang/Class", "protectionDomain": Ref)),
            ..Definition::new()
        };
        let Transformed { bytes, base } = through_agents(cx, &definition, Some(class), given.is_none());
        Replacement::new(cx, class, bytes.as_deref().unwrap_or(definition.bytes), base).map_err(error_for)
    };
    let replacements = all.iter().map(prepare).collect::<Outcome<Vec<_>>>()?;
    let is_spent =
        |_, point| matches!(point, Point::Instruction(method, _) if all.iter().any(|it| it.0 == method.class()));
    environment::all().into_iter().for_each(|agent| _ = agent.drop_points(cx, is_spent));
    redefine::replace(cx, &replacements);
    Ok(())
}

/// `jvmtiClassDefinition`.
#[repr(C)]
struct NewDefinition {
    class: Given,
    length: i32,
    bytes: Items<u8>,
}

extern "C" fn redefine(agent: Agent, count: i32, definitions: Items<NewDefinition>) -> Outcome {
    agent.needs(can::REDEFINE)?;
    in_vm(|call| {
        let all = definitions.get(count)?.iter().map(|it| Ok((it.class.class(call)?, Some(it.bytes.get(it.length)?))));
        let all = all.collect::<Outcome<Vec<_>>>()?;
        redefine_all(call, &all)
    })
}

extern "C" fn retransform(agent: Agent, count: i32, classes: Items<Given>) -> Outcome {
    agent.needs(can::RETRANSFORM)?;
    in_vm(|call| {
        let all =
            classes.get(count)?.iter().map(|class| Ok((class.class(call)?, None))).collect::<Outcome<Vec<_>>>()?;
        redefine_all(call, &all)
    })
}

slots!(87: redefine, 152: retransform);
