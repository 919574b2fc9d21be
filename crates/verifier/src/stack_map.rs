//! Decodes the `StackMapTable` attribute (JVMS 4.7.4).

use std::ops::Range;

use dewar_classfile::{op, tag};

use crate::Environment;
use crate::frame::FrameView;
use crate::types::Type;
use crate::verifier::{Checked, Verifier};

struct Entry {
    bci: u32,
    locals: Range<usize>,
    stack: Range<usize>,
    this_uninitialized: bool,
}

/// A method's frames, by bci. Frames with the same locals, or a prefix of them, share their storage.
#[derive(Default)]
pub(crate) struct StackMap {
    entries: Vec<Entry>,
    locals: Vec<Type>,
    stacks: Vec<Type>,
}

impl StackMap {
    /// Where the `number`th frame is.
    #[inline]
    pub fn bci(&self, number: usize) -> Option<u32> {
        self.entries.get(number).map(|entry| entry.bci)
    }

    #[inline]
    pub fn frame(&self, number: usize) -> FrameView<'_> {
        let Entry { locals, stack, this_uninitialized, .. } = &self.entries[number];
        let (locals, stack) = (&self.locals[locals.clone()], &self.stacks[stack.clone()]);
        FrameView { locals, stack, this_uninitialized: *this_uninitialized }
    }

    pub fn at(&self, bci: u32) -> Option<FrameView<'_>> {
        self.entries.binary_search_by_key(&bci, |entry| entry.bci).ok().map(|number| self.frame(number))
    }
}

impl<E: Environment> Verifier<'_, E> {
    /// The current frame is the method's first.
    pub fn decode_stack_map(&mut self, table: Option<&[u8]>, map: &mut StackMap) -> Checked {
        map.entries.clear();
        let Some(mut table) = table.filter(|table| !table.is_empty()) else { return Ok(()) };
        let input = &mut table;
        map.stacks.clear();
        map.locals.clone_from(&self.frame.locals);
        let mut locals = 0..map.locals.len();
        let mut next_bci = 0;
        for _ in 0..self.take_u16(input)? {
            let kind = self.take_u8(input)?;
            let delta = match kind {
                0..=127 => u16::from(kind % 64),
                128..=246 => return self.bad_map("reserved frame type"),
                _ => self.take_u16(input)?,
            };
            let stack_start = map.stacks.len();
            match kind {
                64..=127 | 247 => self.take_types(input, 1, &mut map.stacks)?,
                248..=250 => {
                    for _ in kind..251 {
                        let Some(&last) = map.locals[locals.clone()].last() else { return self.bad_map("bad chop") };
                        locals.end -= if last == Type::Half { 2 } else { 1 };
                    }
                }
                252..=254 => {
                    let mut start = locals.start;
                    if locals.end != map.locals.len() {
                        start = map.locals.len();
                        map.locals.extend_from_within(locals);
                    }
                    self.take_types(input, u16::from(kind - 251), &mut map.locals)?;
                    locals = start..map.locals.len();
                }
                255 => {
                    let start = map.locals.len();
                    for list in [&mut map.locals, &mut map.stacks] {
                        let count = self.take_u16(input)?;
                        self.take_types(input, count, list)?;
                    }
                    locals = start..map.locals.len();
                }
                _ => {}
            }
            let stack = stack_start..map.stacks.len();
            if locals.len() > self.max_locals || stack.len() > self.max_stack {
                return self.bad_map("bad type array size");
            }
            let bci = next_bci + u32::from(delta);
            self.require(self.is_start(bci), "StackMapTable error: bad offset")?;
            self.check_size(map.locals.len())?;
            let this_uninitialized = [&map.locals[locals.clone()], &map.stacks[stack.clone()]]
                .iter()
                .any(|types| types.contains(&Type::UninitializedThis));
            map.entries.push(Entry { bci, locals: locals.clone(), stack, this_uninitialized });
            next_bci = bci + 1;
        }
        if input.is_empty() { Ok(()) } else { self.bad_map("wrong attribute size") }
    }

    #[cold]
    fn bad_map<T>(&mut self, problem: &str) -> Checked<T> {
        self.malformed(format_args!("StackMapTable format error: {problem}"))
    }

    #[inline]
    fn take_u8(&mut self, input: &mut &[u8]) -> Checked<u8> {
        input.split_off_first().copied().map_or_else(|| self.bad_map("access beyond the end of attribute"), Ok)
    }

    #[inline]
    fn take_u16(&mut self, input: &mut &[u8]) -> Checked<u16> {
        Ok(u16::from_be_bytes([self.take_u8(input)?, self.take_u8(input)?]))
    }

    fn take_types(&mut self, input: &mut &[u8], count: u16, list: &mut Vec<Type>) -> Checked {
        const SIMPLE: [Type; 7] =
            [Type::Top, Type::Int, Type::Float, Type::Double, Type::Long, Type::Null, Type::UninitializedThis];
        for _ in 0..count {
            let item = match self.take_u8(input)? {
                simple @ 0..=6 => SIMPLE[usize::from(simple)],
                7 => match self.take_u16(input)? {
                    index if self.class.tag(index) == tag::CLASS => self.names.of_constant(index),
                    _ => return self.bad_map("bad class index"),
                },
                8 => match self.take_u16(input)? {
                    bci if self.is_start(bci.into()) && self.code[usize::from(bci)] == op::NEW => {
                        Type::Uninitialized(bci)
                    }
                    _ => return self.bad_map("bad offset for Uninitialized"),
                },
                _ => return self.bad_map("bad verification type"),
            };
            list.push(item);
            list.extend(item.is_wide().then_some(Type::Half));
        }
        Ok(())
    }
}
