//! Finding the image for this run's options, or having it made.

use std::ffi::CStr;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use dewar_home::{BootSource, Home, Library};
use dewar_layout::space;
use dewar_options::VmOptions;
use dewar_runtime::{Snapshot, log};
use dewar_store::image::{self, Image};
use dewar_store::{Key, Store, maintenance};

use super::notes::Notes;
use super::{MAKE, PER_RUN};

/// More than any image takes.
const ROOM: u64 = 16 << 20;

/// The notes of a file that only records that a run wanted this image.
const WANTED: &[u8] = b"wanted";

pub struct Saved {
    image: Image,
    pub(super) notes: Notes,
}

impl Snapshot for Saved {
    fn heap_size(&self) -> usize {
        self.image.ranges.last().map_or(0, ExactSizeIterator::len)
    }

    unsafe fn place(&self) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.image.place() }
    }
}

/// Why no image can serve: the boot would read files that may change, run the program's code, or be traced.
fn obstacle(options: &VmOptions, home: &Home, source: &BootSource) -> Option<String> {
    const PROPERTIES: [&str; 6] = [
        "jdk.module.path",
        "jdk.module.upgrade.path",
        "java.security.manager",
        "java.system.class.loader",
        "java.home",
        "user.dir",
    ];
    let is_for_jdk =
        |(name, _): &(String, bool)| ["java", "jdk", "sun"].contains(&name.split('.').next().unwrap_or(name));
    let (flags, assertions) = (&options.flags, &options.assertions);
    let on_terminal = || home.version < 21 && (io::stdout().is_terminal() || io::stderr().is_terminal());
    let obstacles = [
        (!options.patches.is_empty() || !options.boot_class_path_append.is_empty(), "the boot classes are changed"),
        (flags.trace_bytecodes || flags.bytecode_verification_local, "the JDK's code is traced or verified"),
        (assertions.classes.iter().chain(&assertions.packages).any(is_for_jdk), "assertions are chosen within the JDK"),
        (options.property("java.io.tmpdir").is_some_and(|path| !Path::new(path).is_dir()), "java.io.tmpdir is missing"),
        (options.property("file.encoding").is_some() && on_terminal(), "a terminal has an encoding of its own"),
        (!source.is_in_place(), "the JDK's classes are not mapped in their place"),
    ];
    let property =
        PROPERTIES.into_iter().find(|name| options.property(name).is_some()).map(|name| format!("{name} is set"));
    obstacles.into_iter().find(|obstacle| obstacle.0).map(|obstacle| obstacle.1.into()).or(property)
}

/// The locale that the environment chooses, as libjava will find it.
fn locale() -> Vec<u8> {
    // SAFETY: no other thread uses the locale yet, and each result is copied before the next call.
    let name = |category, wanted: *const libc::c_char| unsafe {
        libc::setlocale(category, wanted).as_ref().map_or(Vec::new(), |name| CStr::from_ptr(name).to_bytes().to_vec())
    };
    [
        name(libc::LC_ALL, c"".as_ptr()),
        name(libc::LC_CTYPE, std::ptr::null()),
        name(libc::LC_MESSAGES, std::ptr::null()),
    ]
    .join(&0)
}

/// Has a child process make an image with these arguments. If it gives up, the file says why, so that no later run tries.
fn make(store: &Store, key: Key, home: &Home, arguments: &[String]) -> io::Result<()> {
    let mut draft = store.draft_image(key, ROOM)?;
    let program = Library::own_path().filter(|path| path.ends_with("libjvm.so")).unwrap_or(Path::new("/proc/self/exe"));
    let mut command = Command::new(program);
    command.arg(MAKE).arg(super::build()).arg(&home.path).args(arguments).stdin(draft.file()?).stderr(Stdio::piped());
    let output = command.output()?;
    // It holds the file open for writing.
    drop(command);
    let said = [output.stdout, output.stderr].concat();
    if !said.is_empty() {
        // A boot that prints a warning must run again to print it.
        draft = store.draft_image(key, 0)?;
        image::write(&mut draft, &[], &said)?;
    } else if !output.status.success() {
        return Err(io::Error::other(format!("the process that made it ended with {}", output.status)));
    }
    draft.publish()?;
    store.roots().own.iter().for_each(|own| maintenance::trim(own, store.roots().limit));
    Ok(())
}

