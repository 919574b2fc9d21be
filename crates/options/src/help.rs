//! The listings that the flag tables yield.

use std::fmt::Write;

use crate::hotspot::{self, Effect, Lock};
use crate::value::Setting;
use crate::{FlagInfo, Flags, Value};

impl FlagInfo {
    /// The option that gives the flag its value.
    pub fn option(&self) -> String {
        match &self.value {
            Value::Bool(on) => format!("-XX:{}{}", if *on { '+' } else { '-' }, self.name),
            value => format!("-XX:{}={value}", self.name),
        }
    }
}

impl Flags {
    fn sorted(&self) -> Vec<FlagInfo> {
        let mut flags = self.list();
        flags.sort_by_key(|flag| flag.name);
        flags
    }

    /// A line with the flags that were set, and the heap's size.
    pub fn command_line(&self) -> String {
        let shown = self.sorted().into_iter().filter(|flag| flag.given || flag.name == "MaxHeapSize");
        shown.map(|flag| flag.option() + " ").collect::<String>() + "\n"
    }

    pub fn table(&self) -> String {
        let mut text = "[Global flags]\n".to_owned();
        for FlagInfo { name, value, given, .. } in self.sorted() {
            let origin = if given { "command line" } else { "default" };
            let (kind, value) = (value.type_name(), value.to_string());
            let _ = writeln!(text, "{kind:>9} {name:<40} = {value:<41} {{product}} {{{origin}}}");
        }
        text
    }

    /// What the `Print` flags ask to see on standard output at the start.
    pub fn requested_listings(&self) -> String {
        let line = self.print_command_line_flags.then(|| self.command_line());
        line.into_iter().chain(self.print_flags_final.then(|| self.table())).collect()
    }
}

/// The part of `-X`'s help that lists the `-XX` flags.
pub fn flags_help() -> String {
    let mut text = String::from("Dewar's -XX flags, with their defaults:\n\n");
    for flag in Flags::default().list() {
        let _ = writeln!(text, "    {}\n{:22}{}", flag.option(), "", flag.help);
    }
    text
}

/// The tables at the end of `docs/options.md`.
pub fn reference() -> String {
    let own = Flags::default().list();
    let mut text = String::from("## Flags that Dewar acts on\n\n| Default | Meaning |\n|---|---|\n");
    for flag in &own {
        let _ = writeln!(text, "| `{}` | {} |", flag.option(), flag.help);
    }
    let mut names: Vec<_> = hotspot::all().filter(|flag| flag.lock == Lock::None).map(|flag| flag.name).collect();
    names.dedup();
    names.retain(|name| !own.iter().any(|flag| flag.name == *name) && !crate::vm::is_alias(name));
    let (ignored, reported): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| {
        [true, false].into_iter().all(|on| hotspot::effect(name, Setting::Switch(on)) == Effect::Tuning)
    });
    for (title, names) in [("HotSpot flags that get a warning", reported), ("HotSpot flags that are ignored", ignored)]
    {
        let _ = writeln!(text, "\n## {title}\n");
        let mut width = 0;
        for name in names {
            if width + name.len() > 117 {
                text.push('\n');
                width = 0;
            }
            let _ = write!(text, "{}`{name}`", if width == 0 { "" } else { " " });
            width += name.len() + 3;
        }
        text.push('\n');
    }
    text
}
