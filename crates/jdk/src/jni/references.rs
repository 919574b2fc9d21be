//! Local, global and weak references.
//!
//! Local references are slots of the thread's handle stack. The functions that change its height work beneath [`Cx`],
//! whose scope would undo the change.

use dewar_runtime::{Cx, Handle, Ref, Root, Strength, Thread, Throws, exceptions};

use super::{FAILED, OK};
use crate::declare::{Env, Object};

/// For work that neither throws nor reaches a safepoint.
#[inline]
fn running<T>(env: Env, work: impl FnOnce(&Thread) -> T) -> T {
    let thread = env.thread();
    thread.resume();
    let result = work(thread);
    thread.leave();
    result
}

/// Runs `work` on the frames that are still there: a native method may return without popping its own.
fn with_frames<T>(thread: &Thread, work: impl FnOnce(&mut Vec<usize>) -> T) -> T {
    let mut frames = thread.buffers.jni_frames.borrow_mut();
    while frames.pop_if(|start| *start >= thread.handles.mark()).is_some() {}
    work(&mut frames)
}

/// Where the references of the innermost frame begin.
fn floor(thread: &Thread) -> usize {
    let first = thread.jni_first_local.get();
    with_frames(thread, |frames| frames.last().map_or(first, |start| first.max(start + 1)))
}

/// A new local reference. No scope of the runtime's is open above the native code's frame.
#[inline]
pub fn local(thread: &Thread, object: Ref) -> Object {
    if object.is_null() { std::ptr::null() } else { thread.handles.insert(object, || floor(thread)) }
}

pub(super) extern "C" fn ensure_local_capacity(_: Env, capacity: i32) -> i32 {
    if capacity < 0 { FAILED } else { OK }
}

pub(super) extern "C" fn push_local_frame(env: Env, capacity: i32) -> i32 {
    if capacity >= 0 {
        running(env, |thread| {
            with_frames(thread, |frames| frames.push(thread.handles.mark()));
            thread.handles.push(Ref::NULL);
        });
    }
    ensure_local_capacity(env, capacity)
}

pub(super) unsafe extern "C" fn pop_local_frame(env: Env, result: Object) -> Object {
    running(env, |thread| {
        // SAFETY: JNI's callers give a reference or null.
        let result = unsafe { result.as_ref() }.map_or(Ref::NULL, |slot| slot.get());
        if let Some(start) = with_frames(thread, |frames| frames.pop_if(|start| *start >= thread.jni_first_local.get()))
        {
            thread.handles.release(start);
        }
        local(thread, result)
    })
}

/// A native method's arguments may be slots of its frame, which stay as they are.
pub(super) extern "C" fn delete_local(env: Env, object: Object) {
    running(env, |thread| thread.handles.delete(object, thread.jni_first_local.get(), floor(thread)));
}

pub(super) extern "C" fn delete_global(env: Env, object: Object) {
    running(env, |_| Root::at(object as usize).map(Root::free));
}

/// A `jobjectRefType`.
pub(super) extern "C" fn reference_type(_: Env, object: Object) -> i32 {
    match Root::at(object as usize).map(Root::strength) {
        _ if object.is_null() => 0,
        None => 1,
        Some(Strength::Strong | Strength::Owned) => 2,
        Some(Strength::Weak) => 3,
    }
}

fn new_root(cx: &Cx, strength: Strength, object: Option<Handle>) -> Object {
    object
        .filter(|_| !strength.is_scarce())
        .map_or(std::ptr::null(), |_| Root::with_strength(cx, strength, object).slot())
}

natives!(
    #[extern_c(NewLocalRef)]
    fn new_local<'s>(_: &mut Cx<'s>, object: Option<Handle<'s>>) -> Throws<Option<Handle<'s>>> {
        Ok(object)
    }

    #[extern_c(NewGlobalRef)]
    fn new_global(cx: &mut Cx, object: Option<Handle>) -> Throws<Object> {
        Ok(new_root(cx, Strength::Strong, object))
    }

    #[extern_c(NewWeakGlobalRef)]
    fn new_weak(cx: &mut Cx, object: Option<Handle>) -> Throws<Object> {
        let root = new_root(cx, Strength::Weak, object);
        if root.is_null() && object.is_some() {
            Err(exceptions::out_of_memory(cx, "Too many weak references"))
        } else {
            Ok(root)
        }
    }

    #[extern_c(IsSameObject)]
    fn is_same(cx: &mut Cx, first: Option<Handle>, second: Option<Handle>) -> Throws<bool> {
        Ok(cx.raw(first) == cx.raw(second))
    }
);
