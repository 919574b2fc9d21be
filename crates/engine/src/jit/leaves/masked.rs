//! The leaves for short arrays, with AVX-512's masks. Most strings are short and of no predictable length, so what the portable
//! versions lose is their branches on the length; here one masked access serves every length up to a vector's.

use std::arch::x86_64::*;

use dewar_layout::linkage::Leaf;

use super::Base;

/// The caller has checked that the processor has what `with_avx512` names.
pub fn all() -> Vec<(Leaf, usize)> {
    [
        (Leaf::MoveBytes, move_bytes as *const ()),
        (Leaf::Mismatch, mismatch as _),
        (Leaf::CountPositives, count_positives as _),
        (Leaf::Inflate, inflate as _),
        (Leaf::Compress, compress as _),
        (Leaf::CompressChars, compress_chars as _),
        (Leaf::HashBytes, hash_bytes as _),
    ]
    .map(|(leaf, function)| (leaf, function as usize))
    .into()
}

/// Each takes at most this many elements at a time.
const LANES: usize = 32;

with_avx512! {
    #[inline]
    fn mask(count: usize) -> u32 {
        _bzhi_u32(u32::MAX, count.min(LANES) as u32)
    }

    /// The first [`LANES`] bytes, or all of them and then zeroes.
    #[inline]
    fn load(bytes: &[u8]) -> __m256i {
        // SAFETY: the mask keeps the access within the slice.
        unsafe { _mm256_maskz_loadu_epi8(mask(bytes.len()), bytes.as_ptr().cast()) }
    }

    #[inline]
    fn store(bytes: &mut [u8], vector: __m256i) {
        // SAFETY: the mask keeps the access within the slice.
        unsafe { _mm256_mask_storeu_epi8(bytes.as_mut_ptr().cast(), mask(bytes.len()), vector) }
    }

    extern "C" fn move_bytes(from: Base, start: usize, to: Base, at: usize, bytes: usize) {
        if bytes > LANES {
            return super::move_bytes(from, start, to, at, bytes);
        }
        let vector = load(from.slice(start, bytes));
        store(to.slice_mut(at, bytes), vector);
    }

    extern "C" fn mismatch(a: Base, a_offset: usize, b: Base, b_offset: usize, bytes: usize) -> isize {
        if bytes == 0 {
            return -1;
        }
        let blocks = a.slice(a_offset, bytes).chunks(LANES).zip(b.slice(b_offset, bytes).chunks(LANES));
        for (number, (a, b)) in blocks.enumerate() {
            let differences = _mm256_cmpneq_epi8_mask(load(a), load(b));
            if differences != 0 {
                return (number * LANES) as isize + differences.trailing_zeros() as isize;
            }
        }
        -1
    }

    extern "C" fn count_positives(array: Base, offset: usize, bytes: usize) -> u32 {
        const STRIDE: usize = 256;
        let all = array.slice::<u8>(offset, bytes);
        let is_ascii = |&&stride: &&[u8; STRIDE]| {
            let [a, b, c, d]: [__m512i; 4] = bytemuck::cast(stride);
            _mm512_movepi8_mask(_mm512_or_si512(_mm512_or_si512(a, b), _mm512_or_si512(c, d))) == 0
        };
        let passed = STRIDE * all.as_chunks().0.iter().take_while(is_ascii).count();
        for (number, block) in all[passed..].chunks(LANES).enumerate() {
            let negatives = _mm256_movepi8_mask(load(block));
            if negatives != 0 {
                return (passed + number * LANES) as u32 + negatives.trailing_zeros();
            }
        }
        bytes as u32
    }

    extern "C" fn inflate(from: Base, start: usize, to: Base, at: usize, count: u32) {
        let (bytes, chars) = (from.slice(start, count as usize), to.slice_mut::<i16>(at, count as usize));
        for (bytes, chars) in bytes.chunks(LANES).zip(chars.chunks_mut(LANES)) {
            // SAFETY: the mask keeps the access within the slice.
            unsafe { _mm512_mask_storeu_epi16(chars.as_mut_ptr(), mask(chars.len()), _mm512_cvtepu8_epi16(load(bytes))) };
        }
    }

    /// As [`super::narrow`].
    #[inline]
    fn narrow(chars: &[u16], bytes: &mut [u8], limit: u16) -> usize {
        for (number, (chars, bytes)) in chars.chunks(LANES).zip(bytes.chunks_mut(LANES)).enumerate() {
            // SAFETY: the mask keeps the access within the slice.
            let vector = unsafe { _mm512_maskz_loadu_epi16(mask(chars.len()), chars.as_ptr().cast()) };
            let (narrowed, above) = (_mm512_cvtepi16_epi8(vector), _mm512_cmpgt_epu16_mask(vector, _mm512_set1_epi16(limit as i16)));
            if above != 0 {
                store(&mut bytes[..above.trailing_zeros() as usize], narrowed);
                return number * LANES + above.trailing_zeros() as usize;
            }
            store(bytes, narrowed);
        }
        chars.len()
    }

    extern "C" fn compress(from: Base, start: usize, to: Base, at: usize, count: u32, limit: u32) -> u32 {
        narrow(from.slice(start, count as usize), to.slice_mut(at, count as usize), limit as u16) as u32
    }

    extern "C" fn compress_chars(from: Base, start: i32, to: Base, at: i32, count: i32) -> i64 {
        super::text::compress_with(from.range(start, count), to.range(at, count), |chars, bytes, limit| narrow(chars, bytes, limit))
    }

    /// A block's last byte is multiplied by 1, the one before by 31, and so on.
    extern "C" fn hash_bytes(array: Base, offset: usize, bytes: usize, initial: u32) -> u32 {
        const BLOCK: usize = 16;
        /// From 31 to the power of `BLOCK` down to 1, and then what a load past those reads.
        static POWERS: [u32; 2 * BLOCK + 1] = {
            let (mut powers, mut exponent) = ([0; _], 0);
            while exponent <= BLOCK {
                powers[BLOCK - exponent] = 31u32.wrapping_pow(exponent as u32);
                exponent += 1;
            }
            powers
        };
        array.slice(offset, bytes).chunks(BLOCK).fold(initial, |hash, block| {
            let powers = &POWERS[BLOCK - block.len()..][..=BLOCK];
            // SAFETY: the slice has `BLOCK` words after its first.
            let factors = unsafe { _mm512_loadu_epi32(powers[1..].as_ptr().cast()) };
            let terms = _mm512_mullo_epi32(_mm512_cvtepu8_epi32(_mm256_castsi256_si128(load(block))), factors);
            hash.wrapping_mul(powers[0]).wrapping_add(_mm512_reduce_add_epi32(terms) as u32)
        })
    }
}
