//! What the cases on one JDK share, since making it for each would take longer than most of them do.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use dewar_home::Home;

use crate::process::{execute, prepare};

pub const DEWAR: &str = env!("CARGO_BIN_EXE_dewar");

pub struct Jdk {
    pub home: Home,
    /// `Compiler.java` on HotSpot. It ends when this process does, with its input.
    compiler: Mutex<Option<Child>>,
    images: OnceLock<PathBuf>,
}

impl Jdk {
    pub fn new(home: Home) -> Self {
        Self { home, compiler: Mutex::new(None), images: OnceLock::new() }
    }

    /// An error is what javac has said.
    pub fn compile(&self, arguments: &[&str]) -> Result<(), String> {
        let mut compiler = self.compiler.lock().unwrap();
        let compiler = compiler.get_or_insert_with(|| {
            let mut java = Command::new(self.home.path.join("bin/java"));
            java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
            java.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/harness/Compiler.java"));
            prepare(&mut java, &self.home.path).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
        });
        writeln!(compiler.stdin.as_mut().unwrap(), "{}", arguments.join("\t")).unwrap();
        let errors =
            BufReader::new(compiler.stdout.as_mut().unwrap()).lines().next().expect("the compiler runs").unwrap();
        if errors.is_empty() { Ok(()) } else { Err(errors.replace('\0', "\n")) }
    }

    /// A cache layer with the usual JDK image.
    pub fn images(&self) -> &Path {
        self.images.get_or_init(|| {
            let layer = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("images-{}", self.home.version));
            let mut dewar = Command::new(DEWAR);
            dewar.arg("--version").env("DEWAR_CACHE", &layer).env("DEWAR_CACHE_SIZE", "50m");
            let answer = execute(&mut dewar, &self.home.path, Duration::from_secs(120)).unwrap();
            assert!(answer.code == 0, "Dewar does not start: {}{}", answer.stdout, answer.stderr);
            layer
        })
    }
}
