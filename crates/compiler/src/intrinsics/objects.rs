//! `Object`, `Class`, `Thread` and `Reference`.

use std::mem::offset_of;

use dewar_layout::class::{ClassHeader, traits};
use dewar_layout::linkage::Leaf;
use dewar_layout::object::{MARK_OFFSET, mark};
use dewar_layout::thread::ThreadHeader;

use super::{Intrinsic, Site};
use crate::build::Condition;
use crate::ir::{Access, Binary, Kind, Mode, Op, Place, Stamp, Test, Type, Value};
use crate::parse::Parser;
use crate::vm::{KnownClass, KnownField};

pub fn find(class: &[u8], name: &[u8]) -> Option<Intrinsic> {
    Some(match (class, name) {
        (b"java/lang/Object", b"<init>") => construct,
        (b"java/lang/Object", b"getClass") => |p, site| {
            let class = p.b.class_of(site.args[0]);
            Some(p.b.mirror_of(class))
        },
        (b"java/lang/Object", b"hashCode") | (b"java/lang/System", b"identityHashCode") => identity_hash,
        (b"java/lang/System", b"nanoTime") => {
            |p, _| Some(p.b.append(Op::CallLeaf(Leaf::NanoTime), Type::Long, &[], None))
        }
        (b"java/lang/System", b"currentTimeMillis") => {
            |p, _| Some(p.b.append(Op::CallLeaf(Leaf::TimeMillis), Type::Long, &[], None))
        }
        (b"java/lang/Class", b"getSuperclass") => superclass,
        (b"java/lang/Class", b"isInstance") => |p, site| {
            let class = mirrored(p, site.args[0]);
            Some(p.b.flag(Test::Instance.of(site.args[1], class)))
        },
        (b"java/lang/Class", b"cast") => |p, site| {
            let class = mirrored(p, site.args[0]);
            p.require(Test::NullOrInstance.of(site.args[1], class));
            Some(site.args[1])
        },
        (b"java/lang/Class", b"isAssignableFrom") => |p, site| {
            p.require_object(site.args[1]);
            let is_subtype = Test::Subtype.of(mirrored(p, site.args[1]), mirrored(p, site.args[0]));
            Some(p.b.flag(is_subtype))
        },
        (b"java/lang/Class", b"isArray") => |p, site| class_trait(p, site, traits::ARRAY),
        (b"java/lang/Class", b"isInterface") => |p, site| class_trait(p, site, traits::INTERFACE),
        (b"java/lang/Class", b"isPrimitive") => |p, site| class_trait(p, site, traits::PRIMITIVE),
        (b"java/lang/Class", b"isHidden") => |p, site| class_trait(p, site, traits::HIDDEN),
        (b"jdk/internal/reflect/Reflection", b"getCallerClass") => |p, _| p.inlined_caller(),
        (b"java/lang/Thread", b"currentThread") => current_thread,
        (b"java/lang/Thread", b"onSpinWait") => |p, _| effect(p, Op::Pause, &[]),
        (b"java/lang/ref/Reference", b"get") => |p, site| referent(p, site.args[0]),
        (b"java/lang/ref/Reference" | b"java/lang/ref/PhantomReference", b"refersTo0") => |p, site| {
            let is_same = Test::Eq.of(referent(p, site.args[0])?, site.args[1]);
            Some(p.b.flag(is_same))
        },
        (b"java/lang/ref/Reference", b"reachabilityFence") => |p, site| effect(p, Op::KeepAlive, &site.args),
        _ => return None,
    })
}

pub fn effect(p: &mut Parser, op: Op, args: &[Value]) -> Option<Value> {
    p.b.effect(op, args);
    Some(Value::NONE)
}

pub fn mirrored(p: &mut Parser, mirror: Value) -> Value {
    p.b.load(Access::MIRRORED, &[mirror])
}

/// Whether a class has any of these traits.
pub fn has_trait(p: &mut Parser, class: Value, mask: u8) -> Condition {
    let all = match p.b.graph.class_constant(class) {
        Some(class) => {
            let known = p.b.facts.class(class).traits;
            p.b.int(known.into())
        }
        None => p.b.load(Access::of_class(Kind::U8, offset_of!(ClassHeader, traits)), &[class]),
    };
    let chosen = p.b.binary_by(Binary::And, all, mask.into());
    !p.b.is_zero(chosen)
}

