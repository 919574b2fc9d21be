//! Replaces a compiled frame by the interpreter frames that it stands for.
//!
//! The new frames are written to a buffer, which the stub copies over the old frame once Rust has left the stack.

use dewar_classfile::flow::SlotKind;
use dewar_classfile::{BasicType, Instruction, descriptor};
use dewar_layout::Ref;
use dewar_layout::code_info::{Form, FrameInfo, Location, VirtualField, VirtualObject};
use dewar_layout::thread::LockEntry;
use dewar_layout::x64::interpreter_frame as layout;
use dewar_runtime::code::CompiledFrame;
use dewar_runtime::frames::{Activation, InterpreterFrame, word};
use dewar_runtime::threads::monitor;
use dewar_runtime::{Cx, Handle, Meta, Throws, Value, boxes, vm};

use crate::interpreter::prepare;
use crate::machine::address_of;

const WORD: usize = size_of::<usize>();

/// Tells the stub where to go on. It is good until this thread makes the next.
#[repr(transparent)]
pub struct Transfer(*const usize);

impl Transfer {
    pub const RETURN: Self = Self(std::ptr::null());

    pub fn to(cx: &Cx, sp: usize, pc: usize) -> Self {
        Self::with_frames(cx, sp, 0, pc, &[])
    }

    /// `pushed` goes on the stack below `top`.
    fn with_frames(cx: &Cx, top: usize, fp: usize, pc: usize, pushed: &[usize]) -> Self {
        let mut buffer = cx.thread().buffers.transfer.borrow_mut();
        buffer.clear();
        buffer.extend([top - WORD * pushed.len(), fp, pc, pushed.len()].iter().chain(pushed.iter().rev()));
        Self(buffer.as_ptr())
    }
}

/// Where the innermost frame goes on, unless an exception is pending.
#[derive(Clone, Copy, PartialEq)]
pub enum Resume {
    Execute,
    /// After the call, whose result is in `rax`.
    AfterCall,
}

/// A value of the compiled frame, in a form that survives a collection.
#[derive(Clone, Copy)]
enum Held<'s> {
    Bits(u64),
    Object(Option<Handle<'s>>),
    Virtual(u16),
}

impl<'s> Held<'s> {
    fn read(cx: &Cx<'s>, frame: CompiledFrame, location: Location, is_reference: bool) -> Self {
        match location {
            Location::Virtual(object) => Self::Virtual(object),
            // SAFETY: the location holds a reference, and no safepoint has passed without the collector's updating it.
            _ if is_reference => Self::Object(unsafe { cx.handle(Ref(frame.read(location) as u32)) }),
            _ => Self::Bits(frame.read(location)),
        }
    }

