//! Calls: finding the target by type, by the class hierarchy or by the profile, and making the call.

use dewar_classfile::{BasicType, Instruction, descriptor, op};
use dewar_layout::code_info::Reason;
use dewar_layout::method::{BY_LOOKUP, NOT_VIRTUAL};
use smallvec::SmallVec;

use super::Parser;
use super::checks::ENOUGH_SAMPLES;
use crate::build::{Decision, Edge};
use crate::intrinsics;
use crate::ir::{Access, Kind, Mode, Op, Place, Stamp, Symbol, Test, Type, Value};
use crate::vm::{ClassId, MethodId, SeenTypes};

/// A receiver class is worth a test of its own if it has this share of the calls.
const WORTH_A_TEST: f32 = 0.15;

/// A call that is being compiled.
#[derive(Clone, Copy)]
pub struct Call<'c> {
    /// By slot.
    pub args: &'c [Value],
    pub result: BasicType,
}

impl Parser<'_, '_, '_> {
    pub(super) fn call_instruction(&mut self, it: &Instruction) -> Value {
        let Some(callee) = self.b.facts.callee_at(self.frame.method, it.bci as u16) else { return self.unresolved() };
        let descriptor = self.frame.body.class().descriptor_of(it.index());
        let has_receiver = !matches!(it.opcode, op::INVOKESTATIC | op::INVOKEDYNAMIC);
        let count = descriptor::parameter_slots(descriptor) as usize + usize::from(has_receiver);
        self.frame.top -= count;
        let mut args = SmallVec::<[Value; 12]>::from_slice(&self.frame.slots[self.frame.top..][..count]);
        args.extend(callee.appendix.map(|appendix| self.b.object(appendix)));
        let call = Call { args: &args, result: descriptor::return_type(descriptor) };
        let info = self.b.facts.method(callee.method);
        if has_receiver {
            self.check_null(args[0]);
        } else if it.opcode == op::INVOKESTATIC {
            self.initialise(info.holder);
        }
        // The verifier takes interface types on trust, and only the lookup table checks them by itself.
        let interface = match it.opcode {
            op::INVOKEINTERFACE if !callee.dispatches || info.vtable_offset != BY_LOOKUP => Some(callee.class),
            op::INVOKESPECIAL if self.frame.body.class().is_interface() => {
                (self.b.facts.body(callee.method).name() != b"<init>").then_some(self.frame.info.holder)
            }
            _ => None,
        };
        if let Some(interface) = interface {
            let implements = Test::Instance.of(args[0], self.b.class(interface));
            self.guard(implements, Reason::Cast);
        }
        match callee.dispatches {
            true => self.call_virtual(callee.method, callee.class, call, true),
            false => self.call_direct(callee.method, call),
        }
    }

    /// What a receiver of exactly this class runs.
    fn select(&mut self, receiver: ClassId, named: ClassId, method: MethodId) -> Option<MethodId> {
        self.b.facts.is_subtype(receiver, named).then(|| self.b.facts.select(receiver, method))?
    }

    /// Calls what the receiver, which is not null and should be an instance of `named`, selects for `method`.
    pub fn call_virtual(&mut self, method: MethodId, named: ClassId, call: Call, is_profiled: bool) -> Value {
        let stamp = self.b.stamp(call.args[0]);
        let bound = match stamp.class {
            _ if self.b.facts.method(method).vtable_offset == NOT_VIRTUAL => Some(method),
            Some(class) if stamp.exact => self.select(class, named, method),
            class => {
                let class = class.filter(|&class| self.b.facts.is_subtype(class, named)).unwrap_or(named);
                (!self.b.facts.is_interface(class)).then(|| self.b.facts.unique_target(class, method)).flatten()
            }
        };
        if let Some(target) = bound {
            return self.call_direct(target, call);
        }
        let seen = if is_profiled { self.observe(call.args[0]) } else { SeenTypes::default() };
        let mut results = Vec::new();
        for (target, edges) in self.test_receiver(method, named, call, &seen) {
            let rest = self.b.suspend();
            self.b.merge(edges);
            let result = self.call_direct(target, call);
            results.extend(self.b.suspend().map(|edge| (edge, result)));
            self.b.merge(rest);
        }
        if self.b.is_alive() {
            self.anchor();
            let result = self.dispatch(method, call);
            results.extend(self.b.suspend().map(|edge| (edge, result)));
        }
        self.b.merge_values(results)
    }

    /// Splits off a path for each class that is worth it, grouped by target. The current path is left with the rest.
    fn test_receiver(
        &mut self,
        method: MethodId,
        named: ClassId,
        call: Call,
        seen: &SeenTypes,
    ) -> Vec<(MethodId, Vec<Edge>)> {
        let mut groups: Vec<(MethodId, Vec<Edge>)> = Vec::new();
        let (total, mut left) = (seen.total(), seen.total());
        if total < ENOUGH_SAMPLES {
            return groups;
        }
        let is_closed = seen.others == 0 && !self.has_trapped(Reason::UnseenClass);
        for &(class, count) in seen.classes.iter().flatten() {
            let Some(target) = self.select(class, named, method) else { continue };
            let share = count as f32 / total as f32;
            let is_worth = share >= WORTH_A_TEST && self.would_inline(target, call, self.b.frequency() * share);
            if !(is_worth
                || share > 0.9
                || is_closed && (count == left && !groups.is_empty() || seen.classes[2].is_none()))
            {
                continue;
            }
            let is_class = Test::Eq.of(self.b.class_of(call.args[0]), self.b.class(class));
            let matched = if is_closed && count == left && self.b.decide(is_class) != Decision::Never {
                self.guard(is_class, Reason::UnseenClass);
                self.b.suspend()
            } else {
                let [matched, missed] = self.b.branch(is_class, count as f32 / (left as f32 + 1.0));
                self.b.merge(missed);
                matched
            };
            left -= count.min(left);
            match groups.iter_mut().find(|group| group.0 == target) {
                Some(group) => group.1.extend(matched),
                None => groups.push((target, Vec::from_iter(matched))),
            }
        }
        groups
    }

    /// Calls through the virtual table or the lookup table.
    fn dispatch(&mut self, method: MethodId, call: Call) -> Value {
        let class = self.b.class_of(call.args[0]);
        let target = match self.b.facts.method(method).vtable_offset {
            BY_LOOKUP => {
                let (key, state) = (self.b.symbol(Symbol::Method(method)), self.state_before());
                self.b.append(Op::FindMethod, Type::Meta, &[class, key], Some(state))
            }
            offset => self.b.load(Access::new(Place::Meta, Kind::Meta, Mode::Plain, offset), &[class]),
        };
        let result = self.call_indirect(target, call);
        self.stamp_result(result, method, call)
    }

    /// Calls `method` itself: as an intrinsic, inlined, or through its entry.
    pub fn call_direct(&mut self, method: MethodId, call: Call) -> Value {
        if !self.b.is_alive() {
            return Value::NONE;
        }
        let body = self.b.facts.body(method);
        let Some(intrinsic) = self.b.facts.method(method).is_trusted.then(|| intrinsics::find(body)).flatten() else {
            return self.inline_or_call(method, call);
        };
        let outer = std::mem::take(&mut self.declined);
        let result = intrinsic(self, intrinsics::Site::new(method, body, call));
        let mut declined = std::mem::replace(&mut self.declined, outer);
        let mut results = Vec::new();
        match result {
            Some(result) => results.extend(self.b.suspend().map(|edge| (edge, result))),
            None => declined.extend(self.b.suspend()),
        }
        self.b.merge(declined);
        if self.b.is_alive() {
            let result =
                if result.is_some() { self.call_entry(method, call) } else { self.inline_or_call(method, call) };
            results.extend(self.b.suspend().map(|edge| (edge, result)));
        }
        self.b.merge_values(results)
    }

    pub fn inline_or_call(&mut self, method: MethodId, call: Call) -> Value {
        self.try_inline(method, call).unwrap_or_else(|| self.call_entry(method, call))
    }

    fn call_entry(&mut self, method: MethodId, call: Call) -> Value {
        let target = self.b.symbol(Symbol::Method(method));
        let result = self.call_indirect(target, call);
        self.stamp_result(result, method, call)
    }

    pub fn call_indirect(&mut self, target: Value, call: Call) -> Value {
        let args: SmallVec<[Value; 12]> = [target].iter().chain(call.args).copied().collect();
        let state = self.state_now();
        let result = self.invoke(Op::Call, Type::of(call.result), &args, state, false);
        if call.result == BasicType::Void { Value::NONE } else { result }
    }

    fn stamp_result(&mut self, result: Value, method: MethodId, call: Call) -> Value {
        let stamp = match call.result {
            BasicType::Reference if !self.is_profiling() => {
                let class = self.b.facts.declared_class(method, None);
                self.b.declared_stamp(class)
            }
            BasicType::Boolean => Stamp::range(0, 1),
            BasicType::Char => Stamp::range(0, u16::MAX.into()),
            _ => Stamp::ANY,
        };
        self.b.stamped(result, stamp)
    }
}
