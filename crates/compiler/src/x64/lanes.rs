//! The Vector API's operations, in AVX2 or AVX-512, and the registers that hold their values.
//!
//! A mask goes through `k1` where there is one, and otherwise through a vector with all bits set in its lanes.

use dewar_layout::object::array_base;

use super::Emitter;
use super::asm::{FLOAT_SCRATCH, Masking, Mem, Opcode, Reg, Rm, SCRATCH};
use super::registers::{FLOATS, each, slot_address};
use crate::Machine;
use crate::ir::lanes::{Lanewise, Species};
use crate::ir::{Access, Binary, Kind, Test, Type, Value};

/// For the second source of instructions that have none.
pub const UNUSED: Reg = Reg(0);
const K1: Reg = Reg(1);

pub const PSHUFB: Opcode = 0x66_0f3800;
pub const LOAD: Opcode = 0xf3_000f6f;
pub const STORE: Opcode = 0xf3_000f7f;

/// Marks an opcode that only AVX-512 has.
const E: u32 = 1 << 16;

/// For lanes of 1, 2, 4 and 8 bytes, what follows `66 0f`; or 0.
fn integer_opcodes(op: Lanewise) -> [u32; 4] {
    use {Binary::*, Lanewise as L};
    match op {
        L::Binary(Add) => [0xfc, 0xfd, 0xfe, 0xd4],
        L::Binary(Sub) => [0xf8, 0xf9, 0xfa, 0xfb],
        L::Binary(Mul) => [0, 0xd5, 0x3840, E | 0x3840],
        L::Binary(And) => [0xdb; 4],
        L::Binary(Or) => [0xeb; 4],
        L::Binary(Xor) => [0xef; 4],
        L::Binary(Min) => [0x3838, 0xea, 0x3839, E | 0x3839],
        L::Binary(Max) => [0x383c, 0xee, 0x383d, E | 0x383d],
        L::Binary(Shl) => [0, E | 0x3812, 0x3847, 0x3847],
        L::Binary(Shr) => [0, E | 0x3811, 0x3846, E | 0x3846],
        L::Binary(Ushr) => [0, E | 0x3810, 0x3845, 0x3845],
        L::Binary(RotateLeft) => [0, 0, E | 0x3815, E | 0x3815],
        L::Unsigned(Min) => [0xda, 0x383a, 0x383b, E | 0x383b],
        L::Unsigned(Max) => [0xde, 0x383e, 0x383f, E | 0x383f],
        L::Unsigned(Add) => [0xdc, 0xdd, 0, 0],
        L::Unsigned(Sub) => [0xd8, 0xd9, 0, 0],
        L::Saturating(Add) => [0xec, 0xed, 0, 0],
        L::Saturating(Sub) => [0xe8, 0xe9, 0, 0],
        L::ShiftAll(Shl) => [0, 0xf1, 0xf2, 0xf3],
        L::ShiftAll(Shr) => [0, 0xe1, 0xe2, E | 0xe2],
        L::ShiftAll(Ushr) => [0, 0xd1, 0xd2, 0xd3],
        L::Abs => [0x381c, 0x381d, 0x381e, E | 0x381f],
        L::BitCount => [E | 0x3854, E | 0x3854, E | 0x3855, E | 0x3855],
        L::LeadingZeros => [0, 0, E | 0x3844, E | 0x3844],
        L::Broadcast => [0x3878, 0x3879, 0x3858, 0x3859],
        L::Compare(Test::Eq) => [0x74, 0x75, 0x76, 0x3829],
        // "Greater", so the operands are swapped.
        L::Compare(Test::Lt) => [0x64, 0x65, 0x66, 0x3837],
        L::Blend => [0x3866, 0x3866, 0x3864, 0x3864],
        L::Permute => [E | 0x388d, E | 0x388d, 0x3836, E | 0x3836],
        L::Compress => [E | 0x3863, E | 0x3863, E | 0x388b, E | 0x388b],
        L::Expand => [E | 0x3862, E | 0x3862, E | 0x3889, E | 0x3889],
        _ => [0; 4],
    }
}

/// `vpmovsx`, `vpmovzx` and the narrowing `vpmov` number their pairs of sizes alike.
pub fn resizing(first: Opcode, narrow_shift: u32, wide_shift: u32) -> Opcode {
    first + [0, 2, 3][narrow_shift as usize] + wide_shift - 1
}

