//! Decodes instructions. An [`Instruction`] has a legal opcode and lies wholly within its code; nothing more is checked.

use crate::BasicType;
use crate::bytes::{u8_at, u16_at, u32_at};
use crate::op::{self, Flow};

#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub bci: u32,
    /// After `wide`, the opcode that it modifies.
    pub opcode: u8,
    pub wide: bool,
    /// The whole instruction.
    pub bytes: &'a [u8],
}

/// How an instruction uses a local variable. `iinc` reads and writes an `Int`; `ret` reads a `Reference`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalAccess {
    pub slot: u16,
    pub kind: BasicType,
    pub reads: bool,
    pub writes: bool,
}

impl<'a> Instruction<'a> {
    /// None if `bci` is past the end, or what lies there is illegal or cut short.
    #[inline]
    pub fn decode(code: &'a [u8], bci: u32) -> Option<Self> {
        let rest = code.get(bci as usize..)?;
        let first = *rest.first()?;
        let wide = first == op::WIDE;
        let length = match op::info(first)?.length {
            0 => variable_length(rest, bci)?,
            length => length.into(),
        };
        Some(Self { bci, opcode: if wide { rest[1] } else { first }, wide, bytes: rest.get(..length)? })
    }

    #[inline]
    pub fn info(&self) -> &'static op::Info {
        &op::TABLE[usize::from(self.opcode)]
    }

    #[inline]
    pub fn flow(&self) -> Flow {
        self.info().flow
    }

    /// The bci of the following instruction.
    #[inline]
    pub fn next(&self) -> u32 {
        self.bci + self.bytes.len() as u32
    }

    /// The constant-pool index, for the instructions that have one.
    #[inline]
    pub fn index(&self) -> u16 {
        if self.opcode == op::LDC { u8_at(self.bytes, 1).into() } else { u16_at(self.bytes, 1) }
    }

    /// What `iconst_<n>`, `bipush` or `sipush` pushes, or `iinc` adds; `newarray`'s type code; the dimensions of
    /// `multianewarray`; the count of `invokeinterface`. Otherwise 0.
    #[inline]
    pub fn immediate(&self) -> i32 {
        match self.opcode {
            op::ICONST_M1..=op::ICONST_5 => i32::from(self.opcode) - i32::from(op::ICONST_0),
            op::BIPUSH => (u8_at(self.bytes, 1) as i8).into(),
            op::SIPUSH => (u16_at(self.bytes, 1) as i16).into(),
            op::IINC if self.wide => (u16_at(self.bytes, 4) as i16).into(),
            op::IINC => (u8_at(self.bytes, 2) as i8).into(),
            op::NEWARRAY => u8_at(self.bytes, 1).into(),
            op::MULTIANEWARRAY | op::INVOKEINTERFACE => u8_at(self.bytes, 3).into(),
            _ => 0,
        }
    }

    /// For every form of the loads and stores, `iinc` and `ret`.
    #[inline]
    pub fn local(&self) -> Option<LocalAccess> {
        use BasicType::{Double, Float, Int, Long, Reference};
        let operand = || if self.wide { u16_at(self.bytes, 2) } else { u8_at(self.bytes, 1).into() };
        let implicit = |n: u8| (u16::from(n % 4), n / 4);
        let ((slot, kind), reads, writes) = match self.opcode {
            op::ILOAD..=op::ALOAD => ((operand(), self.opcode - op::ILOAD), true, false),
            op::ILOAD_0..=op::ALOAD_3 => (implicit(self.opcode - op::ILOAD_0), true, false),
            op::ISTORE..=op::ASTORE => ((operand(), self.opcode - op::ISTORE), false, true),
            op::ISTORE_0..=op::ASTORE_3 => (implicit(self.opcode - op::ISTORE_0), false, true),
            op::IINC => ((operand(), 0), true, true),
            op::RET => ((operand(), 4), true, false),
            _ => return None,
        };
        Some(LocalAccess { slot, kind: [Int, Long, Float, Double, Reference][usize::from(kind)], reads, writes })
    }

    /// Where a branch, `goto` or `jsr` leads. A target before the method's start wraps to one far beyond its end.
    #[inline]
    pub fn target(&self) -> u32 {
        let offset = if self.bytes.len() == 5 { u32_at(self.bytes, 1) } else { u16_at(self.bytes, 1) as i16 as u32 };
        self.bci.wrapping_add(offset)
    }

    /// The operands of `tableswitch` or `lookupswitch`.
    pub fn switch(&self) -> Option<Switch<'a>> {
        (self.flow() == Flow::Switch).then(|| {
            let operands = &self.bytes[switch_operands(self.bci)..];
            let low = (self.opcode == op::TABLESWITCH).then(|| u32_at(operands, 4) as i32);
            let default = self.bci.wrapping_add(u32_at(operands, 0));
            Switch { default, low, bci: self.bci, rows: &operands[if low.is_some() { 12 } else { 8 }..] }
        })
    }

    /// Whether the next instruction may run directly after this one.
    #[inline]
    pub fn falls_through(&self) -> bool {
        matches!(self.flow(), Flow::Next | Flow::Branch)
    }

    /// Every bci that this instruction names as a target, with repeats.
    #[inline]
    pub fn targets(&self) -> impl Iterator<Item = u32> + use<'a> {
        let switch = self.switch();
        let direct = matches!(self.flow(), Flow::Branch | Flow::Goto | Flow::Jsr).then(|| self.target());
        let cases = switch.into_iter().flat_map(Switch::cases).map(|(_, target)| target);
        direct.or(switch.map(|switch| switch.default)).into_iter().chain(cases)
    }
}

