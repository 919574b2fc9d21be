//! `Get*Field` and `Set*Field`. For a static field, the holder that native code names may be a subclass.

use dewar_runtime::{Cx, Field, Handle, Primitive, Throws, Value};

use super::references::address_in;
use super::x64::AnyResult;
use crate::declare::{Env, Object};

/// `Get<Type>Field`, for the types as wide as `T`. It makes no handle and no scope, which would be most of its cost.
pub(super) unsafe extern "C" fn get_primitive<T: Primitive + Into<i64>>(
    env: Env,
    object: Object,
    field: Option<&'static Field>,
) -> AnyResult {
    let offset = field.filter(|field| !field.is_static()).map(|field| field.offset as usize);
    // SAFETY: JNI's callers give an object that has this field, which is of this type.
    unsafe {
        let value = offset.and_then(|offset| address_in(env, object, |address| T::load(address + offset)));
        value.map_or_else(|| GetField(env, object, field), |value| AnyResult::of(value.into() as u64))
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
