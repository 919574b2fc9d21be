//! Selecting the method that a receiver runs (JVMS 5.4.6), and the lookup tables that remember the answers.

use std::sync::atomic::{AtomicU64, Ordering};

use dewar_classfile::{access, mutf8};
use dewar_layout::MetaOffset;
use dewar_layout::method::{BY_LOOKUP, EntryKind, NOT_VIRTUAL};
use parking_lot::Mutex;

use super::members::most_specific;
use crate::classes::{constraints, describe};
use crate::memory::arena::Condemned;
use crate::{Class, Cx, Meta, Method, Throws, throw};

const ENTRY: usize = size_of::<AtomicU64>();

/// A class's lookup table. See `ClassHeader::lookup`.
#[derive(Clone, Copy)]
struct Lookup(&'static [AtomicU64]);

impl Lookup {
    fn of(class: &Class) -> Self {
        let word = class.header.lookup.load(Ordering::Acquire);
        let start = MetaOffset(word as i32).address() as *const AtomicU64;
        // SAFETY: the word names a table in metadata, and its size.
        Self(unsafe { std::slice::from_raw_parts(start, (word >> 32) as usize / ENTRY + 1) })
    }

    /// The entry that has this key, or the free one where it would go.
    fn entry(self, key: u32) -> &'static AtomicU64 {
        let entries = (key as usize / ENTRY..).map(|index| &self.0[index & (self.0.len() - 1)]);
        let is_it = |entry: &&AtomicU64| [0, key].contains(&(entry.load(Ordering::Acquire) as u32));
        { entries }.find(is_it).expect("a table has a free entry")
    }

    fn get(self, key: MetaOffset) -> Option<i32> {
        let entry = self.entry(key.0 as u32).load(Ordering::Acquire);
        (entry as i32 == key.0).then_some((entry >> 32) as i32)
    }

    fn insert(class: &Class, key: MetaOffset, value: i32) {
        static LOCK: Mutex<()> = Mutex::new(());
        let _guard = LOCK.lock();
        let mut table = Self::of(class);
        let used = || table.0.iter().map(|entry| entry.load(Ordering::Relaxed)).filter(|&entry| entry != 0);
        // Compiled code tries only the first entry inline, so a collision is worth some room.
        let (count, home) = (used().count() + 1, &table.0[(key.0 as u32 as usize / ENTRY) & (table.0.len() - 1)]);
        if count * 2 > table.0.len() || home.load(Ordering::Relaxed) != 0 && count * 8 > table.0.len() {
            let larger = Self(class.owner().arena.alloc_with((table.0.len() * 2).max(4), |_| AtomicU64::new(0)));
            used().for_each(|entry| larger.entry(entry as u32).store(entry, Ordering::Relaxed));
            let (start, mask) = (Meta::of(&larger.0[0]).offset().0 as u32, (larger.0.len() - 1) * ENTRY);
            class.header.lookup.store((mask as u64) << 32 | u64::from(start), Ordering::Release);
            table = larger;
        }
        table.entry(key.0 as u32).store(u64::from(value as u32) << 32 | u64::from(key.0 as u32), Ordering::Release);
    }
}

/// Drops the answers about dead classes from a class's table. The world is stopped.
pub(crate) fn purge(class: &Class, dead: &Condemned) {
    let table = Lookup::of(class);
    let is_dead = |entry: u64| dead.contains_offset(MetaOffset(entry as i32));
    if table.0.iter().any(|entry| is_dead(entry.load(Ordering::Relaxed))) {
        let entries: Vec<_> = table.0.iter().map(|entry| entry.swap(0, Ordering::Relaxed)).collect();
        for entry in entries.into_iter().filter(|&entry| entry != 0 && !is_dead(entry)) {
            table.entry(entry as u32).store(entry, Ordering::Relaxed);
        }
    }
}

/// Answers a subtype check that the class's lookup table could not, and adds the answer to it.
pub fn learn_subtype(class: &'static Class, other: &'static Class) -> bool {
    let answer = class.is_subtype_of(other);
    Lookup::insert(class, Meta::of(other).offset(), answer.into());
    answer
}

/// The key under which lookup tables hold the selection for `method`, as called through `interface`. Its class is the
/// interface that the receiver must implement, and its [`Method::original`] is `method`.
pub fn interface_key(interface: &'static Class, method: &'static Method) -> &'static Method {
    if method.class() == interface {
        return method;
    }
    let loader = interface.owner();
    let hash = (Meta::of(interface).offset().0 ^ Meta::of(method).offset().0.rotate_left(13)) as u32;
    let make = || {
        let mut key =
            method.derive(interface, method.descriptor(), access::PUBLIC | access::ABSTRACT, EntryKind::Native);
        key.header.vtable_offset = BY_LOOKUP;
        Meta::of(&*loader.arena.alloc(key))
    };
    let is_it = |key: &Meta<Method>| key.class() == interface && key.get().original() == method;
    loader.derived.lock().find_or_insert(&loader.arena, hash, is_it, make).get()
}

