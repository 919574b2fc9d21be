//! The operations of the IR. Each variant's comment lists its arguments.

use borsh::{BorshDeserialize, BorshSerialize};
use std::mem::offset_of;

use dewar_classfile::BasicType;
use dewar_layout::class::ClassHeader;
use dewar_layout::code_info::Reason;
use dewar_layout::linkage::{Helper, Leaf};

use super::lanes::{Lanewise, Species, Wrapper};
use crate::vm::{ClassId, MethodId, ObjectId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Int,
    Long,
    Float,
    Double,
    Ref,
    /// A class or method: a sign-extended `MetaOffset`.
    Meta,
    Vector,
}

impl Type {
    pub fn of(basic: BasicType) -> Self {
        Kind::of(basic).map_or(Self::Void, Kind::value_type)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// Whether a value takes 64 bits of a register.
    pub fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double | Self::Meta)
    }
}

/// How a value lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    I8,
    U8,
    I16,
    U16,
    I32,
    I64,
    F32,
    F64,
    Ref,
    Meta,
}

impl Kind {
    pub fn of(basic: BasicType) -> Option<Self> {
        Some(match basic {
            BasicType::Boolean | BasicType::Byte => Self::I8,
            BasicType::Short => Self::I16,
            BasicType::Char => Self::U16,
            BasicType::Int => Self::I32,
            BasicType::Long => Self::I64,
            BasicType::Float => Self::F32,
            BasicType::Double => Self::F64,
            BasicType::Reference => Self::Ref,
            BasicType::Void => return None,
        })
    }

    pub fn value_type(self) -> Type {
        match self {
            Self::I64 => Type::Long,
            Self::F32 => Type::Float,
            Self::F64 => Type::Double,
            Self::Ref => Type::Ref,
            Self::Meta => Type::Meta,
            _ => Type::Int,
        }
    }

    /// A value takes `1 << shift` bytes.
    pub fn shift(self) -> u32 {
        match self {
            Self::I8 | Self::U8 => 0,
            Self::I16 | Self::U16 => 1,
            Self::I64 | Self::F64 => 3,
            _ => 2,
        }
    }
}

/// What an access's offset is added to. These are the first arguments of the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// (object).
    Field,
    /// (array, index), scaled by the size of the kind.
    Element,
    /// (object, `long` offset).
    Inside,
    /// (array of primitives, `long` offset).
    Bytes,
    /// (object or null, `long` offset or address).
    Anywhere,
    /// (`long` address).
    Address,
    /// (class, method or root cell).
    Meta,
    /// ().
    Thread,
}

