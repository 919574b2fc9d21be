//! Deriving a class from its class file (JVMS 5.3.5).

use std::borrow::Cow;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use dewar_classfile::{ClassFile, FormatError, ParseOptions, access, mutf8};
use dewar_layout::class::traits;
use dewar_layout::{MetaOffset, Ref};

use super::digest::{self, Digest};
use super::load::{self, Defining};
use super::loader::LoaderKind;
use super::{constraints, describe, layout, mirror, vtable};
use crate::agents::{self, Event, Transformed, kind};
use crate::linking::access::class_access_fault;
use crate::{
    Class, Cx, Handle, Loader, Meta, MetaSlice, Method, Package, Throws, args, field, globals, method, throw, vm,
};

/// What a hidden class is defined with.
#[derive(Clone, Copy)]
pub struct Hidden<'a> {
    /// The host of the nest that it joins; without one it is its own.
    pub nest_host: Option<&'static Class>,
    pub class_data: Option<Handle<'a>>,
    /// Its loader, or an annex.
    pub owner: &'static Loader,
}

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub loader: &'static Loader,
    /// The internal name that the class must have. A hidden class takes it, whatever its class file says.
    pub name: Option<&'a [u8]>,
    pub bytes: &'a [u8],
    pub protection_domain: Option<Handle<'a>>,
    /// Where the bytes came from. The JDK's own classes come from `jrt:/MODULE`.
    pub source: Option<&'a str>,
    pub hidden: Option<Hidden<'a>>,
    /// The VM is loading the class, so it is no error if another thread defines it first.
    pub by_vm: bool,
    /// The VM wrote the class, for a call site.
    pub expanded: bool,
    /// The index and the digest of these very bytes, if an earlier run has parsed them.
    pub parsed: Option<(&'a [u32], Digest)>,
    /// An agent wrote the bytes, so they are not those of `source`.
    pub is_transformed: bool,
}

impl Definition<'_> {
    /// The defaults: no bytes, in the boot loader.
    pub fn new() -> Self {
        let loader = globals().boot_loader();
        Self {
            loader,
            name: None,
            bytes: &[],
            protection_domain: None,
            source: None,
            hidden: None,
            by_vm: false,
            expanded: false,
            parsed: None,
            is_transformed: false,
        }
    }

    fn owner(&self) -> &'static Loader {
        self.hidden.map_or(self.loader, |hidden| hidden.owner)
    }

    fn is_from_jdk(&self) -> bool {
        !self.is_transformed
            && self.loader.kind != LoaderKind::Custom
            && self.source.is_some_and(|source| source.starts_with("jrt:/"))
    }
}

impl Default for Definition<'_> {
    fn default() -> Self {
        Self::new()
    }
}

/// The first class-file version is 45, of JDK 1.
pub const VERSION_BASE: u32 = 44;

/// The index of a class file whose format is sound, and the hash of its bytes if it has been needed.
pub(super) fn parse<'a>(definition: &Definition<'a>) -> Result<(Cow<'a, [u32]>, Option<Digest>), FormatError> {
    if let Some((index, digest)) = definition.parsed {
        return Ok((index.into(), Some(digest)));
    }
    let (vm, trusted) = (vm(), definition.is_from_jdk() || definition.expanded);
    let max_major = (vm.feature + VERSION_BASE) as u16;
    let options = ParseOptions { max_major, preview: vm.options.enable_preview || trusted, trusted: true };
    let index = dewar_classfile::parse(definition.bytes, &options)?;
    let file = ClassFile::new(definition.bytes, &index);
    let records = vm.hooks.checked_classes.filter(|_| !trusted);
    let known = records.and_then(|records| Some((records, digest::of_bytes(file)?)));
    if !trusted && known.is_none_or(|(records, digest)| (records.get)(&digest).is_none()) {
        dewar_classfile::check(file)?;
        known.inspect(|(records, digest)| (records.put)(digest, Vec::new()));
    }
    Ok((index.into(), known.map(|(_, digest)| digest)))
}

