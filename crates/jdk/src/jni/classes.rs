//! Classes, and the ids of their members.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering;

use dewar_classfile::{access, mutf8};
use dewar_runtime::classes::define::{Definition, define};
use dewar_runtime::classes::{init, load};
use dewar_runtime::linking::members;
use dewar_runtime::{Class, Cx, Field, Handle, Loader, Method, Throws, frames, method, throw};

use super::{FAILED, OK};
use crate::declare::{Argument, Returned};
use crate::reflect;

macro_rules! ids {
    ($($member:ty),*) => {$(
        impl Argument for &'static $member {
            type Native = Option<Self>;

            #[inline]
            unsafe fn import(cx: &mut Cx, id: Option<Self>) -> Throws<Self> {
                id.ok_or_else(|| throw!(cx, NullPointerException, "the member's id is null"))
            }
        }

        impl Returned for &'static $member {
            type Native = Option<Self>;

            fn failed() -> Option<Self> {
                None
            }

            fn export(self, _: Cx) -> Option<Self> {
                Some(self)
            }

            fn bits(self, _: &Cx) -> u64 {
                std::ptr::from_ref(self) as u64
            }
        }
    )*};
}

ids!(Method, Field);

/// `JNINativeMethod`.
#[repr(C)]
pub struct Binding {
    name: *const c_char,
    descriptor: *const c_char,
    function: usize,
}

/// The loader of the native method that runs; in `JNI_OnLoad`, of the class that loads the library.
fn context_loader(cx: &mut Cx) -> Throws<&'static Loader> {
    const LIBRARIES: &str = "jdk/internal/loader/NativeLibraries";
    match frames::activations(cx.thread()).next().map(|frame| frame.method.class()) {
        Some(class) if class.loader().is_boot() && class.name() == LIBRARIES.as_bytes() => {
            let get = method!(cx, LIBRARIES, "getFromClass", "()Ljava/lang/Class;")?;
            let from = cx.call(get, &[])?.object();
            Ok(from.map_or(class, |mirror| Class::of_mirror(cx, mirror)).loader())
        }
        Some(class) => Ok(class.loader()),
        None => {
            let get = method!(cx, "java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;")?;
            let loader = cx.call(get, &[])?.object();
            Ok(Loader::of(cx, loader))
        }
    }
}

fn bytes(text: Option<&CStr>) -> &[u8] {
    text.unwrap_or_default().to_bytes()
}

fn method_id(
    cx: &mut Cx,
    class: &'static Class,
    name: &[u8],
    descriptor: &[u8],
    is_static: bool,
) -> Throws<&'static Method> {
    init::initialise(cx, class)?;
    let found = match name {
        [b'<', ..] => class.declared_method(name, descriptor),
        _ => members::find_method(class, name, descriptor),
    };
    found
        .filter(|method| method.is_static() == is_static)
        .ok_or_else(|| throw!(cx, NoSuchMethodError, "{}", mutf8::to_str(name)))
}

fn field_id(
    cx: &mut Cx,
    class: &'static Class,
    name: &[u8],
    descriptor: &[u8],
    is_static: bool,
) -> Throws<&'static Field> {
    init::initialise(cx, class)?;
    let found = members::find_field(class, name, descriptor).filter(|field| field.is_static() == is_static);
    found.ok_or_else(|| throw!(cx, NoSuchFieldError, "{}", mutf8::to_str(name)))
}

fn bind(cx: &mut Cx, class: &'static Class, binding: &Binding) -> Throws<()> {
    // SAFETY: JNI's callers give two C strings.
    let [name, descriptor] = [binding.name, binding.descriptor].map(|text| unsafe { CStr::from_ptr(text) }.to_bytes());
    let fault = match class.chain().find_map(|class| class.declared_method(name, descriptor)) {
        Some(method) if method.is(access::NATIVE) => {
            method.state().jni_function.store(binding.function, Ordering::Release);
            return Ok(());
        }
        Some(_) => "is not declared as native",
        None => "name or signature does not match",
    };
    let method = format!("{class}.{}{}", mutf8::to_str(name), mutf8::to_str(descriptor));
    Err(throw!(cx, NoSuchMethodError, "Method '{method}' {fault}"))
}

