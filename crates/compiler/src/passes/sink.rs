//! Partial escape analysis: an object that escapes only on some paths is allocated only on those.
//!
//! Each such path starts by copying the object, and uses the copy. The original then escapes nowhere, and `escape` removes it.
//! An allocation needs a frame state, which the parser has left as an `Anchor` where such a path might start.

use super::escape::{self, ESCAPE, ROUNDS};
use super::lifetimes::{self, Lifetimes, Uses};
use super::prune::PRUNE;
use super::{Context, Pass};
use crate::ir::{BlockId, Dominators, Graph, Loops, Op, Value};

pub const SINK: Pass = Pass { name: "sink", run };

/// The copies together must be made less often than this, for each time that the original was.
pub const RARER: f32 = 0.8;

/// The most stores that the copies of one object may add to the code.
const MOST_STORES: usize = 64;

/// Runs even if `sink` is skipped.
pub const UNANCHOR: Pass = Pass {
    name: "unanchor",
    run: |graph, context| {
        let anchored: Vec<_> = anchored(graph).collect();
        anchored.iter().for_each(|&block| _ = graph[block].nodes.remove(0));
        !anchored.is_empty() && (PRUNE.run)(graph, context)
    },
};

fn anchor(graph: &Graph, block: BlockId) -> Option<Value> {
    graph[block].nodes.first().copied().filter(|&node| graph[node].op == Op::Anchor)
}

fn anchored(graph: &Graph) -> impl Iterator<Item = BlockId> {
    (0..graph.blocks.len() as u32).map(BlockId).filter(|&block| anchor(graph, block).is_some())
}

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    if anchored(graph).next().is_none() {
        return false;
    }
    let loops = Loops::new(graph);
    let dominators = Dominators::new(graph, &loops.order);
    let mut copies = Vec::new();
    let mut round = || {
        let nodes = graph.blocks.iter().flat_map(|block| &block.nodes).copied();
        let objects = nodes.filter(|&node| escape::is_candidate(graph, context, node) && !copies.contains(&node));
        let objects: Vec<_> = objects.collect();
        let lifetimes = Lifetimes::new(graph, context.facts, &loops, objects.into_iter());
        let before = copies.len();
        for (number, (object, uses)) in lifetimes.objects.iter().enumerate() {
            let sinker = Sinker { graph, loops: &loops, dominators: &dominators, object: *object, uses };
            for start in sinker.starts(|block| lifetimes.is_live_in(number, block)).unwrap_or_default() {
                let region: Vec<_> = region(&loops, &dominators, start).collect();
                copies.push(copy_in(graph, &region, *object, uses));
            }
        }
        (copies.len() > before).then(|| (ESCAPE.run)(graph, context)).is_some()
    };
    (0..ROUNDS).take_while(|_| round()).count() > 0
}

/// The blocks that `start` dominates, itself first.
fn region<'a>(loops: &'a Loops, dominators: &'a Dominators, start: BlockId) -> impl Iterator<Item = BlockId> + 'a {
    let later = &loops.order[loops.rank[start.index()] as usize..];
    later.iter().copied().filter(move |&block| dominators.dominates(start, block))
}

struct Sinker<'a> {
    graph: &'a Graph,
    loops: &'a Loops,
    dominators: &'a Dominators,
    object: Value,
    uses: &'a Uses,
}

impl Sinker<'_> {
    /// The blocks that are to start with a copy, if that pays.
    fn starts(&self, is_live_in: impl Fn(BlockId) -> bool) -> Option<Vec<BlockId>> {
        let (graph, dominators, home) = (self.graph, self.dominators, self.graph[self.object].block);
        let is_left_behind = |start: BlockId| {
            let mut succs = region(self.loops, dominators, start).flat_map(|block| &graph[block].succs);
            succs.all(|&succ| !is_live_in(succ) || dominators.dominates(start, succ))
        };
        let mut starts: Vec<BlockId> = Vec::new();
        for block in self.uses.escapes.iter().copied().chain(self.uses.phis.iter().map(|phi| phi.1)) {
            if !starts.iter().any(|&start| dominators.dominates(start, block)) {
                let above = std::iter::successors(Some(block), |&block| Some(dominators.parent(block)));
                let start = above.take_while(|&it| it != home).find(|&it| self.may_start(it) && is_left_behind(it))?;
                starts.retain(|&other| !dominators.dominates(start, other));
                starts.push(start);
                let frequency: f32 = starts.iter().map(|&start| graph[start].frequency).sum();
                if frequency >= RARER * graph[home].frequency
                    || starts.len() * (self.uses.parts.len() + 4) > MOST_STORES
                {
                    return None;
                }
            }
        }
        Some(starts)
    }

    /// A copy would not have the original's monitor.
    fn may_start(&self, block: BlockId) -> bool {
        let graph = self.graph;
        anchor(graph, block).is_some_and(|anchor| {
            let frames = graph.frames(graph[anchor].state).map(|state| &graph[state]);
            let mut locks = frames.flat_map(|state| &graph.list(state.values)[..state.locks.into()]);
            !self.uses.is_locked || locks.all(|&lock| lock != self.object && lock != Value::NONE)
        })
    }
}

/// Copies the object after the anchor of the region's first block, and makes the region use the copy.
fn copy_in(graph: &mut Graph, region: &[BlockId], object: Value, uses: &Uses) -> Value {
    let (start, original) = (region[0], graph[object]);
    let (anchor, args) = (graph[start].nodes[0], graph.args(object).to_vec());
    let copy = graph.new_node(original.op, original.ty, &args, start);
    (graph[copy].state, graph[copy].stamp) = (graph[anchor].state, original.stamp);
    let renamed = |_: &Graph, value: Value| if value == object { copy } else { value };
    for &block in region {
        for node in graph[block].nodes.clone().into_iter().filter(|&node| node != anchor) {
            graph.map_node(node, &renamed);
        }
    }
    for &(phi, from) in uses.phis.iter().filter(|phi| region.contains(&phi.1)) {
        graph.set_arg(phi, graph.pred_index(graph[phi].block, from), copy);
    }
    let mut nodes = vec![copy];
    for &part in &uses.parts {
        let value = lifetimes::load(graph, start, object, part);
        nodes.extend([value, lifetimes::store(graph, start, copy, part, value)]);
    }
    graph[start].nodes.splice(1..1, nodes);
    copy
}
