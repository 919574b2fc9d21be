use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use dewar_store::{Config, Key, Roots, Store, Window, checksum, image, maintenance, seal, unseal};

fn fresh(name: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("store").join(name);
    let _ = fs::remove_dir_all(&root);
    root
}

fn roots(root: &Path, size: &str) -> Roots {
    Roots::find(|name| match name {
        "DEWAR_CACHE" => Some(root.into()),
        "DEWAR_CACHE_SIZE" => Some(size.into()),
        _ => None,
    })
}

fn open_with(roots: Roots, program: &str) -> Store {
    let (space, program) = (key("space"), key(program));
    Store::new(Config { roots, space, program, window: Window::default(), log: |_| (), on_first_change: || () })
}

fn open(root: &Path, program: &str) -> Store {
    open_with(roots(root, "1g"), program)
}

fn key(name: impl ToString) -> Key {
    Key::of("test", &[name.to_string().as_bytes()])
}

fn size(root: &Path) -> u64 {
    maintenance::files(root).iter().map(|file| file.size).sum()
}

#[test]
fn the_latest_value_is_found_by_later_runs_and_by_new_programs() {
    let root = fresh("latest");
    for value in ["first", "second"] {
        let store = open(&root, "one");
        store.put(key("a"), value.into());
        store.save(None);
    }
    assert_eq!(open(&root, "one").get(key("a")), Some(&b"second"[..]));
    assert_eq!(open(&root, "one").get(key("b")), None);
    assert_eq!(open(&root, "two").get(key("a")), Some(&b"second"[..]));
}

#[test]
fn a_run_that_learns_nothing_writes_nothing() {
    let root = fresh("settled");
    let store = open(&root, "one");
    store.put(key("a"), vec![1]);
    store.save(None);
    let store = open(&root, "one");
    store.put(key("a"), vec![1]);
    assert!(!store.has_unsaved());
}

#[test]
fn entries_of_one_run_go_and_the_size_settles() {
    let root = fresh("unique");
    let mut sizes = Vec::new();
    for run in 0..60 {
        let store = open(&root, "one");
        assert_eq!(store.get(key("useful")).is_some(), run > 0);
        store.put(key("useful"), vec![7; 1000]);
        store.put(key(run), vec![0; 1000]);
        store.save(None);
        sizes.push(size(&root));
    }
    assert_eq!(sizes[20..40].iter().max(), sizes[40..].iter().max());
}

#[test]
fn the_limit_evicts_the_oldest_programs() {
    let root = fresh("limit");
    for program in 0..20 {
        let store = open_with(roots(&root, "50k"), &program.to_string());
        store.put(key(program), vec![0; 10_000]);
        store.save(None);
        assert!(size(&root) <= 50 << 10);
    }
    assert!(open(&root, "0").get(key(0)).is_none());
}

#[test]
fn damage_to_any_byte_gives_the_right_value_or_a_miss() {
    let root = fresh("damage");
    let store = open(&root, "one");
    (0..3u8).for_each(|i| store.put(key(i), vec![i; 11]));
    store.save(None);
    let path = maintenance::files(&root).remove(0).path;
    let sound = fs::read(&path).unwrap();
    let flipped = (0..sound.len()).map(|at| [&sound[..at], &[sound[at] ^ 0x41], &sound[at + 1..]].concat());
    for damaged in flipped.chain((0..sound.len()).map(|length| sound[..length].to_vec())) {
        // A file that was refused is gone already.
        let _ = fs::remove_file(&path);
        fs::write(&path, damaged).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        let store = open(&root, "one");
        (0..3u8).for_each(|i| assert!(store.get(key(i)).is_none_or(|bytes| bytes == [i; 11])));
    }
}

#[test]
fn a_directory_that_others_can_write_is_refused() {
    let root = fresh("shared");
    fs::create_dir_all(&root).unwrap();
    fs::set_permissions(&root, fs::Permissions::from_mode(0o777)).unwrap();
    let roots = roots(&root, "1g");
    assert!(roots.own.is_none() && roots.refusal.unwrap().contains("other users can write"));
}

#[test]
fn sealed_text_needs_its_secret() {
    let sealed = seal(&[1; 32], b"the password");
    assert!(!sealed.windows(8).any(|window| window == b"password"));
    assert_eq!(unseal(&[1; 32], &sealed).unwrap(), b"the password");
    assert_ne!(unseal(&[2; 32], &sealed).unwrap(), b"the password");
}

#[test]
fn an_entry_that_each_run_wants_only_after_its_merges_stays() {
    let root = fresh("late");
    for run in 0..30 {
        let store = open(&root, "one");
        store.get(key("early"));
        for save in 0..6 {
            store.put(key(format!("{run} {save}")), vec![0]);
            store.save(None);
        }
        assert_eq!(store.get(key("late")).is_some(), run > 0);
        if run == 0 {
            store.put(key("late"), vec![1]);
        }
        store.save(None);
    }
}

#[test]
fn an_images_ranges_must_lie_in_its_file() {
    const END_OF_RANGE: std::ops::Range<usize> = 40..48;
    let root = fresh("ranges");
    fs::create_dir_all(&root).unwrap();
    let (part, mut bytes) = (&b"memory"[..], Vec::new());
    image::write(&mut bytes, &[part], b"notes").unwrap();
    let start = part.as_ptr().addr();
    let opens = [start + part.len(), start, start + (1 << 20), usize::MAX].map(|end| {
        bytes[END_OF_RANGE].copy_from_slice(&end.to_le_bytes());
        let (sum, path) = (checksum(&bytes[16..], 0), root.join(end.to_string()));
        bytes[8..16].copy_from_slice(&sum.to_le_bytes());
        fs::write(&path, &bytes).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        image::Image::open(&path).is_ok()
    });
    assert_eq!(opens, [true, false, false, false]);
}
