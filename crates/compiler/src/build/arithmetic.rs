//! Arithmetic: constant folding, algebraic identities, strength reduction, and the ranges of results.

use super::Builder;
use crate::ir::{Binary, Op, Stamp, Type, Unary, Value};

fn width(ty: Type) -> i32 {
    if ty == Type::Long { 64 } else { 32 }
}

/// The range of an `int` result, which is any value if the bounds overflow.
fn bounded(low: i64, high: i64) -> Stamp {
    low.try_into().ok().zip(high.try_into().ok()).map_or(Stamp::ANY, |(low, high)| Stamp::range(low, high))
}

impl Builder<'_, '_, '_> {
    pub fn binary(&mut self, op: Binary, mut a: Value, mut b: Value) -> Value {
        let ty = self.ty(a);
        let rank = |value: Value| (self.graph[value].op.floats(), value);
        if op.commutes() && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        let simpler = match (self.graph.bits(a), self.graph.bits(b)) {
            (Some(x), Some(y)) => fold(op, ty, x, y).map(|bits| self.constant(ty, bits)),
            _ if ty.is_float() => self.float_identity(op, a, b),
            (_, Some(constant)) => self.with_constant(op, a, constant),
            _ => self.integer_identity(op, a, b),
        };
        simpler.unwrap_or_else(|| {
            let stamp = if ty == Type::Int { range(op, self.stamp(a), self.stamp(b)) } else { Stamp::ANY };
            self.numbered(Op::Binary(op), ty, &[a, b], stamp)
        })
    }

    /// [`Self::binary`] with a constant of the type that `op` needs.
    pub fn binary_by(&mut self, op: Binary, a: Value, constant: i64) -> Value {
        let is_count = matches!(op, Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft);
        let b = self.constant(if is_count { Type::Int } else { self.ty(a) }, constant);
        self.binary(op, a, b)
    }

    /// `value` as `x op constant`.
    fn split(&self, value: Value, op: Binary) -> Option<(Value, i64)> {
        let args = (self.graph[value].op == Op::Binary(op)).then(|| self.graph.args(value))?;
        Some((args[0], self.graph.bits(args[1])?))
    }

    /// Division by a power of two is multiplication by its exact reciprocal.
    fn float_identity(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        let (bits, ty) = (self.graph.bits(b).filter(|_| op == Binary::Div)?, self.ty(a));
        let fraction = if ty == Type::Float { 23 } else { 52 };
        let one = if ty == Type::Float { 1f32.to_bits().into() } else { 1f64.to_bits() as i64 };
        let is_power = bits & ((1 << fraction) - 1) == 0 && bits > 0 && (bits - one).abs() >> fraction < 100;
        is_power.then(|| self.binary_by(Binary::Mul, a, one + (one - bits)))
    }

    fn with_constant(&mut self, op: Binary, a: Value, constant: i64) -> Option<Value> {
        use Binary::*;
        let (ty, stamp) = (self.ty(a), self.stamp(a));
        let is_natural = ty == Type::Int && stamp.low >= 0;
        let count = constant & i64::from(width(ty) - 1);
        Some(match (op, constant) {
            (Add | Or | Xor, 0) | (Mul | Div, 1) | (And, -1) => a,
            (Mul | And, 0) | (Or, -1) => self.constant(ty, constant),
            (Max, _) if ty == Type::Int && i64::from(stamp.low) >= constant => a,
            (Min, _) if ty == Type::Int && i64::from(stamp.high) <= constant => a,
            (Rem, 1 | -1) => self.constant(ty, 0),
            (Mul | Div, -1) => self.unary(Unary::Neg, ty, a),
            (Sub, _) => self.binary_by(Add, a, constant.wrapping_neg()),
            (Shl | Shr | Ushr | RotateLeft, _) if count == 0 => a,
            (Shl | Shr | Ushr | RotateLeft, _) if count != constant => self.binary_by(op, a, count),
            (Mul, 2..) if constant.count_ones() == 1 => self.binary_by(Shl, a, constant.trailing_zeros().into()),
            (And, 0..)
                if is_natural && constant & constant.wrapping_add(1) == 0 && i64::from(stamp.high) <= constant =>
            {
                a
            }
            (Add | Mul | And | Or | Xor, _) => {
                let (inner, other) = self.split(a, op)?;
                self.binary_by(op, inner, fold(op, ty, other, constant)?)
            }
            (Div | Rem, _) if constant == 0 || constant == -1 << (width(ty) - 1) => return None,
            (Div, ..=0) => {
                let quotient = self.binary_by(Div, a, -constant);
                self.unary(Unary::Neg, ty, quotient)
            }
            (Div, _) => self.divided(a, constant, is_natural),
            (Rem, _) if is_natural && constant.abs().count_ones() == 1 => self.binary_by(And, a, constant.abs() - 1),
            (Rem, _) => {
                let quotient = self.binary_by(Div, a, constant.abs());
                let product = self.binary_by(Mul, quotient, constant.abs());
                let remainder = self.binary(Sub, a, product);
                if ty == Type::Int {
                    self.refine(remainder, range(Rem, stamp, Stamp::range(constant as i32, constant as i32)));
                }
                remainder
            }
            _ => return None,
        })
    }

    /// Division by a constant of at least 2, after Granlund and Montgomery.
    fn divided(&mut self, a: Value, divisor: i64, is_natural: bool) -> Value {
        use Binary::*;
        let ty = self.ty(a);
        let (bits, log) = (i64::from(width(ty)), i64::from(64 - (divisor - 1).leading_zeros()));
        let sign = if is_natural { self.int(0) } else { self.binary_by(Shr, a, bits - 1) };
        if divisor.count_ones() == 1 {
            let bias = self.binary_by(Ushr, sign, bits - log);
            let biased = self.binary(Add, a, bias);
            return self.binary_by(Shr, biased, log);
        }
        let magic = ((1u128 << (bits - 1 + log)) / divisor as u128 + 1) as i64;
        let floor = if ty == Type::Int {
            let wide = self.unary(Unary::Convert, Type::Long, a);
            let product = self.binary_by(Mul, wide, magic);
            let shifted = self.binary_by(Shr, product, 31 + log);
            self.unary(Unary::Convert, Type::Int, shifted)
        } else {
            let high = self.binary_by(MulHigh, a, magic);
            let sum = self.binary(Add, high, a);
            self.binary_by(Shr, sum, log - 1)
        };
        let quotient = self.binary(Sub, floor, sign);
        if ty == Type::Int {
            let Stamp { low, high, .. } = self.stamp(a);
            self.refine(quotient, Stamp::range(low / divisor as i32, high / divisor as i32));
        }
        quotient
    }

    fn integer_identity(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        let ty = self.ty(a);
        match op {
            And | Or | Min | Max if a == b => Some(a),
            Sub | Xor if a == b => Some(self.constant(ty, 0)),
            Sub if self.graph.bits(a) == Some(0) => Some(self.unary(Unary::Neg, ty, b)),
            Sub => match (self.graph[a].op, self.graph.args(a)) {
                (Op::Binary(Add), &[x, y]) if x == b || y == b => Some(if x == b { y } else { x }),
                _ => None,
            },
            Or => [(a, b), (b, a)].into_iter().find_map(|(left, right)| {
                let ((x, up), (y, down)) = (self.split(left, Shl)?, self.split(right, Ushr)?);
                (x == y && up + down == width(ty).into()).then(|| self.binary_by(RotateLeft, x, up))
            }),
            Shl | Shr | Ushr => {
                let (count, mask) = self.split(b, And)?;
                (!mask & i64::from(width(ty) - 1) == 0).then(|| self.binary(op, a, count))
            }
            _ => None,
        }
    }

    pub fn unary(&mut self, op: Unary, ty: Type, a: Value) -> Value {
        let (from, stamp) = (self.ty(a), self.stamp(a));
        if let Some(bits) = self.graph.bits(a).and_then(|bits| fold_unary(op, from, ty, bits)) {
            return self.constant(ty, bits);
        }
        // Undone operations. An `int` survives being widened to a `long`, and any value being reinterpreted.
        if let (Op::Unary(inner), &[source]) = (self.graph[a].op, self.graph.args(a)) {
            let undoes = match (inner, op) {
                (Unary::Convert | Unary::Bits, Unary::Convert) => (from, ty) == (Type::Long, Type::Int),
                (Unary::Neg | Unary::Bits | Unary::ReverseBytes, _) => inner == op,
                _ => false,
            };
            if undoes && self.ty(source) == ty {
                return source;
            }
        }
        let result = match op {
            Unary::ToByte => Stamp::range(i8::MIN.into(), i8::MAX.into()),
            Unary::ToShort => Stamp::range(i16::MIN.into(), i16::MAX.into()),
            Unary::BitCount | Unary::LeadingZeros | Unary::TrailingZeros => Stamp::range(0, width(from)),
            Unary::Neg if ty == Type::Int => bounded(-i64::from(stamp.high), -i64::from(stamp.low)),
            Unary::Abs if ty == Type::Int && stamp.low >= 0 => return a,
            _ => Stamp::ANY,
        };
        if matches!(op, Unary::ToByte | Unary::ToShort) && result.low <= stamp.low && stamp.high <= result.high {
            return a;
        }
        self.numbered(Op::Unary(op), ty, &[a], result)
    }

    pub fn widen(&mut self, int: Value) -> Value {
        self.unary(Unary::Convert, Type::Long, int)
    }

    pub fn compare(&mut self, a: Value, b: Value, unordered: i8) -> Value {
        self.numbered(Op::Compare(unordered), Type::Int, &[a, b], Stamp::range(-1, 1))
    }

    pub fn fma(&mut self, args: &[Value]) -> Value {
        self.numbered(Op::Fma, self.ty(args[0]), args, Stamp::ANY)
    }
}

