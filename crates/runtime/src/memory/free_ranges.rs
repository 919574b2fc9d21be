//! A best-fit list of the free parts of a region.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// No two of the ranges touch.
#[derive(Default)]
pub struct FreeRanges {
    /// Each range's start and end.
    by_address: BTreeMap<usize, usize>,
    /// Each range's size and start.
    by_size: BTreeSet<(usize, usize)>,
    total: usize,
}

impl FreeRanges {
    pub const fn new() -> Self {
        Self { by_address: BTreeMap::new(), by_size: BTreeSet::new(), total: 0 }
    }

    pub fn total(&self) -> usize {
        self.total
    }

    pub fn take(&mut self, bytes: usize) -> Option<usize> {
        let &(size, start) = self.by_size.range((bytes, 0)..).next()?;
        self.remove(start);
        self.insert(start + bytes..start + size);
        Some(start)
    }

    /// Returns the free range that this one is now part of.
    pub fn add(&mut self, range: Range<usize>) -> Range<usize> {
        let before = self.by_address.range(..range.start).next_back().filter(|(_, end)| **end == range.start);
        let start = before.map_or(range.start, |(start, _)| *start);
        self.remove(start);
        let end = self.remove(range.end).unwrap_or(range.end);
        self.insert(start..end);
        start..end
    }

    fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.by_address.insert(range.start, range.end);
            self.by_size.insert((range.len(), range.start));
            self.total += range.len();
        }
    }

    /// Returns the end of the free range that starts here, if one does.
    fn remove(&mut self, start: usize) -> Option<usize> {
        let end = self.by_address.remove(&start)?;
        self.by_size.remove(&(end - start, start));
        self.total -= end - start;
        Some(end)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn neighbours_merge_and_the_smallest_fit_is_taken() {
        let mut free = super::FreeRanges::new();
        assert_eq!([0..10, 20..30, 50..58, 10..20].map(|range| free.add(range)), [0..10, 20..30, 50..58, 0..30]);
        assert_eq!([8, 31, 8, 22, 1].map(|bytes| free.take(bytes)), [Some(50), None, Some(0), Some(8), None]);
        assert_eq!(free.total(), 0);
    }
}
