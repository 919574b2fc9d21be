//! The memory pools and the collectors.

use std::ffi::c_char;
use std::sync::OnceLock;

use dewar_heap::{Collections, Kind, SpaceUsage, SpacesUsage};
use dewar_runtime::code::space;
use dewar_runtime::memory::arena;
use dewar_runtime::{Cx, Handle, Root, Throws, args, class, collect, heap_dump, strings, throw, vm};

use crate::declare::{Argument, Env, Object};

/// Monitoring tools recognise the pools by these words. The heap's come first.
const POOLS: [&str; 5] = ["Eden Space", "Survivor Space", "Tenured Gen", "Metaspace", "CodeCache"];
pub(super) const HEAP_POOLS: usize = 3;
const OLD_POOL: usize = 2;

/// Each manager's name and pools. The collectors come first.
pub(super) const MANAGERS: [(&str, std::ops::Range<usize>); 4] =
    [("Copy", 0..2), ("MarkSweepCompact", 0..3), ("Metaspace Manager", 3..4), ("CodeCacheManager", 4..5)];
pub(super) const COLLECTORS: usize = 2;
const CODE_MANAGER: usize = 3;

static POOL_BEANS: [OnceLock<Root>; POOLS.len()] = [const { OnceLock::new() }; _];
static MANAGER_BEANS: [OnceLock<Root>; MANAGERS.len()] = [const { OnceLock::new() }; _];

/// What `MemoryUsage` takes for an unknown size, and a pool for "has no thresholds".
const UNDEFINED: i64 = -1;

/// `jmmGCStat`.
#[repr(C)]
pub struct LastCollection {
    index: i64,
    start_ms: i64,
    end_ms: i64,
    before: Object,
    after: Object,
    extra_room: i32,
    extra: Option<&'static mut i64>,
    extra_count: i32,
}

/// `jmmExtAttributeInfo`: a name, a type's letter and a description.
#[repr(C)]
pub struct Extra(*const c_char, u8, *const c_char);

/// The JDK requires a collector to have an attribute of its own.
pub extern "C" fn describe_extra(_: Env, _: Object, extra: &mut Extra) -> i32 {
    *extra = Extra(c"GcThreadCount".as_ptr(), b'I', c"The most threads that collect together".as_ptr());
    1
}

fn bean<'s>(
    cx: &mut Cx<'s>,
    cell: &OnceLock<Root>,
    make: impl FnOnce(&mut Cx<'s>) -> Throws<Option<Handle<'s>>>,
) -> Throws<Option<Handle<'s>>> {
    let made = if cell.get().is_none() { make(cx)? } else { None };
    Ok(cell.get_or_init(|| Root::new(cx, made)).get(cx))
}

fn pool<'s>(cx: &mut Cx<'s>, index: usize) -> Throws<Option<Handle<'s>>> {
    bean(cx, &POOL_BEANS[index], |cx| {
        let descriptor = "(Ljava/lang/String;ZJJ)V";
        let (class, name) = (class!(cx, "sun/management/MemoryPoolImpl")?, strings::from_str(cx, POOLS[index])?);
        // The young spaces fill and empty all the time, so only their use after a collection means anything.
        let [on_use, after_collection] =
            [index == OLD_POOL, index < HEAP_POOLS].map(|has| if has { 0 } else { UNDEFINED });
        cx.construct(class, descriptor, args![name, index < HEAP_POOLS, on_use, after_collection]).map(Some)
    })
}

pub(super) fn manager<'s>(cx: &mut Cx<'s>, index: usize) -> Throws<Option<Handle<'s>>> {
    bean(cx, &MANAGER_BEANS[index], |cx| {
        let name = strings::from_str(cx, MANAGERS[index].0)?;
        let class = if index == CODE_MANAGER {
            super::warmth::bean_class(cx)?
        } else if index >= COLLECTORS {
            class!(cx, "sun/management/MemoryManagerImpl")?
        } else {
            // The module jdk.management, which has the richer bean, may be missing.
            class!(cx, "com/sun/management/internal/GarbageCollectorExtImpl").or_else(|_| {
                cx.clear_exception();
                class!(cx, "sun/management/GarbageCollectorImpl")
            })?
        };
        cx.construct(class, "(Ljava/lang/String;)V", args![name]).map(Some)
    })
}

fn index_of(cx: &mut Cx, beans: &[OnceLock<Root>], bean: Handle) -> Throws<usize> {
    let found = beans.iter().position(|cell| cell.get().is_some_and(|root| root.slot().get() == cx.raw(bean)));
    found.ok_or_else(|| throw!(cx, IllegalArgumentException, "not a bean of this VM"))
}

pub(super) fn pool_number(cx: &mut Cx, pool: Handle) -> Throws<usize> {
    index_of(cx, &POOL_BEANS, pool)
}

pub(super) fn collector_number(cx: &mut Cx, collector: Handle) -> Throws<usize> {
    index_of(cx, &MANAGER_BEANS[..COLLECTORS], collector)
}

pub fn collections(cx: &mut Cx, collector: Option<Handle>) -> Throws<Collections> {
    let (collector, usage) = (cx.non_null(collector)?, vm().heap.usage());
    Ok([usage.young, usage.full][collector_number(cx, collector)?])
}

pub(super) fn usage_of(spaces: &SpacesUsage, pool: usize) -> SpaceUsage {
    let outside = |used, max| SpaceUsage { used, committed: used, max };
    let metadata = outside(arena::metadata_used(), vm().options.flags.max_metaspace_size);
    [spaces.eden, spaces.survivor, spaces.old, metadata, outside(space::code_used(), space::code_limit())][pool]
}

