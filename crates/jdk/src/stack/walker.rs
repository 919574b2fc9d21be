//! `StackWalker`, which takes frames in batches.
//!
//! Most walks end within the first batch, so that alone is read at once. If more is asked for, the stack is walked again,
//! to its end. Keeping a place in the stack between batches would spare that, but frames can be deoptimised meanwhile.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::vec::IntoIter;

use dewar_runtime::classes::method::hint;
use dewar_runtime::frames::{self, Activation};
use dewar_runtime::linking::dynamic;
use dewar_runtime::{
    Class, Cx, Handle, Meta, Method, Ref, Throws, args, backtrace, class, continuations, field, method, throw, vm,
};

use super::traces;
use crate::declare::Object;
use crate::method_handles::{self, MemberKind};

const WALKER: &str = "java/lang/StackStreamFactory$AbstractStackWalker";
const FRAME: &str = "java/lang/StackFrameInfo";
/// From JDK 25, the superclass of `StackFrameInfo`.
const CLASS_FRAME: &str = "java/lang/ClassFrameInfo";
const RESOLVED: &str = "java/lang/invoke/ResolvedMethodName";

const CLASSES_ONLY: i32 = 0x2;
const GET_CALLER_CLASS: i32 = 0x4;
const SHOW_HIDDEN: i32 = 0x20;
const LIVE_FRAMES: i32 = 0x100;

struct Walk {
    mode: i32,
    /// How many frames the first batch skipped or took.
    seen: usize,
    rest: Option<IntoIter<Activation>>,
}

