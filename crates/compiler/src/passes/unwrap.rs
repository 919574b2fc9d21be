//! Removes the objects of the Vector API. Their identity is unspecified, so one may be made late, or twice.
//!
//! A phi of such objects gets a twin for their lanes. An object that something still needs is made again at an `Anchor` before
//! that use, if that is rarer. Frame states describe the others as virtual.

use dewar_layout::code_info::Form;
use dewar_layout::object::{HEADER_SIZE, array_base};
use rustc_hash::{FxHashMap, FxHashSet};

use super::prune::PRUNE;
use super::{Context, Pass, RARER};
use crate::ir::lanes::Wrapper;
use crate::ir::{BlockId, Dominators, Graph, Kind, Loops, Op, Shape, Stamp, State, Type, Value};

/// It cannot be skipped. `simplify` then turns what is left of `Wrap` and `Unwrap` into allocations and loads.
pub const UNWRAP: Pass = Pass { name: "unwrap", run };

/// Each object whose lanes are at hand.
type Known = FxHashMap<Value, (Wrapper, Value)>;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    if graph.vector_bytes == 0 {
        return false;
    }
    let mut known = find(graph);
    let mut replacement = graph.identity();
    for node in all_nodes(graph) {
        if let Op::Unwrap(_) = graph[node].op {
            replacement[node.index()] = known.get(&graph.arg(node, 0)).map_or(node, |it| it.1);
        }
    }
    graph.substitute(&replacement);
    known.values_mut().for_each(|it| it.1 = resolved(&replacement, it.1));
    let needed = make_late(graph, &known);
    known.retain(|object, _| !needed.contains(object));
    describe(graph, &known);
    (PRUNE.run)(graph, context);
    true
}

fn resolved(replacement: &[Value], mut value: Value) -> Value {
    while replacement[value.index()] != value {
        value = replacement[value.index()];
    }
    value
}

fn all_nodes(graph: &Graph) -> Vec<Value> {
    graph.blocks.iter().flat_map(|block| block.phis.iter().chain(&block.nodes)).copied().collect()
}

fn find(graph: &mut Graph) -> Known {
    let (nodes, mut known, mut twins) = (all_nodes(graph), Known::default(), Vec::new());
    for &node in &nodes {
        if let Op::Wrap(wrapper) = graph[node].op {
            known.insert(node, (wrapper, graph.arg(node, 0)));
        }
    }
    let is_sure = |&phi: &Value| graph[phi].op == Op::Phi && graph[phi].stamp.exact && graph[phi].stamp.non_null;
    let mut phis: Vec<_> = nodes.into_iter().filter(is_sure).collect();
    let is_fed =
        |graph: &Graph, known: &Known, phi: Value| graph.args(phi).iter().find_map(|arg| known.get(arg).copied());
    while let Some((index, (wrapper, lanes))) =
        phis.iter().enumerate().find_map(|(index, &phi)| Some((index, is_fed(graph, &known, phi)?)))
    {
        let phi = phis.swap_remove(index);
        let (args, block) = (graph.args(phi).to_vec(), graph[phi].block);
        let twin = graph.new_node(Op::Phi, graph[lanes].ty, &args, block);
        graph[block].phis.push(twin);
        known.insert(phi, (wrapper, twin));
        twins.push((twin, wrapper));
    }
    for (twin, wrapper) in twins {
        for (index, pred) in graph[graph[twin].block].preds.clone().into_iter().enumerate() {
            let lanes = graph.new_node(Op::Unwrap(wrapper), graph[twin].ty, &[graph.arg(twin, index)], pred);
            graph.insert_before_end(lanes);
            graph.set_arg(twin, index, lanes);
        }
    }
    known
}

