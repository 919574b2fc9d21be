//! A running VM, seen from outside: its counters, and its attach socket.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use dewar_counters::{TEMPORARY, Value, attach_request, attach_socket, printable};
use rustix::process::{Pid, Signal, kill_process};

const PATIENCE: Duration = Duration::from_secs(10);

/// More than any counter file holds.
const LARGEST_FILE: u64 = 1 << 20;

/// A VM's counters at one moment.
pub struct Reading {
    pub pid: u32,
    values: BTreeMap<String, Value>,
}

impl Reading {
    pub fn of(pid: u32) -> io::Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            dewar_counters::open(Path::new(TEMPORARY), pid)?.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
            dewar_counters::decode(&bytes).filter(|values| values.contains_key("dewar.version"))
        };
        let values = read()
            .ok_or_else(|| io::Error::other(format!("process {pid} is no Dewar whose counters this user can read")))?;
        Ok(Self { pid, values })
    }

    pub fn all() -> Vec<Self> {
        dewar_counters::processes(Path::new(TEMPORARY)).into_iter().filter_map(|pid| Self::of(pid).ok()).collect()
    }

    pub fn number(&self, name: &str) -> i64 {
        self.values.get(name).and_then(Value::as_number).unwrap_or(0)
    }

    pub fn text(&self, name: &str) -> String {
        self.values.get(name).and_then(Value::as_text).unwrap_or_default()
    }

    /// SIGQUIT ends most programs, so it goes only to a process that has shown itself to be a VM, and that catches it. A
    /// killed VM's file stays for a while, and another process may have its id.
    fn ask_to_listen(&self) -> io::Result<UnixStream> {
        let status = fs::read(format!("/proc/{}/status", self.pid))?;
        let status = String::from_utf8_lossy(&status);
        let caught = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigCgt:")?.trim(), 16).ok());
        let catches = caught.is_some_and(|mask| mask >> (Signal::QUIT.as_raw() - 1) & 1 != 0);
        let is_held =
            dewar_counters::open(Path::new(TEMPORARY), self.pid).is_some_and(|file| file.try_lock_shared().is_err());
        if !self.text("sun.rt.jvmCapabilities").starts_with('1') || !catches || !is_held {
            return Err(io::Error::other("it does not let tools attach"));
        }
        let request = Path::new(TEMPORARY).join(attach_request(self.pid));
        // Another tool may be asking at this moment.
        let is_ours = File::create_new(&request).is_ok();
        let pid = Pid::from_raw(self.pid as i32).ok_or(io::ErrorKind::InvalidInput)?;
        let (start, sent) = (Instant::now(), kill_process(pid, Signal::QUIT));
        let stream = loop {
            match UnixStream::connect(attach_socket(self.pid)) {
                Err(_) if sent.is_ok() && start.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(5)),
                outcome => break outcome,
            }
        };
        is_ours.then(|| fs::remove_file(request));
        sent.map_err(io::Error::from).and(stream)
    }

    fn exchange(&self, line: &str) -> io::Result<String> {
        let mut stream = UnixStream::connect(attach_socket(self.pid)).or_else(|_| self.ask_to_listen())?;
        if rustix::net::sockopt::socket_peercred(&stream)?.pid.as_raw_nonzero().get() as u32 != self.pid {
            return Err(io::Error::other("another process has its socket"));
        }
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(format!("1\0jcmd\0{line}\0\0\0").as_bytes())?;
        let reply = io::read_to_string(stream)?;
        match reply.split_once('\n') {
            Some(("0", text)) => Ok(text.to_owned()),
            other => Err(io::Error::other(printable(other.map_or("no reply", |it| it.1.trim_end())).to_string())),
        }
    }

    /// Runs a command of `jcmd`.
    pub fn command(&self, line: &str) -> io::Result<String> {
        self.exchange(line).map_err(|error| io::Error::other(format!("process {}: {error}", self.pid)))
    }
}
