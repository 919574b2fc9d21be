//! The frames of a continuation that has yielded, as two arrays that the collector treats like any others.
//!
//! An `Object[]` has the frames' references, the monitors that they hold, and the objects that keep their code and classes alive.
//! A `long[]` has the rest:
//!
//! ```text
//! a header; an entry for each element of the other array; a mark for each frame but the newest; free words; the stack's words
//! ```
//!
//! Entries and marks go from the oldest frame to the newest, and places on the stack are *depths*, in words below its end. So
//! what describes the old frames stays where it is while newer ones come and go, and serves the next yield too ([`super::survey`]).
//!
//! The alternative, a kind of object whose frames the collector walks, would save the walk at each yield. But every
//! collection would then read frame maps, and code could not be swept without a search of the heap.

use std::ffi::c_void;

use dewar_layout::Ref;
use dewar_layout::thread::Anchor;
use dewar_layout::x64::SavedRegisters;

use super::monitors::Finish;
use super::{CLASS, Mount};
use crate::code::dependencies;
use crate::frames::{Frame, Frames};
use crate::stack::Stack;
use crate::threads::monitor::Hold;
use crate::{Cx, Handle, Slot, Thread, Throws, collect, exceptions, field, vm};

pub const WORD: usize = size_of::<u64>();
pub const HEADER_WORDS: usize = size_of::<Header>() / WORD;

#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Header {
    /// [`collect::count`] when the references among these words were last right.
    pub collections: u64,
    /// How many words of the stack there are.
    pub size: u32,
    /// The depth of the newest frame's frame pointer; 0 if that frame is compiled.
    pub fp: u32,
    /// How many entries there are, the monitors' last; and how many there is room for.
    pub entries: u32,
    pub capacity: u32,
    pub marks: u32,
    pub locks: u32,
    /// How many monitors the carrier held. Interpreter frames count theirs from the bottom of the lock stack.
    pub outer_locks: u32,
    /// [`dependencies::invalidations`] at the time.
    pub invalidations: u32,
}

/// An object, and its depth on the stack or else one of the constants below.
#[derive(Clone, Copy)]
pub struct Entry(pub u64);

impl Entry {
    pub const KEEPER: u32 = u32::MAX - 2;
    pub const LOCK: u32 = u32::MAX - 1;
    pub const RECURSIVE_LOCK: u32 = u32::MAX;

    #[inline]
    pub fn new(place: u32, object: Ref) -> Self {
        Self(u64::from(place) << 32 | u64::from(object.0))
    }

    #[inline]
    pub fn place(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn object(self) -> Ref {
        Ref(self.0 as u32)
    }
}

/// The bytes that a stub has put below the newest frame: the return address into the interpreter, or the registers.
#[inline]
pub fn below_anchor(is_compiled: bool) -> usize {
    if is_compiled { size_of::<SavedRegisters>() } else { WORD }
}

impl Header {
    #[inline]
    pub fn of(words: &[u64]) -> Self {
        // SAFETY: the slice is as large and as aligned as a header, for which any bits are valid.
        unsafe { *words[..HEADER_WORDS].as_ptr().cast() }
    }

    #[inline]
    pub fn write(self, words: &mut [u64]) {
        // SAFETY: as above.
        unsafe { *words[..HEADER_WORDS].as_mut_ptr().cast() = self };
    }

    #[inline]
    pub fn stack(self, words: &[u64]) -> &[u64] {
        &words[words.len() - self.size as usize..]
    }

    /// The newest frame, if the stack's words are put at `low`.
    fn anchor(self, low: usize) -> Anchor {
        let fp = if self.fp == 0 { 0 } else { low + (self.size - self.fp) as usize * WORD };
        Anchor { sp: (low + below_anchor(self.fp == 0)).into(), fp: fp.into() }
    }
}

#[inline]
pub fn words_slot() -> Slot<Ref> {
    field!(CLASS, "vmwords": Ref)
}

#[inline]
pub fn references_slot() -> Slot<Ref> {
    field!(CLASS, "vmreferences": Ref)
}

/// The JDK asks only whether a continuation has a `StackChunk`, and whether that is empty.
#[inline]
pub fn tail_slot() -> Slot<Ref> {
    field!(CLASS, "tail": Ref)
}

pub fn has_frames(cx: &Cx, continuation: Handle) -> bool {
    continuation.get_ref(cx, tail_slot()).is_some()
}

/// Drops the arrays, which are otherwise kept for the next yield.
pub fn discard(cx: &Cx, continuation: Handle) {
    [words_slot(), references_slot()].into_iter().for_each(|slot| continuation.set_ref(cx, slot, None));
}

/// Throws a `StackOverflowError` if the frames would not fit on this thread's stack.
pub fn check_room(cx: &mut Cx, continuation: Handle) -> Throws<()> {
    let size = Header::of(continuation.array_in(cx, words_slot())).size as usize * WORD;
    let fits = !cx.thread().overflows((&raw const size).addr().saturating_sub(size));
    if fits { Ok(()) } else { Err(exceptions::stack_overflow(cx)) }
}

struct Thaw<'s> {
    continuation: Handle<'s>,
    finish: Finish<'s>,
}

