//! The VM's record of an operating-system thread.
//!
//! Records are reused and never freed, so a stale pointer to one (a late `unpark`) costs a spurious wake-up at worst.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use dewar_layout::thread::{ThreadHeader, Tlab};
use dewar_layout::{Ref, RefSlot};
use parking_lot::Mutex;

use super::event::Event;
use super::handles::HandleStack;
use super::lock_stack::LockStorage;
use super::safepoint;
use crate::classes::load::Defining;
use crate::classes::method::hint;
use crate::{Cx, frames, vm};

/// Stack kept below the limit that Java code sees: for one frame, the runtime, native methods and signal handlers.
pub const STACK_RESERVE: usize = 192 << 10;

/// Lists that the crates above keep for each thread. They are not thread-local variables, because native code may detach a
/// thread, and so run Java code, after those have been destroyed.
#[derive(Default)]
pub struct Buffers {
    /// Where compiled code goes on after an exception or a deoptimisation, and the frames to put there.
    pub transfer: RefCell<Vec<usize>>,
    /// The slots of the frame that is being replaced. Compiled code reads them before it does anything else.
    pub replaced_frame: RefCell<Vec<u64>>,
    /// Where each frame of `PushLocalFrame` starts on the handle stack, with a slot that keeps it from being empty.
    pub jni_frames: RefCell<Vec<usize>>,
    /// The old arrays that native code holds, and that so must not move.
    pub pinned: RefCell<Vec<Ref>>,
}

/// A thread that is attached to the VM. Its cells are touched by that thread alone, or while it is stopped.
#[derive(Default)]
#[repr(C)]
pub struct Thread {
    pub header: ThreadHeader,
    /// The platform thread's `java.lang.Thread`.
    pub object: RefSlot,
    /// The JNI function table. The address of this field is the thread's `JNIEnv*`.
    pub jni_functions: Cell<usize>,
    /// Where the JNI local references of the innermost native method start, in `handles`.
    pub jni_first_local: Cell<usize>,
    pub handles: HandleStack,
    pub buffers: Buffers,
    /// The object whose monitor the thread is entering, or waiting on.
    pub blocked_on: RefSlot,
    /// `LockSupport.park`'s permit.
    pub permit: Event,
    /// Ends a sleep, and a wait for or on a monitor.
    pub wakeup: Event,
    /// The kernel's id of the thread.
    pub os_id: AtomicU32,
    /// The lowest and highest address of the stack.
    pub stack: Cell<(usize, usize)>,
    pub(crate) state: safepoint::State,
    /// Set by the thread that takes this one off a monitor's queue.
    pub(crate) dequeued: AtomicBool,
    pub(crate) locks: LockStorage,
    pub(crate) mount: Cell<crate::continuations::Mount>,
    /// Kept from one yield to the next for the room in its lists.
    pub(crate) findings: Cell<Option<Box<crate::continuations::Findings>>>,
    pub(crate) defining: RefCell<Vec<Defining>>,
    /// Serves in place of the header's buffer when generated code must call the runtime for each allocation.
    pub(crate) counted_tlab: Tlab,
    /// Set while the thread makes an `OutOfMemoryError`.
    pub(crate) out_of_memory: Cell<bool>,
    /// Set while the thread loads classes that the program has not asked for yet. No loader's own code may then run.
    pub is_ahead: Cell<bool>,
    pub(crate) is_checking_package: Cell<bool>,
    random: Cell<u64>,
    pub watch: crate::agents::Watch,
    pub waits: crate::statistics::Waits,
}

const _: () = assert!(std::mem::offset_of!(Thread, object) == dewar_layout::thread::CARRIER_OFFSET);

// SAFETY: other threads use only the atomic fields, unless this thread is stopped at a safepoint.
unsafe impl Sync for Thread {}

static SPARE: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());

