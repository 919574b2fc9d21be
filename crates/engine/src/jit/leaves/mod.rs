//! The functions that compiled code calls directly. See [`Leaf`].
//!
//! Each range has been checked to lie within its array, by the compiler or here, and none of these reaches a safepoint, so no object
//! moves meanwhile. That is the safety argument for all of them.

/// Declares functions that need what [`dewar_compiler::Machine::avx512`] and `bmi` promise.
macro_rules! with_avx512 {
    ($($function:item)*) => {$(
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,bmi1,bmi2,popcnt")]
        $function
    )*};
}

mod aes;
mod base64;
mod chacha;
mod digests;
mod ghash;
mod masked;
mod numbers;
mod sort;
mod text;

use std::mem::offset_of;

use dewar_layout::Ref;
use dewar_layout::class::ShapeKind;
use dewar_layout::linkage::Leaf;
use dewar_layout::object::{ARRAY_LENGTH_OFFSET, array_base};
use dewar_runtime::{Class, Meta};

/// Of two functions for one leaf, the later is the better.
pub fn all() -> impl Iterator<Item = (Leaf, usize)> {
    let machine = super::queue::this_machine();
    let fused = machine.fma.then_some((Leaf::DoubleRemainder, fused_remainder as *const () as usize));
    let wide = [
        (Leaf::Sort, sort::sort as *const ()),
        (Leaf::Base64Encode, base64::encode as _),
        (Leaf::Base64Decode, base64::decode as _),
        (Leaf::ChaCha20, chacha::chacha20 as _),
        (Leaf::Poly1305, chacha::poly1305 as _),
    ];
    let wide = wide.into_iter().map(|(leaf, function)| (leaf, function as usize)).chain(masked::all());
    portable().into_iter().chain(fused).chain(wide.filter(move |_| machine.avx512 && machine.bmi))
}

/// Whether AES and carry-less products work on four blocks at once.
fn has_wide_ciphers() -> bool {
    use std::arch::is_x86_feature_detected as has;
    static HAS: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| super::queue::this_machine().avx512 && has!("vaes") && has!("vpclmulqdq"));
    *HAS
}

fn portable() -> Vec<(Leaf, usize)> {
    macro_rules! table {
        ($($leaf:ident => $function:path,)*) => {{
            // Refuses to compile unless the table is complete.
            let _ = |leaf: Leaf| match leaf { $(Leaf::$leaf)|* => () };
            vec![$((Leaf::$leaf, $function as *const () as usize)),*]
        }};
    }
    table! {
        FloatRemainder => float_remainder,
        DoubleRemainder => double_remainder,
        Sin => sin,
        Cos => cos,
        Tan => tan,
        Log => ln,
        Exp => exp,
        Pow => pow,
        MoveBytes => move_bytes,
        MoveReferences => move_references,
        ArrayCopy => array_copy,
        Mismatch => mismatch,
        CountPositives => count_positives,
        FindByte => find_byte,
        Inflate => inflate,
        Compress => compress,
        HashBytes => hash_bytes,
        NanoTime => nano_time,
        TimeMillis => time_millis,
        Allocate => libc::malloc,
        Free => libc::free,
        DigestBlock => digests::block,
        AesEncrypt => aes::aes_encrypt,
        AesDecrypt => aes::aes_decrypt,
        AesCounter => aes::aes_counter,
        ChainEncrypt => aes::chain_encrypt,
        ChainDecrypt => aes::chain_decrypt,
        Ghash => ghash::ghash,
        Poly1305 => refuse,
        Sort => refuse,
        Multiply => numbers::multiply,
        Square => numbers::square,
        MontgomeryMultiply => numbers::montgomery_multiply,
        MontgomerySquare => numbers::montgomery_square,
        ChaCha20 => decline,
        DigestBlocks => digests::blocks,
        Crc32Byte => text::crc32_byte,
        Crc32 => text::crc32,
        Crc32c => text::crc32c,
        Adler32 => text::adler32,
        FindLatin1 => text::find_latin1,
        FindChar => text::find_char,
        HashElements => text::hash_elements,
        Base64Encode => text::base64_encode,
        Base64Decode => text::base64_decode,
        InflateToUtf16 => text::inflate_to_utf16,
        CopyUtf16 => text::copy_utf16,
        CompressChars => text::compress_chars,
        CompressUtf16 => text::compress_utf16,
    }
}

