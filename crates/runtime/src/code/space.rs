//! Which parts of the code region, and of the region of profiles, are in use.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use dewar_layout::MetaOffset;
use dewar_layout::space::{CODE, CODE_DATA};
use parking_lot::Mutex;

use super::ALIGNMENT;
use crate::memory::arena::Condemned;
use crate::memory::free_ranges::FreeRanges;
use crate::vm;

/// The first page of the code region holds the interpreter's entry.
pub const FIRST_CODE: usize = 4096;

/// In distances from the region's start.
struct Space {
    /// Nothing from here on has ever been used.
    top: usize,
    free: FreeRanges,
}

impl Space {
    fn take(&mut self, size: usize, limit: usize) -> Option<usize> {
        self.free.take(size).or_else(|| {
            let end = Some(self.top + size).filter(|&end| end <= limit)?;
            Some(std::mem::replace(&mut self.top, end))
        })
    }
}

static CODE_SPACE: Mutex<Space> = Mutex::new(Space { top: FIRST_CODE, free: FreeRanges::new() });
static PROFILES: Mutex<Space> = Mutex::new(Space { top: 0, free: FreeRanges::new() });

pub fn code_limit() -> usize {
    vm().options.flags.reserved_code_cache_size.min(CODE.size)
}

pub fn code_used() -> usize {
    let space = CODE_SPACE.lock();
    space.top - space.free.total() - FIRST_CODE
}

/// The last call's return address may be the end of the code, which must not be the start of another's.
pub(super) fn room_for(size: usize) -> usize {
    (size + 1).next_multiple_of(ALIGNMENT)
}

/// The address of room for `size` bytes of code. None if the cache is full.
pub fn take_code(size: usize) -> Option<usize> {
    Some(CODE.address() + CODE_SPACE.lock().take(room_for(size), code_limit())?)
}

pub(super) fn free_code(start: usize, size: usize) {
    CODE_SPACE.lock().free.add(start - CODE.address()..start - CODE.address() + room_for(size));
}

const WORD: usize = size_of::<u32>();

fn profile_words(range: Range<usize>) -> &'static [AtomicU32] {
    // SAFETY: the range has been handed out, which happens only once the region is mapped.
    unsafe { std::slice::from_raw_parts((CODE_DATA.address() + range.start) as *const _, range.len() / WORD) }
}

/// A profile of `size` bytes, all zero, below which its size is kept. None if there is no room.
///
/// # Safety
/// The region is mapped.
pub unsafe fn take_profile(size: usize) -> Option<MetaOffset> {
    let start = PROFILES.lock().take(WORD + size, CODE_DATA.size)?;
    profile_words(start..start + WORD)[0].store(size as u32, Relaxed);
    Some(MetaOffset(CODE_DATA.start.0 + (start + WORD) as i32))
}

pub(crate) fn free_profile(profile: MetaOffset) {
    let start = profile.address() - CODE_DATA.address() - WORD;
    let range = start..start + WORD + profile_words(start..start + WORD)[0].load(Relaxed) as usize;
    profile_words(range.clone()).iter().for_each(|word| word.store(0, Relaxed));
    PROFILES.lock().free.add(range);
}

/// Frees the rows that name dead classes for other classes. A counter that happens to look like one is cleared
/// too, which costs nothing but precision; a size never does.
pub(crate) fn purge_profiles(dead: &Condemned) {
    let words = profile_words(0..PROFILES.lock().top);
    let is_dead = |word: i32| word < 0 && dead.contains_offset(MetaOffset(word));
    words.iter().filter(|word| is_dead(word.load(Relaxed) as i32)).for_each(|word| word.store(0, Relaxed));
}
