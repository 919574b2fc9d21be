//! Answers the compiler's questions from the running VM, and numbers what the answers mention.

use std::mem::offset_of;
use std::sync::atomic::Ordering;

use dewar_classfile::{BasicType, Instruction, access, descriptor, op, tag};
use dewar_compiler::Tier;
use dewar_compiler::vm::*;
use dewar_layout::MetaOffset;
use dewar_layout::class::{ShapeKind, traits};
use dewar_layout::code_info::Reason;
use dewar_layout::linkage::TypeProfile;
use dewar_layout::object::ARRAY_LENGTH_OFFSET;
use dewar_runtime::classes::load::find_loaded;
use dewar_runtime::classes::method::hint;
use dewar_runtime::classes::unload;
use dewar_runtime::code::dependencies;
use dewar_runtime::linking::invoke::{self, Target};
use dewar_runtime::linking::{dynamic, resolve, select};
use dewar_runtime::{
    Class, Cx, Field, Handle, Meta, Method, Ref, Root, Strength, Thread, Value, boxes, field, globals, vm,
};
use rustc_hash::FxHashMap;

use super::stored::profile;

/// Numbers things in the order in which they are first seen.
pub struct Numbering<T: 'static> {
    pub items: Vec<&'static T>,
    numbers: FxHashMap<MetaOffset, u16>,
}

impl<T> Numbering<T> {
    fn new() -> Self {
        Self { items: Vec::new(), numbers: FxHashMap::default() }
    }

    fn truncate(&mut self, length: usize) {
        self.items.drain(length..).for_each(|item| _ = self.numbers.remove(&Meta::of(item).offset()));
    }

    fn number(&mut self, item: &'static T) -> u16 {
        *self.numbers.entry(Meta::of(item).offset()).or_insert_with(|| {
            self.items.push(item);
            self.items.len() as u16 - 1
        })
    }
}

pub struct Oracle {
    /// The compiler's thread. It is in the VM only while a question needs the heap, so it seldom holds a collection up.
    thread: &'static Thread,
    pub classes: Numbering<Class>,
    pub methods: Numbering<Method>,
    pub objects: Vec<Root>,
    /// The roots that were made for this compilation.
    pub own_roots: Vec<Root>,
    _metadata: unload::Postponement,
    /// The classes that got their numbers from a profile.
    pub profiled_classes: Vec<ClassId>,
    /// Set while a stored fact is checked that knew nothing of its field's class.
    ignores_field_class: bool,
    /// The method had been redefined before the compilation began, and is compiled for the frames that still run it.
    is_for_old_frames: bool,
}

impl Drop for Oracle {
    fn drop(&mut self) {
        self.own_roots.drain(..).for_each(Root::release);
    }
}

/// Whether the method is neither compiled nor inlined. The VM reads the locals of `executePrivileged`, and the
/// interpreter's `Object.<init>` is what registers finalizers.
pub fn needs_interpreter(method: &Method) -> bool {
    let class = method.class();
    method.is_traced()
        || dewar_runtime::math::replacement(class.name(), || method.name()).is_some()
        || crate::debug::is_debugged(method)
        || vm().feature < 24
            && class.name() == b"java/security/AccessController"
            && method.name() == b"executePrivileged"
        || class.superclass().is_none() && method.is_constructor()
        || vm().options.flags.exclude_methods.lists(|| (class.name(), method.name()))
}

/// The class that a descriptor in `user` names, if its loader has it.
fn loaded(user: &Class, descriptor: &[u8]) -> Option<&'static Class> {
    find_loaded(user.loader(), descriptor::class_name(descriptor)?)
}

pub fn boot_class(name: &str) -> Option<&'static Class> {
    find_loaded(globals().boot_loader(), name.as_bytes())
}

