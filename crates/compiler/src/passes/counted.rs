//! Recognises counted loops, and indices that are linear in their counters.

use super::preheader::Preheader;
use crate::ir::{Binary, BlockId, Dominators, Graph, Loop, Loops, Op, Test, Type, Unary, Value};

/// A loop that goes on only while an `int`, which moves by a constant step, has not passed a limit.
#[derive(Clone, Copy)]
pub struct Counted {
    pub counter: Value,
    pub initial: Value,
    pub step: i64,
    pub limit: Value,
    /// Whether the loop ends when the counter equals the limit.
    pub is_strict: bool,
    /// The counter is within the limit in the blocks that this one dominates.
    pub body: BlockId,
}

/// `scale * counter`, plus each invariant times its factor. It is an `int` or a `long`, and so is each invariant.
#[derive(Default)]
pub struct Linear {
    pub scale: i64,
    pub terms: Vec<(Value, i64)>,
    /// For a `long`: the `int` that it has widened, if that is more than the counter. The sum holds only if that does not overflow.
    pub widened: Option<Box<Linear>>,
}

impl Counted {
    pub fn find(graph: &Graph, loops: &Loops, dominators: &Dominators, of: &Loop) -> Option<Self> {
        let latch = graph[of.header].preds[1];
        let mut always = loops.blocks(of).iter().filter(|&&block| dominators.dominates(block, latch));
        always.find_map(|&block| Self::tested_in(graph, loops, of, block))
    }

    /// `block` runs in every iteration.
    pub fn tested_in(graph: &Graph, loops: &Loops, of: &Loop, block: BlockId) -> Option<Self> {
        Self::of_type(Type::Int, graph, loops, of, block)
    }

    pub fn of_type(ty: Type, graph: &Graph, loops: &Loops, of: &Loop, block: BlockId) -> Option<Self> {
        let (Op::Branch(cond), &[a, b]) = (graph[graph.last(block)].op, graph.args(graph.last(block))) else {
            return None;
        };
        let exit = graph[block].succs.iter().position(|&succ| !loops.contains(of, succ))?;
        // Staying in the loop means `a < b`, or else `b <= a`.
        let is_strict = cond.negated == (exit == 0);
        let (low, high) = if is_strict { (a, b) } else { (b, a) };
        [(low, high, 1), (high, low, -1)].into_iter().find_map(|(counter, limit, direction)| {
            let node = &graph[counter];
            let is_phi = (node.op, node.ty, node.block, cond.test) == (Op::Phi, ty, of.header, Test::Lt);
            let next =
                is_phi.then(|| graph.arg(counter, 1)).filter(|&next| graph[next].op == Op::Binary(Binary::Add))?;
            let step = graph
                .bits(graph.arg(next, 1))
                .filter(|&step| step != i64::MIN && step.signum() == direction && graph.arg(next, 0) == counter)?;
            Some(Self {
                counter,
                initial: graph.arg(counter, 0),
                step,
                limit,
                is_strict,
                body: graph[block].succs[1 - exit],
            })
        })
    }

    /// Whether the counter cannot overflow, whatever the limit turns out to be.
    pub fn never_wraps(&self, graph: &Graph) -> bool {
        let limit = graph[self.limit].stamp;
        let furthest = i64::from(if self.step > 0 { limit.high } else { limit.low }) + self.step
            - self.step.signum() * i64::from(self.is_strict);
        i32::try_from(furthest).is_ok()
    }

    pub fn linear(&self, graph: &Graph, value: Value, is_invariant: &impl Fn(Value) -> bool) -> Option<Linear> {
        /// Keeps every sum of products of `int`s within a `long`.
        const LARGEST_FACTOR: u64 = 1 << 16;
        let (mut linear, mut work) = (Linear::default(), vec![(value, 1i64)]);
        for _ in 0..16 {
            let Some((value, factor)) = work.pop() else { return Some(linear) };
            match (graph[value].op, graph.args(value)) {
                _ if factor.unsigned_abs() > LARGEST_FACTOR || !matches!(graph[value].ty, Type::Int | Type::Long) => {
                    return None;
                }
                _ if value == self.counter => linear.scale += factor,
                _ if is_invariant(value) => linear.terms.push((value, factor)),
                (Op::Binary(Binary::Add), &[a, b]) => work.extend([(a, factor), (b, factor)]),
                (Op::Binary(Binary::Sub), &[a, b]) => work.extend([(a, factor), (b, -factor)]),
                (Op::Binary(Binary::Mul), &[a, b]) => work.push((a, factor.checked_mul(graph.bits(b)?)?)),
                (Op::Binary(Binary::Shl), &[a, b]) => {
                    work.push((a, factor << graph.bits(b).filter(|count| (0..32).contains(count))?))
                }
                (Op::Unary(Unary::Convert), &[a]) if (graph[a].ty, graph[value].ty) == (Type::Int, Type::Long) => {
                    if a != self.counter
                        && linear.widened.replace(self.linear(graph, a, is_invariant)?.into()).is_some()
                    {
                        return None;
                    }
                    work.push((a, factor));
                }
                _ => return None,
            }
        }
        None
    }
}

impl Linear {
    /// Its value as a `long`, for a counter that is one.
    pub fn at(&self, at: &mut Preheader, counter: Value) -> Value {
        let start = at.binary_by(Binary::Mul, counter, self.scale);
        self.terms.iter().fold(start, |sum, &(term, factor)| {
            let term = at.widen(term);
            let product = at.binary_by(Binary::Mul, term, factor);
            at.binary(Binary::Add, sum, product)
        })
    }
}
