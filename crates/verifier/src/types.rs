//! Verification types (JVMS 4.10.1.2).
//!
//! A type is eight bytes and names its class by a span of the class file, so nothing is interned or hashed. Two types
//! with different spans may still have the same name: [`Names::same`] decides.

use dewar_classfile::{BasicType, ClassFile, descriptor, mutf8};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The slot after a `Long` or `Double`.
    Half,
    Null,
    UninitializedThis,
    /// Made by the `new` at this bci.
    Uninitialized(u16),
    /// Leads to this bci.
    ReturnAddress(u16),
    /// A class or interface, or an array of them.
    Class {
        dimensions: u8,
        length: u16,
        start: u32,
    },
    /// An array whose innermost elements are primitive.
    Primitives {
        dimensions: u8,
        element: BasicType,
    },
}

/// The names that the verifier needs whether or not the class mentions them. They have the first spans.
const KNOWN: &[u8] =
    b"java/lang/Object java/lang/String java/lang/Class java/lang/Throwable java/lang/invoke/MethodType \
      java/lang/invoke/MethodHandle";

/// The type that the `number`th word of [`KNOWN`] names.
const fn known(mut number: usize) -> Type {
    let (mut start, mut end) = (0, 0);
    loop {
        if end == KNOWN.len() || KNOWN[end] == b' ' {
            if number == 0 {
                return Type::Class { dimensions: 0, length: (end - start) as u16, start: start as u32 };
            }
            (number, start) = (number - 1, end + 1);
        }
        end += 1;
    }
}

impl Type {
    pub const OBJECT: Self = known(0);
    pub const STRING: Self = known(1);
    pub const CLASS: Self = known(2);
    pub const THROWABLE: Self = known(3);
    pub const METHOD_TYPE: Self = known(4);
    pub const METHOD_HANDLE: Self = known(5);

    /// The type of a primitive value; `Top` for `void` and references.
    #[inline]
    pub fn primitive(basic: BasicType) -> Self {
        match basic {
            BasicType::Float => Self::Float,
            BasicType::Long => Self::Long,
            BasicType::Double => Self::Double,
            BasicType::Reference | BasicType::Void => Self::Top,
            _ => Self::Int,
        }
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }

    /// Null, or an object whose constructor has been called.
    #[inline]
    pub fn is_initialized(self) -> bool {
        matches!(self, Self::Null | Self::Class { .. } | Self::Primitives { .. })
    }

    #[inline]
    pub fn is_reference(self) -> bool {
        self.is_initialized() || matches!(self, Self::UninitializedThis | Self::Uninitialized(_))
    }

    #[inline]
    pub fn dimensions(self) -> u8 {
        match self {
            Self::Class { dimensions, .. } | Self::Primitives { dimensions, .. } => dimensions,
            _ => 0,
        }
    }

    /// How many times an element can be taken with a reference for a result.
    pub fn reference_dimensions(self) -> u8 {
        self.dimensions() - u8::from(matches!(self, Self::Primitives { .. }))
    }

    pub const ENCODED_SIZE: usize = 8;

    /// For a class or an array.
    pub fn encode(self) -> [u8; Self::ENCODED_SIZE] {
        let (element, span) = match self {
            Self::Class { length, start, .. } => (BasicType::Reference, u64::from(length) << 32 | u64::from(start)),
            Self::Primitives { element, .. } => (element, 0),
            _ => (BasicType::Void, 0),
        };
        (span << 16 | u64::from(self.dimensions()) << 8 | element as u64).to_le_bytes()
    }

    pub fn decode(bytes: &[u8; Self::ENCODED_SIZE]) -> Option<Self> {
        let ([element, dimensions, ..], span) = (*bytes, u64::from_le_bytes(*bytes) >> 16);
        if element == BasicType::Reference as u8 {
            return Some(Self::Class { dimensions, length: (span >> 32) as u16, start: span as u32 });
        }
        Some(Self::Primitives { dimensions, element: BasicType::from_array_code(element).filter(|_| dimensions > 0)? })
    }