fn fold(op: Binary, ty: Type, a: i64, b: i64) -> Option<i64> {
    use Binary::*;
    macro_rules! floats {
        ($x:expr, $y:expr) => {
            match op {
                Add => $x + $y,
                Sub => $x - $y,
                Mul => $x * $y,
                Div => $x / $y,
                _ => return None,
            }
            .to_bits() as i64
        };
    }
    let count = b as u32 & (width(ty) as u32 - 1);
    Some(match (ty, op) {
        (Type::Float, _) => floats!(f32::from_bits(a as u32), f32::from_bits(b as u32)),
        (Type::Double, _) => floats!(f64::from_bits(a as u64), f64::from_bits(b as u64)),
        (_, Add) => a.wrapping_add(b),
        (_, Sub) => a.wrapping_sub(b),
        (_, Mul) => a.wrapping_mul(b),
        (_, Div | Rem) if b == 0 => return None,
        (_, Div) => a.wrapping_div(b),
        (_, Rem) => a.wrapping_rem(b),
        (_, And) => a & b,
        (_, Or) => a | b,
        (_, Xor) => a ^ b,
        (_, Shl) => a << count,
        (_, Shr) => a >> count,
        (Type::Int, Ushr) => (a as u32 >> count).into(),
        (_, Ushr) => (a as u64 >> count) as i64,
        (Type::Int, RotateLeft) => (a as u32).rotate_left(count).into(),
        (_, RotateLeft) => a.rotate_left(count),
        (_, MulHigh) => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        (_, UnsignedMulHigh) => ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64,
        (_, Min) => a.min(b),
        (_, Max) => a.max(b),
    })
}

