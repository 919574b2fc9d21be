//! The JDK's classes and members that the VM itself uses, named where they are used and looked up once.

use std::sync::atomic::{AtomicU32, Ordering};

use dewar_classfile::{BasicType, mutf8};
use dewar_layout::Ref;

use crate::classes::load;
use crate::linking::members;
use crate::{AtomicMeta, Class, Cx, Method, Slot, Throws, globals, throw};

/// `class!(cx, "java/lang/String")` loads a boot class and gives a `Throws<&Class>`. `class!("java/lang/String")` gives
/// the `&Class` of one that is known to be loaded.
#[macro_export]
macro_rules! class {
    ($cx:expr, $name:expr) => {{
        static KNOWN: $crate::known::KnownClass = $crate::known::KnownClass::new($name);
        KNOWN.load($cx)
    }};
    ($name:expr) => {{
        static KNOWN: $crate::known::KnownClass = $crate::known::KnownClass::new($name);
        KNOWN.loaded().unwrap_or_else(|| panic!("{} is not loaded", $name))
    }};
}

/// `field!("java/lang/String", "coder": i8)` gives the `Slot` of a field of a loaded boot class. The type is a
/// `Primitive`, or `Ref`. A static field's slot is in the class's mirror.
#[macro_export]
macro_rules! field {
    ($class:expr, $name:literal: $type:ty) => {{
        static KNOWN: $crate::known::KnownField = $crate::known::KnownField::new($class, $name);
        KNOWN.slot::<$type>()
    }};
}

/// `method!(cx, "java/lang/Thread", "exit", "()V")` loads a boot class and gives a `Throws<&Method>`.
#[macro_export]
macro_rules! method {
    ($cx:expr, $class:expr, $name:expr, $descriptor:expr) => {{
        static KNOWN: $crate::known::KnownMethod = $crate::known::KnownMethod::new($class, $name, $descriptor);
        KNOWN.load($cx)
    }};
}

pub struct KnownClass {
    name: &'static str,
    class: AtomicMeta<Class>,
}

impl KnownClass {
    pub const fn new(name: &'static str) -> Self {
        Self { name, class: AtomicMeta::none() }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    #[inline]
    pub fn loaded(&self) -> Option<&'static Class> {
        self.class.get().or_else(|| Some(self.class.set_once(globals().boot_loader().find(self.name.as_bytes())?)))
    }

    #[inline]
    pub fn load(&self, cx: &mut Cx) -> Throws<&'static Class> {
        match self.class.get() {
            Some(class) => Ok(class),
            None => Ok(self.class.set_once(load::load(cx, globals().boot_loader(), self.name.as_bytes())?)),
        }
    }
}

pub struct KnownField {
    class: &'static str,
    name: &'static str,
    offset: AtomicU32,
}

/// A type that a [`Slot`] can have.
pub trait FieldType {
    fn fits(kind: BasicType) -> bool;
}

impl<T: crate::Primitive> FieldType for T {
    fn fits(kind: BasicType) -> bool {
        kind.primitive_size() == Some(size_of::<T>() as u32)
    }
}

impl FieldType for Ref {
    fn fits(kind: BasicType) -> bool {
        kind == BasicType::Reference
    }
}

impl KnownField {
    pub const fn new(class: &'static str, name: &'static str) -> Self {
        Self { class, name, offset: AtomicU32::new(0) }
    }

    #[inline]
    pub fn slot<T: FieldType>(&self) -> Slot<T> {
        Slot::at(match self.offset.load(Ordering::Relaxed) {
            0 => self.find(T::fits),
            offset => offset,
        })
    }

    #[cold]
    fn find(&self, fits: fn(BasicType) -> bool) -> u32 {
        let class = globals().boot_loader().find(self.class.as_bytes());
        let field = class.and_then(|class| class.field_named(self.name.as_bytes())).filter(|field| fits(field.kind));
        let field = field.unwrap_or_else(|| panic!("this JDK has no loaded field {}.{}", self.class, self.name));
        self.offset.store(field.offset, Ordering::Relaxed);
        field.offset
    }
}

pub struct KnownMethod {
    class: KnownClass,
    name: &'static str,
    descriptor: &'static str,
    method: AtomicMeta<Method>,
}

impl KnownMethod {
    pub const fn new(class: &'static str, name: &'static str, descriptor: &'static str) -> Self {
        Self { class: KnownClass::new(class), name, descriptor, method: AtomicMeta::none() }
    }

    #[inline]
    pub fn load(&self, cx: &mut Cx) -> Throws<&'static Method> {
        self.method.get().map_or_else(|| self.find(cx), Ok)
    }

    #[cold]
    fn find(&self, cx: &mut Cx) -> Throws<&'static Method> {
        let class = self.class.load(cx)?;
        Ok(self.method.set_once(require_method(cx, class, self.name, self.descriptor)?))
    }
}

/// A method that `class` declares or inherits, or else a `NoSuchMethodError`.
pub fn require_method(cx: &mut Cx, class: &'static Class, name: &str, descriptor: &str) -> Throws<&'static Method> {
    members::find_method(class, &mutf8::from_str(name), &mutf8::from_str(descriptor))
        .ok_or_else(|| throw!(cx, NoSuchMethodError, "{class}.{name}{descriptor}"))
}
