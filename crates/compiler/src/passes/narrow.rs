//! Gives a loop that counts in a `long`, as those over memory segments do, an `int` counter that the other passes understand. A
//! guard before the loop bets that the numbers are small enough.

use dewar_layout::code_info::Reason;

use super::counted::Counted;
use super::preheader::Preheader;
use super::{Context, Pass};
use crate::ir::{Binary, BlockId, Dominators, Graph, Loops, Op, Stamp, Test, Type, Unary, Value};

pub const NARROW: Pass = Pass { name: "narrow", run };

const LONGEST_STEP: i64 = 1 << 16;
/// A step beyond this still fits.
const FURTHEST: i64 = i32::MAX as i64 - LONGEST_STEP;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let (loops, mut has_changed) = (Loops::new(graph), false);
    for it in loops.loops.iter().filter(|it| it.is_innermost) {
        let is_long = graph[it.header].frequency >= 8.0 * graph[graph[it.header].preds[0]].frequency;
        let Some(counted) = Counted::of_type(Type::Long, graph, &loops, it, it.header) else { continue };
        let fits = counted.step.abs() <= LONGEST_STEP && loops.is_invariant(graph, it, counted.limit);
        let preheader =
            (is_long && fits && graph[it.header].nodes.len() == 2).then(|| Preheader::new(graph, it.header));
        if let Some(preheader) = preheader.flatten().filter(|it| it.may_guess(context, Reason::RangePredicate)) {
            narrow(preheader, &loops, it.header, counted);
            has_changed = true;
        }
    }
    has_changed
}

fn narrow(mut at: Preheader, loops: &Loops, header: BlockId, counted: Counted) {
    let [initial, limit] = [counted.initial, counted.limit].map(|long| {
        let (moved, span) = (at.binary_by(Binary::Add, long, FURTHEST), at.long(2 * FURTHEST));
        at.guard(Test::Below.of(moved, span), Reason::RangePredicate);
        let int = at.add(Op::Unary(Unary::Convert), Type::Int, &[long]);
        // This changes nothing, but says so in a way that outlasts `simplify`.
        let (clamp, bound) = if counted.step > 0 { (Binary::Min, FURTHEST) } else { (Binary::Max, -FURTHEST) };
        let bound = at.graph.constant(Op::Const(bound), Type::Int);
        let clamped = at.binary(clamp, int, bound);
        at.graph[clamped].stamp = Stamp::range(-FURTHEST as i32, FURTHEST as i32);
        clamped
    });
    let (latch, graph) = (at.graph[header].preds[1], at.graph);
    let (counter, step) = (
        graph.new_node(Op::Phi, Type::Int, &[initial, initial], header),
        graph.constant(Op::Const(counted.step), Type::Int),
    );
    let next = graph.new_node(Op::Binary(Binary::Add), Type::Int, &[counter, step], latch);
    graph.insert_before_end(next);
    graph.set_arg(counter, 1, next);
    graph[header].phis.push(counter);
    let test = graph.last(header);
    (0..2).for_each(|index| {
        graph.set_arg(test, index, if graph.arg(test, index) == counted.counter { counter } else { limit })
    });

    // The old counter stays for the poll, and for blocks in which ways out of the loop have met.
    let dominators = Dominators::new(graph, &loops.order);
    for start in graph[header].succs.clone() {
        let widened = graph.new_node(Op::Unary(Unary::Convert), Type::Long, &[counter], start);
        let renamed = |_: &Graph, value: Value| if value == counted.counter { widened } else { value };
        for &block in loops.order.iter().filter(|&&block| dominators.dominates(start, block)) {
            let nodes: Vec<_> = graph[block].phis.iter().chain(&graph[block].nodes).copied().collect();
            nodes.into_iter().for_each(|node| graph.map_node(node, &renamed));
        }
        graph[start].nodes.insert(0, widened);
    }
}
