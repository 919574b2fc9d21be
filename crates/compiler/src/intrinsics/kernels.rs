//! Digests, ciphers, big numbers and sorting. Each is a function of the VM that takes the method's own arguments, checks them, and
//! answers 0, having changed nothing, if the Java code must do the work.

use dewar_layout::linkage::Leaf;

use super::{Intrinsic, Site};
use crate::ir::{Op, Type, Value};
use crate::parse::Parser;

struct Kernel {
    class: &'static [u8],
    name: &'static [u8],
    descriptor: &'static [u8],
    leaf: Leaf,
    /// The argument that the method returns.
    result: Option<usize>,
}

const fn kernel(
    class: &'static str,
    name: &'static str,
    descriptor: &'static str,
    leaf: Leaf,
    result: Option<usize>,
) -> Kernel {
    Kernel { class: class.as_bytes(), name: name.as_bytes(), descriptor: descriptor.as_bytes(), leaf, result }
}

const AES: &str = "com/sun/crypto/provider/AESCrypt";
const CHAIN: &str = "com/sun/crypto/provider/CipherBlockChaining";
const BIG: &str = "java/math/BigInteger";

const QUICKSORT: &str = "java/util/DualPivotQuicksort";

const KERNELS: &[Kernel] = &[
    kernel("sun/security/provider/MD5", "implCompress0", "([BI)V", Leaf::DigestBlock, None),
    kernel("sun/security/provider/SHA", "implCompress0", "([BI)V", Leaf::DigestBlock, None),
    kernel("sun/security/provider/SHA2", "implCompress0", "([BI)V", Leaf::DigestBlock, None),
    kernel("sun/security/provider/SHA5", "implCompress0", "([BI)V", Leaf::DigestBlock, None),
    kernel(AES, "implEncryptBlock", "([BI[BI)V", Leaf::AesEncrypt, None),
    kernel(AES, "implDecryptBlock", "([BI[BI)V", Leaf::AesDecrypt, None),
    kernel("com/sun/crypto/provider/CounterMode", "implCrypt", "([BII[BI)I", Leaf::AesCounter, Some(3)),
    kernel(CHAIN, "implEncrypt", "([BII[BI)I", Leaf::ChainEncrypt, Some(3)),
    kernel(CHAIN, "implDecrypt", "([BII[BI)I", Leaf::ChainDecrypt, Some(3)),
    kernel("com/sun/crypto/provider/GHASH", "processBlocks", "([BII[J[J)V", Leaf::Ghash, None),
    kernel("com/sun/crypto/provider/Poly1305", "processMultipleBlocks", "([BII[J[J)V", Leaf::Poly1305, None),
    kernel(QUICKSORT, "sort", "(Ljava/util/DualPivotQuicksort$Sorter;[IIII)V", Leaf::Sort, None),
    kernel(QUICKSORT, "sort", "(Ljava/util/DualPivotQuicksort$Sorter;[JIII)V", Leaf::Sort, None),
    kernel(QUICKSORT, "sort", "(Ljava/util/DualPivotQuicksort$Sorter;[FIII)V", Leaf::Sort, None),
    kernel(QUICKSORT, "sort", "(Ljava/util/DualPivotQuicksort$Sorter;[DIII)V", Leaf::Sort, None),
    kernel(BIG, "implMultiplyToLen", "([II[II[I)[I", Leaf::Multiply, Some(4)),
    kernel(BIG, "implSquareToLen", "([II[II)[I", Leaf::Square, Some(2)),
    kernel(BIG, "implMontgomeryMultiply", "([I[I[IIJ[I)[I", Leaf::MontgomeryMultiply, Some(5)),
    kernel(BIG, "implMontgomerySquare", "([I[IIJ[I)[I", Leaf::MontgomerySquare, Some(4)),
];

pub fn find(class: &[u8], name: &[u8]) -> Option<Intrinsic> {
    KERNELS.iter().any(|kernel| kernel.name == name && kernel.class == class).then_some(call)
}

fn call(p: &mut Parser, site: Site) -> Option<Value> {
    let kernel =
        KERNELS.iter().find(|it| (it.class, it.name, it.descriptor) == (site.class, site.name, site.descriptor))?;
    if kernel.class.starts_with(b"com/sun/crypto/") && !p.b.machine.aes {
        return None;
    }
    let done = p.b.append(Op::CallLeaf(kernel.leaf), Type::Int, &site.args, None);
    let has_declined = p.b.is_zero(done);
    p.prefer(!has_declined);
    Some(kernel.result.map_or(Value::NONE, |index| site.args[index]))
}
