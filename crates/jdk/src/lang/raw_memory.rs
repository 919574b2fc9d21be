//! `Unsafe`'s access to memory. Here Java code vouches for every address, as that class's contract says.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, compiler_fence, fence};

use dewar_runtime::{Cx, Handle, Ref, Throws};

pub(super) const UNSAFE: &str = "jdk/internal/misc/Unsafe";

/// An offset in an object, or an address if there is none. It is good until the next safepoint.
#[inline]
fn address(cx: &Cx, base: Option<Handle>, offset: i64) -> usize {
    base.map_or(0, |base| base.address(cx)).wrapping_add(offset as usize)
}

#[inline]
fn atomic<'a, T>(cx: &'a Cx, base: Option<Handle>, offset: i64) -> &'a T {
    // SAFETY: Java code vouches that the place holds a `T`, which is an atomic integer; it cannot move while `cx` is borrowed.
    unsafe { &*(address(cx, base, offset) as *const T) }
}

/// Whether a range in native memory ends in a part of a file that is gone. Each access there costs a signal.
#[inline]
fn is_cut_off(cx: &Cx, base: Option<Handle>, offset: i64, bytes: usize) -> bool {
    const LARGE: usize = 16 << 10;
    if base.is_some() || bytes < LARGE {
        return false;
    }
    // SAFETY: Java code vouches for the range.
    unsafe { ((offset as usize + bytes - 1) as *const u8).read_volatile() };
    compiler_fence(SeqCst);
    cx.thread().watch.has_faulted()
}

macro_rules! accessors {
    ($($module:ident: $name:literal, $type:ty, $stored:ty, $from:expr;)*) => {$(
        mod $module {
            use super::*;

            natives!(
                #[native(UNSAFE, concat!("get", $name))]
                #[native(UNSAFE, concat!("get", $name, "Volatile"))]
                fn get(cx: &mut Cx, _: Handle, base: Option<Handle>, offset: i64) -> Throws<$type> {
                    // SAFETY: Java code vouches for the place. On x86-64 this is one load, which is atomic if aligned.
                    Ok($from(unsafe { (address(cx, base, offset) as *const $stored).read_unaligned() }))
                }

                #[native(UNSAFE, concat!("put", $name))]
                fn put(cx: &mut Cx, _: Handle, base: Option<Handle>, offset: i64, value: $type) -> Throws<()> {
                    // SAFETY: as for `get`.
                    unsafe { (address(cx, base, offset) as *mut $type).write_unaligned(value) };
                    Ok(())
                }

                #[native(UNSAFE, concat!("put", $name, "Volatile"))]
                fn put_volatile(cx: &mut Cx, this: Handle, base: Option<Handle>, offset: i64, value: $type) -> Throws<()> {
                    put(cx, this, base, offset, value).map(|()| fence(SeqCst))
                }
            );
        }
    )*};
}

accessors! {
    booleans: "Boolean", bool, u8, |byte| byte != 0;
    bytes: "Byte", i8, i8, i8::from;
    chars: "Char", u16, u16, u16::from;
    shorts: "Short", i16, i16, i16::from;
    ints: "Int", i32, i32, i32::from;
    longs: "Long", i64, i64, i64::from;
    floats: "Float", f32, f32, f32::from;
    doubles: "Double", f64, f64, f64::from;
}

macro_rules! exchanges {
    ($($module:ident: $name:literal, $type:ty, $atomic:ty;)*) => {$(
        mod $module {
            use super::*;

            natives!(
                #[native(UNSAFE, concat!("compareAndExchange", $name))]
                fn exchange(cx: &mut Cx, _: Handle, base: Option<Handle>, offset: i64, old: $type, new: $type) -> Throws<$type> {
                    let (Ok(found) | Err(found)) = atomic::<$atomic>(cx, base, offset).compare_exchange(old, new, SeqCst, SeqCst);
                    Ok(found)
                }

                #[native(UNSAFE, concat!("compareAndSet", $name))]
                fn set(cx: &mut Cx, this: Handle, base: Option<Handle>, offset: i64, old: $type, new: $type) -> Throws<bool> {
                    Ok(exchange(cx, this, base, offset, old, new)? == old)
                }
            );
        }
    )*};
}

exchanges! {
    int_exchanges: "Int", i32, AtomicI32;
    long_exchanges: "Long", i64, AtomicI64;
}

/// Changes a reference in `base`, with the write barrier.
#[inline]
fn update<T>(cx: &Cx, base: Handle, offset: i64, change: impl FnOnce(&AtomicU32) -> T) -> T {
    let result = change(atomic(cx, Some(base), offset));
    // SAFETY: the place is in an object.
    unsafe { dewar_heap::mark_card(address(cx, Some(base), offset)) };
    result
}

