//! Digests. Each function takes the arguments of the Java method that it replaces, and answers whether it has.

use super::{Base, offset};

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
