//! Doing what `loadClass` does for the built-in loaders and for `URLClassLoader`, without running it.
//!
//! The loader's own code costs about ten times as much for each class, and a few milliseconds for the first. Whatever is
//! unusual or fails is *declined*, with nothing changed, and the loader then runs as it always does. So every error is the
//! JDK's own. A name that is declined once is always declined: otherwise one thread could define it here while another
//! did in Java, under a lock that is not taken here.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use dewar_classfile::{is_class_name, op};
use dewar_runtime::classes::define::{Definition, define};
use dewar_runtime::classes::load;
use dewar_runtime::classes::loader::LoaderKind;
use dewar_runtime::frames::{self, Activation};
use dewar_runtime::{
    Class, Cx, Handle, Loader, Meta, Method, Module, Package, Ref, Root, Strength, Throws, backtrace, exceptions,
    field, globals, strings, throw, vm,
};
use parking_lot::Mutex;

use super::class_path::{ClassPath, Content};
use super::packages::{Arrival, Prepared, finds_classes_as_usual, listed_url, overrides};

const BUILTIN: &str = "jdk/internal/loader/BuiltinClassLoader";
const URL_LOADER: &str = "java/net/URLClassLoader";
const URL_PATH: &str = "jdk/internal/loader/URLClassPath";
const URL: &str = "java/net/URL";

/// A class, or that there is none. None declines.
type Answer = Option<Option<&'static Class>>;

/// By the place of a loader or a module in metadata.
type ByOffset<T> = HashMap<i32, Arc<T>>;

/// The JDK's switches for its loaders ask for its own behaviour, and agents expect to see its code run.
fn is_enabled(cx: &Cx) -> bool {
    const PREFIXES: [&str; 5] = [
        "java.system.class.loader",
        "jdk.util.jar.",
        "jdk.util.zip.",
        "jdk.net.URLClassPath.",
        "sun.misc.URLClassPath.",
    ];
    static ENABLED: LazyLock<bool> = LazyLock::new(|| {
        let options = &vm().options;
        let is_switch = |(name, _): &(String, String)| PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        options.flags.load_classes_directly && options.agents.is_empty() && !options.properties.iter().any(is_switch)
    });
    *ENABLED && !dewar_runtime::agents::have_transformed() && !dewar_runtime::linking::security::has_manager(cx)
}

/// Drops the exception of a step that failed, unless the stack is full. The JDK's loader would then open its jars at the worst
/// moment, and it forgets for good one that it has failed to open.
fn or_decline<T>(cx: &Cx, outcome: Throws<T>) -> Option<T> {
    if outcome.is_err() && !cx.exception_is("java/lang/StackOverflowError") {
        cx.clear_exception();
    }
    outcome.ok()
}

/// What is kept for a loader that has a class path.
struct Delegate {
    /// Weak cells for the loader and its `URLClassPath`. They tell it from a dead loader that had its place.
    objects: [Root; 2],
    loads_as_usual: bool,
    finds_as_usual: bool,
    path: ClassPath,
    failed: Mutex<HashSet<Box<str>>>,
}

impl Drop for Delegate {
    fn drop(&mut self) {
        self.objects.into_iter().for_each(Root::free);
    }
}

fn is_closed(cx: &Cx, url_path: Handle) -> bool {
    url_path.get(cx, field!(URL_PATH, "closed": u8)) != 0
}

/// The path of a plain `file:` URL.
fn url_path(cx: &Cx, url: Handle) -> Option<String> {
    let text = |slot| url.get_ref(cx, slot).map(|text| strings::to_string(cx, text)).unwrap_or_default();
    let is_plain =
        [field!(URL, "host": Ref), field!(URL, "query": Ref), field!(URL, "ref": Ref)].map(text).concat().is_empty();
    (is_plain && text(field!(URL, "protocol": Ref)) == "file").then(|| text(field!(URL, "file": Ref)))
}

impl Delegate {
    fn of(cx: &Cx, loader: &'static Loader, objects: [Handle; 2]) -> Arc<Self> {
        /// With how many there may be before those of dead and closed loaders are dropped, and their files closed.
        static ALL: LazyLock<Mutex<(ByOffset<Delegate>, usize)>> = LazyLock::new(Mutex::default);
        let ((all, limit), key) = (&mut *ALL.lock(), Meta::of(loader).offset().0);
        let is_it = |known: &&Arc<Self>| known.objects.map(|root| root.slot().get()) == objects.map(|it| cx.raw(it));
        if let Some(known) = all.get(&key).filter(is_it) {
            return known.clone();
        }
        if all.len() >= *limit {
            all.retain(|_, other| other.objects[1].get(cx).is_some_and(|path| !is_closed(cx, path)));
            *limit = all.len() + all.len() / 4 + 4;
        }
        let class = objects[0].class(cx);
        let new = Arc::new(Self {
            objects: objects.map(|object| Root::with_strength(cx, Strength::Weak, Some(object))),
            loads_as_usual: !overrides(class, &[b"loadClass"]),
            finds_as_usual: finds_classes_as_usual(class),
            path: ClassPath::default(),
            failed: Mutex::default(),
        });
        all.insert(key, new.clone());
        new
    }

