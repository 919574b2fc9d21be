//! `VectorSupport`, through which the Vector API does everything. Each of its methods takes the classes and the number of
//! lanes, which must be constants here; its operands; and Java code that does the same.
//!
//! The JDKs differ in which parameters there are, but not in the order of those of one type.

use dewar_classfile::{BasicType, descriptor};
use dewar_layout::object::HEADER_SIZE;

use super::memory::place_of;
use super::objects::mirrored;
use super::{Intrinsic, Site};
use crate::ir::lanes::{Lanewise, Species, Wrapper};
use crate::ir::{Binary, Kind, Op, Stamp, Test, Type, Unary, Value};
use crate::parse::Parser;
use crate::vm::{ClassId, KnownClass};
use crate::x64;

pub fn find(class: &[u8], _: &[u8]) -> Option<Intrinsic> {
    (class == b"jdk/internal/vm/vector/VectorSupport").then_some(|p, site| VectorCall::new(p, &site)?.compile(&site))
}

/// The operations, as JDK 21 and later number them.
mod code {
    pub const ABS: i64 = 0;
    pub const NEG: i64 = 1;
    pub const SQRT: i64 = 2;
    pub const BIT_COUNT: i64 = 3;
    pub const FMA: i64 = 13;
    pub const CAST: i64 = 17;
    pub const UNSIGNED_CAST: i64 = 18;
    pub const REINTERPRET: i64 = 19;
    pub const TRUE_COUNT: i64 = 20;
    pub const FIRST_TRUE: i64 = 21;
    pub const LAST_TRUE: i64 = 22;
    pub const TO_LONG: i64 = 23;
    pub const ROTATE_RIGHT: i64 = 25;
    pub const COMPRESS: i64 = 26;
    pub const EXPAND: i64 = 27;
    pub const COMPRESS_MASK: i64 = 28;
    pub const TRAILING_ZEROS: i64 = 29;
    pub const LEADING_ZEROS: i64 = 30;
    pub const REVERSE: i64 = 31;
    pub const REVERSE_BYTES: i64 = 32;
    /// Those of `Math`, which every JDK numbers alike.
    pub const FIRST_FUNCTION: i64 = 101;
    /// Of a test of a mask.
    pub const ANY_TRUE: i64 = 4;
}

fn binary_of(code: i64) -> Option<Lanewise> {
    use Binary::*;
    Some(match code {
        4..=12 => Lanewise::Binary([Add, Sub, Mul, Div, Min, Max, And, Or, Xor][code as usize - 4]),
        14..=16 => Lanewise::Binary([Shl, Shr, Ushr][code as usize - 14]),
        24 | code::ROTATE_RIGHT => Lanewise::Binary(RotateLeft),
        119..=120 => Lanewise::Saturating([Add, Sub][code as usize - 119]),
        121..=124 => Lanewise::Unsigned([Add, Sub, Min, Max][code as usize - 121]),
        _ => return None,
    })
}

/// A call, with its arguments sorted by type.
struct VectorCall<'p, 'f, 'v, 'a> {
    p: &'p mut Parser<'f, 'v, 'a>,
    classes: Vec<Value>,
    ints: Vec<Value>,
    longs: Vec<Value>,
    /// Without the Java code.
    objects: Vec<Value>,
    /// JDK 17 has no unsigned cast, and no masks as parameters but to blend.
    is_17: bool,
    /// Before JDK 25, a shuffle holds bytes whatever its species.
    has_byte_shuffles: bool,
}

impl<'p, 'f, 'v, 'a> VectorCall<'p, 'f, 'v, 'a> {
    fn new(p: &'p mut Parser<'f, 'v, 'a>, site: &Site) -> Option<Self> {
        if !p.may_remove_objects() || p.b.machine.vector_bytes() == 0 {
            return None;
        }
        let support = p.b.facts.body(site.method).class();
        let has = |name: &[u8]| support.methods().any(|method| method.name() == name);
        let [mut classes, mut ints, mut longs, mut objects]: [Vec<Value>; 4] = Default::default();
        for (parameter, &arg) in descriptor::parameters(site.descriptor).zip(&site.args) {
            match parameter {
                b"Ljava/lang/Class;" => classes.push(arg),
                b"I" | b"Z" => ints.push(arg),
                b"J" => longs.push(arg),
                _ => objects.push(arg),
            }
        }
        objects.pop();
        let (is_17, has_byte_shuffles) = (has(b"broadcastCoerced"), has(b"shuffleIota"));
        Some(Self { p, classes, ints, longs, objects, is_17, has_byte_shuffles })
    }

