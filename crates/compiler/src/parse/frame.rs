//! The abstract frame of a method being parsed, the merging of paths, and the states made from frames.

use std::rc::Rc;

use dewar_classfile::{Method, access};
use dewar_layout::code_info::{Position, Reason};
use smallvec::SmallVec;

use super::Parser;
use super::outline::Outline;
use crate::Bailout;
use crate::build::Edge;
use crate::ir::{BlockId, List, Mode, Op, Stamp, State, StateId, Test, Type, Value};
use crate::vm::{ClassId, KnownClass, MethodId, MethodInfo};

/// A path that waits for its target to be parsed.
pub struct Path {
    pub edge: Edge,
    pub slots: Vec<Value>,
    pub locks: SmallVec<[Value; 2]>,
}

pub struct Frame<'a> {
    pub method: MethodId,
    pub info: MethodInfo,
    pub body: Method<'a>,
    pub outline: Rc<Outline<'a>>,
    pub scope: u16,
    /// The frequency of the method's entry.
    pub frequency: f32,
    /// The locals and then the stack. A `long` or `double` is in the second of its slots.
    pub slots: Vec<Value>,
    /// The first free slot of the stack.
    pub top: usize,
    /// `top` as the instruction began. An instruction pushes only after its checks, so they can still see its operands.
    top_before: usize,
    /// The objects whose monitors are held; none for those that are not known.
    pub locks: SmallVec<[Value; 2]>,
    pub bci: u32,
    pub part: usize,
    pub pending: Vec<Vec<Path>>,
    pub returns: Vec<(Edge, Value)>,
    pub throws: Vec<(Edge, Value)>,
    /// This frame's state during the call that is being inlined, once that has been needed.
    during_call: Option<StateId>,
}

/// A loop whose back edges are still to come.
pub struct OpenLoop {
    header: BlockId,
    part: usize,
    /// The slots that have phis.
    slots: Vec<usize>,
    locks: usize,
    bci: u32,
    /// The slots that must come round with an instance of a final class.
    vectors: Vec<(usize, ClassId)>,
}

impl<'a> Frame<'a> {
    pub fn new(
        method: MethodId,
        info: MethodInfo,
        body: Method<'a>,
        outline: Rc<Outline<'a>>,
        scope: u16,
        frequency: f32,
    ) -> Self {
        let top = usize::from(outline.code.max_locals());
        let slots = vec![Value::NONE; top + usize::from(outline.code.max_stack()) + 1];
        let (locks, pending, returns, throws) = Default::default();
        Self {
            method,
            info,
            body,
            outline,
            scope,
            frequency,
            slots,
            top,
            top_before: top,
            locks,
            bci: 0,
            part: 0,
            pending,
            returns,
            throws,
            during_call: None,
        }
    }

    #[inline]
    pub fn begin_instruction(&mut self, bci: u32) {
        (self.bci, self.top_before, self.during_call) = (bci, self.top, None);
    }

    pub fn position(&self) -> Position {
        Position { scope: self.scope, bci: self.bci as u16 }
    }

    pub fn locals(&self) -> usize {
        self.outline.code.max_locals().into()
    }

    pub fn is_synchronized(&self) -> bool {
        self.body.flags() & access::SYNCHRONIZED != 0
    }

    /// Whether an exception at the current instruction needs more than this frame's removal.
    pub fn is_covered(&self) -> bool {
        !self.locks.is_empty() || self.outline.code.handlers().any(|handler| handler.covers(self.bci))
    }
}

