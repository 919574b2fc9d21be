//! `Object`, `String`, `Throwable` and `java.lang.ref`.

use std::time::Instant;

use dewar_classfile::flow;
use dewar_runtime::agents::{self, Event, kind};
use dewar_runtime::threads::monitor;
use dewar_runtime::{
    Class, Cx, Handle, Ref, Slot, Throws, backtrace, collect, continuations, field, strings, throw, vm,
};

fn referent() -> Slot<Ref> {
    field!("java/lang/ref/Reference", "referent": Ref)
}

/// Has `wait` wait, and tells agents of it, unless a virtual thread may leave its carrier meanwhile.
fn wait_by(cx: &mut Cx, object: Handle, millis: i64, wait: fn(&mut Cx, Handle, u64) -> Throws<()>) -> Throws<()> {
    let timeout =
        u64::try_from(millis).map_err(|_| throw!(cx, IllegalArgumentException, "timeout value is negative"))?;
    if !agents::wants(kind::WAIT | kind::WAITED) || cx.thread().is_carrying() || !monitor::holds(cx, object) {
        return wait(cx, object, timeout);
    }
    agents::post(cx, kind::WAIT, Event::Wait { object, millis });
    let (start, outcome) = (Instant::now(), wait(cx, object, timeout));
    let has_timed_out = timeout != 0 && start.elapsed().as_millis() >= timeout.into();
    agents::post(cx, kind::WAITED, Event::Waited { object, has_timed_out });
    outcome
}

natives!(
    #[native("java/lang/Object", "getClass")]
    fn get_class(cx: &mut Cx, object: Handle) -> Throws<&'static Class> {
        Ok(object.class(cx))
    }

    #[native("java/lang/Object", "hashCode")]
    #[native("java/lang/System", "identityHashCode")]
    #[export(JVM_IHashCode)]
    fn hash_code(cx: &mut Cx, object: Option<Handle>) -> Throws<i32> {
        Ok(object.map_or(0, |object| object.identity_hash(cx) as i32))
    }

    #[native("java/lang/Object", "clone")]
    #[export(JVM_Clone)]
    fn clone<'s>(cx: &mut Cx<'s>, object: Handle) -> Throws<Handle<'s>> {
        cx.clone_object(object)
    }

    #[native("java/lang/Object", "wait")]
    #[native("java/lang/Object", "wait0")]
    fn wait(cx: &mut Cx, object: Handle, millis: i64) -> Throws<()> {
        wait_by(cx, object, millis, continuations::wait_on_monitor)
    }

    /// The caller is native code, which pins a virtual thread.
    #[export(JVM_MonitorWait)]
    fn wait_pinned(cx: &mut Cx, object: Handle, millis: i64) -> Throws<()> {
        wait_by(cx, object, millis, monitor::wait)
    }

    #[native("java/lang/Object", "notify")]
    #[export(JVM_MonitorNotify)]
    fn notify(cx: &mut Cx, object: Handle) -> Throws<()> {
        monitor::notify(cx, object, false)
    }

    #[native("java/lang/Object", "notifyAll")]
    #[export(JVM_MonitorNotifyAll)]
    fn notify_all(cx: &mut Cx, object: Handle) -> Throws<()> {
        monitor::notify(cx, object, true)
    }

    #[native("java/lang/String", "intern")]
    #[export(JVM_InternString)]
    fn intern<'s>(cx: &mut Cx<'s>, string: Handle) -> Throws<Handle<'s>> {
        strings::intern(cx, string)
    }

    #[export(JVM_FillInStackTrace)]
    fn fill_backtrace(cx: &mut Cx, exception: Handle) -> Throws<()> {
        backtrace::fill(cx, exception);
        Ok(())
    }

    #[native("java/lang/Throwable", "fillInStackTrace")]
    fn fill_in_stack_trace<'s>(cx: &mut Cx<'s>, exception: Handle<'s>, _: i32) -> Throws<Handle<'s>> {
        fill_backtrace(cx, exception).map(|()| exception)
    }

    #[export(JVM_GetExtendedNPEMessage)]
    fn null_message<'s>(cx: &mut Cx<'s>, exception: Handle) -> Throws<Option<Handle<'s>>> {
        let trace = exception.get_ref(cx, field!("java/lang/Throwable", "backtrace": Ref));
        let trace = trace.filter(|&t| {
            vm().options.flags.show_code_details_in_exception_messages && !backtrace::starts_hidden(cx, t)
        });
        let top = trace.and_then(|trace| backtrace::unpack(cx, trace).first().copied());
        let top = top.filter(|frame| frame.method.code().is_some());
        let message = top.and_then(|top| flow::null_message(top.method.version().file(), top.method.file(), top.bci));
        message.map(|message| strings::from_mutf8(cx, &message)).transpose()
    }

    #[native("java/lang/ref/Reference", "refersTo0")]
    #[native("java/lang/ref/PhantomReference", "refersTo0")]
    #[export(JVM_ReferenceRefersTo)]
    #[export(JVM_PhantomReferenceRefersTo)]
    fn refers_to(cx: &mut Cx, reference: Handle, object: Option<Handle>) -> Throws<bool> {
        Ok(cx.raw(reference.get_ref(cx, referent())) == cx.raw(object))
    }

    #[native("java/lang/ref/Reference", "clear0")]
    #[native("java/lang/ref/PhantomReference", "clear0")]
    #[export(JVM_ReferenceClear)]
    fn clear(cx: &mut Cx, reference: Handle) -> Throws<()> {
        reference.set_ref(cx, referent(), None);
        Ok(())
    }

    #[export(JVM_GetAndClearReferencePendingList)]
    fn take_pending<'s>(cx: &mut Cx<'s>) -> Throws<Option<Handle<'s>>> {
        Ok(collect::take_pending_references(cx))
    }

    #[export(JVM_HasReferencePendingList)]
    fn has_pending(_: &mut Cx) -> Throws<bool> {
        Ok(collect::has_pending_references())
    }

    #[export(JVM_WaitForReferencePendingList)]
    fn await_pending(cx: &mut Cx) -> Throws<()> {
        collect::await_pending_references(cx);
        Ok(())
    }

    /// It feeds only the flight recorder's statistics.
    #[native("java/lang/ref/Finalizer", "reportComplete")]
    #[export(JVM_ReportFinalizationComplete)]
    fn report_finalized(_: &mut Cx, _: Option<Handle>) -> Throws<()> {
        Ok(())
    }
);
