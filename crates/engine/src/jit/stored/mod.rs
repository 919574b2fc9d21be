//! Compiled code and profiles that outlast the process.
//!
//! Finished code is stored with the facts that it was compiled from. A later run asks the same questions of its own VM,
//! which both checks the code and binds its classes, methods and objects. Early in a run some facts are not true yet, so
//! each entry point keeps a few versions, and a method that is kept waiting looks again as it gets hotter.

pub mod account;
mod binding;
mod finish;
mod hasten;
mod names;
pub mod profile;
mod refresh;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use dewar_compiler::{Compilation, Machine, OsrEntry, Request, Tier};
use dewar_options::{Flags, Mode};
use dewar_runtime::code::Installed;
use dewar_runtime::{Cx, Method, agents, log, vm};
use dewar_store::{Key, Store};

use parking_lot::Mutex;

use self::binding::{Obstacle, Plan, Summary};
use self::names::fingerprint;
use super::oracle::Oracle;
use super::queue::this_machine;

/// How many versions an entry point keeps.
const MOST_VERSIONS: usize = 3;

/// The store, and what all keys of code depend on beside their method; `None` if this run keeps no code.
static SHELF: LazyLock<Option<(&'static Store, Key)>> = LazyLock::new(|| {
    let (options, flags) = (&vm().options, &vm().options.flags);
    let store = dewar_cache::store().filter(|_| options.mode == Mode::Mixed && !is_experiment(flags))?;
    dewar_cache::before_each_save(before_save);
    // A run with other flags for the compiler neither gets this code nor spoils it. Little code has AVX-512, and says so itself.
    let machine = Machine { avx512: false, ..this_machine() };
    let settings = format!(
        "{:?}",
        (
            machine,
            flags.tiered_stop_at_level.min(4),
            flags.omit_stack_trace_in_fast_throw,
            flags.verify_stored_code,
            agents::is_debuggable()
        )
    );
    Some((store, Key::of("code settings", &[settings.as_bytes()])))
});

/// Flags that steer or watch the compiler ask for it to run.
fn is_experiment(flags: &Flags) -> bool {
    let steering = ["SkipPasses", "CompileLimit", "PrintIR", "PrintCode", "PrintInlining"];
    let filters =
        [&flags.compile_only_methods, &flags.exclude_methods, &flags.dont_inline_methods, &flags.inline_methods];
    steering.iter().any(|name| flags.is_given(name)) || filters.iter().any(|filter| !filter.is_empty())
}

static INSTALLED: AtomicU32 = AtomicU32::new(0);
static STORED: AtomicU32 = AtomicU32::new(0);

pub fn is_enabled() -> bool {
    SHELF.is_some()
}

/// The methods whose installed code knows less than a stored version that was not ready, with how much it knows.
static OUTCLASSED: Mutex<Vec<(&'static Method, u32)>> = Mutex::new(Vec::new());

/// Whether other programs use the method in ways of their own, so that their profiles would mislead.
fn serves_many(method: &Method) -> bool {
    method.class().loader().is_boot()
}

fn entry_number(osr: Option<OsrEntry>) -> u32 {
    osr.map_or(u32::MAX, |osr| u32::from(osr.bci) << 16 | u32::from(osr.locks))
}

fn key(settings: Key, method: &'static Method, osr: Option<OsrEntry>) -> Key {
    let place = u64::from(method.index()) << 32 | u64::from(entry_number(osr));
    Key::of_public("code", &[settings.bytes(), &fingerprint(method.version()), &place.to_le_bytes()])
}

/// An entry is the versions of one entry point, in the order in which they are tried, each after its length.
fn plans(entry: Option<&[u8]>) -> impl Iterator<Item = (Plan<'_>, Summary)> {
    let mut rest = entry.unwrap_or_default();
    std::iter::from_fn(move || {
        let length = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?);
        let plan = Plan(rest.split_off(..length as usize)?);
        Some((plan, plan.summary()?))
    })
}

/// The versions in an entry of code, as far as they can be read without a VM.
pub fn decode_code(entry: &[u8]) -> impl Iterator<Item = dewar_compiler::MachineCode> {
    plans(Some(entry)).filter_map(|(plan, _)| plan.code())
}

fn own_entry<'a>(store: &'a Store, method: &Method, key: Key) -> Option<&'a [u8]> {
    if serves_many(method) { store.get_own(key) } else { store.get(key) }
}

/// Whether this process has had the version, or found that it never can.
fn is_spent(method: &Method, osr: Option<OsrEntry>, version: usize) -> bool {
    method.state().tiers.history().spent_versions.contains(&(entry_number(osr), version as u8))
}

/// Gives false if another thread was first.
fn spend(method: &Method, osr: Option<OsrEntry>, version: usize) -> bool {
    let (spent, entry) = (&mut method.state().tiers.history().spent_versions, (entry_number(osr), version as u8));
    let is_first = !spent.contains(&entry);
    spent.extend(is_first.then_some(entry));
    is_first
}

fn note_outclassed(method: &'static Method, osr: Option<OsrEntry>, knowledge: u32) {
    if osr.is_none() && !method.class().owner().is_mortal() {
        OUTCLASSED.lock().push((method, knowledge));
        dewar_cache::save_soon();
    }
}

