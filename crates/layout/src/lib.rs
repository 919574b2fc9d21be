//! The memory layout that generated code, the collector and the runtime agree on.
//!
//! This crate holds plain data definitions and constants, and no behaviour. Generated code takes its offsets from
//! these structures with `offset_of!`.
#![forbid(unsafe_code)]

pub mod class;
pub mod code_info;
pub mod foreign;
pub mod jni;
pub mod linkage;
pub mod method;
pub mod object;
pub mod space;
pub mod thread;
pub mod x64;

pub use object::{Ref, RefSlot};
pub use space::MetaOffset;
