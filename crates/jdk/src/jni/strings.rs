//! Strings. Native code always gets a copy, since a string may be Latin-1 inside.

use std::ffi::{CStr, c_void};

use dewar_classfile::mutf8;
use dewar_runtime::{Cx, Handle, Throws, strings, throw};

use super::arrays::{foreign, lend, region};

pub(super) unsafe extern "C" fn release_string(_: usize, _: usize, copy: *mut c_void) {
    // SAFETY: JNI's callers give back what `lend` gave them.
    unsafe { libc::free(copy) };
}

fn units(cx: &mut Cx, string: Handle, start: i32, count: i32) -> Throws<Vec<u16>> {
    let length = strings::chars(cx, string).units().len();
    let range = region(start, count, length).ok_or_else(|| throw!(cx, StringIndexOutOfBoundsException))?;
    Ok(strings::chars(cx, string).units().skip(range.start).take(range.len()).collect())
}

/// # Safety
/// `to` has room for `values`, or they are none.
unsafe fn write<T>(values: &[T], to: *mut T) {
    if !values.is_empty() && !to.is_null() {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
    }
}

natives!(
    #[extern_c(NewString)]
    fn from_utf16<'s>(cx: &mut Cx<'s>, start: *const u16, length: i32) -> Throws<Handle<'s>> {
        // SAFETY: JNI's callers give this many characters.
        strings::from_utf16(cx, unsafe { foreign(start, length) })
    }

    #[extern_c(NewStringUTF)]
    fn from_utf8<'s>(cx: &mut Cx<'s>, text: Option<&CStr>) -> Throws<Option<Handle<'s>>> {
        text.map(|text| strings::from_mutf8(cx, text.to_bytes())).transpose()
    }

    #[extern_c(GetStringLength)]
    fn length(cx: &mut Cx, string: Handle) -> Throws<i32> {
        Ok(strings::chars(cx, string).units().len() as i32)
    }

    #[extern_c(GetStringUTFLengthAsLong)]
    fn long_utf8_length(cx: &mut Cx, string: Handle) -> Throws<i64> {
        Ok(strings::as_mutf8(cx, string).len() as i64)
    }

    #[extern_c(GetStringUTFLength)]
    fn utf8_length(cx: &mut Cx, string: Handle) -> Throws<i32> {
        long_utf8_length(cx, string).map(|length| length.try_into().unwrap_or(i32::MAX - 1))
    }

    #[extern_c(GetStringChars)]
    fn lend_utf16(cx: &mut Cx, string: Handle, is_copy: *mut u8) -> Throws<*mut u8> {
        let bytes: Vec<u8> = strings::chars(cx, string).units().chain([0]).flat_map(u16::to_ne_bytes).collect();
        Ok(lend(&[&bytes], is_copy))
    }

    #[extern_c(GetStringUTFChars)]
    fn lend_utf8(cx: &mut Cx, string: Handle, is_copy: *mut u8) -> Throws<*mut u8> {
        Ok(lend(&[&strings::as_mutf8(cx, string), &[0]], is_copy))
    }

    #[extern_c(GetStringRegion)]
    fn copy_utf16(cx: &mut Cx, string: Handle, start: i32, count: i32, to: *mut u16) -> Throws<()> {
        // SAFETY: JNI's callers have room for the characters.
        units(cx, string, start, count).map(|units| unsafe { write(&units, to) })
    }

    #[extern_c(GetStringUTFRegion)]
    fn copy_utf8(cx: &mut Cx, string: Handle, start: i32, count: i32, to: *mut u8) -> Throws<()> {
        let mut bytes = mutf8::from_utf16(units(cx, string, start, count)?);
        bytes.push(0);
        // SAFETY: JNI's callers have room for the bytes, and for the NUL that HotSpot adds.
        unsafe { write(&bytes, to) };
        Ok(())
    }
);
