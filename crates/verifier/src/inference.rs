//! Verification by type inference (JVMS 4.10.2), for class files without stack maps.
//!
//! A subroutine is verified once for each way of reaching it: frames are merged only if they hold the same live return
//! addresses in the same slots. That needs no notion of where a subroutine ends, and it is how
//! [`FrameMaps`] tells states apart, so the collector can map every frame of a method that passes.

use std::collections::BTreeSet;

use dewar_classfile::flow::{BlockId, FrameMaps, Graph, Liveness};
use dewar_classfile::op::{self, Flow};
use dewar_classfile::{Code, Instruction};

use crate::Environment;
use crate::frame::Frame;
use crate::types::Type;
use crate::verifier::{Checked, Verifier};

struct Solution<'g> {
    graph: &'g Graph,
    /// Only for methods with subroutines.
    liveness: Option<Liveness>,
    /// The frames at the start of each block.
    entries: Vec<Vec<Frame>>,
    /// Those that have yet to be carried through their blocks.
    work: BTreeSet<(BlockId, usize)>,
    /// For each block that follows a `jsr`, the block whose `ret` leads there.
    returns: Vec<Option<BlockId>>,
    stored_types: usize,
    /// The frame that is being passed along an edge.
    edge: Frame,
}

fn return_addresses(frame: &Frame) -> impl Iterator<Item = (usize, Type)> {
    let slots = frame.locals.iter().copied().enumerate().chain((1 << 16..).zip(frame.stack.iter().copied()));
    slots.filter(|(_, slot)| matches!(slot, Type::ReturnAddress(_)))
}

impl<'a, E: Environment> Verifier<'a, E> {
    pub fn infer_method(&mut self, code: Code<'a>) -> Checked {
        for instruction in code.instructions() {
            self.bci = instruction.bci;
            self.check_operands(&instruction)?;
        }
        let graph = &Graph::new(code);
        let mut solution = Solution {
            graph,
            liveness: graph.has_subroutines().then(|| Liveness::new(code, graph)),
            entries: vec![Vec::new(); graph.blocks().len()],
            work: BTreeSet::new(),
            returns: vec![None; if graph.has_subroutines() { graph.blocks().len() } else { 0 }],
            stored_types: 0,
            edge: Frame::default(),
        };
        self.flow_to(0, None, &mut solution)?;
        while let Some((block, number)) = solution.work.pop_first() {
            self.frame.assign(solution.entries[block][number].view());
            self.locals_changed = true;
            self.run_block(block, &mut solution)?;
        }
        if graph.has_subroutines() { self.check_nesting(graph, &solution.returns) } else { Ok(()) }
    }

    fn run_block(&mut self, block: BlockId, solution: &mut Solution) -> Checked {
        let graph = solution.graph;
        for instruction in graph.blocks()[block].instructions(self.code) {
            self.bci = instruction.bci;
            self.flow_to_handlers(block, solution)?;
            self.execute(&instruction)?;
            if instruction.opcode == op::INVOKESPECIAL {
                self.flow_to_handlers(block, solution)?;
            }
            if instruction.flow() == Flow::Ret {
                return self.return_from_subroutine(block, &instruction, solution);
            }
            let falls_off = instruction.falls_through() && instruction.next() as usize == self.code.len();
            self.require(!falls_off, "Falling off the end of the code")?;
        }
        graph.successors(block).iter().try_for_each(|&successor| self.flow_to(successor, None, solution))
    }

    fn return_from_subroutine(&mut self, from: BlockId, ret: &Instruction, solution: &mut Solution) -> Checked {
        let address = ret.local().map_or(Type::Top, |local| self.frame.local(local.slot.into()));
        let Type::ReturnAddress(bci) = address else {
            return self.mismatch("Bad local variable type", address, "returnAddress");
        };
        let Some(block) = solution.graph.block_starting_at(bci.into()) else {
            return self.fail("Falling off the end of the code");
        };
        self.require(*solution.returns[block].get_or_insert(from) == from, "Multiple returns to single jsr")?;
        // An address is returned to once only (JVMS 4.9.2).
        self.frame.substitute(address, Type::Top);
        self.flow_to(block, None, solution)
    }

    fn flow_to_handlers(&mut self, block: BlockId, solution: &mut Solution) -> Checked {
        if std::mem::take(&mut self.locals_changed) {
            for catch in solution.graph.catches(block) {
                self.require(self.max_stack > 0, "Operand stack overflow")?;
                self.flow_to(catch.handler, Some(self.caught(catch.catch_type)), solution)?;
            }
        }
        Ok(())
    }

    /// Merges the current frame, with what is `thrown` for its stack if anything is, into the start of `block`.
    fn flow_to(&mut self, block: BlockId, thrown: Option<Type>, solution: &mut Solution) -> Checked {
        let Solution { edge, entries, .. } = solution;
        edge.assign(self.frame.view());
        if let Some(thrown) = thrown {
            edge.stack.clear();
            edge.stack.push(thrown);
        }
        let (frames, mut number) = (&mut entries[block], 0);
        let is_level = frames.first().is_none_or(|frame| frame.stack.len() == edge.stack.len());
        self.require(is_level, "Inconsistent stack height")?;
        if let Some(liveness) = &solution.liveness {
            for (slot, local) in edge.locals.iter_mut().enumerate() {
                if matches!(local, Type::ReturnAddress(_)) && !liveness.is_live_in(block, slot) {
                    *local = Type::Top;
                }
            }
            let alike = |frame: &Frame| return_addresses(frame).eq(return_addresses(edge));
            number = frames.iter().position(alike).unwrap_or(frames.len());
            self.require(number < FrameMaps::MAX_STATES, "Subroutines are nested too deeply")?;
        }
        if let Some(frame) = frames.get_mut(number) {
            if !self.merge(frame, edge)? {
                return Ok(());
            }
        } else {
            solution.stored_types += edge.locals.len() + edge.stack.len();
            self.check_size(solution.stored_types)?;
            frames.push(edge.clone());
        }
        solution.work.insert((block, number));
        Ok(())
    }

    /// Returns whether `frame` changed.
    fn merge(&mut self, frame: &mut Frame, other: &Frame) -> Checked<bool> {
        let mut changed = other.this_uninitialized && !frame.this_uninitialized;
        frame.this_uninitialized |= other.this_uninitialized;
        for (slot, local) in frame.locals.iter_mut().enumerate() {
            let joined = self.join(*local, other.local(slot))?;
            changed |= std::mem::replace(local, joined) != joined;
        }
        for (operand, &other) in frame.stack.iter_mut().zip(&other.stack) {
            let joined = self.join(*operand, other)?;
            self.require(joined != Type::Top || *operand == other, "Mismatched stack types")?;
            changed |= std::mem::replace(operand, joined) != joined;
        }
        Ok(changed)
    }
}
