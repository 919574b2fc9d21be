//! Runs the programs and scenarios under `tests/java` on Dewar, in each execution mode, and requires the standard output
//! and exit code that HotSpot gives on the same JDK. `docs/testing.md` says how to write one.

mod case;
mod jdk;
mod process;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs};

use dewar_home::Home;
use libtest_mimic::{Arguments, Trial};

use case::Case;
use jdk::{DEWAR, Jdk};

/// Each mode's name and flags.
const MODES: [(&str, &[&str]); 4] = [
    ("int", &["-Xint"]),
    ("mixed", &[]),
    ("comp", &["-Xcomp", "-XX:+VerifyIR"]),
    ("stress", &["-XX:CollectEvery=20000", "-XX:+VerifyHeap"]),
];

fn jdks() -> Vec<Home> {
    let found = match env::var_os("DEWAR_TEST_JDKS") {
        Some(paths) => env::split_paths(&paths).map(|path| Home::at(&path)).collect(),
        None => Home::find().map(|home| vec![home]),
    };
    found.unwrap_or_else(|message| panic!("{message}"))
}

fn sorted_files(directory: &Path) -> Vec<std::path::PathBuf> {
    let mut files: Vec<_> = fs::read_dir(directory).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    files
}

/// A slice of the generated programs, in each of the fuzzer's modes.
fn check_generated(jdk: &Home) -> Result<(), String> {
    let tools = dewar_fuzz::Tools { dewar: DEWAR.into(), jdk: jdk.path.clone() };
    let differences =
        dewar_fuzz::compare(&tools, 0..100, &Vec::from_iter(&dewar_fuzz::MODES)).map_err(|e| e.to_string())?;
    let lines =
        differences.iter().map(|it| format!("seed {} differs in mode {}: {}\n", it.seed, it.mode.name, it.actual));
    if differences.is_empty() { Ok(()) } else { Err(lines.collect()) }
}

static TIMES: Mutex<Vec<(Duration, String)>> = Mutex::new(Vec::new());

fn trial(name: String, check: impl FnOnce() -> Result<(), String> + Send + 'static) -> Trial {
    Trial::test(name.clone(), move || {
        let (start, outcome) = (Instant::now(), check());
        TIMES.lock().unwrap().push((start.elapsed(), name));
        Ok(outcome?)
    })
}

/// Says where to look when the suite has grown slow.
fn print_slowest() {
    let mut times = TIMES.lock().unwrap();
    times.sort();
    let slow = times.iter().rev().take(10).filter(|(time, _)| time.as_secs() >= 5);
    slow.for_each(|(time, name)| eprintln!("slow: {name} took {} s", time.as_secs()));
}

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let known = fs::read_to_string(root.join("known_failures.txt")).unwrap();
    let known: Vec<_> = known.lines().filter_map(|line| line.split('#').next()?.split_whitespace().next()).collect();

    let mut trials = Vec::new();
    for home in jdks() {
        let jdk: &Jdk = Box::leak(Box::new(Jdk::new(home)));
        // The longest goes first; and a case's modes lie apart, so that none waits while another prepares it.
        trials.push(trial(format!("{}/generated", jdk.home.version), || check_generated(&jdk.home)));
        let files = sorted_files(&root.join("java")).into_iter().flat_map(|area| sorted_files(&area));
        let cases: Vec<_> = files.filter_map(|file| Case::read(file, jdk)).map(Arc::new).collect();
        for (mode, flags) in MODES {
            for case in cases.iter().filter(|case| case.runs_in(mode)).cloned() {
                let name = format!("{}/{mode}/{}", jdk.home.version, case.name);
                let is_known = known.iter().any(|ending| name.ends_with(ending));
                trials.push(trial(name, move || case.check(flags)).with_ignored_flag(is_known));
            }
        }
    }
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    print_slowest();
    conclusion.exit();
}
