//! The program of a vectorised loop. Its vectors live only inside it, so no frame state or safepoint ever sees one.

use super::{Binary, Kind, Unary};

/// An element of one of the loop's streams, so many bytes from the current iteration's.
#[derive(Clone, Copy, Debug)]
pub struct Element {
    pub stream: usize,
    pub offset: i32,
}

/// Vector registers are numbered from 0.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Extends elements that are narrower than the lanes.
    Load {
        to: usize,
        from: Element,
    },
    Store {
        to: Element,
        from: usize,
    },
    Binary {
        op: Binary,
        is_float: bool,
        to: usize,
        a: usize,
        b: usize,
    },
    Shift {
        op: Binary,
        to: usize,
        a: usize,
        count: u8,
    },
    /// `Sqrt`, `ReverseBytes`, `Abs` of an `int`, or `Convert` from `int` to `float`.
    Unary {
        op: Unary,
        to: usize,
        a: usize,
    },
}

/// The arguments of its node are the number of iterations, which is a multiple of the number of lanes; an object and an
/// offset, or null and an address, for each stream; and the invariants.
#[derive(Clone, Debug, Default)]
pub struct VectorLoop {
    /// A vector's size: 16, 32 or 64.
    pub bytes: u32,
    /// A lane takes `1 << lane_shift` bytes.
    pub lane_shift: u32,
    pub streams: Vec<Kind>,
    /// The register of each invariant.
    pub invariants: Vec<usize>,
    pub registers: usize,
    pub steps: Vec<Step>,
    /// The node's result joins the lanes of this register with this operation.
    pub reduction: Option<(usize, Binary)>,
}

impl VectorLoop {
    pub fn lanes(&self) -> u32 {
        self.bytes >> self.lane_shift
    }
}
