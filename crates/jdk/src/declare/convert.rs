//! How the parameters and results of declared functions cross between Rust, C and Java's slots.

use std::ffi::{CStr, c_char};

use dewar_runtime::frames::Arguments;
use dewar_runtime::{Class, Cx, Handle, Loader, Ref, Throws};

use super::Object;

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

/// # Safety
/// As for [`Argument::from_slots`].
#[doc(hidden)]
#[inline]
pub unsafe fn next_argument<T: Argument>(cx: &mut Cx, arguments: Arguments, slot: &mut usize) -> Throws<T> {
    *slot += T::SLOTS;
    // SAFETY: the caller's promise.
    unsafe { T::from_slots(cx, arguments, *slot - T::SLOTS) }
}
