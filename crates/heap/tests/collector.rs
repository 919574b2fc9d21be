//! The collector against a model, with its verifier on, and each of its policies observed from outside.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use dewar_heap::{Config, Heap, Kind, Outcome, ReferenceFields, Request, Roots, mark_card, object_size};
use dewar_layout::class::{Shape, ShapeKind};
use dewar_layout::object::{array_base, array_size, mark, mirror};
use dewar_layout::space::METADATA;
use dewar_layout::thread::Tlab;
use dewar_layout::{MetaOffset, Ref, RefSlot};

const MB: usize = 1 << 20;

/// Every test object but an array has its number here.
const ID: u32 = 20;
const FIELDS: ReferenceFields = ReferenceFields { referent: 8, discovered: 12, next: 16, soft_timestamp: 24 };
const FAR: [u32; 2] = [600, 1500];
const STATICS: u32 = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Class {
    Pair,
    Wide,
    Mirror,
    Bytes,
    Array,
    Soft,
    Weak,
    Final,
    Phantom,
}
use Class::*;

impl Class {
    fn offset(self) -> MetaOffset {
        MetaOffset(METADATA.start.0 + 64 * (self as i32 + 1))
    }

    fn shape(self) -> Shape {
        let (kind, size, near_refs) = match self {
            Pair => (ShapeKind::Instance, 24, 0b1100),
            Wide => (ShapeKind::Instance, 1504, 0b100),
            Mirror => (ShapeKind::Mirror, 32, 1 << 6),
            Bytes => (ShapeKind::PrimitiveArray, array_base(0), 0),
            Array => (ShapeKind::ReferenceArray, array_base(2), 0),
            Soft => (ShapeKind::SoftReference, 32, 0b11000),
            Weak => (ShapeKind::WeakReference, 32, 0b11000),
            Final => (ShapeKind::FinalReference, 32, 0b11000),
            Phantom => (ShapeKind::PhantomReference, 32, 0b11000),
        };
        let (far_ref_count, element_shift) = (if self == Wide { 2 } else { 0 }, if self == Array { 2 } else { 0 });
        Shape { near_refs, size, far_refs: METADATA.start, far_ref_count, kind, element_shift }
    }
}

fn get(object: Ref, offset: u32) -> u32 {
    // SAFETY: tests read only fields of live objects.
    unsafe { *((object.address() + offset as usize) as *const u32) }
}

fn put(object: Ref, offset: u32, value: u32) {
    // SAFETY: tests write only fields of live objects.
    unsafe { *((object.address() + offset as usize) as *mut u32) = value };
}

fn field(object: Ref, offset: u32) -> Ref {
    Ref(get(object, offset))
}

fn store(object: Ref, offset: u32, value: Ref) {
    put(object, offset, value.0);
    // Both forms of the barrier get their turn.
    let by_header = get(object, 0) != Array.offset().0 as u32 && value.0.is_multiple_of(2);
    // SAFETY: the object is in the heap.
    unsafe { mark_card(object.address() + if by_header { 0 } else { offset as usize }) };
}

#[derive(Default)]
struct Handles {
    strong: Vec<RefSlot>,
    weak: Vec<RefSlot>,
}

impl Roots for Handles {
    fn strong(&mut self, visit: &mut dyn FnMut(&RefSlot)) {
        self.strong.iter().for_each(visit);
    }

    fn weak(&mut self, visit: &mut dyn FnMut(&RefSlot)) {
        self.weak.iter().for_each(visit);
    }
}

struct World {
    heap: Heap,
    tlab: Tlab,
    roots: Handles,
    now_ms: i64,
    _only_heap: MutexGuard<'static, bool>,
}

