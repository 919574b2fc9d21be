//! The instructions that use fields and call methods.

use dewar_classfile::{Instruction, MemberRef, descriptor, member_hash, op};

use crate::Environment;
use crate::frame::BAD_OPERAND;
use crate::types::Type;
use crate::verifier::{Checked, Mode, Verifier};

impl<'a, E: Environment> Verifier<'a, E> {
    pub fn access_field(&mut self, instruction: &Instruction) -> Checked {
        let field = self.class.member_ref(instruction.index());
        let (holder, value) = (self.names.of_constant(field.class_index), self.names.of_descriptor(field.descriptor));
        self.require(holder.dimensions() == 0, "Expecting reference to class, not to array")?;
        if matches!(instruction.opcode, op::PUTSTATIC | op::PUTFIELD) {
            self.pop(value)?;
        }
        if matches!(instruction.opcode, op::GETFIELD | op::PUTFIELD) {
            let mut receiver = self.pop_slot()?;
            // A constructor may set its class's own fields before it calls the superclass's constructor.
            if receiver == Type::UninitializedThis && instruction.opcode == op::PUTFIELD {
                let hash = member_hash(field.name, field.descriptor);
                if self.names.same(holder, self.this)
                    && self.class.find_field(field.name, field.descriptor, hash).is_some()
                {
                    receiver = self.this;
                }
            }
            self.expect(receiver, holder, BAD_OPERAND)?;
            self.check_protected(instruction.index(), holder, receiver)?;
        }
        if matches!(instruction.opcode, op::GETSTATIC | op::GETFIELD) { self.push(value) } else { Ok(()) }
    }

    pub fn invoke(&mut self, instruction: &Instruction) -> Checked {
        let index = instruction.index();
        let mut parameters = descriptor::parameters(self.class.descriptor_of(index));
        self.parameters.clear();
        self.parameters.extend(parameters.by_ref().map(|parameter| self.names.of_descriptor(parameter)));
        let result = self.names.of_descriptor(parameters.return_type());
        if matches!(instruction.opcode, op::INVOKESTATIC | op::INVOKEDYNAMIC) {
            self.pop_arguments()?;
        } else {
            let method = self.class.member_ref(index);
            let holder = self.names.of_constant(method.class_index);
            if instruction.opcode != op::INVOKESPECIAL {
                self.pop_arguments()?;
                let receiver = self.pop(holder)?;
                if instruction.opcode == op::INVOKEVIRTUAL {
                    self.check_protected(index, holder, receiver)?;
                }
            } else if method.name == b"<init>" {
                self.require(result == Type::Top, "Return type must be void in <init> method")?;
                self.pop_arguments()?;
                self.construct(index, &method, holder)?;
            } else {
                self.check_special(&method, holder)?;
                self.pop_arguments()?;
                self.pop(self.this)?;
            }
        }
        if result == Type::Top { Ok(()) } else { self.push(result) }
    }

    fn pop_arguments(&mut self) -> Checked {
        while let Some(parameter) = self.parameters.pop() {
            self.pop(parameter)?;
        }
        Ok(())
    }

    fn is_this_or_superclass(&self, name: &[u8]) -> bool {
        name == self.class.name() || Some(name) == self.class.super_name()
    }

    /// `invokespecial` reaches only this class, its superclasses and its direct superinterfaces (JVMS 4.9.2).
    fn check_special(&mut self, method: &MemberRef, holder: Type) -> Checked {
        const STRANGER: &str = "Bad invokespecial instruction: current class isn't assignable to reference class";
        if self.is_this_or_superclass(method.class) {
            return Ok(());
        }
        if self.mode == Mode::Inference {
            return self.require(self.names_superclass(holder), STRANGER);
        }
        if self.class.interfaces().any(|interface| interface == method.class) {
            return Ok(());
        }
        self.expect(self.this, holder, STRANGER)?;
        let indirect = "Bad invokespecial instruction: interface method reference is in an indirect superinterface";
        self.require(!method.is_interface, indirect)
    }

    fn construct(&mut self, index: u16, constructor: &MemberRef, holder: Type) -> Checked {
        let receiver = self.pop_reference()?;
        let initialized = match receiver {
            Type::UninitializedThis => {
                self.require(self.is_this_or_superclass(constructor.class), "Bad <init> method call")?;
                self.frame.this_uninitialized = false;
                self.this
            }
            Type::Uninitialized(bci) => {
                let made = Instruction::decode(self.code, bci.into()).map(|new| self.class.class_name(new.index()));
                self.require(made == Some(constructor.class), "Call to wrong <init> method")?;
                self.check_protected(index, holder, holder)?;
                holder
            }
            _ => return self.mismatch("Bad operand type when invoking <init>", receiver, "an uninitialized type"),
        };
        self.locals_changed |= self.frame.substitute(receiver, initialized);
        Ok(())
    }
}
