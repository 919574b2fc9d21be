//! Unloading the classes of dead loaders (JLS 12.7).
//!
//! A custom loader is *mortal*: its root cells count in a full collection only once the loader turns out to be live,
//! which it is if its object is reachable, one of its classes has an instance, or one of its methods has a frame. A
//! loader keeps those whose classes it has resolved. What else names a mortal loader's metadata is a cache or a list,
//! and is purged here before the memory is used again.

use std::collections::HashSet;
use std::iter::successors;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dewar_heap::{Kind, Liveness};
use dewar_layout::space::METADATA;
use dewar_layout::{Ref, RefSlot};

use super::{constraints, link};
use crate::frames::{self, Frame};
use crate::linking::select;
use crate::memory::arena::{Condemned, metadata_used};
use crate::{Class, Cx, Loader, Meta, Thread, Throws, collect, exceptions, globals, vm};

/// The least that metadata may grow by between two collections that look for dead loaders.
const HEADROOM: usize = 16 << 20;

/// The amount of metadata at which it is time to look.
static THRESHOLD: AtomicUsize = AtomicUsize::new(2 * HEADROOM);

/// Makes sure that there is room for `bytes` more of metadata, for a new class. The last quarter of the region is kept
/// for the classes that exist, whose later needs (prepared methods, tables) have no way to fail.
pub(super) fn make_room(cx: &mut Cx, loader: &Loader, bytes: usize) -> Throws<()> {
    let asked = Some(vm().options.flags.max_metaspace_size).filter(|&size| size > 0);
    let limit = asked.unwrap_or(usize::MAX).min(METADATA.size / 4 * 3);
    let exceeds = |limit: usize| metadata_used() + bytes > limit;
    if exceeds(limit) || (loader.is_mortal() && exceeds(THRESHOLD.load(Relaxed))) {
        collect::collect(cx, Kind::Full, "Metadata GC Threshold");
        if exceeds(limit) {
            collect::collect_thoroughly(cx, "Metadata GC Clear Soft References");
        }
    }
    if exceeds(limit) { Err(exceptions::out_of_memory(cx, "Metaspace")) } else { Ok(()) }
}

pub(crate) fn classes_and_arrays(loader: &Loader) -> impl Iterator<Item = &'static Class> {
    let primitives = globals().primitives.iter().filter_map(|class| class.get()).filter(|_| loader.is_boot());
    loader.classes().chain(primitives).flat_map(|class| successors(Some(class), |class| class.existing_array_class()))
}

/// The mortal loaders that a full collection has not found to be live, so far.
#[derive(Default)]
pub(crate) struct Doubtful(Vec<&'static Loader>);

impl Doubtful {
    /// Starts a collection: visits the roots of the mortal loaders that are in use whatever the heap holds.
    pub fn new(threads: &[&'static Thread], visit: &mut dyn FnMut(&RefSlot)) -> Self {
        let mut loaders: Vec<_> = Loader::all().filter(|loader| loader.is_mortal()).collect();
        let mut running = HashSet::new();
        for frame in threads.iter().flat_map(|thread| frames::physical(thread)).take_while(|_| !loaders.is_empty()) {
            let key = |class: &Class| Meta::of(class.loader()).offset();
            match frame {
                Frame::Interpreted(frame) => _ = running.insert(key(frame.method().class())),
                Frame::Compiled(frame) => running.extend(frame.code.classes.iter().map(|class| key(class))),
            }
        }
        // A thread that holds the hierarchy may be anywhere in a list of subtypes.
        let busy = link::is_hierarchy_locked();
        for loader in loaders.extract_if(.., |loader| busy || running.contains(&Meta::of(*loader).offset())) {
            loader.roots().for_each(|root| visit(root.slot()));
        }
        Self(loaders)
    }

    /// Visits the roots of the loaders that have turned out to be live, and tells whether there were any.
    pub fn resolve(&mut self, live: &dyn Liveness, visit: &mut dyn FnMut(&RefSlot)) -> bool {
        let is_live = |loader: &mut &'static Loader| {
            live.is_live(loader.object_slot().get())
                || classes_and_arrays(loader).any(|class| live.has_instances(Meta::of(class).offset()))
        };
        let found = self.0.extract_if(.., is_live).inspect(|loader| loader.roots().for_each(|root| visit(root.slot())));
        found.count() > 0
    }

    /// Marking is over, so the loaders that are left are dead.
    pub fn condemn(&self) {
        self.0.iter().flat_map(|loader| loader.roots()).for_each(|root| root.slot().set(Ref::NULL));
    }

    /// Frees the dead loaders' metadata. The world is stopped, and no object of their classes is left.
    pub fn unload(self) {
        if !self.0.is_empty() {
            let dead = Condemned::new(self.0.iter().flat_map(|loader| [&loader.arena, &loader.frozen]));
            Loader::unlink(&dead);
            self.forget_classes(&dead);
            constraints::purge(&dead);
            for loader in Loader::all() {
                classes_and_arrays(loader).for_each(|class| select::purge(class, &dead));
                loader.packages().into_iter().for_each(|package| package.purge(&dead));
            }
            self.0.iter().flat_map(|loader| loader.roots()).for_each(|root| root.release());
            // SAFETY: everything that named the dead loaders' metadata has just been purged.
            unsafe { dead.free() };
        }
        THRESHOLD.store(metadata_used() + HEADROOM.max(metadata_used()), Relaxed);
    }

    fn forget_classes(&self, dead: &Condemned) {
        let mut purged = HashSet::new();
        for class in self.0.iter().flat_map(|loader| loader.classes()) {
            for supertype in class.superclass().into_iter().chain(class.interfaces()) {
                if !dead.contains(supertype) && purged.insert(Meta::of(supertype).offset()) {
                    link::purge_subtypes(supertype, dead);
                }
            }
            // SAFETY: no frame, object or code is left that could use the method.
            class.methods().iter().for_each(|method| unsafe { method.drop_state() });
            globals().unloaded_count.fetch_add(1, Relaxed);
        }
    }
}