pub fn define(cx: &mut Cx, definition: Definition) -> Throws<&'static Class> {
    let Some(Transformed { bytes: Some(bytes), base }) = agents::transform(cx, &definition) else {
        return define_from(cx, definition, None);
    };
    define_from(cx, Definition { bytes: &bytes, parsed: None, is_transformed: true, ..definition }, base.as_deref())
}

fn define_from(cx: &mut Cx, definition: Definition, base: Option<&[u8]>) -> Throws<&'static Class> {
    let _timer = crate::statistics::Defining::start();
    let cx = &mut cx.scope();
    let (index, digest) =
        parse(&definition).map_err(|error| throw!(cx, error.kind.class_name(), "{}", error.message))?;
    let file = ClassFile::new(definition.bytes, &index);
    check_name(cx, &definition, file)?;
    super::unload::make_room(cx, definition.owner(), definition.bytes.len() * 4)?;
    let object = definition.loader.object(cx);
    load::with_loader_lock(cx, object, |cx| {
        let supertypes = load_supertypes(cx, &definition, file)?;
        let class = derive(cx, &definition, file, &supertypes)?;
        class.digest.set(digest.map(|digest| &*class.owner().arena.alloc(digest)));
        class.set_base_bytes(base);
        publish(cx, &definition, class)
    })
}

fn check_name(cx: &mut Cx, definition: &Definition, file: ClassFile) -> Throws<()> {
    let name = definition.name.unwrap_or(file.name());
    if name != file.name() && definition.hidden.is_none() {
        let (wanted, found) = (mutf8::to_str(name), mutf8::to_str(file.name()));
        let (first, second) = if vm().feature >= 21 { (wanted, found) } else { (found, wanted) };
        return Err(throw!(cx, NoClassDefFoundError, "{first} (wrong name: {second})"));
    }
    if name.starts_with(b"java/") && !definition.loader.is_privileged() {
        return Err(throw!(
            cx,
            SecurityException,
            "Prohibited package name: {}",
            mutf8::to_dotted(Package::name_in(name))
        ));
    }
    Ok(())
}

struct Supertypes {
    parent: Option<&'static Class>,
    interfaces: Vec<Meta<Class>>,
}

fn load_supertypes(cx: &mut Cx, definition: &Definition, file: ClassFile) -> Throws<Supertypes> {
    let (loader, thread) = (definition.loader, cx.thread());
    // A hidden class has no name that a supertype could be found under.
    let name = if definition.hidden.is_some() { Vec::new() } else { file.name().to_vec() };
    if !name.is_empty() && thread.defining.borrow().iter().any(|entry| entry.loader == loader && entry.name == name) {
        return Err(throw!(cx, ClassCircularityError, "{}", mutf8::to_str(&name)));
    }
    // The errors' own classes must load however full the stack is, and the reserve holds their hierarchies.
    const SHALLOW: usize = 8;
    if thread.defining.borrow().len() > SHALLOW {
        cx.check_stack()?;
    }
    thread.defining.borrow_mut().push(Defining { loader, name });
    let mut load_all = || {
        let interfaces = file.interfaces().map(|name| load::load(cx, loader, name).map(Meta::of));
        let interfaces = interfaces.collect::<Throws<_>>()?;
        Ok(Supertypes { interfaces, parent: file.super_name().map(|name| load::load(cx, loader, name)).transpose()? })
    };
    let supertypes = load_all();
    thread.defining.borrow_mut().pop();
    supertypes
}

/// Why `file` may not extend or implement `supertype`, as the message of an `IncompatibleClassChangeError`.
fn supertype_fault(file: ClassFile, package: &Package, supertype: &'static Class, extends: bool) -> Option<String> {
    let name = || mutf8::to_dotted(file.name());
    let is_permitted = |mut permitted: dewar_classfile::Indices| {
        let is_near = supertype.package() == package || file.flags() & access::PUBLIC != 0;
        let is_listed = permitted.any(|index| supertype.file().class_name(index) == file.name());
        supertype.module() == package.module() && is_near && is_listed
    };
    Some(match (extends, supertype.is_interface()) {
        (true, true) => format!("class {} has interface {supertype} as super class", name()),
        (false, false) => format!("class {} can not implement {supertype}, because it is not an interface", name()),
        _ if supertype.is_final() => format!("class {} cannot inherit from final class {supertype}", name()),
        _ if supertype.file().permitted_subclasses().is_none_or(is_permitted) => return None,
        (true, _) => format!("class {} cannot inherit from sealed class {supertype}", name()),
        (false, _) => {
            let verb = if file.is_interface() { "extend" } else { "implement" };
            format!("class {} cannot {verb} sealed interface {supertype}", name())
        }
    })
}

