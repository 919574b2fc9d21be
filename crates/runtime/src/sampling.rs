//! What a profiler needs of the runtime: the stack of a thread that a signal has stopped anywhere, and a call now and then
//! from allocation.
//!
//! The walker in [`crate::frames`] starts where a thread has said that it is, and trusts every word. Here the newest frame
//! may be half made, so the start is a guess: each read is checked, nothing that the stack points to is followed, and a
//! guess counts only if it leads through known return addresses all the way to the stack's end.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dewar_layout::MetaOffset;
use dewar_layout::code_info::{Position, SiteKind};
use dewar_layout::space::METADATA;
use dewar_layout::x64::{call_frame, interpreter_frame as layout};
use parking_lot::Mutex;

use crate::code::Installed;
use crate::{Class, Cx, Meta, Thread, frames, vm};

const WORD: usize = size_of::<usize>();

/// What kind of code a thread is in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    Interpreter,
    /// Tiers 1 to 3.
    Quick,
    Optimised,
    /// The VM works for a Java thread.
    Runtime,
    Native,
    /// A thread that runs no Java code, such as a compiler's or a collector's.
    Background,
}

/// The names of [`Place`]s.
pub const PLACES: [&str; 6] = ["interpreter", "quick", "optimised", "runtime", "native", "background"];

/// Holds each thread's record for signal handlers. In a library that was loaded late, a thread's first use of a
/// thread-local variable allocates.
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

pub(crate) fn set_current(thread: Option<&'static Thread>) {
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: the call writes only `key`.
        assert_eq!(unsafe { libc::pthread_key_create(&mut key, None) }, 0, "no key for threads");
        key
    });
    // SAFETY: the key exists.
    unsafe { libc::pthread_setspecific(*key, thread.map_or(std::ptr::null(), std::ptr::from_ref).cast()) };
}

fn current() -> Option<&'static Thread> {
    // SAFETY: only `set_current` writes the value, and records are never freed.
    KEY.get().and_then(|&key| unsafe { libc::pthread_getspecific(key).cast::<Thread>().as_ref() })
}

/// Methods, innermost first. They may be stale or wrong, so they are only numbers.
pub struct Trace {
    frames: [MetaOffset; Self::DEPTH],
    length: usize,
}

impl Default for Trace {
    fn default() -> Self {
        Self { frames: [MetaOffset::NONE; _], length: 0 }
    }
}

impl Trace {
    /// The outermost frames of a deeper stack are lost.
    pub const DEPTH: usize = 512;

    pub fn frames(&self) -> &[MetaOffset] {
        &self.frames[..self.length]
    }

    fn push(&mut self, method: MetaOffset) {
        if let Some(next) = self.frames.get_mut(self.length) {
            (*next, self.length) = (method, self.length + 1);
        }
    }

    fn push_compiled(&mut self, code: &Installed, position: Position) {
        code.info.positions(position).for_each(|it| self.push(Meta::of(code.activation(it).method).offset()));
    }
}

/// Where a walk starts or goes on.
#[derive(Clone, Copy)]
enum Step {
    /// In a compiled frame that is running the instruction at this offset, and whose return address is in `slot`.
    Running {
        code: &'static Installed,
        pc: u32,
        slot: usize,
    },
    Interpreted {
        fp: usize,
    },
    /// At a return address, whose frame has this frame pointer if it has any.
    Return {
        slot: usize,
        fp: usize,
    },
    End,
}

/// The part of a thread's stack that is in use.
struct Memory(Range<usize>);

impl Memory {
    fn word(&self, base: usize, offset: i32) -> Option<usize> {
        let address = base.wrapping_add_signed(offset as isize);
        (self.0.contains(&address) && address.is_multiple_of(WORD)).then(|| frames::word(address))
    }

    fn anchor(sp: usize, fp: usize) -> Step {
        match (sp, fp) {
            (0, _) => Step::End,
            (slot, 0) => Step::Return { slot, fp: 0 },
            (_, fp) => Step::Interpreted { fp },
        }
    }

    fn caller_of(&self, fp: usize) -> Option<Step> {
        let link = self.word(fp, layout::LINK)?;
        Some(Step::Return { slot: fp + layout::RETURN_ADDRESS as usize, fp: fp.wrapping_add(link) })
    }

    fn returns_to(&self, slot: usize, fp: usize, stack: &mut Trace) -> Option<Step> {
        let (stubs, address) = (&vm().hooks.stubs, self.word(slot, 0)?);
        let address = if address == stubs.invalidated { self.word(slot, WORD as i32)? } else { address };
        if let Some(code) = Installed::containing(address) {
            stack.push_compiled(code, code.info.site((address - code.start) as u32)?.position);
            Some(Step::Return { slot: slot + WORD + code.info.frame_size as usize, fp: 0 })
        } else if fp > slot && stubs.interpreter.contains(&address) {
            Some(Step::Interpreted { fp })
        } else if fp > slot && address == stubs.call_return {
            Some(Self::anchor(self.word(fp, call_frame::ANCHOR_SP)?, self.word(fp, call_frame::ANCHOR_FP)?))
        } else if fp > slot && address == stubs.to_interpreter_return {
            self.caller_of(fp)
        } else {
            self.caller_of(slot + stubs.to_compiled_returns.iter().find(|entry| entry.0 == address)?.1)
        }
    }

