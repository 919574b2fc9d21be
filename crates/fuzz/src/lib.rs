//! Looks for faults in Dewar. `docs/testing.md` says how to run each tool.
//!
//! Most of this generates Java programs, runs them in each of Dewar's execution modes, compares with HotSpot's interpreter, and
//! shrinks what differs. A *case* is a class with a few generated methods. It follows from its seed, shares no state with
//! others, and prints one checksum, so hundreds of cases go through one `javac` and one process for each mode.
#![forbid(unsafe_code)]

pub mod bytecode;
mod expressions;
pub mod faults;
mod generate;
pub mod mutants;
mod run;
mod shrink;
mod statements;
mod tree;

use std::ops::Range;
use std::path::Path;
use std::{fmt, io};

pub use run::{MODES, Mode, Tools};

/// A case on which Dewar and HotSpot disagree.
pub struct Difference {
    pub seed: u64,
    pub mode: &'static Mode,
    pub expected: String,
    pub actual: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "seed {}, {}: expected {}, got {}", self.seed, self.mode.name, self.expected, self.actual)
    }
}

fn compile(tools: &Tools, seeds: Range<u64>) -> io::Result<run::Batch<'_>> {
    tools.compile(seeds.clone(), &Vec::from_iter(seeds.map(|seed| generate::case(seed).text())))
}

/// Runs the cases with these seeds.
pub fn compare(tools: &Tools, seeds: Range<u64>, modes: &[&'static Mode]) -> io::Result<Vec<Difference>> {
    compile(tools, seeds.clone())?.differences(&Vec::from_iter(seeds), modes)
}

/// Writes a whole program, as small as can be found, that still shows the difference.
pub fn shrink(tools: &Tools, difference: &Difference, directory: &Path) -> io::Result<()> {
    let seeds = difference.seed..difference.seed + 1;
    let differs = |texts: &[String]| {
        let batch = tools.compile(seeds.clone(), texts)?;
        let answers = batch.run(difference.mode)?;
        Ok(answers.iter().zip(&batch.expected).map(|(actual, expected)| actual != expected).collect())
    };
    let case = shrink::shrink(generate::case(difference.seed), differs)?;
    run::write_program(directory, seeds, &[case.text()])
}