    fn number(&self, index: usize) -> Option<i64> {
        self.p.b.graph.bits(*self.ints.get(index)?)
    }

    fn code(&self) -> Option<i64> {
        let is_moved = |code| self.is_17 && (code::UNSIGNED_CAST..code::FIRST_FUNCTION).contains(&code);
        self.number(0).map(|code| code + i64::from(is_moved(code)))
    }

    fn class(&mut self, index: usize) -> Option<ClassId> {
        let mirror = *self.classes.get(index).filter(|&&mirror| self.p.b.object_constant(mirror).is_some())?;
        let class = mirrored(self.p, mirror);
        self.p.b.graph.class_constant(class)
    }

    fn array_of(&mut self, element: BasicType) -> Option<ClassId> {
        self.p.b.facts.known_class(KnownClass::PrimitiveArray(element))
    }

    /// From the numbers of the arguments that give the lanes' type and how many there are.
    fn species(&mut self, element: usize, lanes: usize) -> Option<Species> {
        use BasicType::*;
        let array = self.class(element).and_then(|element| self.p.b.facts.array_of(element))?;
        let (basic, _) =
            self.p.b.facts.class(array).element.filter(|it| !matches!(it.0, Reference | Boolean | Char))?;
        let lanes = self.number(lanes).filter(|lanes| (1..=64).contains(lanes) && lanes.count_ones() == 1)?;
        Some(Species { kind: Kind::of(basic)?, lanes: lanes as u8 })
            .filter(|it| it.bytes() <= self.p.b.machine.vector_bytes())
    }

    /// For the class in this argument.
    fn wrapper(&mut self, index: usize, species: Species) -> Option<Wrapper> {
        use BasicType::*;
        let (class, masks) = (self.class(index)?, self.p.b.facts.known_class(KnownClass::VectorMask));
        let is_mask = masks.is_some_and(|masks| self.p.b.facts.is_subtype(class, masks));
        let element =
            [Byte, Short, Int, Long, Float, Double].into_iter().find(|&it| Kind::of(it) == Some(species.kind))?;
        let array = self.array_of(if is_mask { Boolean } else { element })?;
        let facts = &mut self.p.b.facts;
        facts.initialised(class)?;
        let is_plain = facts.class(class).is_final && facts.field_of(class, HEADER_SIZE)?.1 == Reference;
        self.p.b.graph.vector_bytes = self.p.b.graph.vector_bytes.max(species.bytes()).max(16);
        is_plain.then_some(Wrapper { class, array, species, is_mask })
    }

    /// The lanes of this one of the objects.
    fn operand(&mut self, index: usize, wrapper: Wrapper) -> Option<Value> {
        let object = *self.objects.get(index)?;
        if matches!(self.p.b.graph[object].op, Op::Wrap(other) if other.class == wrapper.class) {
            return Some(self.p.b.graph.arg(object, 0));
        }
        let fits = Test::Instance.of(object, self.p.b.class(wrapper.class));
        self.p.require(fits);
        Some(self.p.b.append(
            Op::Unwrap(wrapper),
            if wrapper.is_mask { Type::Long } else { Type::Vector },
            &[object],
            None,
        ))
    }

    /// The mask in this one of the objects, whose class is the last but the lanes'. Where there is none, all lanes count.
    fn mask(&mut self, index: usize, class: usize, species: Species) -> Option<Value> {
        if self.objects.get(index).is_none_or(|&mask| self.p.b.graph.bits(mask).is_some()) {
            return Some(self.p.b.long(species.all()));
        }
        let wrapper = self.wrapper(class, species).filter(|it| it.is_mask)?;
        self.operand(index, wrapper)
    }

    fn wrap(&mut self, wrapper: Wrapper, lanes: Value) -> Value {
        let state = self.p.state_before();
        let object = self.p.b.append(Op::Wrap(wrapper), Type::Ref, &[lanes], Some(state));
        self.p.b.stamped(object, Stamp::exactly(wrapper.class))
    }

    /// A lane, as the API passes it.
    fn coerced(&mut self, lane: Value) -> Value {
        let b = &mut self.p.b;
        let bits = match b.ty(lane) {
            Type::Float => b.unary(Unary::Bits, Type::Int, lane),
            Type::Double => b.unary(Unary::Bits, Type::Long, lane),
            _ => lane,
        };
        if b.ty(bits) == Type::Int { b.widen(bits) } else { bits }
    }

