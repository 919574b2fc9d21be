//! The end of the process.

use std::sync::OnceLock;

use dewar_runtime::{Cx, Throws};

static HOOK: OnceLock<extern "C" fn(i32)> = OnceLock::new();

/// An embedder's `exit` option.
pub fn set_hook(hook: Option<extern "C" fn(i32)>) {
    hook.map(|hook| HOOK.set(hook));
}

/// Ends the process. Other threads may still run, so C's exit handlers are the last to get a turn.
pub fn halt(code: i32) -> ! {
    HOOK.get().inspect(|hook| hook(code));
    std::process::exit(code)
}

natives!(
    #[export(JVM_BeforeHalt, no_env)]
    pub fn before_halt(cx: &mut Cx) -> Throws<()> {
        crate::jvmti::stop(cx);
        dewar_engine::jit::print_totals();
        dewar_cache::save_at_exit(cx);
        crate::tools::before_halt(cx);
        Ok(())
    }
);