/// Code may be stored, so a number that the program computed is folded only if it is too plain to be a secret: flags,
/// offsets, sizes and masks.
fn tells_nothing(number: i64) -> bool {
    number.unsigned_abs() < 4096 || number.count_ones() == 1 || number.wrapping_add(1).count_ones() == 1
}

/// Before version 53, any method of a class may set its static final fields (JVMS 6.5, `putstatic`).
fn is_set_late(field: &Field) -> bool {
    let file = field.class().file();
    let sets_it = |it: Instruction| it.opcode == op::PUTSTATIC && file.member_ref(it.index()).name == field.name();
    let may_set = |method: &dewar_classfile::Method| {
        method.code().is_some_and(|code| memchr::memchr(op::PUTSTATIC, code.bytes()).is_some())
            && method.name() != b"<clinit>"
    };
    let search = || {
        file.methods().filter(may_set).filter_map(|method| method.code()).any(|code| code.instructions().any(sets_it))
    };
    field.is_static() && file.major_version() < 53 && field.is_set_late.get_or_init(search)
}

fn constancy(field: &Field) -> Constancy {
    let class = field.class();
    let name = if class.loader().is_boot() { class.name() } else { b"" };
    // The JDK does not open these to reflection, and method handles need them to fold.
    let is_closed = name.starts_with(b"java/lang/")
        || name.starts_with(b"jdk/internal/foreign/")
        || name.starts_with(b"jdk/incubator/vector/")
        || name.starts_with(b"java/util/concurrent/atomic/Atomic") && name.ends_with(b"Impl");
    match (name, if is_closed { field.name() } else { b"" }) {
        (b"java/lang/System", b"in" | b"out" | b"err") | (b"java/lang/invoke/CallSite", b"target") => {
            Constancy::Mutable
        }
        // Two forms of a handle behave alike, so either will do.
        (b"java/lang/invoke/MethodHandle", b"form") => Constancy::Final,
        _ if field.is_stable() => Constancy::Stable,
        _ if field.is_trusted_final() && !is_set_late(field) || is_closed && field.is(access::FINAL) => {
            Constancy::Final
        }
        _ => Constancy::Mutable,
    }
}

impl Oracle {
    pub fn new(thread: &'static Thread, root: &'static Method) -> Self {
        let mut methods = Numbering::new();
        methods.number(root);
        Self {
            thread,
            classes: Numbering::new(),
            methods,
            objects: Vec::new(),
            own_roots: Vec::new(),
            _metadata: unload::postpone_again(),
            profiled_classes: Vec::new(),
            ignores_field_class: false,
            is_for_old_frames: root.is_superseded(),
        }
    }

