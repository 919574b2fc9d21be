//! The frames of a continuation that has yielded, as two arrays that the collector treats like any others.
//!
//! A `long[]` has a [`Header`], the stack's words, and the `recursive` flag of each monitor that the frames hold. An
//! `Object[]` has the frames' references, those monitors, and the objects that keep the frames' code and classes alive. In
//! the copy of the stack, each place of a reference holds the index of the next such place, so thawing needs no walk.
//!
//! The alternative, a kind of object whose frames the collector walks, would save the walk at each yield. But every
//! collection would then read frame maps, and code could not be swept without a search of the heap.

use std::ffi::c_void;
use std::sync::OnceLock;

use dewar_classfile::BasicType;
use dewar_layout::thread::Anchor;
use dewar_layout::x64::{SavedRegisters, call_frame};
use dewar_layout::{Ref, RefSlot};
use smallvec::SmallVec;

use super::monitors::Finish;
use super::{CLASS, Mount};
use crate::code::dependencies;
use crate::frames::{Frame, Frames};
use crate::stack::Stack;
use crate::threads::monitor::Hold;
use crate::{Class, Cx, Handle, Root, Slot, Thread, Throws, class, exceptions, field, vm};

const WORD: usize = size_of::<u64>();
const HEADER_WORDS: usize = size_of::<Header>() / WORD;
/// Ends the list of the places of references.
const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Header {
    /// How many words of the stack there are.
    size: u32,
    /// The index of the newest frame's frame pointer; 0 if that frame is compiled.
    fp: u32,
    first_reference: u32,
    locks: u32,
    /// How many monitors the carrier held. Interpreter frames count theirs from the bottom of the lock stack.
    outer_locks: u32,
    /// [`dependencies::invalidations`] at the time.
    invalidations: u32,
}

/// The bytes that a stub has put below the newest frame: the return address into the interpreter, or the registers.
fn below_anchor(is_compiled: bool) -> usize {
    if is_compiled { size_of::<SavedRegisters>() } else { WORD }
}

impl Header {
    fn of(words: &[u64]) -> Self {
        // SAFETY: the slice is as large and as aligned as a header, for which any bits are valid.
        unsafe { *words[..HEADER_WORDS].as_ptr().cast() }
    }

    fn write(self, words: &mut [u64]) {
        // SAFETY: as above.
        unsafe { *words[..HEADER_WORDS].as_mut_ptr().cast() = self };
    }

    /// The newest frame, if the stack's words are put at `low`.
    fn anchor(self, low: usize) -> Anchor {
        let fp = if self.fp == 0 { 0 } else { low + self.fp as usize * WORD };
        Anchor { sp: (low + below_anchor(self.fp == 0)).into(), fp: fp.into() }
    }
}

fn words_slot() -> Slot<Ref> {
    field!(CLASS, "vmwords": Ref)
}

fn references_slot() -> Slot<Ref> {
    field!(CLASS, "vmreferences": Ref)
}

/// The JDK asks only whether a continuation has a `StackChunk`, and whether that is empty.
fn tail_slot() -> Slot<Ref> {
    field!(CLASS, "tail": Ref)
}

/// The one `StackChunk`, which every continuation with frozen frames has.
fn full_chunk(cx: &mut Cx) -> Throws<Root> {
    const CHUNK: &str = "jdk/internal/vm/StackChunk";
    static FULL: OnceLock<Root> = OnceLock::new();
    if let Some(&full) = FULL.get() {
        return Ok(full);
    }
    let class = class!(cx, CHUNK)?;
    let chunk = cx.allocate(class)?;
    chunk.set(cx, field!(CHUNK, "bottom": i32), 1);
    Ok(*FULL.get_or_init(|| Root::new(cx, Some(chunk))))
}

pub fn has_frames(cx: &Cx, continuation: Handle) -> bool {
    continuation.get_ref(cx, tail_slot()).is_some()
}

