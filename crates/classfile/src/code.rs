//! A method's `Code` attribute (JVMS 4.7.3), and the tables within it.

use crate::bytes::{rest_at, slice_at, table, u16_at, u32_at};
use crate::{Attributes, ClassFile, Instructions};

#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    class: ClassFile<'a>,
    pub(crate) body: &'a [u8],
}

/// A row of the exception table. It covers `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub start: u16,
    pub end: u16,
    pub handler: u16,
    /// The constant-pool index of the class that is caught; 0 catches all.
    pub catch_type: u16,
}

impl Handler {
    #[inline]
    pub fn covers(self, bci: u32) -> bool {
        (self.start.into()..self.end.into()).contains(&bci)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineNumber {
    pub start: u16,
    pub line: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalVariable<'a> {
    pub start: u16,
    pub length: u16,
    pub name: &'a [u8],
    /// In a `LocalVariableTypeTable`, the generic signature.
    pub descriptor: &'a [u8],
    pub slot: u16,
}

impl<'a> Code<'a> {
    /// `max_stack`, `max_locals` and `code_length`.
    pub(crate) const HEADER: usize = 8;

    #[inline]
    pub(crate) fn new(class: ClassFile<'a>, body: &'a [u8]) -> Self {
        Self { class, body }
    }

    #[inline]
    pub fn max_stack(self) -> u16 {
        u16_at(self.body, 0)
    }

    #[inline]
    pub fn max_locals(self) -> u16 {
        u16_at(self.body, 2)
    }

    /// The bytecode.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        slice_at(self.body, Self::HEADER, u32_at(self.body, 4) as usize)
    }

    #[inline]
    pub fn instructions(self) -> Instructions<'a> {
        Instructions::new(self.bytes())
    }

    #[inline]
    fn after_bytes(self) -> &'a [u8] {
        rest_at(self.body, Self::HEADER + self.bytes().len())
    }

    /// The exception table, in the order that it is searched.
    #[inline]
    pub fn handlers(self) -> impl ExactSizeIterator<Item = Handler> + DoubleEndedIterator + Clone + 'a {
        table::<8>(self.after_bytes()).iter().map(|row| Handler {
            start: u16_at(row, 0),
            end: u16_at(row, 2),
            handler: u16_at(row, 4),
            catch_type: u16_at(row, 6),
        })
    }

    /// The attribute table, from its count to the end of this attribute.
    pub(crate) fn attribute_bytes(self) -> &'a [u8] {
        let rest = self.after_bytes();
        rest_at(rest, 2 + 8 * usize::from(u16_at(rest, 0)))
    }

    pub fn attributes(self) -> Attributes<'a> {
        Attributes::new(self.class, self.attribute_bytes())
    }

    /// The rows of all the attributes called `name`.
    pub(crate) fn rows<const N: usize>(self, name: &'static [u8]) -> impl Iterator<Item = &'a [u8; N]> + Clone {
        self.attributes().filter(move |attribute| attribute.name == name).flat_map(|attribute| table(attribute.body))
    }

    /// In no particular order.
    pub fn line_numbers(self) -> impl Iterator<Item = LineNumber> + Clone + 'a {
        self.rows::<4>(b"LineNumberTable").map(|row| LineNumber { start: u16_at(row, 0), line: u16_at(row, 2) })
    }

    /// The source line of the instruction at `bci`: the first row that starts there, else the last that starts nearest
    /// before it.
    pub fn line_number(self, bci: u32) -> Option<u16> {
        let mut best: Option<LineNumber> = None;
        for row in self.line_numbers().filter(|row| u32::from(row.start) <= bci) {
            if u32::from(row.start) == bci {
                return Some(row.line);
            }
            if best.is_none_or(|best| row.start >= best.start) {
                best = Some(row);
            }
        }
        best.map(|row| row.line)
    }

    fn variables(self, table: &'static [u8]) -> impl Iterator<Item = LocalVariable<'a>> + Clone {
        self.rows::<10>(table).map(move |row| LocalVariable {
            start: u16_at(row, 0),
            length: u16_at(row, 2),
            name: self.class.utf8(u16_at(row, 4)),
            descriptor: self.class.utf8(u16_at(row, 6)),
            slot: u16_at(row, 8),
        })
    }

    pub fn local_variables(self) -> impl Iterator<Item = LocalVariable<'a>> + Clone {
        self.variables(b"LocalVariableTable")
    }

    pub fn local_variable_types(self) -> impl Iterator<Item = LocalVariable<'a>> + Clone {
        self.variables(b"LocalVariableTypeTable").filter(move |_| self.class.major_version() >= 49)
    }

    /// The name of the variable in `slot` at `bci`. The end of a variable's range counts as within it.
    pub fn local_name(self, slot: u16, bci: u32) -> Option<&'a [u8]> {
        let holds = |v: &LocalVariable| (v.start.into()..=u32::from(v.start) + u32::from(v.length)).contains(&bci);
        self.local_variables().find(|v| v.slot == slot && holds(v)).map(|v| v.name)
    }

    /// The body of the `StackMapTable` attribute.
    pub fn stack_map_table(self) -> Option<&'a [u8]> {
        self.attributes().since(50, b"StackMapTable")
    }
}
