//! Profiles from earlier runs. The compiler sees the sum of a method's stored profile and its live one.
//!
//! An entry is the number of words, the words in the live profile's layout, and a [`Tail`]. A row of types has the number of
//! a name, from 1, where the live profile has a class.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use borsh::{BorshDeserialize, BorshSerialize};
use dewar_compiler::profile::{CALLS, Layout};
use dewar_layout::code_info::Reason;
use dewar_layout::linkage::PROFILED_CLASSES;
use dewar_runtime::{Class, Cx, Loader, Method};
use dewar_store::Key;

use super::names::{ClassName, fingerprint};
use super::{SHELF, serves_many};
use crate::jit::cache::{live_types, profile_word};

/// What earlier runs have counted is halved while its largest count is above this, so that new behaviour can outweigh it.
const FADES_ABOVE: u32 = 20_000;

/// A count at which a stored profile is taken to be complete. It is below the threshold for a live one, because the code will
/// serve many runs.
const RIPE: u32 = 100;

/// What the counts of earlier runs are divided by in a method that is profiled again.
const OUTWEIGHED: u32 = 64;

/// Whether this process has counted anything, or met a new trap.
static HAS_CHANGES: AtomicBool = AtomicBool::new(false);

pub fn note_change() {
    if super::is_enabled() && !HAS_CHANGES.swap(true, Relaxed) {
        dewar_cache::save_soon();
    }
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Tail {
    names: Vec<ClassName>,
    traps: Vec<(u16, Reason)>,
}

#[derive(Clone, Copy)]
pub struct Stored<'a> {
    words: &'a [[u8; 4]],
    tail: &'a [u8],
    /// What each count is worth in this run, as a divisor.
    fading: u32,
}

fn key(method: &Method) -> Key {
    Key::of_public("profile", &[&fingerprint(method.version()), &method.index().to_le_bytes()])
}

impl<'a> Stored<'a> {
    fn parse(entry: &'a [u8]) -> Option<Self> {
        let (count, rest) = entry.split_first_chunk()?;
        let (words, tail) = rest.split_at_checked(u32::from_le_bytes(*count) as usize * 4)?;
        Some(Self { words: words.as_chunks().0, tail, fading: 1 })
    }

    /// The method's stored profile. The first call also tells the method of the traps in it.
    pub fn of(method: &Method) -> Option<Self> {
        let tiers = &method.state().tiers;
        let entry = tiers.stored_profile.get_or_init(|| {
            let (store, key) = (SHELF.as_ref()?.0, key(method));
            let entry = if serves_many(method) { store.get_own(key) } else { store.get(key) }?;
            Self::parse(entry)?.tail().traps.into_iter().for_each(|(bci, reason)| tiers.record_trap(bci, reason));
            tiers.history().saved_traps = tiers.traps().len();
            Some(entry)
        });
        let stored = Self::parse((*entry)?)?;
        Some(Self { fading: if tiers.history().is_refreshed { OUTWEIGHED } else { 1 }, ..stored })
    }

    fn tail(self) -> Tail {
        borsh::from_slice(self.tail).unwrap_or_default()
    }

    fn word(self, offset: u32) -> Option<u32> {
        self.words.get(offset as usize / 4).copied().map(u32::from_le_bytes)
    }

    fn count(self, offset: u32) -> Option<u32> {
        Some(self.word(offset)?.div_ceil(self.fading))
    }

    fn rows(self, offset: u32, names: &[ClassName]) -> impl Iterator<Item = (&ClassName, u32)> {
        (0..PROFILED_CLASSES as u32).filter_map(move |row| {
            Some((names.get(self.word(offset + 8 * row)?.checked_sub(1)? as usize)?, self.count(offset + 8 * row + 4)?))
        })
    }
}

/// Whether the bytes make a profile that names a class. It reads all that a run would, and needs no VM.
pub fn is_profile(entry: &[u8]) -> bool {
    Stored::parse(entry).is_some_and(|stored| {
        let names = stored.tail().names;
        (0..stored.words.len() as u32).flat_map(|word| stored.rows(4 * word, &names)).count() > 0
    })
}

/// Whether earlier runs have seen enough of the method for it to be optimised.
pub fn is_ripe(method: &Method) -> bool {
    Stored::of(method)
        .is_some_and(|stored| stored.fading == 1 && stored.words.iter().any(|&word| u32::from_le_bytes(word) >= RIPE))
}

/// A counter of the method's profile, over all runs.
pub fn count(method: &Method, offset: u32) -> Option<u32> {
    let stored = Stored::of(method).and_then(|stored| stored.count(offset));
    [profile_word(method, offset as usize), stored].into_iter().flatten().reduce(u32::saturating_add)
}

