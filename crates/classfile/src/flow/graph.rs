//! Basic blocks, and the normal and exceptional edges between them.

use std::ops::Range;

use crate::op::Flow;
use crate::{Code, Instruction, Instructions};

/// A block's position in bytecode order. The entry is block 0.
pub type BlockId = usize;

/// Instructions that run in sequence, and that the same handlers cover.
#[derive(Clone, Debug)]
pub struct Block {
    pub start: u32,
    /// The bci of the last instruction.
    pub last: u32,
    pub end: u32,
    successors: Range<u32>,
    catches: Range<u32>,
}

impl Block {
    pub fn instructions<'a>(&self, code: &'a [u8]) -> Instructions<'a> {
        Instructions::between(code, self.start, self.end)
    }
}

/// An exceptional edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Catch {
    pub handler: BlockId,
    /// The constant-pool index of the class that is caught; 0 catches all.
    pub catch_type: u16,
}

/// A method's control-flow graph. Unreachable code has blocks too.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    blocks: Vec<Block>,
    successors: Vec<BlockId>,
    catches: Vec<Catch>,
    has_subroutines: bool,
}

impl Graph {
    pub fn new(code: Code) -> Self {
        let mut graph = Self::default();
        let continuations = graph.split(code);
        graph.has_subroutines = !continuations.is_empty();
        graph.connect(code.bytes(), &continuations);
        graph.attach_handlers(code);
        graph
    }

    /// Makes the blocks. Returns the bci after each `jsr`.
    fn split(&mut self, code: Code) -> Vec<u32> {
        let mut starts = vec![false; code.bytes().len()];
        let mut mark = |bci: u32| {
            if let Some(start) = starts.get_mut(bci as usize) {
                *start = true;
            }
        };
        let mut continuations = Vec::new();
        for instruction in code.instructions().filter(|instruction| instruction.flow() != Flow::Next) {
            instruction.targets().for_each(&mut mark);
            mark(instruction.next());
            continuations.extend((instruction.flow() == Flow::Jsr).then(|| instruction.next()));
        }
        code.handlers().flat_map(|row| [row.start, row.end, row.handler]).for_each(|bci| mark(bci.into()));
        for instruction in code.instructions() {
            let (last, end) = (instruction.bci, instruction.next());
            match self.blocks.last_mut() {
                Some(block) if !starts[last as usize] => (block.last, block.end) = (last, end),
                _ => self.blocks.push(Block { start: last, last, end, successors: 0..0, catches: 0..0 }),
            }
        }
        continuations
    }

    fn connect(&mut self, code: &[u8], continuations: &[u32]) {
        // The `ret` instructions share one list.
        self.successors = continuations.iter().filter_map(|&bci| self.block_starting_at(bci)).collect();
        let after_subroutines = 0..self.successors.len() as u32;
        let mut listed_by = vec![BlockId::MAX; self.blocks.len()];
        for id in 0..self.blocks.len() {
            let Some(last) = Instruction::decode(code, self.blocks[id].last) else { continue };
            let first = self.successors.len() as u32;
            for bci in last.falls_through().then(|| last.next()).into_iter().chain(last.targets()) {
                if let Some(successor) = self.block_starting_at(bci)
                    && std::mem::replace(&mut listed_by[successor], id) != id
                {
                    self.successors.push(successor);
                }
            }
            self.blocks[id].successors =
                if last.flow() == Flow::Ret { after_subroutines.clone() } else { first..self.successors.len() as u32 };
        }
    }

    fn attach_handlers(&mut self, code: Code) {
        for id in 0..self.blocks.len() {
            let (first, start) = (self.catches.len() as u32, self.blocks[id].start);
            for row in code.handlers().filter(|row| row.covers(start)) {
                let handler = self.block_starting_at(row.handler.into());
                self.catches.extend(handler.map(|handler| Catch { handler, catch_type: row.catch_type }));
                if row.catch_type == 0 {
                    break;
                }
            }
            self.blocks[id].catches = first..self.catches.len() as u32;
        }
    }

    /// In bytecode order.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The block that holds `bci`.
    pub fn block_at(&self, bci: u32) -> Option<BlockId> {
        let id = self.blocks.partition_point(|block| block.end <= bci);
        (id < self.blocks.len()).then_some(id)
    }

    pub fn block_starting_at(&self, bci: u32) -> Option<BlockId> {
        self.block_at(bci).filter(|&id| self.blocks[id].start == bci)
    }

    /// Without repeats; the block that is fallen into comes first. A `jsr` leads to its subroutine, and a `ret` to what
    /// follows every `jsr` of the method.
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        let range = &self.blocks[block].successors;
        &self.successors[range.start as usize..range.end as usize]
    }

    /// The handlers that cover a block, in the order that they are searched, up to the first that catches all.
    pub fn catches(&self, block: BlockId) -> &[Catch] {
        let range = &self.blocks[block].catches;
        &self.catches[range.start as usize..range.end as usize]
    }

    /// Whether the method has a `jsr`.
    pub fn has_subroutines(&self) -> bool {
        self.has_subroutines
    }
}
