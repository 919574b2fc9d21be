//! Resolving the entries of a class's constant pool, each once.
//!
//! [`Class::pool`] has an `i32` for each entry, 0 until it is resolved. It is then the `MetaOffset` of the class, field or
//! method; of a [`Linkage`] for a method handle's invoker; or of the root cell that holds a constant object (for a
//! dynamic constant of primitive type, its box). The interpreter also puts numbers' bits there.
//!
//! A `user` is the [`Method::version`] of the method whose instruction names the entry.
//!
//! The `known` functions give what resolution would give, if that takes no loading and no Java code.

use std::sync::atomic::Ordering;

use dewar_classfile::{BasicType, Constant, MemberRef, access as flags, mutf8, tag};
use dewar_layout::MetaOffset;

use super::members::{self, Reference};
use super::sites::{Linkage, Site};
use super::{access, dynamic, security};
use crate::classes::{constraints, load};
use crate::{Class, Cx, Field, Handle, Meta, Method, Root, Throws, Value, boxes, strings, throw};

/// What an entry with one of these tags has been resolved to, which is a `T`.
#[inline]
fn resolved<T>(class: &Class, index: u16, tags: &[u8]) -> Option<&'static T> {
    assert!(tags.contains(&class.file().tag(index)), "a constant of another kind");
    // SAFETY: this module stores a `T` for such entries, and only asks for a `T` of them.
    unsafe { Meta::from_offset(MetaOffset(class.pool()[usize::from(index)].load(Ordering::Acquire))) }.map(Meta::get)
}

