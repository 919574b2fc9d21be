//! The Java Native Interface.
//!
//! A `JNIEnv*` points into the thread's record, a `jobject` at a slot that the collector updates, and a `jmethodID` or
//! `jfieldID` at the member's metadata. Functions that differ only in a primitive type are one function here, which takes
//! the type from the member or the array.

mod arrays;
mod calls;
mod classes;
mod fields;
pub mod invocation;
pub mod objects;
pub(crate) mod references;
mod strings;
pub mod x64;

use std::sync::OnceLock;

use dewar_classfile::BasicType::*;
use dewar_runtime::vm;

const OK: i32 = 0;
const FAILED: i32 = -1;

/// The table's length in JDK 25. Those of earlier ones are prefixes of it.
const FUNCTIONS: usize = 236;

/// The values of `JNI_VERSION_*`, each with the first JDK that has it.
const VERSIONS: [(i32, u32); 11] = [
    (0x1_0001, 1),
    (0x1_0002, 2),
    (0x1_0004, 4),
    (0x1_0006, 6),
    (0x1_0008, 8),
    (0x9_0000, 9),
    (0xa_0000, 10),
    (0x13_0000, 19),
    (0x14_0000, 20),
    (0x15_0000, 21),
    (0x18_0000, 24),
];

fn versions(jdk: u32) -> impl Iterator<Item = i32> {
    VERSIONS.into_iter().filter(move |&(_, since)| since <= jdk).map(|(version, _)| version)
}

extern "C" fn get_version() -> i32 {
    versions(vm().feature).last().unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
    versions(vm().feature).any(|other| other == version)
}

/// The addresses of functions of any types, for a table that C calls through.
macro_rules! addresses {
    ($($function:expr),* $(,)?) => { [$($function as *const () as usize),*] };
}
pub(crate) use addresses;

/// The address of the function table: `struct JNINativeInterface_` of `jni.h`.
pub fn table() -> usize {
    static TABLE: OnceLock<[usize; FUNCTIONS]> = OnceLock::new();
    TABLE.get_or_init(|| entries().try_into().expect("the table has every function")).as_ptr() as usize
}

fn entries() -> Vec<usize> {
    use {arrays::*, calls::*, classes::*, fields::*, objects::*, references::*, strings::*};
    /// How many functions a family has: for the primitive types, with `Object`, and with `void` too.
    const PRIMITIVES: usize = 8;
    const VALUES: usize = 9;
    const RESULTS: usize = 10;
    let setters = |[object, integer, float]: [usize; 3]| [&[object][..], &[integer; 6], &[float; 2]].concat();
    [
        &[0; 4][..],
        &addresses![
            get_version,
            DefineClass,
            FindClass,
            FromReflectedMethod,
            FromReflectedField,
            ToReflectedMethod,
            GetSuperclass,
            IsAssignableFrom,
            ToReflectedField,
            Throw,
            ThrowNew,
            ExceptionOccurred,
            ExceptionDescribe,
            ExceptionClear,
            FatalError,
            push_local_frame,
            pop_local_frame,
            NewGlobalRef,
            delete_global,
            delete_local,
            IsSameObject,
            NewLocalRef,
            ensure_local_capacity,
            AllocObject,
            NewObject,
            NewObjectV,
            NewObjectA,
            GetObjectClass,
            IsInstanceOf,
            GetMethodID,
        ],
        &addresses![Call, CallV, CallA].repeat(RESULTS),
        &addresses![CallNonvirtual, CallNonvirtualV, CallNonvirtualA].repeat(RESULTS),
        &addresses![GetFieldID],
        &addresses![GetField, get_primitive::<u8>, get_primitive::<i8>, get_primitive::<u16>, get_primitive::<i16>],
        &addresses![get_primitive::<i32>, get_primitive::<i64>].repeat(2),
        &setters(addresses![SetObjectField, SetIntegerField, SetFloatingField]),
        &addresses![GetStaticMethodID],
        &addresses![Call, CallV, CallA].repeat(RESULTS),
        &addresses![GetStaticFieldID],
        &addresses![GetField].repeat(VALUES),
        &setters(addresses![SetObjectField, SetIntegerField, SetFloatingField]),
        &addresses![
            NewString,
            GetStringLength,
            GetStringChars,
            release_string,
            NewStringUTF,
            GetStringUTFLength,
            GetStringUTFChars,
            release_string,
            GetArrayLength,
            NewObjectArray,
            GetObjectArrayElement,
            SetObjectArrayElement,
            new_array::<{ Boolean as u8 }>,
            new_array::<{ Byte as u8 }>,
            new_array::<{ Char as u8 }>,
            new_array::<{ Short as u8 }>,
            new_array::<{ Int as u8 }>,
            new_array::<{ Long as u8 }>,
            new_array::<{ Float as u8 }>,
            new_array::<{ Double as u8 }>,
        ],
        &addresses![GetArrayElements].repeat(PRIMITIVES),
        &addresses![ReleaseArrayElements].repeat(PRIMITIVES),
        &addresses![GetArrayRegion].repeat(PRIMITIVES),
        &addresses![SetArrayRegion].repeat(PRIMITIVES),
        &addresses![
            RegisterNatives,
            UnregisterNatives,
            MonitorEnter,
            MonitorExit,
            invocation::get_java_vm,
            GetStringRegion,
            GetStringUTFRegion,
            GetPrimitiveArrayCritical,
            ReleasePrimitiveArrayCritical,
            GetStringChars,
            release_string,
            NewWeakGlobalRef,
            delete_global,
            exception_check,
            NewDirectByteBuffer,
            GetDirectBufferAddress,
            GetDirectBufferCapacity,
            reference_type,
            GetModule,
            IsVirtualThread,
            GetStringUTFLengthAsLong,
        ],
    ]
    .concat()
}