pub fn opcode(op: Lanewise, Species { kind, lanes }: Species, has_avx512: bool) -> Option<Opcode> {
    use Kind::{F32, F64, I32, I64};
    let packed = |last: u8| Some(if kind == F64 { 0x66_000f00 } else { 0x0f00 } | u32::from(last));
    match (op, kind) {
        (Lanewise::Iota | Lanewise::Payload | Lanewise::First, _) => Some(LOAD),
        (Lanewise::Skip(bytes), _) => Some([0x66_000f73, 0x66_0f3a39, 0x66_0f3a3b][usize::from(bytes / 16)]),
        (Lanewise::Extend(from), _) => Some(resizing(0x66_0f3830, from.shift(), kind.shift())),
        (Lanewise::Convert(from), _) => match (from, kind) {
            (I32, F32) => Some(0x0f5b),
            (I32, F64) => Some(0xf3_000fe6),
            (I64, F32) => has_avx512.then_some(0x0f5b),
            (I64, F64) => has_avx512.then_some(0xf3_000fe6),
            (F32, F64) => Some(0x0f5a),
            (F64, F32) => Some(0x66_000f5a),
            (F32, I32) => Some(0xf3_000f5b),
            (F64, I32) => Some(0x66_000fe6),
            (F32 | F64, _) => has_avx512.then_some(0x66_000f7a),
            _ if from.shift() < kind.shift() => Some(resizing(0x66_0f3820, from.shift(), kind.shift())),
            _ => has_avx512.then(|| resizing(0xf3_0f3830, kind.shift(), from.shift())),
        },
        (Lanewise::Binary(Binary::Min), F32 | F64) => packed(0x5d),
        (Lanewise::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div)), F32 | F64) => {
            packed(super::arithmetic::float_operation(op))
        }
        (Lanewise::Sqrt, F32 | F64) => packed(0x51),
        (Lanewise::Compare(_), F32 | F64) => packed(0xc2),
        (Lanewise::Fma, F32 | F64) => Some(0x66_0f38b8),
        (_, F32 | F64) => None,
        (Lanewise::Permute, Kind::I8) if lanes <= 16 => Some(PSHUFB),
        _ => {
            let entry = integer_opcodes(op)[kind.shift() as usize];
            let escape = if entry & 0xff00 == 0 { 0x66_000f00 } else { 0x66_0f0000 };
            (entry != 0 && (entry & E == 0 || has_avx512)).then_some(escape | entry & !E)
        }
    }
}

pub fn has_lanewise(op: Lanewise, species: Species, machine: Machine) -> bool {
    species.bytes() <= machine.vector_bytes() && opcode(op, species, machine.avx512).is_some()
}

/// Whether a load or store can take a mask, or also a vector of indices.
pub fn has_masked_access(species: Species, is_indexed: bool, machine: Machine) -> bool {
    if species.kind.shift() >= 2 { machine.avx512 || !is_indexed } else { machine.avx512 && !is_indexed }
}

