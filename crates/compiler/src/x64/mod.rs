//! The back end for x86-64: one pass over the blocks that selects instructions, allocates registers and encodes.

mod arithmetic;
mod asm;
mod calls;
mod check;
mod conditions;
mod edges;
mod lanes;
mod liveness;
mod lower;
mod memory;
mod registers;
mod sites;
mod vector;

use asm::{Alu, Assembler, Imm, Label, RAX, RSP, Reg, SCRATCH, Section};
use dewar_layout::code_info::{CodeInfo, OnException};
use dewar_layout::x64::{ARGUMENT_REGISTERS, MAX_COMPILED_FRAME};
pub use lanes::{has_lanewise, has_masked_access};
use liveness::Liveness;
use lower::Lowered;
use registers::{GENERAL, Places, Slots};
use rustc_hash::FxHashMap;
use sites::PendingSite;

use crate::ir::{BlockId, Graph, Loops, Op, StateId, Type, Value};
use crate::{Bailout, Machine, MachineCode};

/// A successor that is taken less often than this is laid out after all the hot code.
const COLD: f32 = 0.02;
/// In a loop, a jump over it would cost more.
const COLD_IN_LOOP: f32 = 0.08;

struct Emitter<'g> {
    graph: &'g Graph,
    loops: &'g Loops,
    lowered: &'g Lowered,
    machine: Machine,
    live: Liveness<'g>,
    /// If the allocation is to be checked.
    checked: Option<check::LiveValues>,
    asm: Assembler,
    labels: Vec<Label>,
    literals: FxHashMap<i64, asm::Rm>,
    /// The ends of the 32-bit fields that the frame's size is to be added to, each with a further addend.
    frame_fields: Vec<(asm::Point, i32)>,

    block: BlockId,
    position: u32,
    places: Places,
    /// The registers that no value may have.
    reserved: u32,
    /// Those, and the ones that the current node has chosen.
    pinned: u32,
    /// For each value, the register that a later call or phi would like it in.
    wanted: Vec<Option<Reg>>,
    slots: Slots,
    entries: Vec<Option<Places>>,
    is_emitted: Vec<bool>,

    sites: Vec<PendingSite>,
    /// For [`CodeInfo::marks`].
    marks: Vec<(asm::Point, u16)>,
    data: Vec<u8>,
    /// The last trap's state and description, while none of its values has moved.
    last_trap: Option<(StateId, u32)>,
    /// The access that the next instruction makes.
    faulting: Option<Value>,
    /// An object that was allocated, or whose card was marked, since the last safepoint. Stores to it need no barrier.
    newest: Value,
    /// Whether the code synchronises, and so probably stores to objects that other threads store to.
    shares_objects: bool,
}

pub fn emit(mut graph: Graph, machine: Machine, is_checked: bool) -> Result<MachineCode, Bailout> {
    let lowered = lower::lower(&mut graph);
    let (graph, loops) = (&graph, &Loops::new(&graph));
    let mut asm = Assembler::new(graph.nodes.len() * 8, graph.vector_bytes);
    let (wanted, outgoing) = calling_needs(graph);
    let mut emitter = Emitter {
        graph,
        loops,
        lowered: &lowered,
        machine,
        live: Liveness::new(graph, loops, &lowered.fused),
        checked: is_checked.then(|| check::LiveValues::new(graph, &loops.order, &lowered.fused)),
        labels: graph.blocks.iter().map(|_| asm.label()).collect(),
        asm,
        literals: FxHashMap::default(),
        frame_fields: Vec::new(),
        block: BlockId::ENTRY,
        position: 0,
        places: Places::default(),
        reserved: if machine.ref_shift > memory::MOST_SCALE { memory::DECODED.bit() } else { 0 },
        pinned: 0,
        wanted,
        slots: Slots::new(graph.nodes.len(), outgoing),
        entries: vec![None; graph.blocks.len()],
        is_emitted: vec![false; graph.blocks.len()],
        sites: Vec::with_capacity(graph.states.len()),
        marks: Vec::new(),
        data: Vec::with_capacity(graph.states.len() * 16),
        last_trap: None,
        faulting: None,
        newest: Value::NONE,
        shares_objects: graph.blocks.iter().flat_map(|block| &block.nodes).any(|&node| graph[node].op.is_atomic()),
    };
    emitter.prologue();
    layout(graph, loops).into_iter().for_each(|block| emitter.emit_block(block));
    emitter.finish()
}

