//! Analyses of a method's bytecode: its blocks, the liveness of its locals, the kinds of its slots, and the origin of a
//! null reference.
//!
//! None of them needs stack maps or loads a class. On code that would not verify their answers mean nothing, but they
//! end, and do not panic.

mod frames;
mod graph;
mod liveness;
mod null_message;
mod stack;

pub use frames::{FrameMaps, FrameState, SlotKind};
pub use graph::{Block, BlockId, Catch, Graph};
pub use liveness::{LiveSet, Liveness};
pub use null_message::null_message;
pub use stack::{StackEffect, stack_effect};
