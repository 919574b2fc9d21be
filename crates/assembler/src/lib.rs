//! Writes class files for tests, valid or not. It checks nothing, and panics on text that it cannot read.
//!
//! ```
//! use dewar_assembler::Class;
//! let class = Class::new("T").method(9, "abs(I)I", "iload_0, dup, ifge end, ineg, end: .frame I | I, ireturn");
//! assert!(class.bytes().starts_with(&[0xCA, 0xFE]));
//! ```
//!
//! Code is a list of statements, parted by commas or line ends, each after an optional `label:`.
//!
//! | Statement | Operands |
//! |---|---|
//! | an instruction | numbers, labels, `Class`, `Class.field:I`, `Class.method()V`; for `ldc`, `1`, `1L`, `'text` or `Class` |
//! | `lookupswitch` | the default's label, then pairs of key and label |
//! | `.frame` | the locals, a bar and the stack: `-` (top), `I`, `F`, `D`, `J`, `null`, `this`, `@label` (of a `new`) or `Class` |
//! | `.catch` | the labels of the start, end and handler, and perhaps a class |
//! | `.limits` | `max_stack` and `max_locals`; both are 8 by default |
//! | `.bytes` | raw bytes |
#![forbid(unsafe_code)]

mod code;
mod mutate;

pub use mutate::Mutator;

pub use dewar_classfile::write::words;
use dewar_classfile::write::{ClassWriter, Table};
use dewar_classfile::{access, mutf8};

/// Makes an attribute's body, and the constants that it needs.
pub type Body<'a> = &'a dyn Fn(&mut Class) -> Vec<u8>;

#[derive(Clone)]
pub struct Class(ClassWriter);

impl Class {
    /// A public subclass of `Object`, of version 61.
    pub fn new(name: &str) -> Self {
        Self(ClassWriter::new(&mutf8::from_str(name), 61, access::PUBLIC))
    }

    pub fn version(mut self, major: u16) -> Self {
        self.0.major = major;
        self
    }

    pub fn flags(mut self, flags: u16) -> Self {
        self.0.flags = flags;
        self
    }

    /// The empty name stands for no superclass.
    pub fn extends(mut self, name: &str) -> Self {
        self.0.superclass = if name.is_empty() { 0 } else { self.class(name) };
        self
    }

    pub fn implements(mut self, name: &str) -> Self {
        let index = self.class(name);
        self.0.interfaces.push(&words(&[index]));
        self
    }

    pub fn field(self, flags: u16, name: &str, descriptor: &str) -> Self {
        self.field_with(flags, name, descriptor, &[])
    }

    pub fn field_with(mut self, flags: u16, name: &str, descriptor: &str, attributes: &[(&str, Body)]) -> Self {
        let member = self.member(flags, name, descriptor, attributes);
        self.0.fields.push(&member);
        self
    }

    /// `signature` is a name and a descriptor. Empty `code` gives no `Code` attribute.
    pub fn method(self, flags: u16, signature: &str, code: &str) -> Self {
        let body = |class: &mut Self| code::assemble(class, code);
        self.method_with(flags, signature, &[("Code", &body as Body)][..usize::from(!code.is_empty())])
    }

    pub fn method_with(mut self, flags: u16, signature: &str, attributes: &[(&str, Body)]) -> Self {
        let (name, descriptor) = signature.split_at(signature.find('(').expect("a descriptor"));
        let member = self.member(flags, name, descriptor, attributes);
        self.0.methods.push(&member);
        self
    }

    pub fn attribute(mut self, name: &str, body: Body) -> Self {
        let body = body(&mut self);
        let attribute = self.encode_attribute(name, &body);
        self.0.attributes.push(&attribute);
        self
    }

    fn member(&mut self, flags: u16, name: &str, descriptor: &str, attributes: &[(&str, Body)]) -> Vec<u8> {
        let mut table = Table::default();
        for (name, body) in attributes {
            let body = body(self);
            table.push(&self.encode_attribute(name, &body));
        }
        self.0.member(flags, &mutf8::from_str(name), &mutf8::from_str(descriptor), &table)
    }

    pub fn encode_attribute(&mut self, name: &str, body: &[u8]) -> Vec<u8> {
        self.0.attribute(&mutf8::from_str(name), body)
    }

    /// The index of a constant, which is added if it is new.
    pub fn constant(&mut self, tag: u8, operands: &[u8]) -> u16 {
        self.0.constant(tag, operands)
    }

    pub fn utf8(&mut self, text: &str) -> u16 {
        self.0.utf8(&mutf8::from_str(text))
    }

    pub fn class(&mut self, name: &str) -> u16 {
        self.0.class(&mutf8::from_str(name))
    }

    /// A reference to `Class.field:I` or `Class.method()V`.
    pub fn reference(&mut self, tag: u8, member: &str) -> u16 {
        let (class, member) = member.split_once('.').expect("a class and a member");
        let method = || member.split_at(member.find('(').expect("a descriptor"));
        let (class, (name, descriptor)) = (self.class(class), member.split_once(':').unwrap_or_else(method));
        self.0.reference(tag, class, &mutf8::from_str(name), &mutf8::from_str(descriptor))
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.bytes()
    }
}
