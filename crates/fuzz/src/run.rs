//! Compiles a batch of cases, and runs it.

use std::fmt::Write as _;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{fs, io};

use tempfile::TempDir;

use crate::Difference;
use crate::bytecode::{self, Shape};

/// Seconds for one process.
const TIME_LIMIT: &str = "120";

/// A way to run Dewar.
pub struct Mode {
    pub name: &'static str,
    flags: &'static [&'static str],
    /// How many runs before the one that counts fill its cache. With none, it has no cache.
    warm_ups: usize,
}

/// Every tier is reached while the inputs are still tame.
pub(crate) const LOW_THRESHOLDS: [&str; 4] = [
    "-XX:Tier3InvocationThreshold=15",
    "-XX:Tier3BackEdgeThreshold=150",
    "-XX:Tier4InvocationThreshold=80",
    "-XX:Tier4BackEdgeThreshold=1500",
];

const AGENT: &str = "-javaagent:agent.jar";

pub static MODES: [Mode; 12] = [
    Mode { name: "interpreted", flags: &["-Xint"], warm_ups: 0 },
    Mode { name: "quick", flags: &["-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:+VerifyIR"], warm_ups: 0 },
    Mode { name: "tiered", flags: &["-Xbatch", "-XX:+VerifyIR"], warm_ups: 0 },
    Mode { name: "background", flags: &[], warm_ups: 0 },
    Mode { name: "unprofiled", flags: &["-Xcomp", "-XX:-TieredCompilation", "-XX:+VerifyIR"], warm_ups: 0 },
    Mode { name: "deoptimising", flags: &["-Xbatch", "-XX:DeoptimizeEvery=37"], warm_ups: 0 },
    Mode { name: "collecting", flags: &["-Xbatch", "-XX:CollectEvery=499"], warm_ups: 0 },
    Mode { name: "audited", flags: &["-Xbatch", "-XX:+VerifyStoredCode"], warm_ups: 1 },
    Mode { name: "sse", flags: &["-Xbatch", "-XX:UseAVX=0", "-Xmx40g"], warm_ups: 0 },
    Mode { name: "threaded", flags: &["-Dfuzz.threaded=true", "-XX:CollectEvery=4999"], warm_ups: 0 },
    Mode { name: "redefining", flags: &["-Xbatch", AGENT], warm_ups: 0 },
    Mode { name: "stored", flags: &["-Xbatch"], warm_ups: 1 },
];

impl Mode {
    pub fn flags(&self) -> Vec<&'static str> {
        [&LOW_THRESHOLDS, self.flags].concat()
    }
}

pub struct Tools {
    pub dewar: PathBuf,
    /// The JDK that compiles the cases, gives the expected answers, and lends Dewar its class library.
    pub jdk: PathBuf,
}

/// Compiled cases, and what HotSpot's interpreter prints for each.
pub(crate) struct Batch<'a> {
    tools: &'a Tools,
    pub directory: TempDir,
    main: &'static str,
    pub expected: Vec<String>,
}

/// The text of `Fuzz.java` for these cases.
fn program(cases: &[String]) -> String {
    let mut text =
        format!("{}\nclass Cases {{ static final int COUNT = {}; }}\n", include_str!("Fuzz.java"), cases.len());
    for (number, case) in cases.iter().enumerate() {
        writeln!(text, "\nclass C{number} implements Case {{\n{case}\n}}").expect("a string takes any text");
    }
    text
}

/// Writes `Fuzz.java`, and the classes that its cases need beside it.
pub(crate) fn write_program(directory: &Path, mut seeds: Range<u64>, cases: &[String]) -> io::Result<()> {
    fs::write(directory.join("Fuzz.java"), program(cases))?;
    fs::write(directory.join("agent.mf"), "Premain-Class: Fuzz\nCan-Redefine-Classes: true\n")?;
    seeds.try_for_each(|seed| {
        fs::write(directory.join(bytecode::name(seed) + ".class"), bytecode::class(seed, Shape::Tangled))
    })
}

