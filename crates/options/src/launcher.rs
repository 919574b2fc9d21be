//! The launcher's options: which program to run, and what to tell the VM.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::argfile::{split_file, split_variable};
use crate::{Environment, Error};

/// The values are the modes of `sun.launcher.LauncherHelper`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramKind {
    Class = 1,
    Jar = 2,
    Module = 3,
    Source = 4,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub kind: ProgramKind,
    /// A class, a jar, or `module/class`. For a source file this is the JDK's source launcher, and the file is the first
    /// argument.
    pub name: OsString,
    pub arguments: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// What to do once the VM is up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Run(Program),
    /// Load the main class, but do not run it.
    DryRun(Program),
    Version(Stream),
    /// Print the version of the JDK in one line.
    FullVersion(Stream),
    Help(Stream),
    ExtraHelp(Stream),
    ListModules,
    DescribeModule(String),
    /// The module system does it while it starts.
    ValidateModules,
    /// No program was named: print the help, and fail.
    Usage,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandLine {
    pub vm_arguments: Vec<String>,
    pub action: Action,
    /// Print the version first.
    pub show_version: Option<Stream>,
    /// The whole `-XshowSettings` option.
    pub show_settings: Option<String>,
    pub show_resolved_modules: bool,
    /// Lines for standard error, for the caller to print.
    pub notes: Vec<String>,
}

/// Options whose value may be the next argument: spellings, the last of which is the canonical one, and what a missing
/// value is called.
const WITH_VALUE: &[(&[&str], &str)] = &[
    (&["-cp", "-classpath", "--class-path"], "class path specification"),
    (&["-p", "--module-path"], "module path specification"),
    (&["--upgrade-module-path"], "module path specification"),
    (&["-m", "--module"], "module id"),
    (&["-d", "--describe-module"], "module name"),
    (&["--source"], "source version"),
    (&["--add-modules"], "modules to be specified"),
    (&["--limit-modules"], "modules to be specified"),
    (&["--enable-native-access"], "modules to be specified"),
    (&["--add-exports"], "modules to be specified"),
    (&["--add-opens"], "modules to be specified"),
    (&["--add-reads"], "modules to be specified"),
    (&["--patch-module"], "modules to be specified"),
];

/// Old spellings of the VM's options.
const RENAMED: [(&str, &str); 8] = [
    ("-verbosegc", "-verbose:gc"),
    ("-noclassgc", "-Xnoclassgc"),
    ("-verify", "-Xverify:all"),
    ("-verifyremote", "-Xverify:remote"),
    ("-noverify", "-Xverify:none"),
    ("-debug", "-Xdebug"),
    ("-Xdiag", "-Dsun.java.launcher.diag=true"),
    ("--validate-modules", "-Djdk.module.validation=true"),
];

const VARIABLE: &str = "JDK_JAVA_OPTIONS";

impl CommandLine {
    /// Reads `arguments`, which do not include the command's name, as the launcher of JDK `jdk` would.
    pub fn parse(arguments: Vec<OsString>, jdk: u32, environment: Environment) -> Result<Self, Error> {
        let mut parser = Parser {
            line: Self {
                vm_arguments: Vec::new(),
                action: Action::Usage,
                show_version: None,
                show_settings: None,
                show_resolved_modules: false,
                notes: Vec::new(),
            },
            pending: VecDeque::new(),
            expanding: true,
            kind: ProgramKind::Class,
            dry_run: false,
        };
        if let Some(path) = environment("CLASSPATH") {
            parser.valued_option("--class-path", path);
        }
        if let Some(text) = environment(VARIABLE) {
            parser.line.notes.push(format!("NOTE: Picked up {VARIABLE}: {text}"));
            let words = split_variable(&text)
                .ok_or_else(|| Error::Launcher(format!("Error: Unmatched quote in environment variable {VARIABLE}")))?;
            parser.pending.extend(words.into_iter().map(|word| Argument::new(word.into(), true)));
        }
        parser.pending.extend(arguments.into_iter().map(|text| Argument::new(text, false)));
        if let Some(name) = parser.options()? {
            parser.program(name, jdk);
        }
        let mut line = parser.line;
        line.vm_arguments.push("-Dsun.java.launcher=SUN_STANDARD".into());
        Ok(line)
    }
}

struct Argument {
    text: OsString,
    from_variable: bool,
    /// An argument file cannot name another.
    from_file: bool,
}

impl Argument {
    fn new(text: OsString, from_variable: bool) -> Self {
        Self { text, from_variable, from_file: false }
    }
}

