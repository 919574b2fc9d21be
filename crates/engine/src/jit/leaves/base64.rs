//! Base64, 48 bytes at a time, with AVX-512's permutations of bytes. The library stops at AVX2, and must check text before it
//! decodes it. The arguments and results are those in `text`.

use std::arch::x86_64::*;
use std::array::from_fn;

use bytemuck::cast;

use super::Base;
use super::text::{decode_base64_with, encode_base64_with};

const ALPHABETS: [[u8; 64]; 2] = [
    *b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
    *b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
];

/// What each ASCII character stands for. The others have the top bit.
static VALUES: [[u8; 128]; 2] = {
    let (mut values, mut at) = ([[0x80; 128]; 2], 0);
    while at < 128 {
        values[at / 64][ALPHABETS[at / 64][at % 64] as usize] = at as u8 % 64;
        at += 1;
    }
    values
};

with_avx512! {
    #[inline]
    fn mask(count: usize) -> u64 {
        _bzhi_u64(u64::MAX, count.min(64) as u32)
    }

    #[inline]
    fn load(bytes: &[u8]) -> __m512i {
        // SAFETY: the mask keeps the access within the slice.
        unsafe { _mm512_maskz_loadu_epi8(mask(bytes.len()), bytes.as_ptr().cast()) }
    }

    #[inline]
    fn store(bytes: &mut [u8], vector: __m512i) {
        // SAFETY: the mask keeps the access within the slice.
        unsafe { _mm512_mask_storeu_epi8(bytes.as_mut_ptr().cast(), mask(bytes.len()), vector) }
    }

    pub extern "C" fn encode(from: Base, start: i32, end: i32, to: Base, at: i32, is_url: u32) -> i64 {
        encode_base64_with(from, start..end, to, at, |bytes, text| {
            // Each group of three becomes a little-endian word, whose four fields of six bits then go to a byte each.
            let spread = cast(from_fn::<u8, 64, _>(|at| (at / 4 * 3 + 2usize.saturating_sub(at % 4)) as u8));
            let fields = cast(from_fn::<u8, 64, _>(|at| (at % 8 / 4 * 32 + 18 - at % 4 * 6) as u8));
            let alphabet = cast(ALPHABETS[usize::from(is_url != 0)]);
            for (bytes, text) in bytes.chunks(48).zip(text.chunks_mut(64)) {
                let values = _mm512_multishift_epi64_epi8(fields, _mm512_permutexvar_epi8(spread, load(bytes)));
                store(text, _mm512_permutexvar_epi8(values, alphabet));
            }
        })
    }

    pub extern "C" fn decode(from: Base, start: i32, end: i32, to: Base, at: i32, is_url: u32) -> i64 {
        decode_base64_with(from, start..end, to, at, |text, bytes| {
            let [low, high]: [__m512i; 2] = cast(VALUES[usize::from(is_url != 0)]);
            let gather = cast(from_fn::<u8, 64, _>(|at| (at / 3 * 4 + 2 - at % 3) as u8));
            for (text, bytes) in text.chunks(64).zip(bytes.chunks_mut(48)) {
                let characters = load(text);
                let values = _mm512_permutex2var_epi8(low, characters, high);
                if _mm512_movepi8_mask(_mm512_or_si512(values, characters)) & mask(text.len()) != 0 {
                    return None;
                }
                let pairs = _mm512_maddubs_epi16(values, _mm512_set1_epi16(0x0140));
                store(bytes, _mm512_permutexvar_epi8(gather, _mm512_madd_epi16(pairs, _mm512_set1_epi32(0x0001_1000))));
            }
            Some(())
        })
    }
}