/// Its standard output's lines, its status, and a description of its end.
fn execute(command: &mut Command) -> io::Result<(Vec<String>, ExitStatus, String)> {
    let output = command.stdin(Stdio::null()).output()?;
    let lines = String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect();
    let errors = String::from_utf8_lossy(&output.stderr);
    Ok((lines, output.status, format!("{}: {}", output.status, Vec::from_iter(errors.lines().take(12)).join("\n"))))
}

impl Tools {
    /// Runs one of the JDK's programs, which must succeed, and gives its lines.
    pub(crate) fn tool(&self, directory: &Path, name: &str, arguments: &str) -> io::Result<Vec<String>> {
        let mut command = Command::new(self.jdk.join("bin").join(name));
        let prefix = if name == "java" { "" } else { "-J" };
        command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"].map(|flag| format!("{prefix}{flag}")));
        let (lines, status, end) = execute(command.args(arguments.split(' ')).current_dir(directory))?;
        if status.success() { Ok(lines) } else { Err(io::Error::other(format!("{name} {arguments}: {end}"))) }
    }

    /// The class `main` in `directory` prints a number for each case, from the one that its argument numbers.
    pub(crate) fn batch(&self, directory: TempDir, main: &'static str) -> io::Result<Batch<'_>> {
        let expected = self.tool(directory.path(), "java", &format!("-Xint -cp . {main} 0"))?;
        Ok(Batch { tools: self, directory, main, expected })
    }

    /// The cases were made from `seeds`.
    pub(crate) fn compile(&self, seeds: Range<u64>, cases: &[String]) -> io::Result<Batch<'_>> {
        let directory = tempfile::tempdir()?;
        write_program(directory.path(), seeds, cases)?;
        self.tool(directory.path(), "javac", "-nowarn --release 17 -cp . Fuzz.java")?;
        self.batch(directory, "Fuzz")
    }
}

impl Batch<'_> {
    fn start_at(&self, mode: &Mode, first: usize) -> io::Result<(Vec<String>, String)> {
        let mut command = Command::new("timeout");
        command.args(["--signal=KILL", TIME_LIMIT]).arg(&self.tools.dewar).args(mode.flags());
        command
            .args(["-cp", ".", self.main, &first.to_string()])
            .current_dir(&self.directory)
            .env("JAVA_HOME", &self.tools.jdk);
        let cache = if mode.warm_ups > 0 { self.directory.path().join("cache") } else { "off".into() };
        execute(command.env("DEWAR_CACHE", cache)).map(|(lines, _, end)| (lines, end))
    }

    /// The cases have these seeds. One that differs in several modes is reported for the first.
    pub fn differences(&self, seeds: &[u64], modes: &[&'static Mode]) -> io::Result<Vec<Difference>> {
        let mut differences: Vec<Difference> = Vec::new();
        assert_eq!(seeds.len(), self.expected.len(), "HotSpot has not answered each case");
        for &mode in modes {
            for ((&seed, actual), expected) in seeds.iter().zip(self.run(mode)?).zip(&self.expected) {
                if actual != *expected && differences.iter().all(|known| known.seed != seed) {
                    differences.push(Difference { seed, mode, expected: expected.clone(), actual });
                }
            }
        }
        Ok(differences)
    }

    /// What Dewar prints for each case. For one that ends the process it is how that ended, and the rest run in another.
    pub fn run(&self, mode: &Mode) -> io::Result<Vec<String>> {
        if mode.flags.contains(&AGENT) {
            self.tools.tool(self.directory.path(), "jar", "cfm agent.jar agent.mf")?;
        }
        (0..mode.warm_ups).try_for_each(|_| self.start_at(mode, 0).map(drop))?;
        let mut answers = Vec::new();
        while answers.len() < self.expected.len() {
            let (lines, end) = self.start_at(mode, answers.len())?;
            answers.extend(lines.into_iter().take_while(|line| line.parse::<i64>().is_ok()).chain([end]));
        }
        answers.truncate(self.expected.len());
        Ok(answers)
    }
}
