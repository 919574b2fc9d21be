//! What the JDK's `java.lang.invoke` links for the VM: method types, method handles, their invokers, call sites and dynamic
//! constants (JVMS 5.4.3.5, 5.4.3.6).

use std::sync::atomic::Ordering;

use dewar_classfile::{BasicType, Constant, DynamicRef, access as flags, descriptor, reference_kind};
use dewar_layout::method::EntryKind;
use dewar_layout::{MetaOffset, Ref};

use super::sites::Linkage;
use super::{access, expand, members, resolve};
use crate::classes::{init, load};
use crate::memory::table::hash_bytes;
use crate::{
    Class, Cx, Handle, Loader, Meta, Method, Thrown, Throws, Value, args, class, exceptions, field, globals, strings,
    throw, vm,
};

/// Calls a static method of `MethodHandleNatives` that returns an object. No JDK overloads these.
fn upcall<'s>(cx: &mut Cx<'s>, name: &str, arguments: &[Value]) -> Throws<Option<Handle<'s>>> {
    let natives = class!(cx, "java/lang/invoke/MethodHandleNatives")?;
    let method = natives.methods().iter().find(|method| method.name() == name.as_bytes());
    let method = method.ok_or_else(|| throw!(cx, NoSuchMethodError, "{natives}.{name}"))?;
    Ok(cx.call(method, arguments)?.object())
}

/// Tells generated code where a method handle keeps its method.
pub fn load_method_handle_classes(cx: &mut Cx) -> Throws<()> {
    class!(cx, "java/lang/invoke/MethodHandle")?;
    class!(cx, "java/lang/invoke/LambdaForm")?;
    class!(cx, "java/lang/invoke/MemberName")?;
    let offsets = &globals().method_handles;
    offsets.form.store(field!("java/lang/invoke/MethodHandle", "form": Ref).offset(), Ordering::Relaxed);
    offsets.entry.store(field!("java/lang/invoke/LambdaForm", "vmentry": Ref).offset(), Ordering::Relaxed);
    offsets.target.store(field!("java/lang/invoke/MemberName", "vmtarget": i32).offset(), Ordering::Release);
    Ok(())
}

/// Makes a `MemberName` stand for a method. `linkToVirtual` and `linkToInterface` dispatch by its `vtable_offset`.
pub fn set_member_method(cx: &Cx, member: Handle, method: &'static Method) {
    member.set(cx, field!("java/lang/invoke/MemberName", "vmtarget": i32), Meta::of(method).offset().0);
}

/// The method of a `MemberName`, if it has been resolved to one. That of a field holds its offset, which is positive.
#[inline]
pub fn member_method(cx: &Cx, member: Handle) -> Option<&'static Method> {
    let target = member.get(cx, field!("java/lang/invoke/MemberName", "vmtarget": i32)).min(0);
    // SAFETY: only `set_member_method` stores a negative number there.
    unsafe { Meta::from_offset(MetaOffset(target)) }.map(Meta::get)
}

fn intrinsic_kind(name: &[u8]) -> Option<EntryKind> {
    Some(match name {
        b"invokeBasic" => EntryKind::InvokeBasic,
        b"linkToStatic" => EntryKind::LinkToStatic,
        b"linkToSpecial" => EntryKind::LinkToSpecial,
        b"linkToVirtual" | b"linkToInterface" => EntryKind::LinkToVirtual,
        b"linkToNative" => EntryKind::Native,
        _ => return None,
    })
}

/// Whether this is a signature-polymorphic method whose calls the JDK links, which all but the intrinsics are.
pub fn is_invoker(class: &'static Class, name: &[u8]) -> bool {
    members::find_polymorphic(class, name).is_some() && intrinsic_kind(name).is_none()
}

