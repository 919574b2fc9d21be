//! A method of a loaded class.

use std::fmt;

use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32, AtomicUsize, Ordering};

use dewar_classfile::flow::FrameState;
use dewar_classfile::{BasicType, Code, access, descriptor, mutf8, op};
use dewar_layout::MetaOffset;
use dewar_layout::method::{EntryKind, INTERPRETER_ENTRY, MethodHeader, NOT_VIRTUAL};
use dewar_layout::space::METADATA;

use crate::{Class, Meta, MetaSlice};

/// What the JDK's own annotations say of a method. They mean nothing outside the boot and platform loaders.
pub mod hint {
    pub const CALLER_SENSITIVE: u32 = 1 << 1;
    /// Left out of stack traces. All methods of hidden classes are.
    pub const HIDDEN: u32 = 1 << 2;
    pub const FORCE_INLINE: u32 = 1 << 3;
    pub const DONT_INLINE: u32 = 1 << 4;
    pub const LAMBDA_FORM: u32 = 1 << 5;
    pub const INTRINSIC_CANDIDATE: u32 = 1 << 6;
    pub const RESERVED_STACK: u32 = 1 << 7;
    pub const CHANGES_CURRENT_THREAD: u32 = 1 << 8;
    pub const SCOPED: u32 = 1 << 9;

    pub(super) const KNOWN: u32 = 1;
    pub(super) const MONITORS_KNOWN: u32 = 1 << 30;
    pub(super) const MONITORS: u32 = 1 << 31;

    pub(super) fn of(annotation: &[u8]) -> u32 {
        match annotation {
            b"Ljdk/internal/reflect/CallerSensitive;" => CALLER_SENSITIVE,
            b"Ljdk/internal/vm/annotation/Hidden;" => HIDDEN,
            b"Ljdk/internal/vm/annotation/ForceInline;" => FORCE_INLINE,
            b"Ljdk/internal/vm/annotation/DontInline;" => DONT_INLINE,
            b"Ljava/lang/invoke/LambdaForm$Compiled;" => LAMBDA_FORM,
            b"Ljdk/internal/vm/annotation/IntrinsicCandidate;" => INTRINSIC_CANDIDATE,
            b"Ljdk/internal/vm/annotation/ReservedStackAccess;" => RESERVED_STACK,
            b"Ljdk/internal/vm/annotation/ChangesCurrentThread;" => CHANGES_CURRENT_THREAD,
            b"Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => SCOPED,
            _ => 0,
        }
    }
}

/// What sets a method that the VM made apart from the declared one that it stands for.
struct Derived {
    original: Meta<Method>,
    descriptor: MetaSlice<u8>,
}

#[repr(C)]
pub struct Method {
    pub header: MethodHeader,
    class: Meta<Class>,
    index: u16,
    flags: u16,
    /// The number of this method's [`super::method_state::MethodState`], or 0 while it has none.
    pub(super) state: AtomicU32,
    derived: Option<Meta<Derived>>,
}

impl Method {
    /// Where generated code finds the class's `MetaOffset`, the position in it, and the access flags.
    pub const CLASS_OFFSET: usize = std::mem::offset_of!(Self, class);
    pub const INDEX_OFFSET: usize = std::mem::offset_of!(Self, index);
    pub const FLAGS_OFFSET: usize = std::mem::offset_of!(Self, flags);

    pub(super) fn new(class: Meta<Class>, file: dewar_classfile::Method, pool: MetaOffset, vtable_offset: i32) -> Self {
        let (code, argument_slots) = (file.code(), file.argument_slots());
        let header = MethodHeader {
            entry: AtomicUsize::new(INTERPRETER_ENTRY),
            code: AtomicI32::new(0),
            pool,
            calls_left: AtomicI32::new(0),
            loops_left: AtomicI32::new(0),
            vtable_offset,
            max_locals: code.map_or(0, Code::max_locals).max(argument_slots),
            max_stack: code.map_or(0, Code::max_stack),
            argument_slots,
            result_slots: file.return_type().slots() as u8,
            kind: AtomicU8::new(if code.is_some()
                && crate::math::replacement(file.class().name(), || file.name()).is_none()
            {
                EntryKind::Unprepared
            } else {
                EntryKind::Native
            } as u8),
            hints: AtomicU32::new(0),
        };
        Self { header, class, index: file.index(), flags: file.flags(), state: AtomicU32::new(0), derived: None }
    }

