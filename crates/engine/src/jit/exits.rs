//! What happens when compiled code calls the runtime: slow paths, exceptions and traps.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use dewar_classfile::{Instruction, op};
use dewar_compiler::Tier;
use dewar_layout::code_info::{OnException, Reason, SiteKind};
use dewar_layout::linkage::Helper;
use dewar_layout::{MetaOffset, Ref};
use dewar_runtime::agents::{self, kind};
use dewar_runtime::classes::{describe, init};
use dewar_runtime::code::CompiledFrame;
use dewar_runtime::linking::select;
use dewar_runtime::threads::monitor;
use dewar_runtime::{Class, Cx, Handle, Meta, Method, Thread, Throws, exceptions, throw, vm};

use super::deoptimise::{Resume, Transfer, deoptimise};
use super::policy;
use crate::debug::events;
use crate::machine::address_of;

/// The requests that are not [`Helper`]s.
pub const TRAP: u32 = 100;
pub const THROW: u32 = 101;
pub const INVALIDATED: u32 = 102;

/// The scratch words of a helper's call. Compiled code passes what [`Helper`] says, and each is read before any safepoint.
struct Arguments([u64; 2]);

impl Arguments {
    fn int(&self, index: usize) -> i32 {
        self.0[index] as i32
    }

    fn meta<T>(&self, index: usize) -> &'static T {
        // SAFETY: see the type's comment.
        unsafe { Meta::<T>::from_offset(MetaOffset(self.int(index))) }.expect("a class or method").get()
    }

    fn object<'s>(&self, cx: &Cx<'s>, index: usize) -> Handle<'s> {
        // SAFETY: see the type's comment.
        unsafe { cx.handle(Ref(self.0[index] as u32)) }.expect("not null")
    }
}

fn newest(thread: &Thread) -> CompiledFrame {
    CompiledFrame::at(thread.header.anchor.sp.get()).expect("compiled code has called")
}

/// Returns where to go on, or null to return to the caller.
pub extern "C" fn from_compiled(thread: &'static Thread, request: u32) -> Transfer {
    // SAFETY: only the stub calls this, on a running thread, whose other contexts are in calls to Java.
    let cx = &mut unsafe { Cx::new(thread) };
    match (request, Helper::ALL.get(request as usize)) {
        (_, Some(&helper)) => match help(cx, helper) {
            Ok(result) => {
                thread.header.scratch[0].set(result);
                Transfer::RETURN
            }
            Err(_) => {
                events::thrown(cx);
                unwind(cx)
            }
        },
        (THROW, _) => unwind(cx),
        _ => {
            let frame = newest(thread);
            if let SiteKind::Trap { reason, origin } = frame.site.kind {
                policy::on_trap(frame.code, frame.code.activation(origin), reason);
            }
            let has_returned = frame.site.kind == SiteKind::Call;
            deoptimise(cx, frame, if has_returned { Resume::AfterCall } else { Resume::Execute })
                .unwrap_or_else(|_| unwind(cx))
        }
    }
}

/// `-XX:DeoptimizeEvery`.
fn stress(thread: &Thread) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let period = vm().options.flags.deoptimize_every;
    if period != 0 && CALLS.fetch_add(1, Ordering::Relaxed).is_multiple_of(period) {
        for frame in dewar_runtime::frames::physical(thread).take(3) {
            if let dewar_runtime::frames::Frame::Compiled(frame) = frame {
                frame.divert();
            }
        }
    }
}

fn help(cx: &mut Cx, helper: Helper) -> Throws<u64> {
    let thread = cx.thread();
    let args = Arguments([0, 1].map(|index| thread.header.scratch[index].get()));
    if !matches!(helper, Helper::MonitorExit | Helper::IsSubtype) {
        stress(thread);
    }
    if let Some(exception) = bare_exception(cx, helper) {
        return Err(cx.throw(exception));
    }
    let object = match helper {
        Helper::Poll => {
            cx.poll();
            if thread.watch.has_faulted() {
                newest(thread).divert();
            }
            let has_overflowed = thread.overflows(thread.header.anchor.sp.get());
            return if has_overflowed { Err(exceptions::stack_overflow(cx)) } else { Ok(0) };
        }
        Helper::CallTick => {
            policy::on_compiled_calls(cx, args.meta(0));
            return Ok(0);
        }
        Helper::LoopTick => {
            if policy::on_compiled_loops(cx, newest(thread)) {
                newest(thread).divert();
            }
            return Ok(0);
        }
        Helper::New => {
            let object = cx.allocate(args.meta(0))?;
            // SAFETY: the address is an object's. Compiled code initialises it without barriers.
            unsafe { dewar_heap::mark_card(object.address(cx)) };
            object
        }
        Helper::NewArray => cx.allocate_array(args.meta(0), args.int(1) as usize)?,
        Helper::NewMultiArray => {
            let lengths = args.object(cx, 1).elements::<i32>(cx).to_vec();
            cx.new_multi_array(args.meta(0), &lengths)?
        }
        Helper::Initialise => return init::initialise(cx, args.meta(0)).map(|()| 0),
        Helper::MonitorEnter => {
            dewar_runtime::continuations::enter_monitor(cx, args.object(cx, 0));
            return Ok(0);
        }
        Helper::MonitorExit => {
            monitor::exit_down_to(cx, thread.lock_count() - 1);
            return Ok(0);
        }
        Helper::IsSubtype => return Ok(select::learn_subtype(args.meta(0), args.meta(1)).into()),
        Helper::FindMethod => return find_method(cx, args.meta(0), args.meta(1)),
        Helper::Throw => return Err(cx.throw(args.object(cx, 0))),
        Helper::ThrowNull => return Err(throw!(cx, NullPointerException)),
        Helper::ThrowBounds => {
            let (index, length) = (args.int(0), args.int(1));
            return Err(throw!(cx, ArrayIndexOutOfBoundsException, "Index {index} out of bounds for length {length}"));
        }
        Helper::ThrowCast => {
            let message = describe::bad_cast(cx, args.object(cx, 0).class(cx), args.meta(1));
            return Err(throw!(cx, ClassCastException, "{message}"));
        }
        Helper::ThrowArrayStore => {
            let class = args.object(cx, 0).class(cx);
            return Err(throw!(cx, ArrayStoreException, "{class}"));
        }
        Helper::ThrowDivideByZero => return Err(throw!(cx, ArithmeticException, "/ by zero")),
        Helper::ThrowNegativeSize => return cx.array_length(args.int(0)).map(|_| 0),
    };
    Ok(cx.raw(object).0.into())
}

