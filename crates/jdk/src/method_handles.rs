//! `MethodHandleNatives`: resolving the `MemberName`s that method handles are made of, and retargeting call sites.
//!
//! A resolved `MemberName` has its method, or its field's offset, in `vmtarget`, and says by its reference kind which of
//! the `linkTo` intrinsics the JDK must call it through.

use std::sync::atomic::{Ordering, fence};

use dewar_classfile::{access, mutf8, reference_kind as kinds};
use dewar_layout::method::NOT_VIRTUAL;
use dewar_runtime::classes::method::hint;
use dewar_runtime::classes::{constraints, link};
use dewar_runtime::linking::dynamic;
use dewar_runtime::linking::members::{self, Reference};
use dewar_runtime::{
    BasicType, Class, Cx, Field, Handle, Method, Ref, Slot, Throws, boxes, class, field, strings, throw, vm,
};

use crate::reflect;

const NATIVES: &str = "java/lang/invoke/MethodHandleNatives";
const MEMBER: &str = "java/lang/invoke/MemberName";
const METHOD_TYPE: &str = "java/lang/invoke/MethodType";

// The bits of `MemberName.flags` above the member's modifiers.
const IS_METHOD: i32 = 1 << 16;
const IS_CONSTRUCTOR: i32 = 1 << 17;
const IS_FIELD: i32 = 1 << 18;
const CALLER_SENSITIVE: i32 = 1 << 20;
const TRUSTED_FINAL: i32 = 1 << 21;
const HIDDEN_MEMBER: i32 = 1 << 22;
const KIND_SHIFT: i32 = 24;

/// The lookup mode of `publicLookup`, which imposes no loader constraints.
const UNCONDITIONAL: i32 = 0x20;

fn flags_slot() -> Slot<i32> {
    field!(MEMBER, "flags": i32)
}

fn class_slot() -> Slot<Ref> {
    field!(MEMBER, "clazz": Ref)
}

fn target_slot() -> Slot<i32> {
    field!(MEMBER, "vmtarget": i32)
}

fn reference_kind(cx: &Cx, member: Handle) -> u8 {
    (member.get(cx, flags_slot()) >> KIND_SHIFT) as u8 & 0xF
}

/// How a `MemberName` calls its method.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemberKind {
    Exact,
    /// As the receiver selects, if the method can be overridden.
    Dispatched,
}

/// A method's modifiers, and what the VM knows of it besides.
pub fn method_flags(method: &Method) -> i32 {
    let sensitive = if method.has(hint::CALLER_SENSITIVE) { CALLER_SENSITIVE } else { 0 };
    let hidden = if vm().feature >= 25 && method.has(hint::HIDDEN) { HIDDEN_MEMBER } else { 0 };
    i32::from(method.flags()) | sensitive | hidden
}

/// Makes `member` stand for a method that was found through the class `named`.
pub fn set_method(cx: &Cx, member: Handle, method: &'static Method, named: &'static Class, how: MemberKind) {
    let is_exact = how == MemberKind::Exact || method.header.vtable_offset == NOT_VIRTUAL;
    let (kind, holder) = match (method.class().is_interface(), named.is_interface()) {
        _ if method.is_static() => (kinds::INVOKE_STATIC, method.class()),
        _ if is_exact => (kinds::INVOKE_SPECIAL, method.class()),
        (true, true) => (kinds::INVOKE_INTERFACE, method.class()),
        // The JDK takes a virtual method to belong to a class.
        (true, false) => (kinds::INVOKE_VIRTUAL, named),
        (false, _) => (kinds::INVOKE_VIRTUAL, method.class()),
    };
    let sort = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    member.set(cx, flags_slot(), method_flags(method) | sort | i32::from(kind) << KIND_SHIFT);
    member.set_ref(cx, class_slot(), holder.mirror(cx));
    dynamic::set_member_method(cx, member, method);
}

fn set_field(cx: &Cx, member: Handle, field: &'static Field, is_setter: bool) {
    let kind = [[kinds::GET_FIELD, kinds::GET_STATIC], [kinds::PUT_FIELD, kinds::PUT_STATIC]];
    let kind = kind[usize::from(is_setter)][usize::from(field.is_static())];
    let trusted = if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    member.set(cx, flags_slot(), i32::from(field.flags) | IS_FIELD | trusted | i32::from(kind) << KIND_SHIFT);
    member.set_ref(cx, class_slot(), field.class().mirror(cx));
    member.set(cx, target_slot(), field.offset as i32);
}