    /// The mask of the first `count` lanes. That is an `int` below 64.
    fn first_lanes(&mut self, count: Value) -> Value {
        let all = self.p.b.long(-1);
        let rest = self.p.b.binary(Binary::Shl, all, count);
        self.p.b.binary_by(Binary::Xor, rest, -1)
    }

    fn compile(mut self, site: &Site) -> Option<Value> {
        let last = self.classes.len().checked_sub(1)?;
        match site.name {
            b"convert" => return self.convert(),
            b"shuffleIota" | b"shuffleToVector" => return self.byte_shuffle(site.name == b"shuffleIota"),
            b"loadWithMap" | b"storeWithMap" => return self.indexed(site.name == b"storeWithMap"),
            _ => {}
        }
        let has_code = site.descriptor.starts_with(b"(I");
        let species = self.species(last, has_code.into())?;
        let wrapper = self.wrapper(0, species)?;
        let lanes = match site.name {
            b"load" | b"loadMasked" => self.load(wrapper, site.name == b"loadMasked")?,
            b"store" | b"storeMasked" => return self.store(wrapper, site.name == b"storeMasked"),
            b"test" | b"maskReductionCoerced" => return self.query_mask(wrapper, site),
            b"extract" => return self.extract(wrapper),
            b"reductionCoerced" => return self.reduce(wrapper),
            b"compare" => return self.compare(wrapper),
            b"compressExpandOp" => return self.compress(wrapper),
            name if wrapper.is_mask => self.make_mask(name, wrapper)?,
            name => self.make_vector(name, wrapper)?,
        };
        Some(self.wrap(wrapper, lanes))
    }

    fn make_mask(&mut self, name: &[u8], wrapper: Wrapper) -> Option<Value> {
        let all = wrapper.species.all();
        Some(match name {
            b"fromBitsCoerced" if self.number(1)? == 1 => self.p.b.binary_by(Binary::And, self.longs[0], all),
            b"fromBitsCoerced" | b"broadcastCoerced" => {
                let (is_zero, none, all) = (self.p.b.is_zero(self.longs[0]), self.p.b.long(0), self.p.b.long(all));
                self.p.b.select(is_zero, none, all)
            }
            b"indexPartiallyInUpperRange" => {
                let (b, offset) = (&mut self.p.b, self.longs[0]);
                let (count, lanes) =
                    (b.binary(Binary::Sub, self.longs[1], offset), b.long(wrapper.species.lanes.into()));
                let is_negative = b.is_negative(offset);
                self.p.require(!is_negative);
                self.p.require(Test::Below.of(count, lanes));
                let count = self.p.b.unary(Unary::Convert, Type::Int, count);
                self.first_lanes(count)
            }
            b"binaryOp" => {
                let Lanewise::Binary(op @ (Binary::And | Binary::Or | Binary::Xor)) = binary_of(self.code()?)? else {
                    return None;
                };
                let (a, b) = (self.operand(0, wrapper)?, self.operand(1, wrapper)?);
                self.p.b.binary(op, a, b)
            }
            _ => return None,
        })
    }

    fn make_vector(&mut self, name: &[u8], wrapper: Wrapper) -> Option<Value> {
        let species = wrapper.species;
        let arity = match name {
            b"fromBitsCoerced" | b"broadcastCoerced" => return self.p.b.lanes(species).broadcast(self.longs[0]),
            b"rearrangeOp" => return self.rearrange(wrapper),
            b"unaryOp" | b"broadcastInt" | b"insert" => 1,
            b"binaryOp" | b"blend" => 2,
            b"ternaryOp" | b"selectFromTwoVectorOp" => 3,
            _ => return None,
        };
        let args = (0..arity).map(|index| self.operand(index, wrapper)).collect::<Option<Vec<_>>>()?;
        let (mut mask, code) = (self.mask(arity, 1, species)?, self.code());
        let result = match name {
            b"unaryOp" => self.unary(code?, species, args[0])?,
            b"binaryOp" => self.binary(code?, species, args[0], args[1])?,
            b"ternaryOp" if code? == code::FMA => self.p.b.lanes(species).op(Lanewise::Fma, &args)?,
            b"blend" => args[1],
            b"broadcastInt" => {
                let (Lanewise::Binary(op), b) = (binary_of(code?)?, &mut self.p.b) else { return None };
                let count = if code? == code::ROTATE_RIGHT {
                    b.unary(Unary::Neg, Type::Int, self.ints[2])
                } else {
                    self.ints[2]
                };
                let count = b.binary_by(Binary::And, count, species.lane_bits() - 1);
                let count = b.widen(count);
                b.lanes(species).shift_all(op, args[0], count)?
            }
            b"insert" => {
                let one = self.p.b.long(1);
                mask = self.p.b.binary(Binary::Shl, one, self.ints[1]);
                self.p.b.lanes(species).broadcast(self.longs[0])?
            }
            b"selectFromTwoVectorOp" => {
                let mut lanes = self.p.b.lanes(species);
                let numbers = (!species.is_float()).then_some(args[0])?;
                let is_second =
                    lanes.by(Binary::And, numbers, species.lanes.into()).and_then(|bit| lanes.nonzero(bit))?;
                let (first, second) = (lanes.permute(args[1], numbers)?, lanes.permute(args[2], numbers)?);
                lanes.blend(first, second, is_second)?
            }
            _ => return None,
        };
        self.p.b.lanes(species).blend(args[0], result, mask)
    }

