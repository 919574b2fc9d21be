//! Unloading the classes of dead loaders (JLS 12.7).
//!
//! A custom loader is *mortal*: its root cells count in a full collection only once the loader turns out to be live,
//! which it is if its object is reachable, one of its classes has an instance, or one of its methods has a frame. A
//! loader keeps those whose classes it has resolved. What else names a mortal loader's metadata is a cache or a list,
//! and is purged here before the memory is used again. A hidden class that is not `STRONG` has an *annex*, which stands in
//! for its loader in all of this.
//!
//! Compilations read metadata while the world is stopped, so nothing is unloaded while one is under way. A collection that
//! is asked for, or that stands between the program and an `OutOfMemoryError`, first waits for its turn.

use std::iter::successors;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use dewar_heap::{Kind, Liveness};
use dewar_layout::space::METADATA;
use dewar_layout::{MetaOffset, Ref, RefSlot};
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use rustc_hash::FxHashSet;

use super::loader::LoaderKind;
use super::{constraints, link};
use crate::code::sweep::{self, Census};
use crate::code::{Installed, space};
use crate::frames::{self, Activation, Frame};
use crate::linking::select;
use crate::memory::arena::{Condemned, metadata_used};
use crate::{Class, Cx, Loader, Meta, Root, Strength, Thread, Throws, collect, exceptions, globals, vm};

/// The least that metadata may grow by between two collections that look for dead loaders.
const HEADROOM: usize = 16 << 20;

/// The amount of metadata at which it is time to look.
static THRESHOLD: AtomicUsize = AtomicUsize::new(2 * HEADROOM);

/// Compilations share it, and a thread that waits for its turn to unload takes it.
static GATE: RwLock<()> = RwLock::new(());
static POSTPONED: AtomicBool = AtomicBool::new(false);
static LISTENERS: Mutex<Vec<fn(&Condemned)>> = Mutex::new(Vec::new());

/// While it lasts, no metadata and no compiled code is freed.
pub type Postponement = RwLockReadGuard<'static, ()>;

/// Lets a thread that waits for its turn go first. The calling thread is not running, and has no postponement yet.
pub fn postpone() -> Postponement {
    GATE.read()
}

/// For a thread that is not running, and may have a postponement already.
pub fn postpone_again() -> Postponement {
    GATE.read_recursive()
}

/// Has `purge` called at each unloading, while the world is stopped and before the metadata is freed. It is for tables
/// that name loaders, classes or methods without keeping them alive.
pub fn listen(purge: fn(&Condemned)) {
    LISTENERS.lock().push(purge);
}

/// While it lasts, no compilation is under way.
pub(crate) type Turn = RwLockWriteGuard<'static, ()>;

/// Whether a compilation kept the last full collection from unloading.
pub(crate) fn was_postponed() -> bool {
    POSTPONED.load(Relaxed)
}

/// Waits for the compilations that are under way, if that does not take long, and holds new ones back.
pub(crate) fn await_turn(cx: &mut Cx) -> Option<Turn> {
    const PATIENCE: Duration = Duration::from_secs(2);
    cx.blocked(|| GATE.try_write_for(PATIENCE))
}

/// As [`await_turn`], if there is a loader that could be dead.
pub(crate) fn await_turn_if_needed(cx: &mut Cx) -> Option<Turn> {
    Loader::all().any(Loader::is_mortal).then(|| await_turn(cx))?
}

/// Makes sure that there is room for `bytes` more of metadata, for a new class. The last quarter of the region is kept
/// for the classes that exist, whose later needs (prepared methods, tables) have no way to fail.
pub(super) fn make_room(cx: &mut Cx, loader: &Loader, bytes: usize) -> Throws<()> {
    let asked = Some(vm().options.flags.max_metaspace_size).filter(|&size| size > 0);
    let limit = asked.unwrap_or(usize::MAX).min(METADATA.size / 4 * 3);
    let is_out_of_roots = || Strength::Strong.is_scarce() || Strength::Owned.is_scarce();
    let exceeds = |limit: usize| metadata_used() + bytes > limit || is_out_of_roots();
    if exceeds(limit) || (loader.is_mortal() && exceeds(THRESHOLD.load(Relaxed))) {
        collect::collect(cx, Kind::Full, "Metadata GC Threshold");
        if exceeds(limit) {
            collect::collect_thoroughly(cx, "Metadata GC Clear Soft References");
        }
    }
    if exceeds(limit) { Err(exceptions::out_of_memory(cx, "Metaspace")) } else { Ok(()) }
}

/// Keeps the classes of these frames loaded for as long as the scope lasts, whatever becomes of the frames.
pub fn keep_loaded(cx: &Cx, frames: &[Activation]) {
    let owners = frames.iter().map(|frame| frame.method.class().owner());
    owners.filter(|owner| owner.is_mortal()).for_each(|owner| _ = owner.object(cx));
}

pub fn classes_and_arrays(loader: &Loader) -> impl Iterator<Item = &'static Class> {
    let primitives = globals().primitives.iter().filter_map(|class| class.get()).filter(|_| loader.is_boot());
    loader.classes().chain(primitives).flat_map(|class| successors(Some(class), |class| class.existing_array_class()))
}

fn key(loader: &Loader) -> MetaOffset {
    Meta::of(loader).offset()
}

