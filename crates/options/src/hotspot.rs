//! The flags of HotSpot that Dewar accepts without acting on them.
//!
//! `hotspot_flags.txt` has a line for each: name, type, lock, and the JDKs that know it. It is searched as text, so a
//! command line without such flags never touches it. `scripts/hotspot-flags` writes it.

use crate::value::{FlagType, Misuse, Setting};

const TABLE: &str = include_str!("hotspot_flags.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    None,
    Diagnostic,
    Experimental,
}

#[derive(Clone, Copy, Debug)]
pub struct Flag {
    pub name: &'static str,
    pub lock: Lock,
    kind: &'static str,
    jdks: &'static str,
}

impl Flag {
    fn of_line(line: &'static str) -> Option<Self> {
        let mut words = line.splitn(4, ' ');
        let (name, kind) = (words.next()?, words.next()?);
        let lock = match words.next()? {
            "diagnostic" => Lock::Diagnostic,
            "experimental" => Lock::Experimental,
            _ => Lock::None,
        };
        Some(Self { name, lock, kind, jdks: words.next()? })
    }

    pub fn check(self, setting: Setting) -> Result<(), Misuse> {
        match (self.kind, setting) {
            ("bool", _) => bool::from_setting(setting).map(drop),
            ("signed", _) => isize::from_setting(setting).map(drop),
            ("unsigned", _) => usize::from_setting(setting).map(drop),
            ("double", _) => f64::from_setting(setting).map(drop),
            ("text", Setting::Switch(_)) => Err(Misuse::UnexpectedSign),
            _ => Ok(()),
        }
    }
}

pub fn all() -> impl Iterator<Item = Flag> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(Flag::of_line)
}

pub fn find(name: &str, jdk: u32) -> Option<Flag> {
    let start = format!("\n{name} ");
    let mut flags = TABLE.match_indices(&start).filter_map(|(at, _)| Flag::of_line(TABLE[at + 1..].lines().next()?));
    flags.find(|flag| flag.name == name && flag.jdks.split(' ').any(|other| other.parse() == Ok(jdk)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It only tunes HotSpot, or asks for what Dewar does anyway.
    Tuning,
    /// It asks for a collector with other guarantees.
    Collector,
    /// It promises behaviour or output that Dewar does not give.
    Unkept,
}

const COLLECTORS: [&str; 3] = ["UseZGC", "UseShenandoahGC", "UseEpsilonGC"];

/// A flag that starts with one of these promises output or a check.
const PROMISING_PREFIXES: [&str; 9] =
    ["Print", "Trace", "Log", "Dump", "Verify", "DTrace", "Display", "FlightRecorder", "HeapDump"];

/// Flags that promise something when they are switched on or given a value.
const PROMISING: &[&str] = &[
    "AOTCacheOutput",
    "AOTConfiguration",
    "AllocateHeapAt",
    "AllowParallelDefineClass",
    "AllowRedefinitionToAddDeleteMethods",
    "ArchiveClassesAtExit",
    "AutoBoxCacheMax",
    "CheckJNICalls",
    "CompileCommandFile",
    "CompileOnly",
    "EnableJVMCI",
    "ErrorFileToStdout",
    "ExtendedDTraceProbes",
    "NativeMemoryTracking",
    "OnError",
    "PerfDataSaveFile",
    "PerfDataSaveToFile",
    "PreserveFramePointer",
    "RelaxAccessControlCheck",
    "RestoreMXCSROnJNICalls",
    "SafepointTimeout",
    "SelfDestructTimer",
    "ShowMessageBoxOnError",
    "StartFlightRecording",
    "SuppressFatalErrorMessage",
    "ThreadPriorityPolicy",
    "UseJVMCICompiler",
    "UseLargePages",
];

/// Flags that promise something when they are switched off.
const PROMISING_WHEN_OFF: [&str; 4] =
    ["CompactStrings", "RestrictContended", "StackTraceInThrowable", "UseInterpreter"];

/// Flags that match [`PROMISING_PREFIXES`], but ask for what happens anyway.
const ADJUSTING: [&str; 1] = ["DisplayVMOutputToStderr"];

pub fn effect(name: &str, setting: Setting) -> Effect {
    let unkept = match setting {
        Setting::Switch(false) => PROMISING_WHEN_OFF.contains(&name),
        _ if COLLECTORS.contains(&name) => return Effect::Collector,
        Setting::Assign("off" | "0" | "") => false,
        _ if ADJUSTING.contains(&name) => false,
        _ => PROMISING.contains(&name) || PROMISING_PREFIXES.iter().any(|prefix| name.starts_with(prefix)),
    };
    if unkept { Effect::Unkept } else { Effect::Tuning }
}
