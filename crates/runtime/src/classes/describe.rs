//! How error messages name classes' origins. Programs and people match these phrases, so they are the usual ones.

use dewar_classfile::{access, mutf8};
use dewar_layout::Ref;

use crate::{Class, Cx, Loader, Module, field, strings};

/// `'app'`, or a custom loader's name or class with its identity.
pub fn loader(cx: &Cx, loader: &Loader) -> String {
    let Some(object) = loader.object(cx) else { return "'bootstrap'".into() };
    let name = object.get_ref(cx, field!("java/lang/ClassLoader", "nameAndId": Ref));
    name.map_or_else(|| object.class(cx).to_string(), |name| strings::to_string(cx, name))
}

/// `class`, `abstract class` or `interface`.
pub fn kind(class: &Class) -> &'static str {
    match class.flags() {
        flags if flags & access::INTERFACE != 0 => "interface",
        flags if flags & access::ABSTRACT != 0 && !class.is_array() => "abstract class",
        _ => "class",
    }
}

/// `module java.base`, or `unnamed module @0x...`.
pub fn module(cx: &Cx, module: &Module) -> String {
    match module.name() {
        Some(name) => format!("module {}", mutf8::to_str(name)),
        None => format!("unnamed module @{:#010x}", module.object(cx).map_or(0, |object| object.identity_hash(cx))),
    }
}

fn place(cx: &Cx, class: &Class) -> String {
    let module = class.module();
    let is_jdk = module.location().is_none_or(|at| at.starts_with(b"jrt:/java.") || at.starts_with(b"jrt:/jdk."));
    let version = module.version().filter(|_| !is_jdk).map(|version| format!("@{}", mutf8::to_str(version)));
    let name = module.name().map(|name| format!("module {}{}", mutf8::to_str(name), version.unwrap_or_default()));
    format!("{} of loader {}", name.as_deref().unwrap_or("unnamed module"), loader(cx, class.loader()))
}

/// `A is in unnamed module of loader 'app'`.
pub fn origin(cx: &Cx, class: &Class) -> String {
    format!("{class} is in {}", place(cx, class))
}

/// The [`origin`] of two classes, said once if it is the same.
pub fn origins(cx: &Cx, first: &Class, second: &Class) -> String {
    if first.module() == second.module() {
        format!("{first} and {second} are in {}", place(cx, first))
    } else {
        format!("{}; {}", origin(cx, first), origin(cx, second))
    }
}

/// The message of a `ClassCastException`.
pub fn bad_cast(cx: &Cx, from: &Class, to: &Class) -> String {
    format!("class {from} cannot be cast to class {to} ({})", origins(cx, from, to))
}
