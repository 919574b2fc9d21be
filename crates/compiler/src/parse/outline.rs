//! The order in which a method's blocks are parsed, and its loops.
//!
//! Entering an inner loop directly, as on-stack replacement does, would give the loops around it a second entry. So the
//! rest of each enclosing loop's first iteration is parsed as a copy, which then enters that loop by its header.

use dewar_classfile::flow::{BlockId, Graph, Liveness};
use dewar_classfile::{Code, Method};
use rustc_hash::FxHashMap;

use crate::{Bailout, profile};

/// A block, or a copy of one.
#[derive(Debug)]
pub struct Part {
    pub block: BlockId,
    /// How many of the loops around the entry have yet to be entered by their headers.
    version: usize,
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
    index: FxHashMap<(BlockId, usize), usize>,
    /// The loops around the entry, outermost first: the header, and which blocks are in it.
    enclosing: Vec<(BlockId, Vec<bool>)>,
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
        let (parts, index, enclosing) = Default::default();
        let mut this = Self { code, graph, liveness, profile, parts, index, enclosing };
        this.arrange(0)?;
        if entry != 0 {
            let part = *this.index.get(&(entry, 0)).ok_or(Bailout::Malformed)?;
            for header in &this.parts[..part] {
                if let Some(members) = header.members.as_ref().filter(|members| members[part]) {
                    let mut blocks = vec![false; this.graph.blocks().len()];
                    this.parts.iter().zip(members).for_each(|(part, &member)| blocks[part.block] = member);
                    this.enclosing.push((header.block, blocks));
                }
            }
            this.arrange(entry)?;
        }
        Ok(this)
    }

    fn version_of(&self, from: usize, to: BlockId) -> usize {
        self.enclosing[..from].iter().take_while(|(header, blocks)| *header != to && blocks[to]).count()
    }

    /// The part that an edge from part `from` to a block leads to.
    pub fn target(&self, from: usize, to: BlockId) -> usize {
        self.index[&(to, self.version_of(self.parts[from].version, to))]
    }

    fn successor(&self, block: BlockId, number: usize) -> Option<BlockId> {
        let (normal, catches) = (self.graph.successors(block), self.graph.catches(block));
        normal.get(number).copied().or_else(|| Some(catches.get(number - normal.len())?.handler))
    }

    fn arrange(&mut self, entry: BlockId) -> Result<(), Bailout> {
        let start = (entry, self.enclosing.len());
        let mut index = FxHashMap::from_iter([(start, 0)]);
        let (mut stack, mut order) = (vec![(start, 0)], Vec::new());
        while let Some(&mut ((block, version), ref mut next)) = stack.last_mut() {
            *next += 1;
            match self.successor(block, *next - 1).map(|to| (to, self.version_of(version, to))) {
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
        self.find_loops()
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.parts.iter().enumerate().flat_map(move |(from, part)| {
            (0..).map_while(|number| self.successor(part.block, number)).map(move |to| (from, self.target(from, to)))
        })
    }

    fn find_loops(&mut self) -> Result<(), Bailout> {
        if self.edges().all(|(from, to)| from < to) {
            return Ok(());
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
                    return Err(Bailout::Irreducible);
                }
                if !std::mem::replace(&mut members[part], true) {
                    self.parts[part].inside = Some(header);
                    work.extend(&preds[part]);
                }
            }
            self.parts[header].members = Some(members);
        }
        Ok(())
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
