//! `BigInteger`'s inner loops, on 64-bit limbs. Each function takes the arguments of the Java method that it replaces,
//! and answers whether it has.

use smallvec::{SmallVec, smallvec};

use super::Base;

/// Least significant first.
type Limbs = SmallVec<[u64; 64]>;

/// The first `length` words of a magnitude, which has the most significant first.
fn read(array: Base, length: i32) -> Option<Limbs> {
    let words = array.range::<u32>(0, length).filter(|words| !words.is_empty())?;
    Some(words.rchunks(2).map(|pair| pair.iter().fold(0, |limb, &word| limb << 32 | u64::from(word))).collect())
}

fn write(limbs: &[u64], array: Base, length: i32) -> Option<()> {
    let halves = limbs.iter().flat_map(|&limb| [limb as u32, (limb >> 32) as u32]);
    array.range::<u32>(0, length).map(|words| words.iter_mut().rev().zip(halves).for_each(|(word, half)| *word = half))
}

/// `sum += a * factor`. Returns the carry.
#[inline]
fn multiply_add(sum: &mut [u64], a: &[u64], factor: u64) -> u64 {
    let has_chains = is_x86_feature_detected!("adx") && is_x86_feature_detected!("bmi2");
    let (done, mut carry) = (if has_chains { a.len().min(sum.len()) / 4 * 4 } else { 0 }, 0);
    if done != 0 {
        // Two chains of carries, which LLVM does not make, halve the time.
        // SAFETY: the processor has the instructions, and both slices have `done` limbs.
        unsafe {
            std::arch::asm!(
                "xor {low:e}, {low:e}",
                "2:",
                ".irp at, 0, 16",
                "mulx {high}, {low}, [{a} + \\at]; adcx {low}, {carry}; adox {low}, [{sum} + \\at]; mov [{sum} + \\at], {low}",
                "mulx {carry}, {low}, [{a} + \\at + 8]; adcx {low}, {high}; adox {low}, [{sum} + \\at + 8]; mov [{sum} + \\at + 8], {low}",
                ".endr",
                "lea {a}, [{a} + 32]; lea {sum}, [{sum} + 32]; lea rcx, [rcx - 4]; jrcxz 3f; jmp 2b",
                "3: adcx {carry}, rcx; adox {carry}, rcx",
                a = inout(reg) a.as_ptr() => _,
                sum = inout(reg) sum.as_mut_ptr() => _,
                carry = inout(reg) carry,
                high = out(reg) _,
                low = out(reg) _,
                inout("rcx") done => _,
                in("rdx") factor,
                options(nostack),
            );
        }
    }
    sum[done..].iter_mut().zip(&a[done..]).fold(carry, |carry, (sum, &a)| {
        let wide = u128::from(a) * u128::from(factor) + u128::from(*sum) + u128::from(carry);
        *sum = wide as u64;
        (wide >> 64) as u64
    })
}

fn product(a: &[u64], b: &[u64]) -> Limbs {
    let mut result: Limbs = smallvec![0; a.len() + b.len()];
    for (index, &factor) in b.iter().enumerate() {
        result[index + a.len()] = multiply_add(&mut result[index..], a, factor);
    }
    result
}

/// Each product of two different limbs is computed once, and doubled.
fn squared(a: &[u64]) -> Limbs {
    let mut result: Limbs = smallvec![0; 2 * a.len()];
    for (index, &factor) in a.iter().enumerate() {
        result[index + a.len()] = multiply_add(&mut result[2 * index + 1..], &a[index + 1..], factor);
    }
    let (mut shifted_out, mut carry) = (0, false);
    for (pair, &limb) in result.as_chunks_mut::<2>().0.iter_mut().zip(a) {
        let half = u128::from(pair[1]) << 64 | u128::from(pair[0]);
        let sum;
        (sum, carry) = (half << 1 | shifted_out).carrying_add(u128::from(limb) * u128::from(limb), carry);
        (*pair, shifted_out) = ([sum as u64, (sum >> 64) as u64], half >> 127);
    }
    result
}

pub extern "C" fn multiply(a: Base, a_length: i32, b: Base, b_length: i32, result: Base) -> u32 {
    let work = || write(&product(&read(a, a_length)?, &read(b, b_length)?), result, a_length.checked_add(b_length)?);
    work().is_some().into()
}

pub extern "C" fn square(a: Base, length: i32, result: Base, result_length: i32) -> u32 {
    let work = || {
        write(
            &squared(&read(a, length).filter(|_| length.checked_mul(2) == Some(result_length))?),
            result,
            result_length,
        )
    };
    work().is_some().into()
}

/// Montgomery's reduction. `inverse` is minus the inverse of the modulus, modulo 2^64.
fn reduce(mut value: Limbs, modulus: Base, length: i32, inverse: u64, result: Base) -> Option<()> {
    let (modulus, mut overflow) = (read(modulus, length).filter(|_| length % 2 == 0)?, false);
    for index in 0..modulus.len() {
        let factor = value[index].wrapping_mul(inverse);
        let carry = multiply_add(&mut value[index..], &modulus, factor);
        (value[index + modulus.len()], overflow) = value[index + modulus.len()].carrying_add(carry, overflow);
    }
    let high = &mut value[modulus.len()..];
    while overflow || high.iter().rev().ge(modulus.iter().rev()) {
        let subtract = |borrow, (limb, &other): (&mut u64, &u64)| {
            let (difference, borrow) = limb.borrowing_sub(other, borrow);
            *limb = difference;
            borrow
        };
        overflow &= !high.iter_mut().zip(&modulus).fold(false, subtract);
    }
    write(high, result, length)
}

pub extern "C" fn montgomery_multiply(a: Base, b: Base, modulus: Base, length: i32, inverse: u64, result: Base) -> u32 {
    let work = || reduce(product(&read(a, length)?, &read(b, length)?), modulus, length, inverse, result);
    work().is_some().into()
}

pub extern "C" fn montgomery_square(a: Base, modulus: Base, length: i32, inverse: u64, result: Base) -> u32 {
    let work = || reduce(squared(&read(a, length)?), modulus, length, inverse, result);
    work().is_some().into()
}
