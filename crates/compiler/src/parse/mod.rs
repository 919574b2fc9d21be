//! The front end: interprets bytecode abstractly, once, in reverse postorder, and inlines as it goes.
//!
//! Whatever is rare becomes a trap: the interpreter throws the implicit exceptions, runs handlers and resolves
//! constants, and the VM notes the site. The next compilation then gives that site real code.

mod budget;
mod calls;
mod checks;
mod control;
mod exceptions;
mod frame;
mod inlining;
mod instructions;
mod objects;
mod outline;

use std::rc::Rc;

use budget::Budget;
pub use budget::Terms;
pub use calls::Call;
use dewar_classfile::flow::{FrameMaps, SlotKind};
use dewar_classfile::{BasicType, access, descriptor};
use dewar_layout::code_info::{Position, Scope};
use frame::{Frame, Path};
pub use inlining::Inlined;
use outline::Outline;
use rustc_hash::FxHashMap;

use crate::build::{Builder, Edge};
use crate::ir::{Access, Graph, Kind, Mode, Op, Place, Stamp, Symbol, Type, Value};
use crate::vm::{Facts, MethodId};
use crate::{Bailout, OsrEntry, Request, Tier, profile};

/// Beyond this many nodes a compilation is given up.
const MAX_NODES: usize = 60_000;

pub struct Parser<'f, 'v, 'a> {
    pub b: Builder<'f, 'v, 'a>,
    request: Request,
    /// The method being parsed.
    frame: Frame<'a>,
    /// The methods that it is inlined into, outermost first.
    callers: Vec<Frame<'a>>,
    outlines: FxHashMap<MethodId, Result<Rc<Outline<'a>>, Bailout>>,
    /// Paths on which the current intrinsic has left the work to the real method.
    declined: Vec<Edge>,
    budget: Budget,
    log: Vec<Inlined>,
    failure: Option<Bailout>,
}

pub struct Parsed {
    pub graph: Graph,
    pub inlining: Vec<Inlined>,
    pub terms: Terms,
    /// Those on which it should be parsed again.
    pub better_terms: Option<Terms>,
}

pub fn parse(facts: &mut Facts, request: Request, terms: Terms) -> Result<Parsed, Bailout> {
    let (body, info) = (facts.body(MethodId::ROOT), facts.method(MethodId::ROOT));
    let outline = Rc::new(Outline::new(body, request.osr.map_or(0, |osr| osr.bci.into()), request.is_debuggable)?);
    let mut b = Builder::new(facts, request.machine, if request.tier == Tier::Optimised { 512 } else { 128 });
    b.graph.scopes.push(Scope { method: MethodId::ROOT.0, caller: Position::default() });
    let frame = Frame::new(MethodId::ROOT, info, body, outline, 0, 1.0);
    let (callers, outlines, declined, log) = Default::default();
    let mut parser =
        Parser { b, request, frame, callers, outlines, declined, budget: Budget::new(terms), log, failure: None };
    match request.osr {
        Some(osr) => parser.enter_loop_directly(osr),
        None => parser.enter_by_call(),
    }
    parser.parse_body();
    parser.leave_root();
    let better_terms = parser.budget.better_terms(parser.b.graph.nodes.len());
    parser.failure.map_or(Ok(Parsed { graph: parser.b.graph, inlining: parser.log, terms, better_terms }), Err)
}

