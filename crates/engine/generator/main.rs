//! Writes the interpreter and the stubs as assembly text, which `src/machine.rs` assembles with the rest of the crate.
//!
//! In the text, `$name` is a constant that `src/machine.rs` supplies. Beside the text goes `ops.rs`: the numbers of the
//! interpreter's instructions.

mod table;
mod x64;

use std::path::PathBuf;
use std::{env, fs};

/// Turns each `$name` into the `{name}` of `global_asm!`.
fn with_operands(text: &str) -> String {
    let mut pieces = text.split('$');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| {
        let (name, rest) =
            piece.split_at(piece.find(|c: char| c != '_' && !c.is_alphanumeric()).unwrap_or(piece.len()));
        done + "{" + name + "}" + rest
    })
}

fn main() {
    let target = ["CARGO_CFG_TARGET_ARCH", "CARGO_CFG_TARGET_OS"].map(|name| env::var(name).unwrap_or_default());
    assert!(target == ["x86_64", "linux"], "Dewar runs only on Linux for x86-64");
    let mut table = table::Table::default();
    let text = x64::generate(&mut table);
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("machine.s"), with_operands(&text)).expect("OUT_DIR is writable");
    fs::write(out.join("ops.rs"), table.rust()).expect("OUT_DIR is writable");
    println!("cargo:rerun-if-changed=generator");
}
