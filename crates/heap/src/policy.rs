//! How large the spaces are, when the old generation is collected, and when the heap is out of memory.
//!
//! Eden starts small enough to stay in the processor's cache, and grows while collecting it takes a noticeable share
//! of the time, but only by what those collections have paid for: a short run stays small. The young generation never gets more than three fifths of what is free, so the rest can take whatever it
//! promotes, and the heap as a whole stays within its maximum.

use std::time::Duration;

use crate::mapping::PAGE;
use crate::scavenge::{AGES, Census};
use crate::spaces::room_for_young;
use crate::{Config, MIN_SIZE, largest_size};

const MB: usize = 1 << 20;

const SMALLEST_YOUNG: usize = MB / 4;
const FIRST_YOUNG: usize = 12 * MB;
/// The young generation grows beyond this only in proportion to the old one.
const LARGE_YOUNG: usize = 384 * MB;
/// Objects that last are copied once whatever eden's size. More than this would then only lengthen the pauses.
const YOUNG_FOR_LASTING: usize = 64 * MB;
/// The least that the old generation may grow by between full collections, if the heap has the room.
const OLD_HEADROOM: usize = 48 * MB;
const DEFAULT_SURVIVOR_RATIO: usize = 4;
const DEFAULT_MAX_TENURING: u32 = 5;

/// Shares of elapsed time. A generation grows when its collections take more than the first, and the young one
/// shrinks after [`CALM_COLLECTIONS`] in a row that take less than the second.
const COSTLY: f64 = 0.03;
const CHEAP: f64 = 0.002;
/// Beyond this share, longer pauses are worth it even for objects that last: each dirty card is then scanned less often.
const CRUSHING: f64 = 0.4;
const CALM_COLLECTIONS: u32 = 8;

/// The young generation grows by a megabyte for each so much time that its collections have cost.
const PRICE_PER_MB: Duration = Duration::from_millis(3);

/// Objects are promoted from the age at which this share of them goes on living, if there are enough to tell.
const LASTING: f64 = 0.75;
const SAMPLE: usize = MB / 2;
/// If they last from their first survival on, only one collection in this many keeps any, to see if they still do.
const PROBE_EVERY: u32 = 8;

/// With less than this fraction of the heap free, a program would do little but collect.
const RESERVE_DIVISOR: usize = 64;

pub struct Policy {
    pub max: usize,
    pub initial: usize,
    pub eden: usize,
    pub survivor: usize,
    /// The old generation is due for collection when it holds more than this.
    pub old_limit: usize,
    pub tenuring_age: u32,
    /// The size that the young generation has when there is room.
    young: usize,
    min_young: usize,
    max_young: usize,
    survivor_ratio: usize,
    max_tenuring: u32,
    pretenure: usize,
    soft_ms_per_mb: u64,
    pause_goal: Duration,
    calm: u32,
    /// The time of costly young collections that has not yet bought any growth.
    credit: Duration,
    /// What the last young collection put in the survivor space.
    kept: [usize; AGES],
    /// Whether, when last seen, objects that had survived once survived again.
    first_survivors_last: bool,
    collections: u32,
}