    pub fn thread(&self) -> &'static Thread {
        self.thread
    }

    /// Whether a method has been redefined since it got its number.
    pub fn is_outdated(&self) -> bool {
        self.methods.items.iter().skip(self.is_for_old_frames.into()).any(|method| method.is_superseded())
    }

    /// Gives a class the next number. Returns false if it has one already.
    pub fn introduce(&mut self, class: &'static Class) -> bool {
        let next = self.classes.items.len();
        usize::from(self.class_id(class).0) == next
    }

    /// Whether a fact from another process holds. If it does not, its question has numbered nothing.
    pub fn confirms(&mut self, fact: &Fact) -> bool {
        let before = (self.classes.items.len(), self.methods.items.len(), self.objects.len());
        self.ignores_field_class =
            matches!(fact, Fact::FieldAt(_, Some(field)) | Fact::FieldOf(_, Some((field, _))) if field.class.is_none());
        let holds = fact.holds(self);
        if !holds {
            self.classes.truncate(before.0);
            self.methods.truncate(before.1);
            self.objects.truncate(before.2);
        }
        holds
    }

    pub fn live_class(&self, id: ClassId) -> &'static Class {
        self.classes.items[usize::from(id.0)]
    }

    pub fn live_method(&self, id: MethodId) -> &'static Method {
        self.methods.items[usize::from(id.0)]
    }

    pub fn root(&self, id: ObjectId) -> Root {
        self.objects[usize::from(id.0)]
    }

    fn class_id(&mut self, class: &'static Class) -> ClassId {
        ClassId(self.classes.number(class))
    }

    fn method_id(&mut self, method: &'static Method) -> MethodId {
        MethodId(self.methods.number(method.newest()))
    }

    /// `lasting` is a root that holds the object for as long as the code may run, if there is one.
    fn object_id(&mut self, cx: &Cx, object: Handle, lasting: Option<Root>) -> ObjectId {
        let raw = cx.raw(object);
        let index = self.objects.iter().position(|root| root.slot().get() == raw).unwrap_or_else(|| {
            let root = lasting.unwrap_or_else(|| Root::with_strength(cx, Strength::Owned, Some(object)));
            self.own_roots.extend(lasting.is_none().then_some(root));
            self.objects.push(root);
            self.objects.len() - 1
        });
        ObjectId(index as u16)
    }

    fn constant(&mut self, cx: &Cx, value: Value, lasting: Option<Root>) -> Constant {
        match value {
            Value::Ref(Some(object)) => Constant::Object(self.object_id(cx, object, lasting)),
            _ => Constant::Bits(value.bits(cx) as i64),
        }
    }

    fn with_object<T>(&mut self, id: ObjectId, work: impl FnOnce(&mut Self, &Cx, Handle) -> T) -> T {
        self.thread.enter(|cx| work(self, cx, self.root(id).get(cx).expect("constants are not null")))
    }

    fn instruction(&self, method: MethodId, bci: u16) -> Option<(&'static Method, Instruction<'static>)> {
        let method = self.live_method(method);
        Some((method, Instruction::decode(method.code()?.bytes(), bci.into())?))
    }

    fn field_info(&mut self, field: &Field) -> FieldInfo {
        FieldInfo {
            holder: self.class_id(field.class()),
            offset: field.offset,
            is_volatile: field.is(access::VOLATILE),
            constancy: constancy(field),
            class: (!self.ignores_field_class)
                .then(|| loaded(field.class(), field.descriptor()))
                .flatten()
                .map(|class| self.class_id(class)),
        }
    }
}

