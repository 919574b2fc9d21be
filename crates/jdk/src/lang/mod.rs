//! The natives of `Object`, `System`, `Runtime`, `Thread`, references and `Unsafe`.

mod math;
mod object;
mod raw_memory;
pub mod system;
pub mod thread;
mod unsafe_objects;
mod virtual_threads;