/// The image made with these arguments. One for unusual options is made only when a second run wants it.
fn obtain(store: &Store, home: &Home, locale: &[u8], arguments: &[String], is_usual: bool) -> Result<Saved, String> {
    let parts = [home.path.as_os_str().as_bytes(), locale].into_iter().chain(arguments.iter().map(String::as_bytes));
    let key = Key::of("image", &parts.collect::<Vec<_>>());
    let unsaved = |error: io::Error| format!("it cannot be saved: {error}");
    let image = match store.open_image(key) {
        Some(image) if image.notes != WANTED => image,
        None if !is_usual => {
            let mut draft = store.draft_image(key, 0).map_err(unsaved)?;
            image::write(&mut draft, &[], WANTED).and_then(|()| draft.publish()).map_err(unsaved)?;
            return Err("these options are new; the next run with them will make one".into());
        }
        _ => {
            log::CACHE.write(format_args!("making a JDK image for {arguments:?}"));
            make(store, key, home, arguments).map_err(unsaved)?;
            store.open_image(key).ok_or("it was removed")?
        }
    };
    match Notes::decode(&image.notes).filter(|_| !image.ranges.is_empty()) {
        Some(notes) => Ok(Saved { image, notes }),
        None => Err(format!("making it gave {:?}", String::from_utf8_lossy(&image.notes).trim_end())),
    }
}

fn choose(store: &Store, options: &VmOptions, home: &Home, source: &BootSource) -> Result<Saved, String> {
    obstacle(options, home, source).map_or(Ok(()), Err)?;
    let switches = [
        (options.assertions.system, "-esa"),
        (options.enable_preview, "--enable-preview"),
        (options.no_finalization, "--finalization=disabled"),
    ];
    let mut arguments: Vec<String> =
        switches.into_iter().filter(|switch| switch.0).map(|switch| switch.1.into()).collect();
    let direct = options.flags.is_given("MaxDirectMemorySize");
    arguments.extend(direct.then(|| format!("-XX:MaxDirectMemorySize={}", options.flags.max_direct_memory_size)));
    // The size of a heap matters only through the unit of its references.
    let shift = space::ref_shift();
    arguments.extend((shift != *space::REF_SHIFTS.start()).then(|| format!("-Xmx{}", dewar_heap::largest_size(shift))));
    let mut left: Vec<_> = options.properties.iter().filter(|(name, _)| !PER_RUN.contains(&name.as_str())).collect();
    left.sort();
    let (locale, mut is_usual) = (locale(), true);
    let mut include = |arguments: &mut Vec<String>, matters: &dyn Fn(&str) -> bool| {
        let before = arguments.len();
        arguments
            .extend(left.extract_if(.., |(name, _)| matters(name)).map(|(name, value)| format!("-D{name}={value}")));
        arguments.len() > before
    };
    include(&mut arguments, &|name| name == "sun.java.launcher" || name.starts_with("jdk.module."));
    // With more properties, a boot may read more.
    loop {
        let saved = obtain(store, home, &locale, &arguments, is_usual)?;
        if !include(&mut arguments, &|name| saved.notes.may_have_read(name)) {
            return Ok(saved);
        }
        is_usual = false;
    }
}

/// Why this run has no image, although it has a cache.
pub static REFUSAL: std::sync::OnceLock<String> = std::sync::OnceLock::new();

pub fn find(store: &Store, options: &VmOptions, home: &Home, source: &BootSource) -> Option<Saved> {
    let found = choose(store, options, home, source);
    match &found {
        Ok(saved) => log::CACHE.write(format_args!("using the JDK image {}", saved.image.path.display())),
        Err(reason) => log::CACHE.write(format_args!("no JDK image: {reason}")),
    }
    found.map_err(|reason| REFUSAL.set(reason)).ok()
}