/// The version for this descriptor of `MethodHandle.invokeBasic` or one of the `linkTo` methods.
pub fn intrinsic(class: &'static Class, name: &[u8], signature: &[u8]) -> Option<&'static Method> {
    let (declared, kind) = (members::find_polymorphic(class, name)?, intrinsic_kind(name)?);
    // Erasing keeps the versions few, and free of any other loader's names.
    let erase = |kind: BasicType| match kind.computational() {
        BasicType::Reference => b"Ljava/lang/Object;".to_vec(),
        primitive => vec![primitive.letter()],
    };
    let parameters: Vec<u8> = descriptor::parameter_types(signature).flat_map(erase).collect();
    let erased = [b"(", &parameters[..], b")", &erase(descriptor::return_type(signature))].concat();
    let loader = class.loader();
    let is_it = |method: &Meta<Method>| method.get().original() == declared && method.descriptor() == erased;
    let make =
        || Meta::of(&*loader.arena.alloc(declared.derive(class, &erased, declared.flags() & !flags::VARARGS, kind)));
    Some(loader.derived.lock().find_or_insert(&loader.arena, hash_bytes(&erased), is_it, make).get())
}

/// The class of a field or return descriptor as `user` sees it, which must be accessible to it.
pub(super) fn accessible_type(
    cx: &mut Cx,
    loader: &'static Loader,
    user: Option<&'static Class>,
    name: &[u8],
) -> Throws<&'static Class> {
    let class = load::load_descriptor(cx, loader, name)?;
    user.map_or(Ok(()), |user| access::require_class_access(cx, user, class)).map(|()| class)
}

/// The `MethodType` of a descriptor. With a `user`, each class must be accessible to it.
pub fn method_type<'s>(
    cx: &mut Cx<'s>,
    loader: &'static Loader,
    user: Option<&'static Class>,
    signature: &[u8],
) -> Throws<Handle<'s>> {
    let names: Vec<_> = descriptor::parameters(signature).collect();
    let mirror = |cx: &mut Cx, name| accessible_type(cx, loader, user, name);
    let parameters =
        cx.new_array_from(class!("java/lang/Class"), names, |cx, name| Ok(Some(mirror(cx, name)?.mirror(cx))))?;
    let result = mirror(cx, descriptor::return_descriptor(signature))?.mirror(cx);
    let made = upcall(cx, "findMethodHandleType", args![result, parameters])?;
    cx.non_null(made)
}

/// The `MethodType` of a method descriptor, or the `Class` of a field descriptor.
fn type_object<'s>(cx: &mut Cx<'s>, user: &'static Class, signature: &[u8]) -> Throws<Handle<'s>> {
    if signature.starts_with(b"(") {
        method_type(cx, user.loader(), Some(user), signature)
    } else {
        Ok(accessible_type(cx, user.loader(), Some(user), signature)?.mirror(cx))
    }
}

fn method_handle<'s>(cx: &mut Cx<'s>, user: &'static Class, kind: u8, reference: u16) -> Throws<Option<Handle<'s>>> {
    let member = user.file().member_ref(reference);
    let class = resolve::class(cx, user, member.class_index)?;
    if kind >= reference_kind::INVOKE_VIRTUAL && class.is_interface() != member.is_interface {
        let expected = if class.is_interface() { "CONSTANT_InterfaceMethodref" } else { "CONSTANT_Methodref" };
        let method = crate::classes::method::signature(class, member.name, member.descriptor);
        return Err(throw!(
            cx,
            IncompatibleClassChangeError,
            "Inconsistent constant pool data in class {user}: the reference to '{method}' should be a {expected}"
        ));
    }
    let (name, kind) = (strings::intern_mutf8(cx, member.name)?, i32::from(kind));
    let type_object = type_object(cx, user, member.descriptor)?;
    upcall(cx, "linkMethodHandleConstant", args![user.mirror(cx), kind, class.mirror(cx), name, type_object])
}

/// Makes a method type, a method handle or a dynamic constant.
pub(super) fn constant<'s>(cx: &mut Cx<'s>, user: &'static Class, index: u16) -> Throws<Option<Handle<'s>>> {
    match user.file().constant(index) {
        Constant::MethodType(signature) => type_object(cx, user, signature).map(Some),
        Constant::MethodHandle { kind, reference } => method_handle(cx, user, kind, reference),
        Constant::Dynamic(dynamic) => bootstrap(cx, user, index, dynamic, None),
        _ => unreachable!("no other constant is linked by the JDK"),
    }
}

