//! Requests on the attach socket, and the counters that `dewarctl` reads from another process. No command is carried out.

use dewar_counters::request::{self, Form, Parameter, Request, text};
use dewar_counters::{Counter, Value};
use dewar_jdk::tools::commands::{self, COMMANDS, Command};
use dewar_options::Flags;

/// A request with each of the command's parameters.
fn sample(command: &Command) -> Vec<u8> {
    let word = |parameter: &Parameter| match parameter.form {
        Form::Switch => format!(" {}=true", text(parameter.name)),
        Form::Setting => format!(" {}=1", text(parameter.name)),
        Form::Required => " HeapDumpPath".into(),
        Form::Optional => " 'two words'\"\u{e9}\"".into(),
    };
    format!("1\0jcmd\0{}{}\0\0\0", text(command.name), String::from_iter(command.parameters.iter().map(word))).into()
}

/// Whether the VM would take the value. The flags are not kept.
fn change_flag(name: &str, value: &str) -> bool {
    Flags::default().change(name, value).is_ok()
}

pub fn samples() -> Vec<Vec<u8>> {
    let setting = b"1\0setflag\0HeapDumpOnOutOfMemoryError\0true\0\0".to_vec();
    let counter = |value| Counter { name: "sun.rt.name".into(), units: 1, variability: 1, value };
    let counters = dewar_counters::encode(&[Value::Number(7), Value::text("text", 8)].map(counter));
    COMMANDS.iter().map(sample).chain([setting, counters]).collect()
}

pub fn read(bytes: &[u8]) -> bool {
    let command = || {
        let Request::Operation(operation, [line, value, _]) = request::read(bytes)? else { return None };
        assert!(!dewar_counters::printable(&line).to_string().contains(char::is_control));
        if operation == "setflag" {
            return change_flag(&line, &value).then_some(());
        }
        let (command, given) = commands::understand(&line).ok()?;
        let mut required = command.parameters.iter().filter(|parameter| parameter.form == Form::Required);
        assert!(required.all(|parameter| given.get(text(parameter.name)).is_some()));
        given.get("flag name").map(|name| change_flag(name, given.text("string value")));
        Some(())
    };
    let counters = dewar_counters::decode(bytes);
    counters.iter().flatten().for_each(|(_, value)| _ = value.as_text());
    command().is_some() || counters.is_some()
}
