//! Attribute tables, and the attributes of classes (JVMS 4.7).
//!
//! Attributes are decoded when asked for. One that is newer than the class file's version is not seen.

use crate::bytes::{rest_at, slice_at, table, u16_at, u32_at};
use crate::index::header;
use crate::{ClassFile, access};

#[derive(Clone, Copy, Debug)]
pub struct Attribute<'a> {
    pub name_index: u16,
    pub name: &'a [u8],
    pub body: &'a [u8],
}

/// The attributes of a class, member, record component or `Code` attribute.
#[derive(Clone, Debug)]
pub struct Attributes<'a> {
    class: ClassFile<'a>,
    left: u16,
    rest: &'a [u8],
}

impl<'a> Iterator for Attributes<'a> {
    type Item = Attribute<'a>;

    #[inline]
    fn next(&mut self) -> Option<Attribute<'a>> {
        let left = self.left.checked_sub(1)?;
        let whole = self.rest.split_off(..Self::HEADER + u32_at(self.rest, 2) as usize)?;
        self.left = left;
        let name_index = u16_at(whole, 0);
        Some(Attribute { name_index, name: self.class.utf8(name_index), body: &whole[Self::HEADER..] })
    }
}

impl<'a> Attributes<'a> {
    /// An attribute's name and length.
    pub(crate) const HEADER: usize = 6;

    /// `bytes` starts with the table's count.
    #[inline]
    pub(crate) fn new(class: ClassFile<'a>, bytes: &'a [u8]) -> Self {
        Self { class, left: u16_at(bytes, 0), rest: rest_at(bytes, 2) }
    }

    /// What follows the table; none if the table overruns its container.
    pub(crate) fn end(mut self) -> Option<&'a [u8]> {
        while self.next().is_some() {}
        (self.left == 0).then_some(self.rest)
    }

    /// The body of the first attribute called `name`.
    #[inline]
    pub fn get(mut self, name: &[u8]) -> Option<&'a [u8]> {
        self.find(|attribute| attribute.name == name).map(|attribute| attribute.body)
    }

    /// As [`Self::get`], for an attribute that was introduced in version `major`.
    #[inline]
    pub(crate) fn since(self, major: u16, name: &[u8]) -> Option<&'a [u8]> {
        if self.class.major_version() >= major { self.get(name) } else { None }
    }

    /// The generic signature.
    pub fn signature(self) -> Option<&'a [u8]> {
        let class = self.class;
        self.since(49, b"Signature").map(|body| class.utf8(u16_at(body, 0)))
    }

    /// The body of `RuntimeVisibleAnnotations`, which the class library decodes.
    pub fn annotations(self) -> Option<&'a [u8]> {
        self.since(49, b"RuntimeVisibleAnnotations")
    }

    pub fn type_annotations(self) -> Option<&'a [u8]> {
        self.since(49, b"RuntimeVisibleTypeAnnotations")
    }

    pub fn parameter_annotations(self) -> Option<&'a [u8]> {
        self.since(49, b"RuntimeVisibleParameterAnnotations")
    }

    pub fn annotation_default(self) -> Option<&'a [u8]> {
        self.since(49, b"AnnotationDefault")
    }

    /// The descriptors of the visible annotations' types, such as `Ljdk/internal/vm/annotation/Hidden;`. The list ends
    /// early if the attribute is malformed, which is no format error (JVMS 4.8).
    pub fn annotation_types(self) -> impl Iterator<Item = &'a [u8]> {
        let class = self.class;
        let body = self.annotations().unwrap_or_default();
        let mut rest = Some(rest_at(body, 2));
        (0..u16_at(body, 0)).map_while(move |_| {
            let annotation = rest?;
            rest = skip_annotation(annotation);
            Some(class.utf8(u16_at(annotation, 0)))
        })
    }
}

/// What follows the annotation (JVMS 4.7.16) that `bytes` starts with.
fn skip_annotation(bytes: &[u8]) -> Option<&[u8]> {
    // For each open list of values: how many are left, and the size of the name before each.
    let (mut list, mut outer) = ((u16_at(bytes, 2), 2), Vec::new());
    let mut at = 4;
    loop {
        while list.0 == 0 {
            let Some(resumed) = outer.pop() else { return bytes.get(at..) };
            list = resumed;
        }
        list.0 -= 1;
        at += list.1;
        let (size, nested) = match bytes.get(at)? {
            b'e' => (5, None),
            b'@' => (5, Some((u16_at(bytes, at + 3), 2))),
            b'[' => (3, Some((u16_at(bytes, at + 1), 0))),
            _ => (3, None),
        };
        at += size;
        outer.extend(nested.map(|nested| std::mem::replace(&mut list, nested)));
    }
}

