//! Arrays.
//!
//! Native code that holds an array never delays a collection. An old array is pinned. A young one is copied, and only
//! the bytes that native code changed are written back, so that other threads' stores to the array are not lost.

use std::cell::Cell;
use std::ops::Range;

use dewar_classfile::BasicType;
use dewar_layout::class::ShapeKind;
use dewar_runtime::{Class, Cx, Handle, Ref, Throws, collect, throw, vm};

use crate::declare::{Env, Object, enter};

/// `JNI_COMMIT` and `JNI_ABORT`.
const KEEP_COPY: i32 = 1;
const DROP_CHANGES: i32 = 2;

/// Copying this many bytes costs about as much as the young collection that makes an array old.
const COPY_BUDGET: usize = 8 << 20;
/// What making a copy costs beside its bytes, in bytes.
const OVERHEAD: usize = 512;
const LARGE: usize = 32 << 10;

thread_local! {
    /// The bytes that pinning would have spared, and the last few young arrays that were held.
    static COPIED: Cell<(usize, [Ref; 4])> = const { Cell::new((0, [Ref::NULL; _])) };
}

/// Whether it is time to make old the young array that is about to be held. A small one counts only if it comes again, as most
/// are used once.
fn has_earned_promotion(array: Ref, size: usize) -> bool {
    let (mut bytes, mut recent) = COPIED.get();
    let is_known = recent.contains(&array);
    if is_known || size >= LARGE {
        bytes += size + OVERHEAD;
    }
    if !is_known {
        recent.rotate_right(1);
        recent[0] = array;
    }
    COPIED.set((if bytes < COPY_BUDGET { bytes } else { 0 }, recent));
    bytes >= COPY_BUDGET
}

/// # Safety
/// `start` points at `length` values that outlast the result, or `length` is not positive.
pub unsafe fn foreign<'a, T>(start: *const T, length: i32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if length > 0 { unsafe { std::slice::from_raw_parts(start, length as usize) } } else { &[] }
}

pub fn region(start: i32, count: i32, length: usize) -> Option<Range<usize>> {
    let (start, count) = (usize::try_from(start).ok()?, usize::try_from(count).ok()?);
    (start + count <= length).then_some(start..start + count)
}

fn report(is_copy: *mut u8, answer: bool) {
    if !is_copy.is_null() {
        // SAFETY: JNI's callers give null or the address of a `jboolean`.
        unsafe { is_copy.write(answer.into()) };
    }
}

/// The parts, one after the other, in memory for `free`. Null if there is none.
pub fn lend(parts: &[&[u8]], is_copy: *mut u8) -> *mut u8 {
    report(is_copy, true);
    // SAFETY: the parts are written within the size that was allocated.
    unsafe {
        let copy = libc::malloc(parts.iter().map(|part| part.len()).sum::<usize>().max(1)).cast::<u8>();
        let mut next = copy;
        for part in parts.iter().take_while(|_| !copy.is_null()) {
            next.copy_from_nonoverlapping(part.as_ptr(), part.len());
            next = next.add(part.len());
        }
        copy
    }
}

/// The bytes of some elements of a primitive array.
fn bytes<'a>(cx: &'a mut Cx, array: Handle, elements: Range<usize>) -> &'a mut [u8] {
    let shape = &array.class(cx).header.shape;
    assert!(shape.kind == ShapeKind::PrimitiveArray && elements.end <= array.length(cx), "not a primitive array");
    let start = array.address(cx) + shape.size as usize + (elements.start << shape.element_shift);
    // SAFETY: the range was checked, and the array cannot move while `cx` is borrowed.
    unsafe { std::slice::from_raw_parts_mut(start as *mut u8, elements.len() << shape.element_shift) }
}

fn all_bytes<'a>(cx: &'a mut Cx, array: Handle) -> &'a mut [u8] {
    let length = array.length(cx);
    bytes(cx, array, 0..length)
}

fn region_bytes<'a>(cx: &'a mut Cx, array: Handle, start: i32, count: i32) -> Throws<&'a mut [u8]> {
    let length = array.length(cx);
    let Some(elements) = region(start, count, length) else {
        let end = i64::from(start) + i64::from(count);
        return Err(throw!(
            cx,
            ArrayIndexOutOfBoundsException,
            "Array region {start}..{end} out of bounds for length {length}"
        ));
    };
    Ok(bytes(cx, array, elements))
}

fn index(cx: &mut Cx, array: Handle, index: i32) -> Throws<usize> {
    let length = array.length(cx);
    let found = region(index, 1, length).map(|range| range.start);
    found.ok_or_else(|| throw!(cx, ArrayIndexOutOfBoundsException, "Index {index} out of bounds for length {length}"))
}

/// Stores the bytes of `changed` that differ from `original`'s.
fn merge(array: &mut [u8], changed: &[u8], original: &[u8]) {
    const BLOCK: usize = 256;
    for ((array, changed), original) in array.chunks_mut(BLOCK).zip(changed.chunks(BLOCK)).zip(original.chunks(BLOCK)) {
        if changed == original {
            continue;
        }
        let differs = |index: &usize| changed[*index] != original[*index];
        let (first, last) =
            ((0..changed.len()).find(differs).unwrap_or(0), (0..changed.len()).rfind(differs).unwrap_or(0));
        if array[first..=last] == original[first..=last] {
            array[first..=last].copy_from_slice(&changed[first..=last]);
        } else {
            (first..=last).filter(differs).for_each(|index| array[index] = changed[index]);
        }
    }
}

pub(super) extern "C" fn new_array<const KIND: u8>(env: Env, length: i32) -> Object {
    enter(env, |cx| {
        let length = cx.array_length(length)?;
        cx.new_array(Class::primitive(BasicType::from_array_code(KIND).expect("a primitive type")), length)
    })
}

