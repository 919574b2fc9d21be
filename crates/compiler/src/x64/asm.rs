//! An encoder for the x86-64 instructions that the compiler uses, with labels, sections and relocations.
//!
//! A block's closing jumps are held back until the next label is bound. That is all it takes to fall through, to invert
//! a branch, and to skip blocks that only jump.

use crate::Relocation;
use crate::ir::Symbol;

/// General registers by hardware number, then vector registers from 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u8);

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
/// Never allocated: it holds the callee, and serves within the code for one node.
pub const SCRATCH: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const BASE: Reg = Reg(14);
pub const THREAD: Reg = Reg(15);
pub const FLOAT_SCRATCH: Reg = Reg(31);

impl Reg {
    pub fn is_float(self) -> bool {
        self.0 >= 16
    }

    pub fn bit(self) -> u32 {
        1 << self.0
    }

    /// The memory at this register plus `offset`.
    pub fn at(self, offset: i32) -> Mem {
        Mem { base: self, index: None, offset, symbol: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Mem {
    base: Reg,
    /// With the logarithm of its scale.
    index: Option<(Reg, u8)>,
    offset: i32,
    symbol: Option<Symbol>,
}

impl Mem {
    pub fn indexed(self, index: Reg, shift: u32) -> Self {
        Self { index: Some((index, shift as u8)), ..self }
    }

    /// Adds the symbol's `MetaOffset`.
    pub fn plus(self, symbol: Symbol) -> Self {
        Self { symbol: Some(symbol), ..self }
    }
}

/// What the r/m field of an instruction names.
#[derive(Clone, Copy, Debug)]
pub enum Rm {
    Reg(Reg),
    Mem(Mem),
    /// Relative to the instruction's end, so only for instructions without an immediate.
    Label(Label),
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

impl From<Mem> for Rm {
    fn from(mem: Mem) -> Self {
        Self::Mem(mem)
    }
}

/// A sign-extended immediate.
#[derive(Clone, Copy, Debug)]
pub enum Imm {
    Int(i32),
    Symbol(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

/// A condition code, by its hardware number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(u8);

impl Cc {
    pub const OVERFLOW: Self = Self(0);
    pub const BELOW: Self = Self(2);
    pub const EQUAL: Self = Self(4);
    pub const ABOVE: Self = Self(7);
    pub const SIGN: Self = Self(8);
    pub const PARITY: Self = Self(10);
    pub const LESS: Self = Self(12);
    pub const GREATER: Self = Self(15);
}

impl std::ops::Not for Cc {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

/// The parts of the code, in their final order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Main,
    /// Slow paths.
    Cold,
    Data,
}

/// A place in a section: the section's number is in the top two bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point(u32);

#[derive(Clone, Copy)]
enum Binding {
    Unbound,
    At(Point),
    Alias(Label),
}

/// An opcode of up to three bytes, with its mandatory prefix (or 0) in the top byte.
pub type Opcode = u32;

/// What an EVEX instruction does to the lanes that `k1` leaves out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Masking {
    /// It ignores `k1`.
    None = 0,
    Merge = 1,
    Zero = 0x81,
}

pub struct Assembler {
    /// If this is not 0, registers hold vectors of so many bytes from one node to the next. A copy then takes as many, and scalar
    /// instructions have their VEX form, as some processors stall where the two forms meet.
    vector_bytes: u32,
    /// The current section's bytes. Its place in `sections` is empty meanwhile.
    code: Vec<u8>,
    section: Section,
    sections: [Vec<u8>; 3],
    labels: Vec<Binding>,
    /// A 32-bit field that takes the distance to a label: from the field's end, or from another label.
    fixups: Vec<(Point, Label, Option<Label>)>,
    relocations: Vec<(Point, Symbol)>,
    closing: Option<(Option<(Cc, Label)>, Label)>,
}

impl Assembler {
    pub fn new(size: usize, vector_bytes: u32) -> Self {
        Self {
            vector_bytes,
            code: Vec::with_capacity(size),
            section: Section::Main,
            sections: [Vec::new(), Vec::with_capacity(size / 2), Vec::new()],
            labels: Vec::with_capacity(size / 16),
            fixups: Vec::with_capacity(size / 16),
            relocations: Vec::with_capacity(size / 16),
            closing: None,
        }
    }

    /// Returns the section that was current.
    pub fn switch(&mut self, to: Section) -> Section {
        std::mem::swap(&mut self.code, &mut self.sections[self.section as usize]);
        std::mem::swap(&mut self.code, &mut self.sections[to as usize]);
        std::mem::replace(&mut self.section, to)
    }

    pub fn here(&self) -> Point {
        Point((self.section as u32) << 30 | self.code.len() as u32)
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code.extend_from_slice(bytes);
    }

    pub fn imm32(&mut self, imm: Imm) {
        match imm {
            Imm::Int(value) => self.bytes(&value.to_le_bytes()),
            Imm::Symbol(symbol) => self.relocated(0, symbol),
        }
    }

    fn relocated(&mut self, addend: i32, symbol: Symbol) {
        self.relocations.push((self.here(), symbol));
        self.bytes(&addend.to_le_bytes());
    }

    /// The distance from `from` (or from this field's end) to `label`.
    pub fn distance(&mut self, label: Label, from: Option<Label>) {
        self.fixups.push((self.here(), label, from));
        self.bytes(&[0; 4]);
    }

    /// Puts bytes in the data section.
    pub fn data(&mut self, bytes: impl IntoIterator<Item = u8>) -> Rm {
        let label = self.label();
        self.labels[label.0 as usize] =
            Binding::At(Point((Section::Data as u32) << 30 | self.sections[2].len() as u32));
        self.sections[Section::Data as usize].extend(bytes);
        Rm::Label(label)
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(Binding::Unbound);
        Label(self.labels.len() as u32 - 1)
    }

    fn resolve(&self, mut label: Label) -> Label {
        while let Binding::Alias(next) = self.labels[label.0 as usize] {
            label = next;
        }
        label
    }

    pub fn bind(&mut self, label: Label) {
        self.flush(Some(label));
        self.labels[label.0 as usize] = Binding::At(self.here());
    }

    /// Binds `label` at a multiple of 16.
    pub fn bind_aligned(&mut self, label: Label) {
        const NOPS: [&[u8]; 9] = [
            &[],
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        self.flush(Some(label));
        let padding = self.code.len().wrapping_neg() % 16;
        [padding.min(8), padding.saturating_sub(8)].into_iter().for_each(|length| self.bytes(NOPS[length]));
        self.bind(label);
    }

    /// Makes jumps to `label`, which is not bound, go to `target`.
    pub fn alias(&mut self, label: Label, target: Label) {
        self.labels[label.0 as usize] = Binding::Alias(self.resolve(target));
    }

    /// Ends a block: to the first label if its condition holds, otherwise to `otherwise`.
    pub fn close(&mut self, branch: Option<(Cc, Label)>, otherwise: Label) {
        self.closing = Some((branch, otherwise));
    }

    fn flush(&mut self, next: Option<Label>) {
        let Some((branch, otherwise)) = self.closing.take() else { return };
        match branch {
            Some((cc, target)) if Some(self.resolve(target)) == next => return self.jump_if(!cc, otherwise),
            Some((cc, target)) => self.jump_if(cc, target),
            None => {}
        }
        if Some(self.resolve(otherwise)) != next {
            self.jump(otherwise);
        }
    }

    fn jump_with(&mut self, short: u8, long: &[u8], label: Label) {
        match self.labels[self.resolve(label).0 as usize] {
            Binding::At(target) if self.here().0.wrapping_sub(target.0) <= 126 => {
                self.bytes(&[short, target.0.wrapping_sub(self.here().0 + 2) as u8]);
            }
            _ => {
                self.bytes(long);
                self.distance(label, None);
            }
        }
    }

    pub fn jump(&mut self, label: Label) {
        self.jump_with(0xeb, &[0xe9], label);
    }

    pub fn jump_if(&mut self, cc: Cc, label: Label) {
        self.jump_with(0x70 | cc.0, &[0x0f, 0x80 | cc.0], label);
    }

    /// Skips the few instructions of `body` if the condition holds.
    pub fn unless(&mut self, cc: Cc, body: impl FnOnce(&mut Self)) {
        self.bytes(&[0x70 | cc.0, 0]);
        let start = self.code.len();
        body(self);
        self.code[start - 1] = i8::try_from(self.code.len() - start).expect("a short body") as u8;
    }

    /// The REX prefix's low bits for `reg` and `rm`.
    fn extension(reg: u8, rm: Rm) -> u8 {
        let (index, base) = match rm {
            Rm::Reg(base) => (0, base.0),
            Rm::Mem(mem) => (mem.index.map_or(0, |index| index.0.0), mem.base.0),
            Rm::Label(_) => (0, 0),
        };
        (reg & 8) >> 1 | (index & 8) >> 2 | (base & 8) >> 3
    }

    fn operands(&mut self, reg: u8, rm: Rm) {
        self.scaled_operands(reg, rm, true);
    }

    /// EVEX scales a short offset by the size of the access, so there only a long one means what it says.
    #[inline]
    fn scaled_operands(&mut self, reg: u8, rm: Rm, has_short_offsets: bool) {
        let reg = (reg & 7) << 3;
        let mem = match rm {
            Rm::Reg(other) => return self.code.push(0xc0 | reg | other.0 & 7),
            Rm::Mem(mem) => mem,
            Rm::Label(label) => {
                self.code.push(reg | 5);
                return self.distance(label, None);
            }
        };
        let base = mem.base.0 & 7;
        let mode = match (mem.symbol, mem.offset) {
            (None, 0) if base != 5 => 0,
            (None, -128..=127) if has_short_offsets => 0x40,
            _ => 0x80,
        };
        match mem.index {
            Some((index, shift)) => self.bytes(&[mode | reg | 4, shift << 6 | (index.0 & 7) << 3 | base]),
            None if base == 4 => self.bytes(&[mode | reg | 4, 0x24]),
            None => self.code.push(mode | reg | base),
        }
        match (mode, mem.symbol) {
            (0, _) => {}
            (0x40, _) => self.code.push(mem.offset as u8),
            (_, Some(symbol)) => self.relocated(mem.offset, symbol),
            _ => self.imm32(Imm::Int(mem.offset)),
        }
    }

    fn encode(&mut self, opcode: Opcode, rex: u8, reg: u8, rm: Rm) {
        let [prefix, first, second, last] = opcode.to_be_bytes();
        let rex = rex | Self::extension(reg, rm);
        for byte in [prefix, if rex != 0 { rex | 0x40 } else { 0 }, first, second] {
            if byte != 0 {
                self.code.push(byte);
            }
        }
        self.code.push(last);
        self.operands(reg, rm);
    }

    /// An instruction with a register and an r/m operand.
    #[inline]
    pub fn op(&mut self, opcode: Opcode, wide: bool, reg: Reg, rm: impl Into<Rm>) {
        let rm = rm.into();
        if self.vector_bytes != 0 && (reg.is_float() || matches!(rm, Rm::Reg(other) if other.is_float())) {
            let reads_reg = !matches!(opcode as u8, 0x10 | 0x11 | 0x28 | 0x2c | 0x2e | 0x6e | 0x7e);
            return self.vex(opcode, wide, reg, if reads_reg { reg } else { Reg(0) }, rm);
        }
        self.encode(opcode, u8::from(wide) << 3, reg.0, rm);
    }

    /// An instruction whose register field extends the opcode.
    #[inline]
    pub fn group(&mut self, opcode: Opcode, extension: u8, wide: bool, rm: impl Into<Rm>) {
        self.op(opcode, wide, Reg(extension), rm);
    }

    /// An instruction on the low byte of a register.
    pub fn byte_op(&mut self, opcode: Opcode, reg: Reg, rm: impl Into<Rm>) {
        self.encode(opcode, 0x40, reg.0, rm.into());
    }

    /// The VEX form of a 128-bit or scalar instruction.
    pub fn vex(&mut self, opcode: Opcode, wide: bool, reg: Reg, second: Reg, rm: impl Into<Rm>) {
        self.vex_sized(opcode, wide, 16, [reg, second], rm);
    }

    /// For vectors of up to 32 bytes.
    pub fn vex_sized(&mut self, opcode: Opcode, wide: bool, bytes: u32, [reg, second]: [Reg; 2], rm: impl Into<Rm>) {
        let (rm, (prefix, map, last)) = (rm.into(), vex_fields(opcode));
        let sources = u8::from(wide) << 7 | (!second.0 & 15) << 3 | u8::from(bytes > 16) << 2 | prefix;
        self.bytes(&[0xc4, !Self::extension(reg.0, rm) << 5 | map, sources, last]);
        self.operands(reg.0, rm);
    }

    pub fn evex(
        &mut self,
        opcode: Opcode,
        wide: bool,
        bytes: u32,
        masking: Masking,
        [reg, second]: [Reg; 2],
        rm: impl Into<Rm>,
    ) {
        let (rm, (prefix, map, last)) = (rm.into(), vex_fields(opcode));
        let sources = u8::from(wide) << 7 | (!second.0 & 15) << 3 | 4 | prefix;
        let size = (bytes as u8 & 0x60) | 8 | masking as u8;
        self.bytes(&[0x62, !Self::extension(reg.0, rm) << 5 | 0x10 | map, sources, size, last]);
        self.scaled_operands(reg.0, rm, false);
    }

    /// `opcode` is that of `movdqu`, in either direction. It moves at least 4 bytes.
    pub fn move_vector(&mut self, opcode: Opcode, bytes: u32, reg: Reg, rm: impl Into<Rm>) {
        match bytes {
            ..=8 => self.vex(0x66_000f00 | ((opcode & 0xff) - 1), bytes == 8, reg, Reg(0), rm),
            9..=32 => self.vex_sized(opcode, false, bytes, [reg, Reg(0)], rm),
            _ => self.evex(opcode, false, bytes, Masking::None, [reg, Reg(0)], rm),
        }
    }

    /// `vzeroupper`.
    pub fn zero_upper_halves(&mut self) {
        self.bytes(&[0xc5, 0xf8, 0x77]);
    }

    /// Loads or copies a value, between any kinds of register.
    pub fn mov(&mut self, wide: bool, to: Reg, from: impl Into<Rm>) {
        match (to.is_float(), from.into()) {
            (_, Rm::Reg(from)) if from == to => {}
            (true, Rm::Reg(from)) if from.is_float() && self.vector_bytes != 0 => {
                self.move_vector(0x66_000f6f, self.vector_bytes, to, from)
            }
            (true, Rm::Reg(from)) if from.is_float() => self.op(0x0f28, false, to, from),
            (true, Rm::Reg(from)) => self.op(0x66_000f6e, wide, to, from),
            (true, from) => self.op(scalar(0x10, wide), false, to, from),
            (false, Rm::Reg(from)) if from.is_float() => self.op(0x66_000f7e, wide, from, to),
            (false, from) => self.op(0x8b, wide, to, from),
        }
    }

    pub fn store(&mut self, wide: bool, to: Mem, from: Reg) {
        if from.is_float() { self.op(scalar(0x11, wide), false, from, to) } else { self.op(0x89, wide, from, to) }
    }

    pub fn store_imm(&mut self, wide: bool, to: impl Into<Rm>, imm: Imm) {
        self.group(0xc7, 0, wide, to);
        self.imm32(imm);
    }

    /// Zero changes the flags.
    pub fn mov_bits(&mut self, to: Reg, bits: i64) {
        if bits == 0 {
            self.op(if to.is_float() { 0x0f57 } else { 0x33 }, false, to, to);
        } else if let Ok(unsigned) = u32::try_from(bits) {
            self.with_register(0xb8, false, to);
            self.imm32(Imm::Int(unsigned as i32));
        } else if let Ok(signed) = i32::try_from(bits) {
            self.store_imm(true, to, Imm::Int(signed));
        } else {
            self.with_register(0xb8, true, to);
            self.bytes(&bits.to_le_bytes());
        }
    }

    /// An instruction whose last opcode byte holds a register.
    pub fn with_register(&mut self, opcode: u16, wide: bool, reg: Reg) {
        let (rex, [escape, last]) = (u8::from(wide) << 3 | reg.0 >> 3, opcode.to_be_bytes());
        self.code.extend([if rex != 0 { rex | 0x40 } else { 0 }, escape].into_iter().filter(|&byte| byte != 0));
        self.code.push(last | reg.0 & 7);
    }

    pub fn lea(&mut self, wide: bool, to: Reg, address: impl Into<Rm>) {
        self.op(0x8d, wide, to, address);
    }

    /// Sign-extends 32 bits to 64.
    pub fn widen(&mut self, to: Reg, from: impl Into<Rm>) {
        self.op(0x63, true, to, from);
    }

    pub fn alu(&mut self, op: Alu, wide: bool, to: Reg, from: impl Into<Rm>) {
        self.op((op as u32) << 3 | 3, wide, to, from);
    }

    pub fn alu_imm(&mut self, op: Alu, wide: bool, to: impl Into<Rm>, imm: Imm) {
        if let Imm::Int(small @ -128..=127) = imm {
            self.group(0x83, op as u8, wide, to);
            self.code.push(small as u8);
        } else {
            self.group(0x81, op as u8, wide, to);
            self.imm32(imm);
        }
    }

    pub fn test(&mut self, wide: bool, reg: Reg) {
        self.op(0x85, wide, reg, reg);
    }

    pub fn shift_right(&mut self, wide: bool, reg: Reg, count: u32) {
        self.group(0xc1, 5, wide, reg);
        self.code.push(count as u8);
    }

    pub fn move_if(&mut self, cc: Cc, wide: bool, to: Reg, from: impl Into<Rm>) {
        self.op(0x0f40 | u32::from(cc.0), wide, to, from);
    }

    /// Sets `to` to 1 or 0, and keeps the flags.
    pub fn set_if(&mut self, cc: Cc, to: Reg) {
        self.byte_op(0x0f90 | u32::from(cc.0), Reg(0), to);
        self.byte_op(0x0fb6, to, to);
    }

    pub fn lock(&mut self) {
        self.code.push(0xf0);
    }

    pub fn call(&mut self, target: Mem) {
        self.group(0xff, 2, false, target);
    }

    pub fn jump_to(&mut self, target: impl Into<Rm>) {
        self.group(0xff, 4, false, target);
    }

    /// Lays the sections out and fills the distances in.
    pub fn finish(mut self) -> Assembled {
        self.flush(None);
        self.sections[self.section as usize] = std::mem::take(&mut self.code);
        let [mut code, cold, data] = std::mem::take(&mut self.sections);
        let cold_start = code.len() as u32;
        code.extend(cold);
        let instructions = code.len();
        code.resize(instructions.next_multiple_of(8), 0xcc);
        let starts = [0, cold_start, code.len() as u32];
        code.extend(data);
        let mut done = Assembled { code, instructions, relocations: Vec::new(), starts, source: self };
        for (field, label, from) in std::mem::take(&mut done.source.fixups) {
            let from = from.map_or(done.offset(field) + 4, |from| done.label(from));
            done.add(field, done.label(label).wrapping_sub(from));
        }
        let relocations = done.source.relocations.iter();
        done.relocations = relocations.map(|&(at, symbol)| Relocation { offset: done.offset(at), symbol }).collect();
        done
    }
}

/// The numbers that VEX and EVEX give an opcode's prefix and escape bytes, and its last byte.
fn vex_fields(opcode: Opcode) -> (u8, u8, u8) {
    let [prefix, _, escape, last] = opcode.to_be_bytes();
    let prefix = [0, 0x66, 0xf3, 0xf2].iter().position(|&it| it == prefix).unwrap_or(0) as u8;
    (prefix, [0x0f, 0x38, 0x3a].iter().position(|&it| it == escape).unwrap_or(0) as u8 + 1, last)
}

/// A scalar SSE instruction on a `double` or a `float`.
pub fn scalar(opcode: u8, wide: bool) -> Opcode {
    (if wide { 0xf2_000f00 } else { 0xf3_000f00 }) | u32::from(opcode)
}

pub struct Assembled {
    pub code: Vec<u8>,
    /// Where the instructions end.
    pub instructions: usize,
    pub relocations: Vec<Relocation>,
    starts: [u32; 3],
    source: Assembler,
}

impl Assembled {
    pub fn offset(&self, point: Point) -> u32 {
        self.starts[point.0 as usize >> 30] + (point.0 & 0x3fff_ffff)
    }

    pub fn label(&self, label: Label) -> u32 {
        match self.source.labels[self.source.resolve(label).0 as usize] {
            Binding::At(point) => self.offset(point),
            _ => unreachable!("every label that is used is bound"),
        }
    }

    fn add(&mut self, field: Point, amount: u32) {
        self.add_at(self.offset(field) as usize, amount);
    }

    /// Adds to the 32-bit field that ends at `end`.
    pub fn add_before(&mut self, end: Point, amount: u32) {
        self.add_at(self.offset(end) as usize - 4, amount);
    }

    fn add_at(&mut self, offset: usize, amount: u32) {
        let field = self.code[offset..].first_chunk_mut().expect("fields lie within the code");
        *field = u32::from_le_bytes(*field).wrapping_add(amount).to_le_bytes();
    }
}