impl World {
    fn new(config: Config) -> Self {
        static CLASSES_MAPPED: Mutex<bool> = Mutex::new(false);
        let mut mapped = CLASSES_MAPPED.lock().unwrap_or_else(PoisonError::into_inner);
        if !std::mem::replace(&mut *mapped, true) {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
            // SAFETY: a fresh page, which the shapes fit in.
            unsafe {
                let page = libc::mmap(METADATA.address() as _, 4096, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
                assert_eq!(page as usize, METADATA.address());
                page.cast::<[u32; 2]>().write(FAR);
                for class in [Pair, Wide, Mirror, Bytes, Array, Soft, Weak, Final, Phantom] {
                    (class.offset().address() as *mut Shape).write(class.shape());
                }
            }
        }
        let heap = Heap::new(config).unwrap();
        heap.set_reference_fields(FIELDS);
        Self { heap, tlab: Tlab::default(), roots: Handles::default(), now_ms: 0, _only_heap: mapped }
    }

    fn checked(max: usize) -> Self {
        Self::new(Config { max, verify: true, ..Config::default() })
    }

    fn request(&mut self, kind: Kind, needed: usize) -> Outcome {
        self.heap.retire(&self.tlab);
        // SAFETY: there is one thread, and it keeps its references in `roots`.
        unsafe {
            self.heap.collect(Request { kind, needed, now_ms: self.now_ms, ..Request::default() }, &mut self.roots)
        }
    }

    fn collect(&mut self, kind: Kind) -> Outcome {
        self.request(kind, 0)
    }

    fn try_make(&mut self, class: Class, length: u32) -> Option<Ref> {
        let shape = class.shape();
        let size = match class {
            Bytes | Array => array_size(shape.element_shift.into(), length),
            Mirror => (shape.size + 4 * STATICS) as usize,
            _ => shape.size as usize,
        };
        let object = self.heap.allocate(&self.tlab, size).or_else(|| self.request(Kind::Young, size).allocated)?;
        assert!((0..size as u32).step_by(4).all(|offset| get(object, offset) == 0), "memory is zeroed");
        put(object, 0, class.offset().0 as u32);
        match class {
            Bytes | Array => put(object, 8, length),
            Mirror => {
                put(object, mirror::SIZE_OFFSET, size as u32);
                put(object, mirror::STATIC_REFS_OFFSET, STATICS);
            }
            _ => {}
        }
        Some(object)
    }

    fn make(&mut self, class: Class) -> Ref {
        self.try_make(class, 0).unwrap()
    }

    fn keep(&mut self, object: Ref) -> usize {
        self.roots.strong.push(RefSlot::new(object));
        self.roots.strong.len() - 1
    }

    fn root(&self, index: usize) -> Ref {
        self.roots.strong[index].get()
    }

    /// A rooted reference object. Nothing may be collected meanwhile.
    fn refer(&mut self, class: Class, referent: Ref) -> usize {
        let reference = self.make(class);
        store(reference, FIELDS.referent, referent);
        self.keep(reference)
    }

    fn referent(&self, index: usize) -> Ref {
        field(self.root(index), FIELDS.referent)
    }

    /// The roots that hold the pending references.
    fn pending(&self, outcome: Outcome) -> Vec<usize> {
        let Some((head, tail)) = outcome.pending else { return Vec::new() };
        let next = |&reference: &Ref| Some(field(reference, FIELDS.discovered)).filter(|next| !next.is_null());
        let list: Vec<Ref> = std::iter::successors(Some(head), next).collect();
        assert_eq!(list.last(), Some(&tail));
        (0..self.roots.strong.len()).filter(|&index| list.contains(&self.root(index))).collect()
    }
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

/// An object's number is its identity hash, which must survive every move.
fn number(object: Ref) -> usize {
    if object.is_null() { 0 } else { (get(object, 4) >> mark::HASH_SHIFT) as usize }
}

/// Compares all that is reachable with the model (for each number: offsets, and the numbers there), and sums it up.
fn compare(world: &World, model: &[Vec<(u32, usize)>], seed: u64) -> usize {
    let mut work: Vec<Ref> = world.roots.strong.iter().map(RefSlot::get).collect();
    let (mut seen, mut bytes) = (HashSet::new(), 0);
    while let Some(object) = work.pop() {
        if !object.is_null() && seen.insert(object) {
            assert_eq!(get(object, 4) & (mark::LOCKED | mark::CONTENDED), number(object) as u32 % 4, "seed {seed}");
            // SAFETY: the object is live.
            bytes += unsafe { object_size(object) };
            for &(offset, expected) in &model[number(object)] {
                assert_eq!(number(field(object, offset)), expected, "seed {seed}");
                work.push(field(object, offset));
            }
        }
    }
    assert_eq!(seen.iter().map(|&object| number(object)).collect::<HashSet<_>>().len(), seen.len(), "seed {seed}");
    bytes
}

#[test]
fn random_graphs_survive_collections() {
    for seed in 0..4 {
        let (max_young, max_tenuring) = (Some(MB / 2), Some([0, 1, 3, 15][seed as usize]));
        let mut world = World::new(Config { max: 24 * MB, max_young, max_tenuring, verify: true, ..Config::default() });
        let mut random = Random(seed);
        let mut model = vec![Vec::new()];
        world.roots.strong.resize_with(300, RefSlot::default);
        for step in 1..=30_000 {
            let class = [Pair, Pair, Pair, Pair, Wide, Mirror, Bytes, Array][random.below(8)];
            let longest = if random.below(300) == 0 { 60_000 } else { 300 };
            let length = random.below(longest) as u32;
            let object = world.try_make(class, length).unwrap();
            put(object, 4, (step << mark::HASH_SHIFT) | (step % 4));
            let offsets = match class {
                Pair => vec![8, 12],
                Wide => vec![8, FAR[0], FAR[1]],
                Mirror => vec![24, 32, 28 + 4 * STATICS],
                Array if length > 4 => vec![12, 12 + 4 * (length / 2), 8 + 4 * length],
                _ => Vec::new(),
            };
            model.push(offsets.into_iter().map(|offset| (offset, 0)).collect());
            world.roots.strong[random.below(300)].set(object);
            let (holder, value) = (world.root(random.below(300)), world.root(random.below(300)));
            let slots = &mut model[number(holder)];
            if !slots.is_empty() {
                let index = random.below(slots.len());
                slots[index].1 = number(value);
                store(holder, slots[index].0, value);
            }
            if step % 2500 == 0 {
                compare(&world, &model, seed);
            }
            if step % 10_000 == 0 {
                let after = world.collect(Kind::Full).after;
                assert_eq!(after, compare(&world, &model, seed), "seed {seed}");
            }
        }
        assert!(world.heap.usage().young.count > 20);
    }
}

/// Large enough for every phase to take on helpers, with many paths to each object so that they meet.
#[test]
fn several_workers_keep_a_shared_graph() {
    const SLOTS: u32 = 60_000;
    let young = Some(12 * MB);
    let config = Config { max: 96 * MB, min_young: young, max_young: young, workers: Some(4), ..Config::default() };
    let mut world = World::new(Config { verify: true, max_tenuring: Some(1), ..config });
    let mut random = Random(1);
    let table = world.try_make(Array, SLOTS).unwrap();
    let table = world.keep(table);
    let mut model = vec![Vec::new(), (0..SLOTS).map(|index| (12 + 4 * index, 0)).collect()];
    put(world.root(table), 4, (1 << mark::HASH_SHIFT) | 1);
    for step in 2..=500_000 {
        let class = [Pair, Pair, Pair, Bytes, Bytes, Bytes, Bytes, Wide][random.below(8)];
        let object = world.try_make(class, random.below(700) as u32).unwrap();
        put(object, 4, (step << mark::HASH_SHIFT) | (step % 4));
        model.push(Vec::new());
        if class != Bytes {
            let (offset, other) = model[1][random.below(SLOTS as usize)];
            store(object, 8, field(world.root(table), offset));
            model[step as usize].push((8, other));
        }
        let (offset, held) = &mut model[1][random.below(SLOTS as usize)];
        *held = step as usize;
        store(world.root(table), *offset, object);
    }
    let usage = world.heap.usage();
    assert!(usage.young.count > 10 && usage.full.count > 0, "{usage:?}");
    assert_eq!(world.collect(Kind::Full).after, compare(&world, &model, 1));
}

#[test]
fn the_dense_part_of_the_old_generation_is_swept_and_the_rest_compacted() {
    let mut world = World::new(Config { max: 64 * MB, pretenure: Some(1000), verify: true, ..Config::default() });
    for index in 0..4000 {
        let object = world.make(Wide);
        // The first 3000 are dense, and the rest are not.
        if index % if index < 3000 { 100 } else { 2 } != 1 {
            world.keep(object);
        }
    }
    let (dense, last) = (2000, world.roots.strong.len() - 1);
    let before = [dense, last].map(|index| world.root(index));
    while world.heap.usage().full.count == 0 {
        world.make(Wide);
    }
    assert!(world.root(dense) == before[0] && world.root(last) < before[1]);
    world.collect(Kind::Full);
    assert!(world.root(dense) < before[0], "a collection that is asked for leaves no gaps");
}

#[test]
fn an_image_is_used_in_place_and_its_dead_objects_keep_nothing() {
    let mut first = World::checked(16 * MB);
    for _ in 0..5000 {
        let object = first.make(Pair);
        first.keep(object);
    }
    first.collect(Kind::Full);
    // SAFETY: there is one thread, and the range is mapped.
    let image = unsafe {
        let range = first.heap.freeze();
        std::slice::from_raw_parts(range.start as *const u8, range.len()).to_vec()
    };
    let (live, dead) = (first.root(4000), first.root(4999));
    drop(first);

    let mut world = World::new(Config { max: 2 * MB, image: image.len(), verify: true, ..Config::default() });
    // SAFETY: the heap has reserved these addresses.
    unsafe { (dewar_heap::IMAGE_START as *mut u8).copy_from(image.as_ptr(), image.len()) };
    assert_eq!(world.heap.usage().used, 0);
    let root = world.keep(live);
    let [held_by_dead, held_by_live] = [dead, live].map(|holder| {
        let object = world.make(Pair);
        store(holder, 8, object);
        world.refer(Weak, object)
    });
    world.collect(Kind::Young);
    assert!(!world.referent(held_by_dead).is_null());
    for _ in 0..2 {
        world.collect(Kind::Full);
        assert!(world.root(root) == live && world.referent(held_by_dead).is_null());
        assert_eq!(field(live, 8), world.referent(held_by_live));
        assert_eq!(world.heap.usage().used, 24 + 2 * 32);
    }
}

#[test]
fn a_pinned_object_stays_where_it_is() {
    let mut world = World::new(Config { pretenure: Some(1000), verify: true, ..Config::default() });
    let (_dead, old, young) = (world.make(Wide), world.make(Wide), world.make(Pair));
    let root = world.keep(old);
    assert!(!world.heap.pin(young) && world.heap.pin(old));
    world.collect(Kind::Full);
    assert_eq!(world.root(root), old);
    world.heap.unpin(old);
    world.collect(Kind::Full);
    assert!(world.root(root) < old);
    assert_eq!(world.tlab.allocated(), 24 + 2 * 1504);
}

#[test]
fn an_object_is_promoted_at_the_set_age() {
    let mut world = World::new(Config { max_tenuring: Some(3), ..Config::default() });
    let object = world.make(Pair);
    let root = world.keep(object);
    for collections in 1..=4 {
        world.collect(Kind::Young);
        assert_eq!(world.heap.is_young(world.root(root)), collections <= 3);
    }
}

#[test]
fn large_objects_start_old() {
    let mut world = World::new(Config { pretenure: Some(MB), ..Config::default() });
    let (small, large) = (world.try_make(Bytes, 1000).unwrap(), world.try_make(Bytes, MB as u32).unwrap());
    assert!(world.heap.is_young(small) && !world.heap.is_young(large));
    let mut objects = Vec::new();
    // SAFETY: there is one thread.
    unsafe { world.heap.for_each_object(|object| objects.push(object)) };
    assert_eq!(objects, [large, small]);
}

#[test]
fn a_list_fills_the_heap_and_the_program_goes_on() {
    let mut world = World::new(Config { max: 16 * MB, ..Config::default() });
    let head = world.keep(Ref::NULL);
    let mut length = 0;
    while let Some(node) = world.try_make(Pair, 0) {
        store(node, 8, world.root(head));
        world.roots.strong[head].set(node);
        length += 1;
    }
    let usage = world.heap.usage();
    assert!(length * 24 > 16 * MB / 100 * 97, "only {length} nodes fit");
    assert!(usage.full.count <= 6 && usage.committed <= usage.max, "{usage:?}");
    let next = |&node: &Ref| Some(field(node, 8)).filter(|next| !next.is_null());
    assert_eq!(std::iter::successors(Some(world.root(head)), next).count(), length);
    assert!(world.try_make(Pair, 0).is_some(), "there is room to report the failure");
    assert!(world.request(Kind::Young, usize::MAX & !7).allocated.is_none());
    world.roots.strong.clear();
    assert!(world.try_make(Bytes, 15 * MB as u32).is_some());
}

#[test]
fn references_are_settled_from_strongest_to_weakest() {
    for kind in [Kind::Young, Kind::Full] {
        let mut world = World::checked(16 * MB);
        let (live, finalizable, child) = (world.make(Pair), world.make(Pair), world.make(Pair));
        store(finalizable, 8, child);
        put(child, ID, 42);
        let live_root = world.keep(live);
        let to_live = [Soft, Weak, Final, Phantom].map(|class| world.refer(class, live));
        let weak = world.refer(Weak, child);
        let finalizer = world.refer(Final, finalizable);
        let phantom = world.refer(Phantom, child);
        world.roots.weak.push(RefSlot::new(child));

        let outcome = world.collect(kind);
        assert_eq!(world.pending(outcome), [weak, finalizer]);
        assert!(to_live.iter().all(|&index| world.referent(index) == world.root(live_root)));
        assert!(world.referent(weak).is_null());
        let child = field(world.referent(finalizer), 8);
        assert_eq!((get(child, ID), world.referent(phantom), world.roots.weak[0].get()), (42, child, child));

        assert!(world.collect(kind).pending.is_none(), "an object is finalized once");
        store(world.root(finalizer), FIELDS.referent, Ref::NULL);
        let outcome = world.collect(kind);
        assert_eq!(world.pending(outcome), [phantom]);
        assert!(world.referent(phantom).is_null() && world.roots.weak[0].get().is_null());
    }
}

#[test]
fn soft_references_last_until_they_are_stale_or_memory_runs_out() {
    let mut world = World::checked(16 * MB);
    let (small, big) = (world.make(Pair), world.try_make(Bytes, 8 * MB as u32).unwrap());
    let (stale, fresh) = (world.refer(Soft, small), world.refer(Soft, big));
    assert!(world.collect(Kind::Full).pending.is_none());

    world.now_ms = 60_000;
    put(world.root(fresh), FIELDS.soft_timestamp, 59_000);
    let outcome = world.collect(Kind::Full);
    assert_eq!(world.pending(outcome), [stale]);

    let dead = world.make(Pair);
    let weak = world.refer(Weak, dead);
    world.heap.retire(&world.tlab);
    let outcome = world.request(Kind::Young, 10 * MB);
    assert!(outcome.cleared_soft && outcome.allocated.is_some());
    assert_eq!(world.pending(outcome), [fresh, weak]);
}

#[test]
fn threads_get_disjoint_memory() {
    let world = World::checked(64 * MB);
    let heap = &world.heap;
    let fill = || {
        let tlab = Tlab::default();
        (0..20_000).map(|index| (heap.allocate(&tlab, 8 + index % 9 * 8).unwrap(), 1 + index as u32 % 9)).collect()
    };
    let mut all: Vec<(Ref, u32)> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..4).map(|_| scope.spawn(fill)).collect();
        threads.into_iter().flat_map(|thread| -> Vec<_> { thread.join().unwrap() }).collect()
    });
    all.sort();
    assert!(all.windows(2).all(|pair| pair[0].0.0 + pair[0].1 <= pair[1].0.0));
}

#[test]
#[should_panic(expected = "a write barrier is missing")]
fn the_verifier_finds_a_missing_barrier() {
    let mut world = World::checked(16 * MB);
    let object = world.make(Pair);
    let old = world.keep(object);
    world.collect(Kind::Full);
    let young = world.make(Pair);
    put(world.root(old), 8, young.0);
    world.collect(Kind::Young);
}

#[test]
fn impossible_sizes_are_refused() {
    for (max, initial) in [(MB, 0), (64 << 30, 0), (8 * MB, 16 * MB)] {
        assert!(Heap::new(Config { max, initial, ..Config::default() }).is_err());
    }
}