    /// The same innermost elements in another number of dimensions.
    #[inline]
    pub fn with_dimensions(self, dimensions: u8) -> Self {
        match self {
            Self::Class { length, start, .. } => Self::Class { dimensions, length, start },
            Self::Primitives { element, .. } if dimensions == 0 => Self::primitive(element),
            Self::Primitives { element, .. } => Self::Primitives { dimensions, element },
            other => other,
        }
    }
}

/// The text that spans refer to: [`KNOWN`], then the class file, then the names that inference came across.
pub(crate) struct Names<'a> {
    class: ClassFile<'a>,
    learned: Vec<u8>,
}

impl<'a> Names<'a> {
    pub fn new(class: ClassFile<'a>) -> Self {
        Self { class, learned: Vec::new() }
    }

    /// `name` lies within the class file.
    #[inline]
    fn span(&self, name: &'a [u8], dimensions: u8) -> Type {
        let offset = name.as_ptr().addr().wrapping_sub(self.class.bytes().as_ptr().addr());
        Type::Class { dimensions, length: name.len() as u16, start: offset.wrapping_add(KNOWN.len()) as u32 }
    }

    /// The type of a field descriptor that lies within the class file; `Top` for `V`.
    #[inline]
    pub fn of_descriptor(&self, field: &'a [u8]) -> Type {
        let dimensions = descriptor::dimensions(field);
        match &field[dimensions..] {
            [b'L', name @ .., b';'] => self.span(name, dimensions as u8),
            element if dimensions == 0 => Type::primitive(BasicType::of(element)),
            element => Type::Primitives { dimensions: dimensions as u8, element: BasicType::of(element) },
        }
    }

    /// The type that a `Class` constant names.
    #[inline]
    pub fn of_constant(&self, index: u16) -> Type {
        let name = self.class.class_name(index);
        if name.starts_with(b"[") { self.of_descriptor(name) } else { self.span(name, 0) }
    }

    /// The type of a class whose name comes from elsewhere.
    pub fn learn(&mut self, name: &[u8]) -> Type {
        let start = KNOWN.len() + self.class.bytes().len() + self.learned.len();
        self.learned.extend_from_slice(name);
        Type::Class { dimensions: 0, length: name.len() as u16, start: start as u32 }
    }

    /// The name of a class, or of an array's innermost class; otherwise empty.
    #[inline]
    pub fn name(&self, of: Type) -> &[u8] {
        let Type::Class { length, start, .. } = of else { return &[] };
        let mut start = start as usize;
        for text in [KNOWN, self.class.bytes(), &self.learned] {
            match start.checked_sub(text.len()) {
                Some(beyond) => start = beyond,
                None => return text.get(start..start + usize::from(length)).unwrap_or_default(),
            }
        }
        &[]
    }

    #[inline]
    pub fn same(&self, a: Type, b: Type) -> bool {
        match (a, b) {
            (Type::Class { dimensions, length, start }, Type::Class { dimensions: d, length: l, start: s }) => {
                (dimensions, length) == (d, l) && (start == s || self.name(a) == self.name(b))
            }
            _ => a == b,
        }
    }

    pub fn show(&self, shown: Type) -> String {
        let brackets = "[".repeat(shown.dimensions().into());
        match shown {
            Type::Top => "top".into(),
            Type::Int => "integer".into(),
            Type::Float => "float".into(),
            Type::Long => "long".into(),
            Type::Double => "double".into(),
            Type::Half => "half of a long or double".into(),
            Type::Null => "null".into(),
            Type::UninitializedThis => "uninitializedThis".into(),
            Type::Uninitialized(bci) => format!("uninitialized {bci}"),
            Type::ReturnAddress(_) => "returnAddress".into(),
            Type::Class { dimensions: 0, .. } => format!("'{}'", mutf8::to_str(self.name(shown))),
            Type::Class { .. } => format!("'{brackets}L{};'", mutf8::to_str(self.name(shown))),
            Type::Primitives { element, .. } => format!("'{brackets}{}'", char::from(element.letter())),
        }
    }
}
