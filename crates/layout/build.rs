//! Stops a build for another platform with one sentence, before it fails in many obscure places. Nearly every crate needs
//! this one, so Cargo runs this early.

fn main() {
    let target = std::env::var("TARGET").expect("cargo sets TARGET");
    if !(target.starts_with("x86_64-") && target.ends_with("-linux-gnu")) {
        println!("cargo::error=Dewar runs only on Linux for x86-64, with glibc. This build is for {target}.");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
