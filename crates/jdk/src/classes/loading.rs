//! Defining classes from bytes, and finding them by name.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use dewar_classfile::{is_class_name, mutf8};
use dewar_runtime::classes::define::{Definition, Hidden, define};
use dewar_runtime::classes::{init, link, load};
use dewar_runtime::linking::access::nest_host;
use dewar_runtime::linking::security;
use dewar_runtime::{BasicType, Class, Cx, Handle, Loader, Thrown, Throws, globals, strings, throw};

use super::internal_name;

/// The options of `ClassLoader.defineClass0`.
const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG: i32 = 4;

/// Whether a hidden class is to be unloaded as soon as it can be. The first of the JDK's own are not: they are the forms that
/// method handles share, and start-up is quicker if nothing needs to be unloaded.
fn dies_alone(lookup: &Class, options: i32) -> bool {
    const LASTING: u32 = 2000;
    static OF_JDK: AtomicU32 = AtomicU32::new(0);
    let count = |count| (count < LASTING).then_some(count + 1);
    options & (HIDDEN | STRONG) == HIDDEN
        && !(lookup.loader().is_boot() && OF_JDK.fetch_update(Relaxed, Relaxed, count).is_ok())
}

/// # Safety
/// `start` points at `length` bytes that last for `'a`, if the length is positive.
unsafe fn bytes_at<'a>(start: *const u8, length: i32) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if length > 0 { unsafe { std::slice::from_raw_parts(start, length as usize) } } else { &[] }
}

#[cold]
fn not_found(cx: &mut Cx, name: &[u8]) -> Thrown {
    throw!(cx, ClassNotFoundException, "{}", mutf8::to_str(name))
}

/// Whether libjava takes it for an internal name. Unlike in a class file, it may end in a slash, and no part may end in NUL.
fn reaches_loader(name: &[u8]) -> bool {
    const NUL: &[u8] = &[0xc0, 0x80];
    let is_valid = match name {
        [b'[', .., b'/'] => false,
        [start @ .., b'/', b';'] => is_class_name(&[start, b";"].concat()),
        [start @ .., b'/'] | start => is_class_name(start),
    };
    is_valid && !name.split(|byte| matches!(byte, b'/' | b';')).any(|part| part.ends_with(NUL))
}

/// `Class.forName`, given an internal name.
fn find_for_caller(cx: &mut Cx, name: &[u8], initialise: bool, loader: &'static Loader) -> Throws<&'static Class> {
    let class = load::find(cx, loader, name)?.ok_or_else(|| not_found(cx, name))?;
    if let Some(caller) = security::is_checked(cx, loader).then(|| crate::stack::caller_of_class(cx)).flatten() {
        security::require_package_access(cx, loader, caller, class)?;
    }
    if initialise {
        init::initialise(cx, class)?;
    }
    Ok(class)
}

natives!(
    #[export(JVM_DefineClassWithSource)]
    pub fn define_with_source(
        cx: &mut Cx,
        name: Option<&CStr>,
        loader: &'static Loader,
        start: *const u8,
        length: i32,
        protection_domain: Option<Handle>,
        source: Option<&CStr>,
    ) -> Throws<&'static Class> {
        // SAFETY: that is what the export is given.
        let bytes = unsafe { bytes_at(start, length) };
        let (name, source) = (name.map(CStr::to_bytes), source.map(|source| mutf8::to_str(source.to_bytes())));
        define(
            cx,
            Definition { loader, name, bytes, protection_domain, source: source.as_deref(), ..Definition::new() },
        )
    }

    #[export(JVM_DefineClass)]
    fn define_without_source(
        cx: &mut Cx,
        name: Option<&CStr>,
        loader: &'static Loader,
        start: *const u8,
        length: i32,
        protection_domain: Option<Handle>,
    ) -> Throws<&'static Class> {
        define_with_source(cx, name, loader, start, length, protection_domain, None)
    }

    /// `Lookup.defineClass` and `defineHiddenClass`, which have checked the class's package.
    #[export(JVM_LookupDefineClass)]
    fn define_beside(
        cx: &mut Cx,
        lookup: &'static Class,
        name: Option<&CStr>,
        start: *const u8,
        length: i32,
        protection_domain: Option<Handle>,
        initialise: bool,
        options: i32,
        class_data: Option<Handle>,
    ) -> Throws<&'static Class> {
        let nest_host = (options & NESTMATE != 0).then(|| nest_host(cx, lookup)).transpose()?;
        let owner = if dies_alone(lookup, options) { Loader::annex(cx)? } else { lookup.loader() };
        let source = nest_host.unwrap_or(lookup).to_string();
        let definition = Definition {
            loader: lookup.loader(),
            name: name.map(CStr::to_bytes),
            // SAFETY: that is what the export is given.
            bytes: unsafe { bytes_at(start, length) },
            protection_domain,
            source: Some(&source),
            hidden: (options & HIDDEN != 0).then_some(Hidden { nest_host, class_data, owner }),
            ..Definition::new()
        };
        let class = define(cx, definition)?;
        if initialise { init::initialise(cx, class) } else { link::link(cx, class) }.map(|()| class)
    }

    #[export(JVM_FindClassFromBootLoader)]
    fn find_in_boot_loader(cx: &mut Cx, name: Option<&CStr>) -> Throws<Option<&'static Class>> {
        name.map_or(Ok(None), |name| load::find(cx, globals().boot_loader(), name.to_bytes()))
    }

    /// What libjava's function does, without the way there and back.
    #[native("java/lang/Class", "forName0", "(Ljava/lang/String;ZLjava/lang/ClassLoader;Ljava/lang/Class;)")]
    fn for_name(
        cx: &mut Cx,
        name: Handle,
        initialise: bool,
        loader: &'static Loader,
        _: Option<Handle>,
    ) -> Throws<&'static Class> {
        let mut name = strings::to_mutf8(cx, name);
        if name.contains(&b'/') {
            return Err(not_found(cx, &name));
        }
        name.iter_mut().for_each(|byte| *byte = if *byte == b'.' { b'/' } else { *byte });
        if !reaches_loader(&name) {
            return Err(not_found(cx, &name));
        }
        find_for_caller(cx, &name, initialise, loader)
    }

    #[export(JVM_FindClassFromCaller)]
    #[export(JVM_FindClassFromLoader)]
    fn find_by_name(
        cx: &mut Cx,
        name: Option<&CStr>,
        initialise: bool,
        loader: &'static Loader,
    ) -> Throws<&'static Class> {
        find_for_caller(cx, name.map(CStr::to_bytes).unwrap_or_default(), initialise, loader)
    }

    #[native("java/lang/ClassLoader", "findLoadedClass0")]
    #[export(JVM_FindLoadedClass)]
    fn find_loaded(cx: &mut Cx, loader: &'static Loader, name: Option<Handle>) -> Throws<Option<&'static Class>> {
        let Some(name) = name.map(|name| internal_name(cx, name)) else { return Ok(None) };
        match load::find_loaded(loader, &name) {
            None => dewar_cache::classes::load_for_caller(cx, loader, &name),
            found => Ok(found),
        }
    }

    #[export(JVM_FindPrimitiveClass)]
    fn find_primitive(cx: &mut Cx, name: Option<&CStr>) -> Throws<&'static Class> {
        let name = name.map(CStr::to_bytes).unwrap_or_default();
        let kind = BasicType::PRIMITIVES.into_iter().chain([BasicType::Void]).find(|it| it.name().as_bytes() == name);
        kind.map(Class::primitive).ok_or_else(|| not_found(cx, name))
    }
);
