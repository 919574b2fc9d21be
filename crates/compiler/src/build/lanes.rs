//! Makes what the Vector API asks for out of the operations that the processor has. Each function gives `None` if they do not
//! suffice, and has then added nothing with an effect.

use dewar_layout::object::{HEADER_SIZE, array_base};

use super::Builder;
use crate::ir::lanes::{Lanewise, Species, Wrapper};
use crate::ir::{Access, Binary, Kind, Mode, Op, Place, Stamp, StateId, Test, Type, Unary, Value};
use crate::x64;

const PAYLOAD: Access = Access::new(Place::Field, Kind::Ref, Mode::Immutable, HEADER_SIZE as i32);

/// Builds operations on vectors of one species.
pub struct Lanes<'b, 'f, 'v, 'a> {
    b: &'b mut Builder<'f, 'v, 'a>,
    species: Species,
}

impl<'f, 'v, 'a> Builder<'f, 'v, 'a> {
    pub fn lanes(&mut self, species: Species) -> Lanes<'_, 'f, 'v, 'a> {
        Lanes { b: self, species }
    }

    /// Adds an operation that the processor has.
    pub fn lanewise(&mut self, op: Lanewise, species: Species, ty: Type, args: &[Value]) -> Value {
        self.graph.vector_bytes = self.graph.vector_bytes.max(species.bytes()).max(16);
        self.numbered(Op::Lanes(op, species), ty, args, Stamp::ANY)
    }

    /// Allocates the object for a vector or a mask.
    pub fn wrap(&mut self, wrapper: Wrapper, value: Value, state: Option<StateId>) -> Value {
        let species = wrapper.stored();
        let value = if wrapper.is_mask { self.lanes(species).booleans(value).expect("bytes blend") } else { value };
        let (class, length) = (self.class(wrapper.array), self.int(species.lanes.into()));
        let array = self.append(Op::NewArray(species.kind), Type::Ref, &[class, length], state);
        let start = self.long(array_base(species.kind.shift()).into());
        self.effect(Op::StoreLanes(species.at(Place::Bytes), species.lanes), &[array, start, value]);
        let size = self.facts.class(wrapper.class).size;
        let object = self.append(Op::New { class: wrapper.class, size }, Type::Ref, &[], state);
        // The payload is read as immutable, so this store must look like none that escape analysis could remove.
        self.effect(Op::Store(PAYLOAD), &[object, array]);
        self.stamped(object, Stamp::exactly(wrapper.class))
    }

    /// Reads an instance of the wrapper's class.
    pub fn unwrap(&mut self, wrapper: Wrapper, object: Value) -> Value {
        let (species, array) = (wrapper.stored(), self.load_as(PAYLOAD, &[object], Stamp::exactly(wrapper.array)));
        let value = self.lanewise(Lanewise::Payload, species, Type::Vector, &[array]);
        if wrapper.is_mask { self.lanes(species).nonzero(value).expect("bytes compare") } else { value }
    }
}

impl Wrapper {
    /// The species of its array.
    pub fn stored(self) -> Species {
        if self.is_mask { self.species.of(Kind::I8) } else { self.species }
    }
}

