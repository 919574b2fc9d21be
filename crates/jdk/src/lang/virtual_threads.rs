//! Continuations, virtual threads and scoped values.

use dewar_classfile::flow::SlotKind;
use dewar_layout::code_info::Location;
use dewar_runtime::continuations::{self, CLASS as CONTINUATION};
use dewar_runtime::frames::{self, Activation, Frame};
use dewar_runtime::{Cx, Handle, Ref, Throws};

use crate::declare::Static;

const VIRTUAL: &str = "java/lang/VirtualThread";

/// Without them the JDK gives each virtual thread a platform thread, which a debugger can stop and step like any other.
#[unsafe(no_mangle)]
extern "C" fn JVM_IsContinuationsSupported() -> bool {
    !dewar_runtime::agents::is_debuggable()
}

/// The bindings of scoped values that the innermost `runWith` in a frame was given. It keeps them alive to its end.
fn bindings_in<'s>(cx: &Cx<'s>, frame: Frame) -> Option<Handle<'s>> {
    const LOCAL: usize = 1;
    let binds = |Activation { method, .. }| {
        method.name() == b"runWith"
            && matches!(
                method.class().name(),
                b"java/lang/Thread" | b"java/lang/VirtualThread" | b"java/lang/ScopedValue$Carrier"
            )
    };
    let (depth, at) = frame.activations().enumerate().find(|&(_, at)| binds(at))?;
    match frame {
        Frame::Interpreted(frame) => frame.reference_local(cx, LOCAL),
        Frame::Compiled(frame) => {
            let is_object = at.method.frame_maps().at(at.bci, &|_| 0).locals[LOCAL] == SlotKind::Ref;
            let values = frame.code.info.frames(frame.site).1.swap_remove(depth).values;
            let location: Location = values.iter().find(|value| value.0 as usize == LOCAL && is_object)?.1;
            // SAFETY: the local holds a reference, which the collector keeps up to date.
            unsafe { cx.handle(Ref(frame.read(location) as u32)) }
        }
    }
}

natives!(
    #[native(CONTINUATION, "enterSpecial")]
    fn enter(cx: &mut Cx, continuation: Handle, has_started: bool, is_virtual_thread: bool) -> Throws<()> {
        continuations::run(cx, continuation, has_started, is_virtual_thread)
    }

    #[native(CONTINUATION, "doYield")]
    fn suspend(cx: &mut Cx) -> Throws<i32> {
        Ok(continuations::suspend(cx)?.map_or(0, |reason| reason as i32))
    }

    #[native(CONTINUATION, "isPinned0")]
    fn pinned(cx: &mut Cx, _: Option<Handle>) -> Throws<i32> {
        Ok(continuations::pinned(cx)?.map_or(0, |reason| reason as i32))
    }

    #[native(CONTINUATION, "pin")]
    fn pin(cx: &mut Cx) -> Throws<()> {
        cx.thread().header.pins.update(|pins| pins.wrapping_add(1));
        Ok(())
    }

    #[native(CONTINUATION, "unpin")]
    fn unpin(cx: &mut Cx) -> Throws<()> {
        continuations::unpin(cx)
    }

    #[native("java/lang/Thread", "setCurrentThread")]
    #[export(JVM_SetCurrentThread)]
    fn set_current_thread(cx: &mut Cx, _: Handle, thread: Handle) -> Throws<()> {
        cx.thread().header.current_thread.set(cx.raw(thread));
        Ok(())
    }

    #[export(JVM_TakeVirtualThreadListToUnblock)]
    fn take_unblocked<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Option<Handle<'s>>> {
        Ok(continuations::await_unblocked(cx))
    }

    #[native("java/lang/Thread", "scopedValueCache")]
    #[export(JVM_ScopedValueCache)]
    fn scoped_value_cache<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Option<Handle<'s>>> {
        Ok(cx.load(&cx.thread().header.scoped_value_cache))
    }

    #[native("java/lang/Thread", "setScopedValueCache")]
    #[export(JVM_SetScopedValueCache)]
    fn set_scoped_value_cache(cx: &mut Cx, _: Static, cache: Option<Handle>) -> Throws<()> {
        cx.thread().header.scoped_value_cache.set(cx.raw(cache));
        Ok(())
    }

    /// The JDK asks only if the thread's field has been cleared.
    #[export(JVM_FindScopedValueBindings)]
    fn find_bindings<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Option<Handle<'s>>> {
        Ok(frames::own(cx.thread()).find_map(|frame| bindings_in(cx, frame)))
    }

    /// Being passed to a native method is all that it takes.
    #[native("java/lang/Thread", "ensureMaterializedForStackWalk")]
    #[export(JVM_EnsureMaterializedForStackWalk_func)]
    fn keep_materialised(_: &mut Cx, _: Option<Handle>) -> Throws<()> {
        Ok(())
    }

    /// There is no native to register, and neither agents nor a recorder are told of these events.
    #[export(JVM_RegisterContinuationMethods)]
    #[export(JVM_VirtualThreadStart)]
    #[export(JVM_VirtualThreadEnd)]
    #[export(JVM_VirtualThreadMount)]
    #[export(JVM_VirtualThreadUnmount)]
    #[export(JVM_VirtualThreadHideFrames)]
    #[export(JVM_VirtualThreadDisableSuspend)]
    #[export(JVM_VirtualThreadPinnedEvent)]
    fn nothing_to_do(_: &mut Cx) -> Throws<()> {
        Ok(())
    }

    /// These come at every switch, so they spare the way through JNI.
    #[native(VIRTUAL, "notifyJvmtiMount")]
    #[native(VIRTUAL, "notifyJvmtiUnmount")]
    fn on_switch(_: &mut Cx, _: Handle, _: bool) -> Throws<()> {
        Ok(())
    }
);