/// Drops the arrays, which are otherwise kept for the next yield.
pub fn discard(cx: &Cx, continuation: Handle) {
    [words_slot(), references_slot()].into_iter().for_each(|slot| continuation.set_ref(cx, slot, None));
}

/// The array in a field of the continuation, replaced if it is too small or far too large.
fn reserve<'s>(
    cx: &mut Cx<'s>,
    continuation: Handle,
    slot: Slot<Ref>,
    element: &'static Class,
    length: usize,
) -> Throws<Handle<'s>> {
    let fits = |array: &Handle| (length..4 * length + 128).contains(&array.length(cx));
    match continuation.get_ref(cx, slot).filter(fits) {
        Some(array) => Ok(array),
        None => cx.new_array(element, length).inspect(|&array| continuation.set_ref(cx, slot, array)),
    }
}

/// All that freezing needs, so that it cannot fail. It is good until the thread runs Java code.
pub struct Survey<'s> {
    continuation: Handle<'s>,
    mount: Mount,
    /// The stack's addresses, and the frame pointer of the call that they belong to.
    stack: std::ops::Range<usize>,
    call: usize,
    /// The indices of the words that hold references.
    places: SmallVec<[u32; 64]>,
    keepers: SmallVec<[Handle<'s>; 16]>,
    words: Handle<'s>,
    references: Handle<'s>,
    chunk: Root,
}

impl<'s> Survey<'s> {
    /// `None` if the runtime or native code has frames among the continuation's.
    pub fn take(cx: &mut Cx<'s>, continuation: Handle<'s>, mount: Mount) -> Throws<Option<Self>> {
        let (thread, anchor) = (cx.thread(), &cx.thread().header.anchor);
        let low = anchor.sp.get() - below_anchor(anchor.fp.get() == 0);
        let (mut places, mut keepers) = (SmallVec::new(), SmallVec::<[Handle; 16]>::new());
        let mut frames = Frames::between(anchor, mount.entry.0);
        while let Some(frame) = frames.next() {
            if frames.last_call().is_some() {
                return Ok(None);
            }
            frame.visit_roots(&mut |slot| {
                if !slot.get().is_null() {
                    places.push(((std::ptr::from_ref(slot).addr() - low) / WORD) as u32);
                }
            });
            let keeper = match frame {
                Frame::Compiled(frame) => Some(frame.code.keeper.get(cx)?),
                Frame::Interpreted(frame) => {
                    Some(frame.method().class().owner()).filter(|it| it.is_mortal()).and_then(|it| it.object(cx))
                }
            };
            keepers.extend(keeper.filter(|&keeper| keepers.last().is_none_or(|last| !last.is(cx, keeper))));
        }
        let call = frames.last_call().expect("the runtime has called the continuation");
        let stack = low..call.wrapping_add_signed(call_frame::ANCHOR_FP as isize);
        let locks = thread.lock_count() - mount.outer_locks;
        let length = HEADER_WORDS + stack.len() / WORD + locks;
        let words = reserve(cx, continuation, words_slot(), Class::primitive(BasicType::Long), length)?;
        let length = places.len() + locks + keepers.len();
        let references = reserve(cx, continuation, references_slot(), class!("java/lang/Object"), length)?;
        let chunk = full_chunk(cx)?;
        Ok(Some(Self { continuation, mount, stack, call, places, keepers, words, references, chunk }))
    }

