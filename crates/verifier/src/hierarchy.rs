//! Questions about the class hierarchy: assignability, common superclasses and protected access.

use std::iter::successors;

use dewar_classfile::{access, member_hash};

use crate::replay::Question;
use crate::types::Type;
use crate::verifier::{Checked, Verifier};
use crate::{Environment, Error};

impl<E: Environment> Verifier<'_, E> {
    /// Loads a class, or an array's innermost class. A hidden class can be found by no loader, not even by its own.
    fn load(&mut self, class: Type) -> Checked<E::Class> {
        let name = self.names.name(class);
        if name == self.names.name(self.this) {
            return Ok(self.env.this_class());
        }
        self.env.load(name).or_else(|error| self.stop(Error::Load(error)))
    }

    /// A class and its superclasses.
    fn ancestry(&self, class: E::Class) -> impl Iterator<Item = E::Class> {
        successors(Some(class), |&class| self.env.superclass(class))
    }

    fn is_subclass(&self, class: E::Class, ancestor: E::Class) -> bool {
        self.ancestry(class).any(|class| class == ancestor)
    }

    fn is_object(&self, class: Type) -> bool {
        self.names.same(class, Type::OBJECT)
    }

    /// Whether a superclass of this class has the name of `class`.
    pub fn names_superclass(&self, class: Type) -> bool {
        let name = self.names.name(class);
        class.dimensions() == 0
            && self.ancestry(self.env.this_class()).skip(1).any(|it| self.env.class_file(it).name() == name)
    }

    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Checked<bool> {
        if from == to || to == Type::Top { Ok(true) } else { self.is_subtype(from, to) }
    }

    fn is_subtype(&mut self, from: Type, to: Type) -> Checked<bool> {
        if from == Type::Null {
            return Ok(to.is_initialized());
        }
        if !from.is_initialized() || !matches!(to, Type::Class { .. }) {
            return Ok(false);
        }
        let Some(left) = from.reference_dimensions().checked_sub(to.dimensions()) else { return Ok(false) };
        let from_is_array = left > 0 || matches!(from, Type::Primitives { .. });
        if self.is_object(to.with_dimensions(0)) || self.names.same(from, to) {
            return Ok(true);
        }
        self.note(Question { member: Question::ASSIGNABLE, from, to });
        let target = self.load(to)?;
        if from_is_array {
            return Ok(matches!(self.names.name(to), b"java/lang/Cloneable" | b"java/io/Serializable"));
        }
        // Interface types are checked when their methods are called.
        if self.env.class_file(target).is_interface() {
            return Ok(true);
        }
        let source = self.load(from)?;
        Ok(self.is_subclass(source, target))
    }

    #[inline]
    pub fn expect(&mut self, found: Type, wanted: Type, problem: &str) -> Checked {
        if self.is_assignable(found, wanted)? { Ok(()) } else { self.unexpected(found, wanted, problem) }
    }

    #[cold]
    fn unexpected(&mut self, found: Type, wanted: Type, problem: &str) -> Checked {
        self.mismatch(problem, found, &self.names.show(wanted))
    }

    /// The most specific type that both are assignable to (JVMS 4.10.2.2). It is `old` itself if that will do.
    pub fn join(&mut self, old: Type, new: Type) -> Checked<Type> {
        if self.names.same(old, new) {
            return Ok(old);
        }
        if !old.is_initialized() || !new.is_initialized() {
            return Ok(Type::Top);
        }
        let joined = match (old, new) {
            (_, Type::Null) => old,
            (Type::Null, _) => new,
            (Type::Class { dimensions, .. }, Type::Class { .. }) if dimensions == new.dimensions() => {
                self.common_superclass(old.with_dimensions(0), new.with_dimensions(0))?.with_dimensions(dimensions)
            }
            _ => Type::OBJECT.with_dimensions(old.reference_dimensions().min(new.reference_dimensions())),
        };
        Ok(if self.names.same(old, joined) { old } else { joined })
    }

    fn common_superclass(&mut self, old: Type, new: Type) -> Checked<Type> {
        if self.is_object(old) || self.is_object(new) {
            return Ok(Type::OBJECT);
        }
        let first = self.load(old)?;
        if self.env.class_file(first).is_interface() {
            return Ok(Type::OBJECT);
        }
        let second = self.load(new)?;
        let common = self.ancestry(first).find(|&ancestor| self.is_subclass(second, ancestor));
        Ok(match common {
            Some(common) if common == first => old,
            Some(common) if common == second => new,
            Some(common) => self.names.learn(self.env.class_file(common).name()),
            None => Type::OBJECT,
        })
    }

    /// A protected member of a superclass in another package may be used only on this class's own instances
    /// (JVMS 4.10.1.8). `member` is the index of a reference into `holder`.
    pub fn check_protected(&mut self, member: u16, holder: Type, receiver: Type) -> Checked {
        if receiver == Type::Null
            || self.names.same(receiver, self.this)
            || self.may_access(member, holder, receiver)?
        {
            return Ok(());
        }
        self.unexpected(receiver, self.this, "Bad access to protected data")
    }

    pub fn may_access(&mut self, member: u16, holder: Type, receiver: Type) -> Checked<bool> {
        if !self.names_superclass(holder) {
            self.note(Question { member: Question::NO_SUPERCLASS, from: holder, to: holder });
            return Ok(true);
        }
        self.note(Question { member, from: receiver, to: holder });
        let (name, descriptor) = (self.class.name_of(member), self.class.descriptor_of(member));
        // An array's `clone` is public.
        if receiver.dimensions() > 0 && name == b"clone" && self.is_object(holder) {
            return Ok(true);
        }
        let (class, hash) = (self.load(holder)?, member_hash(name, descriptor));
        let declaration = self.ancestry(class).find_map(|class| {
            let file = self.env.class_file(class);
            let flags = match descriptor {
                [b'(', ..] => file.find_method(name, descriptor, hash)?.flags(),
                _ => file.find_field(name, descriptor, hash)?.flags(),
            };
            Some((class, flags))
        });
        if declaration.is_none_or(|(class, flags)| flags & access::PROTECTED == 0 || self.env.is_in_same_package(class))
        {
            return Ok(true);
        }
        // Anything is assignable to an interface, but that gives an interface no right to `Object.clone`.
        let noted = self.questions.take();
        let is_own = !self.is_object(receiver) && self.is_assignable(receiver, self.this)?;
        self.questions = noted;
        Ok(is_own)
    }
}
