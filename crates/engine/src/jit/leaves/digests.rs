//! Digests. Each function takes the arguments of the Java method that it replaces.

use super::text::answer;
use super::{Base, offset};

/// Compresses the blocks that start from `start` up to `last`, and gives the end of them.
fn compress(this: Base, input: Base, start: i32, last: i32) -> Option<i32> {
    macro_rules! with {
        ($class:literal, $word:ty, $size:literal, $compress:path) => {{
            let state = this.field::<Base>(offset!($class, "state")?).all::<$word>()?.try_into().ok()?;
            let length = (last.checked_sub(start).filter(|&span| span >= 0)? / $size + 1).checked_mul($size)?;
            $compress(state, input.range::<u8>(start, length)?.as_chunks::<$size>().0);
            Some(start + length)
        }};
    }
    // The JDK's package of these classes is closed, and those of several lengths share a superclass.
    let name =
        this.class().name().strip_prefix(b"sun/security/provider/").filter(|_| this.class().loader().is_boot())?;
    match name {
        b"MD5" => with!("sun/security/provider/MD5", u32, 64, md5::block_api::compress),
        b"SHA" => with!("sun/security/provider/SHA", u32, 64, sha1::block_api::compress),
        [b'S', b'H', b'A', b'2', b'$', ..] => {
            with!("sun/security/provider/SHA2", u32, 64, sha2::block_api::compress256)
        }
        [b'S', b'H', b'A', b'5', b'$', ..] => {
            with!("sun/security/provider/SHA5", u64, 128, sha2::block_api::compress512)
        }
        _ => None,
    }
}

/// `implCompress0`.
pub extern "C" fn block(this: Base, input: Base, start: i32) -> u32 {
    compress(this, input, start, start).is_some().into()
}

/// `DigestBase.implCompressMultiBlock0`.
pub extern "C" fn blocks(this: Base, input: Base, start: i32, last: i32) -> i64 {
    answer(|| compress(this, input, start, last))
}
