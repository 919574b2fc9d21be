//! Instruction selection that spans nodes: null checks that the next access can make by faulting, and loads that become
//! operands of the next instruction.

use dewar_layout::code_info::Reason;
use dewar_layout::space::NULL_GUARD;
use rustc_hash::FxHashMap;

use crate::ir::{Binary, BlockId, Cond, Graph, Kind, Mode, Op, Place, Test, Type, Value};

pub struct Lowered {
    /// The loads that are no longer in their blocks. Their one user does their work.
    pub fused: Vec<bool>,
    /// Why each access that is a null check would trap.
    pub null_checks: FxHashMap<Value, Reason>,
}

pub fn lower(graph: &mut Graph) -> Lowered {
    let mut lowered = Lowered { fused: vec![false; graph.nodes.len()], null_checks: FxHashMap::default() };
    drop_leaf_poll(graph);
    let uses = graph.count_uses();
    // A trap must first put the vectors in the frame.
    let may_fault = graph.vector_bytes == 0;
    for block in (0..graph.blocks.len() as u32).map(BlockId) {
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        drop_zero_stores(graph, &mut nodes);
        let mut kept = 0;
        for index in 0..nodes.len() {
            let (value, rest) = (nodes[index], &nodes[index + 1..]);
            if let Some((access, reason)) = faulting_access(graph, value, rest).filter(|_| may_fault) {
                (graph[access].state, graph[access].origin) = (graph[value].state, graph[value].origin);
                lowered.null_checks.insert(access, reason);
            } else if uses[value.index()] == 1 && rest.first().is_some_and(|&user| can_fuse(graph, value, user)) {
                lowered.fused[value.index()] = true;
            } else {
                if graph[value].op == Op::MonitorExit {
                    graph[value].args = Default::default();
                }
                nodes[kept] = value;
                kept += 1;
            }
        }
        nodes.truncate(kept);
        graph[block].nodes = nodes;
    }
    lowered
}

/// Small code that calls no method cannot overflow the stack's reserve, and soon returns to a caller that polls.
fn drop_leaf_poll(graph: &mut Graph) {
    let mut nodes = graph.blocks.iter().flat_map(|block| &block.nodes);
    if graph.nodes.len() < 400 && !nodes.any(|&value| graph[value].op == Op::Call) {
        let poll = graph[BlockId::ENTRY].nodes.iter().position(|&value| graph[value].op == Op::Poll);
        poll.map(|index| graph[BlockId::ENTRY].nodes.remove(index));
    }
}

/// A new object is already zero.
fn drop_zero_stores(graph: &Graph, nodes: &mut Vec<Value>) {
    let (mut newest, mut written) = (Value::NONE, Vec::new());
    nodes.retain(|&node| {
        match (graph[node].op, graph.args(node)) {
            (Op::New { .. }, _) => {
                newest = node;
                written.clear();
            }
            (Op::Store(access), &[object, value]) if access.place == Place::Field && access.is_tracked() => {
                if object == newest && graph.bits(value) == Some(0) && !written.contains(&access.offset) {
                    return false;
                }
                written.push(access.offset);
            }
            (op, _) if op.changes_any_memory() => newest = Value::NONE,
            _ => {}
        }
        true
    });
}

/// If `guard` is a null check: the access among the `following` nodes that can stand in for it.
fn faulting_access(graph: &Graph, guard: Value, following: &[Value]) -> Option<(Value, Reason)> {
    let (Op::Guard(Cond { test: Test::Eq, negated: true }, reason), &[object, null]) =
        (graph[guard].op, graph.args(guard))
    else {
        return None;
    };
    let is_arithmetic = |value: &&Value| matches!(graph[**value].op, Op::Binary(_) | Op::Unary(_));
    let &next = following.iter().take(6).find(|value| !is_arithmetic(value))?;
    let (Op::Load(access) | Op::Store(access)) = graph[next].op else { return None };
    let faults = access.place == Place::Field && graph.arg(next, 0) == object && (access.offset as usize) < NULL_GUARD;
    (faults && graph.bits(null).is_some() && graph[next].state.is_none()).then_some((next, reason))
}

fn can_fuse(graph: &Graph, load: Value, user: Value) -> bool {
    use Binary::*;
    let Op::Load(access) = graph[load].op else { return false };
    let (args, ty) = (graph.args(user), graph[load].ty);
    if access.kind == Kind::I8 && access.mode != Mode::Ordered && graph[user].op == Op::Binary(And) {
        return args[0] == load && graph.bits(args[1]) == Some(0xff);
    }
    let fits =
        access.kind.shift() >= Kind::I32.shift() && (access.mode != Mode::Ordered || access.place == Place::Field);
    fits && match graph[user].op {
        Op::Guard(cond, _) | Op::Branch(cond) => {
            matches!(cond.test, Test::Eq | Test::Lt | Test::Below) && !ty.is_float() && args.contains(&load)
        }
        Op::Binary(op @ (Add | Sub | Mul | And | Or | Xor | Div)) if op != Div || ty.is_float() => {
            ty != Type::Meta && args[1] == load
        }
        _ => false,
    }
}