impl Emitter<'_> {
    fn packed(&mut self, opcode: Opcode, species: Species, reg: Reg, second: Reg, rm: impl Into<Rm>) {
        self.masked(opcode, species, Masking::None, reg, second, rm);
    }

    /// EVEX tells lanes of 2 bytes from 1, and of 8 from 4, by the bit with which VEX tells only the latter.
    fn masked(&mut self, opcode: Opcode, species: Species, masking: Masking, reg: Reg, second: Reg, rm: impl Into<Rm>) {
        match self.machine.avx512 {
            true => self.asm.evex(opcode, species.kind.shift() % 2 == 1, species.bytes(), masking, [reg, second], rm),
            false => self.asm.vex_sized(opcode, species.kind.shift() == 3, species.bytes(), [reg, second], rm),
        }
    }

    fn broadcast(&mut self, species: Species, to: Reg, from: Reg) {
        self.asm.mov(true, to, from);
        let opcode = opcode(Lanewise::Broadcast, species, true).expect("integers");
        // Here the bit for wide lanes is only for those of 8 bytes, and only in EVEX.
        self.packed(
            opcode,
            if self.machine.avx512 && species.kind == Kind::I64 { species } else { species.split(0) },
            to,
            UNUSED,
            to,
        );
    }

    /// A vector in the data section.
    fn pattern(&mut self, species: Species, lane: impl Fn(i64) -> i64) -> Rm {
        let (shift, bytes) = (species.kind.shift(), species.bytes().max(16));
        self.asm
            .data((0..bytes >> shift).flat_map(|index| lane(index.into()).to_le_bytes().into_iter().take(1 << shift)))
    }

    /// Puts a mask in `k1`, or in the scratch vector.
    fn take_mask(&mut self, species: Species, mask: Value) {
        let (mask, species, to) = (self.register(mask), species.integral(), FLOAT_SCRATCH);
        if self.machine.avx512 {
            return self.asm.vex(0xf2_000f92, true, K1, UNUSED, mask);
        }
        if species.kind == Kind::I8 {
            self.broadcast(species.split(2), to, mask);
            let sources = self.pattern(species, |lane| lane / 8);
            self.packed(PSHUFB, species, to, to, sources);
        } else {
            self.broadcast(species, to, mask);
        }
        let bits = self.pattern(species, |lane| 1 << (lane % species.lane_bits()));
        for op in [Lanewise::Binary(Binary::And), Lanewise::Compare(Test::Eq)] {
            self.packed(opcode(op, species, false).expect("integers"), species, to, to, bits);
        }
    }

    fn compare_lanes(&mut self, opcode: Opcode, test: Test, species: Species, to: Reg, [a, b]: [Reg; 2]) {
        let found = if self.machine.avx512 { K1 } else { FLOAT_SCRATCH };
        if species.is_float() {
            self.packed(opcode, species, found, a, b);
            self.asm.bytes(&[u8::from(test == Test::Lt) + 2 * u8::from(test == Test::Le)]);
        } else {
            self.packed(opcode, species, found, b, a);
        }
        if self.machine.avx512 {
            return self.asm.vex(0xf2_000f93, true, to, UNUSED, K1);
        }
        let signs = [0x66_000fd7, 0x66_000fd7, 0x0f50, 0x66_000f50][species.kind.shift() as usize];
        self.packed(signs, species.split(0), to, UNUSED, found);
        if species.kind == Kind::I16 {
            // `pext`.
            self.asm.mov_bits(SCRATCH, 0x5555_5555);
            self.asm.vex(0xf3_0f38f5, false, to, to, SCRATCH);
        }
    }

    pub(super) fn lanewise(&mut self, node: Value, op: Lanewise, species: Species, args: &[Value]) -> Reg {
        use Lanewise::*;
        let opcode = opcode(op, species, self.machine.avx512).expect("the builder asked");
        let regs: smallvec::SmallVec<[Reg; 3]> = args.iter().map(|&arg| self.register(arg)).collect();
        if let (Blend | Compress | Expand, Some(&mask)) = (op, args.last()) {
            self.take_mask(species, mask);
        }
        let to = if op == Fma { self.overwriting(node, args[2]) } else { self.result(node) };
        match (op, &regs[..]) {
            (Broadcast, _) if self.graph.bits(args[0]) == Some(0) => self.asm.mov_bits(to, 0),
            (Broadcast, &[bits]) => self.broadcast(species, to, bits),
            (Iota, _) => {
                let numbers = self.pattern(species, |lane| lane);
                self.asm.move_vector(LOAD, species.bytes().max(16), to, numbers);
            }
            (Payload, &[array]) => {
                let start = self.in_object(array, array_base(species.kind.shift()) as i32);
                self.asm.move_vector(LOAD, species.bytes(), to, start);
            }
            (First, &[a]) => self.asm.mov(self.graph[node].ty.is_wide(), to, a),
            (Skip(bytes), &[a]) => {
                if bytes < 16 {
                    self.packed(opcode, species, Reg(3), to, a)
                } else {
                    self.packed(opcode, species, a, UNUSED, to)
                }
                self.asm.bytes(&[if bytes < 16 { bytes } else { 1 }]);
            }
            (Convert(from) | Extend(from), &[a]) => {
                let (source, bytes) = (species.of(from), species.bytes().max(species.of(from).bytes()));
                let are_integers = !species.is_float() && !source.is_float();
                let (reg, rm) = if are_integers && from.shift() > species.kind.shift() { (a, to) } else { (to, a) };
                let shift = if from.shift() == 3 && !are_integers { 3 } else { 2 };
                self.packed(opcode, Species { kind: Kind::I8, lanes: bytes as u8 }.split(shift), reg, UNUSED, rm);
            }
            (Compare(test), &[a, b]) => self.compare_lanes(opcode, test, species, to, [a, b]),
            (Blend, &[a, b, _]) if self.machine.avx512 => self.masked(opcode, species, Masking::Merge, to, a, b),
            (Blend, &[a, b, _]) => {
                // `vpblendvb`.
                self.packed(0x66_0f3a4c, species.split(0), to, a, b);
                self.asm.bytes(&[FLOAT_SCRATCH.0 << 4]);
            }
            (Compress, &[a, _]) => self.masked(opcode, species, Masking::Zero, a, UNUSED, to),
            (Expand, &[a, _]) => self.masked(opcode, species, Masking::Zero, to, UNUSED, a),
            (Permute, &[a, numbers]) if species.kind != Kind::I8 || species.lanes > 16 => {
                // Not all of these have a form for 16 bytes.
                let lanes = species.lanes.max(32 >> species.kind.shift());
                self.packed(opcode, Species { lanes, ..species }, to, numbers, a);
            }
            (_, &[a]) => self.packed(opcode, species, to, UNUSED, a),
            (_, regs) => self.packed(opcode, species, to, regs[0], regs[1]),
        }
        to
    }

    /// `direction` is [`LOAD`] or [`STORE`]. `rest` is the mask and the indices, if there are any.
    fn access_lanes(&mut self, direction: Opcode, species: Species, reg: Reg, at: Mem, rest: &[Value]) {
        let (is_load, shift) = (direction == LOAD, species.kind.shift());
        rest.first().inspect(|&&mask| self.take_mask(species, mask));
        match *rest {
            [] => self.asm.move_vector(direction, species.bytes(), reg, at),
            [_] if self.machine.avx512 => {
                let opcode = if shift < 2 { direction - 0x01_000000 } else { direction };
                self.masked(opcode, species, if is_load { Masking::Zero } else { Masking::Merge }, reg, UNUSED, at);
            }
            [_] => self.packed(if is_load { 0x66_0f388c } else { 0x66_0f388e }, species, reg, FLOAT_SCRATCH, at),
            [.., indices] => {
                let each = SCRATCH.at(0).indexed(self.register(indices), shift);
                self.asm.lea(true, SCRATCH, at);
                if is_load {
                    self.asm.mov_bits(reg, 0);
                }
                self.masked(
                    if is_load { 0x66_0f3890 } else { 0x66_0f38a0 },
                    species,
                    Masking::Merge,
                    reg,
                    UNUSED,
                    each,
                );
            }
        }
    }

    pub(super) fn load_lanes(&mut self, node: Value, access: Access, lanes: u8, args: &[Value]) -> Reg {
        let rest = &args[access.place.arity()..];
        rest.iter().for_each(|&arg| _ = self.register(arg));
        let (at, to) = (self.address(access, args), self.fresh(node));
        self.access_lanes(LOAD, Species { kind: access.kind, lanes }, to, at, rest);
        to
    }

    pub(super) fn store_lanes(&mut self, access: Access, lanes: u8, args: &[Value]) {
        let regs: Vec<_> = args[access.place.arity()..].iter().map(|&arg| self.register(arg)).collect();
        let at = self.address(access, args);
        self.access_lanes(STORE, Species { kind: access.kind, lanes }, regs[0], at, &args[access.place.arity() + 1..]);
    }

    /// The runtime keeps only a scalar of each register, and finds vectors only in the frame. This moves them there with
    /// [`STORE`] and back with [`LOAD`], and leaves the places as they are.
    pub(super) fn move_vectors(&mut self, direction: Opcode) {
        for reg in each(self.places.used & FLOATS) {
            let value = self.places.value(reg);
            if self.graph[value].ty == Type::Vector && (direction == LOAD || !self.places.is_spilled(value)) {
                let slot = slot_address(self.slot(value));
                self.asm.move_vector(direction, self.graph.vector_bytes, reg, slot);
            }
        }
    }

    /// Before other code runs, which may use SSE and would then wait on the registers' upper halves.
    pub(super) fn end_vectors(&mut self) {
        if self.graph.vector_bytes != 0 {
            self.asm.zero_upper_halves();
        }
    }
}