/// Why a class has no method to run.
pub enum Unselected {
    /// It does not implement the interface.
    Unrelated,
    Abstract,
    /// Several default methods are equally specific.
    Conflict(&'static Method, &'static Method),
}

/// The default method that `class` inherits for `method`.
pub(super) fn default_for(class: &'static Class, method: &'static Method) -> Result<&'static Method, Unselected> {
    let candidates = most_specific(class, method.name(), method.descriptor(), method.file().hash());
    let mut bodies = candidates.into_iter().filter(|method| !method.is(access::ABSTRACT));
    match (bodies.next(), bodies.next()) {
        (Some(only), None) => Ok(only),
        (Some(first), Some(second)) => Err(Unselected::Conflict(first, second)),
        _ => Err(Unselected::Abstract),
    }
}

/// What instances of `class` run for a resolved method or an [`interface_key`]. It may be abstract. No Java code runs.
pub fn find_selected(class: &'static Class, key: &'static Method) -> Result<&'static Method, Unselected> {
    if key.class().is_interface() && !class.is_subtype_of(key.class()) {
        return Err(Unselected::Unrelated);
    }
    let method = if key.header.vtable_offset == BY_LOOKUP { key.original() } else { key };
    match method.header.vtable_offset {
        NOT_VIRTUAL => Ok(method),
        BY_LOOKUP => {
            let (name, descriptor, hash) = (method.name(), method.descriptor(), method.file().hash());
            let declared = class.chain().filter_map(|class| class.declared_method_hashed(name, descriptor, hash));
            let overrider = { declared }.find(|method| !method.is(access::PRIVATE | access::STATIC));
            overrider.map_or_else(|| default_for(class, method), Ok)
        }
        offset => Ok(class.virtual_method(offset)),
    }
}

/// The error for a call of `method` on an instance of `class`.
pub fn throw_unselected(cx: &mut Cx, class: &Class, key: &'static Method, why: Unselected) -> crate::Thrown {
    let method = key.original();
    match why {
        Unselected::Unrelated => {
            let interface = key.class();
            throw!(
                cx,
                IncompatibleClassChangeError,
                "Class {class} does not implement the requested interface {interface}"
            )
        }
        Unselected::Conflict(first, second) => {
            let [first, second] =
                [first, second].map(|m| format!("{}.{}", mutf8::to_str(m.class().name()), mutf8::to_str(m.name())));
            throw!(cx, IncompatibleClassChangeError, "Conflicting default methods: {first} {second}")
        }
        Unselected::Abstract => {
            let text = method.to_string().replacen(&format!("{}.", method.class()), "", 1);
            let (modifier, kind) =
                (if method.is(access::ABSTRACT) { "abstract " } else { "" }, describe::kind(method.class()));
            throw!(
                cx,
                AbstractMethodError,
                "Receiver class {class} does not define or inherit an implementation of the resolved method \
                 '{modifier}{text}' of {kind} {}.",
                method.class()
            )
        }
    }
}

/// `invokevirtual`'s selection for a resolved method, or an [`interface_key`], with its errors.
pub fn select(cx: &mut Cx, class: &'static Class, key: &'static Method) -> Throws<&'static Method> {
    let offset = Meta::of(key).offset();
    if let Some(known) = Lookup::of(class).get(offset).filter(|_| key.class().is_interface()) {
        // SAFETY: the value for a method's key is a method.
        return Ok(unsafe { Meta::<Method>::from_offset(MetaOffset(known)) }.expect("a method").get());
    }
    let selected =
        find_selected(class, key).and_then(|m| if m.is(access::ABSTRACT) { Err(Unselected::Abstract) } else { Ok(m) });
    let selected = selected.map_err(|why| throw_unselected(cx, class, key, why))?;
    if key.class().is_interface() {
        let method = key.original();
        let doing = || format!("selecting '{selected}' for '{method}'");
        constraints::require(cx, method.descriptor(), selected.class(), method.class(), doing)?;
        if selected.is(access::PUBLIC | access::PRIVATE) {
            Lookup::insert(class, offset, Meta::of(selected).offset().0);
        }
    }
    Ok(selected)
}

/// `invokeinterface`'s selection, which also requires the method to be public or private.
pub fn select_interface(cx: &mut Cx, class: &'static Class, key: &'static Method) -> Throws<&'static Method> {
    if let Ok(found) = find_selected(class, key)
        && !found.is(access::PUBLIC | access::PRIVATE)
    {
        return Err(throw!(cx, IllegalAccessError, "'{found}'"));
    }
    select(cx, class, key)
}
