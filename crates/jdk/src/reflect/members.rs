//! `Field`, `Method`, `Constructor`, `Parameter` and `RecordComponent` objects. A member's `slot` is its position in the
//! class file.

use dewar_classfile::{Attributes, RecordComponent, access, descriptor, tag};
use dewar_runtime::classes::{link, load};
use dewar_runtime::{BasicType, Class, Cx, Field, Handle, Method, Ref, Throws, class, field, strings, throw};

use crate::classes::optional_text;

const FIELD: &str = "java/lang/reflect/Field";
const METHOD: &str = "java/lang/reflect/Method";
const CONSTRUCTOR: &str = "java/lang/reflect/Constructor";
const PARAMETER: &str = "java/lang/reflect/Parameter";
const COMPONENT: &str = "java/lang/reflect/RecordComponent";

/// Makes an object of a boot class without its constructor, and sets reference fields, then primitive ones.
macro_rules! build {
    ($cx:ident, $class:ident { $($name:literal: $value:expr),* $(,)? } { $($number:literal: $type:ty = $bits:expr),* }) => {{
        let class = class!($cx, $class)?;
        let object = $cx.new_object(class)?;
        $(let value = $value; object.set_ref($cx, field!($class, $name: Ref), value);)*
        $(object.set($cx, field!($class, $number: $type), $bits.into());)*
        object
    }};
}

/// An attribute's body, which the JDK decodes.
fn raw<'s>(cx: &mut Cx<'s>, body: Option<&[u8]>) -> Throws<Option<Handle<'s>>> {
    body.map(|body| cx.new_array_of(BasicType::Byte, body)).transpose()
}

fn type_in<'s>(cx: &mut Cx<'s>, user: &Class, descriptor: &[u8]) -> Throws<Handle<'s>> {
    Ok(load::load_descriptor(cx, user.loader(), descriptor)?.mirror(cx))
}

/// The `java.lang.reflect.Field` for a field that a class file declares.
pub fn field_object<'s>(cx: &mut Cx<'s>, field: &'static Field) -> Throws<Handle<'s>> {
    let attributes = field.class().file().field(field.index()).attributes();
    Ok(build!(cx, FIELD {
        "clazz": field.class().mirror(cx),
        "name": strings::intern_mutf8(cx, field.name())?,
        "type": type_in(cx, field.class(), field.descriptor())?,
        "signature": optional_text(cx, attributes.clone().signature())?,
        "annotations": raw(cx, attributes.annotations())?,
    } { "slot": i32 = field.index(), "modifiers": i32 = field.flags, "trustedFinal": u8 = field.is_trusted_final() }))
}

/// The `java.lang.reflect.Method` or `Constructor` for a method.
pub fn method_object<'s>(cx: &mut Cx<'s>, method: &'static Method) -> Throws<Handle<'s>> {
    let method = method.original().declared();
    let (holder, attributes) = (method.class(), method.file().attributes());
    let parameters = Vec::from_iter(descriptor::parameters(method.descriptor()));
    let parameters =
        cx.new_array_from(class!("java/lang/Class"), parameters, |cx, name| type_in(cx, holder, name).map(Some))?;
    let exceptions = cx.new_array_from(class!("java/lang/Class"), method.file().exceptions(), |cx, index| {
        Ok(Some(load::load(cx, holder.loader(), holder.file().class_name(index))?.mirror(cx)))
    })?;
    macro_rules! executable {
        ($class:ident { $($more:tt)* }) => {
            build!(cx, $class {
                "clazz": holder.mirror(cx),
                "parameterTypes": parameters,
                "exceptionTypes": exceptions,
                "signature": optional_text(cx, attributes.clone().signature())?,
                "annotations": raw(cx, attributes.clone().annotations())?,
                "parameterAnnotations": raw(cx, attributes.clone().parameter_annotations())?,
                $($more)*
            } { "slot": i32 = method.index(), "modifiers": i32 = method.flags() })
        };
    }
    if method.is_constructor() {
        return Ok(executable!(CONSTRUCTOR {}));
    }
    Ok(executable!(METHOD {
        "name": strings::intern_mutf8(cx, method.name())?,
        "returnType": type_in(cx, holder, descriptor::return_descriptor(method.descriptor()))?,
        "annotationDefault": raw(cx, attributes.clone().annotation_default())?,
    }))
}

/// The class and the slot of a member object.
macro_rules! place {
    ($cx:ident, $object:ident, $class:ident) => {{
        let mirror = $object.get_ref($cx, field!($class, "clazz": Ref)).expect("a member has a class");
        (Class::of_mirror($cx, mirror), $object.get($cx, field!($class, "slot": i32)) as usize)
    }};
}

/// The field that a `java.lang.reflect.Field` stands for.
pub fn field_of(cx: &Cx, object: Handle) -> &'static Field {
    let (class, slot) = place!(cx, object, FIELD);
    &class.fields()[slot]
}

pub(crate) fn is_field_object(cx: &Cx, object: Handle) -> bool {
    object.class(cx).name() == FIELD.as_bytes()
}

fn is_method_object(cx: &Cx, object: Handle) -> bool {
    object.class(cx).name() == METHOD.as_bytes()
}

/// The method that a `java.lang.reflect.Method` or `Constructor` stands for.
pub fn method_of(cx: &Cx, object: Handle) -> &'static Method {
    let (class, slot) =
        if is_method_object(cx, object) { place!(cx, object, METHOD) } else { place!(cx, object, CONSTRUCTOR) };
    &class.methods()[slot]
}

