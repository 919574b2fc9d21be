//! Removes the boxes that `valueOf` made and that only frame states mention. The parser has already unboxed them.
//!
//! Such a box is a phi of a new object and one from the JDK's cache. It becomes a virtual object that is marked, so that
//! deoptimisation looks in that cache too.

use rustc_hash::FxHashSet;

use super::escape::ESCAPE;
use super::lifetimes;
use super::prune::PRUNE;
use super::{Context, Pass};
use crate::ir::{Boxed, Graph, Op, Stamp, Type, Value};

pub const BOXES: Pass = Pass { name: "boxes", run };

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let mut boxes = std::mem::take(&mut graph.boxes);
    if boxes.is_empty() {
        return false;
    }
    let nodes = graph.blocks.iter().flat_map(|block| block.phis.iter().chain(&block.nodes));
    let used: FxHashSet<_> =
        nodes.flat_map(|&node| graph.args(node)).filter(|&&arg| graph[arg].ty == Type::Ref).copied().collect();
    let mut replacement = graph.identity();
    boxes.retain(|&Boxed { values, class, access }| {
        let (object, value) = (graph.list(values)[0], graph.list(values)[1]);
        let block = graph[object].block;
        let in_nodes = || graph[block].nodes.iter().position(|&node| node == object).map(|index| index + 1);
        let place = if graph[block].phis.contains(&object) { Some(0) } else { in_nodes() };
        let is_own = matches!(graph[object].op, Op::Phi | Op::Load(_)) && replacement[object.index()] == object;
        // The number may have been pruned, if the box came from the cache by another index.
        let home = |value: Value| &graph[graph[value].block];
        let has_value =
            graph[value].op.floats() || home(value).nodes.contains(&value) || home(value).phis.contains(&value);
        let Some(place) = place.filter(|_| is_own && has_value && !used.contains(&object) && !graph[block].is_header)
        else {
            return false;
        };
        let new = graph.new_node(Op::New { class, size: context.facts.class(class).size }, Type::Ref, &[], block);
        (graph[new].stamp, replacement[object.index()]) = (Stamp::exactly(class), new);
        let store = lifetimes::store(graph, block, new, (access, None), value);
        graph[block].nodes.splice(place..place, [new, store]);
        true
    });
    if boxes.is_empty() {
        return false;
    }
    graph.substitute(&replacement);
    graph.boxes = boxes;
    (PRUNE.run)(graph, context);
    (ESCAPE.run)(graph, context);
    graph.boxes.clear();
    true
}
