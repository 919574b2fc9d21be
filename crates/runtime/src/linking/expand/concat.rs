//! `StringConcatFactory`: straight-line code that sizes the string exactly, then fills it from its end, with the helpers
//! that the JDK's own method handles call.

use dewar_classfile::{BasicType, descriptor, mutf8, op, tag};

use super::draft::{Draft, slots};
use super::{CallSite, Expansion, require};
use crate::{Class, Cx, Method, Throws, class, vm};

const ARGUMENT: u8 = 1;
const CONSTANT: u8 = 2;

/// The JDK refuses more.
const MAX_SLOTS: u32 = 200;

const STRING: &str = "Ljava/lang/String;";
const OBJECT: &str = "Ljava/lang/Object;";

/// What a concatenation needs beyond its values: `max_stack`, and locals from its `free` slot on.
pub(super) const LIMITS: [u16; 2] = [7, 3];

/// Values in locals, each by its kind and slot, and the texts around them: one more than there are values.
pub(super) struct Recipe {
    pub values: Vec<(BasicType, u16)>,
    pub texts: Vec<Vec<u8>>,
}

/// The descriptor by which the helpers take a value that is ready to be copied.
fn operand(kind: BasicType) -> &'static str {
    match kind {
        BasicType::Boolean => "Z",
        BasicType::Char => "C",
        BasicType::Long => "J",
        BasicType::Byte | BasicType::Short | BasicType::Int => "I",
        _ => STRING,
    }
}

impl Draft {
    /// Turns the primitive on the stack into a string.
    fn stringify(&mut self, kind: BasicType) {
        let letter = if matches!(kind, BasicType::Byte | BasicType::Short) { b'I' } else { kind.letter() };
        self.member(
            op::INVOKESTATIC,
            class!("java/lang/String"),
            "valueOf",
            format!("({}){STRING}", char::from(letter)),
        );
    }

    /// Pushes the concatenation. It may overwrite its values, and uses the locals from `free` on.
    pub fn concatenate(&mut self, cx: &mut Cx, recipe: Recipe, free: u16) -> Expansion<()> {
        require(recipe.texts.iter().all(|text| text.len() <= u16::MAX.into()))?;
        let helper = helper(cx)?;
        let texts = recipe.texts.iter().filter(|text| !text.is_empty()).count();
        let has_primitives = recipe.values.iter().any(|&(kind, _)| kind != BasicType::Reference);
        match (&recipe.values[..], texts + recipe.values.len()) {
            (&[(kind, slot)], 1) if has_primitives => {
                self.code.load(kind, slot);
                self.stringify(kind);
            }
            (_, count @ (1 | 2)) if !has_primitives => {
                for (number, text) in recipe.texts.iter().enumerate() {
                    if !text.is_empty() {
                        self.string(text);
                    }
                    recipe.values.get(number).into_iter().for_each(|&(kind, slot)| self.code.load(kind, slot));
                }
                let name = if count == 1 { "newStringOf" } else { "simpleConcat" };
                self.member(op::INVOKESTATIC, helper, name, format!("({}){STRING}", OBJECT.repeat(count)));
            }
            _ => self.size_and_fill(helper, recipe, free),
        }
        Ok(())
    }

    fn size_and_fill(&mut self, helper: &'static Class, Recipe { mut values, texts }: Recipe, free: u16) {
        for (kind, slot) in values.iter_mut().filter(|(kind, _)| operand(*kind) == STRING) {
            self.code.load(*kind, *slot);
            match *kind {
                BasicType::Reference => {
                    self.member(op::INVOKESTATIC, helper, "stringOf", format!("({OBJECT}){STRING}"))
                }
                number => self.stringify(number),
            }
            *kind = BasicType::Reference;
            self.code.store(*kind, *slot);
        }

        // The helpers pass a `long` along: a length or position in its low half, and the coder in its high half.
        let (suffix, prefixes) = texts.split_last().expect("one more text than values");
        let length: usize = prefixes.iter().map(|text| mutf8::units(text).count()).sum();
        let is_utf16 = texts.iter().any(|text| mutf8::units(text).any(|unit| unit > 0xFF));
        let initial = self.writer.constant(tag::LONG, &(u64::from(is_utf16) << 32 | length as u64).to_be_bytes());
        self.code.op_with(op::LDC2_W, initial);
        for &(kind, slot) in &values {
            self.code.load(kind, slot);
            self.member(op::INVOKESTATIC, helper, "mix", format!("(J{})J", operand(kind)));
        }
        let (position, buffer) = (free, free + 2);
        self.code.store(BasicType::Long, position);
        if suffix.is_empty() {
            self.code.load(BasicType::Long, position);
            self.member(op::INVOKESTATIC, helper, "newArray", "(J)[B");
        } else {
            self.string(suffix);
            self.code.load(BasicType::Long, position);
            self.member(op::INVOKESTATIC, helper, "newArrayWithSuffix", format!("({STRING}J)[B"));
        }
        self.code.op(op::DUP);
        self.code.store(BasicType::Reference, buffer);
        self.code.load(BasicType::Long, position);
        for (&(kind, slot), prefix) in values.iter().zip(prefixes).rev() {
            self.code.load(BasicType::Reference, buffer);
            self.code.load(kind, slot);
            // Before JDK 25 there are helpers that take no prefix.
            let has_prefix = !prefix.is_empty() || vm().feature >= 25;
            if has_prefix {
                self.string(prefix);
            }
            let signature = format!("(J[B{}{})J", operand(kind), if has_prefix { STRING } else { "" });
            self.member(op::INVOKESTATIC, helper, "prepend", signature);
        }
        self.member(op::INVOKESTATIC, helper, "newString", format!("([BJ){STRING}"));
    }
}

fn helper(cx: &mut Cx) -> Throws<&'static Class> {
    class!(cx, "java/lang/StringConcatHelper")
}

/// The texts around the arguments, with the constants put in.
fn read_texts(site: &mut CallSite) -> Expansion<Vec<Vec<u8>>> {
    let (mut texts, mut text) = (Vec::new(), Vec::new());
    for &byte in site.next_string()? {
        match byte {
            ARGUMENT => texts.push(std::mem::take(&mut text)),
            CONSTANT => text.extend_from_slice(site.next_string()?),
            _ => text.push(byte),
        }
    }
    texts.push(text);
    Ok(texts)
}

pub(super) fn expand(cx: &mut Cx, mut site: CallSite, has_recipe: bool) -> Expansion<&'static Method> {
    let values = Vec::from_iter(slots(&site.signature.parameters, 0));
    let texts = if has_recipe { read_texts(&mut site)? } else { vec![Vec::new(); values.len() + 1] };
    let free = descriptor::parameter_slots(site.signature.text);
    require(!site.has_more() && texts.len() == values.len() + 1 && free <= MAX_SLOTS)?;
    require(class!("java/lang/String").is_subtype_of(site.signature.result))?;
    let mut draft = Draft::new(site.user, "$$StringConcat");
    draft.concatenate(cx, Recipe { values, texts }, free as u16)?;
    draft.code.op(op::ARETURN);
    draft.adapter(&site.signature, LIMITS)?;
    draft.define(cx, "")
}
