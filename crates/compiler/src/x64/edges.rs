//! Register allocation across blocks.
//!
//! The first edge to reach a block decides where its values are, and later edges move theirs to match. Hot blocks are
//! emitted first, so rare paths pay for their own spills. A loop's entry decides by the uses within the loop.

use super::Emitter;
use super::asm::{FLOAT_SCRATCH, Reg, SCRATCH};
use super::registers::{FLOATS, GENERAL, Places, class_of, each};
use crate::ir::{BlockId, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    Reg(Reg),
    Slot(u32),
    Constant(Value),
}

/// To the first from the second.
pub type Move = (Spot, Spot);

impl Emitter<'_> {
    pub(super) fn spot(&mut self, places: &Places, value: Value) -> Spot {
        match places.register(value) {
            _ if self.graph[value].op.floats() => Spot::Constant(value),
            Some(reg) => Spot::Reg(reg),
            None => Spot::Slot(self.slot(value)),
        }
    }

    /// The moves that take the current places to those that `to` starts with.
    pub(super) fn moves_to(&mut self, from: BlockId, to: BlockId) -> Vec<Move> {
        let (graph, index) = (self.graph, self.graph.pred_index(to, from));
        let entry = match self.entries[to.index()].take() {
            Some(entry) if self.is_emitted[to.index()] || graph[from].frequency < 0.2 * graph[to].frequency => entry,
            Some(entry) => self.relaxed(entry, to),
            None if graph[to].is_header => self.places_for_loop(to),
            None => self.places_for_merge(to, index),
        };
        let places = std::mem::take(&mut self.places);
        let source = |value: Value| {
            if graph[value].block == to && graph[to].phis.contains(&value) { graph.arg(value, index) } else { value }
        };
        let mut moves = Vec::new();
        for reg in each(entry.used) {
            moves.push((Spot::Reg(reg), self.spot(&places, source(entry.value(reg)))));
        }
        for &value in entry.spilled.iter().filter(|&&value| source(value) != value || !places.is_spilled(value)) {
            moves.push((Spot::Slot(self.slot(value)), self.spot(&places, source(value))));
        }
        moves.retain(|(to, from)| to != from);
        (self.places, self.entries[to.index()]) = (places, Some(entry));
        moves
    }

    /// Of a value that is promised both in a register and in the frame, keeps what this edge also has.
    fn relaxed(&self, mut entry: Places, block: BlockId) -> Places {
        for reg in each(entry.used) {
            let value = entry.value(reg);
            if let Ok(index) = entry.spilled.binary_search(&value)
                && self.graph[value].block != block
            {
                if self.places.register(value).is_none() {
                    entry.used &= !reg.bit();
                } else if !self.places.is_spilled(value) {
                    entry.spilled.remove(index);
                }
            }
        }
        entry
    }

    fn places_for_merge(&mut self, block: BlockId, index: usize) -> Places {
        let mut entry = Places::default();
        for &value in &self.live.live_in[block.index()] {
            self.places.register(value).inspect(|&reg| entry.bind(reg, value));
            entry.spilled.extend(self.places.is_spilled(value).then_some(value));
        }
        let phis = self.graph[block].phis.iter().map(|&phi| (phi, self.graph.arg(phi, index)));
        self.seat(&mut entry, phis.collect());
        entry
    }

    /// Gives each value a register while they last: by preference the one that holds its source now.
    fn seat(&mut self, entry: &mut Places, mut values: Vec<(Value, Value)>) {
        values.retain(|&(value, source)| {
            let reg = self.places.register(source).filter(|reg| entry.used & reg.bit() == 0);
            reg.inspect(|&reg| entry.bind(reg, value)).is_none()
        });
        for (value, _) in values {
            let free = class_of(self.graph[value].ty) & !entry.used & !self.reserved;
            match self.wanted[value.index()].filter(|reg| free & reg.bit() != 0).or(each(free).last()) {
                Some(reg) => entry.bind(reg, value),
                None => entry.spilled.push(value),
            }
        }
        entry.spilled.sort_unstable();
        entry.spilled.dedup();
        for reg in each(entry.used).filter(|&reg| self.graph[entry.value(reg)].op == crate::ir::Op::Phi) {
            for &arg in self.graph.args(entry.value(reg)).iter().filter(|&&arg| !self.graph[arg].op.floats()) {
                self.wanted[arg.index()] = Some(reg);
            }
        }
    }

    /// The values used most in the loop get registers. If it often calls, whatever does not change stays in the frame.
    fn places_for_loop(&mut self, header: BlockId) -> Places {
        let graph = self.graph;
        let id = self.loops.innermost(header).expect("a header is in its loop");
        let (span, blocks) = (self.live.span_of_loop(id), self.loops.blocks(&self.loops.loops[id]));
        let calls_in = |&block: &BlockId| graph[block].nodes.iter().any(|&value| graph[value].op.is_call());
        let calls: f32 = blocks.iter().filter(|block| calls_in(block)).map(|&block| graph[block].frequency).sum();
        let calls = calls / graph[header].frequency;
        let weight = |value: Value| -> f32 {
            let uses = self.live.uses(value).iter().filter(|it| span.contains(&it.position));
            uses.map(|it| it.frequency / graph[header].frequency).sum()
        };
        let phis = graph[header].phis.iter().map(|&phi| (2.0 * weight(phi) + 1.0, phi, graph.arg(phi, 0)));
        let invariants =
            self.live.live_in[header.index()].iter().map(|&value| (weight(value) - 2.0 * calls, value, value));
        let mut ranked: Vec<_> = phis.chain(invariants).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

        let (mut entry, mut seated) = (Places::default(), Vec::new());
        let is_simple = calls < 0.01 && self.loops.loops[id].is_innermost && span.len() < 100;
        for class in [GENERAL, FLOATS] {
            let members = ranked.iter().filter(|it| class_of(graph[it.1].ty) == class);
            let is_crowded = !is_simple || members.clone().count() + 4 > class.count_ones() as usize;
            // The rest are for the values that the body computes.
            let mut left = (class & !self.reserved).count_ones() - if span.len() < 40 { 2 } else { 3 };
            for &(weight, value, source) in members {
                let is_idle = !is_crowded && self.places.register(value).is_some();
                let gets_register = left > 0 && (weight > 0.05 && (calls < 0.3 || value != source) || is_idle);
                if gets_register {
                    seated.push((value, source));
                    left -= 1;
                }
                if !gets_register || value == source && (is_crowded || self.places.is_spilled(value)) {
                    entry.spilled.push(value);
                }
            }
        }
        seated.sort_by_key(|(value, source)| value != source);
        self.seat(&mut entry, seated);
        entry
    }

    /// Makes the moves as if all at once.
    pub(super) fn shuffle(&mut self, moves: Vec<Move>) {
        sequence(moves, self.graph.vector_bytes != 0, &mut |step| self.step(step));
    }

    pub(super) fn transfer(&mut self, to: Spot, from: Spot) {
        split((to, from), false, &mut |step| self.step(step));
    }

    fn step(&mut self, step: Move) {
        self.note_move(step);
        match step {
            (Spot::Reg(to), Spot::Reg(from)) => self.asm.mov(true, to, from),
            (Spot::Reg(to), Spot::Slot(from)) => self.reload(true, to, from),
            (Spot::Reg(to), Spot::Constant(from)) => self.materialise(to, from),
            (Spot::Slot(to), Spot::Reg(from)) => self.spill(to, from),
            (Spot::Slot(to), Spot::Slot(from)) => self.copy_slot(to, from),
            _ => unreachable!("no instruction makes the move {step:?}"),
        }
    }
}

