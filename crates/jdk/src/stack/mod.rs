//! What the JDK learns from the stack: traces, `StackWalker`'s frames, and who called it.

mod callers;
mod snapshot;
mod traces;
mod walker;

pub use callers::{caller_class, caller_of_class};
pub use traces::elements;
