//! What is known of values at the current point: their own stamps, narrowed by the tests that dominate it.

use super::Builder;
use crate::ir::{BlockId, Stamp, Type, Value};
use crate::vm::ClassId;

/// For each value, a list of narrower stamps, newest first, each valid where its block dominates.
#[derive(Default)]
pub struct Refinements {
    /// One more than an index of `entries`, or 0.
    newest: Vec<u32>,
    entries: Vec<(BlockId, Stamp, u32)>,
}

impl Refinements {
    /// A value that is tested in very many places would otherwise make each look-up slow.
    const SEARCH_LIMIT: usize = 24;

    #[inline]
    fn of(&self, value: Value) -> impl Iterator<Item = &(BlockId, Stamp, u32)> {
        let entry = |link: u32| self.entries.get((link as usize).wrapping_sub(1));
        let first = self.newest.get(value.index()).and_then(|&link| entry(link));
        std::iter::successors(first, move |previous| entry(previous.2)).take(Self::SEARCH_LIMIT)
    }
}

impl Builder<'_, '_, '_> {
    #[inline]
    pub fn stamp(&self, value: Value) -> Stamp {
        self.refinements.of(value).find(|entry| self.reaches(entry.0)).map_or(self.graph[value].stamp, |entry| entry.1)
    }

    /// Sets the stamp of a node that was just added.
    pub fn stamped(&mut self, value: Value, stamp: Stamp) -> Value {
        if !self.graph[value].op.floats() {
            self.graph[value].stamp = stamp;
        }
        value
    }

    /// Notes what holds of `value` from here on.
    pub fn refine(&mut self, value: Value, more: Stamp) {
        let Some(block) = self.current.filter(|_| !self.graph[value].op.floats()) else { return };
        let old = self.stamp(value);
        let new = self.narrowed(old, more);
        if new != old {
            let Refinements { newest, entries } = &mut self.refinements;
            if newest.len() <= value.index() {
                newest.resize(self.graph.nodes.len() + 64, 0);
            }
            entries.push((block, new, newest[value.index()]));
            newest[value.index()] = entries.len() as u32;
        }
    }

    /// What is known if both stamps hold. Of two unrelated types, a class says more than an interface.
    pub fn narrowed(&mut self, old: Stamp, more: Stamp) -> Stamp {
        let keeps_class = match (old.class, more.class) {
            (_, None) => true,
            (None, _) => false,
            _ if old.exact || more.exact => old.exact,
            (Some(a), Some(b)) => {
                a == b || self.facts.is_subtype(a, b) || self.facts.is_interface(b) && !self.facts.is_subtype(b, a)
            }
        };
        let (low, high) = (old.low.max(more.low), old.high.min(more.high));
        let (low, high) = if low <= high { (low, high) } else { (old.low, old.high) };
        let typed = if keeps_class { old } else { more };
        Stamp { non_null: old.non_null || more.non_null, stable: old.stable, low, high, ..typed }
    }

    /// The stamp of null or an instance of `class`.
    pub fn instance_stamp(&mut self, class: ClassId) -> Stamp {
        Stamp { class: Some(class), exact: self.facts.class(class).is_final, ..Stamp::ANY }
    }

    /// The stamp of a value that is declared to have this class.
    pub fn declared_stamp(&mut self, class: Option<ClassId>) -> Stamp {
        class.filter(|&class| self.facts.is_verified_type(class)).map_or(Stamp::ANY, |class| self.instance_stamp(class))
    }

    /// What holds of a phi in `block`, given what holds of each argument on its own edge.
    pub(super) fn joined_stamp(&mut self, block: BlockId, values: &[Value]) -> Stamp {
        let ty = self.ty(values[0]);
        if !matches!(ty, Type::Int | Type::Ref) {
            return Stamp::ANY;
        }
        let (mut joined, mut non_null) = (None::<Stamp>, true);
        for (index, &value) in values.iter().enumerate() {
            let pred = self.graph[block].preds[index];
            let refined = self.refinements.of(value).find(|entry| self.dominators.dominates(entry.0, pred));
            let stamp = refined.map_or(self.graph[value].stamp, |entry| entry.1);
            non_null &= stamp.non_null;
            if ty == Type::Ref && self.graph.bits(value).is_some() {
                continue;
            }
            let so_far = joined.unwrap_or(stamp);
            let class = so_far.class.zip(stamp.class).and_then(|(a, b)| match () {
                () if a == b || self.facts.is_subtype(b, a) => Some(a),
                () => self.facts.is_subtype(a, b).then_some(b),
            });
            let exact = so_far.exact && stamp.exact && so_far.class == stamp.class;
            joined =
                Some(Stamp { class, exact, ..Stamp::range(so_far.low.min(stamp.low), so_far.high.max(stamp.high)) });
        }
        Stamp { non_null, ..joined.unwrap_or(Stamp::ANY) }
    }
}