fn handle<'s>(cx: &Cx<'s>, bits: u32) -> Option<Handle<'s>> {
    // SAFETY: Java code vouches that the place just read holds a reference.
    unsafe { cx.handle(Ref(bits)) }
}

natives!(
    #[native(UNSAFE, "getReference")]
    #[native(UNSAFE, "getReferenceVolatile")]
    fn get_reference<'s>(cx: &mut Cx<'s>, _: Handle, base: Handle, offset: i64) -> Throws<Option<Handle<'s>>> {
        Ok(handle(cx, atomic::<AtomicU32>(cx, Some(base), offset).load(SeqCst)))
    }

    #[native(UNSAFE, "putReference")]
    #[native(UNSAFE, "putReferenceVolatile")]
    fn put_reference(cx: &mut Cx, _: Handle, base: Handle, offset: i64, value: Option<Handle>) -> Throws<()> {
        update(cx, base, offset, |place| place.store(cx.raw(value).0, SeqCst));
        Ok(())
    }

    #[native(UNSAFE, "compareAndExchangeReference")]
    fn exchange_reference<'s>(
        cx: &mut Cx<'s>,
        _: Handle,
        base: Handle,
        offset: i64,
        old: Option<Handle>,
        new: Option<Handle>,
    ) -> Throws<Option<Handle<'s>>> {
        let (Ok(found) | Err(found)) =
            update(cx, base, offset, |place| place.compare_exchange(cx.raw(old).0, cx.raw(new).0, SeqCst, SeqCst));
        Ok(handle(cx, found))
    }

    #[native(UNSAFE, "compareAndSetReference")]
    fn set_reference(
        cx: &mut Cx,
        this: Handle,
        base: Handle,
        offset: i64,
        old: Option<Handle>,
        new: Option<Handle>,
    ) -> Throws<bool> {
        let found = exchange_reference(cx, this, base, offset, old, new)?;
        Ok(cx.raw(found) == cx.raw(old))
    }

    #[native(UNSAFE, "loadFence")]
    #[native(UNSAFE, "storeFence")]
    #[native(UNSAFE, "fullFence")]
    fn full_fence(_: &mut Cx, _: Handle) -> Throws<()> {
        fence(SeqCst);
        Ok(())
    }

    #[native(UNSAFE, "allocateMemory0")]
    fn allocate(cx: &mut Cx, this: Handle, bytes: usize) -> Throws<usize> {
        reallocate(cx, this, 0, bytes)
    }

    #[native(UNSAFE, "reallocateMemory0")]
    fn reallocate(_: &mut Cx, _: Handle, address: usize, bytes: usize) -> Throws<usize> {
        if crate::image::is_making() {
            crate::image::give_up(format_args!("booting allocates native memory"));
        }
        // SAFETY: Java code vouches that the address is 0, or came from here.
        Ok(unsafe { libc::realloc(address as *mut _, bytes) } as usize)
    }

    #[native(UNSAFE, "freeMemory0")]
    fn free(_: &mut Cx, _: Handle, address: usize) -> Throws<()> {
        // SAFETY: as for `reallocate`.
        unsafe { libc::free(address as *mut _) };
        Ok(())
    }

    #[native(UNSAFE, "setMemory0")]
    fn fill(cx: &mut Cx, _: Handle, base: Option<Handle>, offset: i64, bytes: usize, value: u8) -> Throws<()> {
        if !is_cut_off(cx, base, offset, bytes) {
            // SAFETY: Java code vouches for the range.
            unsafe { (address(cx, base, offset) as *mut u8).write_bytes(value, bytes) };
        }
        Ok(())
    }

    #[native(UNSAFE, "copyMemory0")]
    fn copy(
        cx: &mut Cx,
        _: Handle,
        source: Option<Handle>,
        from: i64,
        target: Option<Handle>,
        to: i64,
        bytes: usize,
    ) -> Throws<()> {
        if is_cut_off(cx, source, from, bytes) || is_cut_off(cx, target, to, bytes) {
            return cx.obey_watch();
        }
        // SAFETY: Java code vouches for both ranges.
        unsafe { std::ptr::copy(address(cx, source, from) as *const u8, address(cx, target, to) as *mut u8, bytes) };
        Ok(())
    }

    #[native(UNSAFE, "copySwapMemory0")]
    fn copy_swapped(
        cx: &mut Cx,
        this: Handle,
        source: Option<Handle>,
        from: i64,
        target: Option<Handle>,
        to: i64,
        bytes: usize,
        size: usize,
    ) -> Throws<()> {
        copy(cx, this, source, from, target, to, bytes)?;
        // SAFETY: as for `copy`.
        let copied = unsafe { std::slice::from_raw_parts_mut(address(cx, target, to) as *mut u8, bytes) };
        copied.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        Ok(())
    }
);
