//! Declaring the functions that Java and native code call, each once and beside its code.
//!
//! ```text
//! natives!(
//!     #[native("java/lang/Object", "hashCode")]
//!     #[export(JVM_IHashCode)]
//!     fn hash_code(cx: &mut Cx, object: Option<Handle>) -> Throws<i32> { .. }
//! );
//! ```
//!
//! The function is an ordinary one. Each attribute adds a way in, whose conversions follow from the signature; the only
//! lifetime that it may name is `'s`.
//!
//! - `#[native(class, name)]` makes it the body of a native method of the JDK, called without JNI, whatever the JDK's own
//!   library registers. A third argument is the start of the descriptor, for overloads; `jdk = 21..` limits the versions.
//! - `#[export(JVM_Name)]` exports a C function that takes a `JNIEnv*` first. `#[export(JVM_Name, no_env)]` takes none.
//! - `#[extern_c(name)]` makes the same C function without exporting it, for tables of functions.

use std::ffi::{CStr, c_char};
use std::mem::offset_of;
use std::ops::RangeBounds;

use dewar_layout::RefSlot;
use dewar_runtime::classes::method::Builtin;
use dewar_runtime::frames::Arguments;
use dewar_runtime::{Class, Cx, Handle, Loader, Method, Ref, Thread, Throws, vm};

/// A `jobject`: the address of a slot that the collector updates, or null.
pub type Object = *const RefSlot;

/// A `JNIEnv*`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(usize);

impl Env {
    pub const NULL: Self = Self(0);

    pub fn of(thread: &'static Thread) -> Self {
        Self(std::ptr::from_ref(thread) as usize + offset_of!(Thread, jni_functions))
    }

    #[inline]
    pub fn thread(self) -> &'static Thread {
        // SAFETY: native code has its `JNIEnv*` from `of`, and threads' records are never freed.
        unsafe { &*((self.0 - offset_of!(Thread, jni_functions)) as *const Thread) }
    }

    pub fn address(self) -> usize {
        self.0
    }

    /// The calling thread's, which must be attached.
    pub fn current() -> Self {
        Self::of(Thread::current().expect("the thread is attached to the VM"))
    }
}

/// A parameter of a function in [`natives!`].
pub trait Argument: Sized {
    /// Its type in C.
    type Native;
    /// How many slots it takes in Java.
    const SLOTS: usize = 1;

    /// # Safety
    /// `native` is what JNI specifies for this type, and stays so during the call.
    unsafe fn import(cx: &mut Cx, native: Self::Native) -> Throws<Self>;

    /// # Safety
    /// The slots from `slot` on hold a Java value of this type, during the call.
    unsafe fn from_slots(_: &mut Cx, _: Arguments, _slot: usize) -> Throws<Self> {
        panic!("Java has no {}", std::any::type_name::<Self>())
    }
}

/// The result of a function in [`natives!`].
pub trait Returned {
    /// Its type in C.
    type Native;

    /// What C gets when the function throws.
    fn failed() -> Self::Native;

    /// Converts for C, and ends the scope.
    fn export(self, cx: Cx) -> Self::Native;

    /// The bits of the Java value.
    fn bits(self, cx: &Cx) -> u64;
}

macro_rules! numbers {
    ($($type:ty: $slots:literal, $from:expr, $to:expr;)*) => {$(
        impl Argument for $type {
            type Native = Self;
            const SLOTS: usize = $slots;

            unsafe fn import(_: &mut Cx, native: Self) -> Throws<Self> {
                Ok(native)
            }

            #[inline]
            unsafe fn from_slots(_: &mut Cx, arguments: Arguments, slot: usize) -> Throws<Self> {
                Ok($from(arguments.bits(slot + $slots - 1)))
            }
        }

        impl Returned for $type {
            type Native = Self;

            fn failed() -> Self {
                Self::default()
            }

            fn export(self, _: Cx) -> Self {
                self
            }

            #[inline]
            fn bits(self, _: &Cx) -> u64 {
                $to(self)
            }
        }
    )*};
}

numbers! {
    i8: 1, |bits| bits as i8, |value| value as u64;
    u8: 1, |bits| bits as u8, u64::from;
    i16: 1, |bits| bits as i16, |value| value as u64;
    u16: 1, |bits| bits as u16, u64::from;
    i32: 1, |bits| bits as i32, |value| value as u64;
    i64: 2, |bits| bits as i64, |value| value as u64;
    usize: 2, |bits| bits as usize, |value| value as u64;
    f32: 1, |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    f64: 2, f64::from_bits, f64::to_bits;
}

