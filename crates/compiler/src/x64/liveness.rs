//! Where each value is live and where it is used.
//!
//! The nodes are numbered along [`Loops::order`]. Node number `n` reads its arguments at position `2n` and its state at
//! `2n + 1`.

use std::cell::OnceCell;
use std::ops::Range;

use crate::ir::{BlockId, Graph, Loops, Op, Value};

/// Marks on values and states, all cleared in constant time.
struct Marks {
    epoch: u32,
    values: Vec<u32>,
    states: Vec<u32>,
}

impl Marks {
    /// Returns whether the mark is new.
    #[inline]
    fn mark(&mut self, value: Value) -> bool {
        std::mem::replace(&mut self.values[value.index()], self.epoch) != self.epoch
    }
}

#[derive(Clone, Copy)]
pub struct Use {
    value: Value,
    pub position: u32,
    pub frequency: f32,
}

pub struct Liveness<'g> {
    graph: &'g Graph,
    loops: &'g Loops,
    fused: &'g [bool],
    /// Without the block's own phis, and without constants.
    pub live_in: Vec<Vec<Value>>,
    /// The positions of each block.
    pub spans: Vec<Range<u32>>,
    /// For each value, positions that enclose its life.
    pub intervals: Vec<(u32, u32)>,
    marks: Marks,
    /// For the marked values: their last use in the block that was scanned last.
    last_use: Vec<u32>,
    /// The uses that want a register, by value and position. Small methods never ask.
    uses: OnceCell<Vec<Use>>,
}

impl<'g> Liveness<'g> {
    pub fn new(graph: &'g Graph, loops: &'g Loops, fused: &'g [bool]) -> Self {
        let count = graph.nodes.len();
        let mut this = Self {
            graph,
            loops,
            fused,
            live_in: vec![Vec::new(); graph.blocks.len()],
            spans: vec![0..0; graph.blocks.len()],
            intervals: vec![(0, 0); count],
            marks: Marks { epoch: 0, values: vec![0; count], states: vec![0; graph.states.len()] },
            last_use: vec![0; count],
            uses: OnceCell::new(),
        };
        let mut position = 0;
        for &block in &loops.order {
            let start = position;
            graph[block].phis.iter().for_each(|phi| this.intervals[phi.index()] = (start, start));
            for value in &graph[block].nodes {
                // The prologue takes all the arguments over at once.
                let is_argument = matches!(graph[*value].op, Op::Param(_));
                this.intervals[value.index()] = (if is_argument { 0 } else { position }, position);
                position += 2;
            }
            this.spans[block.index()] = start..position;
        }
        let mut found = Vec::new();
        for &block in loops.order.iter().rev() {
            this.scan(block, |value| found.push(value));
            found.retain(|&value| !graph[value].op.floats());
            for &value in &found {
                let end = &mut this.intervals[value.index()].1;
                *end = this.last_use[value.index()].min(this.spans[block.index()].end).max(*end);
            }
            this.live_in[block.index()] = found.drain(..).filter(|&value| graph[value].block != block).collect();
            if let Some(id) = loops.innermost(block).filter(|_| graph[block].is_header) {
                this.extend_over_loop(loops.blocks(&loops.loops[id]));
            }
        }
        this
    }

    /// What is live into a loop's header is live throughout the loop.
    fn extend_over_loop(&mut self, blocks: &[BlockId]) {
        let through = self.live_in[blocks[0].index()].clone();
        for block in &blocks[1..] {
            self.marks.epoch += 1;
            let live = &mut self.live_in[block.index()];
            live.iter().for_each(|&value| _ = self.marks.mark(value));
            live.extend(through.iter().filter(|&&value| self.marks.mark(value)));
        }
        let end = self.spans[blocks[blocks.len() - 1].index()].end;
        through.iter().for_each(|value| self.intervals[value.index()].1 = self.intervals[value.index()].1.max(end));
    }

