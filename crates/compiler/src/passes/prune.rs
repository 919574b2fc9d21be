//! Removes the phis that join only one value, and the nodes whose results nothing needs.

use super::{Context, Pass};
use crate::ir::{Graph, Value};

pub const PRUNE: Pass = Pass { name: "prune", run };

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    remove_trivial_phis(graph);
    remove_dead_nodes(graph);
    false
}

fn remove_trivial_phis(graph: &mut Graph) {
    let mut phis: Vec<Value> = graph.blocks.iter().flat_map(|block| &block.phis).copied().collect();
    let mut replacement = Vec::new();
    loop {
        let before = phis.len();
        phis.retain(|&phi| {
            let resolve = |mut value: Value| {
                while let Some(&next) = replacement.get(value.index()).filter(|&&next| next != value) {
                    value = next;
                }
                value
            };
            let mut others = graph.args(phi).iter().map(|&arg| resolve(arg)).filter(|&arg| arg != phi);
            let Some(only) = others.next().filter(|&first| others.all(|arg| arg == first)) else { return true };
            if replacement.is_empty() {
                replacement = graph.identity();
            }
            replacement[phi.index()] = only;
            false
        });
        if phis.len() == before {
            break;
        }
    }
    if !replacement.is_empty() {
        graph.substitute(&replacement);
    }
}

fn remove_dead_nodes(graph: &mut Graph) {
    let (mut is_live, mut is_seen) = (vec![false; graph.nodes.len()], vec![false; graph.states.len()]);
    let nodes = graph.blocks.iter().flat_map(|block| &block.nodes).copied();
    let mut work: Vec<Value> = nodes.filter(|&value| !graph[value].op.is_removable()).collect();
    work.iter().for_each(|value| is_live[value.index()] = true);
    while let Some(value) = work.pop() {
        let states =
            graph.frames(graph[value].state).take_while(|state| !std::mem::replace(&mut is_seen[state.index()], true));
        let used = graph.args(value).iter().copied().chain(states.flat_map(|state| graph.state_values(state)));
        used.for_each(|used| work.extend((!std::mem::replace(&mut is_live[used.index()], true)).then_some(used)));
    }
    for block in &mut graph.blocks {
        block.phis.retain(|phi| is_live[phi.index()]);
        block.nodes.retain(|node| is_live[node.index()]);
    }
}
