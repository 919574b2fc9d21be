//! Checks the invariants that passes rely on.

use super::{Binary, BlockId, Dominators, Graph, Loops, Op, Test, Type, Value};

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

impl Graph {
    /// Describes the first broken invariant.
    pub fn verify(&self) -> Result<(), String> {
        let order = Loops::new(self).order;
        let dominators = Dominators::new(self, &order);
        let mut defined = vec![false; self.nodes.len()];
        let available = |defined: &[bool], value: Value, block: BlockId| {
            self[value].op.floats() || defined[value.index()] && dominators.dominates(self[value].block, block)
        };
        for &id in &order {
            let block = &self[id];
            self.verify_edges(id)?;
            for &value in block.phis.iter().chain(&block.nodes) {
                let node = &self[value];
                require!(node.block == id && !defined[value.index()], "v{} is misplaced", value.0);
                require!(node.op.ends_block() == (value == self.last(id)), "b{} ends at v{}", id.0, value.0);
                require!(self.is_well_typed(value), "v{} has ill-typed arguments", value.0);
                let args = self.args(value).iter().copied().filter(|_| node.op != Op::Phi);
                for used in args.chain(self.frames(node.state).flat_map(|state| self.state_values(state))) {
                    require!(available(&defined, used, id), "v{} uses v{} out of its reach", value.0, used.0);
                }
                defined[value.index()] = true;
            }
        }
        for block in order.iter().map(|&id| &self[id]) {
            for &phi in &block.phis {
                require!(self.args(phi).len() == block.preds.len(), "v{} has the wrong number of arguments", phi.0);
                for (&used, &pred) in self.args(phi).iter().zip(&block.preds) {
                    require!(available(&defined, used, pred), "v{} uses v{} out of its reach", phi.0, used.0);
                }
            }
        }
        Ok(())
    }

    fn verify_edges(&self, id: BlockId) -> Result<(), String> {
        let block = &self[id];
        require!(!block.nodes.is_empty(), "b{} has no end", id.0);
        require!(!block.is_header || block.preds.len() == 2, "loop b{} needs an entry and a back edge", id.0);
        let expected = match self[self.last(id)].op {
            Op::Goto => 1,
            Op::Branch(_) | Op::Invoke => 2,
            Op::Table(_) => block.succs.len(),
            _ => 0,
        };
        require!(block.succs.len() == expected, "b{} has the wrong number of successors", id.0);
        for &succ in &block.succs {
            require!(self[succ].preds.contains(&id), "b{} does not know its predecessor b{}", succ.0, id.0);
            require!(expected == 1 || self[succ].preds.len() == 1, "the edge b{} -> b{} is critical", id.0, succ.0);
        }
        Ok(())
    }

    fn is_well_typed(&self, value: Value) -> bool {
        let (node, args) = (&self[value], self.args(value));
        let ty = |index: usize| args.get(index).map(|&arg| self[arg].ty);
        let relates = |test| match test {
            Test::Instance | Test::NullOrInstance => (ty(0), ty(1)) == (Some(Type::Ref), Some(Type::Meta)),
            _ => ty(0) == ty(1),
        };
        match node.op {
            Op::Phi => args.iter().all(|&arg| self[arg].ty == node.ty),
            Op::Binary(Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft) => {
                (ty(0), ty(1)) == (Some(node.ty), Some(Type::Int))
            }
            Op::Binary(_) => ty(0) == Some(node.ty) && ty(1) == ty(0),
            Op::Select(cond) => relates(cond.test) && ty(2) == Some(node.ty) && ty(3) == ty(2),
            Op::Guard(cond, _) => relates(cond.test) && node.state.is_some(),
            Op::Branch(cond) => relates(cond.test),
            Op::Load(access) => args.len() == access.place.arity() && node.ty == access.kind.value_type(),
            Op::Store(access) => ty(access.place.arity()) == Some(access.kind.value_type()),
            Op::Call => ty(0) == Some(Type::Meta) && node.state.is_some(),
            _ => true,
        }
    }
}
