//! Java exceptions in runtime code. The exception itself waits in the thread; `Err(Thrown)` says that there is one.

use std::fmt;

use dewar_layout::Ref;

use crate::classes::load;
use crate::{Class, Cx, Handle, Value, args, backtrace, class, field, globals, method, strings};

/// The thread has a pending exception.
#[derive(Debug)]
pub struct Thrown;

pub type Throws<T> = Result<T, Thrown>;

/// Makes an exception pending and gives a [`Thrown`]: `throw!(cx, NullPointerException)` for a class of `java.lang`,
/// `throw!(cx, "java/io/IOException", "cannot read {name}")` for any boot class. The message is a `format!`.
/// A bare word is always a class's name, never a variable.
#[macro_export]
macro_rules! throw {
    ($cx:expr, $class:ident $(, $($message:tt)+)?) => {
        $crate::throw!($cx, concat!("java/lang/", stringify!($class)) $(, $($message)+)?)
    };
    ($cx:expr, $class:expr) => {
        $crate::exceptions::throw_named($cx, $class, None)
    };
    ($cx:expr, $class:expr, $($message:tt)+) => {{
        let message = format!($($message)+);
        $crate::exceptions::throw_named($cx, $class, Some(&message))
    }};
}

#[cold]
pub fn throw_named(cx: &mut Cx, class: &str, message: Option<&str>) -> Thrown {
    throw_with_cause(cx, class, message, None)
}

#[cold]
pub fn throw_with_cause(cx: &mut Cx, class: &str, message: Option<&str>, cause: Option<Handle>) -> Thrown {
    let cx = &mut cx.scope();
    cx.clear_exception();
    let Ok(Some(class)) = load::find(cx, globals().boot_loader(), class.as_bytes()) else {
        assert!(cx.has_exception(), "this JDK has no {class}, to report: {}", message.unwrap_or_default());
        return Thrown;
    };
    let made = message.map(|text| strings::from_str(cx, text)).transpose();
    made.and_then(|message| create(cx, class, message, cause)).map_or(Thrown, |exception| cx.throw(exception))
}

/// A new exception, by the constructor that takes a message if there is one to give.
pub fn create<'s>(
    cx: &mut Cx<'s>,
    class: &'static Class,
    message: Option<Handle>,
    cause: Option<Handle>,
) -> Throws<Handle<'s>> {
    let exception = match message {
        Some(message) => cx.construct(class, "(Ljava/lang/String;)V", args![message])?,
        None => cx.construct(class, "()V", &[])?,
    };
    if cause.is_some() {
        exception.set_ref(cx, field!("java/lang/Throwable", "cause": Ref), cause);
    }
    Ok(exception)
}

/// An error made without running Java code, for when there is no stack or no heap to run it in.
fn create_bare<'s>(cx: &mut Cx<'s>, class: &'static Class, message: Option<&str>) -> Throws<Handle<'s>> {
    let error = cx.allocate(class)?;
    let message = message.map(|text| strings::from_str(cx, text)).transpose()?;
    error.set_ref(cx, field!("java/lang/Throwable", "detailMessage": Ref), message);
    // These are the values that the constructors give. With null, the trace and the suppressed list would be frozen.
    let statics = class!("java/lang/Throwable").mirror(cx);
    let unassigned = statics.get_ref(cx, field!("java/lang/Throwable", "UNASSIGNED_STACK": Ref));
    error.set_ref(cx, field!("java/lang/Throwable", "stackTrace": Ref), unassigned);
    let none = statics.get_ref(cx, field!("java/lang/Throwable", "SUPPRESSED_SENTINEL": Ref));
    error.set_ref(cx, field!("java/lang/Throwable", "suppressedExceptions": Ref), none);
    Ok(error)
}

