//! What the compiler tells the runtime about compiled code: at each place where a frame can stop, its references, its
//! inlined methods, and the interpreter frames that can replace it.
//!
//! Classes, methods and objects appear as numbers, which each installation of the code binds to its own.

use borsh::{BorshDeserialize, BorshSerialize};

/// The tables of one compilation.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct CodeInfo {
    /// The bytes between the stack pointer and the frame's return address.
    pub frame_size: u32,
    /// Sorted by `pc`.
    pub sites: Vec<Site>,
    /// Scope 0 is the method that was compiled.
    pub scopes: Vec<Scope>,
    /// The variable-length part of the sites, as LEB128 numbers:
    ///
    /// ```text
    /// references   a mask of registers; a count; that many frame slots
    /// objects      a count; for each: class, array length + 1 (or 0), form, a count of (offset, size, location)
    /// frames       innermost first: stack depth, a count of locks, their locations, a count of (slot, location)
    /// ```
    pub data: Vec<u8>,
    /// For profilers, each place where the instructions' scope changes, as two LEB128 numbers: the distance from the place
    /// before, and the scope plus one. A scope of 0 starts code that is out of line, and belongs to the next site.
    pub marks: Vec<u8>,
}

/// One activation of a method: the compiled one, or one that was inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Scope {
    pub method: u16,
    /// The call that was inlined. Meaningless in scope 0.
    pub caller: Position,
}

/// An instruction in a scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Position {
    pub scope: u16,
    pub bci: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Site {
    /// The offset of a return address; for an implicit null check, one more than that of the access.
    pub pc: u32,
    /// Where the site starts in [`CodeInfo::data`].
    pub data: u32,
    /// Where the interpreter would take over.
    pub position: Position,
    pub kind: SiteKind,
    pub on_exception: OnException,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum SiteKind {
    /// A call of a Java method. The frames are those during the call, and no register is live.
    Call,
    /// A call of the runtime. The interpreter would execute the instruction at the site's position.
    Helper,
    /// A guess was wrong. Its `origin` may be later than the site's position, with no side effect in between.
    Trap { reason: Reason, origin: Position },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum OnException {
    /// The frame has no handler here and holds no monitor.
    Unwind,
    /// The handlers were not compiled, so the interpreter runs them.
    Deoptimise,
    /// Continue at this offset.
    Jump(u32),
}

/// Why compiled code gave a frame back to the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
#[repr(u8)]
pub enum Reason {
    /// A constant was not resolved when the code was compiled.
    Unresolved,
    /// The profile had never seen this branch taken.
    Unreached,
    Null,
    Bounds,
    Cast,
    ArrayStore,
    DivideByZero,
    NegativeSize,
    /// The profile had never seen this class here.
    UnseenClass,
    /// The profile had never seen null here.
    UnseenNull,
    /// An intrinsic met arguments that it leaves to the Java code.
    Intrinsic,
    /// A check that was moved out of the loop with this header failed.
    LoopPredicate,
    /// A check of a whole range of indices, before the loop with this header, failed.
    RangePredicate,
    /// Monitors were not released in the reverse of the order that they were taken in.
    Monitor,
    /// A call threw, and its handlers were not compiled.
    Exception,
}

/// Where a value of an interpreter frame is to be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// General registers by hardware number, then vector registers from 16.
    Register(u8),
    /// In units of 8 bytes from the stack pointer.
    Slot(u32),
    Bits(u64),
    /// A constant object.
    Object(u16),
    /// One of the site's objects that were never allocated.
    Virtual(u16),
}

/// An object that the compiler kept as separate fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VirtualObject {
    pub class: u16,
    pub length: Option<u32>,
    pub form: Form,
    pub fields: Vec<VirtualField>,
}

/// What the fields of a virtual object stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// The object is what its class's `valueOf` gives for its only field.
    Boxed,
    /// All the elements of an array lie in the frame, from the slot of its only field on.
    Lanes,
    /// The only field has a bit for each element of a `boolean[]`.
    Mask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VirtualField {
    pub offset: u32,
    /// In bytes; 0 for a reference.
    pub size: u32,
    pub value: Location,
}

/// One interpreter frame of a site.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameInfo {
    pub position: Position,
    /// The slots on the operand stack.
    pub stack_depth: u32,
    /// The monitors held, outermost first. Those of virtual objects were never taken; the others are on the lock stack.
    pub locks: Vec<Location>,
    /// The live slots, counting the locals and then the stack.
    pub values: Vec<(u32, Location)>,
}

/// Appends `number` to [`CodeInfo::data`].
#[inline]
pub fn put(data: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        data.push(number as u8 | 0x80);
        number >>= 7;
    }
    data.push(number as u8);
}

impl Location {
    #[inline]
    pub fn put(self, data: &mut Vec<u8>) {
        match self {
            Self::Register(register) => put(data, u64::from(register) << 2),
            Self::Slot(slot) => put(data, u64::from(slot) << 2 | 1),
            Self::Bits(bits) if bits < 1 << 62 => put(data, bits << 2 | 2),
            Self::Object(object) => put(data, u64::from(object) << 4 | 3),
            Self::Virtual(object) => put(data, u64::from(object) << 4 | 7),
            Self::Bits(bits) => [11, bits].into_iter().for_each(|number| put(data, number)),
        }
    }
}

