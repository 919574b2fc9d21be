//! `BigInteger`'s inner loops, on 64-bit limbs. Each function takes the arguments of the Java method that it replaces,
//! and answers whether it has.

use super::Base;

/// Gives `work` zeroed numbers of these lengths, least significant limb first. Small ones lie on the stack.
#[inline(always)]
fn with_limbs<const N: usize>(lengths: [usize; N], work: impl FnOnce([&mut [u64]; N]) -> Option<()>) -> u32 {
    let (mut small, mut medium, mut large);
    let mut free: &mut [u64] = match lengths.iter().sum() {
        ..=32 => {
            small = [0; 32];
            &mut small
        }
        33..=160 => {
            medium = [0; 160];
            &mut medium
        }
        total => {
            large = vec![0; total];
            &mut large
        }
    };
    work(lengths.map(|length| free.split_off_mut(..length).unwrap_or_default())).is_some().into()
}

/// The first `length` words of a magnitude, which has the most significant first.
#[inline]
fn words(array: Base, length: i32) -> Option<&'static [u32]> {
    array.range(0, length).map(|words| &*words).filter(|words| !words.is_empty())
}

fn limbs_for(words: &[u32]) -> usize {
    words.len().div_ceil(2)
}

#[inline]
fn read<'a>(words: &[u32], limbs: &'a mut [u64]) -> &'a [u64] {
    let (odd, pairs) = words.as_rchunks::<2>();
    limbs
        .iter_mut()
        .zip(pairs.iter().rev())
        .for_each(|(limb, &pair)| *limb = bytemuck::cast::<_, u64>(pair).rotate_left(32));
    if let (&[word], Some(last)) = (odd, limbs.last_mut()) {
        *last = word.into();
    }
    limbs
}

/// There are limbs enough for the words.
#[inline]
fn write(limbs: &[u64], array: Base, length: i32) -> Option<()> {
    let (odd, pairs) = array.range::<u32>(0, length)?.as_rchunks_mut::<2>();
    odd.iter_mut().zip(&limbs[pairs.len()..]).for_each(|(word, &limb)| *word = limb as u32);
    pairs.iter_mut().rev().zip(limbs).for_each(|(pair, limb)| *pair = bytemuck::cast(limb.rotate_left(32)));
    Some(())
}

/// `sum += a * factor`. Returns the carry.
#[inline(always)]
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

/// `result` is zero, and as long as both.
fn product(a: &[u64], b: &[u64], result: &mut [u64]) {
    for (index, &factor) in b.iter().enumerate() {
        result[index + a.len()] = multiply_add(&mut result[index..], a, factor);
    }
}

/// Each product of two different limbs is computed once, and doubled, if that saves more than it costs.
fn squared(a: &[u64], result: &mut [u64]) {
    if a.len() <= 8 {
        return product(a, a, result);
    }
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
}

pub extern "C" fn multiply(a: Base, a_length: i32, b: Base, b_length: i32, result: Base) -> u32 {
    let (Some(a), Some(b), Some(length)) = (words(a, a_length), words(b, b_length), a_length.checked_add(b_length))
    else {
        return 0;
    };
    with_limbs([limbs_for(a), limbs_for(b), limbs_for(a) + limbs_for(b)], |[x, y, value]| {
        product(read(a, x), read(b, y), value);
        write(value, result, length)
    })
}

pub extern "C" fn square(a: Base, length: i32, result: Base, result_length: i32) -> u32 {
    let Some(a) = words(a, length).filter(|_| length.checked_mul(2) == Some(result_length)) else { return 0 };
    with_limbs([limbs_for(a), 2 * limbs_for(a)], |[x, value]| {
        squared(read(a, x), value);
        write(value, result, result_length)
    })
}

/// Montgomery's reduction. `inverse` is minus the inverse of the modulus, modulo 2^64.
fn reduce<'a>(value: &'a mut [u64], modulus: &[u64], inverse: u64) -> &'a [u64] {
    let mut overflow = false;
    for index in 0..modulus.len() {
        let factor = value[index].wrapping_mul(inverse);
        let carry = multiply_add(&mut value[index..], modulus, factor);
        (value[index + modulus.len()], overflow) = value[index + modulus.len()].carrying_add(carry, overflow);
    }
    let high = &mut value[modulus.len()..];
    while overflow || high.iter().rev().ge(modulus.iter().rev()) {
        let subtract = |borrow, (limb, &other): (&mut u64, &u64)| {
            let (difference, borrow) = limb.borrowing_sub(other, borrow);
            *limb = difference;
            borrow
        };
        overflow &= !high.iter_mut().zip(modulus).fold(false, subtract);
    }
    high
}

pub extern "C" fn montgomery_multiply(a: Base, b: Base, modulus: Base, length: i32, inverse: u64, result: Base) -> u32 {
    let Some(modulus) = words(modulus, length).filter(|_| length % 2 == 0) else { return 0 };
    with_limbs([1, 1, 1, 2].map(|factor| factor * limbs_for(modulus)), |[x, y, divisor, value]| {
        let x = read(words(a, length)?, x);
        if a.0 == b.0 {
            squared(x, value)
        } else {
            product(x, read(words(b, length)?, y), value)
        }
        write(reduce(value, read(modulus, divisor), inverse), result, length)
    })
}

pub extern "C" fn montgomery_square(a: Base, modulus: Base, length: i32, inverse: u64, result: Base) -> u32 {
    montgomery_multiply(a, a, modulus, length, inverse, result)
}