fn all_interfaces(loader: &Loader, supertypes: &Supertypes) -> MetaSlice<Meta<Class>> {
    let inherited = supertypes.parent.map_or(MetaSlice::EMPTY, |parent| parent.all_interfaces);
    let mut all = Vec::new();
    for direct in &supertypes.interfaces {
        for interface in [direct].into_iter().chain(direct.all_interfaces.get()) {
            if !all.contains(interface) && !inherited.contains(interface) {
                all.push(*interface);
            }
        }
    }
    if all.is_empty() { inherited } else { loader.arena.copy(&[&all, inherited.get()].concat()) }
}

fn derive(cx: &mut Cx, definition: &Definition, file: ClassFile, supertypes: &Supertypes) -> Throws<&'static Class> {
    let (loader, owner, parent) = (definition.loader, definition.owner(), supertypes.parent);
    let (arena, name) = (&owner.arena, definition.name.unwrap_or(file.name()));
    let is_early = loader.is_boot() && !globals().java_base().is_bound();
    let module = if is_early { globals().java_base() } else { loader.unnamed_module() };
    let package = loader.package(Package::name_in(name), module);
    let direct =
        || parent.iter().map(|&class| (class, true)).chain(supertypes.interfaces.iter().map(|i| (i.get(), false)));
    if let Some(fault) = direct().find_map(|(supertype, extends)| supertype_fault(file, package, supertype, extends)) {
        return Err(throw!(cx, IncompatibleClassChangeError, "{fault}"));
    }
    let plan =
        vtable::plan(file, package, parent).map_err(|fault| throw!(cx, IncompatibleClassChangeError, "{fault}"))?;
    let layout = layout::lay_out(file, loader, owner, parent);

    let (bytes, index) = (owner.frozen.share(file.bytes()), owner.frozen.share(file.index()));
    let file = ClassFile::new(bytes.get(), index.get());
    let stored_name = match definition.hidden {
        None => MetaSlice::of(file.name()),
        Some(_) => arena.copy(&[name, hidden_suffix().as_bytes()].concat()),
    };
    let (class, table) =
        Class::allocate(stored_name, (package, owner), layout.shape, parent, !file.is_interface(), plan.length);
    (class.bytes, class.index, class.flags) = (bytes, index, file.flags());
    (class.fields_end, class.mirror_size, class.static_refs) =
        (layout.fields_end, layout.mirror_size, layout.static_refs);
    class.header.superclass = parent.map_or(MetaOffset::NONE, |parent| Meta::of(parent).offset());
    class.interfaces = arena.copy(&supertypes.interfaces);
    class.all_interfaces = all_interfaces(owner, supertypes);
    class.pool = MetaSlice::of(arena.alloc_with(file.constant_count().into(), |_| AtomicI32::new(0)));
    class.fields = MetaSlice::of(arena.alloc_with(layout.fields.len(), |i| layout.fields[i].to_field(class)));
    let (own, pool) = (Meta::of(&*class), class.pool.offset());
    let method = |i: usize| Method::new(own, file.method(i as u16), pool, plan.offsets[i]);
    class.methods = MetaSlice::of(arena.alloc_with(file.method_count().into(), method));
    vtable::fill(table, parent, class.methods(), Some(&plan));
    class.vtable = MetaSlice::of(table);
    class.header.traits = traits_of(class, definition);
    let is_magic = loader.is_boot() && name == b"jdk/internal/reflect/MagicAccessorImpl";
    class.from_image = definition.is_from_jdk() && definition.hidden.is_none();
    class.expanded = definition.expanded;
    class.unchecked =
        is_magic || class.expanded || parent.is_some_and(|parent| parent.unchecked && may_be_accessor(cx, loader));
    class.secret = match definition.hidden.and_then(|hidden| hidden.nest_host).filter(|_| definition.expanded) {
        Some(host) => host.secret,
        None if definition.is_transformed => true,
        None => !(definition.by_vm || definition.is_from_jdk() || loader.is_boot() && name.starts_with(b"java/")),
    };
    class.trusted = loader.is_boot() || definition.is_from_jdk() || class.unchecked;
    let class = &*class;
    class.pool()[usize::from(file.this_class())].store(own.offset().0, Ordering::Relaxed);
    class.nest_host.set(definition.hidden.map(|hidden| hidden.nest_host.unwrap_or(class)));

    class.nest_host.get().inspect(|host| owner.keep_class(cx, host));
    for (supertype, extends) in direct() {
        if let Some(fault) = class_access_fault(cx, class, supertype) {
            let role = if extends { "superclass" } else { "superinterface" };
            let origins = describe::origins(cx, class, supertype);
            return Err(match supertype.is_public() {
                true => throw!(cx, IllegalAccessError, "{role} access check failed: {fault}"),
                false => {
                    throw!(cx, IllegalAccessError, "class {class} cannot access its {role} {supertype} ({origins})")
                }
            });
        }
    }
    Ok(class)
}

