//! The class, its fields and its methods (JVMS 4.1, 4.5, 4.6).

use super::attributes::Owner;
use super::names::Syntax;
use super::{Checked, Checker, duplicate};
use crate::access::*;
use crate::index::header;
use crate::{Field, Method, mutf8, tag};

const OBJECT: &[u8] = b"java/lang/Object";
const VISIBILITY: u16 = PUBLIC | PRIVATE | PROTECTED;

impl<'a> Checker<'a> {
    pub(super) fn declarations(&mut self) -> Checked {
        let class = self.class;
        self.class_flags(class.flags())?;
        self.non_array(class.this_class(), "this class")?;
        if class.super_class() != 0 || class.name() != OBJECT {
            self.non_array(class.super_class(), "superclass")?;
        }
        let extends_object = class.super_name() == Some(OBJECT);
        self.require(extends_object || !class.is_interface(), "Interfaces must have java.lang.Object as superclass")?;
        class.interface_indices().try_for_each(|index| self.non_array(index, "interface"))?;
        if class.interfaces().len() > 1
            && let Some(name) = duplicate(&mut Vec::from_iter(class.interfaces()))
        {
            return self.fail(format_args!("Duplicate interface name \"{}\"", mutf8::to_str(name)));
        }
        class.fields().try_for_each(|field| self.field(field))?;
        class.methods().try_for_each(|method| self.method(method))?;
        for (section, noun) in [(header::FIELDS, "field"), (header::METHODS, "method")] {
            if let Some((name, descriptor)) = class.members(section).duplicate() {
                let (name, descriptor) = (mutf8::to_str(name), mutf8::to_str(descriptor));
                return self.fail(format_args!("Duplicate {noun} name \"{name}\" with signature \"{descriptor}\""));
            }
        }
        self.attributes(class.attributes(), Owner::Class)
    }

    fn non_array(&self, index: u16, purpose: &str) -> Checked {
        let is_class = self.class.tag(index) == tag::CLASS && !self.class.class_name(index).starts_with(b"[");
        if is_class { Ok(()) } else { self.bad_index(index, purpose) }
    }

    /// `flags`, if they meant anything in this class's version.
    fn since_java_5(&self, flags: u16) -> u16 {
        if self.major >= 49 { flags } else { 0 }
    }

    pub(super) fn class_flags(&self, flags: u16) -> Checked {
        let is_legal = if flags & INTERFACE != 0 {
            flags & (ABSTRACT | FINAL | MODULE | self.since_java_5(SUPER | ENUM)) == ABSTRACT
        } else {
            flags & (ABSTRACT | FINAL) != ABSTRACT | FINAL && flags & (MODULE | self.since_java_5(ANNOTATION)) == 0
        };
        if is_legal { Ok(()) } else { self.fail(format_args!("Illegal class modifiers {flags:#X}")) }
    }

    fn field(&mut self, field: Field<'a>) -> Checked {
        self.text(field.name_index(), Syntax::FieldName)?;
        self.text(field.descriptor_index(), Syntax::FieldDescriptor)?;
        let flags = field.flags();
        let is_legal = if self.class.is_interface() {
            let significant = VISIBILITY | STATIC | FINAL | VOLATILE | TRANSIENT | self.since_java_5(ENUM);
            flags & significant == PUBLIC | STATIC | FINAL
        } else {
            (flags & VISIBILITY).count_ones() <= 1 && flags & (FINAL | VOLATILE) != FINAL | VOLATILE
        };
        if !is_legal {
            return self.fail(format_args!("Illegal field modifiers {flags:#X}"));
        }
        self.attributes(field.attributes(), Owner::Field(field))
    }

    fn method(&mut self, method: Method<'a>) -> Checked {
        self.text(method.name_index(), Syntax::MethodName)?;
        self.text(method.descriptor_index(), Syntax::MethodDescriptor)?;
        let (name, flags) = (method.name(), method.flags());
        self.initializer_descriptor(name, method.descriptor())?;
        if !self.are_method_flags_legal(name, flags) {
            return self.fail(format_args!("Method {} has illegal modifiers {flags:#X}", mutf8::to_str(name)));
        }
        self.require(method.argument_slots() <= 255, "Too many arguments in method signature")?;
        if flags & (NATIVE | ABSTRACT) != 0 {
            self.require(method.code().is_none(), "Code attribute in native or abstract methods")?;
        } else {
            self.require(method.code().is_some(), "Absent Code attribute in method that is not native or abstract")?;
        }
        self.attributes(method.attributes(), Owner::Method(method))
    }

    fn are_method_flags_legal(&self, name: &[u8], flags: u16) -> bool {
        let lacks = |forbidden: u16| flags & forbidden == 0;
        let strict = if self.major < 61 { STRICT } else { 0 };
        let may_be_abstract = lacks(FINAL | NATIVE | PRIVATE | STATIC | self.since_java_5(SYNCHRONIZED | strict));
        let is_consistent = lacks(ABSTRACT) || may_be_abstract;
        let has_one_visibility = (flags & VISIBILITY).count_ones() <= 1;
        match (name, self.class.is_interface()) {
            (b"<clinit>", _) => !lacks(STATIC),
            (b"<init>", true) => false,
            (b"<init>", false) => {
                has_one_visibility
                    && lacks(STATIC | FINAL | SYNCHRONIZED | NATIVE | ABSTRACT | self.since_java_5(BRIDGE))
            }
            (_, false) => has_one_visibility && is_consistent,
            (_, true) if self.major >= 52 => {
                matches!(flags & VISIBILITY, PUBLIC | PRIVATE) && lacks(NATIVE | FINAL | SYNCHRONIZED) && is_consistent
            }
            (_, true) => {
                let later = self.since_java_5(VISIBILITY | SYNCHRONIZED | STRICT);
                flags & (PUBLIC | ABSTRACT | STATIC | FINAL | NATIVE | later) == PUBLIC | ABSTRACT
            }
        }
    }
}
