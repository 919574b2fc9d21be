//! Runs the programs and scenarios under `tests/java` on Dewar, in each execution mode, and requires the standard output
//! and exit code that HotSpot gives on the same JDK. `docs/testing.md` says how to write one.

mod case;
mod process;

use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use dewar_home::Home;
use libtest_mimic::{Arguments, Trial};

use case::Case;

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
fn check_generated(jdk: Home) -> Result<(), String> {
    let tools = dewar_fuzz::Tools { dewar: env!("CARGO_BIN_EXE_dewar").into(), jdk: jdk.path };
    let differences =
        dewar_fuzz::compare(&tools, 0..100, &Vec::from_iter(&dewar_fuzz::MODES)).map_err(|e| e.to_string())?;
    let lines =
        differences.iter().map(|it| format!("seed {} differs in mode {}: {}\n", it.seed, it.mode.name, it.actual));
    if differences.is_empty() { Ok(()) } else { Err(lines.collect()) }
}

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let known = fs::read_to_string(root.join("known_failures.txt")).unwrap();
    let known: Vec<_> = known.lines().filter_map(|line| line.split('#').next()?.split_whitespace().next()).collect();

    let mut trials = Vec::new();
    for jdk in jdks() {
        for file in sorted_files(&root.join("java")).iter().flat_map(|area| sorted_files(area)) {
            let Some(case) = Case::read(file, &jdk).map(Arc::new) else { continue };
            for (mode, flags) in MODES.into_iter().filter(|(mode, _)| case.runs_in(mode)) {
                let name = format!("{}/{mode}/{}", jdk.version, case.name);
                let is_known = known.iter().any(|ending| name.ends_with(ending));
                let case = Arc::clone(&case);
                trials.push(Trial::test(name, move || Ok(case.check(flags)?)).with_ignored_flag(is_known));
            }
        }
        trials.push(Trial::test(format!("{}/generated", jdk.version), move || Ok(check_generated(jdk)?)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
