//! What `Unsafe` asks about classes, fields and threads.

use std::time::Duration;

use dewar_runtime::classes::define::{Definition, define};
use dewar_runtime::classes::init;
use dewar_runtime::threads::java;
use dewar_runtime::{Class, Cx, Field, Handle, Loader, Throws, strings, throw};

use super::raw_memory::UNSAFE;
use crate::reflect::field_of;

fn field_with(cx: &mut Cx, reflected: Handle, is_static: bool) -> Throws<&'static Field> {
    Some(field_of(cx, reflected))
        .filter(|field| field.is_static() == is_static)
        .ok_or_else(|| throw!(cx, IllegalArgumentException))
}

fn array_shape(cx: &mut Cx, class: &'static Class) -> Throws<dewar_layout::class::Shape> {
    if class.is_array() {
        Ok(class.header.shape)
    } else {
        Err(throw!(cx, IllegalArgumentException, "not an array class: {class}"))
    }
}

natives!(
    /// The VM binds these classes' natives by name.
    #[native(UNSAFE, "registerNatives")]
    #[native("jdk/internal/misc/ScopedMemoryAccess", "registerNatives")]
    #[native("java/lang/invoke/MethodHandleNatives", "registerNatives")]
    fn register_natives(_: &mut Cx) -> Throws<()> {
        Ok(())
    }

    #[native(UNSAFE, "objectFieldOffset0")]
    fn field_offset(cx: &mut Cx, _: Handle, field: Handle) -> Throws<i64> {
        Ok(field_with(cx, field, false)?.offset.into())
    }

    #[native(UNSAFE, "objectFieldOffset1")]
    fn named_field_offset(cx: &mut Cx, _: Handle, class: &'static Class, name: Handle) -> Throws<i64> {
        let wanted = strings::to_mutf8(cx, name);
        let field = class.fields().iter().find(|field| field.name() == wanted);
        field
            .map(|field| field.offset.into())
            .ok_or_else(|| throw!(cx, InternalError, "{}", strings::to_string(cx, name)))
    }

    #[native(UNSAFE, "staticFieldOffset0")]
    fn static_offset(cx: &mut Cx, _: Handle, field: Handle) -> Throws<i64> {
        Ok(field_with(cx, field, true)?.offset.into())
    }

    #[native(UNSAFE, "staticFieldBase0")]
    fn static_base(cx: &mut Cx, _: Handle, field: Handle) -> Throws<&'static Class> {
        Ok(field_with(cx, field, true)?.class())
    }

    #[native(UNSAFE, "arrayBaseOffset0")]
    fn array_base(cx: &mut Cx, _: Handle, class: &'static Class) -> Throws<i32> {
        Ok(array_shape(cx, class)?.size as i32)
    }

    #[native(UNSAFE, "arrayIndexScale0")]
    fn array_scale(cx: &mut Cx, _: Handle, class: &'static Class) -> Throws<i32> {
        Ok(1 << array_shape(cx, class)?.element_shift)
    }

    #[native(UNSAFE, "shouldBeInitialized0")]
    fn needs_initialising(_: &mut Cx, _: Handle, class: &'static Class) -> Throws<bool> {
        Ok(!class.is_initialised())
    }

    #[native(UNSAFE, "ensureClassInitialized0")]
    fn initialise(cx: &mut Cx, _: Handle, class: &'static Class) -> Throws<()> {
        init::initialise(cx, class)
    }

    #[native(UNSAFE, "allocateInstance")]
    fn allocate_instance<'s>(cx: &mut Cx<'s>, _: Handle, class: &'static Class) -> Throws<Handle<'s>> {
        cx.new_object(class)
    }

    #[native(UNSAFE, "defineClass0")]
    fn define_class(
        cx: &mut Cx,
        _: Handle,
        name: Option<Handle>,
        bytes: Handle,
        start: i32,
        length: i32,
        loader: &'static Loader,
        protection_domain: Option<Handle>,
    ) -> Throws<&'static Class> {
        let range = usize::try_from(start).ok().zip(usize::try_from(length).ok());
        let bytes =
            range.and_then(|(start, length)| bytes.elements::<u8>(cx).get(start..start + length)).map(<[u8]>::to_vec);
        let bytes = bytes.ok_or_else(|| throw!(cx, ArrayIndexOutOfBoundsException))?;
        let name = name.map(|name| crate::classes::internal_name(cx, name));
        define(cx, Definition { loader, name: name.as_deref(), bytes: &bytes, protection_domain, ..Definition::new() })
    }

    #[native(UNSAFE, "throwException")]
    fn throw_exception(cx: &mut Cx, _: Handle, exception: Handle) -> Throws<()> {
        Err(cx.throw(exception))
    }

    /// `time` is a deadline in milliseconds since the epoch, or else nanoseconds to wait, with 0 for no limit.
    #[native(UNSAFE, "park")]
    fn park(cx: &mut Cx, _: Handle, is_absolute: bool, time: i64) -> Throws<()> {
        let amount = time.max(0) as u64;
        let timeout = match is_absolute {
            true => Some(Duration::from_millis(amount).saturating_sub(dewar_runtime::time::since_epoch())),
            false => (time != 0).then(|| Duration::from_nanos(amount)),
        };
        java::park(cx, timeout);
        Ok(())
    }

    #[native(UNSAFE, "unpark")]
    fn unpark(cx: &mut Cx, _: Handle, thread: Option<Handle>) -> Throws<()> {
        if let Some(record) = thread.and_then(|thread| java::record_of(cx, thread)) {
            record.permit.grant();
        }
        Ok(())
    }

    #[native(UNSAFE, "getLoadAverage0")]
    fn load_average(cx: &mut Cx, _: Handle, averages: Handle, count: i32) -> Throws<i32> {
        let averages = averages.elements_mut::<f64>(cx);
        // SAFETY: the array has room for as many values as are asked for.
        Ok(unsafe { libc::getloadavg(averages.as_mut_ptr(), count.min(averages.len() as i32)) })
    }
);
