//! When a method moves to another tier.
//!
//! The interpreter and profiling code count down `calls_left` and `loops_left` in the method, and come here when one
//! runs out. A method goes from the interpreter to profiling code and then to optimised code. When optimised code is
//! withdrawn, its profiling code takes over again.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

use dewar_classfile::{access, op};
use dewar_compiler::{OsrEntry, Tier};
use dewar_layout::code_info::Reason;
use dewar_layout::thread::LockEntry;
use dewar_options::Mode;
use dewar_runtime::code::{CompiledFrame, Installed};
use dewar_runtime::frames::{Activation, InterpreterFrame};
use dewar_runtime::{Cx, Method, Throws, vm};

use super::oracle::needs_interpreter;
use super::stored::{self, Outcome};
use super::{queue, report};

/// How many calls or iterations pass between reminders, while a method waits for the compiler. The queue serves first
/// the method that reminds it most.
const REMINDER: usize = 1000;

/// How often optimised code may give a frame back before it is withdrawn. That takes microseconds and recompiling takes
/// milliseconds; and code from the cache meets the paths that run only at start-up, which no profile has seen.
const TOLERATED_TRAPS: u32 = 24;

/// If the same trap costs a method its code this often, recompiling does not cure it.
const MOST_REPEATS: usize = 4;

/// A method that has lost its code this often is left to a lower tier.
const MOST_FAILURES: usize = 200;

/// After how many interpreted calls, and loop iterations, a method first looks for stored code. Installing it costs about as
/// much as some dozens of calls, but only a method that has been hot has any.
const FIRST_LOOK: (usize, usize) = (3, 60);

/// How many times a method looks, each after four times the wait, before it is compiled afresh.
const EARLY_LOOKS: u8 = 4;

fn set(counter: &AtomicI32, count: usize) {
    counter.store(count.try_into().unwrap_or(i32::MAX), Ordering::Relaxed);
}

fn remind(counter: &AtomicI32, threshold: usize) {
    set(counter, threshold.clamp(1, REMINDER));
}

fn never_again(method: &Method) {
    [&method.header.calls_left, &method.header.loops_left].into_iter().for_each(|counter| set(counter, usize::MAX));
}

/// The method is about to run for the first time. It starts as a method from the JDK's image does: out of calls.
pub fn on_prepare(method: &Method) {
    set(&method.header.calls_left, 0);
}

/// The method may be compiled again, after a time in which it could not.
pub fn count_again(method: &Method) {
    [&method.header.calls_left, &method.header.loops_left].into_iter().for_each(|counter| set(counter, REMINDER));
}

fn seconds_now() -> u32 {
    static START: OnceLock<i64> = OnceLock::new();
    // The coarse clock is the cheapest, and this runs at every method's first call.
    let now = rustix::time::clock_gettime(rustix::time::ClockId::MonotonicCoarse).tv_sec;
    (now - START.get_or_init(|| now)) as u32
}

/// Calls that took more than two half-lives to add up count half. Returns whether the method must therefore count on.
fn has_decayed(method: &Method) -> bool {
    let (options, now, mut history) = (&vm().options, seconds_now(), method.state().tiers.history());
    let age = now.saturating_sub(std::mem::replace(&mut history.counted_since, now)) as usize;
    let decays = options.flags.use_counter_decay && options.mode == Mode::Mixed && history.failures.is_empty();
    let has_decayed = decays && age > 2 * options.flags.counter_half_life_time;
    if has_decayed {
        set(&method.header.calls_left, (options.flags.tier3_invocation_threshold / 2).max(1));
    }
    has_decayed
}

/// Sets the counters to run out at the look with this number, or after the last at the thresholds.
fn wait_for_look(method: &Method, look: u8) {
    let flags = &vm().options.flags;
    let wait = |first: usize, threshold: usize| {
        if look < EARLY_LOOKS { threshold.min(first << (2 * look)) } else { threshold }
    };
    set(&method.header.calls_left, wait(FIRST_LOOK.0, flags.tier3_invocation_threshold).max(1));
    set(&method.header.loops_left, wait(FIRST_LOOK.1, flags.tier3_back_edge_threshold));
    let mut history = method.state().tiers.history();
    (history.looks, history.counted_since) = (look, seconds_now());
}

/// Looks for stored code, if the counters ran out for that. Returns whether they did.
fn look_early(cx: &mut Cx, method: &'static Method, osr: Option<OsrEntry>) -> bool {
    let look = method.state().tiers.history().looks;
    if look >= EARLY_LOOKS {
        return false;
    }
    // Installing may run Java code, this method's included.
    wait_for_look(method, EARLY_LOOKS);
    let osr = osr.filter(|_| vm().options.flags.use_on_stack_replacement);
    let outcomes = [stored::install(cx, method, None), osr.map_or(Outcome::None, |_| stored::install(cx, method, osr))];
    // A loop whose code is for another of the method's loops has yet to get there.
    if outcomes.contains(&Outcome::Waiting) || osr.is_some() && outcomes == [Outcome::Installed, Outcome::None] {
        wait_for_look(method, look + 1);
    }
    true
}

