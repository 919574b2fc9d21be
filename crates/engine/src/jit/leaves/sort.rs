//! Sorts numbers with AVX-512: a quicksort that partitions a vector at a time, down to sorting networks in registers.
//!
//! Another thread may change the array meanwhile. That can spoil the order, but every access is to a checked slice.

use std::arch::x86_64::*;

use bytemuck::{Pod, cast};
use dewar_classfile::BasicType;

use super::Base;

/// The collector waits for a sort. Java code splits a longer range.
const LONGEST: i32 = 1 << 22;

/// The most vectors that a network sorts, and twice as many as a partition takes at a time.
const VECTORS: usize = 8;

/// `i32` or `i64`.
trait Key: Pod + Ord + Into<i64> + TryFrom<i64> {
    const MAX: Self;
    const LANES: usize = 64 / size_of::<Self>();
    const IS_WIDE: bool = size_of::<Self>() == 8;

    /// Turns the bits of a floating-point number into an integer of the same order, and back.
    fn flipped(self) -> Self;
}

macro_rules! keys {
    ($($type:ty),*) => {$(
        impl Key for $type {
            const MAX: Self = <$type>::MAX;

            #[inline]
            fn flipped(self) -> Self {
                self ^ (self >> (Self::BITS - 1) & Self::MAX)
            }
        }
    )*};
}
keys!(i32, i64);

/// A mask of `count` lanes.
fn first(count: usize) -> u16 {
    ((1u32 << count) - 1) as u16
}

