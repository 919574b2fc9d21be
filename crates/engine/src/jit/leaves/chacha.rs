//! ChaCha20 and Poly1305 (RFC 8439), on the JDK's own state, which no library takes. Each lane of a vector works on a block of
//! its own. Without AVX-512, the Java code does ChaCha20, and Poly1305 has one lane.

use std::arch::x86_64::*;
use std::array::from_fn;

use bytemuck::cast;

use super::Base;

const LIMB: u64 = (1 << 26) - 1;

/// Numbers modulo 2^130 - 5, in limbs of about 26 bits.
type Limbs<const LANES: usize> = [[u64; LANES]; 5];

#[inline(always)]
fn carried<const LANES: usize>(mut limbs: Limbs<LANES>) -> Limbs<LANES> {
    for from in [3, 0, 4, 1, 2, 0, 3] {
        let (carries, to, factor) = (limbs[from].map(|limb| limb >> 26), (from + 1) % 5, if from == 4 { 5 } else { 1 });
        limbs[from] = limbs[from].map(|limb| limb & LIMB);
        limbs[to] = from_fn(|lane| limbs[to][lane] + factor * carries[lane]);
    }
    limbs
}

/// Limbs of `a` are below 2^28, and of `b` below 2^27.
#[inline(always)]
fn product<const LANES: usize>(a: Limbs<LANES>, b: Limbs<LANES>, times: impl Fn([u64; LANES], [u64; LANES]) -> [u64; LANES]) -> Limbs<LANES> {
    let mut sums = [[0; LANES]; 5];
    macro_rules! rows {
        ($($i:literal)*) => {$(
            for (j, &b) in b.iter().enumerate() {
                let terms = times(a[$i], if $i + j < 5 { b } else { b.map(|limb| 5 * limb) });
                sums[($i + j) % 5] = from_fn(|lane| sums[($i + j) % 5][lane] + terms[lane]);
            }
        )*};
    }
    rows!(0 1 2 3 4);
    carried(sums)
}

fn scalar_product(a: Limbs<1>, b: Limbs<1>) -> Limbs<1> {
    product(a, b, |[a], [b]| [a * b])
}

/// Adds blocks that are given as their low and high halves, each with a bit above it.
#[inline(always)]
fn plus<const LANES: usize>(sums: Limbs<LANES>, low: [u64; LANES], high: [u64; LANES]) -> Limbs<LANES> {
    [
        from_fn(|lane| sums[0][lane] + (low[lane] & LIMB)),
        from_fn(|lane| sums[1][lane] + (low[lane] >> 26 & LIMB)),
        from_fn(|lane| sums[2][lane] + ((low[lane] >> 52 | high[lane] << 12) & LIMB)),
        from_fn(|lane| sums[3][lane] + (high[lane] >> 14 & LIMB)),
        from_fn(|lane| sums[4][lane] + (high[lane] >> 40 | 1 << 24)),
    ]
}

/// The JDK's limbs have signs. Adding a multiple of the modulus removes them.
fn from_signed(limbs: &[i64]) -> Option<Limbs<1>> {
    let limbs: &[i64; 5] = limbs.try_into().ok().filter(|_| limbs.iter().all(|limb| limb.unsigned_abs() < 1 << 28))?;
    Some(carried(from_fn(|index| [(8 * (LIMB - if index == 0 { 4 } else { 0 })).wrapping_add_signed(limbs[index])])))
}

/// `wide` takes what blocks it likes from the front.
#[inline(always)]
fn authenticate(input: Base, start: i32, length: i32, [sum, key]: [Base; 2], wide: impl Fn(&mut &[[u8; 16]], Limbs<1>, Limbs<1>) -> Limbs<1>) -> u32 {
    let work = || {
        let (key, stored) = (from_signed(key.all()?)?, sum.all::<i64>()?);
        let mut blocks: &[[u8; 16]] = input.range::<u8>(start, length)?.as_chunks().0;
        let sum = wide(&mut blocks, from_signed(stored)?, key);
        let sum = blocks.iter().map(|&block| cast(block)).fold(sum, |sum, [low, high]: [u64; 2]| scalar_product(plus(sum, [low], [high]), key));
        stored.copy_from_slice(&sum.map(|[limb]| limb as i64));
        Some(())
    };
    work().is_some().into()
}

/// `Poly1305.processMultipleBlocks`.
pub extern "C" fn poly1305(_: Base, input: Base, start: i32, length: i32, sum: Base, key: Base) -> u32 {
    authenticate(input, start, length, [sum, key], |_, sum, _| sum)
}

with_avx512! {
    /// Eight lanes each multiply by the key's eighth power, and at the end by what is left to the last block.
    fn eight_at_a_time(blocks: &mut &[[u8; 16]], sum: Limbs<1>, key: Limbs<1>) -> Limbs<1> {
        let (eights, rest) = blocks.as_chunks::<8>();
        if eights.len() < 2 {
            return sum;
        }
        *blocks = rest;
        let mut powers = [key; 8];
        (1..8).for_each(|index| powers[index] = scalar_product(powers[index / 2], powers[(index - 1) / 2]));
        let factors = |power: fn(usize) -> usize| -> Limbs<8> { from_fn(|limb| from_fn(|lane| powers[power(lane)][limb][0])) };
        let (eighth, last) = (factors(|_| 7), factors(|lane| 7 - lane));
        let mut sums: Limbs<8> = sum.map(|[limb]| from_fn(|lane| if lane == 0 { limb } else { 0 }));
        for (number, &eight) in eights.iter().enumerate() {
            let halves: [[u64; 2]; 8] = cast(eight);
            let added = plus(sums, halves.map(|it| it[0]), halves.map(|it| it[1]));
            sums = product(added, if number + 1 == eights.len() { last } else { eighth }, |a, b| cast(_mm512_mul_epu32(cast(a), cast(b))));
        }
        carried(sums.map(|lanes| [lanes.iter().sum()]))
    }

    pub extern "C" fn wide_poly1305(_: Base, input: Base, start: i32, length: i32, sum: Base, key: Base) -> u32 {
        authenticate(input, start, length, [sum, key], |blocks, sum, key| eight_at_a_time(blocks, sum, key))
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
