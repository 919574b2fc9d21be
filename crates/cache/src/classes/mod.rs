//! The class store, and loading classes without running the class loaders' Java code.
//!
//! | Entry | Found by | Holds |
//! |---|---|---|
//! | `checked class` | the hash of the class's bytes | that it passed the format checks, and the verifier's transcript |
//! | `jar` | the hash of the jar's bytes | which classes it has, and what its manifest says of them |
//! | `jar class` | that hash, and a name | the class's bytes, inflated, with their index and digest |
//!
//! The first serves any loader. It holds offsets into the class file and nothing of its content, so it is not sealed.

mod class_path;
mod delegation;
mod jar;
mod manifest;
mod packages;

pub use delegation::{load_directly, load_for_caller};
use dewar_runtime::classes::digest::Digest;
use dewar_runtime::classes::verify::CheckedClasses;
use dewar_store::Key;
pub use jar::is_entry;

use crate::store;

fn key(digest: &Digest) -> Key {
    Key::of("checked class", &[digest])
}

pub const CHECKED_CLASSES: CheckedClasses = CheckedClasses {
    get: |digest| store()?.get(key(digest)),
    put: |digest, record| store().map_or((), |store| store.put(key(digest), record)),
};
