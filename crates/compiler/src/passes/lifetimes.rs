//! How new objects are used, and how long they are needed.
//!
//! An object that nothing else refers to can be replaced by a copy of it wherever the original is not needed again. `sink`
//! and `merge` do that so that the original no longer escapes.

use rustc_hash::FxHashMap;

use crate::ir::{Access, BlockId, Graph, Loops, Op, Place, Type, Value};
use crate::vm::Facts;

/// One bit for each object that is followed.
pub type Set = u128;

/// A field or element: its access, and its index if it has one.
pub type Part = (Access, Option<Value>);

#[derive(Default)]
pub struct Uses {
    /// Each phi that it flows into, with the block that it comes from.
    pub phis: Vec<(Value, BlockId)>,
    /// The blocks in which other nodes let other code see it.
    pub escapes: Vec<BlockId>,
    /// The parts that are loaded or stored.
    pub parts: Vec<Part>,
    pub is_locked: bool,
}

pub struct Lifetimes {
    /// The objects that are followed, with their uses.
    pub objects: Vec<(Value, Uses)>,
    numbers: FxHashMap<Value, usize>,
    /// For each block, the objects that are needed in it or after it, not counting its own phis' arguments.
    live_in: Vec<Set>,
}

impl Lifetimes {
    /// Follows as many of `objects` as a [`Set`] holds.
    pub fn new(graph: &Graph, facts: &mut Facts, loops: &Loops, objects: impl Iterator<Item = Value>) -> Self {
        let objects: Vec<_> = objects.take(Set::BITS as usize).map(|object| (object, Uses::default())).collect();
        let numbers = objects.iter().map(|object| object.0).zip(0..).collect();
        let mut this = Self { objects, numbers, live_in: vec![0; graph.blocks.len()] };
        if !this.objects.is_empty() {
            this.find_uses(graph, facts, loops);
            this.propagate(graph, loops);
        }
        this
    }

    pub fn number(&self, graph: &Graph, value: Value) -> Option<usize> {
        (graph[value].ty == Type::Ref).then(|| self.numbers.get(&value).copied())?
    }

    pub fn is_live_in(&self, number: usize, block: BlockId) -> bool {
        self.live_in[block.index()] >> number & 1 != 0
    }

    /// Leaves in `live_in` what each block uses.
    fn find_uses(&mut self, graph: &Graph, facts: &mut Facts, loops: &Loops) {
        let mut in_states: Vec<Option<Set>> = vec![None; graph.states.len()];
        for &block in &loops.order {
            for &node in graph[block].phis.iter().chain(&graph[block].nodes) {
                for (index, &arg) in graph.args(node).iter().enumerate() {
                    let Some(number) = self.number(graph, arg) else { continue };
                    let at = if graph[node].op == Op::Phi { graph[block].preds[index] } else { block };
                    self.live_in[at.index()] |= 1 << number;
                    self.objects[number].1.note(graph, facts, node, index, at);
                }
                for state in graph.frames(graph[node].state) {
                    self.live_in[block.index()] |= *in_states[state.index()].get_or_insert_with(|| {
                        let numbers = graph.state_values(state).filter_map(|value| self.number(graph, value));
                        numbers.fold(0, |set, number| set | 1 << number)
                    });
                }
            }
        }
    }

    fn propagate(&mut self, graph: &Graph, loops: &Loops) {
        let mut made: Vec<Set> = vec![0; graph.blocks.len()];
        self.objects.iter().zip(0..).for_each(|(object, number)| made[graph[object.0].block.index()] |= 1 << number);
        self.live_in.iter_mut().zip(&made).for_each(|(live, made)| *live &= !made);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in loops.order.iter().rev() {
                let after = graph[block].succs.iter().fold(0, |set, succ| set | self.live_in[succ.index()]);
                let more = after & !made[block.index()] & !self.live_in[block.index()];
                self.live_in[block.index()] |= more;
                has_changed |= more != 0;
            }
        }
    }
}

impl Uses {
    /// The object is argument `index` of `node`.
    fn note(&mut self, graph: &Graph, facts: &mut Facts, node: Value, index: usize, at: BlockId) {
        let args = graph.args(node);
        match graph[node].op {
            Op::Phi => self.phis.push((node, at)),
            Op::Load(access) | Op::Store(access) if index == 0 && is_declared(graph, facts, access, args) => {
                self.add_part((access, args[1..access.place.arity()].first().copied()));
            }
            Op::MonitorEnter | Op::MonitorExit => self.is_locked = true,
            Op::KeepAlive => {}
            _ => self.escapes.push(at),
        }
    }

    pub fn add_part(&mut self, part: Part) {
        if !self.parts.iter().any(|known| known.0.may_overlap(part.0) && known.1 == part.1) {
            self.parts.push(part);
        }
    }
}

/// Whether the access is to an element or a field that the object is known to have. Such accesses overlap wholly or not at
/// all. Code that a failed cast has made dead may still name others.
fn is_declared(graph: &Graph, facts: &mut Facts, access: Access, args: &[Value]) -> bool {
    let object = &graph[args[0]];
    match access.place {
        Place::Field => {
            object.stamp.class.zip(access.holder).is_some_and(|(class, holder)| facts.is_subtype(class, holder))
        }
        Place::Element if object.op == Op::NewArray(access.kind) => {
            let bounds = graph.bits(args[1]).zip(graph.bits(graph.arg(args[0], 1)));
            bounds.is_some_and(|(index, length)| (0..length).contains(&index))
        }
        _ => false,
    }
}

/// Nodes that are in no block's list yet.
pub fn load(graph: &mut Graph, block: BlockId, object: Value, (access, index): Part) -> Value {
    let place: Vec<_> = [object].into_iter().chain(index).collect();
    graph.new_node(Op::Load(plain(access)), access.kind.value_type(), &place, block)
}

pub fn store(graph: &mut Graph, block: BlockId, object: Value, (access, index): Part, value: Value) -> Value {
    let args: Vec<_> = [object].into_iter().chain(index).chain([value]).collect();
    graph.new_node(Op::Store(plain(access)), Type::Void, &args, block)
}

/// No other thread can see the object yet, so even a volatile field needs no order.
fn plain(access: Access) -> Access {
    Access { mode: crate::ir::Mode::Plain, ..access }
}
