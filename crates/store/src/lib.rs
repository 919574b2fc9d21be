//! The cache's files. This crate knows nothing of the VM: it keeps bytes under keys.
//!
//! ```text
//! ROOT/stamps/STAMP                   a link whose text is the hash of a large file's content
//! ROOT/jdks/STAMP                     the same, by a stamp that survives copying; only layers are asked
//! ROOT/runs/PROGRAM                   text about the last run, for `dewarctl explain`
//! ROOT/SPACE/images/KEY.image         SPACE names a build of Dewar and of the JDK
//! ROOT/SPACE/PROGRAM/TIME-PID.pack    entries, with an index
//! ```
//!
//! A file is written under another name and then renamed, and is read-only. So no process locks or waits,
//! and a killed one leaves at most a draft, which is removed later. Nothing is synced: a torn file fails its checksums.
//!
//! An entry's key says what it is, so any program may use any entry. Packs are nevertheless kept by program, in the order
//! of first use: a start then opens a few files and touches few pages, and a program that is no longer run goes whole.

pub mod accounts;
pub mod directory;
mod export;
pub mod image;
mod key;
mod lease;
pub mod maintenance;
mod mapping;
mod pack;
mod save;
mod store;

pub use directory::{Draft, Roots};
pub use export::export;
pub use key::{Key, digest, seal, unseal};
pub use lease::{is_lease_broken, lease_with};
pub use mapping::{Window, changed_file, file_at};
pub use store::{Config, Statistics, Store};

/// The checksum of entries and images. It finds damage; it does not resist forgery, which file ownership must.
pub fn checksum(bytes: &[u8], seed: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(bytes, seed)
}
