//! `Get*Field` and `Set*Field`. For a static field, the holder that native code names may be a subclass.

use dewar_runtime::{Cx, Field, Handle, Primitive, Thread, Throws, Value};

use super::x64::AnyResult;
use crate::declare::{Env, Object};

/// `Get<Type>Field`, for the types as wide as `T`. Handles, a scope, and registers saved for calls would be most of its cost, so
/// every unusual case ends in a jump.
pub(super) unsafe extern "C" fn get_primitive<T: Primitive + Into<i64>>(
    env: Env,
    object: Object,
    field: Option<&'static Field>,
) -> AnyResult {
    #[cold]
    #[inline(never)]
    extern "C" fn leave_with(thread: &Thread, bits: u64) -> AnyResult {
        thread.leave();
        AnyResult::of(bits)
    }
    let thread = env.thread();
    // SAFETY: JNI's callers give null or an object that has this field, which is of this type. The thread is running from its
    // first change of state to its second, and `GetField` starts by resuming.
    unsafe {
        if let Some((slot, field)) = object.as_ref().zip(field.filter(|field| !field.is_static()))
            && !thread.set_away(false)
            && let holder = slot.get()
            && !holder.is_null()
        {
            let bits = T::load(holder.address() + field.offset as usize).into() as u64;
            return if thread.set_away(true) { leave_with(thread, bits) } else { AnyResult::of(bits) };
        }
        GetField(env, object, field)
    }
}

fn holder<'s>(cx: &mut Cx<'s>, object: Option<Handle<'s>>, field: &Field) -> Throws<Handle<'s>> {
    if field.is_static() { Ok(field.class().mirror(cx)) } else { cx.non_null(object) }
}

fn set<'s>(cx: &mut Cx<'s>, object: Option<Handle<'s>>, field: &Field, value: Value) -> Throws<()> {
    holder(cx, object, field).map(|holder| field.set(cx, holder, value))
}

natives!(
    #[extern_c(GetField)]
    fn get<'s>(cx: &mut Cx<'s>, object: Option<Handle<'s>>, field: &'static Field) -> Throws<Value<'s>> {
        holder(cx, object, field).map(|holder| field.get(cx, holder))
    }

    #[extern_c(SetObjectField)]
    fn set_object<'s>(
        cx: &mut Cx<'s>,
        object: Option<Handle<'s>>,
        field: &'static Field,
        value: Option<Handle>,
    ) -> Throws<()> {
        set(cx, object, field, value.into())
    }

    /// Only the low bits of `value` are defined if the field is narrower.
    #[extern_c(SetIntegerField)]
    fn set_integer<'s>(cx: &mut Cx<'s>, object: Option<Handle<'s>>, field: &'static Field, value: i64) -> Throws<()> {
        set(cx, object, field, Value::primitive(field.kind, value as u64))
    }

    /// A `float` is the low half of `value`.
    #[extern_c(SetFloatingField)]
    fn set_floating<'s>(cx: &mut Cx<'s>, object: Option<Handle<'s>>, field: &'static Field, value: f64) -> Throws<()> {
        set(cx, object, field, Value::primitive(field.kind, value.to_bits()))
    }
);
