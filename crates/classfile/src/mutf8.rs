//! Modified UTF-8 (JVMS 4.4.7): UTF-16 code units in one to three bytes each, with no zero byte.

use std::borrow::Cow;

use crate::bytes::u8_at;

/// The UTF-16 code units of `bytes`. A byte that starts no sequence stands for itself.
pub fn units(bytes: &[u8]) -> impl Iterator<Item = u16> + Clone {
    let mut at = 0;
    std::iter::from_fn(move || {
        let first = u16::from(*bytes.get(at)?);
        let continues = |i: usize| u8_at(bytes, at + i) & 0xC0 == 0x80;
        let bits = |i: usize| u16::from(bytes[at + i] & 0x3F);
        let (unit, length) = match first {
            0xC0..=0xDF if continues(1) => ((first & 0x1F) << 6 | bits(1), 2),
            0xE0..=0xEF if continues(1) && continues(2) => (first << 12 | bits(1) << 6 | bits(2), 3),
            _ => (first, 1),
        };
        at += length;
        Some(unit)
    })
}

fn to_utf16(bytes: &[u8]) -> Vec<u16> {
    units(bytes).collect()
}

/// For messages: an unpaired surrogate becomes U+FFFD.
pub fn to_str(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => Cow::Owned(String::from_utf16_lossy(&to_utf16(bytes))),
    }
}

/// A class's internal name with dots for slashes, as `Class.getName` gives it.
pub fn to_dotted(name: &[u8]) -> String {
    to_str(name).replace('/', ".")
}

/// How many bytes encode `unit`.
#[inline]
const fn unit_length(unit: u16) -> usize {
    match unit {
        1..=0x7F => 1,
        0 | 0x80..=0x7FF => 2,
        _ => 3,
    }
}

#[inline]
fn push_unit(out: &mut Vec<u8>, unit: u16) {
    let tail = |shift: u16| 0x80 | (unit >> shift) as u8 & 0x3F;
    match unit_length(unit) {
        1 => out.push(unit as u8),
        2 => out.extend([0xC0 | (unit >> 6) as u8, tail(0)]),
        _ => out.extend([0xE0 | (unit >> 12) as u8, tail(6), tail(0)]),
    }
}

pub fn from_utf16(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
    let units = units.into_iter();
    let mut out = Vec::with_capacity(units.size_hint().0);
    units.for_each(|unit| push_unit(&mut out, unit));
    out
}

pub fn from_str(text: &str) -> Cow<'_, [u8]> {
    if text.bytes().all(|b| b != 0 && b < 0xF0) {
        Cow::Borrowed(text.as_bytes())
    } else {
        Cow::Owned(from_utf16(text.encode_utf16()))
    }
}

/// Whether `bytes` is well formed. Class files up to version 47 may hold `overlong` sequences.
pub fn is_valid(bytes: &[u8], overlong: bool) -> bool {
    // No early exit, so that the common case is vectorised.
    if bytes.iter().fold(true, |plain, &b| plain & (b as i8 > 0)) {
        return true;
    }
    let mut rest = bytes;
    loop {
        let length = match *rest {
            [] => return true,
            [1..=0x7F, ..] => 1,
            [0xC0..=0xDF, 0x80..=0xBF, ..] => 2,
            [0xE0..=0xEF, 0x80..=0xBF, 0x80..=0xBF, ..] => 3,
            _ => return false,
        };
        if !overlong && units(rest).next().map(unit_length) != Some(length) {
            return false;
        }
        rest = &rest[length..];
    }
}
