//! Methods of the JDK that the compiler knows better than their bytecode, or that have none.
//!
//! An intrinsic covers the common case. It may decline a call outright, by returning `None` before it has added
//! anything with an effect; and through [`Parser::require`] it leaves odd arguments to the real method, which then throws
//! what it should.

mod arrays;
mod handles;
mod memory;
mod numbers;
mod objects;

use dewar_classfile::Method;
use smallvec::SmallVec;

use crate::ir::Value;
use crate::parse::{Call, Parser};

/// A call of an intrinsic.
pub struct Site<'c> {
    pub name: &'c [u8],
    pub descriptor: &'c [u8],
    pub call: Call<'c>,
    /// One for each parameter, the receiver first.
    pub args: SmallVec<[Value; 6]>,
}

impl<'c> Site<'c> {
    pub fn new(method: Method<'c>, call: Call<'c>) -> Self {
        let args = call.args.iter().copied().filter(|&arg| arg != Value::NONE).collect();
        Self { name: method.name(), descriptor: method.descriptor(), call, args }
    }

    /// None if this JDK's method has another number of parameters.
    fn all<const N: usize>(&self) -> Option<[Value; N]> {
        self.args[..].try_into().ok()
    }
}

pub type Intrinsic = fn(&mut Parser, Site) -> Option<Value>;

/// Each module lists its own intrinsics, by class and name.
pub fn find(method: Method) -> Option<Intrinsic> {
    let (class, name) = (method.class().name(), method.name());
    [objects::find, numbers::find, arrays::find, memory::find, handles::find].iter().find_map(|find| find(class, name))
}
