//! Finding the references in a continuation's frames, and moving the frames to the heap.
//!
//! Most yields leave most frames as the last one did, and walking a frame costs far more than comparing its words. So the stack
//! is compared, from its end, with the copy that it was thawed from, and the walk stops at the first frame that lies among equal
//! words and in a place where the copy had one. A walk from there would read the same return addresses, links and instructions,
//! and so find the same references; and unless there has been a collection since, the objects are where the copy says, and the
//! code and classes that it kept alive are still there.
//!
//! Thawing only a few frames, with a barrier beneath them, would also spare the comparison and the copying. But then everything that
//! walks a running thread's stack would have to go on in the heap.

use std::ops::Range;
use std::sync::OnceLock;

use dewar_classfile::BasicType;
use dewar_layout::x64::call_frame;
use dewar_layout::{Ref, RefSlot};

use super::Mount;
use super::frozen::{Entry, HEADER_WORDS, Header, WORD, below_anchor, references_slot, tail_slot, words_slot};
use crate::code::dependencies;
use crate::frames::{Frame, Frames};
use crate::{Class, Cx, Handle, Root, Slot, Throws, class, collect, field, vm};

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

/// How many words at the ends of the two are equal.
fn common_end(first: &[u64], second: &[u64]) -> usize {
    const BLOCK: usize = 16;
    let blocks = |words| <[u64]>::as_rchunks::<BLOCK>(words).1.iter().rev();
    let is_equal = |(a, b): &(&[u64; BLOCK], &[u64; BLOCK])| a.iter().zip(*b).fold(0, |bits, (a, b)| bits | a ^ b) == 0;
    let whole = BLOCK * blocks(first).zip(blocks(second)).take_while(is_equal).count();
    let rest = |words| <[u64]>::iter(words).rev().skip(whole);
    whole + rest(first).zip(rest(second)).take_while(|(a, b)| a == b).count()
}

/// # Safety
/// These are the addresses of the calling thread's own Java frames, which do not run meanwhile.
#[inline]
unsafe fn words_at<'a>(addresses: Range<usize>) -> &'a [u64] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(addresses.start as *const u64, addresses.len() / WORD) }
}

/// A frame's position, and how many entries it and the older frames have. Marks are ordered by depth.
#[inline]
fn mark(depth: usize, is_interpreted: bool, entries: usize) -> u64 {
    ((2 * depth + usize::from(is_interpreted)) << 32 | entries) as u64
}

/// How much of the last copy stays.
#[derive(Clone, Copy, Default)]
struct Kept {
    words: usize,
    entries: usize,
    marks: usize,
}

/// What a walk has found. It is good until the next safepoint, or until the thread runs Java code.
#[derive(Default)]
pub(crate) struct Findings {
    stack: Range<usize>,
    kept: Kept,
    /// Those of the frames that were walked, the newest first. As the stack's end may not be known yet, they count words from its
    /// start; and each frame has the number of entries before its own.
    entries: Vec<Entry>,
    frames: Vec<(u32, bool, u32)>,
    /// Some code has no object by which to keep it.
    lacks_keeper: bool,
}

