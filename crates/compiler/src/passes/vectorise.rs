//! Vectorises counted loops over arrays, buffers and memory segments.
//!
//! The loop stays as it is. A vector loop before it does as many whole vectors of iterations as it can, and the loop then
//! starts where that one ended. Whether two of them overlap badly is tested at run time; if they do, the vector loop does
//! no iterations.

use rustc_hash::FxHashMap;

use super::counted::{Counted, Linear};
use super::prefix::Simple;
use super::preheader::Preheader;
use super::{Context, Pass};
use crate::build::Condition;
use crate::ir::vector::{Element, Step, VectorLoop};
use crate::ir::{Access, Binary, Dominators, Graph, Kind, Loop, Loops, Mode, Op, Place, Test, Type, Unary, Value};

pub const VECTORISE: Pass = Pass { name: "vectorise", run };

const MOST_STREAMS: usize = 8;
const MOST_REGISTERS: usize = 14;

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    if !graph.blocks.iter().any(|block| block.is_header) {
        return false;
    }
    let widest = if context.machine.avx512 {
        64
    } else if context.machine.avx2 {
        32
    } else {
        16
    };
    let loops = Loops::new(graph);
    let dominators = Dominators::new(graph, &loops.order);
    for it in loops.loops.iter().filter(|it| it.blocks.len() == 2) {
        let counted =
            Counted::find(graph, &loops, &dominators, it).filter(|it| it.step > 0 && it.step.count_ones() == 1);
        if let Some(plan) = counted.and_then(|counted| Planner::plan(graph, &loops, it, counted, widest)) {
            let lanes = plan.program.lanes();
            plan.apply(&mut Preheader::without_state(graph, it.header));
            Simple::find(graph, &loops, it).inspect(|simple| simple.set_trips(graph, (lanes / 2).clamp(2, 8) as f32));
        }
    }
    !graph.vector_loops.is_empty()
}

/// Values that lie next to each other, one for each iteration.
struct Stream {
    place: Place,
    /// None at an address.
    object: Option<Value>,
    /// The index of an element, or else the offset or address. Its constant is that of the first access.
    start: Linear,
}

struct Plan {
    counted: Counted,
    program: VectorLoop,
    streams: Vec<Stream>,
    invariants: Vec<Value>,
    /// The phi that accumulates.
    sum: Option<Value>,
}

struct Planner<'g> {
    graph: &'g Graph,
    loops: &'g Loops,
    of: &'g Loop,
    plan: Plan,
    registers: FxHashMap<Value, usize>,
    /// The newest value of the accumulation.
    partial: Value,
}

impl<'g> Planner<'g> {
    fn plan(graph: &'g Graph, loops: &'g Loops, of: &'g Loop, counted: Counted, widest: u32) -> Option<Plan> {
        let (header, body) = (&graph[of.header], &graph[counted.body].nodes);
        let mut others = header.phis.iter().copied().filter(|&phi| phi != counted.counter);
        let sum = others.next();
        let stored = body
            .iter()
            .find_map(|&node| if let Op::Store(access) = graph[node].op { Some(access.kind.shift()) } else { None });
        let summed = sum.map(|phi| if graph[phi].ty == Type::Long { 3 } else { 2 });
        let is_plain = header.nodes.iter().all(|&node| matches!(graph[node].op, Op::Poll | Op::Branch(_)));
        let trips = header.frequency / graph[header.preds[0]].frequency;
        let lane_shift = summed.or(stored)?;
        // The loop itself does the iterations that fill no vector, so those must be a small part.
        let bytes = [64, 32].into_iter().find(|&bytes| bytes <= widest && ((3 * bytes) >> lane_shift) as f32 <= trips);
        let program = VectorLoop { bytes: bytes.unwrap_or(16), lane_shift, ..VectorLoop::default() };
        if !is_plain || others.next().is_some() || !loops.is_invariant(graph, of, counted.limit) || trips < 7.0 {
            return None;
        }
        let plan = Plan { counted, program, streams: Vec::new(), invariants: Vec::new(), sum };
        let mut this =
            Self { graph, loops, of, plan, registers: FxHashMap::default(), partial: sum.unwrap_or(Value::NONE) };
        body[..body.len() - 1].iter().try_for_each(|&node| this.node(node))?;
        let Plan { program, streams, .. } = &this.plan;
        let is_summed = sum.is_none_or(|phi| graph.arg(phi, 1) == this.partial && program.reduction.is_some());
        let is_even =
            |&(a, b): &(Element, Element)| program.streams[a.stream].shift() == program.streams[b.stream].shift();
        (is_summed
            && this.plan.hazards().iter().all(is_even)
            && (1..=MOST_STREAMS).contains(&streams.len())
            && program.registers <= MOST_REGISTERS)
            .then_some(this.plan)
    }

