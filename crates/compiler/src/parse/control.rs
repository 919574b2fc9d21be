//! Branches, switches and returns, and the frequencies that the profile gives them.

use dewar_classfile::op::{self, Flow};
use dewar_classfile::{BasicType, Instruction, Switch};
use dewar_layout::code_info::Reason;

use super::Parser;
use super::checks::ENOUGH_SAMPLES;
use crate::Bailout;
use crate::build::{Condition, Decision, Edge};
use crate::ir::{Binary, Kind, Op, Test, Type, Value};
use crate::profile::{CALLS, COUNTER_SIZE};

/// How often a loop is taken to run when no profile says.
const TRIPS: f32 = 8.0;

/// The probability of a branch that has never been taken.
const NEVER: f32 = 1e-6;

/// The keys from `low` up to the next run's lead to one target of a switch.
#[derive(Clone, Copy)]
struct Run {
    low: i64,
    high: i64,
    /// The target's number among the switch's counters.
    target: usize,
    weight: f32,
}

impl Parser<'_, '_, '_> {
    /// The counters of a branch or switch, if it has run often enough.
    fn counts(&mut self, instruction: &Instruction) -> Option<Vec<u32>> {
        let offset = self.frame.outline.profile.offset(instruction.bci).filter(|_| self.is_optimising())?;
        let length = if instruction.flow() == Flow::Branch { 2 } else { instruction.targets().count() as u32 };
        let counts = (0..length).map(|index| self.b.facts.count(self.frame.method, offset + index * COUNTER_SIZE));
        counts.collect::<Option<Vec<_>>>().filter(|counts| total(counts) >= ENOUGH_SAMPLES as f32)
    }

    /// A header runs as often as the first branch after it.
    pub(super) fn loop_frequency(&mut self) -> f32 {
        let outline = self.frame.outline.clone();
        let rest = dewar_classfile::Instructions::between(outline.code.bytes(), self.frame.bci, u32::MAX);
        let branch = rest.into_iter().find(|it| it.flow() != Flow::Next);
        let branch = branch.filter(|it| matches!(it.flow(), Flow::Branch | Flow::Switch));
        match branch.and_then(|branch| self.counts(&branch)) {
            Some(counts) => {
                let calls = self.b.facts.count(self.frame.method, CALLS).unwrap_or(0).max(1);
                self.frame.frequency * total(&counts) / calls as f32
            }
            None => self.b.frequency() * TRIPS,
        }
    }

    pub(super) fn branch(&mut self, instruction: &Instruction, condition: Condition) {
        let targets = [instruction.target(), instruction.next()];
        let counts = self.counts(instruction);
        let is_open = matches!(self.b.decide(condition), Decision::Open(_));
        if let Some(never) = counts.as_ref().and_then(|counts| counts.iter().position(|&count| count == 0))
            && is_open
            && !self.has_trapped(Reason::Unreached)
        {
            let holds = if never == 0 { !condition } else { condition };
            if self.frame.outline.parts[self.frame.part].members.is_some() && self.b.ty(holds.a) == Type::Int {
                // The loop passes know a counted loop by the branch in its header.
                let [stays, leaves] = self.b.branch(holds, 1.0 - NEVER);
                self.b.merge(leaves);
                self.trap(Reason::Unreached);
                self.b.merge(stays);
            } else {
                self.guard(holds, Reason::Unreached);
            }
            return self.go_to(targets[1 - never]);
        }
        if !self.is_profiling() && self.choose_constant(instruction, condition) {
            return;
        }
        let leaves =
            targets.map(|bci| self.part_at(bci).is_some_and(|to| self.frame.outline.leaves_loop(self.frame.part, to)));
        let probability = match (counts, leaves) {
            (Some(counts), _) => (counts[0] as f32 + 0.5) / (total(&counts) + 1.0),
            (None, [true, false]) => 1.0 / TRIPS,
            (None, [false, true]) => 1.0 - 1.0 / TRIPS,
            (None, _) => 0.5,
        };
        let site = self.site().unwrap_or(0);
        for (index, edge) in self.b.branch(condition, probability).into_iter().enumerate() {
            self.b.merge(edge);
            self.count(site + index as u32 * COUNTER_SIZE);
            self.go_to(targets[index]);
        }
    }

    /// Turns `condition ? constant : constant`, which is how javac makes a boolean, into a selection. A branch on the
    /// result, after inlining, then tests the condition itself.
    fn choose_constant(&mut self, branch: &Instruction, condition: Condition) -> bool {
        let outline = self.frame.outline.clone();
        let at = |bci| Instruction::decode(outline.code.bytes(), bci);
        let constant = |bci| {
            at(bci).filter(|it| {
                (op::ICONST_M1..=op::SIPUSH).contains(&it.opcode) && !(op::LCONST_0..=op::DCONST_1).contains(&it.opcode)
            })
        };
        let Some((fallen, taken)) = constant(branch.next()).zip(constant(branch.target())) else { return false };
        if !at(fallen.next()).is_some_and(|it| it.flow() == Flow::Goto && it.target() == taken.next()) {
            return false;
        }
        // Both arms must be parsed before their join, and head no loop.
        let Some(arm) = self.part_at(taken.bci).filter(|&arm| outline.parts[arm].members.is_none()) else {
            return false;
        };
        let Some(join) = outline.graph.block_starting_at(taken.next()) else { return false };
        let (if_true, if_false) = (self.b.int(taken.immediate()), self.b.int(fallen.immediate()));
        let value = self.b.select(condition, if_true, if_false);
        self.push(value);
        self.go_to_part(outline.target(arm, join));
        true
    }

    pub(super) fn switch(&mut self, instruction: &Instruction, switch: Switch) {
        let key = self.pop();
        let targets: Vec<_> = instruction.targets().collect();
        let mut firsts = rustc_hash::FxHashMap::default();
        let numbers: Vec<usize> =
            (0..).zip(&targets).map(|(index, target)| *firsts.entry(target).or_insert(index)).collect();
        let mut runs: Vec<Run> = Vec::new();
        let mut add = |low: i64, high: i64, target: usize| match runs.last_mut() {
            _ if low > high => {}
            Some(last) if last.target == target => last.high = high,
            _ => runs.push(Run { low, high, target, weight: 1.0 }),
        };
        let mut next = i64::from(i32::MIN);
        for ((case, _), &number) in switch.cases().zip(&numbers[1..]) {
            add(next, i64::from(case) - 1, 0);
            add(case.into(), case.into(), number);
            next = i64::from(case) + 1;
        }
        add(next, i32::MAX.into(), 0);

        let counts = self.counts(instruction);
        if let Some(counts) = &counts {
            let mut shares = vec![0.0; targets.len()];
            runs.iter().for_each(|run| shares[run.target] += 1.0);
            runs.iter_mut().for_each(|run| run.weight = (counts[run.target] as f32 + 0.01) / shares[run.target]);
        }
        let known = self.b.stamp(key);
        runs.retain(|run| run.high >= known.low.into() && run.low <= known.high.into());
        let mut arrivals: Vec<Vec<Edge>> = targets.iter().map(|_| Vec::new()).collect();
        self.search(key, &runs, &mut arrivals);

        let prunes = runs.len() > 1 && !self.has_trapped(Reason::Unreached);
        let (site, mut unreached) = (self.site().unwrap_or(0), Vec::new());
        for (number, edges) in arrivals.into_iter().enumerate() {
            if prunes && counts.as_ref().is_some_and(|counts| counts[number] == 0) {
                unreached.extend(edges);
            } else if !edges.is_empty() {
                self.b.merge(edges);
                self.count(site + number as u32 * COUNTER_SIZE);
                self.go_to(targets[number]);
            }
        }
        self.b.merge(unreached);
        self.trap(Reason::Unreached);
    }

    /// Sends the current path to the target of the run that holds `key`: by a test for a dominant case, by a table
    /// where cases are dense, and otherwise by halving the weight.
    fn search(&mut self, key: Value, runs: &[Run], arrivals: &mut [Vec<Edge>]) {
        let weigh = |runs: &[Run]| runs.iter().map(|run| run.weight).sum::<f32>();
        let total = weigh(runs);
        if runs.iter().all(|run| run.target == runs[0].target) {
            return arrivals[runs[0].target].extend(self.b.suspend());
        }
        let dominates = |run: &Run| run.low == run.high && (run.weight > 0.6 * total || runs.len() <= 3);
        let inner = &runs[1..runs.len() - 1];
        let (condition, mut sides) = if let Some(index) = runs.iter().position(dominates) {
            let rest = [&runs[..index], &runs[index + 1..]].concat();
            (Test::Eq.of(key, self.b.int(runs[index].low as i32)), [vec![runs[index]], rest])
        } else if inner.len() >= 4 && inner[inner.len() - 1].high - inner[0].low < 8 * inner.len() as i64 {
            let index = self.b.binary_by(Binary::Sub, key, inner[0].low);
            let length = self.b.int((inner[inner.len() - 1].high - inner[0].low + 1) as i32);
            let [within, outside] = self.b.branch(Test::Below.of(index, length), weigh(inner) / total);
            self.b.merge(within);
            self.jump_table(index, inner, arrivals);
            self.b.merge(outside);
            return self.search(key, &[runs[0], runs[runs.len() - 1]], arrivals);
        } else {
            // Each side keeps a share of the runs, which bounds the depth whatever the weights.
            let margin = (runs.len() / 8).max(1);
            let mut below = weigh(&runs[..margin - 1]);
            let middle = (margin..runs.len() - margin).find(|&middle| {
                below += runs[middle - 1].weight;
                2.0 * below >= total
            });
            let (left, right) = runs.split_at(middle.unwrap_or(runs.len() - margin));
            (Test::Lt.of(key, self.b.int(right[0].low as i32)), [left.to_vec(), right.to_vec()])
        };
        for (edge, side) in self.b.branch(condition, weigh(&sides[0]) / total).into_iter().zip(&mut sides) {
            self.b.merge(edge);
            self.search(key, side, arrivals);
        }
    }

    fn jump_table(&mut self, index: Value, runs: &[Run], arrivals: &mut [Vec<Edge>]) {
        let total: f32 = runs.iter().map(|run| run.weight).sum();
        let (mut table, mut targets, mut probabilities) = (Vec::new(), Vec::new(), Vec::new());
        let mut successors = vec![None; arrivals.len()];
        for run in runs {
            let successor = *successors[run.target].get_or_insert_with(|| {
                targets.push(run.target);
                probabilities.push(0.0);
                targets.len() - 1
            });
            probabilities[successor] += run.weight / total;
            // A case that was tested for already leaves a gap, which is never reached.
            table.resize((run.high - runs[0].low + 1) as usize, successor as u16);
        }
        self.b.graph.tables.push(table);
        let edges = self.b.fork(Op::Table(self.b.graph.tables.len() as u32 - 1), &[index], &probabilities);
        edges.into_iter().zip(targets).for_each(|(edge, target)| arrivals[target].push(edge));
    }

    /// The value as a field or result of this type holds it (JVMS 6.5, `ireturn` and `putfield`).
    pub fn narrow(&mut self, basic: BasicType, value: Value) -> Value {
        match Kind::of(basic) {
            _ if basic == BasicType::Boolean => self.b.binary_by(Binary::And, value, 1),
            Some(kind) => self.b.truncated(kind, value),
            None => value,
        }
    }

    pub(super) fn leave(&mut self, value: Value) {
        if self.frame.locks.len() != usize::from(self.frame.is_synchronized()) {
            return self.fail(Bailout::UnbalancedMonitors);
        }
        let value = self.narrow(self.frame.body.return_type(), value);
        self.unlock_top();
        self.frame.returns.extend(self.b.suspend().map(|edge| (edge, value)));
    }
}

fn total(counts: &[u32]) -> f32 {
    counts.iter().map(|&count| count as f32).sum()
}