fn roots_of(loaders: &[&'static Loader], code: &[&'static Installed]) -> impl Iterator<Item = Root> {
    loaders.iter().flat_map(|loader| loader.roots()).chain(code.iter().flat_map(|code| code.own_roots.iter().copied()))
}

/// The mortal loaders that a full collection has not found to be live so far, and the code that mentions them.
#[derive(Default)]
pub(crate) struct Doubtful {
    loaders: Vec<&'static Loader>,
    code: Vec<&'static Installed>,
    dead_code: Vec<&'static Installed>,
    _turn: Option<Turn>,
}

impl Doubtful {
    /// Starts a collection: visits the owned roots that are in use whatever the heap holds.
    pub fn new(threads: &[&'static Thread], has_turn: bool, visit: &mut dyn FnMut(&RefSlot)) -> Self {
        let turn = GATE.try_write();
        // A thread that holds the hierarchy may be anywhere in a list of subtypes, or of invalid code.
        POSTPONED.store((!has_turn && turn.is_none()) || link::is_hierarchy_locked(), Relaxed);
        if was_postponed() {
            Strength::Owned.cells().iter().for_each(visit);
            return Self::default();
        }
        let Census { running, idle, dead } = Census::take(threads);
        let mut in_use: FxHashSet<_> = running.iter().flat_map(|code| code.loaders()).map(key).collect();
        for frame in threads.iter().flat_map(|thread| frames::physical(thread)) {
            if let Frame::Interpreted(frame) = frame {
                in_use.insert(key(frame.method().class().owner()));
            }
        }
        let mortal = Loader::all().filter(|loader| loader.is_mortal());
        let (live, loaders): (Vec<_>, _) = mortal.partition(|loader| in_use.contains(&key(loader)));
        roots_of(&live, &running).for_each(|root| visit(root.slot()));
        Self { loaders, code: idle, dead_code: dead, _turn: turn }
    }

    /// Visits the roots of the loaders and code that have turned out to be live, and tells whether there were any.
    pub fn resolve(&mut self, live: &dyn Liveness, visit: &mut dyn FnMut(&RefSlot)) -> bool {
        let is_live = |loader: &mut &'static Loader| {
            // A mirror refers to its loader's object, but not to an annex's.
            let has_mirror = |class: &Class| live.is_live(class.mirror.slot().get());
            live.is_live(loader.object_slot().get())
                || classes_and_arrays(loader).any(|class| live.has_instances(Meta::of(class).offset()))
                || loader.kind == LoaderKind::Annex && loader.classes().any(has_mirror)
        };
        let loaders: Vec<_> = self.loaders.extract_if(.., is_live).collect();
        let doubted: FxHashSet<_> = self.loaders.iter().map(|loader| key(loader)).collect();
        let is_sound =
            |code: &mut &Installed| doubted.is_empty() || code.loaders().all(|it| !doubted.contains(&key(it)));
        let code: Vec<_> = self.code.extract_if(.., is_sound).collect();
        roots_of(&loaders, &code).inspect(|root| visit(root.slot())).count() > 0
    }

    /// Marking is over, so what is left is dead.
    pub fn condemn(&mut self) {
        self.dead_code.append(&mut self.code);
        roots_of(&self.loaders, &self.dead_code).for_each(|root| root.slot().set(Ref::NULL));
    }

    /// Frees the dead code and metadata. The world is stopped, and no object of the dead classes is left.
    pub fn unload(self) {
        // SAFETY: `new` has listed code only with no compilation under way, and none that has a frame.
        unsafe { sweep::free(&self.dead_code) };
        if !self.loaders.is_empty() {
            let dead = Condemned::new(self.loaders.iter().flat_map(|loader| [&loader.arena, &loader.frozen]));
            Loader::unlink(&dead);
            self.forget_classes(&dead);
            constraints::purge(&dead);
            space::purge_profiles(&dead);
            LISTENERS.lock().iter().for_each(|purge| purge(&dead));
            for loader in Loader::all() {
                classes_and_arrays(loader).for_each(|class| select::purge(class, &dead));
                loader.packages().into_iter().for_each(|package| package.purge(&dead));
            }
            self.loaders.iter().flat_map(|loader| loader.roots()).for_each(|root| root.release());
            // SAFETY: everything that named the dead loaders' metadata has just been purged.
            unsafe { dead.free() };
        }
        THRESHOLD.store(metadata_used() + HEADROOM.max(metadata_used()), Relaxed);
    }

    fn forget_classes(&self, dead: &Condemned) {
        let freed = self.loaders.iter().map(|loader| loader.arena.size() as u64).sum();
        crate::statistics::UNLOADED_BYTES.fetch_add(freed, Relaxed);
        let mut purged = FxHashSet::default();
        for class in self.loaders.iter().flat_map(|loader| loader.classes()) {
            for supertype in class.superclass().into_iter().chain(class.interfaces()) {
                if !dead.contains(supertype) && purged.insert(Meta::of(supertype).offset()) {
                    link::purge_subtypes(supertype, dead);
                }
            }
            let methods = class.later_versions().chain([class]).flat_map(Class::methods);
            // SAFETY: no frame, object or code is left that could use the method.
            methods.for_each(|method| unsafe { method.drop_state() });
            globals().unloaded_count.fetch_add(1, Relaxed);
        }
    }
}
