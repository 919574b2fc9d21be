//! The fuzzer's command line.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use dewar_fuzz::{MODES, Tools, compare, shrink};

const USAGE: &str = "usage: JAVA_HOME=... dewar-fuzz PATH-TO-DEWAR FIRST-SEED COUNT [--shrink] [MODE...]
Each case has three generated methods. With --shrink, each case that differs is shrunk to ./fuzz-SEED/Fuzz.java.";

const BATCH: u64 = 200;

/// Gives whether every case agreed.
fn run() -> Result<bool, Box<dyn Error>> {
    let (shrinking, arguments): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|argument| argument == "--shrink");
    let ([dewar, first, count, names @ ..], Some(jdk)) = (&arguments[..], env::var_os("JAVA_HOME")) else {
        return Err(USAGE.into());
    };
    let (tools, first) = (Tools { dewar: fs::canonicalize(dewar)?, jdk: jdk.into() }, first.parse::<u64>()?);
    let end = first.saturating_add(count.parse()?);
    let known = Vec::from_iter(MODES.iter().map(|mode| mode.name));
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("{unknown} is not one of the modes: {}", known.join(", ")).into());
    }
    let modes =
        Vec::from_iter(MODES.iter().filter(|mode| names.is_empty() || names.iter().any(|name| name == mode.name)));
    let mut differing = 0;
    for start in (first..end).step_by(BATCH as usize) {
        let seeds = start..end.min(start.saturating_add(BATCH));
        for difference in compare(&tools, seeds.clone(), &modes)? {
            differing += 1;
            println!(
                "seed {}, {}: expected {}, got {}",
                difference.seed, difference.mode.name, difference.expected, difference.actual
            );
            if !shrinking.is_empty() {
                let directory = format!("fuzz-{}", difference.seed);
                fs::create_dir_all(&directory)?;
                fs::write(Path::new(&directory).join("Fuzz.java"), shrink(&tools, &difference)?)?;
                println!(
                    "shrunk in {directory}; compile it and run: dewar {} Fuzz 0",
                    difference.mode.flags().join(" ")
                );
            }
        }
        println!("{} cases, {differing} differing", seeds.end - first);
    }
    Ok(differing == 0)
}

fn main() -> ExitCode {
    match run() {
        Ok(agreed) => ExitCode::from(u8::from(!agreed)),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}
