//! The files through which tools find and watch a running VM, in the places and formats that the JDK's tools know. The VM
//! writes them, and `dewarctl` reads them.
#![forbid(unsafe_code)]

mod file;
mod format;
pub mod request;

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};

pub use file::{Published, open, processes};
pub use format::{Counter, Value, decode, encode, units, variability};

/// Tools cannot know a VM's `java.io.tmpdir`, so the directory is fixed.
pub const TEMPORARY: &str = "/tmp";

/// Where a VM listens once it has been asked to.
pub fn attach_socket(pid: u32) -> PathBuf {
    Path::new(TEMPORARY).join(format!(".java_pid{pid}"))
}

/// While a file of this name is in its working directory or in [`TEMPORARY`], SIGQUIT asks a VM to listen.
pub fn attach_request(pid: u32) -> String {
    format!(".attach_pid{pid}")
}

/// A name that a program has chosen, with escapes in place of what would steer a terminal or end a line.
pub fn printable(text: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        text.chars()
            .try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) })
    })
}