/// The offset of a field of a boot class that is loaded, if this JDK has the field.
macro_rules! offset {
    ($class:expr, $name:literal) => {{
        static OFFSET: std::sync::OnceLock<Option<u32>> = std::sync::OnceLock::new();
        *OFFSET.get_or_init(|| Some($crate::jit::oracle::boot_class($class)?.field_named($name.as_bytes())?.offset))
    }};
}
use offset;

/// An object that compiled code has passed; null stands for address 0.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Base(Ref);

impl Base {
    fn at(self, offset: usize) -> usize {
        if self.0.is_null() { offset } else { self.0.address() + offset }
    }

    fn slice<T>(self, offset: usize, count: usize) -> &'static [T] {
        // SAFETY: see the module's comment.
        unsafe { std::slice::from_raw_parts(self.at(offset) as *const T, count) }
    }

    fn slice_mut<T>(self, offset: usize, count: usize) -> &'static mut [T] {
        // SAFETY: see the module's comment. No caller keeps two slices of one array.
        unsafe { std::slice::from_raw_parts_mut(self.at(offset) as *mut T, count) }
    }

    fn field<T>(self, offset: u32) -> &'static mut T {
        &mut self.slice_mut(offset as usize, 1)[0]
    }

    /// All the elements of an array of `T`, unless it is null.
    fn all<T>(self) -> Option<&'static mut [T]> {
        let length = (!self.0.is_null()).then(|| *self.field::<u32>(ARRAY_LENGTH_OFFSET))?;
        Some(self.slice_mut(array_base(size_of::<T>().ilog2()) as usize, length as usize))
    }

    fn range<T>(self, start: i32, count: i32) -> Option<&'static mut [T]> {
        self.all()?.get_mut(usize::try_from(start).ok()?..)?.get_mut(..usize::try_from(count).ok()?)
    }

    fn class(self) -> &'static Class {
        const { assert!(offset_of!(Class, header) == 0) };
        self.slice::<Meta<Class>>(0, 1)[0].get()
    }

    fn has_range(self, start: i32, count: i32) -> bool {
        start >= 0 && count >= 0 && count <= self.slice::<i32>(ARRAY_LENGTH_OFFSET as usize, 1)[0] - start
    }
}

/// For work that the Java code does as well without wide vectors.
extern "C" fn refuse() -> u32 {
    0
}

extern "C" fn decline() -> i64 {
    dewar_layout::linkage::DECLINED
}

extern "C" fn float_remainder(a: u32, b: u32) -> u32 {
    (f32::from_bits(a) % f32::from_bits(b)).to_bits()
}

extern "C" fn double_remainder(a: u64, b: u64) -> u64 {
    (f64::from_bits(a) % f64::from_bits(b)).to_bits()
}

/// A quotient that is rounded can only be one too large, and a fused multiplication then gives the remainder exactly.
#[target_feature(enable = "fma")]
extern "C" fn fused_remainder(a: u64, b: u64) -> u64 {
    let (dividend, divisor) = (f64::from_bits(a).abs(), f64::from_bits(b).abs());
    let quotient = (dividend / divisor).trunc();
    if quotient < (1u64 << 52) as f64 && divisor.is_finite() {
        let rest = quotient.mul_add(-divisor, dividend);
        return if rest < 0.0 { rest + divisor } else { rest }.copysign(f64::from_bits(a)).to_bits();
    }
    double_remainder(a, b)
}

macro_rules! of_a_double {
    ($($function:ident),*) => {$(
        extern "C" fn $function(bits: u64) -> u64 {
            f64::from_bits(bits).$function().to_bits()
        }
    )*};
}
of_a_double!(sin, cos, tan, ln, exp);

extern "C" fn pow(base: u64, exponent: u64) -> u64 {
    dewar_runtime::math::pow(f64::from_bits(base), f64::from_bits(exponent)).to_bits()
}

extern "C" fn move_bytes(from: Base, start: usize, to: Base, at: usize, bytes: usize) {
    // SAFETY: see the module's comment.
    unsafe { dewar_heap::move_elements(from.0.address() + start, to.0.address() + at, bytes) };
}

