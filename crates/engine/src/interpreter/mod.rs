//! The Rust side of the template interpreter: preparing methods, quickening instructions, and the slow paths.

pub(crate) mod hook;
mod prepare;
pub(crate) mod quicken;
pub(crate) mod runtime;
mod trace;

/// The numbers of the interpreter's templates.
mod ops {
    include!(concat!(env!("OUT_DIR"), "/ops.rs"));
}

pub(crate) use prepare::prepare_again;
pub use prepare::{entry_kind, prepare};
pub use quicken::quicken_ahead;
