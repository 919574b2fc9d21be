//! Threads, and the ways in which they wait for each other.

mod barrier;
pub mod event;
pub mod handles;
pub mod java;
pub mod lock_stack;
pub mod monitor;
pub mod safepoint;
pub mod thread;
pub(crate) mod waiters;
