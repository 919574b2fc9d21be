//! Allocation, and the choice of which collections to run.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use dewar_layout::Ref;
use dewar_layout::space::{ref_shift, ref_unit};
use dewar_layout::thread::Tlab;

use crate::buffer::with_waste;
use crate::compact::{Compactor, Limits};
use crate::gang::Gang;
use crate::mapping::HUGE_PAGE;
use crate::policy::Policy;
use crate::provider::Provider;
use crate::references::References;
use crate::scavenge::scavenge;
use crate::spaces::Spaces;
use crate::verify::verify;
use crate::{
    Collection, Collections, Config, Kind, Outcome, ReferenceFields, Request, Roots, SpaceUsage, SpacesUsage, Usage,
};

/// A thread's first buffer after a collection. Most threads of a large pool never need a second.
const FIRST_BUFFER: usize = 2 << 10;

/// There can be one at a time in a process, because its address is fixed.
pub struct Heap {
    eden_top: AtomicUsize,
    eden_limit: AtomicUsize,
    large_object: AtomicUsize,
    young_start: usize,
    state: Mutex<State>,
}

struct State {
    spaces: Spaces,
    policy: Policy,
    compactor: Compactor,
    fields: ReferenceFields,
    gang: Gang,
    verify: bool,
    pretouch: bool,
    created: Instant,
    young: Collections,
    full: Collections,
    /// The bytes that collections have freed so far.
    freed: u64,
    /// The most that each space held when a collection began.
    peak: SpacesUsage,
    pinned: Vec<Ref>,
    provider: Provider,
}

