//! What runs before an instruction that is traced or debugged.

use std::sync::atomic::Ordering;

use dewar_runtime::Thread;
use dewar_runtime::agents::{self, kind};

use super::prepare::{copy_of, entry_kind, template};
use super::runtime::{current_instruction, in_runtime};
use super::{ops, trace};
use crate::debug;

/// Gives the instruction's template.
pub(crate) extern "C" fn hook(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, frame| {
        let (method, instruction) = current_instruction(frame);
        if method.is_traced() {
            trace::trace(cx, frame, method, instruction);
        }
        cx.obey_watch()?;
        if agents::are_present() {
            debug::events::before(cx, frame, &instruction)?;
        }
        // The copy's own template is faster, but may run the next instruction too.
        let own = copy_of(method)[instruction.bci as usize].load(Ordering::Acquire);
        let is_alone = own == ops::HOOK || thread.watch.wants(kind::STEP);
        Ok(if is_alone { template(method, entry_kind(method), &instruction) } else { own }.into())
    })
}
