//! Builds a graph block by block, simplifying each node as it is added.
//!
//! The front end and the passes that copy a graph both go through here, so constant folding, value numbering, type and
//! range propagation and load elimination are each written once, and inlining sees their results at once. A block's
//! forward predecessors must be finished before it is begun.

mod arithmetic;
mod conditions;
mod lanes;
mod memory;
mod stamps;

pub use conditions::{Condition, Decision};
use dewar_layout::code_info::{Position, Reason};
use memory::Memory;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Machine;
use crate::ir::{BlockId, Dominators, Graph, Op, Stamp, StateId, Symbol, Test, Type, Value};
use crate::vm::{ClassId, Constant, Facts, ObjectId};

/// A path that has been set aside in an unfinished block.
#[derive(Debug)]
pub struct Edge {
    pub block: BlockId,
    memory: Memory,
    checkpoint: Option<StateId>,
}

pub struct Builder<'f, 'v, 'a> {
    pub graph: Graph,
    pub facts: &'f mut Facts<'v, 'a>,
    pub machine: Machine,
    /// Given to each new node.
    pub origin: Position,
    /// A state from which the interpreter could catch up, because nothing has had a side effect since. Guards share it.
    pub checkpoint: Option<StateId>,
    /// None once the path has ended. Nodes are then dropped, so callers need check only now and then.
    current: Option<BlockId>,
    dominators: Dominators,
    /// The dominators of the current block, by depth.
    path: Vec<BlockId>,
    numbers: FxHashMap<(Op, Type, [Value; 4]), Value>,
    /// Each relation's truth, and the block from which it is known.
    relations: FxHashMap<(Test, Value, Value), (BlockId, bool)>,
    refinements: stamps::Refinements,
    memory: Memory,
}

impl<'f, 'v, 'a> Builder<'f, 'v, 'a> {
    pub fn new(facts: &'f mut Facts<'v, 'a>, machine: Machine, size: usize) -> Self {
        let mut dominators = Dominators::default();
        dominators.add(BlockId::ENTRY, &[]);
        Self {
            graph: Graph::new(size),
            facts,
            machine,
            origin: Position::default(),
            checkpoint: None,
            current: Some(BlockId::ENTRY),
            dominators,
            path: vec![BlockId::ENTRY],
            numbers: FxHashMap::with_capacity_and_hasher(size / 4, Default::default()),
            relations: FxHashMap::with_capacity_and_hasher(size / 4, Default::default()),
            refinements: stamps::Refinements::default(),
            memory: Memory::default(),
        }
    }

    #[inline]
    pub fn is_alive(&self) -> bool {
        self.current.is_some()
    }

    pub fn is_at_block_start(&self) -> bool {
        self.current.is_some_and(|block| self.graph[block].nodes.is_empty())
    }

    pub fn frequency(&self) -> f32 {
        self.current.map_or(0.0, |block| self.graph[block].frequency)
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.graph[value].ty
    }