/// The `Class[]` of a `Method`'s or `Constructor`'s parameter types.
pub(super) fn parameter_types<'s>(cx: &Cx<'s>, object: Handle) -> Handle<'s> {
    let slot = match is_method_object(cx, object) {
        true => field!(METHOD, "parameterTypes": Ref),
        false => field!(CONSTRUCTOR, "parameterTypes": Ref),
    };
    object.get_ref(cx, slot).expect("an executable has parameter types")
}

fn component_object<'s>(cx: &mut Cx<'s>, record: &'static Class, component: RecordComponent) -> Throws<Handle<'s>> {
    let RecordComponent { name, descriptor, attributes } = component;
    let accessor = record.declared_method(name, &[b"()", descriptor].concat());
    Ok(build!(cx, COMPONENT {
        "clazz": record.mirror(cx),
        "name": strings::intern_mutf8(cx, name)?,
        "type": type_in(cx, record, descriptor)?,
        "accessor": accessor.map(|accessor| method_object(cx, accessor)).transpose()?,
        "signature": optional_text(cx, attributes.clone().signature())?,
        "annotations": raw(cx, attributes.clone().annotations())?,
        "typeAnnotations": raw(cx, attributes.type_annotations())?,
    } {}))
}

fn is_listed(class: &Class, flags: u16, public_only: bool) -> bool {
    (!public_only || flags & access::PUBLIC != 0) && !(class.is_expanded() && flags & access::STATIC != 0)
}

fn declared_executables<'s>(
    cx: &mut Cx<'s>,
    class: &'static Class,
    element: &'static Class,
    public_only: bool,
    is_chosen: impl Fn(&Method) -> bool,
) -> Throws<Handle<'s>> {
    link::link(cx, class)?;
    let chosen = class.methods().iter().filter(|it| is_listed(class, it.flags(), public_only) && is_chosen(it));
    cx.new_array_from(element, Vec::from_iter(chosen), |cx, method| method_object(cx, method).map(Some))
}

fn class_attributes(class: &'static Class) -> Option<Attributes<'static>> {
    class.class_file().map(|file| file.attributes())
}

natives!(
    #[export(JVM_GetClassDeclaredFields)]
    fn declared_fields<'s>(cx: &mut Cx<'s>, class: &'static Class, public_only: bool) -> Throws<Handle<'s>> {
        link::link(cx, class)?;
        let chosen = Vec::from_iter(class.fields().iter().filter(|field| is_listed(class, field.flags, public_only)));
        let element = class!(cx, FIELD)?;
        cx.new_array_from(element, chosen, |cx, field| field_object(cx, field).map(Some))
    }

    #[export(JVM_GetClassDeclaredMethods)]
    fn declared_methods<'s>(cx: &mut Cx<'s>, class: &'static Class, public_only: bool) -> Throws<Handle<'s>> {
        let element = class!(cx, METHOD)?;
        declared_executables(cx, class, element, public_only, |method| !method.name().starts_with(b"<"))
    }

    #[export(JVM_GetClassDeclaredConstructors)]
    fn declared_constructors<'s>(cx: &mut Cx<'s>, class: &'static Class, public_only: bool) -> Throws<Handle<'s>> {
        let element = class!(cx, CONSTRUCTOR)?;
        declared_executables(cx, class, element, public_only, Method::is_constructor)
    }

    #[export(JVM_GetRecordComponents)]
    fn record_components<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
        let Some(components) = class.class_file().and_then(|file| file.record_components()) else { return Ok(None) };
        let element = class!(cx, COMPONENT)?;
        cx.new_array_from(element, components, |cx, it| component_object(cx, class, it).map(Some)).map(Some)
    }

    #[export(JVM_GetMethodParameters)]
    fn method_parameters<'s>(cx: &mut Cx<'s>, executable: Handle) -> Throws<Option<Handle<'s>>> {
        let method = method_of(cx, executable);
        let (file, Some(rows)) = (method.class().file(), method.file().parameters()) else { return Ok(None) };
        let element = class!(cx, PARAMETER)?;
        let parameters = cx.new_array_from(element, rows.enumerate(), |cx, (index, row)| {
            if row.name != 0 && file.tag(row.name) != tag::UTF8 {
                return Err(throw!(cx, IllegalArgumentException, "Wrong type at constant pool index"));
            }
            Ok(Some(build!(cx, PARAMETER {
                "name": optional_text(cx, (row.name != 0).then(|| file.utf8(row.name)))?,
                "executable": executable,
            } { "modifiers": i32 = row.flags, "index": i32 = index as u8 })))
        });
        parameters.map(Some)
    }

    #[export(JVM_GetClassAnnotations)]
    fn class_annotations<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
        raw(cx, class_attributes(class).and_then(Attributes::annotations))
    }

    #[export(JVM_GetClassTypeAnnotations)]
    fn class_type_annotations<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
        raw(cx, class_attributes(class).and_then(Attributes::type_annotations))
    }

    #[export(JVM_GetFieldTypeAnnotations)]
    fn field_type_annotations<'s>(cx: &mut Cx<'s>, field: Handle) -> Throws<Option<Handle<'s>>> {
        let body = field_of(cx, field).file().and_then(|file| file.attributes().type_annotations());
        raw(cx, body)
    }

    #[export(JVM_GetMethodTypeAnnotations)]
    fn method_type_annotations<'s>(cx: &mut Cx<'s>, method: Handle) -> Throws<Option<Handle<'s>>> {
        let body = method_of(cx, method).file().attributes().type_annotations();
        raw(cx, body)
    }
);