    fn unary(&mut self, code: i64, species: Species, a: Value) -> Option<Value> {
        let mut lanes = self.p.b.lanes(species);
        match code {
            code::ABS => lanes.abs(a),
            code::NEG => lanes.negate(a),
            code::SQRT => lanes.op(Lanewise::Sqrt, &[a]),
            code::BIT_COUNT => lanes.bit_count(a),
            code::TRAILING_ZEROS => lanes.trailing_zeros(a),
            code::LEADING_ZEROS => lanes.leading_zeros(a),
            code::REVERSE => lanes.reverse(a, 1),
            code::REVERSE_BYTES => lanes.reverse(a, 8),
            _ => None,
        }
    }

    fn binary(&mut self, code: i64, species: Species, a: Value, mut b: Value) -> Option<Value> {
        let mut lanes = self.p.b.lanes(species);
        if code == code::ROTATE_RIGHT {
            b = lanes.negate(b).and_then(|back| lanes.by(Binary::And, back, species.lane_bits() - 1))?;
        }
        match binary_of(code)? {
            Lanewise::Binary(op) => lanes.binary(op, a, b),
            Lanewise::Saturating(op) => lanes.saturating(op, a, b),
            Lanewise::Unsigned(op) => lanes.unsigned(op, a, b),
            _ => None,
        }
    }

    fn compare(&mut self, wrapper: Wrapper) -> Option<Value> {
        const UNSIGNED: i64 = 16;
        let (species, relation) = (wrapper.species, self.number(0)?);
        let (a, b, mask) = (self.operand(0, wrapper)?, self.operand(1, wrapper)?, self.mask(2, 1, species)?);
        let (result, mut lanes) = (self.wrapper(1, species)?, self.p.b.lanes(species));
        let found = match (relation & !UNSIGNED, relation & UNSIGNED != 0) {
            (0, _) => lanes.compare(Test::Eq, a, b),
            (4, _) => lanes.compare(Test::Eq, a, b).map(|equal| lanes.not(equal)),
            (3, false) => lanes.compare(Test::Lt, a, b),
            (1, false) => lanes.compare(Test::Lt, b, a),
            (5, false) => lanes.compare(Test::Le, a, b),
            (7, false) => lanes.compare(Test::Le, b, a),
            (3, true) => lanes.compare(Test::Below, a, b),
            (1, true) => lanes.compare(Test::Below, b, a),
            (5, true) => lanes.compare(Test::Below, b, a).map(|above| lanes.not(above)),
            (7, true) => lanes.compare(Test::Below, a, b).map(|below| lanes.not(below)),
            _ => None,
        }?;
        let is_masked = self.p.b.graph.bits(mask) != Some(species.all());
        let found = if is_masked { self.p.b.binary(Binary::And, found, mask) } else { found };
        Some(self.wrap(result, found))
    }

    fn reduce(&mut self, wrapper: Wrapper) -> Option<Value> {
        let (Lanewise::Binary(op), species) = (binary_of(self.code()?)?, wrapper.species) else { return None };
        let (a, mask) = (self.operand(0, wrapper)?, self.mask(1, 1, species)?);
        let mut lanes = self.p.b.lanes(species);
        let neutral = lanes.number(match op {
            Binary::Mul => 1.0,
            Binary::And => -1.0,
            Binary::Min => f64::INFINITY,
            Binary::Max => f64::NEG_INFINITY,
            _ => -0.0,
        })?;
        let sum = lanes.blend(neutral, a, mask).and_then(|kept| lanes.reduce(op, kept))?;
        Some(self.coerced(sum))
    }

