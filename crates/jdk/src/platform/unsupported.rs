//! Exports that the JDK's libraries import, and so cannot be loaded without, but that Dewar does not implement.

use dewar_runtime::{Throws, throw};

use super::crash;
use crate::declare::{Env, enter};

/// Exports functions that throw, and return zero.
macro_rules! refused {
    ($($why:literal: $($name:ident)*;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name(env: Env) -> usize {
            refuse(env, $why)
        }
    )*)*};
}

pub fn refuse(env: Env, what: &str) -> usize {
    enter(env, |cx| Throws::<usize>::Err(throw!(cx, UnsupportedOperationException, "Dewar does not support {what}")))
}

refused! {
    "class data sharing": JVM_DumpClassListToFile JVM_DumpDynamicArchive;
}

/// Exports what libverify imports. Dewar has its own verifier for old class files, and never calls that one.
macro_rules! libverify {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            crash::fatal(format_args!("Dewar does not support libverify, which has called {}", stringify!($name)))
        }
    )*};
}

libverify! {
    JVM_FindClassFromClass JVM_GetCPClassNameUTF JVM_GetCPFieldClassNameUTF JVM_GetCPFieldModifiers JVM_GetCPFieldNameUTF
    JVM_GetCPFieldSignatureUTF JVM_GetCPMethodClassNameUTF JVM_GetCPMethodModifiers JVM_GetCPMethodNameUTF
    JVM_GetCPMethodSignatureUTF JVM_GetClassCPEntriesCount JVM_GetClassCPTypes JVM_GetClassFieldsCount
    JVM_GetClassMethodsCount JVM_GetClassNameUTF JVM_GetFieldIxModifiers JVM_GetMethodIxArgsSize JVM_GetMethodIxByteCode
    JVM_GetMethodIxByteCodeLength JVM_GetMethodIxExceptionIndexes JVM_GetMethodIxExceptionTableEntry
    JVM_GetMethodIxExceptionTableLength JVM_GetMethodIxExceptionsCount JVM_GetMethodIxLocalsCount JVM_GetMethodIxMaxStack
    JVM_GetMethodIxModifiers JVM_GetMethodIxNameUTF JVM_GetMethodIxSignatureUTF JVM_IsConstructorIx
    JVM_IsSameClassPackage JVM_IsVMGeneratedMethodIx JVM_ReleaseUTF
}
