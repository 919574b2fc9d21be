//! Arrays, and the kernels of strings.

use std::mem::offset_of;

use dewar_classfile::BasicType;
use dewar_layout::class::{ClassHeader, traits};
use dewar_layout::linkage::Leaf;
use dewar_layout::object::array_base;

use super::objects::{has_trait, mirrored};
use super::{Intrinsic, Site};
use crate::build::Decision;
use crate::ir::{Access, Binary, Kind, Mode, Op, Place, Stamp, Test, Type, Unary, Value};
use crate::parse::Parser;
use crate::vm::KnownClass;

pub fn find(class: &[u8], name: &[u8]) -> Option<Intrinsic> {
    Some(match (class, name) {
        (b"java/lang/System", b"arraycopy") => copy,
        (b"java/lang/Object", b"clone") => clone,
        (b"java/lang/reflect/Array", b"newArray") => new_array,
        (b"java/lang/reflect/Array", b"getLength") => |p, site| {
            p.require_object(site.args[0]);
            let class = p.b.class_of(site.args[0]);
            let is_array = has_trait(p, class, traits::ARRAY);
            p.require(is_array);
            Some(p.b.length_of(site.args[0]))
        },
        (b"jdk/internal/util/Preconditions", b"checkIndex") => |p, site| {
            let is_negative = p.b.is_negative(site.args[1]);
            p.require(!is_negative);
            p.require(Test::Below.of(site.args[0], site.args[1]));
            Some(site.args[0])
        },
        (b"jdk/internal/util/ArraysSupport", b"vectorizedMismatch") => mismatch,
        (b"jdk/internal/util/ArraysSupport", b"vectorizedHashCode") => hash,
        (b"java/lang/StringUTF16", b"getChar") => |p, site| {
            let place = char_at(p, site.all::<2>()?);
            Some(p.b.load(CHAR, &place))
        },
        (b"java/lang/StringUTF16", b"putChar") => |p, site| {
            let [bytes, index, value] = site.all()?;
            let [bytes, offset] = char_at(p, [bytes, index]);
            p.b.store(CHAR, &[bytes, offset, value]);
            Some(Value::NONE)
        },
        (b"java/lang/StringLatin1", b"equals") => equals,
        (b"java/lang/StringLatin1", b"indexOfChar") => index_of,
        (b"java/lang/StringLatin1", b"inflate") => inflate,
        (b"java/lang/StringCoding", b"countPositives" | b"hasNegatives") => count_positives,
        (b"java/lang/StringCoding", b"implEncodeAsciiArray") => |p, site| compress(p, site, 0x7f),
        (b"sun/nio/cs/ISO_8859_1$Encoder", b"implEncodeISOArray") => |p, site| compress(p, site, 0xff),
        _ => return None,
    })
}

/// A char in an array of bytes. Callers have checked the index.
const CHAR: Access = Access::new(Place::Bytes, Kind::U16, Mode::Plain, array_base(0) as i32);

fn char_at(p: &mut Parser, [bytes, index]: [Value; 2]) -> [Value; 2] {
    p.require_object(bytes);
    [bytes, bytes_in(p, Kind::U16, index)]
}

/// The size of `count` elements, which is not negative.
fn bytes_in(p: &mut Parser, kind: Kind, count: Value) -> Value {
    let wide = p.b.unary(Unary::Bits, Type::Long, count);
    p.b.binary_by(Binary::Shl, wide, kind.shift().into())
}

/// The offset of the elements `start..start + count` of an array. Leaves the call to the real method if it has none.
fn range(p: &mut Parser, array: Value, kind: Kind, start: Value, count: Value) -> Value {
    p.require_object(array);
    let length = p.b.length_of(array);
    p.require(!Test::Below.of(length, start));
    let room = p.b.binary(Binary::Sub, length, start);
    p.require(!Test::Below.of(room, count));
    let offset = bytes_in(p, kind, start);
    p.b.binary_by(Binary::Add, offset, array_base(kind.shift()).into())
}

fn leaf(p: &mut Parser, leaf: Leaf, ty: Type, args: &[Value]) -> Value {
    p.b.append(Op::CallLeaf(leaf), ty, args, None)
}

/// The type of the elements, if `array` is known to be an array.
fn element_type(p: &mut Parser, array: Value) -> Option<BasicType> {
    Some(p.b.facts.class(p.b.stamp(array).class?).element?.0)
}

fn move_elements(p: &mut Parser, kind: Kind, [from, start, to, at, count]: [Value; 5]) {
    let args = [from, range(p, from, kind, start, count), to, range(p, to, kind, at, count), bytes_in(p, kind, count)];
    leaf(p, if kind == Kind::Ref { Leaf::MoveReferences } else { Leaf::MoveBytes }, Type::Void, &args);
}

fn copy(p: &mut Parser, site: Site) -> Option<Value> {
    let args @ [from, _, to, _, _] = site.all()?;
    let common = element_type(p, from).filter(|&basic| element_type(p, to) == Some(basic));
    let target = p.b.stamp(to);
    let fits = from == to
        || common != Some(BasicType::Reference)
        || target.class.filter(|_| target.exact).is_some_and(|class| {
            let is_instance = Test::NullOrInstance.of(from, p.b.class(class));
            p.b.decide(is_instance) == Decision::Always
        });
    match common.and_then(Kind::of).filter(|_| fits) {
        Some(kind) => move_elements(p, kind, args),
        None => {
            let done = leaf(p, Leaf::ArrayCopy, Type::Int, &args);
            let has_failed = p.b.is_zero(done);
            p.require(!has_failed);
        }
    }
    Some(Value::NONE)
}

