//! Which calls are inlined, and how.

use std::rc::Rc;

use dewar_classfile::{Code, op};
use dewar_layout::code_info::{Position, Scope};

use super::frame::Frame;
use super::outline::Outline;
use super::{Call, Parser};
use crate::ir::{Op, Type, Value};
use crate::profile;
use crate::vm::{Inlining, MethodId};

/// A method of at most this many bytes is no larger than a call of it.
const TRIVIAL: usize = 12;
const SMALL: usize = 35;
const LARGE: usize = 325;
/// A method whose own optimised code is larger than this is called instead.
const LARGE_CODE: u32 = 2500;
const MAX_DEPTH: usize = 15;
const MAX_FORCED_DEPTH: usize = 100;
const MAX_FORCED_NODES: usize = 30_000;

/// One decision, for `-XX:+PrintInlining`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inlined {
    pub depth: usize,
    pub call: Position,
    pub callee: MethodId,
    /// Why it was not inlined.
    pub refusal: Option<&'static str>,
}

/// The bytes that run when assertions are off.
fn size_without_assertions(body: dewar_classfile::Method, code: Code) -> usize {
    let mut size = code.bytes().len();
    let mut instructions = code.instructions();
    while let Some(it) = instructions.next() {
        if it.opcode == op::GETSTATIC && body.class().member_ref(it.index()).name == b"$assertionsDisabled" {
            let skip = instructions.next().filter(|it| it.opcode == op::IFNE);
            size = size.saturating_sub(skip.map_or(0, |skip| skip.target().saturating_sub(it.bci) as usize));
        }
    }
    size
}

impl<'a> Parser<'_, '_, 'a> {
    pub(super) fn would_inline(&mut self, method: MethodId, call: Call, frequency: f32) -> bool {
        self.judge(method, call, frequency).is_ok()
    }

    /// Gives the callee's outline, and its priority if it had to bid.
    fn judge(
        &mut self,
        method: MethodId,
        call: Call,
        frequency: f32,
    ) -> Result<(Rc<Outline<'a>>, Option<f32>), &'static str> {
        let (body, inlining) = (self.b.facts.body(method), self.b.facts.method(method).inlining);
        let code = body.code().ok_or("no bytecode")?;
        let frames = || self.callers.iter().chain([&self.frame]);
        let depth = frames().filter(|frame| frame.info.inlining != Inlining::Always).count();
        let recursions = frames().filter(|frame| frame.method == method).count();
        // Deoptimisation must find room for every frame.
        let slots = frames().map(|frame| frame.slots.len() + 8).sum::<usize>() + usize::from(code.max_locals());
        let nodes = self.b.graph.nodes.len();
        let mut priority = None;
        match inlining {
            Inlining::Never => return Err("forbidden"),
            _ if call.args.len() != body.argument_slots().into() => return Err("the arguments do not fit"),
            _ if self.callers.len() >= MAX_FORCED_DEPTH || slots > 2000 => return Err("too deep"),
            _ if nodes > MAX_FORCED_NODES || self.b.graph.scopes.len() > 8000 => return Err("the caller is too large"),
            Inlining::Always if recursions < 8 => {}
            _ if depth > MAX_DEPTH => return Err("too deep"),
            _ if recursions > usize::from(self.is_optimising()) << usize::from(code.bytes().len() <= 2 * SMALL) => {
                return Err("recursive");
            }
            _ if code.bytes().len() > 2 * LARGE => return Err("too large"),
            _ if self.is_optimising() => {
                priority = self.judge_by_profile(method, size_without_assertions(body, code), call, frequency)?
            }
            _ if code.bytes().len() > SMALL.saturating_sub(6 * depth).max(TRIVIAL / 2) || nodes > 3000 => {
                return Err("too large");
            }
            _ => {}
        }
        let outline = self
            .outlines
            .entry(method)
            .or_insert_with(|| Outline::new(body, 0, self.request.is_debuggable).map(Rc::new));
        let outline = outline.clone().map_err(|_| "not compilable")?;
        if outline.has_loops() && !self.is_optimising() { Err("has a loop") } else { Ok((outline, priority)) }
    }

    fn judge_by_profile(
        &mut self,
        method: MethodId,
        size: usize,
        call: Call,
        frequency: f32,
    ) -> Result<Option<f32>, &'static str> {
        if size <= TRIVIAL && frequency > 0.002 {
            return Ok(None);
        }
        // A new object may then never be allocated, and a constant may fold.
        let is_promising = call.args.iter().any(|&arg| {
            let node = &self.b.graph[arg];
            matches!(node.op, Op::New { .. }) || node.ty == Type::Ref && node.op.floats()
        });
        let worth = frequency.min(30.0) * if is_promising { 2.0 } else { 1.0 };
        let priority = worth / if size <= SMALL { 0.01 } else { 0.001 * size as f32 };
        match size {
            _ if size > LARGE => return Err("too large"),
            _ if priority < 1.0 => return Err("too rare"),
            ..=SMALL => {}
            _ if self.b.facts.count(method, profile::CALLS).is_none() && !is_promising => return Err("no profile"),
            _ if self.b.facts.optimised_size(method) > Some(LARGE_CODE) => return Err("its own code is large"),
            _ => {}
        }
        self.budget.bid(priority, frequency, size, self.b.graph.nodes.len()).then_some(Some(priority)).ok_or("outbid")
    }

    pub(super) fn try_inline(&mut self, method: MethodId, call: Call) -> Option<Value> {
        let verdict = self.judge(method, call, self.b.frequency());
        let position = self.frame.position();
        if self.request.logs_inlining {
            let refusal = verdict.as_ref().err().copied();
            self.log.push(Inlined { depth: self.callers.len(), call: position, callee: method, refusal });
        }
        let (outline, priority) = verdict.ok()?;
        priority.inspect(|&priority| self.budget.enter(priority, self.b.frequency(), self.b.graph.nodes.len()));
        let scope = self.b.graph.scopes.len() as u16;
        self.b.graph.scopes.push(Scope { method: method.0, caller: position });
        let (info, body) = (self.b.facts.method(method), self.b.facts.body(method));
        let mut callee = Frame::new(method, info, body, outline, scope, self.b.frequency());
        callee.slots[..call.args.len()].copy_from_slice(call.args);
        self.callers.push(std::mem::replace(&mut self.frame, callee));
        self.begin_method();
        self.parse_body();
        priority.inspect(|_| self.budget.leave(self.b.graph.nodes.len()));
        let callee = std::mem::replace(&mut self.frame, self.callers.pop()?);
        self.b.origin = position;
        if self.failure.is_some() {
            self.b.suspend();
            return Some(Value::NONE);
        }
        let exception = self.b.merge_values(callee.throws);
        self.throw(exception);
        let result = self.b.merge_values(callee.returns);
        // A method handle may drop the result.
        Some(if Type::of(call.result) == Type::Void { Value::NONE } else { result })
    }
}
