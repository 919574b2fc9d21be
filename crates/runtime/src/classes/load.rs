//! Loading a class by name (JVMS 5.3.1, 5.3.2).

use dewar_classfile::{BasicType, descriptor, mutf8};
use dewar_layout::Ref;

use super::constraints;
use super::define::{Definition, define};
use crate::threads::monitor;
use crate::{Class, Cx, Handle, Loader, Package, Throws, args, exceptions, field, globals, method, strings, throw, vm};

/// A class whose supertypes this thread is loading.
pub(crate) struct Defining {
    pub loader: &'static Loader,
    pub name: Vec<u8>,
}

/// The class that `loader` has already loaded under a class's or an array's name. It runs no Java code.
pub fn find_loaded(loader: &Loader, name: &[u8]) -> Option<&'static Class> {
    let (brackets, element) = name.split_at(descriptor::dimensions(name));
    let element = match (brackets, descriptor::class_name(element)) {
        ([], _) => return loader.find(name),
        (_, Some(name)) => loader.find(name)?,
        (_, None) => primitive_element(element)?,
    };
    brackets.iter().try_fold(element, |class, _| class.existing_array_class())
}

fn primitive_element(descriptor: &[u8]) -> Option<&'static Class> {
    let kind = BasicType::of(descriptor);
    (descriptor.len() == 1 && kind.primitive_size().is_some()).then(|| Class::primitive(kind))
}

/// Asks `loader` for a class or an array class by its internal name. If there is none, the result is `None` or the
/// loader's own `ClassNotFoundException`.
pub fn find(cx: &mut Cx, loader: &'static Loader, name: &[u8]) -> Throws<Option<&'static Class>> {
    if let [b'[', element @ ..] = name {
        let element = match descriptor::class_name(element) {
            _ if descriptor::dimensions(name) > 255 || element.starts_with(b"L[") => None,
            Some(name) => find(cx, loader, name)?,
            None => primitive_element(element),
        };
        return element.map(|element| element.array_class(cx)).transpose();
    }
    if let Some(class) = loader.find(name) {
        return Ok(Some(class));
    }
    if cx.thread().defining.borrow().iter().any(|entry| entry.loader == loader && entry.name == name) {
        return Err(throw!(cx, ClassCircularityError, "{}", mutf8::to_str(name)));
    }
    let cx = &mut cx.scope();
    match loader.object(cx) {
        None => find_in_boot(cx, loader, name),
        Some(object) => with_loader_lock(cx, Some(object), |cx| ask(cx, loader, object, name)),
    }
}

/// As [`find`], but a missing class is a `NoClassDefFoundError`.
pub fn load(cx: &mut Cx, loader: &'static Loader, name: &[u8]) -> Throws<&'static Class> {
    match find(cx, loader, name) {
        Ok(Some(class)) => Ok(class),
        Err(thrown) if !cx.exception_is("java/lang/ClassNotFoundException") => Err(thrown),
        _ => {
            let cause = cx.take_exception();
            Err(exceptions::throw_with_cause(cx, "java/lang/NoClassDefFoundError", Some(&mutf8::to_str(name)), cause))
        }
    }
}

/// The class of a field or return descriptor, which may be a primitive's.
pub fn load_descriptor(cx: &mut Cx, loader: &'static Loader, descriptor: &[u8]) -> Throws<&'static Class> {
    match descriptor::class_name(descriptor) {
        Some(name) => load(cx, loader, name),
        None => Ok(Class::primitive(BasicType::of(descriptor))),
    }
}

/// Runs `work` holding the loader's monitor, unless it is the boot loader or can load in parallel.
pub(super) fn with_loader_lock<T>(cx: &mut Cx, loader: Option<Handle>, work: impl FnOnce(&mut Cx) -> T) -> T {
    match loader.filter(|loader| loader.get_ref(cx, field!("java/lang/ClassLoader", "parallelLockMap": Ref)).is_none())
    {
        Some(loader) => monitor::synchronized(cx, loader, |cx| work(cx)),
        None => work(cx),
    }
}

fn find_in_boot(cx: &mut Cx, loader: &'static Loader, name: &[u8]) -> Throws<Option<&'static Class>> {
    let java_base = globals().java_base();
    let package = loader.find_package(Package::name_in(name));
    let module = if java_base.is_bound() { package.map(Package::module) } else { Some(java_base) };
    let read = || (vm().hooks.read_boot_class)(name, module.and_then(|module| module.name()));
    let Some(found) = read() else { return Ok(None) };
    let source = Some(&*found.source);
    define(cx, Definition { loader, name: Some(name), bytes: &found.bytes, source, by_vm: true, ..Definition::new() })
        .map(Some)
}

fn load_directly(cx: &mut Cx, loader: &'static Loader, name: &[u8]) -> Throws<Option<&'static Class>> {
    let class = (vm().hooks.load_directly)(cx, loader, name)?;
    class
        .map(|class| if class.loader() == loader { Ok(class) } else { constraints::record(cx, loader, class) })
        .transpose()
}

fn ask(cx: &mut Cx, loader: &'static Loader, object: Handle, name: &[u8]) -> Throws<Option<&'static Class>> {
    if let Some(class) = loader.find(name) {
        return Ok(Some(class));
    }
    if let Some(class) = load_directly(cx, loader, name)? {
        return Ok(Some(class));
    }
    if cx.thread().is_ahead.get() {
        // This is no `LinkageError`, so no resolution remembers it.
        return Err(throw!(cx, IllegalStateException));
    }
    let dotted: Vec<u8> = name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
    let text = strings::from_mutf8(cx, &dotted)?;
    let load_class = method!(cx, "java/lang/ClassLoader", "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;")?;
    let mirror = cx.call_virtual(load_class, args![object, text])?.object();
    let class = mirror.map(|mirror| Class::of_mirror(cx, mirror));
    let class = class.filter(|class| class.name() == name && !class.is_primitive() && !class.is_hidden());
    class.map(|class| constraints::record(cx, loader, class)).transpose()
}

/// Loads a class if that takes none of a loader's own code. It leaves no exception.
pub fn find_quietly(cx: &mut Cx, loader: &'static Loader, name: &[u8]) -> Option<&'static Class> {
    let found = match name {
        [b'[', element @ ..] => {
            let class = descriptor::class_name(element)
                .map_or_else(|| primitive_element(element), |name| find_quietly(cx, loader, name));
            class?.array_class(cx).map(Some)
        }
        _ if loader.is_boot() || loader.find(name).is_some() => find(cx, loader, name),
        // It may be one of the classes that this thread is in the middle of.
        _ if !cx.thread().defining.borrow().is_empty() => Ok(None),
        _ => load_directly(&mut cx.scope(), loader, name),
    };
    found.inspect_err(|_| cx.clear_exception()).ok()?
}
