//! The conversions between a functional interface's types and those of the method that implements it, as
//! `LambdaMetafactory` specifies them.

use dewar_classfile::{BasicType, op};

use super::draft::Draft;
use super::{Expansion, require};
use crate::boxes::{box_class, box_kind};
use crate::{Class, Cx, Throws, class};

/// Whether a primitive is the same as another, or widens to it (JLS 5.1.2).
fn widens(from: BasicType, to: BasicType) -> bool {
    use BasicType::{Byte, Char, Double, Float, Int, Long, Short};
    let rank = |kind| [Byte, Short, Int, Long, Float, Double].iter().position(|&other| other == kind);
    from == to || rank(if from == Char { Short } else { from }).zip(rank(to)).is_some_and(|(from, to)| from < to)
}

/// Whether a value of `from` may be passed as a `to`. Unless `strict`, a reference may need a cast.
pub(super) fn is_adaptable(cx: &mut Cx, from: &'static Class, to: &'static Class, strict: bool) -> Throws<bool> {
    Ok(match (from.kind(), to.kind()) {
        _ if from == to => true,
        (BasicType::Void, _) | (_, BasicType::Void) => false,
        (BasicType::Reference, BasicType::Reference) => !strict || from.is_subtype_of(to),
        (BasicType::Reference, primitive) => box_kind(from).map_or(!strict, |held| widens(held, primitive)),
        (primitive, BasicType::Reference) => box_class(cx, primitive)?.is_subtype_of(to),
        (from, to) => widens(from, to),
    })
}

impl Draft {
    /// Boxes the value on the stack, if it is a primitive.
    pub fn box_value(&mut self, cx: &mut Cx, kind: BasicType) -> Throws<()> {
        if kind != BasicType::Reference {
            let class = box_class(cx, kind)?;
            self.member(
                op::INVOKESTATIC,
                class,
                "valueOf",
                [&[b'(', kind.letter(), b')'][..], &class.descriptor()].concat(),
            );
        }
        Ok(())
    }

    fn unbox_value(&mut self, class: &'static Class, kind: BasicType) {
        self.member(op::INVOKEVIRTUAL, class, format!("{}Value", kind.name()), [b'(', b')', kind.letter()]);
    }

    fn widen(&mut self, from: BasicType, to: BasicType) {
        use BasicType::{Double, Float, Int, Long};
        self.code.code.extend(match (from.computational(), to) {
            (Int, Long) => Some(op::I2L),
            (Int, Float) => Some(op::I2F),
            (Int, Double) => Some(op::I2D),
            (Long, Float) => Some(op::L2F),
            (Long, Double) => Some(op::L2D),
            (Float, Double) => Some(op::F2D),
            _ => None,
        });
    }

    /// Converts the value on the stack. A result that is not wanted stays there.
    pub fn convert(&mut self, cx: &mut Cx, from: &'static Class, to: &'static Class) -> Expansion<()> {
        if from == to || to.kind() == BasicType::Void {
            return Ok(());
        }
        require(is_adaptable(cx, from, to, false)?)?;
        match (from.kind(), to.kind(), box_kind(from)) {
            (BasicType::Reference, BasicType::Reference, _) if to == class!("java/lang/Object") => {}
            (BasicType::Reference, BasicType::Reference, _) => self.with_class(op::CHECKCAST, to),
            (BasicType::Reference, wanted, Some(held)) => {
                self.unbox_value(from, held);
                self.widen(held, wanted);
            }
            (BasicType::Reference, wanted, None) => {
                let is_number = !matches!(wanted, BasicType::Boolean | BasicType::Char);
                let class = if is_number { class!(cx, "java/lang/Number") } else { box_class(cx, wanted) }?;
                self.with_class(op::CHECKCAST, class);
                self.unbox_value(class, wanted);
            }
            (held, BasicType::Reference, _) => self.box_value(cx, held)?,
            (held, wanted, _) => self.widen(held, wanted),
        }
        Ok(())
    }
}
