//! Compiled code and profiles that outlast the process.
//!
//! Finished code is stored with the facts that it was compiled from. A later run asks the same questions of its own VM,
//! which both checks the code and binds its classes, methods and objects. Early in a run some facts are not true yet, so
//! each entry point keeps a few versions, and a method that is kept waiting looks again as it gets hotter.

mod binding;
mod hasten;
mod names;
pub mod profile;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use borsh::{BorshDeserialize, BorshSerialize};
use dewar_compiler::{Compilation, OsrEntry, Request, Tier};
use dewar_options::{Flags, Mode};
use dewar_runtime::{Cx, Method, log, vm};
use dewar_store::{Key, Store};

use self::binding::{Obstacle, Plan};
use super::oracle::Oracle;
use super::queue::detect_cpu;

/// How many versions an entry point keeps.
const MOST_VERSIONS: usize = 3;

/// The store, and what all keys of code depend on beside their method; `None` if this run keeps no code.
static SHELF: LazyLock<Option<(&'static Store, Key)>> = LazyLock::new(|| {
    let (options, flags) = (&vm().options, &vm().options.flags);
    let store = dewar_cache::store().filter(|_| options.mode == Mode::Mixed && !is_experiment(flags))?;
    dewar_cache::before_each_save(before_save);
    // A run with other flags for the compiler neither gets this code nor spoils it.
    let settings =
        format!("{:?}", (detect_cpu(), flags.tiered_stop_at_level.min(4), flags.omit_stack_trace_in_fast_throw));
    Some((store, Key::of("code settings", &[settings.as_bytes()])))
});

/// Flags that steer or watch the compiler ask for it to run.
fn is_experiment(flags: &Flags) -> bool {
    let steering =
        ["SkipPasses", "CompileOnlyMethods", "CompileLimit", "CompileCommand", "PrintIR", "PrintCode", "PrintInlining"];
    steering.iter().any(|name| flags.is_given(name))
}

static INSTALLED: AtomicU32 = AtomicU32::new(0);
static STORED: AtomicU32 = AtomicU32::new(0);

pub fn is_enabled() -> bool {
    SHELF.is_some()
}

/// The versions of one entry point, each an encoded [`Plan`], in the order in which they are tried.
#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Versions(Vec<Version>);

#[derive(BorshSerialize, BorshDeserialize)]
struct Version {
    /// How many facts it takes from the program's state. More of them make better code that is ready later.
    knowledge: u32,
    plan: Vec<u8>,
}

fn entry_number(osr: Option<OsrEntry>) -> u32 {
    osr.map_or(u32::MAX, |osr| u32::from(osr.bci) << 16 | u32::from(osr.locks))
}

fn key(settings: Key, method: &'static Method, osr: Option<OsrEntry>) -> Key {
    let place = u64::from(method.index()) << 32 | u64::from(entry_number(osr));
    Key::of("code", &[settings.bytes(), &method.class().digest(), &place.to_le_bytes()])
}

fn versions(store: &Store, key: Key) -> Versions {
    store.get(key).and_then(|bytes| borsh::from_slice(bytes).ok()).unwrap_or_default()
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

/// Stores a compilation that has not been relocated. It replaces the versions that have failed in this run.
pub fn keep(oracle: &Oracle, request: Request, compilation: &Compilation) {
    let is_final = matches!(request.tier, Tier::Quick | Tier::Optimised);
    let Some((store, settings)) = SHELF.filter(|(store, _)| is_final && store.is_writable()) else { return };
    let (method, plan) = (oracle.methods.items[0], Plan::new(oracle, request.tier, compilation));
    let key = key(settings, method, request.osr);
    let old =
        versions(store, key).0.into_iter().enumerate().filter(|&(number, _)| !is_spent(method, request.osr, number));
    let new = Version { knowledge: plan.knowledge(), plan: borsh::to_vec(&plan).expect("a vector takes it") };
    let mut all: Vec<_> = [new].into_iter().chain(old.map(|(_, version)| version)).take(MOST_VERSIONS).collect();
    all.sort_by_key(|version| std::cmp::Reverse(version.knowledge));
    store.put(key, borsh::to_vec(&Versions(all)).expect("a vector takes it"));
    STORED.fetch_add(1, Relaxed);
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
    let Some((store, settings)) = *SHELF else { return Outcome::None };
    let mut outcome = Outcome::None;
    for (number, version) in versions(store, key(settings, method, osr)).0.into_iter().enumerate() {
        let Some(plan) = borsh::from_slice::<Plan>(&version.plan).ok().filter(|_| !is_spent(method, osr, number))
        else {
            continue;
        };
        match plan.install(cx, method, osr, || spend(method, osr, number)) {
            Ok(()) => {
                INSTALLED.fetch_add(1, Relaxed);
                return Outcome::Installed;
            }
            Err(obstacle) => {
                log::CACHE_CODE.write(format_args!("{method}, version {number}: {obstacle}"));
                if let Obstacle::NotYet(_) = obstacle {
                    outcome = Outcome::Waiting;
                } else {
                    spend(method, osr, number);
                }
            }
        }
    }
    outcome
}

fn before_save(cx: &mut Cx, is_last: bool) {
    profile::save_all(cx);
    if is_last {
        let (installed, stored) = (INSTALLED.load(Relaxed), STORED.load(Relaxed));
        log::CACHE
            .write(format_args!("{installed} compilations were installed from the cache, and {stored} were added"));
    }
}
