//! `$DEWAR_READER` names the reader. Its samples are added to the directory `$DEWAR_CORPUS`.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use dewar_readers::Reader;

static READER: LazyLock<&Reader> = LazyLock::new(|| {
    env::var("DEWAR_READER").ok().and_then(|name| dewar_readers::find(&name)).expect("DEWAR_READER names a reader")
});

fn add_samples() {
    let corpus = env::var("DEWAR_CORPUS").expect("DEWAR_CORPUS is set");
    for (number, sample) in (READER.samples)().iter().enumerate() {
        fs::write(format!("{corpus}/sample-{number}"), sample).expect("the corpus is writable");
    }
}

libfuzzer_sys::fuzz_target!(init: add_samples(), |input: &[u8]| {
    (READER.read)(input);
});
