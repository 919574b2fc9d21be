//! Generates Java programs, runs them in each of Dewar's execution modes, compares with HotSpot's interpreter, and shrinks
//! what differs. `docs/testing.md` says how to run it.
//!
//! A *case* is a class with a few generated methods. It follows from its seed, shares no state with others, and prints one
//! checksum, so hundreds of cases go through one `javac` and one process for each mode.
#![forbid(unsafe_code)]

mod expressions;
mod generate;
mod run;
mod shrink;
mod statements;
mod tree;

use std::io;
use std::ops::Range;

pub use run::{MODES, Mode, Tools};

/// A case on which Dewar and HotSpot disagree.
pub struct Difference {
    pub seed: u64,
    pub mode: &'static Mode,
    pub expected: String,
    pub actual: String,
}

/// Runs the cases with these seeds. A case that differs in several modes is reported for the first.
pub fn compare(tools: &Tools, seeds: Range<u64>, modes: &[&'static Mode]) -> io::Result<Vec<Difference>> {
    let batch = tools.compile(&Vec::from_iter(seeds.clone().map(|seed| generate::case(seed).text())))?;
    let mut differences: Vec<Difference> = Vec::new();
    for &mode in modes {
        for ((seed, actual), expected) in seeds.clone().zip(batch.run(mode)?).zip(&batch.expected) {
            if actual != *expected && differences.iter().all(|known| known.seed != seed) {
                differences.push(Difference { seed, mode, expected: expected.clone(), actual });
            }
        }
    }
    Ok(differences)
}

/// The source of a whole program, as small as can be found, that still shows the difference.
pub fn shrink(tools: &Tools, difference: &Difference) -> io::Result<String> {
    let differs = |texts: &[String]| {
        let batch = tools.compile(texts)?;
        Ok(batch
            .run(difference.mode)?
            .iter()
            .zip(&batch.expected)
            .map(|(actual, expected)| actual != expected)
            .collect())
    };
    shrink::shrink(generate::case(difference.seed), differs).map(|case| run::program(&[case.text()]))
}
