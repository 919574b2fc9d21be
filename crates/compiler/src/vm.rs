//! The compiler's only view of the VM, and the record of everything that it learned there.
//!
//! Classes, methods and objects are numbered in the order in which answers first mention them, starting from the
//! method being compiled. The list of facts therefore names each one by the path that reaches it, and two paths meet
//! exactly when they yield the same number. Asking a fresh [`Vm`] the same questions in the same order checks the list
//! in another process and binds the numbers there.
//!
//! No question loads or initialises a class, or runs Java code.

use borsh::{BorshDeserialize, BorshSerialize};
use dewar_classfile::{BasicType, Method};
use dewar_layout::code_info::Reason;
use dewar_layout::linkage::PROFILED_CLASSES;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct ClassId(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct MethodId(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct ObjectId(pub u16);

impl MethodId {
    /// The method being compiled.
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct ClassInfo {
    /// Bits of [`dewar_layout::class::traits`].
    pub traits: u8,
    /// No other class is a subtype of this one.
    pub is_final: bool,
    pub is_abstract: bool,
    /// See [`dewar_layout::class::ClassHeader::depth`].
    pub depth: u8,
    /// An instance's size in bytes.
    pub size: u32,
    /// For arrays.
    pub element: Option<(BasicType, ClassId)>,
    /// The collector or the VM gives instances a meaning beyond their fields: references, mirrors, finalizers.
    pub is_special: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct MethodInfo {
    pub holder: ClassId,
    /// Whose constant pool its instructions name: the holder, unless an agent has redefined the method.
    pub pool: ClassId,
    /// See [`dewar_layout::method::MethodHeader::vtable_offset`].
    pub vtable_offset: i32,
    /// The method is the JDK's own, so its name may select an intrinsic.
    pub is_trusted: bool,
    pub inlining: Inlining,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Inlining {
    Default,
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct FieldInfo {
    pub holder: ClassId,
    /// For a static field, in the holder's mirror.
    pub offset: u32,
    pub is_volatile: bool,
    pub constancy: Constancy,
    /// The declared class, if it is a reference and that class is loaded.
    pub class: Option<ClassId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Constancy {
    Mutable,
    /// Final, and beyond the reach of reflection.
    Final,
    /// `@Stable`: never changed once it is not zero, and nor are the elements of the arrays that it holds.
    Stable,
}

/// What an invoke instruction is linked to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Callee {
    pub method: MethodId,
    /// The class that the instruction names.
    pub class: ClassId,
    /// Whether the receiver's class selects the method.
    pub dispatches: bool,
    /// The extra last argument of a call site or method handle.
    pub appendix: Option<ObjectId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Constant {
    /// A primitive value, extended as the operand stack holds it; or 0 for null.
    Bits(i64),
    Object(ObjectId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct SeenTypes {
    /// The most frequent first.
    pub classes: [Option<(ClassId, u32)>; PROFILED_CLASSES],
    pub others: u32,
    pub nulls: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum KnownClass {
    Class,
    Thread,
    ObjectArray,
    PrimitiveArray(BasicType),
    /// What the Vector API's vectors, masks and shuffles extend.
    VectorPayload,
    VectorMask,
}

/// Fields that intrinsics read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum KnownField {
    HandleForm,
    FormEntry,
    /// The method (a `MetaOffset`) in a `MemberName`.
    MemberTarget,
    Referent,
    /// In a `NativeEntryPoint`: see [`dewar_layout::foreign`].
    DowncallShape,
}

/// What a fact means for the code that was compiled from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It stays true for the rest of the process; another process must check it.
    Condition,
    /// It can become false, and then the code must go.
    Watched,
    /// It guided a choice, and the code is right without it.
    Hint,
}

macro_rules! questions {
    ($($(#[$doc:meta])* $fact:ident, $role:expr => fn $name:ident($($arg:ident: $type:ty),*) -> $answer:ty;)*) => {
        /// The VM as the compiler sees it. Method bodies live for `'a`.
        pub trait Vm<'a> {
            /// A method's declaration and bytecode. They follow from the bytes of its class, which are part of that
            /// class's identity.
            fn body(&mut self, method: MethodId) -> Method<'a>;
            /// No earlier answer will be used, so their numbers are free again.
            fn start_over(&mut self) {}
            $($(#[$doc])* fn $name(&mut self, $($arg: $type),*) -> $answer;)*
        }

        /// A question with its answer.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
        pub enum Fact {
            $($fact(($($type,)*), $answer),)*
        }

        #[derive(PartialEq, Eq, Hash)]
        enum Question {
            $($fact($($type),*),)*
        }

        impl Fact {
            /// A negative answer is only a hint: the compiler then emits what is right in any case.
            pub fn role(&self) -> Role {
                match self {
                    $(Self::$fact(_, answer) => if answer.is_positive() { $role } else { Role::Hint },)*
                }
            }

            fn question(&self) -> Question {
                match *self {
                    $(Self::$fact(($($arg,)*), _) => Question::$fact($($arg),*),)*
                }
            }

            pub fn holds(&self, vm: &mut dyn Vm) -> bool {
                match *self {
                    $(Self::$fact(($($arg,)*), answer) => vm.$name($($arg),*) == answer,)*
                }
            }
        }

        impl Facts<'_, '_> {
            $(pub fn $name(&mut self, $($arg: $type),*) -> $answer {
                let index = *self.asked.entry(Question::$fact($($arg),*)).or_insert_with(|| {
                    self.list.push(Fact::$fact(($($arg,)*), self.vm.$name($($arg),*)));
                    self.list.len() - 1
                });
                let Fact::$fact(_, answer) = self.list[index] else { unreachable!("facts are filed by question") };
                answer
            })*
        }
    };
}

questions! {
    Class, Role::Condition => fn class(class: ClassId) -> ClassInfo;
    Method, Role::Condition => fn method(method: MethodId) -> MethodInfo;
    Known, Role::Condition => fn known_class(which: KnownClass) -> Option<ClassId>;
    Subtype, Role::Condition => fn is_subtype(class: ClassId, of: ClassId) -> bool;
    /// Some if the class's initialiser has finished.
    Initialised, Role::Condition => fn initialised(class: ClassId) -> Option<()>;
    ArrayOf, Role::Condition => fn array_of(element: ClassId) -> Option<ClassId>;
    Mirror, Role::Condition => fn mirror(class: ClassId) -> ObjectId;

    /// The class at an index of `user`'s constant pool.
    ClassAt, Role::Condition => fn class_at(user: ClassId, index: u16) -> Option<ClassId>;
    /// What `ldc` pushes for a string, class, method type, method handle or dynamic constant.
    ConstantAt, Role::Condition => fn constant_at(user: ClassId, index: u16) -> Option<Constant>;
    /// The field of the instruction at `bci`, if that links without error.
    FieldAt, Role::Condition => fn field_at(method: MethodId, bci: u16) -> Option<FieldInfo>;
    /// The callee of the instruction at `bci`, if that links without error.
    CalleeAt, Role::Condition => fn callee_at(method: MethodId, bci: u16) -> Option<Callee>;
    /// The declared class of a parameter, not counting the receiver; or of the result, for `None`.
    Declared, Role::Condition => fn declared_class(method: MethodId, parameter: Option<u8>) -> Option<ClassId>;

    /// What a call of `method` runs for a receiver of exactly this class, unless it fails.
    Select, Role::Condition => fn select(receiver: ClassId, method: MethodId) -> Option<MethodId>;
    /// What a call of `method` runs for every receiver that is an instance of `class`, if that is one method.
    UniqueTarget, Role::Watched => fn unique_target(class: ClassId, method: MethodId) -> Option<MethodId>;

    ClassOf, Role::Condition => fn class_of(object: ObjectId) -> ClassId;
    /// The class that a `java.lang.Class` stands for.
    Mirrored, Role::Condition => fn mirrored(object: ObjectId) -> Option<ClassId>;
    /// A field or element that no longer changes. With `stable`, zero means that it is still to be set, and is no answer.
    Read, Role::Condition => fn read(object: ObjectId, offset: u32, kind: BasicType, stable: bool) -> Option<Constant>;
    /// The instance field at `offset`.
    FieldOf, Role::Condition => fn field_of(class: ClassId, offset: u32) -> Option<(FieldInfo, BasicType)>;
    /// A bit for the offset of each instance field, the VM's own included, if they all fit.
    FieldOffsets, Role::Condition => fn field_offsets(class: ClassId) -> Option<u128>;
    /// The method that `invokeBasic` runs for a method handle, or that a `MemberName` names.
    HandleTarget, Role::Condition => fn handle_target(object: ObjectId) -> Option<MethodId>;
    Offset, Role::Condition => fn known_field(which: KnownField) -> Option<u32>;
    CallSiteTarget, Role::Watched => fn call_site_target(site: ObjectId) -> Option<ObjectId>;

    /// A counter of the method's profile, by its byte offset; none if the method has no profile.
    Count, Role::Hint => fn count(method: MethodId, offset: u32) -> Option<u32>;
    Types, Role::Hint => fn types(method: MethodId, offset: u32) -> SeenTypes;
    /// Whether compiled code has given up here for this reason.
    Trapped, Role::Hint => fn has_trapped(method: MethodId, bci: u16, reason: Reason) -> bool;
    /// Whether compiled code has given up anywhere in the method for this reason. It saves asking about each site.
    TrappedAnywhere, Role::Hint => fn has_traps(method: MethodId, reason: Reason) -> bool;
    /// The size of the method's optimised code, if it has any.
    OptimisedSize, Role::Hint => fn optimised_size(method: MethodId) -> Option<u32>;
}

trait Answer {
    fn is_positive(&self) -> bool {
        true
    }
}

impl<T> Answer for Option<T> {
    fn is_positive(&self) -> bool {
        self.is_some()
    }
}

impl Answer for bool {}
impl Answer for ClassId {}
impl Answer for ObjectId {}
impl Answer for ClassInfo {}
impl Answer for MethodInfo {}
impl Answer for SeenTypes {}

/// Asks each question once, so a compilation sees one consistent VM, and keeps the answers.
pub(crate) struct Facts<'v, 'a> {
    vm: &'v mut dyn Vm<'a>,
    asked: FxHashMap<Question, usize>,
    pub list: Vec<Fact>,
}

impl<'v, 'a> Facts<'v, 'a> {
    pub fn new(vm: &'v mut dyn Vm<'a>) -> Self {
        Self { vm, asked: FxHashMap::with_capacity_and_hasher(64, Default::default()), list: Vec::with_capacity(64) }
    }

    pub fn knowing(vm: &'v mut dyn Vm<'a>, facts: &[Fact]) -> Self {
        Self { vm, asked: facts.iter().map(Fact::question).zip(0..).collect(), list: facts.to_vec() }
    }

    pub fn start_over(&mut self) {
        self.vm.start_over();
        self.asked.clear();
        self.list.clear();
    }

    pub fn body(&mut self, method: MethodId) -> Method<'a> {
        self.vm.body(method)
    }

    pub fn trapped(&mut self, method: MethodId, bci: u16, reason: Reason) -> bool {
        self.has_traps(method, reason) && self.has_trapped(method, bci, reason)
    }

    pub fn is_interface(&mut self, class: ClassId) -> bool {
        self.class(class).traits & dewar_layout::class::traits::INTERFACE != 0
    }

    /// Whether the verifier vouches for a value declared to have this class. It takes interfaces on trust.
    pub fn is_verified_type(&mut self, mut class: ClassId) -> bool {
        while let Some((_, element)) = self.class(class).element {
            class = element;
        }
        !self.is_interface(class)
    }
}