/// Whether the loader is one in which reflection defines its accessors.
fn may_be_accessor(cx: &Cx, loader: &Loader) -> bool {
    loader.object(cx).is_none_or(|object| object.class(cx).name() == b"jdk/internal/reflect/DelegatingClassLoader")
}

fn hidden_suffix() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let number = u64::from(globals().class_count()) << 32 | u64::from(COUNT.fetch_add(1, Ordering::Relaxed));
    format!("+{number:#018x}")
}

fn traits_of(class: &Class, definition: &Definition) -> u8 {
    let inherited = class.superclass().is_some_and(|parent| parent.has(traits::FINALIZER));
    let has_finalizer = layout::declares_finalizer(class.file()).unwrap_or(inherited);
    let is_cloneable = |interface: &Class| interface.name() == b"java/lang/Cloneable";
    [
        (traits::FINALIZER, has_finalizer && !vm().options.no_finalization),
        (traits::CLONEABLE, class.all_interfaces().any(is_cloneable)),
        (traits::INTERFACE, class.file().is_interface()),
        (traits::HIDDEN, definition.hidden.is_some()),
    ]
    .into_iter()
    .fold(0, |all, (bit, has)| if has { all | bit } else { all })
}

/// Gives the class its mirror, and makes it known to its loader.
fn publish(cx: &mut Cx, definition: &Definition, class: &'static Class) -> Throws<&'static Class> {
    let loader = definition.loader;
    if let Some(mirror) = mirror::create(cx, class)? {
        mirror.set_ref(cx, field!("java/lang/Class", "protectionDomain": Ref), definition.protection_domain);
        mirror.set_ref(cx, field!("java/lang/Class", "classData": Ref), definition.hidden.and_then(|h| h.class_data));
    }
    if definition.hidden.is_none() {
        let winner = constraints::record(cx, loader, class).inspect_err(|_| class.mirror.free())?;
        if winner != class {
            class.mirror.free();
            if definition.by_vm {
                return Ok(winner);
            }
            let (loader, kind, origin) =
                (describe::loader(cx, loader), describe::kind(winner), describe::origin(cx, winner));
            let message = format!("loader {loader} attempted duplicate {kind} definition for {winner}. ({origin})");
            return Err(throw!(cx, LinkageError, "{message}"));
        }
    }
    class.owner().add_class(class);
    globals().class_count.fetch_add(1, Ordering::Relaxed);
    if let Some(source) = definition.source.filter(|_| definition.by_vm) {
        class.package().note_source(source);
    }
    crate::log::CLASS_LOAD
        .write(format_args!("{class} source: {}", definition.source.unwrap_or("__JVM_DefineClass__")));
    if let Some(object) = loader.object(cx).filter(|_| definition.hidden.is_none()) {
        let add_class = method!(cx, "java/lang/ClassLoader", "addClass", "(Ljava/lang/Class;)V")?;
        cx.call(add_class, args![object, class.mirror(cx)])?;
    }
    agents::post(cx, kind::CLASS_LOAD, Event::ClassLoad(class));
    Ok(class)
}
