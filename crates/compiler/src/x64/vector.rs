//! Vector loops, in SSE4.2, AVX2 or AVX-512.

use super::Emitter;
use super::asm::{Alu, Assembler, Cc, FLOAT_SCRATCH, Imm, Opcode, Reg, Rm, SCRATCH};
use super::registers::{FLOATS, GENERAL};
use crate::ir::vector::{Element, Step, VectorLoop};
use crate::ir::{Access, Binary, Kind, Unary, Value};

/// For the second source of instructions that have none.
const UNUSED: Reg = Reg(0);

const PSHUFD: Opcode = 0x66_000f70;

/// Emits instructions on vectors of one size.
struct Vectors<'a> {
    asm: &'a mut Assembler,
    bytes: u32,
    lane_shift: u32,
}

impl Vectors<'_> {
    /// `is_wide` tells AVX-512 that lanes have 64 bits.
    fn encode(&mut self, opcode: Opcode, is_wide: bool, reg: Reg, second: Reg, rm: impl Into<Rm>) {
        match self.bytes {
            16 => self.asm.op(opcode, false, reg, rm),
            32 => self.asm.vex256(opcode, reg, second, rm),
            _ => self.asm.evex512(opcode, is_wide, reg, second, rm),
        }
    }

    fn unary(&mut self, opcode: Opcode, reg: Reg, rm: impl Into<Rm>) {
        self.encode(opcode, self.lane_shift == 3, reg, UNUSED, rm);
    }

    /// SSE has no operand for a result, and overwrites the first source.
    fn prepare(&mut self, to: Reg, a: Reg) {
        if self.bytes == 16 {
            self.asm.mov(true, to, a);
        }
    }

    fn binary(&mut self, opcode: Opcode, to: Reg, a: Reg, mut b: Reg) {
        if self.bytes == 16 && to == b && to != a {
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
        let source = if self.bytes == 16 { to } else { a };
        self.encode(0x66_000f70 + group, self.lane_shift == 3, Reg(extension), to, source);
        self.asm.bytes(&[count]);
    }

    fn shuffle(&mut self, opcode: Opcode, reg: Reg, rm: Reg, pattern: u8) {
        self.encode(opcode, self.bytes == 64, reg, UNUSED, rm);
        self.asm.bytes(&[pattern]);
    }

    /// Copies the lowest lane to all.
    fn broadcast(&mut self, reg: Reg) {
        if self.bytes > 16 {
            return self.unary(0x66_0f3800 | [0x78, 0x79, 0x58, 0x59][self.lane_shift as usize], reg, reg);
        }
        // `punpcklbw` and `punpcklwd` double each lane.
        (self.lane_shift..2).for_each(|shift| self.unary(0x66_000f60 + shift, reg, reg));
        self.shuffle(PSHUFD, reg, reg, if self.lane_shift == 3 { 0x44 } else { 0 });
    }

    /// Leaves the join of all lanes in the lowest.
    fn join_lanes(&mut self, sum: Reg, op: Binary) {
        let join = integer_opcode(op, self.lane_shift);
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
            pointers[stream].at(offset << shift).indexed(SCRATCH, shift)
        };
        match step {
            Step::Load { to, from } => {
                self.encode(load_opcode(streams[from.stream], lane_shift), false, vectors[to], UNUSED, address(from));
            }
            Step::Store { to, from } => self.unary(0xf3_000f7f, vectors[from], address(to)),
            Step::Binary { op, is_float, to, a, b } => {
                let opcode = match is_float {
                    true => float_opcode(super::arithmetic::float_operation(op).into(), lane_shift),
                    false => integer_opcode(op, lane_shift),
                };
                self.binary(opcode, vectors[to], vectors[a], vectors[b]);
            }
            Step::Shift { op, to, a, count } => self.shift(op, vectors[to], vectors[a], count),
            Step::Unary { op, to, a } => {
                let opcode = match op {
                    Unary::Sqrt => float_opcode(0x51, lane_shift),
                    Unary::Abs => 0x66_0f381e,
                    _ => 0x0f5b,
                };
                self.unary(opcode, vectors[to], vectors[a]);
            }
        }
    }
}

fn integer_opcode(op: Binary, lane_shift: u32) -> Opcode {
    let by_lane = |opcodes: [u32; 4]| 0x66_000f00 | opcodes[lane_shift as usize];
    match op {
        Binary::Add => by_lane([0xfc, 0xfd, 0xfe, 0xd4]),
        Binary::Sub => by_lane([0xf8, 0xf9, 0xfa, 0xfb]),
        Binary::And => 0x66_000fdb,
        Binary::Or => 0x66_000feb,
        Binary::Xor => 0x66_000fef,
        Binary::Mul if lane_shift == 1 => 0x66_000fd5,
        Binary::Mul => 0x66_0f3840,
        Binary::Min => 0x66_0f3839,
        Binary::Max => 0x66_0f383d,
        _ => unreachable!("no lane does {op:?}"),
    }
}

fn float_opcode(low: u32, lane_shift: u32) -> Opcode {
    (if lane_shift == 3 { 0x66_000f00 } else { 0x0f00 }) | low
}

/// `vmovdqu`, `vpmovsx` or `vpmovzx`.
fn load_opcode(kind: Kind, lane_shift: u32) -> Opcode {
    let extend = if matches!(kind, Kind::U8 | Kind::U16) { 0x66_0f3830 } else { 0x66_0f3820 };
    match (kind.shift(), lane_shift) {
        (from, to) if from == to => 0xf3_000f6f,
        (from, to) => extend + [0, 2, 3][from as usize] + to - 1,
    }
}

impl Emitter<'_> {
    pub(super) fn vector_loop(&mut self, node: Value, program: &VectorLoop, args: &[Value]) -> Option<Reg> {
        let (streams, invariants) = args[1..].split_at(2 * program.streams.len());
        let vectors: Vec<_> = (0..program.registers).map(|_| self.temporary(FLOATS)).collect();
        let pointers: Vec<_> = program.streams.iter().map(|_| self.temporary(GENERAL)).collect();
        let count = self.temporary(GENERAL);
        self.copy_to(count, args[0]);
        for ((&pointer, kind), stream) in pointers.iter().zip(&program.streams).zip(streams.chunks(2)) {
            self.copy_to(pointer, stream[0]);
            self.copy_to(SCRATCH, stream[1]);
            let start = self.in_object(pointer, Access::element(*kind).offset);
            self.asm.lea(true, pointer, start);
            self.asm.lea(true, pointer, pointer.at(0).indexed(SCRATCH, kind.shift()));
        }
        for (&register, &value) in program.invariants.iter().zip(invariants) {
            self.copy_to(vectors[register], value);
        }
        let mut unit = Vectors { asm: &mut self.asm, bytes: program.bytes, lane_shift: program.lane_shift };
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
        if program.bytes > 16 {
            // `vzeroupper`: scalar code would otherwise wait on the upper halves.
            self.asm.bytes(&[0xc5, 0xf8, 0x77]);
        }
        program.reduction.map(|(register, _)| {
            self.asm.mov(self.graph[node].ty.is_wide(), count, vectors[register]);
            count
        })
    }
}
