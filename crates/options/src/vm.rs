//! The VM's options: what `JNI_CreateJavaVM` receives, between `JAVA_TOOL_OPTIONS` and `_JAVA_OPTIONS`.

use std::path::PathBuf;

use crate::argfile::split_variable;
use crate::hotspot::{self, Effect, Lock};
use crate::value::{FlagType, Misuse, Setting};
use crate::{Assertions, Environment, Error, Flags, Log, heap, machine};

const KB: usize = 1 << 10;

const SMALLEST_STACK_KB: usize = 136;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    Interpreted,
    #[default]
    Mixed,
    Compiled,
}

/// A native agent. `-javaagent:X` is the library `instrument` with the options `X`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    /// A name to look up among the JDK's libraries, or a path if `is_path`.
    pub library: String,
    pub is_path: bool,
    pub options: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct VmOptions {
    pub flags: Flags,
    pub mode: Mode,
    /// From `-D` and the module options. No name occurs twice.
    pub properties: Vec<(String, String)>,
    /// Whether any of `logs` asks for loaded classes.
    pub verbose_class: bool,
    /// Whether any of `logs` asks for collections.
    pub verbose_gc: bool,
    pub logs: Vec<Log>,
    pub enable_preview: bool,
    /// `--finalization=disabled`.
    pub no_finalization: bool,
    pub assertions: Assertions,
    pub boot_class_path_append: Vec<PathBuf>,
    /// Each module's name, and the directories and jars that patch it.
    pub patches: Vec<(String, Vec<PathBuf>)>,
    pub agents: Vec<Agent>,
    /// What `RuntimeMXBean.getInputArguments` gives.
    pub arguments: Vec<String>,
    /// Lines for standard error, for the caller to print.
    pub notes: Vec<String>,
    /// The feature version of the JDK, whose HotSpot decides which flags exist.
    jdk: u32,
}

/// Module options that may be repeated, and the properties, numbered from 0, that carry them to the class library.
const NUMBERED: [(&str, &str); 6] = [
    ("--add-modules", "jdk.module.addmods"),
    ("--add-reads", "jdk.module.addreads"),
    ("--add-exports", "jdk.module.addexports"),
    ("--add-opens", "jdk.module.addopens"),
    ("--enable-native-access", "jdk.module.enable.native.access"),
    ("--patch-module", "jdk.module.patch"),
];

/// Options that are another spelling of a property, and the first JDK that has them.
const SINGLE: [(&str, &str, u32); 5] = [
    ("--module-path", "jdk.module.path", 9),
    ("--upgrade-module-path", "jdk.module.upgrade.path", 9),
    ("--limit-modules", "jdk.module.limitmods", 9),
    ("--illegal-native-access", "jdk.module.illegal.native.access", 24),
    ("--sun-misc-unsafe-memory-access", "sun.misc.unsafe.memory.access", 23),
];

/// Options that are another spelling of other options.
const ALIASES: &[(&str, &[&str])] = &[
    ("-Xbatch", &["-XX:-BackgroundCompilation"]),
    ("-Xrs", &["-XX:+ReduceSignalUsage"]),
    ("-Xverify", &["-Xverify:all"]),
    ("-Xfuture", &["-Xverify:all"]),
    ("-Xverify:all", &["-XX:+BytecodeVerificationLocal", "-XX:+BytecodeVerificationRemote"]),
    ("-Xverify:remote", &["-XX:-BytecodeVerificationLocal", "-XX:+BytecodeVerificationRemote"]),
    ("-Xverify:none", &["-XX:-BytecodeVerificationLocal", "-XX:-BytecodeVerificationRemote"]),
    ("-verbose", &["-Xlog:class+load"]),
    ("-verbose:class", &["-Xlog:class+load"]),
    ("-verbose:gc", &["-Xlog:gc"]),
    ("-verbose:module", &["-Xlog:module+load"]),
    ("-verbose:jni", &["-Xlog:jni+resolve"]),
    ("-XX:+PrintGC", &["-Xlog:gc"]),
    ("-XX:+PrintGCDetails", &["-Xlog:gc"]),
    ("-XX:-UseCompiler", &["-Xint"]),
    ("-XX:TieredStopAtLevel=0", &["-Xint"]),
    ("-XX:+AlwaysTenure", &["-XX:MaxTenuringThreshold=0"]),
    ("-XX:+NeverTenure", &["-XX:MaxTenuringThreshold=16"]),
    ("-XX:+PrintFlagsInitial", &["-XX:+PrintFlagsFinal"]),
    ("-Xcheck:jni", &["-XX:+CheckJNICalls"]),
    ("-Xnoclassgc", &["-XX:-ClassUnloading"]),
    ("-Xshare:auto", &[]),
    ("-Xshare:on", &[]),
    ("-Xshare:off", &[]),
    ("-Xlog:async", &[]),
    ("-Xdebug", &[]),
    ("-Xnoagent", &[]),
];

