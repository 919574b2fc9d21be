//! Register allocation within a block.
//!
//! Registers are given out as code is emitted. When none is free, the value whose next use is furthest away leaves. A
//! value has one frame slot for life, written when it first has to leave its register on this path; constants are made
//! again instead. Every copy of a reference is reported at a safepoint, so none goes stale.

use super::Emitter;
use super::asm::{BASE, Imm, Mem, RSP, Reg, Rm, SCRATCH};
use super::lanes::{LOAD, STORE};
use crate::ir::{Op, Symbol, Type, Value};

/// All but `rbx`, `rsp`, `r14` and `r15`.
pub const GENERAL: u32 = 0x3fe7;
/// All but `xmm15`.
pub const FLOATS: u32 = 0x7fff << 16;

pub fn class_of(ty: Type) -> u32 {
    if ty.is_float() || ty == Type::Vector { FLOATS } else { GENERAL }
}

pub fn each(mut mask: u32) -> impl Iterator<Item = Reg> {
    std::iter::from_fn(move || {
        let reg = (mask != 0).then(|| Reg(mask.trailing_zeros() as u8))?;
        mask &= mask - 1;
        Some(reg)
    })
}

/// Where the live values are at one point.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// Meaningful where `used` has a bit.
    values: [Value; 32],
    pub used: u32,
    /// The values whose slots are up to date, sorted.
    pub spilled: Vec<Value>,
}

impl Places {
    #[inline]
    pub fn register(&self, value: Value) -> Option<Reg> {
        each(self.used).find(|&reg| self.value(reg) == value)
    }

    #[inline]
    pub fn value(&self, reg: Reg) -> Value {
        self.values[usize::from(reg.0)]
    }

    pub fn bind(&mut self, reg: Reg, value: Value) {
        self.values[usize::from(reg.0)] = value;
        self.used |= reg.bit();
    }

    pub fn is_spilled(&self, value: Value) -> bool {
        self.spilled.binary_search(&value).is_ok()
    }

    /// Returns whether that is news.
    pub fn note_spilled(&mut self, value: Value) -> bool {
        self.spilled.binary_search(&value).map_err(|index| self.spilled.insert(index, value)).is_err()
    }
}

/// The frame: the VM's word, the outgoing arguments, and then the values' slots.
pub struct Slots {
    reserved: u32,
    /// For each slot, positions that enclose the lives of its values; and how many slots they take, which is 0 for the further ones.
    hulls: Vec<(u32, u32, u32)>,
    /// Each value's slot, or 0.
    of: Vec<u32>,
}

impl Slots {
    pub fn new(values: usize, outgoing: usize) -> Self {
        Self { reserved: 1 + outgoing as u32, hulls: Vec::new(), of: vec![0; values] }
    }

    pub fn existing(&self, value: Value) -> u32 {
        self.of[value.index()]
    }

    pub fn holds_vectors(&self, slot: u32) -> bool {
        slot.checked_sub(self.reserved).is_some_and(|index| self.hulls[index as usize].2 > 1)
    }

    pub fn frame_size(&self) -> u32 {
        8 * (self.reserved + self.hulls.len() as u32)
    }
}

pub fn slot_address(slot: u32) -> Mem {
    RSP.at(8 * slot as i32)
}

