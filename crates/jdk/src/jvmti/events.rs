//! Calling agents back.

use dewar_engine::debug::Point;
use dewar_runtime::agents::{self, Event, Kinds, kind};
use dewar_runtime::frames::{self, Activation};
use dewar_runtime::{Cx, Handle, Method, Value};

use super::call::{Location, MethodId};
use super::capabilities::can;
use super::environment::{self, Agent};
use super::{objects, threads};
use crate::declare::Env;

/// A reference as an argument. It is good for as long as the handle is.
pub fn reference<'h>(object: impl Into<Option<Handle<'h>>>) -> usize {
    object.into().map_or(0, |object| std::ptr::from_ref(object.slot()).addr())
}

/// Calls a function that takes the environment and then `arguments`, all of which travel as integers.
pub fn call_back(agent: Agent, function: usize, arguments: &[usize]) {
    type Callback = unsafe extern "C" fn(Agent, usize, usize, usize, usize, usize, usize, usize, usize, usize);
    let [a, b, c, d, e, f, g, h, i] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    // SAFETY: the agent gave the function for these arguments, and in this convention it ignores any beyond its own.
    unsafe { std::mem::transmute::<usize, Callback>(function)(agent, a, b, c, d, e, f, g, h, i) }
}

/// Runs an agent's code as a native method runs, with local references of its own. It cannot throw.
pub fn natively<T>(cx: &mut Cx, work: impl FnOnce() -> T) -> T {
    let (thread, cx) = (cx.thread(), &mut cx.scope());
    let pending = cx.take_exception();
    let outer = thread.jni_first_local.replace(thread.handles.mark());
    let result = cx.blocked(work);
    thread.jni_first_local.set(outer);
    thread.header.exception.set(cx.raw(pending));
    cx.obey_suspension();
    result
}

/// Gives one agent an event, if it wants it, with the `JNIEnv*` before `arguments`.
pub fn deliver(cx: &mut Cx, agent: Agent, kind: Kinds, arguments: &[usize]) {
    if let Some(function) = agent.callback(kind, cx.thread()) {
        let arguments = [&[Env::of(cx.thread()).address()], arguments].concat();
        natively(cx, || call_back(agent, function, &arguments));
    }
}

/// Gives the agents that `wants` picks an event that starts with the current thread.
fn tell_some(cx: &mut Cx, kind: Kinds, arguments: &[usize], wants: impl Fn(Agent) -> bool) {
    let Some(thread) = cx.load(&cx.thread().header.current_thread) else { return };
    let arguments = [&[reference(thread)], arguments].concat();
    environment::all().into_iter().filter(|&agent| wants(agent)).for_each(|agent| deliver(cx, agent, kind, &arguments));
}

pub fn tell(cx: &mut Cx, kind: Kinds, arguments: &[usize]) {
    tell_some(cx, kind, arguments, |_| true);
}

fn tell_watchers(cx: &mut Cx, kind: Kinds, point: Point, arguments: &[usize]) {
    tell_some(cx, kind, arguments, |agent| agent.points.lock().contains(&(kind, point)));
}

fn place(at: Activation) -> [usize; 2] {
    let Location { method, bci } = at.into();
    [method.bits(), bci as usize]
}

/// A `jvalue`.
fn value(cx: &Cx, value: Value) -> usize {
    if let Value::Ref(object) = value { reference(object) } else { value.bits(cx) as usize }
}

/// The methods that the VM writes for call sites stand for the JDK's, which debuggers leave out by their names.
fn is_traced(method: &Method) -> bool {
    !(method.class().is_expanded() && method.is_static())
}

fn exit(cx: &mut Cx, method: &'static Method, result: Option<Value>) {
    let (thread, id, throws) = (cx.thread(), MethodId::of(method).bits(), result.is_none().into());
    if is_traced(method) {
        tell(cx, kind::EXIT, &[id, throws, result.map_or(0, |result| value(cx, result))]);
    }
    for agent in environment::all() {
        if agent.of_thread(thread, |state| state.frame_pops.iter().any(|request| request.1 == method)) {
            let height = frames::activations(thread).count();
            if agent.drop_frame_pops(cx, thread, |other| other == height) {
                tell_some(cx, kind::FRAME_POP, &[id, throws], |other| std::ptr::eq(other, agent));
                // The callback may have asked again for this frame.
                agent.drop_frame_pops(cx, thread, |other| other >= height);
            }
        }
    }
}

