//! A thread's list of the monitors that it holds. See [`LockEntry`] for what generated code does with it.

use std::cell::{Cell, RefCell};

use dewar_layout::thread::LockEntry;
use dewar_layout::{Ref, RefSlot};

use crate::Thread;

const FIRST_CAPACITY: usize = 32;
const ENTRY: usize = size_of::<LockEntry>();

#[derive(Default)]
pub(crate) struct LockStorage {
    /// The sentinel, then the stack.
    stack: RefCell<Box<[LockEntry]>>,
    /// Monitors entered through JNI. They outlive frames, so they are not on the stack.
    unstructured: RefCell<Vec<LockEntry>>,
}

fn entry(object: Ref, recursive: bool) -> LockEntry {
    LockEntry { object: RefSlot::new(object), recursive: Cell::new(recursive.into()) }
}

fn copy(from: &LockEntry, to: &LockEntry) {
    to.object.set(from.object.get());
    to.recursive.set(from.recursive.get());
}

/// Which of a thread's two lists a hold on a monitor is in.
#[derive(Clone, Copy)]
pub enum Hold {
    /// Taken by a frame, when the lock stack held at least this many entries.
    Frame {
        above: usize,
    },
    Jni,
}

impl Thread {
    pub(super) fn reset_locks(&self) {
        self.resize_locks(FIRST_CAPACITY);
    }

    fn resize_locks(&self, capacity: usize) {
        let count = self.lock_count();
        let larger: Box<[LockEntry]> = (0..=capacity).map(|_| LockEntry::default()).collect();
        self.locks.stack.borrow().iter().zip(&larger).for_each(|(from, to)| copy(from, to));
        let base = larger.as_ptr() as usize + ENTRY;
        self.locks.stack.replace(larger);
        self.header.lock_base.set(base);
        self.header.lock_top.set(base + count * ENTRY);
        self.header.lock_end.set(base + capacity * ENTRY);
    }

    /// How many entries the lock stack has.
    pub fn lock_count(&self) -> usize {
        (self.header.lock_top.get() - self.header.lock_base.get()) / ENTRY
    }

    /// Runs `work` on the lock stack, outermost entry first, and on the monitors entered through JNI.
    #[inline]
    pub fn with_locks<T>(&self, work: impl FnOnce(&[LockEntry], &[LockEntry]) -> T) -> T {
        work(&self.locks.stack.borrow()[1..=self.lock_count()], &self.locks.unstructured.borrow())
    }

    pub(crate) fn holds(&self, object: Ref) -> bool {
        self.with_locks(|stack, jni| stack.iter().rev().chain(jni).any(|entry| entry.object.get() == object))
    }

    /// Forgets all but the `count` outermost entries, and leaves their monitors locked.
    pub(crate) fn truncate_locks(&self, count: usize) {
        self.header.lock_top.set(self.header.lock_base.get() + count * ENTRY);
    }

    pub(crate) fn add_hold(&self, object: Ref, recursive: bool, hold: Hold) {
        if let Hold::Jni = hold {
            return self.locks.unstructured.borrow_mut().push(entry(object, recursive));
        }
        if self.header.lock_top == self.header.lock_end {
            self.resize_locks(self.lock_count() * 2);
        }
        self.header.lock_top.set(self.header.lock_top.get() + ENTRY);
        copy(&entry(object, recursive), &self.locks.stack.borrow()[self.lock_count()]);
    }

    /// Removes the newest such hold on `object`. Returns whether it was the last of all, or `None` if there is none.
    pub(super) fn remove_hold(&self, object: Ref, hold: Hold) -> Option<bool> {
        let is_it = |entry: &LockEntry| entry.object.get() == object;
        let recursive = match hold {
            Hold::Jni => {
                let mut list = self.locks.unstructured.borrow_mut();
                let index = list.iter().rposition(is_it)?;
                list.remove(index).recursive.get()
            }
            Hold::Frame { above } => {
                let recursive = self.with_locks(|stack, _| {
                    let from = &stack[above + stack.get(above..)?.iter().rposition(is_it)?..];
                    let recursive = from[0].recursive.get();
                    from.windows(2).for_each(|pair| copy(&pair[1], &pair[0]));
                    Some(recursive)
                })?;
                self.header.lock_top.set(self.header.lock_top.get() - ENTRY);
                recursive
            }
        };
        // With JNI, the first hold can end before a later one. A hold that outlives the rest takes its place.
        let heir =
            || self.with_locks(|stack, jni| jni.iter().chain(stack).find(|e| is_it(e)).map(|e| e.recursive.set(0)));
        Some(recursive == 0 && heir().is_none())
    }

    pub(super) fn visit_locks(&self, visit: &mut dyn FnMut(&RefSlot)) {
        self.with_locks(|stack, jni| stack.iter().chain(jni).for_each(|entry| visit(&entry.object)));
    }
}
