//! Verification by type checking (JVMS 4.10.1): one pass over the code, compared with the stack maps.

use std::fmt::Arguments;

use dewar_classfile::op::{self, Flow};
use dewar_classfile::{Code, Instruction};

use crate::Environment;
use crate::frame::FrameView;
use crate::stack_map::StackMap;
use crate::types::Type;
use crate::verifier::{Checked, Verifier};

impl<'a, E: Environment> Verifier<'a, E> {
    pub fn check_method(&mut self, code: Code<'a>, map: &mut StackMap) -> Checked {
        self.decode_stack_map(code.stack_map_table(), map)?;
        let (mut next_frame, mut reached) = (0, true);
        // The same handlers cover all instructions up to `same_until`.
        let (mut covered, mut same_until) = (false, 0);
        for instruction in code.instructions() {
            let bci = instruction.bci;
            self.bci = bci;
            if map.bci(next_frame) == Some(bci) {
                let frame = map.frame(next_frame);
                if reached {
                    self.match_frame(frame, None, format_args!("Instruction type does not match stack map"))?;
                }
                self.frame.assign(frame);
                (next_frame, self.locals_changed) = (next_frame + 1, true);
            } else {
                self.require(reached, "Expecting a stack map frame")?;
            }
            if bci >= same_until {
                let bounds = code.handlers().flat_map(|row| [row.start, row.end]).map(u32::from);
                same_until = bounds.filter(|&bound| bound > bci).min().unwrap_or(u32::MAX);
                covered = code.handlers().any(|row| row.covers(bci));
                self.locals_changed = true;
            }
            self.check_operands(&instruction)?;
            if covered {
                self.execute_covered(&instruction, code, map)?;
            } else {
                self.execute(&instruction)?;
            }
            if instruction.flow() != Flow::Next {
                instruction.targets().try_for_each(|target| self.check_target(target, map))?;
            }
            reached = instruction.falls_through();
        }
        self.require(!reached, "Control flow falls through code end")
    }

    fn check_target(&mut self, target: u32, map: &StackMap) -> Checked {
        let Some(frame) = map.at(target) else {
            return self.fail(format_args!("Expecting a stackmap frame at branch target {target}"));
        };
        self.match_frame(frame, None, format_args!("Inconsistent stackmap frames at branch target {target}"))
    }

    /// A handler sees the locals as they were before the instruction. A constructor may throw when it has initialised
    /// its object in part, so the handler of a call to one must also do with the locals as they are after it.
    fn execute_covered(&mut self, instruction: &Instruction, code: Code, map: &StackMap) -> Checked {
        self.check_handlers(code, map)?;
        self.execute(instruction)?;
        if instruction.opcode == op::INVOKESPECIAL { self.check_handlers(code, map) } else { Ok(()) }
    }

    fn check_handlers(&mut self, code: Code, map: &StackMap) -> Checked {
        if !std::mem::take(&mut self.locals_changed) {
            return Ok(());
        }
        let bci = self.bci;
        for row in code.handlers().filter(|row| row.covers(bci)) {
            let handler = row.handler;
            let Some(frame) = map.at(handler.into()) else {
                return self.fail(format_args!("Expecting a stackmap frame at exception handler {handler}"));
            };
            let problem = format_args!("Stack map does not match the one at exception handler {handler}");
            self.match_frame(frame, Some(self.caught(row.catch_type)), problem)?;
        }
        Ok(())
    }

    /// Checks that the current frame, with what is `thrown` for its stack if anything is, is assignable to `target`.
    fn match_frame(&mut self, target: FrameView, thrown: Option<Type>, problem: Arguments) -> Checked {
        let depth = if thrown.is_some() { 1 } else { self.frame.stack.len() };
        if depth != target.stack.len() {
            return self.fail_because(&problem, Some("Current frame's stack size doesn't match stackmap.".into()));
        }
        for (slot, &wanted) in target.locals.iter().enumerate() {
            let found = self.frame.local(slot);
            if !self.is_assignable(found, wanted)? {
                return self.mismatch(problem, found, &format!("{} (locals[{slot}])", self.names.show(wanted)));
            }
        }
        for (slot, &wanted) in target.stack.iter().enumerate() {
            let found = thrown.unwrap_or_else(|| self.frame.stack[slot]);
            if !self.is_assignable(found, wanted)? {
                return self.mismatch(problem, found, &format!("{} (stack[{slot}])", self.names.show(wanted)));
            }
        }
        if self.frame.this_uninitialized && !target.this_uninitialized {
            return self.fail_because(&problem, Some("The stack map frame takes 'this' to be initialized.".into()));
        }
        Ok(())
    }
}
