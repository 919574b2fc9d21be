//! Version 2.0 of the format that `jstat` reads: a header, and then entries that each describe and hold one counter.

use std::collections::BTreeMap;

pub(crate) const FILE_SIZE: usize = 32 << 10;
pub(crate) const HEADER_SIZE: usize = 32;
const ENTRY_HEADER_SIZE: usize = 20;

/// The magic number, then: little-endian, version 2.0, and ready to be read.
const START: [u8; 8] = [0xca, 0xfe, 0xc0, 0xc0, 1, 2, 0, 1];

pub mod units {
    pub const NONE: u8 = 1;
    pub const BYTES: u8 = 2;
    pub const TICKS: u8 = 3;
    pub const EVENTS: u8 = 4;
    pub const TEXT: u8 = 5;
    pub const HERTZ: u8 = 6;
}

pub mod variability {
    pub const CONSTANT: u8 = 1;
    pub const VARIABLE: u8 = 3;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Number(i64),
    /// Text ends at the first NUL. Readers keep each counter's address, so the length must never change.
    Bytes(Vec<u8>),
}

impl Value {
    /// Text that is cut short or padded to `room` bytes.
    pub fn text(text: &str, room: usize) -> Self {
        let mut bytes = text.as_bytes()[..text.floor_char_boundary(room)].to_vec();
        bytes.resize(room + 1, 0);
        Self::Bytes(bytes)
    }

    pub fn as_number(&self) -> Option<i64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn as_text(&self) -> Option<String> {
        if let Self::Bytes(bytes) = self { Some(until_nul(bytes)) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct Counter {
    pub name: String,
    pub units: u8,
    pub variability: u8,
    pub value: Value,
}

fn until_nul(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

fn word(number: usize) -> [u8; 4] {
    (number as u32).to_le_bytes()
}

/// The used part of a file. The counters from the first that does not fit are left out.
pub fn encode(counters: &[Counter]) -> Vec<u8> {
    let (mut bytes, mut count) = (vec![0; HEADER_SIZE], 0);
    for Counter { name, units, variability, value } in counters {
        let number = value.as_number().unwrap_or(0).to_le_bytes();
        let (kind, vector, data) = match value {
            Value::Number(_) => (b'J', 0, &number[..]),
            Value::Bytes(bytes) => (b'B', bytes.len(), &bytes[..]),
        };
        let (start, data_offset) = (bytes.len(), (ENTRY_HEADER_SIZE + name.len() + 1).next_multiple_of(8));
        let length = (data_offset + data.len()).next_multiple_of(8);
        if start + length > FILE_SIZE {
            break;
        }
        let traits = [kind, name.starts_with("java.").into(), *units, *variability];
        bytes.extend([word(length), word(ENTRY_HEADER_SIZE), word(vector), traits, word(data_offset)].as_flattened());
        bytes.extend(name.as_bytes());
        bytes.resize(start + data_offset, 0);
        bytes.extend(data);
        bytes.resize(start + length, 0);
        count += 1;
    }
    // After the bytes in use come the overflow, and a 64-bit stamp that changes when entries are added.
    let header = [bytes.len(), 0, count, 0, HEADER_SIZE, count].map(word);
    bytes[..HEADER_SIZE].copy_from_slice(&[&START, header.as_flattened()].concat());
    bytes
}

/// None if the bytes are not such a file. Any user may have written them.
pub fn decode(bytes: &[u8]) -> Option<BTreeMap<String, Value>> {
    let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let mut rest = bytes.get(word(bytes, 24)?..).filter(|_| bytes.starts_with(&START))?;
    let entry = |_| {
        let entry = rest.split_off(..word(rest, 0)?)?;
        let data = entry.get(word(entry, 16)?..)?;
        let value = match word(entry, 8)? {
            0 => Value::Number(i64::from_le_bytes(*data.first_chunk()?)),
            length => Value::Bytes(data.get(..length)?.to_vec()),
        };
        Some((until_nul(entry.get(word(entry, 4)?..)?), value))
    };
    (0..word(bytes, 28)?).map(entry).collect()
}