natives!(
    #[extern_c(DefineClass)]
    fn define_class(
        cx: &mut Cx,
        name: Option<&CStr>,
        loader: &'static Loader,
        start: *const u8,
        length: i32,
    ) -> Throws<&'static Class> {
        // SAFETY: JNI's callers give this many bytes.
        let bytes = unsafe { super::arrays::foreign(start, length) };
        define(cx, Definition { loader, name: name.map(CStr::to_bytes), bytes, ..Definition::new() })
    }

    #[extern_c(FindClass)]
    fn find_class(cx: &mut Cx, name: Option<&CStr>) -> Throws<&'static Class> {
        let loader = context_loader(cx)?;
        // HotSpot takes a descriptor too, and libraries count on it.
        let name = bytes(name);
        let name = name.strip_prefix(b"L").and_then(|name| name.strip_suffix(b";")).unwrap_or(name);
        let class = load::load(cx, loader, name)?;
        init::initialise(cx, class).map(|()| class)
    }

    #[extern_c(GetSuperclass)]
    fn superclass(_: &mut Cx, class: &'static Class) -> Throws<Option<&'static Class>> {
        Ok(class.superclass().filter(|_| !class.is_interface()))
    }

    #[extern_c(IsAssignableFrom)]
    fn is_subtype(_: &mut Cx, class: &'static Class, other: &'static Class) -> Throws<bool> {
        Ok(class.is_subtype_of(other))
    }

    #[extern_c(GetModule)]
    fn module<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
        Ok(class.module().object(cx))
    }

    #[extern_c(GetMethodID)]
    fn instance_method(
        cx: &mut Cx,
        class: &'static Class,
        name: Option<&CStr>,
        descriptor: Option<&CStr>,
    ) -> Throws<&'static Method> {
        method_id(cx, class, name.map_or(b"<init>", CStr::to_bytes), bytes(descriptor), false)
    }

    #[extern_c(GetStaticMethodID)]
    fn static_method(
        cx: &mut Cx,
        class: &'static Class,
        name: Option<&CStr>,
        descriptor: Option<&CStr>,
    ) -> Throws<&'static Method> {
        method_id(cx, class, bytes(name), bytes(descriptor), true)
    }

    #[extern_c(GetFieldID)]
    fn instance_field(
        cx: &mut Cx,
        class: &'static Class,
        name: Option<&CStr>,
        descriptor: Option<&CStr>,
    ) -> Throws<&'static Field> {
        field_id(cx, class, bytes(name), bytes(descriptor), false)
    }

    #[extern_c(GetStaticFieldID)]
    fn static_field(
        cx: &mut Cx,
        class: &'static Class,
        name: Option<&CStr>,
        descriptor: Option<&CStr>,
    ) -> Throws<&'static Field> {
        field_id(cx, class, bytes(name), bytes(descriptor), true)
    }

    #[extern_c(FromReflectedMethod)]
    fn from_reflected_method(cx: &mut Cx, object: Handle) -> Throws<&'static Method> {
        let method = reflect::method_of(cx, object);
        init::initialise(cx, method.class()).map(|()| method)
    }

    #[extern_c(FromReflectedField)]
    fn from_reflected_field(cx: &mut Cx, object: Handle) -> Throws<&'static Field> {
        let field = reflect::field_of(cx, object);
        init::initialise(cx, field.class()).map(|()| field)
    }

    #[extern_c(ToReflectedMethod)]
    fn to_reflected_method<'s>(cx: &mut Cx<'s>, _: Option<Handle>, method: &'static Method) -> Throws<Handle<'s>> {
        reflect::method_object(cx, method)
    }

    #[extern_c(ToReflectedField)]
    fn to_reflected_field<'s>(cx: &mut Cx<'s>, _: Option<Handle>, field: &'static Field) -> Throws<Handle<'s>> {
        reflect::field_object(cx, field)
    }

    #[extern_c(RegisterNatives)]
    fn register(cx: &mut Cx, class: &'static Class, start: *const Binding, count: i32) -> Throws<i32> {
        // SAFETY: JNI's callers give this many bindings.
        let bindings = unsafe { super::arrays::foreign(start, count) };
        Ok(bindings.iter().try_for_each(|binding| bind(cx, class, binding)).map_or(FAILED, |()| OK))
    }

    #[extern_c(UnregisterNatives)]
    fn unregister(_: &mut Cx, class: &'static Class) -> Throws<i32> {
        for method in class.methods().iter().filter(|method| method.is(access::NATIVE)) {
            method.state().jni_function.store(0, Ordering::Release);
        }
        Ok(OK)
    }
);