impl Policy {
    pub fn new(config: &Config) -> Result<Self, String> {
        let max = config.max;
        if max < MIN_SIZE {
            return Err("Too small maximum heap".into());
        }
        let limit = largest_size(dewar_layout::space::ref_shift());
        if max > limit {
            return Err(format!("Too large maximum heap: the limit is {} GB", limit >> 30));
        }
        if config.initial > max {
            return Err("Initial heap size set to a larger value than the maximum heap size".into());
        }
        let max_young = config.max_young.unwrap_or((max / 3).max(config.min_young.unwrap_or(0)));
        let max_young = max_young.clamp(SMALLEST_YOUNG, max / 2).min(room_for_young(max + config.image));
        let young = config.min_young.unwrap_or(FIRST_YOUNG).clamp(SMALLEST_YOUNG, max_young);
        let min_young = if config.min_young.is_none() && config.pause_goal.is_some() { young.min(MB) } else { young };
        let max_tenuring = config.max_tenuring.unwrap_or(DEFAULT_MAX_TENURING);
        let mut policy = Self {
            max,
            initial: config.initial,
            eden: 0,
            survivor: 0,
            old_limit: 0,
            tenuring_age: max_tenuring,
            young,
            min_young,
            max_young,
            survivor_ratio: config.survivor_ratio.unwrap_or(DEFAULT_SURVIVOR_RATIO).clamp(1, 1 << 16),
            max_tenuring,
            pretenure: config.pretenure.unwrap_or(usize::MAX),
            soft_ms_per_mb: config.soft_ms_per_mb,
            pause_goal: config.pause_goal.unwrap_or(Duration::MAX),
            calm: 0,
            credit: Duration::ZERO,
            kept: [0; AGES],
            first_survivors_last: false,
            collections: 0,
        };
        policy.after_full(0, Duration::ZERO, Duration::ZERO);
        policy.fit_young(0);
        Ok(policy)
    }

    /// The sizes of eden and of one survivor space in a young generation.
    fn divide(&self, young: usize) -> (usize, usize) {
        let survivor = young / (self.survivor_ratio + 2) / PAGE * PAGE;
        ((young - 2 * survivor) / PAGE * PAGE, survivor)
    }

    /// Bounds on the sizes of eden and of one survivor space.
    pub fn largest_young(&self) -> (usize, usize) {
        let (eden, survivor) = self.divide(self.max_young);
        (eden + 2 * PAGE, survivor)
    }

    /// Objects of this size and more start in the old generation.
    pub fn large_object(&self) -> usize {
        self.pretenure.min(self.eden / 2)
    }

    /// Sizes the young generation for an empty eden, with `used` bytes in the other spaces.
    pub fn fit_young(&mut self, used: usize) {
        (self.eden, self.survivor) = self.divide(self.young.min(self.max.saturating_sub(used) / 5 * 3));
    }

    /// Takes the young generation back to its first size.
    pub fn rest(&mut self) {
        self.young = self.min_young.max(self.young.min(FIRST_YOUNG));
    }

    /// Whether a program can usefully go on with this many bytes in use.
    pub fn has_room(&self, used: usize) -> bool {
        used <= self.max - self.max / RESERVE_DIVISOR
    }

    /// How long a soft reference may go unused.
    pub fn soft_lifetime_ms(&self, used: usize) -> i64 {
        (((self.max - used) / MB) as u64).saturating_mul(self.soft_ms_per_mb).try_into().unwrap_or(i64::MAX)
    }

    fn choose_tenuring_age(&mut self, census: &Census) {
        let before = std::mem::replace(&mut self.kept, census.kept);
        let lasts = |age: usize| {
            let survived = census.kept[age] + census.promoted[age];
            before[age - 1] >= SAMPLE && survived as f64 >= before[age - 1] as f64 * LASTING
        };
        if before[0] > 0 {
            self.first_survivors_last = lasts(1);
        }
        self.collections = self.collections.wrapping_add(1);
        if self.first_survivors_last {
            self.tenuring_age = self.max_tenuring.min(self.collections.is_multiple_of(PROBE_EVERY).into());
            return;
        }
        let mut sum = 0;
        let first_promoted = (1..AGES).find(|&age| {
            sum += census.kept[age - 1];
            sum > self.survivor / 2 || lasts(age)
        });
        self.tenuring_age = first_promoted.map_or(self.max_tenuring, |age| self.max_tenuring.min(age as u32));
    }

