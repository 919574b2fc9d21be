//! Runs the programs and scenarios under `tests/java` on Dewar, in each execution mode, and requires the standard output
//! and exit code that HotSpot gives on the same JDK. `docs/testing.md` says how to write one.

mod case;
mod jdk;
mod process;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use dewar_fuzz::{Tools, faults, mutants};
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

/// A slice of one of the tools that look for faults. It gives those that it has found.
type Search = fn(&Tools) -> io::Result<Vec<String>>;

const SEARCHES: [(&str, Search); 3] = [
    ("generated", |tools| {
        Ok(dewar_fuzz::compare(tools, 0..100, &Vec::from_iter(&dewar_fuzz::MODES))?
            .iter()
            .map(ToString::to_string)
            .collect())
    }),
    ("mutants", |tools| Ok(mutants::compare(tools, 0..1500)?.iter().map(|it| it.0.to_string()).collect())),
    ("faults", |tools| {
        let bench = faults::Bench::new(tools, Vec::new())?;
        Ok((0..faults::KINDS).filter_map(|seed| bench.inject(seed).err()).collect())
    }),
];

fn check_search(search: Search, jdk: &Home) -> Result<(), String> {
    let found = search(&Tools { dewar: DEWAR.into(), jdk: jdk.path.clone() }).map_err(|error| error.to_string())?;
    if found.is_empty() { Ok(()) } else { Err(found.join("\n")) }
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
        trials.extend(SEARCHES.map(|(name, search)| {
            trial(format!("{}/{name}", jdk.home.version), move || check_search(search, &jdk.home))
        }));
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
