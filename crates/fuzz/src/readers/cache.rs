//! Packs and images. Whatever a damaged one yields must be what was stored.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use dewar_store::image::{self, Image};
use dewar_store::{Config, Key, Roots, Store, Window, maintenance};

const ENTRIES: u8 = 6;
const NOTES: &[u8] = b"notes";

fn key(number: u8) -> Key {
    Key::of_public("fuzz", &[&[number]])
}

fn value(number: u8) -> Vec<u8> {
    vec![number; 5 * usize::from(number)]
}

fn open(root: &Path) -> Store {
    let roots = Roots { own: Some(root.into()), limit: u64::MAX, ..Roots::default() };
    let (space, program, window) = (key(100), key(101), Window::default());
    Store::new(Config { roots, space, program, window, log: |_| (), on_first_change: || () })
}

/// A sound pack, and its name within a cache.
static PACK: LazyLock<(Vec<u8>, PathBuf)> = LazyLock::new(|| {
    let root = tempfile::tempdir().expect("a temporary directory");
    let store = open(root.path());
    (0..ENTRIES).for_each(|number| store.put(key(number), value(number)));
    store.save(None);
    let path = maintenance::files(root.path()).remove(0).path;
    (fs::read(&path).expect("it was saved"), path.strip_prefix(&root).expect("it is in the cache").into())
});

pub fn samples() -> Vec<Vec<u8>> {
    let mut image = Vec::new();
    image::write(&mut image, &[], NOTES).expect("a vector takes it");
    vec![PACK.0.clone(), image]
}

pub fn read(bytes: &[u8]) -> bool {
    let root = tempfile::tempdir().expect("a temporary directory");
    let path = root.path().join(&PACK.1);
    let file = fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| fs::File::options().write(true).create_new(true).mode(0o600).open(&path));
    file.and_then(|mut file| file.write_all(bytes)).expect("room for the input");
    let is_image = Image::open(&path).inspect(|image| assert!(image.notes == NOTES && image.ranges.is_empty())).is_ok();
    let _ = maintenance::check_pack(&path);
    let found = || {
        let store = open(root.path());
        let entries = (0..ENTRIES).filter_map(|number| Some((store.get(key(number))?, value(number))));
        let count = entries.inspect(|(found, stored)| assert_eq!(found, stored)).count();
        // If it has met damage, this rewrites the pack.
        store.save(None);
        count
    };
    let (before, after) = (found(), found());
    assert!(after >= before, "repairing a pack has lost entries");
    is_image || before == usize::from(ENTRIES)
}
