//! Runs against the JDK that `$JAVA_HOME` or `PATH` names.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use dewar_home::{BootSource, Home, Source};

fn write(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn jar(home: &Home, jar: &Path, options: &str, directory: &Path) {
    let mut command = Command::new(home.path.join("bin/jar"));
    assert!(command.arg(options).arg(jar).arg("-C").arg(directory).arg(".").status().unwrap().success());
}

#[test]
fn the_image_has_the_jdk_s_classes_and_no_others() {
    let source = BootSource::open(&Home::find().unwrap(), &[], &[]).unwrap();
    let object = source.find(Some("java.base"), b"java/lang/Object").unwrap();
    assert_eq!(object.bytes[..4], [0xca, 0xfe, 0xba, 0xbe]);
    assert_eq!(object.source.to_string(), "jrt:/java.base");
    assert!(source.find(Some("java.base"), b"module-info").is_some());
    assert!(source.find(Some("java.sql"), b"java/lang/Object").is_none());
    assert!((0..5000).all(|n| source.find(Some("java.base"), format!("java/lang/Absent{n}").as_bytes()).is_none()));
    assert_eq!(source.module_of(b"java/sql"), Some("java.sql"));
    assert_eq!(source.module_of(b"java/util"), Some("java.base"));
    assert_eq!(source.module_of(b"java"), None);
    assert_eq!(source.module_of(b"org/example"), None);
}

#[test]
fn patches_come_before_the_image_and_the_appended_path_is_searched_in_order() {
    let (home, root) = (Home::find().unwrap(), tempfile::tempdir().unwrap());
    let path = |name: &str| root.path().join(name);
    write(&path("patch/java/lang/Object.class"), "patched");
    write(&path("first/a/A.class"), &"deflated".repeat(100));
    write(&path("second/a/A.class"), "hidden");
    write(&path("second/a/B.class"), "stored");
    write(&path("broken.jar"), "not a jar");
    jar(&home, &path("first.jar"), "cf", &path("first"));
    jar(&home, &path("second.jar"), "c0f", &path("second"));

    let patches = [("java.base".to_owned(), vec![path("absent"), path("patch")])];
    let source =
        BootSource::open(&home, &patches, &[path("broken.jar"), path("first.jar"), path("patch/java")]).unwrap();
    let find =
        |module, name: &str| source.find(module, name.as_bytes()).map(|class| (class.bytes.into_owned(), class.source));
    assert_eq!(find(Some("java.base"), "java/lang/Object"), Some((b"patched".into(), Source::Path(path("patch")))));
    assert_eq!(find(Some("java.base"), "java/lang/String").unwrap().1, Source::Image("java.base".into()));
    assert_eq!(find(None, "a/B"), None);
    assert_eq!(find(None, "../../first/a/A"), None);
    source.append(&path("second.jar"));
    assert_eq!(find(None, "a/A"), Some(("deflated".repeat(100).into(), Source::Path(path("first.jar")))));
    assert_eq!(find(None, "a/B"), Some((b"stored".into(), Source::Path(path("second.jar")))));
}

#[test]
fn a_missing_or_unsupported_jdk_is_explained() {
    let root = tempfile::tempdir().unwrap();
    let refusal = |java_home: Option<&Path>, search_path: &OsStr| {
        let message = Home::from_variables(java_home.map(Path::as_os_str), Some(search_path)).unwrap_err();
        assert!(message.contains("Install one"), "{message}");
        message.lines().next().unwrap().replace(root.path().to_str().unwrap(), "")
    };
    let (old, none) = (root.path().join("old"), OsStr::new(""));
    assert_eq!(refusal(None, none), "Error: JAVA_HOME is not set, and there is no java on PATH.");
    assert_eq!(refusal(Some(&old), none), "Error: JAVA_HOME is /old, which is not a directory.");
    write(&old.join("bin/java"), "");
    assert_eq!(refusal(Some(&old), none), "Error: JAVA_HOME is /old, which is not a JDK: it has no `release` file.");
    write(&old.join("release"), "JAVA_VERSION=\"11.0.2\"\n");
    assert_eq!(refusal(None, old.join("bin").as_os_str()), "Error: the java on PATH is in /old, which is Java 11.0.2.");
    write(&old.join("release"), "JAVA_VERSION_DATE=\"2025\"\nJAVA_VERSION=\"21-ea\"\n");
    assert_eq!(refusal(Some(&old), none), "Error: JAVA_HOME is /old, which lacks /old/lib/modules.");
}

#[test]
fn a_shim_on_the_path_is_passed_over() {
    let (home, root) = (Home::find().unwrap(), tempfile::tempdir().unwrap());
    write(&root.path().join("shims/java"), "#!/bin/sh");
    let search_path = std::env::join_paths([root.path().join("shims"), home.path.join("bin")]).unwrap();
    assert_eq!(Home::from_variables(None, Some(&search_path)).unwrap().path, home.path);
}