impl Heap {
    pub fn new(config: Config) -> Result<Self, String> {
        let policy = Policy::new(&config)?;
        let refused = |error| format!("Could not reserve enough space for {}KB object heap: {error}", config.max >> 10);
        let (eden, survivor) = policy.largest_young();
        let spaces = Spaces::map(config.image, policy.max, eden, survivor).map_err(refused)?;
        if config.pretouch {
            let young = policy.eden + 2 * policy.survivor;
            spaces.touch(policy.initial.saturating_sub(young), policy.eden, policy.survivor);
        }
        let state = State {
            compactor: Compactor::new(spaces.end()).map_err(refused)?,
            spaces,
            policy,
            fields: ReferenceFields::default(),
            gang: Gang(config.workers),
            verify: config.verify,
            pretouch: config.pretouch,
            created: Instant::now(),
            young: Collections::default(),
            full: Collections::default(),
            freed: 0,
            peak: SpacesUsage::default(),
            pinned: Vec::new(),
            provider: Provider::default(),
        };
        let heap = Self {
            eden_top: 0.into(),
            eden_limit: 0.into(),
            large_object: 0.into(),
            young_start: state.spaces.young_start(),
            state: Mutex::new(state),
        };
        heap.open_eden(&heap.state.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(heap)
    }

    /// Must be called before the first `java.lang.ref.Reference` is allocated.
    pub fn set_reference_fields(&self, fields: ReferenceFields) {
        self.lock().fields = fields;
    }

    /// Returns `bytes` (a multiple of the alignment) of zeroed memory, or None if it is time to collect.
    ///
    /// The caller must make it an object of just that size before its next safepoint. Unless it came from the buffer,
    /// it may be old, so even the first stores need the write barrier.
    #[inline]
    pub fn allocate(&self, tlab: &Tlab, bytes: usize) -> Option<Ref> {
        debug_assert!(bytes > 0 && bytes.is_multiple_of(ref_unit()));
        let top = tlab.top.get();
        let next = top + (bytes >> ref_shift()) as u64;
        if next <= tlab.end.get() {
            tlab.top.set(next);
            return Some(Ref(top as u32));
        }
        self.allocate_slowly(tlab, bytes)
    }

    #[inline(never)]
    fn allocate_slowly(&self, tlab: &Tlab, bytes: usize) -> Option<Ref> {
        let note_taken = |bytes: usize| tlab.taken.update(|taken| taken + bytes as u64);
        if bytes >= self.large_object.load(Relaxed) {
            let claimed = self.lock().claim_old_if_room(bytes).inspect(|_| note_taken(bytes));
            // SAFETY: the memory has just been claimed.
            return claimed.map(|(address, dirty)| unsafe { zeroed(address, dirty) });
        }
        // A buffer with much room left is kept, and the object goes beside it.
        let left = (tlab.end.get() - tlab.top.get()) << ref_shift();
        if bytes > Tlab::SIZE / 2 || left as usize > Tlab::SIZE / 32 {
            return self.claim_eden(bytes, bytes).map(|(object, _)| object).inspect(|_| note_taken(bytes));
        }
        let wanted = if tlab.end.get() == 0 { FIRST_BUFFER } else { Tlab::SIZE };
        let (buffer, size) = self.claim_eden(bytes, wanted.max(bytes))?;
        // Half way through each huge page. A program that ends before the first such place never needs the provider.
        if (buffer.address() + HUGE_PAGE / 2) % HUGE_PAGE + size >= HUGE_PAGE {
            self.look_ahead();
        }
        let start = u64::from(buffer.0);
        if tlab.end.get() != start {
            self.retire(tlab);
            tlab.top.set(start);
        }
        note_taken(size);
        tlab.end.set(start + (size >> ref_shift()) as u64);
        self.allocate(tlab, bytes)
    }

    /// Takes as much of `wanted` as eden has, if that is at least `least`, and zeroes it.
    fn claim_eden(&self, least: usize, wanted: usize) -> Option<(Ref, usize)> {
        let limit = self.eden_limit.load(Relaxed);
        let share = |top: usize| wanted.min(limit - top);
        let top = self.eden_top.fetch_update(Relaxed, Relaxed, |top| (share(top) >= least).then(|| top + share(top)));
        // SAFETY: the memory has just been claimed.
        top.ok().map(|top| (unsafe { zeroed(top, share(top)) }, share(top)))
    }

    /// Asks for the pages that eden is about to reach; and, when it is nearly full, for those that its survivors will take.
    #[cold]
    fn look_ahead(&self) {
        const AHEAD: usize = 2 * HUGE_PAGE;
        let State { spaces, policy, provider, gang, pretouch: false, .. } = &mut *self.lock() else { return };
        let (left, survivors) = (policy.eden.saturating_sub(spaces.eden.used()), spaces.from.used());
        let expected = if left <= AHEAD { survivors.min(policy.survivor) } else { 0 };
        for (space, bytes) in [
            (&mut spaces.eden, left.min(AHEAD)),
            (&mut spaces.to, policy.survivor.min(expected * 3 / 2)),
            (&mut spaces.old, expected),
        ] {
            if bytes != 0 && gang.size() > 1 {
                Some(space.untouched(bytes))
                    .filter(|pages| !pages.is_empty())
                    .into_iter()
                    .for_each(|pages| provider.request(pages));
            }
        }
    }

    /// Takes a thread's buffer away. Every thread's must be retired before a collection.
    pub fn retire(&self, tlab: &Tlab) {
        tlab.taken.set(tlab.allocated());
        tlab.top.set(0);
        tlab.end.set(0);
    }

    /// Collects, as thoroughly as it takes to make room for `request.needed` bytes.
    ///
    /// # Safety
    /// The world must be stopped and every buffer retired. Every object's header must be written, every store of a
    /// reference must have had its barrier, and `roots` must give every reference held outside the heap.
    pub unsafe fn collect(&self, request: Request, roots: &mut dyn Roots) -> Outcome {
        let mut state = self.lock();
        // SAFETY: the caller's promise.
        let mut outcome = unsafe { state.collect(request, roots) };
        let used = state.spaces.used();
        outcome.after = used;
        let granted = request.needed > 0 && state.policy.has_room(used.saturating_add(request.needed));
        if request.shrink {
            state.policy.rest();
        }
        state.policy.fit_young(used);
        if granted && request.needed >= state.policy.large_object() {
            let (address, dirty) = state.spaces.claim_old(request.needed);
            // SAFETY: the memory has just been claimed.
            outcome.allocated = Some(unsafe { zeroed(address, dirty) });
            state.policy.fit_young(used + request.needed);
        }
        if let State { spaces, policy, pretouch: false, .. } = &mut *state {
            let old = policy.old_limit.min(policy.max - policy.eden - 2 * policy.survivor);
            match request.shrink {
                true => spaces.trim(policy.initial, 0, 0),
                false => spaces.trim(old, policy.eden, policy.survivor),
            }
        }
        self.open_eden(&state);
        if granted && outcome.allocated.is_none() {
            outcome.allocated = self.claim_eden(request.needed, request.needed).map(|(object, _)| object);
        }
        outcome.capacity = state.usage().committed();
        outcome
    }

    /// Makes the heap an image that another process can map (see [`Config::image`]), and returns its addresses.
    ///
    /// # Safety
    /// The world must have been stopped since a full collection.
    pub unsafe fn freeze(&self) -> std::ops::Range<usize> {
        let spaces = &mut self.lock().spaces;
        assert!(spaces.used() == spaces.old.used(), "an image has no young objects");
        spaces.seal()
    }

    pub fn usage(&self) -> Usage {
        let state = self.lock();
        let spaces = state.usage();
        Usage {
            used: spaces.used(),
            committed: spaces.committed(),
            max: state.policy.max,
            initial: state.policy.initial,
            allocated: state.freed + spaces.used() as u64,
            tenuring_age: state.policy.tenuring_age,
            spaces,
            peak: state.peak.max(spaces),
            young: state.young,
            full: state.full,
        }
    }

    /// The most threads that collect together.
    pub fn workers(&self) -> usize {
        self.lock().gang.size()
    }

    /// Starts the peak use of eden (0), the survivor space (1) or the old generation (2) afresh.
    pub fn reset_peak(&self, space: usize) {
        let SpacesUsage { eden, survivor, old } = &mut self.lock().peak;
        [eden, survivor, old].into_iter().skip(space).take(1).for_each(|peak| *peak = SpaceUsage::default());
    }

    /// Keeps an old object where it is until [`Self::unpin`]. Returns false, and does nothing, for a young one.
    pub fn pin(&self, object: Ref) -> bool {
        !self.is_young(object) && (self.lock().pinned.push(object), true).1
    }

    pub fn unpin(&self, object: Ref) {
        let pinned = &mut self.lock().pinned;
        pinned.iter().position(|&other| other == object).map(|index| pinned.swap_remove(index));
    }

    /// Whether an object is in the young generation.
    #[inline]
    pub fn is_young(&self, object: Ref) -> bool {
        object.address() >= self.young_start
    }

    /// Visits every object, including those that have died since they were last collected. `visit` must not use the
    /// heap's own methods.
    ///
    /// # Safety
    /// The world must be stopped, with every object's header written.
    pub unsafe fn for_each_object(&self, mut visit: impl FnMut(Ref)) {
        // SAFETY: the caller's promise.
        unsafe { self.lock().spaces.walk(|_| (), |object| visit(object.reference())) };
    }

    /// The state, with eden's top brought up to date.
    fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.spaces.eden.set_top(self.eden_top.load(Relaxed));
        state
    }

