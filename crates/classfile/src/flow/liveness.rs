//! Which local variables may be read before they are next written.
//!
//! Every instruction is taken to be able to throw, so what a handler needs is live throughout the blocks it covers. A
//! `long` or `double` makes both of its slots live.

use super::{BlockId, FrameMaps, Graph, SlotKind};
use crate::{Code, Instructions, LocalAccess, Method};

/// A set of local-variable slots.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveSet(Vec<u64>);

impl LiveSet {
    #[inline]
    pub fn contains(&self, slot: usize) -> bool {
        contains(&self.0, slot)
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len() * 64).filter(|&slot| self.contains(slot))
    }
}

#[inline]
fn contains(words: &[u64], slot: usize) -> bool {
    words.get(slot / 64).is_some_and(|word| word >> (slot % 64) & 1 != 0)
}

/// Moves the set `live` from after an access to before it.
#[inline]
fn step_back(live: &mut [u64], access: LocalAccess) {
    for slot in (usize::from(access.slot)..).take(access.kind.slots().into()) {
        if let Some(word) = live.get_mut(slot / 64) {
            *word = *word & !(1 << (slot % 64)) | u64::from(access.reads) << (slot % 64);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Liveness {
    /// The length of one set.
    words: usize,
    /// For each block, the set at its start.
    entries: Vec<u64>,
    /// The instructions that use a local, by bci.
    accesses: Vec<(u32, LocalAccess)>,
    /// If every local that has a value counts as live.
    held: Option<Box<FrameMaps>>,
}

impl Liveness {
    pub fn new(code: Code, graph: &Graph) -> Self {
        let words = usize::from(code.max_locals()).div_ceil(64);
        let accesses = Instructions::new(code.bytes()).filter_map(|it| Some((it.bci, it.local()?))).collect();
        let mut liveness = Self { words, entries: vec![0; words * graph.blocks().len()], accesses, held: None };
        let mut live = vec![0; words];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (id, block) in graph.blocks().iter().enumerate().rev() {
                liveness.compute(graph, id, block.start, &mut live);
                let entry = &mut liveness.entries[id * words..][..words];
                changed |= *entry != *live;
                entry.copy_from_slice(&live);
            }
        }
        liveness
    }

    /// For debuggers: a local is live for as long as it has a value. A `long` or `double` has only its second slot.
    pub fn of_held(method: Method, graph: &Graph) -> Self {
        let words = usize::from(method.code().map_or(0, Code::max_locals)).div_ceil(64);
        let mut liveness =
            Self { words, held: Some(Box::new(FrameMaps::new(method.class(), method))), ..Self::default() };
        liveness.entries = graph.blocks().iter().flat_map(|block| liveness.before(graph, block.start).0).collect();
        liveness
    }

    fn entry(&self, block: BlockId) -> &[u64] {
        &self.entries[block * self.words..][..self.words]
    }

    fn compute(&self, graph: &Graph, block: BlockId, bci: u32, live: &mut [u64]) {
        let add = |live: &mut [u64], from| live.iter_mut().zip(self.entry(from)).for_each(|(word, more)| *word |= more);
        live.fill(0);
        graph.successors(block).iter().for_each(|&successor| add(live, successor));
        let end = self.accesses.partition_point(|&(at, _)| at < graph.blocks()[block].end);
        for &(_, access) in self.accesses[..end].iter().rev().take_while(|&&(at, _)| at >= bci) {
            step_back(live, access);
        }
        graph.catches(block).iter().for_each(|catch| add(live, catch.handler));
    }

    /// Whether `slot` is live at the start of `block`.
    #[inline]
    pub fn is_live_in(&self, block: BlockId, slot: usize) -> bool {
        contains(self.entry(block), slot)
    }

    /// The slots that are live before the instruction at `bci`.
    pub fn before(&self, graph: &Graph, bci: u32) -> LiveSet {
        let mut live = vec![0; self.words];
        if let Some(maps) = &self.held {
            for (slot, &kind) in maps.held_at(bci, &|_| 0).locals.iter().enumerate() {
                live[slot / 64] |= u64::from(kind != SlotKind::Dead) << (slot % 64);
            }
        } else if let Some(block) = graph.block_at(bci) {
            self.compute(graph, block, bci, &mut live);
        }
        LiveSet(live)
    }
}
