//! Packs and images. Whatever a damaged one yields must be what was stored.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use dewar_store::image::{self, Image};
use dewar_store::{Config, Key, Roots, Store, Window, checksum, maintenance};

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
    image::write(&mut image, &[NOTES], NOTES).expect("a vector takes it");
    vec![PACK.0.clone(), image]
}

fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    fs::File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(bytes)
}

/// Reads the bytes as an image whose checksum has been put right. Its ranges must then lie in the file.
fn read_resealed(path: &Path, bytes: &[u8]) {
    let Some((head, rest)) = bytes.split_at_checked(16) else { return };
    create(path, &[&head[..8], &checksum(rest, 0).to_le_bytes(), rest].concat()).expect("room for the input");
    for range in Image::open(path).into_iter().flat_map(|image| image.ranges) {
        assert!((1..bytes.len()).contains(&range.len()), "an image of {} bytes has {range:?}", bytes.len());
    }
}

pub fn read(bytes: &[u8]) -> bool {
    let root = tempfile::tempdir().expect("a temporary directory");
    let path = root.path().join(&PACK.1);
    create(&path, bytes).expect("room for the input");
    read_resealed(&root.path().join("resealed"), bytes);
    let is_image = Image::open(&path).inspect(|image| assert!(image.notes == NOTES && image.ranges.len() <= 1)).is_ok();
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
