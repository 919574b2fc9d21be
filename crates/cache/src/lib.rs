//! What the VM keeps between runs, and when it saves it. `dewar_store` has the files.

pub mod build_id;
pub mod classes;
mod saver;

use std::path::Path;
use std::sync::OnceLock;

use dewar_layout::space::PACKS;
use dewar_options::VmOptions;
use dewar_runtime::log;
use dewar_store::{Config, Key, Roots, Store, Window};

pub use saver::{before_each_save, save_at_exit, save_soon};

static STORE: OnceLock<Store> = OnceLock::new();

/// `None` if this run has no cache.
#[inline]
pub fn store() -> Option<&'static Store> {
    STORE.get()
}

/// What tells this program from others: its main class or module, or its jar's name.
pub fn program_name(options: &VmOptions) -> &str {
    let main = options.property("sun.java.command").unwrap_or_default().split(' ').next().unwrap_or_default();
    main.rsplit('/').next().unwrap_or(main)
}

/// Opens the cache for the JDK whose classes are in the file `modules`, and which may carry a layer of its own.
pub fn open(options: &VmOptions, modules: &Path, own_layer: Option<&Path>) -> Option<&'static Store> {
    let roots = Roots::find_with(|name| std::env::var_os(name), own_layer);
    roots.complaints.iter().for_each(|complaint| eprintln!("Dewar warning: {complaint}"));
    if let Some(refusal) = &roots.refusal {
        log::CACHE.write(format_args!("nothing will be saved: {refusal}"));
    }
    roots.all().next()?;
    let space = Key::of("space", &[build_id::get()?, roots.fingerprint_of_jdk(modules).ok()?.bytes()]);
    let (program, window) = (Key::of("program", &[program_name(options).as_bytes()]), Window::new(PACKS.addresses()));
    let config =
        Config { roots, space, program, window, log: |line| log::CACHE.write(line), on_first_change: save_soon };
    Some(STORE.get_or_init(|| Store::new(config)))
}
