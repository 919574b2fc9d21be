//! Giving a JNI method an entry for compiled callers. See [`dewar_layout::jni`].

use std::sync::atomic::Ordering;

use dewar_classfile::{BasicType, access};
use dewar_layout::jni::{CLASS_WORD, Plan, SLOTS, argument_word};
use dewar_layout::method::EntryKind;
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

/// The runtime is about to call the JNI function of the newest frame's method. If compiled code has called that, it will go
/// straight to the function from now on. The plan holds an address of this process, which must not be making an image.
#[inline]
pub fn hasten(cx: &Cx, method: &'static Method) {
    let (header, caller) = (&method.header, InterpreterFrame::newest(cx.thread()).fp + RETURN_ADDRESS as usize);
    if frames::word(caller) == address_of!(dewar_to_interpreter_return)
        && usize::from(header.argument_slots) <= SLOTS
        && !method.is(access::SYNCHRONIZED)
        && header.code.load(Ordering::Relaxed) == 0
        // A redefinition, which withdraws the entry, stops the world and so cannot come between this and the store.
        && header.kind.load(Ordering::Relaxed) == EntryKind::Native as u8
        && !agents::is_debuggable()
    {
        let plan = method.class().owner().arena.alloc(plan(method));
        header.code.store(Meta::of(&*plan).offset().0, Ordering::Release);
        header.entry.store(address_of!(dewar_jni), Ordering::Release);
    }
}

/// The function has thrown, or else has given `bits` to a thread that an agent has stepped in on.
pub(crate) extern "C" fn finish(thread: &'static Thread, bits: u64) -> u64 {
    in_runtime(thread, |cx, frame| {
        let result = events::around_native(cx, frame.method(), |cx| cx.check().map(|()| bits));
        result.inspect_err(|_| events::thrown(cx))
    })
}
