//! Class files (JVMS 4): parsing, format checks, descriptors, the opcode table and analyses of bytecode.
//!
//! [`parse`] turns a class's bytes into a flat index of offsets, and [`ClassFile`] is a view of the two. Neither holds
//! a pointer, so both can be mapped from disk. Names are never interned or copied: they are slices of the class's
//! bytes, in modified UTF-8. This crate knows nothing of the VM.
#![forbid(unsafe_code)]

pub mod access;
mod attribute;
mod bytes;
mod check;
mod class;
mod code;
mod compare;
mod constant;
pub mod descriptor;
mod error;
pub mod flow;
mod index;
mod instruction;
mod member;
pub mod mutf8;
pub mod op;
pub mod write;

pub use attribute::{
    Attribute, Attributes, BootstrapMethod, EnclosingMethod, Indices, InnerClass, MethodParameter, RecordComponent,
};
pub use check::{check, is_class_name};
pub use class::ClassFile;
pub use code::{Code, Handler, LineNumber, LocalVariable};
pub use constant::{Constant, DynamicRef, MemberRef, reference_kind, tag};
pub use descriptor::BasicType;
pub use error::{FormatError, FormatErrorKind};
pub use index::{ParseOptions, parse};
pub use instruction::{Instruction, Instructions, LocalAccess, Switch};
pub use member::{Field, Method, member_hash};
