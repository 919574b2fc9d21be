//! `java.lang.String`: making, reading and interning.

use std::borrow::Cow;

use dewar_classfile::{BasicType, mutf8};
use dewar_layout::Ref;

use crate::{Class, Cx, Handle, Root, Strength, Throws, class, collect, exceptions, field, globals};

/// A string's characters, as it keeps them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chars<'a> {
    Latin1(&'a [u8]),
    /// UTF-16, in the machine's byte order. At least one character is beyond Latin-1.
    Utf16(&'a [u8]),
}

impl<'a> Chars<'a> {
    pub fn bytes(self) -> &'a [u8] {
        let (Self::Latin1(bytes) | Self::Utf16(bytes)) = self;
        bytes
    }

    pub fn units(self) -> impl ExactSizeIterator<Item = u16> + Clone + 'a {
        let (bytes, shift) = (self.bytes(), usize::from(matches!(self, Self::Utf16(_))));
        (0..bytes.len() >> shift).map(move |i| {
            if shift == 0 { bytes[i].into() } else { u16::from_ne_bytes([bytes[2 * i], bytes[2 * i + 1]]) }
        })
    }

    fn hash(self) -> u32 {
        crate::memory::table::hash_bytes(self.bytes())
    }
}

/// Runs `work` on the form in which a string would keep these UTF-16 code units.
fn with_units<T>(units: impl Iterator<Item = u16> + Clone, work: impl FnOnce(Chars) -> T) -> T {
    if units.clone().all(|unit| unit < 0x100) {
        work(Chars::Latin1(&units.map(|unit| unit as u8).collect::<Vec<_>>()))
    } else {
        work(Chars::Utf16(&units.flat_map(u16::to_ne_bytes).collect::<Vec<_>>()))
    }
}

fn with_mutf8<T>(text: &[u8], work: impl FnOnce(Chars) -> T) -> T {
    if text.is_ascii() { work(Chars::Latin1(text)) } else { with_units(mutf8::units(text), work) }
}

pub fn chars<'a>(cx: &'a Cx, string: Handle) -> Chars<'a> {
    let bytes = string.array_in(cx, field!("java/lang/String", "value": Ref));
    if string.get(cx, field!("java/lang/String", "coder": u8)) == 0 {
        Chars::Latin1(bytes)
    } else {
        Chars::Utf16(bytes)
    }
}

fn from_chars<'s>(cx: &mut Cx<'s>, chars: Chars) -> Throws<Handle<'s>> {
    let string = cx.allocate(class!("java/lang/String"))?;
    let cx = &mut cx.scope();
    let value = cx.new_array(Class::primitive(BasicType::Byte), chars.bytes().len())?;
    value.elements_mut(cx).copy_from_slice(chars.bytes());
    string.set_ref(cx, field!("java/lang/String", "value": Ref), value);
    string.set(cx, field!("java/lang/String", "coder": u8), matches!(chars, Chars::Utf16(_)).into());
    Ok(string)
}

pub fn from_utf16<'s>(cx: &mut Cx<'s>, units: &[u16]) -> Throws<Handle<'s>> {
    with_units(units.iter().copied(), |chars| from_chars(cx, chars))
}

pub fn from_mutf8<'s>(cx: &mut Cx<'s>, text: &[u8]) -> Throws<Handle<'s>> {
    with_mutf8(text, |chars| from_chars(cx, chars))
}

pub fn from_str<'s>(cx: &mut Cx<'s>, text: &str) -> Throws<Handle<'s>> {
    from_mutf8(cx, &mutf8::from_str(text))
}

pub fn as_mutf8<'a>(cx: &'a Cx, string: Handle) -> Cow<'a, [u8]> {
    match chars(cx, string) {
        Chars::Latin1(bytes) if bytes.iter().all(|&byte| byte as i8 > 0) => bytes.into(),
        chars => mutf8::from_utf16(chars.units()).into(),
    }
}

pub fn to_mutf8(cx: &Cx, string: Handle) -> Vec<u8> {
    as_mutf8(cx, string).into_owned()
}

/// For messages: an unpaired surrogate becomes U+FFFD.
pub fn to_string(cx: &Cx, string: Handle) -> String {
    char::decode_utf16(chars(cx, string).units()).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

fn keep_if_alive(root: Root) -> bool {
    !root.slot().get().is_null() || (root.free(), false).1
}

/// Frees the cells of dead strings, and throws if that leaves too few.
#[cold]
fn make_room(cx: &mut Cx) -> Throws<()> {
    collect::collect_thoroughly(cx, "String Table");
    globals().strings.lock().retain(keep_if_alive);
    if Strength::Weak.is_scarce() { Err(exceptions::out_of_memory(cx, "Too many interned strings")) } else { Ok(()) }
}

/// The interned string with these characters. If there is none, `new` becomes it.
fn find_or_add<'s>(cx: &Cx<'s>, wanted: Chars, new: Option<Handle>) -> Option<Handle<'s>> {
    let (mut table, hash) = (globals().strings.lock(), wanted.hash());
    let found = table.candidates(hash).filter_map(|root| root.get(cx)).find(|&other| chars(cx, other) == wanted);
    found.or_else(|| {
        let new = new?;

        table.insert_pruning(&globals().arena, hash, Root::with_strength(cx, Strength::Weak, Some(new)), keep_if_alive);
        Some(cx.keep(new))
    })
}

/// `String.intern`.
pub fn intern<'s>(cx: &mut Cx<'s>, string: Handle) -> Throws<Handle<'s>> {
    if Strength::Weak.is_scarce() && find_or_add(cx, chars(cx, string), None).is_none() {
        make_room(cx)?;
    }
    Ok(find_or_add(cx, chars(cx, string), Some(string)).expect("found or added"))
}

/// The interned string for a name or a constant.
pub fn intern_mutf8<'s>(cx: &mut Cx<'s>, text: &[u8]) -> Throws<Handle<'s>> {
    with_mutf8(text, |chars| match find_or_add(cx, chars, None) {
        Some(string) => Ok(string),
        None => from_chars(cx, chars).and_then(|string| intern(cx, string)),
    })
}

/// Every interned string.
pub fn interned<'s>(cx: &Cx<'s>) -> Vec<Handle<'s>> {
    globals().strings.lock().values().filter_map(|root| root.get(cx)).collect()
}
