//! Checks and guesses: guards while a site has never failed, and real code once it has.

use dewar_layout::code_info::Reason;
use dewar_layout::linkage::Helper;

use super::Parser;
use crate::build::{Condition, Decision};
use crate::ir::{Op, Symbol, Test, Type, Value};
use crate::vm::SeenTypes;

/// The probability of a check that has been seen to fail, but presumably seldom does.
pub const ALMOST_ALWAYS: f32 = 0.999;

/// A site that ran less often than this says too little to bet on.
pub const ENOUGH_SAMPLES: u32 = 20;

impl SeenTypes {
    /// How many objects were seen.
    pub(super) fn total(&self) -> u32 {
        self.classes.iter().flatten().fold(self.others, |sum, row| sum.saturating_add(row.1))
    }
}

impl Parser<'_, '_, '_> {
    pub(super) fn has_trapped(&mut self, reason: Reason) -> bool {
        self.b.facts.trapped(self.frame.method, self.frame.bci as u16, reason)
    }

    pub(super) fn trap(&mut self, reason: Reason) {
        self.guard_decided(Decision::Never, reason);
    }

    pub(super) fn guard(&mut self, condition: Condition, reason: Reason) {
        let decision = self.b.decide(condition);
        self.guard_decided(decision, reason);
    }

    fn guard_decided(&mut self, decision: Decision, reason: Reason) {
        if decision != Decision::Always && self.b.is_alive() {
            let state = self.checkpoint();
            self.b.origin = self.frame.position();
            self.b.guard(decision, reason, state);
        }
    }

    /// Guards the condition unless that has failed here before. Returns whether it now holds.
    fn try_guard(&mut self, condition: Condition, reason: Reason) -> bool {
        let decision = self.b.decide(condition);
        let may_guard = decision == Decision::Always || !self.has_trapped(reason);
        if may_guard {
            self.guard_decided(decision, reason);
        }
        may_guard
    }

    /// Unless the condition holds, `helper` throws.
    pub(super) fn check(&mut self, condition: Condition, reason: Reason, helper: Helper, args: &[Value]) {
        if !self.try_guard(condition, reason) {
            let [passed, failed] = self.b.branch(condition, ALMOST_ALWAYS);
            self.b.merge(failed);
            self.call_helper(helper, Type::Void, args);
            self.trap(Reason::Unreached);
            self.b.merge(passed);
        }
    }

    pub(super) fn check_null(&mut self, object: Value) {
        if !self.b.stamp(object).non_null {
            let is_null = self.b.is_zero(object);
            self.check(!is_null, Reason::Null, Helper::ThrowNull, &[]);
        }
    }

    /// In an intrinsic, before any side effect: leaves the call to the real method unless the condition holds.
    pub fn require(&mut self, condition: Condition) {
        if !self.try_guard(condition, Reason::Intrinsic) {
            self.prefer(condition);
        }
    }

    /// As [`Self::require`], for a condition that often fails.
    pub fn prefer(&mut self, condition: Condition) {
        let [passed, failed] = self.b.branch(condition, 0.99);
        self.declined.extend(failed);
        self.b.merge(passed);
    }

    pub fn require_object(&mut self, object: Value) {
        let is_null = self.b.is_zero(object);
        self.require(!is_null);
    }

    /// The offset of the current instruction's counters in the method's profile.
    pub(super) fn site(&self) -> Option<u32> {
        self.frame.outline.profile.offset(self.frame.bci)
    }

    pub(super) fn count(&mut self, offset: u32) {
        if self.is_profiling() {
            let profile = self.b.symbol(Symbol::Profile(self.frame.method));
            self.b.effect(Op::Count(offset), &[profile]);
        }
    }

    /// Profiles the class of `object` at this instruction, or, when optimising, returns what was seen.
    pub(super) fn observe(&mut self, object: Value) -> SeenTypes {
        match self.site() {
            Some(offset) if self.is_optimising() => return self.b.facts.types(self.frame.method, offset),
            Some(offset) if self.is_profiling() => {
                let profile = self.b.symbol(Symbol::Profile(self.frame.method));
                self.b.effect(Op::ProfileType(offset), &[profile, object]);
            }
            _ => {}
        }
        SeenTypes::default()
    }

    /// Bets that `object` is not null, and of one class, if it always was here.
    pub(super) fn speculate_on_type(&mut self, object: Value) {
        let seen = self.observe(object);
        if seen.total() < ENOUGH_SAMPLES {
            return;
        }
        let is_null = self.b.is_zero(object);
        if seen.nulls == 0 && self.b.decide(is_null) != Decision::Always {
            self.try_guard(!is_null, Reason::UnseenNull);
        }
        if let Some((only, _)) = seen.classes[0].filter(|row| row.1 == seen.total() && self.b.stamp(object).non_null) {
            let is_only = Test::Eq.of(self.b.class_of(object), self.b.class(only));
            if self.b.decide(is_only) != Decision::Never {
                self.try_guard(is_only, Reason::UnseenClass);
            }
        }
    }
}
