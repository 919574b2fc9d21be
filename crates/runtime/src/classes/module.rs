//! Run-time modules and packages (JVMS 5.3.6), as far as access control needs them.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use dewar_layout::{MetaOffset, Ref};

use crate::memory::arena::Condemned;
use crate::memory::table::Table;
use crate::{AtomicMeta, Cx, Handle, Loader, Meta, MetaSlice, Root, field, globals};

/// A set of modules.
#[derive(Default)]
struct Modules(Table<Meta<Module>>);

impl Modules {
    fn add(&self, owner: &Loader, module: &'static Module) {
        let module = Meta::of(module);
        self.0.lock().find_or_insert(&owner.arena, module.offset().0 as u32, |&other| other == module, || module);
    }

    fn contains(&self, module: &Module) -> bool {
        let module = Meta::of(module);
        self.0.lock().find(module.offset().0 as u32, |&other| other == module).is_some()
    }
}

pub struct Module {
    name: MetaSlice<u8>,
    loader: Meta<Loader>,
    object: Root,
    reads: Modules,
    /// It reads every unnamed module.
    pub reads_unnamed: AtomicBool,
    /// It exports every package to all.
    pub open: AtomicBool,
    /// An agent has changed one of its classes.
    pub is_transformed: AtomicBool,
    version: AtomicMeta<MetaSlice<u8>>,
    location: AtomicMeta<MetaSlice<u8>>,
}

impl Module {
    /// A module with no packages, whose `java.lang.Module` is still to be bound.
    pub fn create(loader: &'static Loader, name: Option<&[u8]>) -> &'static Module {
        loader.arena.alloc(Self {
            name: loader.arena.copy(name.unwrap_or_default()),
            loader: Meta::of(loader),
            object: loader.new_root(),
            reads: Modules::default(),
            reads_unnamed: AtomicBool::new(false),
            open: AtomicBool::new(false),
            is_transformed: AtomicBool::new(false),
            version: AtomicMeta::none(),
            location: AtomicMeta::none(),
        })
    }

    /// The module for a `java.lang.Module`; `None` for a named one that has not been defined to the VM.
    pub fn of(cx: &Cx, object: Handle) -> Option<&'static Module> {
        // SAFETY: only `bind` writes the field.
        let bound =
            unsafe { Meta::from_offset(MetaOffset(object.get(cx, field!("java/lang/Module", "vmmodule": i32)))) };
        bound.map(Meta::get).or_else(|| {
            let is_unnamed = object.get_ref(cx, field!("java/lang/Module", "name": Ref)).is_none();
            let loader = object.get_ref(cx, field!("java/lang/Module", "loader": Ref));
            is_unnamed.then(|| Loader::of(cx, loader).unnamed_module())
        })
    }

    /// Ties this module to its `java.lang.Module`, and tells the classes that were defined in it before.
    pub fn bind(&'static self, cx: &Cx, object: Handle) {
        self.object.set(cx, Some(object));
        object.set(cx, field!("java/lang/Module", "vmmodule": i32), Meta::of(self).offset().0);
        if self.loader.is_boot() && (self == globals().java_base() || !self.is_named()) {
            super::mirror::set_module_of_early_classes(cx, self, object);
        }
    }

    pub fn object<'s>(&self, cx: &Cx<'s>) -> Option<Handle<'s>> {
        self.object.get(cx)
    }

    /// Whether the JDK has given it its `java.lang.Module`.
    pub fn is_bound(&self) -> bool {
        !self.object.slot().get().is_null()
    }

    pub fn name(&self) -> Option<&'static [u8]> {
        Some(self.name.get()).filter(|name| !name.is_empty())
    }

    pub fn is_named(&self) -> bool {
        !self.name.is_empty()
    }

    pub fn loader(&self) -> &'static Loader {
        self.loader.get()
    }

    pub fn version(&self) -> Option<&'static [u8]> {
        self.version.get().map(|text| text.get())
    }

    /// The URI that it was found at.
    pub fn location(&self) -> Option<&'static [u8]> {
        self.location.get().map(|text| text.get())
    }

    pub fn set_origin(&self, version: Option<&[u8]>, location: Option<&[u8]>) {
        let arena = &self.loader().arena;
        self.version.set(version.map(|text| &*arena.alloc(arena.copy(text))));
        self.location.set(location.map(|text| &*arena.alloc(arena.copy(text))));
    }

    pub fn add_reads(&self, other: &'static Module) {
        self.reads.add(self.loader(), other);
    }

    pub fn reads(&self, other: &Module) -> bool {
        let implied = !self.is_named() || self == other || other == globals().java_base();
        implied || (!other.is_named() && self.reads_unnamed.load(Relaxed)) || self.reads.contains(other)
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

const TO_ALL: u8 = 1;
const TO_UNNAMED: u8 = 2;

/// A run-time package: a name in a defining loader.
pub struct Package {
    name: MetaSlice<u8>,
    loader: Meta<Loader>,
    module: Meta<Module>,
    exported: AtomicU8,
    friends: Modules,
    /// In the boot loader: where its first class came from.
    source: AtomicMeta<MetaSlice<u8>>,
}

impl Package {
    pub(super) fn create(loader: &'static Loader, name: &[u8], module: &'static Module) -> &'static Package {
        loader.arena.alloc(Self {
            name: loader.arena.copy(name),
            loader: Meta::of(loader),
            module: Meta::of(module),
            exported: AtomicU8::new(0),
            friends: Modules::default(),
            source: AtomicMeta::none(),
        })
    }

    /// The package's part of a class's internal name.
    pub fn name_in(class: &[u8]) -> &[u8] {
        &class[..class.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
    }

    /// The internal name, such as `java/lang`; empty for the unnamed package.
    pub fn name(&self) -> &'static [u8] {
        self.name.get()
    }

    #[inline]
    pub fn loader(&self) -> &'static Loader {
        self.loader.get()
    }

    pub fn module(&self) -> &'static Module {
        self.module.get()
    }

    /// For a package of the boot loader that has a class: `jrt:/MODULE`, or a path.
    pub fn source(&self) -> Option<&'static [u8]> {
        self.source.get().map(|text| text.get())
    }

    pub(super) fn note_source(&self, source: &str) {
        if self.source.get().is_none() {
            let arena = &self.loader().arena;
            self.source.set_once(arena.alloc(arena.copy(source.as_bytes())));
        }
    }

    /// Forgets the dead modules that it is exported to, and that its module reads.
    pub(super) fn purge(&self, dead: &Condemned) {
        for modules in [&self.friends, &self.module.reads] {
            modules.0.lock().retain(|module| !dead.contains(&*module));
        }
    }

    pub fn export_to_all(&self) {
        self.exported.fetch_or(TO_ALL, Relaxed);
    }

    pub fn export_to_unnamed(&self) {
        self.exported.fetch_or(TO_UNNAMED, Relaxed);
    }

    pub fn export_to(&self, module: &'static Module) {
        self.friends.add(self.loader(), module);
    }

    pub fn is_exported_to(&self, module: &Module) -> bool {
        let (own, wanted) = (self.module(), if module.is_named() { TO_ALL } else { TO_ALL | TO_UNNAMED });
        let implied = own == module || !own.is_named() || own.open.load(Relaxed);
        implied || self.exported.load(Relaxed) & wanted != 0 || self.friends.contains(module)
    }
}

impl PartialEq for Package {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
