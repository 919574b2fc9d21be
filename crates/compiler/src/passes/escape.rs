//! Escape analysis: an object that no other code can see is kept as separate values, and its monitor is not taken.
//!
//! Frame states do not count as escapes, since deoptimisation can allocate the object. `sink` and `merge` prepare the
//! objects that escape on only some paths, or meet in phis.

use dewar_layout::code_info::Form;
use dewar_layout::object::HEADER_SIZE;
use rustc_hash::FxHashMap;

use super::prune::PRUNE;
use super::{Context, Pass};
use crate::ir::{
    Access, Binary, BlockId, Graph, Kind, Loops, Mode, Op, Place, Shape, State, StateId, Type, Unary, Value,
};

pub const ESCAPE: Pass = Pass { name: "escape", run };

const LONGEST_ARRAY: i64 = 32;
/// An object that is loaded from a removed one is seen for what it is only in the next round.
pub const ROUNDS: usize = 4;

struct Candidate {
    node: Value,
    shape: Shape,
    /// The bytes that accesses may touch.
    body: std::ops::Range<u32>,
    escapes: bool,
    /// For each field: whether it is loaded, or stored to outside the allocation's block.
    is_open: Vec<bool>,
    /// The candidates that are stored in it, each with the field.
    contents: Vec<(usize, usize)>,
    /// The number of its first field among all the fields that are replaced.
    first: usize,
}

struct Analysis {
    candidates: Vec<Candidate>,
    numbers: FxHashMap<Value, usize>,
}

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let before = graph.shapes.len();
    for _ in 0..ROUNDS {
        let mut analysis = Analysis::new(graph, context);
        analysis.find_escapes(graph);
        let may_go_on = analysis.candidates.iter().any(|it| !it.escapes && !it.contents.is_empty());
        analysis.numbers.retain(|_, &mut number| !analysis.candidates[number].escapes);
        if !analysis.numbers.is_empty() {
            Replacer::new(graph, analysis).run();
            (PRUNE.run)(graph, context);
        }
        if !may_go_on {
            break;
        }
    }
    graph.shapes.len() > before
}

/// The offset that an access to the object in `args[0]` touches, if it is known.
fn offset_of(graph: &Graph, access: Access, args: &[Value]) -> Option<u32> {
    match access.place {
        Place::Field if access.mode != Mode::Immutable => access.offset.try_into().ok(),
        Place::Element => (i64::from(access.offset) + (graph.bits(args[1])? << access.kind.shift())).try_into().ok(),
        _ => None,
    }
}

fn describe(graph: &Graph, context: &mut Context, node: Value) -> Option<Candidate> {
    let (class, length, body) = match (graph[node].op, graph.args(node)) {
        (Op::New { class, size }, _) if !context.facts.class(class).is_special => (class, None, HEADER_SIZE..size),
        (Op::NewArray(kind), &[class, length]) => {
            let length = graph.bits(length).filter(|length| (0..=LONGEST_ARRAY).contains(length))? as u32;
            let start = Access::element(kind).offset as u32;
            (graph.class_constant(class)?, Some(length), start..start + (length << kind.shift()))
        }
        _ => return None,
    };
    let is_box = graph[node].state.is_none() && graph.boxes.iter().any(|it| graph.list(it.values)[0] == node);
    let shape = Shape { class, length, fields: Vec::new(), form: if is_box { Form::Boxed } else { Form::Plain } };
    Some(Candidate { node, shape, body, escapes: false, is_open: Vec::new(), contents: Vec::new(), first: 0 })
}

/// Whether the node allocates an object that could be removed.
pub fn is_candidate(graph: &Graph, context: &mut Context, node: Value) -> bool {
    describe(graph, context, node).is_some()
}

impl Analysis {
    fn new(graph: &Graph, context: &mut Context) -> Self {
        let describe = |node| describe(graph, context, node);
        let candidates: Vec<_> =
            graph.blocks.iter().flat_map(|block| &block.nodes).copied().filter_map(describe).collect();
        Self { numbers: candidates.iter().map(|it| it.node).zip(0..).collect(), candidates }
    }

    fn number(&self, graph: &Graph, value: Value) -> Option<usize> {
        matches!(graph[value].op, Op::New { .. } | Op::NewArray(_)).then(|| self.numbers.get(&value).copied())?
    }

