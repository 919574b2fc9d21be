//! The command line, in the two layers that `java` has.
//!
//! [`CommandLine`] is the launcher's: it finds the program, expands `@argfiles` and class-path wildcards, and turns
//! the rest into the option strings that `JNI_CreateJavaVM` receives. [`VmOptions`] is the VM's reading of those
//! strings, whichever launcher or embedder made them.
#![forbid(unsafe_code)]

mod argfile;
mod assertions;
mod flags;
mod heap;
mod help;
mod hotspot;
mod launcher;
mod log;
pub mod machine;
mod value;
mod vm;

use std::fmt;

pub use argfile::split_file;
pub use assertions::Assertions;
pub use flags::{FlagInfo, Flags};
pub use help::{flags_help, reference};
pub use launcher::{Action, CommandLine, Program, ProgramKind, Stream};
pub use log::{Decorator, Log, LogTarget};
pub use value::{MethodFilter, Value};
pub use vm::{Agent, Mode, VmOptions};

/// Why a command line is refused, in `java`'s words. The exit code is always 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// For standard error.
    Launcher(String),
    /// For standard error, followed by the usage text.
    Usage(String),
    /// For standard error. A launcher adds that it could not create the VM.
    Option(String),
    /// Options that are well formed, but that no VM can start with. HotSpot prints these on standard output.
    Initialisation(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launcher(text) | Self::Usage(text) | Self::Option(text) => f.write_str(text),
            Self::Initialisation(text) => write!(f, "Error occurred during initialization of VM\n{text}"),
        }
    }
}

impl std::error::Error for Error {}

/// Looks up an environment variable. Parsing takes one, so that tests need not change the process's environment.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The [`Environment`] of this process.
pub fn process_environment(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// A file name or command from an option, in which `%p` stands for the process id.
pub fn with_pid(text: &str) -> String {
    text.replace("%p", &std::process::id().to_string())
}
