//! Exceptions and monitors. An exception that is caught in the same compilation is a jump.

use std::mem::offset_of;

use dewar_layout::code_info::Reason;
use dewar_layout::linkage::Helper;
use dewar_layout::thread::{LockEntry, ThreadHeader};

use super::Parser;
use super::frame::Frame;
use crate::Bailout;
use crate::ir::{Access, Kind, Mode, Op, Place, Stamp, StateId, Test, Type, Value};

/// The probability of the exceptional edge of a call.
const THROWS: f32 = 0.001;

impl Parser<'_, '_, '_> {
    /// Adds a node that may throw. Its handlers are compiled if `expected`, or once exceptions have reached them.
    pub(super) fn invoke(&mut self, op: Op, ty: Type, args: &[Value], state: StateId, expected: bool) -> Value {
        let (result, is_covered) = (self.b.append(op, ty, args, Some(state)), self.b.graph[state].is_covered);
        let has_caught = |frame: &Frame| frame.is_covered() && self.b.facts.has_traps(frame.method, Reason::Exception);
        let has_edge = is_covered && (expected || self.callers.iter().chain([&self.frame]).any(has_caught));
        if has_edge && self.b.is_alive() {
            let mut edges = self.b.fork(Op::Invoke, &[], &[1.0 - THROWS, THROWS]);
            self.b.merge(edges.pop());
            let exception = self.b.append(Op::Caught, Type::Ref, &[], None);
            self.b.stamped(exception, Stamp::NON_NULL);
            self.throw(exception);
            self.b.merge(edges);
        }
        result
    }

    pub fn call_helper(&mut self, helper: Helper, ty: Type, args: &[Value]) -> Value {
        let state = self.state_before();
        self.invoke(Op::CallHelper(helper), ty, args, state, ty == Type::Void)
    }

    /// Ends the current path by sending `exception` to the frame's handlers. The frame itself is left as it was.
    pub(super) fn throw(&mut self, exception: Value) {
        if !self.b.is_alive() {
            return;
        }
        let (outline, part, locals) = (self.frame.outline.clone(), self.frame.part, self.frame.locals());
        let saved = (self.frame.top, self.frame.slots[locals], self.frame.locks.clone());
        self.frame.top = locals;
        self.push(exception);
        for catch in outline.graph.catches(outline.parts[part].block) {
            let mut missed = None;
            if catch.catch_type != 0 {
                let Some(class) = self.b.facts.class_at(self.frame.info.pool, catch.catch_type) else {
                    self.throw_in_interpreter(exception, Reason::Unresolved);
                    break;
                };
                let is_caught = Test::Instance.of(exception, self.b.class(class));
                let caught;
                [caught, missed] = self.b.branch(is_caught, 0.5);
                self.b.merge(caught);
            }
            self.go_to_part(outline.target(part, catch.handler));
            self.b.merge(missed);
        }
        if self.frame.locks.len() == usize::from(self.frame.is_synchronized()) {
            self.unlock_top();
            self.frame.throws.extend(self.b.suspend().map(|edge| (edge, exception)));
        } else {
            self.throw_in_interpreter(exception, Reason::Monitor);
        }
        (self.frame.top, self.frame.slots[locals], self.frame.locks) = saved;
    }

    fn throw_in_interpreter(&mut self, exception: Value, reason: Reason) {
        if self.b.is_alive() {
            self.b.store(Access::of_thread(Kind::Ref, Mode::Plain, offset_of!(ThreadHeader, exception)), &[exception]);
            let state = self.state_now();
            self.b.origin = self.frame.position();
            self.b.trap(reason, state);
        }
    }

    /// Takes a monitor. If the code is invalidated while it waits, the interpreter goes on at `next`.
    pub(super) fn lock(&mut self, object: Value, next: u32) {
        self.frame.locks.push(object);
        let bci = std::mem::replace(&mut self.frame.bci, next);
        let state = self.state_now();
        self.frame.bci = bci;
        self.b.append(Op::MonitorEnter, Type::Void, &[object], Some(state));
    }

    pub(super) fn unlock_top(&mut self) {
        if let Some(object) = self.frame.locks.pop() {
            self.b.effect(Op::MonitorExit, &[object]);
        }
    }

    pub(super) fn unlock(&mut self, object: Value) {
        if self.frame.locks.len() <= usize::from(self.frame.is_synchronized()) {
            return self.fail(Bailout::UnbalancedMonitors);
        }
        if self.frame.locks.last() != Some(&object) {
            let top = self.b.load(Access::of_thread(Kind::I64, Mode::Plain, offset_of!(ThreadHeader, lock_top)), &[]);
            let offset = offset_of!(LockEntry, object) as i32 - size_of::<LockEntry>() as i32;
            let held = self.b.load(Access::new(Place::Address, Kind::Ref, Mode::Plain, offset), &[top]);
            self.guard(Test::Eq.of(held, object), Reason::Monitor);
        }
        self.frame.locks.pop();
        self.b.effect(Op::MonitorExit, &[object]);
    }
}