macro_rules! pointers {
    ($($type:ty),*) => {$(
        impl<T> Argument for $type {
            type Native = Self;

            unsafe fn import(_: &mut Cx, native: Self) -> Throws<Self> {
                Ok(native)
            }
        }

        impl<T> Returned for $type {
            type Native = Self;

            fn failed() -> Self {
                std::ptr::null_mut()
            }

            fn export(self, _: Cx) -> Self {
                self
            }

            fn bits(self, _: &Cx) -> u64 {
                self as u64
            }
        }
    )*};
}

pointers!(*const T, *mut T);

impl Argument for bool {
    type Native = u8;

    unsafe fn import(_: &mut Cx, native: u8) -> Throws<Self> {
        Ok(native != 0)
    }

    #[inline]
    unsafe fn from_slots(_: &mut Cx, arguments: Arguments, slot: usize) -> Throws<Self> {
        Ok(arguments.bits(slot) as u8 != 0)
    }
}

impl Returned for bool {
    type Native = u8;

    fn failed() -> u8 {
        0
    }

    fn export(self, _: Cx) -> u8 {
        self.into()
    }

    #[inline]
    fn bits(self, _: &Cx) -> u64 {
        self.into()
    }
}

impl Returned for () {
    type Native = ();

    fn failed() {}

    fn export(self, _: Cx) {}

    #[inline]
    fn bits(self, _: &Cx) -> u64 {
        0
    }
}

/// The class that JNI passes to a static method, and Java does not.
pub struct Static;

impl Argument for Static {
    type Native = Object;
    const SLOTS: usize = 0;

    unsafe fn import(_: &mut Cx, _: Object) -> Throws<Self> {
        Ok(Self)
    }

    #[inline]
    unsafe fn from_slots(_: &mut Cx, _: Arguments, _: usize) -> Throws<Self> {
        Ok(Self)
    }
}

impl Argument for Option<&CStr> {
    type Native = *const c_char;

    unsafe fn import(_: &mut Cx, native: *const c_char) -> Throws<Self> {
        // SAFETY: the caller's promise.
        Ok((!native.is_null()).then(|| unsafe { CStr::from_ptr(native) }))
    }
}

/// A type that a Java reference converts to.
pub trait FromObject: Sized {
    fn from_object(cx: &mut Cx, object: Option<Handle<'static>>) -> Throws<Self>;
}

impl FromObject for Option<Handle<'_>> {
    #[inline]
    fn from_object(_: &mut Cx, object: Option<Handle<'static>>) -> Throws<Self> {
        Ok(object)
    }
}

/// Null is a `NullPointerException`.
impl FromObject for Handle<'_> {
    #[inline]
    fn from_object(cx: &mut Cx, object: Option<Handle<'static>>) -> Throws<Self> {
        cx.non_null(object)
    }
}

impl FromObject for Option<&'static Class> {
    #[inline]
    fn from_object(cx: &mut Cx, object: Option<Handle<'static>>) -> Throws<Self> {
        Ok(object.map(|mirror| Class::of_mirror(cx, mirror)))
    }
}

/// Null is a `NullPointerException`.
impl FromObject for &'static Class {
    #[inline]
    fn from_object(cx: &mut Cx, object: Option<Handle<'static>>) -> Throws<Self> {
        cx.non_null(object).map(|mirror| Class::of_mirror(cx, mirror))
    }
}

/// Null is the boot loader.
impl FromObject for &'static Loader {
    fn from_object(cx: &mut Cx, object: Option<Handle<'static>>) -> Throws<Self> {
        Ok(Loader::of(cx, object))
    }
}

/// A type that converts to a Java reference.
pub trait ToObject {
    fn to_object(self, cx: &Cx) -> Ref;
}

impl ToObject for Handle<'_> {
    #[inline]
    fn to_object(self, cx: &Cx) -> Ref {
        cx.raw(self)
    }
}

impl ToObject for &'static Class {
    #[inline]
    fn to_object(self, cx: &Cx) -> Ref {
        cx.raw(self.mirror(cx))
    }
}

impl<T: ToObject> ToObject for Option<T> {
    #[inline]
    fn to_object(self, cx: &Cx) -> Ref {
        self.map_or(Ref::NULL, |object| object.to_object(cx))
    }
}

