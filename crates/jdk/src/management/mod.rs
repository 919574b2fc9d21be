//! The table of functions behind `java.lang.management`, which libmanagement gets from `JVM_GetManagement`.

mod flags;
mod memory;
pub mod threads;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use dewar_options::machine;
use dewar_runtime::threads::java::COUNTS;
use dewar_runtime::{Cx, Handle, Throws, class, globals, log, vm};

use crate::declare::Env;
use crate::jni::addresses;
use crate::platform::unsupported::refuse;

/// The versions of the table: JDK 17's, and that of 21 and 25.
const VERSION_3: i32 = 0x2003_0000;
const VERSION_4: i32 = 0x2004_0000;

/// Bits of `jmmOptionalSupport`: the time of compilations, the processor time of this thread and of others, the use of monitors and of
/// synchronizers, and the memory that threads allocate.
const SUPPORTED: u32 = 0b1111_1010;

/// The attributes that can be switched.
mod switch {
    pub const VERBOSE_GC: i32 = 21;
    pub const VERBOSE_CLASS: i32 = 22;
    pub const THREAD_CPU_TIME: i32 = 24;
    pub const THREAD_ALLOCATED_MEMORY: i32 = 25;
}

fn switch(attribute: i32) -> Option<&'static AtomicBool> {
    static CPU_TIME: AtomicBool = AtomicBool::new(true);
    static ALLOCATED_MEMORY: AtomicBool = AtomicBool::new(true);
    match attribute {
        switch::VERBOSE_GC => Some(log::GC.switch()),
        switch::VERBOSE_CLASS => Some(log::CLASS_LOAD.switch()),
        switch::THREAD_CPU_TIME => Some(&CPU_TIME),
        switch::THREAD_ALLOCATED_MEMORY => Some(&ALLOCATED_MEMORY),
        _ => None,
    }
}

extern "C" fn is_on(_: Env, attribute: i32) -> bool {
    switch(attribute).is_some_and(|switch| switch.load(Relaxed))
}

extern "C" fn turn(_: Env, attribute: i32, on: u8) -> bool {
    switch(attribute).is_some_and(|switch| switch.swap(on != 0, Relaxed))
}

extern "C" fn version() -> i32 {
    if vm().feature < 21 { VERSION_3 } else { VERSION_4 }
}

extern "C" fn optional_support(_: Env, bits: &mut u32) -> i32 {
    *bits = SUPPORTED;
    0
}

/// For subscriptions to notifications that are never sent, and lists of what there is none of.
extern "C" fn nothing() -> usize {
    0
}

extern "C" fn unsupported(env: Env) -> usize {
    refuse(env, "this management operation")
}

natives!(
    /// -1 for what is not counted.
    #[extern_c(GetLongAttribute)]
    fn attribute(cx: &mut Cx, collector: Option<Handle>, attribute: i32) -> Throws<i64> {
        let uptime = vm().started.elapsed();
        Ok(match attribute {
            1 => globals().class_count().into(),
            2 => globals().unloaded_count().into(),
            3 => COUNTS.started.load(Relaxed).into(),
            4 => COUNTS.live.load(Relaxed).into(),
            5 => COUNTS.peak.load(Relaxed).into(),
            6 => threads::daemons(cx) as i64,
            7 => (SystemTime::now() - uptime).duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64,
            8 => dewar_engine::jit::totals().tiers.iter().map(|tier| tier.time).sum::<Duration>().as_millis() as i64,
            9 => memory::collections(cx, collector)?.time.as_millis() as i64,
            10 => memory::collections(cx, collector)?.count as i64,
            11 => uptime.as_millis() as i64,
            104 => flags::all().len() as i64,
            109 => 0,
            201 => std::process::id().into(),
            202 => machine::memory(vm().options.flags.use_container_support) as i64,
            401 => 1,
            _ => -1,
        })
    }

    #[extern_c(ResetStatistic)]
    fn reset(cx: &mut Cx, subject: crate::declare::Object, statistic: i32) -> Throws<bool> {
        match statistic {
            801 => COUNTS.peak.store(COUNTS.live.load(Relaxed), Relaxed),
            805 => {
                // SAFETY: for this statistic, the `jvalue` is a pool.
                let pool = unsafe { crate::declare::Argument::import(cx, subject) }?;
                memory::reset_peak(cx, pool)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[extern_c(GetDiagnosticCommands)]
    fn no_commands<'s>(cx: &mut Cx<'s>) -> Throws<Handle<'s>> {
        cx.new_array(class!("java/lang/String"), 0)
    }
);

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(wanted: i32) -> *const usize {
    use {flags::*, memory::*, threads::*};
    /// Where the two versions have `GetTotalThreadAllocatedMemory`. Version 4 leaves its old place empty.
    const TOTAL_ALLOCATED: (usize, usize) = (32, 9);
    static TABLE: OnceLock<Vec<usize>> = OnceLock::new();
    let table = TABLE.get_or_init(|| {
        let mut table = Vec::from(addresses![
            unsupported,
            unsupported,
            version,
            optional_support,
            GetThreadInfo,
            GetMemoryPools,
            GetMemoryManagers,
            GetMemoryPoolUsage,
            GetPeakMemoryPoolUsage,
            GetOneThreadAllocatedMemory,
            GetThreadAllocatedMemory,
            GetMemoryUsage,
            GetLongAttribute,
            is_on,
            turn,
            unsupported, // GetLongAttributes
            FindMonitorDeadlocks,
            unsupported, // GetThreadCpuTime
            GetVMGlobalNames,
            GetVMGlobals,
            nothing, // GetInternalThreadTimes
            ResetStatistic,
            unsupported, // SetPoolSensor
            unsupported, // SetPoolThreshold
            GetPoolCollectionUsage,
            describe_extra,
            GetLastGCStat,
            GetThreadCpuTimeWithKind,
            GetThreadCpuTimesWithKind,
            DumpHeap,
            FindDeadlocks,
            unsupported, // SetVMGlobal
            GetTotalThreadAllocatedMemory,
            DumpThreads,
            nothing, // SetGCNotificationEnabled
            GetDiagnosticCommands,
            nothing,     // GetDiagnosticCommandInfo
            unsupported, // GetDiagnosticCommandArgumentsInfo
            unsupported, // ExecuteDiagnosticCommand
            nothing,     // SetDiagnosticFrameworkNotificationEnabled
        ]);
        if version() == VERSION_4 {
            table.insert(TOTAL_ALLOCATED.1, table[TOTAL_ALLOCATED.0]);
        }
        table
    });
    if wanted == version() { table.as_ptr() } else { std::ptr::null() }
}
