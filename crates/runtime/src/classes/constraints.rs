//! Loader constraints (JVMS 5.3.4): that two loaders mean the same class by a name.
//!
//! The pairs of a loader and a name that must agree form sets, kept by union and find. A set's root holds its class once
//! any member has loaded it.

use std::collections::HashMap;

use dewar_classfile::{descriptor, mutf8};
use parking_lot::Mutex;

use super::describe;
use crate::memory::arena::Condemned;
use crate::memory::table::hash_bytes;
use crate::{AtomicMeta, Class, Cx, Loader, Meta, MetaSlice, Throws, throw};

pub(super) struct Constraint {
    name: MetaSlice<u8>,
    parent: AtomicMeta<Constraint>,
    class: AtomicMeta<Class>,
}

/// Makes the checks below and the changes to dictionaries atomic.
static LOCK: Mutex<()> = Mutex::new(());

fn root(mut constraint: &'static Constraint) -> &'static Constraint {
    while let Some(parent) = constraint.parent.get() {
        constraint.parent.set(parent.parent.get().or(Some(parent)));
        constraint = parent;
    }
    constraint
}

fn set_of(loader: &Loader, name: &[u8]) -> &'static Constraint {
    let (arena, loaded) = (&loader.arena, loader.find(name));
    let make = || {
        let constraint = Constraint { name: arena.copy(name), parent: AtomicMeta::none(), class: AtomicMeta::none() };
        constraint.class.set(loaded);
        Meta::of(&*arena.alloc(constraint))
    };
    root(loader.constraints.lock().find_or_insert(arena, hash_bytes(name), |other| *other.name == *name, make).get())
}

/// Takes dead loaders' members out of the sets, and gives a set whose root is dead another. The world is stopped.
pub(super) fn purge(dead: &Condemned) {
    let members =
        Loader::all().flat_map(|loader| loader.constraints.lock().values().map(Meta::get).collect::<Vec<_>>());
    let members: Vec<_> = members.map(|member| (member, root(member))).collect();
    let mut heirs = HashMap::new();
    for (member, old) in members {
        let new = if dead.contains(old) { *heirs.entry(Meta::of(old).offset()).or_insert(member) } else { old };
        new.class.set(old.class.get().filter(|&class| !dead.contains(class)));
        member.parent.set(Some(new).filter(|&new| !std::ptr::eq(new, member)));
    }
}

/// Returns false if the loaders already disagree.
fn impose(name: &[u8], first: &Loader, second: &Loader) -> bool {
    let _guard = LOCK.lock();
    if let (Some(first), Some(second)) = (first.find(name), second.find(name)) {
        return first == second;
    }
    // The older loader's set stays the root: it is the likelier to outlive the other.
    let (young, old) = (set_of(first, name), set_of(second, name));
    if young.class.get().zip(old.class.get()).is_some_and(|(first, second)| first != second) {
        return false;
    }
    if !std::ptr::eq(young, old) {
        old.class.set(old.class.get().or(young.class.get()));
        young.parent.set(Some(old));
    }
    true
}

/// The classes that a field or method descriptor names, and that loaders could disagree on. Only the boot and platform
/// loaders define classes in `java.*`, and never the same ones.
pub fn constrained_names(signature: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_method = signature.starts_with(b"(");
    let parameters = is_method.then(|| descriptor::parameters(signature)).into_iter().flatten();
    let types = parameters.chain([if is_method { descriptor::return_descriptor(signature) } else { signature }]);
    let names = types.filter_map(|name| descriptor::class_name(&name[descriptor::dimensions(name)..]));
    names.filter(|name| !name.starts_with(b"java/"))
}

/// Imposes that the loaders of two classes agree on every class in a descriptor. Gives the name on which they cannot.
pub fn conflict<'a>(signature: &'a [u8], user: &Class, owner: &Class) -> Option<&'a [u8]> {
    let (first, second) = (user.loader(), owner.loader());
    if first == second { None } else { constrained_names(signature).find(|name| !impose(name, first, second)) }
}

/// As [`conflict`], but throws. `doing` says what needed the agreement: "resolving method ...".
pub fn require(
    cx: &mut Cx,
    signature: &[u8],
    user: &Class,
    owner: &Class,
    doing: impl FnOnce() -> String,
) -> Throws<()> {
    let Some(name) = conflict(signature, user, owner) else { return Ok(()) };
    let (first, second) = (describe::loader(cx, user.loader()), describe::loader(cx, owner.loader()));
    Err(throw!(
        cx,
        LinkageError,
        "loader constraint violation: when {} the class loader {first} of {user} and the class loader {second} of {owner} \
         have different Class objects for the type {} used in the signature ({})",
        doing(),
        mutf8::to_dotted(name),
        describe::origins(cx, user, owner)
    ))
}

/// Records `loader` as an initiating loader of `class`, and gives the class that it has under that name from now on:
/// another one, if it had one before.
pub(super) fn record(cx: &mut Cx, loader: &'static Loader, class: &'static Class) -> Throws<&'static Class> {
    let (name, hash) = (class.name(), hash_bytes(class.name()));
    let guard = LOCK.lock();
    if let Some(existing) = loader.find(name) {
        return Ok(existing);
    }
    let set = loader.constraints.lock().find(hash, |other| *other.name == *name).map(|member| root(member.get()));
    let expected = set.map_or(class, |set| set.class.set_once(class));
    if expected == class {
        loader.dictionary.lock().insert(&loader.arena, hash, Meta::of(class));
        if class.loader() != loader && class.loader().is_mortal() {
            loader.keep(cx, class.loader().object(cx));
        }
        return Ok(class);
    }
    drop(guard);
    let (wanting, other) = (describe::loader(cx, loader), describe::loader(cx, expected.loader()));
    let kind = describe::kind(class);
    Err(throw!(
        cx,
        LinkageError,
        "loader constraint violation: loader {wanting} wants to load {kind} {class}. A different {kind} with the same name \
         was previously loaded by {other}. ({})",
        describe::origin(cx, expected)
    ))
}