    fn new_register(&mut self) -> usize {
        self.plan.program.registers += 1;
        self.plan.program.registers - 1
    }

    fn broadcast(&mut self, value: Value) -> usize {
        let register = self.new_register();
        self.plan.invariants.push(value);
        self.plan.program.invariants.push(register);
        register
    }

    fn operand(&mut self, value: Value) -> Option<usize> {
        if !self.registers.contains_key(&value) && self.loops.is_invariant(self.graph, self.of, value) {
            let register = self.broadcast(value);
            self.registers.insert(value, register);
        }
        self.registers.get(&value).copied()
    }

    /// A register for `node`: that of an operand which nothing else uses, if there is one.
    fn result(&mut self, node: Value) -> usize {
        let graph = self.graph;
        let body = &graph[self.plan.counted.body].nodes;
        let is_spent = |arg: &&Value| {
            graph[**arg].block == graph[node].block
                && body.iter().filter(|&&user| graph.args(user).contains(arg)).count() == 1
        };
        let alone = |&register: &usize| self.registers.values().filter(|&&other| other == register).count() == 1;
        let spent = graph
            .args(node)
            .iter()
            .filter(is_spent)
            .find_map(|arg| Some((*arg, self.registers.get(arg).copied().filter(alone)?)));
        spent.inspect(|spent| _ = self.registers.remove(&spent.0));
        let register = spent.map_or_else(|| self.new_register(), |spent| spent.1);
        self.registers.insert(node, register);
        register
    }

    fn element(&mut self, access: Access, args: &[Value]) -> Option<Element> {
        let (graph, Access { place, kind, .. }) = (self.graph, access);
        let is_invariant = |value| self.loops.is_invariant(graph, self.of, value);
        let (object, unit) = match place {
            _ if kind == Kind::Ref || access.mode != Mode::Plain => return None,
            Place::Element => (Some(args[0]), kind.shift()),
            Place::Bytes | Place::Inside if access.offset == 0 => (Some(args[0]), 0),
            Place::Address if access.offset == 0 => (None, 0),
            _ => return None,
        };
        let start = self.plan.counted.linear(graph, args[place.arity() - 1], &is_invariant);
        let start = start.filter(|it| {
            (it.scale * self.plan.counted.step) << unit == 1 << kind.shift() && object.is_none_or(is_invariant)
        })?;
        let parts = |linear: &Linear| {
            let (constants, terms): (Vec<_>, Vec<_>) =
                linear.terms.iter().partition(|term| graph.bits(term.0).is_some());
            let product = |&(value, factor): &(Value, i64)| graph.bits(value).unwrap_or(0).wrapping_mul(factor);
            (terms, constants.iter().map(product).fold(0, i64::wrapping_add))
        };
        let ((terms, constant), Plan { streams, program, .. }) = (parts(&start), &mut self.plan);
        // An offset that may overflow on the way is checked for itself.
        let is_same = |(it, &its_kind): (&Stream, &Kind)| {
            (it.place, it.object, its_kind) == (place, object, kind)
                && parts(&it.start).0 == terms
                && start.widened.is_none()
        };
        let stream = streams.iter().zip(&program.streams).position(is_same).unwrap_or_else(|| {
            streams.push(Stream { place, object, start });
            program.streams.push(kind);
            streams.len() - 1
        });
        let offset = i16::try_from(constant.wrapping_sub(parts(&streams[stream].start).1)).ok()?;
        Some(Element { stream, offset: i32::from(offset) << unit })
    }

    /// None if the node rules the loop out. Arithmetic that cannot be vectorised does so only if its value is needed.
    fn node(&mut self, node: Value) -> Option<()> {
        let (args, lane_shift) = (self.graph.args(node), self.plan.program.lane_shift);
        let step = match self.graph[node].op {
            Op::Load(access)
                if access.kind.shift() == lane_shift
                    || access.kind.shift() < lane_shift && access.kind != Kind::F32 =>
            {
                Step::Load { from: self.element(access, args)?, to: self.result(node) }
            }
            Op::Store(access) if access.kind.shift() == lane_shift => {
                Step::Store { to: self.element(access, args)?, from: self.operand(args[access.place.arity()])? }
            }
            Op::Binary(op) if args.contains(&self.partial) => self.accumulate(node, op)?,
            Op::Binary(_) | Op::Unary(_) => {
                let step = args.iter().any(|arg| self.registers.contains_key(arg)).then(|| self.arithmetic(node));
                self.plan.program.steps.extend(step.flatten());
                return Some(());
            }
            // The loop itself still follows.
            Op::KeepAlive => return Some(()),
            _ => return None,
        };
        self.plan.program.steps.push(step);
        Some(())
    }