/// Options of the form `-Xmx1g`: the flags that they set, and what the size is called when it is malformed.
const SIZES: [(&str, &[&str], &str); 3] = [
    ("-Xmx", &["MaxHeapSize"], "maximum heap size"),
    ("-Xms", &["InitialHeapSize"], "initial heap size"),
    ("-Xmn", &["NewSize", "MaxNewSize"], "initial young generation size"),
];

/// Flags of older JDKs that give a share of memory as a divisor, and the flags that give it as a percentage.
const FRACTIONS: [(&str, &str); 3] = [
    ("MaxRAMFraction", "MaxRAMPercentage"),
    ("MinRAMFraction", "MinRAMPercentage"),
    ("InitialRAMFraction", "InitialRAMPercentage"),
];

/// What launchers pass for the VM's information, rather than at the user's wish.
const LAUNCHER_PROPERTIES: [&str; 3] = ["-Djava.class.path=", "-Dsun.java.command=", "-Dsun.java.launcher"];

impl VmOptions {
    /// Reads `arguments` as HotSpot `jdk` would. `lenient` is JNI's `ignoreUnrecognized`.
    pub fn parse(arguments: &[String], jdk: u32, lenient: bool, environment: Environment) -> Result<Self, Error> {
        let mut options = Self { jdk, ..Self::default() };
        let mut all = options.variable("JAVA_TOOL_OPTIONS", environment)?;
        all.extend_from_slice(arguments);
        all.extend(options.variable("_JAVA_OPTIONS", environment)?);
        let mut all = expand_options_files(all)?;

        // This flag covers the options before it too.
        let ignoring = all.iter().rfind(|option| option.ends_with("IgnoreUnrecognizedVMOptions"));
        let ignoring = ignoring.is_some_and(|option| option.starts_with("-XX:+"));
        for option in &all {
            let skippable = ignoring || (lenient && (option.starts_with("-X") || option.starts_with('_')));
            match options.apply(option) {
                Err(Refusal::Unknown(_)) if skippable => {}
                Err(Refusal::Unknown(text) | Refusal::Invalid(text)) => return Err(Error::Option(text)),
                Ok(()) => {}
            }
        }
        all.retain(|option| !LAUNCHER_PROPERTIES.iter().any(|prefix| option.starts_with(prefix)));
        options.arguments = all;
        options.settle()?;
        Ok(options)
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    /// What `Runtime.availableProcessors` gives. It reads several files, so keep the answer.
    pub fn processors(&self) -> usize {
        match self.flags.active_processor_count {
            count @ 1.. => count as usize,
            _ => machine::processors(self.flags.use_container_support),
        }
    }

    fn variable(&mut self, name: &str, environment: Environment) -> Result<Vec<String>, Error> {
        let Some(text) = environment(name) else { return Ok(Vec::new()) };
        self.notes.push(format!("Picked up {name}: {text}"));
        split_variable(&text).ok_or_else(|| Error::Option(format!("Unmatched quote in {name}")))
    }

    pub fn set_property(&mut self, name: &str, value: &str) {
        self.properties.retain(|(other, _)| other != name);
        self.properties.push((name.to_owned(), value.to_owned()));
    }

    fn add_numbered(&mut self, prefix: &str, value: &str) {
        let number = self.properties.iter().filter(|(name, _)| name.starts_with(prefix)).count();
        self.set_property(&format!("{prefix}.{number}"), value);
    }

    fn warn(&mut self, text: std::fmt::Arguments) {
        if self.flags.print_warnings {
            self.notes.push(format!("Dewar warning: {text}"));
        }
    }

    fn apply(&mut self, option: &str) -> Result<(), Refusal> {
        let unknown = || Refusal::Unknown(format!("Unrecognized option: {option}"));
        if let Some(property) = option.strip_prefix("-D") {
            let (name, value) = property.split_once('=').unwrap_or((property, ""));
            self.set_property(name, value);
            return Ok(());
        }
        if option.starts_with("--") {
            return self.apply_long(option).ok_or_else(unknown)?;
        }
        if let Some((_, others)) = ALIASES.iter().find(|(alias, _)| *alias == option) {
            return others.iter().try_for_each(|other| self.apply(other));
        }
        if let Some(command) = option.strip_prefix("-XX:CompileCommand=") {
            let (verb, pattern) = command.split_once([',', ' ']).unwrap_or((command, ""));
            match verb {
                "exclude" => self.flags.exclude_methods.add(pattern),
                "compileonly" => self.flags.compile_only_methods.add(pattern),
                "dontinline" => self.flags.dont_inline_methods.add(pattern),
                "inline" => self.flags.inline_methods.add(pattern),
                "quiet" => {}
                _ => self.warn(format_args!("{option} is not honoured")),
            }
            return Ok(());
        }
        if let Some(count) = option.strip_prefix("-XX:CompileThreshold=") {
            return self.apply_flag(&format!("Tier3InvocationThreshold={count}"));
        }
        if let Some(flag) = option.strip_prefix("-XX:") {
            return self.apply_flag(flag);
        }
        if let Some((prefix, flags, what)) = SIZES.iter().find(|(prefix, ..)| option.starts_with(prefix)) {
            let size = &option[prefix.len()..];
            let valid = usize::from_text(size).is_some_and(|size| size > 0 || *prefix == "-Xms");
            let set = valid && flags.iter().all(|flag| self.flags.set(flag, Setting::Assign(size)) == Some(Ok(())));
            return if set { Ok(()) } else { Err(Refusal::Invalid(format!("Invalid {what}: {option}"))) };
        }
        if let Some(size) = option.strip_prefix("-Xss") {
            let kb = usize::from_text(size).map(|size| size.div_ceil(KB).to_string());
            return kb
                .and_then(|kb| self.flags.set("ThreadStackSize", Setting::Assign(&kb))?.ok())
                .ok_or_else(|| Refusal::Invalid(format!("Invalid thread stack size: {option}")));
        }
        match option.split_once(':').map_or((option, None), |(name, value)| (name, Some(value))) {
            ("-Xint", None) => self.mode = Mode::Interpreted,
            ("-Xmixed", None) => self.mode = Mode::Mixed,
            ("-Xcomp", None) => self.mode = Mode::Compiled,
            ("-ea" | "-enableassertions", target) => self.assertions.add(target, true),
            ("-da" | "-disableassertions", target) => self.assertions.add(target, false),
            ("-esa" | "-enablesystemassertions", None) => self.assertions.system = true,
            ("-dsa" | "-disablesystemassertions", None) => self.assertions.system = false,
            ("-Xbootclasspath/a", Some(path)) => self.boot_class_path_append.extend(split_path(path)),
            ("-Xbootclasspath" | "-Xbootclasspath/p", Some(_)) => {
                return Err(Refusal::Invalid(format!("{option} is no longer a supported option.")));
            }
            ("-Xlog", Some("disable")) => self.logs.clear(),
            ("-Xlog", text) => self.add_log(text.unwrap_or_default(), option)?,
            ("-Xloggc", Some(file)) => self.add_log(&format!("gc:file={file}"), option)?,
            ("-Xshare", Some("dump")) => self.warn(format_args!("{option} has no effect: there is no CDS archive")),
            ("-javaagent", Some(options)) => {
                self.agents.push(Agent { library: "instrument".into(), is_path: false, options: Some(options.into()) });
                self.add_numbered("jdk.module.addmods", "java.instrument");
            }
            (kind @ ("-agentlib" | "-agentpath"), Some(text)) => {
                let (library, options) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b.into())));
                self.agents.push(Agent { library: library.into(), is_path: kind == "-agentpath", options });
            }
            (name, options) => {
                let library = name.strip_prefix("-Xrun").ok_or_else(unknown)?.into();
                self.agents.push(Agent { library, is_path: false, options: options.map(Into::into) });
            }
        }
        Ok(())
    }

    /// None if there is no such option.
    fn apply_long(&mut self, option: &str) -> Option<Result<(), Refusal>> {
        match option.split_once('=') {
            None if option == "--enable-preview" => self.enable_preview = true,
            None => return None,
            Some(("--finalization", value @ ("enabled" | "disabled"))) if self.jdk >= 18 => {
                self.no_finalization = value == "disabled";
            }
            Some(("--illegal-access", _)) => {
                self.warn(format_args!("Ignoring option {option}; support was removed in 17.0"))
            }
            Some((name, value)) => {
                if let Some((_, prefix)) = NUMBERED.iter().find(|(other, _)| *other == name) {
                    self.add_numbered(prefix, value);
                } else {
                    let (_, property, _) =
                        SINGLE.iter().find(|(other, _, since)| *other == name && self.jdk >= *since)?;
                    self.set_property(property, value);
                }
                if name == "--patch-module" {
                    let Some((module, path)) = value.split_once('=') else {
                        return Some(Err(Refusal::Invalid("Missing '=' after module name".into())));
                    };
                    self.patches.push((module.to_owned(), split_path(path).collect()));
                }
            }
        }
        Some(Ok(()))
    }

    /// `flag` is what follows `-XX:`.
    fn apply_flag(&mut self, flag: &str) -> Result<(), Refusal> {
        let text = flag.strip_prefix(['+', '-']).unwrap_or(flag);
        let (name, setting) = match text.split_once(['=', ':']) {
            _ if text.len() < flag.len() => (text, Setting::Switch(flag.starts_with('+'))),
            Some((name, value)) => (name, Setting::Assign(value)),
            None => (text, Setting::Bare),
        };
        let outcome = match self.flags.set(name, setting) {
            Some(outcome) => outcome,
            None => self.accept_hotspot_flag(name, setting, flag)?,
        };
        outcome.map_err(|misuse| match misuse {
            Misuse::MissingSign => Refusal::Invalid(format!("Missing +/- setting for VM option '{text}'")),
            Misuse::UnexpectedSign => Refusal::Invalid(format!("Unexpected +/- setting in VM option '{text}'")),
            Misuse::BadValue => Refusal::Invalid(format!("Improperly specified VM option '{text}'")),
        })
    }

    fn accept_hotspot_flag(&mut self, name: &str, setting: Setting, flag: &str) -> Result<Result<(), Misuse>, Refusal> {
        let unsigned = flag.trim_start_matches(['+', '-']);
        let known = hotspot::find(name, self.jdk)
            .ok_or_else(|| Refusal::Unknown(format!("Unrecognized VM option '{unsigned}'")))?;
        let lock = match known.lock {
            Lock::Diagnostic if !self.flags.unlock_diagnostic_vm_options => Some(("diagnostic", "Diagnostic")),
            Lock::Experimental if !self.flags.unlock_experimental_vm_options => Some(("experimental", "Experimental")),
            _ => None,
        };
        if let Some((kind, key)) = lock {
            return Err(Refusal::Unknown(format!(
                "Error: VM option '{name}' is {kind} and must be enabled via -XX:+Unlock{key}VMOptions.\n\
                 Error: The unlock option must precede '{name}'.\nImproperly specified VM option '{unsigned}'"
            )));
        }
        if let Some((_, percentage)) = FRACTIONS.iter().find(|(fraction, _)| *fraction == name) {
            let share = usize::from_setting(setting).map(|divisor| (100.0 / divisor as f64).to_string());
            return Ok(share.and_then(|share| self.flags.set(percentage, Setting::Assign(&share)).expect("a flag")));
        }
        match hotspot::effect(name, setting) {
            Effect::Tuning => {}
            Effect::Collector => self.warn(format_args!(
                "-XX:{flag} has no effect: Dewar runs its own generational collector, which stops the world"
            )),
            Effect::Unkept => self.warn(format_args!("-XX:{flag} is not supported, and has no effect")),
        }
        Ok(known.check(setting))
    }

    fn add_log(&mut self, text: &str, option: &str) -> Result<(), Refusal> {
        let unwritten = Log::add(&mut self.logs, text)
            .ok_or_else(|| Refusal::Invalid(format!("Invalid -Xlog option '{option}'")))?;
        if !unwritten.is_empty() {
            self.warn(format_args!(
                "nothing is logged for {}: the tags are gc, class+load, cache and cache+code",
                unwritten.join(",")
            ));
        }
        Ok(())
    }

    /// Works out what follows from several options together.
    fn settle(&mut self) -> Result<(), Error> {
        self.verbose_gc = self.logs.iter().any(|log| log.gc);
        self.verbose_class = self.logs.iter().any(|log| log.class_load);
        let flags = &mut self.flags;
        if flags.thread_stack_size == 0 {
            flags.thread_stack_size = Flags::default().thread_stack_size;
        } else if flags.thread_stack_size < SMALLEST_STACK_KB {
            return Err(Error::Option(format!(
                "\nThe Java thread stack size specified is too small. Specify at least {SMALLEST_STACK_KB}k"
            )));
        }
        heap::settle(flags)
    }
}