/// Records a resolution, and gives the one that stands.
fn settle<T>(class: &Class, index: u16, value: &'static T) -> &'static T {
    let entry = &class.pool()[usize::from(index)];
    let earlier = entry.compare_exchange(0, Meta::of(value).offset().0, Ordering::AcqRel, Ordering::Acquire).err();
    // SAFETY: another thread resolved the same entry, to the same type.
    earlier.and_then(|earlier| unsafe { Meta::from_offset(MetaOffset(earlier)) }).map_or(value, Meta::get)
}

#[inline]
pub fn class(cx: &mut Cx, user: &'static Class, index: u16) -> Throws<&'static Class> {
    if let Some(class) = resolved(user, index, &[tag::CLASS]) {
        return Ok(class);
    }
    let class = Site::constant(user, index).attempt(&mut cx.scope(), |cx| {
        let class = load::load(cx, user.loader(), user.file().class_name(index))?;
        security::require_package_access(cx, user.loader(), user, class)?;
        access::require_class_access(cx, user, class).map(|()| class)
    })?;
    Ok(settle(user, index, class))
}

/// Resolves a constant of a class that the VM has written to the class that it had in mind.
pub(super) fn preset_class(user: &'static Class, index: u16, class: &'static Class) {
    assert!(user.file().tag(index) == tag::CLASS, "a constant of another kind");
    settle(user, index, class);
}

pub fn known_class(cx: &Cx, user: &'static Class, index: u16) -> Option<&'static Class> {
    resolved(user, index, &[tag::CLASS]).or_else(|| {
        let class = load::find_loaded(user.loader(), user.file().class_name(index))?;
        let is_sound = access::can_access_class(user, class) && Site::constant(user, index).failure(cx).is_none();
        (is_sound && !security::is_checked(cx, user.loader())).then(|| settle(user, index, class))
    })
}

fn reference(user: &'static Class, class: &'static Class, member: MemberRef<'static>) -> Reference<'static> {
    Reference { user: Some(user), class, name: member.name, descriptor: member.descriptor }
}

pub fn field(cx: &mut Cx, user: &'static Class, index: u16) -> Throws<&'static Field> {
    if let Some(field) = resolved(user, index, &[tag::FIELD]) {
        return Ok(field);
    }
    let member = user.file().member_ref(index);
    let field = reference(user, class(cx, user, member.class_index)?, member).field(cx)?;
    Ok(settle(user, index, field))
}

pub fn known_field(cx: &Cx, user: &'static Class, index: u16) -> Option<&'static Field> {
    resolved(user, index, &[tag::FIELD]).or_else(|| {
        let member = user.file().member_ref(index);
        let named = known_class(cx, user, member.class_index)?;
        let field = members::find_field(named, member.name, member.descriptor)?;
        let is_sound = access::known_member_access(user, named, field.class(), field.flags)?
            && constraints::conflict(member.descriptor, user, field.class()).is_none();
        is_sound.then(|| settle(user, index, field))
    })
}

/// Why the field instruction `is_static`/`writes` in `method` may not use `field`: the error's class and message.
pub fn field_use_fault(
    method: &Method,
    field: &Field,
    is_static: bool,
    writes: bool,
) -> Option<(&'static str, String)> {
    let (user, kind) = (method.class(), if is_static { "static" } else { "non-static" });
    if field.is_static() != is_static {
        return Some(("java/lang/IncompatibleClassChangeError", format!("Expected {kind} field {field}")));
    }
    let initialiser = if is_static { "<clinit>" } else { "<init>" };
    let place = if !writes || !field.is(flags::FINAL) {
        return None;
    } else if user != field.class() {
        format!("class ({user}) than the field's declaring class")
    } else if method.version().file().major_version() >= 53 && method.name() != initialiser.as_bytes() {
        format!("method ({}) than the initializer method {initialiser} ", mutf8::to_str(method.name()))
    } else {
        return None;
    };
    Some((
        "java/lang/IllegalAccessError",
        format!("Update to {kind} final field {field} attempted from a different {place}"),
    ))
}

/// The field that a field instruction of `method` uses.
pub fn field_use(
    cx: &mut Cx,
    method: &'static Method,
    index: u16,
    is_static: bool,
    writes: bool,
) -> Throws<&'static Field> {
    let field = field(cx, method.version(), index)?;
    field_use_fault(method, field, is_static, writes).map_or(Ok(field), |fault| Err(throw!(cx, fault.0, "{}", fault.1)))
}

/// What a method reference resolves to.
#[derive(Clone, Copy)]
pub enum Resolved {
    Method(&'static Method),
    /// `MethodHandle.invoke` or `invokeExact`, or an access mode of `VarHandle`.
    Invoker(&'static Linkage),
}

const METHOD_TAGS: &[u8] = &[tag::METHOD, tag::INTERFACE_METHOD];

/// It reads the reference's names only if it must, as they are seldom in the processor's cache.
fn resolved_method(user: &'static Class, index: u16, named: &'static Class) -> Option<Resolved> {
    if members::may_be_polymorphic(named) && dynamic::is_invoker(named, user.file().name_of(index)) {
        resolved(user, index, METHOD_TAGS).map(Resolved::Invoker)
    } else {
        resolved(user, index, METHOD_TAGS).map(Resolved::Method)
    }
}

/// Gives the class that the reference names, and the method.
pub fn method(cx: &mut Cx, user: &'static Class, index: u16) -> Throws<(&'static Class, Resolved)> {
    let named = class(cx, user, user.file().class_index_of(index))?;
    if let Some(resolved) = resolved_method(user, index, named) {
        return Ok((named, resolved));
    }
    let member = user.file().member_ref(index);
    let method = reference(user, named, member).method(cx, member.is_interface)?;
    if dynamic::is_invoker(named, member.name) {
        let link = |cx: &mut Cx| dynamic::link_invoker(cx, user, named, member.name, member.descriptor);
        let linkage = Site::constant(user, index).attempt(&mut cx.scope(), link)?;
        return Ok((named, Resolved::Invoker(settle(user, index, linkage))));
    }
    let method = dynamic::intrinsic(named, member.name, member.descriptor).unwrap_or(method);
    Ok((named, Resolved::Method(settle(user, index, method))))
}

pub fn known_method(cx: &Cx, user: &'static Class, index: u16) -> Option<(&'static Class, Resolved)> {
    let named = known_class(cx, user, user.file().class_index_of(index))?;
    let resolved = resolved_method(user, index, named).or_else(|| {
        let member = user.file().member_ref(index);
        let intrinsic = dynamic::intrinsic(named, member.name, member.descriptor);
        let method = intrinsic.or_else(|| members::find_method(named, member.name, member.descriptor))?;
        let is_sound = named.is_interface() == member.is_interface
            && !dynamic::is_invoker(named, member.name)
            && access::known_member_access(user, named, method.class(), members::access_flags(named, method))?
            && constraints::conflict(member.descriptor, user, method.class()).is_none();
        is_sound.then(|| Resolved::Method(settle(user, index, method)))
    });
    Some((named, resolved?))
}

const OBJECT_TAGS: &[u8] = &[tag::STRING, tag::METHOD_TYPE, tag::METHOD_HANDLE, tag::DYNAMIC];

/// The root cell of a string, method type, method handle or dynamic constant that has been resolved.
pub fn known_object(user: &Class, index: u16) -> Option<Root> {
    resolved(user, index, OBJECT_TAGS).map(Root::of_cell)
}

/// Resolves a string, method type, method handle or dynamic constant, and gives its root cell.
pub fn object(cx: &mut Cx, user: &'static Class, index: u16) -> Throws<Root> {
    if let Some(root) = known_object(user, index) {
        return Ok(root);
    }
    let cx = &mut cx.scope();
    let root = match user.file().constant(index) {
        Constant::String(text) => strings::intern_mutf8(cx, text).map(|string| user.owner().keep(cx, Some(string))),
        _ => Site::constant(user, index)
            .attempt(cx, |cx| dynamic::constant(cx, user, index).map(|object| user.owner().keep(cx, object))),
    }?;
    let winner = Root::of_cell(settle(user, index, root.slot()));
    if winner != root {
        root.free();
    }
    Ok(winner)
}

/// What `ldc` pushes for a loadable constant, and its type.
pub fn constant<'s>(cx: &mut Cx<'s>, user: &'static Class, index: u16) -> Throws<(BasicType, Value<'s>)> {
    Ok(match user.file().constant(index) {
        Constant::Integer(value) => (BasicType::Int, value.into()),
        Constant::Float(value) => (BasicType::Float, value.into()),
        Constant::Long(value) => (BasicType::Long, value.into()),
        Constant::Double(value) => (BasicType::Double, value.into()),
        Constant::Class(_) => (BasicType::Reference, class(cx, user, index)?.mirror(cx).into()),
        Constant::Dynamic(dynamic) if BasicType::of(dynamic.descriptor) != BasicType::Reference => {
            let object = object(cx, user, index)?.get(cx);
            object.and_then(|object| boxes::unboxed(cx, object)).expect("the JDK converts to the constant's type")
        }
        _ => (BasicType::Reference, object(cx, user, index)?.get(cx).into()),
    })
}

/// A loadable constant as an object, as a bootstrap method receives it.
pub fn boxed_constant<'s>(cx: &mut Cx<'s>, user: &'static Class, index: u16) -> Throws<Option<Handle<'s>>> {
    let (kind, value) = constant(cx, user, index)?;
    boxes::boxed(cx, kind, value)
}