    /// `findClass`, for a class of the unnamed module.
    fn find(&self, cx: &mut Cx, arrival: Arrival, class_path: Handle) -> Answer {
        let Arrival { loader, name, .. } = arrival;
        if is_closed(cx, class_path) || self.failed.lock().contains(name) {
            return None;
        }
        let list = class_path.get_ref(cx, field!(URL_PATH, "path": Ref))?;
        let (known, size) =
            (cx.blocked(|| self.path.listed()), list.get(cx, field!("java/util/ArrayList", "size": i32)));
        let added = Vec::from_iter((known..size as usize).map_while(|i| Some(url_path(cx, listed_url(cx, list, i)?))));
        let found = cx.blocked(|| {
            if !added.is_empty() {
                self.path.extend(known, added);
            }
            self.path.search(name)
        });
        let Some((entry, found)) = found? else { return Some(None) };
        // A program may define its own version of a class before it first uses it. One that has loaded this file before
        // does not.
        if cx.thread().is_ahead.get() && found.parsed.is_none() {
            return None;
        }
        let defined = arrival.prepare_in_entry(cx, list, &entry).and_then(|domain| {
            let definition = Definition {
                bytes: &found.bytes,
                parsed: found.parsed,
                source: Some(&entry.url),
                ..by_vm(loader, name)
            };
            domain.map(|domain| define(cx, Definition { protection_domain: Some(domain), ..definition })).transpose()
        });
        let Some(class) = or_decline(cx, defined).flatten() else {
            if !cx.thread().is_ahead.get() && !cx.has_exception() {
                self.failed.lock().insert(name.into());
            }
            return None;
        };
        if let Content::Jar(jar) = &entry.content {
            jar.remember(name, &found, class);
        }
        Some(Some(class))
    }
}

fn by_vm<'a>(loader: &'static Loader, name: &'a str) -> Definition<'a> {
    Definition { loader, name: Some(name.as_bytes()), by_vm: true, ..Definition::new() }
}

fn in_boot_loader(cx: &mut Cx, name: &str) -> Answer {
    let found = load::find(cx, globals().boot_loader(), name.as_bytes());
    or_decline(cx, found)
}

/// The named module of a built-in loader that has the class's package.
fn module_for(name: &str) -> Option<&'static Module> {
    LoaderKind::BUILT_IN.into_iter().find_map(|kind| {
        let package = Loader::built_in(kind)?.find_package(Package::name_in(name.as_bytes()))?;
        Some(package.module()).filter(|module| module.is_named())
    })
}

/// A class of a module, if that is one of the JDK's.
fn in_module(cx: &mut Cx, module: &'static Module, name: &str) -> Answer {
    static PREPARED: LazyLock<Mutex<ByOffset<Prepared>>> = LazyLock::new(Mutex::default);
    let loader = module.loader();
    let Some(object) = loader.object(cx) else { return in_boot_loader(cx, name) };
    if let Some(class) = loader.find(name.as_bytes()) {
        return Some(Some(class));
    }
    if !module.location()?.starts_with(b"jrt:/") || !vm().options.patches.is_empty() {
        return None;
    }
    let Some(found) = (vm().hooks.read_boot_class)(name.as_bytes(), module.name()) else { return Some(None) };
    let prepared = PREPARED.lock().entry(Meta::of(module).offset().0).or_default().clone();
    let domain = Arrival { loader, object, name }.prepare_in_module(cx, &prepared, module);
    let protection_domain = Some(or_decline(cx, domain)??);
    let defined = define(
        cx,
        Definition { bytes: &found.bytes, source: Some(&found.source), protection_domain, ..by_vm(loader, name) },
    );
    or_decline(cx, defined).map(Some)
}

/// How much of a loader's work is to be done.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    /// All of `loadClass`.
    Load,
    /// The rest of the JDK's `loadClass`, which is running.
    Delegate,
    /// Only `findClass`.
    Find,
}

fn in_builtin_loader(cx: &mut Cx, arrival: Arrival, step: Step) -> Answer {
    let Arrival { loader, object, name } = arrival;
    if let Some(module) = module_for(name) {
        return (step != Step::Find || module.loader() == loader).then(|| in_module(cx, module, name))?;
    }
    if step != Step::Find
        && let Some(class) = in_boot_loader(cx, name)?.or_else(|| parent(cx, object).find(name.as_bytes()))
    {
        return Some(Some(class));
    }
    let Some(class_path) = object.get_ref(cx, field!(BUILTIN, "ucp": Ref)) else { return Some(None) };
    Delegate::of(cx, loader, [object, class_path]).find(cx, arrival, class_path)
}

