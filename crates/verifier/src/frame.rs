//! The types of the locals and the operand stack, and the checked operations on them.

use dewar_classfile::{BasicType, LocalAccess};

use crate::Environment;
use crate::types::Type;
use crate::verifier::{Checked, Verifier};

pub(crate) const BAD_OPERAND: &str = "Bad type on operand stack";

/// A `Long` or `Double` is always followed by `Half`.
#[derive(Clone, Default)]
pub(crate) struct Frame {
    /// Those beyond its length are `Top`.
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    /// In a constructor, until another constructor has been called on `this`.
    pub this_uninitialized: bool,
}

/// A frame that is stored elsewhere.
#[derive(Clone, Copy)]
pub(crate) struct FrameView<'f> {
    pub locals: &'f [Type],
    pub stack: &'f [Type],
    pub this_uninitialized: bool,
}

impl Frame {
    #[inline]
    pub fn local(&self, slot: usize) -> Type {
        self.locals.get(slot).copied().unwrap_or(Type::Top)
    }

    pub fn view(&self) -> FrameView<'_> {
        FrameView { locals: &self.locals, stack: &self.stack, this_uninitialized: self.this_uninitialized }
    }

    pub fn assign(&mut self, from: FrameView) {
        from.locals.clone_into(&mut self.locals);
        from.stack.clone_into(&mut self.stack);
        self.this_uninitialized = from.this_uninitialized;
    }

    /// Replaces a type wherever it is. Returns whether a local had it.
    pub fn substitute(&mut self, old: Type, new: Type) -> bool {
        let replace =
            |slots: &mut [Type]| slots.iter_mut().filter(|slot| **slot == old).map(|slot| *slot = new).count();
        replace(&mut self.stack);
        replace(&mut self.locals) > 0
    }
}

impl<E: Environment> Verifier<'_, E> {
    #[inline]
    pub fn push(&mut self, pushed: Type) -> Checked {
        self.frame.stack.push(pushed);
        if pushed.is_wide() {
            self.frame.stack.push(Type::Half);
        }
        self.require(self.frame.stack.len() <= self.max_stack, "Operand stack overflow")
    }

    /// Pops one slot.
    #[inline]
    pub fn pop_slot(&mut self) -> Checked<Type> {
        self.frame.stack.pop().map_or_else(|| self.fail("Operand stack underflow"), Ok)
    }

    /// Pops a value that is assignable to `wanted`, and returns its own type.
    #[inline]
    pub fn pop(&mut self, wanted: Type) -> Checked<Type> {
        let mut found = self.pop_slot()?;
        if found == Type::Half {
            found = self.pop_slot()?;
        }
        self.expect(found, wanted, BAD_OPERAND)?;
        Ok(found)
    }

    /// Pops a value whose type passes `test`.
    #[inline]
    pub fn pop_if(&mut self, wanted: &str, test: impl FnOnce(Type) -> bool) -> Checked<Type> {
        let found = self.pop_slot()?;
        if test(found) { Ok(found) } else { self.mismatch(BAD_OPERAND, found, wanted) }
    }

    /// Pops a reference, initialised or not.
    #[inline]
    pub fn pop_reference(&mut self) -> Checked<Type> {
        self.pop_if("reference type", Type::is_reference)
    }

    /// The `pop`, `dup` and `swap` instructions. They move two groups of slots, and neither may split a value.
    pub fn shuffle(&mut self, pops: usize, pushes: &[u8]) -> Checked {
        let Some(base) = self.frame.stack.len().checked_sub(pops) else { return self.fail("Operand stack underflow") };
        let mut popped = [Type::Top; 4];
        popped[..pops].copy_from_slice(&self.frame.stack[base..]);
        let upper_group = pushes.first().map_or(0, |&first| usize::from(first));
        if popped[0] == Type::Half || popped[upper_group] == Type::Half || popped[..pops].contains(&Type::Top) {
            return self
                .fail_because(&BAD_OPERAND, Some("The instruction does not fit the sizes of the values".into()));
        }
        self.frame.stack.truncate(base);
        self.frame.stack.extend(pushes.iter().map(|&i| popped[usize::from(i)]));
        self.require(self.frame.stack.len() <= self.max_stack, "Operand stack overflow")
    }

    /// The type of the local that an instruction reads.
    #[inline]
    pub fn read(&mut self, access: LocalAccess) -> Checked<Type> {
        let found = self.frame.local(access.slot.into());
        match access.kind {
            BasicType::Reference if found.is_reference() => Ok(found),
            BasicType::Reference => self.mismatch("Bad local variable type", found, "reference type"),
            kind => self.expect(found, Type::primitive(kind), "Bad local variable type").map(|()| found),
        }
    }

    #[inline]
    pub fn store(&mut self, access: LocalAccess) -> Checked {
        let value = match access.kind {
            BasicType::Reference => {
                self.pop_if("reference type", |it| it.is_reference() || matches!(it, Type::ReturnAddress(_)))?
            }
            kind => self.pop(Type::primitive(kind))?,
        };
        let (slot, locals) = (usize::from(access.slot), &mut self.frame.locals);
        let end = slot + usize::from(access.kind.slots());
        if locals.len() < end {
            locals.resize(end, Type::Top);
        }
        if slot > 0 && locals[slot - 1].is_wide() {
            locals[slot - 1] = Type::Top;
        }
        locals[end - 1] = Type::Half;
        locals[slot] = value;
        self.locals_changed = true;
        Ok(())
    }
}