#[cold]
pub fn stack_overflow(cx: &mut Cx) -> Thrown {
    let cx = &mut cx.scope();
    crate::continuations::forget_scoped_values(cx);
    let made = class!(cx, "java/lang/StackOverflowError").and_then(|class| create_bare(cx, class, None));
    made.map_or(Thrown, |error| {
        backtrace::fill(cx, error);
        cx.throw(error)
    })
}

pub const HEAP_SPACE: &str = "Java heap space";

#[cold]
pub fn out_of_memory(cx: &mut Cx, message: &str) -> Thrown {
    let cx = &mut cx.scope();
    let Some(spare) = globals().out_of_memory.get(cx) else {
        eprintln!("Error occurred during initialization of VM\nToo small maximum heap");
        std::process::exit(1);
    };
    crate::continuations::forget_scoped_values(cx);
    if cx.thread().out_of_memory.replace(true) {
        return cx.throw(spare);
    }
    crate::exhaustion::obey_flags(cx, message);
    let error = create_bare(cx, spare.class(cx), Some(message)).inspect(|&error| backtrace::fill(cx, error));
    cx.thread().out_of_memory.set(false);
    cx.throw(error.unwrap_or(spare))
}

/// Makes the error that is thrown when there is no room for another. `OutOfMemoryError` is initialised.
pub fn reserve_out_of_memory(cx: &mut Cx) -> Throws<()> {
    let error = cx.allocate(class!("java/lang/OutOfMemoryError"))?;
    let message = strings::from_str(cx, HEAP_SPACE)?;
    error.set_ref(cx, field!("java/lang/Throwable", "detailMessage": Ref), message);
    globals().out_of_memory.set(cx, Some(error));
    Ok(())
}

impl<'s> Cx<'s> {
    pub fn throw(&self, exception: Handle) -> Thrown {
        self.thread().header.exception.set(self.raw(exception));
        Thrown
    }

    #[inline]
    pub fn has_exception(&self) -> bool {
        !self.thread().header.exception.get().is_null()
    }

    /// `Err` if an exception is pending.
    #[inline]
    pub fn check(&self) -> Throws<()> {
        if self.has_exception() { Err(Thrown) } else { Ok(()) }
    }

    pub fn exception(&self) -> Option<Handle<'s>> {
        self.load(&self.thread().header.exception)
    }

    pub fn clear_exception(&self) {
        self.thread().header.exception.set(Ref::NULL);
    }

    /// Catches the pending exception.
    pub fn take_exception(&self) -> Option<Handle<'s>> {
        self.exception().inspect(|_| self.clear_exception())
    }

    /// Whether the pending exception is of the boot class with this name, or of a subclass.
    pub fn exception_is(&self, class: &str) -> bool {
        self.exception().is_some_and(|exception| is_a(self, exception, class))
    }

    /// `object`, or a `NullPointerException`.
    #[inline]
    pub fn non_null<'h>(&mut self, object: Option<Handle<'h>>) -> Throws<Handle<'h>> {
        object.ok_or_else(|| throw!(self, NullPointerException))
    }
}

/// Whether an object is of the boot class with this name, or of a subclass.
pub fn is_a(cx: &Cx, object: Handle, class: &str) -> bool {
    globals().boot_loader().find(class.as_bytes()).is_some_and(|class| object.is_instance(cx, class))
}

/// An exception's class and message, read without running Java code.
pub fn describe(cx: &Cx, exception: Handle) -> impl fmt::Display + use<> {
    let class = exception.class(cx);
    match exception.get_ref(cx, field!("java/lang/Throwable", "detailMessage": Ref)) {
        Some(message) => format!("{class}: {}", strings::to_string(cx, message)),
        None => class.to_string(),
    }
}

/// Calls `printStackTrace`. Whatever that throws is dropped.
pub fn print_stack_trace(cx: &mut Cx, exception: Handle) {
    let print = method!(cx, "java/lang/Throwable", "printStackTrace", "()V");
    if print.and_then(|print| cx.call_virtual(print, &[Value::from(exception)])).is_err() {
        cx.clear_exception();
    }
}