extern "C" fn move_references(from: Base, start: usize, to: Base, at: usize, bytes: usize) {
    if bytes != 0 {
        move_bytes(from, start, to, at, bytes);
        // SAFETY: the range is in the heap.
        unsafe { dewar_heap::mark_cards(to.at(at)..to.at(at) + bytes) };
    }
}

extern "C" fn array_copy(from: Base, start: i32, to: Base, at: i32, count: i32) -> u32 {
    if from.0.is_null() || to.0.is_null() {
        return 0;
    }
    let (source, target) = (from.class(), to.class());
    let shape = &source.header.shape;
    let are_references = shape.kind == ShapeKind::ReferenceArray && target.header.shape.kind == shape.kind;
    if !(are_references || source == target && source.is_array())
        || !from.has_range(start, count)
        || !to.has_range(at, count)
    {
        return 0;
    }
    let offset = |index: i32| shape.size as usize + ((index as usize) << shape.element_shift);
    if let Some(element) = target.element().filter(|_| source != target && !source.is_subtype_of(target)) {
        // Each element is read once, so that a racing store cannot slip past the check. A copy that stops half way
        // leaves only what the real method will store again.
        let (elements, targets) =
            (from.slice::<Base>(offset(start), count as usize), to.slice_mut(offset(at), count as usize));
        let (mut copied, mut last) = (0, element);
        for (object, slot) in elements.iter().copied().zip(targets) {
            if !object.0.is_null() && object.class() != last {
                last = object.class();
                if !last.is_subtype_of(element) {
                    break;
                }
            }
            (*slot, copied) = (object, copied + 1);
        }
        if copied != 0 {
            // SAFETY: the range is in the heap.
            unsafe { dewar_heap::mark_cards(to.at(offset(at))..to.at(offset(at + copied as i32))) };
        }
        return (copied == count as usize).into();
    }
    let bytes = (count as usize) << shape.element_shift;
    (if are_references { move_references } else { move_bytes })(from, offset(start), to, offset(at), bytes);
    1
}

extern "C" fn mismatch(a: Base, a_offset: usize, b: Base, b_offset: usize, bytes: usize) -> isize {
    if bytes == 0 {
        return -1;
    }
    let (a, b) = (a.slice::<u8>(a_offset, bytes), b.slice::<u8>(b_offset, bytes));
    let in_word = |at: usize| {
        let word = |bytes: &[u8]| bytes[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        let difference = word(a) ^ word(b);
        (difference != 0).then(|| at + difference.trailing_zeros() as usize / 8)
    };
    let found = if bytes < 8 {
        a.iter().zip(b).position(|(a, b)| a != b)
    } else {
        let blocks = a.as_chunks::<32>().0.iter().zip(b.as_chunks::<32>().0).take_while(|(a, b)| a == b).count();
        (32 * blocks..bytes - 8).step_by(8).find_map(in_word).or_else(|| in_word(bytes - 8))
    };
    found.map_or(-1, |at| at as isize)
}

extern "C" fn count_positives(array: Base, offset: usize, bytes: usize) -> u32 {
    let all = array.slice::<u8>(offset, bytes);
    let blocks = all.as_chunks::<16>().0.iter().take_while(|block| block.is_ascii()).count();
    (16 * blocks + all[16 * blocks..].iter().take_while(|byte| byte.is_ascii()).count()) as u32
}

extern "C" fn find_byte(array: Base, offset: usize, bytes: usize, byte: u32) -> i32 {
    memchr::memchr(byte as u8, array.slice(offset, bytes)).map_or(-1, |at| at as i32)
}

/// Converts in blocks of `N`, of which the last overlaps the one before. Most strings are so short that a loop over
/// what the blocks leave would take most of the time. The slices are equally long, and hold a block at least.
#[inline(always)]
fn convert_blocks<const N: usize, A: Copy, B>(from: &[A], to: &mut [B], convert: impl Fn(A) -> B + Copy) {
    from.as_chunks::<N>().0.iter().zip(to.as_chunks_mut::<N>().0).for_each(|(from, to)| *to = from.map(convert));
    if let (Some(from), Some(to)) = (from.last_chunk::<N>(), to.last_chunk_mut::<N>()) {
        *to = from.map(convert);
    }
}

#[inline(always)]
fn convert_all<A: Copy, B>(from: &[A], to: &mut [B], convert: impl Fn(A) -> B + Copy) {
    match from.len() {
        16.. => convert_blocks::<16, A, B>(from, to, convert),
        4.. => convert_blocks::<4, A, B>(from, to, convert),
        _ => to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from)),
    }
}

