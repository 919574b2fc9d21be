//! Entering and leaving the code, and calls of methods, of the runtime and of leaf functions.

use std::mem::offset_of;

use dewar_layout::class::{ClassHeader, state};
use dewar_layout::code_info::SiteKind;
use dewar_layout::foreign::GENERAL_ARGUMENTS as C_ARGUMENTS;
use dewar_layout::linkage::{Helper, Leaf, Stub};
use dewar_layout::method::MethodHeader;
use dewar_layout::thread::ThreadHeader;
use dewar_layout::x64::ARGUMENT_REGISTERS;

use super::Emitter;
use super::asm::{Alu, BASE, Cc, Imm, Label, Mem, RAX, RSP, Reg, SCRATCH, THREAD};
use super::edges::Spot;
use super::lanes::{LOAD, STORE};
use super::memory::{in_meta, in_thread};
use super::registers::{FLOATS, GENERAL, slot_address};
use crate::ir::{Access, BlockId, Kind, Mode, Op, Place, Type, Value};

/// `rbp`, `r12`, `r13`.
const C_PRESERVED: u32 = 0x3020;

#[derive(Clone, Copy)]
pub enum Argument {
    Reg(Reg),
    Imm(Imm),
}

pub fn scratch(index: usize) -> Mem {
    THREAD.at((offset_of!(ThreadHeader, scratch) + 8 * index) as i32)
}