impl Emitter<'_> {
    pub(super) fn slot(&mut self, value: Value) -> u32 {
        let Slots { reserved, hulls, of } = &mut self.slots;
        if of[value.index()] == 0 {
            let (start, end) = self.live.intervals[value.index()];
            let width = if self.graph[value].ty == Type::Vector { self.graph.vector_bytes / 8 } else { 1 };
            let index = hulls
                .iter()
                .position(|hull| hull.2 == width && (hull.1 < start || end < hull.0))
                .unwrap_or(hulls.len());
            match hulls.get_mut(index) {
                Some(hull) => *hull = (hull.0.min(start), hull.1.max(end), width),
                None => hulls.extend((0..width).map(|part| (start, end, if part == 0 { width } else { 0 }))),
            }
            of[value.index()] = *reserved + index as u32;
        }
        of[value.index()]
    }

    /// Frees the registers of values that are not needed at or after `position`.
    pub(super) fn release(&mut self, position: u32) {
        for reg in each(self.places.used) {
            if !self.live.is_needed(self.places.value(reg), position) {
                self.places.used &= !reg.bit();
            }
        }
    }

    /// Frees a register, keeping its value in the frame.
    fn evict(&mut self, reg: Reg) {
        let value = self.places.value(reg);
        if !self.graph[value].op.floats() && self.places.note_spilled(value) {
            let slot = self.slot(value);
            self.spill(slot, reg);
        }
        self.places.used &= !reg.bit();
        self.last_trap = None;
    }

    pub(super) fn spill(&mut self, slot: u32, reg: Reg) {
        match self.slots.holds_vectors(slot) {
            true => self.asm.move_vector(STORE, self.graph.vector_bytes, reg, slot_address(slot)),
            false => self.asm.store(true, slot_address(slot), reg),
        }
    }

    /// Leaves the vector registers alone.
    pub(super) fn copy_slot(&mut self, to: u32, from: u32) {
        for word in 0..if self.slots.holds_vectors(to) { self.graph.vector_bytes / 8 } else { 1 } {
            self.asm.mov(true, SCRATCH, slot_address(from + word));
            self.asm.store(true, slot_address(to + word), SCRATCH);
        }
    }

    pub(super) fn reload(&mut self, wide: bool, reg: Reg, slot: u32) {
        match self.slots.holds_vectors(slot) {
            true => self.asm.move_vector(LOAD, self.graph.vector_bytes, reg, slot_address(slot)),
            false => self.asm.mov(wide, reg, slot_address(slot)),
        }
    }

    /// Before a call: moves what outlives the arguments out of the registers in `mask`. Returns the places as they were.
    pub(super) fn vacate(&mut self, mask: u32) -> Places {
        self.places.spilled.retain(|&value| self.live.is_needed(value, self.position));
        let before = self.places.clone();
        self.release(self.position + 1);
        each(self.places.used & mask).for_each(|reg| self.evict(reg));
        before
    }

    /// A register of `class` for the current node alone, unless the node's result is bound to it.
    pub(super) fn temporary(&mut self, class: u32) -> Reg {
        let free = class & !self.places.used & !self.pinned;
        // `rax` and the argument registers come last: they are the ones that some node will insist on.
        let reg = each(free & 0x3020).chain(each(free)).next().unwrap_or_else(|| {
            let distance = |&reg: &Reg| {
                let value = self.places.value(reg);
                let is_free = self.graph[value].op.floats() || self.places.is_spilled(value);
                u64::from(self.live.next_use(value, self.block, self.position)) << u32::from(is_free)
            };
            let victim = each(class & !self.pinned).max_by_key(distance).expect("no node needs every register");
            self.evict(victim);
            victim
        });
        self.pinned |= reg.bit();
        reg
    }

    /// Takes one particular register for the current node. Call this before choosing any other.
    pub(super) fn claim(&mut self, regs: u32) {
        self.pinned |= regs;
        for reg in each(regs & self.places.used) {
            match each(GENERAL & !self.places.used & !self.pinned).next() {
                Some(other) => {
                    self.asm.mov(true, other, reg);
                    self.places.bind(other, self.places.value(reg));
                    self.places.used &= !reg.bit();
                    self.last_trap = None;
                }
                None => self.evict(reg),
            }
        }
    }

    /// A register for the result that holds no argument.
    pub(super) fn fresh(&mut self, result: Value) -> Reg {
        match self.wanted[result.index()].filter(|reg| (self.places.used | self.pinned) & reg.bit() == 0) {
            Some(reg) => {
                self.pinned |= reg.bit();
                reg
            }
            None => self.temporary(class_of(self.graph[result].ty)),
        }
    }

    /// A register for the result of a node that has read all its arguments by the time it writes.
    pub(super) fn result(&mut self, result: Value) -> Reg {
        let class = class_of(self.graph[result].ty);
        let dying = each(self.pinned & self.places.used & class).filter(|&reg| self.dies_here(self.places.value(reg)));
        let dying = dying.fold(0, |mask, reg| mask | reg.bit());
        match self.wanted[result.index()] {
            Some(reg) if dying & reg.bit() != 0 => reg,
            Some(reg) if (self.places.used | self.pinned) & reg.bit() == 0 => self.fresh(result),
            _ => each(dying).next().unwrap_or_else(|| self.fresh(result)),
        }
    }

    pub(super) fn dies_here(&self, value: Value) -> bool {
        !self.live.is_needed(value, self.position + 1)
    }

    /// A register for the result that starts out holding `value`.
    pub(super) fn overwriting(&mut self, result: Value, value: Value) -> Reg {
        let held = self.places.register(value);
        self.pinned |= held.map_or(0, Reg::bit);
        held.filter(|_| self.dies_here(value)).unwrap_or_else(|| {
            let reg = self.fresh(result);
            self.copy_to(reg, value);
            reg
        })
    }

    /// The register that holds `value`. It stays there for the rest of the node.
    pub(super) fn register(&mut self, value: Value) -> Reg {
        let reg = self.places.register(value).unwrap_or_else(|| {
            let reg = self.temporary(class_of(self.graph[value].ty));
            self.copy_to(reg, value);
            self.places.bind(reg, value);
            reg
        });
        self.pinned |= reg.bit();
        reg
    }

    /// `value` in a register or in memory, whichever costs less.
    pub(super) fn operand(&mut self, value: Value) -> Rm {
        match (self.graph[value].op, self.places.register(value)) {
            (Op::Load(access), _) if self.lowered.fused[value.index()] => {
                self.faulting = Some(value);
                self.address(access, self.graph.args(value)).into()
            }
            (Op::Const(bits), None) if self.graph[value].ty.is_float() => self.literal(bits),
            (Op::Object(object), None) => BASE.at(0).plus(Symbol::Object(object)).into(),
            (op, None) if !op.floats() => slot_address(self.slot(value)).into(),
            _ => self.register(value).into(),
        }
    }

    pub(super) fn immediate(&self, value: Value) -> Option<Imm> {
        match self.graph[value].op {
            Op::Const(bits) if self.graph[value].ty == Type::Float => Some(Imm::Int(bits as i32)),
            Op::Const(bits) => bits.try_into().ok().map(Imm::Int),
            Op::Symbol(symbol) => Some(Imm::Symbol(symbol)),
            _ => None,
        }
    }

    /// Eight bytes of data.
    pub(super) fn literal(&mut self, bits: i64) -> Rm {
        *self.literals.entry(bits).or_insert_with(|| self.asm.data(bits.to_le_bytes()))
    }

    /// Puts a copy of `value` in `reg`, without recording it. It may change the flags.
    pub(super) fn copy_to(&mut self, reg: Reg, value: Value) {
        let wide = self.graph[value].ty.is_wide();
        match self.places.register(value) {
            Some(from) => self.asm.mov(wide, reg, from),
            None if self.graph[value].op.floats() => self.materialise(reg, value),
            None => {
                debug_assert!(self.places.is_spilled(value), "v{} is nowhere", value.0);
                let slot = self.slot(value);
                self.reload(wide, reg, slot);
            }
        }
    }

    /// Registers hold 32-bit values with the upper half zero, so that they can index memory.
    pub(super) fn materialise(&mut self, reg: Reg, constant: Value) {
        let wide = self.graph[constant].ty.is_wide();
        match self.graph[constant].op {
            Op::Const(bits) if reg.is_float() && bits != 0 => {
                let literal = self.literal(bits);
                self.asm.mov(wide, reg, literal);
            }
            Op::Const(bits) => self.asm.mov_bits(reg, if wide { bits } else { (bits as u32).into() }),
            Op::Object(object) => self.asm.mov(false, reg, BASE.at(0).plus(Symbol::Object(object))),
            Op::Symbol(symbol) => self.asm.store_imm(true, reg, Imm::Symbol(symbol)),
            op => unreachable!("{op} is not a constant"),
        }
    }
}