/// Stores an entry point's versions: `new`, and the old ones that have not failed in this run.
fn revise(method: &'static Method, osr: Option<OsrEntry>, new: impl FnOnce() -> Option<Vec<u8>>) {
    let Some((store, settings)) = SHELF.filter(|(store, _)| store.is_writable()) else { return };
    let (key, new) = (key(settings, method, osr), new());
    let new = new.as_deref().and_then(|new| Some((Plan(new), Plan(new).summary()?.knowledge)));
    let old = plans(own_entry(store, method, key)).enumerate().filter(|&(number, _)| !is_spent(method, osr, number));
    let old = old
        .filter(|(_, (_, summary))| summary.tier != Tier::Profiled)
        .map(|(_, (plan, summary))| (plan, summary.knowledge));
    let mut all: Vec<_> = new.into_iter().chain(old).take(MOST_VERSIONS).collect();
    all.sort_by_key(|version| std::cmp::Reverse(version.1));
    if let Some((_, knowledge)) = new.filter(|new| new.1 < all[0].1) {
        note_outclassed(method, osr, knowledge);
    }
    store.put(
        key,
        all.iter().flat_map(|(Plan(plan), _)| [&(plan.len() as u32).to_le_bytes()[..], plan].concat()).collect(),
    );
}

/// Stores a compilation that has not been relocated.
pub fn keep(oracle: &Oracle, request: Request, compilation: &Compilation) {
    let method = oracle.methods.items[0];
    // Profiling code is bulky and soon replaced. It is kept only where a run has ended before it had counted enough.
    let is_too_late = || {
        vm().options.flags.compile_linked_classes || profile::Stored::of(method).is_some() && !profile::is_ripe(method)
    };
    if matches!(request.tier, Tier::Quick | Tier::Optimised) || request.tier == Tier::Profiled && is_too_late() {
        revise(method, request.osr, || {
            STORED.fetch_add(1, Relaxed);
            Some(binding::encode(oracle, request.tier, compilation))
        });
    }
}

/// The code has guessed wrong too often for a later run to want it.
pub fn forget(code: &Installed) {
    if [Tier::Quick as u8, Tier::Optimised as u8].contains(&code.tier) {
        revise(code.method(), code.osr.map(|(bci, locks)| OsrEntry { bci, locks }), || None);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Installed,
    /// There is code whose facts are not all true yet.
    Waiting,
    None,
}

/// Installs the first stored version of an entry point whose facts hold.
pub fn install(cx: &mut Cx, method: &'static Method, osr: Option<OsrEntry>) -> Outcome {
    install_knowing(cx, method, osr, 0)
}

fn install_knowing(cx: &mut Cx, method: &'static Method, osr: Option<OsrEntry>, least: u32) -> Outcome {
    let Some((store, settings)) = SHELF.filter(|_| !method.state().tiers.history().is_refreshed) else {
        return Outcome::None;
    };
    let (key, mut outcome) = (key(settings, method, osr), Outcome::None);
    let own = own_entry(store, method, key);
    // A new program borrows the JDK's code from others. It makes its own in its next run.
    let entry = own.or_else(|| serves_many(method).then(|| store.get_foreign(key))?);
    for (number, (plan, summary)) in plans(entry).enumerate() {
        let is_obsolete =
            summary.tier == Tier::Profiled && vm().options.flags.tiered_stop_at_level >= 4 && profile::is_ripe(method);
        if summary.knowledge < least
            || is_obsolete
            || summary.uses_avx512 && !this_machine().avx512
            || own.is_none() && !summary.is_generic
            || is_spent(method, osr, number)
        {
            continue;
        }
        match plan.install(cx, method, osr, || spend(method, osr, number)) {
            Ok(()) => {
                INSTALLED.fetch_add(1, Relaxed);
                // A program that only prints a line is spared the thread.
                if !summary.is_generic {
                    refresh::start();
                }
                if outcome == Outcome::Waiting {
                    note_outclassed(method, osr, summary.knowledge);
                }
                return Outcome::Installed;
            }
            Err(obstacle) => {
                log::CACHE_CODE.write(format_args!("{method}, version {number}: {obstacle}"));
                // A class that differs may be one that an agent is yet to redefine.
                if matches!(obstacle, Obstacle::NotYet(_))
                    || matches!(obstacle, Obstacle::Changed(_)) && agents::have_transformed()
                {
                    outcome = Outcome::Waiting;
                } else {
                    spend(method, osr, number);
                }
            }
        }
    }
    outcome
}

fn before_save(cx: &mut Cx, deadline: Option<Instant>) {
    if deadline.is_some() && vm().options.flags.finish_compiling && vm().options.flags.tiered_stop_at_level >= 4 {
        finish::finish_compiling(cx);
    }
    profile::save_all(cx, deadline);
    if deadline.is_none() {
        let mut outclassed = std::mem::take(&mut *OUTCLASSED.lock());
        outclassed.retain(|&(method, knowledge)| install_knowing(cx, method, None, knowledge + 1) == Outcome::Waiting);
        OUTCLASSED.lock().extend(outclassed);
    } else {
        let (installed, stored) = (INSTALLED.load(Relaxed), STORED.load(Relaxed));
        log::CACHE
            .write(format_args!("{installed} compilations were installed from the cache, and {stored} were added"));
    }
}
