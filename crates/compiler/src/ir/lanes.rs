//! The operations of the Vector API, on values that stay in vector registers.
//!
//! A vector has the type [`super::Type::Vector`], and whatever its register holds beyond its lanes is undefined. A mask is a
//! `long` with a bit for each lane and no other, so the scalar operations do all that the API does to masks.

use super::{Access, Binary, Kind, Mode, Place, Test};
use crate::vm::ClassId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Species {
    /// Signed, or floating point.
    pub kind: Kind,
    /// A power of two.
    pub lanes: u8,
}

impl Species {
    pub fn bytes(self) -> u32 {
        u32::from(self.lanes) << self.kind.shift()
    }

    pub fn lane_bits(self) -> i64 {
        8 << self.kind.shift()
    }

    /// The mask of every lane.
    pub fn all(self) -> i64 {
        (u64::MAX >> (64 - self.lanes)) as i64
    }

    pub fn is_float(self) -> bool {
        self.kind.value_type().is_float()
    }

    pub fn at(self, place: Place) -> Access {
        Access::new(place, self.kind, Mode::Plain, 0)
    }

    /// As many lanes of another kind.
    pub fn of(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// The same bits, as integers of `1 << shift` bytes.
    pub fn split(self, shift: u32) -> Self {
        let kind = [Kind::I8, Kind::I16, Kind::I32, Kind::I64][shift as usize];
        Self { kind, lanes: (self.bytes() >> shift).max(1) as u8 }
    }

    pub fn integral(self) -> Self {
        self.split(self.kind.shift())
    }
}

/// The processor's own operations. Each has one for only some species.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanewise {
    /// (`long`): its low bits in each lane.
    Broadcast,
    /// (): each lane's number.
    Iota,
    /// (array that never changes): its elements.
    Payload,
    /// (a, b). A count is less than the lane's width. For floating point, `Min` and `Max` give `b` unless `a` is strictly beyond it.
    Binary(Binary),
    /// (a, b): `Min` or `Max`; or `Add` or `Sub`, saturating.
    Unsigned(Binary),
    /// (a, b): `Add` or `Sub`.
    Saturating(Binary),
    /// (a, vector whose first 64 bits are the count).
    ShiftAll(Binary),
    Abs,
    Sqrt,
    BitCount,
    LeadingZeros,
    /// (a, b, c).
    Fma,
    /// (a, b): a bit for each lane of a whole register. The relation is `Eq`, `Lt`, or for floating point `Le`.
    Compare(Test),
    /// (a, b, mask): `b` where the mask is set.
    Blend,
    /// (a): its bytes from this one on, as far as the next multiple of 16; or the upper half of 32 or 64 bytes.
    Skip(u8),
    /// (a): its first bits, as the node's type.
    First,
    /// (a), whose lanes have this kind. A number that an integer cannot hold gives the least.
    Convert(Kind),
    /// (a), whose lanes have this narrower kind: extends them with zeros.
    Extend(Kind),
    /// (a, numbers of its lanes).
    Permute,
    /// (a, mask).
    Compress,
    /// (a, mask).
    Expand,
}

/// A class of the API. Its only field is an array with the lanes, of `boolean`s for a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wrapper {
    pub class: ClassId,
    pub array: ClassId,
    pub species: Species,
    pub is_mask: bool,
}