    fn open_eden(&self, state: &State) {
        self.eden_top.store(state.spaces.eden.start, Relaxed);
        self.eden_limit.store(state.spaces.eden.start + state.policy.eden, Relaxed);
        self.large_object.store(state.policy.large_object(), Relaxed);
    }
}

/// # Safety
/// The caller must own `size` bytes of the heap at `address`.
unsafe fn zeroed(address: usize, size: usize) -> Ref {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::write_bytes(address as *mut u8, 0, size) };
    Ref::of_address(address)
}

impl State {
    fn claim_old_if_room(&mut self, bytes: usize) -> Option<(usize, usize)> {
        let old = self.spaces.old.used().saturating_add(bytes);
        let young = self.policy.eden + self.policy.survivor + self.spaces.from.used();
        (old <= self.policy.old_limit && old + young <= self.policy.max).then(|| self.spaces.claim_old(bytes))
    }

    /// Runs the collections, and leaves eden empty.
    unsafe fn collect(&mut self, request: Request, roots: &mut dyn Roots) -> Outcome {
        let mut outcome = Outcome { before: self.spaces.used(), ..Outcome::default() };
        let has_room = |state: &Self| state.policy.has_room(state.spaces.used().saturating_add(request.needed));
        let large = if request.needed >= self.policy.large_object() { request.needed } else { 0 };
        let old_is_due = self.spaces.old.used().saturating_add(large) > self.policy.old_limit;
        // SAFETY: the caller stopped the world, and each collection leaves the heap sound for the next.
        unsafe {
            self.spaces.starts.load();
            self.check("before a collection", roots);
            if request.kind == Kind::Young && !old_is_due {
                self.collect_young(request, roots, &mut outcome);
            }
            if !outcome.young || !has_room(self) {
                let spared = self.collect_full(request, roots, &mut outcome);
                if spared && request.needed > 0 && !has_room(self) {
                    self.collect_full(Request { clear_soft: true, ..request }, roots, &mut outcome);
                }
            }
            self.check("after a collection", roots);
        }
        outcome
    }

