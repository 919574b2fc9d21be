//! What the JDK asks of its VM about the process: properties, libraries, signals, and how it ends.

pub mod crash;
pub mod exit;
mod features;
mod libraries;
pub mod perf;
pub mod properties;
pub mod signals;
mod truncation;
pub mod unsupported;
mod x64;

use std::io::Write;

use dewar_options::VmOptions;

/// Writes to standard output at once. A closed one is no reason to stop.
pub fn print(text: std::fmt::Arguments) {
    let mut output = std::io::stdout().lock();
    let _ = output.write_fmt(text).and_then(|()| output.flush());
}

/// Sets up what belongs to the whole process, before the VM is made.
pub fn prepare_process(options: &VmOptions) {
    crash::install();
    signals::install(options);
    if options.flags.max_fd_limit {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        if current != maximum {
            let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        }
    }
}