/// How many chars come before the first whose bits under `mask` equal `value`, if `until`, or else differ from it.
#[inline(always)]
fn run_length(chars: &[u16], mask: u16, value: u16, until: bool) -> usize {
    use std::arch::x86_64::{_mm_and_si128, _mm_cmpeq_epi16, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi16};
    let stops = |char: u16| (char & mask == value) == until;
    // Spelled out, because LLVM makes eight scalar comparisons of the portable forms.
    // SAFETY: a block is 16 bytes, and every x86-64 processor has SSE2.
    let passes = |block: &&[u16; 8]| unsafe {
        let bits = _mm_and_si128(_mm_loadu_si128(block.as_ptr().cast()), _mm_set1_epi16(mask as i16));
        _mm_movemask_epi8(_mm_cmpeq_epi16(bits, _mm_set1_epi16(value as i16))) == if until { 0 } else { 0xffff }
    };
    let passed = 8 * chars.as_chunks().0.iter().take_while(passes).count();
    if chars.len() - passed < 8 && chars.last_chunk().filter(passes).is_some() {
        return chars.len();
    }
    passed + chars[passed..].iter().take_while(|&&char| !stops(char)).count()
}

fn widen(bytes: &[u8], chars: &mut [u16]) {
    convert_all(bytes, chars, u16::from);
}

extern "C" fn inflate(from: Base, start: usize, to: Base, at: usize, count: u32) {
    widen(from.slice(start, count as usize), to.slice_mut(at, count as usize));
}

/// Gives how many chars come before one above the limit, which is one less than a power of two.
fn narrow(chars: &[u16], bytes: &mut [u8], limit: u16) -> usize {
    let fitting = run_length(chars, !limit, 0, false);
    convert_all(&chars[..fitting], &mut bytes[..fitting], |char| char as u8);
    fitting
}

extern "C" fn compress(from: Base, start: usize, to: Base, at: usize, count: u32, limit: u32) -> u32 {
    narrow(from.slice(start, count as usize), to.slice_mut(at, count as usize), limit as u16) as u32
}

extern "C" fn hash_bytes(array: Base, offset: usize, bytes: usize, initial: u32) -> u32 {
    let step = |hash: u32, &byte: &u8| hash.wrapping_mul(31).wrapping_add(byte.into());
    let (blocks, rest) = array.slice::<u8>(offset, bytes).as_chunks::<8>();
    // Blocks are independent of each other until the last multiplication, so they overlap in the processor.
    let hash = blocks.iter().fold(initial, |hash, block| {
        hash.wrapping_mul(const { 31u32.wrapping_pow(8) }).wrapping_add(block.iter().fold(0, step))
    });
    rest.iter().fold(hash, step)
}

extern "C" fn nano_time() -> i64 {
    dewar_runtime::time::nanos()
}

extern "C" fn time_millis() -> i64 {
    dewar_runtime::time::since_epoch().as_millis() as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fused_remainder_is_exact() {
        let plain =
            [0.0, 5e-324, 3e-310, 0.1, 0.3, 0.7, 1.0, 3.0, 1e15, 4.5e15, 1e16, f64::MAX, f64::INFINITY, f64::NAN];
        let multiples = (1..60).flat_map(|n| [0.1 * f64::from(n), 0.7 * 1.9f64.powi(n).trunc()]);
        let all = plain.into_iter().chain(multiples).flat_map(|x| [x, -x, x.next_up(), x.next_down()]);
        let all: Vec<_> = all.filter(|_| is_x86_feature_detected!("fma")).collect();
        for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            // SAFETY: the processor has the feature.
            let rest = f64::from_bits(unsafe { fused_remainder(a.to_bits(), b.to_bits()) });
            assert!(rest.to_bits() == (a % b).to_bits() || rest.is_nan() && (a % b).is_nan(), "{a} % {b}");
        }
    }
}