impl<'f, 'v, 'a> Lanes<'_, 'f, 'v, 'a> {
    fn with(&mut self, species: Species) -> Lanes<'_, 'f, 'v, 'a> {
        self.b.lanes(species)
    }

    fn integral(&mut self) -> Lanes<'_, 'f, 'v, 'a> {
        self.with(self.species.integral())
    }

    pub fn op(&mut self, op: Lanewise, args: &[Value]) -> Option<Value> {
        let ty = if matches!(op, Lanewise::Compare(_)) { Type::Long } else { Type::Vector };
        x64::has_lanewise(op, self.species, self.b.machine).then(|| self.b.lanewise(op, self.species, ty, args))
    }

    pub fn broadcast(&mut self, bits: Value) -> Option<Value> {
        self.integral().op(Lanewise::Broadcast, &[bits])
    }

    pub fn constant(&mut self, bits: i64) -> Option<Value> {
        let bits = self.b.long(bits);
        self.broadcast(bits)
    }

    /// Each lane has this number.
    pub fn number(&mut self, number: f64) -> Option<Value> {
        self.constant(match self.species.kind {
            Kind::F32 => (number as f32).to_bits().into(),
            Kind::F64 => number.to_bits() as i64,
            _ => (number as i64).clamp(!self.greatest(), self.greatest()),
        })
    }

    /// The bits of a lane but its sign.
    fn greatest(&self) -> i64 {
        i64::MAX >> (64 - self.species.lane_bits())
    }

    /// An integer operation, whatever the lanes are.
    pub fn by(&mut self, op: Binary, a: Value, constant: i64) -> Option<Value> {
        if matches!(op, Binary::Shl | Binary::Shr | Binary::Ushr) {
            let count = self.b.long(constant);
            return self.integral().shift_all(op, a, count);
        }
        let b = self.constant(constant)?;
        self.integral().binary(op, a, b)
    }

    /// As in Java, but a count must be less than the lane's width.
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        match op {
            And | Or | Xor => return self.integral().op(Lanewise::Binary(op), &[a, b]),
            // Of the two orders, one gives a NaN or a negative zero if there is one, and joining the bits keeps it.
            Min if self.species.is_float() => {
                let (one, other) = (self.op(Lanewise::Binary(Min), &[a, b])?, self.op(Lanewise::Binary(Min), &[b, a])?);
                return self.binary(Or, one, other);
            }
            Max if self.species.is_float() => {
                let (a, b) = (self.negate(a)?, self.negate(b)?);
                return self.binary(Min, a, b).and_then(|least| self.negate(least));
            }
            _ => {}
        }
        self.op(Lanewise::Binary(op), &[a, b]).or_else(|| match op {
            Min | Max => {
                let takes_b = if op == Min { self.compare(Test::Lt, b, a) } else { self.compare(Test::Lt, a, b) }?;
                self.blend(a, b, takes_b)
            }
            Mul if self.species.kind == Kind::I8 => {
                let mut pairs = self.with(self.species.split(1));
                let even = pairs.binary(Mul, a, b).and_then(|product| pairs.by(And, product, 0xff))?;
                let (a, b) = (pairs.by(Ushr, a, 8)?, pairs.by(And, b, 0xff00)?);
                pairs.binary(Mul, a, b).and_then(|odd| pairs.binary(Or, even, odd))
            }
            Shl | Shr | Ushr if self.species.kind == Kind::I8 => {
                let mut pairs = self.with(self.species.split(1));
                let (even_counts, odd_counts) = (pairs.by(And, b, 0xff)?, pairs.by(Ushr, b, 8)?);
                // Each byte moves as the upper half of a pair whose lower half is zero.
                let (even, odd) = (pairs.by(Shl, a, 8)?, pairs.by(And, a, 0xff00)?);
                let (even, odd) = (pairs.binary(op, even, even_counts)?, pairs.binary(op, odd, odd_counts)?);
                let (even, odd) = (pairs.by(Ushr, even, 8)?, pairs.by(And, odd, 0xff00)?);
                pairs.binary(Or, even, odd)
            }
            RotateLeft => {
                let back = self.negate(b).and_then(|back| self.by(And, back, self.species.lane_bits() - 1))?;
                let (high, low) = (self.binary(Shl, a, b)?, self.binary(Ushr, a, back)?);
                self.binary(Or, high, low)
            }
            _ => None,
        })
    }

    /// `Add` or `Sub`.
    pub fn saturating(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        self.op(Lanewise::Saturating(op), &[a, b]).or_else(|| {
            let (wrapped, zero) = (self.binary(op, a, b)?, self.constant(0)?);
            let has_fallen = self.compare(Test::Lt, wrapped, a)?;
            let should_fall =
                if op == Binary::Add { self.compare(Test::Lt, b, zero) } else { self.compare(Test::Lt, zero, b) }?;
            let has_overflowed = self.b.binary(Binary::Xor, has_fallen, should_fall);
            let limit = self
                .by(Binary::Shr, a, self.species.lane_bits() - 1)
                .and_then(|sign| self.by(Binary::Xor, sign, self.greatest()))?;
            self.blend(wrapped, limit, has_overflowed)
        })
    }

    /// `Min` or `Max`; or `Add` or `Sub`, saturating.
    pub fn unsigned(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        self.op(Lanewise::Unsigned(op), &[a, b]).or_else(|| {
            matches!(op, Binary::Add | Binary::Sub).then_some(())?;
            let room = if op == Binary::Add { self.by(Binary::Xor, a, -1)? } else { a };
            let fitting = self.op(Lanewise::Unsigned(Binary::Min), &[room, b])?;
            self.binary(op, a, fitting)
        })
    }

    /// `count` is a `long`, less than the lane's width.
    pub fn shift_all(&mut self, op: Binary, a: Value, count: Value) -> Option<Value> {
        use Binary::*;
        let bits = self.species.lane_bits();
        if op == RotateLeft {
            if x64::has_lanewise(Lanewise::Binary(op), self.species, self.b.machine) {
                return self.broadcast(count).and_then(|counts| self.binary(op, a, counts));
            }
            let back = self.b.unary(Unary::Neg, Type::Long, count);
            let back = self.b.binary_by(And, back, bits - 1);
            let (high, low) = (self.shift_all(Shl, a, count)?, self.shift_all(Ushr, a, back)?);
            return self.binary(Or, high, low);
        }
        let counts = self.with(Species { kind: Kind::I64, lanes: 2 }).broadcast(count)?;
        self.op(Lanewise::ShiftAll(op), &[a, counts]).or_else(|| {
            let small = self.b.unary(Unary::Convert, Type::Int, count);
            let pattern = self.b.long(if op == Shr { 1 << (bits - 1) } else { 0xff });
            let pattern = self.b.binary(if op == Shl { Shl } else { Ushr }, pattern, small);
            let pattern = self.broadcast(pattern)?;
            if op == Shr {
                // Flipping the moved sign bit and taking it away again extends it.
                let moved = self.shift_all(Ushr, a, count).and_then(|moved| self.binary(Xor, moved, pattern))?;
                return self.binary(Sub, moved, pattern);
            }
            // Bytes move in pairs, and lose what came from their neighbours.
            let moved = self.with(self.species.split(1)).op(Lanewise::ShiftAll(op), &[a, counts])?;
            self.binary(And, moved, pattern)
        })
    }

    pub fn negate(&mut self, a: Value) -> Option<Value> {
        if self.species.is_float() {
            return self.by(Binary::Xor, a, !self.greatest());
        }
        self.constant(0).and_then(|zero| self.binary(Binary::Sub, zero, a))
    }

    pub fn abs(&mut self, a: Value) -> Option<Value> {
        if self.species.is_float() {
            return self.by(Binary::And, a, self.greatest());
        }
        self.op(Lanewise::Abs, &[a]).or_else(|| self.negate(a).and_then(|other| self.binary(Binary::Max, a, other)))
    }

    /// The low and the high one of each two neighbouring groups of `width` bits, both in the place of the low one.
    fn halves(&mut self, a: Value, width: i64) -> Option<[Value; 2]> {
        let lows = (u64::MAX / ((1 << width) + 1)) as i64;
        let moved = self.by(Binary::Ushr, a, width)?;
        Some([self.by(Binary::And, a, lows)?, self.by(Binary::And, moved, lows)?])
    }

    fn widths(&self, least: i64) -> impl Iterator<Item = i64> + use<> {
        (least.ilog2()..self.species.lane_bits().ilog2()).map(|log| 1 << log)
    }

    pub fn bit_count(&mut self, a: Value) -> Option<Value> {
        self.op(Lanewise::BitCount, &[a]).or_else(|| {
            self.widths(1).try_fold(a, |a, width| {
                self.halves(a, width).and_then(|[low, high]| self.binary(Binary::Add, low, high))
            })
        })
    }

    /// Reverses the order of each lane's groups of `width` bits.
    pub fn reverse(&mut self, a: Value, width: i64) -> Option<Value> {
        self.widths(width).try_fold(a, |a, width| {
            let [low, high] = self.halves(a, width)?;
            self.by(Binary::Shl, low, width).and_then(|low| self.binary(Binary::Or, low, high))
        })
    }

    pub fn trailing_zeros(&mut self, a: Value) -> Option<Value> {
        let (below, inverse) = (self.by(Binary::Add, a, -1)?, self.by(Binary::Xor, a, -1)?);
        self.binary(Binary::And, below, inverse).and_then(|zeros| self.bit_count(zeros))
    }

    pub fn leading_zeros(&mut self, a: Value) -> Option<Value> {
        self.op(Lanewise::LeadingZeros, &[a]).or_else(|| {
            let smeared = self.widths(1).try_fold(a, |a, width| {
                self.by(Binary::Ushr, a, width).and_then(|moved| self.binary(Binary::Or, a, moved))
            })?;
            self.by(Binary::Xor, smeared, -1).and_then(|zeros| self.bit_count(zeros))
        })
    }

    /// Gives a mask.
    pub fn compare(&mut self, test: Test, a: Value, b: Value) -> Option<Value> {
        match test {
            Test::Below => {
                let sign = !self.greatest();
                let (a, b) = (self.by(Binary::Xor, a, sign)?, self.by(Binary::Xor, b, sign)?);
                self.compare(Test::Lt, a, b)
            }
            Test::Le if !self.species.is_float() => self.compare(Test::Lt, b, a).map(|mask| self.not(mask)),
            _ => {
                let mask = self.op(Lanewise::Compare(test), &[a, b])?;
                Some(if self.species.bytes() < 16 {
                    self.b.binary_by(Binary::And, mask, self.species.all())
                } else {
                    mask
                })
            }
        }
    }

    pub fn not(&mut self, mask: Value) -> Value {
        self.b.binary_by(Binary::Xor, mask, self.species.all())
    }

    pub fn nonzero(&mut self, a: Value) -> Option<Value> {
        let zero = self.constant(0)?;
        self.compare(Test::Eq, a, zero).map(|mask| self.not(mask))
    }

    /// 1 where the mask is set, and otherwise 0.
    pub fn booleans(&mut self, mask: Value) -> Option<Value> {
        self.constant(1).and_then(|one| self.keep(one, mask))
    }

    /// `b` where the mask is set.
    pub fn blend(&mut self, a: Value, b: Value, mask: Value) -> Option<Value> {
        match self.b.graph.bits(mask) {
            Some(0) => Some(a),
            Some(bits) if bits == self.species.all() => Some(b),
            _ => self.integral().op(Lanewise::Blend, &[a, b, mask]),
        }
    }

    /// Zero where the mask is not set.
    pub fn keep(&mut self, a: Value, mask: Value) -> Option<Value> {
        self.constant(0).and_then(|zero| self.blend(zero, a, mask))
    }

    /// Zero after the lanes that `part` has.
    pub fn pad(&mut self, a: Value, part: Species) -> Option<Value> {
        let mask = self.b.long(part.all() & self.species.all());
        self.keep(a, mask)
    }

    fn skip(&mut self, mut a: Value, offset: u32) -> Option<Value> {
        for (bytes, part) in [(64, offset & 32), (32, offset & 16), (16, offset & 15)] {
            if part != 0 {
                a = self.with(Species { kind: Kind::I8, lanes: bytes }).op(Lanewise::Skip(part as u8), &[a])?;
            }
        }
        Some(a)
    }

    /// As the operand stack would hold it.
    pub fn lane(&mut self, a: Value, index: u32) -> Option<Value> {
        let (kind, moved) = (self.species.kind, self.skip(a, index << self.species.kind.shift())?);
        let first = self.b.lanewise(Lanewise::First, Species { kind, lanes: 1 }, kind.value_type(), &[moved]);
        Some(self.b.truncated(kind, first))
    }

    /// Floating-point sums and products go from the first lane to the last, as the API's Java code does.
    pub fn reduce(&mut self, op: Binary, mut a: Value) -> Option<Value> {
        let Species { kind, lanes } = self.species;
        if self.species.is_float() && matches!(op, Binary::Add | Binary::Mul) {
            let neutral = self.b.int((op == Binary::Mul).into());
            let neutral = self.b.unary(Unary::Convert, kind.value_type(), neutral);
            return (0..lanes)
                .try_fold(neutral, |sum, index| self.lane(a, index.into()).map(|it| self.b.binary(op, sum, it)));
        }
        for log in (0..lanes.ilog2()).rev() {
            let half = Species { kind, lanes: 1 << log };
            a = self.skip(a, half.bytes()).and_then(|upper| self.with(half).binary(op, a, upper))?;
        }
        self.lane(a, 0)
    }

    /// As Java's casts do, from lanes of another kind.
    pub fn convert(&mut self, a: Value, from: Kind) -> Option<Value> {
        let (to, source) = (self.species, self.species.of(from));
        if from == to.kind {
            return Some(a);
        }
        if to.is_float() != source.is_float() && from.shift().min(to.kind.shift()) < 2 {
            return self.with(to.of(Kind::I32)).convert(a, from).and_then(|ints| self.convert(ints, Kind::I32));
        }
        self.b.graph.vector_bytes = self.b.graph.vector_bytes.max(source.bytes());
        let converted = self.op(Lanewise::Convert(from), &[a])?;
        if to.is_float() || !source.is_float() {
            return Some(converted);
        }
        let (greatest, mut floats) = (self.constant(self.greatest())?, self.with(source));
        let limit = floats.number(2f64.powi(to.lane_bits() as i32 - 1))?;
        let (is_large, is_number) = (floats.compare(Test::Le, limit, a)?, floats.compare(Test::Eq, a, a)?);
        self.blend(converted, greatest, is_large).and_then(|clamped| self.keep(clamped, is_number))
    }

    /// The numbers are taken modulo the number of lanes.
    pub fn permute(&mut self, a: Value, numbers: Value) -> Option<Value> {
        let numbers = self.by(Binary::And, numbers, i64::from(self.species.lanes) - 1)?;
        self.integral().op(Lanewise::Permute, &[a, numbers])
    }
}
