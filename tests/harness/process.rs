//! Runs a command in a fresh directory, with a fixed environment and a time limit.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

const AMBIENT: [&str; 4] = ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"];

pub struct Answer {
    /// 128 plus its number if a signal ended the process.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn scratch() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

pub fn prepare<'a>(command: &'a mut Command, jdk: &Path) -> &'a mut Command {
    for variable in AMBIENT {
        command.env_remove(variable);
    }
    command.env("JAVA_HOME", jdk).envs([("LC_ALL", "C.UTF-8"), ("TZ", "UTC")])
}

pub fn execute(command: &mut Command, jdk: &Path, limit: Duration) -> Result<Answer, String> {
    let (directory, logs) = (scratch(), scratch());
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| logs.path().join(name));
    let mut child = prepare(command, jdk)
        .current_dir(&directory)
        .stdin(Stdio::null())
        .stdout(File::create(&stdout).unwrap())
        .stderr(File::create(&stderr).unwrap())
        .process_group(0)
        .spawn()
        .map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let group = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait().unwrap()));
    let status = receiver.recv_timeout(limit);
    // This fails if nothing is left of the group, which is as it should be.
    let _ = kill_process_group(group, Signal::KILL);
    let status = status.map_err(|_| format!("timed out after {limit:?}: {command:?}"))?;
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    Ok(Answer { code, stdout: read(&stdout), stderr: read(&stderr) })
}
