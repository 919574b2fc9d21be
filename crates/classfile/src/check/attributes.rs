//! Attributes (JVMS 4.7). One that is unknown, out of place or newer than the class file is ignored.

use super::names::Syntax;
use super::{Checked, Checker, duplicate};
use crate::bytes::{rest_at, u8_at, u16_at, u32_at};
use crate::{Attribute, Attributes, BasicType, Code, Field, Indices, Method, access, mutf8, tag};

/// What an attribute table belongs to.
#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    Class,
    Field(Field<'a>),
    Method(Method<'a>),
    Code(Code<'a>),
    RecordComponent,
}

/// What an attribute must hold.
#[derive(Clone, Copy)]
enum Shape<'a> {
    /// Whoever reads it checks it.
    Opaque,
    Empty,
    /// The index of a constant with this tag.
    Constant(u8),
    Classes,
    Code(Method<'a>),
    Lines(Code<'a>),
    Variables(Code<'a>),
    VariableTypes(Code<'a>),
    Parameters,
    InnerClasses,
    EnclosingMethod,
    Record,
}

/// The version that introduced an attribute, its shape, and a bit that its owner may have only once, or 0.
fn rule<'a>(name: &[u8], owner: Owner<'a>) -> Option<(u16, Shape<'a>, u32)> {
    let once = |number: u32| 1 << number;
    Some(match (owner, name) {
        (Owner::Code(code), b"LineNumberTable") => (45, Shape::Lines(code), 0),
        (Owner::Code(code), b"LocalVariableTable") => (45, Shape::Variables(code), 0),
        (Owner::Code(code), b"LocalVariableTypeTable") => (49, Shape::VariableTypes(code), 0),
        (Owner::Code(_), b"StackMapTable") => (50, Shape::Opaque, once(0)),
        (Owner::Code(_), _) => return None,
        (Owner::Method(method), b"Code") => (45, Shape::Code(method), once(0)),
        (Owner::Method(_), b"Exceptions") => (45, Shape::Classes, once(5)),
        (Owner::Method(_), b"MethodParameters") => (45, Shape::Parameters, once(1)),
        (Owner::Method(_), b"RuntimeVisibleParameterAnnotations") => (49, Shape::Opaque, once(2)),
        (Owner::Method(_), b"RuntimeInvisibleParameterAnnotations") => (49, Shape::Opaque, once(3)),
        (Owner::Method(_), b"AnnotationDefault") => (49, Shape::Opaque, once(4)),
        (Owner::Field(field), b"ConstantValue") if field.is_static() => {
            (45, Shape::Constant(initial_value_tag(field)), once(0))
        }
        (Owner::Class, b"SourceFile") => (45, Shape::Constant(tag::UTF8), once(0)),
        (Owner::Class, b"SourceDebugExtension") => (45, Shape::Opaque, once(1)),
        (Owner::Class, b"InnerClasses") => (45, Shape::InnerClasses, once(2)),
        (Owner::Class, b"EnclosingMethod") => (49, Shape::EnclosingMethod, once(3)),
        (Owner::Class, b"BootstrapMethods") => (51, Shape::Opaque, once(4)),
        // A class is a nest's host or one of its members, not both.
        (Owner::Class, b"NestHost") => (55, Shape::Constant(tag::CLASS), once(5)),
        (Owner::Class, b"NestMembers") => (55, Shape::Classes, once(5)),
        (Owner::Class, b"Record") => (60, Shape::Record, once(6)),
        (Owner::Class, b"PermittedSubclasses") => (61, Shape::Classes, once(7)),
        (Owner::Class | Owner::Field(_) | Owner::Method(_), b"Synthetic" | b"Deprecated") => (45, Shape::Empty, 0),
        (_, b"Signature") => (49, Shape::Constant(tag::UTF8), once(8)),
        (_, b"RuntimeVisibleAnnotations") => (49, Shape::Opaque, once(9)),
        (_, b"RuntimeInvisibleAnnotations") => (49, Shape::Opaque, once(10)),
        (_, b"RuntimeVisibleTypeAnnotations") => (49, Shape::Opaque, once(11)),
        (_, b"RuntimeInvisibleTypeAnnotations") => (49, Shape::Opaque, once(12)),
        _ => return None,
    })
}

/// No constant has the tag that this gives for a field that cannot have an initial value.
fn initial_value_tag(field: Field) -> u8 {
    match field.basic_type() {
        BasicType::Long => tag::LONG,
        BasicType::Float => tag::FLOAT,
        BasicType::Double => tag::DOUBLE,
        BasicType::Reference if field.descriptor() == b"Ljava/lang/String;" => tag::STRING,
        BasicType::Reference => u8::MAX,
        _ => tag::INTEGER,
    }
}

/// A row of a variable table, as far as it identifies the variable: its range, name and slot.
fn variable_key(row: &[u8; 10]) -> u64 {
    u64::from_be_bytes([row[0], row[1], row[2], row[3], row[4], row[5], row[8], row[9]])
}

impl<'a> Checker<'a> {
    pub(super) fn attributes(&mut self, attributes: Attributes<'a>, owner: Owner<'a>) -> Checked {
        let mut seen = 0;
        for attribute in attributes {
            self.expect(attribute.name_index, tag::UTF8, "attribute name")?;
            let Some((_, shape, once)) = rule(attribute.name, owner).filter(|&(since, ..)| self.major >= since) else {
                continue;
            };
            if seen & once != 0 {
                return self.fail(format_args!("Repeated or conflicting {} attribute", mutf8::to_str(attribute.name)));
            }
            seen |= once;
            self.attribute(attribute, shape)?;
        }
        if matches!(owner, Owner::Class) && self.class.flags() & access::FINAL != 0 {
            self.require(self.class.permitted_subclasses().is_none(), "PermittedSubclasses attribute in final class")?;
        }
        Ok(())
    }

    #[inline]
    fn sized(&self, attribute: Attribute, is_right: bool) -> Checked {
        if is_right {
            return Ok(());
        }
        self.fail(format_args!("Wrong {} attribute length {}", mutf8::to_str(attribute.name), attribute.body.len()))
    }

    /// The rows of an attribute that is one table.
    #[inline]
    fn rows<const N: usize>(&self, attribute: Attribute<'a>) -> Checked<&'a [[u8; N]]> {
        self.sized(attribute, attribute.body.len() == 2 + N * usize::from(u16_at(attribute.body, 0)))?;
        Ok(attribute.body[2..].as_chunks().0)
    }

    fn attribute(&mut self, attribute: Attribute<'a>, shape: Shape<'a>) -> Checked {
        let body = attribute.body;
        match shape {
            Shape::Opaque => Ok(()),
            Shape::Empty => self.sized(attribute, body.is_empty()),
            Shape::Constant(tag) => {
                self.sized(attribute, body.len() == 2)?;
                self.expect(u16_at(body, 0), tag, "an attribute's value")
            }
            Shape::Classes => {
                self.rows::<2>(attribute)?;
                Indices::new(body).try_for_each(|index| self.expect(index, tag::CLASS, "a class in an attribute"))
            }
            Shape::Code(method) => self.code(attribute, method),
            Shape::Lines(code) => {
                let length = code.bytes().len();
                let is_within = self.rows::<4>(attribute)?.iter().all(|row| usize::from(u16_at(row, 0)) < length);
                self.require(is_within, "Invalid pc in LineNumberTable")
            }
            Shape::Variables(code) => self.rows(attribute)?.iter().try_for_each(|row| self.variable(row, code, true)),
            Shape::VariableTypes(code) => {
                self.rows(attribute)?.iter().try_for_each(|row| self.variable(row, code, false))
            }
            Shape::Parameters => self.sized(attribute, body.len() == 1 + 4 * usize::from(u8_at(body, 0))),
            Shape::InnerClasses => self.inner_classes(attribute),
            Shape::EnclosingMethod => {
                self.sized(attribute, body.len() == 4)?;
                self.expect(u16_at(body, 0), tag::CLASS, "enclosing class")?;
                self.expect_optional(u16_at(body, 2), tag::NAME_AND_TYPE, "enclosing method")
            }
            Shape::Record => self.record(attribute),
        }
    }

    fn code(&mut self, attribute: Attribute<'a>, method: Method) -> Checked {
        let code = Code::new(self.class, attribute.body);
        let length = u32_at(attribute.body, 4);
        if !(1..=u16::MAX.into()).contains(&length) {
            return self.fail(format_args!("Invalid method Code length {length}"));
        }
        let is_whole = code.bytes().len() == length as usize && code.attribute_bytes().len() >= 2;
        self.sized(attribute, is_whole && code.attributes().end().is_some_and(<[u8]>::is_empty))?;
        self.require(method.argument_slots() <= code.max_locals(), "Arguments can't fit into locals")?;
        for row in code.handlers() {
            self.require(row.start < row.end && u32::from(row.end) <= length, "Illegal exception table range")?;
            self.require(u32::from(row.handler) < length, "Illegal exception table handler")?;
            self.expect_optional(row.catch_type, tag::CLASS, "catch type")?;
        }
        self.attributes(code.attributes(), Owner::Code(code))?;
        if self.major >= 49 { self.variable_tables(code) } else { Ok(()) }
    }

    fn variable(&mut self, row: &[u8; 10], code: Code, has_descriptor: bool) -> Checked {
        let [start, length, name, descriptor, slot] = [0, 2, 4, 6, 8].map(|at| u16_at(row, at));
        let (start, end) = (usize::from(start), usize::from(start) + usize::from(length));
        self.require(start < code.bytes().len() && end <= code.bytes().len(), "Invalid range of a local variable")?;
        self.text(name, Syntax::FieldName)?;
        let mut width = 1;
        if has_descriptor {
            self.text(descriptor, Syntax::FieldDescriptor)?;
            width = BasicType::of(self.class.utf8(descriptor)).slots();
        } else {
            self.expect(descriptor, tag::UTF8, "a local variable's signature")?;
        }
        let fits = u32::from(slot) + u32::from(width) <= code.max_locals().into();
        self.require(fits, "Invalid index of a local variable")
    }

    /// No variable is listed twice, and each that has a generic type has a descriptor too.
    fn variable_tables(&mut self, code: Code) -> Checked {
        self.variables.clear();
        self.variables.extend(code.rows(b"LocalVariableTable").map(variable_key));
        if self.variables.is_empty() {
            return Ok(());
        }
        let is_unique = duplicate(&mut self.variables).is_none();
        self.require(is_unique, "Duplicated LocalVariableTable attribute entry")?;
        let mut generic = code.rows(b"LocalVariableTypeTable").map(variable_key);
        let all_match = generic.all(|key| self.variables.binary_search(&key).is_ok());
        self.require(all_match, "LocalVariableTypeTable entry does not match any LocalVariableTable entry")?;
        self.variables.clear();
        self.variables.extend(code.rows(b"LocalVariableTypeTable").map(variable_key));
        let is_unique = duplicate(&mut self.variables).is_none();
        self.require(is_unique, "Duplicated LocalVariableTypeTable attribute entry")
    }

    fn inner_classes(&mut self, attribute: Attribute<'a>) -> Checked {
        let rows = self.class.inner_classes();
        for row in rows.clone() {
            self.expect(row.inner, tag::CLASS, "inner class")?;
            self.expect_optional(row.outer, tag::CLASS, "outer class")?;
            self.expect_optional(row.name, tag::UTF8, "inner class name")?;
            self.require(row.inner != row.outer, "Class is both outer and inner class")?;
            self.require(!self.class.class_name(row.outer).starts_with(b"["), "Outer class is an array class")?;
            self.class_flags(row.flags)?;
        }
        if self.major < 49 {
            return Ok(());
        }
        self.rows::<8>(attribute)?;
        self.require(duplicate(&mut Vec::from_iter(rows)).is_none(), "Duplicate entry in InnerClasses attribute")
    }

    fn record(&mut self, attribute: Attribute<'a>) -> Checked {
        self.sized(attribute, attribute.body.len() >= 2)?;
        let mut rest = rest_at(attribute.body, 2);
        for _ in 0..u16_at(attribute.body, 0) {
            let attributes = Attributes::new(self.class, rest_at(rest, 4));
            let end = attributes.clone().end();
            self.sized(attribute, rest.len() >= 6 && end.is_some())?;
            self.text(u16_at(rest, 0), Syntax::FieldName)?;
            self.text(u16_at(rest, 2), Syntax::FieldDescriptor)?;
            self.attributes(attributes, Owner::RecordComponent)?;
            rest = end.unwrap_or_default();
        }
        self.sized(attribute, rest.is_empty())
    }
}