enum Refusal {
    /// May be skipped on request.
    Unknown(String),
    Invalid(String),
}

fn split_path(path: &str) -> impl Iterator<Item = PathBuf> {
    path.split(':').filter(|entry| !entry.is_empty()).map(PathBuf::from)
}

/// Replaces `-XX:VMOptionsFile=F` by the options in F, and `-XX:Flags=F` by the flags in it.
fn expand_options_files(options: Vec<String>) -> Result<Vec<String>, Error> {
    let mut expanded = Vec::with_capacity(options.len());
    for option in options {
        let (file, prefix) = match option.split_once('=') {
            Some(("-XX:VMOptionsFile", file)) => (file, ""),
            Some(("-XX:Flags", file)) => (file, "-XX:"),
            _ => {
                expanded.push(option);
                continue;
            }
        };
        let text = std::fs::read_to_string(file)
            .map_err(|_| Error::Option(format!("Could not open options file '{file}'")))?;
        for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let words = split_variable(line).ok_or_else(|| Error::Option(format!("Unmatched quote in {file}")))?;
            expanded.extend(words.iter().map(|word| format!("{prefix}{word}")));
        }
    }
    Ok(expanded)
}

/// Whether a setting of this HotSpot flag is read as another option.
pub(crate) fn is_alias(flag: &str) -> bool {
    ALIASES.iter().any(|(alias, _)| alias.strip_prefix("-XX:").is_some_and(|signed| &signed[1..] == flag))
        || FRACTIONS.iter().any(|(fraction, _)| *fraction == flag)
}