impl Parser<'_, '_, '_> {
    pub(super) fn push(&mut self, value: Value) {
        match self.b.ty(value) {
            Type::Void => return,
            Type::Long | Type::Double => self.push_slot(Value::NONE),
            _ => {}
        }
        self.push_slot(value);
    }

    pub(super) fn push_slot(&mut self, value: Value) {
        self.frame.slots[self.frame.top] = value;
        self.frame.top += 1;
    }

    pub(super) fn pop(&mut self) -> Value {
        let value = self.frame.slots[self.frame.top - 1];
        self.frame.top -= if self.b.ty(value).is_wide() { 2 } else { 1 };
        value
    }

    /// The operands, deepest first.
    pub(super) fn pop_all<const N: usize>(&mut self) -> [Value; N] {
        let mut values = [Value::NONE; N];
        values.iter_mut().rev().for_each(|value| *value = self.pop());
        values
    }

    /// The state of the frame at `depth`, where `callers.len()` is the current one, with the slots below `top`.
    fn state_of(&mut self, depth: usize, top: usize) -> StateId {
        let parent = depth.checked_sub(1).map(|caller| {
            let state =
                self.callers[caller].during_call.unwrap_or_else(|| self.state_of(caller, self.callers[caller].top));
            *self.callers[caller].during_call.insert(state)
        });
        let (frame, graph) = (self.callers.get(depth).unwrap_or(&self.frame), &mut self.b.graph);
        let live = frame.outline.liveness.before(&frame.outline.graph, frame.bci);
        let (start, slots, locals) = (graph.values.len(), graph.slots.len() as u32, frame.locals());
        graph.values.extend_from_slice(&frame.locks);
        for (slot, &value) in frame.slots[..top].iter().enumerate() {
            if value != Value::NONE && (slot >= locals || live.contains(slot)) {
                graph.values.push(value);
                graph.slots.push(slot as u32);
            }
        }
        graph.new_state(State {
            parent,
            position: frame.position(),
            values: graph.list_since(start),
            locks: frame.locks.len() as u16,
            slots,
            stack_depth: (top - locals) as u16,
            is_covered: parent.is_some_and(|parent| graph[parent].is_covered) || frame.is_covered(),
            objects: List::default(),
        })
    }

    /// The state from which the interpreter would execute the current instruction.
    pub fn state_before(&mut self) -> StateId {
        let state = self.state_of(self.callers.len(), self.frame.top_before);
        *self.b.checkpoint.insert(state)
    }

    /// The state with the stack as it is now.
    pub(super) fn state_now(&mut self) -> StateId {
        self.state_of(self.callers.len(), self.frame.top)
    }

    /// Leaves the state for `sink`, if a block starts here that is rarer than the allocation of an object in use; and for `unwrap`.
    pub(super) fn anchor(&mut self) {
        let (graph, frequency) = (&self.b.graph, self.b.frequency());
        let is_new = |&value: &Value| {
            matches!(graph[value].op, Op::New { .. } | Op::NewArray(_))
                && frequency < crate::passes::RARER * graph[graph[value].block].frequency
        };
        let holds_new = |frame: &Frame| frame.slots[..frame.top.max(frame.top_before)].iter().any(is_new);
        let is_wanted = || graph.vector_bytes != 0 || self.callers.iter().chain([&self.frame]).any(holds_new);
        if self.is_optimising() && self.b.is_at_block_start() && is_wanted() {
            let state = self.checkpoint();
            self.b.append(Op::Anchor, Type::Void, &[], Some(state));
        }
    }

    /// A state at or before the current instruction.
    pub(super) fn checkpoint(&mut self) -> StateId {
        self.b.checkpoint.unwrap_or_else(|| self.state_before())
    }

    /// Continues from the paths that wait for `part`, if there are any.
    pub(super) fn join(&mut self, part: usize) -> bool {
        let paths = std::mem::take(&mut self.frame.pending[part]);
        let Some(first) = paths.first() else { return false };
        if paths.iter().any(|path| (path.slots.len(), path.locks.len()) != (first.slots.len(), first.locks.len())) {
            self.fail(Bailout::UnbalancedMonitors);
            return false;
        }
        let frame = &mut self.frame;
        (frame.part, frame.top) = (part, first.slots.len());
        frame.slots[..frame.top].copy_from_slice(&first.slots);
        frame.locks.clone_from(&first.locks);
        let mut all = SmallVec::<[Vec<Value>; 4]>::new();
        self.b.merge(paths.into_iter().map(|path| {
            frame.locks.iter_mut().zip(path.locks).filter(|(a, b)| **a != *b).for_each(|(lock, _)| *lock = Value::NONE);
            all.push(path.slots);
            path.edge
        }));
        if all.len() > 1 {
            let (block, locals) = (frame.outline.parts[part].block, frame.locals());
            for slot in 0..frame.top {
                frame.slots[slot] = match slot >= locals || frame.outline.liveness.is_live_in(block, slot) {
                    true => self.b.phi(&all.iter().map(|slots| slots[slot]).collect::<SmallVec<[_; 8]>>()),
                    false => Value::NONE,
                };
            }
        }
        true
    }

    pub(super) fn begin_loop(&mut self, members: &[bool]) -> OpenLoop {
        let (outline, part) = (self.frame.outline.clone(), self.frame.part);
        let frequency = self.loop_frequency();
        let header = self.b.begin_loop(frequency);
        let is_constructor = self.frame.body.name() == b"<init>";
        self.b.forget(|access| is_constructor || access.mode != Mode::Final);
        let assigned = outline.assigned(|part| members[part]);
        let mut slots = Vec::new();
        for (slot, value) in self.frame.slots[..self.frame.top].iter_mut().enumerate() {
            if slot < assigned.len() && !outline.liveness.is_live_in(outline.parts[part].block, slot) {
                *value = Value::NONE;
            } else if *value != Value::NONE && assigned.get(slot) != Some(&false) {
                *value = self.b.loop_phi(*value);
                slots.push(slot);
            }
        }
        let vectors =
            slots.iter().filter_map(|&slot| Some((slot, self.bet_on_vector(self.frame.slots[slot])?))).collect();
        self.poll(true);
        OpenLoop { header, part, slots, locks: self.frame.locks.len(), bci: self.frame.bci, vectors }
    }

    /// A variable that enters a loop as a vector or mask presumably keeps its class, which every operation on it must know.
    fn bet_on_vector(&mut self, phi: Value) -> Option<ClassId> {
        let stamp = self.b.stamp(self.b.graph.arg(phi, 0));
        let class = stamp.class.filter(|_| stamp.exact && stamp.non_null && self.may_remove_objects())?;
        let payload = self.b.facts.known_class(KnownClass::VectorPayload)?;
        (self.b.facts.is_subtype(class, payload)
            && self.b.facts.class(class).is_final
            && !self.has_trapped(Reason::Cast))
        .then(|| {
            self.b.stamped(phi, Stamp::exactly(class));
            class
        })
    }

    pub(super) fn end_loop(&mut self, open: OpenLoop) {
        if self.join(open.part) && self.frame.locks.len() != open.locks {
            self.fail(Bailout::UnbalancedMonitors);
        }
        for (slot, class) in open.vectors {
            self.frame.begin_instruction(open.bci);
            if self.b.is_alive() && self.b.ty(self.frame.slots[slot]) == Type::Ref {
                let is_same = Test::Instance.of(self.frame.slots[slot], self.b.class(class));
                self.guard(is_same, Reason::Cast);
            }
        }
        let values: Vec<_> = open.slots.iter().map(|&slot| self.frame.slots[slot]).collect();
        self.b.end_loop(open.header, &values);
    }
}
