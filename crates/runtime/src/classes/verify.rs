//! Runs the verifier on a class that is being linked.

use dewar_classfile::ClassFile;
use dewar_verifier::{Environment, Error};

use super::load;
use crate::{Class, Cx, Thrown, Throws, throw};

struct Surroundings<'c, 's> {
    cx: &'c mut Cx<'s>,
    class: &'static Class,
}

impl Environment for Surroundings<'_, '_> {
    type Class = &'static Class;
    type Error = Thrown;

    fn this_class(&self) -> Self::Class {
        self.class
    }

    fn load(&mut self, name: &[u8]) -> Throws<Self::Class> {
        load::load(self.cx, self.class.loader(), name)
    }

    fn superclass(&self, class: Self::Class) -> Option<Self::Class> {
        class.superclass()
    }

    fn class_file(&self, class: Self::Class) -> ClassFile<'_> {
        class.file()
    }

    fn is_in_same_package(&self, class: Self::Class) -> bool {
        class.package() == self.class.package()
    }
}

pub(super) fn verify(cx: &mut Cx, class: &'static Class) -> Throws<()> {
    // The VM writes no stack maps.
    let verify = if class.is_expanded() { dewar_verifier::infer } else { dewar_verifier::verify };
    verify(class.file(), &mut Surroundings { cx, class }).map_err(|error| match error {
        Error::Verify(message) => throw!(cx, VerifyError, "{message}"),
        Error::ClassFormat(message) => throw!(cx, ClassFormatError, "{message}"),
        Error::Load(thrown) => thrown,
    })
}
