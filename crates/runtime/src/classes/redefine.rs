//! Giving loaded classes new class files. Only the bodies of methods may change; see [`super::versions`].

use dewar_classfile::{ClassFile, FormatErrorKind, Indices};

use super::define::{self, Definition};
use super::{link, verify};
use crate::code::dependencies;
use crate::{Class, Cx, Method};

/// Why a class cannot be redefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Unmodifiable,
    Malformed,
    UnsupportedVersion,
    OtherName,
    Hierarchy,
    ClassModifiers,
    /// The nest, the permitted subclasses or the record's components.
    ClassAttribute,
    Fields,
    MethodAdded,
    MethodDeleted,
    MethodModifiers,
    Unverifiable,
    OutOfMemory,
}

fn require(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    holds.then_some(()).ok_or(refusal)
}

impl Class {
    /// Whether agents may redefine it.
    pub fn is_modifiable(&self) -> bool {
        // The VM builds the frames of continuations' methods itself.
        self.class_file().is_some() && !self.is_hidden() && self.name() != b"jdk/internal/vm/Continuation"
    }
}

/// The names in the attributes that must not change.
fn relations<'a>(file: ClassFile<'a>) -> [Option<Vec<&'a [u8]>>; 4] {
    let names = |indices: Indices| {
        let mut names = Vec::from_iter(indices.map(|index| file.class_name(index)));
        names.sort_unstable();
        names
    };
    [
        file.nest_host().map(|host| vec![file.class_name(host)]),
        Some(names(file.nest_members())),
        file.permitted_subclasses().map(names),
        file.record_components().map(|all| all.flat_map(|it| [it.name, it.descriptor]).collect()),
    ]
}

fn compare<'a>(old: ClassFile<'a>, new: ClassFile<'a>) -> Result<(), Refusal> {
    require(old.name() == new.name(), Refusal::OtherName)?;
    require(old.super_name() == new.super_name() && old.interfaces().eq(new.interfaces()), Refusal::Hierarchy)?;
    require(old.flags() == new.flags(), Refusal::ClassModifiers)?;
    require(relations(old) == relations(new), Refusal::ClassAttribute)?;
    let fields = |file: ClassFile<'a>| file.fields().map(|field| (field.name(), field.descriptor(), field.flags()));
    require(fields(old).eq(fields(new)), Refusal::Fields)?;
    for method in new.methods() {
        let before = old.find_method(method.name(), method.descriptor(), method.hash()).ok_or(Refusal::MethodAdded)?;
        require(before.flags() == method.flags(), Refusal::MethodModifiers)?;
    }
    require(old.method_count() == new.method_count(), Refusal::MethodDeleted)
}

/// A redefinition that has passed every check.
pub struct Replacement {
    version: &'static Class,
    base: Option<Vec<u8>>,
}

impl Replacement {
    /// `base` is what later retransformations start from, if that is not `bytes`.
    pub fn new(cx: &mut Cx, class: &'static Class, bytes: &[u8], base: Option<Vec<u8>>) -> Result<Self, Refusal> {
        require(class.is_modifiable(), Refusal::Unmodifiable)?;
        let definition = Definition { loader: class.loader(), bytes, is_transformed: true, ..Definition::new() };
        let (index, _) = define::parse(&definition).map_err(|error| match error.kind {
            FormatErrorKind::UnsupportedClassVersion => Refusal::UnsupportedVersion,
            _ => Refusal::Malformed,
        })?;
        let file = ClassFile::new(bytes, &index);
        compare(class.file(), file)?;
        // No caller runs the constructor of `Object`.
        let keeps_constructor = |method: dewar_classfile::Method| {
            method.name() != b"<init>"
                || class.declared_method(b"<init>", b"()V").is_some_and(|it| it.file().runs_like(method))
        };
        require(class.superclass().is_some() || file.methods().all(keeps_constructor), Refusal::Unmodifiable)?;
        let checked = super::unload::make_room(cx, class.loader(), bytes.len() * 4).and_then(|()| {
            let version = class.new_version(file);
            link::link(cx, class)?;
            // An agent that passes is given the same bytes again and again.
            let is_known = class.unchecked || bytes == class.newest_version().file().bytes();
            if is_known { Ok(()) } else { verify::verify(cx, version) }.map(|()| version)
        });
        checked.map(|version| Self { version, base }).map_err(|_| {
            let is_full = cx.exception_is("java/lang/OutOfMemoryError");
            cx.clear_exception();
            if is_full { Refusal::OutOfMemory } else { Refusal::Unverifiable }
        })
    }

    /// A method that has not changed keeps its body, and with that its profile and its compiled code.
    fn changed(&self) -> Vec<&'static Method> {
        let has_changed = |method: &&'static Method| {
            let (old, new) = (method.declared().newest().file(), method.file());
            !(old.runs_like(new) && old.looks_like(new))
        };
        self.version.methods().iter().filter(has_changed).collect()
    }
}

/// Has all the classes change at one moment. Frames go on in the bodies that they are running.
pub fn replace(cx: &mut Cx, all: &[Replacement]) {
    let _hierarchy = link::lock_hierarchy(cx);
    let changed: Vec<_> = all.iter().map(Replacement::changed).collect();
    let outgoing: Vec<_> = changed.iter().flatten().map(|body| body.declared().newest()).collect();
    dependencies::invalidate_users(cx, &outgoing);
    cx.stop_the_world(|_, _| {
        for (Replacement { version, base }, changed) in all.iter().zip(&changed) {
            version.principal().adopt(version, changed);
            version.principal().set_base_bytes(base.as_deref());
        }
    });
}