/// The register that each argument or result is wanted in, and how many slots outgoing arguments take.
fn calling_needs(graph: &Graph) -> (Vec<Option<Reg>>, usize) {
    let (mut wanted, mut outgoing) = (vec![None; graph.nodes.len()], 0);
    for &value in graph.blocks.iter().flat_map(|block| &block.nodes).rev() {
        let (args, registers) = match graph[value].op {
            Op::Call => (&graph.args(value)[1..], &ARGUMENT_REGISTERS[..]),
            Op::Return => (graph.args(value), &[RAX.0][..]),
            _ => continue,
        };
        outgoing = args.len().saturating_sub(registers.len()).max(outgoing);
        for (arg, &reg) in args.iter().zip(registers).filter(|(arg, _)| !graph[**arg].ty.is_float()) {
            wanted[arg.index()] = Some(Reg(reg));
        }
    }
    (wanted, outgoing)
}

/// The hot blocks and then the cold ones. Each comes after one of its predecessors.
fn layout(graph: &Graph, loops: &Loops) -> Vec<BlockId> {
    let mut is_cold = vec![false; graph.blocks.len()];
    for &block in &loops.order[1..] {
        is_cold[block.index()] = graph.forward_preds(block).iter().all(|&pred| {
            // A loop's exit is rare only if it is rare among the times that the loop is entered.
            let left = loops.around(pred).take_while(|&id| !loops.contains(&loops.loops[id], block)).last();
            let reference = left.map_or(pred, |id| graph[loops.loops[id].header].preds[0]);
            let share = if left.is_none() && loops.innermost(block).is_some() { COLD_IN_LOOP } else { COLD };
            is_cold[pred.index()]
                || graph[block].frequency < share * graph[reference].frequency.min(graph[pred].frequency)
        });
    }
    let mut order = loops.order.clone();
    order.sort_by_key(|block| is_cold[block.index()]);
    order
}

