//! `jdk.internal.reflect.ConstantPool`, through which the JDK decodes annotations. Its `constantPoolOop` is the class's
//! mirror, which each function receives after the object itself.

use dewar_classfile::{ClassFile, Constant, mutf8, tag};
use dewar_runtime::linking::{members, resolve};
use dewar_runtime::{Class, Cx, Handle, Ref, Thrown, Throws, class, field, strings, throw};

use super::{field_object, method_object};
use crate::classes::texts;

const POOL: &str = "jdk/internal/reflect/ConstantPool";
const MEMBERS: &[u8] = &[tag::FIELD, tag::METHOD, tag::INTERFACE_METHOD];

fn within(cx: &mut Cx, file: ClassFile, index: i32) -> Throws<u16> {
    let index = u16::try_from(index).ok().filter(|index| (1..file.constant_count()).contains(index));
    index.ok_or_else(|| throw!(cx, IllegalArgumentException, "Constant pool index out of bounds"))
}

fn wrong_type(cx: &mut Cx) -> Thrown {
    throw!(cx, IllegalArgumentException, "Wrong type at constant pool index")
}

fn tagged(cx: &mut Cx, class: &Class, index: i32, tags: &[u8]) -> Throws<u16> {
    let index = within(cx, class.file(), index)?;
    if tags.contains(&class.file().tag(index)) { Ok(index) } else { Err(wrong_type(cx)) }
}

/// The content of a constant of one kind.
macro_rules! content {
    ($cx:ident, $class:ident, $index:ident, $kind:ident) => {
        match $class.file().constant(within($cx, $class.file(), $index)?) {
            Constant::$kind(content) => Ok(content),
            _ => Err(wrong_type($cx)),
        }
    };
}

/// The reflection object for a member reference with one of `tags`; null if its class is not loaded and may not be.
fn member<'s>(
    cx: &mut Cx<'s>,
    user: &'static Class,
    index: i32,
    tags: &[u8],
    load: bool,
) -> Throws<Option<Handle<'s>>> {
    let member = user.file().member_ref(tagged(cx, user, index, tags)?);
    let class = match load {
        true => Some(resolve::class(cx, user, member.class_index)?),
        false => resolve::known_class(cx, user, member.class_index),
    };
    let Some(class) = class else { return Ok(None) };
    let object = match member.descriptor {
        [b'(', ..] => members::find_method(class, member.name, member.descriptor).map(|it| method_object(cx, it)),
        _ => members::find_field(class, member.name, member.descriptor).map(|it| field_object(cx, it)),
    };
    let name = mutf8::to_str(member.name);
    object.ok_or_else(|| throw!(cx, RuntimeException, "Unable to look up {name} in {class}"))?.map(Some)
}