/// Puts the frames on the stack and runs them, until they end or are frozen again.
pub fn thaw(cx: &mut Cx, continuation: Handle, finish: Finish) -> Throws<()> {
    let size = Header::of(continuation.array_in(cx, words_slot())).size as usize * WORD;
    let thaw = Thaw { continuation, finish };
    // SAFETY: the thread is running, and `fill` puts this many bytes of frames where it is told to.
    unsafe { (vm().hooks.stubs.thaw)(cx.thread(), size, fill, (&raw const thaw).cast()) };
    cx.check()
}

/// Puts the objects' present references among the words.
fn refresh(cx: &mut Cx, words: Handle, references: Handle, header: Header) {
    let words = std::ptr::from_mut(words.elements_mut::<u64>(cx));
    // SAFETY: nothing below reaches a safepoint, or reads this array in another way.
    let words = unsafe { &mut *words };
    for (index, object) in (HEADER_WORDS..).zip(references.first_references(cx, header.entries as usize)) {
        let place = Entry(words[index]).place();
        words[index] = Entry::new(place, object).0;
        if place < Entry::KEEPER {
            words[words.len() - place as usize] = object.0.into();
        }
    }
    Header { collections: collect::count(cx), ..header }.write(words);
}

/// # Safety
/// As [`crate::Stubs::thaw`] calls it, with a [`Thaw`].
unsafe extern "C" fn fill(thread: &'static Thread, low: usize, thaw: *const c_void) {
    // SAFETY: the caller's promise. The thread's other context is in its call of the stub.
    let (cx, &Thaw { continuation, finish }) = unsafe { (&mut Cx::new(thread), &*thaw.cast()) };
    let array = |slot| continuation.get_ref(cx, slot).expect("the continuation has frames");
    let (words, references) = (array(words_slot()), array(references_slot()));
    let header = Header::of(words.elements(cx));
    if header.collections != collect::count(cx) {
        refresh(cx, words, references, header);
    }
    references.clear_references(cx, header.entries as usize);
    let (words, outer_locks) = (words.elements(cx), thread.lock_count());
    // SAFETY: the stub has reserved these words of the stack.
    unsafe { std::slice::from_raw_parts_mut(low as *mut u64, header.size as usize) }
        .copy_from_slice(header.stack(words));
    for &entry in &words[HEADER_WORDS..][(header.entries - header.locks) as usize..header.entries as usize] {
        thread.add_hold(Entry(entry).object(), Entry(entry).place() == Entry::RECURSIVE_LOCK, Hold::Frame { above: 0 });
    }
    continuation.set_ref(cx, tail_slot(), None);

    let anchor = header.anchor(low);
    thread.header.anchor.sp.set(anchor.sp.get());
    thread.header.anchor.fp.set(anchor.fp.get());
    thread.mount.set(Mount { base: low + header.size as usize * WORD, ..thread.mount.get() });
    let shift = outer_locks as isize - header.outer_locks as isize;
    if shift != 0 || header.invalidations != dependencies::invalidations() {
        for frame in Frames::between(&anchor, thread.mount.get().entry.0) {
            match frame {
                Frame::Compiled(frame) => frame.divert_if_invalid(),
                Frame::Interpreted(frame) => frame.shift_lock_depth(shift),
            }
        }
    }
    finish.run(cx);
}

/// What a continuation was doing when it yielded. The caller keeps it from going on.
pub fn stack<'s>(cx: &Cx<'s>, continuation: Handle) -> Stack<'s> {
    let Some(references) = continuation.get_ref(cx, references_slot()).filter(|_| has_frames(cx, continuation)) else {
        return Stack::default();
    };
    let words = continuation.array_in::<u64>(cx, words_slot());
    let header = Header::of(words);
    // The call's frame, just above, then has an empty anchor.
    let copy = [header.stack(words), &[0; 2]].concat();
    let locks = (header.entries - header.locks..header.entries)
        .filter_map(|index| references.element(cx, index as usize))
        .collect();
    // A frame that is frozen in a call of the runtime is waiting for a monitor.
    Stack::new(cx, Frames::between(&header.anchor(copy.as_ptr().addr()), 0), locks, header.outer_locks as usize, true)
}
