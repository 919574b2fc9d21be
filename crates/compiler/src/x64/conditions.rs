//! Comparisons and type tests. Each leaves its answer in the flags, so branches, guards and selections share them.

use std::mem::offset_of;

use dewar_layout::class::{ClassHeader, DISPLAY_DEPTH};
use dewar_layout::linkage::Helper;

use super::Emitter;
use super::arithmetic::compare_floats;
use super::asm::{Alu, BASE, Cc, Imm, Label, Mem, RSP, Reg, Rm, SCRATCH};
use super::calls::{Argument, scratch};
use super::memory::in_meta;
use super::registers::GENERAL;
use crate::ir::{Cond, Test, Value};

const DISPLAY: i32 = offset_of!(ClassHeader, display) as i32;
const DEPTH: i32 = offset_of!(ClassHeader, depth) as i32;
const LOOKUP: i32 = offset_of!(ClassHeader, lookup) as i32;

impl Emitter<'_> {
    /// Returns the condition code that is set if the condition holds.
    pub(super) fn condition(&mut self, cond: Cond, a: Value, b: Value) -> Cc {
        let holds = match cond.test {
            Test::Instance | Test::NullOrInstance | Test::Subtype => self.type_test(cond.test, a, b),
            test if self.graph[a].ty.is_float() => self.float_test(test, a, b),
            test => self.integer_test(test, a, b),
        };
        if cond.negated { !holds } else { holds }
    }

    fn integer_test(&mut self, test: Test, a: Value, b: Value) -> Cc {
        let swaps = self.immediate(b).is_none() && (self.immediate(a).is_some() || self.lowered.fused[a.index()]);
        let (a, b) = if swaps { (b, a) } else { (a, b) };
        let wide = self.graph[a].ty == crate::ir::Type::Long;
        if let Some(imm) = self.immediate(b) {
            let a = self.operand(a);
            self.before_access();
            match (a, imm) {
                (Rm::Reg(reg), Imm::Int(0)) => self.asm.test(wide, reg),
                _ => self.asm.alu_imm(Alu::Cmp, wide, a, imm),
            }
        } else {
            let (a, b) = (self.register(a), self.operand(b));
            self.before_access();
            self.asm.alu(Alu::Cmp, wide, a, b);
        }
        match (test, swaps) {
            (Test::Lt, false) => Cc::LESS,
            (Test::Lt, true) => Cc::GREATER,
            (Test::Below, false) => Cc::BELOW,
            (Test::Below, true) => Cc::ABOVE,
            _ => Cc::EQUAL,
        }
    }

    /// An unordered comparison sets the carry, zero and parity flags.
    fn float_test(&mut self, test: Test, a: Value, b: Value) -> Cc {
        let (opcode, b, a) = (compare_floats(self.graph[a].ty.is_wide()), self.register(b), self.operand(a));
        self.asm.op(opcode, false, b, a);
        match test {
            Test::Lt => Cc::ABOVE,
            Test::Le => !Cc::BELOW,
            _ => {
                self.asm.unless(!Cc::PARITY, |asm| asm.test(true, RSP));
                Cc::EQUAL
            }
        }
    }

    pub(super) fn argument(&mut self, value: Value) -> Argument {
        self.immediate(value).map_or_else(|| Argument::Reg(self.register(value)), Argument::Imm)
    }

    fn compare_with(&mut self, left: impl Into<Rm>, right: Argument) {
        match right {
            Argument::Reg(reg) => self.asm.op(0x39, false, reg, left),
            Argument::Imm(imm) => self.asm.alu_imm(Alu::Cmp, false, left, imm),
        }
    }

    fn type_test(&mut self, test: Test, a: Value, target: Value) -> Cc {
        let known = self.graph.class_constant(target).map(|class| self.graph.classes[&class]);
        let (subject, target, done) = (self.register(a), self.argument(target), self.asm.label());
        let is_simple = known.is_some_and(|info| info.is_final || usize::from(info.depth) < DISPLAY_DEPTH);
        let mut class = subject;
        if test != Test::Subtype {
            class = if is_simple { SCRATCH } else { self.temporary(GENERAL) };
            // Null leaves the zero flag as the answer needs it.
            let passes = test == Test::NullOrInstance;
            self.asm.alu_imm(Alu::Cmp, false, subject, Imm::Int((!passes).into()));
            self.asm.jump_if(if passes { Cc::EQUAL } else { Cc::BELOW }, done);
            let header = self.in_object(subject, 0);
            self.asm.widen(class, header);
        }
        match (known, target) {
            (Some(info), _) if info.is_final => self.compare_with(class, target),
            (Some(info), _) if is_simple => {
                self.compare_with(in_meta(class, DISPLAY + 4 * i32::from(info.depth)), target)
            }
            (_, Argument::Reg(wanted)) => {
                self.asm.op(0x0fb6, false, SCRATCH, in_meta(wanted, DEPTH));
                self.asm.lea(true, SCRATCH, class.at(0).indexed(SCRATCH, 2));
                self.compare_with(in_meta(SCRATCH, DISPLAY), target);
                self.asm.jump_if(Cc::EQUAL, done);
                self.asm.group(0x80, Alu::Cmp as u8, false, in_meta(wanted, DEPTH));
                self.asm.bytes(&[DISPLAY_DEPTH as u8]);
                self.asm.jump_if(!Cc::EQUAL, done);
                self.subtype_by_lookup(class, target, done);
            }
            _ => self.subtype_by_lookup(class, target, done),
        }
        self.asm.bind(done);
        Cc::EQUAL
    }

    fn subtype_by_lookup(&mut self, class: Reg, target: Argument, done: Label) {
        let missed = self.cold(|this| {
            this.helper(Helper::IsSubtype, &[Argument::Reg(class), target]);
            this.asm.alu_imm(Alu::Cmp, false, scratch(0), Imm::Int(1));
            this.asm.jump(done);
        });
        let answer = self.probe(class, target, missed);
        self.asm.alu_imm(Alu::Cmp, false, answer, Imm::Int(1));
    }

    /// Tries the first entry of a class's lookup table. Returns where its value is.
    ///
    /// The mask is read before the table. Tables only grow, so a race with growth misses but stays in bounds.
    pub(super) fn probe(&mut self, class: Reg, key: Argument, missed: Label) -> Mem {
        self.asm.mov(false, SCRATCH, in_meta(class, LOOKUP + 4));
        match key {
            Argument::Reg(reg) => self.asm.alu(Alu::And, false, SCRATCH, reg),
            Argument::Imm(imm) => self.asm.alu_imm(Alu::And, false, SCRATCH, imm),
        }
        self.asm.alu(Alu::Add, false, SCRATCH, in_meta(class, LOOKUP));
        self.asm.widen(SCRATCH, SCRATCH);
        self.compare_with(BASE.at(0).indexed(SCRATCH, 0), key);
        self.asm.jump_if(!Cc::EQUAL, missed);
        in_meta(SCRATCH, 4)
    }

    pub(super) fn select(&mut self, result: Value, cond: Cond, args: &[Value]) -> Reg {
        if let (Some(bit @ (0 | 1)), Some(other @ (0 | 1))) = (self.graph.bits(args[2]), self.graph.bits(args[3]))
            && bit != other
            && !self.graph[result].ty.is_float()
        {
            let to = self.fresh(result);
            let holds = self.condition(cond, args[0], args[1]);
            self.asm.set_if(if bit == 1 { holds } else { !holds }, to);
            return to;
        }
        // Nothing writes the result before the comparison, unless it is a register of its own.
        let if_true = self.register(args[2]);
        let to = self.overwriting(result, args[3]);
        let holds = self.condition(cond, args[0], args[1]);
        if to.is_float() {
            self.asm.unless(!holds, |asm| asm.mov(true, to, if_true));
        } else {
            self.asm.move_if(holds, self.graph[result].ty.is_wide(), to, if_true);
        }
        to
    }

    pub(super) fn compare(&mut self, result: Value, a: Value, b: Value, unordered: i8) -> Reg {
        let (ty, a, b, to) = (self.graph[a].ty, self.register(a), self.register(b), self.fresh(result));
        if ty.is_float() {
            // Unordered looks like less, so for the other bias compare the other way round.
            let (left, right) = if unordered < 0 { (a, b) } else { (b, a) };
            self.asm.op(compare_floats(ty.is_wide()), false, left, right);
            self.asm.set_if(if unordered < 0 { Cc::ABOVE } else { Cc::BELOW }, to);
            self.asm.set_if(if unordered < 0 { Cc::BELOW } else { Cc::ABOVE }, SCRATCH);
        } else {
            self.asm.alu(Alu::Cmp, ty.is_wide(), a, b);
            self.asm.set_if(Cc::GREATER, to);
            self.asm.set_if(Cc::LESS, SCRATCH);
        }
        self.asm.alu(Alu::Sub, false, to, SCRATCH);
        to
    }
}
