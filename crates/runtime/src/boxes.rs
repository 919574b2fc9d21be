//! Primitives in objects: `Integer` and its kin, and fields of any type.

use dewar_classfile::BasicType;

use crate::classes::load;
use crate::known::KnownClass;
use crate::{Class, Cx, Handle, Slot, Throws, Value};

/// In the order of [`BasicType::PRIMITIVES`].
static BOXES: [KnownClass; 8] = [
    KnownClass::new("java/lang/Boolean"),
    KnownClass::new("java/lang/Character"),
    KnownClass::new("java/lang/Float"),
    KnownClass::new("java/lang/Double"),
    KnownClass::new("java/lang/Byte"),
    KnownClass::new("java/lang/Short"),
    KnownClass::new("java/lang/Integer"),
    KnownClass::new("java/lang/Long"),
];

/// A box has one field.
const VALUE_OFFSET: u32 = dewar_layout::object::HEADER_SIZE;

/// The class that boxes a primitive type other than `void`.
pub fn box_class(cx: &mut Cx, kind: BasicType) -> Throws<&'static Class> {
    BOXES[BasicType::PRIMITIVES.iter().position(|&primitive| primitive == kind).expect("a primitive type")].load(cx)
}

/// The primitive type that a class boxes.
pub fn box_kind(class: &'static Class) -> Option<BasicType> {
    let is_it = |known: &KnownClass| known.name().as_bytes() == class.name();
    Some(BasicType::PRIMITIVES[BOXES.iter().position(is_it)?])
}

/// A new box of the type `kind` around a primitive. A reference is its own box, and that of `void` is null.
pub fn boxed<'s>(cx: &mut Cx<'s>, kind: BasicType, value: Value<'s>) -> Throws<Option<Handle<'s>>> {
    if kind.primitive_size().is_none() {
        return Ok(if let Value::Ref(object) = value { object } else { None });
    }
    let class = box_class(cx, kind)?;
    let object = cx.new_object(class)?;
    object.set_value(cx, VALUE_OFFSET, kind, value);
    Ok(Some(object))
}

/// The box that `valueOf` of this class shares among all who ask for this number, if there is one.
pub fn cached<'s>(cx: &Cx<'s>, class: &'static Class, bits: u64) -> Option<Handle<'s>> {
    let (simple_name, kind) = (class.name().strip_prefix(b"java/lang/")?, box_kind(class)?);
    let holder = load::find_loaded(class.loader(), &[class.name(), b"$", simple_name, b"Cache"].concat())?;
    let cache = holder.field_named(b"cache")?.get(cx, holder.mirror(cx)).object()?;
    let index = match kind {
        BasicType::Char => i64::from(bits as u16),
        BasicType::Long => (bits as i64).wrapping_add(128),
        _ => i64::from(bits as i32) + 128,
    };
    cache.element(cx, usize::try_from(index).ok().filter(|&index| index < cache.length(cx))?)
}

/// The type and the content of a box; `None` for any other object.
pub fn unboxed<'s>(cx: &Cx<'s>, object: Handle) -> Option<(BasicType, Value<'s>)> {
    let kind = box_kind(object.class(cx))?;
    Some((kind, object.get_value(cx, VALUE_OFFSET, kind)))
}

impl Handle<'_> {
    /// Reads the field or element of type `kind` that lies at `offset`.
    pub fn get_value<'s>(self, cx: &Cx<'s>, offset: u32, kind: BasicType) -> Value<'s> {
        let bits = match kind.primitive_size() {
            None => return Value::Ref(self.get_ref(cx, Slot::at(offset))),
            Some(1) => self.get(cx, Slot::<u8>::at(offset)).into(),
            Some(2) => self.get(cx, Slot::<u16>::at(offset)).into(),
            Some(4) => self.get(cx, Slot::<u32>::at(offset)).into(),
            Some(_) => self.get(cx, Slot::<u64>::at(offset)),
        };
        Value::primitive(kind, bits)
    }

    /// An element of an array of any type. Panics if `index` is out of bounds.
    pub fn element_value<'s>(self, cx: &Cx<'s>, index: usize) -> Value<'s> {
        let kind = self.class(cx).element().expect("an array").kind();
        let bits = match kind.primitive_size() {
            None => return Value::Ref(self.element(cx, index)),
            Some(1) => self.elements::<u8>(cx)[index].into(),
            Some(2) => self.elements::<u16>(cx)[index].into(),
            Some(4) => self.elements::<u32>(cx)[index].into(),
            Some(_) => self.elements::<u64>(cx)[index],
        };
        Value::primitive(kind, bits)
    }

    /// Stores a value of the array's element type. Panics if `index` is out of bounds.
    pub fn set_element_value(self, cx: &mut Cx, index: usize, value: Value) {
        let bits = value.bits(cx);
        match self.class(cx).element().expect("an array").kind().primitive_size() {
            None => self.set_element(cx, index, value.object()),
            Some(1) => self.elements_mut(cx)[index] = bits as u8,
            Some(2) => self.elements_mut(cx)[index] = bits as u16,
            Some(4) => self.elements_mut(cx)[index] = bits as u32,
            Some(_) => self.elements_mut(cx)[index] = bits,
        }
    }

    /// Writes the field or element of type `kind` that lies at `offset`.
    pub fn set_value(self, cx: &Cx, offset: u32, kind: BasicType, value: Value) {
        let bits = value.bits(cx);
        match kind.primitive_size() {
            None => self.set_ref(cx, Slot::at(offset), value.object()),
            Some(1) => self.set(cx, Slot::at(offset), bits as u8 & if kind == BasicType::Boolean { 1 } else { !0 }),
            Some(2) => self.set(cx, Slot::at(offset), bits as u16),
            Some(4) => self.set(cx, Slot::at(offset), bits as u32),
            Some(_) => self.set(cx, Slot::at(offset), bits),
        }
    }
}
