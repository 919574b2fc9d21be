//! The natives of `Class`, `ClassLoader` and `Module`.

mod assertions;
mod loading;
mod modules;
mod nesting;
mod queries;

use dewar_runtime::{Class, Cx, Handle, Throws, args, class, method, strings};
pub use queries::{class_name, protection_domain};

/// A `Class[]`.
pub fn mirrors<'s>(
    cx: &mut Cx<'s>,
    classes: impl IntoIterator<Item = &'static Class, IntoIter: ExactSizeIterator>,
) -> Throws<Handle<'s>> {
    cx.new_array_from(class!("java/lang/Class"), classes, |cx, class| Ok(Some(class.mirror(cx))))
}

/// A `String[]` of texts in modified UTF-8.
pub fn texts<'s>(
    cx: &mut Cx<'s>,
    texts: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
) -> Throws<Handle<'s>> {
    cx.new_array_from(class!("java/lang/String"), texts, |cx, text| strings::from_mutf8(cx, text.as_ref()).map(Some))
}

pub fn optional_text<'s>(cx: &mut Cx<'s>, text: Option<&[u8]>) -> Throws<Option<Handle<'s>>> {
    text.map(|text| strings::from_mutf8(cx, text)).transpose()
}

/// Resolves a module of the JDK that the program did not start with.
pub fn load_module(cx: &mut Cx, name: &str) -> Throws<()> {
    let load = method!(cx, "jdk/internal/module/Modules", "loadModule", "(Ljava/lang/String;)Ljava/lang/Module;")?;
    let name = strings::from_str(cx, name)?;
    cx.call(load, args![name]).map(drop)
}

/// The internal form of a class's or package's name.
pub fn internal_name(cx: &Cx, name: Handle) -> Vec<u8> {
    let mut name = strings::to_mutf8(cx, name);
    name.iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = b'/');
    name
}