natives!(
    #[extern_c(GetArrayLength)]
    fn length(cx: &mut Cx, array: Handle) -> Throws<i32> {
        Ok(array.length(cx) as i32)
    }

    #[extern_c(NewObjectArray)]
    fn new_object_array<'s>(
        cx: &mut Cx<'s>,
        length: i32,
        element: &'static Class,
        initial: Option<Handle>,
    ) -> Throws<Handle<'s>> {
        let length = cx.array_length(length)?;
        let array = cx.new_array(element, length)?;
        (0..length).take_while(|_| initial.is_some()).try_for_each(|at| set_element(cx, array, at as i32, initial))?;
        Ok(array)
    }

    #[extern_c(GetObjectArrayElement)]
    fn element<'s>(cx: &mut Cx<'s>, array: Handle, at: i32) -> Throws<Option<Handle<'s>>> {
        index(cx, array, at).map(|at| array.element(cx, at))
    }

    #[extern_c(SetObjectArrayElement)]
    fn set_element(cx: &mut Cx, array: Handle, at: i32, value: Option<Handle>) -> Throws<()> {
        let at = index(cx, array, at)?;
        let element = array.class(cx).element().expect("an array");
        if let Some(class) = value.map(|value| value.class(cx)).filter(|class| !class.is_subtype_of(element)) {
            return Err(throw!(cx, ArrayStoreException, "type mismatch: can not store {class} to {element}[{at}]"));
        }
        array.set_element(cx, at, value);
        Ok(())
    }

    #[extern_c(GetArrayRegion)]
    fn read_region(cx: &mut Cx, array: Handle, start: i32, count: i32, to: *mut u8) -> Throws<()> {
        let bytes = region_bytes(cx, array, start, count)?;
        // SAFETY: JNI's callers have room for the elements.
        unsafe { libc::memmove(to.cast(), bytes.as_ptr().cast(), bytes.len()) };
        Ok(())
    }

    #[extern_c(SetArrayRegion)]
    fn write_region(cx: &mut Cx, array: Handle, start: i32, count: i32, from: *const u8) -> Throws<()> {
        let bytes = region_bytes(cx, array, start, count)?;
        // SAFETY: JNI's callers give this many elements.
        unsafe { libc::memmove(bytes.as_mut_ptr().cast(), from.cast(), bytes.len()) };
        Ok(())
    }

    #[extern_c(GetArrayElements)]
    fn lend_copy(cx: &mut Cx, array: Handle, is_copy: *mut u8) -> Throws<*mut u8> {
        Ok(lend(&[all_bytes(cx, array)], is_copy))
    }

    #[extern_c(ReleaseArrayElements)]
    fn take_copy_back(cx: &mut Cx, array: Handle, copy: *mut u8, mode: i32) -> Throws<()> {
        if mode != DROP_CHANGES {
            write_region(cx, array, 0, array.length(cx) as i32, copy)?;
        }
        if mode != KEEP_COPY {
            // SAFETY: JNI's callers give back what `lend` gave them.
            unsafe { libc::free(copy.cast()) };
        }
        Ok(())
    }

    #[extern_c(GetPrimitiveArrayCritical)]
    fn hold(cx: &mut Cx, array: Handle, is_copy: *mut u8) -> Throws<*mut u8> {
        let heap = &vm().heap;
        if heap.is_young(cx.raw(array)) && has_earned_promotion(cx.raw(array), array.size(cx)) {
            collect::promote(cx, array);
        }
        if !heap.is_young(cx.raw(array)) {
            cx.thread().buffers.pinned.borrow_mut().push(cx.raw(array));
            report(is_copy, false);
            return Ok(all_bytes(cx, array).as_mut_ptr());
        }
        // The second copy is made from the first, which no other thread changes.
        let bytes = all_bytes(cx, array);
        report(is_copy, true);
        // SAFETY: both copies lie within the size that was allocated.
        unsafe {
            let copy = libc::malloc(2 * bytes.len() + 1).cast::<u8>();
            if !copy.is_null() {
                copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                copy.add(bytes.len()).copy_from_nonoverlapping(copy, bytes.len());
            }
            Ok(copy)
        }
    }

    /// As on HotSpot, every mode keeps the changes and ends the hold.
    #[extern_c(ReleasePrimitiveArrayCritical)]
    fn release(cx: &mut Cx, array: Handle, held: *mut u8, _: i32) -> Throws<()> {
        let (object, thread) = (cx.raw(array), cx.thread());
        let bytes = all_bytes(cx, array);
        if held == bytes.as_mut_ptr() {
            let mut pinned = thread.buffers.pinned.borrow_mut();
            pinned.iter().rposition(|&other| other == object).map(|index| pinned.swap_remove(index));
            return Ok(());
        }
        // SAFETY: JNI's callers give back what `hold` gave them.
        unsafe {
            let (changed, original) = std::slice::from_raw_parts(held, 2 * bytes.len()).split_at(bytes.len());
            merge(bytes, changed, original);
            libc::free(held.cast());
        }
        Ok(())
    }
);

#[cfg(test)]
mod tests {
    #[test]
    fn a_merge_keeps_what_others_stored_meanwhile() {
        let (original, mut changed, mut array) = ([0; 1000], [0; 1000], [0; 1000]);
        changed[250..600].fill(1);
        array[..250].fill(2);
        array[600..].fill(3);
        super::merge(&mut array, &changed, &original);
        assert_eq!(array.to_vec(), [&[2; 250][..], &[1; 350], &[3; 400]].concat());

        let mut interleaved = [0, 2, 0];
        super::merge(&mut interleaved, &[1, 0, 1], &[0; 3]);
        assert_eq!(interleaved, [1, 2, 1]);
    }
}