fn parent(cx: &Cx, loader: Handle) -> &'static Loader {
    Loader::of(cx, loader.get_ref(cx, field!("java/lang/ClassLoader", "parent": Ref)))
}

fn in_url_loader(cx: &mut Cx, arrival: Arrival, step: Step) -> Answer {
    let Arrival { loader, object, name } = arrival;
    let is_url_loader = object.class(cx).chain().any(|class| class.name() == URL_LOADER.as_bytes());
    let class_path = is_url_loader.then(|| object.get_ref(cx, field!(URL_LOADER, "ucp": Ref)))??;
    let delegate = Delegate::of(cx, loader, [object, class_path]);
    if !delegate.finds_as_usual || step == Step::Load && !delegate.loads_as_usual || step == Step::Find {
        return None;
    }
    let inherited = answer(cx, parent(cx, object), name, Step::Load)?;
    if inherited.is_some() { Some(inherited) } else { delegate.find(cx, arrival, class_path) }
}

fn answer(cx: &mut Cx, loader: &'static Loader, name: &str, step: Step) -> Answer {
    let Some(object) = loader.object(cx) else { return in_boot_loader(cx, name) };
    let has_room = cx.check_stack();
    or_decline(cx, has_room)?;
    let (arrival, known) = (Arrival { loader, object, name }, loader.find(name.as_bytes()));
    match loader.kind {
        LoaderKind::Custom if known.is_some() && !overrides(object.class(cx), &[b"loadClass"]) => Some(known),
        LoaderKind::Custom => in_url_loader(cx, arrival, step),
        _ if known.is_some() => Some(known),
        _ => in_builtin_loader(cx, arrival, step),
    }
}

fn begin(cx: &mut Cx, loader: &'static Loader, name: &[u8], step: Step) -> Throws<Answer> {
    // Other names are spelled differently in class files, jars and directories.
    let is_plain = name.is_ascii() && !name.starts_with(b"[") && is_class_name(name);
    if !is_plain || cx.has_exception() || !is_enabled(cx) {
        return Ok(None);
    }
    let answer = str::from_utf8(name).ok().and_then(|name| answer(&mut cx.scope(), loader, name, step));
    if answer.is_some() { Ok(answer) } else { cx.check().map(|()| None) }
}

/// The class that `loader.loadClass` would give. None if it must be run, if only to fail.
pub fn load_directly(cx: &mut Cx, loader: &'static Loader, name: &[u8]) -> Throws<Option<&'static Class>> {
    begin(cx, loader, name, Step::Load).map(Option::flatten)
}

fn is_method(method: &Method, class: &str, name: &[u8]) -> bool {
    method.name() == name && method.class().name() == class.as_bytes()
}

/// For `findLoadedClass0`, which has not found the class. If its caller is the JDK's own `loadClass`, this does the rest of
/// that method's work, so Java code that asks a loader gains as the VM does.
pub fn load_for_caller(cx: &mut Cx, loader: &'static Loader, name: &[u8]) -> Throws<Option<&'static Class>> {
    // The native method and `findLoadedClass` come first.
    let mut frames = frames::activations(cx.thread()).skip(2);
    let Some(caller) = frames.next().map(|frame| frame.method) else { return Ok(None) };
    let step = match is_method(caller, "java/lang/ClassLoader", b"loadClass") {
        true if caller.descriptor().starts_with(b"(Ljava/lang/Module;") => Step::Find,
        true => Step::Delegate,
        false if is_method(caller, BUILTIN, b"loadClassOrNull") => Step::Delegate,
        false => return Ok(None),
    };
    let thrower = frames.next().map(|frame| frame.method).filter(|method| is_method(method, BUILTIN, b"loadClass"));
    match (begin(cx, loader, name, step)?, thrower) {
        (Some(None), Some(thrower)) => Err(not_found(cx, name, thrower)),
        (answer, _) => Ok(answer.flatten()),
    }
}

/// The exception that `BuiltinClassLoader.loadClass` would make next, with the stack trace that it would have. Letting the
/// loader find out for itself would have it open every jar.
fn not_found(cx: &mut Cx, name: &[u8], thrower: &'static Method) -> dewar_runtime::Thrown {
    const NOT_FOUND: &str = "java/lang/ClassNotFoundException";
    let thrown = throw!(cx, ClassNotFoundException, "{}", dewar_classfile::mutf8::to_dotted(name));
    if let Some(exception) = cx.take_exception() {
        let construction =
            thrower.code().and_then(|code| code.instructions().find(|it| it.opcode == op::INVOKESPECIAL));
        if let Some(construction) = construction.filter(|_| exceptions::is_a(cx, exception, NOT_FOUND)) {
            let callers = frames::activations(cx.thread()).skip_while(|frame| frame.method != thrower).skip(1);
            backtrace::set(cx, exception, Some(Activation { method: thrower, bci: construction.bci }), callers);
        }
        cx.throw(exception);
    }
    thrown
}