/// `-XX:+OmitStackTraceInFastThrow`: once a site in optimised code has thrown often, an exception whose constructor has
/// not run, and which so has neither message nor trace.
fn bare_exception<'s>(cx: &mut Cx<'s>, helper: Helper) -> Option<Handle<'s>> {
    const OFTEN: u32 = 2000;
    /// Sites that collide share a count: it is that of the last to throw.
    static SITES: [(AtomicUsize, AtomicU32); 64] = [const { (AtomicUsize::new(0), AtomicU32::new(0)) }; _];
    let class = match helper {
        Helper::ThrowNull => "java/lang/NullPointerException",
        Helper::ThrowBounds => "java/lang/ArrayIndexOutOfBoundsException",
        Helper::ThrowCast => "java/lang/ClassCastException",
        Helper::ThrowArrayStore => "java/lang/ArrayStoreException",
        Helper::ThrowDivideByZero => "java/lang/ArithmeticException",
        _ => return None,
    };
    let frame = newest(cx.thread());
    let address = frame.code.start + frame.site.pc as usize;
    let (site, count) = &SITES[address % SITES.len()];
    if site.swap(address, Ordering::Relaxed) != address {
        count.store(0, Ordering::Relaxed);
    }
    let may_omit = frame.code.tier == Tier::Optimised as u8 && vm().options.flags.omit_stack_trace_in_fast_throw;
    let is_often = may_omit && count.fetch_add(1, Ordering::Relaxed) >= OFTEN;
    let class = is_often.then(|| super::oracle::boot_class(class))?.filter(|class| class.is_initialised())?;
    cx.allocate(class).inspect_err(|_| cx.clear_exception()).ok()
}

fn find_method(cx: &mut Cx, class: &'static Class, key: &'static Method) -> Throws<u64> {
    let frame = newest(cx.thread());
    let caller = frame.code.activation(frame.site.position);
    let instruction = caller.method.code().and_then(|code| Instruction::decode(code.bytes(), caller.bci));
    let is_virtual = instruction.is_some_and(|it| it.opcode == op::INVOKEVIRTUAL);
    let selected = (if is_virtual { select::select } else { select::select_interface })(cx, class, key)?;
    Ok(Meta::of(selected).offset().0 as u64)
}

/// Removes compiled frames, from the anchor on, until one has a use for the pending exception.
fn unwind(cx: &mut Cx) -> Transfer {
    let anchor = &cx.thread().header.anchor.sp;
    while let Some(frame) = CompiledFrame::at(anchor.get()) {
        if cx.thread().watch.wants(kind::CATCH) {
            frame.divert();
        }
        match frame.site.on_exception {
            // A debugger may be waiting for a diverted frame to end.
            OnException::Unwind if !(frame.is_diverted() && agents::is_debuggable()) => anchor.set(frame.caller_slot()),
            OnException::Jump(offset) if !frame.is_diverted() => {
                return Transfer::to(cx, frame.slot + size_of::<usize>(), frame.code.start + offset as usize);
            }
            on_exception => {
                if on_exception == OnException::Deoptimise && frame.site.kind == SiteKind::Call {
                    frame
                        .activations()
                        .for_each(|at| at.method.state().tiers.record_trap(at.bci as u16, Reason::Exception));
                    policy::on_trap(frame.code, frame.code.activation(frame.site.position), Reason::Exception);
                }
                if let Ok(transfer) = deoptimise(cx, frame, Resume::Execute) {
                    return transfer;
                }
            }
        }
    }
    Transfer::to(cx, anchor.get(), address_of!(dewar_throw_to_adapter))
}
