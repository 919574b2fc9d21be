//! One Java program or shell scenario, on one JDK.

use std::collections::HashMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use crate::jdk::{DEWAR, Jdk};
use crate::process::{Answer, execute, scratch};

const DEFAULT_TIMEOUT: u64 = 120;

pub struct Case {
    /// `area/Name`.
    pub name: String,
    file: PathBuf,
    jdk: &'static Jdk,
    /// The `key: value` comments that open the file.
    header: HashMap<String, String>,
    /// Holds the compiled classes and HotSpot's answer, for as long as the file and the JDK stay the same.
    store: PathBuf,
    expected: OnceLock<Result<String, String>>,
}

fn transcript(answer: &Answer) -> String {
    format!("{}exit code {}\n", answer.stdout, answer.code)
}

impl Case {
    /// None if the file is no case, or not for this JDK.
    pub fn read(file: PathBuf, jdk: &'static Jdk) -> Option<Self> {
        let comment = match file.extension()?.to_str()? {
            "java" => "//",
            "sh" => "#",
            _ => return None,
        };
        let text = fs::read_to_string(&file).unwrap();
        let comments = text.lines().map_while(|line| line.strip_prefix(comment));
        let header: HashMap<String, String> =
            comments.filter_map(|line| line.split_once(':')).map(|(k, v)| (k.trim().into(), v.trim().into())).collect();
        let applies = header.get("jdk").is_none_or(|wanted| match wanted.strip_suffix('+') {
            Some(least) => jdk.home.version >= least.parse().unwrap(),
            None => wanted.split(' ').any(|version| jdk.home.version.to_string() == version),
        });
        let name = format!("{}/{}", file.parent()?.file_name()?.display(), file.file_stem()?.display());
        let expected = fs::read_to_string(file.with_extension("expected")).ok();
        let mut hasher = DefaultHasher::new();
        (&name, &text, &jdk.home.path, &jdk.home.full_version).hash(&mut hasher);
        let store = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("case-{:016x}", hasher.finish()));
        let header = header.into_iter().chain(expected.map(|text| ("expected".into(), text))).collect();
        applies.then(|| Self { name, file, jdk, header, store, expected: OnceLock::new() })
    }

    fn words(&self, key: &str) -> impl Iterator<Item = &str> {
        self.header.get(key).into_iter().flat_map(|value| value.split_whitespace())
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.words(key).next().map(|number| number.parse().unwrap())
    }

    pub fn runs_in(&self, mode: &str) -> bool {
        !self.header.contains_key("modes") || self.words("modes").any(|other| other == mode)
    }

    fn is_scenario(&self) -> bool {
        self.file.extension().is_some_and(|extension| extension == "sh")
    }

    fn execute(&self, command: &mut Command) -> Result<Answer, String> {
        execute(command, &self.jdk.home.path, Duration::from_secs(self.number("timeout").unwrap_or(DEFAULT_TIMEOUT)))
    }

    /// `state` is a directory that lasts from one run to the next.
    fn run(&self, java: &Path, flags: &[&str], state: &Path) -> Result<Answer, String> {
        let flags: Vec<_> = self.words("flags").chain(flags.iter().copied()).collect();
        let mut command = Command::new(if self.is_scenario() { Path::new("bash") } else { java });
        if self.is_scenario() {
            // A scenario takes `$JAVA` for one word. The shell makes the script executable: were it written by this
            // process, another test's child could hold it open, and it would be refused as busy.
            let script = format!("#!/bin/sh\nexec '{}' {} \"$@\"\n", java.display(), flags.join(" "));
            let (draft, wrapper) = (state.join("draft"), state.join("java"));
            fs::write(&draft, script).unwrap();
            fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
            self.execute(Command::new("cp").arg(draft).arg(&wrapper))?;
            command
                .arg(&self.file)
                .env("HERE", self.file.parent().unwrap())
                .env("JAVA", wrapper)
                .env_remove("DEWAR_CACHE_BASE")
                .env("DEWAR", DEWAR);
        } else {
            command.env("DEWAR_CACHE_BASE", self.jdk.images());
            command.args(flags).arg("-cp").arg(&self.store).arg(self.file.file_stem().unwrap());
        }
        self.execute(command.env("DEWAR_CACHE", state.join("cache")))
    }

    /// Compiles the program, and gives the transcript that Dewar must match.
    fn prepare(&self) -> Result<String, String> {
        let record = self.store.join("transcript");
        if !record.exists() {
            fs::create_dir_all(&self.store).unwrap();
            if !self.is_scenario() {
                let support = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support");
                let [store, file] = [&self.store, &self.file].map(|path| path.to_str().unwrap());
                let usual = ["-encoding", "UTF-8", "-cp", store, "-sourcepath", support, "-d", store, file];
                let arguments: Vec<_> = self.words("javac").chain(usual).collect();
                self.jdk.compile(&arguments).map_err(|errors| format!("it does not compile:\n{errors}"))?;
            }
            let mut answer = String::new();
            if !self.header.contains_key("expected") {
                let hotspot = self.run(&self.jdk.home.path.join("bin/java"), &[], scratch().path())?;
                if hotspot.stdout.trim().is_empty() {
                    return Err(format!("it prints nothing on HotSpot:\n{}", hotspot.stderr));
                }
                answer = transcript(&hotspot);
            }
            fs::write(&record, answer).unwrap();
        }
        Ok(self.header.get("expected").cloned().unwrap_or_else(|| fs::read_to_string(record).unwrap()))
    }

    pub fn check(&self, flags: &[&str]) -> Result<(), String> {
        let expected = self.expected.get_or_init(|| self.prepare()).as_ref()?;
        let state = scratch();
        for run in 1..=self.number("runs").unwrap_or(1) {
            let answer = self.run(Path::new(DEWAR), flags, state.path())?;
            let actual = transcript(&answer);
            if actual != *expected {
                let same = expected.lines().zip(actual.lines()).take_while(|(wanted, found)| wanted == found).count();
                let [wanted, found] = [expected, &actual].map(|text| text.lines().nth(same).unwrap_or_default());
                let errors: Vec<_> = answer.stderr.lines().take(30).collect();
                let (line, errors) = (same + 1, errors.join("\n"));
                return Err(format!("run {run}, line {line}\n  expected: {wanted}\n  actual:   {found}\n{errors}"));
            }
        }
        Ok(())
    }
}
