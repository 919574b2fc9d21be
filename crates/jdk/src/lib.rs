//! What the JDK expects of its VM, and all that differs between JDK 17, 21 and 25: the boot sequence, the `JVM_*` exports,
//! JNI, and the native methods that the VM supplies.

#[macro_use]
pub mod declare;
pub mod boot;
mod classes;
mod foreign;
pub mod image;
mod jni;
pub mod jvmti;
mod lang;
pub mod launcher;
mod management;
mod method_handles;
mod native_call;
mod platform;
pub mod reflect;
pub mod stack;
pub mod tools;
