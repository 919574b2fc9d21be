//! The JDK's questions about what this VM has. There is no class data sharing, so its queries say no, and what it is
//! offered for an archive is dropped.

use dewar_options::machine;
use dewar_runtime::{Class, Cx, Handle, Throws, strings, vm};

/// Exports functions that ignore their arguments, and need not enter the VM.
macro_rules! answers {
    ($($($name:ident)|+ -> $type:ty = $answer:expr;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> $type {
            $answer
        }
    )+)*};
}

answers! {
    JVM_IsCDSDumpingEnabled | JVM_IsDumpingClassList | JVM_IsSharingEnabled | JVM_NeedsClassInitBarrierForCDS -> bool = false;
    JVM_GetCDSConfigStatus -> i32 = 0;
    JVM_GetRandomSeedForDumping -> i64 = 0;
    JVM_LookupLambdaProxyClassFromArchive -> usize = 0;
    JVM_InitializeFromArchive | JVM_DefineArchivedModules | JVM_LogLambdaFormInvoker -> () = {};
    JVM_RegisterLambdaProxyClassForArchiving -> () = {};
    JVM_IsStaticallyLinked -> bool = false;
    JVM_SupportsCX8 | JVM_IsForeignLinkerSupported -> bool = true;
    JVM_IsPreviewEnabled -> bool = vm().options.enable_preview;
    JVM_IsFinalizationEnabled -> bool = !vm().options.no_finalization;
    JVM_IsUseContainerSupport -> bool = vm().options.flags.use_container_support;
    JVM_IsContainerized -> bool = vm().options.flags.use_container_support && machine::is_limited();
    JVM_PrintWarningAtDynamicAgentLoad -> bool = false;
}

natives!(
    #[native("jdk/internal/perf/Perf", "registerNatives")]
    fn register_nothing(_: &mut Cx) -> Throws<()> {
        Ok(())
    }

    #[native("jdk/internal/vm/vector/VectorSupport", "registerNatives")]
    fn register_no_vectors(_: &mut Cx) -> Throws<i32> {
        Ok(0)
    }

    /// Libraries take fewer than 128 bits for a lack of the API, whose Java code does for any shape.
    #[native("jdk/internal/vm/vector/VectorSupport", "getMaxLaneCount")]
    fn most_lanes(_: &mut Cx, element: &'static Class) -> Throws<i32> {
        let bytes = dewar_engine::jit::this_machine().vector_bytes().max(16) as i32;
        Ok(element.kind().primitive_size().map_or(-1, |size| bytes / size as i32))
    }

    /// These must go with the lane counts: the API looks in its library of functions for a symbol that is named after both.
    #[native("jdk/internal/vm/vector/VectorSupport", "getCPUFeatures")]
    fn vector_features<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        let features = match dewar_engine::jit::this_machine().vector_bytes() {
            64 => "avx avx2 avx512f avx512dq",
            32 => "avx avx2",
            _ => "",
        };
        strings::from_str(cx, features)
    }
);
