//! The `dewarctl` command: all that `java` has no flag for. None of it is linked into the VM.
#![forbid(unsafe_code)]

mod cache;
mod warm;

use std::io;
use std::process::ExitCode;

use clap::Command;

pub fn main() -> ExitCode {
    let command = Command::new("dewarctl")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Looks after Dewar's cache")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(cache::command())
        .subcommand(warm::command());
    let outcome = match command.get_matches().subcommand() {
        Some(("cache", matches)) => cache::run(matches, &mut io::stdout().lock()),
        Some(("warm", matches)) => warm::run(matches, &mut io::stdout()),
        _ => unreachable!("clap requires a known subcommand"),
    };
    outcome.unwrap_or_else(|error| {
        if error.kind() != io::ErrorKind::BrokenPipe {
            eprintln!("dewarctl: {error}");
        }
        ExitCode::FAILURE
    })
}
