//! Classes and their life cycle (JVMS 5.3 to 5.5): loading, layout, linking and initialisation.

mod arrays;
pub mod class;
pub mod constraints;
pub mod define;
pub mod describe;
pub mod digest;
pub mod field;
pub mod init;
mod layout;
pub mod link;
pub mod load;
pub mod loader;
pub mod method;
pub mod method_state;
pub mod mirror;
pub mod module;
pub mod redefine;
pub mod unload;
pub mod verify;
mod versions;
mod vtable;
