//! The types that agents pass, and a call's way into the VM.
//!
//! Only C makes values of the parameter types here, and JVMTI says what they point at. That is why their methods are safe.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use dewar_runtime::frames::Activation;
use dewar_runtime::{Class, Cx, Field, Handle, Loader, Meta, Method, Thread, exceptions};

use super::errors::*;
use super::{Phase, phase};
use crate::declare::Object;

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(self, value: T) -> Outcome {
        self.set_all([value])
    }

    /// For a result that the agent need not want.
    pub fn offer(self, make: impl FnOnce() -> T) {
        let _ = self.set_all(std::iter::once_with(make));
    }

    /// For a buffer that the agent has said is large enough.
    pub fn set_all(self, values: impl IntoIterator<Item = T>) -> Outcome {
        require(!self.0.is_null(), NULL_POINTER)?;
        // SAFETY: see the module's comment.
        values.into_iter().enumerate().for_each(|(index, value)| unsafe { self.0.add(index).write(value) });
        Ok(())
    }
}

impl<T> Out<*mut T> {
    /// Gives the agent a new array, and its length.
    pub fn set_array(self, count: Out<i32>, items: impl IntoIterator<Item = T>) -> Outcome {
        require(!self.0.is_null(), NULL_POINTER)?;
        let items = Vec::from_iter(items);
        count.set(items.len() as i32)?;
        self.set(array(items))
    }
}

/// Memory that the agent gives back with `Deallocate`.
pub fn array<T>(items: Vec<T>) -> *mut T {
    // SAFETY: the call has no preconditions, and its result is aligned for any of JVMTI's types.
    let start = unsafe { libc::malloc(size_of_val(&items[..]).max(1)) }.cast();
    Out(start).set_all(items).expect("the process has memory left");
    start
}

/// A C string in such memory.
pub fn text(bytes: &[u8]) -> *mut u8 {
    array([bytes, &[0]].concat())
}

pub fn optional_text(bytes: Option<&[u8]>) -> *mut u8 {
    bytes.map_or(std::ptr::null_mut(), text)
}

#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Outcome<&[u8]> {
        require(!self.0.is_null(), NULL_POINTER)?;
        // SAFETY: see the module's comment.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

/// An array whose length is another parameter.
#[repr(transparent)]
pub struct Items<T>(*const T);

impl<T> Items<T> {
    pub fn get(&self, count: i32) -> Outcome<&[T]> {
        match usize::try_from(count).map_err(|_| ILLEGAL_ARGUMENT)? {
            0 => Ok(&[]),
            _ if self.0.is_null() => Err(NULL_POINTER),
            // SAFETY: see the module's comment.
            count => Ok(unsafe { std::slice::from_raw_parts(self.0, count) }),
        }
    }
}

/// A JNI reference, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Given(Object);

impl Given {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get<'s>(self, cx: &Cx<'s>) -> Option<Handle<'s>> {
        // SAFETY: see the module's comment.
        unsafe { self.0.as_ref() }.and_then(|slot| cx.load(slot))
    }

    pub fn object<'s>(self, cx: &Cx<'s>) -> Outcome<Handle<'s>> {
        self.get(cx).ok_or(INVALID_OBJECT)
    }

    /// An instance of the boot class with this name.
    pub fn instance<'s>(self, cx: &Cx<'s>, class: &str, error: Error) -> Outcome<Handle<'s>> {
        self.get(cx).filter(|&object| exceptions::is_a(cx, object, class)).ok_or(error)
    }

    pub fn class(self, cx: &Cx) -> Outcome<&'static Class> {
        Ok(Class::of_mirror(cx, self.instance(cx, "java/lang/Class", INVALID_CLASS)?))
    }

    /// Null is the boot loader.
    pub fn loader(self, cx: &Cx) -> Outcome<&'static Loader> {
        let object = (!self.is_null()).then(|| self.instance(cx, "java/lang/ClassLoader", ILLEGAL_ARGUMENT));
        Ok(Loader::of(cx, object.transpose()?))
    }

    /// Null is the calling thread.
    pub fn thread<'s>(self, cx: &Cx<'s>) -> Outcome<Handle<'s>> {
        match self.is_null() {
            true => cx.load(&cx.thread().header.current_thread).ok_or(INVALID_THREAD),
            false => self.instance(cx, "java/lang/Thread", INVALID_THREAD),
        }
    }
}

/// A `jmethodID`. It is the address of a declared method, as in JNI, and then stands for that method's newest body. The id of
/// an obsolete body is its own address plus one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct MethodId(usize);

impl MethodId {
    pub fn of(method: &'static Method) -> Self {
        let is_obsolete = method.is_superseded() && !method.file().runs_like(method.newest().file());
        let named = if is_obsolete { method } else { method.original().declared() };
        Self(Meta::of(named).offset().address() + usize::from(is_obsolete))
    }

    pub fn bits(self) -> usize {
        self.0
    }

    pub fn is_obsolete(self) -> bool {
        self.0 & 1 != 0
    }

    pub fn get(self) -> Outcome<&'static Method> {
        let method = Method::at(self.0 & !1).ok_or(INVALID_METHODID)?;
        Ok(if self.is_obsolete() { method } else { method.newest() })
    }
}

pub type FieldId = Option<&'static Field>;

/// A `jvmtiFrameInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location {
    pub method: MethodId,
    pub bci: i64,
}

impl From<Activation> for Location {
    fn from(Activation { method, bci }: Activation) -> Self {
        Self { method: MethodId::of(method), bci: if method.runs_natively() { -1 } else { bci.into() } }
    }
}

/// The context of a function that an agent has called.
pub struct Call<'s> {
    cx: ManuallyDrop<Cx<'s>>,
    /// The height of the handle stack that is to remain.
    kept: usize,
}

impl Call<'_> {
    /// A local reference that outlasts the call.
    pub fn local<'h>(&mut self, object: impl Into<Option<Handle<'h>>>) -> Object {
        let Some(object) = object.into() else { return std::ptr::null() };
        let slot = self.keep(object).slot();
        self.kept = self.thread().handles.mark();
        slot
    }

    pub fn mirror(&mut self, class: &Class) -> Object {
        self.local(class.mirror(self))
    }
}

impl<'s> Deref for Call<'s> {
    type Target = Cx<'s>;

    fn deref(&self) -> &Cx<'s> {
        &self.cx
    }
}

impl DerefMut for Call<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cx
    }
}

/// Runs the body of a function in the VM. What it throws is dropped, and an exception that was pending stays so.
pub fn in_vm(body: impl FnOnce(&mut Call) -> Outcome) -> Outcome {
    require(matches!(phase(), Phase::Start | Phase::Live), WRONG_PHASE)?;
    let thread = Thread::current().ok_or(UNATTACHED_THREAD)?;
    // The callbacks that run while the world is stopped may not use these functions.
    require(thread.is_away(), WRONG_PHASE)?;
    thread.resume();
    // SAFETY: the thread was away, so any other `Cx` of it is borrowed by `Cx::blocked`.
    let mut call = Call { cx: ManuallyDrop::new(unsafe { Cx::new(thread) }), kept: thread.handles.mark() };
    call.obey_suspension();
    let pending = call.take_exception();
    let outcome = body(&mut call);
    thread.header.exception.set(call.raw(pending));
    thread.handles.release(call.kept);
    thread.leave();
    outcome
}
