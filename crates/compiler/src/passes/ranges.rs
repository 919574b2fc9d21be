//! Removes range checks and polls from counted loops.
//!
//! A counter that cannot overflow keeps one bound of its initial value, which lets `simplify` drop the checks that the
//! loop's own test implies. Other checks on a linear index are replaced by checks of its first and last value, before the
//! loop, and a check of its alignment by one of the first.

use dewar_layout::code_info::Reason;

use super::counted::{Counted, Linear};
use super::preheader::Preheader;
use super::{Context, Pass};
use crate::ir::{Access, Binary, BlockId, Cond, Dominators, Graph, Loop, Loops, Op, Test, Type, Value};

pub const RANGES: Pass = Pass { name: "ranges", run };

/// Checking both ends costs about as much as this many checks in the loop.
const LEAST_TRIPS: f32 = 16.0;

/// A loop of at most this many iterations is short enough to go without a poll.
const MOST_TRIPS_UNPOLLED: i64 = 4096;

const EQUAL: Cond = Cond { test: Test::Eq, negated: false };
const BELOW: Cond = Cond { test: Test::Below, negated: false };

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let loops = Loops::new(graph);
    let dominators = Dominators::new(graph, &loops.order);
    for it in &loops.loops {
        let Some(counted) = Counted::find(graph, &loops, &dominators, it) else { continue };
        if counted.never_wraps(graph) {
            let (initial, stamp) = (graph[counted.initial].stamp, &mut graph[counted.counter].stamp);
            if counted.step > 0 { stamp.low = initial.low } else { stamp.high = initial.high }
        }
        if !loops.is_invariant(graph, it, counted.limit) {
            continue;
        }
        let checks = linear_checks(graph, &loops, &dominators, it, &counted);
        let is_short = is_short(graph, &counted)
            || checks.iter().any(|check| {
                is_range(graph, check.0) && dominators.dominates(graph[check.0].block, graph[it.header].preds[1])
            });
        let is_long = graph[it.header].frequency >= LEAST_TRIPS * graph[graph[it.header].preds[0]].frequency;
        let checks: Vec<_> =
            checks.into_iter().filter(|check| is_long && !is_implied(graph, &counted, check.0)).collect();
        if let Some(mut preheader) = Preheader::new(graph, it.header) {
            if !checks.is_empty()
                && counted.step.abs().count_ones() == 1
                && preheader.may_guess(context, Reason::RangePredicate)
            {
                predicate(&mut preheader, &counted, &checks);
            }
            let is_small = loops.blocks(it).iter().map(|&block| graph[block].nodes.len()).sum::<usize>() < 200;
            if is_short && is_small && it.is_innermost {
                graph[it.header].nodes.remove(0);
            }
        }
    }
    !loops.loops.is_empty()
}

/// Whether the loop ends within a few thousand iterations, or within the length of an array.
fn is_short(graph: &Graph, counted: &Counted) -> bool {
    let (from, to) = if counted.step > 0 { (counted.initial, counted.limit) } else { (counted.limit, counted.initial) };
    let is_within_array = graph.loaded_from(to, Access::LENGTH).is_some() && graph[from].stamp.low >= 0;
    let span = i64::from(graph[to].stamp.high) - i64::from(graph[from].stamp.low);
    counted.never_wraps(graph) && (is_within_array || span <= MOST_TRIPS_UNPOLLED * counted.step.abs())
}

fn is_range(graph: &Graph, check: Value) -> bool {
    matches!(graph[check].op, Op::Guard(BELOW, _))
}

fn is_implied(graph: &Graph, counted: &Counted, check: Value) -> bool {
    graph.args(check) == [counted.counter, counted.limit] && counted.is_strict && graph[counted.counter].stamp.low >= 0
}