/// At a method's first call in this process, starts its counters. Returns whether it is to be interpreted for now.
fn begin_counting(method: &Method) -> bool {
    let options = &vm().options;
    if options.mode == Mode::Interpreted {
        never_again(method);
        return true;
    }
    let is_first = !std::mem::replace(&mut method.state().tiers.history().is_counting, true);
    if is_first {
        wait_for_look(method, if stored::is_enabled() { 0 } else { EARLY_LOOKS });
    }
    is_first && (options.mode == Mode::Mixed || method.name() == b"<clinit>")
}

/// A method without branches, calls or type tests has nothing to profile, and costs as little to optimise as to compile.
fn is_trivial(method: &Method) -> bool {
    let is_plain = |it: dewar_classfile::Instruction| {
        matches!(it.flow(), op::Flow::Next | op::Flow::Return)
            && !(op::INVOKEVIRTUAL..=op::INVOKEDYNAMIC).contains(&it.opcode)
    };
    method.code().is_some_and(|code| code.bytes().len() < 32 && code.instructions().all(is_plain))
}

/// The tier that the method is to have, if it may be compiled at all.
fn wanted_tier(method: &'static Method) -> Option<Tier> {
    let (options, history) = (&vm().options, method.state().tiers.history());
    let may_compile =
        !needs_interpreter(method) && options.flags.compile_only_methods.matches(method.class().name(), method.name());
    let skips_profile = options.mode == Mode::Compiled && !options.flags.tiered_compilation;
    match history.ceiling.map_or(usize::MAX, usize::from).min(options.flags.tiered_stop_at_level) {
        ceiling if ceiling == 0 || !may_compile => None,
        1 => Some(Tier::Quick),
        2 => Some(Tier::Counted),
        4.. if history.is_mature || skips_profile || is_trivial(method) => Some(Tier::Optimised),
        _ => Some(Tier::Profiled),
    }
}

/// Whether the optimiser may take the method, and has neither been asked to nor been proved wrong about it.
fn may_optimise(method: &Method) -> bool {
    let history = method.state().tiers.history();
    vm().options.flags.tiered_stop_at_level >= 4
        && history.ceiling.is_none()
        && history.pending.is_empty()
        && history.failures.is_empty()
}

/// Asks for the code that the method should have at this entry, unless it has it. Returns whether any is wanted.
fn advance(cx: &mut Cx, method: &'static Method, osr: Option<OsrEntry>) -> bool {
    let Some(tier) = wanted_tier(method) else {
        never_again(method);
        return false;
    };
    let best = method.state().tiers.history().best(osr.map(|osr| (osr.bci, osr.locks)));
    if best.is_none_or(|best| {
        best.tier != tier as u8 && best.tier != Tier::Optimised as u8 && best.tier != Tier::Quick as u8
    }) && stored::install(cx, method, osr) != Outcome::Installed
    {
        // What earlier runs have counted stands in for profiling now. Quick code serves while the optimiser is busy.
        let is_ripe =
            best.is_none() && tier == Tier::Profiled && may_optimise(method) && stored::profile::is_ripe(method);
        queue::request(cx, method, if is_ripe { Tier::Optimised } else { tier }, osr);
    }
    true
}

/// Makes new code the one that is entered.
pub fn publish(code: &'static Installed) {
    let (method, flags) = (code.method(), &vm().options.flags);
    let mut history = method.state().tiers.history();
    if code.tier == Tier::Profiled as u8 && history.code.iter().all(|other| other.tier != code.tier) {
        stored::profile::note_change();
        set(&method.header.calls_left, flags.tier4_invocation_threshold.max(1));
        set(&method.header.loops_left, flags.tier4_back_edge_threshold);
    }
    if code.tier == Tier::Quick as u8 {
        // The optimiser has given the method up, so its profiling is of no more use.
        history.code.retain(|other| other.osr != code.osr);
    }
    history.add(code);
}

/// The interpreter has run out of `calls_left`. It is positive on return.
pub fn on_calls(cx: &mut Cx, method: &'static Method) -> Throws<()> {
    if !begin_counting(method) && !look_early(cx, method, None) && !has_decayed(method) {
        remind(&method.header.calls_left, vm().options.flags.tier3_invocation_threshold);
        advance(cx, method, None);
    }
    Ok(())
}

