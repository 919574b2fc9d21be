//! Checksums, Base64, key streams, and the string kernels that `arrays` lacks. Each is a function of the VM that takes the method's own
//! arguments and checks them. It gives the method's result, or [`DECLINED`] if the Java code must do the work.

use dewar_layout::linkage::{DECLINED, Leaf};

use super::{Intrinsic, Site};
use crate::ir::{Op, Test, Type, Unary, Value};
use crate::parse::Parser;

fn leaf(class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<Leaf> {
    let overloads: &[(&[u8], Leaf)] = match (class.strip_prefix(b"java/").unwrap_or(class), name) {
        (b"com/sun/crypto/provider/ChaCha20Cipher", b"implChaCha20Block") => &[(b"([I[B)I", Leaf::ChaCha20)],
        (b"sun/security/provider/DigestBase", b"implCompressMultiBlock0") => &[(b"([BII)I", Leaf::DigestBlocks)],
        (b"util/zip/CRC32", b"update") => &[(b"(II)I", Leaf::Crc32Byte)],
        (b"util/zip/CRC32", b"updateBytes0") => &[(b"(I[BII)I", Leaf::Crc32)],
        (b"util/zip/CRC32C", b"updateBytes") => &[(b"(I[BII)I", Leaf::Crc32c)],
        (b"util/zip/Adler32", b"updateBytes") => &[(b"(I[BII)I", Leaf::Adler32)],
        (b"util/Base64$Encoder", b"encodeBlock") => &[(b"([BII[BIZ)V", Leaf::Base64Encode)],
        (b"util/Base64$Decoder", b"decodeBlock") => &[(b"([BII[BIZZ)I", Leaf::Base64Decode)],
        (b"lang/StringLatin1", b"indexOf") => &[(b"([BI[BII)I", Leaf::FindLatin1)],
        (b"lang/StringLatin1", b"inflate") => &[(b"([BI[BII)V", Leaf::InflateToUtf16)],
        (b"lang/StringUTF16", b"indexOfChar") => &[(b"([BIII)I", Leaf::FindChar)],
        (b"lang/StringUTF16", b"getChars") => &[(b"([BII[CI)V", Leaf::CopyUtf16)],
        (b"lang/StringUTF16", b"compress") => {
            &[(b"([CI[BII)I", Leaf::CompressChars), (b"([BI[BII)I", Leaf::CompressUtf16)]
        }
        _ => return None,
    };
    overloads.iter().find(|overload| descriptor == overload.0).map(|overload| overload.1)
}

pub fn find(class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<Intrinsic> {
    leaf(class, name, descriptor).map(|_| call as Intrinsic)
}

fn call(p: &mut Parser, site: Site) -> Option<Value> {
    let leaf = leaf(site.class, site.name, site.descriptor)?;
    let args = match leaf {
        Leaf::Base64Encode => &site.args[1..],
        Leaf::Base64Decode => {
            // Line breaks would stop each call after a few bytes.
            let is_plain = p.b.is_zero(site.args[7]);
            p.prefer(is_plain);
            &site.args[1..7]
        }
        _ => &site.args,
    };
    Some(call_declining(p, leaf, args, Type::of(site.call.result)))
}

pub(super) fn call_declining(p: &mut Parser, leaf: Leaf, args: &[Value], result: Type) -> Value {
    let answer = p.b.append(Op::CallLeaf(leaf), Type::Long, args, None);
    let has_declined = Test::Eq.of(answer, p.b.long(DECLINED));
    p.prefer(!has_declined);
    if result == Type::Void { Value::NONE } else { p.b.unary(Unary::Convert, Type::Int, answer) }
}
