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

mod convert;

use std::mem::offset_of;
use std::ops::RangeBounds;

use dewar_layout::RefSlot;
use dewar_runtime::classes::method_state::Builtin;
use dewar_runtime::{Cx, Method, Thread, Throws, vm};

pub use self::convert::*;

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
