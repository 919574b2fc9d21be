//! Compiled code in a running VM: when methods are compiled, where the code goes, and the ways out of it.

mod cache;
mod deoptimise;
pub(crate) mod exits;
mod install;
mod leaves;
mod oracle;
mod policy;
mod queue;
mod report;
mod stored;

use dewar_layout::code_info::SiteKind;
use dewar_layout::space::{BASE, NULL_GUARD};
use dewar_runtime::code::Installed;
pub(crate) use policy::{count_again, on_calls, on_loops, on_prepare};
pub use queue::{queue_length, survives_panic, this_machine};
pub use report::{Totals, print_totals, start_perf_map, totals};
pub use stored::profile::is_profile;
pub use stored::{account, decode_code};

use crate::machine::address_of;

/// Puts the jump to the interpreter at `INTERPRETER_ENTRY`. All else waits for the first compilation.
pub fn start() -> Result<(), String> {
    cache::map_interpreter_entry().map_err(|error| format!("Could not reserve address space for code: {error}"))
}

/// If the instruction at `pc` is a null check that has faulted at `address`: the return address to push, and the stub to
/// go on in. Signal handlers may call this.
pub fn null_check(pc: usize, address: usize) -> Option<(usize, usize)> {
    let code = Installed::containing(pc).filter(|_| address.wrapping_sub(BASE) < NULL_GUARD)?;
    let site = code.info.site((pc + 1 - code.start) as u32)?;
    matches!(site.kind, SiteKind::Trap { .. }).then(|| (pc + 1, address_of!(dewar_trap)))
}