/// The frequent checks that an index which moves with the counter is below an invariant length, or that it has low bits clear which no step changes.
fn linear_checks(
    graph: &Graph,
    loops: &Loops,
    dominators: &Dominators,
    of: &Loop,
    counted: &Counted,
) -> Vec<(Value, Linear)> {
    let is_invariant = |value| loops.is_invariant(graph, of, value);
    let is_frequent = |block: BlockId| graph[block].frequency >= 0.5 * graph[counted.body].frequency;
    let blocks =
        loops.blocks(of).iter().filter(|&&block| is_frequent(block) && dominators.dominates(counted.body, block));
    let check = |&guard: &Value| {
        let linear = |index| counted.linear(graph, index, &is_invariant).filter(|it| it.scale != 0);
        Some((
            guard,
            match (graph[guard].op, graph.args(guard)) {
                (Op::Guard(BELOW, _), &[index, length]) if is_invariant(length) => linear(index)?,
                (Op::Guard(EQUAL, _), &[bits, zero])
                    if graph[bits].op == Op::Binary(Binary::And) && graph.bits(zero) == Some(0) =>
                {
                    let mask = graph.bits(graph.arg(bits, 1)).filter(|mask| (1..256).contains(mask))?;
                    linear(graph.arg(bits, 0)).filter(|it| (it.scale * counted.step).trailing_zeros() > mask.ilog2())?
                }
                _ => return None,
            },
        ))
    };
    blocks.flat_map(|&block| &graph[block].nodes).filter_map(check).collect()
}

/// Works in `long`s, where no `int` overflows. An index that is a `long` moves too little to leave the range and come back.
fn predicate(at: &mut Preheader, counted: &Counted, checks: &[(Value, Linear)]) {
    let (direction, first, limit) = (counted.step.signum(), at.widen(counted.initial), at.widen(counted.limit));
    let bound = at.binary_by(Binary::Sub, limit, direction * i64::from(counted.is_strict));
    let distance =
        if direction > 0 { at.binary(Binary::Sub, bound, first) } else { at.binary(Binary::Sub, first, bound) };
    let travelled = at.binary_by(Binary::And, distance, -counted.step.abs());
    let last = at.binary(if direction > 0 { Binary::Add } else { Binary::Sub }, first, travelled);
    // If the loop is not entered, every check must pass: each index is masked to 0, and each length is at least 1.
    let count = at.graph.constant(Op::Const(63), Type::Int);
    let skipped = at.binary(Binary::Shr, distance, count);
    let entered = at.binary_by(Binary::Xor, skipped, -1);
    let check = |at: &mut Preheader, index: Value, length: Value| {
        let (index, length) = (at.binary(Binary::And, index, entered), at.binary(Binary::Or, length, skipped));
        at.guard(Test::Below.of(index, length), Reason::RangePredicate);
    };
    let check_fit = |at: &mut Preheader, long: Value| {
        let fits = at.fits_int(long);
        check(at, fits.a, fits.b);
    };
    if !counted.never_wraps(at.graph) {
        let after = at.binary_by(Binary::Add, last, counted.step);
        check_fit(at, after);
    }
    for (guard, linear) in checks {
        let [tested, length] = [0, 1].map(|index| at.graph.arg(*guard, index));
        if is_range(at.graph, *guard) {
            let zero = at.graph.constant(Op::Const(0), at.graph[length].ty);
            let natural = at.binary(Binary::Max, length, zero);
            let length = at.widen(natural);
            for end in [first, last] {
                let index = linear.at(at, end);
                check(at, index, length);
                linear.widened.as_ref().map(|part| part.at(at, end)).inspect(|&part| check_fit(at, part));
            }
        } else {
            let (index, mask, one) = (linear.at(at, first), at.widen(at.graph.arg(tested, 1)), at.long(1));
            let bits = at.binary(Binary::And, index, mask);
            check(at, bits, one);
        }
        let block = at.graph[*guard].block;
        at.graph[block].nodes.retain(|node| node != guard);
    }
}