    /// Finds the last use in `block` of each value that is live in it, and reports each such value once.
    pub fn scan(&mut self, block: BlockId, mut found: impl FnMut(Value)) {
        let Self { graph, marks, last_use, fused, .. } = self;
        marks.epoch += 1;
        let mut note = |marks: &mut Marks, value: Value, position: u32| {
            if marks.mark(value) {
                last_use[value.index()] = position;
                found(value);
            }
        };
        for &succ in &graph[block].succs {
            self.live_in[succ.index()].iter().for_each(|&value| note(marks, value, u32::MAX));
            if !graph[succ].phis.is_empty() {
                let index = graph.pred_index(succ, block);
                graph[succ].phis.iter().for_each(|&phi| note(marks, graph.arg(phi, index), u32::MAX));
            }
        }
        let mut position = self.spans[block.index()].end;
        for &value in graph[block].nodes.iter().rev() {
            position -= 2;
            let load = graph.args(value).iter().copied().take(2).find(|arg| fused[arg.index()]);
            for user in [value].into_iter().chain(load) {
                for state in graph.frames(graph[user].state) {
                    if std::mem::replace(&mut marks.states[state.index()], marks.epoch) == marks.epoch {
                        break;
                    }
                    graph.state_values(state).for_each(|used| note(marks, used, position + 1));
                }
            }
            let args = graph.args(value).iter().chain(load.map_or(&[][..], |load| graph.args(load)));
            args.filter(|&&arg| Some(arg) != load).for_each(|&arg| note(marks, arg, position));
        }
    }

    /// Whether the block that was scanned last needs `value` at or after `position`.
    #[inline]
    pub fn is_needed(&self, value: Value, position: u32) -> bool {
        self.marks.values[value.index()] == self.marks.epoch && self.last_use[value.index()] >= position
    }

    pub fn uses(&self, value: Value) -> &[Use] {
        let all = self.uses.get_or_init(|| self.find_uses());
        let rest = &all[all.partition_point(|it| it.value < value)..];
        &rest[..rest.partition_point(|it| it.value == value)]
    }

    fn find_uses(&self) -> Vec<Use> {
        let (graph, mut uses) = (self.graph, Vec::new());
        for &block in &self.loops.order {
            let frequency = graph[block].frequency;
            for (&user, position) in graph[block].nodes.iter().zip(self.spans[block.index()].clone().step_by(2)) {
                let mut add = |value| uses.push(Use { value, position, frequency });
                if graph[user].op == Op::Goto {
                    let succ = graph[block].succs[0];
                    let index = graph.pred_index(succ, block);
                    graph[succ].phis.iter().for_each(|&phi| add(graph.arg(phi, index)));
                }
                for &arg in graph.args(user) {
                    if self.fused[arg.index()] { graph.args(arg).iter().copied().for_each(&mut add) } else { add(arg) }
                }
            }
        }
        uses.sort_unstable_by_key(|it| (it.value, it.position));
        uses
    }

    /// The positions of a loop.
    pub fn span_of_loop(&self, id: usize) -> Range<u32> {
        let blocks = self.loops.blocks(&self.loops.loops[id]);
        self.spans[blocks[0].index()].start..self.spans[blocks[blocks.len() - 1].index()].end
    }

    /// Roughly how many positions after `position`, in `block`, a register is next wanted for `value`.
    pub fn next_use(&self, value: Value, block: BlockId, position: u32) -> u32 {
        let threshold = self.graph[block].frequency * 0.02;
        let mut uses = self.uses(value).iter().filter(|it| it.frequency >= threshold).map(|it| it.position);
        let ahead = uses.clone().find(|&at| at >= position);
        let Some(span) = self.loops.innermost(block).map(|id| self.span_of_loop(id)) else {
            return ahead.map_or(u32::MAX, |at| at - position);
        };
        let is_invariant = self.intervals[value.index()].0 < span.start && !self.graph[value].op.floats();
        match (ahead, uses.find(|at| span.contains(at)).filter(|_| is_invariant)) {
            (Some(at), _) if at < span.end => at - position,
            (_, Some(first)) => span.end - position + first - span.start,
            (ahead, None) => ahead.map_or(u32::MAX, |at| at + (1 << 24)),
        }
    }
}
