//! Why each compilation of this run was needed, although there is a cache.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dewar_compiler::Tier;
use dewar_layout::MetaOffset;
use dewar_runtime::{Class, Meta, Method};
use parking_lot::Mutex;

const EXAMPLES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Off,
    New,
    Profiling,
    Improved,
    WrongGuess,
    Changed,
    Uninitialised,
    Unloaded,
    OtherFact,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::Off => "This run's flags steer the compiler, so it uses no stored code.",
            Self::New => "No code was stored: the class is new or changed, or the method was not hot before.",
            Self::Profiling => "The method has yet to show what it does, so it got code that gathers a profile.",
            Self::Improved => "The stored code was of a lower tier, and the method has now earned better.",
            Self::WrongGuess => "Earlier code made a guess that failed in this run.",
            Self::Changed => "The stored code uses a class that has changed.",
            Self::Uninitialised => "The stored code needs a class that was not initialised yet.",
            Self::Unloaded => "The stored code needs a class that was not loaded or linked yet.",
            Self::OtherFact => "The stored code relies on a constant, a layout or a hierarchy that is different now.",
        }
    }
}

#[derive(Clone)]
pub struct Example {
    pub text: String,
    /// Whether it names a class that the cache must not.
    pub is_secret: bool,
    time: Duration,
}

#[derive(Clone, Default)]
pub struct Tally {
    pub count: u64,
    pub time: Duration,
    pub costliest: Vec<Example>,
}

/// Why stored code was last turned down for each method, and the changed class's name and whether that is secret. A dead
/// method's entry may fall to a new one, which costs a wrong reason.
type Refusals = BTreeMap<MetaOffset, (Reason, Option<(String, bool)>)>;

static REFUSALS: Mutex<Refusals> = Mutex::new(BTreeMap::new());
static TALLIES: Mutex<BTreeMap<Reason, Tally>> = Mutex::new(BTreeMap::new());

pub(super) fn refused(method: &'static Method, reason: Reason, class: Option<&Class>) {
    let class = class.map(|class| (class.to_string(), class.is_secret()));
    REFUSALS.lock().insert(Meta::of(method).offset(), (reason, class));
}

pub(crate) fn compiled(method: &'static Method, tier: Tier, time: Duration) {
    let refusal = REFUSALS.lock().get(&Meta::of(method).offset()).cloned();
    let (reason, class) = {
        let history = method.state().tiers.history();
        match refusal {
            _ if !super::is_enabled() => (Reason::Off, None),
            _ if !history.failures.is_empty() => (Reason::WrongGuess, None),
            Some(refusal) => refusal,
            None if history.code.iter().any(|code| code.id == 0 && code.tier < tier as u8) => (Reason::Improved, None),
            None if matches!(tier, Tier::Quick | Tier::Optimised) => (Reason::New, None),
            None => (Reason::Profiling, None),
        }
    };
    let mut tallies = TALLIES.lock();
    let tally = tallies.entry(reason).or_default();
    (tally.count, tally.time) = (tally.count + 1, tally.time + time);
    let rank = tally.costliest.partition_point(|example| example.time >= time);
    if rank < EXAMPLES {
        let (cause, is_secret) =
            class.map(|(name, is_secret)| (format!(", because of {name}"), is_secret)).unwrap_or_default();
        let text = format!("{}.{}{cause}", method.class(), dewar_classfile::mutf8::to_str(method.name()));
        if tally.costliest.iter().all(|example| example.text != text) {
            tally.costliest.insert(rank, Example { text, is_secret: is_secret || method.class().is_secret(), time });
            tally.costliest.truncate(EXAMPLES);
        }
    }
}

/// How many compilations have come from the cache.
pub fn installed() -> u64 {
    super::INSTALLED.load(Relaxed).into()
}

/// The costliest reason first.
pub fn tallies() -> Vec<(Reason, Tally)> {
    let mut all: Vec<_> = TALLIES.lock().clone().into_iter().collect();
    all.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.time));
    all
}
