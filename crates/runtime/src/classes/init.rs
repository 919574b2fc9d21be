//! Initialising a class (JVMS 5.5).

use std::sync::atomic::Ordering;

use dewar_classfile::{Constant, access};
use dewar_layout::Ref;
use dewar_layout::class::state;
use parking_lot::{Condvar, Mutex};

use super::link;
use crate::linking::sites::Site;
use crate::{Class, Cx, Handle, Thread, Thrown, Throws, Value, args, class, exceptions, field, strings};

/// All classes share one lock, which is held only to change a state.
static LOCK: Mutex<()> = Mutex::new(());
static FINISHED: Condvar = Condvar::new();

impl Class {
    fn is_being_initialised_by(&self, thread: &Thread) -> bool {
        self.initialiser.load(Ordering::Relaxed) == std::ptr::from_ref(thread) as usize
    }

    pub fn static_initialiser(&self) -> Option<&'static crate::Method> {
        self.declared_method(b"<clinit>", b"()V").filter(|method| method.is_static())
    }
}

/// Returns once the class is initialised, or at once if this thread is initialising it.
#[inline]
pub fn initialise(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    if class.is_initialised() || class.is_being_initialised_by(cx.thread()) {
        return Ok(());
    }
    initialise_now(&mut cx.scope(), class)
}

fn initialise_now(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    link::link(cx, class)?;
    let thread = std::ptr::from_ref(cx.thread()) as usize;
    let found = cx.blocked(|| {
        let mut guard = LOCK.lock();
        FINISHED.wait_while(&mut guard, |()| class.state() == state::INITIALISING);
        let found = class.state();
        if found == state::LINKED {
            class.initialiser.store(thread, Ordering::Relaxed);
            class.header.state.store(state::INITIALISING, Ordering::Release);
        }
        found
    });
    match found {
        state::INITIALISED => return Ok(()),
        state::FAILED => {
            let cause = Site::initialisation(class).failure(cx);
            let message = format!("Could not initialize class {class}");
            return Err(exceptions::throw_with_cause(cx, "java/lang/NoClassDefFoundError", Some(&message), cause));
        }
        _ => {}
    }

    let supertypes = set_constants(cx, class).and_then(|()| initialise_supertypes(cx, class));
    let own = supertypes.is_ok().then(|| class.static_initialiser()).flatten();
    let ran = own.map(|initialiser| cx.call_initialised(initialiser, &[]));
    let failure = cx.take_exception();
    if let Some(exception) = failure {
        remember(cx, class, exception);
    }
    let guard = LOCK.lock();
    class.header.state.store(if failure.is_some() { state::FAILED } else { state::INITIALISED }, Ordering::Release);
    class.initialiser.store(0, Ordering::Relaxed);
    FINISHED.notify_all();
    drop(guard);
    match failure {
        None => Ok(()),
        Some(exception) if ran.is_none() || exceptions::is_a(cx, exception, "java/lang/Error") => {
            Err(cx.throw(exception))
        }
        Some(exception) => {
            let wrapper = class!(cx, "java/lang/ExceptionInInitializerError")?;
            let error = cx.construct(wrapper, "(Ljava/lang/Throwable;)V", args![exception])?;
            Err(cx.throw(error))
        }
    }
}

/// Gives static fields their `ConstantValue`s.
fn set_constants(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    for field in class.fields().iter().filter(|field| field.is_static()) {
        let Some(index) = field.file().and_then(|file| file.constant_value()) else { continue };
        let cx = &mut cx.scope();
        let value = match class.file().constant(index) {
            Constant::Integer(value) => Value::Int(value),
            Constant::Long(value) => Value::Long(value),
            Constant::Float(value) => Value::Float(value),
            Constant::Double(value) => Value::Double(value),
            Constant::String(text) => strings::intern_mutf8(cx, text)?.into(),
            _ => continue,
        };
        field.set(cx, class.mirror(cx), value);
    }
    Ok(())
}

fn initialise_supertypes(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    if class.is_interface() {
        return Ok(());
    }
    if let Some(parent) = class.superclass().filter(|parent| !parent.is_initialised()) {
        cx.check_stack()?;
        initialise(cx, parent)?;
    }
    initialise_interfaces(cx, class)
}

/// Whether an interface is initialised with the classes that implement it: it has an instance method with a body.
pub fn comes_before_implementors(interface: &Class) -> bool {
    interface.methods().iter().any(|method| !method.is(access::ABSTRACT | access::STATIC))
}

/// Initialises the superinterfaces that have methods with bodies, each after its own.
fn initialise_interfaces(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    let is_due = |interface: &Class| !interface.is_initialised() && comes_before_implementors(interface);
    for interface in class.interfaces() {
        if interface.all_interfaces().any(is_due) {
            cx.check_stack()?;
            initialise_interfaces(cx, interface)?;
        }
        if is_due(interface) {
            initialise(cx, interface)?;
        }
    }
    Ok(())
}

/// Keeps a summary of the failure, as the cause of the errors that later uses of the class get.
fn remember(cx: &mut Cx, class: &'static Class, exception: Handle) {
    let mut summarise = || {
        let name = cx
            .load(&cx.thread().header.current_thread)
            .and_then(|t| t.get_ref(cx, field!("java/lang/Thread", "name": Ref)));
        let name = name.map(|name| strings::to_string(cx, name)).unwrap_or_default();
        let text = format!("Exception {} [in thread \"{name}\"]", exceptions::describe(cx, exception));
        let (wrapper, message) = (class!(cx, "java/lang/ExceptionInInitializerError")?, strings::from_str(cx, &text)?);
        let summary = exceptions::create(cx, wrapper, Some(message), None)?;
        let (trace, depth) =
            (field!("java/lang/Throwable", "backtrace": Ref), field!("java/lang/Throwable", "depth": i32));
        summary.set_ref(cx, trace, exception.get_ref(cx, trace));
        summary.set(cx, depth, exception.get(cx, depth));
        Site::initialisation(class).record_failure(cx, summary);
        Ok::<(), Thrown>(())
    };
    if summarise().is_err() {
        cx.clear_exception();
    }
}