fn is_direct(step: Move) -> bool {
    matches!(step, (Spot::Reg(_), _) | (_, Spot::Reg(_)))
}

/// Gives `emit` the one or two instructions that make a move. Among vectors, a copy between slots stays one step.
fn split((to, from): Move, has_vectors: bool, emit: &mut impl FnMut(Move)) {
    if is_direct((to, from)) || has_vectors && matches!(from, Spot::Slot(_)) {
        emit((to, from));
    } else {
        emit((Spot::Reg(SCRATCH), from));
        emit((to, Spot::Reg(SCRATCH)));
    }
}

/// Gives `emit` instructions that, one after another, have the effect of all the moves at once.
fn sequence(mut moves: Vec<Move>, has_vectors: bool, emit: &mut impl FnMut(Move)) {
    moves.retain(|(to, from)| to != from);
    let needs_scratch = |&step: &Move| step.0 == Spot::Reg(SCRATCH) || !is_direct(step);
    let spare = Spot::Reg(if has_vectors || moves.iter().any(needs_scratch) { FLOAT_SCRATCH } else { SCRATCH });
    while !moves.is_empty() {
        match moves.iter().position(|&(to, _)| moves.iter().all(|other| other.1 != to)) {
            Some(ready) => split(moves.swap_remove(ready), has_vectors, emit),
            None => {
                let blocked = moves[0].0;
                emit((spare, blocked));
                moves.iter_mut().filter(|it| it.1 == blocked).for_each(|it| it.1 = spare);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::check::origin;
    use super::*;

    /// Tries every way to give each of `targets` one of `sources`.
    fn try_all(targets: &[Spot], sources: &[Spot]) {
        for number in 0..sources.len().pow(targets.len() as u32) {
            let source = |place: u32| sources[number / sources.len().pow(place) % sources.len()];
            let (moves, mut made) = (Vec::from_iter(targets.iter().copied().zip((0..).map(source))), Vec::new());
            sequence(moves.clone(), false, &mut |step| made.push(step));
            assert!(made.iter().all(|&step| is_direct(step)), "{moves:?} became {made:?}");
            assert!(moves.iter().all(|&(to, from)| origin(&made, to) == from), "{moves:?} became {made:?}");
        }
    }

    const SOURCES: [Spot; 7] = [
        Spot::Reg(Reg(0)),
        Spot::Reg(Reg(1)),
        Spot::Reg(Reg(16)),
        Spot::Slot(1),
        Spot::Slot(2),
        Spot::Slot(3),
        Spot::Constant(Value(1)),
    ];

    #[test]
    fn every_small_edge_is_resolved() {
        try_all(&SOURCES[..6], &SOURCES);
    }

    #[test]
    fn every_small_call_is_resolved() {
        try_all(&[&[Spot::Reg(SCRATCH)], &SOURCES[..3]].concat(), &SOURCES);
    }
}
