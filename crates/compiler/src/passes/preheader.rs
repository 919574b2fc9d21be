//! The end of the block that enters a loop, where the loop passes put their nodes.

use dewar_layout::code_info::{Position, Reason};

use super::Context;
use crate::build::Condition;
use crate::ir::{Binary, BlockId, Graph, Op, StateId, Test, Type, Unary, Value};
use crate::vm::MethodId;

pub struct Preheader<'g> {
    pub graph: &'g mut Graph,
    block: BlockId,
    /// The loop's state as it is entered, if guards are to be added.
    state: Option<StateId>,
    position: Position,
}

impl<'g> Preheader<'g> {
    /// None if the loop has lost its poll, and so its state.
    pub fn new(graph: &'g mut Graph, header: BlockId) -> Option<Self> {
        let poll = graph[graph[header].nodes[0]];
        let initial = |graph: &Graph, value: Value| {
            if graph[value].op == Op::Phi && graph[value].block == header { graph.arg(value, 0) } else { value }
        };
        let state = graph.map_state(poll.state.filter(|_| poll.op == Op::Poll)?, &initial);
        Some(Self { block: graph[header].preds[0], state: Some(state), position: graph[state].position, graph })
    }

    pub fn without_state(graph: &'g mut Graph, header: BlockId) -> Self {
        Self { block: graph[header].preds[0], state: None, position: Position::default(), graph }
    }

    /// Whether no guard that was put here for this reason has failed.
    pub fn may_guess(&self, context: &mut Context, reason: Reason) -> bool {
        let method = MethodId(self.graph.scopes[usize::from(self.position.scope)].method);
        !context.facts.trapped(method, self.position.bci, reason)
    }

    /// Adds a node that is in no block's list.
    pub fn adopt(&mut self, node: Value) -> Value {
        self.graph[node].block = self.block;
        self.graph.insert_before_end(node)
    }

    pub fn adopt_guard(&mut self, guard: Value, reason: Reason) {
        let node = &mut self.graph[guard];
        if let Op::Guard(cond, _) = node.op {
            (node.op, node.state, node.origin) = (Op::Guard(cond, reason), self.state, self.position);
        }
        self.adopt(guard);
    }

    pub fn guard(&mut self, condition: Condition, reason: Reason) {
        let guard =
            self.graph.new_node(Op::Guard(condition.cond, reason), Type::Void, &[condition.a, condition.b], self.block);
        self.adopt_guard(guard, reason);
    }

    pub fn add(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let node = self.graph.new_node(op, ty, args, self.block);
        self.adopt(node)
    }

    pub fn long(&mut self, bits: i64) -> Value {
        self.graph.constant(Op::Const(bits), Type::Long)
    }

    /// A `long` stays as it is.
    pub fn widen(&mut self, int: Value) -> Value {
        if self.graph[int].ty == Type::Long {
            return int;
        }
        self.add(Op::Unary(Unary::Convert), Type::Long, &[int])
    }

    /// Whether a `long` is within the range of an `int`.
    pub fn fits_int(&mut self, long: Value) -> Condition {
        Test::Below.of(self.binary_by(Binary::Sub, long, i32::MIN.into()), self.long(1 << 32))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.add(Op::Binary(op), self.graph[a].ty, &[a, b])
    }

    pub fn binary_by(&mut self, op: Binary, long: Value, constant: i64) -> Value {
        let constant = self.long(constant);
        self.binary(op, long, constant)
    }
}
