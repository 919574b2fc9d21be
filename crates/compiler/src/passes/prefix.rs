//! Puts copies of a loop's iterations before it. The loop stays, and starts from where they end, so nothing after it changes.

use rustc_hash::FxHashMap;

use crate::build::Condition;
use crate::ir::{BlockId, Graph, Loop, Loops, Op, Test, Type, Value};

/// An innermost loop that is left only by its header's test, or to end the method.
pub struct Simple {
    pub header: BlockId,
    /// The other blocks in order, with those that end the method.
    pub body: Vec<BlockId>,
    /// Which successor of the header is the body.
    stays: usize,
    pub size: usize,
}

impl Simple {
    pub fn find(graph: &Graph, loops: &Loops, of: &Loop) -> Option<Self> {
        let (header, blocks) = (of.header, loops.blocks(of));
        let is_inside = |block: &BlockId| loops.contains(of, *block);
        let stays = match &graph[header].succs[..] {
            [a, b] if matches!(graph[graph.last(header)].op, Op::Branch(_)) && is_inside(a) != is_inside(b) => {
                is_inside(b)
            }
            _ => return None,
        };
        let exits = || blocks[1..].iter().flat_map(|&block| &graph[block].succs).filter(|succ| !is_inside(succ));
        let body: Vec<_> = blocks[1..].iter().chain(exits()).copied().collect();
        let size = body.iter().chain([&header]).map(|&block| graph[block].nodes.len()).sum();
        (of.is_innermost && exits().all(|&exit| graph[exit].succs.is_empty())).then_some(Self {
            header,
            body,
            stays: stays.into(),
            size,
        })
    }

    /// How often the header runs for each time that the loop is entered.
    pub fn trips(&self, graph: &Graph) -> f32 {
        graph[self.header].frequency / graph[graph[self.header].preds[0]].frequency.max(f32::MIN_POSITIVE)
    }

    pub fn nodes<'g>(&'g self, graph: &'g Graph) -> impl Iterator<Item = Value> + 'g {
        [&self.header].into_iter().chain(&self.body).flat_map(|&block| &graph[block].nodes).copied()
    }

    /// Notes that the loop itself now makes about this many trips.
    pub fn set_trips(&self, graph: &mut Graph, trips: f32) {
        let factor = (trips / self.trips(graph)).min(1.0);
        self.body.iter().chain([&self.header]).for_each(|&block| graph[block].frequency *= factor);
    }

    /// The copies have done every iteration. `simplify` then removes the body.
    pub fn finish(&self, graph: &mut Graph) {
        decide(graph, graph.last(self.header), 1 - self.stays);
    }
}

/// Makes a branch always go to the successor with this number.
pub fn decide(graph: &mut Graph, branch: Value, successor: usize) {
    let [a, b] = [0, successor as i64].map(|bits| graph.constant(Op::Const(bits), Type::Int));
    (graph[branch].op, graph[branch].args) = (Op::Branch(Test::Eq.of(a, b).cond), graph.new_list(&[a, b]));
}

/// The end of the path that is being built.
#[derive(Clone)]
pub struct End {
    /// It has no last node yet.
    pub block: BlockId,
    /// For each phi of the loop.
    pub values: Vec<Value>,
}

pub struct Prefix<'g> {
    pub graph: &'g mut Graph,
    of: &'g Simple,
    pub end: End,
    /// The newest copy of each of the loop's values.
    pub copies: FxHashMap<Value, Value>,
}

impl<'g> Prefix<'g> {
    pub fn new(graph: &'g mut Graph, of: &'g Simple) -> Self {
        let block = graph[of.header].preds[0];
        graph[block].nodes.pop();
        graph[block].succs.clear();
        let values = graph[of.header].phis.iter().map(|&phi| graph.arg(phi, 0)).collect();
        Self { graph, of, end: End { block, values }, copies: FxHashMap::default() }
    }

    pub fn add(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let node = self.graph.new_node(op, ty, args, self.end.block);
        self.graph[self.end.block].nodes.push(node);
        node
    }

    pub fn copy_of(&self, value: Value) -> Value {
        self.copies.get(&value).copied().unwrap_or(value)
    }

    fn copy(&mut self, node: Value, block: BlockId) -> Value {
        let (args, copies) = (self.graph.args(node).to_vec(), &self.copies);
        let copy = self.graph.new_node(Op::Phi, Type::Void, &args, block);
        self.graph[copy] = crate::ir::Node { args: self.graph[copy].args, block, ..self.graph[node] };
        self.graph.map_node(copy, &|_, value| copies.get(&value).copied().unwrap_or(value));
        self.copies.insert(node, copy);
        copy
    }

    fn go_to(&mut self, block: BlockId) {
        self.add(Op::Goto, Type::Void, &[]);
        self.graph.connect(self.end.block, block);
        self.end.block = block;
    }

    /// Goes on in the first successor, and returns the second.
    pub fn branch(&mut self, Condition { cond, a, b }: Condition, probability: f32) -> End {
        let from = self.end.block;
        self.add(Op::Branch(cond), Type::Void, &[a, b]);
        let [taken, other] = [probability, 1.0 - probability].map(|share| {
            let block = self.graph.new_block(self.graph[from].frequency * share);
            self.graph.connect(from, block);
            block
        });
        self.end.block = taken;
        End { block: other, values: self.end.values.clone() }
    }