/// Puts a method's name and descriptor in those of two fields that are still null.
pub fn fill_texts(cx: &mut Cx, object: Handle, method: &Method, slots: [Slot<Ref>; 2]) -> Throws<()> {
    for (slot, text) in slots.into_iter().zip([method.name(), method.descriptor()]) {
        if object.get_ref(cx, slot).is_none() {
            let text = strings::intern_mutf8(cx, text)?;
            object.set_ref(cx, slot, text);
        }
    }
    Ok(())
}

/// The descriptor of a `MemberName.type`: a `Class`, a `MethodType` or a `String`.
fn descriptor_of(cx: &Cx, object: Handle) -> Option<Vec<u8>> {
    let of_class = |mirror: Option<Handle>| Some(Class::of_mirror(cx, mirror?).descriptor());
    match object.class(cx).name() {
        b"java/lang/Class" => of_class(Some(object)),
        b"java/lang/String" => Some(strings::to_mutf8(cx, object)),
        name if name == METHOD_TYPE.as_bytes() => {
            let parameters = object.get_ref(cx, field!(METHOD_TYPE, "ptypes": Ref))?;
            let mut text = vec![b'('];
            for index in 0..parameters.length(cx) {
                text.extend(of_class(parameters.element(cx, index))?);
            }
            text.push(b')');
            text.extend(of_class(object.get_ref(cx, field!(METHOD_TYPE, "rtype": Ref)))?);
            Some(text)
        }
        _ => None,
    }
}

fn resolve_field(cx: &mut Cx, member: Handle, reference: Reference) -> Throws<()> {
    // The JDK checks access to fields itself.
    let field = Reference { user: None, ..reference }.field(cx)?;
    if let Some(user) = reference.user {
        constraints::require(cx, reference.descriptor, user, field.class(), || format!("resolving field {field}"))?;
    }
    set_field(cx, member, field, matches!(reference_kind(cx, member), kinds::PUT_FIELD | kinds::PUT_STATIC));
    Ok(())
}

fn resolve_method(cx: &mut Cx, member: Handle, reference: Reference) -> Throws<()> {
    let (Reference { class, name, descriptor, .. }, kind) = (reference, reference_kind(cx, member));
    // The JDK makes invokers for these itself.
    if dynamic::is_invoker(class, name) || name == b"<clinit>" {
        return Err(throw!(cx, NoSuchMethodError, "{}", mutf8::to_str(name)));
    }
    let dispatches = matches!(kind, kinds::INVOKE_VIRTUAL | kinds::INVOKE_INTERFACE);
    let is_interface = if dispatches { kind == kinds::INVOKE_INTERFACE } else { class.is_interface() };
    let declared = reference.method(cx, is_interface)?;
    let method = dynamic::intrinsic(class, name, descriptor).unwrap_or(declared);
    if method.is_static() != (kind == kinds::INVOKE_STATIC) {
        let expected = if method.is_static() { "instance not static" } else { "static" };
        return Err(throw!(cx, IncompatibleClassChangeError, "Expected {expected} method '{method}'"));
    }
    if !dispatches && method.is(access::ABSTRACT) {
        return Err(throw!(cx, AbstractMethodError, "'{method}'"));
    }
    set_method(cx, member, method, class, if dispatches { MemberKind::Dispatched } else { MemberKind::Exact });
    Ok(())
}

fn resolve_member(cx: &mut Cx, member: Handle, user: Option<&'static Class>) -> Throws<()> {
    let [Some(class), Some(name), Some(signature)] =
        [class_slot(), field!(MEMBER, "name": Ref), field!(MEMBER, "type": Ref)].map(|slot| member.get_ref(cx, slot))
    else {
        return Err(throw!(cx, IllegalArgumentException, "nothing to resolve"));
    };
    let (class, name) = (Class::of_mirror(cx, class), &strings::to_mutf8(cx, name));
    let descriptor = &descriptor_of(cx, signature).ok_or_else(|| throw!(cx, InternalError, "unrecognized type"))?;
    link::link(cx, class)?;
    let reference = Reference { user, class, name, descriptor };
    if member.get(cx, flags_slot()) & IS_FIELD != 0 {
        resolve_field(cx, member, reference)
    } else {
        resolve_method(cx, member, reference)
    }
}

/// The offset of a resolved field that is static, or is not.
fn field_offset(cx: &mut Cx, member: Handle, is_static: bool) -> Throws<i64> {
    let (offset, flags) = (member.get(cx, target_slot()), member.get(cx, flags_slot()));
    if offset <= 0 || (flags & i32::from(access::STATIC) != 0) != is_static {
        let wanted = if is_static { "static" } else { "non-static" };
        return Err(throw!(cx, InternalError, "resolved {wanted} field required"));
    }
    Ok(offset.into())
}