    /// Whether lanes can do this. In lanes narrower than an `int`, only low bits may decide low bits.
    fn supports(&self, op: Binary, ty: Type) -> bool {
        use Binary::*;
        match (ty, self.plan.program.lane_shift) {
            (Type::Float, 2) | (Type::Double, 3) => matches!(op, Add | Sub | Mul | Div),
            (Type::Int, 0) => matches!(op, Add | Sub | And | Or | Xor),
            (Type::Int, 1) => matches!(op, Add | Sub | And | Or | Xor | Mul | Shl),
            (Type::Int, 2) => matches!(op, Add | Sub | And | Or | Xor | Mul | Shl | Shr | Ushr | Min | Max),
            (Type::Long, 3) if self.plan.program.bytes == 64 && matches!(op, Mul | Shr) => true,
            (Type::Long, 3) => matches!(op, Add | Sub | And | Or | Xor | Shl | Ushr),
            _ => false,
        }
    }

    fn arithmetic(&mut self, node: Value) -> Option<Step> {
        let (args, ty, lane_shift) = (self.graph.args(node), self.graph[node].ty, self.plan.program.lane_shift);
        let (a, from) = (self.operand(args[0])?, self.graph[args[0]].ty);
        match (self.graph[node].op, from, ty, lane_shift) {
            (Op::Binary(op), ..) if !self.supports(op, ty) => None,
            (Op::Binary(op @ (Binary::Shl | Binary::Shr | Binary::Ushr)), ..) => {
                Some(Step::Shift { op, a, count: self.graph.bits(args[1])? as u8, to: self.result(node) })
            }
            (Op::Binary(op), ..) => {
                Some(Step::Binary { op, is_float: ty.is_float(), a, b: self.operand(args[1])?, to: self.result(node) })
            }
            (Op::Unary(op @ Unary::Sqrt), _, Type::Double, 3)
            | (Op::Unary(op @ Unary::ReverseBytes), _, Type::Int, 2)
            | (Op::Unary(op @ Unary::ReverseBytes), _, Type::Long, 3)
            | (Op::Unary(op @ Unary::Abs), _, Type::Int, 2)
            | (Op::Unary(op @ Unary::Convert), Type::Int, Type::Float, 2) => {
                Some(Step::Unary { op, a, to: self.result(node) })
            }
            // These change no lane: the only `int`s in wide lanes are loads, which have been extended.
            (Op::Unary(Unary::ToByte), _, _, 0)
            | (Op::Unary(Unary::ToShort), _, _, 0 | 1)
            | (Op::Unary(Unary::Bits), Type::Int, Type::Float, 2)
            | (Op::Unary(Unary::Bits), Type::Float, Type::Int, 2)
            | (Op::Unary(Unary::Bits), Type::Long, Type::Double, 3)
            | (Op::Unary(Unary::Bits), Type::Double, Type::Long, 3)
            | (Op::Unary(Unary::Convert), Type::Int, Type::Long, 3) => {
                self.registers.insert(node, a);
                None
            }
            _ => None,
        }
    }

    /// Floating-point sums are not among these, as their order matters.
    fn accumulate(&mut self, node: Value, op: Binary) -> Option<Step> {
        use Binary::*;
        let (args, ty) = (self.graph.args(node), self.graph[node].ty);
        let other = if args[0] == self.partial { args[1] } else { Some(args[0]).filter(|_| op.commutes())? };
        let joins = if op == Sub { Add } else { op };
        if ty.is_float() || !matches!(joins, Add | And | Or | Xor | Min | Max) || !self.supports(op, ty) {
            return None;
        }
        let (to, earlier) = self.plan.program.reduction.unwrap_or_else(|| (self.broadcast(self.partial), joins));
        (self.plan.program.reduction, self.partial) = (Some((to, joins)), node);
        (earlier == joins).then_some(Step::Binary { op, is_float: false, to, a: to, b: self.operand(other)? })
    }
}

