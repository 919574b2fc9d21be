//! `dewarctl explain`: how much of a run has started hot, and why the rest has not.

use std::fs;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::SystemTime;

use clap::{Arg, ArgMatches, Command, value_parser};
use dewar_counters::printable;
use dewar_store::{Roots, accounts};

use crate::running::Reading;

pub fn command() -> Command {
    Command::new("explain")
        .about("Says how much of a program's last run started hot, and why the rest did not")
        .arg(
            Arg::new("PROGRAM")
                .help("Part of a main class or of a jar's name. The default is the last program that ended"),
        )
        .arg(
            Arg::new("pid")
                .long("pid")
                .value_name("PID")
                .help("Ask a running VM instead")
                .conflicts_with("PROGRAM")
                .value_parser(value_parser!(u32)),
        )
}

fn ago(time: SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

fn last_run(wanted: &str) -> io::Result<String> {
    let root = crate::cache::own(&Roots::find(|name| std::env::var_os(name)))?;
    let read = |(time, path): (_, _)| {
        let text = fs::read_to_string::<std::path::PathBuf>(path).ok()?;
        let (program, rest) = text.split_once('\n').filter(|(program, _)| program.contains(wanted))?;
        Some(format!("{program}, which ended {} ago\n{rest}", ago(time)))
    };
    let whose = if wanted.is_empty() { String::new() } else { format!(" of {wanted}") };
    let missing = || io::Error::other(format!("{} knows of no run{whose}", root.display()));
    accounts::list(&root).into_iter().find_map(read).ok_or_else(missing)
}

pub fn run(matches: &ArgMatches, out: &mut impl Write) -> io::Result<ExitCode> {
    let text = match matches.get_one::<u32>("pid") {
        Some(&pid) => Reading::of(pid)?.command("Cache.explain")?,
        None => last_run(matches.get_one::<String>("PROGRAM").map_or("", String::as_str))?,
    };
    text.lines().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    Ok(ExitCode::SUCCESS)
}
