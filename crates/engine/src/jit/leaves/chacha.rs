//! ChaCha20 and Poly1305 (RFC 8439), on the JDK's own state, which no library takes. Each lane of a vector works on a block of
//! its own. They need AVX-512.

use std::arch::x86_64::*;
use std::array::from_fn;

use bytemuck::cast;

use super::Base;

const LIMB: i64 = (1 << 26) - 1;

/// Eight numbers modulo 2^130 - 5, in limbs of about 26 bits.
type Limbs = [__m512i; 5];

with_avx512! {
    #[inline]
    fn low_limb(lanes: __m512i) -> __m512i {
        _mm512_and_si512(lanes, _mm512_set1_epi64(LIMB))
    }

    /// What a limb beyond the fifth is worth five limbs lower.
    #[inline]
    fn folded(lanes: __m512i) -> __m512i {
        _mm512_add_epi64(lanes, _mm512_slli_epi64::<2>(lanes))
    }

    #[inline]
    fn carried(mut limbs: Limbs) -> Limbs {
        for from in [3, 0, 4, 1, 2, 0, 3] {
            let (carry, to) = (_mm512_srli_epi64::<26>(limbs[from]), (from + 1) % 5);
            limbs[from] = low_limb(limbs[from]);
            limbs[to] = _mm512_add_epi64(limbs[to], if to == 0 { folded(carry) } else { carry });
        }
        limbs
    }

    /// Limbs of `a` are below 2^28, and of `b` below 2^27.
    #[inline]
    fn product(a: Limbs, b: Limbs) -> Limbs {
        let mut sums = [_mm512_setzero_si512(); 5];
        macro_rules! rows {
            ($($i:literal)*) => {$(
                for (at, &b) in ($i..).zip(&b) {
                    sums[at % 5] = _mm512_add_epi64(sums[at % 5], _mm512_mul_epu32(a[$i], if at < 5 { b } else { folded(b) }));
                }
            )*};
        }
        rows!(0 1 2 3 4);
        carried(sums)
    }

    /// `b` in the lanes of the mask.
    #[inline]
    fn blended(mask: u8, mut a: Limbs, b: Limbs) -> Limbs {
        a.iter_mut().zip(b).for_each(|(a, b)| *a = _mm512_mask_mov_epi64(*a, mask, b));
        a
    }

    /// Adds a block, with a bit above it, to each lane of the mask.
    #[inline]
    fn plus(mut sums: Limbs, blocks: [[u8; 16]; 8], mask: u8) -> Limbs {
        let [first, second]: [__m512i; 2] = cast(blocks);
        let half = |half: u64| _mm512_permutex2var_epi64(first, cast(from_fn::<u64, 8, _>(|lane| 2 * lane as u64 + half)), second);
        let (low, high) = (half(0), half(1));
        let limbs = [
            low_limb(low),
            low_limb(_mm512_srli_epi64::<26>(low)),
            low_limb(_mm512_or_si512(_mm512_srli_epi64::<52>(low), _mm512_slli_epi64::<12>(high))),
            low_limb(_mm512_srli_epi64::<14>(high)),
            _mm512_or_si512(_mm512_srli_epi64::<40>(high), _mm512_set1_epi64(1 << 24)),
        ];
        sums.iter_mut().zip(limbs).for_each(|(sum, limb)| *sum = _mm512_mask_add_epi64(*sum, mask, *sum, limb));
        sums
    }

    /// The same number in each lane. The JDK's limbs have signs, which adding a multiple of the modulus removes.
    fn from_signed(limbs: &[i64]) -> Option<Limbs> {
        let limbs: &[i64; 5] = limbs.try_into().ok().filter(|_| limbs.iter().all(|limb| limb.unsigned_abs() < 1 << 28))?;
        Some(carried(from_fn(|index| _mm512_set1_epi64(8 * (LIMB - if index == 0 { 4 } else { 0 }) + limbs[index]))))
    }

    /// `Poly1305.processMultipleBlocks`. Each lane multiplies by the key's eighth power, and at the end by what is left to the
    /// last block.
    pub extern "C" fn poly1305(_: Base, input: Base, start: i32, length: i32, sum: Base, key: Base) -> u32 {
        let work = || {
            let blocks: &[[u8; 16]] = input.range::<u8>(start, length)?.as_chunks().0;
            let (first, rest) = blocks.split_at(blocks.len().checked_sub(1)? % 8 + 1);
            let (mut power, stored, mut padded) = (from_signed(key.all()?)?, sum.all::<i64>()?, [[0; 16]; 8]);
            let mut last = power;
            for lanes in [0x55, 0x33, 0x0f] {
                (last, power) = (blended(lanes, last, product(last, power)), product(power, power));
            }
            let lane = 8 - first.len();
            padded[lane..].copy_from_slice(first);
            let mut sums = plus(blended(1 << lane, [_mm512_setzero_si512(); 5], from_signed(stored)?), padded, u8::MAX << lane);
            for &eight in rest.as_chunks().0 {
                sums = plus(product(sums, power), eight, u8::MAX);
            }
            let total = product(sums, last).map(|lanes| _mm512_set1_epi64(_mm512_reduce_add_epi64(lanes)));
            stored.copy_from_slice(&carried(total).map(|lanes| cast::<_, [i64; 8]>(lanes)[0]));
            Some(())
        };
        (length == 0 || work().is_some()).into()
    }

    fn sixteen_blocks(state: &[i32; 16]) -> [__m512i; 16] {
        let mut initial = [_mm512_setzero_si512(); 16];
        initial.iter_mut().zip(state).for_each(|(lanes, &word)| *lanes = _mm512_set1_epi32(word));
        initial[12] = _mm512_add_epi32(initial[12], cast(from_fn::<u32, 16, _>(|lane| lane as u32)));
        let mut words = initial;
        macro_rules! quarter_rounds {
            ($($a:literal $b:literal $c:literal $d:literal),*) => {
                $(quarter_rounds!($a += $b, $d <<< 16; $c += $d, $b <<< 12; $a += $b, $d <<< 8; $c += $d, $b <<< 7);)*
            };
            ($($sum:literal += $addend:literal, $mixed:literal <<< $count:literal);*) => {$(
                words[$sum] = _mm512_add_epi32(words[$sum], words[$addend]);
                words[$mixed] = _mm512_rol_epi32::<$count>(_mm512_xor_si512(words[$mixed], words[$sum]));
            )*};
        }
        for _ in 0..10 {
            quarter_rounds!(0 4 8 12, 1 5 9 13, 2 6 10 14, 3 7 11 15, 0 5 10 15, 1 6 11 12, 2 7 8 13, 3 4 9 14);
        }
        words.iter_mut().zip(initial).for_each(|(word, initial)| *word = _mm512_add_epi32(*word, initial));
        // Interleaving the two halves four times transposes.
        let [lows, highs] = [0, 8].map(|first| cast(from_fn::<u32, 16, _>(|lane| (first + lane / 2 + lane % 2 * 16) as u32)));
        for _ in 0..4 {
            let old = words;
            for (index, word) in words.iter_mut().enumerate() {
                *word = _mm512_permutex2var_epi32(old[index / 2], if index % 2 == 0 { lows } else { highs }, old[8 + index / 2]);
            }
        }
        words
    }

    /// `ChaCha20Cipher.implChaCha20Block`, which may give more blocks than the one that the Java code does.
    pub extern "C" fn chacha20(state: Base, stream: Base) -> i64 {
        super::text::answer(|| {
            let blocks = sixteen_blocks(state.all()?.first_chunk()?);
            stream.range(0, size_of_val(&blocks) as i32)?.copy_from_slice(bytemuck::bytes_of(&blocks));
            Some(size_of_val(&blocks) as i32)
        })
    }
}
