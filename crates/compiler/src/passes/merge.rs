//! Removes new objects that meet in phis, such as the results of an inlined method's branches or a loop's accumulator.
//!
//! Each phi becomes a new object whose fields are phis of its arguments' fields. `escape` then removes them all.

use super::escape::{self, ESCAPE, ROUNDS};
use super::lifetimes::{self, Lifetimes, Uses};
use super::{Context, Pass};
use crate::ir::{Graph, Loops, Op, Stamp, Type, Value};

pub const MERGE: Pass = Pass { name: "merge", run };

const MOST_FIELDS: usize = 12;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    (0..ROUNDS).take_while(|_| round(graph, context)).count() > 0
}

fn round(graph: &mut Graph, context: &mut Context) -> bool {
    let is_phi = |value: Value| graph[value].op == Op::Phi && graph[value].stamp.exact && graph[value].stamp.non_null;
    let is_new = |value: Value| matches!(graph[value].op, Op::New { .. });
    let phis = graph.blocks.iter().flat_map(|block| &block.phis).copied();
    let phis = phis.filter(|&phi| is_phi(phi) && graph.args(phi).iter().all(|&arg| is_phi(arg) || is_new(arg)));
    let mut members: Vec<_> = phis.flat_map(|phi| graph.args(phi).iter().copied().chain([phi])).collect();
    members.retain(|&value| is_phi(value) || escape::is_candidate(graph, context, value));
    members.sort_unstable();
    members.dedup();
    if members.is_empty() {
        return false;
    }
    let lifetimes = Lifetimes::new(graph, context.facts, &Loops::new(graph), members.into_iter());
    let (mut replacement, mut is_seen) = (graph.identity(), vec![false; lifetimes.objects.len()]);
    let mut has_merged = false;
    for first in 0..is_seen.len() {
        if let Some(family) = family(graph, &lifetimes, first, &mut is_seen) {
            has_merged |= replace(graph, &lifetimes, &family, &mut replacement).is_some();
        }
    }
    if has_merged {
        graph.substitute(&replacement);
        (ESCAPE.run)(graph, context);
    }
    has_merged
}

/// All that phis connect with `first`, if it has not been seen, and none of it is ever known under two names.
fn family(graph: &Graph, lifetimes: &Lifetimes, first: usize, is_seen: &mut [bool]) -> Option<Vec<usize>> {
    let (mut work, mut members, mut is_sound) = (vec![first], Vec::new(), true);
    while let Some(number) = work.pop() {
        if std::mem::replace(&mut is_seen[number], true) {
            // One that an earlier search saw belongs to a family that it gave up.
            is_sound &= members.contains(&number);
            continue;
        }
        members.push(number);
        let (value, uses) = &lifetimes.objects[number];
        let is_moved = |&(phi, from): &(Value, _)| {
            !lifetimes.is_live_in(number, graph[phi].block) && uses.phis.iter().filter(|it| it.1 == from).count() == 1
        };
        is_sound &= uses.escapes.is_empty() && !uses.is_locked && uses.phis.iter().all(is_moved);
        let sources = if graph[*value].op == Op::Phi { graph.args(*value) } else { &[] };
        for relative in sources.iter().copied().chain(uses.phis.iter().map(|phi| phi.0)) {
            let relative = lifetimes.number(graph, relative);
            is_sound &= relative.is_some();
            work.extend(relative);
        }
    }
    is_sound.then_some(members)
}

fn replace(graph: &mut Graph, lifetimes: &Lifetimes, family: &[usize], replacement: &mut [Value]) -> Option<()> {
    let members = || family.iter().map(|&number| &lifetimes.objects[number]);
    let op = members().map(|member| graph[member.0].op).find(|&op| op != Op::Phi)?;
    let Op::New { class, .. } = op else { return None };
    let mut all = Uses::default();
    members().flat_map(|member| &member.1.parts).for_each(|&part| all.add_part(part));
    let phis: Vec<_> = members().map(|member| member.0).filter(|&value| graph[value].op != op).collect();
    if phis.iter().any(|&phi| graph[phi].op != Op::Phi) || all.parts.len() > MOST_FIELDS {
        return None;
    }
    for &phi in &phis {
        let block = graph[phi].block;
        let object = graph.new_node(op, Type::Ref, &[], block);
        (graph[object].stamp, replacement[phi.index()]) = (Stamp::exactly(class), object);
        let mut nodes = vec![object];
        for &part in &all.parts {
            let sources: Vec<_> = graph[block].preds.iter().copied().zip(graph.args(phi).to_vec()).collect();
            let load = |(pred, source)| {
                let value = lifetimes::load(graph, pred, source, part);
                graph.insert_before_end(value)
            };
            let values: Vec<_> = sources.into_iter().map(load).collect();
            let field = graph.new_node(Op::Phi, part.0.kind.value_type(), &values, block);
            graph[block].phis.push(field);
            nodes.push(lifetimes::store(graph, block, object, part, field));
        }
        graph[block].phis.retain(|&other| other != phi);
        graph[block].nodes.splice(..0, nodes);
    }
    Some(())
}
