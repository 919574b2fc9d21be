//! Checksums, Base64, hashes and strings. Each function takes the arguments of the Java method that it replaces, and
//! gives its result or [`DECLINED`]. What it has written by then, the Java code writes again.

use std::ops::Range;

use base64_simd::{Base64, Out, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use bytemuck::Pod;
use crc_fast::CrcAlgorithm;
use dewar_classfile::BasicType;
use dewar_layout::linkage::DECLINED;

use super::{Base, narrow, run_length, widen};

#[inline]
pub fn answer(work: impl FnOnce() -> Option<i32>) -> i64 {
    work().map_or(DECLINED, i64::from)
}

impl Base {
    /// A range of the characters in a `byte[]` that holds UTF-16.
    fn utf16(self, start: i32, count: i32) -> Option<&'static mut [u16]> {
        bytemuck::try_cast_slice_mut(self.range::<u8>(start.checked_mul(2)?, count.checked_mul(2)?)?).ok()
    }

    /// None if it is the array `other`, which is being read.
    fn apart_from(self, other: Base) -> Option<Self> {
        (self.0 != other.0).then_some(self)
    }
}

pub extern "C" fn crc32_byte(crc: u32, byte: u32) -> i64 {
    zlib_rs::crc32::crc32(crc, &[byte as u8]).into()
}

pub extern "C" fn crc32(sum: u32, bytes: Base, start: i32, count: i32) -> i64 {
    answer(|| {
        let mut hasher = crc32fast::Hasher::new_with_initial(sum);
        hasher.update(bytes.range(start, count)?);
        Some(hasher.finalize() as i32)
    })
}

/// The JDK keeps this checksum inverted between calls.
pub extern "C" fn crc32c(state: u32, bytes: Base, start: i32, end: i32) -> i64 {
    answer(|| {
        let mut digest = crc_fast::Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, state.into());
        digest.update(bytes.range(start, end.checked_sub(start)?)?);
        Some(digest.get_state() as i32)
    })
}

pub extern "C" fn adler32(sum: u32, bytes: Base, start: i32, count: i32) -> i64 {
    answer(|| Some(zlib_rs::adler32::adler32(sum, bytes.range(start, count)?) as i32))
}

fn alphabet(is_url: u32) -> &'static Base64 {
    if is_url != 0 { &URL_SAFE_NO_PAD } else { &STANDARD_NO_PAD }
}

/// `encode` gets whole groups of three, and just the room for them.
#[inline(always)]
pub fn encode_base64_with(
    from: Base,
    range: Range<i32>,
    to: Base,
    at: i32,
    encode: impl FnOnce(&[u8], &mut [u8]),
) -> i64 {
    answer(|| {
        let count = range.end.checked_sub(range.start).filter(|count| count % 3 == 0)?;
        let length = (count / 3).checked_mul(4)?;
        encode(from.range(range.start, count)?, to.apart_from(from)?.range(at, length)?);
        Some(length)
    })
}

/// It may decode less than the Java code would. It leaves the last group of four, where the padding is. If `decode` fails, it
/// has written nothing beyond the last good group.
#[inline(always)]
pub fn decode_base64_with(
    from: Base,
    range: Range<i32>,
    to: Base,
    at: i32,
    decode: impl FnOnce(&[u8], &mut [u8]) -> Option<()>,
) -> i64 {
    answer(|| {
        let groups = range.end.checked_sub(range.start)?.checked_sub(1)? / 4;
        decode(from.range(range.start, 4 * groups)?, to.apart_from(from)?.range(at, 3 * groups)?).map(|()| 3 * groups)
    })
}

pub extern "C" fn base64_encode(from: Base, start: i32, end: i32, to: Base, at: i32, is_url: u32) -> i64 {
    encode_base64_with(from, start..end, to, at, |bytes, text| {
        _ = alphabet(is_url).encode(bytes, Out::from_slice(text))
    })
}

pub extern "C" fn base64_decode(from: Base, start: i32, end: i32, to: Base, at: i32, is_url: u32) -> i64 {
    decode_base64_with(from, start..end, to, at, |text, bytes| {
        alphabet(is_url).check(text).and_then(|()| alphabet(is_url).decode(text, Out::from_slice(bytes))).ok().map(drop)
    })
}

pub extern "C" fn find_latin1(text: Base, length: i32, wanted: Base, count: i32, start: i32) -> i64 {
    /// Below this, setting up a vectorised search costs more than it saves.
    const LONG: usize = 256;
    answer(|| {
        let (text, wanted) = (&*text.range::<u8>(start, length.checked_sub(start)?)?, &*wanted.range::<u8>(0, count)?);
        let (&first, &last) = (wanted.first()?, wanted.last()?);
        let found = if text.len() >= LONG {
            memchr::memmem::find(text, wanted)
        } else {
            let starts = &text[..(text.len() + 1).saturating_sub(wanted.len())];
            memchr::memchr_iter(first, starts)
                .find(|&at| text[at + wanted.len() - 1] == last && text[at..].starts_with(wanted))
        };
        Some(found.map_or(-1, |at| start + at as i32))
    })
}

pub extern "C" fn find_char(text: Base, wanted: i32, start: i32, end: i32) -> i64 {
    answer(|| {
        let (chars, wanted) = (&*text.utf16(start, end.checked_sub(start)?)?, u16::try_from(wanted).ok()?);
        let before = run_length(chars, u16::MAX, wanted, true);
        Some(if before == chars.len() { -1 } else { start + before as i32 })
    })
}