fn class_trait(p: &mut Parser, site: Site, mask: u8) -> Option<Value> {
    let class = mirrored(p, site.args[0]);
    let has = has_trait(p, class, mask);
    Some(p.b.flag(has))
}

fn superclass(p: &mut Parser, site: Site) -> Option<Value> {
    let class = mirrored(p, site.args[0]);
    let is_interface = has_trait(p, class, traits::INTERFACE);
    p.prefer(!is_interface);
    let parent = p.b.load(Access::of_class(Kind::Meta, offset_of!(ClassHeader, superclass)), &[class]);
    let is_missing = p.b.is_zero(parent);
    let [missing, present] = p.b.branch(is_missing, 0.2);
    let mut results = Vec::from_iter(missing.map(|edge| (edge, p.b.null())));
    p.b.merge(present);
    let mirror = p.b.mirror_of(parent);
    results.extend(p.b.suspend().map(|edge| (edge, mirror)));
    Some(p.b.merge_values(results))
}

/// The real constructor registers objects that have a finalizer.
fn construct(p: &mut Parser, site: Site) -> Option<Value> {
    let class = p.b.class_of(site.args[0]);
    let has_finalizer = has_trait(p, class, traits::FINALIZER);
    if p.b.graph.class_constant(class).is_some() {
        p.prefer(!has_finalizer)
    } else {
        p.require(!has_finalizer)
    }
    Some(Value::NONE)
}

fn identity_hash(p: &mut Parser, site: Site) -> Option<Value> {
    p.require_object(site.args[0]);
    let offset = p.b.long(0);
    let word =
        p.b.load(Access::new(Place::Inside, Kind::I32, Mode::Plain, MARK_OFFSET as i32), &[site.args[0], offset]);
    let hash = p.b.binary_by(Binary::Ushr, word, mark::HASH_SHIFT.into());
    let is_missing = p.b.is_zero(hash);
    p.prefer(!is_missing);
    Some(hash)
}

fn current_thread(p: &mut Parser, _: Site) -> Option<Value> {
    let class = p.b.facts.known_class(KnownClass::Thread);
    let access = Access::of_thread(Kind::Ref, Mode::Plain, offset_of!(ThreadHeader, current_thread));
    Some(p.b.load_as(access, &[], Stamp { class, ..Stamp::NON_NULL }))
}

/// The collector may clear the field at any safepoint, so the load is of a kind that is never reused or hoisted.
fn referent(p: &mut Parser, reference: Value) -> Option<Value> {
    let (offset, zero) = (p.b.facts.known_field(KnownField::Referent)?, p.b.long(0));
    Some(p.b.load(Access::new(Place::Inside, Kind::Ref, Mode::Plain, offset as i32), &[reference, zero]))
}

/// `Object.clone`, for an instance of the very class that it is known to extend.
pub fn clone_instance(p: &mut Parser, object: Value) -> Option<Value> {
    let class = p.b.stamp(object).class.filter(|_| p.is_optimising())?;
    let info = p.b.facts.class(class);
    if info.is_abstract || info.is_special || info.element.is_some() || info.traits & traits::CLONEABLE == 0 {
        return None;
    }
    let offsets = p.b.facts.field_offsets(class)?;
    let fields =
        (0..u128::BITS).filter(|offset| offsets >> offset & 1 != 0).map(|offset| p.b.facts.field_of(class, offset));
    let fields = fields.collect::<Option<Vec<_>>>()?;
    let is_exact = Test::Eq.of(p.b.class_of(object), p.b.class(class));
    p.prefer(is_exact);
    let copy = p.new_instance(class)?;
    for (field, basic) in fields {
        let access = field.access(Kind::of(basic)?);
        let access = if field.is_volatile { Access { mode: Mode::Plain, ..access } } else { access };
        let value = p.b.load(access, &[object]);
        p.b.store(access, &[copy, value]);
    }
    Some(copy)
}
