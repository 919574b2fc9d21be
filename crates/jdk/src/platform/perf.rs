//! `jdk.internal.perf.Perf`. The class library's counters work, but are not published to other processes.

use dewar_runtime::{Cx, Handle, Throws, throw, vm};

use crate::jni::objects::new_direct_buffer;

const PERF: &str = "jdk/internal/perf/Perf";

/// A buffer of `size` bytes that lasts as long as the process.
fn counter<'s>(cx: &mut Cx<'s>, initial: &[u8], size: usize) -> Throws<Handle<'s>> {
    let words = vec![0u64; size.div_ceil(8)].leak();
    for (word, bytes) in words.iter_mut().zip(initial.chunks(8)) {
        *word = u64::from_ne_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)));
    }
    new_direct_buffer(cx, words.as_mut_ptr() as usize, size as i64)
}

natives!(
    #[native(PERF, "createLong")]
    fn create_long<'s>(cx: &mut Cx<'s>, _: Handle, _: Handle, _: i32, _: i32, value: i64) -> Throws<Handle<'s>> {
        counter(cx, &value.to_ne_bytes(), size_of::<i64>())
    }

    #[native(PERF, "createByteArray")]
    fn create_bytes<'s>(
        cx: &mut Cx<'s>,
        _: Handle,
        _: Handle,
        _: i32,
        _: i32,
        value: Handle,
        longest: i32,
    ) -> Throws<Handle<'s>> {
        let (value, longest) = (value.elements::<u8>(cx).to_vec(), cx.array_length(longest)?);
        counter(cx, &value, longest + 1)
    }

    #[native(PERF, "highResCounter")]
    fn ticks(_: &mut Cx, _: Handle) -> Throws<i64> {
        Ok(vm().started.elapsed().as_nanos() as i64)
    }

    #[native(PERF, "highResFrequency")]
    fn ticks_per_second(_: &mut Cx, _: Handle) -> Throws<i64> {
        Ok(1_000_000_000)
    }

    #[native(PERF, "attach0")]
    fn attach<'s>(cx: &mut Cx<'s>, _: Handle, process: i32) -> Throws<Handle<'s>> {
        Err(throw!(cx, IllegalArgumentException, "Dewar cannot map the performance counters of process {process}"))
    }

    #[native(PERF, "attach", jdk = ..21)]
    fn attach_as<'s>(cx: &mut Cx<'s>, perf: Handle, _: Option<Handle>, process: i32, _: i32) -> Throws<Handle<'s>> {
        attach(cx, perf, process)
    }
);
