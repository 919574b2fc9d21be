//! Fields, arrays, allocation and type tests.

use dewar_classfile::{BasicType, Instruction, op};
use dewar_layout::class::traits;
use dewar_layout::code_info::Reason;
use dewar_layout::linkage::Helper;
use dewar_layout::object::array_base;

use super::Parser;
use crate::build::Decision;
use crate::ir::{Access, Binary, Kind, Mode, Op, Place, Stamp, Test, Type, Value};
use crate::vm::{ClassId, Constancy, FieldInfo, KnownClass};

impl FieldInfo {
    pub(crate) fn access(&self, kind: Kind) -> Access {
        let mode = match self.constancy {
            _ if self.is_volatile => Mode::Ordered,
            Constancy::Final => Mode::Final,
            _ => Mode::Plain,
        };
        Access { place: Place::Field, kind, mode, offset: self.offset as i32, holder: Some(self.holder) }
    }
}

impl Parser<'_, '_, '_> {
    pub(super) fn mirror(&mut self, class: ClassId) -> Value {
        let mirror = self.b.facts.mirror(class);
        self.b.object(mirror)
    }

    /// Returns whether the class is known to have finished its initialisation.
    pub fn initialise(&mut self, class: ClassId) -> bool {
        let is_done = self.b.facts.initialised(class).is_some();
        // A static method runs only once its class is initialised, or while this thread initialises it.
        if !is_done
            && !self
                .callers
                .iter()
                .chain([&self.frame])
                .any(|frame| frame.info.holder == class && frame.body.is_static())
        {
            let (class, state) = (self.b.class(class), self.state_before());
            self.b.append(Op::Initialise, Type::Void, &[class], Some(state));
        }
        is_done
    }

    pub(super) fn field(&mut self, it: &Instruction) -> Value {
        let member = self.frame.body.class().member_ref(it.index());
        let basic = BasicType::of(member.descriptor);
        let Some((mut field, kind)) = self.b.facts.field_at(self.frame.method, it.bci as u16).zip(Kind::of(basic))
        else {
            return self.unresolved();
        };
        let stored = matches!(it.opcode, op::PUTSTATIC | op::PUTFIELD).then(|| self.pop());
        let object = if it.opcode <= op::PUTSTATIC {
            if !self.initialise(field.holder) {
                field.constancy = Constancy::Mutable;
            }
            self.mirror(field.holder)
        } else {
            let object = self.pop();
            self.check_null(object);
            object
        };
        if let Some(value) = stored {
            let value = if basic == BasicType::Boolean { self.narrow(basic, value) } else { value };
            self.b.store(field.access(kind), &[object, value]);
            if field.is_volatile {
                self.b.effect(Op::Fence(true), &[]);
            }
            return Value::NONE;
        }
        let is_call_site =
            member.name == b"target" && self.frame.info.is_trusted && member.class.ends_with(b"CallSite");
        let site = self.b.object_constant(object).filter(|_| is_call_site && self.is_optimising());
        if let Some(target) = site.and_then(|site| self.b.facts.call_site_target(site)) {
            return self.b.object(target);
        }
        let dimensions = dewar_classfile::descriptor::dimensions(member.descriptor) as u8;
        self.load_field(object, field, basic, dimensions)
    }

    pub fn load_field(&mut self, object: Value, field: FieldInfo, basic: BasicType, dimensions: u8) -> Value {
        let is_stable = field.constancy == Constancy::Stable;
        if field.constancy != Constancy::Mutable
            && let Some(value) = self.fold_load(object, field.offset, basic, is_stable.then_some(dimensions))
        {
            return value;
        }
        let stamp = self.b.declared_stamp(field.class);
        let Some(kind) = Kind::of(basic) else { return Value::NONE };
        self.b.load_as(field.access(kind), &[object], stamp)
    }

    /// The value of an unchanging field or element of a constant. If it is `@Stable`, so are this many dimensions of it.
    fn fold_load(&mut self, object: Value, offset: u32, basic: BasicType, stable: Option<u8>) -> Option<Value> {
        let constant = self.b.facts.read(self.b.object_constant(object)?, offset, basic, stable.is_some())?;
        let value = self.b.known(Type::of(basic), constant);
        if self.b.object_constant(value).is_some() {
            let known = &mut self.b.graph[value].stamp.stable;
            *known = stable.unwrap_or(0).max(*known);
        }
        Some(value)
    }

    fn check_index(&mut self, array: Value, index: Value) {
        self.check_null(array);
        let length = self.b.length_of(array);
        self.check(Test::Below.of(index, length), Reason::Bounds, Helper::ThrowBounds, &[index, length]);
    }

    pub(super) fn load_element(&mut self, kind: Kind) -> Value {
        let [array, index] = self.pop_all();
        self.check_index(array, index);
        let stamp = self.b.stamp(array);
        let element = stamp
            .class
            .filter(|_| kind == Kind::Ref || stamp.stable > 0)
            .and_then(|class| self.b.facts.class(class).element);
        if let Some((index, (basic, _))) =
            self.b.graph.bits(index).zip(element).filter(|_| stamp.stable > 0 && self.b.is_alive())
            && let Ok(offset) = u32::try_from(i64::from(array_base(kind.shift())) + (index << kind.shift()))
            && let Some(value) = self.fold_load(array, offset, basic, Some(stamp.stable - 1))
        {
            return value;
        }
        let stamp = self.b.declared_stamp(element.map(|element| element.1));
        self.b.load_as(Access::element(kind), &[array, index], stamp)
    }

    pub(super) fn store_element(&mut self, kind: Kind) {
        let [array, index, mut value] = self.pop_all();
        self.check_index(array, index);
        if kind == Kind::Ref && self.b.graph.bits(value).is_none() && !self.came_from(value, array) {
            if !self.b.stamp(array).exact {
                self.speculate_on_type(array);
            }
            let class = self.b.class_of(array);
            let element = self.b.load(Access::ELEMENT_CLASS, &[class]);
            self.check(Test::NullOrInstance.of(value, element), Reason::ArrayStore, Helper::ThrowArrayStore, &[value]);
        }
        let stamp = self.b.stamp(value);
        if kind == Kind::I8
            && (stamp.low < 0 || stamp.high > 1)
            && let Some(booleans) = self.b.facts.known_class(KnownClass::PrimitiveArray(BasicType::Boolean))
        {
            let is_boolean = Test::Eq.of(self.b.class_of(array), self.b.class(booleans));
            let bit = self.b.binary_by(Binary::And, value, 1);
            value = self.b.select(is_boolean, bit, value);
        }
        self.b.store(Access::element(kind), &[array, index, value]);
    }

    /// Whether `value` was loaded from `array`, and so may be stored there.
    fn came_from(&self, value: Value, array: Value) -> bool {
        self.b.graph.loaded_from(value, Access::element(Kind::Ref)) == Some(array)
    }

    /// The instructions that name a class.
    pub(super) fn with_class(&mut self, it: &Instruction, class: ClassId) -> Value {
        match it.opcode {
            op::NEW => self.new_instance(class).unwrap_or_else(|| self.unresolved()),
            op::ANEWARRAY => {
                let array = self.b.facts.array_of(class);
                self.new_checked_array(array, Kind::Ref)
            }
            op::MULTIANEWARRAY => self.new_multi_array(class, it.immediate()),
            _ => {
                let object = self.pop();
                let is_cast = it.opcode == op::CHECKCAST;
                let class = self.b.class(class);
                let condition = if is_cast { Test::NullOrInstance } else { Test::Instance }.of(object, class);
                if matches!(self.b.decide(condition), Decision::Open(_)) {
                    self.speculate_on_type(object);
                }
                if !is_cast {
                    return self.b.flag(condition);
                }
                self.check(condition, Reason::Cast, Helper::ThrowCast, &[object, class]);
                object
            }
        }
    }

    /// A type test resolves its class only when it meets an object.
    pub(super) fn with_unresolved_class(&mut self, opcode: u8) -> Value {
        if !matches!(opcode, op::CHECKCAST | op::INSTANCEOF) {
            return self.unresolved();
        }
        let object = self.pop();
        let is_null = self.b.is_zero(object);
        self.guard(is_null, Reason::Unresolved);
        if opcode == op::CHECKCAST { self.b.null() } else { self.b.int(0) }
    }

    /// None if the class can have no instances.
    pub fn new_instance(&mut self, class: ClassId) -> Option<Value> {
        let info = self.b.facts.class(class);
        if info.is_abstract || info.traits & (traits::INTERFACE | traits::ARRAY | traits::PRIMITIVE) != 0 {
            return None;
        }
        self.initialise(class);
        let state = self.state_before();
        let object = self.b.append(Op::New { class, size: info.size }, Type::Ref, &[], Some(state));
        Some(self.b.stamped(object, Stamp::exactly(class)))
    }

    /// `length` is not negative.
    pub fn new_array(&mut self, class: Value, kind: Kind, length: Value) -> Value {
        let state = self.state_before();
        let array = self.b.append(Op::NewArray(kind), Type::Ref, &[class, length], Some(state));
        self.b.stamped(array, self.b.graph.class_constant(class).map_or(Stamp::NON_NULL, Stamp::exactly))
    }

    pub(super) fn new_primitive_array(&mut self, element: Option<BasicType>) -> Value {
        let class = element.and_then(|element| self.b.facts.known_class(KnownClass::PrimitiveArray(element)));
        self.new_checked_array(class, element.and_then(Kind::of).unwrap_or(Kind::Ref))
    }

    fn new_checked_array(&mut self, class: Option<ClassId>, kind: Kind) -> Value {
        let Some(class) = class.map(|class| self.b.class(class)) else { return self.unresolved() };
        let length = self.pop();
        let is_negative = self.b.is_negative(length);
        self.check(!is_negative, Reason::NegativeSize, Helper::ThrowNegativeSize, &[length]);
        self.new_array(class, kind, length)
    }

    fn new_multi_array(&mut self, class: ClassId, dimensions: i32) -> Value {
        let Some(ints) = self.b.facts.known_class(KnownClass::PrimitiveArray(BasicType::Int)) else {
            return self.unresolved();
        };
        let (ints, count) = (self.b.class(ints), self.b.int(dimensions));
        let lengths = self.new_array(ints, Kind::I32, count);
        for dimension in (0..dimensions).rev() {
            let args = [lengths, self.b.int(dimension), self.pop()];
            self.b.store(Access::element(Kind::I32), &args);
        }
        let args = [self.b.class(class), lengths];
        let array = self.call_helper(Helper::NewMultiArray, Type::Ref, &args);
        self.b.stamped(array, Stamp::exactly(class))
    }
}
