//! `-Xlog` and `-verbose`, in the line format of HotSpot's unified logging.

use std::ffi::CStr;
use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use dewar_options::{Decorator, Log, LogTarget, VmOptions};

use crate::time::since_epoch;

type Output = (Log, Option<File>);

/// A kind of message.
pub struct Topic {
    tags: &'static str,
    is_wanted: fn(&Log) -> bool,
    on: AtomicBool,
}

pub static GC: Topic = Topic { tags: "gc", is_wanted: |log| log.gc, on: AtomicBool::new(false) };
pub static CLASS_LOAD: Topic =
    Topic { tags: "class,load", is_wanted: |log| log.class_load, on: AtomicBool::new(false) };

pub static CACHE: Topic = Topic { tags: "cache", is_wanted: |log| log.cache, on: AtomicBool::new(false) };

/// Each stored compilation that is not installed, and why.
pub static CACHE_CODE: Topic =
    Topic { tags: "cache,code", is_wanted: |log| log.cache_code, on: AtomicBool::new(false) };

/// When the logs were opened, and each with its file if it has one.
static OUTPUTS: OnceLock<(Instant, Vec<Output>)> = OnceLock::new();

pub fn open(options: &VmOptions) -> Result<(), String> {
    let open = |log: &Log| {
        let LogTarget::File(name) = &log.target else { return Ok(None) };
        let started = calendar(since_epoch(), false, c"%Y-%m-%d_%H-%M-%S");
        let name = dewar_options::with_pid(name).replace("%t", &started);
        File::create(&name).map(Some).map_err(|error| format!("Error opening log file '{name}': {error}"))
    };
    let outputs = options.logs.iter().map(|log| open(log).map(|file| (log.clone(), file))).collect::<Result<_, _>>()?;
    OUTPUTS.get_or_init(|| (Instant::now(), outputs));
    CACHE_CODE.on.store(options.logs.iter().any(|log| log.cache_code), Relaxed);
    CACHE.on.store(options.logs.iter().any(|log| log.cache), Relaxed);
    GC.on.store(options.verbose_gc, Relaxed);
    CLASS_LOAD.on.store(options.verbose_class, Relaxed);
    Ok(())
}

impl Topic {
    pub fn is_on(&self) -> bool {
        self.on.load(Relaxed)
    }

    pub fn switch(&self) -> &AtomicBool {
        &self.on
    }

    #[inline]
    pub fn write(&self, message: fmt::Arguments) {
        if self.on.load(Relaxed) {
            self.write_everywhere(message);
        }
    }

    /// A topic that was switched on while the program ran goes to standard output. A full disk loses the message.
    #[cold]
    fn write_everywhere(&self, message: fmt::Arguments) {
        let outputs = OUTPUTS.get().into_iter().flat_map(|(_, outputs)| outputs);
        let mut outputs = outputs.filter(|(log, _)| (self.is_wanted)(log)).peekable();
        if outputs.peek().is_none() {
            let line = self.line(&[Decorator::Uptime, Decorator::Level, Decorator::Tags], message);
            let _ = io::stdout().write_all(line.as_bytes());
        }
        for (log, file) in outputs {
            let line = self.line(&log.decorators, message);
            let _ = match file.as_ref() {
                Some(mut file) => file.write_all(line.as_bytes()),
                None if log.target == LogTarget::Stderr => io::stderr().write_all(line.as_bytes()),
                None => io::stdout().write_all(line.as_bytes()),
            };
        }
    }

    fn line(&self, decorators: &[Decorator], message: fmt::Arguments) -> String {
        let (now, uptime) = (since_epoch(), OUTPUTS.get().map_or(Duration::ZERO, |(opened, _)| opened.elapsed()));
        let time = |utc| {
            let (day, zone) = (calendar(now, utc, c"%Y-%m-%dT%H:%M:%S"), calendar(now, utc, c"%z"));
            format!("{day}.{:03}{zone}", now.subsec_millis())
        };
        let mut line = String::new();
        for decorator in decorators {
            let _ = match decorator {
                Decorator::Time => write!(line, "[{}]", time(false)),
                Decorator::UtcTime => write!(line, "[{}]", time(true)),
                Decorator::Uptime => write!(line, "[{:.3}s]", uptime.as_secs_f64()),
                Decorator::TimeMillis => write!(line, "[{}ms]", now.as_millis()),
                Decorator::UptimeMillis => write!(line, "[{}ms]", uptime.as_millis()),
                Decorator::TimeNanos => write!(line, "[{}ns]", now.as_nanos()),
                Decorator::UptimeNanos => write!(line, "[{}ns]", uptime.as_nanos()),
                Decorator::Hostname => write!(line, "[{}]", rustix::system::uname().nodename().to_string_lossy()),
                Decorator::Pid => write!(line, "[{}]", std::process::id()),
                Decorator::Tid => write!(line, "[{}]", rustix::thread::gettid().as_raw_nonzero()),
                Decorator::Level => write!(line, "[info]"),
                Decorator::Tags => write!(line, "[{}]", self.tags),
            };
        }
        let _ = writeln!(line, "{}{message}", if decorators.is_empty() { "" } else { " " });
        line
    }
}

/// The present time, in a format of `strftime`.
pub fn local_time(format: &CStr) -> String {
    calendar(since_epoch(), false, format)
}

/// `strftime`.
fn calendar(time: Duration, utc: bool, format: &CStr) -> String {
    let (seconds, mut text) = (time.as_secs() as libc::time_t, [0u8; 64]);
    // SAFETY: all zeroes are a `tm`, and `strftime` stays within the size that it is given.
    let length = unsafe {
        let mut parts = std::mem::zeroed();
        (if utc { libc::gmtime_r } else { libc::localtime_r })(&seconds, &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
