//! The order in which a method's blocks are parsed, and its loops.
//!
//! The passes need each loop to have one entry. On-stack replacement enters the loops around its own from the side, and so do
//! coroutines as they resume. The rest of such a first iteration is parsed as a copy, which then enters by the header.

use dewar_classfile::flow::{BlockId, Graph, Liveness};
use dewar_classfile::{Code, Method};
use rustc_hash::FxHashMap;

use crate::{Bailout, profile};

/// Which of [`Outline::breached`] a path has entered from the side, and has yet to reach the header of.
type Version = u64;

/// Nested loops with side entries could multiply a method's blocks without end.
const MOST_COPIES: usize = 8;

/// A block, or a copy of one.
#[derive(Debug)]
pub struct Part {
    pub block: BlockId,
    version: Version,
    /// If the part heads a loop: which parts are in it.
    pub members: Option<Vec<bool>>,
    /// The header of the innermost loop that it is in.
    pub inside: Option<usize>,
}

pub struct Outline<'a> {
    pub code: Code<'a>,
    pub graph: Graph,
    pub liveness: Liveness,
    pub profile: profile::Layout,
    /// In reverse postorder.
    pub parts: Vec<Part>,
    index: FxHashMap<(BlockId, Version), usize>,
    /// The loops with side entries: the header, and which blocks are in it.
    breached: Vec<(BlockId, Vec<bool>)>,
}

impl<'a> Outline<'a> {
    pub fn new(body: Method<'a>, entry: u32, keeps_locals: bool) -> Result<Self, Bailout> {
        let code = body.code().ok_or(Bailout::Malformed)?;
        let graph = Graph::new(code);
        if graph.has_subroutines() {
            return Err(Bailout::Subroutines);
        }
        let entry = graph.block_starting_at(entry).ok_or(Bailout::Malformed)?;
        let liveness = if keeps_locals { Liveness::of_held(body, &graph) } else { Liveness::new(code, &graph) };
        let profile = profile::Layout::new(code);
        let (parts, index, breached) = Default::default();
        let mut this = Self { code, graph, liveness, profile, parts, index, breached };
        let mut breached = this.arrange(0)?;
        if entry != 0 {
            let part = *this.index.get(&(entry, 0)).ok_or(Bailout::Malformed)?;
            breached.extend((0..part).filter(|&header| this.parts[header].members.as_ref().is_some_and(|it| it[part])));
        } else if breached.is_empty() {
            return Ok(this);
        }
        breached.sort_unstable();
        breached.dedup();
        this.breached = breached.into_iter().map(|header| this.blocks_of_loop(header)).collect();
        let is_reducible = this.breached.len() <= Version::BITS as usize && this.arrange(entry)?.is_empty();
        if is_reducible { Ok(this) } else { Err(Bailout::Irreducible) }
    }

    fn blocks_of_loop(&self, header: usize) -> (BlockId, Vec<bool>) {
        let mut blocks = vec![false; self.graph.blocks().len()];
        let members = self.parts[header].members.iter().flatten();
        self.parts.iter().zip(members).for_each(|(part, &member)| blocks[part.block] = member);
        (self.parts[header].block, blocks)
    }

    /// The version of a block that is reached from another, or from outside the method.
    fn version_of(&self, from: Option<(BlockId, Version)>, to: BlockId) -> Version {
        self.breached.iter().enumerate().fold(0, |version, (bit, (header, blocks))| {
            let is_sidelong = from.is_none_or(|(from, before)| !blocks[from] || before >> bit & 1 != 0);
            version | Version::from(blocks[to] && to != *header && is_sidelong) << bit
        })
    }

    /// The part that an edge from part `from` to a block leads to.
    pub fn target(&self, from: usize, to: BlockId) -> usize {
        self.index[&(to, self.version_of(Some((self.parts[from].block, self.parts[from].version)), to))]
    }

    fn successor(&self, block: BlockId, number: usize) -> Option<BlockId> {
        let (normal, catches) = (self.graph.successors(block), self.graph.catches(block));
        normal.get(number).copied().or_else(|| Some(catches.get(number - normal.len())?.handler))
    }

    /// Makes the parts. Gives the headers of the loops that have side entries.
    fn arrange(&mut self, entry: BlockId) -> Result<Vec<usize>, Bailout> {
        let start = (entry, self.version_of(None, entry));
        let mut index = FxHashMap::from_iter([(start, 0)]);
        let (mut stack, mut order) = (vec![(start, 0)], Vec::new());
        while let Some(&mut ((block, version), ref mut next)) = stack.last_mut() {
            *next += 1;
            match self.successor(block, *next - 1).map(|to| (to, self.version_of(Some((block, version)), to))) {
                _ if index.len() > MOST_COPIES * self.graph.blocks().len().max(100) => {
                    return Err(Bailout::Irreducible);
                }
                Some(to) if index.insert(to, 0).is_none() => stack.push((to, 0)),
                Some(_) => {}
                None => order.extend(stack.pop().map(|top| top.0)),
            }
        }
        order.reverse();
        index.extend(order.iter().copied().zip(0..));
        self.index = index;
        self.parts =
            order.iter().map(|&(block, version)| Part { block, version, members: None, inside: None }).collect();
        Ok(self.find_loops())
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.parts.iter().enumerate().flat_map(move |(from, part)| {
            (0..).map_while(|number| self.successor(part.block, number)).map(move |to| (from, self.target(from, to)))
        })
    }

    fn find_loops(&mut self) -> Vec<usize> {
        let mut breached = Vec::new();
        if self.edges().all(|(from, to)| from < to) {
            return breached;
        }
        let mut preds = vec![Vec::new(); self.parts.len()];
        self.edges().for_each(|(from, to)| preds[to].push(from));
        for header in 0..self.parts.len() {
            let mut work: Vec<_> = preds[header].iter().copied().filter(|&pred| pred >= header).collect();
            if work.is_empty() {
                continue;
            }
            let mut members = vec![false; self.parts.len()];
            (members[header], self.parts[header].inside) = (true, Some(header));
            while let Some(part) = work.pop() {
                if part < header {
                    breached.push(header);
                } else if !std::mem::replace(&mut members[part], true) {
                    self.parts[part].inside = Some(header);
                    work.extend(&preds[part]);
                }
            }
            self.parts[header].members = Some(members);
        }
        breached
    }

    pub fn has_loops(&self) -> bool {
        self.parts.iter().any(|part| part.members.is_some())
    }

    /// Whether an edge leaves the innermost loop of its source.
    pub fn leaves_loop(&self, from: usize, to: usize) -> bool {
        self.parts[from]
            .inside
            .and_then(|header| self.parts[header].members.as_ref())
            .is_some_and(|members| !members[to])
    }

    /// Which locals the chosen parts store to.
    pub fn assigned(&self, is_chosen: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut assigned = vec![false; self.code.max_locals().into()];
        for (_, part) in self.parts.iter().enumerate().filter(|&(index, _)| is_chosen(index)) {
            let accesses = self.graph.blocks()[part.block].instructions(self.code.bytes()).filter_map(|it| it.local());
            for access in accesses.filter(|access| access.writes) {
                assigned.iter_mut().skip(access.slot.into()).take(access.kind.slots().into()).for_each(|it| *it = true);
            }
        }
        assigned
    }
}