struct Reader<'a>(std::slice::Iter<'a, u8>);

impl Reader<'_> {
    #[inline]
    fn wide(&mut self) -> u64 {
        let (mut number, mut shift) = (0, 0);
        for &byte in &mut self.0 {
            number |= u64::from(byte & 0x7f).wrapping_shl(shift);
            shift = shift.wrapping_add(7);
            if byte < 0x80 {
                break;
            }
        }
        number
    }

    #[inline]
    fn number(&mut self) -> u32 {
        self.wide() as u32
    }

    /// How many items follow. Each takes a byte at least.
    #[inline]
    fn count(&mut self) -> usize {
        (self.number() as usize).min(self.0.len())
    }

    fn location(&mut self) -> Location {
        let word = self.wide();
        match (word & 3, word & 15) {
            (0, _) => Location::Register((word >> 2) as u8),
            (1, _) => Location::Slot((word >> 2) as u32),
            (2, _) => Location::Bits(word >> 2),
            (_, 3) => Location::Object((word >> 4) as u16),
            (_, 7) => Location::Virtual((word >> 4) as u16),
            _ => Location::Bits(self.wide()),
        }
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.count()).map_while(|_| (self.0.len() != 0).then(|| item(self))).collect()
    }
}

impl CodeInfo {
    /// Whether the tables lead only to each other, so that reading them ends and stays in bounds.
    pub fn is_well_formed(&self) -> bool {
        let is_sound =
            |site: &Site| site.data as usize <= self.data.len() && usize::from(site.position.scope) < self.scopes.len();
        let mut inlined = self.scopes.iter().enumerate().skip(1);
        self.sites.iter().all(is_sound) && inlined.all(|(number, scope)| usize::from(scope.caller.scope) < number)
    }

    #[inline]
    pub fn site(&self, pc: u32) -> Option<&Site> {
        self.sites.binary_search_by_key(&pc, |site| site.pc).ok().map(|index| &self.sites[index])
    }

    /// The scope that the instruction at `pc` came from.
    pub fn scope_at(&self, pc: u32) -> u16 {
        let (mut reader, mut place, mut scope) = (Reader(self.marks.iter()), 0u32, 1);
        while reader.0.len() != 0 {
            place = place.saturating_add(reader.number());
            if place > pc {
                break;
            }
            scope = reader.number() as u16;
        }
        let next_site = || self.sites.get(self.sites.partition_point(|site| site.pc <= pc));
        let marked = scope.checked_sub(1).filter(|&scope| usize::from(scope) < self.scopes.len());
        marked.unwrap_or_else(|| next_site().map_or(0, |site| site.position.scope))
    }

    /// `innermost`, and then the calls through which it was inlined.
    #[inline]
    pub fn positions(&self, innermost: Position) -> impl Iterator<Item = Position> {
        std::iter::successors(Some(innermost), |at| (at.scope != 0).then(|| self.scopes[usize::from(at.scope)].caller))
    }

    #[inline]
    fn read_references(&self, site: &Site, mut visit: impl FnMut(Location)) -> Reader<'_> {
        let mut reader = Reader(self.data[site.data as usize..].iter());
        let mut registers = reader.number();
        while registers != 0 {
            visit(Location::Register(registers.trailing_zeros() as u8));
            registers &= registers - 1;
        }
        (0..reader.count()).for_each(|_| visit(Location::Slot(reader.number())));
        reader
    }

    /// Visits each register and slot that holds a reference, once.
    #[inline]
    pub fn references(&self, site: &Site, visit: impl FnMut(Location)) {
        self.read_references(site, visit);
    }

    /// The site's virtual objects, and its frames from the innermost out.
    pub fn frames(&self, site: &Site) -> (Vec<VirtualObject>, Vec<FrameInfo>) {
        let mut reader = self.read_references(site, |_| ());
        let objects = reader.list(|it| VirtualObject {
            class: it.number() as u16,
            length: it.number().checked_sub(1),
            form: [Form::Plain, Form::Boxed, Form::Lanes, Form::Mask][it.number() as usize % 4],
            fields: it.list(|it| VirtualField { offset: it.number(), size: it.number(), value: it.location() }),
        });
        let frames = self.positions(site.position).map(|position| FrameInfo {
            position,
            stack_depth: reader.number(),
            locks: reader.list(Reader::location),
            values: reader.list(|it| (it.number(), it.location())),
        });
        (objects, frames.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations_survive_encoding() {
        use Location::{Bits, Object, Register, Slot, Virtual};
        let all = [Register(31), Slot(4000), Bits(0), Bits(1 << 61), Bits(u64::MAX), Object(65535), Virtual(300)];
        let mut data = Vec::new();
        all.iter().for_each(|location| location.put(&mut data));
        let mut reader = Reader(data.iter());
        assert_eq!(all.map(|_| reader.location()), all);
    }
}
