//! The one walker of a thread's Java frames, for the collector, exceptions, stack traces and the tools.
//!
//! A frame's kind follows from the return address that points into its code. Adapters between the calling conventions,
//! and the stub through which the runtime calls Java, have frames that hold no reference and are passed over.

use dewar_classfile::flow::{FrameMaps, FrameState, SlotKind};
use dewar_classfile::{BasicType, descriptor};
use dewar_layout::code_info::Position;
use dewar_layout::thread::{Anchor, LockEntry};
use dewar_layout::x64::{call_frame, interpreter_frame as layout};
use dewar_layout::{MetaOffset, RefSlot};

use crate::code::{CompiledFrame, Installed};
use crate::{Cx, Handle, Meta, Method, Thread, Value, vm};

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

/// Slots of an interpreter frame, at falling addresses. They are good for as long as the frame is.
#[derive(Clone, Copy)]
pub struct Arguments(usize);

impl Arguments {
    #[inline]
    pub fn address(self, slot: usize) -> usize {
        self.0 - slot * SLOT
    }

    #[inline]
    pub fn bits(self, slot: usize) -> u64 {
        word(self.address(slot)) as u64
    }

    /// # Safety
    /// The slot holds a reference.
    #[inline]
    pub unsafe fn reference(self, slot: usize) -> &'static RefSlot {
        // SAFETY: the caller's promise; a reference is the low half of its slot.
        unsafe { &*(self.address(slot) as *const RefSlot) }
    }

    /// A handle that costs nothing, because the collector visits the slot itself.
    ///
    /// # Safety
    /// The slot holds a reference that is live in the frame, and the frame outlasts the handle.
    #[inline]
    pub unsafe fn handle<'s>(self, slot: usize) -> Option<Handle<'s>> {
        // SAFETY: the caller's promise.
        unsafe { Handle::of_slot(self.reference(slot)) }
    }
}

/// The type and slot of each argument, the receiver included. A `long` or `double` is in the second of its two slots.
pub fn argument_slots(method: &'static Method) -> impl Iterator<Item = (BasicType, usize)> {
    let receiver = (!method.is_static()).then_some(BasicType::Reference);
    receiver.into_iter().chain(descriptor::parameter_types(method.descriptor())).scan(0, |next, kind| {
        *next += usize::from(kind.slots());
        Some((kind, *next - 1))
    })
}

/// A frame of the interpreter. See [`dewar_layout::x64::interpreter_frame`].
#[derive(Clone, Copy)]
pub struct InterpreterFrame {
    pub fp: usize,
    /// The lowest address that is this frame's and not its callee's.
    pub sp: usize,
}

impl InterpreterFrame {
    /// The frame from which the interpreter has called the runtime.
    #[inline]
    pub fn newest(thread: &Thread) -> Self {
        Self { fp: thread.header.anchor.fp.get(), sp: thread.header.anchor.sp.get() }
    }

