//! `dewarctl warm`: runs a program until the cache has its code, with no time limit on compiling or saving.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command as Process, ExitCode};
use std::time::{Duration, Instant};

use clap::{Arg, ArgMatches, Command, value_parser};
use dewar_store::Roots;
use rustix::process::{Pid, Signal, kill_process};

pub fn command() -> Command {
    let option = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help)
    };
    Command::new("warm")
        .about("Runs a program to fill the cache, compiles all that it used much, and may write a layer")
        .arg(
            option("runs", "N", "How many times to run it")
                .value_parser(value_parser!(u32).range(1..))
                .default_value("2"),
        )
        .arg(option("for", "SECONDS", "Stop a server after this long").value_parser(value_parser!(u32)))
        .arg(option("while", "COMMAND", "Stop a server when this shell command ends").conflicts_with("for"))
        .arg(
            option("layer", "DIR", "Warm an empty cache, and add it to this layer")
                .value_parser(value_parser!(PathBuf)),
        )
        .arg(
            Arg::new("JAR")
                .help("Jars to compile without running them, in place of a program")
                .num_args(1..)
                .conflicts_with_all(["ARGS", "for", "while", "runs"])
                .value_parser(value_parser!(OsString)),
        )
        .arg(
            Arg::new("ARGS")
                .help("As for dewar. With neither these nor jars, the JDK's common code is compiled")
                .last(true)
                .num_args(1..)
                .value_parser(value_parser!(OsString)),
        )
}

/// Lets a server work, and then asks it to end. Gives whether it was still running.
fn exercise(matches: &ArgMatches, program: &mut Child) -> io::Result<bool> {
    let mut outcome = Ok(());
    if let Some(command) = matches.get_one::<String>("while") {
        let status = Process::new("sh").arg("-c").arg(command).status();
        outcome = status.and_then(|status| {
            status.success().then_some(()).ok_or(io::Error::other(format!("the command ended with {status}")))
        });
    } else if let Some(&seconds) = matches.get_one::<u32>("for") {
        let end = Instant::now() + Duration::from_secs(seconds.into());
        while Instant::now() < end && program.try_wait()?.is_none() {
            std::thread::sleep(Duration::from_millis(50));
        }
    } else {
        return Ok(false);
    }
    let is_running = program.try_wait()?.is_none();
    if is_running {
        kill_process(Pid::from_child(program), Signal::TERM)?;
        program.wait()?;
    }
    outcome.map(|()| is_running)
}

/// The arguments for `dewar`, and how often to run it. Our own programs are written to `scratch`.
fn plan(matches: &ArgMatches, scratch: &Path) -> io::Result<(Vec<OsString>, u32)> {
    let written = |name: &str, source: &str| fs::write(scratch.join(name), source).map(|()| scratch.join(name).into());
    let given = |name: &str| matches.get_many::<OsString>(name).map(Iterator::cloned);
    let runs = matches.get_one::<u32>("runs").copied().unwrap_or(1);
    Ok(match (given("ARGS"), given("JAR")) {
        (Some(arguments), _) => (arguments.collect(), runs),
        (_, Some(jars)) => {
            let program =
                ["-XX:+CompileLinkedClasses".into(), written("Jars.java", include_str!("Jars.java"))?, scratch.into()];
            (program.into_iter().chain(jars).collect(), 1)
        }
        _ => (vec![written("Common.java", include_str!("Common.java"))?], runs),
    })
}

pub fn run(matches: &ArgMatches, out: &mut impl Write) -> io::Result<ExitCode> {
    let layer = matches.get_one::<PathBuf>("layer");
    let (scratch, roots) = (tempfile::tempdir()?, Roots::find(|name| std::env::var_os(name)));
    let cache = if layer.is_some() { scratch.path().join("cache") } else { crate::cache::own(&roots)? };
    let (arguments, runs) = plan(matches, scratch.path())?;
    let dewar = crate::dewar()?;
    for _ in 0..runs {
        let mut process = Process::new(&dewar);
        process
            .env("DEWAR_CACHE", &cache)
            .arg("-XX:+FinishCompiling")
            // A layer is for other machines too. The program's own arguments come later, and can say otherwise.
            .args(layer.map(|_| "-XX:UseAVX=2"))
            .args(&arguments);
        if layer.is_some() {
            process.env_remove("DEWAR_CACHE_BASE");
        }
        let mut program =
            process.spawn().map_err(|error| io::Error::other(format!("cannot run {}: {error}", dewar.display())))?;
        let (was_stopped, status) = (exercise(matches, &mut program)?, program.wait()?);
        if !was_stopped && !status.success() {
            return Err(io::Error::other(format!("the program ended with {status}")));
        }
    }
    layer.map_or(Ok(()), |layer| crate::cache::export(&[cache], layer, out)).map(|()| ExitCode::SUCCESS)
}
