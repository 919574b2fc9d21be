//! The command line of the tools that run Dewar.

use std::error::Error;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use dewar_fuzz::{MODES, Tools, compare, faults, mutants, shrink};

const USAGE: &str = "usage: JAVA_HOME=... dewar-fuzz TOOL PATH-TO-DEWAR FIRST-SEED COUNT [ARGUMENT...]

  programs [--shrink] [MODE...]   compare generated programs with HotSpot; shrink those that differ into ./fuzz-SEED
  mutants                         compare damaged classes with HotSpot; write those that differ to ./mutant-SEED.class
  faults [OTHER-JDK...]           mistreat the cache once for each seed";

type Outcome = Result<usize, Box<dyn Error>>;

/// Gives how many differ.
fn in_batches(seeds: Range<u64>, size: u64, mut run: impl FnMut(Range<u64>) -> Outcome) -> Outcome {
    seeds.clone().step_by(size as usize).try_fold(0, |before, start| {
        let end = seeds.end.min(start.saturating_add(size));
        let differing = before + run(start..end)?;
        println!("{} seeds, {differing} differing", end - seeds.start);
        Ok(differing)
    })
}

fn programs(tools: &Tools, seeds: Range<u64>, arguments: &[String]) -> Outcome {
    let (shrinking, names): (Vec<_>, Vec<_>) = arguments.iter().partition(|&argument| argument == "--shrink");
    let known = Vec::from_iter(MODES.iter().map(|mode| mode.name));
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("{unknown} is not one of the modes: {}", known.join(", ")).into());
    }
    let modes =
        Vec::from_iter(MODES.iter().filter(|mode| names.is_empty() || names.iter().any(|&name| name == mode.name)));
    in_batches(seeds, 200, |seeds| {
        let differences = compare(tools, seeds, &modes)?;
        for difference in &differences {
            println!("{difference}");
            if !shrinking.is_empty() {
                let directory = format!("fuzz-{}", difference.seed);
                fs::create_dir_all(&directory)?;
                shrink(tools, difference, Path::new(&directory))?;
                println!(
                    "shrunk in {directory}; compile it and run: dewar {} Fuzz 0",
                    difference.mode.flags().join(" ")
                );
            }
        }
        Ok(differences.len())
    })
}

/// Gives how many seeds show a fault.
fn run() -> Outcome {
    let arguments = Vec::from_iter(env::args().skip(1));
    let ([tool, dewar, first, count, rest @ ..], Some(jdk)) = (&arguments[..], env::var_os("JAVA_HOME")) else {
        return Err(USAGE.into());
    };
    let (tools, first) = (Tools { dewar: fs::canonicalize(dewar)?, jdk: jdk.into() }, first.parse::<u64>()?);
    let seeds = first..first.saturating_add(count.parse()?);
    match tool.as_str() {
        "programs" => programs(&tools, seeds, rest),
        "mutants" if rest.is_empty() => in_batches(seeds, 20_000, |seeds| {
            let differences = mutants::compare(&tools, seeds)?;
            for (difference, class) in &differences {
                println!("{difference}");
                fs::write(format!("mutant-{}.class", difference.seed), class)?;
            }
            Ok(differences.len())
        }),
        "faults" => {
            let bench = faults::Bench::new(&tools, rest.iter().map(PathBuf::from).collect())?;
            in_batches(seeds, 50, |seeds| {
                Ok(seeds.filter_map(|seed| bench.inject(seed).err()).inspect(|fault| println!("{fault}")).count())
            })
        }
        _ => Err(USAGE.into()),
    }
}

fn main() -> ExitCode {
    match run() {
        Ok(faults) => ExitCode::from(u8::from(faults > 0)),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}
