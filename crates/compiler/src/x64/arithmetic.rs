//! Integer and floating-point arithmetic.

use super::Emitter;
use super::asm::{Alu, Cc, FLOAT_SCRATCH, Imm, RAX, RCX, RDX, Reg, Rm, SCRATCH, scalar};
use crate::ir::{Binary, Type, Unary, Value};

/// `ucomisd` or `ucomiss`.
pub fn compare_floats(wide: bool) -> u32 {
    if wide { 0x66_000f2e } else { 0x0f2e }
}

/// The last byte of the opcode, scalar or packed.
pub fn float_operation(op: Binary) -> u8 {
    match op {
        Binary::Add => 0x58,
        Binary::Mul => 0x59,
        Binary::Sub => 0x5c,
        Binary::Div => 0x5e,
        _ => unreachable!("{op:?} is for integers"),
    }
}

const AND_BITS: u32 = 0x0f54;
const OR_BITS: u32 = 0x0f56;
const XOR_BITS: u32 = 0x0f57;

impl Emitter<'_> {
    /// Puts first the operand whose register the result can take.
    fn ordered(&self, op: Binary, a: Value, b: Value) -> (Value, Value) {
        let is_reusable = |value| self.places.register(value).is_some() && self.dies_here(value);
        if op.commutes() && !is_reusable(a) && is_reusable(b) && self.immediate(b).is_none() { (b, a) } else { (a, b) }
    }

    /// Emits `result = a; result op= b`.
    fn two_address(&mut self, result: Value, a: Value, b: Value, opcode: u32, wide: bool) -> Reg {
        self.pinned |= self.places.register(a).map_or(0, Reg::bit);
        let b = self.operand(b);
        let to = self.overwriting(result, a);
        self.before_access();
        self.asm.op(opcode, wide, to, b);
        to
    }

    pub(super) fn integer_binary(&mut self, result: Value, op: Binary, a: Value, b: Value) -> Reg {
        let ((a, b), wide) = (self.ordered(op, a, b), self.graph[result].ty.is_wide());
        if self.lowered.fused[a.index()] {
            // Only a byte that is masked to its unsigned value is fused as the first operand.
            let (byte, to) = (self.operand(a), self.result(result));
            self.before_access();
            self.asm.op(0x0fb6, false, to, byte);
            return to;
        }
        let alu = match op {
            Binary::Add => Alu::Add,
            Binary::Sub => Alu::Sub,
            Binary::And => Alu::And,
            Binary::Or => Alu::Or,
            Binary::Xor => Alu::Xor,
            Binary::Mul => return self.multiply(result, a, b, wide),
            Binary::Div | Binary::Rem => return self.divide(op, a, b, wide),
            Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft => return self.shift(result, op, a, b, wide),
            Binary::MulHigh | Binary::UnsignedMulHigh => {
                self.claim(RAX.bit() | RDX.bit());
                let b = self.register(b);
                self.copy_to(RAX, a);
                self.asm.group(0xf7, if op == Binary::MulHigh { 5 } else { 4 }, true, b);
                return RDX;
            }
            Binary::Min | Binary::Max => {
                let b = self.register(b);
                let to = self.overwriting(result, a);
                self.asm.alu(Alu::Cmp, wide, to, b);
                self.asm.move_if(if op == Binary::Min { Cc::GREATER } else { Cc::LESS }, wide, to, b);
                return to;
            }
        };
        let kept = self.places.register(a).filter(|_| alu == Alu::Add && !self.dies_here(a));
        let sum = match (kept, self.immediate(b), self.places.register(b)) {
            (Some(base), Some(Imm::Int(offset)), _) => base.at(offset),
            (Some(base), None, Some(_)) => base.at(0).indexed(self.register(b), 0),
            (_, Some(imm), _) => {
                let to = self.overwriting(result, a);
                self.asm.alu_imm(alu, wide, to, imm);
                return to;
            }
            _ => return self.two_address(result, a, b, (alu as u32) << 3 | 3, wide),
        };
        self.register(a);
        let to = self.result(result);
        self.asm.lea(wide, to, sum);
        to
    }

    fn multiply(&mut self, result: Value, a: Value, b: Value, wide: bool) -> Reg {
        let Some(imm @ Imm::Int(factor)) = self.immediate(b) else {
            return self.two_address(result, a, b, 0x0faf, wide);
        };
        let from = self.register(a);
        let to = self.result(result);
        if matches!(factor, 3 | 5 | 9) {
            self.asm.lea(wide, to, from.at(0).indexed(from, (factor - 1).trailing_zeros()));
        } else {
            self.asm.op(0x69, wide, to, from);
            self.asm.imm32(imm);
        }
        to
    }

    /// The processor faults on the least value divided by -1, where Java wraps.
    fn divide(&mut self, op: Binary, a: Value, b: Value, wide: bool) -> Reg {
        self.claim(RAX.bit() | RDX.bit());
        let (divisor, done) = (self.register(b), self.asm.label());
        self.copy_to(RAX, a);
        let by_minus_one = self.cold(|this| {
            this.asm.group(0xf7, 3, wide, RAX);
            this.asm.mov_bits(RDX, 0);
            this.asm.jump(done);
        });
        self.asm.alu_imm(Alu::Cmp, wide, divisor, Imm::Int(-1));
        self.asm.jump_if(Cc::EQUAL, by_minus_one);
        self.asm.bytes(if wide { &[0x48, 0x99] } else { &[0x99] });
        self.asm.group(0xf7, 7, wide, divisor);
        self.asm.bind(done);
        if op == Binary::Div { RAX } else { RDX }
    }

    fn shift(&mut self, result: Value, op: Binary, a: Value, count: Value, wide: bool) -> Reg {
        let (extension, three_operands) = match op {
            Binary::Shl => (4, 0x66_0f38f7),
            Binary::Shr => (7, 0xf3_0f38f7),
            Binary::Ushr => (5, 0xf2_0f38f7),
            _ => (0, 0),
        };
        if let Some(count) = self.graph.bits(count) {
            let to = self.overwriting(result, a);
            self.asm.group(0xc1, extension, wide, to);
            self.asm.bytes(&[count as u8]);
            to
        } else if self.machine.bmi && three_operands != 0 {
            let (from, count) = (self.register(a), self.register(count));
            let to = self.result(result);
            self.asm.vex(three_operands, wide, to, count, from);
            to
        } else {
            self.claim(RCX.bit());
            self.copy_to(RCX, count);
            let to = self.overwriting(result, a);
            self.asm.group(0xd3, extension, wide, to);
            to
        }
    }

    pub(super) fn float_binary(&mut self, result: Value, op: Binary, a: Value, b: Value) -> Reg {
        let ((a, b), wide) = (self.ordered(op, a, b), self.graph[result].ty.is_wide());
        if matches!(op, Binary::Min | Binary::Max) {
            return self.float_extreme(result, op == Binary::Min, a, b, wide);
        }
        self.two_address(result, a, b, scalar(float_operation(op), wide), false)
    }

    /// Java orders the zeros and propagates NaN. The processor does neither.
    fn float_extreme(&mut self, result: Value, is_min: bool, a: Value, b: Value, wide: bool) -> Reg {
        let b = self.register(b);
        let (to, done) = (self.overwriting(result, a), self.asm.label());
        let equal_or_nan = self.cold(|this| {
            this.asm.unless(!Cc::PARITY, |asm| {
                asm.op(scalar(0x58, wide), false, to, b);
                asm.jump(done);
            });
            this.asm.op(if is_min { OR_BITS } else { AND_BITS }, false, to, b);
            this.asm.jump(done);
        });
        self.asm.op(compare_floats(wide), false, to, b);
        self.asm.jump_if(Cc::EQUAL, equal_or_nan);
        self.asm.op(scalar(if is_min { 0x5d } else { 0x5f }, wide), false, to, b);
        self.asm.bind(done);
        to
    }

    pub(super) fn fma(&mut self, result: Value, args: &[Value]) -> Reg {
        let (a, b) = (self.register(args[0]), self.register(args[1]));
        let to = self.overwriting(result, args[2]);
        self.asm.vex(0x66_0f38b9, self.graph[result].ty.is_wide(), to, a, b);
        to
    }

    pub(super) fn unary(&mut self, result: Value, op: Unary, arg: Value) -> Reg {
        let (from_type, to_type) = (self.graph[arg].ty, self.graph[result].ty);
        let wide = from_type.is_wide();
        if op == Unary::Convert && (from_type.is_float() || to_type.is_float()) {
            return self.convert_float(result, arg, from_type, to_type);
        }
        if from_type.is_float() && op != Unary::Bits || matches!(op, Unary::Neg | Unary::Abs | Unary::ReverseBytes) {
            let reg = self.overwriting(result, arg);
            self.in_place(op, reg, wide);
            return reg;
        }
        let from = self.register(arg);
        let to = self.result(result);
        match op {
            Unary::BitCount => self.asm.op(0xf3_000fb8, wide, to, from),
            Unary::TrailingZeros => self.asm.op(0xf3_000fbc, wide, to, from),
            Unary::LeadingZeros => self.asm.op(0xf3_000fbd, wide, to, from),
            Unary::ToByte => self.asm.byte_op(0x0fbe, to, from),
            Unary::ToShort => self.asm.op(0x0fbf, false, to, from),
            Unary::Convert if to_type == Type::Long => self.asm.widen(to, from),
            Unary::Convert => self.asm.op(0x8b, false, to, from),
            _ => self.asm.mov(wide, to, from),
        }
        to
    }

    fn in_place(&mut self, op: Unary, reg: Reg, wide: bool) {
        match op {
            Unary::Neg | Unary::Abs if reg.is_float() => {
                let sign = if wide { i64::MIN } else { 1 << 31 };
                let (opcode, mask) = if op == Unary::Neg { (XOR_BITS, sign) } else { (AND_BITS, !sign) };
                let mask = self.literal(mask);
                self.asm.mov(true, FLOAT_SCRATCH, mask);
                self.asm.op(opcode, false, reg, FLOAT_SCRATCH);
            }
            Unary::Neg => self.asm.group(0xf7, 3, wide, reg),
            Unary::Abs => {
                self.asm.mov(wide, SCRATCH, reg);
                self.asm.group(0xf7, 3, wide, reg);
                self.asm.move_if(Cc::SIGN, wide, reg, SCRATCH);
            }
            Unary::ReverseBytes => self.asm.with_register(0x0fc8, wide, reg),
            Unary::Sqrt => self.asm.op(scalar(0x51, wide), false, reg, reg),
            _ => {
                self.asm.op(0x66_0f3a0a + u32::from(wide), false, reg, reg);
                self.asm.bytes(&[8 + u8::from(op == Unary::Floor) + 2 * u8::from(op == Unary::Ceil)]);
            }
        }
    }

    fn convert_float(&mut self, result: Value, arg: Value, from_type: Type, to_type: Type) -> Reg {
        let (from_wide, to_wide) = (from_type.is_wide(), to_type.is_wide());
        let from = self.register(arg);
        let to = self.fresh(result);
        if to_type.is_float() {
            // The conversion merges into its target, and would wait for the old value.
            self.asm.mov_bits(to, 0);
            match from_type.is_float() {
                true => self.asm.op(scalar(0x5a, from_wide), false, to, from),
                false => self.asm.op(scalar(0x2a, to_wide), from_wide, to, from),
            }
            return to;
        }
        // What is out of range becomes the least value, the only one from which subtracting 1 overflows.
        let done = self.asm.label();
        let saturate = self.cold(|this| {
            this.asm.mov_bits(FLOAT_SCRATCH, 0);
            this.asm.op(compare_floats(from_wide), false, from, Rm::Reg(FLOAT_SCRATCH));
            this.asm.unless(!Cc::ABOVE, |asm| asm.group(0xf7, 2, to_wide, to));
            this.asm.unless(!Cc::PARITY, |asm| asm.mov_bits(to, 0));
            this.asm.jump(done);
        });
        self.asm.op(scalar(0x2c, from_wide), to_wide, to, from);
        self.asm.alu_imm(Alu::Cmp, to_wide, to, Imm::Int(1));
        self.asm.jump_if(Cc::OVERFLOW, saturate);
        self.asm.bind(done);
        to
    }
}
