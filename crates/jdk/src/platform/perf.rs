//! `jdk.internal.perf.Perf`: the class library's own counters, and the mapping of another VM's for `jps` and `jstat`.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dewar_counters::{Counter, TEMPORARY, Value};
use dewar_runtime::{Cx, Handle, Throws, field, strings, throw, vm};
use parking_lot::Mutex;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use crate::jni::objects::new_direct_buffer;

const PERF: &str = "jdk/internal/perf/Perf";

/// Each counter as it was made, and the memory in which Java code changes it.
static MADE: Mutex<Vec<(Counter, &[AtomicU64])>> = Mutex::new(Vec::new());

/// The addresses and lengths of other VMs' files.
static MAPPED: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

/// The class library's counters as they are now, oldest first.
pub fn counters() -> Vec<Counter> {
    let now = |(counter, words): &(Counter, &[AtomicU64])| {
        let value = match &counter.value {
            Value::Number(_) => Value::Number(words[0].load(Relaxed) as i64),
            Value::Bytes(old) => {
                Value::Bytes(words.iter().flat_map(|it| it.load(Relaxed).to_ne_bytes()).take(old.len()).collect())
            }
        };
        Counter { value, ..counter.clone() }
    };
    MADE.lock().iter().map(now).collect()
}

/// A buffer that lasts as long as the process.
fn counter<'s>(cx: &mut Cx<'s>, name: Handle, variability: i32, units: i32, value: Value) -> Throws<Handle<'s>> {
    let bytes = match &value {
        Value::Number(number) => number.to_ne_bytes().to_vec(),
        Value::Bytes(bytes) => bytes.clone(),
    };
    let word = |bytes: &[u8]| u64::from_ne_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)));
    let words = &*Vec::from_iter(bytes.chunks(8).map(|bytes| AtomicU64::new(word(bytes)))).leak();
    let name = strings::to_string(cx, name);
    MADE.lock().push((Counter { name, units: units as u8, variability: variability as u8, value }, words));
    new_direct_buffer(cx, words.as_ptr() as usize, bytes.len() as i64)
}

/// The address and length of a VM's file.
fn map(process: u32) -> Option<(usize, usize)> {
    if process == std::process::id() {
        crate::tools::counters::publish();
    }
    let file = dewar_counters::open(Path::new(TEMPORARY), process)?;
    let length = i32::try_from(file.metadata().ok()?.len()).ok()? as usize;
    // SAFETY: the system chooses the address, and only Java code reads the memory.
    let address =
        unsafe { mmap(std::ptr::null_mut(), length, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE, file, 0) };
    Some((address.ok()? as usize, length))
}

natives!(
    #[native(PERF, "createLong")]
    fn create_long<'s>(
        cx: &mut Cx<'s>,
        _: Handle,
        name: Handle,
        variability: i32,
        units: i32,
        value: i64,
    ) -> Throws<Handle<'s>> {
        counter(cx, name, variability, units, Value::Number(value))
    }

    #[native(PERF, "createByteArray")]
    fn create_bytes<'s>(
        cx: &mut Cx<'s>,
        _: Handle,
        name: Handle,
        variability: i32,
        units: i32,
        value: Handle,
        longest: i32,
    ) -> Throws<Handle<'s>> {
        let (mut value, longest) = (value.elements::<u8>(cx).to_vec(), cx.array_length(longest)?);
        value.truncate(longest);
        value.resize(longest + 1, 0);
        counter(cx, name, variability, units, Value::Bytes(value))
    }

    #[native(PERF, "highResCounter")]
    fn ticks(_: &mut Cx, _: Handle) -> Throws<i64> {
        Ok(vm().started.elapsed().as_nanos() as i64)
    }

    #[native(PERF, "highResFrequency")]
    fn ticks_per_second(_: &mut Cx, _: Handle) -> Throws<i64> {
        Ok(1_000_000_000)
    }

    /// Process 0 is this one. The mapping is private, so a stray write harms nobody; pages that are only read stay live.
    #[native(PERF, "attach0")]
    fn attach<'s>(cx: &mut Cx<'s>, _: Handle, process: i32) -> Throws<Handle<'s>> {
        let mapped = cx.blocked(|| map(if process == 0 { std::process::id() } else { process as u32 }));
        let (address, length) = mapped.ok_or_else(|| throw!(cx, IllegalArgumentException, "Process not found"))?;
        MAPPED.lock().push((address, length));
        new_direct_buffer(cx, address, length as i64)
    }

    #[native(PERF, "attach", jdk = ..21)]
    fn attach_as<'s>(cx: &mut Cx<'s>, perf: Handle, _: Option<Handle>, process: i32, _: i32) -> Throws<Handle<'s>> {
        attach(cx, perf, process)
    }

    #[native(PERF, "detach")]
    fn detach(cx: &mut Cx, _: Handle, buffer: Handle) -> Throws<()> {
        let address = buffer.get(cx, field!("java/nio/Buffer", "address": i64)) as usize;
        for (address, length) in MAPPED.lock().extract_if(.., |mapping| mapping.0 == address) {
            // SAFETY: `map` made the mapping, and the JDK detaches once no buffer over it is left.
            let _ = unsafe { munmap(address as _, length) };
        }
        Ok(())
    }
);
