//! Vector loops, in SSE4.2, AVX2 or AVX-512.

use super::Emitter;
use super::asm::{Alu, Assembler, Cc, FLOAT_SCRATCH, Imm, Masking, Opcode, Reg, Rm, SCRATCH};
use super::lanes::{self, LOAD, PSHUFB, STORE, UNUSED};
use super::registers::{FLOATS, GENERAL};
use crate::ir::lanes::{Lanewise, Species};
use crate::ir::vector::{Element, Step, VectorLoop};
use crate::ir::{Binary, Kind, Unary, Value};

const PSHUFD: Opcode = 0x66_000f70;

/// Emits instructions on vectors of one size.
struct Vectors<'a> {
    asm: &'a mut Assembler,
    bytes: u32,
    lane_shift: u32,
    /// Whether the instructions have their legacy form, with two operands.
    is_sse: bool,
}

impl Vectors<'_> {
    /// `is_wide` tells AVX-512 that lanes have 64 bits.
    fn encode(&mut self, opcode: Opcode, is_wide: bool, reg: Reg, second: Reg, rm: impl Into<Rm>) {
        match self.bytes {
            _ if self.is_sse => self.asm.op(opcode, false, reg, rm),
            64 => self.asm.evex(opcode, is_wide, 64, Masking::None, [reg, second], rm),
            bytes => self.asm.vex_sized(opcode, false, bytes, [reg, second], rm),
        }
    }

    fn unary(&mut self, opcode: Opcode, reg: Reg, rm: impl Into<Rm>) {
        self.encode(opcode, self.lane_shift == 3, reg, UNUSED, rm);
    }

    /// SSE has no operand for a result, and overwrites the first source.
    fn prepare(&mut self, to: Reg, a: Reg) {
        if self.is_sse {
            self.asm.mov(true, to, a);
        }
    }

    fn binary(&mut self, opcode: Opcode, to: Reg, a: Reg, mut b: Reg) {
        if self.is_sse && to == b && to != a {
            self.asm.mov(true, FLOAT_SCRATCH, b);
            b = FLOAT_SCRATCH;
        }
        self.prepare(to, a);
        self.encode(opcode, self.lane_shift == 3, to, a, b);
    }

    fn shift(&mut self, op: Binary, to: Reg, a: Reg, count: u8) {
        let (group, extension) = match op {
            Binary::Ushr => (self.lane_shift, 2),
            Binary::Shr => (self.lane_shift.min(2), 4),
            _ => (self.lane_shift, 6),
        };
        self.prepare(to, a);
        let source = if self.is_sse { to } else { a };
        self.encode(0x66_000f70 + group, self.lane_shift == 3, Reg(extension), to, source);
        self.asm.bytes(&[count]);
    }

    fn shuffle(&mut self, opcode: Opcode, reg: Reg, rm: Reg, pattern: u8) {
        self.encode(opcode, self.bytes == 64, reg, UNUSED, rm);
        self.asm.bytes(&[pattern]);
    }

    /// Copies the lowest lane to all.
    fn broadcast(&mut self, reg: Reg) {
        if !self.is_sse {
            return self.unary(opcode(Lanewise::Broadcast, false, self.lane_shift), reg, reg);
        }
        // `punpcklbw` and `punpcklwd` double each lane.
        (self.lane_shift..2).for_each(|shift| self.unary(0x66_000f60 + shift, reg, reg));
        self.shuffle(PSHUFD, reg, reg, if self.lane_shift == 3 { 0x44 } else { 0 });
    }

    /// Leaves the join of all lanes in the lowest.
    fn join_lanes(&mut self, sum: Reg, op: Binary) {
        let join = opcode(Lanewise::Binary(op), false, self.lane_shift);
        if self.bytes == 64 {
            // `vextracti64x4`.
            self.shuffle(0x66_0f3a3b, sum, FLOAT_SCRATCH, 1);
            self.bytes = 32;
            self.binary(join, sum, sum, FLOAT_SCRATCH);
        }
        if self.bytes == 32 {
            // `vextracti128`.
            self.shuffle(0x66_0f3a39, sum, FLOAT_SCRATCH, 1);
            self.binary(join, sum, sum, FLOAT_SCRATCH);
        }
        for swap in [0x4e, 0xb1].into_iter().take(4 - self.lane_shift as usize) {
            self.shuffle(PSHUFD, FLOAT_SCRATCH, sum, swap);
            self.binary(join, sum, sum, FLOAT_SCRATCH);
        }
    }

    fn step(&mut self, step: Step, streams: &[Kind], vectors: &[Reg], pointers: &[Reg]) {
        let lane_shift = self.lane_shift;
        let address = |Element { stream, offset }| {
            let shift = streams[stream].shift();
            pointers[stream].at(offset).indexed(SCRATCH, shift)
        };
        match step {
            Step::Load { to, from } => {
                self.encode(load_opcode(streams[from.stream], lane_shift), false, vectors[to], UNUSED, address(from));
            }
            Step::Store { to, from } => self.unary(STORE, vectors[from], address(to)),
            Step::Binary { op, is_float, to, a, b } => {
                self.binary(opcode(Lanewise::Binary(op), is_float, lane_shift), vectors[to], vectors[a], vectors[b]);
            }
            Step::Shift { op, to, a, count } => self.shift(op, vectors[to], vectors[a], count),
            Step::Unary { op: Unary::ReverseBytes, to, a } => {
                let sources = self.asm.data((0..self.bytes as u8).map(|byte| (byte % 16) ^ ((1 << lane_shift) - 1)));
                self.unary(LOAD, FLOAT_SCRATCH, sources);
                self.binary(PSHUFB, vectors[to], vectors[a], FLOAT_SCRATCH);
            }
            Step::Unary { op, to, a } => {
                let opcode = match op {
                    Unary::Sqrt => opcode(Lanewise::Sqrt, true, lane_shift),
                    Unary::Abs => opcode(Lanewise::Abs, false, lane_shift),
                    _ => opcode(Lanewise::Convert(Kind::I32), true, lane_shift),
                };
                self.unary(opcode, vectors[to], vectors[a]);
            }
        }
    }
}