macro_rules! references {
    (arguments: $($argument:ty),*; results: $($result:ty),*) => {
        $(impl Argument for $argument {
            type Native = Object;

            #[inline]
            unsafe fn import(cx: &mut Cx, native: Object) -> Throws<Self> {
                // SAFETY: the caller's promise. The copy lasts as long as the call's scope, which a weak reference may not.
                let object = unsafe { native.as_ref().and_then(|slot| Handle::of_slot(cx.thread().handles.push(slot.get()))) };
                Self::from_object(cx, object)
            }

            #[inline]
            unsafe fn from_slots(cx: &mut Cx, arguments: Arguments, slot: usize) -> Throws<Self> {
                // SAFETY: the caller's promise.
                Self::from_object(cx, unsafe { arguments.handle(slot) })
            }
        })*

        $(impl Returned for $result {
            type Native = Object;

            fn failed() -> Object {
                std::ptr::null()
            }

            #[inline]
            fn export(self, cx: Cx) -> Object {
                let (object, thread) = (self.to_object(&cx), cx.thread());
                drop(cx);
                crate::jni::references::local(thread, object)
            }

            #[inline]
            fn bits(self, cx: &Cx) -> u64 {
                self.to_object(cx).0.into()
            }
        })*
    };
}

references! {
    arguments: Handle<'_>, Option<Handle<'_>>, &'static Class, Option<&'static Class>, &'static Loader;
    results: Handle<'_>, Option<Handle<'_>>, &'static Class, Option<&'static Class>
}

/// Runs the body of a C function in the VM. An exception stays pending.
#[inline]
pub fn enter<'s, T: Returned>(env: Env, body: impl FnOnce(&mut Cx<'s>) -> Throws<T>) -> T::Native {
    let thread = env.thread();
    thread.resume();
    // SAFETY: native code runs only while its thread is away, so any other `Cx` of it is borrowed by `Cx::blocked`.
    let mut cx = unsafe { Cx::new(thread) };
    let native = match body(&mut cx) {
        Ok(value) => value.export(cx),
        Err(_) => (drop(cx), T::failed()).1,
    };
    thread.leave();
    native
}

/// A native method that the VM supplies.
pub struct Native {
    pub class: &'static str,
    pub name: &'static str,
    pub descriptor: &'static str,
    pub in_version: fn(u32) -> bool,
    pub slots: usize,
    pub function: Builtin,
}

#[doc(hidden)]
pub fn in_range(range: impl RangeBounds<u32>, version: u32) -> bool {
    range.contains(&version)
}

/// The function that the VM supplies for a native method, if there is one.
pub fn find_builtin(method: &'static Method) -> Option<Builtin> {
    unsafe extern "Rust" {
        static __start_dewar_natives: [Native; 0];
        static __stop_dewar_natives: [Native; 0];
    }
    let range = (&raw const __start_dewar_natives).cast::<Native>()..(&raw const __stop_dewar_natives).cast();
    // SAFETY: the linker puts every `Native` of `natives!`, and nothing else, between these two symbols.
    let all = unsafe { std::slice::from_raw_parts(range.start, range.end.offset_from_unsigned(range.start)) };
    let (class, name) = (method.class(), method.name());
    let is_it = |native: &&Native| {
        native.name.as_bytes() == name
            && native.class.as_bytes() == class.name()
            && method.descriptor().starts_with(native.descriptor.as_bytes())
            && (native.in_version)(vm().feature)
    };
    let native = all.iter().find(is_it).filter(|_| class.loader().is_boot())?;
    assert!(native.slots == usize::from(method.header.argument_slots), "this JDK declares {method} differently");
    Some(native.function)
}

