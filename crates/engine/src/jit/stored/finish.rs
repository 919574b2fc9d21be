//! `-XX:+FinishCompiling`: before the process ends, optimises every method that has run long enough to have a profile.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use dewar_compiler::Tier;
use dewar_compiler::profile::CALLS;
use dewar_runtime::classes::unload;
use dewar_runtime::{Class, Cx, Loader, Method};

use super::profile;
use crate::jit::oracle::needs_interpreter;
use crate::jit::queue;

/// With fewer calls, a profile would lead to code that soon has to be replaced.
const LEAST_CALLS: u32 = 10;

fn is_due(method: &Method) -> bool {
    let Some(state) = method.existing_state().filter(|_| method.code().is_some() && !needs_interpreter(method)) else {
        return false;
    };
    let is_open = {
        let history = state.tiers.history();
        history.ceiling.is_none() && history.best(None).is_none_or(|code| code.tier != Tier::Optimised as u8)
    };
    is_open && profile::count(method, CALLS).is_some_and(|calls| calls >= LEAST_CALLS)
}

fn show_progress(done: usize, total: usize) {
    const WIDTH: usize = 40;
    let (mut error, bar) = (std::io::stderr(), "#".repeat(WIDTH * done / total));
    let is_last = done == total;
    if is_last || error.is_terminal() {
        let _ =
            write!(error, "\rCompiling [{bar:WIDTH$}] {done} of {total} methods{}", if is_last { "\n" } else { "" });
    }
}

pub(super) fn finish_compiling(cx: &mut Cx) {
    let _metadata = cx.blocked(unload::postpone);
    let all = Loader::all().flat_map(Loader::classes).flat_map(Class::methods).map(Method::newest);
    let due: Vec<_> = all.filter(|method| is_due(method)).collect();
    due.iter().for_each(|method| queue::request(cx, method, Tier::Optimised, None));
    let mut done = 0;
    while done < due.len() {
        cx.blocked(|| std::thread::sleep(Duration::from_millis(20)));
        done = due.iter().filter(|method| method.state().tiers.history().pending.is_empty()).count();
        show_progress(done, due.len());
    }
}
