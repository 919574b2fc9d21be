//! The constant pool (JVMS 4.4).

use crate::ClassFile;
use crate::bytes::{slice_at, u8_at, u16_at, u32_at};
use crate::index::header;

/// The tags of constant-pool entries.
pub mod tag {
    /// Entry 0, the entry after a `long` or `double`, and all beyond the pool.
    pub const UNUSABLE: u8 = 0;
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD: u8 = 9;
    pub const METHOD: u8 = 10;
    pub const INTERFACE_METHOD: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const MODULE: u8 = 19;
    pub const PACKAGE: u8 = 20;
}

/// The kinds of method handles (JVMS 5.4.3.5).
pub mod reference_kind {
    pub const GET_FIELD: u8 = 1;
    pub const GET_STATIC: u8 = 2;
    pub const PUT_FIELD: u8 = 3;
    pub const PUT_STATIC: u8 = 4;
    pub const INVOKE_VIRTUAL: u8 = 5;
    pub const INVOKE_STATIC: u8 = 6;
    pub const INVOKE_SPECIAL: u8 = 7;
    pub const NEW_INVOKE_SPECIAL: u8 = 8;
    pub const INVOKE_INTERFACE: u8 = 9;
}

/// A symbolic reference to a field or method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemberRef<'a> {
    /// The constant-pool index of the class.
    pub class_index: u16,
    pub class: &'a [u8],
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    /// Whether the entry is an `InterfaceMethodref`.
    pub is_interface: bool,
}

/// A dynamic constant or call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicRef<'a> {
    /// For [`ClassFile::bootstrap_method`].
    pub bootstrap: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    Unusable,
    Utf8(&'a [u8]),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(&'a [u8]),
    String(&'a [u8]),
    Field(MemberRef<'a>),
    Method(MemberRef<'a>),
    InterfaceMethod(MemberRef<'a>),
    NameAndType {
        name: &'a [u8],
        descriptor: &'a [u8],
    },
    /// A [`reference_kind`], and the constant-pool index of the member.
    MethodHandle {
        kind: u8,
        reference: u16,
    },
    MethodType(&'a [u8]),
    Dynamic(DynamicRef<'a>),
    InvokeDynamic(DynamicRef<'a>),
}

impl<'a> ClassFile<'a> {
    /// One more than the highest constant-pool index.
    #[inline]
    pub fn constant_count(self) -> u16 {
        self.index[header::CONSTANT_COUNT] as u16
    }

    /// Where the entry's tag lies; 0, where the magic number reads as no tag, if it is unusable.
    #[inline]
    pub(crate) fn constant_offset(self, index: u16) -> usize {
        if index < self.constant_count() { self.word(header::LENGTH + usize::from(index)) } else { 0 }
    }

    /// The two 16-bit operands of an entry, whatever its tag.
    #[inline]
    pub fn operands(self, index: u16) -> (u16, u16) {
        let at = self.constant_offset(index);
        (u16_at(self.bytes, at + 1), u16_at(self.bytes, at + 3))
    }

    #[inline]
    pub fn tag(self, index: u16) -> u8 {
        match self.constant_offset(index) {
            0 => tag::UNUSABLE,
            at => u8_at(self.bytes, at),
        }
    }

    #[inline]
    pub fn utf8(self, index: u16) -> &'a [u8] {
        let at = self.constant_offset(index);
        match self.bytes.get(at..at + 3) {
            Some(&[tag::UTF8, high, low]) => slice_at(self.bytes, at + 3, u16::from_be_bytes([high, low]).into()),
            _ => &[],
        }
    }

    #[inline]
    pub fn class_name(self, index: u16) -> &'a [u8] {
        if self.tag(index) == tag::CLASS { self.utf8(self.operands(index).0) } else { &[] }
    }

    /// The name and the descriptor of a `NameAndType` entry.
    #[inline]
    pub fn name_and_type(self, index: u16) -> (&'a [u8], &'a [u8]) {
        let (name, descriptor) = if self.tag(index) == tag::NAME_AND_TYPE { self.operands(index) } else { (0, 0) };
        (self.utf8(name), self.utf8(descriptor))
    }

    /// A `Fieldref`, `Methodref` or `InterfaceMethodref`.
    #[inline]
    pub fn member_ref(self, index: u16) -> MemberRef<'a> {
        let kind @ tag::FIELD..=tag::INTERFACE_METHOD = self.tag(index) else { return MemberRef::default() };
        let (class_index, name_and_type) = self.operands(index);
        let (name, descriptor) = self.name_and_type(name_and_type);
        let is_interface = kind == tag::INTERFACE_METHOD;
        MemberRef { class_index, class: self.class_name(class_index), name, descriptor, is_interface }
    }

    /// The index of the class that a member reference names.
    #[inline]
    pub fn class_index_of(self, index: u16) -> u16 {
        self.operands(index).0
    }

    /// The name of a member reference, a dynamic constant or a call site.
    #[inline]
    pub fn name_of(self, index: u16) -> &'a [u8] {
        self.name_and_type(self.operands(index).1).0
    }

    /// The descriptor of a member reference, a dynamic constant or a call site.
    #[inline]
    pub fn descriptor_of(self, index: u16) -> &'a [u8] {
        self.name_and_type(self.operands(index).1).1
    }

    pub fn constant(self, index: u16) -> Constant<'a> {
        let at = self.constant_offset(index) + 1;
        let (first, second) = self.operands(index);
        let narrow = u32::from(first) << 16 | u32::from(second);
        let wide = || u64::from(narrow) << 32 | u64::from(u32_at(self.bytes, at + 4));
        let dynamic = || {
            let (name, descriptor) = self.name_and_type(second);
            DynamicRef { bootstrap: first, name, descriptor }
        };
        match self.tag(index) {
            tag::UTF8 => Constant::Utf8(self.utf8(index)),
            tag::INTEGER => Constant::Integer(narrow as i32),
            tag::FLOAT => Constant::Float(f32::from_bits(narrow)),
            tag::LONG => Constant::Long(wide() as i64),
            tag::DOUBLE => Constant::Double(f64::from_bits(wide())),
            tag::CLASS => Constant::Class(self.utf8(first)),
            tag::STRING => Constant::String(self.utf8(first)),
            tag::FIELD => Constant::Field(self.member_ref(index)),
            tag::METHOD => Constant::Method(self.member_ref(index)),
            tag::INTERFACE_METHOD => Constant::InterfaceMethod(self.member_ref(index)),
            tag::NAME_AND_TYPE => Constant::NameAndType { name: self.utf8(first), descriptor: self.utf8(second) },
            tag::METHOD_HANDLE => {
                Constant::MethodHandle { kind: u8_at(self.bytes, at), reference: u16_at(self.bytes, at + 1) }
            }
            tag::METHOD_TYPE => Constant::MethodType(self.utf8(first)),
            tag::DYNAMIC => Constant::Dynamic(dynamic()),
            tag::INVOKE_DYNAMIC => Constant::InvokeDynamic(dynamic()),
            _ => Constant::Unusable,
        }
    }
}