/// See [the module](self).
macro_rules! natives {
    ($(
        $(#[$($attribute:tt)*])*
        $visibility:vis fn $name:ident $(<$lifetime:lifetime>)? ($($parameters:tt)*) -> Throws<$result:ty> $body:block
    )*) => {$(
        #[allow(clippy::too_many_arguments, reason = "the JDK dictates the parameters")]
        $visibility fn $name $(<$lifetime>)? ($($parameters)*) -> Throws<$result> $body
        natives!(@ways $name ($($parameters)*) $result; $([$($attribute)*])*);
    )*};

    (@ways $name:ident $parameters:tt $result:ty; $($attribute:tt)*) => {
        $(natives!(@name $attribute $name $result; []; $parameters);)*
    };

    // Gives each parameter a name of its own, since the function's may be `_`.
    (@name $attribute:tt $name:ident $result:ty; []; ($cx:tt: $context:ty $(, $($rest:tt)*)?)) => {
        natives!(@rename $attribute $name $result; []; $($($rest)*)?);
    };
    (@rename $attribute:tt $name:ident $result:ty; [$($done:tt)*]; $pattern:tt: $type:ty $(, $($rest:tt)*)?) => {
        natives!(@rename $attribute $name $result; [$($done)* argument: $type,]; $($($rest)*)?);
    };
    (@rename $attribute:tt $name:ident $result:ty; $parameters:tt;) => {
        natives!(@way $attribute $name $result; $parameters);
    };

    (@way [doc $($text:tt)*] $($rest:tt)*) => {};

    (@way [native($class:expr, $method:expr, jdk = $versions:expr)] $($rest:tt)*) => {
        natives!(@way [native($class, $method, "", jdk = $versions)] $($rest)*);
    };
    (@way [native($class:expr, $method:expr $(, $descriptor:literal)?)] $($rest:tt)*) => {
        natives!(@way [native($class, $method, concat!($($descriptor)?), jdk = ..)] $($rest)*);
    };
    (@way [native($class:expr, $method:expr, $descriptor:expr, jdk = $versions:expr)]
        $name:ident $result:ty; [$($argument:ident: $type:ty,)*]
    ) => {
        const _: () = {
            #[allow(clippy::extra_unused_lifetimes)]
            const fn slots<'s>() -> usize {
                0 $(+ <$type as $crate::declare::Argument>::SLOTS)*
            }

            #[used]
            #[unsafe(link_section = "dewar_natives")]
            static NATIVE: $crate::declare::Native = $crate::declare::Native {
                class: $class,
                name: $method,
                descriptor: $descriptor,
                in_version: |version| $crate::declare::in_range($versions, version),
                slots: slots(),
                function: |cx, _arguments| {
                    let _slot = &mut 0;
                    $(
                        // SAFETY: `find_builtin` matched this function to the method whose arguments these are.
                        let $argument = unsafe { $crate::declare::next_argument(cx, _arguments, _slot) }?;
                    )*
                    $name(cx, $($argument),*).map(|result| $crate::declare::Returned::bits(result, cx))
                },
            };
        };
    };

    (@way [export($symbol:ident)] $($rest:tt)*) => {
        const _: () = { natives!(@function [#[unsafe(no_mangle)]] $symbol [env] env; $($rest)*); };
    };
    (@way [export($symbol:ident, no_env)] $($rest:tt)*) => {
        const _: () = { natives!(@function [#[unsafe(no_mangle)]] $symbol [] $crate::declare::Env::current(); $($rest)*); };
    };
    (@way [extern_c($symbol:ident)] $($rest:tt)*) => {
        natives!(@function [] $symbol [env] env; $($rest)*);
    };
    (@function [$($attribute:tt)*] $symbol:ident [$($env:ident)?] $find_env:expr;
        $name:ident $result:ty; [$($argument:ident: $type:ty,)*]
    ) => {
        /// # Safety
        /// The arguments are as JNI and the JDK's `jvm.h` specify.
        $($attribute)*
        #[allow(clippy::extra_unused_lifetimes, clippy::too_many_arguments, non_snake_case)]
        pub(crate) unsafe extern "C" fn $symbol<'s>(
            $($env: $crate::declare::Env,)? $($argument: <$type as $crate::declare::Argument>::Native),*
        ) -> <$result as $crate::declare::Returned>::Native {
            $crate::declare::enter($find_env, |cx| {
                // SAFETY: the caller's promise.
                $(let $argument = unsafe { <$type as $crate::declare::Argument>::import(cx, $argument) }?;)*
                $name(cx, $($argument),*)
            })
        }
    };
}

/// # Safety
/// As for [`Argument::from_slots`].
#[doc(hidden)]
#[inline]
pub unsafe fn next_argument<T: Argument>(cx: &mut Cx, arguments: Arguments, slot: &mut usize) -> Throws<T> {
    *slot += T::SLOTS;
    // SAFETY: the caller's promise.
    unsafe { T::from_slots(cx, arguments, *slot - T::SLOTS) }
}
