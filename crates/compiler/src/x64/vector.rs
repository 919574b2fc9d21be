//! Vector loops, in AVX2.

use super::Emitter;
use super::asm::{Alu, Cc, FLOAT_SCRATCH, Imm, Opcode, Reg, SCRATCH};
use super::memory::in_object;
use super::registers::{FLOATS, GENERAL};
use crate::ir::vector::{Element, Step, VectorLoop};
use crate::ir::{Access, Binary, Kind, Unary, Value};

/// For the second source of instructions that have none.
const UNUSED: Reg = Reg(0);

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
        let lane_shift = program.lane_shift;
        let (streams, invariants) = args[1..].split_at(2 * program.streams.len());
        let vectors: Vec<_> = (0..program.registers).map(|_| self.temporary(FLOATS)).collect();
        let pointers: Vec<_> = program.streams.iter().map(|_| self.temporary(GENERAL)).collect();
        let count = self.temporary(GENERAL);
        self.copy_to(count, args[0]);
        for ((&pointer, kind), stream) in pointers.iter().zip(&program.streams).zip(streams.chunks(2)) {
            self.copy_to(pointer, stream[0]);
            self.copy_to(SCRATCH, stream[1]);
            self.asm.lea(true, pointer, in_object(pointer, Access::element(*kind).offset));
            self.asm.lea(true, pointer, pointer.at(0).indexed(SCRATCH, kind.shift()));
        }
        for (&register, &value) in program.invariants.iter().zip(invariants) {
            self.copy_to(vectors[register], value);
        }
        for register in program.invariants.iter().map(|&register| vectors[register]) {
            self.asm.vex256(0x66_0f3800 | [0x78, 0x79, 0x58, 0x59][lane_shift as usize], register, UNUSED, register);
        }

        let (top, done) = (self.asm.label(), self.asm.label());
        self.asm.mov_bits(SCRATCH, 0);
        self.asm.test(false, count);
        self.asm.jump_if(Cc::EQUAL, done);
        self.asm.bind_aligned(top);
        program.steps.iter().for_each(|&step| self.vector_step(step, program, &vectors, &pointers));
        self.asm.alu_imm(Alu::Add, false, SCRATCH, Imm::Int(program.lanes() as i32));
        self.asm.alu(Alu::Cmp, false, SCRATCH, count);
        self.asm.jump_if(Cc::BELOW, top);
        self.asm.bind(done);

        let sum = program.reduction.map(|(register, op)| self.join_lanes(vectors[register], op, lane_shift));
        // `vzeroupper`: scalar code would otherwise wait on the upper halves.
        self.asm.bytes(&[0xc5, 0xf8, 0x77]);
        sum.map(|sum| {
            self.asm.mov(self.graph[node].ty.is_wide(), count, sum);
            count
        })
    }

    fn vector_step(&mut self, step: Step, program: &VectorLoop, vectors: &[Reg], pointers: &[Reg]) {
        let lane_shift = program.lane_shift;
        let address = |Element { stream, offset }| {
            let shift = program.streams[stream].shift();
            pointers[stream].at(offset << shift).indexed(SCRATCH, shift)
        };
        match step {
            Step::Load { to, from } => {
                self.asm.vex256(
                    load_opcode(program.streams[from.stream], lane_shift),
                    vectors[to],
                    UNUSED,
                    address(from),
                );
            }
            Step::Store { to, from } => self.asm.vex256(0xf3_000f7f, vectors[from], UNUSED, address(to)),
            Step::Binary { op, is_float, to, a, b } => {
                let opcode = match is_float {
                    true => float_opcode(super::arithmetic::float_operation(op).into(), lane_shift),
                    false => integer_opcode(op, lane_shift),
                };
                self.asm.vex256(opcode, vectors[to], vectors[a], vectors[b]);
            }
            Step::Shift { op, to, a, count } => {
                let extension = [Binary::Ushr, Binary::Shr, Binary::Shl]
                    .iter()
                    .zip([2, 4, 6])
                    .find(|it| *it.0 == op)
                    .map_or(0, |it| it.1);
                self.asm.vex256(0x66_000f70 + lane_shift, Reg(extension), vectors[to], vectors[a]);
                self.asm.bytes(&[count]);
            }
            Step::Unary { op, to, a } => {
                let opcode = match op {
                    Unary::Sqrt => float_opcode(0x51, lane_shift),
                    Unary::Abs => 0x66_0f381e,
                    _ => 0x0f5b,
                };
                self.asm.vex256(opcode, vectors[to], UNUSED, vectors[a]);
            }
        }
    }

    /// Leaves the join of all lanes in the lowest.
    fn join_lanes(&mut self, sum: Reg, op: Binary, lane_shift: u32) -> Reg {
        // `vextracti128`, and then `vpshufd` to swap halves and quarters.
        let swaps = [
            (0x66_0f3a39, sum, FLOAT_SCRATCH, 1),
            (0x66_000f70, FLOAT_SCRATCH, sum, 0x4e),
            (0x66_000f70, FLOAT_SCRATCH, sum, 0xb1),
        ];
        for (opcode, reg, rm, pattern) in swaps.into_iter().take(5 - lane_shift as usize) {
            self.asm.vex256(opcode, reg, UNUSED, rm);
            self.asm.bytes(&[pattern]);
            self.asm.vex256(integer_opcode(op, lane_shift), sum, sum, FLOAT_SCRATCH);
        }
        sum
    }
}