with_avx512! {
    #[inline]
    fn splat<K: Key>(key: K) -> __m512i {
        if K::IS_WIDE { _mm512_set1_epi64(key.into()) } else { _mm512_set1_epi32(key.into() as i32) }
    }

    /// The first keys, and after them the greatest that there is.
    #[inline]
    fn load<K: Key>(keys: &[K]) -> __m512i {
        let words = size_of_val(keys).min(64) / 4;
        // SAFETY: the mask keeps the access within the slice.
        unsafe { _mm512_mask_loadu_epi32(splat(K::MAX), first(words), keys.as_ptr().cast()) }
    }

    #[inline]
    fn store<K: Key>(keys: &mut [K], vector: __m512i) {
        let words = size_of_val(keys).min(64) / 4;
        // SAFETY: the mask keeps the access within the slice.
        unsafe { _mm512_mask_storeu_epi32(keys.as_mut_ptr().cast(), first(words), vector) }
    }

    #[inline]
    fn ordered<K: Key>(a: __m512i, b: __m512i) -> [__m512i; 2] {
        if K::IS_WIDE { [_mm512_min_epi64(a, b), _mm512_max_epi64(a, b)] } else { [_mm512_min_epi32(a, b), _mm512_max_epi32(a, b)] }
    }

    /// Orders each key against the one whose number differs by the bits of `FLIP`.
    #[inline]
    fn exchange<K: Key, const N: usize, const FLIP: usize>(vectors: &mut [__m512i; N]) {
        let (other, words) = (FLIP / K::LANES, (FLIP % K::LANES) << u32::from(K::IS_WIDE));
        let partners = cast(std::array::from_fn::<u32, 16, _>(|word| (word ^ words) as u32));
        let swapped = |vector| if words == 0 { vector } else { _mm512_permutexvar_epi32(partners, vector) };
        for index in 0..N {
            if other == 0 {
                let [low, high] = ordered::<K>(vectors[index], swapped(vectors[index]));
                let uppers = (0..16).fold(0, |mask, word: usize| mask | u16::from(word ^ words < word) << word);
                vectors[index] = _mm512_mask_mov_epi32(low, uppers, high);
            } else if (index + 1..N).contains(&(index ^ other)) {
                let [low, high] = ordered::<K>(vectors[index], swapped(vectors[index ^ other]));
                (vectors[index], vectors[index ^ other]) = (low, swapped(high));
            }
        }
    }

    /// A bitonic sort of at most `N` vectors.
    #[inline(never)]
    fn network<K: Key, const N: usize>(keys: &mut [K]) {
        let mut vectors = [splat(K::MAX); N];
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = load(&keys[keys.len().min(index * K::LANES)..]);
        }
        macro_rules! merges {
            ($($size:literal: $($flip:literal)*;)*) => {$(
                if $size <= N * K::LANES {
                    $(exchange::<K, N, $flip>(&mut vectors);)*
                }
            )*};
        }
        merges!(2: 1; 4: 3 1; 8: 7 2 1; 16: 15 4 2 1; 32: 31 8 4 2 1; 64: 63 16 8 4 2 1; 128: 127 32 16 8 4 2 1;);
        for (index, vector) in vectors.into_iter().enumerate() {
            let start = keys.len().min(index * K::LANES);
            store(&mut keys[start..], vector);
        }
    }

    /// Puts the first `count` keys of a vector at the two ends of the free range.
    #[inline]
    fn place<K: Key>(keys: &mut [K], free: &mut std::ops::Range<usize>, vector: __m512i, count: usize, pivot: __m512i) {
        let is_low = if K::IS_WIDE { _mm512_cmplt_epi64_mask(vector, pivot).into() } else { _mm512_cmplt_epi32_mask(vector, pivot) };
        let packed = |mask: u16| if K::IS_WIDE { _mm512_maskz_compress_epi64(mask as u8, vector) } else { _mm512_maskz_compress_epi32(mask, vector) };
        let lows = (is_low & first(count)).count_ones() as usize;
        store(&mut keys[free.start..][..lows], packed(is_low));
        *free = free.start + lows..free.end - (count - lows);
        store(&mut keys[free.end..][..count - lows], packed(!is_low));
    }

    /// Gives how many keys are less than the pivot, which then come first. There are more than [`VECTORS`].
    #[inline(never)]
    fn partition<K: Key>(keys: &mut [K], pivot: K) -> usize {
        const HALF: usize = VECTORS / 2;
        let (block, pivot, mut free) = (HALF * K::LANES, splat(pivot), 0..keys.len());
        let take = |keys: &[K]| -> [__m512i; HALF] { bytemuck::pod_read_unaligned(bytemuck::cast_slice(&keys[..block])) };
        // With a block from each end in registers, there is always room for the next one's keys.
        let mut unread = block..keys.len() - block;
        let held = [take(keys), take(&keys[unread.end..])];
        while unread.len() >= block {
            let is_left = unread.start - free.start <= free.end - unread.end;
            let start = if is_left { unread.start } else { unread.end - block };
            unread = if is_left { start + block..unread.end } else { unread.start..start };
            for vector in take(&keys[start..]) {
                place(keys, &mut free, vector, K::LANES, pivot);
            }
        }
        let mut rest = [(pivot, 0); HALF];
        for (to, from) in rest.iter_mut().zip(keys[unread].chunks(K::LANES)) {
            *to = (load(from), from.len());
        }
        for (vector, count) in rest {
            place(keys, &mut free, vector, count, pivot);
        }
        for &vector in held.as_flattened() {
            place(keys, &mut free, vector, K::LANES, pivot);
        }
        free.start
    }

    /// Gives up, with the keys in some order, if the pivots are so bad that `depth` partitions do not do.
    fn quicksort<K: Key>(mut keys: &mut [K], mut depth: u32) -> Option<()> {
        while keys.len() > VECTORS * K::LANES {
            depth = depth.checked_sub(1)?;
            let (mut samples, step) = ([K::MAX; 16], keys.len() / K::LANES);
            (0..K::LANES).for_each(|lane| samples[lane] = keys[lane * step + step / 2]);
            network::<K, 1>(&mut samples[..K::LANES]);
            let pivot = samples[K::LANES / 2];
            let mut lows = partition(keys, pivot);
            if lows != 0 {
                quicksort(&mut keys[..lows], depth)?;
            } else if let Some(next) = pivot.into().checked_add(1).and_then(|next| K::try_from(next).ok()) {
                lows = partition(keys, next);
            } else {
                return Some(());
            }
            keys = &mut keys[lows..];
        }
        match keys.len().div_ceil(K::LANES) {
            ..=1 => network::<K, 1>(keys),
            2 => network::<K, 2>(keys),
            3 | 4 => network::<K, 4>(keys),
            _ => network::<K, VECTORS>(keys),
        }
        Some(())
    }

    fn sort_keys<K: Key>(keys: &mut [K], is_float: bool, is_whole: bool) -> Option<()> {
        // The Java code merges long runs, in less time. If there are few, it comes back with parts of the range.
        let start = keys.get(..VECTORS * K::LANES).filter(|_| is_whole);
        if start.is_some_and(|start| start.is_sorted() || start.iter().rev().is_sorted()) {
            return None;
        }
        let flip = |keys: &mut [K]| keys.iter_mut().filter(|_| is_float).for_each(|key| *key = key.flipped());
        flip(keys);
        let sorted = quicksort(keys, 2 * keys.len().checked_ilog2().unwrap_or(0));
        flip(keys);
        sorted
    }

    /// `DualPivotQuicksort.sort`, whose caller has set NaNs aside. `bits` is 0 for the whole range.
    pub extern "C" fn sort(sorter: Base, array: Base, bits: i32, low: i32, high: i32) -> u32 {
        let sort = || {
            let count = high.checked_sub(low).filter(|&count| count <= LONGEST && sorter.0.is_null() && !array.0.is_null())?;
            match array.class().element()?.kind() {
                kind @ (BasicType::Int | BasicType::Float) => sort_keys::<i32>(array.range(low, count)?, kind == BasicType::Float, bits == 0),
                kind => sort_keys::<i64>(array.range(low, count)?, kind == BasicType::Double, bits == 0),
            }
        };
        sort().is_some().into()
    }
}
