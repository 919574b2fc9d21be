//! The one walker of a thread's Java frames, for the collector, exceptions, stack traces and the tools.
//!
//! A frame's kind follows from the return address that points into its code. Adapters between the calling conventions,
//! and the stub through which the runtime calls Java, have frames that hold no reference and are passed over.

mod interpreted;

use dewar_layout::RefSlot;
use dewar_layout::code_info::Position;
use dewar_layout::thread::Anchor;
use dewar_layout::x64::{call_frame, interpreter_frame as layout};

pub(crate) use self::interpreted::KnownMaps;
pub use self::interpreted::{Arguments, InterpreterFrame, argument_slots};
use crate::code::{CompiledFrame, Installed};
use crate::{Method, Thread, vm};

const SLOT: usize = 8;

/// A word of a stack that is not changing.
#[inline]
pub fn word(address: usize) -> usize {
    // SAFETY: the walker reads only slots of live frames, of this thread or of a stopped one.
    unsafe { *(address as *const usize) }
}

#[inline]
fn at(fp: usize, offset: i32) -> usize {
    fp.wrapping_add_signed(offset as isize)
}

/// A method that is running, inlined or not, and its current instruction (0 in a native method).
#[derive(Clone, Copy)]
pub struct Activation {
    pub method: &'static Method,
    pub bci: u32,
}

/// As in a stack trace: `java.lang.String.charAt(String.java:12)`.
impl std::fmt::Display for Activation {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (class, text) = (self.method.class(), dewar_classfile::mutf8::to_str);
        write!(f, "{class}.{}(", text(self.method.name()))?;
        match (self.method.version().file().source_file(), self.method.line(self.bci)) {
            _ if self.method.runs_natively() => f.write_str("Native Method)"),
            (Some(file), Some(line)) => write!(f, "{}:{line})", text(file)),
            (file, _) => write!(f, "{})", text(file.unwrap_or(b"Unknown Source"))),
        }
    }
}

/// A frame as it lies on the stack.
#[derive(Clone, Copy)]
pub enum Frame {
    Interpreted(InterpreterFrame),
    Compiled(CompiledFrame),
}

impl Frame {
    pub fn interpreted(self) -> Option<InterpreterFrame> {
        match self {
            Self::Interpreted(frame) => Some(frame),
            Self::Compiled(_) => None,
        }
    }

    #[inline]
    pub fn visit_roots(&self, visit: &mut (impl FnMut(&RefSlot) + ?Sized)) {
        match self {
            Self::Interpreted(frame) => frame.visit_roots(visit),
            Self::Compiled(frame) => frame.visit_roots(visit),
        }
    }

    /// The methods that run in this frame, innermost first. A call that failed before it began is none.
    pub fn activations(self) -> impl Iterator<Item = Activation> {
        let (innermost, mut outer) = self.innermost();
        innermost.into_iter().chain(std::iter::from_fn(move || next_inlined(&mut outer)))
    }

    #[inline]
    fn innermost(self) -> (Option<Activation>, Inlined) {
        match self {
            Self::Interpreted(frame) => {
                let method = frame.method();
                (frame.bci().or(method.runs_natively().then_some(0)).map(|bci| Activation { method, bci }), None)
            }
            Self::Compiled(frame) => {
                let mut rest = Some((frame.code, frame.site.position));
                (next_inlined(&mut rest), rest)
            }
        }
    }
}