    /// Moves the frames and their monitors to the heap. The runtime's return to the newest frame then ends the call that
    /// they were in.
    pub fn freeze(&self, cx: &mut Cx) {
        let (thread, anchor) = (cx.thread(), &cx.thread().header.anchor);
        let (low, size, outer_locks) = (self.stack.start, self.stack.len() / WORD, self.mount.outer_locks);
        // SAFETY: these are the words of this thread's own Java frames, which do not run meanwhile.
        let stack = unsafe { std::slice::from_raw_parts(low as *const u64, size) };
        thread.with_locks(|locks, _| {
            let locks = &locks[outer_locks..];
            let in_frames = self.places.iter().map(|&place| Ref(stack[place as usize] as u32));
            let others = locks.iter().map(|lock| &lock.object).chain(self.keepers.iter().map(|keeper| keeper.slot()));
            self.references.fill_references(cx, in_frames.chain(others.map(RefSlot::get)));

            let words = self.words.elements_mut::<u64>(cx);
            let (copy, flags) = words[HEADER_WORDS..].split_at_mut(size);
            copy.copy_from_slice(stack);
            flags.iter_mut().zip(locks).for_each(|(flag, lock)| *flag = lock.recursive.get().into());
            let link = |next: u32, &place: &u32| {
                copy[place as usize] = next.into();
                place
            };
            Header {
                size: size as u32,
                fp: (anchor.fp.get().saturating_sub(low) / WORD) as u32,
                first_reference: self.places.iter().rev().fold(END, link),
                locks: locks.len() as u32,
                outer_locks: outer_locks as u32,
                invalidations: dependencies::invalidations(),
            }
            .write(words);
        });
        self.continuation.set_ref(cx, tail_slot(), self.chunk.get(cx));
        thread.truncate_locks(outer_locks);

        let return_slot = if anchor.fp.get() == 0 { anchor.sp.get() } else { low };
        // SAFETY: that is the address to which the stub returns, and the frame that it was in is not to run again.
        unsafe { *(return_slot as *mut usize) = vm().hooks.stubs.frozen };
        thread.header.frozen_call.set(self.call);
        anchor.sp.set(self.mount.entry.0);
        anchor.fp.set(self.mount.entry.1);
    }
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

/// # Safety
/// As [`crate::Stubs::thaw`] calls it, with a [`Thaw`].
unsafe extern "C" fn fill(thread: &'static Thread, low: usize, thaw: *const c_void) {
    // SAFETY: the caller's promise. The thread's other context is in its call of the stub.
    let (cx, &Thaw { continuation, finish }) = unsafe { (&mut Cx::new(thread), &*thaw.cast()) };
    let references = continuation.get_ref(cx, references_slot()).expect("the continuation has frames");
    let mut references = references.take_references(cx);
    let words = continuation.array_in::<u64>(cx, words_slot());
    let header = Header::of(words);
    let (copy, flags) = words[HEADER_WORDS..].split_at(header.size as usize);
    // SAFETY: the stub has reserved these words of the stack.
    let stack = unsafe { std::slice::from_raw_parts_mut(low as *mut u64, copy.len()) };
    stack.copy_from_slice(copy);
    let mut place = header.first_reference;
    while place != END {
        let object = references.next().expect("there is one for each place");
        place = std::mem::replace(&mut stack[place as usize], object.0.into()) as u32;
    }
    let outer_locks = thread.lock_count();
    for (&flag, object) in flags[..header.locks as usize].iter().zip(&mut references) {
        thread.add_hold(object, flag != 0, Hold::Frame { above: 0 });
    }
    references.for_each(drop);
    continuation.set_ref(cx, tail_slot(), None);

    let anchor = header.anchor(low);
    thread.header.anchor.sp.set(anchor.sp.get());
    thread.header.anchor.fp.set(anchor.fp.get());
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
    let copy = [&words[HEADER_WORDS..][..header.size as usize], &[0; 2]].concat();
    let next = |&place: &u32| (place != END).then(|| copy[place as usize] as u32);
    let first_lock = std::iter::successors(Some(header.first_reference), next).count() - 1;
    let locks = (first_lock..).take(header.locks as usize).filter_map(|index| references.element(cx, index)).collect();
    // A frame that is frozen in a call of the runtime is waiting for a monitor.
    Stack::new(cx, Frames::between(&header.anchor(copy.as_ptr().addr()), 0), locks, header.outer_locks as usize, true)
}
