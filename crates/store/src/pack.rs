//! A file of entries.
//!
//! ```text
//! header   magic (8), the number of slots (8)
//! slots    part of the key (4), the entry's offset in units of 8 bytes (4); all zero if free
//! entries  key (16), checksum (8), length (4), age (1), proven (1), padding (2), the bytes, padding to a multiple of 8
//! ```
//!
//! Only entries have checksums: a damaged slot leads to something that fails one.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::directory::{self, Draft};
use crate::mapping::{Mapping, Window};
use crate::{Key, checksum};

pub const SUFFIX: &str = ".pack";

const MAGIC: &[u8; 8] = b"DewarPk1";
const HEADER: usize = 16;
const SLOT: usize = 8;
const ENTRY_HEADER: usize = 32;

/// Runs of used slots are short, as at most half are used. A damaged table must not make a miss slow.
const LONGEST_RUN: usize = 256;

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub key: Key,
    pub bytes: &'a [u8],
    /// How many merges it has come through since it was last used.
    pub age: u8,
    /// A run other than the one that made it has used it.
    pub proven: bool,
}

impl Entry<'_> {
    pub fn size(&self) -> usize {
        ENTRY_HEADER + self.bytes.len().next_multiple_of(8)
    }
}

pub struct Damaged;

pub struct Pack {
    pub path: PathBuf,
    mapping: Mapping,
    slots: usize,
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn tag(key: Key) -> u32 {
    (key.word() >> 32) as u32
}

fn probe(key: Key, slots: usize) -> impl Iterator<Item = usize> {
    (0..slots.min(LONGEST_RUN)).map(move |step| (key.word() as usize).wrapping_add(step) & (slots - 1))
}

impl Pack {
    pub fn open(path: &Path, window: &Window) -> io::Result<Self> {
        let mapping = directory::map(path, window)?;
        let bytes = mapping.bytes();
        let slots = number(bytes, 8).map(usize::from_le_bytes).filter(|_| bytes.starts_with(MAGIC));
        let slots = slots.filter(|slots| slots.is_power_of_two() && *slots <= (bytes.len() - HEADER) / SLOT);
        Ok(Self { path: path.to_owned(), slots: slots.ok_or(io::ErrorKind::InvalidData)?, mapping })
    }

    pub fn size(&self) -> usize {
        self.mapping.bytes().len()
    }

    /// The slot's part of the key, and its entry's offset; `None` if it is free.
    fn slot(&self, index: usize) -> Option<(u32, usize)> {
        let word = u64::from_le_bytes(number(self.mapping.bytes(), HEADER + index * SLOT)?);
        (word != 0).then_some((word as u32, (word >> 32) as usize * 8))
    }

    fn entry(&self, offset: usize) -> Option<Entry<'_>> {
        let file = self.mapping.bytes();
        let (key, sum) = (Key(number(file, offset)?), u64::from_le_bytes(number(file, offset + 16)?));
        let (length, [age, proven]) = (u32::from_le_bytes(number(file, offset + 24)?), number(file, offset + 28)?);
        let bytes = file.get(offset + ENTRY_HEADER..)?.get(..length as usize)?;
        (checksum(bytes, seed(key)) == sum).then_some(Entry { key, bytes, age, proven: proven != 0 })
    }

    pub fn get(&self, key: Key) -> Result<Option<Entry<'_>>, Damaged> {
        for (_, offset) in probe(key, self.slots).map_while(|index| self.slot(index)).filter(|slot| slot.0 == tag(key))
        {
            let entry = self.entry(offset).ok_or(Damaged)?;
            if entry.key == key {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// In the file's order.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry<'_>, Damaged>> {
        let mut offsets: Vec<_> = (0..self.slots).filter_map(|index| self.slot(index)).map(|slot| slot.1).collect();
        offsets.sort_unstable();
        offsets.dedup();
        offsets.into_iter().map(|offset| self.entry(offset).ok_or(Damaged))
    }
}

/// The checksum covers the whole key through its seed.
fn seed(key: Key) -> u64 {
    checksum(key.bytes(), 0)
}

/// Publishes a pack of entries, whose keys differ, in `directory`.
pub fn write(directory: &Path, entries: &[Entry]) -> io::Result<()> {
    let mut slots = vec![0u64; (entries.len() * 2).next_power_of_two()];
    let mut end = HEADER + slots.len() * SLOT;
    for entry in entries {
        let offset = u32::try_from(end / 8).map_err(|_| io::ErrorKind::FileTooLarge)?;
        if let Some(free) = probe(entry.key, slots.len()).find(|&index| slots[index] == 0) {
            slots[free] = u64::from(offset) << 32 | u64::from(tag(entry.key));
        }
        end += entry.size();
    }
    let mut draft = Draft::create(directory.join(directory::unique_name() + SUFFIX), end as u64)?;
    draft.write_all(MAGIC)?;
    [slots.len() as u64].iter().chain(&slots).try_for_each(|word| draft.write_all(&word.to_le_bytes()))?;
    for &Entry { key, bytes, age, proven } in entries {
        let (sum, length) = (checksum(bytes, seed(key)).to_le_bytes(), (bytes.len() as u32).to_le_bytes());
        let padding = &[0; 8][..bytes.len().wrapping_neg() % 8];
        [key.bytes(), &sum[..], &length, &[age, proven.into(), 0, 0], bytes, padding]
            .iter()
            .try_for_each(|part| draft.write_all(part))?;
    }
    draft.publish()
}
