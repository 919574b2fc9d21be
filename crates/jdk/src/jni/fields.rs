//! `Get*Field` and `Set*Field`. For a static field, the holder that native code names may be a subclass.

use dewar_runtime::{Cx, Field, Handle, Throws, Value};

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
