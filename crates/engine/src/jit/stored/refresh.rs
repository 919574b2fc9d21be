//! Profiles hot stored code again, in a run that lasts.
//!
//! A wrong guess traps, but a branch whose frequency has changed never does. So after some seconds a thread samples the
//! others, and sends each stored compilation that it meets often back through the tiers, with all that it had inlined.

use std::sync::Once;
use std::time::Duration;

use dewar_compiler::Tier;
use dewar_runtime::code::Installed;
use dewar_runtime::frames::{self, Frame};
use dewar_runtime::{Cx, Method, Thread, log, vm};
use rustc_hash::FxHashMap;

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The number of samples that makes code hot.
const HOT: u32 = 3;

pub fn start() {
    static START: Once = Once::new();
    // Without the thread, the code only stays as it is.
    START.call_once(|| drop(std::thread::Builder::new().name("Code Sampler".into()).spawn(run)));
}

fn run() {
    let delay = Duration::from_millis(vm().options.flags.profile_again_millis as u64);
    std::thread::sleep(delay.saturating_sub(vm().started.elapsed()));
    let (thread, mut samples, mut pause) = (Thread::attach(), FxHashMap::default(), SHORTEST_PAUSE);
    thread.forgo_java();
    loop {
        std::thread::sleep(pause);
        let has_met_any = thread.enter(|cx| sample(cx, &mut samples));
        pause = if has_met_any { pause / 2 } else { pause * 9 / 8 }.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
}

/// `samples` counts by the code's address. Returns whether any thread was in stored code.
fn sample(cx: &mut Cx, samples: &mut FxHashMap<usize, u32>) -> bool {
    cx.with_threads(|cx, threads| {
        let running: Vec<_> = threads.iter().copied().filter(|&it| !it.is_away() && it != cx.thread()).collect();
        cx.with_stopped(&running, |_| {
            let mut has_met_any = false;
            for frame in running.iter().filter_map(|thread| frames::physical(thread).next()) {
                let Frame::Compiled(frame) = frame else { continue };
                if frame.code.is_stored() && frame.code.tier == Tier::Optimised as u8 {
                    has_met_any = true;
                    let count = samples.entry(frame.code.start).or_default();
                    *count += 1;
                    if *count >= HOT {
                        retire(frame.code);
                        // It may be in a loop that would never end.
                        frame.divert();
                    }
                }
            }
            has_met_any
        })
    })
}

fn retire(code: &Installed) {
    log::CACHE_CODE.write(format_args!("{} is profiled again", code.method()));
    code.info.scopes.iter().for_each(|scope| start_afresh(code.methods[usize::from(scope.method)]));
}

fn start_afresh(method: &'static Method) {
    let mut history = method.state().tiers.history();
    history.is_refreshed = true;
    for code in history.code.clone().into_iter().filter(|code| code.is_stored()) {
        history.evict(code);
    }
}
