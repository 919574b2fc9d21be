//! What the templates call when they cannot do the work themselves. Each function finds its frame through the thread.

use std::sync::atomic::Ordering;

use dewar_classfile::{BasicType, Instruction, access, op};
use dewar_layout::thread::LockEntry;
use dewar_layout::{MetaOffset, Ref};
use dewar_runtime::classes::describe;
use dewar_runtime::frames::{Activation, InterpreterFrame};
use dewar_runtime::linking::{resolve, select as selection};
use dewar_runtime::threads::monitor::{self, Hold};
use dewar_runtime::{Class, Cx, Handle, Meta, Method, Thread, Throws, exceptions, throw, vm};

use super::{entry_kind, prepare};
use crate::debug::events;
use crate::{jit, natives};

/// Runs `work` for the frame that has called the runtime. If it throws, the interpreter ignores the result.
#[inline]
pub(crate) fn in_runtime(thread: &'static Thread, work: impl FnOnce(&mut Cx, InterpreterFrame) -> Throws<u64>) -> u64 {
    // SAFETY: only the interpreter calls these functions, on a running thread, whose other contexts are in calls to Java.
    work(&mut unsafe { Cx::new(thread) }, InterpreterFrame::newest(thread)).unwrap_or(0)
}

pub(super) fn current_instruction(frame: InterpreterFrame) -> (&'static Method, Instruction<'static>) {
    let method = frame.method();
    let instruction = method.code().zip(frame.bci()).and_then(|(code, bci)| Instruction::decode(code.bytes(), bci));
    (method, instruction.expect("the frame is at an instruction"))
}

/// A reference that a template passes in a register, and that is not null.
#[repr(transparent)]
pub(crate) struct Object(Ref);

impl Object {
    fn handle<'s>(self, cx: &Cx<'s>) -> Handle<'s> {
        // SAFETY: only templates make these, and each function below takes its handle before any safepoint.
        unsafe { cx.handle(self.0) }.expect("not null")
    }
}

/// A method as templates hold it.
fn in_register(method: &Method) -> u64 {
    let MetaOffset(offset) = Meta::of(method).offset();
    i64::from(offset) as u64
}

/// Prepares the method whose arguments `frame` holds, polls, and makes sure that the stack has room for it.
fn admit(cx: &mut Cx, frame: InterpreterFrame) -> Throws<&'static Method> {
    let (method, header) = (frame.method(), &frame.method().header);
    prepare(method);
    cx.poll();
    let end = frame.locals().address(usize::from(header.max_locals) + usize::from(header.max_stack));
    if cx.thread().overflows(end) { Err(exceptions::stack_overflow(cx)) } else { Ok(method) }
}

/// The slow way into a method: for its first call, a safepoint, the end of the stack, or the tier policy.
pub(crate) extern "C" fn enter(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, frame| {
        let method = admit(cx, frame)?;
        if method.header.calls_left.load(Ordering::Relaxed) <= 0 {
            jit::on_calls(cx, method)?;
        }
        Ok(in_register(method))
    })
}

/// The way into a method for a thread that a debugger follows. Leaves the kind of frame in the first scratch word.
pub(crate) extern "C" fn enter_followed(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, frame| {
        let method = admit(cx, frame)?;
        thread.watch.has_entered.set(true);
        thread.header.scratch[0].set(entry_kind(method) as u64);
        Ok(in_register(method))
    })
}

/// After a backward branch. Gives the compiled code that is to replace the frame, or 0.
pub(crate) extern "C" fn on_loop(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, frame| {
        cx.poll();
        let is_hot = frame.method().header.loops_left.load(Ordering::Relaxed) < 0;
        Ok(if is_hot { jit::on_loops(cx, frame)?.unwrap_or(0) as u64 } else { 0 })
    })
}

fn receiver<'s>(frame: InterpreterFrame) -> Option<Handle<'s>> {
    // SAFETY: callers are in the frame of an instance method that holds only arguments, and do not outlast it.
    unsafe { frame.locals().handle(0) }
}

