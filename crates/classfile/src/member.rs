//! Fields and methods (JVMS 4.5, 4.6), and their look-up by name and descriptor.

use std::fmt;

use crate::bytes::{rest_at, slice_at, u8_at, u16_at, u32_at};
use crate::index::{SCAN_LIMIT, header, record};
use crate::{Attributes, BasicType, ClassFile, Code, Indices, MethodParameter, access, descriptor, mutf8};

/// The hash by which members are found. It is stored in indices, so it depends on nothing but its arguments.
#[inline]
pub const fn member_hash(name: &[u8], descriptor: &[u8]) -> u32 {
    (absorb(absorb(0, name), descriptor) >> 32) as u32
}

#[inline]
const fn absorb(mut state: u64, text: &[u8]) -> u64 {
    const fn mix(state: u64, word: u64) -> u64 {
        (state.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }
    let mut rest = text;
    while let Some((word, tail)) = rest.split_first_chunk() {
        state = mix(state, u64::from_le_bytes(*word));
        rest = tail;
    }
    // The last bytes are read by loads that overlap, which avoids a loop.
    let last = match (text.last_chunk(), text.first_chunk(), text.last_chunk()) {
        (Some(word), _, _) => u64::from_le_bytes(*word),
        (_, Some(low), Some(high)) => u32::from_le_bytes(*low) as u64 | (u32::from_le_bytes(*high) as u64) << 32,
        _ if text.is_empty() => 0,
        _ => u32::from_le_bytes([text[0], text[text.len() / 2], text[text.len() - 1], 0]) as u64,
    };
    mix(state.wrapping_add((text.len() as u64) << 24), last)
}

/// A member section of the index.
#[derive(Clone, Copy)]
pub(crate) struct Members<'a> {
    class: ClassFile<'a>,
    pub hashes: &'a [u32],
    /// The records, and all that follows them.
    rest: &'a [u32],
}

impl<'a> Members<'a> {
    #[inline]
    pub fn get(self, index: u16) -> Member<'a> {
        let hash = self.hashes[usize::from(index)];
        let record = &self.rest.as_chunks().0[usize::from(index)];
        Member { class: self.class, record, hash, index }
    }

    #[inline]
    fn iter(self) -> impl ExactSizeIterator<Item = Member<'a>> + DoubleEndedIterator + Clone {
        (0..self.hashes.len() as u16).map(move |index| self.get(index))
    }

    /// The members' numbers in the order of their keys; empty if the section is small enough to scan.
    pub fn sorted(self) -> &'a [u32] {
        let count = self.hashes.len();
        if count > SCAN_LIMIT { &self.rest[count * record::LENGTH..][..count] } else { &[] }
    }

    /// A name and descriptor that two members have.
    pub fn duplicate(self) -> Option<(&'a [u8], &'a [u8])> {
        let key = |number: usize| self.get(number as u16).key();
        let alike = |a: usize, b: usize| self.hashes[a] == self.hashes[b] && key(a) == key(b);
        match self.sorted() {
            [] => (0..self.hashes.len()).find(|&a| (0..a).any(|b| alike(a, b))).map(key),
            sorted => sorted.windows(2).find(|it| alike(it[0] as usize, it[1] as usize)).map(|it| key(it[0] as usize)),
        }
    }

    #[inline]
    fn find(self, name: &[u8], descriptor: &[u8], hash: u32) -> Option<Member<'a>> {
        let sorted = self.sorted();
        if sorted.is_empty() {
            let candidates = (0..).zip(self.hashes).filter(|&(_, &other)| other == hash);
            return candidates.map(|(i, _)| self.get(i)).find(|member| member.key() == (name, descriptor));
        }
        let found = sorted.binary_search_by(|&i| {
            self.hashes[i as usize].cmp(&hash).then_with(|| self.get(i as u16).key().cmp(&(name, descriptor)))
        });
        found.ok().map(|at| self.get(sorted[at] as u16))
    }
}

/// What fields and methods have in common.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    class: ClassFile<'a>,
    record: &'a [u32; record::LENGTH],
    hash: u32,
    index: u16,
}

impl<'a> Member<'a> {
    #[inline]
    fn item(self, at: usize) -> u16 {
        u16_at(self.class.bytes, self.record[record::OFFSET] as usize + at)
    }

    /// The name and the descriptor.
    #[inline]
    pub fn key(self) -> (&'a [u8], &'a [u8]) {
        (self.class.utf8(self.item(2)), self.class.utf8(self.item(4)))
    }
}

