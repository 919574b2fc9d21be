//! The child process that makes an image. It boots with stand-ins for the per-run properties, starts no thread, and checks
//! that nothing of its own stays in the heap.

use std::fmt;
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dewar_classfile::tag;
use dewar_engine::interpreter::quicken_ahead;
use dewar_heap::Kind;
use dewar_home::Home;
use dewar_layout::class::state;
use dewar_options::VmOptions;
use dewar_runtime::classes::{link, load};
use dewar_runtime::frames::Arguments;
use dewar_runtime::linking::{dynamic, resolve};
use dewar_runtime::memory::table::hash_bytes;
use dewar_runtime::threads::java::{self, Status};
use dewar_runtime::{
    BasicType, Class, Cx, Handle, Loader, Meta, Method, Ref, Root, Throws, Value, collect, field, globals, memory,
    strings,
};
use parking_lot::Mutex;

use super::notes::Notes;
use super::restore::{application_loader, saved_properties};
use super::{MAKE, PER_RUN};
use crate::boot;

/// In each stand-in, so that any copy of one can be found.
const CANARY: &str = "dewar-stand-in";

/// Their initialisers take from the process what `restore` does not give again.
const FORBIDDEN: [&str; 9] = [
    "java/lang/ProcessEnvironment",
    "java/nio/Bits",
    "java/security/SecureRandom",
    "java/util/Random",
    "java/util/SplittableRandom",
    "java/util/TimeZone",
    "java/util/concurrent/ForkJoinPool",
    "java/util/concurrent/ThreadLocalRandom",
    "jdk/internal/perf/PerfCounter",
];

/// Classes that most programs initialise, at some cost, and that read no property that a program might set first.
const INITIALISED: &str = include_str!("initialised.txt");

static MAKING: AtomicBool = AtomicBool::new(false);
static CALLS: Mutex<Vec<[u32; 3]>> = Mutex::new(Vec::new());
static THREADS: Mutex<Vec<Root>> = Mutex::new(Vec::new());

#[inline]
pub fn is_making() -> bool {
    MAKING.load(Relaxed)
}

/// The parent keeps the reason in the image's place.
pub fn give_up(reason: fmt::Arguments) -> ! {
    eprintln!("{reason}");
    std::process::exit(1)
}

/// Remembers the calls that set up state in libjava or the process.
pub fn note_native_call(method: &'static Method, arguments: Arguments) {
    if matches!(method.name(), b"registerNatives" | b"initIDs" | b"initNative" | b"handle0") {
        let last = usize::from(method.header.argument_slots).checked_sub(1);
        let [first, last] = last.map_or([0; 2], |last| [0, last].map(|slot| arguments.bits(slot) as u32));
        CALLS.lock().push([Meta::of(method).offset().0 as u32, first, last]);
    }
}

/// The thread will start in each process that uses the image.
pub fn note_thread_start(cx: &Cx, thread: Handle) {
    java::set_status(cx, thread, Status::RUNNABLE);
    THREADS.lock().push(Root::new(cx, Some(thread)));
}

/// Links a class's calls of method handles and variable handles, each of which takes the JDK a while.
fn link_invokers(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    for index in (1..class.file().constant_count()).filter(|&index| class.file().tag(index) == tag::METHOD) {
        let member = class.file().member_ref(index);
        if globals().boot_loader().find(member.class).is_some_and(|named| dynamic::is_invoker(named, member.name)) {
            resolve::method(cx, class, index)?;
        }
    }
    Ok(())
}

/// Loads what the JDK's own list says that most programs need, and initialises some of it.
fn warm_up(cx: &mut Cx) -> Throws<()> {
    let list = std::fs::read(boot::home().libraries().join("classlist")).unwrap_or_default();
    let names = list.split(|&byte| byte == b'\n').filter_map(|line| line.split(|&byte| byte == b' ').next());
    for name in names.filter(|name| name.first().is_some_and(u8::is_ascii_lowercase)) {
        if let Some(class) = load::find(cx, globals().boot_loader(), name)? {
            link::link(cx, class)?;
        }
    }
    for name in INITIALISED.lines() {
        if load::find(cx, globals().boot_loader(), name.as_bytes())?.is_some() {
            boot::initialise(cx, &[name])?;
        }
    }
    for class in Vec::from_iter(globals().boot_loader().classes()) {
        link_invokers(&mut cx.scope(), class)?;
    }
    let linked = globals().boot_loader().classes().filter(|class| class.state() != state::LOADED);
    let is_spent = |method: &&Method| method.name() == b"<clinit>" && method.class().is_initialised();
    linked
        .flat_map(Class::methods)
        .filter(|method| !is_spent(method))
        .for_each(|method| quicken_ahead(&mut cx.scope(), method));
    Ok(())
}

