//! Scoped values and virtual threads. The VM tells the JDK that it has no continuations, so the JDK gives each virtual
//! thread a platform thread of its own.

use dewar_runtime::frames::{self, Frame};
use dewar_runtime::{Cx, Handle, Throws, throw};

use crate::declare::Static;

#[unsafe(no_mangle)]
extern "C" fn JVM_IsContinuationsSupported() -> bool {
    false
}

natives!(
    #[native("java/lang/Thread", "scopedValueCache")]
    #[export(JVM_ScopedValueCache)]
    fn scoped_value_cache<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Option<Handle<'s>>> {
        Ok(cx.load(&cx.thread().scoped_value_cache))
    }

    #[native("java/lang/Thread", "setScopedValueCache")]
    #[export(JVM_SetScopedValueCache)]
    fn set_scoped_value_cache(cx: &mut Cx, _: Static, cache: Option<Handle>) -> Throws<()> {
        cx.thread().scoped_value_cache.set(cx.raw(cache));
        Ok(())
    }

    /// The bindings of the innermost `runWith`. The JDK asks only if the thread's field has been cleared.
    #[export(JVM_FindScopedValueBindings)]
    fn find_bindings<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Option<Handle<'s>>> {
        let binds = |frame: &Frame| {
            frame.activations().any(|running| {
                let class = running.method.class().name();
                running.method.name() == b"runWith"
                    && matches!(class, b"java/lang/Thread" | b"java/lang/ScopedValue$Carrier")
            })
        };
        Ok(frames::physical(cx.thread()).find(binds).and_then(|frame| frame.interpreted()?.reference_local(cx, 1)))
    }

    /// Being passed to a native method is all that it takes.
    #[native("java/lang/Thread", "ensureMaterializedForStackWalk")]
    #[export(JVM_EnsureMaterializedForStackWalk_func)]
    fn keep_materialised(_: &mut Cx, _: Option<Handle>) -> Throws<()> {
        Ok(())
    }

    /// There is no native to register, and no debugger or recorder to tell of these events.
    #[export(JVM_RegisterContinuationMethods)]
    #[export(JVM_VirtualThreadStart)]
    #[export(JVM_VirtualThreadEnd)]
    #[export(JVM_VirtualThreadMount)]
    #[export(JVM_VirtualThreadUnmount)]
    #[export(JVM_VirtualThreadHideFrames)]
    #[export(JVM_VirtualThreadDisableSuspend)]
    #[export(JVM_VirtualThreadPinnedEvent)]
    #[native("jdk/internal/vm/Continuation", "pin")]
    #[native("jdk/internal/vm/Continuation", "unpin")]
    fn nothing_to_do(_: &mut Cx) -> Throws<()> {
        Ok(())
    }

    #[export(JVM_SetCurrentThread)]
    #[export(JVM_SetStackWalkContinuation)]
    #[export(JVM_TakeVirtualThreadListToUnblock)]
    fn needs_continuations<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        Err(throw!(cx, UnsupportedOperationException, "Dewar has no continuations"))
    }

    #[export(JVM_CreateThreadSnapshot)]
    fn create_snapshot<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        Err(throw!(cx, UnsupportedOperationException, "Dewar cannot dump threads to a file"))
    }
);
