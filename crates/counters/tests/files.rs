use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use dewar_counters::{Counter, Published, Value, decode, encode, open, printable, processes, units, variability};

/// Above the kernel's largest process id.
const DEAD: u32 = 5_000_000;

fn counters(number: i64) -> Vec<Counter> {
    let counter =
        |name: &str, units, value| Counter { name: name.into(), units, variability: variability::VARIABLE, value };
    vec![
        counter("a.number", units::NONE, Value::Number(number)),
        counter("a.text", units::TEXT, Value::text("héllo", 2)),
    ]
}

fn own_file(root: &Path) -> PathBuf {
    root.join(format!("hsperfdata_me/{}", std::process::id()))
}

fn private(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn root_with_directory() -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("hsperfdata_me")).unwrap();
    private(&root.path().join("hsperfdata_me"), 0o755);
    root
}

#[test]
fn a_reader_sees_updates_until_the_file_is_dropped() {
    let root = tempfile::tempdir().unwrap();
    let mut published = Published::create(root.path(), "me", &counters(1)[..1]).unwrap();
    published.update(&counters(-7)).unwrap();
    assert_eq!(processes(root.path()), [std::process::id()]);
    let mut bytes = Vec::new();
    io::copy(&mut open(root.path(), std::process::id()).unwrap(), &mut bytes).unwrap();
    let read = decode(&bytes).unwrap();
    assert_eq!((read["a.number"].as_number(), read["a.text"].as_text()), (Some(-7), Some("h".into())));
    assert_eq!(fs::metadata(own_file(root.path())).unwrap().permissions().mode() & 0o777, 0o600);
    drop(published);
    assert_eq!(processes(root.path()), []);
}

#[test]
fn links_and_shared_directories_are_refused() {
    let root = root_with_directory();
    let (victim, own) = (root.path().join("victim"), own_file(root.path()));
    fs::write(&victim, "precious").unwrap();
    private(&victim, 0o600);
    for link in [symlink, fs::hard_link] {
        link(&victim, &own).unwrap();
        assert!(Published::create(root.path(), "me", &counters(0)).is_err());
        fs::remove_file(&own).unwrap();
    }
    assert_eq!(fs::read_to_string(victim).unwrap(), "precious");
    symlink("hsperfdata_me", root.path().join("hsperfdata_link")).unwrap();
    assert!(Published::create(root.path(), "link", &counters(0)).is_err());
    private(own.parent().unwrap(), 0o777);
    assert!(Published::create(root.path(), "me", &counters(0)).is_err());
}

#[test]
fn stale_files_go_and_those_of_other_containers_stay() {
    let root = root_with_directory();
    let own = own_file(root.path());
    let [stale, foreign] = [DEAD, DEAD + 1].map(|pid| own.with_file_name(pid.to_string()));
    let [_, held, twin] = [&stale, &foreign, &own].map(|path| {
        fs::write(path, "theirs").unwrap();
        private(path, 0o600);
        File::open(path).unwrap()
    });
    held.lock().unwrap();
    twin.lock().unwrap();
    assert!(Published::create(root.path(), "me", &counters(0)).is_err());
    assert_eq!((stale.exists(), foreign.exists()), (false, true));
    assert_eq!(fs::read_to_string(own).unwrap(), "theirs");
}

#[test]
fn damage_is_refused_or_harmless() {
    let bytes = encode(&counters(3));
    assert!((0..bytes.len()).all(|length| decode(&bytes[..length]).is_none()));
    for (index, byte) in (0..bytes.len()).flat_map(|index| [0, 0x7f, 0xff].map(|byte| (index, byte))) {
        let mut damaged = bytes.clone();
        damaged[index] = byte;
        assert!(decode(&damaged).is_none_or(|read| read.len() <= 2));
    }
}

#[test]
fn names_cannot_steer_a_terminal() {
    assert_eq!(printable("é\x1b[2J\n\u{9b}").to_string(), "é\\u{1b}[2J\\n\\u{9b}");
}
