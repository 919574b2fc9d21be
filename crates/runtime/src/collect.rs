//! Running the collector: its roots, and what the JDK is told afterwards.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use dewar_heap::{Kind, Liveness, Outcome, ReferenceFields, Request, Roots};
use dewar_layout::thread::Tlab;
use dewar_layout::{Ref, RefSlot};
use parking_lot::{Condvar, Mutex};

use crate::agents::{self, Event, kind};
use crate::classes::unload::{self, Doubtful};
use crate::{Cx, Handle, Strength, Thread, Throws, class, exceptions, field, globals, log, vm};

struct VmRoots<'a> {
    threads: &'a [&'static Thread],
    /// In a full collection, the loaders that are or may be dead.
    doubtful: Doubtful,
    has_turn: bool,
}

impl VmRoots<'_> {
    fn certain(&self, visit: &mut dyn FnMut(&RefSlot)) {
        Strength::Strong.cells().iter().for_each(&mut *visit);
        self.threads.iter().for_each(|thread| thread.visit_roots(visit));
    }
}

impl Roots for VmRoots<'_> {
    fn strong(&mut self, visit: &mut dyn FnMut(&RefSlot)) {
        self.certain(visit);
        Strength::Owned.cells().iter().for_each(visit);
    }

    fn weak(&mut self, visit: &mut dyn FnMut(&RefSlot)) {
        Strength::Weak.cells().iter().for_each(visit);
    }

    fn unconditional(&mut self, visit: &mut dyn FnMut(&RefSlot)) {
        self.certain(visit);
        self.doubtful = Doubtful::new(self.threads, self.has_turn, visit);
    }

    fn implied(&mut self, live: &dyn Liveness, visit: &mut dyn FnMut(&RefSlot)) -> bool {
        self.doubtful.resolve(live, visit)
    }

    fn marked(&mut self) {
        self.doubtful.condemn();
    }

    fn compacted(&mut self) {
        std::mem::take(&mut self.doubtful).unload();
    }
}

/// Loads the reference classes and tells the heap their layout.
pub fn load_reference_classes(cx: &mut Cx) -> Throws<()> {
    class!(cx, "java/lang/ref/SoftReference")?;
    vm().heap.set_reference_fields(ReferenceFields {
        referent: field!("java/lang/ref/Reference", "referent": Ref).offset(),
        discovered: field!("java/lang/ref/Reference", "discovered": Ref).offset(),
        next: field!("java/lang/ref/Reference", "next": Ref).offset(),
        soft_timestamp: field!("java/lang/ref/SoftReference", "timestamp": i64).offset(),
    });
    Ok(())
}

static COLLECTIONS: AtomicU64 = AtomicU64::new(0);

/// How many collections there have been. While it stays the same, no object moves and no weak root is cleared.
#[inline]
pub(crate) fn count(_: &Cx) -> u64 {
    COLLECTIONS.load(Ordering::Relaxed)
}

/// Collects, after waiting for its turn to unload classes if it is to be a full collection.
fn run(cx: &mut Cx, request: Request, cause: &str) -> Outcome {
    let turn = if request.kind == Kind::Full { unload::await_turn_if_needed(cx) } else { None };
    cx.with_threads(|cx, threads| run_then(cx, threads, request, turn.is_some(), cause, |_| ()).0)
}

