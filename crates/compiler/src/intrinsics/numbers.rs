//! `Math`, and the bits of numbers.

use dewar_layout::linkage::Leaf;
use dewar_layout::object::HEADER_SIZE;

use super::{Intrinsic, Site};
use crate::ir::{Binary, Kind, Op, Stamp, Type, Unary, Value};
use crate::parse::Parser;

pub fn find(class: &[u8], name: &[u8]) -> Option<Intrinsic> {
    Some(match class {
        b"java/lang/Math" if Leaf::of_math(name).is_some() => transcendental,
        b"java/lang/Math" | b"java/lang/StrictMath" => match name {
            b"abs" => |p, site| unary(p, site, Unary::Abs),
            b"sqrt" => |p, site| unary(p, site, Unary::Sqrt),
            b"floor" => |p, site| unary(p, site, Unary::Floor),
            b"ceil" => |p, site| unary(p, site, Unary::Ceil),
            b"rint" => |p, site| unary(p, site, Unary::Rint),
            b"min" => |p, site| binary(p, site, Binary::Min),
            b"max" => |p, site| binary(p, site, Binary::Max),
            b"multiplyHigh" => |p, site| binary(p, site, Binary::MulHigh),
            b"unsignedMultiplyHigh" => |p, site| binary(p, site, Binary::UnsignedMulHigh),
            b"fma" => |p, site| p.b.machine.fma.then(|| p.b.fma(&site.args)),
            _ => return None,
        },
        b"java/lang/Integer" | b"java/lang/Long" => match name {
            b"valueOf" => boxed,
            b"bitCount" => |p, site| unary(p, site, Unary::BitCount),
            b"numberOfLeadingZeros" => |p, site| p.b.machine.bmi.then(|| unary(p, site, Unary::LeadingZeros))?,
            b"numberOfTrailingZeros" => |p, site| p.b.machine.bmi.then(|| unary(p, site, Unary::TrailingZeros))?,
            b"reverseBytes" => |p, site| unary(p, site, Unary::ReverseBytes),
            b"rotateLeft" => |p, site| binary(p, site, Binary::RotateLeft),
            b"rotateRight" => rotate_right,
            _ => return None,
        },
        b"java/lang/Character" | b"java/lang/Short" | b"java/lang/Byte" | b"java/lang/Boolean"
            if name == b"valueOf" =>
        {
            boxed
        }
        b"java/lang/Float" | b"java/lang/Double" => match name {
            b"floatToRawIntBits" | b"intBitsToFloat" | b"doubleToRawLongBits" | b"longBitsToDouble" => {
                |p, site| unary(p, site, Unary::Bits)
            }
            _ => return None,
        },
        _ => return None,
    })
}

fn transcendental(p: &mut Parser, site: Site) -> Option<Value> {
    Some(match (Leaf::of_math(site.name)?, &site.args[..]) {
        (Leaf::Pow, &[base, exponent]) if p.b.graph.bits(exponent) == Some(2f64.to_bits() as i64) => {
            p.b.binary(Binary::Mul, base, base)
        }
        (leaf, args) => p.b.append(Op::CallLeaf(leaf), Type::Double, args, None),
    })
}

fn unary(p: &mut Parser, site: Site, op: Unary) -> Option<Value> {
    let [value] = site.all()?;
    Some(p.b.unary(op, Type::of(site.call.result), value))
}

fn binary(p: &mut Parser, site: Site, op: Binary) -> Option<Value> {
    let [a, b] = site.all()?;
    Some(p.b.binary(op, a, b))
}

/// Whether a box is new or from the cache, unboxing it gives the argument. One that is only unboxed is then dead.
fn boxed(p: &mut Parser, site: Site) -> Option<Value> {
    let ([value], class) = (site.all()?, p.b.facts.method(site.method).holder);
    let (field, basic) =
        p.b.facts.field_of(class, HEADER_SIZE).filter(|field| site.descriptor[1] == field.1.letter())?;
    let first_new = p.b.graph.nodes.len();
    let (access, object) = (field.access(Kind::of(basic)?), p.inline_or_call(site.method, site.call));
    p.b.refine(object, Stamp::exactly(class));
    p.b.assume_field(access, object, value);
    if p.is_optimising() && object.index() >= first_new && basic != dewar_classfile::BasicType::Boolean {
        let values = p.b.graph.new_list(&[object, value]);
        p.b.graph.boxes.push(crate::ir::Boxed { values, class, access });
    }
    Some(object)
}

fn rotate_right(p: &mut Parser, site: Site) -> Option<Value> {
    let [value, count] = site.all()?;
    let count = p.b.unary(Unary::Neg, Type::Int, count);
    Some(p.b.binary(Binary::RotateLeft, value, count))
}
