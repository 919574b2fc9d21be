//! Reading what tools ask of a VM.
//!
//! A request is five strings that each end in NUL: the protocol's version, an operation and three arguments. Version 1 serves
//! the tools of every JDK. The first argument of the operation `jcmd` is a command and its parameters.

use std::ffi::CStr;
use std::io::{BufRead, BufReader, Read};

const LONGEST: u64 = 256 << 10;

pub enum Request {
    Operation(String, [String; 3]),
    OtherVersion,
}

/// None if it is incomplete or too long.
pub fn read(source: impl Read) -> Option<Request> {
    let mut reader = BufReader::new(source.take(LONGEST));
    let mut next = || {
        let mut bytes = Vec::new();
        reader.read_until(0, &mut bytes).ok()?;
        Some(String::from_utf8_lossy(bytes.strip_suffix(&[0])?).into_owned())
    };
    Some(if next()? == "1" { Request::Operation(next()?, [next()?, next()?, next()?]) } else { Request::OtherVersion })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `name`, or `name=true`.
    Switch,
    /// `name=value`.
    Setting,
    Required,
    Optional,
}

pub struct Parameter {
    pub name: &'static CStr,
    pub form: Form,
    pub help: &'static CStr,
}

/// The parameters that a request has, by name.
pub struct Given(pub Vec<(&'static str, String)>);

impl Given {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(other, _)| *other == name).map(|(_, value)| value.as_str())
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }
}

pub fn text(name: &'static CStr) -> &'static str {
    name.to_str().expect("the table is in ASCII")
}

/// Spaces separate words, except between quotes. None if a quote is not closed.
pub fn words(line: &str) -> Option<Vec<String>> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for c in line.chars() {
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            (_, None) if c.is_whitespace() => words.push(String::new()),
            _ => words.last_mut()?.push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    quote.is_none().then_some(words)
}

pub fn parse(parameters: &[Parameter], words: &[String]) -> Result<Given, String> {
    let (named, positional): (Vec<_>, Vec<_>) =
        parameters.iter().partition(|parameter| matches!(parameter.form, Form::Switch | Form::Setting));
    let (mut given, mut positional) = (Vec::new(), positional.into_iter());
    for word in words {
        let (name, value) = word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
        let unknown = || format!("Unknown argument '{name}' in diagnostic command.");
        let (parameter, value) = match (named.iter().find(|parameter| text(parameter.name) == name), value) {
            (Some(&switch), None | Some("true" | "false")) if switch.form == Form::Switch => {
                (switch, value.unwrap_or("true"))
            }
            (Some(&setting), Some(value)) if setting.form == Form::Setting => (setting, value),
            (Some(_), _) => return Err(format!("The option {name} has a bad value, or lacks one.")),
            (None, _) => (positional.next().filter(|_| !word.starts_with('-')).ok_or_else(unknown)?, word.as_str()),
        };
        given.push((text(parameter.name), value.to_owned()));
    }
    match positional.find(|parameter| parameter.form == Form::Required) {
        Some(missing) => Err(format!("The argument '{}' is mandatory.", text(missing.name))),
        None => Ok(Given(given)),
    }
}