    fn object(self, objects: &[Handle<'s>]) -> Option<Handle<'s>> {
        match self {
            Self::Bits(_) => None,
            Self::Object(object) => object,
            Self::Virtual(index) => Some(objects[usize::from(index)]),
        }
    }

    fn bits(self, cx: &Cx, objects: &[Handle<'s>]) -> usize {
        if let Self::Bits(bits) = self { bits as usize } else { cx.raw(self.object(objects)).0 as usize }
    }
}

/// One interpreter frame to be.
struct Rebuilt<'s> {
    at: Activation,
    /// The locals and then the stack.
    slots: Vec<Held<'s>>,
    locks: Vec<Location>,
}

impl<'s> Rebuilt<'s> {
    /// Kinds matter only if objects are to be allocated, which may move the others.
    fn read(cx: &Cx<'s>, frame: CompiledFrame, info: FrameInfo, may_collect: bool) -> Self {
        let at = frame.code.activation(info.position);
        let mut slots = vec![Held::Bits(0); usize::from(at.method.header.max_locals) + info.stack_depth as usize];
        let kinds = if may_collect { at.method.frame_state(at.bci, &|_| 0) } else { Default::default() };
        let kinds: Vec<_> = kinds.locals.into_iter().chain(kinds.stack).collect();
        for (slot, location) in info.values {
            slots[slot as usize] = Held::read(cx, frame, location, kinds.get(slot as usize) == Some(&SlotKind::Ref));
        }
        Self { at, slots, locks: info.locks }
    }

    fn instruction(&self) -> Instruction<'static> {
        self.at.method.code().and_then(|code| Instruction::decode(code.bytes(), self.at.bci)).expect("an instruction")
    }

    /// The type that the call at the current instruction yields.
    fn call_result(&self) -> BasicType {
        descriptor::return_type(self.at.method.version().file().descriptor_of(self.instruction().index()))
    }

    /// Where `callee` returns to in this frame.
    fn return_address(&self, callee: &Self) -> usize {
        match (self.instruction().bytes.len(), callee.at.method.header.result_slots - self.call_result().slots() as u8)
        {
            (3, 0) => address_of!(dewar_return_to_3),
            (3, 1) => address_of!(dewar_return_dropping_1),
            (3, _) => address_of!(dewar_return_dropping_2),
            _ => address_of!(dewar_return_to_5),
        }
    }
}

/// Gives an array of the Vector API a field for each element.
fn spread(object: &mut VirtualObject, frame: CompiledFrame) {
    let (Form::Lanes | Form::Mask, Some(length), &[first]) = (object.form, object.length, &object.fields[..]) else {
        return;
    };
    let element = |index: u32| {
        let offset = index * first.size;
        let bits = match (object.form, first.value) {
            (Form::Lanes, Location::Slot(slot)) => frame.read(Location::Slot(slot + offset / 8)) >> (offset % 8 * 8),
            _ => frame.read(first.value) >> index & 1,
        };
        VirtualField { offset: first.offset + offset, size: first.size, value: Location::Bits(bits) }
    };
    object.fields = (0..length).map(element).collect();
}

fn materialise<'s>(cx: &mut Cx<'s>, frame: CompiledFrame, virtuals: &[VirtualObject]) -> Throws<Vec<Handle<'s>>> {
    let fields = || {
        virtuals.iter().enumerate().flat_map(|(index, object)| object.fields.iter().map(move |field| (index, field)))
    };
    let values: Vec<_> = fields().map(|(_, field)| Held::read(cx, frame, field.value, field.size == 0)).collect();
    let allocate = |object: &VirtualObject| {
        let class = frame.code.classes[usize::from(object.class)];
        match object.length {
            Some(length) => cx.allocate_array(class, length as usize),
            None => {
                let number =
                    object.fields.first().filter(|_| object.form == Form::Boxed).map(|field| frame.read(field.value));
                number.and_then(|bits| boxes::cached(cx, class, bits)).map_or_else(|| cx.allocate(class), Ok)
            }
        }
    };
    let objects = virtuals.iter().map(allocate).collect::<Throws<Vec<_>>>()?;
    for ((index, field), value) in fields().zip(values) {
        let kind = [BasicType::Reference, BasicType::Byte, BasicType::Short, BasicType::Int, BasicType::Long]
            [(2 * field.size).max(1).ilog2() as usize];
        let value =
            if let Held::Bits(bits) = value { Value::primitive(kind, bits) } else { value.object(&objects).into() };
        objects[index].set_value(cx, field.offset, kind, value);
    }
    Ok(objects)
}

/// Takes the monitors that were elided, and puts them in their places among the `base` outer ones and the frames' own.
fn relock(cx: &mut Cx, locks: &[Location], objects: &[Handle], base: usize) {
    for (index, &lock) in locks.iter().enumerate() {
        if let Location::Virtual(object) = lock {
            monitor::enter(cx, objects[usize::from(object)]);
            cx.thread().with_locks(|stack, _| {
                for pair in stack[base + index..].windows(2).rev() {
                    let object = pair[0].object.get();
                    pair[0].object.set(pair[1].object.get());
                    pair[1].object.set(object);
                    pair[0].recursive.swap(&pair[1].recursive);
                }
            });
        }
    }
}

/// The stack that is being built, from `top` down.
struct Image {
    top: usize,
    words: Vec<usize>,
    /// The frame pointer of the next frame's caller, and the address to return to there.
    fp: usize,
    return_address: usize,
}

