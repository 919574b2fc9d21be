//! The engine's part of debugging: stopping at chosen instructions, following a thread, and frames' variables.
//!
//! Only a method that has a [`Point`] in it, and a thread that is followed, leave compiled code.

pub(crate) mod events;
pub mod locals;
mod points;

pub use points::{Point, add, remove};
pub(crate) use points::{is_debugged, is_hooked};
