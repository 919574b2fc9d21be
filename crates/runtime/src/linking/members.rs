//! Finding fields and methods by name (JVMS 5.4.3.2 to 5.4.3.4). The `find` functions check nothing and run no Java code.

use dewar_classfile::{access, member_hash, mutf8};

use super::access::can_access_member;
use crate::classes::method::signature;
use crate::classes::{constraints, describe};
use crate::{Class, Cx, Field, Method, Throws, throw, vm};

pub fn find_field(class: &'static Class, name: &[u8], descriptor: &[u8]) -> Option<&'static Field> {
    fn search(class: &'static Class, name: &[u8], descriptor: &[u8], hash: u32) -> Option<&'static Field> {
        class.chain().find_map(|class| {
            let own = class.class_file()?.find_field(name, descriptor, hash);
            let own = own.map(|field| &class.all_fields()[usize::from(field.index())]);
            own.or_else(|| class.interfaces().find_map(|interface| search(interface, name, descriptor, hash)))
        })
    }
    search(class, name, descriptor, member_hash(name, descriptor))
}

/// The maximally specific superinterface methods of `class` with this name and descriptor (JVMS 5.4.3.3).
pub(super) fn most_specific(class: &'static Class, name: &[u8], descriptor: &[u8], hash: u32) -> Vec<&'static Method> {
    let declared =
        class.all_interfaces().filter_map(|interface| interface.declared_method_hashed(name, descriptor, hash));
    let all: Vec<_> = declared.filter(|method| !method.is(access::PRIVATE | access::STATIC)).collect();
    let is_hidden =
        |method: &Method| all.iter().any(|&other| other != method && other.class().is_subtype_of(method.class()));
    all.iter().copied().filter(|method| !is_hidden(method)).collect()
}

/// The method that a reference to this class or interface, name and descriptor means. Signature polymorphism aside.
pub fn find_method(class: &'static Class, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
    let hash = member_hash(name, descriptor);
    let declared = |class: &Class| class.declared_method_hashed(name, descriptor, hash);
    let in_classes = if name.starts_with(b"<") {
        return declared(class);
    } else if class.is_interface() {
        let of_object = || class.superclass().and_then(declared).filter(|m| m.is(access::PUBLIC) && !m.is_static());
        declared(class).or_else(of_object)
    } else {
        class.chain().find_map(declared)
    };
    in_classes.or_else(|| {
        let candidates = most_specific(class, name, descriptor, hash);
        candidates.iter().find(|method| !method.is(access::ABSTRACT)).or(candidates.first()).copied()
    })
}

#[inline]
pub(super) fn may_be_polymorphic(class: &Class) -> bool {
    matches!(class.name(), b"java/lang/invoke/MethodHandle" | b"java/lang/invoke/VarHandle")
}

/// The signature-polymorphic method of this name, if `class` has one (JVMS 2.9.3).
pub fn find_polymorphic(class: &'static Class, name: &[u8]) -> Option<&'static Method> {
    if !may_be_polymorphic(class) {
        return None;
    }
    let is_polymorphic = |method: &&Method| method.is(access::NATIVE) && method.is(access::VARARGS);
    class.methods().iter().filter(is_polymorphic).find(|method| method.name() == name)
}

/// The flags by which a method's accessibility is judged: an array's `clone` is public (JLS 10.7).
pub fn access_flags(named: &Class, method: &Method) -> u16 {
    if named.is_array() && method.name() == b"clone" { access::PUBLIC } else { method.flags() }
}

fn modifiers(flags: u16) -> String {
    let words = [(access::ABSTRACT, "abstract "), (access::PROTECTED, "protected "), (access::PRIVATE, "private ")];
    words.iter().filter(|(flag, _)| flags & flag != 0).map(|(_, word)| *word).collect()
}

/// A symbolic reference whose class is resolved.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    /// The class that holds the reference. Without one, access and loader constraints are not checked.
    pub user: Option<&'static Class>,
    pub class: &'static Class,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

impl Reference<'_> {
    /// Field resolution.
    pub fn field(self, cx: &mut Cx) -> Throws<&'static Field> {
        let Self { user, class, name, descriptor } = self;
        let Some(field) = find_field(class, name, descriptor) else {
            let (name, kind) = (mutf8::to_str(name), dewar_classfile::descriptor::java_type(descriptor));
            return Err(match vm().feature {
                ..21 => throw!(cx, NoSuchFieldError, "{name}"),
                _ => throw!(cx, NoSuchFieldError, "Class {class} does not have member field '{kind} {name}'"),
            });
        };
        let Some(user) = user else { return Ok(field) };
        if !can_access_member(cx, user, class, field.class(), field.flags)? {
            let (modifiers, origins) = (modifiers(field.flags), describe::origins(cx, user, field.class()));
            return Err(throw!(
                cx,
                IllegalAccessError,
                "class {user} tried to access {modifiers}field {field} ({origins})"
            ));
        }
        constraints::require(cx, descriptor, user, field.class(), || format!("resolving field {field}"))?;
        Ok(field)
    }

    /// Method resolution, or with `is_interface` interface method resolution. A signature-polymorphic method is given as
    /// it is declared.
    pub fn method(self, cx: &mut Cx, is_interface: bool) -> Throws<&'static Method> {
        let Self { user, class, name, descriptor } = self;
        if class.is_interface() != is_interface {
            let (found, expected) = if is_interface { ("class", "interface") } else { ("interface", "class") };
            return Err(throw!(cx, IncompatibleClassChangeError, "Found {found} {class}, but {expected} was expected"));
        }
        let polymorphic = find_polymorphic(class, name);
        let Some(method) = polymorphic.or_else(|| find_method(class, name, descriptor)) else {
            return Err(match name {
                b"<init>" if class.chain().any(|class| class.declared_method(name, descriptor).is_some()) => {
                    let text = format!("void <init>({})", dewar_classfile::descriptor::java_parameters(descriptor));
                    throw!(cx, NoSuchMethodError, "{class}: method '{text}' not found")
                }
                _ => throw!(cx, NoSuchMethodError, "'{}'", signature(class, name, descriptor)),
            });
        };
        let Some(user) = user else { return Ok(method) };
        if !can_access_member(cx, user, class, method.class(), access_flags(class, method))? {
            let (modifiers, origins) = (modifiers(method.flags()), describe::origins(cx, user, method.class()));
            return Err(throw!(
                cx,
                IllegalAccessError,
                "class {user} tried to access {modifiers}method '{method}' ({origins})"
            ));
        }
        if polymorphic.is_none() {
            constraints::require(cx, descriptor, user, method.class(), || format!("resolving method '{method}'"))?;
        }
        Ok(method)
    }
}
