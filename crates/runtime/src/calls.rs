//! Calls from the runtime into Java.

use std::mem::MaybeUninit;

use dewar_classfile::BasicType;
use dewar_layout::Ref;

use crate::classes::init;
use crate::linking::select;
use crate::{Class, Cx, Handle, Meta, Method, Throws, exceptions, known, vm};

/// A value on Java's operand stack: `boolean`, `byte`, `char` and `short` are `Int`.
#[derive(Clone, Copy)]
pub enum Value<'s> {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Ref(Option<Handle<'s>>),
}

/// A slice of [`Value`]s, from anything that converts to them.
#[macro_export]
macro_rules! args {
    ($($value:expr),* $(,)?) => { &[$($crate::Value::from($value)),*] };
}

macro_rules! conversions {
    ($($type:ty => $variant:ident),*) => {$(
        impl<'s> From<$type> for Value<'s> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions!(bool => Int, i32 => Int, i64 => Long, f32 => Float, f64 => Double);
conversions!(Handle<'s> => Ref, Option<Handle<'s>> => Ref);

impl<'s> Value<'s> {
    /// The value of this type whose bits a slot or register holds. Small integers are narrowed.
    ///
    /// # Safety
    /// The bits of a reference are as [`Cx::handle`] requires.
    #[inline]
    pub unsafe fn from_bits(cx: &Cx<'s>, kind: BasicType, bits: u64) -> Self {
        match kind {
            // SAFETY: the caller's promise.
            BasicType::Reference => Self::Ref(unsafe { cx.handle(Ref(bits as u32)) }),
            primitive => Self::primitive(primitive, bits),
        }
    }

    /// As [`Self::from_bits`], but any reference is null.
    #[inline]
    pub fn primitive(kind: BasicType, bits: u64) -> Self {
        match kind {
            BasicType::Void => Self::Void,
            BasicType::Boolean => Self::Int((bits as u8 != 0).into()),
            BasicType::Byte => Self::Int((bits as i8).into()),
            BasicType::Char => Self::Int((bits as u16).into()),
            BasicType::Short => Self::Int((bits as i16).into()),
            BasicType::Int => Self::Int(bits as i32),
            BasicType::Long => Self::Long(bits as i64),
            BasicType::Float => Self::Float(f32::from_bits(bits as u32)),
            BasicType::Double => Self::Double(f64::from_bits(bits)),
            BasicType::Reference => Self::Ref(None),
        }
    }

    /// The bits of a slot that holds this value. Those of a reference are good until the next safepoint.
    #[inline]
    pub fn bits(self, cx: &Cx) -> u64 {
        match self {
            Self::Void => 0,
            Self::Int(value) => (value as u32).into(),
            Self::Long(value) => value as u64,
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits(),
            Self::Ref(object) => cx.raw(object).0.into(),
        }
    }

    /// Panics unless this is a reference.
    pub fn object(self) -> Option<Handle<'s>> {
        let Self::Ref(object) = self else { panic!("not a reference") };
        object
    }

    /// Panics unless this is an `Int`.
    pub fn int(self) -> i32 {
        let Self::Int(value) = self else { panic!("not an int") };
        value
    }

    /// Panics unless this is a `Long`.
    pub fn long(self) -> i64 {
        let Self::Long(value) = self else { panic!("not a long") };
        value
    }
}

/// The most slots that a method's arguments take (JVMS 4.3.3), with one for an appendix.
const MAX_SLOTS: usize = 256;

/// The arguments of a call, as the callee's first locals.
pub struct Slots<'a> {
    words: &'a mut [MaybeUninit<u64>; MAX_SLOTS],
    count: usize,
}

impl Slots<'_> {
    /// `is_wide` is for a `long` or `double`.
    #[inline]
    pub fn push(&mut self, bits: u64, is_wide: bool) {
        self.words[self.count].write(bits);
        self.count += usize::from(is_wide);
        self.words[self.count].write(bits);
        self.count += 1;
    }
}

impl<'s> Cx<'s> {
    /// Calls exactly this method, after initialising its class if it is static. The receiver, which is not null, is the
    /// first argument. The arguments must be of the types that the method declares.
    pub fn call(&mut self, method: &'static Method, arguments: &[Value]) -> Throws<Value<'s>> {
        if method.is_static() {
            init::initialise(self, method.class())?;
        }
        self.call_initialised(method, arguments)
    }

    pub(crate) fn call_initialised(&mut self, method: &'static Method, arguments: &[Value]) -> Throws<Value<'s>> {
        let fill = |cx: &Cx, slots: &mut Slots| {
            arguments.iter().for_each(|it| slots.push(it.bits(cx), matches!(it, Value::Long(_) | Value::Double(_))));
        };
        // SAFETY: the slots hold the method's arguments, and it has just returned the bits.
        unsafe { self.call_with(method, fill).map(|bits| Value::from_bits(self, method.return_type(), bits)) }
    }

    /// Calls a method whose class needs no initialising, and gives the bits of its result.
    ///
    /// # Safety
    /// `fill` pushes arguments of the types that the method declares.
    #[inline]
    pub unsafe fn call_with(&mut self, method: &'static Method, fill: impl FnOnce(&Cx, &mut Slots)) -> Throws<u64> {
        self.check_stack()?;
        let mut slots = Slots { words: &mut [const { MaybeUninit::uninit() }; _], count: 0 };
        fill(self, &mut slots);
        assert!(slots.count == usize::from(method.header.argument_slots), "wrong arguments for {method}");
        // JNI lets native code call Java with an exception pending, which generated code would take for a new one.
        let earlier = self.has_exception().then(|| self.take_exception()).flatten();
        let (method, words) = (Meta::of(method).offset(), slots.words.as_ptr().cast());
        // SAFETY: the thread is running, and the slots hold the method's arguments.
        let bits = unsafe { (vm().hooks.stubs.call)(self.thread(), method, words, slots.count) };
        self.check()?;
        if let Some(earlier) = earlier {
            self.throw(earlier);
        }
        Ok(bits)
    }

    /// Throws a `StackOverflowError` if runtime code has recursed as far as Java code may.
    #[inline]
    pub fn check_stack(&mut self) -> Throws<()> {
        let here = 0u8;
        let is_full = self.thread().overflows(&raw const here as usize);
        if is_full { Err(exceptions::stack_overflow(self)) } else { Ok(()) }
    }

    /// Calls the method that the receiver's class selects for a method of a class or an interface.
    pub fn call_virtual(&mut self, method: &'static Method, arguments: &[Value]) -> Throws<Value<'s>> {
        let receiver = self.non_null(arguments[0].object())?.class(self);
        let selected = select::select(self, receiver, method)?;
        self.call(selected, arguments)
    }

    /// As [`Self::call`], for a method that `class` declares or inherits. It is looked up each time, unlike one from `method!`.
    pub fn call_named(
        &mut self,
        class: &'static Class,
        name: &str,
        descriptor: &str,
        arguments: &[Value],
    ) -> Throws<Value<'s>> {
        let method = known::require_method(self, class, name, descriptor)?;
        self.call(method, arguments)
    }

    /// `new`, and a call of the constructor with this descriptor.
    pub fn construct(&mut self, class: &'static Class, descriptor: &str, arguments: &[Value]) -> Throws<Handle<'s>> {
        let constructor = known::require_method(self, class, "<init>", descriptor)?;
        let object = self.new_object(class)?;
        self.call(constructor, &[&[Value::from(object)], arguments].concat())?;
        Ok(object)
    }
}
