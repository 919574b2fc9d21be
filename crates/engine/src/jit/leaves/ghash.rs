//! GCM's hash, computed as POLYVAL of the reversed blocks (RFC 8452, appendix A).

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Base, has_wide_ciphers};

/// The field's polynomial, without its highest term.
const POLYNOMIAL: u128 = 0xc2 << 120 | 1;

/// Declares a function that gives, in each lane, the sum of the products of the pairs, reduced once.
macro_rules! sum_of_products {
    ($name:ident, $features:literal, $vector:ty, $lanes:literal, $multiply:ident, $xor:ident, $shuffle:ident) => {
        #[target_feature(enable = $features)]
        #[inline]
        fn $name<const N: usize>(a: [$vector; N], b: [$vector; N]) -> $vector {
            let [mut low, mut middle, mut high]: [$vector; 3] = [cast([0u128; $lanes]); 3];
            for (a, b) in a.into_iter().zip(b) {
                low = $xor(low, $multiply::<0x00>(a, b));
                middle = $xor(middle, $xor($multiply::<0x01>(a, b), $multiply::<0x10>(a, b)));
                high = $xor(high, $multiply::<0x11>(a, b));
            }
            let fold =
                |from, to| $xor($xor(to, $shuffle::<0x4e>(from)), $multiply::<0x10>(from, cast([POLYNOMIAL; $lanes])));
            fold(fold(low, middle), high)
        }
    };
}

sum_of_products!(narrow, "pclmulqdq", __m128i, 1, _mm_clmulepi64_si128, _mm_xor_si128, _mm_shuffle_epi32);
sum_of_products!(
    wide,
    "avx512f,vpclmulqdq",
    __m512i,
    4,
    _mm512_clmulepi64_epi128,
    _mm512_xor_si512,
    _mm512_shuffle_epi32
);

fn reversal() -> __m128i {
    cast(std::array::from_fn::<u8, 16, _>(|at| 15 - at as u8))
}

/// `powers` are the key's fourth to first.
#[target_feature(enable = "avx512f,avx512bw,vpclmulqdq")]
fn hash_wide(mut sum: __m128i, chunks: &[[[u8; 64]; 4]], powers: [__m128i; 4]) -> __m128i {
    let times_first = |a, b| wide([a], [_mm512_broadcast_i32x4(_mm512_castsi512_si128(b))]);
    let four = cast(powers);
    let eight = times_first(four, four);
    let powers = [times_first(eight, eight), times_first(four, eight), eight, four];
    for chunk in chunks {
        let mut blocks: [__m512i; 4] = cast(*chunk);
        blocks.iter_mut().for_each(|blocks| *blocks = _mm512_shuffle_epi8(*blocks, _mm512_broadcast_i32x4(reversal())));
        blocks[0] = _mm512_xor_si512(blocks[0], _mm512_zextsi128_si512(sum));
        let [a, b, c, d]: [__m128i; 4] = cast(wide(blocks, powers));
        sum = _mm_xor_si128(_mm_xor_si128(a, b), _mm_xor_si128(c, d));
    }
    sum
}

#[target_feature(enable = "pclmulqdq,ssse3")]
fn hash_narrow<const N: usize>(mut sum: __m128i, chunks: &[[[u8; 16]; N]], powers: [__m128i; N]) -> __m128i {
    for chunk in chunks {
        let mut blocks = powers;
        blocks.iter_mut().zip(chunk).for_each(|(to, &from)| *to = _mm_shuffle_epi8(cast(from), reversal()));
        blocks[0] = _mm_xor_si128(blocks[0], sum);
        sum = narrow(blocks, powers);
    }
    sum
}

/// `GHASH.processBlocks`. Answers whether it has done the work.
#[target_feature(enable = "pclmulqdq,ssse3")]
pub extern "C" fn ghash(data: Base, start: i32, blocks: i32, state: Base, key: Base) -> u32 {
    let hash = || {
        let join = |[high, low]: [u64; 2]| u128::from(high) << 64 | u128::from(low);
        let (key, state) = (join(*key.all()?.first_chunk()?), state.all::<u64>()?.first_chunk_mut()?);
        let mut blocks: &[[u8; 16]] = data.range::<u8>(start, blocks.checked_mul(16)?)?.as_chunks().0;
        let (key, mut sum) = (cast((key << 1) ^ ((key >> 127) * POLYNOMIAL)), cast(join(*state)));
        if blocks.len() >= 4 {
            let square = narrow([key], [key]);
            let powers = [narrow([square], [square]), narrow([square], [key]), square, key];
            if blocks.len() >= 16 && has_wide_ciphers() {
                // SAFETY: the processor has the features.
                sum = unsafe {
                    hash_wide(sum, bytemuck::cast_slice(blocks.split_off(..blocks.len() / 16 * 16)?), powers)
                };
            }
            let fours;
            (fours, blocks) = blocks.as_chunks();
            sum = hash_narrow(sum, fours, powers);
        }
        let sum: u128 = cast(hash_narrow(sum, blocks.as_chunks().0, [key]));
        *state = [(sum >> 64) as u64, sum as u64];
        Some(())
    };
    hash().is_some().into()
}