/// Collects, while `threads` (all of them) cannot change, and then runs `work` before the world goes on.
fn run_then<'s, T>(
    cx: &mut Cx<'s>,
    threads: &[&'static Thread],
    request: Request,
    has_turn: bool,
    cause: &str,
    work: impl FnOnce(&mut Cx<'s>) -> T,
) -> (Outcome, T) {
    let vm = vm();
    let start = Instant::now();
    let now_ms = (start - vm.started).as_millis() as i64;
    let (outcome, number, result) = cx.with_stopped(threads, |cx| {
        threads.iter().for_each(|thread| thread.retire_buffers());
        let roots = &mut VmRoots { threads, doubtful: Doubtful::default(), has_turn };
        agents::post(cx, kind::COLLECTING, Event::Collecting);
        let pinned = Vec::from_iter(threads.iter().flat_map(|thread| thread.buffers.pinned.borrow().clone()));
        pinned.iter().for_each(|&object| _ = vm.heap.pin(object));
        // SAFETY: the world is stopped, the buffers are retired, and `VmRoots` has every reference outside the heap.
        let outcome = unsafe { vm.heap.collect(Request { now_ms, ..request }, roots) };
        pinned.into_iter().for_each(|object| vm.heap.unpin(object));
        let number = COLLECTIONS.fetch_add(1, Ordering::Relaxed);
        publish(&cx.scope(), &outcome, now_ms);
        agents::post(cx, kind::COLLECTED | kind::OBJECT_FREE, Event::Collected);
        (outcome, number, work(cx))
    });
    let pause = if outcome.full { "Full" } else { "Young" };
    let [before, after, capacity] = [outcome.before, outcome.after, outcome.capacity].map(|bytes| bytes >> 20);
    crate::statistics::collected(&outcome, cause, start.elapsed());
    let millis = start.elapsed().as_secs_f64() * 1e3;
    log::GC.write(format_args!("GC({number}) Pause {pause} ({cause}) {before}M->{after}M({capacity}M) {millis:.3}ms"));
    (outcome, result)
}

static PENDING_LOCK: Mutex<()> = Mutex::new(());
static PENDING_CHANGED: Condvar = Condvar::new();

/// Hands the cleared references to the JDK, and advances the soft references' clock.
fn publish(cx: &Cx, outcome: &Outcome, now_ms: i64) {
    if let Some(soft) = globals().boot_loader().find(b"java/lang/ref/SoftReference") {
        soft.mirror(cx).set(cx, field!("java/lang/ref/SoftReference", "clock": i64), now_ms);
    }
    let Some((head, tail)) = outcome.pending else { return };
    // SAFETY: the collection has just given these references.
    let (head, tail) = unsafe { (cx.handle(head), cx.handle(tail).expect("a reference")) };
    let list = globals().pending_references;
    tail.set_ref(cx, field!("java/lang/ref/Reference", "discovered": Ref), list.get(cx));
    let _guard = PENDING_LOCK.lock();
    list.set(cx, head);
    PENDING_CHANGED.notify_all();
}

pub fn has_pending_references() -> bool {
    !globals().pending_references.slot().get().is_null()
}

/// The JDK's reference handler spends its life here, so it also keeps watch for an idle program.
pub fn await_pending_references(cx: &mut Cx) {
    static WATCH: Mutex<Option<IdleWatch>> = Mutex::new(None);
    let mut watch = cx.blocked(|| WATCH.lock());
    let watch = watch.get_or_insert_with(IdleWatch::new);
    while !has_pending_references() {
        cx.blocked(|| {
            PENDING_CHANGED.wait_while_until(&mut PENDING_LOCK.lock(), |()| !has_pending_references(), watch.next)
        });
        watch.look(cx);
    }
}

/// Gives memory back to the system when the program has all but stopped allocating.
struct IdleWatch {
    next: Instant,
    /// How many bytes had been allocated at the last look, and when memory was last given back.
    seen: u64,
    settled: u64,
}

impl IdleWatch {
    /// A program that allocates less than this between two looks is idle.
    const TRICKLE: u64 = 2 << 20;
    /// It takes this much allocation for a collection to be worth its pause.
    const WORTHWHILE: u64 = 32 << 20;
    /// A larger old generation is left alone, because a request may arrive during the pause.
    const LARGEST_OLD: usize = 1 << 30;

    fn new() -> Self {
        Self { next: Self::deadline(), seen: 0, settled: 0 }
    }

    fn deadline() -> Instant {
        const NEVER: Duration = Duration::from_secs(1 << 32);
        let millis = vm().options.flags.idle_collection_millis as u64;
        Instant::now() + if millis == 0 { NEVER } else { Duration::from_millis(millis).min(NEVER) }
    }

    fn look(&mut self, cx: &mut Cx) {
        if Instant::now() < self.next {
            return;
        }
        let usage = vm().heap.usage();
        if usage.allocated < self.seen + Self::TRICKLE && usage.allocated > self.settled + Self::WORTHWHILE {
            let kind = if usage.spaces.old.used <= Self::LARGEST_OLD { Kind::Full } else { Kind::Young };
            run(cx, Request { kind, shrink: true, ..Request::default() }, "Idle");
            // SAFETY: the call has no preconditions.
            cx.blocked(|| unsafe { libc::malloc_trim(0) });
            self.settled = usage.allocated;
        }
        (self.seen, self.next) = (usage.allocated, Self::deadline());
    }
}

pub fn take_pending_references<'s>(cx: &Cx<'s>) -> Option<Handle<'s>> {
    let list = globals().pending_references;
    list.get(cx).inspect(|_| list.set(cx, None))
}

