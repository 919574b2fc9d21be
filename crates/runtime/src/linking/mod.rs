//! From symbolic references to classes, members and constants (JVMS 5.4.3 to 5.4.6).

pub mod access;
pub mod dynamic;
mod expand;
pub mod invoke;
pub mod members;
pub mod resolve;
pub mod security;
pub mod select;
pub mod sites;
