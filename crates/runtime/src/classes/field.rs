//! A field of a loaded class.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use dewar_classfile::{BasicType, access, mutf8};
use dewar_layout::MetaOffset;

use crate::{Class, Cx, Handle, Meta, Value};

/// A field that the VM adds to a class of the JDK, unless this JDK declares it. Reflection does not see it.
pub(super) struct Injected {
    pub class: &'static str,
    pub name: &'static str,
    pub descriptor: &'static str,
}

const fn injected(class: &'static str, name: &'static str, descriptor: &'static str) -> Injected {
    Injected { class, name, descriptor }
}

/// The first three are laid out as [`dewar_layout::object::mirror`] says.
pub(super) static INJECTED: &[Injected] = &[
    injected("java/lang/Class", "vmclass", "I"),
    injected("java/lang/Class", "vmsize", "I"),
    injected("java/lang/Class", "vmstatics", "I"),
    injected("java/lang/Class", "protectionDomain", "Ljava/lang/Object;"),
    injected("java/lang/Class", "signers", "Ljava/lang/Object;"),
    injected("java/lang/ClassLoader", "vmloader", "I"),
    injected("java/lang/Module", "vmmodule", "I"),
    injected("java/lang/invoke/MemberName", "vmtarget", "I"),
    injected("java/lang/invoke/ResolvedMethodName", "vmtarget", "I"),
    injected("java/lang/invoke/ResolvedMethodName", "vmholder", "Ljava/lang/Object;"),
    injected("java/lang/VirtualThread", "vmmonitor", "Ljava/lang/Object;"),
    injected("java/lang/VirtualThread", "vmplace", "B"),
    injected("java/lang/VirtualThread", "vmwaits", "Z"),
    injected("jdk/internal/vm/Continuation", "vmwords", "[J"),
    injected("jdk/internal/vm/Continuation", "vmreferences", "[Ljava/lang/Object;"),
];

/// Marks an injected field in [`Field::flags`].
pub(super) const INJECTED_FLAG: u16 = 0x8000;

#[repr(C)]
pub struct Field {
    /// Where it lies in an instance, or for a static field in the class's mirror.
    pub offset: u32,
    /// The root cell of the class's mirror.
    pub mirror: MetaOffset,
    pub(super) class: Meta<Class>,
    /// The position in the class file, or in [`INJECTED`].
    pub(super) index: u16,
    pub flags: u16,
    pub kind: BasicType,
    /// For the compilers: whether a method other than the initialiser sets this static final field.
    pub is_set_late: Verdict,
}

/// An answer that is worked out once, in one byte.
#[derive(Default)]
pub struct Verdict(AtomicU8);

impl Verdict {
    pub fn get_or_init(&self, find: impl FnOnce() -> bool) -> bool {
        if self.0.load(Relaxed) == 0 {
            self.0.store(1 + u8::from(find()), Relaxed);
        }
        self.0.load(Relaxed) == 2
    }
}

impl Field {
    #[inline]
    pub fn class(&self) -> &'static Class {
        self.class.get()
    }

    /// The declaration in the class file. A field that the VM added has none.
    pub fn file(&self) -> Option<dewar_classfile::Field<'static>> {
        (!self.is(INJECTED_FLAG)).then(|| self.class.file().field(self.index))
    }

    /// The position in the class file, and in [`Class::fields`].
    pub fn index(&self) -> u16 {
        self.index
    }

    pub fn name(&self) -> &'static [u8] {
        self.file().map_or_else(|| INJECTED[usize::from(self.index)].name.as_bytes(), |file| file.name())
    }

    pub fn descriptor(&self) -> &'static [u8] {
        self.file().map_or_else(|| INJECTED[usize::from(self.index)].descriptor.as_bytes(), |file| file.descriptor())
    }

    /// Whether it has any of these [`access`] flags.
    #[inline]
    pub fn is(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.is(access::STATIC)
    }

    /// Whether the JDK has marked it `@Stable`: it changes at most once, from its default.
    pub fn is_stable(&self) -> bool {
        let marked = |file: dewar_classfile::Field| {
            file.attributes().annotation_types().any(|name| name == b"Ljdk/internal/vm/annotation/Stable;")
        };
        self.class.loader().is_privileged() && self.file().is_some_and(marked)
    }

    /// Whether it is final beyond the reach of reflection: static, or in a hidden class or a record.
    pub fn is_trusted_final(&self) -> bool {
        self.is(access::FINAL) && (self.is_static() || self.class.is_hidden() || self.class().is_record())
    }

    /// Reads the field of `holder`: an instance of the class, or its mirror.
    pub fn get<'s>(&self, cx: &Cx<'s>, holder: Handle) -> Value<'s> {
        holder.get_value(cx, self.offset, self.kind)
    }

    /// Writes the field of `holder`: an instance of the class, or its mirror.
    pub fn set(&self, cx: &Cx, holder: Handle, value: Value) {
        holder.set_value(cx, self.offset, self.kind, value);
        if self.is(access::VOLATILE) {
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        }
    }
}

impl Class {
    /// `Class.isRecord`.
    pub fn is_record(&self) -> bool {
        let extends_record = self.superclass().is_some_and(|parent| parent.name() == b"java/lang/Record");
        extends_record && self.is_final() && self.file().record_components().is_some()
    }
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// `java.lang.String.value`.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.class(), mutf8::to_str(self.name()))
    }
}
