//! Copies the graph through the builder, which simplifies it again.
//!
//! The parser had to guess at each loop's header, not having seen the body. Now the phis that do not change are gone, and
//! what each loop stores to is known; and other passes may have exposed constants and redundant checks.

use smallvec::SmallVec;

use super::branches;
use super::effects::Effects;
use super::{Context, Pass};
use crate::build::{Builder, Condition, Decision, Edge};
use crate::ir::{BlockId, Graph, List, Loops, Op, State, StateId, Symbol, Value};

pub const SIMPLIFY: Pass = Pass { name: "simplify", run };

struct Copier<'o, 'f, 'v, 'a> {
    old: &'o Graph,
    b: Builder<'f, 'v, 'a>,
    uses: Vec<u8>,
    values: Vec<Value>,
    states: Vec<Option<StateId>>,
    /// For each old block, the paths that have reached it, with their values for its phis.
    arrivals: Vec<Vec<(Edge, SmallVec<[Value; 4]>)>>,
    /// The copy of each loop's header, while its back edge is to come.
    headers: Vec<Option<BlockId>>,
}

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let (old, loops) = (&*graph, Loops::new(graph));
    let mut b = Builder::new(context.facts, context.machine, old.nodes.len());
    (b.graph.scopes, b.graph.tables, b.graph.shapes) = (old.scopes.clone(), old.tables.clone(), old.shapes.clone());
    b.graph.vector_loops.clone_from(&old.vector_loops);
    b.graph.vector_bytes = old.vector_bytes;
    let mut copier = Copier {
        old,
        b,
        uses: old.count_uses(),
        values: vec![Value::NONE; old.nodes.len()],
        states: vec![None; old.states.len()],
        arrivals: old.blocks.iter().map(|_| Vec::new()).collect(),
        headers: vec![None; old.blocks.len()],
    };
    for &block in &loops.order {
        if block == BlockId::ENTRY || copier.begin(block, &loops) {
            copier.copy_nodes(block);
        }
    }
    for header in copier.headers.into_iter().flatten() {
        copier.b.end_loop(header, &[]);
    }
    *graph = copier.b.graph;
    false
}

impl Copier<'_, '_, '_, '_> {
    fn value(&mut self, old: Value) -> Value {
        let node = &self.old[old];
        if node.op.floats() && self.values[old.index()] == Value::NONE {
            self.values[old.index()] = match node.op {
                Op::Symbol(Symbol::Class(class)) => self.b.class(class),
                Op::Object(object) => self.b.object(object),
                op => self.b.graph.constant(op, node.ty),
            };
        }
        self.values[old.index()]
    }

    fn values(&mut self, list: List) -> SmallVec<[Value; 16]> {
        self.old.list(list).iter().map(|&value| self.value(value)).collect()
    }

    fn state(&mut self, id: StateId) -> StateId {
        if let Some(done) = self.states[id.index()] {
            return done;
        }
        let old = self.old[id];
        let parent = old.parent.map(|parent| self.state(parent));
        let (values, objects) = (self.values(old.values), self.values(old.objects));
        let graph = &mut self.b.graph;
        let slots = graph.slots.len() as u32;
        graph.slots.extend_from_slice(&self.old.slots[old.slots as usize..][..values.len() - usize::from(old.locks)]);
        let state = State { parent, slots, values: graph.new_list(&values), objects: graph.new_list(&objects), ..old };
        *self.states[id.index()].insert(graph.new_state(state))
    }

    /// Returns whether any path reaches the block.
    fn begin(&mut self, block: BlockId, loops: &Loops) -> bool {
        let (old, paths) = (self.old, std::mem::take(&mut self.arrivals[block.index()]));
        let (edges, inputs): (Vec<_>, Vec<_>) = paths.into_iter().unzip();
        self.b.merge(edges);
        if !self.b.is_alive() {
            return false;
        }
        if let Some(id) = loops.innermost(block).filter(|_| old[block].is_header) {
            self.headers[block.index()] = Some(self.b.begin_loop(old[block].frequency));
            let effects = Effects::of(old, loops.blocks(&loops.loops[id]));
            self.b.forget(|access| effects.may_change(access));
        }
        for (index, &phi) in old[block].phis.iter().enumerate() {
            let copy = match old[block].is_header {
                true => {
                    let copy = self.b.loop_phi(inputs[0][index]);
                    self.b.stamped(copy, old[phi].stamp)
                }
                false => self.b.phi(&inputs.iter().map(|values| values[index]).collect::<SmallVec<[_; 8]>>()),
            };
            self.values[phi.index()] = copy;
            self.b.refine(copy, old[phi].stamp);
        }
        true
    }

    fn copy_nodes(&mut self, block: BlockId) {
        for &value in &self.old[block].nodes {
            self.b.origin = self.old[value].origin;
            self.values[value.index()] = self.copy(value, block);
            if !self.b.is_alive() {
                return;
            }
        }
    }