    /// The candidate and field that a load or store touches.
    fn field(&mut self, graph: &Graph, node: Value) -> Option<(usize, usize)> {
        let (Op::Load(access) | Op::Store(access)) = graph[node].op else { return None };
        let number = self.number(graph, *graph.args(node).first()?)?;
        let candidate = &mut self.candidates[number];
        let offset = offset_of(graph, access, graph.args(node)).filter(|offset| candidate.body.contains(offset))?;
        let fields = &mut candidate.shape.fields;
        let index = fields.iter().position(|field| field.0 == offset).unwrap_or_else(|| {
            fields.push((offset, access.kind));
            candidate.is_open.push(false);
            fields.len() - 1
        });
        (fields[index].1 == access.kind).then_some((number, index))
    }

    fn find_escapes(&mut self, graph: &Graph) {
        let mut escaped = Vec::new();
        let nodes = graph.blocks.iter().flat_map(|block| block.phis.iter().chain(&block.nodes));
        for &node in nodes.take(if self.candidates.is_empty() { 0 } else { usize::MAX }) {
            let args = graph.args(node);
            if let Some((number, field)) = self.field(graph, node) {
                let is_store = matches!(graph[node].op, Op::Store(_));
                let stored = self.number(graph, args[args.len() - 1]).filter(|_| is_store);
                let holder = &mut self.candidates[number];
                holder.is_open[field] |= !is_store || graph[node].block != graph[holder.node].block;
                holder.contents.extend(stored.map(|stored| (stored, field)));
            } else if !matches!(graph[node].op, Op::MonitorEnter | Op::MonitorExit | Op::KeepAlive) {
                escaped.extend(args.iter().filter_map(|&arg| self.number(graph, arg)));
            }
        }
        // What is in an open field may come out under another name, or meet another value in a phi.
        for holder in &self.candidates {
            escaped.extend(holder.contents.iter().filter(|it| holder.is_open[it.1]).map(|it| it.0));
        }
        while let Some(number) = escaped.pop() {
            if !std::mem::replace(&mut self.candidates[number].escapes, true) {
                escaped.extend(self.candidates[number].contents.iter().map(|it| it.0));
            }
        }
    }
}

/// Builds SSA form for the fields of the objects that do not escape.
struct Replacer<'g> {
    graph: &'g mut Graph,
    analysis: Analysis,
    replacement: Vec<Value>,
    /// The value of each field; none where its object does not exist.
    fields: Vec<Value>,
    /// The last state that was completed, and the result, while no field has changed.
    last: Option<(StateId, StateId)>,
}

impl<'g> Replacer<'g> {
    fn new(graph: &'g mut Graph, mut analysis: Analysis) -> Self {
        let (mut replacement, mut count) = (graph.identity(), 0);
        for candidate in analysis.candidates.iter_mut().filter(|it| !it.escapes) {
            (candidate.first, count) = (count, count + candidate.shape.fields.len());
            graph.shapes.push(candidate.shape.clone());
            replacement[candidate.node.index()] = graph.constant(Op::Virtual(graph.shapes.len() as u32 - 1), Type::Ref);
        }
        Self { graph, analysis, replacement, fields: vec![Value::NONE; count], last: None }
    }

    fn variable(&mut self, node: Value) -> Option<usize> {
        self.analysis.field(self.graph, node).map(|(number, field)| self.analysis.candidates[number].first + field)
    }

    fn run(mut self) {
        let loops = Loops::new(self.graph);
        let mut ends = vec![Vec::new(); self.graph.blocks.len()];
        let mut loop_phis = Vec::new();
        for &block in &loops.order {
            self.join(block, &ends);
            if let Some(id) = loops.innermost(block).filter(|_| self.graph[block].is_header) {
                self.begin_loop(block, loops.blocks(&loops.loops[id]), &mut loop_phis);
            }
            let mut nodes = std::mem::take(&mut self.graph[block].nodes);
            nodes.retain(|&node| self.visit(node));
            self.graph[block].nodes = nodes;
            ends[block.index()].clone_from(&self.fields);
        }
        for (phi, variable) in loop_phis {
            let latch = self.graph[self.graph[phi].block].preds[1];
            self.graph.set_arg(phi, 1, ends[latch.index()][variable]);
        }
        self.graph.substitute(&self.replacement);
    }

    fn phi(&mut self, block: BlockId, values: &[Value]) -> Value {
        let phi = self.graph.new_node(Op::Phi, self.graph[values[0]].ty, values, block);
        self.graph[block].phis.push(phi);
        phi
    }

