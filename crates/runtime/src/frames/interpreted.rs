//! A frame of the interpreter, and its slots.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dewar_classfile::flow::{FrameMaps, FrameState, SlotKind};
use dewar_classfile::{BasicType, descriptor};
use dewar_layout::thread::LockEntry;
use dewar_layout::x64::interpreter_frame as layout;
use dewar_layout::{MetaOffset, RefSlot};

use super::{SLOT, at, word};
use crate::classes::method_state::NativeSignature;
use crate::{Cx, Handle, Meta, Method, Thread, Value};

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
        Arguments(self.fp.wrapping_add(word(at(self.fp, layout::LOCALS))))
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

    /// Which slots hold references at `bci`, counting the locals and then the stack; None unless that is the same for every frame
    /// and fits in a [`KnownMaps`].
    #[inline]
    fn reference_mask(method: &'static Method, bci: u32) -> Option<u64> {
        let known = &method.state().known_maps;
        known.get(bci).or_else(|| known.learn(method, bci))
    }

    #[inline]
    pub(super) fn visit_roots(self, visit: &mut (impl FnMut(&RefSlot) + ?Sized)) {
        // SAFETY: each slot given below is a reference, by the method's descriptor or its frame map.
        let mut visit = |slots: Arguments, slot| visit(unsafe { slots.reference(slot) });
        let method = self.method();
        let Some(bci) = self.bci() else {
            // It is the class of a static JNI method, or null.
            visit(Arguments(at(self.fp, layout::POOL)), 0);
            let references = NativeSignature::of(method).arguments.iter().filter(|it| it.0 == BasicType::Reference);
            return references.for_each(|&(_, slot)| visit(self.locals(), slot));
        };
        let locals = usize::from(method.header.max_locals);
        let mut visit = |slot: usize| match slot.checked_sub(locals) {
            None => visit(self.locals(), slot),
            Some(operand) if operand < self.depth() => visit(self.stack(), operand),
            Some(_) => {}
        };
        if let Some(mut mask) = Self::reference_mask(method, bci) {
            while mask != 0 {
                visit(mask.trailing_zeros() as usize);
                mask &= mask - 1;
            }
        } else {
            self.state().iter().flat_map(references_in).for_each(visit);
        }
    }
}

/// The slots that hold references, counting the locals and then the stack.
fn references_in(state: &FrameState) -> impl Iterator<Item = usize> {
    state.locals.iter().chain(&state.stack).enumerate().filter(|slot| *slot.1 == SlotKind::Ref).map(|slot| slot.0)
}

/// The references of a method's interpreter frames at the instructions where they were last met. Working them out means running
/// through the bytecode of a block, which would be most of the cost of each yield of a virtual thread.
#[derive(Default)]
pub(crate) struct KnownMaps([AtomicU64; 2]);

impl KnownMaps {
    /// The instruction's number plus one lies above the mask.
    const SLOTS: usize = 48;

    #[inline]
    fn get(&self, bci: u32) -> Option<u64> {
        let is_it = |entry: &u64| entry >> Self::SLOTS == u64::from(bci) + 1;
        self.0.iter().map(|entry| entry.load(Relaxed)).find(is_it).map(|entry| entry & ((1 << Self::SLOTS) - 1))
    }

    #[cold]
    fn learn(&self, method: &'static Method, bci: u32) -> Option<u64> {
        (usize::from(method.header.max_locals) + usize::from(method.header.max_stack) <= Self::SLOTS).then_some(())?;
        // In a subroutine, the answer depends on the frame's return addresses.
        let is_general = Cell::new(true);
        let state = method.frame_maps().held_at(bci, &|_| is_general.replace(false).into());
        let mask = is_general.get().then(|| references_in(&state).fold(0, |mask, slot| mask | 1 << slot))?;
        self.0[1].store(self.0[0].swap((u64::from(bci) + 1) << Self::SLOTS | mask, Relaxed), Relaxed);
        Some(mask)
    }
}