thread_local! {
    /// The walks in progress, oldest first. A walk's anchor is its position, counted from 1.
    /// It has no destructor, since Java code may run after those; the last walk frees it.
    static WALKS: RefCell<ManuallyDrop<Vec<Walk>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// The frames of the walk that has `newer` walks above it.
fn frames_of(cx: &Cx, newer: usize, mode: i32) -> impl Iterator<Item = Activation> + use<> {
    let walker = class!(WALKER);
    let mut frames = frames::activations(cx.thread());
    frames.by_ref().filter(|it| it.method.class() == walker && it.method.name() == b"callStackWalk").nth(newer);
    let is_own = move |class: &'static Class| class.is_subtype_of(walker) || class == class!("java/lang/StackWalker");
    frames.skip_while(move |it| is_own(it.method.class())).filter(move |it| is_wanted(mode, it))
}

fn is_wanted(mode: i32, frame: &Activation) -> bool {
    mode & (SHOW_HIDDEN | GET_CALLER_CLASS) == SHOW_HIDDEN || backtrace::is_shown(frame)
}

/// The frames of a continuation that has yielded.
fn frozen_frames(cx: &Cx, continuation: Handle, mode: i32) -> IntoIter<Activation> {
    let mut frames = continuations::frozen_stack(cx, continuation).frames;
    frames.retain(|frame| is_wanted(mode, frame));
    frames.into_iter()
}

/// Describes frames in the elements of `buffer` from `start` on.
fn store(cx: &mut Cx, mode: i32, frames: &[Activation], buffer: Handle, start: usize) -> Throws<()> {
    for (index, &Activation { method, bci }) in (start..).zip(frames) {
        let cx = &mut cx.scope();
        let mirror = method.class().mirror(cx);
        if vm().feature < 25 && mode & CLASSES_ONLY != 0 {
            buffer.set_element(cx, index, mirror);
            continue;
        }
        let info = buffer.element(cx, index);
        let info = cx.non_null(info)?;
        if vm().feature < 25 {
            let member = info.get_ref(cx, field!(FRAME, "memberName": Ref));
            let member = cx.non_null(member)?;
            method_handles::set_method(cx, member, method, method.class(), MemberKind::Exact);
        } else {
            let flags = field!(CLASS_FRAME, "flags": i32);
            info.set(cx, flags, info.get(cx, flags) | method_handles::method_flags(method));
            let subject = if mode & CLASSES_ONLY != 0 { mirror } else { resolved_name(cx, method)? };
            info.set_ref(cx, field!(CLASS_FRAME, "classOrMemberName": Ref), subject);
        }
        if mode & CLASSES_ONLY == 0 {
            info.set(cx, field!(FRAME, "bci": i32), bci as i32);
        }
    }
    Ok(())
}

/// A `ResolvedMethodName`. Its holder keeps the method's class loaded.
fn resolved_name<'s>(cx: &mut Cx<'s>, method: &'static Method) -> Throws<Handle<'s>> {
    let class = class!(cx, RESOLVED)?;
    let name = cx.new_object(class)?;
    name.set_ref(cx, field!(RESOLVED, "vmholder": Ref), method.class().mirror(cx));
    name.set(cx, field!(RESOLVED, "vmtarget": i32), Meta::of(method).offset().0);
    Ok(name)
}

/// The frame that a `StackFrameInfo` describes.
fn described(cx: &mut Cx, info: Handle) -> Throws<Activation> {
    let method = if vm().feature < 25 {
        info.get_ref(cx, field!(FRAME, "memberName": Ref)).and_then(|member| dynamic::member_method(cx, member))
    } else {
        info.get_ref(cx, field!(CLASS_FRAME, "classOrMemberName": Ref)).and_then(|name| {
            let method = dewar_layout::MetaOffset(name.get(cx, field!(RESOLVED, "vmtarget": i32)));
            // SAFETY: only `resolved_name` writes the field.
            unsafe { Meta::<Method>::from_offset(method) }.map(Meta::get)
        })
    };
    let method = method.ok_or_else(|| throw!(cx, InternalError, "The stack frame has not been filled in"))?;
    Ok(Activation { method, bci: info.get(cx, field!(FRAME, "bci": i32)) as u32 })
}

/// How many frames a batch takes. From JDK 25 its `size` counts the reserved elements before `start`.
fn capacity(cx: &mut Cx, buffer: Handle, size: i32, start: i32) -> Throws<usize> {
    let count = if vm().feature < 25 { size } else { size - start };
    if start < 0 || count < 0 || start as usize + count as usize > buffer.length(cx) {
        return Err(throw!(cx, IllegalArgumentException, "not enough space in buffers"));
    }
    Ok(count as usize)
}

/// Fills the first batch, and has `stream` consume the walk.
fn walk<'s>(cx: &mut Cx<'s>, stream: Handle, mode: i32, skip: i32, batch: Batch) -> Throws<Option<Handle<'s>>> {
    if mode & LIVE_FRAMES != 0 {
        return Err(throw!(cx, UnsupportedOperationException, "Dewar does not support LiveStackFrame"));
    }
    let Batch { size, start, buffer } = batch;
    let count = capacity(cx, buffer, size, start)?;
    let continuation = (vm().feature >= 21).then(|| stream.get_ref(cx, field!(WALKER, "continuation": Ref))).flatten();
    let mut rest = continuation.map(|continuation| frozen_frames(cx, continuation, mode));
    let frames = match &mut rest {
        Some(frozen) => Vec::from_iter(frozen.skip(skip as usize).take(count)),
        None => Vec::from_iter(frames_of(cx, 0, mode).skip(skip as usize).take(count)),
    };
    if let Some(Activation { method, .. }) = frames.first().filter(|_| mode & GET_CALLER_CLASS != 0)
        && method.has(hint::CALLER_SENSITIVE)
    {
        let message = format!("StackWalker::getCallerClass called from @CallerSensitive '{method}' method");
        return Err(throw!(cx, UnsupportedOperationException, "{message}"));
    }
    store(cx, mode, &frames, buffer, start as usize)?;
    let consume = method!(cx, WALKER, "doStackWalk", "(JIIII)Ljava/lang/Object;")?;
    let anchor = WALKS.with_borrow_mut(|walks| {
        walks.push(Walk { mode, seen: skip as usize + frames.len(), rest });
        walks.len() as i64
    });
    let filled = frames.len() as i32;
    let result = cx.call(consume, args![stream, anchor, skip, filled, start, start + filled]);
    WALKS.with_borrow_mut(|walks| {
        walks.pop();
        walks.shrink_to_fit();
    });
    Ok(result?.object())
}

