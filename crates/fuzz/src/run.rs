//! Compiles a batch of cases, and runs it.

use std::fmt::Write as _;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{fs, io};

use tempfile::TempDir;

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
const LOW_THRESHOLDS: [&str; 4] = [
    "-XX:Tier3InvocationThreshold=15",
    "-XX:Tier3BackEdgeThreshold=150",
    "-XX:Tier4InvocationThreshold=80",
    "-XX:Tier4BackEdgeThreshold=1500",
];

pub static MODES: [Mode; 10] = [
    Mode { name: "interpreted", flags: &["-Xint"], warm_ups: 0 },
    Mode { name: "quick", flags: &["-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:+VerifyIR"], warm_ups: 0 },
    Mode { name: "tiered", flags: &["-Xbatch", "-XX:+VerifyIR"], warm_ups: 0 },
    Mode { name: "background", flags: &[], warm_ups: 0 },
    Mode { name: "unprofiled", flags: &["-Xcomp", "-XX:-TieredCompilation", "-XX:+VerifyIR"], warm_ups: 0 },
    Mode { name: "deoptimising", flags: &["-Xbatch", "-XX:DeoptimizeEvery=37"], warm_ups: 0 },
    Mode { name: "collecting", flags: &["-Xbatch", "-XX:CollectEvery=499"], warm_ups: 0 },
    Mode { name: "audited", flags: &["-Xbatch", "-XX:+VerifyStoredCode"], warm_ups: 1 },
    Mode { name: "sse", flags: &["-Xbatch", "-XX:UseAVX=0", "-Xmx40g"], warm_ups: 0 },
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
    directory: TempDir,
    pub expected: Vec<String>,
}

/// The text of `Fuzz.java` for these cases.
pub(crate) fn program(cases: &[String]) -> String {
    let mut text =
        format!("{}\nclass Cases {{ static final int COUNT = {}; }}\n", include_str!("Fuzz.java"), cases.len());
    for (number, case) in cases.iter().enumerate() {
        writeln!(text, "\nclass C{number} implements Case {{\n{case}\n}}").expect("a string takes any text");
    }
    text
}

/// Its standard output's lines, and a description of its end.
fn execute(command: &mut Command) -> io::Result<(Vec<String>, String)> {
    let output = command.stdin(Stdio::null()).output()?;
    let lines = String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect();
    let errors = String::from_utf8_lossy(&output.stderr);
    Ok((lines, format!("{}: {}", output.status, Vec::from_iter(errors.lines().take(12)).join("\n"))))
}

impl Tools {
    pub(crate) fn compile(&self, cases: &[String]) -> io::Result<Batch<'_>> {
        let directory = tempfile::tempdir()?;
        fs::write(directory.path().join("Fuzz.java"), program(cases))?;
        let tool = |name: &str, arguments: &[&str]| {
            execute(Command::new(self.jdk.join("bin").join(name)).args(arguments).current_dir(&directory))
        };
        let (_, compiled) =
            tool("javac", &["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-nowarn", "Fuzz.java"])?;
        let (expected, ran) = tool("java", &["-Xint", "-XX:+UseSerialGC", "-cp", ".", "Fuzz", "0"])?;
        if expected.len() != cases.len() {
            return Err(io::Error::other(format!("a generated program is wrong.\njavac: {compiled}\njava: {ran}")));
        }
        Ok(Batch { tools: self, directory, expected })
    }
}

impl Batch<'_> {
    fn start_at(&self, mode: &Mode, first: usize) -> io::Result<(Vec<String>, String)> {
        let mut command = Command::new("timeout");
        command.args(["--signal=KILL", TIME_LIMIT]).arg(&self.tools.dewar).args(mode.flags());
        command
            .args(["-cp", ".", "Fuzz", &first.to_string()])
            .current_dir(&self.directory)
            .env("JAVA_HOME", &self.tools.jdk);
        let cache = if mode.warm_ups > 0 { self.directory.path().join("cache") } else { "off".into() };
        execute(command.env("DEWAR_CACHE", cache))
    }

    /// What Dewar prints for each case. For one that ends the process it is how that ended, and the rest run in another.
    pub fn run(&self, mode: &Mode) -> io::Result<Vec<String>> {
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