/// Gives the objects that must stay where they are.
fn make_late(graph: &mut Graph, known: &Known) -> FxHashSet<Value> {
    let dominators = Dominators::new(graph, &Loops::new(graph).order);
    let (mut needed, mut copies) = (FxHashSet::default(), FxHashMap::default());
    let mut users = all_nodes(graph);
    users.retain(|user| !known.contains_key(user) && !matches!(graph[*user].op, Op::Unwrap(_)));
    while let Some(user) = users.pop() {
        for (index, object) in graph.args(user).to_vec().into_iter().enumerate() {
            let Some(&(wrapper, lanes)) = known.get(&object).filter(|_| !needed.contains(&object)) else { continue };
            let block = graph[user].block;
            let at = if graph[user].op == Op::Phi { graph[block].preds[index] } else { block };
            let Some(start) = rarer_anchor(graph, &dominators, object, at) else {
                needed.insert(object);
                users.push(object);
                continue;
            };
            let copy = *copies.entry((object, start)).or_insert_with(|| {
                let copy = graph.new_node(Op::Wrap(wrapper), Type::Ref, &[lanes], start);
                (graph[copy].state, graph[copy].stamp) =
                    (graph[graph[start].nodes[0]].state, Stamp::exactly(wrapper.class));
                graph[start].nodes.insert(1, copy);
                copy
            });
            graph.set_arg(user, index, copy);
        }
    }
    needed
}

/// The rarest block with an anchor that dominates `at`, and comes after `object`.
fn rarer_anchor(graph: &Graph, dominators: &Dominators, object: Value, at: BlockId) -> Option<BlockId> {
    let (home, is_phi) = (graph[object].block, graph[object].op == Op::Phi);
    let between = std::iter::successors(Some(at), |&block| (block != home).then(|| dominators.parent(block)));
    // What flows into a phi may be made more often than the phi runs.
    let limit = graph[home].frequency * if is_phi { 1.0 / RARER } else { RARER };
    between
        .filter(|&block| graph[graph[block].nodes[0]].op == Op::Anchor && graph[block].frequency < limit)
        .min_by(|&a, &b| graph[a].frequency.total_cmp(&graph[b].frequency))
}

/// Makes frame states mention virtual objects instead of these.
fn describe(graph: &mut Graph, removed: &Known) {
    let (mut replacement, mut descriptions) = (graph.identity(), FxHashMap::default());
    for node in all_nodes(graph) {
        let Some(state) = graph[node].state.filter(|_| !removed.contains_key(&node)) else { continue };
        let values = graph.frames(Some(state)).flat_map(|state| graph.state_values(state));
        let mut mentioned: Vec<_> = values.filter(|value| removed.contains_key(value)).collect();
        mentioned.sort_unstable();
        mentioned.dedup();
        let mut objects = graph.list(graph[state].objects).to_vec();
        for &object in &mentioned {
            let description = *descriptions.entry(object).or_insert_with(|| virtual_object(graph, removed[&object]));
            replacement[object.index()] = description[0];
            objects.extend(description);
        }
        if !mentioned.is_empty() {
            let objects = graph.new_list(&objects);
            graph[node].state = Some(graph.new_state(State { objects, ..graph[state] }));
        }
    }
    graph.substitute(&replacement);
}

/// The object and its field, and then its array and that one's lanes.
fn virtual_object(graph: &mut Graph, (wrapper, lanes): (Wrapper, Value)) -> [Value; 4] {
    let Wrapper { class, array, species, is_mask } = wrapper;
    let (form, kind) = (if is_mask { Form::Mask } else { Form::Lanes }, wrapper.stored().kind);
    let shapes = [
        Shape { class, length: None, fields: vec![(HEADER_SIZE, Kind::Ref)], form: Form::Plain },
        Shape {
            class: array,
            length: Some(species.lanes.into()),
            fields: vec![(array_base(kind.shift()), kind)],
            form,
        },
    ];
    let [object, array] = shapes.map(|shape| {
        graph.shapes.push(shape);
        graph.constant(Op::Virtual(graph.shapes.len() as u32 - 1), Type::Ref)
    });
    [object, array, array, lanes]
}