impl Findings {
    /// `last` is the last copy, or empty. Gives false if the runtime or native code has frames among the continuation's.
    fn walk(&mut self, cx: &Cx, mount: Mount, last: &[u64]) -> bool {
        self.entries.clear();
        self.frames.clear();
        (self.kept, self.lacks_keeper) = (Kept::default(), false);
        let anchor = &cx.thread().header.anchor;
        let low = anchor.sp.get() - below_anchor(anchor.fp.get() == 0);
        let header = (mount.base != 0 && !last.is_empty()).then(|| Header::of(last));
        let (mut marks, mut equal) = (&[][..], 0);
        if let Some(header) = header.filter(|header| header.collections == collect::count(cx)) {
            marks = &last[HEADER_WORDS + header.capacity as usize..][..header.marks as usize];
            // SAFETY: the continuation's frames end at its base.
            equal = common_end(unsafe { words_at(low..mount.base) }, header.stack(last));
        }
        let (mut frames, mut is_newest) = (Frames::between(anchor, mount.entry.0), true);
        while let Some(frame) = frames.next() {
            if frames.last_call().is_some() {
                return false;
            }
            let (start, position, is_interpreted) = match frame {
                Frame::Compiled(frame) => (frame.slot, frame.slot, false),
                Frame::Interpreted(frame) => (frame.sp, frame.fp, true),
            };
            // The newest frame's references may be in registers, or among operands that it would pass on in a call.
            let is_marked = !std::mem::take(&mut is_newest);
            if is_marked && start + equal * WORD >= mount.base && equal != 0 {
                let wanted = mark((mount.base - position) / WORD, is_interpreted, 0) >> 32;
                while marks.split_last().is_some_and(|(last, _)| last >> 32 > wanted) {
                    marks.split_off_last();
                }
                if let Some(&found) = marks.last().filter(|&last| last >> 32 == wanted) {
                    self.kept = Kept { words: equal, entries: found as u32 as usize, marks: marks.len() };
                    self.stack = low..mount.base;
                    return true;
                }
            }
            let keeper = self.keeper(cx, &frame).map(|keeper| Entry::new(Entry::KEEPER, keeper));
            // Of the frames in a row that have one keeper, the oldest lists it, as that one stays longest.
            if keeper.zip(self.entries.last()).is_some_and(|(keeper, last)| keeper.0 == last.0) {
                self.entries.pop();
            }
            if is_marked {
                self.frames.push((((position - low) / WORD) as u32, is_interpreted, self.entries.len() as u32));
            }
            frame.visit_roots(&mut |slot: &RefSlot| {
                if !slot.get().is_null() {
                    self.entries.push(Entry::new(((std::ptr::from_ref(slot).addr() - low) / WORD) as u32, slot.get()));
                }
            });
            if let Some(keeper) = keeper {
                self.entries.push(keeper);
            }
        }
        let call = frames.last_call().expect("the runtime has called the continuation");
        self.stack = low..call.wrapping_add_signed(call_frame::ANCHOR_FP as isize);
        true
    }

    /// The object that keeps a frame's code or class, if it needs one.
    #[inline]
    fn keeper(&mut self, cx: &Cx, frame: &Frame) -> Option<Ref> {
        match frame {
            Frame::Compiled(frame) => {
                let keeper = frame.code.keeper.existing();
                self.lacks_keeper |= keeper.is_none();
                keeper
            }
            Frame::Interpreted(frame) => {
                let loader = Some(frame.method().class().owner()).filter(|it| it.is_mortal());
                loader.and_then(|it| it.object(cx)).map(|object| cx.raw(object))
            }
        }
    }
}

/// The array in a field of the continuation, replaced if it is too small or far too large; and whether it is the old one.
#[inline]
fn reserve<'s>(
    cx: &mut Cx<'s>,
    continuation: Handle,
    slot: Slot<Ref>,
    element: impl FnOnce() -> &'static Class,
    length: usize,
) -> Throws<(Handle<'s>, bool)> {
    let fits = |array: &Handle| (length..4 * length + 128).contains(&array.length(cx));
    if let Some(array) = continuation.get_ref(cx, slot).filter(fits) {
        return Ok((array, true));
    }
    let array = cx.new_array(element(), length)?;
    continuation.set_ref(cx, slot, array);
    Ok((array, false))
}

/// All that freezing needs, so that it cannot fail. It is good for as long as its findings are.
pub struct Survey<'s> {
    continuation: Handle<'s>,
    found: Box<Findings>,
    words: Handle<'s>,
    references: Handle<'s>,
    chunk: Root,
}

impl<'s> Survey<'s> {
    /// `None` if the runtime or native code has frames among the continuation's.
    #[inline(always)]
    pub fn take(cx: &mut Cx<'s>, continuation: Handle<'s>, mount: Mount) -> Throws<Option<Self>> {
        let (thread, chunk) = (cx.thread(), full_chunk(cx)?);
        let mut found = thread.findings.take().unwrap_or_default();
        // What one round allocates, the next finds in the continuation or in this scope's handles.
        loop {
            let collections = collect::count(cx);
            if !found.walk(cx, mount, continuation.array_in(cx, words_slot())) {
                return Ok(None);
            }
            if found.lacks_keeper {
                for frame in Frames::between(&thread.header.anchor, mount.entry.0) {
                    if let Frame::Compiled(frame) = frame {
                        frame.code.keeper.get(cx)?;
                    }
                }
                continue;
            }
            let length = found.kept.entries + found.entries.len() + thread.lock_count() - mount.outer_locks;
            let (references, _) = reserve(cx, continuation, references_slot(), || class!("java/lang/Object"), length)?;
            let (capacity, marks) = (references.length(cx), found.kept.marks + found.frames.len());
            let length = HEADER_WORDS + capacity + marks + found.stack.len() / WORD;
            let (words, is_old) =
                reserve(cx, continuation, words_slot(), || Class::primitive(BasicType::Long), length)?;
            if found.kept.marks != 0 && !(is_old && Header::of(words.elements(cx)).capacity as usize == capacity) {
                Header::default().write(words.elements_mut(cx));
            } else if collections == collect::count(cx) {
                return Ok(Some(Self { continuation, found, words, references, chunk }));
            }
        }
    }