struct Parser {
    line: CommandLine,
    pending: VecDeque<Argument>,
    expanding: bool,
    kind: ProgramKind,
    dry_run: bool,
}

impl Parser {
    /// The next argument, with argument files expanded.
    fn next(&mut self) -> Result<Option<Argument>, Error> {
        while let Some(mut argument) = self.pending.pop_front() {
            let expanding = self.expanding && !argument.from_file;
            match argument.text.as_bytes() {
                [b'@', escaped @ ..] if expanding && escaped.starts_with(b"@") => {
                    argument.text = OsString::from_vec(escaped.to_vec());
                }
                [b'@', name @ ..] if expanding && !name.is_empty() => {
                    let file = Path::new(std::ffi::OsStr::from_bytes(name));
                    let text = std::fs::read(file)
                        .map_err(|_| Error::Launcher(format!("Error: could not open `{}'", file.display())))?;
                    for word in split_file(&text).into_iter().rev() {
                        self.pending.push_front(Argument {
                            text: OsString::from_vec(word),
                            from_file: true,
                            ..argument
                        });
                    }
                    continue;
                }
                _ => {}
            }
            return Ok(Some(argument));
        }
        Ok(None)
    }

    /// Reads the options, and gives the name of the program if one is to run.
    fn options(&mut self) -> Result<Option<OsString>, Error> {
        while let Some(argument) = self.next()? {
            let text = argument.text.to_string_lossy();
            if !text.starts_with('-') {
                if argument.from_variable {
                    let text = format!("Error: Cannot specify main class in environment variable {VARIABLE}");
                    return Err(Error::Launcher(text));
                }
                return Ok(Some(argument.text).filter(|_| self.line.action == Action::Usage));
            }
            let (option, value) = self.with_value(&text)?;
            let last = terminal_action(option);
            if argument.from_variable && (last.is_some() || matches!(option, "-jar" | "--module" | "--dry-run")) {
                return Err(Error::Launcher(format!(
                    "Error: Option {text} is not allowed in environment variable {VARIABLE}"
                )));
            }
            match (option, value, last) {
                (_, _, Some(action)) => {
                    self.line.action = action;
                    return Ok(None);
                }
                ("-jar" | "--module", _, _) if self.kind == ProgramKind::Source => {
                    return Err(Error::Launcher(format!("Error: option {text} is not allowed with --source")));
                }
                ("--module", Some(name), _) => {
                    self.kind = ProgramKind::Module;
                    return Ok(Some(name.into()));
                }
                (_, Some(value), _) => self.valued_option(option, value),
                (_, None, _) => self.plain_option(option)?,
            }
        }
        Ok(None)
    }