    /// Goes on in a new block, with phis of the values here and at `other`; or, in a header, at a back edge to come.
    fn join_in_new_block(&mut self, frequency: f32, other: &[Value]) {
        let block = self.graph.new_block(frequency);
        self.go_to(block);
        for (index, phi) in self.graph[self.of.header].phis.clone().into_iter().enumerate() {
            let joined =
                self.graph.new_node(Op::Phi, self.graph[phi].ty, &[self.end.values[index], other[index]], block);
            self.graph[joined].stamp = self.graph[phi].stamp;
            self.graph[block].phis.push(joined);
            self.end.values[index] = joined;
        }
    }

    pub fn join(&mut self, other: End) {
        self.join_in_new_block(self.graph[self.end.block].frequency + self.graph[other.block].frequency, &other.values);
        let joined = std::mem::replace(&mut self.end.block, other.block);
        self.go_to(joined);
    }

    /// Copies the header's nodes but for its test.
    pub fn copy_header(&mut self, with_poll: bool) {
        let header = self.graph[self.of.header].clone();
        self.copies.extend(header.phis.iter().copied().zip(self.end.values.iter().copied()));
        for &node in &header.nodes[..header.nodes.len() - 1] {
            if with_poll || self.graph[node].op != Op::Poll {
                let copy = self.copy(node, self.end.block);
                self.graph[self.end.block].nodes.push(copy);
            }
        }
    }

    /// The condition under which the loop goes on, after [`Self::copy_header`].
    pub fn own_test(&self) -> Condition {
        let branch = self.graph.last(self.of.header);
        let Op::Branch(cond) = self.graph[branch].op else { unreachable!("a simple loop's header ends in a branch") };
        let [a, b] = [0, 1].map(|index| self.copy_of(self.graph.arg(branch, index)));
        Condition { cond: if self.of.stays == 0 { cond } else { !cond }, a, b }
    }

    /// Copies the rest of an iteration.
    pub fn copy_body(&mut self) {
        let (header, body) = (self.of.header, &self.of.body);
        let scale = self.graph[self.end.block].frequency / self.graph[body[0]].frequency.max(f32::MIN_POSITIVE);
        let first = self.graph.blocks.len();
        let renamed = |block: &BlockId| Some(BlockId((first + body.iter().position(|other| other == block)?) as u32));
        for &block in body {
            let mut it = self.graph[block].clone();
            let copy = self.graph.new_block(0.0);
            it.phis.iter_mut().chain(&mut it.nodes).for_each(|node| *node = self.copy(*node, copy));
            it.preds = it.preds.iter().filter_map(renamed).collect();
            it.succs = it.succs.iter().filter_map(renamed).collect();
            it.frequency *= scale;
            self.graph[copy] = it;
        }
        self.go_to(BlockId(first as u32));
        self.end.block = renamed(&self.graph[header].preds[1]).expect("the back edge comes from the body");
        self.graph[self.end.block].nodes.pop();
        self.end.values = self.graph[header].phis.iter().map(|&phi| self.copy_of(self.graph.arg(phi, 1))).collect();
    }

    /// Adds a loop. It starts as the original's header does, goes on while `test` holds, and then has what `body` adds.
    pub fn repeat(&mut self, trips: f32, test: impl FnOnce(&Self) -> Condition, body: impl FnOnce(&mut Self)) {
        let trips = trips.max(2.0);
        self.join_in_new_block(self.graph[self.end.block].frequency * trips, &self.end.values.clone());
        let header = self.end.block;
        self.graph[header].is_header = true;
        self.copy_header(true);
        let exit = self.branch(test(self), 1.0 - 1.0 / trips);
        body(self);
        self.go_to(header);
        exit.values.iter().zip(&self.end.values).for_each(|(&phi, &next)| self.graph.set_arg(phi, 1, next));
        self.end = exit;
    }

    /// Leads the path into the loop.
    pub fn close(mut self) {
        let header = self.of.header;
        self.add(Op::Goto, Type::Void, &[]);
        self.graph[self.end.block].succs.push(header);
        self.graph[header].preds[0] = self.end.block;
        for (phi, value) in self.graph[header].phis.clone().into_iter().zip(self.end.values) {
            self.graph.set_arg(phi, 0, value);
        }
    }
}

/// The simple loops of a graph, each with what `inspect` finds out about it.
pub fn simple_loops<T>(graph: &Graph, inspect: impl Fn(&Loops, &Loop, &Simple) -> Option<T>) -> Vec<(Simple, T)> {
    if !graph.blocks.iter().any(|block| block.is_header) {
        return Vec::new();
    }
    let loops = Loops::new(graph);
    let describe =
        |it| Simple::find(graph, &loops, it).and_then(|simple| inspect(&loops, it, &simple).map(|more| (simple, more)));
    loops.loops.iter().filter_map(describe).collect()
}
