//! What a `Class` tells of itself.

use dewar_classfile::access;
use dewar_runtime::{Class, Cx, Handle, Ref, Throws, field, strings, vm};

use super::{mirrors, optional_text};
use crate::declare::Static;

const CLASS: &str = "java/lang/Class";

natives!(
    /// `Class.getName`, which the mirror remembers.
    #[native(CLASS, "initClassName")]
    #[export(JVM_InitClassName)]
    pub fn class_name<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Handle<'s>> {
        let (mirror, slot) = (class.mirror(cx), field!(CLASS, "name": Ref));
        if let Some(name) = mirror.get_ref(cx, slot) {
            return Ok(name);
        }
        strings::intern_mutf8(cx, &class.java_name()).inspect(|&name| mirror.set_ref(cx, slot, name))
    }

    #[native(CLASS, "isInstance")]
    fn is_instance(cx: &mut Cx, class: &'static Class, object: Option<Handle>) -> Throws<bool> {
        Ok(object.is_some_and(|object| object.is_instance(cx, class)))
    }

    #[native(CLASS, "isAssignableFrom")]
    fn is_assignable_from(_: &mut Cx, class: &'static Class, other: &'static Class) -> Throws<bool> {
        Ok(other.is_subtype_of(class))
    }

    #[native(CLASS, "getSuperclass")]
    fn superclass(_: &mut Cx, class: &'static Class) -> Throws<Option<&'static Class>> {
        Ok(class.superclass().filter(|_| !class.is_interface()))
    }

    #[export(JVM_GetClassInterfaces)]
    fn interfaces<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Handle<'s>> {
        mirrors(cx, class.interfaces())
    }

    #[native(CLASS, "isInterface")]
    #[export(JVM_IsInterface)]
    fn is_interface(_: &mut Cx, class: &'static Class) -> Throws<bool> {
        Ok(class.is_interface())
    }

    #[native(CLASS, "isArray")]
    #[export(JVM_IsArrayClass)]
    fn is_array(_: &mut Cx, class: &'static Class) -> Throws<bool> {
        Ok(class.is_array())
    }

    #[native(CLASS, "isPrimitive")]
    #[export(JVM_IsPrimitiveClass)]
    fn is_primitive(_: &mut Cx, class: &'static Class) -> Throws<bool> {
        Ok(class.is_primitive())
    }

    #[native(CLASS, "isHidden")]
    #[export(JVM_IsHiddenClass)]
    fn is_hidden(_: &mut Cx, class: &'static Class) -> Throws<bool> {
        Ok(class.is_hidden())
    }

    #[export(JVM_IsRecord)]
    fn is_record(_: &mut Cx, class: &'static Class) -> Throws<bool> {
        Ok(class.is_record())
    }

    #[native(CLASS, "getModifiers")]
    #[export(JVM_GetClassModifiers)]
    fn modifiers(_: &mut Cx, class: &'static Class) -> Throws<i32> {
        Ok(class.modifiers().into())
    }

    /// The flags that access control goes by. An array has none of its own.
    #[native("jdk/internal/reflect/Reflection", "getClassAccessFlags")]
    #[export(JVM_GetClassAccessFlags)]
    fn access_flags(_: &mut Cx, class: &'static Class) -> Throws<i32> {
        Ok(if class.is_array() { 0 } else { (class.flags() & !access::MODULE).into() })
    }

    /// The minor version is in the high half.
    #[export(JVM_GetClassFileVersion)]
    fn file_version(_: &mut Cx, class: &'static Class) -> Throws<i32> {
        let file = class.innermost().class_file();
        let version = file.map(|file| u32::from(file.minor_version()) << 16 | u32::from(file.major_version()));
        Ok(version.unwrap_or(vm().feature + dewar_runtime::classes::define::VERSION_BASE) as i32)
    }

    #[export(JVM_GetClassSignature)]
    fn signature<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
        optional_text(cx, class.class_file().and_then(|file| file.attributes().signature()))
    }

    #[export(JVM_GetClassSigners)]
    fn signers<'s>(cx: &mut Cx<'s>, mirror: Handle) -> Throws<Option<Handle<'s>>> {
        mirror.get_ref(cx, field!(CLASS, "signers": Ref)).map(|signers| cx.clone_object(signers)).transpose()
    }

    #[export(JVM_SetClassSigners)]
    fn set_signers(cx: &mut Cx, class: &'static Class, signers: Option<Handle>) -> Throws<()> {
        if class.class_file().is_some() {
            class.mirror(cx).set_ref(cx, field!(CLASS, "signers": Ref), signers);
        }
        Ok(())
    }

    #[export(JVM_GetProtectionDomain)]
    pub fn protection_domain<'s>(cx: &mut Cx<'s>, class: &'static Class) -> Throws<Option<Handle<'s>>> {
        Ok(class.innermost().mirror(cx).get_ref(cx, field!(CLASS, "protectionDomain": Ref)))
    }

    #[native(CLASS, "desiredAssertionStatus0")]
    #[export(JVM_DesiredAssertionStatus)]
    fn wants_assertions(_: &mut Cx, _: Static, class: &'static Class) -> Throws<bool> {
        let is_system = class.loader().is_boot();
        Ok(class.class_file().is_some() && vm().options.assertions.enabled(&class.to_string(), is_system))
    }
);