/// Takes the per-run properties' values out of the heap, and gives the places that held them.
fn make_holes(cx: &mut Cx) -> Vec<(usize, Root, u32)> {
    collect::collect(cx, Kind::Full, "Image");
    let saved = saved_properties(cx);
    let values =
        PER_RUN.map(|name| saved.iter().find(|entry| entry.name == name.as_bytes()).and_then(|entry| entry.value));
    let mut holes = Vec::new();
    let take_values = |cx: &mut Cx, object: Handle| {
        for (number, value) in values.iter().enumerate() {
            for offset in value.iter().flat_map(|&value| object.offsets_of(cx, value)) {
                object.set_value(cx, offset, BasicType::Reference, Value::Ref(None));
                holes.push((number, Root::new(cx, Some(object)), offset));
            }
        }
    };
    // SAFETY: no other thread runs, and nothing is allocated.
    unsafe { cx.for_each_object(take_values) };
    holes
}

/// The start of the first copy of a stand-in, with enough to tell which it is.
fn find_stand_in(heap: &[u8]) -> Option<&[u8]> {
    const SHOWN: usize = 40;
    let at = heap.windows(CANARY.len()).position(|window| window == CANARY.as_bytes())?;
    heap[at..].chunks(SHOWN).next()
}

fn save(cx: &mut Cx) -> Throws<()> {
    warm_up(&mut cx.scope())?;
    if let Some(name) =
        FORBIDDEN.iter().find(|name| globals().boot_loader().find(name.as_bytes()).is_some_and(|c| c.is_initialised()))
    {
        give_up(format_args!("booting initialises {name}"));
    }
    if let Some(class) = Loader::all().filter(|loader| !loader.is_boot()).find_map(|loader| loader.classes().next()) {
        give_up(format_args!("booting loads {class}, outside the boot loader"));
    }
    // Stored code names classes by these.
    globals().boot_loader().classes().for_each(|class| _ = class.digest());
    let holes = {
        let cx = &mut cx.scope();
        application_loader(cx)?.set_ref(cx, field!("jdk/internal/loader/BuiltinClassLoader", "ucp": Ref), None);
        make_holes(cx)
    };
    let main = cx.load(&cx.thread().object).expect("this is the main thread");
    java::set_record(cx, main, None);
    THREADS.lock().insert(0, Root::new(cx, Some(main)));

    let written = collect::freeze(cx, |cx, heap| {
        globals().boot_loader().methods().for_each(Method::forget_this_process);
        let reference = |root: &Root| root.slot().get().0;
        let texts = strings::interned(cx).into_iter().map(|string| strings::chars(cx, string).bytes());
        let mut notes = Notes {
            names: texts.filter(|text| text.contains(&b'.')).map(hash_bytes).collect(),
            holes: holes.iter().map(|(number, object, offset)| [*number as u32, reference(object), *offset]).collect(),
            calls: CALLS.lock().clone(),
            threads: THREADS.lock().iter().map(reference).collect(),
        };
        notes.names.sort_unstable();
        // SAFETY: these ranges are mapped, and the world is stopped.
        let part = |range: std::ops::Range<usize>| unsafe {
            std::slice::from_raw_parts(range.start as *const u8, range.len())
        };
        let heap = part(heap);
        if let Some(copy) = find_stand_in(heap) {
            give_up(format_args!("booting keeps a copy of a property: {}", copy.escape_ascii()));
        }
        let parts: Vec<_> = memory::used_ranges().map(part).chain([heap]).collect();
        let mut file = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        dewar_store::image::write(&mut file, &parts, &notes.encode())
    });
    // A full disk says nothing of these options, so there is no reason for the parent to keep.
    std::process::exit(written.is_err().into())
}

/// If this process was started to make an image, does that and exits.
pub fn make_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != MAKE) {
        return;
    }
    if arguments.next().is_none_or(|build| *build != *super::build()) {
        std::process::exit(1);
    }
    MAKING.store(true, Relaxed);
    let home = Home::at(arguments.next().unwrap_or_default().as_ref())
        .unwrap_or_else(|error| give_up(format_args!("{error}")));
    let arguments = arguments.map(|argument| argument.to_string_lossy().into_owned());
    let (properties, mut switches): (Vec<_>, Vec<_>) = arguments.partition(|argument| argument.starts_with("-D"));
    switches.splice(..0, ["-Xint", "-Xmx256m", "-XX:ActiveProcessorCount=1"].map(String::from));
    let mut options = VmOptions::parse(&switches, home.version, false, &|_| None)
        .unwrap_or_else(|error| give_up(format_args!("{error}")));
    // The kernel's version may be parsed, so it keeps its own value. The temporary directory must exist.
    let stand_in = |name: &str| match name {
        "os.version" => None,
        "java.io.tmpdir" => Some("/.".into()),
        _ => Some(format!("/{CANARY}/{name}:/{CANARY}")),
    };
    options.properties.extend(PER_RUN.into_iter().filter_map(|name| Some((name.into(), stand_in(name)?))));
    options.properties.extend(
        properties.iter().filter_map(|property| property[2..].split_once('=')).map(|(n, v)| (n.into(), v.into())),
    );
    let thread = boot::create(options, home).unwrap_or_else(|error| give_up(format_args!("{error}")));
    thread.enter(|cx| {
        let _ = save(cx);
        give_up(format_args!("{}", boot::describe_failure(cx)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_may_end_the_heap() {
        assert_eq!(find_stand_in(format!("...{CANARY}").as_bytes()), Some(CANARY.as_bytes()));
    }
}