/// Where a switch's operands start, relative to its opcode: they are aligned to four bytes.
fn switch_operands(bci: u32) -> usize {
    4 - bci as usize % 4
}

fn variable_length(rest: &[u8], bci: u32) -> Option<usize> {
    let operands = switch_operands(bci);
    let word = |n: usize| i64::from(u32_at(rest, operands + 4 * n) as i32);
    let size = match (rest[0], *rest.get(1)?) {
        (op::WIDE, op::IINC) => return Some(6),
        (op::WIDE, op::ILOAD..=op::ALOAD | op::ISTORE..=op::ASTORE | op::RET) => return Some(4),
        (op::TABLESWITCH, _) if word(1) <= word(2) => 12 + 4 * (word(2) - word(1) + 1),
        (op::LOOKUPSWITCH, _) if word(1) >= 0 => 8 + 8 * word(1),
        _ => return None,
    };
    Some(operands + size as usize)
}

#[derive(Clone, Copy, Debug)]
pub struct Switch<'a> {
    pub default: u32,
    /// A `tableswitch`'s first key.
    pub low: Option<i32>,
    bci: u32,
    rows: &'a [u8],
}

impl<'a> Switch<'a> {
    /// Each key and its target.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, u32)> + Clone + 'a {
        let width = if self.low.is_some() { 4 } else { 8 };
        self.rows.chunks_exact(width).enumerate().map(move |(i, row)| {
            let key = self.low.map_or_else(|| u32_at(row, 0) as i32, |low| low + i as i32);
            (key, self.bci.wrapping_add(u32_at(row, width - 4)))
        })
    }
}

/// Instructions in order, up to the end of the code or the first that does not decode.
#[derive(Clone, Debug)]
pub struct Instructions<'a> {
    code: &'a [u8],
    bci: u32,
}

impl<'a> Instructions<'a> {
    #[inline]
    pub fn new(code: &'a [u8]) -> Self {
        Self { code, bci: 0 }
    }

    /// The instructions that lie within `start..end`.
    #[inline]
    pub fn between(code: &'a [u8], start: u32, end: u32) -> Self {
        Self { code: &code[..code.len().min(end as usize)], bci: start }
    }

    /// Where the next instruction starts.
    #[inline]
    pub fn bci(&self) -> u32 {
        self.bci
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Instruction<'a>;

    #[inline]
    fn next(&mut self) -> Option<Instruction<'a>> {
        let instruction = Instruction::decode(self.code, self.bci)?;
        self.bci = instruction.next();
        Some(instruction)
    }
}