    /// None if the guess is wrong.
    fn walk(&self, mut step: Step, stack: &mut Trace) -> Option<()> {
        stack.length = 0;
        // Between two methods lie at most a few adapters, so this is enough for a full stack, and ends a cycle.
        for _ in 0..4 * Trace::DEPTH {
            step = match step {
                Step::End => break,
                _ if stack.length == Trace::DEPTH => break,
                Step::Running { code, pc, slot } => {
                    stack.push_compiled(code, Position { scope: code.info.scope_at(pc), bci: 0 });
                    Step::Return { slot, fp: 0 }
                }
                Step::Interpreted { fp } => {
                    let method = MetaOffset(self.word(fp, layout::METHOD)? as i32);
                    stack.push(Some(method).filter(|method| METADATA.contains(method.address()))?);
                    self.caller_of(fp)?
                }
                Step::Return { slot, fp } => self.returns_to(slot, fp, stack)?,
            };
        }
        Some(())
    }
}

/// The registers of the calling thread, as a signal handler gets them.
pub struct Interrupted {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

impl Interrupted {
    /// How far above the stack pointer, in words, a leaf function or a stub may have its return address.
    const REACH: usize = 128;

    pub fn place(&self) -> Place {
        match (Installed::containing(self.pc), current().filter(|thread| !thread.object.get().is_null())) {
            (Some(code), _) if code.tier == 4 => Place::Optimised,
            (Some(_), _) => Place::Quick,
            _ if vm().hooks.stubs.interpreter.contains(&self.pc) => Place::Interpreter,
            (_, Some(thread)) if thread.is_away() => Place::Native,
            (_, Some(_)) => Place::Runtime,
            (_, None) => Place::Background,
        }
    }

    /// Leaves the stack empty if the thread has no Java frames, or if no guess is right.
    pub fn walk(&self, stack: &mut Trace) {
        let thread = current().filter(|thread| (thread.stack.get().0..thread.stack.get().1).contains(&self.sp));
        if thread.and_then(|thread| self.guess(thread, stack)).is_none() {
            stack.length = 0;
        }
    }

    fn guess(&self, thread: &Thread, stack: &mut Trace) -> Option<()> {
        let (&Self { pc, sp, fp }, anchor) = (self, &thread.header.anchor);
        let (memory, anchored) = (Memory(sp..thread.stack.get().1), Memory::anchor(anchor.sp.get(), anchor.fp.get()));
        let mut attempt = |step| memory.walk(step, stack);
        // Only a thread that is away is sure to have a true anchor. It must not look at code in which it has no frame, for
        // that may be freed meanwhile.
        if thread.is_away() {
            return attempt(anchored);
        }
        // It may only be trying to resume, in a world that has stopped.
        (!thread.is_asked_to_stop()).then_some(())?;
        let nearby = (0..Self::REACH).map(|index| sp + index * WORD);
        let running =
            |code: &'static Installed, pc: usize, slot| Step::Running { code, pc: (pc - code.start) as u32, slot };
        let found = if let Some(code) = Installed::containing(pc) {
            const RETURN: u8 = 0xc3;
            // SAFETY: the thread was about to execute that byte.
            let has_frame = pc != code.start && unsafe { *(pc as *const u8) } != RETURN;
            let size = if has_frame { code.info.frame_size as usize } else { 0 };
            attempt(running(code, pc, sp + size)).or_else(|| attempt(running(code, pc, sp)))
        } else if vm().hooks.stubs.interpreter.contains(&pc) {
            attempt(Step::Interpreted { fp })
        } else {
            // The call of a leaf function is no site, and may have moved the stack pointer by a word to align it.
            let leaf_call = |slot: usize| {
                let address = memory.word(slot, 0)?;
                let code =
                    Installed::containing(address).filter(|it| it.info.site((address - it.start) as u32).is_none())?;
                Some(
                    [1, 2].map(|words| running(code, address - 1, slot + words * WORD + code.info.frame_size as usize)),
                )
            };
            // Once the runtime has returned, a call of a Java method may take the place of its call.
            let site = memory
                .word(anchor.sp.get(), 0)
                .and_then(|at| Installed::containing(at).and_then(|it| it.info.site((at - it.start) as u32)));
            let is_stale = anchor.fp.get() == 0 && site.is_some_and(|site| site.kind == SiteKind::Call);
            let in_adapter = [Step::Return { slot: sp, fp }];
            let leaves = nearby.clone().filter_map(leaf_call).flatten();
            in_adapter.into_iter().chain(leaves).chain((!is_stale).then_some(anchored)).find_map(&mut attempt)
        };
        found.or_else(|| nearby.map(|slot| Step::Return { slot, fp }).chain([anchored]).find_map(attempt))
    }
}

/// Gets an object's class, and the bytes that the sample stands for.
pub type AllocationWatcher = fn(&Cx, &'static Class, u64);

static IS_WATCHED: AtomicBool = AtomicBool::new(false);
static WATCHER: Mutex<Option<AllocationWatcher>> = Mutex::new(None);

pub fn watch_allocation(watcher: Option<AllocationWatcher>) {
    *WATCHER.lock() = watcher;
    IS_WATCHED.store(watcher.is_some(), Relaxed);
}

/// An allocation has taken `taken` bytes from the heap, for itself or as a new buffer. Compiled code calls the runtime for
/// just those, and each object is as likely to be one as it is large. So sampling them costs the other objects nothing.
#[inline]
pub(crate) fn allocated(cx: &Cx, class: &'static Class, taken: u64) {
    /// On average, one sample is taken for this many bytes.
    const SPACING: u64 = 512 << 10;
    if taken != 0 && IS_WATCHED.load(Relaxed) && u64::from(cx.thread().next_random()) % SPACING < taken {
        let watcher = *WATCHER.lock();
        watcher.inspect(|watcher| watcher(cx, class, taken.max(SPACING)));
    }
}
