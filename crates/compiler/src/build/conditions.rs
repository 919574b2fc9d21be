//! Conditions: their simplest form, whether they are already known, and what follows when they hold.

use super::Builder;
use crate::ir::{Access, Binary, Cond, Op, Stamp, Test, Type, Unary, Value};
use crate::vm::ClassId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub cond: Cond,
    pub a: Value,
    pub b: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Always,
    Never,
    Open(Condition),
}

impl Test {
    pub fn of(self, a: Value, b: Value) -> Condition {
        Condition { cond: Cond { test: self, negated: false }, a, b }
    }
}

impl Condition {
    fn negated_if(self, negate: bool) -> Self {
        if negate { !self } else { self }
    }
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self { cond: !self.cond, ..self }
    }
}

impl Builder<'_, '_, '_> {
    pub fn is_zero(&mut self, value: Value) -> Condition {
        Test::Eq.of(value, self.constant(self.ty(value), 0))
    }

    pub fn is_negative(&mut self, value: Value) -> Condition {
        Test::Lt.of(value, self.constant(self.ty(value), 0))
    }

    pub fn decide(&mut self, mut condition: Condition) -> Decision {
        while let Some(simpler) = self.rewritten(condition.cond.test, condition.a, condition.b) {
            condition = simpler.negated_if(condition.cond.negated);
        }
        match self.truth(condition.cond.test, condition.a, condition.b) {
            Some(truth) if truth != condition.cond.negated => Decision::Always,
            Some(_) => Decision::Never,
            None => Decision::Open(condition),
        }
    }

    /// 1 if the condition holds, else 0.
    pub fn flag(&mut self, condition: Condition) -> Value {
        let (one, zero) = (self.int(1), self.int(0));
        self.select(condition, one, zero)
    }

    pub fn select(&mut self, condition: Condition, if_true: Value, if_false: Value) -> Value {
        match self.decide(condition) {
            Decision::Open(Condition { cond, a, b }) if if_true != if_false => {
                let (x, y) = (self.stamp(if_true), self.stamp(if_false));
                let stamp =
                    Stamp { non_null: x.non_null && y.non_null, ..Stamp::range(x.low.min(y.low), x.high.max(y.high)) };
                self.numbered(Op::Select(cond), self.ty(if_true), &[a, b, if_true, if_false], stamp)
            }
            Decision::Never => if_false,
            _ => if_true,
        }
    }

    /// An equivalent relation that is nearer the canonical form.
    fn rewritten(&mut self, test: Test, a: Value, b: Value) -> Option<Condition> {
        let rank = |value: Value| (self.graph[value].op.floats(), value);
        match (test, self.ty(a)) {
            (Test::Eq, _) if rank(a) > rank(b) => Some(test.of(b, a)),
            (Test::Le, Type::Int | Type::Long) => Some(!Test::Lt.of(b, a)),
            (Test::Eq | Test::Lt | Test::Below, Type::Int) => self.looked_through(test, a, b),
            (Test::Eq, Type::Ref) if self.graph.loaded_from(a, Access::ROOT).is_some() => {
                Some(test.of(self.class_behind(a)?, self.class_behind(b)?))
            }
            (Test::Eq | Test::Lt, Type::Long) => Some(test.of(self.as_int(a)?, self.as_int(b)?)),
            (Test::NullOrInstance, _) if self.stamp(a).non_null => Some(Test::Instance.of(a, b)),
            (Test::Instance, _) if self.stamp(a).non_null => Some(Test::Subtype.of(self.class_of(a), b)),
            (Test::Subtype, _) => {
                let is_final = self.facts.class(self.graph.class_constant(b)?).is_final;
                is_final.then(|| Test::Eq.of(a, b))
            }
            _ => None,
        }
    }

    /// The `int` that a `long` was widened from.
    pub fn as_int(&mut self, long: Value) -> Option<Value> {
        match self.graph[long].op {
            Op::Const(bits) => Some(self.int(bits.try_into().ok()?)),
            Op::Unary(Unary::Convert) => Some(self.graph.arg(long, 0)).filter(|&arg| self.ty(arg) == Type::Int),
            _ => None,
        }
    }

    /// Relates the operands of a comparison or selection, whose result is compared with a constant.
    fn looked_through(&mut self, test: Test, a: Value, b: Value) -> Option<Condition> {
        let (inner, constant) = match (self.graph.bits(a), self.graph.bits(b)) {
            (None, Some(bits)) => (a, bits),
            (Some(bits), None) => (b, bits),
            _ => return None,
        };
        let holds = |value: i64| {
            if inner == a { integers(test, value, constant) } else { integers(test, constant, value) }
        };
        match (self.graph[inner].op, self.graph.args(inner)) {
            (Op::Select(cond), &[a, b, if_true, if_false]) => {
                let (if_true, if_false) = (holds(self.graph.bits(if_true)?), holds(self.graph.bits(if_false)?));
                (if_true != if_false).then(|| Condition { cond, a, b }.negated_if(if_false))
            }
            (Op::Compare(unordered), &[x, y]) => {
                // A floating-point relation is false for NaN, so negate the one that must hold for it.
                let negate = holds(unordered.into());
                let relation = match [-1, 0, 1].map(|outcome| holds(outcome) != negate) {
                    [true, false, false] => Test::Lt.of(x, y),
                    [true, true, false] => Test::Le.of(x, y),
                    [false, true, false] => Test::Eq.of(x, y),
                    [false, true, true] => Test::Le.of(y, x),
                    [false, false, true] => Test::Lt.of(y, x),
                    [true, false, true] if !self.ty(x).is_float() => !Test::Eq.of(x, y),
                    _ => return None,
                };
                Some(relation.negated_if(negate))
            }
            (Op::Binary(Binary::Sub | Binary::Xor), &[x, y]) if test == Test::Eq && constant == 0 => {
                Some(test.of(x, y))
            }
            _ => None,
        }
    }

    fn recorded(&self, test: Test, a: Value, b: Value) -> Option<bool> {
        self.relations.get(&(test, a, b)).filter(|known| self.reaches(known.0)).map(|known| known.1)
    }

    fn truth(&mut self, test: Test, a: Value, b: Value) -> Option<bool> {
        let by_type = match (self.ty(a), self.graph.bits(a).zip(self.graph.bits(b))) {
            (Type::Float, Some((x, y))) => Some(floats(test, f32::from_bits(x as u32), f32::from_bits(y as u32))),
            (Type::Double, Some((x, y))) => Some(floats(test, f64::from_bits(x as u64), f64::from_bits(y as u64))),
            (Type::Float | Type::Double, None) => None,
            _ if a == b => Some(matches!(test, Test::Eq | Test::Subtype)),
            (Type::Int | Type::Long, Some((x, y))) => Some(integers(test, x, y)),
            (Type::Int, None) => self.truth_of_ints(test, a, b),
            (Type::Ref, _) => self.truth_of_references(test, a, b),
            (Type::Meta, _) => self.truth_of_classes(test, a, b),
            _ => None,
        };
        by_type.or_else(|| self.recorded(test, a, b))
    }

    fn truth_of_ints(&self, test: Test, a: Value, b: Value) -> Option<bool> {
        let (x, y) = (self.stamp(a), self.stamp(b));
        match test {
            Test::Eq if x.high < y.low || y.high < x.low => Some(false),
            Test::Eq => (x.low == x.high && y.low == y.high).then_some(true),
            Test::Below if x.low < 0 || y.low < 0 => None,
            _ if x.high < y.low => Some(true),
            _ if x.low >= y.high => Some(false),
            _ if self.is_below_by_form(a, b, y) => Some(true),
            Test::Below => self.recorded(Test::Lt, a, b),
            _ => (y.low >= 0 && self.recorded(Test::Below, a, b) == Some(true)).then_some(true),
        }
    }

    /// Whether `a < b` because `a` is `b - 1`, `x & (b - 1)` or `x % b`, as in hash tables.
    fn is_below_by_form(&self, a: Value, b: Value, bound: Stamp) -> bool {
        let is_less = |value: Value| match (self.graph[value].op, self.graph.args(value)) {
            (Op::Binary(Binary::Add), &[x, y]) => x == b && self.graph.bits(y) == Some(-1),
            _ => false,
        };
        match (self.graph[a].op, self.graph.args(a)) {
            (Op::Binary(Binary::And), &[x, y]) => bound.low > 0 && (is_less(x) || is_less(y)),
            (Op::Binary(Binary::Rem), &[_, y]) => bound.low >= 0 && y == b,
            _ => bound.low >= 0 && is_less(a),
        }
    }

    fn truth_of_references(&mut self, test: Test, a: Value, b: Value) -> Option<bool> {
        let (x, is_null) = (self.stamp(a), self.graph.bits(a).is_some());
        if test == Test::Eq {
            let y = self.stamp(b);
            let differ = is_null && y.non_null
                || self.graph.bits(b).is_some() && x.non_null
                || self.are_distinct(a, b)
                || x.exact && y.exact && x.class != y.class && (x.non_null || y.non_null);
            return differ.then_some(false);
        }
        if is_null {
            return Some(test == Test::NullOrInstance);
        }
        let is_instance = self.stamp_is_subtype(x, self.graph.class_constant(b)?)?;
        (is_instance == (test == Test::NullOrInstance)).then_some(is_instance)
    }

    fn truth_of_classes(&mut self, test: Test, a: Value, b: Value) -> Option<bool> {
        let Some(class) = self.graph.class_constant(b) else {
            return (test == Test::Eq && self.graph[a].op.floats() && self.graph[b].op.floats()).then_some(false);
        };
        let stamp = match self.graph.class_constant(a) {
            Some(known) => Stamp::exactly(known),
            None => self.stamp(self.graph.loaded_from(a, Access::CLASS)?),
        };
        match test {
            Test::Eq if stamp.exact => Some(stamp.class == Some(class)),
            Test::Eq => (!self.facts.is_subtype(class, stamp.class?)).then_some(false),
            _ => self.stamp_is_subtype(stamp, class),
        }
    }

    /// Whether all objects with this stamp are instances of `class`, or none is.
    fn stamp_is_subtype(&mut self, stamp: Stamp, class: ClassId) -> Option<bool> {
        let Some(known) = stamp.class else {
            // Only `Object` is at depth 0.
            let info = self.facts.class(class);
            return (info.depth == 0 && !info.is_final).then_some(true);
        };
        if known == class || self.facts.is_subtype(known, class) {
            return Some(true);
        }
        let in_one_tree = self.facts.is_verified_type(known) && self.facts.is_verified_type(class);
        (stamp.exact || in_one_tree && !self.facts.is_subtype(class, known)).then_some(false)
    }

    /// Notes that an open condition holds from here on.
    pub(super) fn assume(&mut self, Condition { cond: Cond { test, negated }, a, b }: Condition) {
        let Some(block) = self.current else { return };
        let is_null_test = test == Test::Eq && self.ty(a) == Type::Ref && self.graph.bits(b).is_some();
        if is_null_test && negated {
            return self.refine(a, Stamp::NON_NULL);
        }
        self.relations.insert((test, a, b), (block, !negated));
        match (self.ty(a), self.graph.class_constant(b)) {
            (Type::Int, _) => self.assume_of_ints(test, negated, a, b),
            (Type::Ref, class) if !negated && test != Test::Eq => {
                let stamp = class.map_or(Stamp::ANY, |class| self.instance_stamp(class));
                self.refine(a, Stamp { non_null: test == Test::Instance, ..stamp });
            }
            (Type::Meta, Some(class)) if !negated => {
                if let Some(object) = self.graph.loaded_from(a, Access::CLASS) {
                    self.refine(object, Stamp { exact: test == Test::Eq, ..Stamp::exactly(class) });
                }
            }
            _ => {}
        }
    }

    fn assume_of_ints(&mut self, test: Test, negated: bool, a: Value, b: Value) {
        let (x, y) = (self.stamp(a), self.stamp(b));
        let (of_a, of_b) = match (test, negated) {
            (Test::Eq, false) => (y, x),
            (Test::Eq, true) if y.low == y.high && x.low == y.low => (at_least(x.low.saturating_add(1)), y),
            (Test::Lt, false) => (at_most(y.high.saturating_sub(1)), at_least(x.low.saturating_add(1))),
            (Test::Lt, true) => (at_least(y.low), at_most(x.high)),
            (Test::Below, false) if y.low >= 0 => {
                (Stamp::range(0, y.high - 1), at_least(x.low.max(0).saturating_add(1)))
            }
            _ => return,
        };
        self.refine(a, of_a);
        self.refine(b, of_b);
    }
}

fn at_least(low: i32) -> Stamp {
    Stamp::range(low, i32::MAX)
}

fn at_most(high: i32) -> Stamp {
    Stamp::range(i32::MIN, high)
}

/// Sign extension keeps the unsigned order of `int`s too.
fn integers(test: Test, a: i64, b: i64) -> bool {
    if test == Test::Below { (a as u64) < b as u64 } else { floats(test, a, b) }
}

fn floats<T: PartialOrd>(test: Test, a: T, b: T) -> bool {
    match test {
        Test::Eq => a == b,
        Test::Le => a <= b,
        _ => a < b,
    }
}
