//! What each instruction needs of the frame, and leaves in it (JVMS 4.10.1.9). Its operands have been checked, and where
//! control goes next is the caller's business.

use dewar_classfile::op::{self, Effect};
use dewar_classfile::{BasicType, Instruction};

use crate::Environment;
use crate::types::Type;
use crate::verifier::{Checked, Mode, Verifier};

impl<E: Environment> Verifier<'_, E> {
    #[inline]
    pub fn execute(&mut self, instruction: &Instruction) -> Checked {
        if let Some(local) = instruction.local().filter(|_| instruction.opcode != op::RET) {
            if !local.reads {
                return self.store(local);
            }
            let value = self.read(local)?;
            return if local.writes { Ok(()) } else { self.push(value) };
        }
        match instruction.opcode {
            op::ACONST_NULL => self.push(Type::Null),
            op::LDC..=op::LDC2_W => self.push(self.constant_type(instruction.index())),
            op::IALOAD..=op::SALOAD => {
                self.pop(Type::Int)?;
                let element = self.pop_array(element_type(instruction.opcode - op::IALOAD))?;
                self.push(element)
            }
            op::IASTORE..=op::SASTORE => {
                let element = element_type(instruction.opcode - op::IASTORE);
                self.pop(if element == BasicType::Reference { Type::OBJECT } else { Type::primitive(element) })?;
                self.pop(Type::Int)?;
                self.pop_array(element).map(drop)
            }
            op::IRETURN..=op::RETURN => self.leave(instruction.opcode),
            op::GETSTATIC..=op::PUTFIELD => self.access_field(instruction),
            op::INVOKEVIRTUAL..=op::INVOKEDYNAMIC => self.invoke(instruction),
            op::NEW => {
                // An object from an earlier pass through this instruction must not be taken for the new one.
                let made = Type::Uninitialized(instruction.bci as u16);
                self.require(!self.frame.stack.contains(&made), "Uninitialized object exists on backward branch")?;
                self.locals_changed |= self.frame.substitute(made, Type::Top);
                self.push(made)
            }
            op::NEWARRAY | op::ANEWARRAY | op::MULTIANEWARRAY => self.allocate_array(instruction),
            op::ARRAYLENGTH => {
                self.pop_if("array type", |array| array == Type::Null || array.dimensions() > 0)?;
                self.push(Type::Int)
            }
            op::ATHROW => self.pop(Type::THROWABLE).map(drop),
            op::CHECKCAST | op::INSTANCEOF => {
                self.pop_if("'java/lang/Object'", Type::is_initialized)?;
                let is_cast = instruction.opcode == op::CHECKCAST;
                self.push(if is_cast { self.names.of_constant(instruction.index()) } else { Type::Int })
            }
            op::JSR | op::JSR_W | op::RET if self.mode == Mode::Checking => self.fail("Bad instruction"),
            _ => self.apply_effect(instruction),
        }
    }

    /// The instructions that the opcode table describes in full, and `jsr`.
    #[inline]
    fn apply_effect(&mut self, instruction: &Instruction) -> Checked {
        match instruction.info().effect {
            Effect::Fixed { pops, push } => {
                for &letter in pops.iter().rev() {
                    match BasicType::from_letter(letter) {
                        BasicType::Reference => self.pop_reference()?,
                        primitive => self.pop(Type::primitive(primitive))?,
                    };
                }
                if push == BasicType::Void { Ok(()) } else { self.push(Type::primitive(push)) }
            }
            Effect::Shuffle { pops, pushes } => self.shuffle(pops.into(), pushes),
            Effect::Varies => self.push(Type::ReturnAddress(instruction.next() as u16)),
        }
    }

    /// Pops an array of `wanted`, and returns the type of its elements.
    fn pop_array(&mut self, wanted: BasicType) -> Checked<Type> {
        let array = self.pop_if("the instruction's array type", |array| match array {
            Type::Null => true,
            Type::Primitives { dimensions: 1, element: BasicType::Boolean } => wanted == BasicType::Byte,
            Type::Primitives { dimensions: 1, element } => wanted == element,
            _ => wanted == BasicType::Reference && array.dimensions() > 0,
        })?;
        Ok(match wanted {
            BasicType::Reference => array.with_dimensions(array.dimensions().saturating_sub(1)),
            primitive => Type::primitive(primitive),
        })
    }

    fn allocate_array(&mut self, instruction: &Instruction) -> Checked {
        let named = || self.names.of_constant(instruction.index());
        let (array, counts) = match (instruction.opcode, BasicType::from_array_code(instruction.immediate() as u8)) {
            (op::NEWARRAY, Some(element)) => (Type::Primitives { dimensions: 1, element }, 1),
            (op::ANEWARRAY, _) => (named().with_dimensions(named().dimensions() + 1), 1),
            _ => (named(), instruction.immediate()),
        };
        (0..counts).try_for_each(|_| self.pop(Type::Int).map(drop))?;
        self.push(array)
    }

    fn leave(&mut self, opcode: u8) -> Checked {
        self.require(!self.frame.this_uninitialized, "Constructor must call super() or this() before return")?;
        let found = match opcode {
            op::RETURN => return self.require(self.returns == Type::Top, "Method expects a return value"),
            op::ARETURN => self.pop_reference()?,
            _ => self.pop(Type::primitive(element_type(opcode - op::IRETURN)))?,
        };
        self.require(self.returns != Type::Top, "Method does not expect a return value")?;
        self.expect(found, self.returns, "Bad return type")
    }
}

/// The type that the `number`th opcode of a family of loads, stores or returns is for.
fn element_type(number: u8) -> BasicType {
    BasicType::from_letter(b"IJFDLBCS"[usize::from(number)])
}
