//! Core reflection: the natives of `java.lang.reflect` and `jdk.internal.reflect`.

mod arrays;
mod calls;
mod constant_pool;
mod members;

use dewar_runtime::{BasicType, Cx, Handle, Thrown, Throws, Value, boxes, throw};
pub(crate) use members::is_field_object;
pub use members::{field_object, field_of, method_object, method_of};

/// A widening primitive conversion (JLS 5.1.2), or none.
fn widen<'s>(cx: &mut Cx, value: Value<'s>, from: BasicType, to: BasicType) -> Throws<Value<'s>> {
    use BasicType::{Boolean, Byte, Double, Float, Int, Long, Short};
    Ok(match (value, to) {
        _ if from == to => value,
        (Value::Int(_), Short) if from == Byte => value,
        (Value::Int(_), Int) if from != Boolean => value,
        (Value::Int(int), Long) if from != Boolean => Value::Long(int.into()),
        (Value::Int(int), Float) if from != Boolean => Value::Float(int as f32),
        (Value::Int(int), Double) if from != Boolean => Value::Double(int.into()),
        (Value::Long(long), Float) => Value::Float(long as f32),
        (Value::Long(long), Double) => Value::Double(long as f64),
        (Value::Float(float), Double) => Value::Double(float.into()),
        _ => return Err(mismatch(cx)),
    })
}

fn mismatch(cx: &mut Cx) -> Thrown {
    throw!(cx, IllegalArgumentException, "argument type mismatch")
}

/// Unboxes an object, and widens its value to a primitive type.
fn unbox_as<'s>(cx: &mut Cx<'s>, object: Option<Handle>, to: BasicType) -> Throws<Value<'s>> {
    let object = object.ok_or_else(|| throw!(cx, IllegalArgumentException))?;
    let (from, value) = boxes::unboxed(cx, object).ok_or_else(|| mismatch(cx))?;
    widen(cx, value, from, to)
}
