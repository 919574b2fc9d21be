//! The table of functions behind `java.lang.management`, which libmanagement gets from `JVM_GetManagement`.

mod diagnostics;
pub mod flags;
mod memory;
mod notifications;
pub mod thread_dump;
pub mod threads;
mod warmth;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use dewar_options::machine;
use dewar_runtime::threads::java::COUNTS;
use dewar_runtime::{Cx, Handle, Throws, globals, log, vm};

use crate::declare::Env;
use crate::jni::addresses;
use crate::platform::unsupported::refuse;

/// The versions of the table: JDK 17's, and that of 21 and 25.
const VERSION_3: i32 = 0x2003_0000;
const VERSION_4: i32 = 0x2004_0000;

/// Bits of `jmmOptionalSupport`: thresholds, the time of compilations, the processor time of this thread and of others, the use of monitors and of
/// synchronizers, the memory that threads allocate, and diagnostic commands.
const SUPPORTED: u32 = 0b1_1111_1011;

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

/// For lists of what there is none of, and for news of changes in the set of diagnostic commands, which is fixed.
extern "C" fn nothing() -> usize {
    0
}

extern "C" fn unsupported(env: Env) -> usize {
    refuse(env, "this management operation")
}

pub fn start_time() -> SystemTime {
    static START: OnceLock<SystemTime> = OnceLock::new();
    *START.get_or_init(|| SystemTime::now() - vm().started.elapsed())
}

natives!(
    /// -1 for what is not counted.
    #[extern_c(GetLongAttribute)]
    fn attribute(cx: &mut Cx, collector: Option<Handle>, attribute: i32) -> Throws<i64> {
        Ok(match attribute {
            1 => globals().class_count().into(),
            2 => globals().unloaded_count().into(),
            3 => COUNTS.started.load(Relaxed).into(),
            4 => COUNTS.live.load(Relaxed).into(),
            5 => COUNTS.peak.load(Relaxed).into(),
            6 => crate::lang::thread::daemon_count() as i64,
            7 => start_time().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64,
            8 => dewar_engine::jit::totals().time().as_millis() as i64,
            9 => memory::collections(cx, collector)?.time.as_millis() as i64,
            10 => memory::collections(cx, collector)?.count as i64,
            11 => vm().started.elapsed().as_millis() as i64,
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
);

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(wanted: i32) -> *const usize {
    use {diagnostics::*, flags::*, memory::*, notifications::*, threads::*};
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
            SetPoolSensor,
            SetPoolThreshold,
            GetPoolCollectionUsage,
            describe_extra,
            GetLastGCStat,
            GetThreadCpuTimeWithKind,
            GetThreadCpuTimesWithKind,
            DumpHeap,
            FindDeadlocks,
            SetVMGlobal,
            GetTotalThreadAllocatedMemory,
            DumpThreads,
            SetGCNotificationEnabled,
            GetDiagnosticCommands,
            GetDiagnosticCommandInfo,
            GetDiagnosticCommandArgumentsInfo,
            ExecuteDiagnosticCommand,
            nothing, // SetDiagnosticFrameworkNotificationEnabled
        ]);
        if version() == VERSION_4 {
            table.insert(TOTAL_ALLOCATED.1, table[TOTAL_ALLOCATED.0]);
        }
        table
    });
    if wanted == version() { table.as_ptr() } else { std::ptr::null() }
}
