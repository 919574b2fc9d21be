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

use dewar_classfile::{access, mutf8, tag};

/// Items that follow their count.
#[derive(Clone, Default)]
struct Table {
    count: u16,
    bytes: Vec<u8>,
}

impl Table {
    fn push(&mut self, item: &[u8]) {
        self.count += 1;
        self.bytes.extend_from_slice(item);
    }

    fn encoded(&self) -> Vec<u8> {
        [&self.count.to_be_bytes()[..], &self.bytes].concat()
    }
}

/// Big-endian 16-bit values.
pub fn words(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

/// Makes an attribute's body, and the constants that it needs.
pub type Body<'a> = &'a dyn Fn(&mut Class) -> Vec<u8>;

#[derive(Clone, Default)]
pub struct Class {
    major: u16,
    flags: u16,
    this: u16,
    superclass: u16,
    /// Entry 0 and those after a `long` are empty.
    pool: Vec<Vec<u8>>,
    interfaces: Table,
    fields: Table,
    methods: Table,
    attributes: Table,
}

impl Class {
    /// A public subclass of `Object`, of version 61.
    pub fn new(name: &str) -> Self {
        let mut class = Self { major: 61, flags: access::PUBLIC, pool: vec![Vec::new()], ..Self::default() };
        class.this = class.class(name);
        class.extends("java/lang/Object")
    }

    pub fn version(self, major: u16) -> Self {
        Self { major, ..self }
    }

    pub fn flags(self, flags: u16) -> Self {
        Self { flags, ..self }
    }

    /// The empty name stands for no superclass.
    pub fn extends(mut self, name: &str) -> Self {
        self.superclass = if name.is_empty() { 0 } else { self.class(name) };
        self
    }

    pub fn implements(mut self, name: &str) -> Self {
        let index = self.class(name);
        self.interfaces.push(&words(&[index]));
        self
    }

    pub fn field(self, flags: u16, name: &str, descriptor: &str) -> Self {
        self.field_with(flags, name, descriptor, &[])
    }

    pub fn field_with(mut self, flags: u16, name: &str, descriptor: &str, attributes: &[(&str, Body)]) -> Self {
        let member = self.member(flags, name, descriptor, attributes);
        self.fields.push(&member);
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
        self.methods.push(&member);
        self
    }

    pub fn attribute(mut self, name: &str, body: Body) -> Self {
        let body = body(&mut self);
        let attribute = self.encode_attribute(name, &body);
        self.attributes.push(&attribute);
        self
    }

    fn member(&mut self, flags: u16, name: &str, descriptor: &str, attributes: &[(&str, Body)]) -> Vec<u8> {
        let mut table = Table::default();
        for (name, body) in attributes {
            let body = body(self);
            table.push(&self.encode_attribute(name, &body));
        }
        [words(&[flags, self.utf8(name), self.utf8(descriptor)]), table.encoded()].concat()
    }

    pub fn encode_attribute(&mut self, name: &str, body: &[u8]) -> Vec<u8> {
        [&words(&[self.utf8(name)])[..], &(body.len() as u32).to_be_bytes(), body].concat()
    }

    /// The index of a constant, which is added if it is new.
    pub fn constant(&mut self, tag: u8, operands: &[u8]) -> u16 {
        let entry = [&[tag], operands].concat();
        let index = self.pool.iter().position(|known| *known == entry).unwrap_or(self.pool.len());
        if index == self.pool.len() {
            self.pool.push(entry);
            self.pool.extend(matches!(tag, tag::LONG | tag::DOUBLE).then(Vec::new));
        }
        index as u16
    }

    pub fn utf8(&mut self, text: &str) -> u16 {
        let text = mutf8::from_str(text);
        self.constant(tag::UTF8, &[&words(&[text.len() as u16])[..], &text].concat())
    }

    pub fn class(&mut self, name: &str) -> u16 {
        let name = self.utf8(name);
        self.constant(tag::CLASS, &words(&[name]))
    }

    /// A reference to `Class.field:I` or `Class.method()V`.
    pub fn reference(&mut self, tag: u8, member: &str) -> u16 {
        let (class, member) = member.split_once('.').expect("a class and a member");
        let method = || member.split_at(member.find('(').expect("a descriptor"));
        let (name, descriptor) = member.split_once(':').unwrap_or_else(method);
        let name_and_type = words(&[self.utf8(name), self.utf8(descriptor)]);
        let operands = words(&[self.class(class), self.constant(tag::NAME_AND_TYPE, &name_and_type)]);
        self.constant(tag, &operands)
    }

    pub fn bytes(&self) -> Vec<u8> {
        let head = words(&[0xCAFE, 0xBABE, 0, self.major, self.pool.len() as u16]);
        let tables = [&self.interfaces, &self.fields, &self.methods, &self.attributes].map(Table::encoded);
        [head, self.pool.concat(), words(&[self.flags, self.this, self.superclass]), tables.concat()].concat()
    }
}