impl Vm<'static> for Oracle {
    fn start_over(&mut self) {
        *self = Self::new(self.thread, self.methods.items[0]);
    }

    fn body(&mut self, method: MethodId) -> dewar_classfile::Method<'static> {
        self.live_method(method).file()
    }

    fn class(&mut self, class: ClassId) -> ClassInfo {
        let class = self.live_class(class);
        let (header, innermost) = (&class.header, class.innermost());
        ClassInfo {
            traits: header.traits,
            is_final: innermost.is_primitive() || innermost.is_final(),
            is_abstract: !class.is_instantiable(),
            depth: header.depth,
            size: header.shape.size,
            element: class.element().map(|element| (element.kind(), self.class_id(element))),
            is_special: header.shape.kind != ShapeKind::Instance && !class.is_array() || class.has(traits::FINALIZER),
        }
    }

    fn method(&mut self, method: MethodId) -> MethodInfo {
        let method = self.live_method(method);
        let (flags, names) = (&vm().options.flags, || (method.class().name(), method.name()));
        let inlining = match () {
            () if method.has(hint::DONT_INLINE | hint::CHANGES_CURRENT_THREAD) || needs_interpreter(method) => {
                Inlining::Never
            }
            () if method.is(access::NATIVE | access::ABSTRACT) || flags.dont_inline_methods.lists(names) => {
                Inlining::Never
            }
            () if method.has(hint::FORCE_INLINE | hint::LAMBDA_FORM) || flags.inline_methods.lists(names) => {
                Inlining::Always
            }
            () => Inlining::Default,
        };
        let (holder, vtable_offset) = (self.class_id(method.class()), method.header.vtable_offset);
        let is_trusted = method.class().loader().is_boot() && method.version() == method.class();
        MethodInfo { holder, pool: self.class_id(method.version()), vtable_offset, is_trusted, inlining }
    }

    fn known_class(&mut self, which: KnownClass) -> Option<ClassId> {
        let class = match which {
            KnownClass::Class => boot_class("java/lang/Class"),
            KnownClass::Thread => boot_class("java/lang/Thread"),
            KnownClass::VectorPayload => boot_class("jdk/internal/vm/vector/VectorSupport$VectorPayload"),
            KnownClass::VectorMask => boot_class("jdk/internal/vm/vector/VectorSupport$VectorMask"),
            KnownClass::ObjectArray => boot_class("java/lang/Object")?.existing_array_class(),
            KnownClass::PrimitiveArray(kind) => Class::primitive(kind).existing_array_class(),
        };
        class.map(|class| self.class_id(class))
    }

    fn is_subtype(&mut self, class: ClassId, of: ClassId) -> bool {
        self.live_class(class).is_subtype_of(self.live_class(of))
    }

    fn initialised(&mut self, class: ClassId) -> Option<()> {
        self.live_class(class).is_initialised().then_some(())
    }

    fn array_of(&mut self, element: ClassId) -> Option<ClassId> {
        self.live_class(element).existing_array_class().map(|class| self.class_id(class))
    }

    fn mirror(&mut self, class: ClassId) -> ObjectId {
        let class = self.live_class(class);
        self.thread.enter(|cx| self.object_id(cx, class.mirror(cx), Root::at(class.header.mirror.address())))
    }

    fn class_at(&mut self, user: ClassId, index: u16) -> Option<ClassId> {
        let class = self.thread.enter(|cx| resolve::known_class(cx, self.live_class(user), index))?;
        Some(self.class_id(class))
    }

    fn constant_at(&mut self, user: ClassId, index: u16) -> Option<Constant> {
        let class = self.live_class(user);
        if class.file().tag(index) == tag::CLASS {
            return self.class_at(user, index).map(|class| Constant::Object(self.mirror(class)));
        }
        self.thread.enter(|cx| {
            let root = match class.file().tag(index) {
                // Interning runs no Java code, and cannot be told from its happening later.
                tag::STRING => resolve::object(cx, class, index).inspect_err(|_| cx.clear_exception()).ok()?,
                _ => resolve::known_object(class, index)?,
            };
            let is_boxed = class.file().tag(index) == tag::DYNAMIC
                && BasicType::of(class.file().descriptor_of(index)) != BasicType::Reference;
            let value = if is_boxed { boxes::unboxed(cx, root.get(cx)?)?.1 } else { root.get(cx).into() };
            Some(self.constant(cx, value, Some(root)))
        })
    }

    fn field_at(&mut self, method: MethodId, bci: u16) -> Option<FieldInfo> {
        let (method, instruction) = self.instruction(method, bci)?;
        let field = self.thread.enter(|cx| resolve::known_field(cx, method.version(), instruction.index()))?;
        let (is_static, writes) =
            (instruction.opcode <= op::PUTSTATIC, matches!(instruction.opcode, op::PUTSTATIC | op::PUTFIELD));
        resolve::field_use_fault(method, field, is_static, writes).is_none().then(|| self.field_info(field))
    }

    fn callee_at(&mut self, method: MethodId, bci: u16) -> Option<Callee> {
        let (caller, instruction) = self.instruction(method, bci)?;
        self.thread.enter(|cx| {
            let target = invoke::known(cx, caller, &instruction)?;
            let (method, appendix) = match target {
                Target::Linked(linkage) => (linkage.adapter.get(), linkage.appendix),
                Target::Static(method) | Target::Direct(method) | Target::Virtual(method) | Target::Lookup(method) => {
                    (method, None)
                }
            };
            let class = match target {
                Target::Virtual(_) | Target::Lookup(_) => {
                    resolve::known_method(cx, caller.version(), instruction.index())?.0
                }
                _ => method.class(),
            };
            let appendix = match appendix {
                Some(root) => Some(self.object_id(cx, root.get(cx)?, Some(root))),
                None => None,
            };
            let dispatches = matches!(target, Target::Virtual(_) | Target::Lookup(_)) && !class.is_array();
            Some(Callee { method: self.method_id(method), class: self.class_id(class), dispatches, appendix })
        })
    }

    fn declared_class(&mut self, method: MethodId, parameter: Option<u8>) -> Option<ClassId> {
        let method = self.live_method(method);
        let descriptor = match parameter {
            Some(index) => descriptor::parameters(method.descriptor()).nth(index.into())?,
            None => descriptor::return_descriptor(method.descriptor()),
        };
        loaded(method.class(), descriptor)
            .filter(|class| class.superclass().is_some())
            .map(|class| self.class_id(class))
    }

    fn select(&mut self, receiver: ClassId, method: MethodId) -> Option<MethodId> {
        let (class, key) = (self.live_class(receiver), self.live_method(method));
        let selected = class.is_subtype_of(key.class()).then(|| select::find_selected(class, key).ok())??;
        let is_callable = !key.class().is_interface() || selected.is(access::PUBLIC | access::PRIVATE);
        (is_callable && !selected.is(access::ABSTRACT)).then(|| self.method_id(selected))
    }

    fn unique_target(&mut self, class: ClassId, method: MethodId) -> Option<MethodId> {
        let target = dependencies::unique_target(self.live_class(class), self.live_method(method).declared())?;
        (!self.live_method(method).class().is_interface() || target.is(access::PUBLIC)).then(|| self.method_id(target))
    }

    fn class_of(&mut self, object: ObjectId) -> ClassId {
        self.with_object(object, |this, cx, object| this.class_id(object.class(cx)))
    }

    fn mirrored(&mut self, object: ObjectId) -> Option<ClassId> {
        self.with_object(object, |this, cx, object| {
            (object.class(cx).header.shape.kind == ShapeKind::Mirror)
                .then(|| this.class_id(Class::of_mirror(cx, object)))
        })
    }

    fn read(&mut self, object: ObjectId, offset: u32, kind: BasicType, stable: bool) -> Option<Constant> {
        self.with_object(object, |this, cx, object| {
            // On a path that can never run, the object may not be of the class that the code takes it for.
            let class = object.class(cx);
            let is_field = |field: &Field| (field.offset, field.kind) == (offset, kind);
            let exists = match class.element() {
                Some(_) if offset == ARRAY_LENGTH_OFFSET => return Some(Constant::Bits(object.length(cx) as i64)),
                Some(element) => {
                    let index = offset.checked_sub(class.header.shape.size)? >> class.header.shape.element_shift;
                    element.kind() == kind && (index as usize) < object.length(cx)
                }
                None => {
                    let statics = (class.header.shape.kind == ShapeKind::Mirror)
                        .then(|| Class::of_mirror(cx, object).all_fields());
                    statics.unwrap_or_default().iter().any(|field| field.is_static() && is_field(field))
                        || class.chain().flat_map(Class::all_fields).any(|field| !field.is_static() && is_field(field))
                }
            };
            let value = exists.then(|| object.get_value(cx, offset, kind))?;
            let is_text = class.is_array() && matches!(kind, BasicType::Byte | BasicType::Char);
            let is_operator =
                class.loader().is_boot() && class.name().starts_with(b"jdk/incubator/vector/VectorOperators$");
            let may_fold =
                kind == BasicType::Reference || is_operator || !is_text && tells_nothing(value.bits(cx) as i64);
            (may_fold && (!stable || value.bits(cx) != 0)).then(|| this.constant(cx, value, None))
        })
    }

    fn field_of(&mut self, class: ClassId, offset: u32) -> Option<(FieldInfo, BasicType)> {
        let mut fields = self.live_class(class).chain().flat_map(Class::fields);
        fields
            .find(|field| !field.is_static() && field.offset == offset)
            .map(|field| (self.field_info(field), field.kind))
    }

    fn field_offsets(&mut self, class: ClassId) -> Option<u128> {
        let mut fields = self.live_class(class).chain().flat_map(Class::all_fields).filter(|field| !field.is_static());
        fields.try_fold(0, |bits, field| Some(bits | 1u128.checked_shl(field.offset)?))
    }

    fn handle_target(&mut self, object: ObjectId) -> Option<MethodId> {
        self.with_object(object, |this, cx, object| {
            let mut object = cx.keep(object);
            if object.is_instance(cx, boot_class("java/lang/invoke/MethodHandle")?) {
                let form = object.get_ref(cx, field!("java/lang/invoke/MethodHandle", "form": Ref))?;
                object = form.get_ref(cx, field!("java/lang/invoke/LambdaForm", "vmentry": Ref))?;
            }
            let is_member = object.is_instance(cx, boot_class("java/lang/invoke/MemberName")?);
            is_member.then(|| dynamic::member_method(cx, object))?.map(|method| this.method_id(method))
        })
    }

    fn known_field(&mut self, which: KnownField) -> Option<u32> {
        let offsets = &globals().method_handles;
        let offset = match which {
            KnownField::HandleForm => &offsets.form,
            KnownField::FormEntry => &offsets.entry,
            KnownField::MemberTarget => &offsets.target,
            KnownField::DowncallShape => {
                let class = boot_class("jdk/internal/foreign/abi/NativeEntryPoint")?;
                return Some(class.field_named(b"downcallStubAddress")?.offset);
            }
            KnownField::Referent => {
                return Some(boot_class("java/lang/ref/Reference")?.field_named(b"referent")?.offset);
            }
        };
        Some(offset.load(Ordering::Acquire)).filter(|&offset| offset != 0)
    }

    fn call_site_target(&mut self, site: ObjectId) -> Option<ObjectId> {
        self.with_object(site, |this, cx, site| {
            let is_site = site.is_instance(cx, boot_class("java/lang/invoke/CallSite")?);
            let target = is_site.then(|| site.get_ref(cx, field!("java/lang/invoke/CallSite", "target": Ref)))??;
            Some(this.object_id(cx, target, None))
        })
    }

    fn count(&mut self, method: MethodId, offset: u32) -> Option<u32> {
        profile::count(self.live_method(method), offset)
    }

    fn types(&mut self, method: MethodId, offset: u32) -> SeenTypes {
        let method = self.live_method(method);
        let count = |at: usize| profile::count(method, offset + at as u32).unwrap_or(0);
        let (rows, unlisted) = self.thread.enter(|cx| profile::types(cx, method, offset));
        let classes = std::array::from_fn(|row| {
            let (&(class, count), known) = (rows.get(row)?, self.classes.items.len());
            let id = self.class_id(class);
            self.profiled_classes.extend((usize::from(id.0) == known).then_some(id));
            Some((id, count))
        });
        let others = count(offset_of!(TypeProfile, others)).saturating_add(unlisted);
        SeenTypes { classes, others, nulls: count(offset_of!(TypeProfile, nulls)) }
    }

    fn has_trapped(&mut self, method: MethodId, bci: u16, reason: Reason) -> bool {
        self.live_method(method).state().tiers.has_trapped(bci, reason)
    }

    fn has_traps(&mut self, method: MethodId, reason: Reason) -> bool {
        profile::Stored::of(self.live_method(method));
        self.live_method(method).state().tiers.has_traps(reason)
    }

    fn optimised_size(&mut self, method: MethodId) -> Option<u32> {
        let code = self.live_method(method).state().tiers.history().best(None)?;
        (code.tier == Tier::Optimised as u8).then_some(code.size as u32)
    }
}
