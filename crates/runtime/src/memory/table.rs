//! A hash table that lives in metadata, and so can be stored and mapped with it.

use std::cell::Cell;

use parking_lot::{Mutex, MutexGuard};

use super::arena::{Arena, Meta, MetaSlice};

type Bucket<T> = Cell<Option<(u32, T)>>;

/// An open-addressed set of small values. The caller supplies hashes and equality.
pub struct Table<T> {
    buckets: Cell<MetaSlice<Bucket<T>>>,
    len: Cell<u32>,
}

// SAFETY: the cells are reached only through `Locked`, which holds the table's lock.
unsafe impl<T: Send> Sync for Table<T> {}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { buckets: Cell::default(), len: Cell::new(0) }
    }
}

/// Locks stay out of the metadata; tables share these by address. A thread holds one at a time, and never across a
/// safepoint.
static LOCKS: [Mutex<()>; 31] = [const { Mutex::new(()) }; 31];

impl<T: Copy + 'static> Table<T> {
    pub fn lock(&self) -> Locked<'_, T> {
        let stripe = Meta::of(self).offset().0.unsigned_abs() as usize % LOCKS.len();
        Locked { table: self, _guard: LOCKS[stripe].lock() }
    }
}

pub struct Locked<'a, T> {
    table: &'a Table<T>,
    _guard: MutexGuard<'static, ()>,
}

fn probe<T>(buckets: &[Bucket<T>], hash: u32) -> impl Iterator<Item = &Bucket<T>> {
    let start = ((u64::from(hash.wrapping_mul(0x9e37_79b9)) * buckets.len() as u64) >> 32) as usize;
    buckets[start..].iter().chain(&buckets[..start])
}

fn place<T: Copy>(buckets: &[Bucket<T>], entry: (u32, T)) {
    probe(buckets, entry.0).find(|bucket| bucket.get().is_none()).expect("a table is never full").set(Some(entry));
}

impl<T: Copy + 'static> Locked<'_, T> {
    /// Every value that was inserted with `hash`.
    pub fn candidates(&self, hash: u32) -> impl Iterator<Item = T> {
        let entries = probe(self.table.buckets.get().get(), hash).map_while(Cell::get);
        entries.filter(move |entry| entry.0 == hash).map(|entry| entry.1)
    }

    pub fn find(&self, hash: u32, matches: impl FnMut(&T) -> bool) -> Option<T> {
        self.candidates(hash).find(matches)
    }

    pub fn insert(&mut self, arena: &Arena, hash: u32, value: T) {
        self.insert_pruning(arena, hash, value, |_| true);
    }

    /// Inserts `value`. If the table is full, it first drops the values that `keep` rejects.
    pub fn insert_pruning(&mut self, arena: &Arena, hash: u32, value: T, mut keep: impl FnMut(T) -> bool) {
        let mut buckets = self.table.buckets.get().get();
        if (self.table.len.get() as usize + 1) * 4 > buckets.len() * 3 {
            let kept: Vec<_> = buckets.iter().filter_map(Cell::take).filter(|entry| keep(entry.1)).collect();
            if kept.len() * 2 >= buckets.len() {
                buckets = arena.alloc_with((buckets.len() * 2).max(4), |_| Cell::new(None));
                self.table.buckets.set(MetaSlice::of(buckets));
            }
            self.table.len.set(kept.len() as u32);
            kept.into_iter().for_each(|entry| place(buckets, entry));
        }
        place(buckets, (hash, value));
        self.table.len.set(self.table.len.get() + 1);
    }

    /// The value that `matches`, which is made and inserted if there is none.
    pub fn find_or_insert(
        &mut self,
        arena: &Arena,
        hash: u32,
        matches: impl FnMut(&T) -> bool,
        make: impl FnOnce() -> T,
    ) -> T {
        self.find(hash, matches).unwrap_or_else(|| {
            let value = make();
            self.insert(arena, hash, value);
            value
        })
    }

    /// Drops the values that `keep` rejects.
    pub fn retain(&mut self, mut keep: impl FnMut(T) -> bool) {
        let buckets = self.table.buckets.get().get();
        let kept: Vec<_> = buckets.iter().filter_map(Cell::get).filter(|entry| keep(entry.1)).collect();
        if kept.len() != self.table.len.get() as usize {
            buckets.iter().for_each(|bucket| bucket.set(None));
            self.table.len.set(kept.len() as u32);
            kept.into_iter().for_each(|entry| place(buckets, entry));
        }
    }

    pub fn values(&self) -> impl Iterator<Item = T> {
        self.table.buckets.get().get().iter().filter_map(Cell::get).map(|entry| entry.1)
    }
}

/// The hash of a name. It is the same in every process, as stored tables need.
pub fn hash_bytes(bytes: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64(bytes) as u32
}