/// A list of constant-pool indices.
#[derive(Clone, Debug, Default)]
pub struct Indices<'a>(&'a [[u8; 2]]);

impl<'a> Indices<'a> {
    /// `bytes` starts with the list's count.
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(table(bytes))
    }

    pub fn get(&self, position: usize) -> Option<u16> {
        self.0.get(position).copied().map(u16::from_be_bytes)
    }
}

impl Iterator for Indices<'_> {
    type Item = u16;

    #[inline]
    fn next(&mut self) -> Option<u16> {
        self.0.split_off_first().copied().map(u16::from_be_bytes)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len(), Some(self.0.len()))
    }
}

impl ExactSizeIterator for Indices<'_> {}

#[derive(Clone, Debug)]
pub struct BootstrapMethod<'a> {
    /// The constant-pool index of the method handle.
    pub handle: u16,
    pub arguments: Indices<'a>,
}

/// A row of `InnerClasses`: constant-pool indices, of which `outer` and `name` may be 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InnerClass {
    pub inner: u16,
    pub outer: u16,
    pub name: u16,
    pub flags: u16,
}

/// Constant-pool indices: a class, and a `NameAndType` or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnclosingMethod {
    pub class: u16,
    pub method: u16,
}

/// A row of `MethodParameters`. The name's index is 0 if there is none; it is unchecked, as reflection reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodParameter {
    pub name: u16,
    pub flags: u16,
}

#[derive(Clone, Debug)]
pub struct RecordComponent<'a> {
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub attributes: Attributes<'a>,
}

impl<'a> ClassFile<'a> {
    pub fn source_file(self) -> Option<&'a [u8]> {
        self.attributes().get(b"SourceFile").map(|body| self.utf8(u16_at(body, 0)))
    }

    pub fn bootstrap_count(self) -> u16 {
        self.word(header::BOOTSTRAPS + 1) as u16
    }

    pub fn bootstrap_method(self, number: u16) -> Option<BootstrapMethod<'a>> {
        (number < self.bootstrap_count()).then(|| {
            let row = rest_at(self.bytes, self.word(self.word(header::BOOTSTRAPS) + usize::from(number)));
            BootstrapMethod { handle: u16_at(row, 0), arguments: Indices::new(rest_at(row, 2)) }
        })
    }

    pub fn inner_classes(self) -> impl ExactSizeIterator<Item = InnerClass> + Clone + 'a {
        table::<8>(self.attributes().get(b"InnerClasses").unwrap_or_default()).iter().map(move |row| InnerClass {
            inner: u16_at(row, 0),
            outer: u16_at(row, 2),
            name: u16_at(row, 4),
            flags: access::of_class(u16_at(row, 6), access::OF_INNER_CLASS, self.major_version()),
        })
    }

    pub fn enclosing_method(self) -> Option<EnclosingMethod> {
        let body = self.attributes().since(49, b"EnclosingMethod")?;
        Some(EnclosingMethod { class: u16_at(body, 0), method: u16_at(body, 2) })
    }

    /// The constant-pool index of the nest's host.
    pub fn nest_host(self) -> Option<u16> {
        self.attributes().since(55, b"NestHost").map(|body| u16_at(body, 0))
    }

    pub fn nest_members(self) -> Indices<'a> {
        Indices::new(self.attributes().since(55, b"NestMembers").unwrap_or_default())
    }

    /// None unless the class is sealed.
    pub fn permitted_subclasses(self) -> Option<Indices<'a>> {
        self.attributes().since(61, b"PermittedSubclasses").map(Indices::new)
    }

    /// None unless the class has a `Record` attribute.
    pub fn record_components(self) -> Option<impl ExactSizeIterator<Item = RecordComponent<'a>> + Clone> {
        let body = self.attributes().since(60, b"Record")?;
        let mut rest = rest_at(body, 2);
        Some((0..u16_at(body, 0)).map(move |_| {
            let (row, attributes) = (slice_at(rest, 0, 4), Attributes::new(self, rest_at(rest, 4)));
            rest = attributes.clone().end().unwrap_or_default();
            RecordComponent { name: self.utf8(u16_at(row, 0)), descriptor: self.utf8(u16_at(row, 2)), attributes }
        }))
    }
}
