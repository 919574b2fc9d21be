//! Writing what a run has learnt, and merging a program's packs so that they stay few and hold only what is used.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use crate::pack::{self, Entry};
use crate::{Store, Window, directory, maintenance};

/// With more packs than this, they are merged.
const MOST_PACKS: usize = 4;

/// How many merges an entry outlives without being used: one that only its own run has wanted, and one that others have.
/// The first is short because of classes that are unique to a run.
const UNPROVEN_LIFE: u8 = 1;
const PROVEN_LIFE: u8 = 8;

/// What a save can be trusted to write in a microsecond, to the page cache.
const BYTES_PER_MICROSECOND: usize = 500;

impl Store {
    /// Whether a save would write anything.
    pub fn has_unsaved(&self) -> bool {
        !self.journal.lock().pending.is_empty() || (self.is_damaged.load(Relaxed) && self.is_writable())
    }

    /// Saves as much as takes about `budget`, or everything. A failure loses only speed, and is logged.
    pub fn save(&self, budget: Option<Duration>) {
        let deadline = budget.map(|budget| Instant::now() + budget);
        let Some(own) = self.roots().own.as_ref().filter(|_| self.has_unsaved() || self.saving.is_locked()) else {
            return;
        };
        let Some(mut has_aged) = deadline.map_or_else(|| Some(self.saving.lock()), |at| self.saving.try_lock_until(at))
        else {
            return;
        };
        let room = || {
            deadline.map_or(usize::MAX, |at| {
                at.saturating_duration_since(Instant::now()).as_micros() as usize * BYTES_PER_MICROSECOND
            })
        };
        let directory = self.program_directory(own);
        let saved = self.write_pending(&directory, room()).and_then(|()| self.merge(&directory, room(), &mut has_aged));
        if let Err(error) = saved {
            (self.config.log)(format_args!("could not save in {}: {error}", directory.display()));
        }
        maintenance::trim(own, self.roots().limit);
    }

    fn write_pending(&self, directory: &Path, mut room: usize) -> io::Result<()> {
        let pending = std::mem::take(&mut self.journal.lock().pending);
        let mut seen = FxHashSet::default();
        let entries = pending.iter().rev().filter(|entry| seen.insert(entry.0));
        let mut entries: Vec<_> =
            entries.map(|&(key, ref bytes, proven)| Entry { key, bytes, age: 0, proven }).collect();
        entries.reverse();
        entries.retain(|entry| room.checked_sub(entry.size()).inspect(|&left| room = left).is_some());
        if entries.is_empty() {
            return Ok(());
        }
        (self.config.log)(format_args!("saving {} entries in {}", entries.len(), directory.display()));
        pack::write(directory, &entries)
    }

    fn merge(&self, directory: &Path, room: usize, has_aged: &mut bool) -> io::Result<()> {
        let paths = directory::list(directory, pack::SUFFIX);
        if paths.len() <= MOST_PACKS && !self.is_damaged.load(Relaxed) {
            return Ok(());
        }
        let mut packs = self.open_packs(paths.into_iter(), &Window::default());
        // With too little time for all, the newest are merged: they are the small ones.
        let mut room = room / 2;
        let fitting = packs
            .iter()
            .take_while(|pack| room.checked_sub(pack.size()).inspect(|&left| room = left).is_some())
            .count();
        let is_whole = fitting == packs.len();
        packs.truncate(fitting);
        if !is_whole && fitting < 2 {
            return Ok(());
        }
        let (used, found) = {
            let journal = self.journal.lock();
            (journal.used.clone(), journal.found.iter().copied().collect::<FxHashSet<_>>())
        };
        let step = u8::from(!std::mem::replace(has_aged, true));
        let mut seen = FxHashSet::default();
        let entries = packs.iter().flat_map(|pack| pack.entries().flatten()).filter(|entry| seen.insert(entry.key));
        let aged = entries.map(|entry| match used.contains_key(&entry.key) {
            true => Entry { age: 0, proven: entry.proven || found.contains(&entry.key), ..entry },
            false => Entry { age: entry.age.saturating_add(step), ..entry },
        });
        let (mut kept, dropped): (Vec<_>, Vec<_>) =
            aged.partition(|entry| entry.age <= if entry.proven { PROVEN_LIFE } else { UNPROVEN_LIFE });
        let mut journal = self.journal.lock();
        let (wanted, dropped): (Vec<_>, Vec<_>) =
            dropped.into_iter().partition(|entry| journal.used.contains_key(&entry.key));
        journal.dropped.extend(dropped.iter().map(|entry| entry.key));
        drop(journal);
        kept.extend(wanted);
        kept.sort_by_key(|entry| used.get(&entry.key).copied().unwrap_or(usize::MAX));
        (self.config.log)(format_args!("merging {} packs into one of {} entries", packs.len(), kept.len()));
        pack::write(directory, &kept)?;
        self.is_damaged.store(false, Relaxed);
        // Another process may have merged them too.
        packs.iter().for_each(|pack| drop(std::fs::remove_file(&pack.path)));
        Ok(())
    }
}
