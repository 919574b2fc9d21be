//! Methods of the JDK that the compiler knows better than their bytecode, or that have none.
//!
//! An intrinsic covers the common case. It may decline a call outright, by returning `None` before it has added
//! anything with an effect; and through [`Parser::require`] it leaves odd arguments to the real method, which then throws
//! what it should.

mod arrays;
mod foreign;
mod handles;
mod kernels;
mod memory;
mod numbers;
mod objects;
mod text;
mod threads;
mod vectors;

use dewar_classfile::Method;
use smallvec::SmallVec;

use crate::ir::Value;
use crate::parse::{Call, Parser};
use crate::vm::MethodId;

/// A call of an intrinsic.
pub struct Site<'c> {
    pub method: MethodId,
    pub class: &'c [u8],
    pub name: &'c [u8],
    pub descriptor: &'c [u8],
    pub call: Call<'c>,
    /// One for each parameter, the receiver first.
    pub args: SmallVec<[Value; 6]>,
}

impl<'c> Site<'c> {
    pub fn new(method: MethodId, body: Method<'c>, call: Call<'c>) -> Self {
        let args = call.args.iter().copied().filter(|&arg| arg != Value::NONE).collect();
        Self { method, class: body.class().name(), name: body.name(), descriptor: body.descriptor(), call, args }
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
    text::find(class, name, method.descriptor()).or_else(|| {
        [
            objects::find,
            numbers::find,
            arrays::find,
            memory::find,
            handles::find,
            kernels::find,
            threads::find,
            foreign::find,
            vectors::find,
        ]
        .iter()
        .find_map(|find| find(class, name))
    })
}