    /// The declared method at `address`, if there still is one: agents keep ids beyond the unloading of their classes.
    pub fn at(address: usize) -> Option<&'static Self> {
        let word = |address: usize| {
            let is_readable = METADATA.contains(address) && address.is_multiple_of(size_of::<i32>());
            // SAFETY: all of the region is mapped, and any bits will do.
            is_readable.then(|| unsafe { AtomicI32::from_ptr(address as *mut _) }.load(Ordering::Relaxed))
        };
        crate::try_vm()?;
        let class = MetaOffset(word(address.checked_add(Self::CLASS_OFFSET)?)?).address();
        let table = class + std::mem::offset_of!(Class, methods);
        let (first, count) = (MetaOffset(word(table)?).address(), word(table + size_of::<i32>())? as usize);
        let distance = address.checked_sub(first).filter(|distance| distance.is_multiple_of(size_of::<Self>()))?;
        // SAFETY: the class that it names has a method there.
        (distance / size_of::<Self>() < count).then(|| unsafe { &*(address as *const Self) })
    }

    /// A method of `class` that stands for this one, with a descriptor and a way in of its own.
    pub(crate) fn derive(&'static self, class: &'static Class, descriptor: &[u8], flags: u16, kind: EntryKind) -> Self {
        let arena = &class.owner().arena;
        let derived = arena.alloc(Derived { original: Meta::of(self), descriptor: arena.copy(descriptor) });
        let mut method = Self::new(Meta::of(class), self.file(), self.header.pool, NOT_VIRTUAL);
        method.header.argument_slots = descriptor::parameter_slots(descriptor) as u16 + u16::from(!self.is_static());
        method.header.max_locals = method.header.argument_slots;
        method.header.result_slots = descriptor::return_type(descriptor).slots() as u8;
        method.header.kind = AtomicU8::new(kind as u8);
        Self { flags, derived: Some(Meta::of(&*derived)), ..method }
    }

    /// The declared method: this one, unless the VM derived it.
    #[inline]
    pub fn original(&'static self) -> &'static Method {
        self.derived.map_or(self, |derived| derived.original.get())
    }

    #[inline]
    pub fn class(&self) -> &'static Class {
        self.version().principal()
    }

    /// The version of its class that has its class file, and the constant pool that its instructions name.
    #[inline]
    pub fn version(&self) -> &'static Class {
        self.class.get()
    }

    /// The declaration in the class file.
    #[inline]
    pub fn file(&self) -> dewar_classfile::Method<'static> {
        self.derived.map_or(self.class, |derived| derived.original.class).file().method(self.index)
    }

    /// The position in the class file, and in its version's [`Class::methods`].
    pub fn index(&self) -> u16 {
        self.index
    }

    #[inline]
    pub fn name(&self) -> &'static [u8] {
        self.file().name()
    }

    #[inline]
    pub fn descriptor(&self) -> &'static [u8] {
        self.derived.map_or_else(|| self.file().descriptor(), |derived| derived.descriptor.get())
    }

    #[inline]
    pub fn return_type(&self) -> BasicType {
        descriptor::return_type(self.descriptor())
    }

    /// The original bytecode and its tables.
    #[inline]
    pub fn code(&self) -> Option<Code<'static>> {
        self.derived.is_none().then(|| self.file().code())?
    }

    /// Where the interpreter's copy of the bytecode starts, once there is one.
    #[inline]
    pub fn code_address(&self) -> usize {
        MetaOffset(self.header.code.load(Ordering::Acquire)).address()
    }

    #[inline]
    pub fn flags(&self) -> u16 {
        self.flags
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

    pub fn is_constructor(&self) -> bool {
        self.name() == b"<init>"
    }

    /// Whether it is a native method that a function implements, which `invokeBasic` and its kin are not.
    #[inline]
    pub fn runs_natively(&self) -> bool {
        self.is(access::NATIVE) && self.derived.is_none()
    }

    /// Whether it has any of these [`hint`]s.
    #[inline]
    pub fn has(&self, hints: u32) -> bool {
        let known = self.header.hints.load(Ordering::Relaxed);
        (if known & hint::KNOWN == 0 { self.read_hints() } else { known }) & hints != 0
    }

    #[cold]
    fn read_hints(&self) -> u32 {
        let mut hints = hint::KNOWN | if self.class.is_hidden() { hint::HIDDEN } else { 0 };
        if self.class.loader().is_privileged() {
            let switches_stacks =
                self.is(access::NATIVE) && self.class.name() == crate::continuations::CLASS.as_bytes();
            hints |= if switches_stacks { hint::HIDDEN } else { 0 };
            hints = self.file().attributes().annotation_types().fold(hints, |hints, name| hints | hint::of(name));
        }
        self.header.hints.fetch_or(hints, Ordering::Relaxed);
        hints
    }

    /// Whether it is synchronized, or has instructions that enter or leave monitors.
    pub fn uses_monitors(&self) -> bool {
        let mut known = self.header.hints.load(Ordering::Relaxed);
        if known & hint::MONITORS_KNOWN == 0 {
            let is_monitor = |opcode| matches!(opcode, op::MONITORENTER | op::MONITOREXIT);
            // Searching the bytes first spares nearly every method the decoding.
            let candidate = self.code().filter(|code| code.bytes().iter().any(|&byte| is_monitor(byte)));
            let uses =
                candidate.is_some_and(|code| code.instructions().any(|instruction| is_monitor(instruction.opcode)));
            known = hint::MONITORS_KNOWN | if uses || self.is(access::SYNCHRONIZED) { hint::MONITORS } else { 0 };
            self.header.hints.fetch_or(known, Ordering::Relaxed);
        }
        known & hint::MONITORS != 0
    }

    /// The slots that a frame keeps before the instruction at `bci`. See [`FrameMaps::held_at`].
    pub fn frame_state(&self, bci: u32, return_address: &dyn Fn(usize) -> u32) -> FrameState {
        self.frame_maps().held_at(bci, return_address)
    }

    /// Whether `-XX:+TraceBytecodes` shows it. `Object.<init>` is left out, as the interpreter seldom calls it.
    #[inline]
    pub fn is_traced(&self) -> bool {
        let flags = &crate::vm().options.flags;
        let is_object_constructor = || self.class.superclass().is_none() && self.is_constructor();
        flags.trace_bytecodes && !is_object_constructor() && flags.trace_methods.matches(self.class.name(), self.name())
    }

    /// The source line of the instruction at `bci`.
    pub fn line(&self, bci: u32) -> Option<u16> {
        self.code()?.line_number(bci)
    }
}

impl PartialEq for Method {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// A method as error messages name it: `int java.lang.String.indexOf(int, int)`.
pub fn signature(class: impl fmt::Display, name: &[u8], descriptor: &[u8]) -> String {
    let result = descriptor::java_type(descriptor::return_descriptor(descriptor));
    format!("{result} {class}.{}({})", mutf8::to_str(name), descriptor::java_parameters(descriptor))
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&signature(self.class(), self.name(), self.descriptor()))
    }
}
