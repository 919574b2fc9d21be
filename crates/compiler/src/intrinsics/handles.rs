//! Method handles. A constant handle or member is a direct call, which inlines down to its target.

use super::{Intrinsic, Site};
use crate::ir::{Access, Kind, Mode, Place, Value};
use crate::parse::{Call, Parser};
use crate::vm::{KnownField, MethodId};

pub fn find(class: &[u8], name: &[u8]) -> Option<Intrinsic> {
    Some(match (class, name) {
        (b"java/lang/invoke/MethodHandle", b"invokeBasic") => invoke_basic,
        (b"java/lang/invoke/MethodHandle", b"linkToStatic" | b"linkToSpecial") => link_directly,
        (b"java/lang/invoke/MethodHandle", b"linkToVirtual" | b"linkToInterface") => link_by_receiver,
        (b"java/lang/invoke/MethodHandleImpl", b"isCompileConstant") => |p, site| {
            let is_constant = p.b.graph[site.args[0]].op.floats();
            Some(p.b.int(is_constant.into()))
        },
        (b"java/lang/invoke/MethodHandleImpl", b"profileBoolean") => |_, site| Some(site.args[0]),
        _ => return None,
    })
}

fn known_target(p: &mut Parser, object: Value) -> Option<MethodId> {
    p.b.facts.handle_target(p.b.object_constant(object)?)
}

/// Follows the fields from `object`. The last holds a method.
fn load_target(p: &mut Parser, object: Value, path: &[KnownField]) -> Option<Value> {
    path.iter().try_fold(object, |object, &field| {
        let kind = if field == KnownField::MemberTarget { Kind::Meta } else { Kind::Ref };
        let (offset, zero) = (p.b.facts.known_field(field)?, p.b.long(0));
        Some(p.b.load(Access::new(Place::Inside, kind, Mode::Plain, offset as i32), &[object, zero]))
    })
}

fn invoke_basic(p: &mut Parser, site: Site) -> Option<Value> {
    if let Some(target) = known_target(p, site.args[0]) {
        return Some(p.call_direct(target, site.call));
    }
    let target =
        load_target(p, site.args[0], &[KnownField::HandleForm, KnownField::FormEntry, KnownField::MemberTarget])?;
    Some(p.call_indirect(target, site.call))
}

/// The member, which is the last argument, and the call without it.
fn split<'c>(site: &Site<'c>) -> Option<(Value, Call<'c>)> {
    let (&member, args) = site.call.args.split_last()?;
    Some((member, Call { args, ..site.call }))
}

fn link_directly(p: &mut Parser, site: Site) -> Option<Value> {
    let (member, call) = split(&site)?;
    if site.name == b"linkToSpecial" {
        p.require_object(call.args[0]);
    }
    if let Some(target) = known_target(p, member) {
        return Some(p.call_direct(target, call));
    }
    let target = load_target(p, member, &[KnownField::MemberTarget])?;
    Some(p.call_indirect(target, call))
}

fn link_by_receiver(p: &mut Parser, site: Site) -> Option<Value> {
    let (member, call) = split(&site)?;
    let method = known_target(p, member)?;
    p.require_object(call.args[0]);
    let holder = p.b.facts.method(method).holder;
    Some(p.call_virtual(method, holder, call, false))
}
