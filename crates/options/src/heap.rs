//! From the flags about memory to the heap's configuration.

use std::time::Duration;

use crate::{Error, Flags, VmOptions, machine};

const MB: usize = 1 << 20;

/// HotSpot's default maximum heap where memory is small, and the most that it ever chooses by itself for 32-bit
/// references.
const SMALL_HEAP: usize = 126 * MB;
const LARGEST_DEFAULT_HEAP: usize = 30_688 * MB;

impl VmOptions {
    pub fn heap_config(&self) -> dewar_heap::Config {
        let flags = &self.flags;
        let positive = |size: usize| (size > 0).then_some(size);
        dewar_heap::Config {
            max: flags.max_heap_size,
            image: 0,
            initial: flags.initial_heap_size,
            min_young: positive(flags.new_size),
            max_young: positive(flags.max_new_size).or_else(|| {
                flags.is_given("NewRatio").then(|| flags.max_heap_size / flags.new_ratio.saturating_add(1))
            }),
            pause_goal: positive(flags.max_gc_pause_millis).map(|millis| Duration::from_millis(millis as u64)),
            workers: positive(flags.parallel_gc_threads).or(positive(flags.active_processor_count.max(0) as usize)),
            pretouch: flags.always_pre_touch,
            max_tenuring: Some(flags.max_tenuring_threshold.min(15) as u32),
            survivor_ratio: Some(flags.survivor_ratio),
            pretenure: positive(flags.pretenure_size_threshold),
            soft_ms_per_mb: flags.soft_ref_lru_policy_ms_per_mb as u64,
            verify: flags.verify_heap,
        }
    }
}

/// Chooses the sizes that no option has, and checks them all.
pub(crate) fn settle(flags: &mut Flags) -> Result<(), Error> {
    if flags.max_heap_size == 0 || flags.initial_ram_percentage > 0.0 {
        size_heap_by_memory(flags);
    }
    if flags.max_heap_size < dewar_heap::MIN_SIZE {
        return Err(Error::Initialisation("Too small maximum heap".into()));
    }
    if flags.initial_heap_size > flags.max_heap_size {
        return Err(Error::Initialisation("Initial heap size set to a larger value than the maximum heap size".into()));
    }
    if flags.max_heap_size > dewar_heap::MAX_SIZE {
        let limit = dewar_heap::MAX_SIZE >> 30;
        return Err(Error::Initialisation(format!("Too large maximum heap: the limit is {limit} GB")));
    }
    Ok(())
}

/// Gives the heap the maximum that HotSpot would, so that no program runs out of memory earlier here.
fn size_heap_by_memory(flags: &mut Flags) {
    if flags.max_ram == 0 {
        flags.max_ram = machine::memory(flags.use_container_support);
    }
    let share = |percentage: f64| (flags.max_ram as f64 * percentage / 100.0) as usize;
    if flags.max_heap_size == 0 {
        let small = share(flags.min_ram_percentage);
        let size = if small < SMALL_HEAP { small } else { share(flags.max_ram_percentage).max(SMALL_HEAP) };
        let is_asked_for = ["MaxRAM", "MaxRAMPercentage"].iter().any(|name| flags.is_given(name));
        let largest = if is_asked_for { dewar_heap::MAX_SIZE } else { LARGEST_DEFAULT_HEAP };
        flags.max_heap_size = size.min(largest).max(flags.initial_heap_size).next_multiple_of(2 * MB);
    }
    if flags.initial_heap_size == 0 {
        flags.initial_heap_size = share(flags.initial_ram_percentage).min(flags.max_heap_size);
    }
}
