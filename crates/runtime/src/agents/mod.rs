//! What agents and debuggers are told. The runtime and the engine post events here, and JVMTI listens.
//!
//! Whether an event is wanted is one load, so a VM without an agent pays nothing more.

mod watch;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

pub use watch::Watch;

use crate::classes::define::Definition;
use crate::frames::Activation;
use crate::{Class, Cx, Field, Handle, Method, Value};

/// A set of kinds of events. A kind's bit is its number in JVMTI, less [`kind::FIRST`].
pub type Kinds = u64;

pub mod kind {
    use super::Kinds;

    pub const FIRST: u32 = 50;

    const fn numbered(number: u32) -> Kinds {
        1 << (number - FIRST)
    }

    pub const VM_INIT: Kinds = numbered(50);
    pub const VM_DEATH: Kinds = numbered(51);
    pub const THREAD_START: Kinds = numbered(52);
    pub const THREAD_END: Kinds = numbered(53);
    pub const CLASS_FILE: Kinds = numbered(54);
    pub const CLASS_LOAD: Kinds = numbered(55);
    pub const CLASS_PREPARE: Kinds = numbered(56);
    pub const VM_START: Kinds = numbered(57);
    pub const EXCEPTION: Kinds = numbered(58);
    pub const CATCH: Kinds = numbered(59);
    pub const STEP: Kinds = numbered(60);
    pub const FRAME_POP: Kinds = numbered(61);
    pub const BREAKPOINT: Kinds = numbered(62);
    pub const FIELD_READ: Kinds = numbered(63);
    pub const FIELD_WRITE: Kinds = numbered(64);
    pub const ENTRY: Kinds = numbered(65);
    pub const EXIT: Kinds = numbered(66);
    pub const NATIVE_BIND: Kinds = numbered(67);
    pub const CODE_LOAD: Kinds = numbered(68);
    pub const CODE_UNLOAD: Kinds = numbered(69);
    pub const STUB: Kinds = numbered(70);
    pub const DUMP_REQUEST: Kinds = numbered(71);
    pub const WAIT: Kinds = numbered(73);
    pub const WAITED: Kinds = numbered(74);
    pub const CONTENDING: Kinds = numbered(75);
    pub const CONTENDED: Kinds = numbered(76);

    pub const COLLECTING: Kinds = numbered(81);
    pub const COLLECTED: Kinds = numbered(82);
    pub const OBJECT_FREE: Kinds = numbered(83);
    pub const VM_ALLOCATION: Kinds = numbered(84);
    pub const SAMPLED_ALLOCATION: Kinds = numbered(86);
    pub const VIRTUAL_START: Kinds = numbered(87);
    pub const VIRTUAL_END: Kinds = numbered(88);
}

/// Something that has happened on the calling thread.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    ClassLoad(&'static Class),
    ClassPrepare(&'static Class),
    Exception {
        at: Activation,
        exception: Handle<'a>,
        handler: Option<Activation>,
    },
    Catch {
        at: Activation,
        exception: Handle<'a>,
    },
    Step(Activation),
    Breakpoint(Activation),
    /// With a `new_value`, the field is about to be written.
    Field {
        at: Activation,
        field: &'static Field,
        object: Option<Handle<'a>>,
        new_value: Option<Value<'a>>,
    },
    Entry(&'static Method),
    /// The newest frame is about to go. Without a `result`, an exception ends it.
    Exit {
        method: &'static Method,
        result: Option<Value<'a>>,
    },
    Wait {
        object: Handle<'a>,
        millis: i64,
    },
    Waited {
        object: Handle<'a>,
        has_timed_out: bool,
    },
    Contending(Handle<'a>),
    Contended(Handle<'a>),
    /// The world is stopped for these two.
    Collecting,
    Collected,
}

/// What agents have made of a class file.
pub struct Transformed {
    /// None if they left it alone.
    pub bytes: Option<Vec<u8>>,
    /// The bytes that a retransformation starts from, if they are not the class's own.
    pub base: Option<Vec<u8>>,
}

pub struct Listener {
    /// It may run Java code, and keeps the pending exception.
    pub post: fn(&mut Cx, Event),
    pub transform: fn(&mut Cx, &Definition) -> Transformed,
}

static LISTENER: OnceLock<Listener> = OnceLock::new();
static WANTED: AtomicU64 = AtomicU64::new(0);
static HAS_TRANSFORMED: AtomicBool = AtomicBool::new(false);
static IS_DEBUGGABLE: AtomicBool = AtomicBool::new(false);

pub fn listen(listener: Listener) {
    LISTENER.get_or_init(|| listener);
}

/// Says which kinds some agent wants, on any thread.
pub fn set_wanted(kinds: Kinds) {
    HAS_TRANSFORMED.fetch_or(kinds & kind::CLASS_FILE != 0, Relaxed);
    WANTED.store(kinds, Relaxed);
}

#[inline]
pub fn wants(kinds: Kinds) -> bool {
    WANTED.load(Relaxed) & kinds != 0
}

/// Whether any agent is loaded.
pub fn are_present() -> bool {
    LISTENER.get().is_some()
}

/// Whether an agent has ever asked to see class files.
pub fn have_transformed() -> bool {
    HAS_TRANSFORMED.load(Relaxed)
}

/// Whether loading or linking a class runs an agent's code.
pub fn watch_classes() -> bool {
    wants(kind::CLASS_FILE | kind::CLASS_LOAD | kind::CLASS_PREPARE)
}

/// Has all frames keep the locals that they no longer need, and all exceptions pass through the runtime. No Java code has
/// run yet.
pub fn make_debuggable() {
    IS_DEBUGGABLE.store(true, Relaxed);
}

#[inline]
pub fn is_debuggable() -> bool {
    IS_DEBUGGABLE.load(Relaxed)
}

/// Posts the event if one of these kinds is wanted.
#[inline]
pub fn post(cx: &mut Cx, kinds: Kinds, event: Event) {
    if let Some(listener) = wants(kinds).then(|| LISTENER.get()).flatten() {
        (listener.post)(&mut cx.scope(), event);
    }
}

pub(crate) fn transform(cx: &mut Cx, definition: &Definition) -> Option<Transformed> {
    let listener = (wants(kind::CLASS_FILE) && definition.hidden.is_none()).then(|| LISTENER.get())??;
    Some((listener.transform)(&mut cx.scope(), definition))
}
