//! Moves what does not change in a loop out of it: arithmetic, loads, and guards.
//!
//! A guard that is moved may fail although the loop would never have reached it. That is recorded against the loop, which
//! then keeps its guards.

use dewar_layout::code_info::Reason;
use rustc_hash::FxHashSet;

use super::effects::Effects;
use super::preheader::Preheader;
use super::{Context, Pass};
use crate::ir::{Access, Binary, Cond, Graph, Loop, Loops, Mode, Op, Place, Test, Value};

pub const HOIST: Pass = Pass { name: "hoist", run };

/// A block that runs in fewer of the iterations keeps its nodes.
const OFTEN: f32 = 0.3;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let loops = Loops::new(graph);
    for it in &loops.loops {
        if let Some(preheader) = Preheader::new(graph, it.header) {
            let may_guess = preheader.may_guess(context, Reason::LoopPredicate);
            let effects = Effects::of(preheader.graph, loops.blocks(it));
            let (tested, in_bounds) = Default::default();
            Hoister { preheader, loops: &loops, of: it, effects, may_guess, tested, in_bounds }.run();
        }
    }
    !loops.loops.is_empty()
}

struct Hoister<'g> {
    preheader: Preheader<'g>,
    loops: &'g Loops,
    of: &'g Loop,
    effects: Effects,
    may_guess: bool,
    /// The objects about which a test that stays in the loop may have proved something. A load from one may be safe only
    /// after that test.
    tested: FxHashSet<Value>,
    /// The arrays and indices whose checks have been moved.
    in_bounds: FxHashSet<(Value, Value)>,
}

impl Hoister<'_> {
    fn run(mut self) {
        for &block in self.loops.blocks(self.of) {
            let graph = &mut *self.preheader.graph;
            let is_often = graph[block].frequency >= OFTEN * graph[self.of.header].frequency;
            let mut nodes = std::mem::take(&mut graph[block].nodes);
            nodes.retain(|&node| !(is_often && self.try_hoist(node)) && self.keep(node));
            self.preheader.graph[block].nodes = nodes;
        }
    }

    fn keep(&mut self, node: Value) -> bool {
        let graph = &*self.preheader.graph;
        if matches!(graph[node].op, Op::Guard(..) | Op::Branch(_)) {
            self.tested
                .extend(graph.args(node).iter().map(|&arg| graph.loaded_from(arg, Access::CLASS).unwrap_or(arg)));
        }
        true
    }

    fn try_hoist(&mut self, node: Value) -> bool {
        let graph = &*self.preheader.graph;
        let args = graph.args(node);
        if !args.iter().all(|&arg| self.loops.is_invariant(graph, self.of, arg)) {
            return false;
        }
        let can_move = match graph[node].op {
            Op::Binary(Binary::Div | Binary::Rem) => graph[node].ty.is_float(),
            Op::Load(access) => self.can_load_early(access, args),
            Op::Guard(cond, _) if self.may_guess => {
                let array = graph
                    .loaded_from(args[1], Access::LENGTH)
                    .filter(|_| cond == Cond { test: Test::Below, negated: false });
                self.in_bounds.extend(array.map(|array| (array, args[0])));
                self.preheader.adopt_guard(node, Reason::LoopPredicate);
                return true;
            }
            op => op.is_pure(),
        };
        if can_move {
            self.preheader.adopt(node);
        }
        can_move
    }

    fn can_load_early(&self, access: Access, args: &[Value]) -> bool {
        let is_constant = access.mode == Mode::Immutable || access.is_tracked() && !self.effects.may_change(access);
        let is_within = || access.place != Place::Element || self.in_bounds.contains(&(args[0], args[1]));
        is_constant && !self.tested.contains(&args[0]) && is_within()
    }
}
