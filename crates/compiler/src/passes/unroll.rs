//! Unrolls counted loops: wholly if they have a few iterations whose number is known, and otherwise by putting a loop before
//! them that does several iterations for each test.

use super::counted::Counted;
use super::prefix::{Prefix, Simple, simple_loops};
use super::{Context, Pass};
use crate::ir::{Binary, Graph, Op, Test, Type};

/// Before escape analysis, which needs constant indices.
pub const FLATTEN: Pass = Pass { name: "flatten", run: flatten };
pub const UNROLL: Pass = Pass { name: "unroll", run: unroll };

const MOST_FLAT_TRIPS: i64 = 16;
const MOST_FLAT_NODES: usize = 256;

/// Beyond this, a loop's test and jump are a small part of it anyway.
const MOST_UNROLLED_NODES: usize = 48;
const MOST_COPIES: usize = 4;

/// The loops without calls whose header tests their counter against an invariant.
fn counted_loops(graph: &Graph) -> Vec<(Simple, Counted)> {
    simple_loops(graph, |loops, of, simple| {
        let has_call =
            simple.nodes(graph).any(|node| graph[node].op.is_call() && loops.contains(of, graph[node].block));
        Counted::tested_in(graph, loops, of, of.header)
            .filter(|it| !has_call && loops.is_invariant(graph, of, it.limit))
    })
}

fn flatten(graph: &mut Graph, _: &mut Context) -> bool {
    let mut has_changed = false;
    for (simple, counted) in counted_loops(graph) {
        let Some((initial, limit)) = graph.bits(counted.initial).zip(graph.bits(counted.limit)) else { continue };
        let distance = (limit - initial) * counted.step.signum() + i64::from(!counted.is_strict);
        let trips = (distance.max(0) + counted.step.abs() - 1) / counted.step.abs();
        if trips <= MOST_FLAT_TRIPS && trips as usize * simple.size <= MOST_FLAT_NODES && counted.never_wraps(graph) {
            let mut prefix = Prefix::new(graph, &simple);
            for _ in 0..trips {
                prefix.copy_header(false);
                prefix.copy_body();
            }
            prefix.close();
            simple.finish(graph);
            has_changed = true;
        }
    }
    has_changed
}

fn unroll(graph: &mut Graph, _: &mut Context) -> bool {
    let mut has_changed = false;
    for (simple, counted) in counted_loops(graph) {
        let (copies, trips) = ((MOST_UNROLLED_NODES / simple.size).min(MOST_COPIES), simple.trips(graph));
        let is_hot = trips >= 8.0 * copies as f32 && graph[simple.header].frequency >= 8.0;
        if copies < 2 || !is_hot || counted.step.abs() > 1 << 16 {
            continue;
        }
        // The last copy's counter is within the limit if the first's is strictly within one that is this much nearer.
        let direction = counted.step.signum();
        let margin = counted.step * (copies as i64 - 1) - direction * i64::from(!counted.is_strict);
        let (clamp, extreme) = if direction > 0 { (Binary::Max, i32::MIN) } else { (Binary::Min, i32::MAX) };
        let [margin, furthest] =
            [margin, i64::from(extreme) + margin].map(|bits| graph.constant(Op::Const(bits), Type::Int));
        let mut prefix = Prefix::new(graph, &simple);
        let clamped = prefix.add(Op::Binary(clamp), Type::Int, &[counted.limit, furthest]);
        let limit = prefix.add(Op::Binary(Binary::Sub), Type::Int, &[clamped, margin]);
        let test = |prefix: &Prefix| {
            let counter = prefix.copy_of(counted.counter);
            if direction > 0 { Test::Lt.of(counter, limit) } else { Test::Lt.of(limit, counter) }
        };
        prefix.repeat(trips / copies as f32, test, |prefix| {
            prefix.copy_body();
            for _ in 1..copies {
                prefix.copy_header(false);
                prefix.copy_body();
            }
        });
        prefix.close();
        simple.set_trips(graph, copies as f32 / 2.0 + 0.5);
        has_changed = true;
    }
    has_changed
}
