//! The VM's state and rules: classes, loaders, linking, objects, threads, monitors and frames.
//!
//! Runtime code runs in a [`Cx`], holds objects by [`Handle`] and metadata by `&'static` reference, and reports a Java
//! exception as `Err(`[`Thrown`]`)`. This crate runs no bytecode and binds no native method: [`Hooks`] supplies both.

pub mod agents;
pub mod allocate;
pub mod backtrace;
pub mod boxes;
mod calls;
pub mod classes;
pub mod code;
pub mod collect;
pub mod continuations;
mod cx;
pub mod exceptions;
mod exhaustion;
pub mod frames;
pub mod heap_dump;
pub mod known;
pub mod linking;
pub mod log;
pub mod math;
pub mod memory;
pub mod sampling;
pub mod stack;
pub mod statistics;
pub mod strings;
pub mod threads;
pub mod time;
mod vm;

pub use calls::{Slots, Value};
pub use classes::class::Class;
pub use classes::field::Field;
pub use classes::loader::Loader;
pub use classes::method::Method;
pub use classes::module::{Module, Package};
pub use cx::Cx;
pub use dewar_classfile::BasicType;
pub use dewar_layout::Ref;
pub use exceptions::{Thrown, Throws};
pub use memory::arena::{AtomicMeta, Meta, MetaSlice};
pub use memory::handle::{Handle, Primitive, Slot};
pub use memory::roots::{Root, Strength};
pub use threads::thread::Thread;
pub use vm::{
    BootClass, FillFrames, GLOBALS, Globals, Hooks, MethodHandleOffsets, Snapshot, Stubs, Vm, globals, try_vm, vm,
};
