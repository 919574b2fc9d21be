//! The `dewarctl` command: all that `java` has no flag for. None of it is linked into the VM.
#![forbid(unsafe_code)]

mod cache;
mod explain;
mod home;
mod profile;
mod running;
mod top;
mod warm;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Command;

/// Puts the path in front of an error about it.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// The VM, which is installed beside this program.
fn dewar() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name("dewar");
    path.metadata().map_err(at(&path))?;
    Ok(path)
}

pub fn main() -> ExitCode {
    let command = Command::new("dewarctl")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Sets Dewar up, looks after its cache, and looks inside running VMs")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(home::command())
        .subcommand(cache::command())
        .subcommand(warm::command())
        .subcommand(explain::command())
        .subcommand(top::command())
        .subcommand(profile::command());
    let outcome = match command.get_matches().subcommand() {
        Some(("cache", matches)) => cache::run(matches, &mut io::stdout().lock()),
        Some(("home", matches)) => home::run(matches, &mut io::stdout()),
        Some(("warm", matches)) => warm::run(matches, &mut io::stdout()),
        Some(("explain", matches)) => explain::run(matches, &mut io::stdout()),
        Some(("top", matches)) => top::run(matches, &mut io::stdout()),
        Some(("profile", matches)) => profile::run(matches, &mut io::stdout()),
        _ => unreachable!("clap requires a known subcommand"),
    };
    outcome.unwrap_or_else(|error| {
        if error.kind() != io::ErrorKind::BrokenPipe {
            eprintln!("dewarctl: {error}");
        }
        ExitCode::FAILURE
    })
}
