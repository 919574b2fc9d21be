//! The installed JDK: finding it, and reading its classes and native libraries.

mod home;
mod image;
mod library;
mod search_path;
mod source;

pub use home::{Home, SUPPORTED};
pub use library::Library;
pub use source::{BootSource, ClassBytes, Source};
