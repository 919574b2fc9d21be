//! `-XX:+FinishCompiling`: before the process ends, optimises every method that has run long enough to have a profile.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use dewar_compiler::Tier;
use dewar_compiler::profile::CALLS;
use dewar_layout::class::state;
use dewar_runtime::classes::unload;
use dewar_runtime::{Class, Cx, Loader, Method, vm};

use super::hasten::link_instructions;
use super::profile;
use crate::jit::oracle::needs_interpreter;
use crate::jit::queue;

/// With fewer calls, a profile would lead to code that soon has to be replaced.
const LEAST_CALLS: u32 = 10;

const BATCH: usize = 200;

/// Whether it is one of those that `-XX:+CompileLinkedClasses` adds.
fn is_unused(cx: &Cx, method: &Method) -> bool {
    let class = method.class();
    let is_from_url =
        || class.loader().object(cx).is_some_and(|loader| loader.class(cx).name() == b"java/net/URLClassLoader");
    class.state() >= state::LINKED
        && method.code().is_some()
        && method.name() != b"<clinit>"
        && !needs_interpreter(method)
        && is_from_url()
}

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
    let all = || Loader::all().flat_map(Loader::classes).flat_map(Class::methods).map(Method::newest);
    let mut due: Vec<_> = all().filter(|method| is_due(method)).map(|method| (method, Tier::Optimised)).collect();
    if vm().options.flags.compile_linked_classes {
        let unused: Vec<_> = all().filter(|method| is_unused(&cx.scope(), method)).collect();
        unused.iter().for_each(|method| link_instructions(cx, method));
        due.extend(unused.into_iter().map(|method| (method, Tier::Profiled)));
    }
    // A queue is searched for each job, so it is kept short.
    for (number, batch) in due.chunks(BATCH).enumerate() {
        batch.iter().for_each(|&(method, tier)| queue::request(cx, method, tier, None));
        while batch.iter().any(|(method, _)| !method.state().tiers.history().pending.is_empty()) {
            cx.blocked(|| std::thread::sleep(Duration::from_millis(1)));
        }
        show_progress(number * BATCH + batch.len(), due.len());
    }
}
