//! The IR as text.

use std::fmt::{self, Write};

use super::{Access, Cond, Graph, Loops, Mode, Op, StateId, Type, Value};

impl fmt::Display for Cond {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", if self.negated { "!" } else { "" }, self.test)
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::CLASS => f.write_str("class"),
            Self::LENGTH => f.write_str("length"),
            Self { place, kind, mode: Mode::Plain, offset, .. } => write!(f, "{place:?}+{offset}:{kind:?}"),
            Self { place, kind, mode, offset, .. } => write!(f, "{place:?}+{offset}:{kind:?}:{mode:?}"),
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Binary(op) => write!(f, "{op:?}"),
            Self::Unary(op) => write!(f, "{op:?}"),
            Self::Select(cond) => write!(f, "Select {cond}"),
            Self::Branch(cond) => write!(f, "Branch {cond}"),
            Self::Guard(cond, reason) => write!(f, "Guard({reason:?}) {cond}"),
            Self::Load(access) => write!(f, "Load {access}"),
            Self::Store(access) => write!(f, "Store {access}"),
            Self::CompareExchange(access) => write!(f, "CompareExchange {access}"),
            Self::Exchange(access) => write!(f, "Exchange {access}"),
            Self::FetchAdd(access) => write!(f, "FetchAdd {access}"),
            Self::New { class, .. } => write!(f, "New {class:?}"),
            other => write!(f, "{other:?}"),
        }
    }
}

impl Graph {
    fn name(&self, value: Value) -> String {
        match (self[value].op, self[value].ty) {
            (Op::Const(_), Type::Void) => "_".into(),
            (Op::Const(_), Type::Ref) => "null".into(),
            (Op::Const(bits), Type::Float) => format!("{:?}f", f32::from_bits(bits as u32)),
            (Op::Const(bits), Type::Double) => format!("{:?}", f64::from_bits(bits as u64)),
            (Op::Const(bits), Type::Long) => format!("{bits}L"),
            (Op::Const(bits), _) => bits.to_string(),
            (Op::Symbol(symbol), _) => format!("{symbol:?}"),
            (op, _) if op.floats() => op.to_string(),
            _ => format!("v{}", value.0),
        }
    }

    fn names(&self, values: impl Iterator<Item = Value>) -> String {
        values.map(|value| self.name(value)).collect::<Vec<_>>().join(", ")
    }

    fn state_text(&self, state: StateId) -> String {
        let at = self[state].position;
        format!(" [s{}@{}: {}]", at.scope, at.bci, self.names(self.state_values(state)))
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for id in Loops::new(self).order {
            let block = &self[id];
            write!(f, "b{}{} x{:.3}", id.0, if block.is_header { " loop" } else { "" }, block.frequency)?;
            block.preds.iter().try_for_each(|pred| write!(f, " <- b{}", pred.0))?;
            for &value in block.phis.iter().chain(&block.nodes) {
                let node = &self[value];
                f.write_str("\n  ")?;
                if node.ty != Type::Void {
                    write!(f, "v{}: {:?} = ", value.0, node.ty)?;
                }
                f.write_str(format!("{} {}", node.op, self.names(self.args(value).iter().copied())).trim_end())?;
                self.frames(node.state).try_for_each(|state| f.write_str(&self.state_text(state)))?;
            }
            block.succs.iter().try_for_each(|succ| write!(f, " -> b{}", succ.0))?;
            f.write_char('\n')?;
        }
        Ok(())
    }
}
