//! Loads and stores: what memory is known to hold on the current path, and loads whose answer the VM knows.

use dewar_classfile::BasicType;
use dewar_layout::object::ARRAY_LENGTH_OFFSET;

use super::Builder;
use crate::ir::{Access, Binary, Kind, Mode, Op, Place, Stamp, Type, Unary, Value};
use crate::vm::KnownClass;

/// A field or element, and its value.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Cell {
    access: Access,
    object: Value,
    index: Value,
    value: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Memory(Vec<Cell>);

impl Memory {
    /// Each path carries a copy and searches it in full. Older cells would mostly cost a spill to keep, too.
    const CAPACITY: usize = 40;

    pub fn forget_mutable(&mut self, fields_too: bool) {
        self.0.retain(|cell| cell.access.survives(fields_too));
    }

    pub fn intersect(&mut self, other: &Self) {
        self.0.retain(|cell| other.0.contains(cell));
    }

    fn remember(&mut self, cell: Cell) {
        if self.0.len() == Self::CAPACITY {
            self.0.remove(0);
        }
        self.0.push(cell);
    }
}

fn cell(access: Access, place: &[Value], value: Value) -> Cell {
    Cell { access, object: place[0], index: if access.place == Place::Element { place[1] } else { Value::NONE }, value }
}

impl Builder<'_, '_, '_> {
    /// Forgets the fields and elements for which `may_change` holds.
    pub fn forget(&mut self, may_change: impl Fn(Access) -> bool) {
        self.memory.0.retain(|cell| !may_change(cell.access));
    }

    /// Notes what a field is known to hold.
    pub fn assume_field(&mut self, access: Access, object: Value, value: Value) {
        self.memory.remember(cell(access, &[object], value));
    }

    /// Whether two references certainly differ.
    pub(super) fn are_distinct(&self, a: Value, b: Value) -> bool {
        let is_new = |value: Value| matches!(self.graph[value].op, Op::New { .. } | Op::NewArray(_));
        let is_old = |value: Value| matches!(self.graph[value].op, Op::Object(_) | Op::Param(_));
        let is_constant = |value: Value| self.object_constant(value).is_some();
        a != b && (is_new(a) && (is_new(b) || is_old(b)) || is_old(a) && is_new(b) || is_constant(a) && is_constant(b))
    }

    fn recall(&self, wanted: Cell) -> Option<Value> {
        let is_same = |cell: &&Cell| (cell.object, cell.index) == (wanted.object, wanted.index);
        self.memory
            .0
            .iter()
            .rev()
            .filter(is_same)
            .find(|cell| cell.access.may_overlap(wanted.access))
            .map(|it| it.value)
    }

    pub fn load(&mut self, access: Access, place: &[Value]) -> Value {
        self.load_as(access, place, Stamp::ANY)
    }

    /// `stamp` holds of the result.
    pub fn load_as(&mut self, access: Access, place: &[Value], stamp: Stamp) -> Value {
        let ty = access.kind.value_type();
        let stamp = match access.kind {
            _ if access == Access::LENGTH => Stamp::range(0, i32::MAX),
            Kind::I8 => Stamp::range(i8::MIN.into(), i8::MAX.into()),
            Kind::U8 => Stamp::range(0, u8::MAX.into()),
            Kind::I16 => Stamp::range(i16::MIN.into(), i16::MAX.into()),
            Kind::U16 => Stamp::range(0, u16::MAX.into()),
            Kind::Ref => stamp,
            _ => Stamp::ANY,
        };
        if access.mode == Mode::Immutable {
            let known = place.first().and_then(|&base| self.known_immutable(access, base));
            return known.unwrap_or_else(|| self.numbered(Op::Load(access), ty, place, stamp));
        }
        if let Some(known) = access.is_tracked().then(|| self.recall(cell(access, place, Value::NONE))).flatten() {
            self.refine(known, stamp);
            return known;
        }
        let value = self.append(Op::Load(access), ty, place, None);
        if access.is_tracked() {
            self.memory.remember(cell(access, place, value));
        }
        self.stamped(value, stamp)
    }

    fn known_immutable(&mut self, access: Access, base: Value) -> Option<Value> {
        match (access, self.graph[base].op) {
            (Access::CLASS, Op::NewArray(_)) => Some(self.graph.arg(base, 0)),
            (Access::CLASS, _) => {
                let stamp = self.stamp(base);
                Some(self.class(stamp.class.filter(|_| stamp.exact)?))
            }
            (Access::LENGTH, Op::NewArray(_)) => Some(self.graph.arg(base, 1)),
            (Access::LENGTH, Op::Object(array)) => {
                let length = self.facts.read(array, ARRAY_LENGTH_OFFSET, BasicType::Int, false)?;
                Some(self.known(Type::Int, length))
            }
            (Access::MIRRORED, _) => self.class_behind(base),
            (Access::ELEMENT_CLASS, _) => {
                let (_, element) = self.facts.class(self.graph.class_constant(base)?).element?;
                Some(self.class(element))
            }
            (Access::ROOT, _) => {
                let class = self.graph.class_constant(self.graph.loaded_from(base, Access::MIRROR_CELL)?)?;
                let mirror = self.facts.mirror(class);
                Some(self.object(mirror))
            }
            _ => None,
        }
    }

    /// The class that a mirror stands for, if that needs no load.
    pub(super) fn class_behind(&mut self, mirror: Value) -> Option<Value> {
        if let Some(object) = self.object_constant(mirror) {
            return self.facts.mirrored(object).map(|class| self.class(class));
        }
        self.graph.loaded_from(self.graph.loaded_from(mirror, Access::ROOT)?, Access::MIRROR_CELL)
    }

    /// The class of an object that is not null.
    pub fn class_of(&mut self, object: Value) -> Value {
        self.load(Access::CLASS, &[object])
    }

    pub fn length_of(&mut self, array: Value) -> Value {
        self.load(Access::LENGTH, &[array])
    }

    pub fn mirror_of(&mut self, class: Value) -> Value {
        let cell = self.load(Access::MIRROR_CELL, &[class]);
        let stamp = self.facts.known_class(KnownClass::Class).map_or(Stamp::NON_NULL, Stamp::exactly);
        self.load_as(Access::ROOT, &[cell], stamp)
    }

    /// What a load yields after `value` is stored.
    pub fn truncated(&mut self, kind: Kind, value: Value) -> Value {
        match kind {
            Kind::I8 => self.unary(Unary::ToByte, Type::Int, value),
            Kind::I16 => self.unary(Unary::ToShort, Type::Int, value),
            Kind::U8 => self.binary_by(Binary::And, value, 0xff),
            Kind::U16 => self.binary_by(Binary::And, value, 0xffff),
            _ => value,
        }
    }

    /// `args` is the place and then the value.
    pub fn store(&mut self, access: Access, args: &[Value]) {
        if !access.is_tracked() {
            return self.effect(Op::Store(access), args);
        }
        let stored = cell(access, args, self.truncated(access.kind, args[access.place.arity()]));
        let mut memory = std::mem::take(&mut self.memory);
        memory.0.retain(|cell| {
            let indices = self.graph.bits(cell.index).zip(self.graph.bits(stored.index));
            !cell.access.may_overlap(access)
                || indices.is_some_and(|(a, b)| a != b)
                || self.are_distinct(cell.object, stored.object)
        });
        memory.remember(stored);
        self.memory = memory;
        self.effect(Op::Store(access), args);
    }
}