impl Parser<'_, '_, '_> {
    pub fn is_optimising(&self) -> bool {
        self.request.tier == Tier::Optimised
    }

    /// Whether the passes that remove objects will run.
    pub fn may_remove_objects(&self) -> bool {
        self.is_optimising() && !self.request.is_debuggable
    }

    /// The `Class` that called the current method, if that is inlined into a method that is no part of reflection or of
    /// a method handle.
    pub fn inlined_caller(&mut self) -> Option<Value> {
        const INTERMEDIARIES: [&[u8]; 3] =
            [b"java/lang/invoke/", b"java/lang/reflect/Method", b"jdk/internal/reflect/"];
        let caller = self.callers.last()?;
        let is_plain = !INTERMEDIARIES.iter().any(|prefix| caller.body.class().name().starts_with(prefix));
        is_plain.then_some(caller.info.holder).map(|class| self.mirror(class))
    }

    fn is_profiling(&self) -> bool {
        self.request.tier == Tier::Profiled
    }

    fn fail(&mut self, reason: Bailout) {
        self.failure.get_or_insert(reason);
        self.b.suspend();
    }

    /// The type of each argument of the root method, and the slot that holds its value.
    fn parameters(&mut self) -> Vec<(u16, Type, Stamp)> {
        let mut parameters = Vec::new();
        let mut slot = 0;
        if !self.frame.body.is_static() {
            let stamp = self.b.declared_stamp(Some(self.frame.info.holder));
            parameters.push((0, Type::Ref, Stamp { non_null: true, ..stamp }));
            slot = 1;
        }
        for (index, basic) in descriptor::parameter_types(self.frame.body.descriptor()).enumerate() {
            let class = (basic == BasicType::Reference && self.request.tier != Tier::Profiled)
                .then(|| self.b.facts.declared_class(MethodId::ROOT, Some(index as u8)));
            slot += basic.slots();
            parameters.push((slot - 1, Type::of(basic), self.b.declared_stamp(class.flatten())));
        }
        parameters
    }

    fn enter_by_call(&mut self) {
        for (slot, ty, stamp) in self.parameters() {
            let value = self.b.append(Op::Param(slot), ty, &[], None);
            self.frame.slots[usize::from(slot)] = self.b.stamped(value, stamp);
        }
        self.begin_method();
        self.poll(false);
    }

    /// The interpreter's slots are in a buffer, whose address is the argument.
    fn enter_loop_directly(&mut self, osr: OsrEntry) {
        let buffer = self.b.append(Op::Param(0), Type::Long, &[], None);
        let state_at = if self.request.is_debuggable { FrameMaps::held_at } else { FrameMaps::at };
        let kinds = state_at(&FrameMaps::new(self.frame.body.class(), self.frame.body), osr.bci.into(), &|_| 0);
        self.frame.top = kinds.locals.len() + kinds.stack.len();
        for (slot, kind) in kinds.locals.iter().chain(&kinds.stack).enumerate() {
            let kind = match kind {
                SlotKind::Int => Kind::I32,
                SlotKind::Long => Kind::I64,
                SlotKind::Float => Kind::F32,
                SlotKind::Double => Kind::F64,
                SlotKind::Ref => Kind::Ref,
                SlotKind::Dead | SlotKind::ReturnAddress => continue,
            };
            self.frame.slots[slot] =
                self.b.load(Access::new(Place::Address, kind, Mode::Plain, 8 * slot as i32), &[buffer]);
        }
        let stores = self.frame.outline.code.instructions().filter_map(|it| it.local()).filter(|local| local.writes);
        let stored: Vec<_> = stores.map(|local| local.slot).collect();
        for (slot, _, stamp) in self.parameters().into_iter().filter(|parameter| !stored.contains(&parameter.0)) {
            self.b.stamped(self.frame.slots[usize::from(slot)], stamp);
        }
        self.frame.locks.resize(osr.locks.into(), Value::NONE);
        self.frame.begin_instruction(osr.bci.into());
        self.poll(true);
    }

    /// Counts the call, and takes the monitor of a synchronized method.
    fn begin_method(&mut self) {
        self.count(profile::CALLS);
        if self.frame.body.flags() & access::SYNCHRONIZED != 0 {
            let object = match self.frame.body.is_static() {
                true => self.mirror(self.frame.info.holder),
                false => self.frame.slots[0],
            };
            self.lock(object, 0);
        }
    }

    /// The safepoint at the start of the code or of a loop.
    fn poll(&mut self, in_loop: bool) {
        let state = self.state_before();
        self.b.origin = self.frame.position();
        self.b.append(Op::Poll, Type::Void, &[], Some(state));
        if matches!(self.request.tier, Tier::Counted | Tier::Profiled) {
            let root = self.b.symbol(Symbol::Method(MethodId::ROOT));
            self.b.append(Op::Tick(in_loop), Type::Void, &[root], Some(state));
        }
        self.b.checkpoint = Some(state);
    }

    fn leave_root(&mut self) {
        let returns = std::mem::take(&mut self.frame.returns);
        for (edge, value) in returns {
            self.b.resume(edge);
            self.b.effect(Op::Return, &[value][..usize::from(value != Value::NONE)]);
        }
        let exception = self.b.merge_values(std::mem::take(&mut self.frame.throws));
        self.b.effect(Op::Throw, &[exception]);
    }

    /// Parses the current frame's method from the current path. Its exits are left in the frame.
    fn parse_body(&mut self) {
        let outline = self.frame.outline.clone();
        let mut loops = Vec::new();
        // Most inlined methods are one block, which needs no paths set aside.
        let is_straight = outline.parts.len() == 1 && outline.parts[0].members.is_none();
        if !is_straight {
            self.frame.pending.resize_with(outline.parts.len(), Vec::new);
            self.go_to_part(0);
        }
        for (index, part) in outline.parts.iter().enumerate() {
            if !is_straight && !self.join(index) {
                continue;
            }
            let block = &outline.graph.blocks()[part.block];
            self.frame.begin_instruction(block.start);
            match &part.members {
                Some(members) => loops.push(self.begin_loop(members)),
                None => self.anchor(),
            }
            for instruction in block.instructions(outline.code.bytes()) {
                self.frame.begin_instruction(instruction.bci);
                self.b.origin = self.frame.position();
                self.instruction(&instruction);
                if !self.b.is_alive() {
                    break;
                }
            }
            if self.b.is_alive() {
                self.go_to(block.end);
            }
            if self.b.graph.nodes.len() > MAX_NODES {
                self.fail(Bailout::TooLarge);
            }
            if self.failure.is_some() {
                return;
            }
        }
        loops.into_iter().for_each(|open| self.end_loop(open));
    }

    /// Sets the current path aside until its target is parsed.
    fn go_to_part(&mut self, part: usize) {
        if let Some(edge) = self.b.suspend() {
            let path =
                Path { edge, slots: self.frame.slots[..self.frame.top].to_vec(), locks: self.frame.locks.clone() };
            self.frame.pending[part].push(path);
        }
    }

    fn part_at(&self, bci: u32) -> Option<usize> {
        let outline = &self.frame.outline;
        Some(outline.target(self.frame.part, outline.graph.block_starting_at(bci)?))
    }

    fn go_to(&mut self, bci: u32) {
        match self.part_at(bci) {
            Some(part) => self.go_to_part(part),
            None => self.fail(Bailout::Malformed),
        }
    }
}
