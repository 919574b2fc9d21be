//! Outcomes that have no place in a class's pool: the linkage of each `invokedynamic`, and failures that must repeat.

use dewar_layout::{MetaOffset, Ref};

use crate::memory::table::Table;
use crate::{Class, Cx, Handle, Loader, Meta, Method, Root, Throws, exceptions, field};

/// How a call of a method handle, or an `invokedynamic`, is made: by calling a static method of the JDK's choice, with
/// the appendix as one more argument if there is one.
#[repr(C)]
pub struct Linkage {
    pub adapter: Meta<Method>,
    pub appendix: Option<Root>,
}

#[derive(Clone, Copy)]
enum Outcome {
    Linked(Meta<Linkage>),
    Failed(Root),
}

type Key = (MetaOffset, u32);

/// A loader's outcomes.
#[derive(Default)]
pub(crate) struct Sites(Table<(Key, Outcome)>);

/// Something that is resolved once. The first outcome to be recorded stands.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    loader: &'static Loader,
    key: Key,
}

impl Site {
    pub fn constant(class: &'static Class, index: u16) -> Self {
        Self { loader: class.owner(), key: (Meta::of(class).offset(), index.into()) }
    }

    pub fn instruction(method: &'static Method, bci: u32) -> Self {
        Self { loader: method.class().owner(), key: (Meta::of(method).offset(), bci) }
    }

    pub fn initialisation(class: &'static Class) -> Self {
        Self::constant(class, 0)
    }

    fn hash(self) -> u32 {
        (self.key.0.0 as u32).wrapping_add(self.key.1.wrapping_mul(0x0001_0003))
    }

    fn outcome(self) -> Option<Outcome> {
        self.loader.sites.0.lock().find(self.hash(), |entry| entry.0 == self.key).map(|entry| entry.1)
    }

    fn record(self, make: impl FnOnce() -> Outcome) {
        let mut table = self.loader.sites.0.lock();
        table.find_or_insert(&self.loader.arena, self.hash(), |entry| entry.0 == self.key, || (self.key, make()));
    }

    pub fn linkage(self) -> Option<&'static Linkage> {
        if let Outcome::Linked(linkage) = self.outcome()? { Some(linkage.get()) } else { None }
    }

    pub fn record_linkage(self, linkage: &'static Linkage) {
        self.record(|| Outcome::Linked(Meta::of(linkage)));
    }

    pub fn failure<'s>(self, cx: &Cx<'s>) -> Option<Handle<'s>> {
        if let Outcome::Failed(root) = self.outcome()? { root.get(cx) } else { None }
    }

    pub fn record_failure(self, cx: &Cx, error: Handle) {
        self.record(|| Outcome::Failed(self.loader.keep(cx, Some(error))));
    }

    /// Runs `resolve`, unless it has failed with a `LinkageError` before: that error is then thrown again (JVMS 5.4.3).
    pub fn attempt<T>(self, cx: &mut Cx, resolve: impl FnOnce(&mut Cx) -> Throws<T>) -> Throws<T> {
        self.check(cx)?;
        resolve(cx).inspect_err(|_| {
            if let Some(error) = cx.exception().filter(|_| cx.exception_is("java/lang/LinkageError")) {
                self.record_failure(cx, error);
            }
        })
    }

    /// Throws a copy of the recorded error, if there is one.
    pub fn check(self, cx: &mut Cx) -> Throws<()> {
        let Some(first) = self.failure(cx) else { return Ok(()) };
        let message = first.get_ref(cx, field!("java/lang/Throwable", "detailMessage": Ref));
        let cause = first.get_ref(cx, field!("java/lang/Throwable", "cause": Ref)).filter(|cause| !cause.is(cx, first));
        let copy = exceptions::create(cx, first.class(cx), message, cause).unwrap_or(first);
        Err(cx.throw(copy))
    }
}
