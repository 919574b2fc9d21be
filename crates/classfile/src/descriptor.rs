//! Field and method descriptors (JVMS 4.3). These functions take well-formed descriptors apart; given anything else
//! they return something meaningless, and do not panic.

use crate::bytes::{rest_at, u8_at};
use crate::mutf8;
use borsh::{BorshDeserialize, BorshSerialize};

/// The values of the primitive types are `newarray`'s operands (JVMS 6.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
#[borsh(use_discriminant = true)]
#[repr(u8)]
pub enum BasicType {
    Boolean = 4,
    Char,
    Float,
    Double,
    Byte,
    Short,
    Int,
    Long,
    /// Classes and arrays.
    Reference,
    Void = 14,
}

impl BasicType {
    /// In the order of their values.
    pub const PRIMITIVES: [Self; 8] =
        [Self::Boolean, Self::Char, Self::Float, Self::Double, Self::Byte, Self::Short, Self::Int, Self::Long];

    /// The type whose descriptor starts with `letter`.
    #[inline]
    pub const fn from_letter(letter: u8) -> Self {
        match letter {
            b'Z' => Self::Boolean,
            b'C' => Self::Char,
            b'F' => Self::Float,
            b'D' => Self::Double,
            b'B' => Self::Byte,
            b'S' => Self::Short,
            b'I' => Self::Int,
            b'J' => Self::Long,
            b'V' => Self::Void,
            _ => Self::Reference,
        }
    }

    /// The type of a field or return descriptor.
    #[inline]
    pub fn of(descriptor: &[u8]) -> Self {
        Self::from_letter(u8_at(descriptor, 0))
    }

    /// The element type that `newarray`'s operand names.
    pub fn from_array_code(code: u8) -> Option<Self> {
        Self::PRIMITIVES.get(usize::from(code.wrapping_sub(4))).copied()
    }

    /// The first letter of the descriptor; `L` for all references.
    pub const fn letter(self) -> u8 {
        b"ZCFDBSIJL[V"[self as usize - 4]
    }

    /// The Java keyword; `object` for references.
    pub const fn name(self) -> &'static str {
        ["boolean", "char", "float", "double", "byte", "short", "int", "long", "object", "", "void"][self as usize - 4]
    }

    /// How many local variables or stack slots a value takes.
    #[inline]
    pub const fn slots(self) -> u16 {
        match self {
            Self::Void => 0,
            Self::Long | Self::Double => 2,
            _ => 1,
        }
    }

    /// The bytes that a primitive takes in a field or array.
    pub const fn primitive_size(self) -> Option<u32> {
        match self {
            Self::Boolean | Self::Byte => Some(1),
            Self::Char | Self::Short => Some(2),
            Self::Int | Self::Float => Some(4),
            Self::Long | Self::Double => Some(8),
            Self::Reference | Self::Void => None,
        }
    }

    /// The type on the operand stack (JVMS 2.11.1): the small integers become `Int`.
    #[inline]
    pub const fn computational(self) -> Self {
        match self {
            Self::Boolean | Self::Byte | Self::Char | Self::Short => Self::Int,
            other => other,
        }
    }
}

/// The field descriptors of a method's parameters.
#[derive(Clone, Debug)]
pub struct Parameters<'a>(&'a [u8]);

impl<'a> Iterator for Parameters<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let element = dimensions(self.0);
        let last = match *self.0.get(element)? {
            b')' => return None,
            b'L' => self.0.iter().position(|&b| b == b';')?,
            _ => element,
        };
        self.0.split_off(..last + 1)
    }
}

impl<'a> Parameters<'a> {
    /// The method's return descriptor. A class name may contain `)`, so it can only be found from the front.
    #[inline]
    pub fn return_type(mut self) -> &'a [u8] {
        while self.next().is_some() {}
        rest_at(self.0, 1)
    }
}

#[inline]
pub fn parameters(method: &[u8]) -> Parameters<'_> {
    Parameters(rest_at(method, 1))
}

#[inline]
pub fn parameter_types(method: &[u8]) -> impl Iterator<Item = BasicType> + Clone {
    parameters(method).map(BasicType::of)
}

/// The slots that the parameters take, without a receiver.
#[inline]
pub fn parameter_slots(method: &[u8]) -> u32 {
    parameter_types(method).map(|parameter| u32::from(parameter.slots())).sum()
}

/// The return descriptor: a field descriptor or `V`.
pub fn return_descriptor(method: &[u8]) -> &[u8] {
    parameters(method).return_type()
}

#[inline]
pub fn return_type(method: &[u8]) -> BasicType {
    match method {
        [.., b')', letter] => BasicType::from_letter(*letter),
        _ => BasicType::Reference,
    }
}

/// How many array dimensions a field descriptor or class name has.
#[inline]
pub fn dimensions(descriptor: &[u8]) -> usize {
    descriptor.iter().take_while(|&&b| b == b'[').count()
}

/// The class that a field descriptor names: `C` for `LC;`, an array's own descriptor, and none for a primitive.
#[inline]
pub fn class_name(descriptor: &[u8]) -> Option<&[u8]> {
    match descriptor {
        [b'L', name @ .., b';'] => Some(name),
        [b'[', ..] => Some(descriptor),
        _ => None,
    }
}

/// A field or return descriptor as Java source writes it, such as `java.lang.String[]`.
pub fn java_type(descriptor: &[u8]) -> String {
    let (brackets, element) = descriptor.split_at(dimensions(descriptor));
    let name = class_name(element).map_or_else(|| BasicType::of(element).name().to_owned(), mutf8::to_dotted);
    name + &"[]".repeat(brackets.len())
}

/// A method's parameter types as Java source writes them, such as `int, java.lang.String`.
pub fn java_parameters(method: &[u8]) -> String {
    parameters(method).map(java_type).collect::<Vec<_>>().join(", ")
}
