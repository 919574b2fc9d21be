//! Giving a native method an entry for compiled callers. See [`dewar_layout::jni`].

use std::sync::atomic::Ordering;

use dewar_classfile::{BasicType, access};
use dewar_layout::jni::{CLASS_WORD, Plan, SLOTS, argument_word};
use dewar_layout::method::{EntryKind, INTERPRETER_ENTRY};
use dewar_layout::x64::interpreter_frame::RETURN_ADDRESS;
use dewar_runtime::classes::method_state::NativeSignature;
use dewar_runtime::frames::{self, InterpreterFrame};
use dewar_runtime::{Cx, Meta, Method, Thread, agents};

use crate::debug::events;
use crate::interpreter::runtime::in_runtime;
use crate::machine::address_of;

/// The words of a list in a plan.
fn list<const N: usize>(mut words: impl Iterator<Item = u8>) -> [u8; N] {
    std::array::from_fn(|_| words.next().unwrap_or(0))
}

fn plan(method: &'static Method) -> Plan {
    use BasicType::{Double, Float, Int, Long, Reference, Void};
    /// Of C's six, two take the `JNIEnv*` and the class or receiver.
    const REGISTERS: usize = 4;
    let NativeSignature { arguments, result } = NativeSignature::of(method);
    let arguments =
        || arguments.iter().skip((!method.is_static()).into()).map(|&(kind, slot)| (kind, argument_word(slot)));
    let general = || arguments().filter(|it| !matches!(it.0, Float | Double));
    let vector = || arguments().filter(|it| matches!(it.0, Float | Double)).map(|it| it.1);
    Plan {
        function: &method.state().jni_function,
        mirror: method.class().header.mirror,
        this: if method.is_static() { CLASS_WORD } else { argument_word(0) },
        general: list(general().map(|(kind, word)| if kind == Reference { word - SLOTS as u8 } else { word })),
        vector: list(vector()),
        references: list(general().filter(|it| it.0 == Reference).map(|it| it.1)),
        is_long: general().count() > REGISTERS || vector().count() > 0,
        result: if matches!(result, Int | Long | Void) { 0 } else { *result as u8 },
    }
}

/// Whether the method of the newest frame has been called by compiled code, and could have an entry of its own. A process that
/// makes an image, which must hold none of its addresses, has no compiled code.
#[inline]
fn deserves_entry(thread: &Thread, method: &Method) -> bool {
    let (header, caller) = (&method.header, InterpreterFrame::newest(thread).fp + RETURN_ADDRESS as usize);
    frames::word(caller) == address_of!(dewar_to_interpreter_return)
        && usize::from(header.argument_slots) <= SLOTS
        && !method.is(access::SYNCHRONIZED)
        && header.entry.load(Ordering::Relaxed) == INTERPRETER_ENTRY
        // A redefinition, which withdraws the entry, stops the world and so cannot come between this and the store.
        && header.kind.load(Ordering::Relaxed) == EntryKind::Native as u8
        && !agents::is_debuggable()
}

/// The runtime is about to call the method's JNI function.
#[inline]
pub fn hasten_jni(cx: &Cx, method: &'static Method) {
    if deserves_entry(cx.thread(), method) {
        let plan = method.class().owner().arena.alloc(plan(method));
        method.header.code.store(Meta::of(&*plan).offset().0, Ordering::Release);
        method.header.entry.store(address_of!(dewar_jni), Ordering::Release);
    }
}

/// The runtime is about to call the function that the VM supplies for the method.
#[inline]
pub(crate) fn hasten_builtin(thread: &Thread, method: &Method) {
    if deserves_entry(thread, method) {
        method.header.entry.store(address_of!(dewar_builtin), Ordering::Release);
    }
}

/// The method of the newest frame is known to have a function of the VM's, and the stack has room.
#[inline]
pub(crate) extern "C" fn call_builtin(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, frame| {
        let builtin = frame.method().state().builtin.get().copied().flatten().expect("it has been found");
        events::around_native(cx, frame.method(), |cx| builtin(cx, frame.locals()))
    })
}

/// The function has thrown, or else has given `bits` to a thread that an agent has stepped in on.
pub(crate) extern "C" fn finish_jni(thread: &'static Thread, bits: u64) -> u64 {
    in_runtime(thread, |cx, frame| {
        let result = events::around_native(cx, frame.method(), |cx| cx.check().map(|()| bits));
        result.inspect_err(|_| events::thrown(cx))
    })
}