    /// `period` is the time since the end of the previous collection, this `pause` included.
    pub fn after_young(&mut self, census: &Census, old: usize, pause: Duration, period: Duration) {
        self.choose_tenuring_age(census);
        let share = pause.div_duration_f64(period);
        self.calm = if share < CHEAP { self.calm + 1 } else { 0 };
        if pause > self.pause_goal {
            self.young = self.min_young.max(self.young.min(self.eden + 2 * self.survivor) / 4 * 3);
        } else if share > COSTLY && pause < self.pause_goal / 2 {
            self.credit += pause;
            let bought = (self.credit.div_duration_f64(PRICE_PER_MB) as usize * MB).min(self.young);
            if bought >= self.young / 4 {
                let useful = match self.first_survivors_last {
                    true if share > CRUSHING => old.clamp(YOUNG_FOR_LASTING, LARGE_YOUNG),
                    true => YOUNG_FOR_LASTING,
                    false => LARGE_YOUNG.max(2 * old),
                };
                let ceiling = self.max_young.min(useful);
                self.young = self.young.max(ceiling.min(self.young + bought));
                self.credit = Duration::ZERO;
            }
        } else if self.calm == CALM_COLLECTIONS {
            self.calm = 0;
            self.young = self.min_young.max(self.young / 4 * 3);
        }
    }

    /// `period` is the time since the end of the previous full collection, this `pause` included.
    pub fn after_full(&mut self, live: usize, pause: Duration, period: Duration) {
        self.kept = [0; AGES];
        let factor = if pause > period.mul_f64(COSTLY) { 2 } else { 1 };
        let wanted = (live + factor * live.max(OLD_HEADROOM).max(self.young / 2)).max(self.initial);
        // The last quarter of the free room is the young generation's.
        self.old_limit = wanted.min(live + self.max.saturating_sub(live) / 4 * 3);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn eden_grows_while_collections_are_costly_and_shrinks_when_they_are_cheap() {
        let mut policy = Policy::new(&Config { max: 4096 * MB, ..Config::default() }).unwrap();
        let first = policy.eden;
        let mut eden_after = |collections, period| {
            (0..collections).for_each(|_| policy.after_young(&Census::default(), 0, MS, period));
            policy.fit_young(0);
            policy.eden
        };
        assert_eq!(eden_after(20, 100 * MS), first);
        assert_eq!(eden_after(8, 10 * MS), first);
        assert_eq!(eden_after(1, 10 * MS), first / 4 * 5);
        assert_eq!(eden_after(2000, 10 * MS), 256 * MB);
        assert_eq!(eden_after(200, 1000 * MS), first);
    }

    #[test]
    fn eden_shrinks_while_pauses_miss_their_goal() {
        let mut policy = Policy::new(&Config { pause_goal: Some(5 * MS), ..Config::default() }).unwrap();
        let first = policy.eden;
        policy.after_young(&Census::default(), 0, 4 * MS, 10 * MS);
        policy.fit_young(0);
        assert_eq!(policy.eden, first);
        policy.after_young(&Census::default(), 0, 6 * MS, 10 * MS);
        policy.fit_young(0);
        assert_eq!(policy.eden, first / 4 * 3);
    }

    #[test]
    fn crowded_survivors_are_promoted_early() {
        let mut policy = Policy::new(&Config::default()).unwrap();
        let mut census = Census::default();
        census.kept[..3].fill(policy.survivor / 3);
        policy.after_young(&census, 0, MS, 100 * MS);
        assert_eq!(policy.tenuring_age, 2);
    }

    #[test]
    fn objects_that_last_are_not_copied_twice_until_they_stop_lasting() {
        let mut policy = Policy::new(&Config::default()).unwrap();
        let mut held = 0;
        let mut ages = |percent_lasting: usize| -> Vec<u32> {
            let collect = |_| {
                let mut census = Census::default();
                census.promoted[1] = held * percent_lasting / 100;
                held = if policy.tenuring_age > 0 { SAMPLE } else { 0 };
                (census.kept[0], census.promoted[0]) = (held, SAMPLE - held);
                policy.after_young(&census, 0, MS, 100 * MS);
                policy.tenuring_age
            };
            (0..10).map(collect).collect()
        };
        assert_eq!(ages(100), [5, 0, 0, 0, 0, 0, 0, 1, 0, 0]);
        assert_eq!(ages(10), [0, 0, 0, 0, 0, 1, 0, 5, 5, 5]);
    }
}