macro_rules! member_view {
    ($view:ident) => {
        #[derive(Clone, Copy)]
        pub struct $view<'a>(Member<'a>);

        impl<'a> $view<'a> {
            /// The class that declares this member.
            #[inline]
            pub fn class(self) -> ClassFile<'a> {
                self.0.class
            }

            /// This member's position in the class file.
            #[inline]
            pub fn index(self) -> u16 {
                self.0.index
            }

            /// The access flags, without the bits that the VM must ignore.
            #[inline]
            pub fn flags(self) -> u16 {
                self.0.record[record::FLAGS] as u16
            }

            #[inline]
            pub fn is_static(self) -> bool {
                self.flags() & access::STATIC != 0
            }

            #[inline]
            pub fn name_index(self) -> u16 {
                self.0.item(2)
            }

            #[inline]
            pub fn descriptor_index(self) -> u16 {
                self.0.item(4)
            }

            #[inline]
            pub fn name(self) -> &'a [u8] {
                self.0.class.utf8(self.name_index())
            }

            #[inline]
            pub fn descriptor(self) -> &'a [u8] {
                self.0.class.utf8(self.descriptor_index())
            }

            /// The [`member_hash`] of the name and descriptor.
            #[inline]
            pub fn hash(self) -> u32 {
                self.0.hash
            }

            #[inline]
            pub fn attributes(self) -> Attributes<'a> {
                Attributes::new(self.0.class, rest_at(self.0.class.bytes, self.0.record[record::OFFSET] as usize + 6))
            }
        }

        impl fmt::Debug for $view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "{:?}.{} {}", self.class(), mutf8::to_str(self.name()), mutf8::to_str(self.descriptor()))
            }
        }
    };
}

member_view!(Field);
member_view!(Method);

impl Field<'_> {
    #[inline]
    pub fn basic_type(self) -> BasicType {
        BasicType::of(self.descriptor())
    }

    /// The constant-pool index of a static field's initial value. Instance fields have none (JVMS 4.7.2).
    pub fn constant_value(self) -> Option<u16> {
        if self.is_static() { self.attributes().get(b"ConstantValue").map(|body| u16_at(body, 0)) } else { None }
    }
}

impl<'a> Method<'a> {
    /// The receiver included; `long` and `double` count twice.
    #[inline]
    pub fn argument_slots(self) -> u16 {
        (self.0.record[record::FLAGS] >> 16) as u16
    }

    #[inline]
    pub fn return_type(self) -> BasicType {
        descriptor::return_type(self.descriptor())
    }

    #[inline]
    pub fn code(self) -> Option<Code<'a>> {
        let (class, at) = (self.0.class, self.0.record[record::CODE] as usize);
        (at != 0).then(|| Code::new(class, slice_at(class.bytes, at, u32_at(class.bytes, at - 4) as usize)))
    }

    /// The constant-pool indices of the classes in the `throws` clause.
    pub fn exceptions(self) -> Indices<'a> {
        Indices::new(self.attributes().get(b"Exceptions").unwrap_or_default())
    }

    /// The `MethodParameters` attribute.
    pub fn parameters(self) -> Option<impl ExactSizeIterator<Item = MethodParameter> + Clone + 'a> {
        let body = self.attributes().get(b"MethodParameters")?;
        let rows = slice_at(body, 1, 4 * usize::from(u8_at(body, 0))).chunks_exact(4);
        Some(rows.map(|row| MethodParameter { name: u16_at(row, 0), flags: u16_at(row, 2) }))
    }
}

impl<'a> ClassFile<'a> {
    #[inline]
    pub(crate) fn members(self, section: usize) -> Members<'a> {
        let (hashes, rest) = self.index[self.word(section)..].split_at(self.word(section + 1));
        Members { class: self, hashes, rest }
    }

    #[inline]
    pub fn field_count(self) -> u16 {
        self.word(header::FIELDS + 1) as u16
    }

    #[inline]
    pub fn method_count(self) -> u16 {
        self.word(header::METHODS + 1) as u16
    }

    /// Panics unless `index` is below [`Self::field_count`].
    #[inline]
    pub fn field(self, index: u16) -> Field<'a> {
        Field(self.members(header::FIELDS).get(index))
    }

    /// Panics unless `index` is below [`Self::method_count`].
    #[inline]
    pub fn method(self, index: u16) -> Method<'a> {
        Method(self.members(header::METHODS).get(index))
    }

    #[inline]
    pub fn fields(self) -> impl ExactSizeIterator<Item = Field<'a>> + DoubleEndedIterator + Clone {
        self.members(header::FIELDS).iter().map(Field)
    }

    #[inline]
    pub fn methods(self) -> impl ExactSizeIterator<Item = Method<'a>> + DoubleEndedIterator + Clone {
        self.members(header::METHODS).iter().map(Method)
    }

    /// `hash` is the [`member_hash`] of `name` and `descriptor`.
    pub fn find_field(self, name: &[u8], descriptor: &[u8], hash: u32) -> Option<Field<'a>> {
        self.members(header::FIELDS).find(name, descriptor, hash).map(Field)
    }

    /// `hash` is the [`member_hash`] of `name` and `descriptor`.
    pub fn find_method(self, name: &[u8], descriptor: &[u8], hash: u32) -> Option<Method<'a>> {
        self.members(header::METHODS).find(name, descriptor, hash).map(Method)
    }
}
