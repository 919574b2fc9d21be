//! Verifying a class again, by asking only the questions that depend on other classes.
//!
//! Type checking looks beyond the class file in two places: to see that one class is assignable to another, and to check
//! a protected access. It succeeds exactly if each such question is answered yes. Their list, without repeats, therefore
//! stands for the whole verification, and loads the same classes in the same order. It holds no names, only their places
//! in the class file.

use std::collections::HashSet;

use crate::Environment;
use crate::types::Type;
use crate::verifier::{Checked, Verifier};

#[derive(Clone, Copy)]
pub(crate) struct Question {
    /// The constant-pool index of the member whose protected access is checked, or one of the constants below.
    pub member: u16,
    /// The value's or the receiver's type.
    pub from: Type,
    /// The type that is wanted, or that the member reference names.
    pub to: Type,
}

const SIZE: usize = 2 + 2 * Type::ENCODED_SIZE;

impl Question {
    pub const ASSIGNABLE: u16 = 0;
    /// That `to` is not a superclass, which settles every access to its members.
    pub const NO_SUPERCLASS: u16 = u16::MAX;

    fn decode(bytes: &[u8; SIZE]) -> Option<Self> {
        let (member, types) = bytes.split_first_chunk()?;
        let (from, to) = (Type::decode(types.first_chunk()?)?, Type::decode(types.last_chunk()?)?);
        Some(Self { member: u16::from_le_bytes(*member), from, to })
    }
}

impl<E: Environment> Verifier<'_, E> {
    #[inline]
    pub fn note(&mut self, question: Question) {
        if let Some(questions) = &mut self.questions {
            questions.push(question);
        }
    }

    /// The questions that have been noted.
    pub fn transcript(&self) -> Vec<u8> {
        let identity =
            |of: Type| (of.dimensions(), self.names.name(of), (!matches!(of, Type::Class { .. })).then(|| of.encode()));
        let mut seen = HashSet::new();
        let questions = self.questions.iter().flatten();
        let distinct = questions.filter(|it| seen.insert((it.member, identity(it.from), identity(it.to))));
        distinct
            .flat_map(|it| it.member.to_le_bytes().into_iter().chain(it.from.encode()).chain(it.to.encode()))
            .collect()
    }

    /// Whether every question of a transcript is still answered yes.
    pub fn replay(&mut self, transcript: &[u8]) -> Checked<bool> {
        let (questions, rest) = transcript.as_chunks();
        for question in questions {
            let holds = match Question::decode(question) {
                Some(Question { member: Question::ASSIGNABLE, from, to }) => self.is_assignable(from, to)?,
                Some(Question { member: Question::NO_SUPERCLASS, to, .. }) => !self.names_superclass(to),
                Some(Question { member, from, to }) => self.may_access(member, to, from)?,
                None => false,
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(rest.is_empty())
    }
}