/// The next of the methods that run in a compiled frame.
type Inlined = Option<(&'static Installed, Position)>;

#[inline]
fn next_inlined(rest: &mut Inlined) -> Option<Activation> {
    let (code, position) = (*rest)?;
    *rest = code.info.positions(position).nth(1).map(|caller| (code, caller));
    Some(code.activation(position))
}

/// Where a walk goes on.
#[derive(Clone, Copy)]
enum Cursor {
    /// At the newest frame below an entry into the runtime.
    Anchor { sp: usize, fp: usize },
    /// At the frame that the return address in `slot` belongs to. If that frame has a frame pointer and its callee kept
    /// it, it is `fp`; `sp` is the lowest address that is not the callee's.
    Return { slot: usize, fp: usize, sp: usize },
}

impl Cursor {
    /// The caller of a frame that has a link, and whose arguments end at `sp`.
    fn caller_of(fp: usize, sp: usize) -> Self {
        Self::Return { slot: at(fp, layout::RETURN_ADDRESS), fp: fp.wrapping_add(word(at(fp, layout::LINK))), sp }
    }
}

pub struct Frames {
    cursor: Cursor,
    /// The stack pointer of an anchor at which the walk ends.
    end: usize,
    last_call: Option<usize>,
}

impl Frames {
    /// The frames from `anchor` to the anchor whose stack pointer is `end`, or else to the last.
    pub(crate) fn between(anchor: &Anchor, end: usize) -> Self {
        Self { cursor: Cursor::Anchor { sp: anchor.sp.get(), fp: anchor.fp.get() }, end, last_call: None }
    }

    /// The frame pointer of the last call from the runtime into Java that the walk has passed.
    pub(crate) fn last_call(&self) -> Option<usize> {
        self.last_call
    }

    fn interpreted(&mut self, frame: InterpreterFrame) -> Option<Frame> {
        self.cursor = Cursor::caller_of(frame.fp, frame.locals().address(0) + SLOT);
        Some(Frame::Interpreted(frame))
    }
}

impl Iterator for Frames {
    type Item = Frame;

    #[inline]
    fn next(&mut self) -> Option<Frame> {
        let stubs = &vm().hooks.stubs;
        loop {
            let (slot, fp, sp) = match self.cursor {
                Cursor::Anchor { sp, .. } if sp == 0 || sp == self.end => return None,
                Cursor::Anchor { sp, fp: 0 } => (sp, 0, sp),
                Cursor::Anchor { sp, fp } => return self.interpreted(InterpreterFrame { fp, sp }),
                Cursor::Return { slot, fp, sp } => (slot, fp, sp),
            };
            let address = word(slot);
            if stubs.interpreter.contains(&address) {
                return self.interpreted(InterpreterFrame { fp, sp });
            }
            if let Some(frame) = CompiledFrame::at(slot) {
                self.cursor = Cursor::Return { slot: frame.caller_slot(), fp: 0, sp: 0 };
                return Some(Frame::Compiled(frame));
            }
            self.cursor = if address == stubs.call_return {
                self.last_call = Some(fp);
                Cursor::Anchor { sp: word(at(fp, call_frame::ANCHOR_SP)), fp: word(at(fp, call_frame::ANCHOR_FP)) }
            } else if address == stubs.to_interpreter_return {
                Cursor::caller_of(fp, 0)
            } else if let Some(&(_, distance)) = stubs.to_compiled_returns.iter().find(|entry| entry.0 == address) {
                let fp = slot + distance;
                let arguments = usize::from(InterpreterFrame { fp, sp }.method().header.argument_slots);
                Cursor::caller_of(fp, at(fp, layout::RETURN_ADDRESS) + SLOT + arguments * SLOT)
            } else {
                panic!("no frame returns to {address:#x}")
            };
        }
    }
}

/// The frames of `thread`, newest first. It is the calling thread, or is stopped for as long as they are used.
pub fn physical(thread: &Thread) -> Frames {
    Frames::between(&thread.header.anchor, 0)
}

/// As [`physical`], but while a virtual thread is mounted, only that thread's frames.
pub fn own(thread: &Thread) -> Frames {
    Frames::between(&thread.header.anchor, thread.mount.get().carrier.0)
}

/// The methods that run in [`own`] frames, newest first, hidden ones included.
pub fn activations(thread: &Thread) -> impl Iterator<Item = Activation> + use<> {
    Activations { frames: own(thread), inlined: None }
}

/// The frames of the platform thread, whatever it carries.
pub(crate) fn of_carrier(thread: &Thread) -> Frames {
    match thread.mount.get().carrier {
        (0, _) => physical(thread),
        (sp, fp) => Frames::between(&Anchor { sp: sp.into(), fp: fp.into() }, 0),
    }
}

/// As [`activations`], but those of the platform thread, whatever it carries.
pub fn carrier_activations(thread: &Thread) -> impl Iterator<Item = Activation> + use<> {
    Activations { frames: of_carrier(thread), inlined: None }
}

/// Every exception walks the stack with this, and adapters of iterators take twice as long.
struct Activations {
    frames: Frames,
    inlined: Inlined,
}

impl Iterator for Activations {
    type Item = Activation;

    fn next(&mut self) -> Option<Activation> {
        let mut next = next_inlined(&mut self.inlined);
        while next.is_none() {
            (next, self.inlined) = self.frames.next()?.innermost();
        }
        next
    }
}
