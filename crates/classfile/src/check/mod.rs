//! The format checks (JVMS 4.8) on a class that has been indexed. The instructions are left to the verifier.
//!
//! Where HotSpot accepts more than the specification does, so does this: such class files exist.

mod attributes;
mod constants;
mod declarations;
mod names;

pub use names::is_class_name;

use std::fmt::Arguments;

use crate::{ClassFile, FormatError, mutf8};

/// The error is boxed so that results fit in a register.
type Checked<T = ()> = Result<T, Box<FormatError>>;

struct Checker<'a> {
    class: ClassFile<'a>,
    major: u16,
    /// For each `Utf8` constant, a bit for each [`names::Syntax`] that it has been found to have.
    known: Vec<u8>,
    /// A buffer for the keys of one method's local variables.
    variables: Vec<u64>,
}

/// The checks that [`crate::parse`] leaves out for a trusted class.
pub fn check(class: ClassFile) -> Result<(), FormatError> {
    let known = vec![0; class.constant_count().into()];
    let mut checker = Checker { class, major: class.major_version(), known, variables: Vec::new() };
    checker.constants().and_then(|()| checker.declarations()).map_err(|error| *error)
}

impl Checker<'_> {
    #[cold]
    fn fail<T>(&self, problem: Arguments) -> Checked<T> {
        let name = mutf8::to_str(self.class.name());
        Err(Box::new(FormatError::malformed(format_args!("{problem} in class file {name}"))))
    }

    #[inline]
    fn require(&self, holds: bool, problem: &str) -> Checked {
        if holds { Ok(()) } else { self.fail(format_args!("{problem}")) }
    }

    #[cold]
    fn bad_index<T>(&self, index: u16, purpose: &str) -> Checked<T> {
        self.fail(format_args!("Invalid constant pool index {index} for {purpose}"))
    }

    #[inline]
    fn expect(&self, index: u16, tag: u8, purpose: &str) -> Checked {
        if self.class.tag(index) == tag { Ok(()) } else { self.bad_index(index, purpose) }
    }

    /// As [`Self::expect`], where 0 stands for none.
    #[inline]
    fn expect_optional(&self, index: u16, tag: u8, purpose: &str) -> Checked {
        if index == 0 { Ok(()) } else { self.expect(index, tag, purpose) }
    }
}

/// Sorts `items`, and returns one that occurs twice.
fn duplicate<T: Ord + Copy>(items: &mut [T]) -> Option<T> {
    items.sort_unstable();
    items.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}
