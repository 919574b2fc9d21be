//! `StackTraceElement`s.

use dewar_runtime::classes::unload::keep_loaded;
use dewar_runtime::frames::{self, Activation};
use dewar_runtime::threads::java;
use dewar_runtime::{
    Cx, Handle, Ref, Thread, Throws, args, backtrace, class, exceptions, field, method, strings, throw, vm,
};

use crate::classes::class_name;
use crate::declare::Static;

const ELEMENT: &str = "java/lang/StackTraceElement";
pub(super) const VIRTUAL: &str = "java/lang/VirtualThread";

const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;

pub(super) fn fill(cx: &mut Cx, element: Handle, frame: Activation) -> Throws<()> {
    let (cx, Activation { method, bci }) = (&mut cx.scope(), frame);
    let (class, module) = (method.class(), method.class().module());
    let name = class_name(cx, class)?;
    element.set_ref(cx, field!(ELEMENT, "declaringClass": Ref), name);
    element.set_ref(cx, field!(ELEMENT, "declaringClassObject": Ref), class.mirror(cx));
    let loader_name =
        class.loader().object(cx).and_then(|it| it.get_ref(cx, field!("java/lang/ClassLoader", "name": Ref)));
    element.set_ref(cx, field!(ELEMENT, "classLoaderName": Ref), loader_name);
    let texts = [
        (field!(ELEMENT, "methodName": Ref), Some(method.name())),
        (field!(ELEMENT, "fileName": Ref), method.version().file().source_file()),
        (field!(ELEMENT, "moduleName": Ref), module.name()),
        (field!(ELEMENT, "moduleVersion": Ref), module.version()),
    ];
    for (slot, text) in texts {
        let text = text.map(|text| strings::intern_mutf8(cx, text)).transpose()?;
        element.set_ref(cx, slot, text);
    }
    let line = if method.runs_natively() { NATIVE_LINE } else { method.line(bci).map_or(UNKNOWN_LINE, i32::from) };
    element.set(cx, field!(ELEMENT, "lineNumber": i32), line);
    Ok(())
}

/// A `StackTraceElement[]`.
pub fn elements<'s>(cx: &mut Cx<'s>, frames: &[Activation]) -> Throws<Handle<'s>> {
    let class = class!(cx, ELEMENT)?;
    cx.new_array_from(class, frames, |cx, &frame| {
        let element = cx.new_object(class)?;
        fill(cx, element, frame).map(|()| Some(element))
    })
}

/// As [`elements`], with the choice of what to print that the JDK otherwise makes itself.
pub(super) fn finished_elements<'s>(cx: &mut Cx<'s>, frames: &[Activation]) -> Throws<Handle<'s>> {
    let finish = method!(cx, ELEMENT, "of", "([Ljava/lang/StackTraceElement;)[Ljava/lang/StackTraceElement;")?;
    let elements = elements(cx, frames)?;
    cx.call(finish, args![elements]).map(|_| elements)
}

/// The thread that runs a `Thread` at the moment: its own, or a virtual thread's carrier.
pub(super) fn runner_of(cx: &Cx, object: Handle) -> Option<&'static Thread> {
    let is_virtual = exceptions::is_a(cx, object, VIRTUAL);
    let carrier = is_virtual.then(|| object.get_ref(cx, field!(VIRTUAL, "carrierThread": Ref))).flatten();
    java::record_of(cx, carrier.unwrap_or(object))
}

/// The frames that a `Thread` has on the stack of `runner`, which is stopped. `None` if it is not running there.
pub(super) fn frames_on(cx: &Cx, runner: &Thread, object: Handle) -> Option<Box<dyn Iterator<Item = Activation>>> {
    if runner.object.get() == cx.raw(object) {
        return Some(Box::new(frames::carrier_activations(runner)));
    }
    let is_mounted = runner.is_carrying() && runner.header.current_thread.get() == cx.raw(object);
    is_mounted.then(|| Box::new(frames::activations(runner)) as _)
}

/// The frames of each of these `Thread`s, all at one moment. A thread that is not alive, or not mounted, has none.
fn snapshot(cx: &mut Cx, objects: &[Handle], is_shown: fn(&Activation) -> bool) -> Vec<Vec<Activation>> {
    cx.with_threads(|cx, all| {
        let runners = Vec::from_iter(objects.iter().map(|&object| runner_of(cx, object).filter(|it| all.contains(it))));
        let chosen = Vec::from_iter(all.iter().copied().filter(|&it| runners.contains(&Some(it))));
        cx.with_stopped(&chosen, |cx| {
            let trace = |(&object, runner): (&Handle, &Option<&Thread>)| {
                let frames = runner.and_then(|runner| frames_on(cx, runner, object)).into_iter().flatten();
                let frames = Vec::from_iter(frames.filter(is_shown).take(backtrace::depth_limit()));
                keep_loaded(cx, &frames);
                frames
            };
            objects.iter().zip(&runners).map(trace).collect()
        })
    })
}

natives!(
    #[export(JVM_GetStackTrace)]
    fn trace_of<'s>(cx: &mut Cx<'s>, thread: Handle) -> Throws<Handle<'s>> {
        let frames = snapshot(cx, &[thread], backtrace::is_shown).concat();
        elements(cx, &frames)
    }

    /// As on HotSpot, these traces include hidden frames.
    #[export(JVM_DumpThreads)]
    fn traces_of<'s>(cx: &mut Cx<'s>, _: Static, threads: Handle) -> Throws<Handle<'s>> {
        let objects: Option<Vec<_>> = (0..threads.length(cx)).map(|index| threads.element(cx, index)).collect();
        let objects = objects.ok_or_else(|| throw!(cx, NullPointerException))?;
        let (traces, class) = (snapshot(cx, &objects, |_| true), class!(cx, ELEMENT)?.array_class(cx)?);
        cx.new_array_from(class, traces, |cx, frames| elements(cx, &frames).map(Some))
    }

    /// JDK 17 passes the exception, and later ones its backtrace and depth.
    #[export(JVM_InitStackTraceElementArray)]
    fn fill_from_backtrace(cx: &mut Cx, elements: Handle, source: Option<Handle>) -> Throws<()> {
        let trace = match vm().feature {
            ..21 => cx.non_null(source)?.get_ref(cx, field!("java/lang/Throwable", "backtrace": Ref)),
            _ => source,
        };
        let frames = trace.map(|trace| backtrace::unpack(cx, trace)).unwrap_or_default();
        if frames.len() != elements.length(cx) {
            return Err(throw!(cx, IndexOutOfBoundsException));
        }
        frames.into_iter().enumerate().try_for_each(|(index, frame)| {
            let cx = &mut cx.scope();
            let element = elements.element(cx, index);
            cx.non_null(element).and_then(|element| fill(cx, element, frame))
        })
    }
);
