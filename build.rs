//! Links `dewar` so that one file is both an executable and `libjvm.so`.
//!
//! The JDK's native libraries need a `libjvm.so`, which the SONAME satisfies, and import versioned symbols from it. A
//! shared object with an entry point and an interpreter can be run as well as loaded, whereas glibc refuses to load a
//! position-independent executable. Link-time optimisation does not work with this.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    let map = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("exports.map");
    fs::write(&map, "SUNWprivate_1.1 { global: JVM_*; JNI_*; jio_*; local: *; };").expect("OUT_DIR is writable");

    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let start = Command::new(linker).arg("-print-file-name=Scrt1.o").output().expect("a C compiler is needed to link");
    let start = String::from_utf8_lossy(&start.stdout);

    let script = format!("-Wl,--version-script={}", map.display());
    for argument in ["-shared", "-Wl,--build-id", "-Wl,-soname,libjvm.so", "-Wl,-e,_start", &script, start.trim()] {
        println!("cargo:rustc-link-arg-bin=dewar={argument}");
    }
    println!("cargo:rerun-if-changed=build.rs");
}