/// Fills a later batch. Gives the number of frames, or before JDK 25 the index after the last.
fn walk_on(cx: &mut Cx, anchor: i64, Batch { size, start, buffer }: Batch) -> Throws<i32> {
    let count = capacity(cx, buffer, size, start)?;
    let batch = WALKS.with_borrow_mut(|walks| {
        let newer = walks.len().checked_sub(anchor as usize)?;
        let Walk { mode, seen, rest } = walks.get_mut((anchor as usize).checked_sub(1)?)?;
        let rest = rest.get_or_insert_with(|| Vec::from_iter(frames_of(cx, newer, *mode).skip(*seen)).into_iter());
        Some((*mode, Vec::from_iter(rest.take(count))))
    });
    let (mode, frames) = batch.ok_or_else(|| throw!(cx, InternalError, "doStackWalk: corrupted buffers"))?;
    store(cx, mode, &frames, buffer, start as usize)?;
    Ok(frames.len() as i32 + if vm().feature < 25 { start } else { 0 })
}

/// Where frames go: the last three arguments of the natives, in every JDK.
#[derive(Clone, Copy)]
struct Batch<'s> {
    size: i32,
    start: i32,
    buffer: Handle<'s>,
}

impl Batch<'_> {
    /// From the registers and stack slots of a C call.
    ///
    /// # Safety
    /// The last of `words` is a `jobject`.
    unsafe fn of_words(cx: &mut Cx, words: [usize; 3]) -> Throws<Self> {
        // SAFETY: the caller's promise.
        let buffer = unsafe { crate::declare::Argument::import(cx, words[2] as Object) }?;
        Ok(Self { size: words[0] as i32, start: words[1] as i32, buffer })
    }
}

natives!(
    /// From JDK 21 a continuation and its scope come before the batch. JDK 17 passes two arguments fewer than are read
    /// here, which come from its own frame.
    #[export(JVM_CallStackWalk)]
    fn call_stack_walk<'s>(
        cx: &mut Cx<'s>,
        stream: Handle,
        mode: i32,
        skip: i32,
        a: usize,
        b: usize,
        c: usize,
        d: usize,
        e: usize,
    ) -> Throws<Option<Handle<'s>>> {
        // SAFETY: this JDK passes its buffer in that place.
        let batch = unsafe { Batch::of_words(cx, if vm().feature < 21 { [a, b, c] } else { [c, d, e] }) }?;
        walk(cx, stream, mode, skip, batch)
    }

    /// From JDK 25 the size of the previous batch comes before this one.
    #[export(JVM_MoreStackWalk)]
    fn more_stack_walk(
        cx: &mut Cx,
        _: Handle,
        _: i32,
        anchor: i64,
        a: usize,
        b: usize,
        c: usize,
        d: usize,
    ) -> Throws<i32> {
        // SAFETY: this JDK passes its buffer in that place.
        let batch = unsafe { Batch::of_words(cx, if vm().feature < 25 { [a, b, c] } else { [b, c, d] }) }?;
        walk_on(cx, anchor, batch)
    }

    /// The walk goes on with the frames of another continuation.
    #[export(JVM_SetStackWalkContinuation)]
    fn walk_continuation(cx: &mut Cx, _: Handle, anchor: i64, _: Handle, continuation: Handle) -> Throws<()> {
        let found = WALKS.with_borrow_mut(|walks| {
            let walk = walks.get_mut((anchor as usize).checked_sub(1)?)?;
            walk.rest = Some(frozen_frames(cx, continuation, walk.mode));
            Some(())
        });
        found.ok_or_else(|| throw!(cx, InternalError, "doStackWalk: corrupted buffers"))
    }

    #[export(JVM_InitStackTraceElement)]
    fn fill_element(cx: &mut Cx, element: Handle, info: Handle) -> Throws<()> {
        described(cx, info).and_then(|frame| traces::fill(cx, element, frame))
    }

    #[export(JVM_ExpandStackFrameInfo)]
    fn expand(cx: &mut Cx, info: Handle) -> Throws<()> {
        let method = described(cx, info)?.method;
        method_handles::fill_texts(cx, info, method, [field!(FRAME, "name": Ref), field!(FRAME, "type": Ref)])
    }
);
