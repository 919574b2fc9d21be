//! The `-ea` and `-da` options, for a class loader that is about to add to them.

use dewar_classfile::mutf8;
use dewar_runtime::{BasicType, Cx, Handle, Ref, Throws, class, field, vm};

use super::texts;
use crate::declare::Static;

const DIRECTIVES: &str = "java/lang/AssertionStatusDirectives";

natives!(
    #[export(JVM_AssertionStatusDirectives)]
    fn directives<'s>(cx: &mut Cx<'s>, _: Static) -> Throws<Handle<'s>> {
        let class = class!(cx, DIRECTIVES)?;
        let (object, options) = (cx.new_object(class)?, &vm().options.assertions);
        let lists = [
            (&options.classes, field!(DIRECTIVES, "classes": Ref), field!(DIRECTIVES, "classEnabled": Ref)),
            (&options.packages, field!(DIRECTIVES, "packages": Ref), field!(DIRECTIVES, "packageEnabled": Ref)),
        ];
        for (list, names_slot, enabled_slot) in lists {
            let names = texts(cx, list.iter().map(|(name, _)| mutf8::from_str(name)))?;
            let enabled = Vec::from_iter(list.iter().map(|&(_, enabled)| u8::from(enabled)));
            let enabled = cx.new_array_of(BasicType::Boolean, &enabled)?;
            object.set_ref(cx, names_slot, names);
            object.set_ref(cx, enabled_slot, enabled);
        }
        object.set(cx, field!(DIRECTIVES, "deflt": u8), options.user.into());
        Ok(object)
    }
);
