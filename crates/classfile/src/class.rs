//! The view of a parsed class.

use std::fmt;

use crate::bytes::{rest_at, u16_at};
use crate::index::header;
use crate::{Attributes, Indices, access, mutf8};

/// A class's bytes, and the index that [`crate::parse`] made of them.
///
/// Accessors that take a constant-pool index are total: if it names no entry of the right kind, names are empty.
#[derive(Clone, Copy)]
pub struct ClassFile<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) index: &'a [u32],
}

impl<'a> ClassFile<'a> {
    #[inline]
    pub const fn new(bytes: &'a [u8], index: &'a [u32]) -> Self {
        Self { bytes, index }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub fn index(self) -> &'a [u32] {
        self.index
    }

    #[inline]
    pub(crate) fn word(self, at: usize) -> usize {
        self.index[at] as usize
    }

    #[inline]
    pub fn major_version(self) -> u16 {
        u16_at(self.bytes, 6)
    }

    pub fn minor_version(self) -> u16 {
        u16_at(self.bytes, 4)
    }

    /// The access flags, without unassigned bits. An interface is always abstract.
    #[inline]
    pub fn flags(self) -> u16 {
        access::of_class(u16_at(self.bytes, self.word(header::BODY)), access::OF_CLASS, self.major_version())
    }

    #[inline]
    pub fn is_interface(self) -> bool {
        self.flags() & access::INTERFACE != 0
    }

    /// The constant-pool index of this class.
    #[inline]
    pub fn this_class(self) -> u16 {
        u16_at(self.bytes, self.word(header::BODY) + 2)
    }

    /// The constant-pool index of the superclass; 0 for `Object`.
    #[inline]
    pub fn super_class(self) -> u16 {
        u16_at(self.bytes, self.word(header::BODY) + 4)
    }

    #[inline]
    pub fn name(self) -> &'a [u8] {
        self.class_name(self.this_class())
    }

    pub fn super_name(self) -> Option<&'a [u8]> {
        (self.super_class() != 0).then(|| self.class_name(self.super_class()))
    }

    /// The constant-pool indices of the direct superinterfaces.
    pub fn interface_indices(self) -> Indices<'a> {
        Indices::new(rest_at(self.bytes, self.word(header::BODY) + 6))
    }

    /// The names of the direct superinterfaces.
    pub fn interfaces(self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        self.interface_indices().map(move |index| self.class_name(index))
    }

    pub fn attributes(self) -> Attributes<'a> {
        Attributes::new(self, rest_at(self.bytes, self.word(header::ATTRIBUTES)))
    }
}

impl fmt::Debug for ClassFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&mutf8::to_str(self.name()))
    }
}
