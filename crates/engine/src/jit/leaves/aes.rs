//! AES and its modes. Each function takes the arguments of the Java method that it replaces, and answers whether it has.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Base, has_wide_ciphers, offset};

const BLOCK: usize = 16;

/// The round keys of an `AESCrypt`, as big-endian words.
#[derive(Clone, Copy)]
struct Keys(&'static [[u32; 4]]);

impl Keys {
    fn of(cipher: Base) -> Option<Self> {
        let is_aes = !cipher.0.is_null()
            && cipher.class().loader().is_boot()
            && cipher.class().name() == b"com/sun/crypto/provider/AESCrypt";
        let words =
            is_aes.then(|| cipher.field::<Base>(offset!("com/sun/crypto/provider/AESCrypt", "K")?).all::<u32>())??;
        matches!(words.len(), 44 | 52 | 60).then(|| Self(words.as_chunks().0))
    }

    #[target_feature(enable = "ssse3")]
    fn round(self, index: usize) -> __m128i {
        let [a, b, c, d] = self.0[index].map(|word| word as i32);
        _mm_shuffle_epi8(_mm_setr_epi32(a, b, c, d), cast([3u8, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12]))
    }

    /// Several blocks at once hide the latency of each round.
    #[target_feature(enable = "aes,ssse3")]
    fn encrypt<const N: usize>(self, blocks: [[u8; BLOCK]; N]) -> [[u8; BLOCK]; N] {
        let (last, first) = (self.0.len() - 1, self.round(0));
        let mut state = blocks.map(|block| _mm_xor_si128(cast(block), first));
        for key in (1..last).map(|round| self.round(round)) {
            for block in &mut state {
                *block = _mm_aesenc_si128(*block, key);
            }
        }
        state.map(|block| cast(_mm_aesenclast_si128(block, self.round(last))))
    }

    /// Counter mode on sixteen blocks at a time. The low half of the counter does not overflow.
    #[target_feature(enable = "avx512f,avx512bw,vaes")]
    fn count_wide(self, counter: u128, chunks: &mut [[[u8; 4 * BLOCK]; 4]]) {
        let (last, reverse) =
            (self.0.len() - 1, _mm512_broadcast_i32x4(cast(std::array::from_fn::<u8, BLOCK, _>(|at| 15 - at as u8))));
        let key = |round| _mm512_broadcast_i32x4(self.round(round));
        let mut counters = _mm512_add_epi64(_mm512_broadcast_i32x4(cast(counter)), cast([0u128, 1, 2, 3]));
        for chunk in chunks {
            let mut state = [counters; 4];
            for blocks in &mut state {
                *blocks = _mm512_xor_si512(_mm512_shuffle_epi8(counters, reverse), key(0));
                counters = _mm512_add_epi64(counters, cast([4u128; 4]));
            }
            for key in (1..last).map(key) {
                state.iter_mut().for_each(|blocks| *blocks = _mm512_aesenc_epi128(*blocks, key));
            }
            for (data, blocks) in chunk.iter_mut().zip(state) {
                *data = cast(_mm512_xor_si512(cast(*data), _mm512_aesenclast_epi128(blocks, key(last))));
            }
        }
    }

    /// The JDK keeps the last key of a decryption first.
    #[target_feature(enable = "aes,ssse3")]
    fn decrypt(self, block: [u8; BLOCK]) -> [u8; BLOCK] {
        let first = _mm_xor_si128(cast(block), self.round(1));
        let state = (2..self.0.len()).fold(first, |state, round| _mm_aesdec_si128(state, self.round(round)));
        cast(_mm_aesdeclast_si128(state, self.round(0)))
    }
}

fn one_block(
    cipher: Base,
    (from, start): (Base, i32),
    (to, at): (Base, i32),
    work: impl Fn(Keys, [u8; BLOCK]) -> [u8; BLOCK],
) -> Option<()> {
    let block = work(Keys::of(cipher)?, *from.range(start, BLOCK as i32)?.first_chunk()?);
    to.range(at, BLOCK as i32).map(|output| output.copy_from_slice(&block))
}

#[target_feature(enable = "aes,ssse3")]
pub extern "C" fn aes_encrypt(cipher: Base, from: Base, start: i32, to: Base, at: i32) -> u32 {
    one_block(cipher, (from, start), (to, at), |keys, block| keys.encrypt([block])[0]).is_some().into()
}

#[target_feature(enable = "aes,ssse3")]
pub extern "C" fn aes_decrypt(cipher: Base, from: Base, start: i32, to: Base, at: i32) -> u32 {
    one_block(cipher, (from, start), (to, at), |keys, block| keys.decrypt(block)).is_some().into()
}

/// Moves the input to the output, where it is then changed. The two may overlap, unless the output is ahead: the Java code
/// would then read what it has written.
fn in_place((from, start): (Base, i32), length: i32, (to, at): (Base, i32)) -> Option<&'static mut [u8]> {
    let feeds_back = from.0 == to.0 && at > start && at - start < length;
    let input = from.range::<u8>(start, length)?.as_ptr();
    let output = to.range::<u8>(at, length).filter(|_| !feeds_back)?.as_mut_ptr();
    // SAFETY: both ranges were just checked.
    unsafe {
        std::ptr::copy(input, output, length as usize);
        Some(std::slice::from_raw_parts_mut(output, length as usize))
    }
}

