//! `dewarctl profile`: samples a running VM or a command, and writes a flame graph and collapsed stacks.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command as Process, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, value_parser};
use inferno::flamegraph::color::{BasicPalette, Palette};
use inferno::flamegraph::{self, Options, TextTruncateDirection};
use rustix::process::{Pid, Signal, kill_process};

use crate::at;
use crate::running::Reading;

const DEFAULT_SECONDS: u32 = 10;

pub fn command() -> Command {
    Command::new("profile")
        .about("Samples a running VM or a command, and writes a flame graph and collapsed stacks")
        .arg(Arg::new("PID").help("A running VM").value_parser(value_parser!(u32)))
        .arg(Arg::new("ARGS").help("As for dewar").last(true).num_args(1..).value_parser(value_parser!(OsString)))
        .group(ArgGroup::new("subject").args(["PID", "ARGS"]).required(true))
        .arg(Arg::new("alloc").long("alloc").action(ArgAction::SetTrue).help("Sample allocation, and not processor time"))
        .arg(
            Arg::new("for")
                .long("for")
                .value_name("SECONDS")
                .help("How long to sample: by default a VM for 10 seconds, and a command to its end. Ctrl-C ends it early")
                .value_parser(value_parser!(u32)),
        )
        .arg(
            Arg::new("output")
                .long("output")
                .short('o')
                .value_name("NAME")
                .help("Write NAME.svg and NAME.txt, which must not exist. The default is profile-PID")
                .value_parser(value_parser!(PathBuf)),
        )
}

/// Waits for the time to run out, for `has_ended`, or for Ctrl-C.
fn wait(seconds: Option<u32>, mut has_ended: impl FnMut() -> bool) -> io::Result<()> {
    let (start, interrupted) = (Instant::now(), Arc::new(AtomicBool::new(false)));
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::clone(&interrupted))?;
    while !interrupted.load(Relaxed) && !has_ended() && seconds.is_none_or(|it| start.elapsed().as_secs() < it.into()) {
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn sample_running(vm: &Reading, event: &str, seconds: u32) -> io::Result<String> {
    // The VM stops by itself if this process is killed.
    vm.command(&format!("Profiler.start event={event} seconds={seconds}"))?;
    wait(Some(seconds), || !Path::new(&format!("/proc/{}", vm.pid)).exists())?;
    vm.command("Profiler.stop")
}

/// Gives the process's id too.
fn sample_command<'a>(
    arguments: impl Iterator<Item = &'a OsString>,
    event: &str,
    seconds: Option<u32>,
) -> io::Result<(u32, String)> {
    let (scratch, dewar) = (tempfile::tempdir()?, crate::dewar()?);
    let (file, mut option) = (scratch.path().join("stacks"), OsString::from("-XX:ProfileFile="));
    option.push(&file);
    let mut program = Process::new(&dewar)
        .arg(option)
        .arg(format!("-XX:ProfileEvent={event}"))
        .args(arguments)
        .spawn()
        .map_err(at(&dewar))?;
    wait(seconds, || !matches!(program.try_wait(), Ok(None)))?;
    if program.try_wait()?.is_none() {
        kill_process(Pid::from_child(&program), Signal::TERM)?;
    }
    let status = program.wait()?;
    let stacks = fs::read_to_string(file)
        .map_err(|_| io::Error::other(format!("the program left no profile; it ended with {status}")))?;
    Ok((program.id(), stacks))
}

fn draw(stacks: &str, title: String, is_allocation: bool) -> io::Result<Vec<u8>> {
    let (mut options, mut picture) = (Options::default(), Vec::new());
    let (unit, palette) = if is_allocation { ("bytes", BasicPalette::Aqua) } else { ("samples", BasicPalette::Hot) };
    (options.title, options.count_name, options.colors) = (title, unit.into(), Palette::Basic(palette));
    (options.deterministic, options.text_truncate_direction) = (true, TextTruncateDirection::Left);
    flamegraph::from_lines(&mut options, stacks.lines(), &mut picture)?;
    Ok(picture)
}

fn files(name: &Path) -> [PathBuf; 2] {
    ["txt", "svg"].map(|extension| name.with_added_extension(extension))
}

pub fn run(matches: &ArgMatches, out: &mut impl Write) -> io::Result<ExitCode> {
    let (is_allocation, seconds) = (matches.get_flag("alloc"), matches.get_one::<u32>("for").copied());
    let (event, subject) = if is_allocation { ("alloc", "Allocation") } else { ("cpu", "Processor time") };
    let pid = matches.get_one::<u32>("PID").copied();
    let name = |pid: u32| matches.get_one::<PathBuf>("output").cloned().unwrap_or(format!("profile-{pid}").into());
    if let Some(taken) = files(&name(pid.unwrap_or(0))).iter().find(|file| file.symlink_metadata().is_ok()) {
        return Err(at(taken)(io::ErrorKind::AlreadyExists.into()));
    }
    let (pid, stacks) = match pid {
        Some(pid) => (pid, sample_running(&Reading::of(pid)?, event, seconds.unwrap_or(DEFAULT_SECONDS))?),
        None => sample_command(matches.get_many("ARGS").into_iter().flatten(), event, seconds)?,
    };
    if stacks.is_empty() {
        return Err(io::Error::other("there are no samples: the program was idle, or ended too soon"));
    }
    let picture = draw(&stacks, format!("{subject} of process {pid}"), is_allocation)?;
    for (path, bytes) in files(&name(pid)).iter().zip([stacks.as_bytes(), &picture]) {
        let file = File::options().write(true).create_new(true).mode(0o600).open(path);
        file.and_then(|mut file| file.write_all(bytes)).map_err(at(path))?;
        writeln!(out, "wrote {}", path.display())?;
    }
    Ok(ExitCode::SUCCESS)
}