impl Image {
    /// If the interpreter called the frame, the adapter goes too, so that frames do not pile up as a loop moves in and out
    /// of compiled code. Otherwise the image starts with the frame of the adapter to the interpreter.
    fn replacing(frame: CompiledFrame) -> Self {
        let (slot, method, stubs) = (frame.caller_slot(), frame.code.method(), &vm().hooks.stubs);
        let adapter = stubs.to_compiled_returns.iter().find(|it| it.0 == word(slot)).map(|it| slot + it.1);
        match adapter.filter(|&fp| InterpreterFrame { fp, sp: slot }.method() == method) {
            Some(fp) => {
                let returns_at = fp + layout::RETURN_ADDRESS as usize;
                let top = returns_at + WORD + WORD * usize::from(method.header.argument_slots);
                Self { top, words: Vec::new(), fp: fp.wrapping_add(word(fp)), return_address: word(returns_at) }
            }
            None => Self { top: slot, words: vec![0, 0], fp: slot - WORD, return_address: stubs.to_interpreter_return },
        }
    }

    fn next_address(&self) -> usize {
        self.top - WORD * (self.words.len() + 1)
    }

    /// See [`dewar_layout::x64::interpreter_frame`].
    fn push(&mut self, Activation { method, bci }: Activation, slots: &[usize], outer_locks: usize) {
        prepare(method);
        let (first_local, (locals, stack)) = (self.next_address(), slots.split_at(method.header.max_locals.into()));
        self.words.extend(locals.iter().chain([&self.return_address]));
        let fp = self.next_address();
        let method_word = (outer_locks * size_of::<LockEntry>()) << 32 | Meta::of(method).offset().0 as u32 as usize;
        let (bcp, pool) = (method.code_address() + bci as usize, method.header.pool.address());
        self.words.extend([self.fp.wrapping_sub(fp), method_word, bcp, pool, first_local - fp, 0].iter().chain(stack));
        self.fp = fp;
    }
}

/// If there is no room for the frame's virtual objects, it is removed instead, and the error is its caller's.
pub fn deoptimise(cx: &mut Cx, frame: CompiledFrame, resume: Resume) -> Throws<Transfer> {
    let (mut virtuals, infos) = frame.code.info.frames(frame.site);
    virtuals.iter_mut().for_each(|object| spread(object, frame));
    let exception = cx.take_exception();
    let mut frames: Vec<_> =
        infos.into_iter().rev().map(|info| Rebuilt::read(cx, frame, info, !virtuals.is_empty())).collect();
    // Code that can be debugged has no virtual objects, so nothing moves from here on.
    crate::debug::locals::take_writes(frame, |callers, slot, bits| frames[callers].slots[slot] = Held::Bits(bits));
    let innermost = frames.last_mut().expect("a site has a frame");
    if resume == Resume::AfterCall && exception.is_none() {
        let kind = innermost.call_result();
        let result = Held::read(cx, frame, Location::Register(0), kind == BasicType::Reference);
        innermost.slots.extend(std::iter::repeat_n(result, kind.slots().into()));
        innermost.at.bci = innermost.instruction().next();
    }
    let locks: Vec<_> = frames.iter().flat_map(|frame| &frame.locks).copied().collect();
    let mut outer_locks =
        cx.thread().lock_count() - locks.iter().filter(|lock| !matches!(lock, Location::Virtual(_))).count();
    let objects = materialise(cx, frame, &virtuals).inspect_err(|_| {
        monitor::exit_down_to(cx, outer_locks);
        cx.thread().header.anchor.sp.set(frame.caller_slot());
    })?;
    relock(cx, &locks, &objects, outer_locks);

    let mut image = Image::replacing(frame);
    for (index, rebuilt) in frames.iter().enumerate() {
        let slots: Vec<_> = rebuilt.slots.iter().map(|held| held.bits(cx, &objects)).collect();
        image.push(rebuilt.at, &slots, outer_locks);
        outer_locks += rebuilt.locks.len();
        image.return_address = frames.get(index + 1).map_or(0, |callee| rebuilt.return_address(callee));
    }
    super::report::deoptimised();
    let pc =
        exception.map(|exception| cx.throw(exception)).map_or(address_of!(dewar_resume), |_| address_of!(dewar_unwind));
    Ok(Transfer::with_frames(cx, image.top, image.fp, pc, &image.words))
}