/// Counting code has run out of `calls_left`.
pub fn on_compiled_calls(cx: &mut Cx, method: &'static Method) {
    remind(&method.header.calls_left, vm().options.flags.tier4_invocation_threshold);
    method.state().tiers.history().is_mature = true;
    advance(cx, method, None);
}

/// Gives the code that should take a running loop over, once there is some.
fn on_hot_loop(cx: &mut Cx, method: &'static Method, entry: OsrEntry) -> Option<&'static Installed> {
    let (tiers, calls) = (&method.state().tiers, method.header.calls_left.load(Ordering::Relaxed));
    let is_one_call = tiers.history().calls_seen.replace(calls) == Some(calls);
    if advance(cx, method, None) && is_one_call && vm().options.flags.use_on_stack_replacement {
        advance(cx, method, Some(entry));
    }
    tiers.history().best(Some((entry.bci, entry.locks)))
}

/// The interpreter has run out of `loops_left`, at the head of a loop. Gives the code that replaces the frame, if there
/// is any, and puts its argument in the thread's first scratch word.
pub fn on_loops(cx: &mut Cx, frame: InterpreterFrame) -> Throws<Option<usize>> {
    let (method, thread) = (frame.method(), cx.thread());
    if begin_counting(method) {
        return Ok(None);
    }
    remind(&method.header.loops_left, vm().options.flags.tier3_back_edge_threshold);
    let locks =
        if method.uses_monitors() { thread.lock_count() - frame.lock_depth() / size_of::<LockEntry>() } else { 0 };
    let is_balanced = locks >= usize::from(method.is(access::SYNCHRONIZED));
    let Some((bci, locks)) = frame.bci().zip(u16::try_from(locks).ok()).filter(|_| is_balanced) else {
        return Ok(None);
    };
    let entry = OsrEntry { bci: bci as u16, locks };
    let code = match look_early(cx, method, Some(entry)) {
        true => method.state().tiers.history().best(Some((entry.bci, locks))),
        false => on_hot_loop(cx, method, entry),
    };
    let Some(code) = code.filter(|_| !thread.is_followed()) else { return Ok(None) };
    if code.tier == Tier::Profiled as u8 {
        set(&method.header.loops_left, vm().options.flags.tier4_back_edge_threshold);
    }
    let mut buffer = thread.buffers.replaced_frame.borrow_mut();
    let locals = (0..method.code().map_or(0, |code| code.max_locals().into())).map(|slot| frame.locals().bits(slot));
    buffer.clear();
    buffer.extend(locals.chain((0..frame.depth()).map(|slot| frame.stack().bits(slot))));
    thread.header.scratch[0].set(buffer.as_ptr() as u64);
    Ok(Some(code.start))
}

/// Counting code has run out of `loops_left`. Returns whether the frame should go back to the interpreter, which then
/// moves it into better code.
pub fn on_compiled_loops(cx: &mut Cx, frame: CompiledFrame) -> bool {
    let method = frame.code.method();
    let interval = vm().options.flags.tier4_back_edge_threshold;
    set(&method.header.loops_left, interval);
    method.state().tiers.history().is_mature = true;
    let locks = frame.code.info.frames(frame.site).1[0].locks.len() as u16;
    let better = on_hot_loop(cx, method, OsrEntry { bci: frame.site.position.bci, locks });
    let leaves = better.is_some_and(|better| better.tier != frame.code.tier);
    if leaves {
        set(&method.header.loops_left, 0);
    }
    leaves
}

/// Compiled code has guessed wrong at `origin`. The next compilation does not guess there.
pub fn on_trap(code: &'static Installed, origin: Activation, reason: Reason) {
    stored::profile::Stored::of(origin.method);
    if !origin.method.state().tiers.has_trapped(origin.bci as u16, reason) {
        origin.method.state().tiers.record_trap(origin.bci as u16, reason);
        stored::profile::note_change();
    }
    let is_final = code.tier == Tier::Optimised as u8 && vm().options.mode == Mode::Mixed;
    let is_tolerated = is_final && code.traps.fetch_add(1, Ordering::Relaxed) < TOLERATED_TRAPS;
    let mut history = code.method().state().tiers.history();
    let was_entrant = !is_tolerated && history.withdraw(code);
    if was_entrant {
        let failure = (origin.method, origin.bci as u16, reason);
        history.failures.push(failure);
        let repeats = history.failures.iter().filter(|&&other| other == failure).count();
        if repeats >= MOST_REPEATS || history.failures.len() >= MOST_FAILURES {
            history.ceiling = Some(if code.tier == Tier::Optimised as u8 { Tier::Quick as u8 } else { 0 });
        }
        drop(history);
        stored::forget(code);
    }
    report::trapped(code, origin, reason, was_entrant);
}
