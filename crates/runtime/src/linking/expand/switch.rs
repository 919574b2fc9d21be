//! `SwitchBootstraps`: the number of the first label, from a given one on, that a value matches; -1 for null.

use dewar_classfile::write::Forward;
use dewar_classfile::{BasicType, Constant, access, op, tag};

use super::draft::Draft;
use super::{CallSite, Expansion, Stop, require};
use crate::linking::resolve;
use crate::{Class, Cx, Method, class};

const MAX_LABELS: usize = 1000;

impl Draft {
    /// Branches unless the value is an instance of `class`.
    fn unless_instance(&mut self, class: &'static Class) -> Forward {
        self.code.op(op::ALOAD_0);
        self.with_class(op::INSTANCEOF, class);
        self.code.branch(op::IFEQ)
    }

    /// Branches unless the value, or with `by_name` the name of that enum constant, is this string.
    fn unless_text(&mut self, cx: &mut Cx, text: &[u8], by_name: bool) -> Expansion<Forward> {
        self.string(text);
        self.code.op(op::ALOAD_0);
        if by_name {
            self.member(op::INVOKEVIRTUAL, class!(cx, "java/lang/Enum")?, "name", "()Ljava/lang/String;");
        }
        self.member(op::INVOKEVIRTUAL, class!("java/lang/String"), "equals", "(Ljava/lang/Object;)Z");
        Ok(self.code.branch(op::IFEQ))
    }

    /// Branches unless the value is a number or a character that is equal to `wanted`.
    fn unless_int(&mut self, cx: &mut Cx, wanted: i32) -> Expansion<[Forward; 2]> {
        let (number, character) = (class!(cx, "java/lang/Number")?, class!(cx, "java/lang/Character")?);
        let unbox = |draft: &mut Self, class, name, signature| {
            let other = draft.unless_instance(class);
            draft.code.op(op::ALOAD_0);
            draft.with_class(op::CHECKCAST, class);
            draft.member(op::INVOKEVIRTUAL, class, name, signature);
            other
        };
        let no_number = unbox(self, number, "intValue", "()I");
        let compare = self.code.branch(op::GOTO);
        self.code.land(no_number);
        let neither = unbox(self, character, "charValue", "()C");
        self.code.land(compare);
        let constant = self.writer.constant(tag::INTEGER, &wanted.to_be_bytes());
        self.code.op_with(op::LDC_W, constant);
        Ok([neither, self.code.branch(op::IF_ICMPNE)])
    }

    fn return_int(&mut self, value: i16) {
        self.code.int(value);
        self.code.op(op::IRETURN);
    }
}

pub(super) fn expand(cx: &mut Cx, site: CallSite, is_enum: bool) -> Expansion<&'static Method> {
    let (CallSite { user, signature, arguments: labels, .. }, int) = (site, Class::primitive(BasicType::Int));
    let &[selector, restart] = &signature.parameters[..] else { return Err(Stop::Declined) };
    require(!selector.is_primitive() && restart == int && signature.result == int && labels.len() <= MAX_LABELS)?;
    let extends_enum = selector.superclass() == Some(class!(cx, "java/lang/Enum")?);
    require(!is_enum || extends_enum && selector.flags() & access::ENUM != 0)?;

    let (mut draft, count) = (Draft::new(user, "$$TypeSwitch"), labels.len() as i16);
    draft.code.op(op::ILOAD_1);
    draft.code.int(count + 1);
    draft.member(op::INVOKESTATIC, class!(cx, "java/util/Objects")?, "checkIndex", "(II)I");
    draft.code.code.extend([op::POP, op::ALOAD_0]);
    let not_null = draft.code.branch(op::IFNONNULL);
    draft.return_int(-1);
    draft.code.land(not_null);
    for (number, label) in (0..).zip(labels) {
        // Most labels fail, so the restart index is looked at only after one has matched.
        let mut misses = match user.file().constant(label) {
            Constant::Class(_) => {
                let class = resolve::class(cx, user, label)?;
                require(!is_enum || class == selector)?;
                vec![draft.unless_instance(class)]
            }
            Constant::String(text) => vec![draft.unless_text(cx, text, is_enum)?],
            Constant::Integer(wanted) if !is_enum => draft.unless_int(cx, wanted)?.into(),
            _ => return Err(Stop::Declined),
        };
        draft.code.op(op::ILOAD_1);
        draft.code.int(number);
        misses.push(draft.code.branch(op::IF_ICMPGT));
        draft.return_int(number);
        misses.into_iter().for_each(|miss| draft.code.land(miss));
    }
    draft.return_int(count);
    draft.adapter(&signature, [2, 0])?;
    draft.define(cx, "")
}
