//! `jvmtiError`.

use std::num::NonZeroI32;

use dewar_runtime::Thrown;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Error(NonZeroI32);

/// `Outcome<()>` has the layout of a `jvmtiError`.
pub type Outcome<T = ()> = Result<T, Error>;

macro_rules! errors {
    ($($name:ident = $number:literal,)* ; $($unused:ident = $other:literal,)*) => {
        $(pub const $name: Error = Error(NonZeroI32::new($number).expect("an error"));)*

        /// What follows `JVMTI_ERROR_`.
        pub fn name(number: i32) -> Option<&'static str> {
            match number {
                $($number => Some(stringify!($name)),)*
                $($other => Some(stringify!($unused)),)*
                _ => None,
            }
        }
    };
}

errors! {
    INVALID_THREAD = 10, INVALID_THREAD_GROUP = 11, INVALID_PRIORITY = 12, THREAD_NOT_SUSPENDED = 13, THREAD_SUSPENDED = 14,
    THREAD_NOT_ALIVE = 15, INVALID_OBJECT = 20, INVALID_CLASS = 21, CLASS_NOT_PREPARED = 22, INVALID_METHODID = 23,
    INVALID_LOCATION = 24, INVALID_FIELDID = 25, INVALID_MODULE = 26, NO_MORE_FRAMES = 31, OPAQUE_FRAME = 32,
    TYPE_MISMATCH = 34, INVALID_SLOT = 35, DUPLICATE = 40, NOT_FOUND = 41, INVALID_MONITOR = 50, NOT_MONITOR_OWNER = 51,
    INVALID_CLASS_FORMAT = 60, FAILS_VERIFICATION = 62, UNSUPPORTED_REDEFINITION_METHOD_ADDED = 63,
    UNSUPPORTED_REDEFINITION_SCHEMA_CHANGED = 64, UNSUPPORTED_REDEFINITION_HIERARCHY_CHANGED = 66,
    UNSUPPORTED_REDEFINITION_METHOD_DELETED = 67, UNSUPPORTED_VERSION = 68, NAMES_DONT_MATCH = 69,
    UNSUPPORTED_REDEFINITION_CLASS_MODIFIERS_CHANGED = 70, UNSUPPORTED_REDEFINITION_METHOD_MODIFIERS_CHANGED = 71,
    UNSUPPORTED_REDEFINITION_CLASS_ATTRIBUTE_CHANGED = 72, UNMODIFIABLE_CLASS = 79, NOT_AVAILABLE = 98,
    MUST_POSSESS_CAPABILITY = 99, NULL_POINTER = 100, ABSENT_INFORMATION = 101, INVALID_EVENT_TYPE = 102,
    ILLEGAL_ARGUMENT = 103, NATIVE_METHOD = 104, CLASS_LOADER_UNSUPPORTED = 106, OUT_OF_MEMORY = 110, WRONG_PHASE = 112,
    INTERRUPT = 52, INTERNAL = 113, UNATTACHED_THREAD = 115,
    ;
    NONE = 0, CIRCULAR_CLASS_DEFINITION = 61, INVALID_TYPESTATE = 65, UNSUPPORTED_OPERATION = 73,
    UNMODIFIABLE_MODULE = 80, ACCESS_DENIED = 111, INVALID_ENVIRONMENT = 116,
}

impl From<Thrown> for Error {
    fn from(_: Thrown) -> Self {
        INTERNAL
    }
}

pub fn require(holds: bool, error: Error) -> Outcome {
    if holds { Ok(()) } else { Err(error) }
}