/// Rust's casts saturate and map NaN to zero, as Java's do.
fn fold_unary(op: Unary, from: Type, to: Type, bits: i64) -> Option<i64> {
    macro_rules! convert {
        ($value:expr) => {
            match to {
                Type::Int => ($value as i32).into(),
                Type::Float => ($value as f32).to_bits().into(),
                Type::Double => ($value as f64).to_bits() as i64,
                _ => $value as i64,
            }
        };
    }
    let unsigned = if from.is_wide() { bits } else { (bits as u32).into() };
    Some(match (op, from) {
        (Unary::Bits, _) => unsigned,
        (Unary::Convert, Type::Float) => convert!(f32::from_bits(bits as u32)),
        (Unary::Convert, Type::Double) => convert!(f64::from_bits(bits as u64)),
        (Unary::Convert, _) => convert!(bits),
        (_, Type::Float | Type::Double) => return None,
        (Unary::Neg, _) => bits.wrapping_neg(),
        (Unary::Abs, _) => bits.wrapping_abs(),
        (Unary::ToByte, _) => (bits as i8).into(),
        (Unary::ToShort, _) => (bits as i16).into(),
        (Unary::BitCount, _) => unsigned.count_ones().into(),
        (Unary::LeadingZeros, _) => (unsigned.leading_zeros() as i32 + width(from) - 64).into(),
        (Unary::TrailingZeros, _) => (bits.trailing_zeros() as i32).min(width(from)).into(),
        _ => return None,
    })
}

fn range(op: Binary, a: Stamp, b: Stamp) -> Stamp {
    use Binary::*;
    let [low, high, other_low, other_high] = [a.low, a.high, b.low, b.high].map(i64::from);
    let count = (other_low == other_high).then_some(other_low & 31);
    match (op, count) {
        (Add, _) => bounded(low + other_low, high + other_high),
        (Sub, _) => bounded(low - other_high, high - other_low),
        (Mul, _) if low >= 0 && other_low >= 0 => bounded(low * other_low, high * other_high),
        (Rem, _) => {
            let largest = (other_low.abs().max(other_high.abs()) - 1).max(0);
            bounded(low.clamp(-largest, 0), high.clamp(0, largest))
        }
        (And, _) if low >= 0 && other_low >= 0 => bounded(0, high.min(other_high)),
        (And, _) if low >= 0 || other_low >= 0 => bounded(0, if low >= 0 { high } else { other_high }),
        (Or | Xor, _) if low >= 0 && other_low >= 0 => {
            bounded(0, (1 << (64 - (high | other_high).leading_zeros())) - 1)
        }
        (Shl, Some(count)) => bounded(low << count, high << count),
        (Shr, Some(count)) => bounded(low >> count, high >> count),
        (Ushr, Some(count)) if low >= 0 => bounded(low >> count, high >> count),
        (Ushr, Some(count)) => bounded(0, i64::from(u32::MAX) >> count),
        (Shr | Ushr, None) if low >= 0 => bounded(0, high),
        (Min, _) => bounded(low.min(other_low), high.min(other_high)),
        (Max, _) => bounded(low.max(other_low), high.max(other_high)),
        _ => Stamp::ANY,
    }
}
