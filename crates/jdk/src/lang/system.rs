//! `System` and `Runtime`: copying arrays, time, memory and processors.

use std::sync::OnceLock;

use dewar_heap::Kind;
use dewar_runtime::{Class, Cx, Handle, Throws, collect, throw, time, vm};

use crate::declare::Static;

/// How an array's type is named in `arraycopy`'s messages.
fn array_kind(class: &Class) -> &'static str {
    class.element().filter(|element| element.is_primitive()).map_or("object array", |element| element.kind().name())
}

#[cold]
fn bad_types(cx: &mut Cx, from: &'static Class, to: &'static Class) -> dewar_runtime::Thrown {
    match [("source", from), ("destination", to)].into_iter().find(|(_, class)| !class.is_array()) {
        Some((role, class)) => throw!(cx, ArrayStoreException, "arraycopy: {role} type {class} is not an array"),
        None => throw!(
            cx,
            ArrayStoreException,
            "arraycopy: type mismatch: can not copy {}[] into {}[]",
            array_kind(from),
            array_kind(to)
        ),
    }
}

#[cold]
fn bad_range(cx: &mut Cx, ends: [(&str, Handle, i32); 2], count: i32) -> dewar_runtime::Thrown {
    let outside = |what: String, array: Handle| {
        format!("{what} out of bounds for {}[{}]", array_kind(array.class(cx)), array.length(cx))
    };
    let negative =
        ends.iter().find(|end| end.2 < 0).map(|&(role, array, at)| outside(format!("{role} index {at}"), array));
    let message = negative.or_else(|| (count < 0).then(|| format!("length {count} is negative"))).or_else(|| {
        let &(role, array, at) = ends.iter().find(|(_, array, at)| *at as usize + count as usize > array.length(cx))?;
        Some(outside(format!("last {role} index {}", at as u32 + count as u32), array))
    });
    throw!(cx, ArrayIndexOutOfBoundsException, "arraycopy: {}", message.unwrap_or_default())
}

#[cold]
fn bad_element(cx: &mut Cx, from: &'static Class, to: &'static Class) -> dewar_runtime::Thrown {
    if to.is_subtype_of(from) {
        let text = "element type mismatch: can not cast one of the elements of";
        throw!(cx, ArrayStoreException, "arraycopy: {text} {from}[] to the type of the destination array, {to}")
    } else {
        throw!(cx, ArrayStoreException, "arraycopy: type mismatch: can not copy {from}[] into {to}[]")
    }
}

natives!(
    #[native("java/lang/System", "arraycopy")]
    #[export(JVM_ArrayCopy)]
    fn copy_array(
        cx: &mut Cx,
        _: Static,
        source: Handle,
        from: i32,
        target: Handle,
        to: i32,
        count: i32,
    ) -> Throws<()> {
        let (source_class, target_class) = (source.class(cx), target.class(cx));
        let elements = source_class.element().zip(target_class.element()).filter(|(from, to)| from.kind() == to.kind());
        let (source_element, target_element) = elements.ok_or_else(|| bad_types(cx, source_class, target_class))?;
        let fits = |array: Handle, at: i32| at >= 0 && at as usize + count as usize <= array.length(cx);
        if count < 0 || !fits(source, from) || !fits(target, to) {
            return Err(bad_range(cx, [("source", source, from), ("destination", target, to)], count));
        }
        let (from, to, count) = (from as usize, to as usize, count as usize);
        if source_element.is_subtype_of(target_element) {
            source.copy_elements(cx, from, target, to, count);
            return Ok(());
        }
        // Each element is read once, so that a racing store cannot slip past the check.
        let store = |index: usize| {
            let cx = &cx.scope();
            let element = source.element(cx, from + index);
            let fits = element.is_none_or(|element| element.is_instance(cx, target_element));
            fits.then(|| target.set_element(cx, to + index, element))
        };
        if (0..count).try_for_each(store).is_some() {
            Ok(())
        } else {
            Err(bad_element(cx, source_element, target_element))
        }
    }

    #[native("java/lang/System", "currentTimeMillis")]
    #[export(JVM_CurrentTimeMillis)]
    fn current_time_millis(_: &mut Cx, _: Static) -> Throws<i64> {
        Ok(time::since_epoch().as_millis() as i64)
    }

    #[native("java/lang/System", "nanoTime")]
    #[export(JVM_NanoTime)]
    fn nano_time(_: &mut Cx, _: Static) -> Throws<i64> {
        Ok(time::nanos())
    }

    /// The nanoseconds since `seconds` after the epoch, or -1 if that is 2^32 seconds or more away.
    #[native("jdk/internal/misc/VM", "getNanoTimeAdjustment")]
    #[export(JVM_GetNanoTimeAdjustment)]
    fn nano_time_adjustment(_: &mut Cx, _: Static, seconds: i64) -> Throws<i64> {
        let now = time::since_epoch();
        let apart = (now.as_secs() as i64).checked_sub(seconds).filter(|apart| apart.unsigned_abs() < 1 << 32);
        Ok(apart.map_or(-1, |apart| apart * 1_000_000_000 + i64::from(now.subsec_nanos())))
    }

    #[export(JVM_GC, no_env)]
    fn gc(cx: &mut Cx) -> Throws<()> {
        if !vm().options.flags.disable_explicit_gc {
            collect::collect(cx, Kind::Full, "System.gc()");
        }
        Ok(())
    }

    /// The milliseconds since the last full collection.
    #[export(JVM_MaxObjectInspectionAge, no_env)]
    fn inspection_age(_: &mut Cx) -> Throws<i64> {
        let last = vm().heap.usage().full.last.map(|collection| collection.end).unwrap_or_default();
        Ok(vm().started.elapsed().saturating_sub(last).as_millis() as i64)
    }

    #[export(JVM_TotalMemory, no_env)]
    fn total_memory(_: &mut Cx) -> Throws<usize> {
        Ok(vm().heap.usage().committed)
    }

    #[export(JVM_FreeMemory, no_env)]
    fn free_memory(_: &mut Cx) -> Throws<usize> {
        let usage = vm().heap.usage();
        Ok(usage.committed.saturating_sub(usage.used))
    }

    #[export(JVM_MaxMemory, no_env)]
    fn max_memory(_: &mut Cx) -> Throws<usize> {
        Ok(vm().heap.usage().max)
    }
);

#[unsafe(no_mangle)]
pub(crate) extern "C" fn JVM_ActiveProcessorCount() -> i32 {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| vm().options.processors()) as i32
}

#[unsafe(no_mangle)]
extern "C" fn JVM_Halt(code: i32) -> ! {
    crate::platform::exit::halt(code)
}
