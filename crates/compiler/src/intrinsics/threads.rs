//! What the JDK keeps in the VM's record of a thread. Every switch of virtual threads reads and writes most of it.

use std::mem::offset_of;

use dewar_layout::thread::{CARRIER_OFFSET, ThreadHeader};

use super::{Intrinsic, Site};
use crate::ir::{Access, Binary, Kind, Mode, Stamp, Value};
use crate::parse::Parser;
use crate::vm::KnownClass;

const CURRENT: usize = offset_of!(ThreadHeader, current_thread);
const SCOPED_VALUES: usize = offset_of!(ThreadHeader, scoped_value_cache);
const PINS: Access = Access::of_thread(Kind::I32, Mode::Plain, offset_of!(ThreadHeader, pins));

pub fn find(class: &[u8], name: &[u8]) -> Option<Intrinsic> {
    Some(match (class, name) {
        (b"java/lang/Thread", b"currentCarrierThread") => {
            |p, _| load(p, CARRIER_OFFSET, KnownClass::Thread, Stamp::NON_NULL)
        }
        (b"java/lang/Thread", b"setCurrentThread") => |p, site| store(p, CURRENT, site.args[1]),
        (b"java/lang/Thread", b"scopedValueCache") => {
            |p, _| load(p, SCOPED_VALUES, KnownClass::ObjectArray, Stamp::ANY)
        }
        (b"java/lang/Thread", b"setScopedValueCache") => |p, site| store(p, SCOPED_VALUES, site.args[0]),
        // Any store makes the object escape.
        (b"java/lang/Thread", b"ensureMaterializedForStackWalk") => {
            |p, site| store(p, offset_of!(ThreadHeader, scratch), site.args[0])
        }
        (b"jdk/internal/vm/Continuation", b"pin") => |p, _| count_pins(p, 1),
        (b"jdk/internal/vm/Continuation", b"unpin") => unpin,
        (b"java/lang/VirtualThread", _) if name.starts_with(b"notifyJvmti") => |_, _| Some(Value::NONE),
        _ => return None,
    })
}

fn load(p: &mut Parser, offset: usize, class: KnownClass, stamp: Stamp) -> Option<Value> {
    let class = p.b.facts.known_class(class);
    Some(p.b.load_as(Access::of_thread(Kind::Ref, Mode::Plain, offset), &[], Stamp { class, ..stamp }))
}

fn store(p: &mut Parser, offset: usize, object: Value) -> Option<Value> {
    p.b.store(Access::of_thread(Kind::Ref, Mode::Plain, offset), &[object]);
    Some(Value::NONE)
}

fn count_pins(p: &mut Parser, change: i64) -> Option<Value> {
    let pins = p.b.load(PINS, &[]);
    let pins = p.b.binary_by(Binary::Add, pins, change);
    p.b.store(PINS, &[pins]);
    Some(Value::NONE)
}

fn unpin(p: &mut Parser, _: Site) -> Option<Value> {
    let pins = p.b.load(PINS, &[]);
    let is_unpinned = p.b.is_zero(pins);
    p.require(!is_unpinned);
    count_pins(p, -1)
}