fn while_stopped(cx: &Cx, kind: Kinds) {
    for agent in environment::all() {
        agent.callback(kind, cx.thread()).inspect(|&function| call_back(agent, function, &[]));
    }
}

/// `Listener::post`.
pub fn post(cx: &mut Cx, event: Event) {
    match event {
        Event::ClassLoad(class) => tell(cx, kind::CLASS_LOAD, &[reference(cx.keep(class.mirror(cx)))]),
        Event::ClassPrepare(class) => tell(cx, kind::CLASS_PREPARE, &[reference(cx.keep(class.mirror(cx)))]),
        Event::Exception { at, exception, handler } => {
            let arguments = [&place(at)[..], &[reference(exception)], &handler.map_or([0; 2], place)];
            tell(cx, kind::EXCEPTION, &arguments.concat());
        }
        Event::Catch { at, exception } => tell(cx, kind::CATCH, &[&place(at)[..], &[reference(exception)]].concat()),
        Event::Step(at) => tell(cx, kind::STEP, &place(at)),
        Event::Breakpoint(at) => tell_watchers(cx, kind::BREAKPOINT, Point::Instruction(at.method, at.bci), &place(at)),
        Event::Field { at, field, object, new_value } => {
            let subject =
                [reference(cx.keep(field.class().mirror(cx))), reference(object), std::ptr::from_ref(field).addr()];
            let written = [field.kind.letter().into(), new_value.map_or(0, |new| value(cx, new))];
            let kind = if new_value.is_some() { kind::FIELD_WRITE } else { kind::FIELD_READ };
            tell_watchers(cx, kind, Point::Field(field), &[&place(at)[..], &subject, &written].concat());
        }
        Event::Entry(method) if !is_traced(method) => {}
        Event::Entry(method) => tell(cx, kind::ENTRY, &[MethodId::of(method).bits()]),
        Event::Exit { method, result } => exit(cx, method, result),
        Event::Wait { object, millis } => tell(cx, kind::WAIT, &[reference(object), millis as usize]),
        Event::Waited { object, has_timed_out } => tell(cx, kind::WAITED, &[reference(object), has_timed_out.into()]),
        Event::Contending(object) => tell(cx, kind::CONTENDING, &[reference(object)]),
        Event::Contended(object) => tell(cx, kind::CONTENDED, &[reference(object)]),
        Event::Collecting => while_stopped(cx, kind::COLLECTING),
        Event::Collected => {
            while_stopped(cx, kind::COLLECTED);
            objects::note_collection();
        }
    }
}

/// An agent that knows of virtual threads gets events of their own for them.
fn tell_of_thread(cx: &mut Cx, platform: Kinds, virtual_kind: Kinds) {
    let cx = &mut cx.scope();
    let is_virtual = cx.load(&cx.thread().object).is_some_and(|thread| threads::is_virtual(cx, thread));
    tell_some(cx, virtual_kind, &[], |agent| is_virtual && agent.can(can::SEE_VIRTUAL_THREADS));
    tell_some(cx, platform, &[], |_| !is_virtual);
}

/// The calling thread has got its `java.lang.Thread`, and is about to run.
pub fn thread_started(cx: &mut Cx) {
    if agents::are_present() {
        environment::refresh(cx);
        tell_of_thread(cx, kind::THREAD_START, kind::VIRTUAL_START);
    }
}

/// The calling thread has run its last Java code.
pub fn thread_ending(cx: &mut Cx) {
    if agents::are_present() {
        tell_of_thread(cx, kind::THREAD_END, kind::VIRTUAL_END);
    }
}

/// The calling thread is no longer alive, so no agent can name it.
pub fn thread_ended(cx: &mut Cx) {
    if agents::are_present() {
        cx.obey_suspension();
        environment::forget_thread(cx);
    }
}

/// The user has asked for a dump of threads.
pub fn dump_requested(cx: &mut Cx) {
    for agent in environment::all() {
        if let Some(function) = agent.callback(kind::DUMP_REQUEST, cx.thread()) {
            natively(cx, || call_back(agent, function, &[]));
        }
    }
}