/// Has the JDK run the bootstrap method of a dynamic constant, or of a call site, which has a box for its `appendix`.
fn bootstrap<'s>(
    cx: &mut Cx<'s>,
    user: &'static Class,
    index: u16,
    dynamic: DynamicRef,
    appendix: Option<Handle>,
) -> Throws<Option<Handle<'s>>> {
    // Constants may be each other's arguments, to any depth and in circles.
    cx.check_stack()?;
    let specifier = user.file().bootstrap_method(dynamic.bootstrap).expect("checked with the format");
    let mut run = || {
        let method = resolve::object(cx, user, specifier.handle)?.get(cx);
        let name = strings::intern_mutf8(cx, dynamic.name)?;
        let type_object = type_object(cx, user, dynamic.descriptor)?;
        let indices: Vec<u16> = specifier.arguments.clone().collect();
        let all =
            cx.new_array_from(class!("java/lang/Object"), indices, |cx, i| resolve::boxed_constant(cx, user, i))?;
        // The JDK takes none as null, and one that is no array by itself.
        let arguments = match all.length(cx) {
            0 => None,
            1 => all.element(cx, 0).filter(|only| !only.class(cx).is_array()).or(Some(all)),
            _ => Some(all),
        };
        let mut values = args![user.mirror(cx), method, name, type_object, arguments].to_vec();
        values.extend(appendix.map(Value::from));
        if vm().feature < 21 {
            values.insert(1, i32::from(index).into());
        }
        upcall(cx, if appendix.is_some() { "linkCallSite" } else { "linkDynamicConstant" }, &values)
    };
    run().map_err(|_| bootstrap_failure(cx))
}

/// Makes the pending exception an error, if it is not one.
fn bootstrap_failure(cx: &mut Cx) -> Thrown {
    if cx.exception_is("java/lang/Error") {
        return Thrown;
    }
    let (cause, message) = (cx.take_exception(), "bootstrap method initialization exception");
    exceptions::throw_with_cause(cx, "java/lang/BootstrapMethodError", Some(message), cause)
}

/// Calls `link` with a box for the appendix, and records the `MemberName` that it gives.
fn linkage<'s>(
    cx: &mut Cx<'s>,
    user: &'static Class,
    link: impl FnOnce(&mut Cx<'s>, Handle<'s>) -> Throws<Option<Handle<'s>>>,
) -> Throws<&'static Linkage> {
    let appendix = cx.new_array(class!("java/lang/Object"), 1)?;
    let member = link(cx, appendix)?;
    let adapter = member.and_then(|member| member_method(cx, member));
    let adapter = adapter.ok_or_else(|| throw!(cx, LinkageError, "the JDK linked a call in {user} to no method"))?;
    init::initialise(cx, adapter.class())?;
    let loader = user.owner();
    loader.keep_class(cx, adapter.class());
    let appendix = appendix.element(cx, 0).map(|appendix| loader.keep(cx, Some(appendix)));
    Ok(loader.arena.alloc(Linkage { adapter: Meta::of(adapter), appendix }))
}

pub(super) fn link_call_site(cx: &mut Cx, user: &'static Class, index: u16) -> Throws<&'static Linkage> {
    let Constant::InvokeDynamic(dynamic) = user.file().constant(index) else { unreachable!("checked with the format") };
    if let Some(expanded) = expand::link(cx, user, dynamic).map_err(|_| bootstrap_failure(cx))? {
        return Ok(expanded);
    }
    linkage(cx, user, |cx, appendix| bootstrap(cx, user, index, dynamic, Some(appendix)))
}

pub(super) fn link_invoker(
    cx: &mut Cx,
    user: &'static Class,
    class: &'static Class,
    name: &[u8],
    signature: &[u8],
) -> Throws<&'static Linkage> {
    let (name, type_object) = (strings::intern_mutf8(cx, name)?, type_object(cx, user, signature)?);
    let kind = i32::from(reference_kind::INVOKE_VIRTUAL);
    linkage(cx, user, |cx, appendix| {
        upcall(cx, "linkMethod", args![user.mirror(cx), kind, class.mirror(cx), name, type_object, appendix])
    })
}
