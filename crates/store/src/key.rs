//! Keys, and sealing entries under a secret.

use std::fmt;

use xxhash_rust::xxh3::xxh3_128_with_seed;

/// What an entry is found by. It tells nothing of what it was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub(crate) [u8; 16]);

impl Key {
    /// The key of the entry of this `kind` that these parts describe.
    pub fn of(kind: &str, parts: &[&[u8]]) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in [kind.as_bytes()].iter().chain(parts) {
            hasher.update(&(part.len() as u32).to_le_bytes()).update(part);
        }
        Self(*hasher.finalize().as_bytes().first_chunk().expect("a hash is longer"))
    }

    /// As [`Self::of`], but quicker, for parts that are no secret and that nobody can choose freely.
    pub fn of_public(kind: &str, parts: &[&[u8]]) -> Self {
        let hash = |state: u128, part: &&[u8]| xxh3_128_with_seed(part, state as u64) ^ state.rotate_left(64);
        Self([kind.as_bytes()].iter().chain(parts).fold(0, hash).to_le_bytes())
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    pub fn bytes(&self) -> &[u8; 16] {
        &self.0
    }

    /// Half of the key, for tables and as the seed of checksums.
    pub fn word(self) -> u64 {
        u128::from_le_bytes(self.0) as u64
    }
}

/// As a file's name.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", u128::from_le_bytes(self.0))
    }
}

/// A hash that resists collisions.
pub fn digest(bytes: &[u8]) -> [u8; 32] {
    blake3::hash(bytes).into()
}

const NONCE: usize = 16;

fn apply_stream(secret: &[u8; 32], nonce: &[u8], input: &[u8], output: &mut [u8]) {
    blake3::Hasher::new_keyed(secret).update(b"stream").update(nonce).finalize_xof().fill(output);
    output.iter_mut().zip(input).for_each(|(out, byte)| *out ^= byte);
}

/// Encrypts `plain` with BLAKE3 as a stream cipher. The nonce follows from the text, so that the same text seals to the same
/// bytes, and no other text shares its stream.
pub fn seal(secret: &[u8; 32], plain: &[u8]) -> Vec<u8> {
    let nonce = blake3::Hasher::new_keyed(secret).update(b"nonce").update(plain).finalize();
    let mut sealed = vec![0; NONCE + plain.len()];
    sealed[..NONCE].copy_from_slice(&nonce.as_bytes()[..NONCE]);
    apply_stream(secret, &nonce.as_bytes()[..NONCE], plain, &mut sealed[NONCE..]);
    sealed
}

/// Undoes [`seal`]. The entry's key must follow from `secret`: with another secret the result is noise.
pub fn unseal(secret: &[u8; 32], sealed: &[u8]) -> Option<Vec<u8>> {
    let (nonce, text) = sealed.split_at_checked(NONCE)?;
    let mut plain = vec![0; text.len()];
    apply_stream(secret, nonce, text, &mut plain);
    Some(plain)
}
