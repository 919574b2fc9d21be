//! `java.lang.reflect.Array`.

use dewar_classfile::descriptor;
use dewar_runtime::{BasicType, Class, Cx, Handle, Throws, Value, boxes, throw};

use super::{mismatch, unbox_as, widen};

const ARRAY: &str = "java/lang/reflect/Array";

fn element_class(cx: &mut Cx, array: Handle) -> Throws<&'static Class> {
    array.class(cx).element().ok_or_else(|| throw!(cx, IllegalArgumentException, "Argument is not an array"))
}

fn primitive_element(cx: &mut Cx, array: Handle) -> Throws<BasicType> {
    match element_class(cx, array)?.kind() {
        BasicType::Reference => Err(throw!(cx, IllegalArgumentException, "Argument is not an array of primitive type")),
        primitive => Ok(primitive),
    }
}

/// The type that the JDK's C code names by `newarray`'s operand.
fn primitive_named(cx: &mut Cx, code: u8) -> Throws<BasicType> {
    BasicType::from_array_code(code).ok_or_else(|| mismatch(cx))
}

fn checked_index(cx: &mut Cx, array: Handle, index: i32) -> Throws<usize> {
    let index = usize::try_from(index).ok().filter(|&index| index < array.length(cx));
    index.ok_or_else(|| throw!(cx, ArrayIndexOutOfBoundsException))
}

/// The class of arrays that have `dimensions` more than `element`.
fn array_class(cx: &mut Cx, element: &'static Class, dimensions: usize) -> Throws<&'static Class> {
    if element.kind() == BasicType::Void || descriptor::dimensions(element.name()) + dimensions > u8::MAX.into() {
        return Err(throw!(cx, IllegalArgumentException));
    }
    (0..dimensions).try_fold(element, |class, _| class.array_class(cx))
}

natives!(
    #[native(ARRAY, "getLength")]
    #[export(JVM_GetArrayLength)]
    fn length(cx: &mut Cx, array: Handle) -> Throws<i32> {
        element_class(cx, array).map(|_| array.length(cx) as i32)
    }

    #[native(ARRAY, "get")]
    #[export(JVM_GetArrayElement)]
    fn get<'s>(cx: &mut Cx<'s>, array: Handle, index: i32) -> Throws<Option<Handle<'s>>> {
        let (kind, index) = (element_class(cx, array)?.kind(), checked_index(cx, array, index)?);
        let value = array.element_value(cx, index);
        boxes::boxed(cx, kind, value)
    }

    /// Gives the bits of a `jvalue`.
    #[export(JVM_GetPrimitiveArrayElement)]
    fn get_primitive(cx: &mut Cx, array: Handle, index: i32, wanted: u8) -> Throws<i64> {
        let (kind, wanted) = (primitive_element(cx, array)?, primitive_named(cx, wanted)?);
        let index = checked_index(cx, array, index)?;
        let value = array.element_value(cx, index);
        Ok(widen(cx, value, kind, wanted)?.bits(cx) as i64)
    }

    #[native(ARRAY, "set")]
    #[export(JVM_SetArrayElement)]
    fn set(cx: &mut Cx, array: Handle, index: i32, object: Option<Handle>) -> Throws<()> {
        let element = element_class(cx, array)?;
        let index = checked_index(cx, array, index)?;
        let value = match object {
            _ if element.is_primitive() => unbox_as(cx, object, element.kind())?,
            Some(object) if !object.is_instance(cx, element) => {
                return Err(throw!(cx, IllegalArgumentException, "array element type mismatch"));
            }
            _ => object.into(),
        };
        array.set_element_value(cx, index, value);
        Ok(())
    }

    #[export(JVM_SetPrimitiveArrayElement)]
    fn set_primitive(cx: &mut Cx, array: Handle, index: i32, bits: i64, given: u8) -> Throws<()> {
        let (kind, given) = (primitive_element(cx, array)?, primitive_named(cx, given)?);
        let index = checked_index(cx, array, index)?;
        let value = widen(cx, Value::primitive(given, bits as u64), given, kind)?;
        array.set_element_value(cx, index, value);
        Ok(())
    }

    #[native(ARRAY, "newArray")]
    #[export(JVM_NewArray)]
    fn new<'s>(cx: &mut Cx<'s>, element: &'static Class, length: i32) -> Throws<Handle<'s>> {
        let (length, class) = (cx.array_length(length)?, array_class(cx, element, 1)?);
        cx.allocate_array(class, length)
    }

    #[export(JVM_NewMultiArray)]
    fn new_nested<'s>(cx: &mut Cx<'s>, element: &'static Class, lengths: Handle) -> Throws<Handle<'s>> {
        let lengths: Vec<i32> = lengths.elements(cx).to_vec();
        if !(1..=u8::MAX.into()).contains(&lengths.len()) {
            return Err(throw!(cx, IllegalArgumentException));
        }
        lengths.iter().try_for_each(|&length| cx.array_length(length).map(drop))?;
        let class = array_class(cx, element, lengths.len())?;
        cx.new_multi_array(class, &lengths)
    }
);
