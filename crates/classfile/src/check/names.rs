//! The syntax of names (JVMS 4.2) and descriptors (JVMS 4.3).

use super::{Checked, Checker};
use crate::{descriptor, mutf8, tag};

#[derive(Clone, Copy)]
pub(super) enum Syntax {
    ClassName,
    FieldName,
    MethodName,
    FieldDescriptor,
    MethodDescriptor,
}

impl Syntax {
    fn accepts(self, text: &[u8]) -> bool {
        match self {
            Self::ClassName => is_class_name(text),
            Self::FieldName => is_unqualified(text, |_| false),
            Self::MethodName => {
                is_unqualified(text, |byte| matches!(byte, b'<' | b'>')) || matches!(text, b"<init>" | b"<clinit>")
            }
            Self::FieldDescriptor => is_field_descriptor(text),
            Self::MethodDescriptor => is_method_descriptor(text),
        }
    }

    fn noun(self) -> &'static str {
        ["class name", "field name", "method name", "field signature", "method signature"][self as usize]
    }
}

#[inline]
fn is_unqualified(name: &[u8], also_forbidden: impl Fn(u8) -> bool) -> bool {
    !name.is_empty() && !name.iter().any(|&byte| matches!(byte, b'.' | b';' | b'[' | b'/') || also_forbidden(byte))
}

/// The length of the binary name that `text` starts with, which ends at a `;` or with `text`.
fn binary_name_length(text: &[u8]) -> Option<usize> {
    let mut part_start = 0;
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'/' | b';' if at == part_start => return None,
            b'.' | b'[' => return None,
            b';' => return Some(at),
            b'/' => part_start = at + 1,
            _ => {}
        }
    }
    (part_start < text.len()).then_some(text.len())
}

/// Whether `name` is a class's internal name, or an array's descriptor.
pub fn is_class_name(name: &[u8]) -> bool {
    if name.starts_with(b"[") { is_field_descriptor(name) } else { binary_name_length(name) == Some(name.len()) }
}

/// What follows the field descriptor that `text` starts with.
fn skip_field_descriptor(text: &[u8]) -> Option<&[u8]> {
    let dimensions = u8::try_from(descriptor::dimensions(text)).ok()?;
    match &text[dimensions.into()..] {
        [b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z', rest @ ..] => Some(rest),
        [b'L', rest @ ..] => rest.get(binary_name_length(rest)? + 1..),
        _ => None,
    }
}

fn is_field_descriptor(text: &[u8]) -> bool {
    skip_field_descriptor(text).is_some_and(<[u8]>::is_empty)
}

fn is_method_descriptor(text: &[u8]) -> bool {
    let mut rest = text.strip_prefix(b"(");
    while let Some(parameters) = rest {
        if let Some(result) = parameters.strip_prefix(b")") {
            return result == b"V" || is_field_descriptor(result);
        }
        rest = skip_field_descriptor(parameters);
    }
    false
}

impl Checker<'_> {
    /// Checks that a constant is text of the given syntax.
    #[inline]
    pub(super) fn text(&mut self, index: u16, syntax: Syntax) -> Checked {
        let is_known = self.known.get(usize::from(index)).is_some_and(|known| known & 1 << syntax as u8 != 0);
        if is_known { Ok(()) } else { self.new_text(index, syntax) }
    }

    fn new_text(&mut self, index: u16, syntax: Syntax) -> Checked {
        self.expect(index, tag::UTF8, syntax.noun())?;
        let text = self.class.utf8(index);
        if !syntax.accepts(text) {
            return self.fail(format_args!("Illegal {} \"{}\"", syntax.noun(), mutf8::to_str(text)));
        }
        self.known[usize::from(index)] |= 1 << syntax as u8;
        Ok(())
    }

    /// Initialisers return nothing, and since version 51 a class's takes nothing (JVMS 2.9).
    pub(super) fn initializer_descriptor(&self, name: &[u8], method: &[u8]) -> Checked {
        let fits = match name {
            b"<clinit>" if self.major >= 51 => method == b"()V",
            [b'<', ..] => method.ends_with(b")V"),
            _ => true,
        };
        if fits {
            return Ok(());
        }
        self.fail(format_args!(
            "Method \"{}\" has illegal signature \"{}\"",
            mutf8::to_str(name),
            mutf8::to_str(method)
        ))
    }
}