pub extern "C" fn inflate_to_utf16(from: Base, start: i32, to: Base, at: i32, count: i32) -> i64 {
    answer(|| Some((widen(from.range(start, count)?, to.apart_from(from)?.utf16(at, count)?), count).1))
}

pub extern "C" fn copy_utf16(from: Base, start: i32, end: i32, to: Base, at: i32) -> i64 {
    answer(|| {
        let count = end.checked_sub(start)?;
        to.range(at, count)?.copy_from_slice(from.utf16(start, count)?);
        Some(count)
    })
}

/// What the Java methods return for text beyond Latin-1 differs between JDKs.
#[inline(always)]
pub fn compress_with(
    chars: Option<&mut [u16]>,
    bytes: Option<&mut [u8]>,
    narrow: impl Fn(&[u16], &mut [u8], u16) -> usize,
) -> i64 {
    answer(|| {
        let chars = chars?;
        (narrow(chars, bytes?, 0xff) == chars.len()).then_some(chars.len() as i32)
    })
}

pub extern "C" fn compress_chars(from: Base, start: i32, to: Base, at: i32, count: i32) -> i64 {
    compress_with(from.range(start, count), to.range(at, count), narrow)
}

pub extern "C" fn compress_utf16(from: Base, start: i32, to: Base, at: i32, count: i32) -> i64 {
    compress_with(from.utf16(start, count), to.apart_from(from).and_then(|to| to.range(at, count)), narrow)
}

/// The polynomial hash with the factor 31. Each lane of a block has a sum of its own. `advance` multiplies eight of them by a
/// factor, and adds to them.
#[inline(always)]
fn polynomial<T: Pod + Into<i32>, V: Pod>(elements: &[T], initial: i32, advance: impl Fn(V, i32, &[T; 8]) -> V) -> i32 {
    const LANES: usize = 32;
    let step = |hash: i32, value: i32| hash.wrapping_mul(31).wrapping_add(value);
    let (blocks, rest) = elements.as_chunks::<LANES>();
    let mut hash = initial;
    if !blocks.is_empty() {
        let mut lanes = [0; LANES];
        lanes[LANES - 1] = initial;
        let mut sums: [V; LANES / 8] = bytemuck::cast(lanes);
        for block in blocks {
            for (sum, eight) in sums.iter_mut().zip(block.as_chunks::<8>().0) {
                *sum = advance(*sum, const { 31i32.wrapping_pow(LANES as u32) }, eight);
            }
        }
        lanes = bytemuck::cast(sums);
        const POWERS: [i32; LANES] = {
            let (mut powers, mut lane) = ([1i32; LANES], LANES - 1);
            while lane > 0 {
                powers[lane - 1] = powers[lane].wrapping_mul(31);
                lane -= 1;
            }
            powers
        };
        hash = lanes.iter().zip(POWERS).fold(0, |sum: i32, (lane, power)| sum.wrapping_add(lane.wrapping_mul(power)));
    }
    rest.iter().fold(hash, |hash, &element| step(hash, element.into()))
}

#[target_feature(enable = "avx2")]
fn polynomial_avx2<T: Pod + Into<i32>>(elements: &[T], initial: i32) -> i32 {
    use std::arch::x86_64::*;

    use bytemuck::{bytes_of, pod_read_unaligned as read};

    let is_signed = read::<T>(&[0xff; 4][..size_of::<T>()]).into() < 0;
    // Spelled out, because LLVM does not always vectorise the portable form.
    polynomial(elements, initial, |sums, factor, terms| {
        let terms = match (size_of::<T>(), is_signed) {
            (1, true) => _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(read(bytes_of(terms)))),
            (2, true) => _mm256_cvtepi16_epi32(read(bytes_of(terms))),
            (2, false) => _mm256_cvtepu16_epi32(read(bytes_of(terms))),
            _ => bytemuck::cast(terms.map(Into::into)),
        };
        _mm256_add_epi32(_mm256_mullo_epi32(sums, _mm256_set1_epi32(factor)), terms)
    })
}

fn hash<T: Pod + Into<i32>>(elements: Option<&mut [T]>, initial: i32) -> Option<i32> {
    let elements = &*elements?;
    Some(if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature.
        unsafe { polynomial_avx2(elements, initial) }
    } else {
        polynomial(elements, initial, |sums: [i32; 8], factor, terms| {
            std::array::from_fn(|lane| sums[lane].wrapping_mul(factor).wrapping_add(terms[lane].into()))
        })
    })
}

/// `ArraysSupport.vectorizedHashCode`, whose last argument is a [`BasicType`]. Chars may be in a `byte[]`.
pub extern "C" fn hash_elements(array: Base, start: i32, count: i32, initial: i32, basic: u8) -> i64 {
    answer(|| {
        let element = (!array.0.is_null()).then(|| array.class().element())??.kind();
        match (BasicType::from_array_code(basic)?, element) {
            (BasicType::Byte, BasicType::Byte) => hash(array.range::<i8>(start, count), initial),
            (BasicType::Char, BasicType::Byte) => hash(array.utf16(start, count), initial),
            (BasicType::Char, BasicType::Char) => hash(array.range::<u16>(start, count), initial),
            (BasicType::Short, BasicType::Short) => hash(array.range::<i16>(start, count), initial),
            (BasicType::Int, BasicType::Int) => hash(array.range::<i32>(start, count), initial),
            _ => None,
        }
    })
}