impl Emitter<'_> {
    fn adjust_stack(&mut self, op: Alu) {
        self.asm.group(0x81, op as u8, true, RSP);
        self.asm.imm32(Imm::Int(0));
        self.frame_fields.push((self.asm.here(), 0));
    }

    fn emit_block(&mut self, block: BlockId) {
        let graph = self.graph;
        self.is_emitted[block.index()] = true;
        let is_empty = graph[block].nodes.len() == 1 && graph[graph.last(block)].op == Op::Goto;
        self.begin(block);
        if is_empty && block != BlockId::ENTRY && !graph[block].is_header {
            let succ = graph[block].succs[0];
            if self.moves_to(block, succ).is_empty() && !self.rotates(block, succ) {
                self.check_node(graph.last(block));
                self.check_edge(succ);
                return self.asm.alias(self.labels[block.index()], self.labels[succ.index()]);
            }
        }
        if self.is_loop_top(block) {
            self.asm.bind_aligned(self.labels[block.index()]);
        } else {
            self.asm.bind(self.labels[block.index()]);
        }
        self.emit_nodes(block);
    }

    fn begin(&mut self, block: BlockId) {
        if let Some(entry) = &self.entries[block.index()] {
            self.places.clone_from(entry);
        }
        (self.block, self.position) = (block, self.live.spans[block.index()].start);
        (self.last_trap, self.newest) = (None, Value::NONE);
        self.live.scan(block, |_| ());
        self.release(self.position);
        self.places.spilled.retain(|&value| self.live.is_needed(value, self.position));
    }

    fn emit_nodes(&mut self, block: BlockId) {
        for &value in &self.graph[block].nodes {
            self.check_node(value);
            self.pinned = self.reserved;
            self.mark(self.graph[value].origin.scope + 1);
            if let Some(reg) = self.node(value) {
                self.places.bind(reg, value);
            }
            self.position += 2;
            self.release(self.position);
        }
    }

    /// Whether the back edge repeats the header's test, instead of jumping to it. That is possible if the header
    /// defines nothing, as the copy then leaves every value in the same place.
    fn rotates(&self, latch: BlockId, header: BlockId) -> bool {
        let graph = self.graph;
        let is_test = |&value: &Value| matches!(graph[value].op, Op::Poll | Op::Branch(_));
        graph.is_back_edge(latch, header) && graph[header].nodes.iter().all(is_test)
    }

    /// Whether the hot back edge of an innermost loop arrives here.
    fn is_loop_top(&self, block: BlockId) -> bool {
        let graph = self.graph;
        let Some(innermost) = self.loops.innermost(block).map(|id| &self.loops.loops[id]) else { return false };
        let header = innermost.header;
        let top = if self.rotates(graph[header].preds[1], header) { self.loops.blocks(innermost)[1] } else { header };
        block == top && innermost.is_innermost && graph[header].frequency > 16.0
    }

    fn goto(&mut self) {
        let (from, to) = (self.block, self.graph[self.block].succs[0]);
        let moves = self.moves_to(from, to);
        self.shuffle(moves);
        self.check_edge(to);
        if self.rotates(from, to) {
            self.begin(to);
            self.emit_nodes(to);
        } else {
            self.asm.close(None, self.labels[to.index()]);
        }
    }

    /// Hands the current places to each successor.
    fn fork(&mut self) {
        for succ in &self.graph[self.block].succs {
            self.entries[succ.index()].get_or_insert_with(|| self.places.clone());
            self.check_edge(*succ);
        }
    }

    fn successor(&self, index: usize) -> Label {
        self.labels[self.graph[self.block].succs[index].index()]
    }

    fn table(&mut self, table: &[u16], index: Value) {
        let (index, offset, start) = (self.register(index), self.temporary(GENERAL), self.asm.label());
        self.asm.lea(true, SCRATCH, asm::Rm::Label(start));
        self.asm.widen(offset, SCRATCH.at(0).indexed(index, 2));
        self.asm.alu(Alu::Add, true, SCRATCH, offset);
        self.asm.jump_to(SCRATCH);
        self.fork();
        self.asm.switch(Section::Data);
        self.asm.bind(start);
        table.iter().for_each(|&succ| self.asm.distance(self.successor(succ.into()), Some(start)));
        self.asm.switch(Section::Main);
    }

    /// Emits a node. Returns the register of its result.
    fn node(&mut self, value: Value) -> Option<Reg> {
        let (graph, args) = (self.graph, self.graph.args(value));
        match graph[value].op {
            Op::Binary(op) if graph[value].ty.is_float() => {
                return Some(self.float_binary(value, op, args[0], args[1]));
            }
            Op::Binary(op) => return Some(self.integer_binary(value, op, args[0], args[1])),
            Op::Unary(op) => return Some(self.unary(value, op, args[0])),
            Op::Fma => return Some(self.fma(value, args)),
            Op::Compare(unordered) => return Some(self.compare(value, args[0], args[1], unordered)),
            Op::Select(cond) => return Some(self.select(value, cond, args)),
            Op::Load(access) => return Some(self.load(value, access, args)),
            Op::CompareExchange(access) => return Some(self.compare_exchange(access, args)),
            Op::Exchange(access) => return Some(self.exchange(value, access, args, 0x87)),
            Op::FetchAdd(access) => return Some(self.exchange(value, access, args, 0x0fc1)),
            Op::New { class, size } => return Some(self.allocate(value, class, size)),
            Op::NewArray(kind) => return Some(self.allocate_array(value, kind, args[0], args[1])),
            Op::FindMethod => return Some(self.find_method(value, args[0], args[1])),
            Op::Caught => return Some(self.caught(value)),
            Op::Vector(index) => return self.vector_loop(value, &graph.vector_loops[index as usize], args),
            Op::Lanes(op, species) => return Some(self.lanewise(value, op, species, args)),
            Op::LoadLanes(access, lanes) => return Some(self.load_lanes(value, access, lanes, args)),
            Op::StoreLanes(access, lanes) => self.store_lanes(access, lanes, args),
            Op::Wrap(_) | Op::Unwrap(_) => unreachable!("`simplify` has run"),
            Op::Call => return self.call(value, args),
            Op::CallHelper(helper) => return self.call_helper(value, helper, args),
            Op::CallLeaf(leaf) => return self.call_leaf(value, leaf, args),
            Op::Store(access) => self.store(value, access, args),
            Op::Fence(true) => self.fence(),
            Op::Pause => self.asm.bytes(&[0xf3, 0x90]),
            Op::Param(_) | Op::Fence(false) | Op::KeepAlive => {}
            Op::Guard(cond, reason) => {
                let holds = self.condition(cond, args[0], args[1]);
                let trap = self.cold(|this| this.trap(value, reason));
                self.asm.jump_if(!holds, trap);
            }
            Op::Initialise => self.initialise(value, args[0]),
            Op::MonitorEnter => self.monitor_enter(value, args[0]),
            Op::MonitorExit => self.monitor_exit(),
            Op::Poll => self.poll(value),
            Op::Tick(in_loop) => self.tick(value, args[0], in_loop),
            Op::Count(offset) => self.count(args[0], offset),
            Op::ProfileType(offset) => self.profile_type(args[0], offset, args[1]),
            Op::Goto => self.goto(),
            Op::Branch(cond) => {
                let holds = self.condition(cond, args[0], args[1]);
                self.fork();
                self.asm.close(Some((holds, self.successor(0))), self.successor(1));
            }
            Op::Table(table) => self.table(&graph.tables[table as usize], args[0]),
            Op::Invoke => {
                self.fork();
                self.asm.close(None, self.successor(0));
            }
            Op::Return => self.leave(args.first().copied().filter(|&result| graph[result].ty != Type::Void)),
            Op::Throw => self.throw(args[0]),
            Op::Trap(reason) => self.trap(value, reason),
            op @ (Op::Const(_) | Op::Object(_) | Op::Symbol(_) | Op::Virtual(_) | Op::Phi | Op::Anchor) => {
                unreachable!("{op} is in no block's list")
            }
        }
        None
    }

    fn finish(mut self) -> Result<MachineCode, Bailout> {
        self.mark(0);
        let frame_size = self.slots.frame_size();
        if frame_size as usize > MAX_COMPILED_FRAME / 2 {
            return Err(Bailout::TooLarge);
        }
        let mut done = self.asm.finish();
        self.frame_fields
            .into_iter()
            .for_each(|(end, addend)| done.add_before(end, frame_size.wrapping_add_signed(addend)));
        let place = |PendingSite { mut site, at, handler }| {
            site.pc += done.offset(at);
            site.on_exception = handler.map_or(site.on_exception, |label| OnException::Jump(done.label(label)));
            site
        };
        let mut sites: Vec<_> = self.sites.into_iter().map(place).collect();
        sites.sort_by_key(|site| site.pc);
        let marks = sites::encode_marks(self.marks.into_iter().map(|(at, scope)| (done.offset(at), scope)).collect());
        let info = CodeInfo { frame_size, sites, marks, scopes: self.graph.scopes.clone(), data: self.data };
        Ok(MachineCode { bytes: done.code, instructions: done.instructions, relocations: done.relocations, info })
    }
}
