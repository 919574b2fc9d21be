//! Removes branches: one that only chooses between values becomes a selection, and one that tests a value which its
//! predecessors have just chosen is skipped by those predecessors.
//!
//! Both are easy while the graph is copied and hard in place, so `simplify` carries them out. This module decides where.

use super::{Context, Pass};
use crate::ir::{Binary, BlockId, Graph, Op, Test, Unary, Value};

pub const BRANCHES: Pass = Pass { name: "branches", run };

/// A branch that goes one way more often than this is predicted well enough to be cheaper than a selection.
const PREDICTABLE: f32 = 0.85;

/// The parser's work on a single block is final.
fn run(graph: &mut Graph, _: &mut Context) -> bool {
    graph.blocks.len() > 1
}

/// Where the two arms of `block`'s branch meet, if they should become selections.
pub fn selection_join(graph: &Graph, block: BlockId) -> Option<BlockId> {
    let (Op::Branch(cond), &[left, right]) = (graph[graph.last(block)].op, &graph[block].succs[..]) else {
        return None;
    };
    let join =
        *graph[left].succs.first().filter(|&&join| !graph[join].is_header && graph[right].succs[..] == [join])?;
    let is_cheap = |&node: &Value| match graph[node].op {
        Op::Binary(op) => !matches!(op, Binary::Div | Binary::Rem) && !graph[node].ty.is_float(),
        op => matches!(op, Op::Goto | Op::Unary(Unary::Neg | Unary::ToByte | Unary::ToShort)),
    };
    let arms = || graph[left].nodes.iter().chain(&graph[right].nodes);
    let [a, b] = [left, right].map(|arm| graph.pred_index(join, arm));
    let choices =
        || graph[join].phis.iter().map(|&phi| [a, b].map(|index| graph.arg(phi, index))).filter(|it| it[0] != it[1]);
    let are_constants = choices().flatten().all(|value| graph.bits(value).is_some());
    let is_unpredictable = graph[left].frequency.max(graph[right].frequency) < PREDICTABLE * graph[block].frequency;
    // A selection of references would lose what the branch proves about them.
    let is_simple = matches!(cond.test, Test::Eq | Test::Lt | Test::Le | Test::Below)
        && arms().count() <= 5
        && arms().all(is_cheap)
        && choices().count() <= 2
        && choices().all(|it| matches!(graph[it[0]].ty, crate::ir::Type::Int | crate::ir::Type::Long));
    (is_simple && (is_unpredictable || are_constants)).then_some(join)
}

/// Whether `block` does nothing but branch on its only phi, which nothing else uses.
pub fn is_threadable(graph: &Graph, block: BlockId, uses: &[u8]) -> bool {
    let (&[phi], &[branch]) = (&graph[block].phis[..], &graph[block].nodes[..]) else { return false };
    let tests_phi = matches!(graph[branch].op, Op::Branch(_)) && graph.args(branch).contains(&phi);
    tests_phi && uses[phi.index()] == 1 && !graph[block].is_header
}