    /// `bits` is cut to the type's width.
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let bits = match ty {
            Type::Int => i64::from(bits as i32),
            Type::Float => i64::from(bits as u32),
            _ => bits,
        };
        self.graph.constant(Op::Const(bits), ty)
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(Type::Int, value.into())
    }

    pub fn long(&mut self, value: i64) -> Value {
        self.constant(Type::Long, value)
    }

    pub fn null(&mut self) -> Value {
        self.constant(Type::Ref, 0)
    }

    pub fn object(&mut self, object: ObjectId) -> Value {
        let value = self.graph.constant(Op::Object(object), Type::Ref);
        if self.graph[value].stamp.class.is_none() {
            self.graph[value].stamp = Stamp::exactly(self.facts.class_of(object));
        }
        value
    }

    pub fn known(&mut self, ty: Type, constant: Constant) -> Value {
        match constant {
            Constant::Bits(bits) => self.constant(ty, bits),
            Constant::Object(object) => self.object(object),
        }
    }

    pub fn symbol(&mut self, symbol: Symbol) -> Value {
        self.graph.constant(Op::Symbol(symbol), Type::Meta)
    }

    pub fn class(&mut self, class: ClassId) -> Value {
        self.graph.classes.entry(class).or_insert_with(|| self.facts.class(class));
        self.symbol(Symbol::Class(class))
    }

    pub fn object_constant(&self, value: Value) -> Option<ObjectId> {
        if let Op::Object(object) = self.graph[value].op { Some(object) } else { None }
    }

    /// Adds a node as it is.
    pub fn append(&mut self, op: Op, ty: Type, args: &[Value], state: Option<StateId>) -> Value {
        let Some(block) = self.current else { return self.constant(ty, 0) };
        let value = self.graph.new_node(op, ty, args, block);
        let node = &mut self.graph[value];
        (node.state, node.origin) = (state, self.origin);
        self.graph[block].nodes.push(value);
        if op.changes_any_memory() {
            self.memory.forget_mutable(op.changes_fields());
        }
        if op.has_side_effect() {
            self.checkpoint = None;
        }
        if op.ends_block() {
            self.current = None;
        }
        value
    }

    /// Adds a node that has neither a result nor a state.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.append(op, Type::Void, args, None);
    }

    /// The node for a pure operation: an earlier one if it dominates, else a new one with this stamp.
    fn numbered(&mut self, op: Op, ty: Type, args: &[Value], stamp: Stamp) -> Value {
        if ty == Type::Int && stamp.low == stamp.high {
            return self.int(stamp.low);
        }
        let mut key = (op, ty, [Value::NONE; 4]);
        key.2[..args.len()].copy_from_slice(args);
        if let Some(&earlier) = self.numbers.get(&key).filter(|&&earlier| self.reaches(self.graph[earlier].block)) {
            return earlier;
        }
        let value = self.append(op, ty, args, None);
        if self.is_alive() {
            self.graph[value].stamp = stamp;
            self.numbers.insert(key, value);
        }
        value
    }

    /// Whether `block` dominates the current one.
    #[inline]
    fn reaches(&self, block: BlockId) -> bool {
        self.path.get(self.dominators.depth(block)) == Some(&block)
    }

    fn enter(&mut self, block: BlockId) {
        self.current = Some(block);
        let (mut at, mut depth) = (block, self.dominators.depth(block));
        self.path.resize(depth + 1, BlockId(u32::MAX));
        while self.path[depth] != at {
            self.path[depth] = at;
            (at, depth) = (self.dominators.parent(at), depth - 1);
        }
    }

    pub fn suspend(&mut self) -> Option<Edge> {
        let block = self.current.take()?;
        Some(Edge { block, memory: std::mem::take(&mut self.memory), checkpoint: self.checkpoint })
    }

    pub fn resume(&mut self, edge: Edge) {
        self.enter(edge.block);
        (self.memory, self.checkpoint) = (edge.memory, edge.checkpoint);
    }

    /// Ends the block with `op`, and gives it a new successor for each probability.
    pub fn fork(&mut self, op: Op, args: &[Value], probabilities: &[f32]) -> SmallVec<[Edge; 2]> {
        let Some(from) = self.current else { return SmallVec::new() };
        self.effect(op, args);
        let successor = |probability| {
            let block = self.graph.new_block(self.graph[from].frequency * probability);
            self.graph.connect(from, block);
            self.dominators.add(block, &[from]);
            Edge { block, memory: self.memory.clone(), checkpoint: self.checkpoint }
        };
        probabilities.iter().map(successor).collect()
    }

    /// The paths on which the condition is true and false, where they are possible.
    pub fn branch(&mut self, condition: Condition, probability: f32) -> [Option<Edge>; 2] {
        let open = match self.decide(condition) {
            Decision::Always => return [self.suspend(), None],
            Decision::Never => return [None, self.suspend()],
            Decision::Open(open) => open,
        };
        let mut edges =
            self.fork(Op::Branch(open.cond), &[open.a, open.b], &[probability, 1.0 - probability]).into_iter();
        [open, !open].map(|holding| {
            let edge = edges.next()?;
            self.enter(edge.block);
            self.assume(holding);
            self.current = None;
            Some(edge)
        })
    }

    /// Deoptimises to `state` unless the condition holds.
    pub fn guard(&mut self, decision: Decision, reason: Reason, state: StateId) {
        match decision {
            Decision::Always => {}
            Decision::Never => self.trap(reason, state),
            Decision::Open(open) => {
                self.append(Op::Guard(open.cond, reason), Type::Void, &[open.a, open.b], Some(state));
                self.assume(open);
            }
        }
    }

    pub fn trap(&mut self, reason: Reason, state: StateId) {
        self.append(Op::Trap(reason), Type::Void, &[], Some(state));
    }

    fn jump(&mut self, from: BlockId, to: BlockId) {
        let goto = self.graph.new_node(Op::Goto, Type::Void, &[], from);
        self.graph[from].nodes.push(goto);
        self.graph.connect(from, to);
    }

    fn begin_after(&mut self, preds: &[BlockId], frequency: f32) -> BlockId {
        let block = self.graph.new_block(frequency);
        preds.iter().for_each(|&pred| self.jump(pred, block));
        self.dominators.add(block, preds);
        self.enter(block);
        block
    }

    /// Continues where the edges meet; [`Self::phi`] then joins their values. A single edge goes on in its own block.
    pub fn merge(&mut self, edges: impl IntoIterator<Item = Edge>) {
        let mut edges = edges.into_iter();
        let Some(first) = edges.next() else { return self.current = None };
        let mut preds = SmallVec::<[BlockId; 8]>::from_elem(first.block, 1);
        self.resume(first);
        for edge in edges {
            preds.push(edge.block);
            self.memory.intersect(&edge.memory);
            self.checkpoint = self.checkpoint.filter(|_| edge.checkpoint == self.checkpoint);
        }
        if preds.len() > 1 {
            self.begin_after(&preds, preds.iter().map(|&pred| self.graph[pred].frequency).sum());
        }
    }

    /// Joins one value from each edge of the last [`Self::merge`]. Values of different types join to none.
    pub fn phi(&mut self, values: &[Value]) -> Value {
        let (Some(block), Some(&first)) = (self.current, values.first()) else { return Value::NONE };
        let ty = self.ty(first);
        if values.iter().all(|&value| value == first) {
            return first;
        }
        if values.iter().any(|&value| self.ty(value) != ty) {
            return Value::NONE;
        }
        if let Some(&twin) = self.graph[block].phis.iter().rev().take(8).find(|&&phi| self.graph.args(phi) == values) {
            return twin;
        }
        let phi = self.graph.new_node(Op::Phi, ty, values, block);
        self.graph[block].phis.push(phi);
        self.graph[phi].stamp = self.joined_stamp(block, values);
        phi
    }

    /// Merges paths that each bring a value.
    pub fn merge_values(&mut self, paths: Vec<(Edge, Value)>) -> Value {
        let values: SmallVec<[Value; 4]> = paths.iter().map(|path| path.1).collect();
        self.merge(paths.into_iter().map(|path| path.0));
        self.phi(&values)
    }

    /// Begins a loop's header. The caller says what the loop may store to, through [`Self::forget`].
    pub fn begin_loop(&mut self, frequency: f32) -> BlockId {
        let entry = self.current.expect("a loop is entered from a live path");
        let header = self.begin_after(&[entry], frequency.max(self.frequency()));
        self.graph[header].is_header = true;
        self.checkpoint = None;
        header
    }

    /// A value that changes in the loop that was just begun.
    pub fn loop_phi(&mut self, initial: Value) -> Value {
        let header = self.current.expect("a loop was just begun");
        let phi = self.graph.new_node(Op::Phi, self.ty(initial), &[initial, initial], header);
        self.graph[header].phis.push(phi);
        phi
    }

    /// Ends the current path with the loop's back edge, which brings a value for each of its phis. If the path is dead,
    /// there is no loop after all.
    pub fn end_loop(&mut self, header: BlockId, values: &[Value]) {
        let latch = self.current.take();
        for (index, phi) in self.graph[header].phis.clone().into_iter().enumerate() {
            match latch {
                Some(_) if self.ty(values[index]) == self.ty(phi) => self.graph.set_arg(phi, 1, values[index]),
                Some(_) => {}
                None => self.graph[phi].args = self.graph.new_list(&[self.graph.arg(phi, 0)]),
            }
        }
        match latch {
            Some(latch) => self.jump(latch, header),
            None => self.graph[header].is_header = false,
        }
    }
}
