//! The functions of `java.lang.Math` that the C library computes faster than the JDK's Java code, within the same bounds on the
//! error. Every tier calls these, so a result never depends on the tier.

use dewar_layout::linkage::Leaf;

/// The function that runs in place of a method's bytecode.
pub fn replacement<'a>(class: &[u8], name: impl FnOnce() -> &'a [u8]) -> Option<Leaf> {
    (class == b"java/lang/Math").then(|| Leaf::of_math(name()))?
}

/// C gives 1 for a base of 1 and any exponent, and for a base of -1 and an infinite one.
pub fn pow(base: f64, exponent: f64) -> f64 {
    match exponent {
        2.0 => base * base,
        _ if base.abs() == 1.0 && !exponent.is_finite() => f64::NAN,
        _ => base.powf(exponent),
    }
}