/// A `max` of 0 is no limit.
pub(super) fn usage_object<'s>(cx: &mut Cx<'s>, initial: usize, usage: SpaceUsage) -> Throws<Handle<'s>> {
    let max = if usage.max == 0 { UNDEFINED } else { usage.max.max(usage.committed) as i64 };
    let class = class!(cx, "java/lang/management/MemoryUsage")?;
    cx.construct(class, "(JJJJ)V", args![initial as i64, usage.used as i64, usage.committed as i64, max])
}

/// A `MemoryUsage` for each pool.
pub(super) fn all_usages<'s>(cx: &mut Cx<'s>, spaces: &SpacesUsage) -> Throws<Handle<'s>> {
    let class = class!(cx, "java/lang/management/MemoryUsage")?;
    cx.new_array_from(class, 0..POOLS.len(), |cx, pool| usage_object(cx, 0, usage_of(spaces, pool)).map(Some))
}

pub fn reset_peak(cx: &mut Cx, pool: Handle) -> Throws<()> {
    pool_number(cx, pool).map(|pool| vm().heap.reset_peak(pool))
}

natives!(
    #[extern_c(GetMemoryPools)]
    fn pools<'s>(cx: &mut Cx<'s>, manager: Option<Handle>) -> Throws<Handle<'s>> {
        let manager = manager.map(|manager| index_of(cx, &MANAGER_BEANS, manager)).transpose()?;
        let class = class!(cx, "java/lang/management/MemoryPoolMXBean")?;
        cx.new_array_from(class, manager.map_or(0..POOLS.len(), |manager| MANAGERS[manager].1.clone()), pool)
    }

    #[extern_c(GetMemoryManagers)]
    fn managers<'s>(cx: &mut Cx<'s>, pool: Option<Handle>) -> Throws<Handle<'s>> {
        let pool = pool.map(|pool| pool_number(cx, pool)).transpose()?;
        let chosen = (0..MANAGERS.len()).filter(|&index| pool.is_none_or(|pool| MANAGERS[index].1.contains(&pool)));
        let class = class!(cx, "java/lang/management/MemoryManagerMXBean")?;
        cx.new_array_from(class, chosen.collect::<Vec<_>>(), manager)
    }

    #[extern_c(GetMemoryUsage)]
    fn total_usage<'s>(cx: &mut Cx<'s>, of_heap: bool) -> Throws<Handle<'s>> {
        let dewar_heap::Usage { used, committed, max, initial, spaces, .. } = vm().heap.usage();
        match of_heap {
            true => usage_object(cx, initial, SpaceUsage { used, committed, max }),
            false => {
                let used = (HEAP_POOLS..POOLS.len()).map(|pool| usage_of(&spaces, pool).used).sum();
                usage_object(cx, 0, SpaceUsage { used, committed: used, max: 0 })
            }
        }
    }

    #[extern_c(GetMemoryPoolUsage)]
    fn pool_usage<'s>(cx: &mut Cx<'s>, pool: Handle) -> Throws<Handle<'s>> {
        let pool = pool_number(cx, pool)?;
        usage_object(cx, 0, usage_of(&vm().heap.usage().spaces, pool))
    }

    #[extern_c(GetPeakMemoryPoolUsage)]
    fn peak_usage<'s>(cx: &mut Cx<'s>, pool: Handle) -> Throws<Handle<'s>> {
        let pool = pool_number(cx, pool)?;
        usage_object(cx, 0, usage_of(&vm().heap.usage().peak, pool))
    }

    /// The use after the last collection of the pool.
    #[extern_c(GetPoolCollectionUsage)]
    fn collected_usage<'s>(cx: &mut Cx<'s>, pool: Handle) -> Throws<Option<Handle<'s>>> {
        let (pool, usage) = (pool_number(cx, pool)?, vm().heap.usage());
        let lasts = [usage.young, usage.full].into_iter().zip(MANAGERS).filter(|(_, (_, pools))| pools.contains(&pool));
        let last = lasts.filter_map(|(collections, _)| collections.last).max_by_key(|last| last.end);
        let unused = SpaceUsage { used: 0, committed: 0, ..usage_of(&usage.spaces, pool) };
        (pool < HEAP_POOLS)
            .then(|| usage_object(cx, 0, last.map_or(unused, |last| usage_of(&last.after, pool))))
            .transpose()
    }

    #[extern_c(DumpHeap)]
    fn dump(cx: &mut Cx, path: Handle, only_live: bool) -> Throws<i32> {
        if only_live {
            collect::collect(cx, Kind::Full, "Heap Dump Initiated GC");
        }
        let path = strings::to_string(cx, path);
        heap_dump::write(cx, path.as_ref())
            .map(|()| 0)
            .map_err(|error| throw!(cx, "java/io/IOException", "{path}: {error}"))
    }

    #[extern_c(GetLastGCStat)]
    fn last_collection(cx: &mut Cx, collector: Option<Handle>, answer: *mut LastCollection) -> Throws<()> {
        let collections = collections(cx, collector)?;
        // SAFETY: the JDK gives a `jmmGCStat`.
        let answer = unsafe { &mut *answer };
        answer.index = collections.count as i64;
        if let Some(extra) = answer.extra.as_mut().filter(|_| answer.extra_room > 0) {
            (**extra, answer.extra_count) = (vm().heap.workers() as i64, 1);
        }
        let Some(last) = collections.last else { return Ok(()) };
        (answer.start_ms, answer.end_ms) = (last.start.as_millis() as i64, last.end.as_millis() as i64);
        for (array, spaces) in [(answer.before, last.before), (answer.after, last.after)] {
            // SAFETY: the JDK has put an array with an element for each pool there.
            let array: Handle = unsafe { Argument::import(cx, array) }?;
            all_usages(cx, &spaces)?.copy_elements(cx, 0, array, 0, POOLS.len());
        }
        Ok(())
    }
);