    unsafe fn collect_young(&mut self, request: Request, roots: &mut dyn Roots, outcome: &mut Outcome) {
        let (start, before) = (self.created.elapsed(), self.usage());
        let references = self.references(request);
        let Self { spaces, policy, .. } = self;
        let young = spaces.eden.used() + spaces.from.used();
        let gang = if spaces.old.used() + with_waste(young) <= policy.max { self.gang } else { Gang::SOLO };
        // SAFETY: the caller's promise; and the room for several workers has just been checked.
        let survivors = unsafe { scavenge(spaces, policy.survivor, policy.tenuring_age, references, roots, gang) };
        let previous = last_end(&self.young).max(last_end(&self.full));
        let end = self.record(Kind::Young, start, before);
        // A collection that was asked for says nothing about the size that eden should have.
        if before.eden.used >= self.policy.eden / 2 {
            self.policy.after_young(&survivors.census, self.spaces.old.used(), end - start, end - previous);
        }
        outcome.young = true;
        outcome.pending = survivors.pending;
    }

    /// Returns whether a collection that clears soft references might free more.
    unsafe fn collect_full(&mut self, request: Request, roots: &mut dyn Roots, outcome: &mut Outcome) -> bool {
        let (start, before) = (self.created.elapsed(), self.usage());
        let references = self.references(request);
        // Gaps are worth their room only in a heap that has plenty.
        let crowded = self.spaces.old.used() > self.policy.max / 8 * 7;
        let thorough = request.kind == Kind::Full || request.clear_soft || crowded;
        let limits = Limits { thorough, last_pinned: self.pinned.iter().copied().max().unwrap_or_default() };
        let Self { spaces, compactor, gang, .. } = self;
        // SAFETY: the caller's promise.
        let compacted = unsafe { compactor.collect(spaces, references, outcome.pending, roots, limits, *gang) };
        let previous = last_end(&self.full);
        let end = self.record(Kind::Full, start, before);
        let with_needed = self.spaces.used().saturating_add(request.needed);
        let live = if self.policy.has_room(with_needed) { with_needed } else { self.spaces.used() };
        self.policy.after_full(live, end - start, end - previous);
        outcome.full = true;
        outcome.cleared_soft = request.clear_soft;
        outcome.pending = compacted.pending;
        compacted.spared
    }

    fn references(&self, request: Request) -> References {
        let live = self.full.last.map_or(0, |collection| collection.after.used());
        let deadline = request.now_ms.saturating_sub(self.policy.soft_lifetime_ms(live));
        References::new(self.fields, if request.clear_soft { i64::MAX } else { deadline })
    }

    unsafe fn check(&mut self, when: &str, roots: &mut dyn Roots) {
        if self.verify {
            // SAFETY: the caller's promise.
            unsafe { verify(when, &mut self.spaces, &mut self.compactor.marks.live, self.fields.referent, roots) };
        }
    }

    /// Notes a collection that has just ended, and returns the time.
    fn record(&mut self, kind: Kind, start: Duration, before: SpacesUsage) -> Duration {
        let (end, after) = (self.created.elapsed(), self.usage());
        self.freed += before.used().saturating_sub(after.used()) as u64;
        self.peak = self.peak.max(before);
        let collections = if kind == Kind::Young { &mut self.young } else { &mut self.full };
        collections.count += 1;
        collections.time += end - start;
        collections.last = Some(Collection { start, end, before, after });
        end
    }

    fn usage(&self) -> SpacesUsage {
        let Self { spaces, policy, .. } = self;
        let space = |used: usize, committed: usize, max| SpaceUsage { used, committed: committed.max(used), max };
        let (max_eden, max_survivor) = policy.largest_young();
        let eden = space(spaces.eden.used(), policy.eden, max_eden);
        let survivor = space(spaces.from.used(), policy.survivor, max_survivor);
        let beside_young = policy.max - eden.committed - survivor.committed;
        let old = space(spaces.old.used(), policy.old_limit.min(beside_young), policy.max);
        SpacesUsage { eden, survivor, old }
    }
}

fn last_end(collections: &Collections) -> Duration {
    collections.last.map_or(Duration::ZERO, |collection| collection.end)
}
