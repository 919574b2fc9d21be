//! Requests on the attach socket, and the counters that `dewarctl` reads from another process. No command is carried out.

use dewar_counters::request::{self, Form, Parameter, Request};
use dewar_counters::{Counter, Value};

const PARAMETERS: [Parameter; 4] = [
    Parameter { name: c"file", form: Form::Required, help: c"" },
    Parameter { name: c"more", form: Form::Optional, help: c"" },
    Parameter { name: c"-all", form: Form::Switch, help: c"" },
    Parameter { name: c"-gz", form: Form::Setting, help: c"" },
];

pub fn samples() -> Vec<Vec<u8>> {
    let request = b"1\0jcmd\0GC.heap_dump -all=true -gz=1 'a file' \"\xc3\xa9\"\0\0\0".to_vec();
    let counter = |value| Counter { name: "sun.rt.name".into(), units: 1, variability: 1, value };
    vec![request, dewar_counters::encode(&[Value::Number(7), Value::text("text", 8)].map(counter))]
}

pub fn read(bytes: &[u8]) -> bool {
    let command = || {
        let Request::Operation(_, [line, ..]) = request::read(bytes)? else { return None };
        assert!(!dewar_counters::printable(&line).to_string().contains(char::is_control));
        let given = request::parse(&PARAMETERS, request::words(&line)?.get(1..)?).ok()?;
        assert!(given.get("file").is_some());
        Some(())
    };
    let counters = dewar_counters::decode(bytes);
    counters.iter().flatten().for_each(|(_, value)| _ = value.as_text());
    command().is_some() || counters.is_some()
}