    fn extract(&mut self, wrapper: Wrapper) -> Option<Value> {
        let a = self.operand(0, wrapper)?;
        if wrapper.is_mask {
            let moved = self.p.b.binary(Binary::Ushr, a, self.ints[1]);
            return Some(self.p.b.binary_by(Binary::And, moved, 1));
        }
        let index = self.number(1).filter(|index| (0..wrapper.species.lanes.into()).contains(index))?;
        let lane = self.p.b.lanes(wrapper.species).lane(a, index as u32)?;
        Some(self.coerced(lane))
    }

    fn query_mask(&mut self, wrapper: Wrapper, site: &Site) -> Option<Value> {
        let (mask, species) = (self.operand(0, wrapper).filter(|_| wrapper.is_mask)?, wrapper.species);
        let (code, b) = (self.code()?, &mut self.p.b);
        if site.name == b"test" {
            let (is_empty, all) = (b.is_zero(mask), b.long(species.all()));
            return Some(b.flag(if code == code::ANY_TRUE { !is_empty } else { Test::Eq.of(mask, all) }));
        }
        let count = match code {
            code::TO_LONG => return Some(mask),
            code::TRUE_COUNT => b.unary(Unary::BitCount, Type::Int, mask),
            code::FIRST_TRUE => {
                let ended = b.binary_by(Binary::Or, mask, !species.all());
                b.unary(Unary::TrailingZeros, Type::Int, ended)
            }
            code::LAST_TRUE => {
                let (last, above) = (b.int(63), b.unary(Unary::LeadingZeros, Type::Int, mask));
                b.binary(Binary::Sub, last, above)
            }
            _ => return None,
        };
        Some(if site.call.result == BasicType::Long { b.widen(count) } else { count })
    }

    fn compress(&mut self, mut wrapper: Wrapper) -> Option<Value> {
        let (species, code) = (wrapper.species, self.code()?);
        let mask = self.mask(1, 1, species)?;
        let lanes = if code == code::COMPRESS_MASK {
            wrapper = self.wrapper(1, species)?;
            let (count, all) = (self.p.b.unary(Unary::BitCount, Type::Int, mask), self.p.b.long(species.all()));
            let some = self.first_lanes(count);
            self.p.b.select(Test::Eq.of(mask, all), all, some)
        } else {
            let op = [(code::COMPRESS, Lanewise::Compress), (code::EXPAND, Lanewise::Expand)]
                .iter()
                .find(|it| it.0 == code)?
                .1;
            let a = self.operand(0, wrapper)?;
            self.p.b.lanes(species.integral()).op(op, &[a, mask])?
        };
        Some(self.wrap(wrapper, lanes))
    }

    fn rearrange(&mut self, wrapper: Wrapper) -> Option<Value> {
        let species = wrapper.species;
        let held = if self.has_byte_shuffles { species.of(Kind::I8) } else { species.integral() };
        let (a, shuffle, mask) = (self.operand(0, wrapper)?, self.wrapper(1, held)?, self.mask(2, 2, species)?);
        let (numbers, mut lanes) = (self.operand(1, shuffle)?, self.p.b.lanes(species.integral()));
        let moved = lanes.convert(numbers, held.kind).and_then(|numbers| lanes.permute(a, numbers))?;
        lanes.keep(moved, mask)
    }

    fn byte_shuffle(&mut self, is_iota: bool) -> Option<Value> {
        let species = self.species(usize::from(!is_iota), 0)?;
        let bytes = species.of(Kind::I8);
        if !is_iota {
            let (shuffle, result) = (self.wrapper(2, bytes)?, self.wrapper(0, species)?);
            let numbers = self.operand(0, shuffle)?;
            return self.p.b.lanes(species).convert(numbers, Kind::I8).map(|lanes| self.wrap(result, lanes));
        }
        let result = self.wrapper(1, bytes).filter(|_| self.number(3) == Some(1))?;
        let [start, step] = [1, 2].map(|index| self.p.b.widen(self.ints[index]));
        let mut lanes = self.p.b.lanes(bytes);
        let (iota, start, step) = (lanes.op(Lanewise::Iota, &[])?, lanes.broadcast(start)?, lanes.broadcast(step)?);
        let numbers =
            lanes.binary(Binary::Mul, iota, step).and_then(|steps| lanes.binary(Binary::Add, start, steps))?;
        lanes.by(Binary::And, numbers, i64::from(bytes.lanes) - 1).map(|wrapped| self.wrap(result, wrapped))
    }