fn clone(p: &mut Parser, site: Site) -> Option<Value> {
    let array = site.args[0];
    let Some(kind) = element_type(p, array).and_then(Kind::of) else { return super::objects::clone_instance(p, array) };
    let (class, length, zero) = (p.b.class_of(array), p.b.length_of(array), p.b.int(0));
    let copy = p.new_array(class, kind, length);
    move_elements(p, kind, [array, zero, copy, zero, length]);
    p.b.refine(copy, Stamp { stable: 0, ..p.b.stamp(array) });
    Some(copy)
}

fn new_array(p: &mut Parser, site: Site) -> Option<Value> {
    let [mirror, length] = site.all()?;
    p.require_object(mirror);
    let (element, is_negative) = (mirrored(p, mirror), p.b.is_negative(length));
    p.require(!is_negative);
    if let Some(class) = p.b.graph.class_constant(element).and_then(|element| p.b.facts.array_of(element)) {
        let (kind, class) = (Kind::of(p.b.facts.class(class).element?.0)?, p.b.class(class));
        return Some(p.new_array(class, kind, length));
    }
    let is_primitive = has_trait(p, element, traits::PRIMITIVE);
    p.prefer(!is_primitive);
    let class =
        p.b.load(Access::new(Place::Meta, Kind::Meta, Mode::Plain, offset_of!(ClassHeader, array) as i32), &[element]);
    let is_missing = p.b.is_zero(class);
    p.prefer(!is_missing);
    let array = p.new_array(class, Kind::Ref, length);
    let class = p.b.facts.known_class(KnownClass::ObjectArray);
    Some(p.b.stamped(array, Stamp { class, ..Stamp::NON_NULL }))
}

/// Gives the first element that differs, or -1 for "none, and none left to check".
fn mismatch(p: &mut Parser, site: Site) -> Option<Value> {
    let [a, a_offset, b, b_offset, count, shift] = site.all()?;
    let count = p.b.widen(count);
    let bytes = p.b.binary(Binary::Shl, count, shift);
    let found = leaf(p, Leaf::Mismatch, Type::Long, &[a, a_offset, b, b_offset, bytes]);
    let index = p.b.binary(Binary::Shr, found, shift);
    Some(p.b.unary(Unary::Convert, Type::Int, index))
}

/// The JDK asks for unsigned bytes by naming the type `boolean`.
fn hash(p: &mut Parser, site: Site) -> Option<Value> {
    let [array, start, count, initial, basic] = site.all()?;
    if p.b.graph.bits(basic)? != BasicType::Boolean as i64 {
        return Some(super::text::call_declining(p, Leaf::HashElements, &site.args, Type::Int));
    }
    let args = [array, range(p, array, Kind::I8, start, count), bytes_in(p, Kind::I8, count), initial];
    Some(leaf(p, Leaf::HashBytes, Type::Int, &args))
}

fn equals(p: &mut Parser, site: Site) -> Option<Value> {
    let [a, b] = site.all()?;
    [a, b].into_iter().for_each(|array| p.require_object(array));
    let (length, other) = (p.b.length_of(a), p.b.length_of(b));
    let [same, different] = p.b.branch(Test::Eq.of(length, other), 0.5);
    let mut results = Vec::from_iter(different.map(|edge| (edge, p.b.int(0))));
    p.b.merge(same);
    let (offset, bytes) = (p.b.long(array_base(0).into()), bytes_in(p, Kind::I8, length));
    let found = leaf(p, Leaf::Mismatch, Type::Long, &[a, offset, b, offset, bytes]);
    let is_equal = p.b.is_negative(found);
    let result = p.b.flag(is_equal);
    results.extend(p.b.suspend().map(|edge| (edge, result)));
    Some(p.b.merge_values(results))
}

fn index_of(p: &mut Parser, site: Site) -> Option<Value> {
    let [array, char, start, end] = site.all()?;
    let (count, limit) = (p.b.binary(Binary::Sub, end, start), p.b.int(0x100));
    p.require(Test::Below.of(char, limit));
    let args = [array, range(p, array, Kind::I8, start, count), bytes_in(p, Kind::I8, count), char];
    let found = leaf(p, Leaf::FindByte, Type::Int, &args);
    let (is_missing, index) = (p.b.is_negative(found), p.b.binary(Binary::Add, found, start));
    Some(p.b.select(is_missing, found, index))
}

fn inflate(p: &mut Parser, site: Site) -> Option<Value> {
    let [from, start, to, at, count] = site.all().filter(|_| site.descriptor == b"([BI[CII)V")?;
    let args = [from, range(p, from, Kind::I8, start, count), to, range(p, to, Kind::U16, at, count), count];
    leaf(p, Leaf::Inflate, Type::Void, &args);
    Some(Value::NONE)
}

fn compress(p: &mut Parser, site: Site, limit: i32) -> Option<Value> {
    let [from, start, to, at, count] = site.all().filter(|_| site.descriptor == b"([CI[BII)I")?;
    let args =
        [from, range(p, from, Kind::U16, start, count), to, range(p, to, Kind::I8, at, count), count, p.b.int(limit)];
    Some(leaf(p, Leaf::Compress, Type::Int, &args))
}

fn count_positives(p: &mut Parser, site: Site) -> Option<Value> {
    let [array, start, count] = site.all()?;
    let args = [array, range(p, array, Kind::I8, start, count), bytes_in(p, Kind::I8, count)];
    let positives = leaf(p, Leaf::CountPositives, Type::Int, &args);
    Some(if site.name == b"hasNegatives" { p.b.flag(!Test::Eq.of(positives, count)) } else { positives })
}
