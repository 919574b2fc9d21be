//! The compiled code that a method has, and what has happened to it so far.

use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use dewar_layout::code_info::Reason;
use dewar_layout::method::{EntryKind, INTERPRETER_ENTRY};
use parking_lot::{Mutex, MutexGuard};

use super::Installed;
use crate::Method;

/// How many calls a method waits, after it has lost code for the first time, before it is compiled again. Meanwhile it
/// resolves the constants, or gathers the profile, that the code lacked.
const FIRST_DELAY: i32 = 16;

#[derive(Default)]
pub struct Tiers {
    /// The method's profile (a `MetaOffset`), once some code counts in it.
    pub profile: AtomicI32,
    /// A bit for each [`Reason`] in `History::traps`.
    reasons: AtomicU32,
    /// The profile that earlier runs have left, once it has been looked for.
    pub stored_profile: std::sync::OnceLock<Option<&'static [u8]>>,
    history: Mutex<History>,
}

#[derive(Default)]
pub struct History {
    /// The code that may be entered, for calls and for loops. The highest tier is used.
    pub code: Vec<&'static Installed>,
    /// The compilations that are under way: tier, and entry for on-stack replacement.
    pub pending: Vec<(u8, Option<u16>)>,
    /// The highest tier that has not been given up.
    pub ceiling: Option<u8>,
    /// Whether the method's counters have been started in this process.
    pub is_counting: bool,
    /// When, in seconds, the calls that are now being counted began.
    pub counted_since: u32,
    /// Whether the profile has seen enough since the last deoptimisation.
    pub is_mature: bool,
    /// `calls_left` when `loops_left` last ran out. If it is the same the next time, one call is doing all the looping.
    pub calls_seen: Option<i32>,
    /// The traps for which this method's code was withdrawn: the method, instruction and reason.
    pub failures: Vec<(&'static Method, u16, Reason)>,
    /// How often it has looked for stored code while it was interpreted.
    pub looks: u8,
    /// The stored versions of its entry points that this process has had, or cannot have.
    pub spent_versions: Vec<(u32, u8)>,
    /// Whether this run profiles it again, and so takes no stored code and gives little weight to stored counts.
    pub is_refreshed: bool,
    /// A sum of its counters, and the number of traps, when they were last stored.
    pub saved_counts: u32,
    pub saved_traps: usize,
    withdrawals: u32,
    /// Where any code has given up in this method.
    traps: Vec<(u16, Reason)>,
}

impl History {
    pub fn best(&self, osr: Option<(u16, u16)>) -> Option<&'static Installed> {
        self.code.iter().copied().filter(|code| code.osr == osr).max_by_key(|code| code.tier)
    }

    /// Sends calls to the best code. Either order of the two stores is safe for a caller that sees just one of them.
    fn publish(&self, method: &'static Method) {
        if method.is_superseded() {
            return;
        }
        let interpreted = if method.uses_monitors() { EntryKind::Locking } else { EntryKind::Bytecode };
        let (entry, kind) =
            self.best(None).map_or((INTERPRETER_ENTRY, interpreted), |code| (code.start, EntryKind::Compiled));
        method.header.entry.store(entry, Ordering::Release);
        method.declared().header.entry.store(entry, Ordering::Release);
        method.header.kind.store(kind as u8, Ordering::Release);
    }

    pub fn add(&mut self, code: &'static Installed) {
        self.code.push(code);
        self.publish(code.method());
    }

    /// Stops the code from being entered, through no fault of its own: the method earns new code as it earned this.
    pub fn evict(&mut self, code: &'static Installed) {
        if self.code.contains(&code) {
            self.code.retain(|&other| other != code);
            self.is_counting = false;
            code.method().header.calls_left.store(0, Ordering::Relaxed);
            code.method().header.loops_left.store(0, Ordering::Relaxed);
            self.publish(code.method());
        }
    }

    /// Stops the code from being entered. Returns whether it could be until now.
    pub fn withdraw(&mut self, code: &'static Installed) -> bool {
        let Some(index) = self.code.iter().position(|&other| other == code) else { return false };
        self.code.swap_remove(index);
        let header = &code.method().header;
        // Profiling code that takes over needs longer to see anything new than the interpreter needs to resolve it.
        let delay = (FIRST_DELAY << (self.withdrawals / 2).min(8)) * if self.best(None).is_some() { 64 } else { 1 };
        header.calls_left.store(delay, Ordering::Relaxed);
        header.loops_left.store(delay.saturating_mul(8), Ordering::Relaxed);
        (self.withdrawals, self.is_mature, self.calls_seen) = (self.withdrawals + 1, false, None);
        self.publish(code.method());
        true
    }
}

impl Drop for Tiers {
    fn drop(&mut self) {
        if *self.profile.get_mut() != 0 {
            super::space::free_profile(dewar_layout::MetaOffset(*self.profile.get_mut()));
        }
    }
}

impl Tiers {
    /// The lock is never held across a safepoint.
    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock()
    }

    pub fn record_trap(&self, bci: u16, reason: Reason) {
        let traps = &mut self.history().traps;
        traps.extend((!traps.contains(&(bci, reason))).then_some((bci, reason)));
        self.reasons.fetch_or(1 << reason as u8, Ordering::Relaxed);
    }

    pub fn has_traps(&self, reason: Reason) -> bool {
        self.reasons.load(Ordering::Relaxed) & 1 << reason as u8 != 0
    }

    pub fn has_any_traps(&self) -> bool {
        self.reasons.load(Ordering::Relaxed) != 0
    }

    pub fn traps(&self) -> Vec<(u16, Reason)> {
        self.history().traps.clone()
    }

    pub fn has_trapped(&self, bci: u16, reason: Reason) -> bool {
        self.history().traps.contains(&(bci, reason))
    }
}
