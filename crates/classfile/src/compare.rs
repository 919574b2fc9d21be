//! Whether methods of two class files are the same, though their constant pools may be ordered differently.

use crate::{ClassFile, Code, Constant, Instruction, MemberRef, Method, op};

/// Dynamic constants may be each other's arguments, in circles. Those that nest deeper than this count as different.
const DEEPEST: usize = 4;

#[derive(Clone, Copy)]
struct Pools<'a>(ClassFile<'a>, ClassFile<'a>);

impl Pools<'_> {
    fn same(self, left: u16, right: u16, depth: usize) -> bool {
        use Constant::*;
        let unplaced = |member| MemberRef { class_index: 0, ..member };
        match (self.0.constant(left), self.1.constant(right)) {
            (Float(a), Float(b)) => a.to_bits() == b.to_bits(),
            (Double(a), Double(b)) => a.to_bits() == b.to_bits(),
            (Field(a), Field(b)) | (Method(a), Method(b)) | (InterfaceMethod(a), InterfaceMethod(b)) => {
                unplaced(a) == unplaced(b)
            }
            (MethodHandle { kind, reference }, MethodHandle { kind: other_kind, reference: other }) => {
                kind == other_kind && self.same(reference, other, depth)
            }
            (Dynamic(a), Dynamic(b)) | (InvokeDynamic(a), InvokeDynamic(b)) => {
                (a.name, a.descriptor) == (b.name, b.descriptor) && self.same_bootstrap(a.bootstrap, b.bootstrap, depth)
            }
            (a, b) => a == b,
        }
    }

    fn same_bootstrap(self, left: u16, right: u16, depth: usize) -> bool {
        let Some((a, b)) = self.0.bootstrap_method(left).zip(self.1.bootstrap_method(right)) else { return false };
        depth < DEEPEST
            && a.arguments.len() == b.arguments.len()
            && [(a.handle, b.handle)]
                .into_iter()
                .chain(a.arguments.zip(b.arguments))
                .all(|(a, b)| self.same(a, b, depth + 1))
    }

    fn same_instruction(self, left: Instruction, right: Instruction) -> bool {
        let names_constant = matches!(
            left.opcode,
            op::LDC..=op::LDC2_W | op::GETSTATIC..=op::NEW | op::ANEWARRAY | op::CHECKCAST | op::INSTANCEOF | op::MULTIANEWARRAY
        );
        match names_constant && left.opcode == right.opcode {
            true => left.immediate() == right.immediate() && self.same(left.index(), right.index(), 0),
            false => left.bytes == right.bytes,
        }
    }

    fn same_code(self, left: Code, right: Code) -> bool {
        let sizes = |code: Code| (code.bytes().len(), code.handlers().len(), code.max_locals());
        sizes(left) == sizes(right)
            && left.instructions().zip(right.instructions()).all(|(a, b)| self.same_instruction(a, b))
            && left.handlers().zip(right.handlers()).all(|(a, b)| {
                (a.start, a.end, a.handler) == (b.start, b.end, b.handler) && self.same(a.catch_type, b.catch_type, 0)
            })
    }
}

impl Method<'_> {
    /// Whether both have the same instructions and handlers, or neither has code.
    pub fn runs_like(self, other: Method) -> bool {
        match (self.code(), other.code()) {
            (Some(left), Some(right)) => Pools(self.class(), other.class()).same_code(left, right),
            (left, right) => left.is_none() && right.is_none(),
        }
    }

    /// Whether stack traces and debuggers would show the same of both.
    pub fn looks_like(self, other: Method) -> bool {
        self.code().zip(other.code()).is_none_or(|(left, right)| {
            self.class().source_file() == other.class().source_file()
                && left.line_numbers().eq(right.line_numbers())
                && left.local_variables().eq(right.local_variables())
        })
    }
}