    fn join(&mut self, block: BlockId, ends: &[Vec<Value>]) {
        self.last = None;
        let preds: Vec<_> = self.graph.forward_preds(block).iter().map(|pred| &ends[pred.index()]).collect();
        let Some(first) = preds.first() else { return };
        self.fields.clone_from(first);
        for variable in (0..first.len()).filter(|&variable| preds.iter().any(|pred| pred[variable] != first[variable]))
        {
            let values: Vec<_> = preds.iter().map(|pred| pred[variable]).collect();
            self.fields[variable] = if values.contains(&Value::NONE) { Value::NONE } else { self.phi(block, &values) };
        }
    }

    fn begin_loop(&mut self, header: BlockId, blocks: &[BlockId], phis: &mut Vec<(Value, usize)>) {
        let nodes = blocks.iter().flat_map(|&block| &self.graph[block].nodes).copied();
        let stores: Vec<_> = nodes.filter(|&node| matches!(self.graph[node].op, Op::Store(_))).collect();
        let mut variables: Vec<_> = stores.into_iter().filter_map(|store| self.variable(store)).collect();
        variables.sort_unstable();
        variables.dedup();
        for variable in variables {
            let initial = self.fields[variable];
            if initial != Value::NONE {
                self.fields[variable] = self.phi(header, &[initial, initial]);
                phis.push((self.fields[variable], variable));
            }
        }
    }

    /// Returns whether the node stays.
    fn visit(&mut self, node: Value) -> bool {
        if let Some(number) = self.analysis.number(self.graph, node) {
            let candidate = &self.analysis.candidates[number];
            for (value, field) in self.fields[candidate.first..].iter_mut().zip(&candidate.shape.fields) {
                *value = self.graph.constant(Op::Const(0), field.1.value_type());
            }
            return false;
        }
        match (self.graph[node].op, self.variable(node)) {
            (Op::Load(_), Some(variable)) => self.replacement[node.index()] = self.fields[variable],
            (Op::Store(access), Some(variable)) => {
                (self.fields[variable], self.last) = (self.stored(node, access), None);
                return self.fields[variable] == node;
            }
            (Op::MonitorEnter | Op::MonitorExit | Op::KeepAlive, _)
                if self.analysis.number(self.graph, self.graph.arg(node, 0)).is_some() => {}
            _ => {
                self.graph[node].state = self.graph[node].state.map(|state| self.completed(state));
                return true;
            }
        }
        false
    }

    /// What the field holds after `store`. If the store narrows its value, the node becomes that narrowing.
    fn stored(&mut self, store: Value, access: Access) -> Value {
        let value = self.graph.arg(store, access.place.arity());
        let (op, args) = match access.kind {
            Kind::I8 => (Op::Unary(Unary::ToByte), vec![value]),
            Kind::I16 => (Op::Unary(Unary::ToShort), vec![value]),
            Kind::U16 => (Op::Binary(Binary::And), vec![value, self.graph.constant(Op::Const(0xffff), Type::Int)]),
            _ => return value,
        };
        let args = self.graph.new_list(&args);
        let node = &mut self.graph[store];
        (node.op, node.ty, node.args) = (op, Type::Int, args);
        store
    }

    /// `state` with the present fields of each removed object that it reaches.
    fn completed(&mut self, state: StateId) -> StateId {
        if let Some(last) = self.last.filter(|last| last.0 == state) {
            return last.1;
        }
        let graph = &*self.graph;
        let removed = |value| self.analysis.number(graph, value);
        let mut work: Vec<_> =
            graph.frames(Some(state)).flat_map(|state| graph.state_values(state)).filter_map(removed).collect();
        let (mut objects, mut listed) = (graph.list(graph[state].objects).to_vec(), Vec::new());
        while let Some(number) = work.pop() {
            if !listed.contains(&number) {
                listed.push(number);
                let candidate = &self.analysis.candidates[number];
                let fields = &self.fields[candidate.first..][..candidate.shape.fields.len()];
                objects.extend([candidate.node].iter().chain(fields));
                work.extend(fields.iter().copied().filter_map(removed));
            }
        }
        let mut result = state;
        if !listed.is_empty() {
            let objects = self.graph.new_list(&objects);
            result = self.graph.new_state(State { objects, ..self.graph[state] });
        }
        self.last = Some((state, result));
        result
    }
}