natives!(
    /// Makes a `MemberName` stand for a `Field`, `Method` or `Constructor`, unless that is signature polymorphic.
    #[native(NATIVES, "init")]
    fn init(cx: &mut Cx, member: Handle, reflected: Handle) -> Throws<()> {
        if reflect::is_field_object(cx, reflected) {
            set_field(cx, member, reflect::field_of(cx, reflected), false);
            return Ok(());
        }
        let method = reflect::method_of(cx, reflected);
        if members::find_polymorphic(method.class(), method.name()).is_none() {
            set_method(cx, member, method, method.class(), MemberKind::Dispatched);
        }
        Ok(())
    }

    /// A speculative resolution that fails gives null.
    #[native(NATIVES, "resolve")]
    fn resolve<'s>(
        cx: &mut Cx<'s>,
        member: Handle<'s>,
        caller: Option<&'static Class>,
        mode: i32,
        is_speculative: bool,
    ) -> Throws<Option<Handle<'s>>> {
        if member.get(cx, target_slot()) != 0 {
            return Ok(Some(member));
        }
        match resolve_member(cx, member, caller.filter(|_| mode & UNCONDITIONAL == 0)) {
            Err(_) if is_speculative && cx.exception_is("java/lang/LinkageError") => {
                cx.clear_exception();
                Ok(None)
            }
            outcome => outcome.map(|()| Some(member)),
        }
    }

    /// Only a stack frame's `MemberName` lacks its name and type.
    #[native(NATIVES, "expand")]
    fn expand(cx: &mut Cx, member: Handle) -> Throws<()> {
        let method =
            dynamic::member_method(cx, member).ok_or_else(|| throw!(cx, InternalError, "nothing to expand"))?;
        fill_texts(cx, member, method, [field!(MEMBER, "name": Ref), field!(MEMBER, "type": Ref)])
    }

    #[native(NATIVES, "objectFieldOffset")]
    fn instance_field_offset(cx: &mut Cx, member: Handle) -> Throws<i64> {
        field_offset(cx, member, false)
    }

    #[native(NATIVES, "staticFieldOffset")]
    fn static_field_offset(cx: &mut Cx, member: Handle) -> Throws<i64> {
        field_offset(cx, member, true)
    }

    #[native(NATIVES, "staticFieldBase")]
    fn static_field_base<'s>(cx: &mut Cx<'s>, member: Handle) -> Throws<Option<Handle<'s>>> {
        field_offset(cx, member, true).map(|_| member.get_ref(cx, class_slot()))
    }

    /// For the JDK's assertions: a number that is negative unless the member is a field or is dispatched, and a target.
    #[native(NATIVES, "getMemberVMInfo")]
    fn vm_info<'s>(cx: &mut Cx<'s>, member: Handle) -> Throws<Handle<'s>> {
        let (number, target) = match (dynamic::member_method(cx, member), reference_kind(cx, member)) {
            (None, _) => (member.get(cx, target_slot()).into(), member.get_ref(cx, class_slot())),
            (Some(method), kinds::INVOKE_VIRTUAL | kinds::INVOKE_INTERFACE) => (method.index().into(), Some(member)),
            (Some(_), _) => (-1i64, Some(member)),
        };
        let info = cx.new_array(class!("java/lang/Object"), 2)?;
        let number = boxes::boxed(cx, BasicType::Long, number.into())?;
        info.set_element(cx, 0, number);
        info.set_element(cx, 1, target);
        Ok(info)
    }

    /// With assertions on, the JDK asks for constants to compare with its own, until one has no name.
    #[native(NATIVES, "getNamedCon")]
    fn named_constant(_: &mut Cx, _: i32, _: Handle) -> Throws<i32> {
        Ok(0)
    }

    #[native(NATIVES, "setCallSiteTargetNormal")]
    #[native(NATIVES, "setCallSiteTargetVolatile")]
    fn set_target(cx: &mut Cx, site: Handle, target: Handle) -> Throws<()> {
        site.set_ref(cx, field!("java/lang/invoke/CallSite", "target": Ref), target);
        fence(Ordering::SeqCst);
        dewar_runtime::code::dependencies::after_retargeting(cx, site);
        Ok(())
    }

    /// Only reflection reaches the declared methods: bytecode is linked to invokers.
    #[native("java/lang/invoke/MethodHandle", "invoke")]
    #[native("java/lang/invoke/MethodHandle", "invokeExact")]
    fn invoke_reflectively(cx: &mut Cx, _: Handle, _: Option<Handle>) -> Throws<()> {
        Err(throw!(cx, UnsupportedOperationException, "cannot reflectively invoke MethodHandle"))
    }

    /// The VM keeps nothing for a call site that would need freeing.
    #[native(NATIVES, "clearCallSiteContext")]
    fn clear_context(_: &mut Cx, _: Option<Handle>) -> Throws<()> {
        Ok(())
    }
);