impl Place {
    pub fn arity(self) -> usize {
        match self {
            Self::Thread => 0,
            Self::Field | Self::Address | Self::Meta => 1,
            Self::Element | Self::Inside | Self::Bytes | Self::Anywhere => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Plain,
    /// It never changes.
    Immutable,
    /// Only a constructor changes it, so its value survives calls.
    Final,
    /// Each access happens, and no access moves past it. A `Fence` adds what the processor needs.
    Ordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub place: Place,
    pub kind: Kind,
    pub mode: Mode,
    pub offset: i32,
    /// For a declared field, its class. Fields of different holders never overlap.
    pub holder: Option<ClassId>,
}

impl Access {
    pub const fn new(place: Place, kind: Kind, mode: Mode, offset: i32) -> Self {
        Self { place, kind, mode, offset, holder: None }
    }

    pub fn element(kind: Kind) -> Self {
        Self::new(Place::Element, kind, Mode::Plain, dewar_layout::object::array_base(kind.shift()) as i32)
    }

    pub const CLASS: Self =
        Self::new(Place::Field, Kind::Meta, Mode::Immutable, dewar_layout::object::CLASS_OFFSET as i32);
    pub const LENGTH: Self =
        Self::new(Place::Field, Kind::I32, Mode::Immutable, dewar_layout::object::ARRAY_LENGTH_OFFSET as i32);
    pub const MIRRORED: Self =
        Self::new(Place::Field, Kind::Meta, Mode::Immutable, dewar_layout::object::mirror::CLASS_OFFSET as i32);
    /// From a class, the root cell of its mirror.
    pub const MIRROR_CELL: Self = Self::of_class(Kind::Meta, offset_of!(ClassHeader, mirror));
    pub const ELEMENT_CLASS: Self = Self::of_class(Kind::Meta, offset_of!(ClassHeader, element));
    /// From a root cell, its object.
    pub const ROOT: Self = Self::new(Place::Meta, Kind::Ref, Mode::Immutable, 0);

    pub const fn of_class(kind: Kind, offset: usize) -> Self {
        Self::new(Place::Meta, kind, Mode::Immutable, offset as i32)
    }

    pub const fn of_thread(kind: Kind, mode: Mode, offset: usize) -> Self {
        Self::new(Place::Thread, kind, mode, offset as i32)
    }

    /// Whether the compiler knows which other accesses this one may overlap.
    pub fn is_tracked(self) -> bool {
        matches!(self.place, Place::Field | Place::Element) && self.mode != Mode::Ordered
    }

    /// Whether a tracked access is unaffected by stores that the compiler cannot see.
    pub fn survives(self, to_fields_too: bool) -> bool {
        self.mode == Mode::Final || self.place == Place::Field && !to_fields_too
    }

    /// For tracked accesses.
    pub fn may_overlap(self, other: Self) -> bool {
        (self.place, self.kind, self.offset, self.holder) == (other.place, other.kind, other.offset, other.holder)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divisor is not zero.
    Div,
    Rem,
    And,
    Or,
    Xor,
    /// The count of a shift or rotation is an `int`, taken modulo the width.
    Shl,
    Shr,
    Ushr,
    RotateLeft,
    MulHigh,
    UnsignedMulHigh,
    Min,
    Max,
}

impl Binary {
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | And | Or | Xor | MulHigh | UnsignedMulHigh | Min | Max)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    BitCount,
    LeadingZeros,
    TrailingZeros,
    ReverseBytes,
    ToByte,
    ToShort,
    /// As Java's casts do, to the node's type.
    Convert,
    /// The same bits as the node's type; an `int` is zero-extended to a `long`.
    Bits,
}

/// A relation between two values. Floating-point relations are false if either value is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Eq,
    Lt,
    /// Floating point only: for integers it is a negated `Lt`.
    Le,
    /// Unsigned `Lt`.
    Below,
    /// (object, class), as `instanceof`.
    Instance,
    /// (object, class), as `checkcast`.
    NullOrInstance,
    /// (class, class).
    Subtype,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cond {
    pub test: Test,
    pub negated: bool,
}

impl std::ops::Not for Cond {
    type Output = Self;

    fn not(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}

/// Something whose `MetaOffset` is filled in when the code is installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum Symbol {
    Class(ClassId),
    Method(MethodId),
    /// The root cell that holds an object.
    Object(ObjectId),
    /// A method's profile.
    Profile(MethodId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Constants belong to no block. An `int` is sign-extended, a `float` is its bits, and null is 0.
    Const(i64),
    Object(ObjectId),
    Symbol(Symbol),

    /// The argument in this slot.
    Param(u16),
    /// One argument for each predecessor.
    Phi,
    /// The exception that the predecessor's call threw.
    Caught,

    Binary(Binary),
    Unary(Unary),
    /// (a, b, c): `a * b + c`, rounded once.
    Fma,
    /// (a, b): -1, 0 or 1, or the given number if they are unordered.
    Compare(i8),
    /// (a, b, if true, if false).
    Select(Cond),

    /// (place..). With a state, it is also the null check of its object.
    Load(Access),
    /// (place.., value). With a state, it is also the null check of its object.
    Store(Access),
    /// (place.., expected, value): the value that was found.
    CompareExchange(Access),
    /// (place.., value): the old value.
    Exchange(Access),
    /// (place.., addend): the old value.
    FetchAdd(Access),
    /// No access moves past it. If true, earlier stores are visible before later loads.
    Fence(bool),
    /// Tells the processor that the thread is spinning.
    Pause,
    /// (object): keeps it from being collected before this point.
    KeepAlive,

    /// (a, b): deoptimises unless the condition holds.
    Guard(Cond, Reason),
    New {
        class: ClassId,
        size: u32,
    },
    /// (array class, length). The length is not negative.
    NewArray(Kind),
    /// (method, arguments by slot..).
    Call,
    /// (arguments..). It may throw, as a `Call` may.
    CallHelper(Helper),
    /// (arguments..).
    CallLeaf(Leaf),
    /// Runs this vector loop of the graph.
    Vector(u32),
    Lanes(Lanewise, Species),
    /// (place..), and perhaps a mask, and perhaps then an `int` index for each lane. It loads so many lanes, and those
    /// outside the mask are zero.
    LoadLanes(Access, u8),
    /// (place.., value), and then as for `LoadLanes`.
    StoreLanes(Access, u8),
    /// (vector or mask): an object for it. Only until the pass `unwrap`.
    Wrap(Wrapper),
    /// (instance of the wrapper's class): its vector or mask. Only until the pass `unwrap`.
    Unwrap(Wrapper),
    /// (class, interface method): the method that is selected.
    FindMethod,
    /// (class).
    Initialise,
    /// (object). Its state is the one after the monitor is taken.
    MonitorEnter,
    /// (object): releases the top entry of the lock stack, which is that object's.
    MonitorExit,
    /// Starts a block, and does nothing. Its state lets `sink` allocate there.
    Anchor,
    /// Checks for a stack overflow or a request to stop.
    Poll,
    /// (method): counts a call, or a loop's iteration if true, towards the next tier.
    Tick(bool),
    /// (profile): adds one to the counter at this offset.
    Count(u32),
    /// (profile, object): notes the class in the type profile at this offset.
    ProfileType(u32),

    /// An object that is never allocated. It belongs to no block, and only frame states mention it.
    Virtual(u32),

    Goto,
    /// (a, b): to the first successor if the condition holds, else to the second.
    Branch(Cond),
    /// (index): to the successor that this table of the graph gives. The index is within the table.
    Table(u32),
    /// Follows a call: to the first successor if it returned, and to the second if it threw.
    Invoke,
    /// (value), or none.
    Return,
    /// (exception).
    Throw,
    Trap(Reason),
}

impl Op {
    /// Whether the node belongs to no block.
    pub fn floats(self) -> bool {
        matches!(self, Self::Const(_) | Self::Object(_) | Self::Symbol(_) | Self::Virtual(_))
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        use Op::*;
        match self {
            Load(access) | Store(access) | CompareExchange(access) | Exchange(access) | FetchAdd(access) => {
                Some(access)
            }
            LoadLanes(access, _) | StoreLanes(access, _) => Some(access),
            _ => None,
        }
    }

    pub fn ends_block(self) -> bool {
        use Op::*;
        matches!(self, Goto | Branch(_) | Table(_) | Invoke | Return | Throw | Trap(_))
    }

    /// Whether the result depends on the arguments alone.
    pub fn is_pure(self) -> bool {
        match self {
            Self::Binary(_) | Self::Unary(_) | Self::Fma | Self::Compare(_) | Self::Select(_) => true,
            Self::Lanes(..) => true,
            Self::Load(access) => access.mode == Mode::Immutable,
            _ => false,
        }
    }

    /// Whether the node can go if nothing uses its result.
    pub fn is_removable(self) -> bool {
        match self {
            Self::Load(access) => access.mode != Mode::Ordered,
            Self::Phi | Self::Param(_) | Self::New { .. } => true,
            Self::LoadLanes(..) | Self::Wrap(_) | Self::Unwrap(_) => true,
            _ => self.is_pure(),
        }
    }

    /// Whether executing the node a second time, after a deoptimisation, could be noticed.
    pub fn has_side_effect(self) -> bool {
        use Op::*;
        matches!(self, Store(_) | Caught | MonitorExit) || self.changes_any_memory() && !matches!(self, Load(_))
    }

    /// For a node that [`Self::changes_any_memory`]: whether fields are among what it may change.
    pub fn changes_fields(self) -> bool {
        match self {
            Self::Store(access) => {
                access.mode == Mode::Ordered || !matches!(access.place, Place::Bytes | Place::Address)
            }
            Self::CallLeaf(leaf) => leaf == Leaf::AesCounter,
            Self::Vector(_) | Self::StoreLanes(..) => false,
            _ => true,
        }
    }

    /// Whether mutable elements, and perhaps fields, must be read again afterwards.
    pub fn changes_any_memory(self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.mode == Mode::Ordered && access.place != Place::Thread,
            Store(access) => !access.is_tracked(),
            CompareExchange(_) | Exchange(_) | FetchAdd(_) | Fence(_) | Pause | Initialise | MonitorEnter => true,
            Vector(_) | StoreLanes(..) => true,
            CallLeaf(leaf) => leaf.writes(),
            _ => self.is_call(),
        }
    }

    /// Whether the node takes its cache line from other processors, or waits for earlier stores to.
    pub fn is_atomic(self) -> bool {
        use Op::*;
        matches!(self, CompareExchange(_) | Exchange(_) | FetchAdd(_) | Fence(true) | MonitorEnter)
    }

    /// Whether the node leaves few or no registers intact.
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::CallHelper(_) | Self::CallLeaf(_))
    }
}
