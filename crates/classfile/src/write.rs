//! Writes small class files. It checks nothing, and finds repeated constants by a linear search.

use crate::{BasicType, op, tag};

/// Big-endian 16-bit values.
pub fn words(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

/// Items that follow their count.
#[derive(Clone, Default)]
pub struct Table {
    count: u16,
    bytes: Vec<u8>,
}

impl Table {
    pub fn push(&mut self, item: &[u8]) {
        self.count += 1;
        self.bytes.extend_from_slice(item);
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn write_to(&self, out: &mut Vec<u8>) {
        out.extend(self.count.to_be_bytes());
        out.extend_from_slice(&self.bytes);
    }

    pub fn encoded(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(2 + self.bytes.len());
        self.write_to(&mut out);
        out
    }
}

#[derive(Clone, Default)]
pub struct ClassWriter {
    pub major: u16,
    pub flags: u16,
    pub this: u16,
    pub superclass: u16,
    pub interfaces: Table,
    pub fields: Table,
    pub methods: Table,
    pub attributes: Table,
    pool: Vec<u8>,
    /// Where each constant ends in `pool`, from number 1 on. The one after a `long` or `double` is empty.
    ends: Vec<usize>,
}

impl ClassWriter {
    /// A subclass of `Object`.
    pub fn new(name: &[u8], major: u16, flags: u16) -> Self {
        let (pool, ends) = (Vec::with_capacity(512), Vec::with_capacity(32));
        let mut writer = Self { major, flags, pool, ends, ..Self::default() };
        (writer.this, writer.superclass) = (writer.class(name), writer.class(b"java/lang/Object"));
        writer
    }

    /// The index of the constant made of these parts, which is added if it is new.
    fn intern(&mut self, tag: u8, parts: [&[u8]; 2]) -> u16 {
        let start = self.pool.len();
        self.pool.push(tag);
        parts.iter().for_each(|part| self.pool.extend_from_slice(part));
        let (known, new) = self.pool.split_at(start);
        let mut from = 0;
        if let Some(position) = self.ends.iter().position(|&end| known[std::mem::replace(&mut from, end)..end] == *new)
        {
            self.pool.truncate(start);
            return position as u16 + 1;
        }
        self.ends.push(self.pool.len());
        let index = self.ends.len() as u16;
        self.ends.extend(matches!(tag, tag::LONG | tag::DOUBLE).then_some(self.pool.len()));
        index
    }

    pub fn constant(&mut self, tag: u8, operands: &[u8]) -> u16 {
        self.intern(tag, [operands, &[]])
    }

    fn pair(&mut self, tag: u8, first: u16, second: u16) -> u16 {
        self.intern(tag, [&first.to_be_bytes(), &second.to_be_bytes()])
    }

    /// `text` is in modified UTF-8, and shorter than 64 KB.
    pub fn utf8(&mut self, text: &[u8]) -> u16 {
        self.intern(tag::UTF8, [&(text.len() as u16).to_be_bytes(), text])
    }

    pub fn class(&mut self, name: &[u8]) -> u16 {
        let name = self.utf8(name);
        self.constant(tag::CLASS, &name.to_be_bytes())
    }

    pub fn string(&mut self, text: &[u8]) -> u16 {
        let text = self.utf8(text);
        self.constant(tag::STRING, &text.to_be_bytes())
    }

    /// A field or method reference into the class with the index `class`.
    pub fn reference(&mut self, tag: u8, class: u16, name: &[u8], descriptor: &[u8]) -> u16 {
        let (name, descriptor) = (self.utf8(name), self.utf8(descriptor));
        let name_and_type = self.pair(tag::NAME_AND_TYPE, name, descriptor);
        self.pair(tag, class, name_and_type)
    }

    /// A row for a table of attributes.
    pub fn attribute(&mut self, name: &[u8], body: &[u8]) -> Vec<u8> {
        [&self.utf8(name).to_be_bytes()[..], &(body.len() as u32).to_be_bytes(), body].concat()
    }

    /// A row for the table of fields or of methods.
    pub fn member(&mut self, flags: u16, name: &[u8], descriptor: &[u8], attributes: &Table) -> Vec<u8> {
        let mut row = words(&[flags, self.utf8(name), self.utf8(descriptor)]);
        attributes.write_to(&mut row);
        row
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(2 * self.pool.len() + self.methods.bytes.len());
        out.extend(words(&[0xCAFE, 0xBABE, 0, self.major, self.ends.len() as u16 + 1]));
        out.extend_from_slice(&self.pool);
        out.extend(words(&[self.flags, self.this, self.superclass]));
        [&self.interfaces, &self.fields, &self.methods, &self.attributes].iter().for_each(|it| it.write_to(&mut out));
        out
    }
}

/// A branch whose target is still to come.
#[must_use]
pub struct Forward(usize);

/// A method's `Code` attribute.
#[derive(Default)]
pub struct CodeWriter {
    pub code: Vec<u8>,
    pub handlers: Table,
    pub attributes: Table,
}

impl CodeWriter {
    pub fn op(&mut self, opcode: u8) {
        self.code.push(opcode);
    }

    /// An instruction with one 16-bit operand.
    pub fn op_with(&mut self, opcode: u8, operand: u16) {
        self.code.push(opcode);
        self.code.extend(operand.to_be_bytes());
    }

    /// The member of a family of loads, stores or returns that suits `kind`, given the one for `int`.
    fn typed(for_int: u8, kind: BasicType) -> u8 {
        let order = [BasicType::Long, BasicType::Float, BasicType::Double, BasicType::Reference, BasicType::Void];
        for_int + order.iter().position(|&other| other == kind).map_or(0, |position| position as u8 + 1)
    }

    fn local(&mut self, opcode: u8, slot: u16) {
        match u8::try_from(slot) {
            Ok(slot) => self.code.extend([opcode, slot]),
            Err(_) => {
                self.op(op::WIDE);
                self.op_with(opcode, slot);
            }
        }
    }

    pub fn load(&mut self, kind: BasicType, slot: u16) {
        self.local(Self::typed(op::ILOAD, kind), slot);
    }

    pub fn store(&mut self, kind: BasicType, slot: u16) {
        self.local(Self::typed(op::ISTORE, kind), slot);
    }

    pub fn return_value(&mut self, kind: BasicType) {
        self.op(Self::typed(op::IRETURN, kind));
    }

    pub fn int(&mut self, value: i16) {
        self.op_with(op::SIPUSH, value as u16);
    }

    pub fn branch(&mut self, opcode: u8) -> Forward {
        self.op_with(opcode, 0);
        Forward(self.code.len() - 3)
    }

    /// Makes a branch lead here. It is less than 32 KB back.
    pub fn land(&mut self, Forward(at): Forward) {
        let offset = (self.code.len() - at) as u16;
        self.code[at + 1..at + 3].copy_from_slice(&offset.to_be_bytes());
    }

    /// The attribute's body.
    pub fn finish(&self, max_stack: u16, max_locals: u16) -> Vec<u8> {
        let mut body = words(&[max_stack, max_locals]);
        body.extend((self.code.len() as u32).to_be_bytes());
        body.extend_from_slice(&self.code);
        self.handlers.write_to(&mut body);
        self.attributes.write_to(&mut body);
        body
    }
}
