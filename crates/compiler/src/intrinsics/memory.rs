//! `jdk.internal.misc.Unsafe`, on which var handles, atomics and buffers are built.

use dewar_classfile::BasicType;
use dewar_layout::linkage::Leaf;

use super::objects::{effect, mirrored};
use super::{Intrinsic, Site};
use crate::ir::{Access, Kind, Mode, Op, Place, Stamp, Test, Type, Value};
use crate::parse::Parser;

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Get,
    Put,
    CompareAndSet,
    CompareAndExchange,
    Add,
    Swap,
}

/// What the name of an accessor says, as in `getAndAddIntAcquire`.
fn parse_name(name: &[u8]) -> Option<(Verb, BasicType, &[u8])> {
    const VERBS: [(&[u8], Verb); 7] = [
        (b"getAndAdd", Verb::Add),
        (b"getAndSet", Verb::Swap),
        (b"get", Verb::Get),
        (b"put", Verb::Put),
        (b"compareAndSet", Verb::CompareAndSet),
        (b"weakCompareAndSet", Verb::CompareAndSet),
        (b"compareAndExchange", Verb::CompareAndExchange),
    ];
    const TYPES: [&[u8]; 9] =
        [b"Boolean", b"Char", b"Float", b"Double", b"Byte", b"Short", b"Int", b"Long", b"Reference"];
    let (rest, verb) = VERBS.iter().find_map(|&(prefix, verb)| Some((name.strip_prefix(prefix)?, verb)))?;
    let mut types = TYPES.iter().zip(BasicType::PRIMITIVES.into_iter().chain([BasicType::Reference]));
    let (order, basic) = types.find_map(|(&prefix, basic)| Some((rest.strip_prefix(prefix)?, basic)))?;
    let is_known = matches!(order, b"" | b"Plain" | b"Unaligned" | b"Opaque" | b"Acquire" | b"Release" | b"Volatile");
    let has_atomics = matches!(basic, BasicType::Int | BasicType::Long | BasicType::Reference);
    (is_known && (has_atomics || matches!(verb, Verb::Get | Verb::Put))).then_some((verb, basic, order))
}

pub fn find(class: &[u8], name: &[u8]) -> Option<Intrinsic> {
    if class != b"jdk/internal/misc/Unsafe" {
        return None;
    }
    Some(match name {
        b"allocateMemory0" => {
            |p, site| Some(p.b.append(Op::CallLeaf(Leaf::Allocate), Type::Long, &site.args[1..], None))
        }
        b"freeMemory0" => |p, site| effect(p, Op::CallLeaf(Leaf::Free), &site.args[1..]),
        b"fullFence" => |p, _| effect(p, Op::Fence(true), &[]),
        b"loadFence" | b"storeFence" | b"storeStoreFence" => |p, _| effect(p, Op::Fence(false), &[]),
        b"allocateInstance" => |p, site| {
            let class = p.b.object_constant(site.args[1]).map(|_| mirrored(p, site.args[1]))?;
            let class = p.b.graph.class_constant(class).filter(|&class| !p.b.facts.class(class).is_special)?;
            p.new_instance(class)
        },
        _ => parse_name(name).map(|_| accessor)?,
    })
}

/// The access, its place, and what is known of a reference that it yields.
fn locate(p: &mut Parser, object: Value, offset: Value, basic: BasicType) -> Option<(Access, Vec<Value>, Stamp)> {
    let (kind, stamp) = (Kind::of(basic)?, p.b.stamp(object));
    let constant = p.b.graph.bits(offset).and_then(|offset| u32::try_from(offset).ok());
    let field =
        stamp.class.zip(constant).filter(|_| stamp.non_null).and_then(|(class, at)| p.b.facts.field_of(class, at));
    if let Some((field, _)) = field.filter(|field| field.1 == basic) {
        return Some((
            Access { mode: Mode::Plain, ..field.access(kind) },
            vec![object],
            p.b.declared_stamp(field.class),
        ));
    }
    let (place, args) = if basic == BasicType::Reference {
        p.require_object(object);
        (if p.b.stamp(object).non_null { Place::Inside } else { Place::Anywhere }, vec![object, offset])
    } else {
        place_of(p, object, offset)
    };
    Some((Access::new(place, kind, Mode::Plain, 0), args, Stamp::ANY))
}

/// Where a primitive value is, given an object and an offset, or null and an address.
pub fn place_of(p: &mut Parser, object: Value, offset: Value) -> (Place, Vec<Value>) {
    let stamp = p.b.stamp(object);
    let element = stamp.class.and_then(|class| p.b.facts.class(class).element);
    match p.b.graph.bits(object) {
        Some(_) => (Place::Address, vec![offset]),
        _ if !stamp.non_null => (Place::Anywhere, vec![object, offset]),
        _ if element.is_some_and(|(of, _)| of != BasicType::Reference) => (Place::Bytes, vec![object, offset]),
        _ => (Place::Inside, vec![object, offset]),
    }
}

fn accessor(p: &mut Parser, site: Site) -> Option<Value> {
    let (verb, basic, order) = parse_name(site.name)?;
    let operands = match verb {
        Verb::Get => 0,
        Verb::Put | Verb::Add | Verb::Swap => 1,
        Verb::CompareAndSet | Verb::CompareAndExchange => 2,
    };
    // The overloads that take an address alone, or a byte order, call this one.
    if !site.descriptor.starts_with(b"(Ljava/lang/Object;J") || site.args.len() != 3 + operands {
        return None;
    }
    let (mut access, mut args, stamp) = locate(p, site.args[1], site.args[2], basic)?;
    if !matches!(order, b"" | b"Unaligned") || operands > usize::from(verb == Verb::Put) {
        access.mode = Mode::Ordered;
    }
    args.extend(&site.args[3..]);
    let op = match verb {
        Verb::Get => {
            let value = p.b.load_as(access, &args, stamp);
            let is_zero = p.b.is_zero(value);
            return Some(if basic == BasicType::Boolean { p.b.flag(!is_zero) } else { value });
        }
        Verb::Put => {
            p.b.store(access, &args);
            return if order == b"Volatile" { effect(p, Op::Fence(true), &[]) } else { Some(Value::NONE) };
        }
        Verb::Add => Op::FetchAdd(access),
        Verb::Swap => Op::Exchange(access),
        Verb::CompareAndSet | Verb::CompareAndExchange => Op::CompareExchange(access),
    };
    let found = p.b.append(op, access.kind.value_type(), &args, None);
    Some(if verb == Verb::CompareAndSet { p.b.flag(Test::Eq.of(found, site.args[3])) } else { found })
}
