//! What the VM keeps for a class loader: its arena, and the classes and packages that it knows.

use std::iter::successors;

use dewar_layout::{MetaOffset, Ref, RefSlot};
use parking_lot::Mutex;

use super::constraints::Constraint;
use crate::linking::sites::Sites;
use crate::memory::arena::{Arena, Condemned};
use crate::memory::table::{Table, hash_bytes};
use crate::{
    AtomicMeta, Class, Cx, Handle, Meta, Method, Module, Package, Root, Strength, Throws, class, field, globals,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoaderKind {
    Boot,
    Platform,
    Application,
    Custom,
    /// No class loader, but the owner of a hidden class that can be unloaded alone. See [`Loader::annex`].
    Annex,
}

impl LoaderKind {
    pub const BUILT_IN: [Self; 3] = [Self::Boot, Self::Platform, Self::Application];

    fn is_mortal(self) -> bool {
        matches!(self, Self::Custom | Self::Annex)
    }
}

pub struct Loader {
    pub arena: Arena,
    /// For class files, which never change.
    pub(super) frozen: Arena,
    pub kind: LoaderKind,
    object: Root,
    /// The classes of which it is an initiating loader (JVMS 5.3).
    pub(super) dictionary: Table<Meta<Class>>,
    packages: Table<Meta<Package>>,
    pub(super) constraints: Table<Meta<Constraint>>,
    pub(crate) sites: Sites,
    /// The methods that the VM has derived in its classes.
    pub(crate) derived: Table<Meta<Method>>,
    unnamed: AtomicMeta<Module>,
    /// The newest class that it has defined.
    classes: AtomicMeta<Class>,
    /// If it is mortal: the newest of its root cells.
    roots: AtomicMeta<OwnedRoot>,
    previous: AtomicMeta<Loader>,
}

struct OwnedRoot {
    root: Root,
    previous: AtomicMeta<OwnedRoot>,
}

/// Guards the lists of loaders and of their classes.
static LISTS: Mutex<()> = Mutex::new(());

impl Loader {
    pub(crate) fn create(kind: LoaderKind) -> &'static Loader {
        let arena = Arena::default();
        let loader = arena.alloc(Self {
            arena: Arena::default(),
            frozen: Arena::default(),
            kind,
            object: Root::empty(if kind.is_mortal() { Strength::Owned } else { Strength::Strong }),
            dictionary: Table::default(),
            packages: Table::default(),
            constraints: Table::default(),
            sites: Sites::default(),
            derived: Table::default(),
            unnamed: AtomicMeta::none(),
            classes: AtomicMeta::none(),
            roots: AtomicMeta::none(),
            previous: AtomicMeta::none(),
        });
        loader.arena = arena;
        let loader = &*loader;
        loader.unnamed.set(Some(Module::create(loader, None)));
        loader.previous.set(globals().loaders.get());
        globals().loaders.set(Some(loader));
        loader
    }

    /// The loader for a `java.lang.ClassLoader`; null is the boot loader.
    pub fn of(cx: &Cx, object: Option<Handle>) -> &'static Loader {
        let Some(object) = object else { return globals().boot_loader() };
        let slot = field!("java/lang/ClassLoader", "vmloader": i32);
        // SAFETY: only this function writes the field.
        let existing = || unsafe { Meta::from_offset(MetaOffset(object.get(cx, slot))) }.map(Meta::get);
        existing().unwrap_or_else(|| {
            let _guard = LISTS.lock();
            existing().unwrap_or_else(|| {
                let class = object.class(cx);
                let loader = Self::create(match class.name() {
                    _ if !class.loader().is_boot() => LoaderKind::Custom,
                    b"jdk/internal/loader/ClassLoaders$PlatformClassLoader" => LoaderKind::Platform,
                    b"jdk/internal/loader/ClassLoaders$AppClassLoader" => LoaderKind::Application,
                    _ => LoaderKind::Custom,
                });
                loader.object.set(cx, Some(object));
                if let Some(unnamed) = object.get_ref(cx, field!("java/lang/ClassLoader", "unnamedModule": Ref)) {
                    loader.unnamed_module().bind(cx, unnamed);
                }
                object.set(cx, slot, Meta::of(loader).offset().0);
                loader
            })
        })
    }

    /// An owner for a hidden class that is not `STRONG`, and for the classes that the VM writes for its call sites. Its object
    /// is only a token, which keeps it alive: at first, for as long as the caller's scope lasts.
    pub fn annex(cx: &mut Cx) -> Throws<&'static Loader> {
        let token = cx.allocate(class!("java/lang/Object"))?;
        let _guard = LISTS.lock();
        let annex = Self::create(LoaderKind::Annex);
        annex.object.set(cx, Some(token));
        Ok(annex)
    }

    /// Keeps `class` loaded for as long as this lives. Loading it through this loader has that effect already.
    pub(crate) fn keep_class(&self, cx: &Cx, class: &'static Class) {
        if class.owner().kind == LoaderKind::Annex && class.owner() != self {
            self.keep(cx, class.owner().object(cx));
        }
    }

    /// Every loader and annex, newest first.
    pub fn all() -> impl Iterator<Item = &'static Loader> {
        successors(globals().loaders.get(), |loader| loader.previous.get())
    }

    /// The boot, platform or application loader, once there is one.
    pub fn built_in(kind: LoaderKind) -> Option<&'static Loader> {
        static KNOWN: [AtomicMeta<Loader>; LoaderKind::BUILT_IN.len()] = [const { AtomicMeta::none() }; _];
        let known = KNOWN.get(kind as usize)?;
        known.get().or_else(|| Self::all().find(|loader| loader.kind == kind).map(|loader| known.set_once(loader)))
    }

    /// The `java.lang.ClassLoader`; null for the boot loader.
    pub fn object<'s>(&self, cx: &Cx<'s>) -> Option<Handle<'s>> {
        self.object.get(cx)
    }

    pub fn is_boot(&self) -> bool {
        self.kind == LoaderKind::Boot
    }

    /// Whether it may define classes in `java.*` and use the JDK's annotations.
    pub fn is_privileged(&self) -> bool {
        matches!(self.kind, LoaderKind::Boot | LoaderKind::Platform)
    }

    pub fn unnamed_module(&self) -> &'static Module {
        self.unnamed.get().expect("made with the loader")
    }

    /// Whether it can be unloaded: see [`super::unload`].
    pub fn is_mortal(&self) -> bool {
        self.kind.is_mortal()
    }

    /// An empty root cell that is strong for as long as this loader lives.
    pub fn new_root(&self) -> Root {
        if !self.is_mortal() {
            return Root::empty(Strength::Strong);
        }
        let node = &*self.arena.alloc(OwnedRoot { root: Root::empty(Strength::Owned), previous: AtomicMeta::none() });
        node.previous.set(self.roots.swap(node));
        node.root
    }

    /// A mortal loader's root cells.
    pub(super) fn roots(&self) -> impl Iterator<Item = Root> {
        successors(self.roots.get(), |node| node.previous.get()).map(|node| node.root).chain([self.object])
    }

    pub(crate) fn object_slot(&self) -> &'static RefSlot {
        self.object.slot()
    }

    /// Takes dead loaders off the list. The world is stopped.
    pub(super) fn unlink(dead: &Condemned) {
        globals().loaders.retain(|loader| &loader.previous, |loader| !dead.contains(loader));
    }

    /// A root cell that keeps `object` for as long as this loader lives.
    pub fn keep(&self, cx: &Cx, object: Option<Handle>) -> Root {
        let root = self.new_root();
        root.set(cx, object);
        root
    }

    /// The class that this loader has already loaded under a name that is not an array's.
    pub fn find(&self, name: &[u8]) -> Option<&'static Class> {
        self.dictionary.lock().find(hash_bytes(name), |class| class.name() == name).map(Meta::get)
    }

    /// The classes of which it is an initiating loader.
    pub fn initiated(&self) -> Vec<&'static Class> {
        self.dictionary.lock().values().map(Meta::get).collect()
    }

    /// The classes that it has defined, newest first, with hidden ones and without arrays.
    pub fn classes(&self) -> impl Iterator<Item = &'static Class> + use<> {
        successors(self.classes.get(), |class| class.previous.get())
    }

    /// The methods of its classes, and those that the VM has derived.
    pub fn methods(&self) -> impl Iterator<Item = &'static Method> + use<> {
        let derived: Vec<_> = self.derived.lock().values().map(Meta::get).collect();
        self.classes().flat_map(Class::methods).chain(derived)
    }

    pub(super) fn add_class(&self, class: &'static Class) {
        let _guard = LISTS.lock();
        class.previous.set(self.classes.get());
        self.classes.set(Some(class));
    }

    /// A package, by its internal name, that a module has claimed or a class has been defined in.
    pub fn find_package(&self, name: &[u8]) -> Option<&'static Package> {
        self.packages.lock().find(hash_bytes(name), |package| package.name() == name).map(Meta::get)
    }

    /// The package with this internal name. If there is none, it is made, in `module`.
    pub fn package(&'static self, name: &[u8], module: &'static Module) -> &'static Package {
        let make = || Meta::of(Package::create(self, name, module));
        self.packages.lock().find_or_insert(&self.arena, hash_bytes(name), |package| package.name() == name, make).get()
    }

    pub fn packages(&self) -> Vec<&'static Package> {
        self.packages.lock().values().map(Meta::get).collect()
    }
}

impl PartialEq for Loader {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
