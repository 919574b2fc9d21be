//! The order of blocks, their dominators, and loops.

use super::{BlockId, Graph, Value};

impl Graph {
    /// The predecessors of `block` without its back edge.
    pub fn forward_preds(&self, block: BlockId) -> &[BlockId] {
        if self[block].is_header { &self[block].preds[..1] } else { &self[block].preds }
    }

    /// How often each value is used, up to 255. A mention in a state counts as many uses.
    pub fn count_uses(&self) -> Vec<u8> {
        let mut uses = vec![0u8; self.nodes.len()];
        let mut seen = vec![false; self.states.len()];
        for &value in self.blocks.iter().flat_map(|block| block.phis.iter().chain(&block.nodes)) {
            self.args(value).iter().for_each(|arg| uses[arg.index()] = uses[arg.index()].saturating_add(1));
            for state in
                self.frames(self[value].state).take_while(|state| !std::mem::replace(&mut seen[state.index()], true))
            {
                self.state_values(state).for_each(|used| uses[used.index()] = u8::MAX);
            }
        }
        uses
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self[to].is_header && self[to].preds[0] != from
    }
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub parent: Option<usize>,
    /// The loop's blocks, inner loops included, as a range of [`Loops::order`].
    pub blocks: std::ops::Range<usize>,
    pub is_innermost: bool,
}

pub struct Loops {
    /// Every block after its forward predecessors, with each loop's blocks together, and a block's most frequent
    /// successor next where that can be.
    pub order: Vec<BlockId>,
    /// Each block's position in `order`.
    pub rank: Vec<u32>,
    /// Inner loops before the loops around them.
    pub loops: Vec<Loop>,
    innermost: Vec<Option<u32>>,
}

impl Loops {
    pub fn new(graph: &Graph) -> Self {
        let count = graph.blocks.len();
        let mut this = Self {
            order: Vec::with_capacity(count),
            rank: vec![0; count],
            loops: Vec::new(),
            innermost: vec![None; count],
        };
        // An inner loop's header is made after the outer one's.
        for header in (0..count as u32).rev().map(BlockId).filter(|&block| graph[block].is_header) {
            this.collect(graph, header);
        }
        this.sort(graph);
        this
    }

    /// Finds the blocks of a loop whose inner loops are known, by walking back from its back edge.
    fn collect(&mut self, graph: &Graph, header: BlockId) {
        let id = self.loops.len();
        self.loops.push(Loop { header, parent: None, blocks: 0..0, is_innermost: true });
        self.innermost[header.index()] = Some(id as u32);
        let mut work = vec![graph[header].preds[1]];
        while let Some(block) = work.pop() {
            match self.around(block).last() {
                None => {
                    self.innermost[block.index()] = Some(id as u32);
                    work.extend(&graph[block].preds);
                }
                Some(inner) if inner != id => {
                    self.loops[inner].parent = Some(id);
                    self.loops[id].is_innermost = false;
                    work.push(graph[self.loops[inner].header].preds[0]);
                }
                Some(_) => {}
            }
        }
    }

    fn sort(&mut self, graph: &Graph) {
        let mut waiting: Vec<_> =
            (0..graph.blocks.len() as u32).map(|block| graph.forward_preds(BlockId(block)).len()).collect();
        // The blocks that are ready: for each loop, and last for no loop. A header is listed with the enclosing loop.
        let outside = self.loops.len();
        let mut ready = vec![Vec::new(); outside + 1];
        ready[outside].push(BlockId::ENTRY);
        let mut current = outside;
        loop {
            let Some(block) = ready[current].pop() else {
                let Some(finished) = self.loops.get_mut(current) else { return };
                finished.blocks.end = self.order.len();
                current = finished.parent.unwrap_or(outside);
                let exits = &mut ready[current];
                if let Some(best) = (0..exits.len()).max_by(|&a, &b| by_frequency(graph, exits[a], exits[b])) {
                    exits[best..].rotate_left(1);
                }
                continue;
            };
            if let Some(entered) = self.innermost(block).filter(|_| graph[block].is_header) {
                current = entered;
                self.loops[current].blocks.start = self.order.len();
            }
            self.rank[block.index()] = self.order.len() as u32;
            self.order.push(block);
            let mut succs = graph[block].succs.clone();
            succs.reverse();
            succs.sort_by(|&a, &b| by_frequency(graph, a, b));
            for succ in succs.into_iter().filter(|&succ| !graph.is_back_edge(block, succ)) {
                waiting[succ.index()] -= 1;
                if waiting[succ.index()] == 0 {
                    let list = self.around(succ).nth(graph[succ].is_header.into());
                    ready[list.unwrap_or(outside)].push(succ);
                }
            }
        }
    }

    pub fn innermost(&self, block: BlockId) -> Option<usize> {
        self.innermost[block.index()].map(|id| id as usize)
    }

    /// The loops that contain `block`, from the inside out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost(block), |&id| self.loops[id].parent)
    }

    pub fn blocks(&self, of: &Loop) -> &[BlockId] {
        &self.order[of.blocks.clone()]
    }

    pub fn is_invariant(&self, graph: &Graph, of: &Loop, value: Value) -> bool {
        graph[value].op.floats() || !self.contains(of, graph[value].block)
    }

    pub fn contains(&self, of: &Loop, block: BlockId) -> bool {
        of.blocks.contains(&(self.rank[block.index()] as usize))
    }
}

fn by_frequency(graph: &Graph, a: BlockId, b: BlockId) -> std::cmp::Ordering {
    graph[a].frequency.total_cmp(&graph[b].frequency)
}

/// The dominator tree. It can grow while the graph is built, as a block's forward predecessors come before it.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    /// Each block's immediate dominator and depth.
    entries: Vec<(BlockId, u32)>,
}

impl Dominators {
    pub fn new(graph: &Graph, order: &[BlockId]) -> Self {
        let mut this = Self::default();
        order.iter().for_each(|&block| this.add(block, graph.forward_preds(block)));
        this
    }

    pub fn add(&mut self, block: BlockId, preds: &[BlockId]) {
        if self.entries.len() <= block.index() {
            self.entries.resize(block.index() + 1, (BlockId::ENTRY, 0));
        }
        if let Some(parent) = preds.iter().copied().reduce(|a, b| self.common(a, b)) {
            self.entries[block.index()] = (parent, self.depth(parent) as u32 + 1);
        }
    }

    #[inline]
    pub fn parent(&self, block: BlockId) -> BlockId {
        self.entries[block.index()].0
    }

    #[inline]
    pub fn depth(&self, block: BlockId) -> usize {
        self.entries[block.index()].1 as usize
    }

    fn common(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            if self.depth(a) < self.depth(b) { b = self.parent(b) } else { a = self.parent(a) }
        }
        a
    }

    pub fn dominates(&self, a: BlockId, mut b: BlockId) -> bool {
        while self.depth(b) > self.depth(a) {
            b = self.parent(b);
        }
        a == b
    }
}
