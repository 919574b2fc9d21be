//! `ObjectMethods`: a record's `equals`, `hashCode` and `toString`.

use dewar_classfile::{BasicType, op, reference_kind};

use super::concat::{self, Recipe};
use super::draft::Draft;
use super::{CallSite, Expansion, Stop, require};
use crate::boxes::box_class;
use crate::linking::{dynamic, members, resolve};
use crate::{Class, Cx, Field, Method, args, class, method, strings};

impl Draft {
    /// Pushes a field of the record in the local `slot`.
    fn component(&mut self, slot: u16, field: &'static Field) {
        self.code.load(BasicType::Reference, slot);
        self.member(op::GETFIELD, field.class(), field.name(), field.descriptor());
    }

    /// Like the JDK, it compares the last component first.
    fn equals(&mut self, cx: &mut Cx, record: &'static Class, fields: &[&'static Field]) -> Expansion<[u16; 2]> {
        self.code.code.extend([op::ALOAD_0, op::ALOAD_1]);
        let same = self.code.branch(op::IF_ACMPEQ);
        self.code.op(op::ALOAD_1);
        self.with_class(op::INSTANCEOF, record);
        let mut unequal = vec![self.code.branch(op::IFEQ)];
        self.code.op(op::ALOAD_1);
        self.with_class(op::CHECKCAST, record);
        self.code.op(op::ASTORE_1);
        for &field in fields.iter().rev() {
            self.component(0, field);
            self.component(1, field);
            let branch = match field.kind {
                BasicType::Reference => {
                    let objects = class!(cx, "java/util/Objects")?;
                    self.member(op::INVOKESTATIC, objects, "equals", "(Ljava/lang/Object;Ljava/lang/Object;)Z");
                    op::IFEQ
                }
                kind @ (BasicType::Float | BasicType::Double) => {
                    let signature = [b'(', kind.letter(), kind.letter(), b')', b'I'];
                    self.member(op::INVOKESTATIC, box_class(cx, kind)?, "compare", signature);
                    op::IFNE
                }
                BasicType::Long => {
                    self.code.op(op::LCMP);
                    op::IFNE
                }
                _ => op::IF_ICMPNE,
            };
            unequal.push(self.code.branch(branch));
        }
        self.code.land(same);
        self.code.code.extend([op::ICONST_1, op::IRETURN]);
        unequal.into_iter().for_each(|branch| self.code.land(branch));
        self.code.code.extend([op::ICONST_0, op::IRETURN]);
        Ok([4, 0])
    }

    fn hash_code(&mut self, cx: &mut Cx, fields: &[&'static Field]) -> Expansion<[u16; 2]> {
        self.code.op(op::ICONST_0);
        for &field in fields {
            self.code.int(31);
            self.code.op(op::IMUL);
            self.component(0, field);
            match field.kind {
                BasicType::Reference => {
                    self.member(
                        op::INVOKESTATIC,
                        class!(cx, "java/util/Objects")?,
                        "hashCode",
                        "(Ljava/lang/Object;)I",
                    );
                }
                kind => {
                    self.member(op::INVOKESTATIC, box_class(cx, kind)?, "hashCode", [b'(', kind.letter(), b')', b'I'])
                }
            }
            self.code.op(op::IADD);
        }
        self.code.op(op::IRETURN);
        Ok([3, 0])
    }

    fn text(
        &mut self,
        cx: &mut Cx,
        record: &'static Class,
        fields: &[&'static Field],
        names: &[u8],
    ) -> Expansion<[u16; 2]> {
        let names = Vec::from_iter(names.split(|&byte| byte == b';').filter(|_| !names.is_empty()));
        require(names.len() == fields.len() && names.iter().all(|name| !name.is_empty()))?;
        let simple_name = method!(cx, "java/lang/Class", "getSimpleName", "()Ljava/lang/String;")?;
        let simple_name = cx.call(simple_name, args![record.mirror(cx)])?.object().ok_or(Stop::Declined)?;
        let mut text = [&strings::to_mutf8(cx, simple_name)[..], b"["].concat();
        let (mut recipe, mut free) = (Recipe { values: Vec::new(), texts: Vec::new() }, 1);
        for (&field, name) in fields.iter().zip(names) {
            self.component(0, field);
            self.code.store(field.kind, free);
            text.extend([if recipe.values.is_empty() { &b""[..] } else { b", " }, name, b"="].concat());
            recipe.texts.push(std::mem::take(&mut text));
            recipe.values.push((field.kind, free));
            free += field.kind.slots();
        }
        text.push(b']');
        recipe.texts.push(text);
        self.concatenate(cx, recipe, free)?;
        self.code.op(op::ARETURN);
        Ok([concat::LIMITS[0], free + concat::LIMITS[1]])
    }
}

/// The field that the next static argument reads, which is one of the record's own.
fn next_component(cx: &mut Cx, site: &mut CallSite) -> Expansion<&'static Field> {
    let (user, (kind, index)) = (site.user, site.next_handle()?);
    require(kind == reference_kind::GET_FIELD)?;
    let member = user.file().member_ref(index);
    require(resolve::class(cx, user, member.class_index)? == user.principal())?;
    let user = user.principal();
    dynamic::accessible_type(cx, user.loader(), Some(user), member.descriptor)?;
    let field = members::find_field(user, member.name, member.descriptor);
    field.filter(|field| field.class() == user && !field.is_static()).ok_or(Stop::Declined)
}

pub(super) fn expand(cx: &mut Cx, mut site: CallSite) -> Expansion<&'static Method> {
    let (record, names) = (site.next_class(cx)?, site.next_string()?);
    require(record == site.user.principal() && site.arguments.len() <= u8::MAX.into())?;
    let fields: Vec<_> = (0..site.arguments.len()).map(|_| next_component(cx, &mut site)).collect::<Expansion<_>>()?;
    let (object, signature) = (class!("java/lang/Object"), &site.signature);
    let has_type = |parameters: &[&Class], result| signature.parameters == parameters && signature.result == result;
    let mut draft = Draft::new(record, "$$Record");
    let limits = match site.name {
        b"equals" if has_type(&[record, object], Class::primitive(BasicType::Boolean)) => {
            draft.equals(cx, record, &fields)
        }
        b"hashCode" if has_type(&[record], Class::primitive(BasicType::Int)) => draft.hash_code(cx, &fields),
        b"toString" if has_type(&[record], class!("java/lang/String")) => draft.text(cx, record, &fields, names),
        _ => Err(Stop::Declined),
    }?;
    draft.adapter(signature, limits)?;
    draft.define(cx, "")
}