/// Runs a native method, or reports an abstract one.
pub(crate) extern "C" fn call_native(thread: &'static Thread) -> u64 {
    let frame = InterpreterFrame::newest(thread);
    let method = frame.method();
    let is_plain = !method.is(access::SYNCHRONIZED) && frame.sp >= thread.header.stack_limit.load(Ordering::Relaxed);
    if is_plain && matches!(method.state().builtin.get(), Some(Some(_))) {
        natives::hasten_builtin(thread, method);
        natives::call_builtin(thread)
    } else {
        call_any_native(thread)
    }
}

#[inline(never)]
fn call_any_native(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, frame| {
        let (method, bound) = (frame.method(), vm().hooks.call_native);
        let call =
            |cx: &mut Cx, method, arguments| events::around_native(cx, method, |cx| bound(cx, method, arguments));
        if thread.overflows(frame.sp) {
            Err(exceptions::stack_overflow(cx))
        } else if method.is(access::ABSTRACT) {
            let class = cx.non_null(receiver(frame))?.class(cx);
            Err(selection::throw_unselected(cx, class, method, selection::Unselected::Abstract))
        } else if method.is(access::SYNCHRONIZED) {
            let object = if method.is_static() { method.class().mirror(cx) } else { cx.non_null(receiver(frame))? };
            monitor::enter(cx, object);
            // The result may be a reference, which must not meet a safepoint; leaving a monitor has none.
            let result = call(cx, method, frame.locals());
            monitor::exit(cx, object);
            result
        } else {
            call(cx, method, frame.locals())
        }
    })
}

/// Selects the method for a key that the receiver's lookup table lacks.
pub(crate) extern "C" fn select(thread: &'static Thread, class: Meta<Class>, key: Meta<Method>) -> u64 {
    in_runtime(thread, |cx, frame| {
        let is_interface = current_instruction(frame).1.opcode == op::INVOKEINTERFACE;
        (if is_interface { selection::select_interface } else { selection::select })(cx, class.get(), key.get())
            .map(in_register)
    })
}

/// As [`select`], for a method handle, whose receiver may also be null.
pub(crate) extern "C" fn link(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, frame| {
        let class = cx.non_null(receiver(frame))?.class(cx);
        selection::select_interface(cx, class, frame.method()).map(in_register)
    })
}

/// Carries out `new` or one of the instructions that make arrays.
pub(crate) extern "C" fn allocate(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, frame| {
        let (method, instruction) = current_instruction(frame);
        let class = match instruction.opcode {
            op::NEWARRAY => Class::primitive(BasicType::from_array_code(instruction.bytes[1]).expect("verified")),
            _ => resolve::class(cx, method.version(), instruction.index())?,
        };
        let object = match instruction.opcode {
            op::NEW => cx.allocate(class)?,
            op::MULTIANEWARRAY => {
                let lengths = (0..instruction.bytes[3].into()).rev().map(|above| frame.operand(above) as i32);
                cx.new_multi_array(class, &lengths.collect::<Vec<_>>())?
            }
            _ => {
                let length = cx.array_length(frame.operand(0) as i32)?;
                cx.new_array(class, length)?
            }
        };
        Ok(cx.raw(object).0.into())
    })
}

pub(crate) extern "C" fn register_finalizer(thread: &'static Thread, object: Object) -> u64 {
    in_runtime(thread, |cx, _| cx.register_finalizer(object.handle(cx)).map(|()| 0))
}

pub(crate) extern "C" fn lock(thread: &'static Thread, object: Object) -> u64 {
    in_runtime(thread, |cx, _| {
        dewar_runtime::continuations::enter_monitor(cx, object.handle(cx));
        Ok(0)
    })
}

/// How many monitors the thread held when a method that uses monitors was called.
fn outer_locks(frame: InterpreterFrame) -> usize {
    frame.lock_depth() / size_of::<LockEntry>()
}