    fn copy(&mut self, value: Value, block: BlockId) -> Value {
        let (old, node) = (self.old, self.old[value]);
        let args = self.values(node.args);
        let condition = |cond| Condition { cond, a: args[0], b: args[1] };
        let share = |succ: BlockId| old[succ].frequency / old[block].frequency.max(f32::MIN_POSITIVE);
        match node.op {
            Op::Binary(op) => return self.b.binary(op, args[0], args[1]),
            Op::Unary(op) => return self.b.unary(op, node.ty, args[0]),
            Op::Fma => return self.b.fma(&args),
            Op::Compare(unordered) => return self.b.compare(args[0], args[1], unordered),
            Op::Select(cond) => return self.b.select(condition(cond), args[2], args[3]),
            Op::Lanes(op, species) => return self.b.lanewise(op, species, node.ty, &args),
            Op::Unwrap(wrapper) => return self.b.unwrap(wrapper, args[0]),
            Op::Wrap(wrapper) => {
                let state = node.state.map(|state| self.state(state));
                return self.b.wrap(wrapper, args[0], state);
            }
            Op::Load(access) => return self.b.load_as(access, &args, node.stamp),
            Op::Store(access) => self.b.store(access, &args),
            Op::Guard(cond, reason) => {
                let decision = self.b.decide(condition(cond));
                if let Some(state) = node.state.filter(|_| decision != Decision::Always) {
                    let state = self.state(state);
                    self.b.guard(decision, reason, state);
                }
            }
            Op::Goto => self.goto(block),
            Op::Branch(cond) if let Some(join) = branches::selection_join(old, block) => {
                self.select(condition(cond), block, join)
            }
            Op::Branch(cond) => {
                let edges = self.b.branch(condition(cond), share(old[block].succs[0]).min(1.0));
                old[block].succs.iter().zip(edges).for_each(|(&succ, edge)| self.arrive(succ, edge));
            }
            Op::Table(table) if self.b.graph.bits(args[0]).is_some() => {
                let index = self.b.graph.bits(args[0]).and_then(|index| old.tables[table as usize].get(index as usize));
                let edge = self.b.suspend();
                self.arrive(old[block].succs[index.map_or(0, |&succ| succ.into())], edge);
            }
            Op::Table(_) | Op::Invoke => {
                let shares: Vec<_> = old[block].succs.iter().map(|&succ| share(succ)).collect();
                let edges = self.b.fork(node.op, &args, &shares);
                old[block].succs.iter().zip(edges).for_each(|(&succ, edge)| self.arrive(succ, Some(edge)));
            }
            op => {
                let state = node.state.map(|state| self.state(state));
                let copy = self.b.append(op, node.ty, &args, state);
                return self.b.stamped(copy, node.stamp);
            }
        }
        Value::NONE
    }

    fn arrive(&mut self, block: BlockId, edge: Option<Edge>) {
        self.arrivals[block.index()].extend(edge.map(|edge| (edge, SmallVec::new())));
    }

    /// Runs both arms of a branch, and selects between their values.
    fn select(&mut self, condition: Condition, block: BlockId, join: BlockId) {
        let old = self.old;
        let [if_true, if_false] = [0, 1].map(|arm| {
            let arm = old[block].succs[arm];
            for &value in old[arm].nodes.iter().filter(|&&value| old[value].op != Op::Goto) {
                self.values[value.index()] = self.copy(value, arm);
            }
            self.phi_values(arm, join)
        });
        let values = if_true.into_iter().zip(if_false).map(|(a, b)| self.b.select(condition, a, b)).collect();
        self.reach(join, values);
    }

    fn phi_values(&mut self, from: BlockId, to: BlockId) -> SmallVec<[Value; 4]> {
        let (old, index) = (self.old, self.old.pred_index(to, from));
        old[to].phis.iter().map(|&phi| self.value(old.arg(phi, index))).collect()
    }

    /// Ends the path at `block`; or at one of its successors, if its branch is decided on this path.
    fn reach(&mut self, block: BlockId, values: SmallVec<[Value; 4]>) {
        let old = self.old;
        if let (true, Op::Branch(cond)) = (branches::is_threadable(old, block, &self.uses), old[old.last(block)].op) {
            self.values[old[block].phis[0].index()] = values[0];
            let args = self.values(old[old.last(block)].args);
            if let decision @ (Decision::Always | Decision::Never) =
                self.b.decide(Condition { cond, a: args[0], b: args[1] })
            {
                let edge = self.b.suspend();
                return self.arrive(old[block].succs[usize::from(decision == Decision::Never)], edge);
            }
        }
        self.arrivals[block.index()].extend(self.b.suspend().map(|edge| (edge, values)));
    }

    fn goto(&mut self, from: BlockId) {
        let to = self.old[from].succs[0];
        let values = self.phi_values(from, to);
        match self.headers[to.index()].take() {
            Some(header) => self.b.end_loop(header, &values),
            None => self.reach(to, values),
        }
    }
}