impl Plan {
    fn apply(self, at: &mut Preheader) {
        let Counted { counter, initial, limit, is_strict, step, .. } = self.counted;
        let (first, limit, zero, lanes) =
            (at.widen(initial), at.widen(limit), at.long(0), i64::from(self.program.lanes()));
        let select = |at: &mut Preheader, Condition { cond, a, b }, if_true, if_false| {
            at.add(Op::Select(cond), Type::Long, &[a, b, if_true, if_false])
        };
        // The counter stays within the limit, or just beyond it, and so within an `int` if the loop ever ends.
        let end = at.binary_by(Binary::Add, limit, (!is_strict).into());
        let (distance, step_shift) =
            (at.binary(Binary::Sub, end, first), at.graph.constant(Op::Const(step.ilog2().into()), Type::Int));
        let distance = at.binary_by(Binary::Min, distance, i32::MAX.into());
        let trips = at.binary(Binary::Shr, distance, step_shift);
        let rounded = at.binary_by(Binary::And, trips, -lanes);
        let mut count = at.binary(Binary::Max, rounded, zero);

        let mut starts = Vec::new();
        for (Stream { place, start, .. }, &kind) in self.streams.iter().zip(&self.program.streams) {
            let mut offset = start.at(at, first);
            if *place == Place::Element {
                let index = at.add(Op::Unary(Unary::Convert), Type::Int, &[offset]);
                let index = at.widen(index);
                let bytes = at.binary_by(Binary::Mul, index, 1 << kind.shift());
                offset = at.binary_by(Binary::Add, bytes, Access::element(kind).offset.into());
            }
            starts.push(offset);
            for (part, counter) in start.widened.iter().flat_map(|part| [(part, first), (part, end)]) {
                let value = part.at(at, counter);
                let fits = at.fits_int(value);
                count = select(at, fits, count, zero);
            }
        }
        for (earlier, later) in self.hazards() {
            // The later access must not be ahead of the earlier by less than a vector's worth.
            let distance = at.binary(Binary::Sub, starts[later.stream], starts[earlier.stream]);
            let distance = at.binary_by(Binary::Add, distance, (later.offset - earlier.offset - 1).into());
            let near = at.long((lanes << self.program.streams[later.stream].shift()) - 1);
            let if_same = select(at, Test::Below.of(distance, near), zero, count);
            count = match [earlier, later].map(|it| self.streams[it.stream].object) {
                [Some(a), Some(b)] => select(at, Test::Eq.of(a, b), if_same, count),
                _ => if_same,
            };
        }

        let (null, count) =
            (at.graph.constant(Op::Const(0), Type::Ref), at.add(Op::Unary(Unary::Convert), Type::Int, &[count]));
        let (mut args, travelled) = (vec![count], at.binary(Binary::Shl, count, step_shift));
        args.extend(self.streams.iter().zip(starts).flat_map(|(stream, start)| [stream.object.unwrap_or(null), start]));
        let (ty, joins) = (self.sum.map_or(Type::Void, |phi| at.graph[phi].ty), self.program.reduction.map(|it| it.1));
        // Each lane starts from what changes nothing: zero, or the initial value where repeating it does no harm.
        args.extend(self.invariants.iter().map(|&value| match joins {
            _ if Some(value) != self.sum => value,
            Some(Binary::Add | Binary::Xor) => at.graph.constant(Op::Const(0), ty),
            _ => at.graph.arg(value, 0),
        }));
        at.graph.vector_loops.push(self.program);
        let result = at.add(Op::Vector(at.graph.vector_loops.len() as u32 - 1), ty, &args);
        for (phi, op, done) in [(counter, Binary::Add, travelled)]
            .into_iter()
            .chain(self.sum.zip(joins).map(|(phi, op)| (phi, op, result)))
        {
            let resumed = at.binary(op, at.graph.arg(phi, 0), done);
            at.graph.set_arg(phi, 0, resumed);
        }
    }

    /// The pairs of accesses, in their order, that may touch the same element and of which one is a store.
    fn hazards(&self) -> Vec<(Element, Element)> {
        let accesses: Vec<_> = self
            .program
            .steps
            .iter()
            .filter_map(|step| match *step {
                Step::Load { from, .. } => Some((from, false)),
                Step::Store { to, .. } => Some((to, true)),
                _ => None,
            })
            .collect();
        let pairs =
            accesses.iter().enumerate().flat_map(|(index, a)| accesses[index + 1..].iter().map(move |b| (a, b)));
        let may_meet = |a: Element, b: Element| match [a, b].map(|it| self.streams[it.stream].place) {
            [Place::Element, Place::Element] => self.program.streams[a.stream] == self.program.streams[b.stream],
            [a, b] => (a == Place::Address) == (b == Place::Address),
        };
        pairs.filter(|(a, b)| (a.1 || b.1) && may_meet(a.0, b.0)).map(|(a, b)| (a.0, b.0)).collect()
    }
}
