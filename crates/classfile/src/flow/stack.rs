//! What an instruction does to the operand stack, once its operands are known.

use crate::op::{self, Effect};
use crate::{BasicType, ClassFile, Instruction, descriptor, tag};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackEffect {
    /// Pops slots, then pushes a value of a computational type, or `Void`. A `jsr` pushes a `Reference`.
    Replace { pops: u16, push: BasicType },
    /// See [`Effect::Shuffle`].
    Shuffle { pops: u8, pushes: &'static [u8] },
}

impl StackEffect {
    /// How many slots the instruction takes off the stack.
    pub fn pops(self) -> usize {
        match self {
            Self::Replace { pops, .. } => pops.into(),
            Self::Shuffle { pops, .. } => pops.into(),
        }
    }

    /// Applies the effect to a model of the stack. `value` stands for what is pushed, and `filler` for the first slot
    /// of a `long` or `double`.
    #[inline]
    pub(super) fn apply<T: Copy>(self, stack: &mut Vec<T>, filler: T, value: impl FnOnce(BasicType) -> T) {
        let base = stack.len().saturating_sub(self.pops());
        match self {
            Self::Replace { push, .. } => {
                stack.truncate(base);
                stack.extend((push.slots() == 2).then_some(filler));
                stack.extend((push != BasicType::Void).then(|| value(push)));
            }
            Self::Shuffle { pushes, .. } => {
                let popped: [T; 4] = std::array::from_fn(|i| stack.get(base + i).copied().unwrap_or(filler));
                stack.truncate(base);
                stack.extend(pushes.iter().map(|&i| popped[usize::from(i)]));
            }
        }
    }
}

pub fn stack_effect(class: ClassFile, instruction: &Instruction) -> StackEffect {
    let (pops, push) = match instruction.info().effect {
        Effect::Shuffle { pops, pushes } => return StackEffect::Shuffle { pops, pushes },
        Effect::Fixed { pops, push } => (pops.iter().map(|&letter| BasicType::from_letter(letter).slots()).sum(), push),
        Effect::Varies => by_operands(class, instruction),
    };
    StackEffect::Replace { pops, push: push.computational() }
}

fn by_operands(class: ClassFile, instruction: &Instruction) -> (u16, BasicType) {
    let index = instruction.index();
    let field = || BasicType::of(class.descriptor_of(index));
    match instruction.opcode {
        op::LDC..=op::LDC2_W => match class.tag(index) {
            tag::INTEGER => (0, BasicType::Int),
            tag::FLOAT => (0, BasicType::Float),
            tag::LONG => (0, BasicType::Long),
            tag::DOUBLE => (0, BasicType::Double),
            tag::DYNAMIC => (0, field()),
            _ => (0, BasicType::Reference),
        },
        op::GETSTATIC => (0, field()),
        op::PUTSTATIC => (field().slots(), BasicType::Void),
        op::GETFIELD => (1, field()),
        op::PUTFIELD => (1 + field().slots(), BasicType::Void),
        op::INVOKEVIRTUAL..=op::INVOKEDYNAMIC => {
            let method = class.descriptor_of(index);
            let receiver = !matches!(instruction.opcode, op::INVOKESTATIC | op::INVOKEDYNAMIC);
            ((descriptor::parameter_slots(method) + u32::from(receiver)) as u16, descriptor::return_type(method))
        }
        op::MULTIANEWARRAY => (instruction.immediate() as u16, BasicType::Reference),
        _ => (0, BasicType::Reference),
    }
}