impl Emitter<'_> {
    /// Makes the frame and takes the arguments over.
    pub(super) fn prologue(&mut self) {
        self.adjust_stack(Alu::Sub);
        let graph = self.graph;
        for &value in &graph[BlockId::ENTRY].nodes {
            let (Op::Param(slot), ty) = (graph[value].op, graph[value].ty) else { continue };
            let Some(&number) = ARGUMENT_REGISTERS.get(usize::from(slot)) else {
                // Past the return address and the caller's own word. The offset is large enough to take 32 bits.
                const LARGE: i32 = 1 << 20;
                self.asm.mov(ty.is_wide(), SCRATCH, RSP.at(LARGE));
                let offset = 16 + 8 * (i32::from(slot) - ARGUMENT_REGISTERS.len() as i32);
                self.frame_fields.push((self.asm.here(), offset - LARGE));
                let home = self.slot(value);
                self.asm.store(true, slot_address(home), SCRATCH);
                self.places.note_spilled(value);
                continue;
            };
            let reg = if ty.is_float() { Reg(16 + slot as u8) } else { Reg(number) };
            self.accept(ty, reg, Reg(number));
            self.places.bind(reg, value);
        }
    }

    /// Takes a value in the calling convention's form.
    fn accept(&mut self, ty: Type, to: Reg, from: Reg) {
        if ty == Type::Int { self.asm.op(0x8b, false, to, from) } else { self.asm.mov(ty.is_wide(), to, from) }
    }

    pub(super) fn leave(&mut self, result: Option<Value>) {
        result.inspect(|&result| self.copy_to(RAX, result));
        self.end_vectors();
        self.adjust_stack(Alu::Add);
        self.asm.bytes(&[0xc3]);
    }

    pub(super) fn throw(&mut self, exception: Value) {
        self.copy_to(SCRATCH, exception);
        self.asm.store(false, in_thread!(exception), SCRATCH);
        self.end_vectors();
        self.adjust_stack(Alu::Add);
        self.asm.jump_to(BASE.at(Stub::Throw.cell()));
    }

    pub(super) fn caught(&mut self, result: Value) -> Reg {
        let reg = self.fresh(result);
        self.asm.mov(false, reg, in_thread!(exception));
        self.asm.store_imm(false, in_thread!(exception), Imm::Int(0));
        reg
    }

    /// Where an exception from `call` goes, if its handlers were compiled.
    fn handler(&self, call: Value) -> Option<Label> {
        let block = &self.graph[self.block];
        let is_invoked =
            matches!(block.nodes[..], [.., before, last] if before == call && self.graph[last].op == Op::Invoke);
        is_invoked.then(|| self.labels[block.succs[1].index()])
    }

    /// Takes a call's result from `rax`.
    fn returned(&mut self, call: Value) -> Option<Reg> {
        let ty = self.graph[call].ty;
        if ty == Type::Void || self.dies_here(call) {
            return None;
        }
        let reg = if ty.is_float() { self.fresh(call) } else { RAX };
        self.accept(ty, reg, RAX);
        Some(reg)
    }

    /// Frees the registers in `clobbered`, and moves each argument to its spot.
    fn pass(&mut self, clobbered: u32, args: impl Iterator<Item = (Spot, Value)>) {
        let before = self.vacate(clobbered);
        let mut moves = Vec::new();
        for (to, arg) in args.filter(|&(_, arg)| arg != Value::NONE) {
            match (to, self.spot(&before, arg)) {
                (Spot::Slot(_), from) => self.transfer(to, from),
                pair => moves.push(pair),
            }
        }
        self.shuffle(moves);
        self.end_vectors();
    }

    pub(super) fn call(&mut self, call: Value, args: &[Value]) -> Option<Reg> {
        let registers = [SCRATCH.0].into_iter().chain(ARGUMENT_REGISTERS).map(|number| Spot::Reg(Reg(number)));
        self.pass(GENERAL | FLOATS, registers.chain((1..).map(Spot::Slot)).zip(args.iter().copied()));
        self.asm.call(in_meta(SCRATCH, offset_of!(MethodHeader, entry) as i32));
        self.safepoint(call, SiteKind::Call, self.handler(call));
        self.returned(call)
    }

    pub(super) fn call_leaf(&mut self, call: Value, leaf: Leaf, args: &[Value]) -> Option<Reg> {
        let registers = C_ARGUMENTS.into_iter().map(|number| Spot::Reg(Reg(number)));
        self.pass((GENERAL | FLOATS) & !C_PRESERVED, registers.zip(args.iter().copied()));
        self.asm.mov(true, SCRATCH, RSP);
        self.asm.alu_imm(Alu::And, true, RSP, Imm::Int(-16));
        self.asm.call(BASE.at(leaf.cell()));
        self.asm.mov(true, RSP, SCRATCH);
        self.returned(call)
    }

    /// Registers do not survive an exception, so this spills as a call does.
    pub(super) fn call_helper(&mut self, call: Value, helper: Helper, args: &[Value]) -> Option<Reg> {
        let args: Vec<_> = args.iter().map(|&arg| self.argument(arg)).collect();
        self.vacate(GENERAL | FLOATS);
        self.enter_runtime(helper, &args);
        self.safepoint(call, SiteKind::Helper, self.handler(call));
        self.asm.mov(true, RAX, scratch(0));
        self.returned(call)
    }

    /// A slow path in which the thread does not stop.
    pub(super) fn helper(&mut self, helper: Helper, args: &[Argument]) {
        self.enter_runtime(helper, args);
        self.move_vectors(LOAD);
    }

    fn enter_runtime(&mut self, helper: Helper, args: &[Argument]) {
        self.move_vectors(STORE);
        self.end_vectors();
        args.iter().enumerate().for_each(|(index, &arg)| self.put(true, scratch(index), arg));
        self.asm.mov_bits(SCRATCH, helper as i64);
        let stub = if matches!(helper, Helper::IsSubtype | Helper::FindMethod) { Stub::Lookup } else { Stub::Helper };
        self.asm.call(BASE.at(stub.cell()));
    }

    /// The slow path of `node`, in which the thread may stop.
    pub(super) fn stopping_helper(&mut self, node: Value, helper: Helper, args: &[Argument]) {
        self.enter_runtime(helper, args);
        self.safepoint(node, SiteKind::Helper, None);
        self.move_vectors(LOAD);
    }

    /// Calls `helper` out of line if the condition holds.
    fn helper_if(&mut self, cc: Cc, node: Value, helper: Helper, args: &[Argument]) {
        let done = self.asm.label();
        let slow = self.cold(|this| {
            this.stopping_helper(node, helper, args);
            this.asm.jump(done);
        });
        self.asm.jump_if(cc, slow);
        self.asm.bind(done);
    }

    fn meta_field(&mut self, meta: Value, offset: usize) -> Mem {
        self.address(Access::new(Place::Meta, Kind::I32, Mode::Plain, offset as i32), &[meta])
    }

    pub(super) fn poll(&mut self, node: Value) {
        self.asm.alu(Alu::Cmp, true, RSP, in_thread!(stack_limit));
        self.helper_if(Cc::BELOW, node, Helper::Poll, &[]);
    }

    pub(super) fn tick(&mut self, node: Value, method: Value, in_loop: bool) {
        let (offset, helper) = match in_loop {
            true => (offset_of!(MethodHeader, loops_left), Helper::LoopTick),
            false => (offset_of!(MethodHeader, calls_left), Helper::CallTick),
        };
        let (argument, counter) = (self.argument(method), self.meta_field(method, offset));
        self.asm.alu_imm(Alu::Sub, false, counter, Imm::Int(1));
        self.helper_if(Cc::SIGN, node, helper, &[argument]);
    }

    pub(super) fn initialise(&mut self, node: Value, class: Value) {
        let (argument, state) = (self.argument(class), self.meta_field(class, offset_of!(ClassHeader, state)));
        self.asm.group(0x80, Alu::Cmp as u8, false, state);
        self.asm.bytes(&[state::INITIALISED]);
        self.helper_if(!Cc::EQUAL, node, Helper::Initialise, &[argument]);
    }

    pub(super) fn find_method(&mut self, node: Value, class: Value, key: Value) -> Reg {
        let (class, key) = (self.register(class), self.argument(key));
        let (method, done) = (self.fresh(node), self.asm.label());
        let missed = self.cold(|this| {
            this.stopping_helper(node, Helper::FindMethod, &[Argument::Reg(class), key]);
            this.asm.widen(method, scratch(0));
            this.asm.jump(done);
        });
        let entry = self.probe(class, key, missed);
        self.asm.widen(method, entry);
        self.asm.bind(done);
        method
    }

    pub(super) fn count(&mut self, profile: Value, offset: u32) {
        let counter = self.meta_field(profile, offset as usize);
        self.asm.group(0xff, 0, false, counter);
    }

    pub(super) fn profile_type(&mut self, profile: Value, offset: u32, object: Value) {
        let (object, cell) = (self.register(object), self.meta_field(profile, offset as usize));
        self.asm.with_register(0x50, false, object);
        self.asm.lea(true, SCRATCH, cell);
        self.asm.call(BASE.at(Stub::ProfileType.cell()));
    }
}
