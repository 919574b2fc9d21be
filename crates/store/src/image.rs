//! A file of memory: ranges of addresses with their content, and notes.
//!
//! ```text
//! magic (8), checksum of all that follows (8), the number of ranges (8), the notes' length (8)
//! each range's start and end (16), the notes, then from a page on each range's pages
//! ```

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::mapping::{Mapping, PAGE};
use crate::{Window, checksum, directory};

const MAGIC: &[u8; 8] = b"DewarIm1";
const CHECKED_FROM: usize = 16;
const HEADER: usize = 32;

pub struct Image {
    pub path: PathBuf,
    pub ranges: Vec<Range<usize>>,
    pub notes: Vec<u8>,
    /// Parts of it are moved away, so it is never unmapped.
    mapping: std::mem::ManuallyDrop<Mapping>,
}

fn pages(range: &Range<usize>) -> Range<usize> {
    range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE)
}

fn content_start(ranges: usize, notes: usize) -> usize {
    (HEADER + 16 * ranges + notes).next_multiple_of(PAGE)
}

impl Image {
    /// Maps the file, and checks all of it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mapping = directory::map(path, &Window::default())?;
        mapping.populate();
        let bytes = mapping.bytes();
        let word = |index: usize| bytes.get(index * 8..)?.first_chunk().copied().map(usize::from_le_bytes);
        let read = || {
            bytes.starts_with(MAGIC).then_some(())?;
            word(1).filter(|&sum| sum as u64 == checksum(&bytes[CHECKED_FROM..], 0))?;
            let ranges = (0..word(2)?).map(|i| Some(word(4 + 2 * i)?..word(5 + 2 * i)?)).collect::<Option<Vec<_>>>()?;
            let notes = bytes.get(HEADER + 16 * ranges.len()..)?.get(..word(3)?)?.to_vec();
            let add = |end: usize, range: &Range<usize>| {
                range.end.checked_next_multiple_of(PAGE).filter(|_| !range.is_empty())?;
                end.checked_add(pages(range).len())
            };
            let end = ranges.iter().try_fold(content_start(ranges.len(), notes.len()), add)?;
            (end == bytes.len()).then_some((ranges, notes))
        };
        let (ranges, notes) = read().ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "it is damaged"))?;
        Ok(Self { path: path.to_owned(), ranges, notes, mapping: std::mem::ManuallyDrop::new(mapping) })
    }

    /// Puts the ranges' pages at their addresses, writable and private.
    ///
    /// # Safety
    /// Those pages are the caller's and not in use, and this is called once.
    pub unsafe fn place(&self) -> io::Result<()> {
        let mut offset = content_start(self.ranges.len(), self.notes.len());
        for pages in self.ranges.iter().map(pages) {
            // SAFETY: the caller's promise. Nothing reads the mapping after `open`.
            unsafe { self.mapping.move_part(offset..offset + pages.len(), pages.start) }?;
            offset += pages.len();
        }
        Ok(())
    }
}

/// Writes an image of these slices of memory, which are not empty and share no page. The rest of each page is saved as zero.
pub fn write(out: &mut impl Write, parts: &[&[u8]], notes: &[u8]) -> io::Result<()> {
    let ranges: Vec<_> = parts.iter().map(|part| part.as_ptr() as usize..part.as_ptr() as usize + part.len()).collect();
    let words = [ranges.len(), notes.len()].into_iter().chain(ranges.iter().flat_map(|range| [range.start, range.end]));
    let mut file: Vec<u8> = MAGIC.iter().copied().chain([0; 8]).chain(words.flat_map(usize::to_le_bytes)).collect();
    file.extend(notes);
    for (part, range) in parts.iter().zip(&ranges) {
        file.resize(file.len().next_multiple_of(PAGE) + range.start % PAGE, 0);
        file.extend(*part);
    }
    file.resize(file.len().next_multiple_of(PAGE), 0);
    let sum = checksum(&file[CHECKED_FROM..], 0);
    file[MAGIC.len()..CHECKED_FROM].copy_from_slice(&sum.to_le_bytes());
    out.write_all(&file)
}