thread_local! {
    static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

fn stack_bounds() -> (usize, usize) {
    let mut attributes = MaybeUninit::uninit();
    let (mut low, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are initialised by the first call, and destroyed by the last.
    unsafe {
        assert_eq!(libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()), 0, "no stack bounds");
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    (low as usize, low as usize + size)
}

impl Thread {
    /// A record for a thread that is about to start or attach. It is not running.
    pub fn create() -> &'static Thread {
        static SEEDS: AtomicU32 = AtomicU32::new(1);
        SPARE.lock().pop().unwrap_or_else(|| {
            let thread: &Thread = Box::leak(Box::default());
            thread.random.set(u64::from(SEEDS.fetch_add(1, Ordering::Relaxed)) << 40);
            thread.reset_locks();
            thread
        })
    }

    /// The calling thread's record, if it is attached.
    #[inline]
    pub fn current() -> Option<&'static Thread> {
        CURRENT.get()
    }

    /// Makes this record, which is registered, the calling thread's.
    pub fn bind(&'static self) {
        self.waits.reset();
        self.stack.set(stack_bounds());
        self.os_id.store(rustix::thread::gettid().as_raw_nonzero().get() as u32, Ordering::Relaxed);
        CURRENT.set(Some(self));
        crate::sampling::set_current(Some(self));
        // If a stop is under way, `resume` waits for its end, which lowers the limit again.
        self.header.stack_limit.store(self.real_stack_limit(), Ordering::SeqCst);
    }

    /// Attaches the calling thread, which is then known to the collector but not running.
    pub fn attach() -> &'static Thread {
        let thread = Self::create();
        vm().threads.register(thread);
        thread.bind();
        thread
    }

    /// Detaches the calling thread, which is not running and has no frames.
    pub fn detach(&'static self) {
        CURRENT.set(None);
        crate::sampling::set_current(None);
        self.discard();
    }

    /// Gives back the record of a thread that has ended, or failed to start.
    pub fn discard(&'static self) {
        vm().threads.unregister(self, || {
            self.retire_buffers();
            self.header.tlab.taken.set(0);
            self.counted_tlab.taken.set(0);
            self.handles.release(0);
            self.buffers.jni_frames.borrow_mut().clear();
            self.buffers.pinned.borrow_mut().clear();
            self.own_roots().into_iter().for_each(|slot| slot.set(Ref::NULL));
            self.permit.try_take();
            self.set_suspended(false);
        });
        SPARE.lock().push(self);
    }

    /// Runs `work` in the VM. The thread must be the calling one, and not running.
    #[inline]
    pub fn enter<T>(&'static self, work: impl FnOnce(&mut Cx) -> T) -> T {
        assert!(self.is_away(), "the thread is already in the VM");
        self.resume();
        // SAFETY: the thread was away, so any other `Cx` of it is borrowed by `Cx::blocked`.
        let result = work(&mut unsafe { Cx::new(self) });
        self.leave();
        result
    }

    /// For a thread that runs no Java code: when the heap is full, it gets the spare error and makes none of its own.
    pub fn forgo_java(&self) {
        self.out_of_memory.set(true);
    }

    /// The stack limit, whatever requests are pending.
    #[inline]
    pub fn real_stack_limit(&self) -> usize {
        let (low, high) = self.stack.get();
        low + STACK_RESERVE.min((high - low) / 4 * 3)
    }

    /// Whether the stack may not grow to `address`. The JDK's locks would be left broken by an error in their midst, so their
    /// methods, and what those call, may go a little beyond the limit.
    #[inline]
    pub fn overflows(&self, address: usize) -> bool {
        address < self.real_stack_limit() && self.is_beyond_grace(address)
    }

    #[cold]
    fn is_beyond_grace(&self, address: usize) -> bool {
        const GRACE: usize = STACK_RESERVE / 8;
        const NEAREST: usize = 32;
        let limit = self.real_stack_limit();
        let is_critical = |frame: frames::Activation| frame.method.has(hint::RESERVED_STACK);
        address < limit - GRACE || !frames::activations(self).take(NEAREST).any(is_critical)
    }

    /// The next of this thread's pseudo-random numbers (SplitMix64).
    pub(crate) fn next_random(&self) -> u32 {
        self.random.set(self.random.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mixed = (self.random.get() ^ (self.random.get() >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as u32
    }

    /// How many bytes of the heap the thread has allocated. It is stopped, or the caller.
    pub fn allocated_bytes(&self) -> u64 {
        self.header.tlab.allocated() + self.counted_tlab.allocated()
    }

    pub(crate) fn retire_buffers(&self) {
        vm().heap.retire(&self.header.tlab);
        vm().heap.retire(&self.counted_tlab);
    }

    fn own_roots(&self) -> [&RefSlot; 6] {
        let header = &self.header;
        [
            &header.current_thread,
            &header.exception,
            &self.object,
            &self.blocked_on,
            &header.scoped_value_cache,
            &self.watch.exception,
        ]
    }

    /// Visits every reference that the thread holds. The thread is stopped, or the caller.
    pub fn visit_roots(&self, visit: &mut dyn FnMut(&RefSlot)) {
        self.own_roots().into_iter().for_each(&mut *visit);
        self.handles.slots().for_each(&mut *visit);
        self.visit_locks(visit);
        frames::physical(self).for_each(|frame| frame.visit_roots(visit));
    }
}

impl PartialEq for Thread {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