natives!(
    #[export(JVM_GetClassConstantPool)]
    fn pool_of<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
        if class.class_file().is_none() {
            return Ok(None);
        }
        let pool_class = class!(cx, POOL)?;
        let pool = cx.new_object(pool_class)?;
        pool.set_ref(cx, field!(POOL, "constantPoolOop": Ref), class.mirror(cx));
        Ok(Some(pool))
    }

    #[export(JVM_ConstantPoolGetSize)]
    fn size(_: &mut Cx, _: Handle, class: &'static Class) -> Throws<i32> {
        Ok(class.file().constant_count().into())
    }

    #[export(JVM_ConstantPoolGetTagAt)]
    fn tag_at(cx: &mut Cx, _: Handle, class: &'static Class, index: i32) -> Throws<u8> {
        Ok(class.file().tag(within(cx, class.file(), index)?))
    }

    #[export(JVM_ConstantPoolGetIntAt)]
    fn int_at(cx: &mut Cx, _: Handle, class: &'static Class, index: i32) -> Throws<i32> {
        content!(cx, class, index, Integer)
    }

    #[export(JVM_ConstantPoolGetLongAt)]
    fn long_at(cx: &mut Cx, _: Handle, class: &'static Class, index: i32) -> Throws<i64> {
        content!(cx, class, index, Long)
    }

    #[export(JVM_ConstantPoolGetFloatAt)]
    fn float_at(cx: &mut Cx, _: Handle, class: &'static Class, index: i32) -> Throws<f32> {
        content!(cx, class, index, Float)
    }

    #[export(JVM_ConstantPoolGetDoubleAt)]
    fn double_at(cx: &mut Cx, _: Handle, class: &'static Class, index: i32) -> Throws<f64> {
        content!(cx, class, index, Double)
    }

    #[export(JVM_ConstantPoolGetStringAt)]
    fn string_at<'s>(cx: &mut Cx<'s>, _: Handle, class: &'static Class, index: i32) -> Throws<Handle<'s>> {
        content!(cx, class, index, String).and_then(|text| strings::intern_mutf8(cx, text))
    }

    #[native(POOL, "getUTF8At0")]
    #[export(JVM_ConstantPoolGetUTF8At)]
    fn text_at<'s>(cx: &mut Cx<'s>, _: Handle, class: &'static Class, index: i32) -> Throws<Handle<'s>> {
        content!(cx, class, index, Utf8).and_then(|text| strings::from_mutf8(cx, text))
    }

    #[export(JVM_ConstantPoolGetClassAt)]
    fn class_at(cx: &mut Cx, _: Handle, class: &'static Class, index: i32) -> Throws<&'static Class> {
        tagged(cx, class, index, &[tag::CLASS]).and_then(|index| resolve::class(cx, class, index))
    }

    #[export(JVM_ConstantPoolGetClassAtIfLoaded)]
    fn loaded_class_at(cx: &mut Cx, _: Handle, class: &'static Class, index: i32) -> Throws<Option<&'static Class>> {
        tagged(cx, class, index, &[tag::CLASS]).map(|index| resolve::known_class(cx, class, index))
    }

    #[export(JVM_ConstantPoolGetFieldAt)]
    fn field_at<'s>(cx: &mut Cx<'s>, _: Handle, class: &'static Class, index: i32) -> Throws<Option<Handle<'s>>> {
        member(cx, class, index, &MEMBERS[..1], true)
    }

    #[export(JVM_ConstantPoolGetFieldAtIfLoaded)]
    fn loaded_field_at<'s>(
        cx: &mut Cx<'s>,
        _: Handle,
        class: &'static Class,
        index: i32,
    ) -> Throws<Option<Handle<'s>>> {
        member(cx, class, index, &MEMBERS[..1], false)
    }

    #[export(JVM_ConstantPoolGetMethodAt)]
    fn method_at<'s>(cx: &mut Cx<'s>, _: Handle, class: &'static Class, index: i32) -> Throws<Option<Handle<'s>>> {
        member(cx, class, index, &MEMBERS[1..], true)
    }

    #[export(JVM_ConstantPoolGetMethodAtIfLoaded)]
    fn loaded_method_at<'s>(
        cx: &mut Cx<'s>,
        _: Handle,
        class: &'static Class,
        index: i32,
    ) -> Throws<Option<Handle<'s>>> {
        member(cx, class, index, &MEMBERS[1..], false)
    }

    #[export(JVM_ConstantPoolGetMemberRefInfoAt)]
    fn member_names_at<'s>(cx: &mut Cx<'s>, _: Handle, class: &'static Class, index: i32) -> Throws<Handle<'s>> {
        let member = class.file().member_ref(tagged(cx, class, index, MEMBERS)?);
        texts(cx, [member.class, member.name, member.descriptor])
    }

    #[export(JVM_ConstantPoolGetClassRefIndexAt)]
    fn class_index_at(cx: &mut Cx, _: Handle, class: &'static Class, index: i32) -> Throws<i32> {
        Ok(class.file().member_ref(tagged(cx, class, index, MEMBERS)?).class_index.into())
    }

    #[export(JVM_ConstantPoolGetNameAndTypeRefIndexAt)]
    fn name_and_type_index_at(cx: &mut Cx, _: Handle, class: &'static Class, index: i32) -> Throws<i32> {
        let index = tagged(cx, class, index, &[MEMBERS, &[tag::INVOKE_DYNAMIC]].concat())?;
        Ok(class.file().operands(index).1.into())
    }

    #[export(JVM_ConstantPoolGetNameAndTypeRefInfoAt)]
    fn name_and_type_at<'s>(cx: &mut Cx<'s>, _: Handle, class: &'static Class, index: i32) -> Throws<Handle<'s>> {
        let (name, descriptor) = class.file().name_and_type(tagged(cx, class, index, &[tag::NAME_AND_TYPE])?);
        texts(cx, [name, descriptor])
    }
);
