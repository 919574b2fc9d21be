//! Mirrors: the `java.lang.Class` objects, which also hold their classes' static fields.

use dewar_classfile::BasicType;
use dewar_layout::object::mirror;
use dewar_layout::{MetaOffset, Ref};

use super::layout::bare_mirror_size;
use super::{arrays, load};
use crate::{Class, Cx, Handle, Meta, Module, Slot, Throws, field, globals, vm};

impl Class {
    /// The `java.lang.Class` object.
    #[inline]
    pub fn mirror<'s>(&self, _: &Cx<'s>) -> Handle<'s> {
        // SAFETY: the root cell keeps the mirror for as long as the class exists.
        unsafe { Handle::of_slot(self.mirror.slot()) }.expect("a class has a mirror")
    }

    /// The class that a `java.lang.Class` object stands for.
    #[inline]
    pub fn of_mirror(cx: &Cx, mirror: Handle) -> &'static Class {
        assert!(globals().class_class.get() == Some(mirror.class(cx)), "not a java.lang.Class");
        // SAFETY: `create` puts the class there, and no other code makes mirrors.
        unsafe { Meta::<Class>::from_offset(MetaOffset(mirror.get(cx, Slot::at(mirror::CLASS_OFFSET)))) }
            .expect("a class")
            .get()
    }
}

/// Makes the mirror of `class`, unless `java.lang.Class` is still to be loaded.
pub(super) fn create<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
    let Some(class_class) = globals().class_class.get() else { return Ok(None) };
    let size = class.mirror_size.max(bare_mirror_size());
    let object = cx.allocate_bytes(class_class, size as usize)?;
    object.set(cx, Slot::at(mirror::CLASS_OFFSET), Meta::of(class).offset().0);
    object.set(cx, Slot::at(mirror::SIZE_OFFSET), size);
    object.set(cx, Slot::at(mirror::STATIC_REFS_OFFSET), class.static_refs);
    object.set_ref(cx, field!("java/lang/Class", "classLoader": Ref), class.loader().object(cx));
    object.set_ref(cx, field!("java/lang/Class", "module": Ref), class.module().object(cx));
    object.set_ref(cx, field!("java/lang/Class", "componentType": Ref), class.element().map(|e| e.mirror(cx)));
    if vm().feature >= 25 {
        object.set(cx, field!("java/lang/Class", "modifiers": u16), class.modifiers());
        object.set(cx, field!("java/lang/Class", "primitive": u8), class.is_primitive().into());
    }
    class.mirror.set(cx, Some(object));
    Ok(Some(object))
}

/// Loads `Object` and `Class`, and gives the classes so far, and the primitive types, their mirrors.
pub fn load_first_classes(cx: &mut Cx) -> Throws<()> {
    let boot = globals().boot_loader();
    let class_class = load::load(cx, boot, b"java/lang/Class")?;
    globals().class_class.set(Some(class_class));
    for class in boot.classes() {
        create(cx, class)?;
    }
    for kind in BasicType::PRIMITIVES.into_iter().chain([BasicType::Void]) {
        create(cx, arrays::create_primitive(kind, class_class.package()))?;
    }
    load::load(cx, boot, b"java/lang/String").map(drop)
}

/// Classes load before the JDK has made the objects for the boot loader's first modules.
pub(super) fn set_module_of_early_classes(cx: &Cx, module: &Module, object: Handle) {
    let primitives = globals().primitives.iter().filter_map(|class| class.get());
    for class in module.loader().classes().chain(primitives).filter(|class| class.module() == module) {
        for class in std::iter::successors(Some(class), |class| class.existing_array_class()) {
            class.mirror(cx).set_ref(cx, field!("java/lang/Class", "module": Ref), object);
        }
    }
}
