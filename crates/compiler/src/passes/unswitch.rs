//! Replaces a loop that has an invariant branch by a test and two loops without it.

use super::hoist::HOIST;
use super::prefix::{Prefix, decide, simple_loops};
use super::prune::PRUNE;
use super::simplify::SIMPLIFY;
use super::{Context, Pass};
use crate::build::Condition;
use crate::ir::{Graph, Op};

pub const UNSWITCH: Pass = Pass { name: "unswitch", run };

const MOST_NODES: usize = 80;
const LEAST_TRIPS: f32 = 4.0;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let found = simple_loops(graph, |loops, of, simple| {
        // The original's header runs once more after a copy has ended, and must agree with it.
        let is_repeatable = |op: Op| op.is_pure() || matches!(op, Op::Poll | Op::Guard(..) | Op::Branch(_));
        let is_worth = simple.size <= MOST_NODES && simple.trips(graph) >= LEAST_TRIPS;
        (is_worth && graph[of.header].nodes.iter().all(|&node| is_repeatable(graph[node].op))).then_some(())?;
        let often =
            simple.body.iter().filter(|&&block| graph[block].frequency >= 0.5 * graph[simple.body[0]].frequency);
        often.map(|&block| graph.last(block)).find_map(|branch| match (graph[branch].op, graph.args(branch)) {
            (Op::Branch(cond), &[a, b]) if [a, b].iter().all(|&arg| loops.is_invariant(graph, of, arg)) => {
                Some((branch, Condition { cond, a, b }))
            }
            _ => None,
        })
    });
    for (simple, (branch, condition)) in &found {
        let (trips, block) = (simple.trips(graph), &graph[graph[*branch].block]);
        let probability = graph[block.succs[0]].frequency / block.frequency.max(f32::MIN_POSITIVE);
        let mut prefix = Prefix::new(graph, simple);
        let mut other = prefix.branch(*condition, probability.min(1.0));
        for successor in 0..2 {
            prefix.repeat(trips, Prefix::own_test, Prefix::copy_body);
            let copy = prefix.copy_of(*branch);
            decide(prefix.graph, copy, successor);
            std::mem::swap(&mut prefix.end, &mut other);
        }
        prefix.join(other);
        prefix.close();
        simple.finish(graph);
    }
    // What only one arm did is now done in every iteration, and may be invariant.
    if !found.is_empty() {
        [SIMPLIFY, PRUNE, HOIST].iter().for_each(|pass| _ = (pass.run)(graph, context));
    }
    !found.is_empty()
}
