//! The translation of each instruction.

use dewar_classfile::op::{self, Effect};
use dewar_classfile::{BasicType, Constant, Instruction, descriptor};
use dewar_layout::code_info::Reason;
use dewar_layout::linkage::{Helper, Leaf};

use super::Parser;
use crate::Bailout;
use crate::build::Condition;
use crate::ir::{Binary, Kind, Op, Test, Type, Unary, Value};

/// In the order of the array loads and stores.
const ELEMENTS: [Kind; 8] = [Kind::I32, Kind::I64, Kind::F32, Kind::F64, Kind::Ref, Kind::I8, Kind::U16, Kind::I16];

/// The condition of the branches in their order: `eq`, `ne`, `lt`, `ge`, `gt`, `le`.
fn relation(number: u8, a: Value, b: Value) -> Condition {
    let even = [Test::Eq.of(a, b), Test::Lt.of(a, b), Test::Lt.of(b, a)][usize::from(number / 2)];
    if number % 2 == 1 { !even } else { even }
}

impl Parser<'_, '_, '_> {
    pub(super) fn instruction(&mut self, it: &Instruction) {
        let ty = match it.info().effect {
            Effect::Shuffle { pops, pushes } => return self.shuffle(pops.into(), pushes),
            Effect::Fixed { push, .. } => Type::of(push),
            Effect::Varies => Type::Void,
        };
        let opcode = it.opcode;
        let result = match opcode {
            op::NOP => return,
            op::ACONST_NULL => self.b.null(),
            op::ICONST_M1..=op::ICONST_5 | op::BIPUSH | op::SIPUSH => self.b.int(it.immediate()),
            op::LCONST_0 | op::LCONST_1 => self.b.long((opcode - op::LCONST_0).into()),
            op::FCONST_0..=op::FCONST_2 => self.b.constant(ty, f32::from(opcode - op::FCONST_0).to_bits().into()),
            op::DCONST_0 | op::DCONST_1 => self.b.constant(ty, f64::from(opcode - op::DCONST_0).to_bits() as i64),
            op::LDC..=op::LDC2_W => self.load_constant(it.index()),
            op::ILOAD..=op::ALOAD_3 | op::ISTORE..=op::ASTORE_3 | op::IINC => return self.local(it),
            op::IALOAD..=op::SALOAD => self.load_element(ELEMENTS[usize::from(opcode - op::IALOAD)]),
            op::IASTORE..=op::SASTORE => return self.store_element(ELEMENTS[usize::from(opcode - op::IASTORE)]),
            op::IADD..=op::DREM => {
                use Binary::{Add, Div, Mul, Rem, Sub};
                self.arithmetic([Add, Sub, Mul, Div, Rem][usize::from(opcode - op::IADD) / 4], ty)
            }
            op::ISHL..=op::LXOR => {
                use Binary::{And, Or, Shl, Shr, Ushr, Xor};
                self.arithmetic([Shl, Shr, Ushr, And, Or, Xor][usize::from(opcode - op::ISHL) / 2], ty)
            }
            op::INEG..=op::DNEG | op::I2L..=op::D2F => {
                let value = self.pop();
                self.b.unary(if opcode <= op::DNEG { Unary::Neg } else { Unary::Convert }, ty, value)
            }
            op::I2B..=op::I2S => {
                let value = self.pop();
                self.b.truncated([Kind::I8, Kind::U16, Kind::I16][usize::from(opcode - op::I2B)], value)
            }
            op::LCMP..=op::DCMPG => {
                // If the branch becomes a guard, its state then has the operands, and the result need never exist.
                if self.is_optimising() {
                    self.checkpoint();
                }
                let [a, b] = self.pop_all();
                self.b.compare(a, b, if matches!(opcode, op::FCMPL | op::DCMPL) { -1 } else { 1 })
            }
            op::IFEQ..=op::IFLE | op::IFNULL | op::IFNONNULL => {
                let value = self.pop();
                let zero = self.b.constant(self.b.ty(value), 0);
                let number = opcode - if opcode >= op::IFNULL { op::IFNULL } else { op::IFEQ };
                return self.branch(it, relation(number, value, zero));
            }
            op::IF_ICMPEQ..=op::IF_ACMPNE => {
                let [a, b] = self.pop_all();
                return self.branch(it, relation((opcode - op::IF_ICMPEQ) % 6, a, b));
            }
            op::GOTO | op::GOTO_W => return self.go_to(it.target()),
            op::TABLESWITCH | op::LOOKUPSWITCH => {
                return it.switch().into_iter().for_each(|cases| self.switch(it, cases));
            }
            op::IRETURN..=op::RETURN => {
                let value = if opcode == op::RETURN { Value::NONE } else { self.pop() };
                return self.leave(value);
            }
            op::GETSTATIC..=op::PUTFIELD => self.field(it),
            op::INVOKEVIRTUAL..=op::INVOKEDYNAMIC => self.call_instruction(it),
            op::NEW | op::ANEWARRAY | op::MULTIANEWARRAY | op::CHECKCAST | op::INSTANCEOF => {
                match self.b.facts.class_at(self.frame.info.pool, it.index()) {
                    Some(class) => self.with_class(it, class),
                    None => self.with_unresolved_class(opcode),
                }
            }
            op::NEWARRAY => self.new_primitive_array(BasicType::from_array_code(it.immediate() as u8)),
            op::ARRAYLENGTH | op::ATHROW | op::MONITORENTER | op::MONITOREXIT => {
                let object = self.pop();
                self.check_null(object);
                match opcode {
                    op::ATHROW if self.request.is_debuggable => {
                        self.call_helper(Helper::Throw, Type::Void, &[object]);
                        return self.trap(Reason::Unreached);
                    }
                    op::ATHROW => return self.throw(object),
                    op::MONITORENTER => return self.lock(object, it.next()),
                    op::MONITOREXIT => return self.unlock(object),
                    _ => self.b.length_of(object),
                }
            }
            _ => return self.fail(Bailout::Malformed),
        };
        if self.b.is_alive() {
            self.push(result);
        }
    }

    fn shuffle(&mut self, pops: usize, pushes: &[u8]) {
        let mut popped = [Value::NONE; 4];
        self.frame.top -= pops;
        popped[..pops].copy_from_slice(&self.frame.slots[self.frame.top..][..pops]);
        pushes.iter().for_each(|&number| self.push_slot(popped[usize::from(number)]));
    }

    fn local(&mut self, it: &Instruction) {
        let Some(local) = it.local() else { return };
        let first = usize::from(local.slot);
        let slot = first + usize::from(local.kind.slots()) - 1;
        let value = if local.reads { self.frame.slots[slot] } else { self.pop() };
        if self.b.ty(value) != Type::of(local.kind) {
            self.fail(Bailout::Malformed);
        } else if !local.writes {
            self.push(value);
        } else {
            self.frame.slots[first] = Value::NONE;
            self.frame.slots[slot] =
                if local.reads { self.b.binary_by(Binary::Add, value, it.immediate().into()) } else { value };
        }
    }

    fn load_constant(&mut self, index: u16) -> Value {
        let ty = match self.frame.body.class().constant(index) {
            Constant::Integer(value) => return self.b.int(value),
            Constant::Long(value) => return self.b.long(value),
            Constant::Float(value) => return self.b.constant(Type::Float, value.to_bits().into()),
            Constant::Double(value) => return self.b.constant(Type::Double, value.to_bits() as i64),
            Constant::Dynamic(dynamic) => Type::of(descriptor::BasicType::of(dynamic.descriptor)),
            _ => Type::Ref,
        };
        match self.b.facts.constant_at(self.frame.info.pool, index) {
            Some(constant) => self.b.known(ty, constant),
            None => self.unresolved(),
        }
    }

    pub(super) fn unresolved(&mut self) -> Value {
        self.trap(Reason::Unresolved);
        Value::NONE
    }

    fn arithmetic(&mut self, op: Binary, ty: Type) -> Value {
        let [a, b] = self.pop_all();
        match op {
            Binary::Rem if ty.is_float() => {
                let (leaf, bits) = match ty {
                    Type::Float => (Leaf::FloatRemainder, Type::Int),
                    _ => (Leaf::DoubleRemainder, Type::Long),
                };
                let args = [a, b].map(|value| self.b.unary(Unary::Bits, bits, value));
                let result = self.b.append(Op::CallLeaf(leaf), bits, &args, None);
                return self.b.unary(Unary::Bits, ty, result);
            }
            Binary::Div | Binary::Rem if !ty.is_float() => {
                let is_zero = self.b.is_zero(b);
                self.check(!is_zero, Reason::DivideByZero, Helper::ThrowDivideByZero, &[]);
            }
            _ => {}
        }
        self.b.binary(op, a, b)
    }
}
