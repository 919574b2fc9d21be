//! Calls of C functions through `java.lang.foreign`.
//!
//! Most functions take all their arguments in registers, in order. Such a call needs no description but its Java descriptor
//! and a few bits, its *shape*, which the JDK then keeps in place of the address of a stub. Compiled code makes it through
//! [`crate::linkage::Stub::Downcall`].

/// Set in every shape, so that none is zero.
pub const PLAIN: u64 = 1;
/// The function is short and calls no Java code, so the thread may stay running.
pub const CRITICAL: u64 = 2;
/// The second argument is an address at which to store `errno`.
pub const CAPTURES_ERRNO: u64 = 4;
/// The last argument is the count of vector registers, for a variadic function.
pub const COUNTS_VECTORS: u64 = 8;
/// For the stub alone: the result is a `float` or `double`.
pub const FLOATING_RESULT: u64 = 16;
/// Every shape is below this, and every address above.
pub const SHAPE_LIMIT: u64 = 16;

/// Hardware numbers of C's argument registers: `rdi`, `rsi`, `rdx`, `rcx`, `r8`, `r9`.
pub const GENERAL_ARGUMENTS: [u8; 6] = [7, 6, 2, 1, 8, 9];
pub const VECTOR_ARGUMENTS: usize = 8;

/// Where an argument or result of a C function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// By hardware number.
    General(u8),
    Vector(u8),
    /// In words from the first.
    Stack(u16),
    /// The address of the function.
    Target,
    /// The address of the memory for a result that takes two registers.
    ResultBuffer,
    Errno,
}

/// The places of a call's arguments, given whether each is a floating-point number. It ends early if registers run out.
pub fn places(shape: u64, are_floating: impl ExactSizeIterator<Item = bool>) -> impl Iterator<Item = Place> {
    let (last, mut general, mut vector) = (are_floating.len() - 1, GENERAL_ARGUMENTS.iter(), 0..VECTOR_ARGUMENTS as u8);
    are_floating.enumerate().map_while(move |(index, is_floating)| match index {
        0 => Some(Place::Target),
        1 if shape & CAPTURES_ERRNO != 0 => Some(Place::Errno),
        _ if index == last && shape & COUNTS_VECTORS != 0 => Some(Place::General(0)),
        _ if is_floating => vector.next().map(Place::Vector),
        _ => general.next().copied().map(Place::General),
    })
}

/// The argument slots of the stub, beyond those whose registers are C's own.
pub mod slot {
    pub const TARGET: usize = 6;
    pub const SHAPE: usize = 7;
    pub const ERRNO: usize = 8;
    pub const FIRST_VECTOR: usize = 9;
}
