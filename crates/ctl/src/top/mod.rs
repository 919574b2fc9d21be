//! `dewarctl top`: a live view of one VM, or of all.

mod figures;
mod view;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use self::figures::Figures;
use crate::running::Reading;

pub fn command() -> Command {
    let option = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help)
    };
    Command::new("top")
        .about("Shows what a running VM does, or lists all of them")
        .arg(Arg::new("PID").value_parser(value_parser!(u32)))
        .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print a line of JSON for each VM and view"))
        .arg(
            option("interval", "MS", "The time between views")
                .default_value("1000")
                .value_parser(value_parser!(u64).range(100..=3_600_000)),
        )
        .arg(
            option(
                "count",
                "N",
                "How many views to show. The default is one, or on a terminal as many as until Ctrl-C",
            )
            .value_parser(value_parser!(u64).range(1..)),
        )
}

/// Draws over the last view, so that nothing flickers, and cuts off what does not fit.
fn redraw(lines: &[String], out: &mut impl Write) -> io::Result<()> {
    const START: &str = "\x1b[H\x1b[?7l";
    const END_OF_LINE: &str = "\x1b[K\n";
    const END: &str = "\x1b[J\x1b[?7h";
    let rows = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| usize::from(size.ws_row));
    let shown: String = lines.iter().take(rows.wrapping_sub(1)).flat_map(|line| [line, END_OF_LINE]).collect();
    out.write_all(format!("{START}{shown}{END}").as_bytes())
}

pub fn run(matches: &ArgMatches, out: &mut impl Write) -> io::Result<ExitCode> {
    let (pid, as_json) = (matches.get_one::<u32>("PID").copied(), matches.get_flag("json"));
    let interval = Duration::from_millis(*matches.get_one("interval").expect("it has a default"));
    let is_live = io::stdout().is_terminal() && !as_json;
    let read = || pid.map_or_else(|| Ok(Reading::all()), |pid| Reading::of(pid).map(|vm| vec![vm]));
    let mut before = read()?;
    for _ in 0..matches.get_one("count").copied().unwrap_or(if is_live { u64::MAX } else { 1 }) {
        if let Some(vm) = before.first().filter(|_| pid.is_some()) {
            // A VM that lets no tool attach still has its counters.
            let _ = vm.command(&format!("Profiler.start event=tiers seconds={}", interval.as_secs() + 5));
        }
        std::thread::sleep(interval);
        let now = read()?;
        let all: Vec<_> = now.iter().map(|vm| Figures::of(vm, before.iter().find(|old| old.pid == vm.pid))).collect();
        let lines = match pid {
            _ if as_json => all.iter().map(|figures| figures.json().to_string()).collect(),
            Some(_) => view::one(&all[0], is_live),
            None => view::all(&all, is_live),
        };
        if is_live { redraw(&lines, out) } else { lines.iter().try_for_each(|line| writeln!(out, "{line}")) }?;
        out.flush()?;
        before = now;
    }
    Ok(ExitCode::SUCCESS)
}
