//! Reading and writing the local variables of a thread that is stopped, or the caller.
//!
//! Compiled code cannot be told that a variable has changed. So a write is put by, and the frame is deoptimised with it when
//! control returns there.

use dewar_classfile::BasicType;
use dewar_classfile::flow::SlotKind;
use dewar_runtime::code::CompiledFrame;
use dewar_runtime::frames::{self, Activation, Frame};
use dewar_runtime::{Cx, Root, Thread, Value};
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NoFrame,
    /// A native method's.
    Opaque,
    /// There is no such slot, or it has no value.
    NoValue,
    OtherType,
}

struct Write {
    /// The compiled frame's `slot`, and the number of the method in it, counted from the outermost.
    place: (usize, usize),
    local: usize,
    bits: u64,
    object: Option<Root>,
}

static WRITES: Mutex<Vec<Write>> = Mutex::new(Vec::new());

impl Write {
    fn bits(&self) -> u64 {
        self.object.map_or(self.bits, |root| root.slot().get().0.into())
    }
}

/// Gives `apply` each value that was put by for the frame: the method's number, the slot, and the bits.
pub(crate) fn take_writes(frame: CompiledFrame, mut apply: impl FnMut(usize, usize, u64)) {
    for write in WRITES.lock().extract_if(.., |write| write.place.0 == frame.slot) {
        apply(write.place.1, write.local, write.bits());
        write.object.into_iter().for_each(Root::free);
    }
}

/// One variable of a running method.
pub struct Local {
    frame: Frame,
    /// How many methods in the same frame are its callers.
    callers: usize,
    /// Where the value is: the second slot of a `long` or `double`.
    slot: usize,
    kind: BasicType,
    pub at: Activation,
}

impl Local {
    /// The variable of a computational type that starts at `slot`, in the activation at `depth`.
    pub fn find(thread: &Thread, depth: usize, slot: usize, kind: BasicType) -> Result<Self, Fault> {
        let within =
            |frame: Frame| frame.activations().zip((0..frame.activations().count()).rev()).map(move |it| (frame, it));
        let (frame, (at, callers)) = frames::physical(thread).flat_map(within).nth(depth).ok_or(Fault::NoFrame)?;
        at.method.code().ok_or(Fault::Opaque)?;
        let state =
            frame.interpreted().and_then(|it| it.state()).unwrap_or_else(|| at.method.frame_state(at.bci, &|_| 0));
        let slot = slot + usize::from(kind.slots()) - 1;
        let held = match state.locals.get(slot) {
            Some(SlotKind::Int) => BasicType::Int,
            Some(SlotKind::Float) => BasicType::Float,
            Some(SlotKind::Long) => BasicType::Long,
            Some(SlotKind::Double) => BasicType::Double,
            Some(SlotKind::Ref) => BasicType::Reference,
            _ => return Err(Fault::NoValue),
        };
        (held == kind).then_some(Self { frame, callers, slot, kind, at }).ok_or(Fault::OtherType)
    }

    fn is(&self, frame: CompiledFrame, write: &Write) -> bool {
        (write.place, write.local) == ((frame.slot, self.callers), self.slot)
    }

    pub fn get<'s>(&self, cx: &Cx<'s>) -> Result<Value<'s>, Fault> {
        let bits = match self.frame {
            Frame::Interpreted(frame) => frame.locals().bits(self.slot),
            Frame::Compiled(frame) => {
                let written = WRITES.lock().iter().rfind(|write| self.is(frame, write)).map(Write::bits);
                let compiled = || {
                    let info = frame.code.info.frames(frame.site).1.into_iter().nth_back(self.callers)?;
                    Some(frame.read(info.values.iter().find(|value| value.0 as usize == self.slot)?.1))
                };
                written.or_else(compiled).ok_or(Fault::NoValue)?
            }
        };
        // SAFETY: the frame's state says that the slot has this type, so the collector has kept it up to date.
        Ok(unsafe { Value::from_bits(cx, self.kind, bits) })
    }

    /// `value` has the variable's type.
    pub fn set(&self, cx: &Cx, value: Value) {
        match self.frame {
            // SAFETY: the slot is one of the frame's locals, and holds this type already.
            Frame::Interpreted(frame) => unsafe { *(frame.locals().address(self.slot) as *mut u64) = value.bits(cx) },
            Frame::Compiled(frame) => {
                let object = if let Value::Ref(object) = value { Some(Root::new(cx, object)) } else { None };
                WRITES.lock().push(Write {
                    place: (frame.slot, self.callers),
                    local: self.slot,
                    bits: value.bits(cx),
                    object,
                });
                frame.divert();
            }
        }
    }
}
