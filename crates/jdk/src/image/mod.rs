//! The JDK image: the metadata and heap of a booted JDK, made by a child process on first use and mapped afterwards.
//!
//! What the boot took from its process reaches the image in one of three ways:
//!
//! - It is part of the key (`choose`): the JDK, the locale, assertions, and each property whose name the boot has used.
//! - It is left out and supplied again (`restore`): the properties in [`PER_RUN`], the class path, threads, signal handlers,
//!   the native library's state, and the sizes of the machine.
//! - It is never asked for. `make` gives up if it finds otherwise, and such a run boots in the ordinary way.

mod choose;
mod make;
pub mod notes;
mod restore;

pub use choose::{REFUSAL, find};
pub use make::{give_up, is_making, make_if_asked, note_native_call, note_thread_start};
pub use restore::restore;

/// The properties that differ from run to run, and that the boot only copies. The image has null wherever it had their values.
const PER_RUN: [&str; 8] = [
    "user.dir",
    "user.home",
    "user.name",
    "java.io.tmpdir",
    "java.library.path",
    "java.class.path",
    "sun.java.command",
    "os.version",
];

/// The argument with which `dewar` makes an image, on its standard input.
const MAKE: &str = "--dewar-make-image";

/// Names this build. The file that the child runs may have been replaced since this process started.
fn build() -> String {
    dewar_cache::build_id::get().unwrap_or_default().iter().map(|byte| format!("{byte:02x}")).collect()
}