    #[inline]
    pub fn method(self) -> &'static Method {
        let method = MetaOffset(word(at(self.fp, layout::METHOD)) as i32);
        // SAFETY: every interpreter frame holds its method there.
        unsafe { Meta::<Method>::from_offset(method).unwrap_unchecked() }.get()
    }

    /// How many bytes of the lock stack were in use at the call. Set only in methods that use monitors.
    pub fn lock_depth(self) -> usize {
        word(at(self.fp, layout::METHOD)) >> 32
    }

    /// For a frame whose monitors have moved up the lock stack by this many entries.
    pub(crate) fn shift_lock_depth(self, entries: isize) {
        if self.method().uses_monitors() {
            let depth = self.lock_depth().wrapping_add_signed(entries * size_of::<LockEntry>() as isize);
            // SAFETY: the frame is this thread's, and has the field.
            unsafe { *(at(self.fp, layout::LOCK_DEPTH) as *mut u32) = depth as u32 };
        }
    }

    /// `None` in a frame that holds only arguments.
    #[inline]
    pub fn bci(self) -> Option<u32> {
        let bcp = word(at(self.fp, layout::BCP));
        (bcp != 0).then(|| (bcp - self.method().code_address()) as u32)
    }

    #[inline]
    pub fn locals(self) -> Arguments {
        Arguments(self.fp + word(at(self.fp, layout::LOCALS)))
    }

    /// The operand stack, bottom first.
    pub fn stack(self) -> Arguments {
        Arguments(at(self.fp, layout::STACK))
    }

    /// How many slots of the operand stack are in use. The arguments of a call in progress are the callee's.
    pub fn depth(self) -> usize {
        (self.stack().0 + SLOT).saturating_sub(self.sp) / SLOT
    }

    /// The bits of the operand that has `above` slots above it.
    pub fn operand(self, above: usize) -> u64 {
        word(self.sp + above * SLOT) as u64
    }

    /// What each slot holds before the current instruction.
    pub fn state(self) -> Option<FrameState> {
        self.state_by(FrameMaps::held_at)
    }

    fn state_by(self, ask: fn(&FrameMaps, u32, &dyn Fn(usize) -> u32) -> FrameState) -> Option<FrameState> {
        let method = self.method();
        let (locals, bci) = (method.code()?.max_locals().into(), self.bci()?);
        let slot = |i: usize| if i < locals { self.locals().bits(i) } else { self.stack().bits(i - locals) } as u32;
        Some(ask(method.frame_maps(), bci, &slot))
    }

    /// Sets the locals that will not be read again to null, and tells whether there were any. The thread is stopped.
    pub(crate) fn clear_dead_locals(self) -> bool {
        let Some((held, live)) = self.state().zip(self.state_by(FrameMaps::at)) else { return false };
        let dead = (0..held.locals.len())
            .filter(|&slot| (held.locals[slot], live.locals[slot]) == (SlotKind::Ref, SlotKind::Dead));
        // SAFETY: the frame's map calls the slot a reference.
        let slots = dead.map(|slot| unsafe { self.locals().reference(slot) });
        slots.filter(|slot| !slot.get().is_null()).inspect(|slot| slot.set(dewar_layout::Ref::NULL)).count() != 0
    }

    /// The value in a slot of this frame, whose kind [`Self::state`] gave. A dead slot has none.
    pub fn value<'s>(cx: &Cx<'s>, slots: Arguments, slot: usize, kind: SlotKind) -> Value<'s> {
        let kind = match kind {
            SlotKind::Dead => BasicType::Void,
            SlotKind::Int | SlotKind::ReturnAddress => BasicType::Int,
            SlotKind::Float => BasicType::Float,
            SlotKind::Long => BasicType::Long,
            SlotKind::Double => BasicType::Double,
            SlotKind::Ref => BasicType::Reference,
        };
        // SAFETY: the collector keeps every slot that the state calls a reference up to date.
        unsafe { Value::from_bits(cx, kind, slots.bits(slot)) }
    }

    /// The object in a local.
    pub fn reference_local<'s>(self, cx: &Cx<'s>, slot: usize) -> Option<Handle<'s>> {
        let kind = self.state()?.locals.get(slot).copied().filter(|&kind| kind == SlotKind::Ref)?;
        Self::value(cx, self.locals(), slot, kind).object()
    }

    fn visit_roots(self, visit: &mut dyn FnMut(&RefSlot)) {
        // SAFETY: each slot given below is a reference, by the method's descriptor or its frame map.
        let mut visit = |slots: Arguments, slot| visit(unsafe { slots.reference(slot) });
        let Some(state) = self.state() else {
            let references = argument_slots(self.method()).filter(|&(kind, _)| kind == BasicType::Reference);
            return references.for_each(|(_, slot)| visit(self.locals(), slot));
        };
        let stack = &state.stack[..self.depth().min(state.stack.len())];
        for (slots, kinds) in [(self.locals(), &state.locals[..]), (self.stack(), stack)] {
            (0..kinds.len()).filter(|&slot| kinds[slot] == SlotKind::Ref).for_each(|slot| visit(slots, slot));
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

    pub fn visit_roots(&self, visit: &mut dyn FnMut(&RefSlot)) {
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
        self.cursor = Cursor::caller_of(frame.fp, frame.locals().0 + SLOT);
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
