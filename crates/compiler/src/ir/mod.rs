//! The intermediate representation: SSA on a control-flow graph, in flat arrays.
//!
//! Nodes are in their blocks in execution order; there is no scheduling step. A block that has several successors is
//! the only predecessor of each, so what a branch proves holds in the blocks that its successor dominates. A loop's
//! header has two predecessors, the entry and then the back edge, and begins with a `Poll` whose state is the loop's.

mod analysis;
pub mod lanes;
mod op;
mod print;
pub mod vector;
mod verify;

use std::ops::{Index, IndexMut};

pub use analysis::{Dominators, Loop, Loops};
use dewar_layout::code_info::{Form, Position, Scope};
pub use op::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::vm::{ClassId, ClassInfo};

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident => $field:ident: $item:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub u32);

        impl $id {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Graph {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Graph {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

ids! {
    /// A node, and the value that it yields.
    Value => nodes: Node;
    BlockId => blocks: Block;
    StateId => states: State;
}

impl Value {
    /// A constant that stands for no value: a dead slot, or the first half of a `long`.
    pub const NONE: Self = Self(0);
}

impl BlockId {
    pub const ENTRY: Self = Self(0);
}

/// A run of [`Graph::values`].
#[derive(Clone, Copy, Debug, Default)]
pub struct List {
    start: u32,
    len: u32,
}

impl List {
    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub args: List,
    pub state: Option<StateId>,
    pub block: BlockId,
    /// The instruction that a failed guard is blamed on.
    pub origin: Position,
    /// What is known of the value wherever it is used.
    pub stamp: Stamp,
}

/// What is known of a reference or an `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The object, if there is one, is an instance of this class.
    pub class: Option<ClassId>,
    /// And of no subclass.
    pub exact: bool,
    pub non_null: bool,
    /// For a constant array: through how many dimensions the elements are `@Stable`.
    pub stable: u8,
    pub low: i32,
    pub high: i32,
}

impl Stamp {
    pub const ANY: Self = Self { class: None, exact: false, non_null: false, stable: 0, low: i32::MIN, high: i32::MAX };
    pub const NON_NULL: Self = Self { non_null: true, ..Self::ANY };

    pub const fn range(low: i32, high: i32) -> Self {
        Self { low, high, ..Self::ANY }
    }

    pub const fn exactly(class: ClassId) -> Self {
        Self { class: Some(class), exact: true, ..Self::NON_NULL }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub phis: Vec<Value>,
    /// The last one ends the block.
    pub nodes: Vec<Value>,
    pub preds: SmallVec<[BlockId; 2]>,
    pub succs: SmallVec<[BlockId; 2]>,
    /// How often the block runs for each entry of the code.
    pub frequency: f32,
    pub is_header: bool,
}

/// One interpreter frame, from which execution can go on if the compiled code cannot.
#[derive(Clone, Copy, Debug)]
pub struct State {
    /// The caller's frame during the call, if this one is inlined.
    pub parent: Option<StateId>,
    pub position: Position,
    /// The monitors held, and then the live slots.
    pub values: List,
    pub locks: u16,
    /// Where the numbers of the live slots start in [`Graph::slots`].
    pub slots: u32,
    pub stack_depth: u16,
    /// Whether an exception here would meet a handler or release a monitor, in this frame or a parent.
    pub is_covered: bool,
    /// For each virtual object that the frames reach: the object, and then the value of each of its fields. Only the
    /// innermost state's list counts.
    pub objects: List,
}

/// The layout of a virtual object.
#[derive(Clone, Debug)]
pub struct Shape {
    pub class: ClassId,
    pub length: Option<u32>,
    /// The offset and kind of each field that the code uses.
    pub fields: Vec<(u32, Kind)>,
    pub form: Form,
}

/// An inlined call of a box class's `valueOf`.
#[derive(Clone, Copy, Debug)]
pub struct Boxed {
    /// The result, which that call alone has made, and the argument.
    pub values: List,
    pub class: ClassId,
    pub access: Access,
}

#[derive(Clone, Debug)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    pub states: Vec<State>,
    /// The arguments of nodes and the contents of states.
    pub values: Vec<Value>,
    pub slots: Vec<u32>,
    pub scopes: Vec<Scope>,
    /// For each `Table`: the number of the successor for each index.
    pub tables: Vec<Vec<u16>>,
    pub shapes: Vec<Shape>,
    /// From the parser, until the pass `boxes` has run.
    pub boxes: Vec<Boxed>,
    pub vector_loops: Vec<vector::VectorLoop>,
    /// The size of the widest value of the Vector API, or 0 if the code has none.
    pub vector_bytes: u32,
    /// What the back end must know of each class that is a constant.
    pub classes: FxHashMap<ClassId, ClassInfo>,
    constants: FxHashMap<(Op, Type), Value>,
}

impl Graph {
    /// A graph with an empty entry block, and room for about `size` nodes.
    pub fn new(size: usize) -> Self {
        let mut graph = Self {
            nodes: Vec::with_capacity(size),
            blocks: Vec::with_capacity(size / 4),
            states: Vec::with_capacity(size / 4),
            values: Vec::with_capacity(size * 3),
            slots: Vec::with_capacity(size),
            scopes: Vec::new(),
            tables: Vec::new(),
            shapes: Vec::new(),
            boxes: Vec::new(),
            vector_loops: Vec::new(),
            vector_bytes: 0,
            classes: FxHashMap::default(),
            constants: FxHashMap::with_capacity_and_hasher(size / 4, Default::default()),
        };
        graph.new_block(1.0);
        graph.constant(Op::Const(0), Type::Void);
        graph
    }

    pub fn new_block(&mut self, frequency: f32) -> BlockId {
        self.blocks.push(Block { frequency, ..Block::default() });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn connect(&mut self, from: BlockId, to: BlockId) {
        self[from].succs.push(to);
        self[to].preds.push(from);
    }

    #[inline]
    pub fn new_list(&mut self, values: &[Value]) -> List {
        let start = self.values.len();
        self.values.extend_from_slice(values);
        self.list_since(start)
    }

    /// What has been pushed on `values` since it had the length `start`.
    #[inline]
    pub fn list_since(&self, start: usize) -> List {
        List { start: start as u32, len: (self.values.len() - start) as u32 }
    }

    /// A node that is in no block's list yet.
    #[inline]
    pub fn new_node(&mut self, op: Op, ty: Type, args: &[Value], block: BlockId) -> Value {
        let args = self.new_list(args);
        self.nodes.push(Node { op, ty, args, state: None, block, origin: Position::default(), stamp: Stamp::ANY });
        Value(self.nodes.len() as u32 - 1)
    }

    pub fn new_state(&mut self, state: State) -> StateId {
        self.states.push(state);
        StateId(self.states.len() as u32 - 1)
    }

    /// The one node for a floating operation.
    pub fn constant(&mut self, op: Op, ty: Type) -> Value {
        let next = Value(self.nodes.len() as u32);
        let value = *self.constants.entry((op, ty)).or_insert(next);
        if value == next {
            self.new_node(op, ty, &[], BlockId::ENTRY);
            if let (Op::Const(bits), Type::Int) = (op, ty) {
                self[value].stamp = Stamp::range(bits as i32, bits as i32);
            }
        }
        value
    }

    #[inline]
    pub fn list(&self, list: List) -> &[Value] {
        &self.values[list.range()]
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        self.list(self[value].args)
    }

    #[inline]
    pub fn arg(&self, value: Value, index: usize) -> Value {
        self.args(value)[index]
    }

    pub fn set_arg(&mut self, value: Value, index: usize, arg: Value) {
        let range = self[value].args.range();
        self.values[range][index] = arg;
    }

    /// The bits of a primitive constant, or 0 for null.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<i64> {
        if let Op::Const(bits) = self[value].op { Some(bits) } else { None }
    }

    pub fn class_constant(&self, value: Value) -> Option<ClassId> {
        if let Op::Symbol(Symbol::Class(class)) = self[value].op { Some(class) } else { None }
    }

    /// The argument of `value`, if it is this immutable load.
    pub fn loaded_from(&self, value: Value, access: Access) -> Option<Value> {
        (self[value].op == Op::Load(access)).then(|| self.arg(value, 0))
    }

    /// The node that ends `block`.
    #[inline]
    pub fn last(&self, block: BlockId) -> Value {
        *self[block].nodes.last().expect("a finished block has an end")
    }

    /// The position of `pred` among the predecessors of `block`.
    pub fn pred_index(&self, block: BlockId, pred: BlockId) -> usize {
        self[block].preds.iter().position(|&it| it == pred).expect("edges are listed at both ends")
    }

    /// `state` and its parents.
    #[inline]
    pub fn frames(&self, state: Option<StateId>) -> impl Iterator<Item = StateId> {
        std::iter::successors(state, |&state| self[state].parent)
    }

    /// The values that one state mentions itself, without its parents.
    #[inline]
    pub fn state_values(&self, state: StateId) -> impl Iterator<Item = Value> {
        self.list(self[state].values).iter().chain(self.list(self[state].objects)).copied()
    }

    /// Each virtual object that `state` describes, with its shape and the values of its fields.
    pub fn virtual_objects(&self, state: StateId) -> impl Iterator<Item = (Value, &Shape, &[Value])> {
        let mut rest = self.list(self[state].objects);
        std::iter::from_fn(move || {
            let &object = rest.split_off_first()?;
            let Op::Virtual(shape) = self[object].op else { return None };
            let shape = &self.shapes[shape as usize];
            Some((object, shape, rest.split_off(..shape.fields.len())?))
        })
    }

    /// A copy of `state` and its parents with each value replaced. Parents that do not change are shared.
    pub fn map_state(&mut self, state: StateId, map: &impl Fn(&Self, Value) -> Value) -> StateId {
        let old = self[state];
        let parent = old.parent.map(|parent| self.map_state(parent, map));
        if parent == old.parent && self.state_values(state).all(|value| map(self, value) == value) {
            return state;
        }
        let [values, objects] = [old.values, old.objects].map(|list| {
            let mapped: Vec<_> = self.list(list).iter().map(|&value| map(self, value)).collect();
            self.new_list(&mapped)
        });
        self.new_state(State { parent, values, objects, ..old })
    }

    /// Replaces each of a node's arguments, and each value of its state.
    pub fn map_node(&mut self, node: Value, map: &impl Fn(&Self, Value) -> Value) {
        self[node].args.range().for_each(|index| self.values[index] = map(self, self.values[index]));
        self[node].state = self[node].state.map(|state| self.map_state(state, map));
    }

    /// Lists a node in its block, which is finished.
    pub fn insert_before_end(&mut self, node: Value) -> Value {
        let block = self[node].block;
        let nodes = &mut self[block].nodes;
        nodes.insert(nodes.len() - 1, node);
        node
    }

    /// Makes every use of a value `v` use `replacement[v]` instead, following chains. A value that stays maps to itself.
    pub fn substitute(&mut self, replacement: &[Value]) {
        for value in &mut self.values {
            while let Some(&next) = replacement.get(value.index()).filter(|next| *next != value) {
                *value = next;
            }
        }
    }

    /// The mapping that leaves each value as it is.
    pub fn identity(&self) -> Vec<Value> {
        (0..self.nodes.len() as u32).map(Value).collect()
    }
}
