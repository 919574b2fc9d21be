//! The versions of a class that agents have redefined.
//!
//! Nothing that exists is rewritten, so old frames, and resolutions that are under way, go on undisturbed. A *version* is a
//! [`Class`] that has only a class file, a constant pool and methods of its own; no object, loader or pool names it. The
//! class as it was first defined is the *principal*. Its methods, the *declared* ones, stay in every virtual table, pool and
//! method handle, and pass their calls on to their newest bodies. Compiled code calls and inlines those directly.

use std::iter::successors;
use std::sync::atomic::{AtomicI32, Ordering};

use dewar_classfile::ClassFile;
use dewar_layout::method::{EntryKind, INTERPRETER_ENTRY};

use crate::{AtomicMeta, Class, Meta, MetaSlice, Method};

/// What the principal knows of its versions.
#[derive(Default)]
#[repr(C)]
pub(super) struct Versions {
    /// The first of a table that has each declared method's newest body.
    bodies: AtomicMeta<AtomicMeta<Method>>,
    /// Each version's `previous` is the one before.
    newest: AtomicMeta<Class>,
    /// What a retransformation starts from, if that is not the newest class file.
    base: AtomicMeta<MetaSlice<u8>>,
}

impl Class {
    /// Where generated code finds the `MetaOffset` of the table of newest bodies.
    pub const BODIES_OFFSET: usize = std::mem::offset_of!(Self, versions.bodies);

    /// The class that this is a version of, or else this.
    #[inline]
    pub fn principal(&'static self) -> &'static Class {
        self.principal.map_or(self, Meta::get)
    }

    /// Newest first, without the principal.
    pub(super) fn later_versions(&self) -> impl Iterator<Item = &'static Class> + use<> {
        successors(self.versions.newest.get(), |version| version.previous.get())
    }

    pub fn newest_version(&'static self) -> &'static Class {
        self.versions.newest.get().unwrap_or(self)
    }

    /// The class file before the agents that can retransform saw it.
    pub fn base_bytes(&'static self) -> &'static [u8] {
        self.versions.base.get().map_or_else(|| self.newest_version().file().bytes(), |base| base.get())
    }

    pub(super) fn set_base_bytes(&'static self, base: Option<&[u8]>) {
        let loader = self.owner();
        let keep = |base: &[u8]| &*loader.arena.alloc(loader.frozen.share(base));
        self.versions.base.set(base.map(keep));
    }

    fn bodies(&self) -> Option<&'static [AtomicMeta<Method>]> {
        let first = self.versions.bodies.get()?;
        // SAFETY: `adopt` made a table of this length there.
        Some(unsafe {
            std::slice::from_raw_parts(Meta::of(first).offset().address() as *const _, self.methods().len())
        })
    }

    /// A version that is not in use yet. `file` declares the same methods as this class.
    pub(super) fn new_version(&'static self, file: ClassFile) -> &'static Class {
        let (loader, own) = (self.owner(), Meta::of(self));
        let (version, _) = Class::allocate(self.name, (self.package(), loader), self.header.shape, None, false, 0);
        version.mirror.free();
        (version.mirror, version.header.mirror) = (self.mirror, self.header.mirror);
        (version.principal, version.header.superclass, version.flags) = (Some(own), self.header.superclass, self.flags);
        (version.trusted, version.unchecked, version.secret) = (self.trusted, self.unchecked, true);
        (version.bytes, version.index) = (loader.frozen.copy(file.bytes()), loader.frozen.copy(file.index()));
        version.pool = MetaSlice::of(loader.arena.alloc_with(file.constant_count().into(), |_| AtomicI32::new(0)));
        version.pool[usize::from(file.this_class())].store(own.offset().0, Ordering::Relaxed);
        let (holder, file, pool) = (Meta::of(&*version), version.file(), version.pool.offset());
        let body = |index: usize| {
            let method = file.method(index as u16);
            let declared = self.declared_method(method.name(), method.descriptor()).expect("the caller has compared");
            Method::new(holder, method, pool, declared.header.vtable_offset)
        };
        version.methods = MetaSlice::of(loader.arena.alloc_with(file.method_count().into(), body));
        version
    }

    /// Makes `version` the newest, and `changed` the bodies of their methods. The world is stopped.
    pub(super) fn adopt(&'static self, version: &'static Class, changed: &[&'static Method]) {
        version.previous.set(self.versions.newest.swap(version));
        if self.bodies().is_none() {
            let table = &*self.owner().arena.alloc_with(self.methods().len(), |_| AtomicMeta::none());
            self.versions.bodies.set(table.first());
        }
        for &body in changed {
            let declared = body.declared();
            self.bodies().unwrap_or_default()[usize::from(declared.index())].set(Some(body));
            declared.header.entry.store(INTERPRETER_ENTRY, Ordering::Release);
            declared.header.kind.store(EntryKind::Redefined as u8, Ordering::Release);
        }
    }
}

impl Method {
    /// The principal's method that this is a body of, or else this.
    #[inline]
    pub fn declared(&'static self) -> &'static Method {
        let Some(principal) = self.version().principal else { return self };
        principal.declared_method(self.name(), self.descriptor()).expect("all versions have the same methods")
    }

    /// The body that a call of this method runs.
    #[inline]
    pub fn newest(&'static self) -> &'static Method {
        let bodies = self.class().bodies().filter(|_| self.original() == self);
        bodies.and_then(|bodies| bodies[usize::from(self.declared().index())].get()).unwrap_or(self)
    }

    pub fn is_superseded(&'static self) -> bool {
        self.newest() != self
    }
}
