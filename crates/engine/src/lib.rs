//! Runs bytecode: the template interpreter, the stubs, and the policy and cache for compiled code.
//!
//! The machine code is written by `generator/` and assembled when Dewar is built, so none is made at start-up.

pub mod debug;
mod downcall;
pub mod interpreter;
pub mod jit;
mod machine;
pub mod natives;

pub use machine::stubs;