fn opcode(op: Lanewise, is_float: bool, lane_shift: u32) -> Opcode {
    let kinds = if is_float { [Kind::F32, Kind::F64] } else { [Kind::I32, Kind::I64] };
    let kind = [Kind::I8, Kind::I16, kinds[0], kinds[1]][lane_shift as usize];
    lanes::opcode(op, Species { kind, lanes: 1 }, true).expect("the pass chose what lanes can do")
}

/// `vmovdqu`, `vpmovsx` or `vpmovzx`.
fn load_opcode(kind: Kind, lane_shift: u32) -> Opcode {
    let extend = if matches!(kind, Kind::U8 | Kind::U16) { 0x66_0f3830 } else { 0x66_0f3820 };
    match (kind.shift(), lane_shift) {
        (from, to) if from == to => LOAD,
        (from, to) => lanes::resizing(extend, from, to),
    }
}

impl Emitter<'_> {
    pub(super) fn vector_loop(&mut self, node: Value, program: &VectorLoop, args: &[Value]) -> Option<Reg> {
        let (streams, invariants) = args[1..].split_at(2 * program.streams.len());
        let vectors: Vec<_> = (0..program.registers).map(|_| self.temporary(FLOATS)).collect();
        let pointers: Vec<_> = program.streams.iter().map(|_| self.temporary(GENERAL)).collect();
        let count = self.temporary(GENERAL);
        self.copy_to(count, args[0]);
        for (&pointer, stream) in pointers.iter().zip(streams.chunks(2)) {
            self.copy_to(pointer, stream[1]);
            if self.graph.bits(stream[0]).is_none() {
                self.copy_to(SCRATCH, stream[0]);
                let object = self.in_object(SCRATCH, 0);
                self.asm.lea(true, SCRATCH, object);
                self.asm.alu(Alu::Add, true, pointer, SCRATCH);
            }
        }
        for (&register, &value) in program.invariants.iter().zip(invariants) {
            self.copy_to(vectors[register], value);
        }
        let has_other_vectors = self.graph.vector_bytes != 0;
        let is_sse = program.bytes == 16 && !has_other_vectors;
        let mut unit = Vectors { asm: &mut self.asm, bytes: program.bytes, lane_shift: program.lane_shift, is_sse };
        program.invariants.iter().for_each(|&register| unit.broadcast(vectors[register]));

        let (top, done) = (unit.asm.label(), unit.asm.label());
        unit.asm.mov_bits(SCRATCH, 0);
        unit.asm.test(false, count);
        unit.asm.jump_if(Cc::EQUAL, done);
        unit.asm.bind_aligned(top);
        program.steps.iter().for_each(|&step| unit.step(step, &program.streams, &vectors, &pointers));
        unit.asm.alu_imm(Alu::Add, false, SCRATCH, Imm::Int(program.lanes() as i32));
        unit.asm.alu(Alu::Cmp, false, SCRATCH, count);
        unit.asm.jump_if(Cc::BELOW, top);
        unit.asm.bind(done);

        program.reduction.inspect(|&(register, op)| unit.join_lanes(vectors[register], op));
        if program.bytes > 16 && !has_other_vectors {
            // Scalar code would otherwise wait on them.
            self.asm.zero_upper_halves();
        }
        program.reduction.map(|(register, _)| {
            self.asm.mov(self.graph[node].ty.is_wide(), count, vectors[register]);
            count
        })
    }
}