    fn convert(&mut self) -> Option<Value> {
        let (from, to) = (self.species(1, 1)?, self.species(3, 2)?);
        let (source, result, code) = (self.wrapper(0, from)?, self.wrapper(2, to)?, self.code()?);
        let (a, b) = (self.operand(0, source)?, &mut self.p.b);
        let common = Species { lanes: from.lanes.min(to.lanes), ..to };
        let lanes = match code {
            _ if source.is_mask || result.is_mask => {
                (source.is_mask == result.is_mask && from.lanes == to.lanes).then_some(a)?
            }
            code::REINTERPRET => b.lanes(to.split(2)).pad(a, from.split(2))?,
            code::CAST => b.lanes(common).convert(a, from.kind).and_then(|cast| b.lanes(to).pad(cast, common))?,
            code::UNSIGNED_CAST if from.kind.shift() < to.kind.shift() => {
                b.lanes(common).op(Lanewise::Extend(from.kind), &[a]).and_then(|cast| b.lanes(to).pad(cast, common))?
            }
            _ => return None,
        };
        Some(self.wrap(result, lanes))
    }

    /// Adds a load, or a store of `value`, at the first object and offset. `more` is nothing, a mask, or a mask and indices.
    fn access(&mut self, species: Species, value: Option<Value>, mut more: &[Value]) -> Option<Value> {
        if matches!(more, &[mask] if self.p.b.graph.bits(mask) == Some(species.all())) {
            more = &[];
        }
        let is_possible = more.is_empty() || x64::has_masked_access(species, more.len() > 1, self.p.b.machine);
        let (place, mut args) =
            (is_possible && species.bytes() >= 4).then(|| place_of(self.p, self.objects[0], self.longs[0]))?;
        args.extend(value.iter().chain(more));
        Some(match value {
            Some(_) => {
                self.p.b.effect(Op::StoreLanes(species.at(place), species.lanes), &args);
                Value::NONE
            }
            None => self.p.b.append(Op::LoadLanes(species.at(place), species.lanes), Type::Vector, &args, None),
        })
    }

    fn load(&mut self, wrapper: Wrapper, is_masked: bool) -> Option<Value> {
        let mask = if is_masked { Some(self.mask(1, 1, wrapper.species)?) } else { None };
        let lanes = self.access(wrapper.stored(), None, mask.as_slice())?;
        if wrapper.is_mask { self.p.b.lanes(wrapper.stored()).nonzero(lanes) } else { Some(lanes) }
    }

    fn store(&mut self, wrapper: Wrapper, is_masked: bool) -> Option<Value> {
        let (lanes, mask) =
            (self.operand(1, wrapper)?, if is_masked { Some(self.mask(2, 1, wrapper.species)?) } else { None });
        let lanes = if wrapper.is_mask { self.p.b.lanes(wrapper.stored()).booleans(lanes)? } else { lanes };
        self.access(wrapper.stored(), Some(lanes), mask.as_slice())
    }

    fn indexed(&mut self, is_store: bool) -> Option<Value> {
        let last = self.classes.len() - 1;
        let species = self.species(last - 1, 0).filter(|it| it.lanes > 1)?;
        // The API passes no indices for narrow lanes. Those that it passes may have more lanes than are used.
        let is_indexed = x64::has_masked_access(species, true, self.p.b.machine);
        let (wrapper, ints) =
            (self.wrapper(0, species).filter(|_| is_indexed)?, self.wrapper(last, species.of(Kind::I32))?);
        let object = self.objects[1];
        let indices = matches!(self.p.b.graph[object].op, Op::Wrap(_)).then(|| self.operand(1, ints))??;
        let value = if is_store { Some(self.operand(2, wrapper)?) } else { None };
        let mask = self.mask(if self.is_17 { usize::MAX } else { 2 + usize::from(is_store) }, 1, species)?;
        let lanes = self.access(species, value, &[mask, indices])?;
        Some(if is_store { lanes } else { self.wrap(wrapper, lanes) })
    }
}
