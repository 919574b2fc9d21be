//! The static constraints on code (JVMS 4.9.1): all that can be checked without types.

use dewar_classfile::op::{self, Flow};
use dewar_classfile::{BasicType, Code, Instruction, descriptor, tag};

use crate::Environment;
use crate::types::Type;
use crate::verifier::{Checked, Mode, Verifier};

impl<'a, E: Environment> Verifier<'a, E> {
    /// Finds the instructions, and checks the tables that point at them.
    pub fn check_structure(&mut self, code: Code<'a>) -> Checked {
        self.starts.clear();
        self.starts.resize(self.code.len(), false);
        let mut instructions = code.instructions();
        instructions.by_ref().for_each(|instruction| self.starts[instruction.bci as usize] = true);
        if instructions.bci() as usize != self.code.len() {
            self.bci = instructions.bci();
            return self.fail("Bad instruction");
        }
        for row in code.handlers() {
            if !self.is_range(row.start.into(), row.end.into()) {
                return self.malformed("Illegal exception table range");
            }
            if !self.is_start(row.handler.into()) {
                return self.malformed("Illegal exception table handler");
            }
            self.bci = row.handler.into();
            self.expect(self.caught(row.catch_type), Type::THROWABLE, "Catch type is not a subclass of Throwable")?;
        }
        self.bci = 0;
        if self.mode == Mode::Checking {
            let mut ranges = code.local_variables().map(|it| (u32::from(it.start), u32::from(it.length)));
            if !ranges.all(|(start, length)| self.is_range(start, start + length)) {
                return self.malformed("Illegal local variable table range");
            }
        }
        Ok(())
    }

    #[inline]
    pub fn is_start(&self, bci: u32) -> bool {
        self.starts.get(bci as usize) == Some(&true)
    }

    fn is_range(&self, start: u32, end: u32) -> bool {
        self.is_start(start) && (self.is_start(end) || end as usize == self.code.len())
    }

    pub fn caught(&self, catch_type: u16) -> Type {
        if catch_type == 0 { Type::THROWABLE } else { self.names.of_constant(catch_type) }
    }

    #[inline]
    pub fn check_operands(&mut self, instruction: &Instruction) -> Checked {
        if let Some(local) = instruction.local() {
            let end = usize::from(local.slot) + usize::from(local.kind.slots());
            return self.require(end <= self.max_locals, "Illegal local variable number");
        }
        match instruction.opcode {
            op::LDC..=op::LDC2_W => self.check_constant(instruction),
            op::GETSTATIC..=op::PUTFIELD => self.check_tag(instruction, tag::FIELD),
            op::INVOKEVIRTUAL..=op::INVOKEDYNAMIC => self.check_call(instruction),
            op::NEW | op::ANEWARRAY | op::MULTIANEWARRAY => self.check_allocation(instruction),
            op::CHECKCAST | op::INSTANCEOF => self.check_tag(instruction, tag::CLASS),
            op::NEWARRAY => {
                let element = BasicType::from_array_code(instruction.immediate() as u8);
                self.require(element.is_some(), "Illegal primitive array type")
            }
            _ if matches!(instruction.flow(), Flow::Next | Flow::Return | Flow::Throw) => Ok(()),
            _ => self.check_jump(instruction),
        }
    }

    #[cold]
    fn wrong_constant(&mut self, instruction: &Instruction) -> Checked {
        self.fail(format_args!("Illegal type at constant pool entry {}", instruction.index()))
    }

    #[inline]
    fn check_tag(&mut self, instruction: &Instruction, wanted: u8) -> Checked {
        if self.class.tag(instruction.index()) == wanted { Ok(()) } else { self.wrong_constant(instruction) }
    }

    fn check_constant(&mut self, instruction: &Instruction) -> Checked {
        let loaded = self.constant_type(instruction.index());
        let fits = loaded != Type::Top && loaded.is_wide() == (instruction.opcode == op::LDC2_W);
        if fits { Ok(()) } else { self.wrong_constant(instruction) }
    }

    /// What `ldc` pushes; `Top` if the constant is not loadable.
    pub fn constant_type(&self, index: u16) -> Type {
        match self.class.tag(index) {
            tag::INTEGER => Type::Int,
            tag::FLOAT => Type::Float,
            tag::LONG => Type::Long,
            tag::DOUBLE => Type::Double,
            tag::STRING => Type::STRING,
            tag::CLASS if self.class.major_version() >= 49 => Type::CLASS,
            tag::METHOD_TYPE => Type::METHOD_TYPE,
            tag::METHOD_HANDLE => Type::METHOD_HANDLE,
            tag::DYNAMIC => self.names.of_descriptor(self.class.descriptor_of(index)),
            _ => Type::Top,
        }
    }

    fn check_call(&mut self, instruction: &Instruction) -> Checked {
        let index = instruction.index();
        match (instruction.opcode, self.class.tag(index)) {
            (op::INVOKEVIRTUAL..=op::INVOKESTATIC, tag::METHOD) => {}
            (op::INVOKESPECIAL | op::INVOKESTATIC, tag::INTERFACE_METHOD) if self.class.major_version() >= 52 => {}
            (op::INVOKEINTERFACE, tag::INTERFACE_METHOD) => {
                let slots = descriptor::parameter_slots(self.class.descriptor_of(index));
                let agrees = instruction.immediate() as u32 == slots + 1;
                self.require(agrees, "Inconsistent args count operand in invokeinterface")?;
                self.require(instruction.bytes[4] == 0, "Fourth operand byte of invokeinterface must be zero")?;
            }
            (op::INVOKEDYNAMIC, tag::INVOKE_DYNAMIC) => {
                let zero = instruction.bytes[3..] == [0, 0];
                self.require(zero, "Third and fourth operand bytes of invokedynamic must be zero")?;
            }
            _ => return self.wrong_constant(instruction),
        }
        let name = self.class.name_of(index);
        let allowed = !name.starts_with(b"<") || instruction.opcode == op::INVOKESPECIAL && name == b"<init>";
        self.require(allowed, "Illegal call to internal method")
    }

    fn check_allocation(&mut self, instruction: &Instruction) -> Checked {
        self.check_tag(instruction, tag::CLASS)?;
        let dimensions = self.names.of_constant(instruction.index()).dimensions();
        match instruction.opcode {
            op::NEW => self.require(dimensions == 0, "Illegal use of new on an array class"),
            op::ANEWARRAY => self.require(dimensions < u8::MAX, "Array with too many dimensions"),
            _ => self.require(
                (1..=dimensions.into()).contains(&instruction.immediate()),
                "Illegal dimension in multianewarray instruction",
            ),
        }
    }

    fn check_jump(&mut self, instruction: &Instruction) -> Checked {
        if let Some(switch) = instruction.switch() {
            let sorted = switch.cases().is_sorted_by(|(a, _), (b, _)| a < b);
            self.require(sorted, "Bad lookupswitch instruction: its keys are not in ascending order")?;
            let padding = &instruction.bytes[1..4 - instruction.bci as usize % 4];
            let allowed = self.class.major_version() >= 51 || padding.iter().all(|&byte| byte == 0);
            self.require(allowed, "Nonzero padding byte in lookupswitch or tableswitch")?;
        }
        self.require(instruction.targets().all(|target| self.is_start(target)), "Illegal target of jump or branch")
    }
}