/// A collection that was asked for. `cause` is for the log.
pub fn collect(cx: &mut Cx, kind: Kind, cause: &str) {
    run(cx, Request { kind, ..Request::default() }, cause);
}

/// The last try before an `OutOfMemoryError` for something other than the heap: it clears soft references too.
pub fn collect_thoroughly(cx: &mut Cx, cause: &str) {
    let request = Request { kind: Kind::Full, clear_soft: true, ..Request::default() };
    clear_dead_locals(cx);
    run(cx, request, cause);
}

/// Packs every strongly or softly reachable object into an image, and gives `save` its addresses while the world is still stopped.
pub fn freeze<'s, T>(cx: &mut Cx<'s>, save: impl FnOnce(&mut Cx<'s>, std::ops::Range<usize>) -> T) -> T {
    let request = Request { kind: Kind::Full, ..Request::default() };
    // SAFETY: the world has been stopped since the collection.
    let save = |cx: &mut Cx<'s>| save(cx, unsafe { vm().heap.freeze() });
    cx.with_threads(|cx, threads| run_then(cx, threads, request, false, "Image", save).1)
}

/// Moves a young object to the old generation, at the cost of a young collection.
pub fn promote(cx: &mut Cx, object: Handle) {
    object.mark(cx).fetch_or(dewar_layout::object::mark::AGE_MASK, Ordering::Relaxed);
    collect(cx, Kind::Young, "GCLocker Initiated GC");
}

/// Allocates when the thread's buffer cannot: collects if need be, and throws if that does not help.
#[cold]
pub(crate) fn allocate_slowly(cx: &mut Cx, bytes: usize) -> Throws<Ref> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    /// Under `CollectEvery`, one collection in this many is a full one.
    const FULL_EVERY: u64 = 64;
    let (vm, thread) = (vm(), cx.thread());
    let every = vm.options.flags.collect_every as u64;
    let buffer = if every == 0 { &thread.header.tlab } else { &thread.counted_tlab };
    if every != 0 {
        let count = COUNT.fetch_add(1, Ordering::Relaxed) + 1;
        if count.is_multiple_of(every) {
            collect(cx, if count.is_multiple_of(every * FULL_EVERY) { Kind::Full } else { Kind::Young }, "Stress");
        }
        if let Some(object) = vm.heap.allocate(buffer, bytes) {
            return Ok(object);
        }
    }
    // A thread that is making the error has just collected in vain.
    let object = if thread.out_of_memory.get() { None } else { collect_for(cx, buffer, bytes) };
    object.ok_or_else(|| exceptions::out_of_memory(cx, exceptions::HEAP_SPACE))
}

fn collect_for(cx: &mut Cx, buffer: &Tlab, bytes: usize) -> Option<Ref> {
    const CAUSE: &str = "Allocation Failure";
    let request = Request { needed: bytes, ..Request::default() };
    let note = |_: &Ref| buffer.taken.update(|taken| taken + bytes as u64);
    let object = cx.with_threads(|cx, threads| {
        // Another thread may have collected while this one waited for the list.
        let again = vm().heap.allocate(buffer, bytes);
        again.or_else(|| run_then(cx, threads, request, false, CAUSE, |_| ()).0.allocated.inspect(note))
    });
    object.or_else(|| {
        (clear_dead_locals(cx) | unload::was_postponed())
            .then(|| run(cx, Request { kind: Kind::Full, ..request }, CAUSE).allocated)?
            .inspect(note)
    })
}

/// Programs count on HotSpot's interpreter to keep a variable's object after its last use, as with a file lock that `main`
/// holds. So does this one, until memory runs out. Tells whether it has let go of anything.
fn clear_dead_locals(cx: &mut Cx) -> bool {
    !agents::is_debuggable()
        && cx.stop_the_world(|_, threads| {
            let frames = threads
                .iter()
                .flat_map(|thread| crate::frames::physical(thread))
                .filter_map(|frame| frame.interpreted());
            frames.filter(|frame| frame.clear_dead_locals()).count() != 0
        })
}
