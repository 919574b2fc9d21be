//! Describes the frame wherever it can stop: its references, and the values of the interpreter's frames.

use dewar_layout::code_info::{Location, OnException, Position, Reason, Site, SiteKind, put};
use dewar_layout::linkage::Stub;

use super::Emitter;
use super::asm::{BASE, Label, Point, Section};
use super::lanes::STORE;
use super::registers::each;
use crate::ir::{Kind, Op, StateId, Type, Value};

/// A site whose address is not final.
pub struct PendingSite {
    /// `pc` is to be added to the offset of `at`.
    pub site: Site,
    pub at: Point,
    pub handler: Option<Label>,
}

/// Of several marks at one offset, the last counts.
pub fn encode_marks(mut marks: Vec<(u32, u16)>) -> Vec<u8> {
    marks.sort_by_key(|mark| mark.0);
    let (mut data, mut last) = (Vec::new(), (0, 1));
    for &(pc, scope) in marks.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last) {
        if scope != last.1 {
            [pc - last.0, scope.into()].into_iter().for_each(|number| put(&mut data, number.into()));
            last = (pc, scope);
        }
    }
    data
}

impl Emitter<'_> {
    pub(super) fn mark(&mut self, scope: u16) {
        if self.graph.scopes.len() > 1 && self.marks.last().is_none_or(|last| last.1 != scope) {
            self.marks.push((self.asm.here(), scope));
        }
    }

    fn location(&mut self, value: Value, objects: &[Value]) -> Location {
        match self.graph[value].op {
            Op::Const(bits) if self.graph[value].ty.is_wide() => Location::Bits(bits as u64),
            Op::Const(bits) => Location::Bits((bits as u32).into()),
            Op::Object(object) => Location::Object(object.0),
            Op::Virtual(_) => Location::Virtual(objects.iter().position(|&it| it == value).expect("listed") as u16),
            _ => match self.places.register(value).filter(|_| self.graph[value].ty != Type::Vector) {
                Some(reg) => Location::Register(reg.0),
                None => Location::Slot(self.slot(value)),
            },
        }
    }

    fn put_value(&mut self, value: Value, objects: &[Value]) {
        self.location(value, objects).put(&mut self.data);
    }

    /// Every copy of a reference that is needed at or after `position`.
    fn put_references(&mut self, position: u32) {
        let (graph, live) = (self.graph, &self.live);
        self.places.spilled.retain(|&value| live.is_needed(value, position));
        let is_reference = |value: Value| graph[value].ty == Type::Ref && live.is_needed(value, position);
        let registers = each(self.places.used).filter(|&reg| is_reference(self.places.value(reg)));
        put(&mut self.data, registers.fold(0, |mask, reg| mask | u64::from(reg.bit())));
        let slots: smallvec::SmallVec<[_; 16]> =
            self.places.spilled.iter().copied().filter(|&it| is_reference(it)).collect();
        put(&mut self.data, slots.len() as u64);
        for value in slots {
            let slot = self.slot(value);
            put(&mut self.data, slot.into());
        }
    }

    fn put_frames(&mut self, innermost: StateId) {
        let graph = self.graph;
        let described: Vec<_> = graph.virtual_objects(innermost).collect();
        let objects: Vec<_> = described.iter().map(|object| object.0).collect();
        put(&mut self.data, objects.len() as u64);
        for (_, shape, fields) in described {
            let length = shape.length.map_or(0, |length| length + 1);
            let header = [shape.class.0.into(), length, shape.form as u32, fields.len() as u32];
            header.into_iter().for_each(|number| put(&mut self.data, number.into()));
            for (&(offset, kind), &value) in shape.fields.iter().zip(fields) {
                put(&mut self.data, offset.into());
                put(&mut self.data, if kind == Kind::Ref { 0 } else { 1 << kind.shift() });
                self.put_value(value, &objects);
            }
        }
        for state in graph.frames(Some(innermost)).map(|state| &graph[state]) {
            let (locks, values) = graph.list(state.values).split_at(state.locks.into());
            put(&mut self.data, state.stack_depth.into());
            put(&mut self.data, locks.len() as u64);
            locks.iter().for_each(|&lock| self.put_value(lock, &objects));
            put(&mut self.data, values.len() as u64);
            for (&value, &slot) in values.iter().zip(&graph.slots[state.slots as usize..]) {
                put(&mut self.data, slot.into());
                self.put_value(value, &objects);
            }
        }
    }

    fn state_of(&self, node: Value) -> StateId {
        self.graph[node].state.expect("a node that can stop has a state")
    }

    fn add_site(&mut self, node: Value, data: u32, kind: SiteKind, pc: u32, handler: Option<Label>) {
        let state = &self.graph[self.state_of(node)];
        let on_exception = if state.is_covered { OnException::Deoptimise } else { OnException::Unwind };
        let site = Site { pc, data, position: state.position, kind, on_exception };
        self.check_site(node, &site);
        self.sites.push(PendingSite { site, at: self.asm.here(), handler });
    }

    /// Records the call that was just emitted for `node`.
    pub(super) fn safepoint(&mut self, node: Value, kind: SiteKind, handler: Option<Label>) {
        let (state, data) = (self.state_of(node), self.data.len() as u32);
        self.put_references(self.position + 1);
        self.put_frames(state);
        self.add_site(node, data, kind, 0, handler);
        self.newest = Value::NONE;
    }

    /// A trap lists no references, because its values are all read before anything can move.
    fn add_trap(&mut self, node: Value, reason: Reason, pc: u32) {
        let (state, origin): (_, Position) = (self.state_of(node), self.graph[node].origin);
        let data = self.last_trap.filter(|last| last.0 == state).map(|last| last.1).unwrap_or_else(|| {
            let data = self.data.len() as u32;
            self.data.extend([0, 0]);
            self.put_frames(state);
            data
        });
        self.last_trap = Some((state, data));
        self.add_site(node, data, SiteKind::Trap { reason, origin }, pc, None);
    }

    pub(super) fn trap(&mut self, node: Value, reason: Reason) {
        self.move_vectors(STORE);
        self.end_vectors();
        self.asm.call(BASE.at(Stub::Trap.cell()));
        self.add_trap(node, reason, 0);
    }

    /// Call this directly before the instruction that uses an [`Self::operand`], which may be a null check.
    pub(super) fn before_access(&mut self) {
        if let Some(access) = self.faulting.take().filter(|&access| self.graph[access].state.is_some()) {
            self.add_trap(access, self.lowered.null_checks[&access], 1);
        }
    }

    /// Emits `body` out of line. Returns its label.
    pub(super) fn cold(&mut self, body: impl FnOnce(&mut Self)) -> Label {
        let (label, section) = (self.asm.label(), self.asm.switch(Section::Cold));
        self.asm.bind(label);
        body(self);
        self.asm.switch(section);
        label
    }
}