fn keys_of_mode(mode: Base) -> Option<Keys> {
    Keys::of(*mode.field(offset!("com/sun/crypto/provider/FeedbackCipher", "embeddedCipher")?))
}

/// Cipher block chaining. `step` changes a block, given the ciphertext before it, and gives its own.
#[inline(always)]
fn chain(
    mode: Base,
    from: (Base, i32),
    length: i32,
    to: (Base, i32),
    step: impl Fn(Keys, u128, &mut [u8; BLOCK]) -> u128,
) -> Option<()> {
    let keys = keys_of_mode(mode).filter(|_| length % BLOCK as i32 == 0)?;
    let last = mode
        .field::<Base>(offset!("com/sun/crypto/provider/CipherBlockChaining", "r")?)
        .all::<u8>()?
        .first_chunk_mut::<BLOCK>()?;
    let blocks = in_place(from, length, to)?.as_chunks_mut().0;
    *last = cast(blocks.iter_mut().fold(cast(*last), |before, block| step(keys, before, block)));
    Some(())
}

#[target_feature(enable = "aes,ssse3")]
pub extern "C" fn chain_encrypt(mode: Base, from: Base, start: i32, length: i32, to: Base, at: i32) -> u32 {
    let step = |keys: Keys, before: u128, block: &mut [u8; BLOCK]| {
        [*block] = keys.encrypt([cast(_mm_xor_si128(cast(before), cast(*block)))]);
        cast(*block)
    };
    chain(mode, (from, start), length, (to, at), step).is_some().into()
}

#[target_feature(enable = "aes,ssse3")]
pub extern "C" fn chain_decrypt(mode: Base, from: Base, start: i32, length: i32, to: Base, at: i32) -> u32 {
    let step = |keys: Keys, before: u128, block: &mut [u8; BLOCK]| {
        cast(std::mem::replace(block, cast(_mm_xor_si128(cast(before), cast(keys.decrypt(*block))))))
    };
    chain(mode, (from, start), length, (to, at), step).is_some().into()
}

#[target_feature(enable = "aes,ssse3")]
pub extern "C" fn aes_counter(mode: Base, from: Base, start: i32, length: i32, to: Base, at: i32) -> u32 {
    const MODE: &str = "com/sun/crypto/provider/CounterMode";
    const WIDE: usize = 8;
    let crypt = || {
        let keys = keys_of_mode(mode)?;
        let counter: &mut [u8; BLOCK] = mode.field::<Base>(offset!(MODE, "counter")?).all()?.try_into().ok()?;
        let stream: &mut [u8; BLOCK] = mode.field::<Base>(offset!(MODE, "encryptedCounter")?).all()?.try_into().ok()?;
        let used = mode.field::<u32>(offset!(MODE, "used")?);
        let mut rest = in_place((from, start), length, (to, at))?;
        let first = u128::from_be_bytes(*counter);
        if *used as usize >= BLOCK && has_wide_ciphers() && (first as u64).checked_add(length as u64).is_some() {
            let wide = rest.split_off_mut(..rest.len() / (16 * BLOCK) * (16 * BLOCK))?;
            *counter = (first + (wide.len() / BLOCK) as u128).to_be_bytes();
            // SAFETY: the processor has the features.
            unsafe { keys.count_wide(first, bytemuck::cast_slice_mut(wide)) };
        }
        let mut next = || std::mem::replace(counter, u128::from_be_bytes(*counter).wrapping_add(1).to_be_bytes());
        let xor = |data: &mut [u8], stream: &[u8]| data.iter_mut().zip(stream).for_each(|(byte, mask)| *byte ^= mask);
        while !rest.is_empty() {
            if *used as usize >= BLOCK {
                let wide;
                (wide, rest) = rest.as_chunks_mut::<{ WIDE * BLOCK }>();
                wide.iter_mut()
                    .for_each(|chunk| xor(chunk, keys.encrypt::<WIDE>(std::array::from_fn(|_| next())).as_flattened()));
                if !rest.is_empty() {
                    (*stream, *used) = (keys.encrypt([next()])[0], 0);
                }
            }
            let left = &stream[(*used as usize).min(BLOCK)..];
            let part = rest.split_off_mut(..left.len().min(rest.len()))?;
            xor(part, left);
            *used += part.len() as u32;
        }
        Some(())
    };
    crypt().is_some().into()
}
