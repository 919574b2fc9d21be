//! The classes that the VM makes without a class file: arrays (JVMS 5.3.3) and primitive types.

use std::sync::atomic::Ordering;

use dewar_classfile::{BasicType, access, descriptor};
use dewar_layout::class::{DISPLAY_DEPTH, Shape, ShapeKind, state, traits};
use dewar_layout::object::array_base;
use dewar_layout::{MetaOffset, Ref};

use super::layout::bare_shape;
use super::{mirror, vtable};
use crate::{Class, Cx, Meta, MetaSlice, Package, Throws, class, globals, throw};

const MAX_DIMENSIONS: usize = 255;

pub(super) fn create_primitive(kind: BasicType, package: &'static Package) -> &'static Class {
    let name = package.loader().arena.copy(kind.name().as_bytes());
    let (class, _) = Class::allocate(name, (package, package.loader()), bare_shape(ShapeKind::Instance), None, true, 0);
    class.kind = kind;
    class.flags = access::PUBLIC | access::FINAL | access::ABSTRACT;
    class.header.traits = traits::PRIMITIVE;
    class.header.state.store(state::INITIALISED, Ordering::Relaxed);
    globals().primitives[kind as usize].set_once(class)
}

impl Class {
    /// The class of a primitive type, or of `void`.
    #[inline]
    pub fn primitive(kind: BasicType) -> &'static Class {
        globals().primitives[kind as usize].get().expect("a primitive type")
    }

    /// The class of arrays of this class, if it has been made.
    #[inline]
    pub fn existing_array_class(&self) -> Option<&'static Class> {
        // SAFETY: only `create_array_class` writes the field.
        unsafe { Meta::from_offset(MetaOffset(self.header.array.load(Ordering::Acquire))) }.map(Meta::get)
    }

    /// The class of arrays of this class, which is not `void`.
    #[inline]
    pub fn array_class(&'static self, cx: &mut Cx) -> Throws<&'static Class> {
        self.existing_array_class().map_or_else(|| self.create_array_class(&mut cx.scope()), Ok)
    }

    #[cold]
    fn create_array_class(&'static self, cx: &mut Cx) -> Throws<&'static Class> {
        if descriptor::dimensions(self.name()) >= MAX_DIMENSIONS {
            return Err(throw!(cx, IllegalArgumentException, "Array type with more than {MAX_DIMENSIONS} dimensions"));
        }
        let object = class!("java/lang/Object");
        let interfaces = [class!(cx, "java/lang/Cloneable")?, class!(cx, "java/io/Serializable")?].map(Meta::of);
        let parent = match self.display_parent(cx)? {
            Some(parent) => parent.array_class(cx)?,
            None => object,
        };
        let size = self.kind.primitive_size();
        let element_shift = size.unwrap_or(size_of::<Ref>() as u32).ilog2();
        let kind = if size.is_some() { ShapeKind::PrimitiveArray } else { ShapeKind::ReferenceArray };
        let shape = Shape { size: array_base(element_shift), element_shift: element_shift as u8, ..bare_shape(kind) };
        let arena = &self.owner().arena;
        let name = arena.copy(&[b"[", &self.descriptor()[..]].concat());
        let listed = usize::from(self.header.depth) < DISPLAY_DEPTH;
        let (class, table) =
            Class::allocate(name, (self.package(), self.owner()), shape, Some(parent), listed, object.vtable.len());
        vtable::fill(table, Some(object), &[], None);
        class.vtable = MetaSlice::of(table);
        class.header.superclass = Meta::of(object).offset();
        class.interfaces = arena.copy(&interfaces);
        class.all_interfaces = class.interfaces;
        class.flags = self.flags & access::PUBLIC | access::FINAL | access::ABSTRACT;
        class.header.traits = traits::ARRAY | traits::CLONEABLE;
        class.header.element = Meta::of(self).offset();
        class.header.state.store(state::INITIALISED, Ordering::Relaxed);
        mirror::create(cx, class)?;
        let offset = Meta::of(&*class).offset().0;
        if self.header.array.compare_exchange(0, offset, Ordering::AcqRel, Ordering::Acquire).is_err() {
            class.mirror.free();
        }
        Ok(self.existing_array_class().expect("made by this thread or another"))
    }

    /// The class before this one in its display: the superclass, or for an array the array of its element's.
    fn display_parent(&'static self, cx: &mut Cx) -> Throws<Option<&'static Class>> {
        match self.element().map(|element| element.display_parent(cx)).transpose()?.flatten() {
            Some(parent) => parent.array_class(cx).map(Some),
            None => Ok(self.superclass()),
        }
    }
}