    /// Writes all but the monitors' entries, and gives the room for those.
    fn write<'w>(&self, words: &'w mut [u64], header: Header) -> &'w mut [u64] {
        let Findings { stack, kept, entries, frames, .. } = &*self.found;
        let (size, count) = (header.size as usize, kept.entries + entries.len());
        header.write(words);
        let (table, rest) = words[HEADER_WORDS..].split_at_mut(header.capacity as usize);
        let (marks, copy) = rest.split_at_mut(rest.len() - size);
        // SAFETY: the walk has found the frames there.
        copy[..size - kept.words].copy_from_slice(&unsafe { words_at(stack.clone()) }[..size - kept.words]);
        for (word, entry) in table[kept.entries..].iter_mut().zip(entries.iter().rev()) {
            let is_on_stack = entry.place() < Entry::KEEPER;
            *word = if is_on_stack { Entry::new(header.size - entry.place(), entry.object()).0 } else { entry.0 };
        }
        for (word, &(position, is_interpreted, newer)) in marks[kept.marks..].iter_mut().zip(frames.iter().rev()) {
            *word = mark(size - position as usize, is_interpreted, count - newer as usize);
        }
        &mut table[count..]
    }

    /// Moves the frames and their monitors to the heap. The runtime's return to the newest frame then ends the call that
    /// they were in.
    pub fn freeze(self, cx: &mut Cx) {
        let (thread, anchor, Mount { entry, outer_locks, .. }) =
            (cx.thread(), &cx.thread().header.anchor, cx.thread().mount.get());
        let Findings { stack, kept, entries, frames, .. } = &*self.found;
        let locks = thread.lock_count() - outer_locks;
        let header = Header {
            collections: collect::count(cx),
            size: (stack.len() / WORD) as u32,
            fp: if anchor.fp.get() == 0 { 0 } else { ((stack.end - anchor.fp.get()) / WORD) as u32 },
            entries: (kept.entries + entries.len() + locks) as u32,
            capacity: self.references.length(cx) as u32,
            marks: (kept.marks + frames.len()) as u32,
            locks: locks as u32,
            outer_locks: outer_locks as u32,
            invalidations: dependencies::invalidations(),
        };
        let room = self.write(self.words.elements_mut(cx), header);
        if locks != 0 {
            thread.with_locks(|held, _| {
                for (word, lock) in room.iter_mut().zip(&held[outer_locks..]) {
                    let kind = if lock.recursive.get() == 0 { Entry::LOCK } else { Entry::RECURSIVE_LOCK };
                    *word = Entry::new(kind, lock.object.get()).0;
                }
            });
            thread.truncate_locks(outer_locks);
        }
        let table = &self.words.elements::<u64>(cx)[HEADER_WORDS..][..header.entries as usize];
        self.references.fill_references(cx, table.iter().map(|&entry| Entry(entry).object()));
        self.continuation.set_ref(cx, tail_slot(), self.chunk.get(cx));

        let return_slot = if anchor.fp.get() == 0 { anchor.sp.get() } else { stack.start };
        // SAFETY: that is the address to which the stub returns, and the frame that it was in is not to run again.
        unsafe { *(return_slot as *mut usize) = vm().hooks.stubs.frozen };
        thread.header.frozen_call.set(stack.end.wrapping_sub_signed(call_frame::ANCHOR_FP as isize));
        anchor.sp.set(entry.0);
        anchor.fp.set(entry.1);
        thread.findings.set(Some(self.found));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_common_end_stops_at_the_last_difference() {
        let long = Vec::from_iter(0..70);
        for (start, place) in (0..70).flat_map(|start| (start..70).map(move |place| (start, place))) {
            let mut short = long[start..].to_vec();
            assert_eq!(super::common_end(&long, &short), 70 - start);
            short[place - start] = 99;
            assert_eq!(super::common_end(&short, &long), 69 - place);
        }
    }
}