/// Adds counts to `rows`, keeps the most frequent, and gives the sum of the rest.
fn merge<T: PartialEq>(rows: &mut Vec<(T, u32)>, more: impl Iterator<Item = (T, u32)>) -> u32 {
    for (class, count) in more {
        match rows.iter_mut().find(|row| row.0 == class) {
            Some(row) => row.1 = row.1.saturating_add(count),
            None => rows.push((class, count)),
        }
    }
    rows.sort_by_key(|row| std::cmp::Reverse(row.1));
    rows.drain(PROFILED_CLASSES.min(rows.len())..).fold(0, |sum, row| sum.saturating_add(row.1))
}

/// The classes that an instruction has seen over all runs, the most frequent first, and how often it saw any that did not
/// fit. A class that is not loaded yet counts as one of those: it is likely to come.
pub fn types(cx: &Cx, method: &Method, offset: u32) -> (Vec<(&'static Class, u32)>, u32) {
    let (mut rows, mut missing) = (live_types(method, offset), 0u32);
    let stored = Stored::of(method).filter(|stored| stored.word(offset).is_some_and(|first| first != 0));
    let names = stored.map(|stored| stored.tail().names).unwrap_or_default();
    let found = stored.into_iter().flat_map(|stored| stored.rows(offset, &names)).filter_map(|(name, count)| {
        let class = name.find(cx);
        missing = missing.saturating_add(if class.is_none() { count } else { 0 });
        Some((class?, count))
    });
    let dropped = merge(&mut rows, found);
    (rows, dropped.saturating_add(missing))
}

fn encode(method: &'static Method, layout: &Layout) -> Vec<u8> {
    let live: Vec<u32> =
        (0..layout.size as usize).step_by(4).map(|offset| profile_word(method, offset).unwrap_or(0)).collect();
    let stored = Stored::of(method);
    let old = |index: usize| stored.and_then(|stored| stored.count(index as u32 * 4)).unwrap_or(0);
    let fading =
        u32::from((0..live.len()).any(|index| old(index) > FADES_ABOVE) && live.iter().any(|&count| count != 0));
    let mut words: Vec<u32> =
        live.iter().enumerate().map(|(i, count)| count.saturating_add(old(i).div_ceil(1 << fading))).collect();
    let old_names = stored.map(|stored| stored.tail().names).unwrap_or_default();
    let mut tail = Tail { names: Vec::new(), traps: method.state().tiers.traps() };
    for offset in layout.type_sites() {
        let mut rows: Vec<_> =
            live_types(method, offset).into_iter().map(|(class, count)| (ClassName::of(class), count)).collect();
        let old_rows = stored.into_iter().flat_map(|stored| stored.rows(offset, &old_names));
        let dropped = merge(&mut rows, old_rows.map(|(name, count)| (name.clone(), count.div_ceil(1 << fading))));
        let (places, others) = words[offset as usize / 4..].split_at_mut(2 * PROFILED_CLASSES);
        others[0] = others[0].saturating_add(dropped);
        places.fill(0);
        for (place, (name, count)) in places.chunks_exact_mut(2).zip(rows) {
            let number = tail.names.iter().position(|other| *other == name).unwrap_or_else(|| {
                tail.names.push(name);
                tail.names.len() - 1
            });
            place.copy_from_slice(&[number as u32 + 1, count]);
        }
    }
    let head = [words.len() as u32].into_iter().chain(words).flat_map(u32::to_le_bytes);
    head.chain(borsh::to_vec(&tail).expect("a vector takes it")).collect()
}

/// Stores the profiles that have changed, until `deadline`. The context keeps their classes from being unloaded meanwhile.
pub(super) fn save_all(_: &mut Cx, deadline: Option<Instant>) {
    let Some((store, _)) = SHELF.filter(|(store, _)| store.is_writable() && HAS_CHANGES.load(Relaxed)) else {
        return;
    };
    for method in Loader::all().flat_map(Loader::classes).flat_map(Class::methods).map(Method::newest) {
        let Some(tiers) = method.existing_state().map(|state| &state.tiers) else { continue };
        let calls = profile_word(method, CALLS as usize);
        if calls.is_none() && !tiers.has_any_traps() {
            continue;
        }
        // Profiling code that has run has counted a call or a loop.
        let loops = method.header.loops_left.load(Relaxed) as u32;
        let now = (calls.map_or(0, |calls| calls.wrapping_add(loops)), tiers.traps().len());
        let mut history = tiers.history();
        if (std::mem::replace(&mut history.saved_counts, now.0), std::mem::replace(&mut history.saved_traps, now.1))
            == now
        {
            continue;
        }
        drop(history);
        if let Some(layout) = method.code().map(Layout::new) {
            store.put(key(method), encode(method, &layout));
        }
        if deadline.is_some_and(|deadline| Instant::now() > deadline) {
            break;
        }
    }
}
