//! Keeps a monitor that is released and at once taken again, as by two calls of a `StringBuffer`.

use super::{Context, Pass};
use crate::ir::{BlockId, Graph, Op, Value};

pub const COARSEN: Pass = Pass { name: "coarsen", run };

/// Other threads wait this many nodes longer, at most.
const LONGEST_GAP: usize = 16;

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let mut has_changed = false;
    for block in (0..graph.blocks.len() as u32).map(BlockId) {
        let nodes = &graph[block].nodes;
        let exits = nodes.iter().enumerate().filter(|(_, node)| graph[**node].op == Op::MonitorExit);
        let pairs = exits.filter_map(|(index, &exit)| Some([exit, reentry(graph, exit, &nodes[index + 1..])?]));
        let removed: Vec<_> = pairs.flatten().collect();
        if !removed.is_empty() {
            graph[block].nodes.retain(|node| !removed.contains(node));
            has_changed = true;
        }
    }
    has_changed
}

/// A node with a state ends the search, because its frames do not hold the monitor.
fn reentry(graph: &Graph, exit: Value, following: &[Value]) -> Option<Value> {
    let matters = |node: &Value| graph[*node].state.is_some() || graph[*node].op == Op::MonitorExit;
    let next = following.iter().copied().take(LONGEST_GAP).find(matters)?;
    (graph[next].op == Op::MonitorEnter && graph.args(next) == graph.args(exit)).then_some(next)
}