pub(crate) extern "C" fn unlock(thread: &'static Thread, object: Object) -> u64 {
    in_runtime(thread, |cx, frame| {
        match monitor::exit_as(cx, object.handle(cx), Hold::Frame { above: outer_locks(frame) }) {
            true => Ok(0),
            false => Err(throw!(cx, IllegalMonitorStateException)),
        }
    })
}

/// Whether the frame holds just the monitors that its method's declaration calls for (JVMS 2.11.10).
fn is_balanced(thread: &Thread, frame: InterpreterFrame) -> bool {
    thread.lock_count() == outer_locks(frame) + usize::from(frame.method().is(access::SYNCHRONIZED))
}

/// Before a return from a method that uses monitors.
pub(crate) extern "C" fn leave_locking(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, frame| {
        if !is_balanced(thread, frame) {
            return Err(throw!(cx, IllegalMonitorStateException));
        }
        monitor::exit_down_to(cx, outer_locks(frame));
        Ok(0)
    })
}

/// Where the pending exception is caught in `method`. If a catch clause's class cannot be resolved, that error takes the
/// exception's place, as if that handler had thrown it.
pub(crate) fn handler_for(cx: &mut Cx, method: &'static Method, mut bci: u32) -> Option<u32> {
    let code = method.code()?;
    'search: for _ in 0..code.handlers().len() {
        for handler in code.handlers().filter(|handler| handler.covers(bci)) {
            if handler.catch_type == 0 {
                return Some(handler.handler.into());
            }
            let exception = cx.take_exception()?;
            let Ok(class) = resolve::class(cx, method.version(), handler.catch_type) else {
                bci = handler.handler.into();
                continue 'search;
            };
            cx.throw(exception);
            if exception.is_instance(cx, class) {
                return Some(handler.handler.into());
            }
        }
        break;
    }
    None
}

/// Gives the address of the handler for the pending exception; or 0, having released the frame's monitors.
pub(crate) extern "C" fn find_handler(thread: &'static Thread, is_origin: bool) -> u64 {
    in_runtime(thread, |cx, frame| {
        if is_origin {
            events::thrown(cx);
        }
        let (method, Some(bci)) = (frame.method(), frame.bci()) else { return Ok(0) };
        cx.poll();
        if let Some(handler) = handler_for(cx, method, bci) {
            events::caught(cx, Activation { method, bci: handler });
            return Ok((method.code_address() + handler as usize) as u64);
        }
        events::leaving(cx, method, None);
        if method.uses_monitors() {
            let is_balanced = is_balanced(thread, frame);
            monitor::exit_down_to(cx, outer_locks(frame));
            if !is_balanced {
                throw!(cx, IllegalMonitorStateException);
            }
        }
        Ok(0)
    })
}

pub(crate) extern "C" fn null(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, _| Err(throw!(cx, NullPointerException)))
}

pub(crate) extern "C" fn zero_divisor(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, _| Err(throw!(cx, ArithmeticException, "/ by zero")))
}

pub(crate) extern "C" fn bad_index(thread: &'static Thread, array: Object, index: i32) -> u64 {
    in_runtime(thread, |cx, _| {
        let length = array.handle(cx).length(cx);
        Err(throw!(cx, ArrayIndexOutOfBoundsException, "Index {index} out of bounds for length {length}"))
    })
}

pub(crate) extern "C" fn bad_cast(thread: &'static Thread, from: Meta<Class>, to: Meta<Class>) -> u64 {
    in_runtime(thread, |cx, _| Err(throw!(cx, ClassCastException, "{}", describe::bad_cast(cx, &from, &to))))
}

pub(crate) extern "C" fn bad_store(thread: &'static Thread, class: Meta<Class>) -> u64 {
    in_runtime(thread, |cx, _| Err(throw!(cx, ArrayStoreException, "{}", *class)))
}

pub(crate) extern "C" fn learn_subtype(other: Meta<Class>, class: Meta<Class>) -> bool {
    selection::learn_subtype(class.get(), other.get())
}

pub(crate) extern "C" fn float_remainder(left: f32, right: f32) -> f32 {
    left % right
}

pub(crate) extern "C" fn double_remainder(left: f64, right: f64) -> f64 {
    left % right
}
