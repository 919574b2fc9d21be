//! The constant pool (JVMS 4.4), and the bootstrap methods that it refers to (JVMS 4.7.23).

use super::names::Syntax;
use super::{Checked, Checker};
use crate::{Constant, mutf8, reference_kind as kinds, tag};

impl Checker<'_> {
    pub(super) fn constants(&mut self) -> Checked {
        (1..self.class.constant_count()).try_for_each(|index| self.constant(index))?;
        for method in (0..self.class.bootstrap_count()).filter_map(|number| self.class.bootstrap_method(number)) {
            self.expect(method.handle, tag::METHOD_HANDLE, "bootstrap method")?;
            for argument in method.arguments {
                if !matches!(self.class.tag(argument), tag::INTEGER..=tag::STRING | tag::METHOD_HANDLE..=tag::DYNAMIC) {
                    return self.bad_index(argument, "bootstrap argument");
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn constant(&mut self, index: u16) -> Checked {
        let kind = self.class.tag(index);
        if kind == tag::UTF8 {
            let is_valid = mutf8::is_valid(self.class.utf8(index), self.major <= 47);
            return self.require(is_valid, "Illegal UTF8 string in constant pool");
        }
        let (first, second) = self.class.operands(index);
        match kind {
            tag::MODULE | tag::PACKAGE => self.fail(format_args!("Unknown constant tag {kind}")),
            tag::METHOD_HANDLE.. if self.major < if kind == tag::DYNAMIC { 55 } else { 51 } => {
                self.fail(format_args!("Class file version does not support constant tag {kind}"))
            }
            tag::CLASS => self.text(first, Syntax::ClassName),
            tag::STRING => self.expect(first, tag::UTF8, "string"),
            tag::METHOD_TYPE => self.text(first, Syntax::MethodDescriptor),
            tag::METHOD_HANDLE => self.method_handle(index),
            tag::NAME_AND_TYPE if self.class.utf8(second).starts_with(b"(") => {
                self.text(first, Syntax::MethodName)?;
                self.text(second, Syntax::MethodDescriptor)
            }
            tag::NAME_AND_TYPE => {
                self.text(first, Syntax::FieldName)?;
                self.text(second, Syntax::FieldDescriptor)
            }
            tag::FIELD..=tag::INTERFACE_METHOD => {
                self.expect(first, tag::CLASS, "a member's class")?;
                self.name_and_type(second, kind)
            }
            tag::DYNAMIC | tag::INVOKE_DYNAMIC => {
                self.require(first < self.class.bootstrap_count(), "Missing bootstrap method")?;
                self.name_and_type(second, kind)
            }
            _ => Ok(()),
        }
    }

    /// Checks that a `NameAndType` suits the kind of constant that uses it. Its own syntax is checked in its turn.
    fn name_and_type(&mut self, index: u16, user: u8) -> Checked {
        self.expect(index, tag::NAME_AND_TYPE, "name and type")?;
        let is_field = matches!(user, tag::FIELD | tag::DYNAMIC);
        let (name, descriptor) = self.class.operands(index);
        self.text(descriptor, if is_field { Syntax::FieldDescriptor } else { Syntax::MethodDescriptor })?;
        let name = self.class.utf8(name);
        if is_field || !name.starts_with(b"<") {
            return Ok(());
        }
        self.require(user != tag::METHOD || name == b"<init>", "Bad method name in a method reference")?;
        self.initializer_descriptor(name, self.class.utf8(descriptor))
    }

    fn method_handle(&self, index: u16) -> Checked {
        let Constant::MethodHandle { kind, reference } = self.class.constant(index) else { return Ok(()) };
        let fits = match (kind, self.class.tag(reference)) {
            (kinds::GET_FIELD..=kinds::PUT_STATIC, tag::FIELD) => return Ok(()),
            (kinds::INVOKE_VIRTUAL..=kinds::NEW_INVOKE_SPECIAL, tag::METHOD) => true,
            (kinds::INVOKE_STATIC | kinds::INVOKE_SPECIAL, tag::INTERFACE_METHOD) => self.major >= 52,
            (kinds::INVOKE_INTERFACE, tag::INTERFACE_METHOD) => true,
            _ => false,
        };
        let name = self.class.name_of(reference);
        if fits && if kind == kinds::NEW_INVOKE_SPECIAL { name == b"<init>" } else { !name.starts_with(b"<") } {
            return Ok(());
        }
        self.fail(format_args!("Bad method handle at constant pool index {index}"))
    }
}