    /// If `text` is an option that takes a value, gives its canonical spelling and the value.
    fn with_value<'a>(&mut self, text: &'a str) -> Result<(&'a str, Option<String>), Error> {
        let (name, attached) = match text.split_once('=') {
            Some((name, value)) if text.starts_with("--") => (name, Some(value.to_owned())),
            _ => (text, None),
        };
        let Some((spellings, what)) = WITH_VALUE.iter().find(|(spellings, _)| spellings.contains(&name)) else {
            return Ok((text, None));
        };
        let canonical = spellings[spellings.len() - 1];
        let value = match attached {
            Some(value) => Some(value),
            None => self.next()?.map(|next| next.text.to_string_lossy().into_owned()),
        };
        let value = value.filter(|value| canonical == "--class-path" || !(value.is_empty() || value.starts_with('-')));
        Ok((canonical, Some(value.ok_or_else(|| Error::Usage(format!("Error: {name} requires {what}")))?)))
    }

    fn valued_option(&mut self, option: &str, value: String) {
        match option {
            "--class-path" => self.line.vm_arguments.push(format!("-Djava.class.path={}", expand_wildcards(&value))),
            "--describe-module" => self.line.action = Action::DescribeModule(value),
            "--source" => {
                self.kind = ProgramKind::Source;
                self.line.vm_arguments.push(format!("-Djdk.internal.javac.source={value}"));
            }
            _ => self.line.vm_arguments.push(format!("{option}={value}")),
        }
    }

    fn plain_option(&mut self, option: &str) -> Result<(), Error> {
        let line = &mut self.line;
        match option {
            "-jar" if self.pending.is_empty() => {
                return Err(Error::Usage("Error: -jar requires jar file specification".into()));
            }
            "-jar" => self.kind = ProgramKind::Jar,
            "-showversion" => line.show_version = Some(Stream::Err),
            "--show-version" => line.show_version = Some(Stream::Out),
            "--dry-run" => self.dry_run = true,
            "--list-modules" => line.action = Action::ListModules,
            "--show-module-resolution" => line.show_resolved_modules = true,
            "--disable-@files" => self.expanding = false,
            "-server" => {}
            "-client" => line.vm_arguments.push("-XX:TieredStopAtLevel=1".into()),
            _ if option == "-XshowSettings" || option.starts_with("-XshowSettings:") => {
                line.show_settings = Some(option.to_owned());
            }
            _ if option.starts_with("-splash:") => {
                line.notes.push("Dewar warning: splash screens are not shown".into())
            }
            _ if ["-ss", "-ms", "-mx"].iter().any(|old| option.starts_with(old)) => {
                line.vm_arguments.push(format!("-X{}", &option[1..]));
            }
            _ => {
                if option == "--validate-modules" {
                    line.action = Action::ValidateModules;
                }
                let renamed = RENAMED.iter().find(|(old, _)| *old == option);
                line.vm_arguments.push(renamed.map_or(option, |(_, new)| new).to_owned());
            }
        }
        Ok(())
    }

    fn program(&mut self, mut name: OsString, jdk: u32) {
        let mut arguments: Vec<_> = self.pending.drain(..).map(|argument| argument.text).collect();
        let vm_arguments = &mut self.line.vm_arguments;
        let has_class_path = vm_arguments.iter().any(|argument| argument.starts_with("-Djava.class.path="));
        if self.kind == ProgramKind::Class && !has_class_path {
            vm_arguments.push("-Djava.class.path=.".into());
        }
        if self.kind == ProgramKind::Class && name.as_bytes().ends_with(b".java") && Path::new(&name).exists() {
            self.kind = ProgramKind::Source;
        }
        match self.kind {
            ProgramKind::Class => {}
            ProgramKind::Jar => {
                vm_arguments.push(format!("-Djava.class.path={}", name.display()));
            }
            ProgramKind::Module => {
                let name = name.to_string_lossy();
                vm_arguments.push(format!("-Djdk.module.main={}", name.split('/').next().unwrap_or_default()));
            }
            ProgramKind::Source => {
                let class = if jdk >= 22 { "SourceLauncher" } else { "Main" };
                let launcher = format!("jdk.compiler/com.sun.tools.javac.launcher.{class}");
                arguments.insert(0, std::mem::replace(&mut name, launcher.into()));
                vm_arguments.push("--add-modules=ALL-DEFAULT".into());
            }
        }
        let command: Vec<_> = [&name].into_iter().chain(&arguments).map(|word| word.to_string_lossy()).collect();
        vm_arguments.push(format!("-Dsun.java.command={}", command.join(" ")));
        let program = Program { kind: self.kind, name, arguments };
        self.line.action = if self.dry_run { Action::DryRun(program) } else { Action::Run(program) };
    }
}

/// The options after which the launcher reads no others.
fn terminal_action(option: &str) -> Option<Action> {
    Some(match option {
        "-version" | "-Xinternalversion" => Action::Version(Stream::Err),
        "--version" => Action::Version(Stream::Out),
        "-fullversion" => Action::FullVersion(Stream::Err),
        "--full-version" => Action::FullVersion(Stream::Out),
        "-help" | "-h" | "-?" => Action::Help(Stream::Err),
        "--help" => Action::Help(Stream::Out),
        "-X" => Action::ExtraHelp(Stream::Err),
        "--help-extra" => Action::ExtraHelp(Stream::Out),
        _ => return None,
    })
}

/// Replaces each entry `dir/*` by the jars in `dir`. They come in the directory's own order, as with `java`: sorting
/// them could change which of two copies of a class a deployed program gets.
fn expand_wildcards(class_path: &str) -> String {
    let expand = |entry: &str| {
        let directory = entry.strip_suffix('*').filter(|rest| rest.is_empty() || rest.ends_with('/'))?;
        if Path::new(entry).exists() {
            return None;
        }
        let files = std::fs::read_dir(if directory.is_empty() { "." } else { directory }).ok()?;
        let jars: Vec<_> = files
            .filter_map(|file| file.ok()?.file_name().into_string().ok())
            .filter(|name| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':'))
            .map(|name| format!("{directory}{name}"))
            .collect();
        (!jars.is_empty()).then(|| jars.join(":"))
    };
    class_path.split(':').map(|entry| expand(entry).unwrap_or_else(|| entry.to_owned())).collect::<Vec<_>>().join(":")
}
