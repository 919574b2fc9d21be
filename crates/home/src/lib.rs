//! The installed JDK: finding it, and reading its classes and native libraries.

mod home;
mod image;
mod jar;
mod library;
mod overlay;
mod search_path;
mod source;

pub use home::{Home, SUPPORTED};
pub use jar::Jar;
pub use library::Library;
pub use overlay::Overlay;
pub use source::{BootSource, ClassBytes, Source};
