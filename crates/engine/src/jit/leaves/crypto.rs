//! Digests and AES. Each function takes the arguments of the Java method that it replaces, and answers whether it has.

use std::arch::x86_64::*;

use super::{Base, offset};

const BLOCK: usize = 16;

macro_rules! digest {
    ($name:ident, $class:literal, $word:ty, $size:literal, $compress:path) => {
        pub extern "C" fn $name(this: Base, input: Base, start: i32) -> u32 {
            let compress = || {
                let state = this.field::<Base>(offset!($class, "state")?).all::<$word>()?.try_into().ok()?;
                $compress(state, std::slice::from_ref((&*input.range::<u8>(start, $size)?).into()));
                Some(())
            };
            compress().is_some().into()
        }
    };
}

digest!(sha1, "sun/security/provider/SHA", u32, 64, sha1::compress);
digest!(sha256, "sun/security/provider/SHA2", u32, 64, sha2::compress256);
digest!(sha512, "sun/security/provider/SHA5", u64, 128, sha2::compress512);

fn vector(bytes: [u8; BLOCK]) -> __m128i {
    // SAFETY: any 16 bytes are a vector.
    unsafe { std::mem::transmute(bytes) }
}

fn bytes(vector: __m128i) -> [u8; BLOCK] {
    // SAFETY: any vector is 16 bytes.
    unsafe { std::mem::transmute(vector) }
}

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
        _mm_shuffle_epi8(_mm_setr_epi32(a, b, c, d), vector([3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12]))
    }

    /// Several blocks at once hide the latency of each round.
    #[target_feature(enable = "aes,ssse3")]
    fn encrypt<const N: usize>(self, blocks: [[u8; BLOCK]; N]) -> [[u8; BLOCK]; N] {
        let (last, first) = (self.0.len() - 1, self.round(0));
        let mut state = blocks.map(|block| _mm_xor_si128(vector(block), first));
        for key in (1..last).map(|round| self.round(round)) {
            for block in &mut state {
                *block = _mm_aesenc_si128(*block, key);
            }
        }
        state.map(|block| bytes(_mm_aesenclast_si128(block, self.round(last))))
    }

    /// The JDK keeps the last key of a decryption first.
    #[target_feature(enable = "aes,ssse3")]
    fn decrypt(self, block: [u8; BLOCK]) -> [u8; BLOCK] {
        let first = _mm_xor_si128(vector(block), self.round(1));
        let state = (2..self.0.len()).fold(first, |state, round| _mm_aesdec_si128(state, self.round(round)));
        bytes(_mm_aesdeclast_si128(state, self.round(0)))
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

#[target_feature(enable = "aes,ssse3")]
pub extern "C" fn aes_counter(mode: Base, from: Base, start: i32, length: i32, to: Base, at: i32) -> u32 {
    const MODE: &str = "com/sun/crypto/provider/CounterMode";
    const WIDE: usize = 8;
    let crypt = || {
        let keys = Keys::of(*mode.field(offset!("com/sun/crypto/provider/FeedbackCipher", "embeddedCipher")?))?;
        let counter: &mut [u8; BLOCK] = mode.field::<Base>(offset!(MODE, "counter")?).all()?.try_into().ok()?;
        let stream: &mut [u8; BLOCK] = mode.field::<Base>(offset!(MODE, "encryptedCounter")?).all()?.try_into().ok()?;
        let used = mode.field::<u32>(offset!(MODE, "used")?);
        // Byte by byte, output that is ahead in the same array would become input.
        let feeds_back = from.0 == to.0 && at > start && at - start < length;
        let input = from.range::<u8>(start, length)?.as_ptr();
        let output = to.range::<u8>(at, length).filter(|_| !feeds_back)?.as_mut_ptr();
        // SAFETY: both ranges were just checked. They may overlap, so the input is moved and then changed in place.
        let mut rest = unsafe {
            std::ptr::copy(input, output, length as usize);
            std::slice::from_raw_parts_mut(output, length as usize)
        };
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

/// Multiplies in GCM's field, whose elements have their bits reversed (NIST SP 800-38D).
#[target_feature(enable = "pclmulqdq")]
fn multiply(a: u128, b: u128) -> u128 {
    let (a, b) = (vector(a.to_le_bytes()), vector(b.to_le_bytes()));
    let number = |product| u128::from_le_bytes(bytes(product));
    let middle = number(_mm_xor_si128(_mm_clmulepi64_si128::<0x01>(a, b), _mm_clmulepi64_si128::<0x10>(a, b)));
    let low = number(_mm_clmulepi64_si128::<0x00>(a, b)) ^ middle << 64;
    let high = number(_mm_clmulepi64_si128::<0x11>(a, b)) ^ middle >> 64;
    // The product of reversed numbers is one bit short. The low half is then folded in by x^128 = x^7 + x^2 + x + 1.
    let (high, low) = (high << 1 | low >> 127, low << 1);
    let folded = low ^ low << 127 ^ low << 126 ^ low << 121;
    high ^ folded ^ folded >> 1 ^ folded >> 2 ^ folded >> 7
}

#[target_feature(enable = "pclmulqdq")]
pub extern "C" fn ghash(data: Base, start: i32, blocks: i32, state: Base, key: Base) -> u32 {
    let hash = || {
        let join = |[high, low]: [u64; 2]| u128::from(high) << 64 | u128::from(low);
        let (key, state) = (join(*key.all()?.first_chunk()?), state.all::<u64>()?.first_chunk_mut()?);
        let blocks = data.range::<u8>(start, blocks.checked_mul(BLOCK as i32)?)?.as_chunks().0;
        // Two blocks at a time, so that one multiplication need not wait for the other.
        let ((pairs, odd), square) = (blocks.as_chunks::<2>(), multiply(key, key));
        let sum = pairs.iter().fold(join(*state), |sum, &[a, b]| {
            multiply(sum ^ u128::from_be_bytes(a), square) ^ multiply(u128::from_be_bytes(b), key)
        });
        let sum = odd.iter().fold(sum, |sum, &block| multiply(sum ^ u128::from_be_bytes(block), key));
        *state = [(sum >> 64) as u64, sum as u64];
        Some(())
    };
    hash().is_some().into()
}
