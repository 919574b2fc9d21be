//! Calls of C functions whose arguments all go in registers. See [`dewar_layout::foreign`].

use dewar_classfile::BasicType;
use dewar_layout::foreign::{self, FLOATING_RESULT, Place, SHAPE_LIMIT, slot};
use dewar_layout::linkage::Stub;
use dewar_layout::x64::ARGUMENT_REGISTERS;

use super::{Intrinsic, Site};
use crate::ir::{Type, Value};
use crate::parse::{Call, Parser};
use crate::vm::{Constant, KnownField};

pub fn find(class: &[u8], name: &[u8]) -> Option<Intrinsic> {
    matches!((class, name), (b"java/lang/invoke/MethodHandle", b"linkToNative")).then_some(downcall)
}

fn downcall(p: &mut Parser, site: Site) -> Option<Value> {
    let (&entry_point, args) = site.args.split_last()?;
    let (entry_point, offset) = (p.b.object_constant(entry_point)?, p.b.facts.known_field(KnownField::DowncallShape)?);
    let Constant::Bits(shape) = p.b.facts.read(entry_point, offset, BasicType::Long, false)? else { return None };
    let shape = Some(shape as u64).filter(|&shape| shape < SHAPE_LIMIT)?;
    let mut slots = vec![Value::NONE; slot::SHAPE + 1];
    for (&arg, place) in args.iter().zip(foreign::places(shape, args.iter().map(|&arg| p.b.ty(arg).is_float()))) {
        let slot = match place {
            Place::Target => Some(slot::TARGET),
            Place::Errno => Some(slot::ERRNO),
            Place::Vector(number) => Some(slot::FIRST_VECTOR + usize::from(number)),
            // The stub supplies the count of vector registers.
            _ => ARGUMENT_REGISTERS.iter().position(|&number| place == Place::General(number)),
        };
        if let Some(slot) = slot {
            slots.resize(slots.len().max(slot + 1), Value::NONE);
            slots[slot] = arg;
        }
    }
    let is_floating = Type::of(site.call.result).is_float();
    slots[slot::SHAPE] = p.b.long((shape | if is_floating { FLOATING_RESULT } else { 0 }) as i64);
    // A call goes through the first word of its callee, and a cell of the stub table is such a word.
    let stub = p.b.constant(Type::Meta, Stub::Downcall.cell().into());
    Some(p.call_indirect(stub, Call { args: &slots, ..site.call }))
}
