//! The stack trace that an exception carries until someone asks for it: an `int[]` of methods and bytecode offsets,
//! with one element more if the frame that made the exception is hidden. If some of the methods could be unloaded, it
//! is an `Object[]` of that array and their loaders.

use dewar_classfile::BasicType;
use dewar_layout::{MetaOffset, Ref};

use crate::classes::method::hint;
use crate::frames::{self, Activation};
use crate::{Cx, Handle, Loader, Meta, Method, Throws, class, field, vm};

/// The frames that a stack trace shows.
#[inline]
pub fn is_shown(frame: &Activation) -> bool {
    !frame.method.has(hint::HIDDEN)
}

/// How many frames a stack trace holds at most.
pub fn depth_limit() -> usize {
    match vm().options.flags.max_java_stack_trace_depth {
        0 => usize::MAX,
        limit => limit,
    }
}

fn words_of<'s>(cx: &Cx<'s>, backtrace: Handle) -> Handle<'s> {
    let is_wrapped = backtrace.class(cx).element().is_some_and(|element| !element.is_primitive());
    is_wrapped.then(|| backtrace.element(cx, 0)).flatten().unwrap_or_else(|| cx.keep(backtrace))
}

fn pack<'s>(cx: &mut Cx<'s>, words: &[i32], loaders: &[&'static Loader]) -> Throws<Handle<'s>> {
    let words = cx.new_array_of(BasicType::Int, words)?;
    if loaders.is_empty() {
        return Ok(words);
    }
    let wrapper = cx.new_array(class!("java/lang/Object"), 1 + loaders.len())?;
    wrapper.set_element(cx, 0, words);
    loaders.iter().enumerate().for_each(|(index, loader)| wrapper.set_element(cx, 1 + index, loader.object(cx)));
    Ok(wrapper)
}

/// The frames in a `Throwable.backtrace`.
pub fn unpack(cx: &Cx, backtrace: Handle) -> Vec<Activation> {
    let frame = |&[method, bci]: &[i32; 2]| {
        // SAFETY: only `fill` makes what the JDK passes as a backtrace.
        let method = unsafe { Meta::<Method>::from_offset(MetaOffset(method)) }?.get();
        Some(Activation { method, bci: bci as u32 })
    };
    words_of(cx, backtrace).elements(cx).as_chunks().0.iter().filter_map(frame).collect()
}

/// Whether the frame that made the exception is a hidden one, so that its backtrace starts elsewhere.
pub fn starts_hidden(cx: &Cx, backtrace: Handle) -> bool {
    words_of(cx, backtrace).length(cx) % 2 == 1
}

/// `Throwable.fillInStackTrace`. If the heap is full, the exception goes without.
pub fn fill(cx: &mut Cx, exception: Handle) {
    let class = exception.class(cx);
    let mut frames = frames::activations(cx.thread());
    let mut top = frames.next();
    for name in [&b"fillInStackTrace"[..], b"<init>"] {
        while top.is_some_and(|frame| class.is_subtype_of(frame.method.class()) && frame.method.name() == name) {
            top = frames.next();
        }
    }
    set(cx, exception, top, frames);
}

/// Gives an exception the trace of the frame that made it and of that frame's callers.
pub fn set(cx: &mut Cx, exception: Handle, top: Option<Activation>, mut callers: impl Iterator<Item = Activation>) {
    let starts_hidden = top.is_some_and(|frame| !is_shown(&frame));
    let (mut words, mut loaders) = (Vec::with_capacity(128), Vec::new());
    let (mut next, limit) = (top, depth_limit());
    while let Some(frame) = next.filter(|_| words.len() / 2 < limit) {
        if is_shown(&frame) {
            words.extend_from_slice(&[Meta::of(frame.method).offset().0, frame.bci as i32]);
            let loader = frame.method.class().owner();
            if loader.is_mortal() && !loaders.contains(&loader) {
                loaders.push(loader);
            }
        }
        next = callers.next();
    }
    words.extend(starts_hidden.then_some(0));
    let Ok(backtrace) = pack(cx, &words, &loaders) else { return cx.clear_exception() };
    exception.set_ref(cx, field!("java/lang/Throwable", "backtrace": Ref), backtrace);
    exception.set(cx, field!("java/lang/Throwable", "depth": i32), words.len() as i32 / 2);
}
