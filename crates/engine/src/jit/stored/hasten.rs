//! Making a fact true before the program would, where the program cannot tell.
//!
//! Loading and linking may happen early (JVMS 5.4), but a custom loader or an agent would notice. So this loads only the JDK's
//! classes, and those that earlier runs of the program loaded from a jar without the loader's code (see `Thread::is_ahead`).
//! It initialises only classes whose initialisation runs none of the program's code.

use dewar_classfile::{Constant, Instruction, descriptor, op};
use dewar_compiler::vm::{ClassId, Fact, KnownClass, MethodId};
use dewar_layout::class::state;
use dewar_runtime::classes::{init, link, load};
use dewar_runtime::linking::{access, invoke, members};
use dewar_runtime::{Class, Cx, Loader, Method, Thread, class};

use super::names::ClassName;
use crate::jit::oracle::Oracle;

/// With less stack than this, an overflow could leave a class unusable.
const STACK_NEEDED: usize = 64 << 10;

pub struct Hastener<'a, 's> {
    cx: &'a mut Cx<'s>,
    /// Whether the JDK's code for packages and protection domains may run here.
    may_run_loaders: bool,
}

/// `thread` is the calling one.
pub fn has_stack(thread: &Thread, bytes: usize) -> bool {
    let here = 0u8;
    (&raw const here as usize) > thread.real_stack_limit() + bytes
}

/// Runs `work`, unless this is no place to load classes. Whatever it throws is dropped: the program meets it in its turn.
pub fn hasten(cx: &mut Cx, root: &Method, work: impl FnOnce(&mut Hastener) -> Option<()>) {
    let thread = cx.thread();
    if has_stack(thread, STACK_NEEDED) && !thread.object.get().is_null() && !thread.is_ahead.replace(true) {
        // Any instruction of the program's could load a class. The JDK's own methods may be in the middle of doing so.
        let may_run_loaders = !root.class().loader().is_boot() || thread.lock_count() == 0;
        work(&mut Hastener { cx: &mut cx.scope(), may_run_loaders });
        cx.clear_exception();
        thread.is_ahead.set(false);
    }
}

impl Hastener<'_, '_> {
    fn may_load_in(&self, loader: &Loader) -> bool {
        (loader.is_boot() || self.may_run_loaders) && !dewar_runtime::agents::watch_classes()
    }

    fn load(&mut self, loader: &'static Loader, name: &[u8]) -> Option<&'static Class> {
        load::find_loaded(loader, name)
            .or_else(|| self.may_load_in(loader).then(|| load::find_quietly(self.cx, loader, name))?)
    }

    pub fn load_named(&mut self, name: &ClassName) -> Option<&'static Class> {
        match name {
            ClassName::CallSite(user, index, bci) => {
                let method = self.load_named(user)?.methods().get(usize::from(*index))?.newest();
                // The class may have changed since, and only verified code is expanded.
                let is_there = |it: Instruction| (it.bci, it.opcode) == ((*bci).into(), op::INVOKEDYNAMIC);
                method.code()?.instructions().any(is_there).then(|| self.link(method.class()))??;
                self.link_instruction(method, *bci)?;
                name.find(self.cx)
            }
            _ => name.find(self.cx).or_else(|| name.in_loader().and_then(|(loader, name)| self.load(loader, name))),
        }
    }

    fn load_types<'t>(&mut self, user: &Class, types: impl IntoIterator<Item = &'t [u8]>) -> Option<()> {
        types
            .into_iter()
            .filter_map(descriptor::class_name)
            .try_for_each(|name| self.load(user.loader(), name).map(drop))
    }

    fn load_signature(&mut self, user: &Class, signature: &[u8]) -> Option<()> {
        match signature {
            [b'(', ..] => self
                .load_types(user, descriptor::parameters(signature).chain([descriptor::return_descriptor(signature)])),
            _ => self.load_types(user, [signature]),
        }
    }

    /// The verifier loads classes through the class's own loader, and its supertypes' through theirs.
    pub fn link(&mut self, class: &'static Class) -> Option<()> {
        (class.state() != state::LOADED || self.may_load_in(class.loader())).then(|| link::link(self.cx, class).ok())?
    }

    fn initialise(&mut self, class: &'static Class) -> Option<()> {
        let is_silent = |other: &Class| {
            other.is_initialised() || other.state() <= state::LINKED && other.static_initialiser().is_none()
        };
        let is_left_out = |interface: &Class| !init::comes_before_implementors(interface);
        let is_quiet =
            class.chain().all(is_silent) && class.all_interfaces().all(|other| is_left_out(other) || is_silent(other));
        is_quiet.then(|| self.link(class))??;
        init::initialise(self.cx, class).ok()
    }

    fn find_nest_host(&mut self, class: &'static Class) -> Option<()> {
        if let Some(index) = class.class_file().and_then(|file| file.nest_host()).filter(|_| !class.is_hidden()) {
            self.load(class.loader(), class.file().class_name(index))?;
        }
        access::nest_host(self.cx, class).ok().map(drop)
    }

    /// Loads what resolving a constant would.
    fn load_for(&mut self, user: &'static Class, index: u16) -> Option<()> {
        match user.file().constant(index) {
            Constant::Class(name) => self.load(user.loader(), name).map(drop),
            Constant::Field(member) | Constant::Method(member) | Constant::InterfaceMethod(member) => {
                let named = self.load(user.loader(), member.class)?;
                let owner = match member.descriptor {
                    [b'(', ..] => {
                        members::find_method(named, member.name, member.descriptor).map(|it| (it.class(), it.flags()))
                    }
                    _ => members::find_field(named, member.name, member.descriptor).map(|it| (it.class(), it.flags)),
                };
                let (owner, flags) = owner?;
                if access::known_member_access(user, named, owner, flags).is_none() {
                    self.find_nest_host(user).and_then(|()| self.find_nest_host(owner))?;
                }
                Some(())
            }
            Constant::MethodType(signature) => self.load_signature(user, signature),
            Constant::MethodHandle { reference, .. } => self
                .load_for(user, reference)
                .and_then(|()| self.load_signature(user, user.file().descriptor_of(reference))),
            Constant::InvokeDynamic(site) => {
                let specifier = user.file().bootstrap_method(site.bootstrap)?;
                self.load_signature(user, site.descriptor)?;
                [specifier.handle]
                    .into_iter()
                    .chain(specifier.arguments)
                    .try_for_each(|index| self.load_for(user, index))
            }
            Constant::Dynamic(_) => None,
            _ => Some(()),
        }
    }

    fn link_instruction(&mut self, method: &'static Method, bci: u16) -> Option<()> {
        let (user, instruction) = (method.version(), Instruction::decode(method.code()?.bytes(), bci.into())?);
        self.load_for(user, instruction.index())?;
        if instruction.opcode == op::INVOKEDYNAMIC && self.may_load_in(user.loader()) {
            invoke::expand_early(self.cx, method, &instruction).ok()?;
        }
        Some(())
    }

    /// Tries to make a fact true. The oracle has bound all that the fact's question names.
    pub fn fact(&mut self, oracle: &Oracle, fact: &Fact) -> Option<()> {
        let (class, method) = (|id: ClassId| oracle.live_class(id), |id: MethodId| oracle.live_method(id));
        match *fact {
            Fact::Initialised((id,), _) => self.initialise(class(id)),
            Fact::ArrayOf((id,), _) => class(id).array_class(self.cx).ok().map(drop),
            Fact::Known((KnownClass::PrimitiveArray(kind),), _) => {
                Class::primitive(kind).array_class(self.cx).ok().map(drop)
            }
            Fact::Known(..) => class!("java/lang/Object").array_class(self.cx).ok().map(drop),
            Fact::ClassAt((user, index), _) | Fact::ConstantAt((user, index), _) => self.load_for(class(user), index),
            Fact::CalleeAt((caller, bci), _) => self.link_instruction(method(caller), bci),
            Fact::FieldAt((user, bci), _) => {
                let user = method(user);
                self.link_instruction(user, bci)?;
                let index = Instruction::decode(user.code()?.bytes(), bci.into())?.index();
                let field = dewar_runtime::linking::resolve::known_field(self.cx, user.version(), index)?;
                self.load_signature(field.class(), field.descriptor())
            }
            Fact::FieldOf((id, offset), _) => {
                let mut fields = class(id).chain().flat_map(Class::fields);
                let field = fields.find(|field| !field.is_static() && field.offset == offset)?;
                self.load_signature(field.class(), field.descriptor())
            }
            Fact::Declared((id, parameter), _) => {
                let signature = method(id).descriptor();
                let wanted = parameter.map_or(Some(descriptor::return_descriptor(signature)), |at| {
                    descriptor::parameters(signature).nth(at.into())
                });
                self.load_types(method(id).class(), wanted)
            }
            _ => None,
        }
    }
}

/// Links each instruction of a method that can be linked, so that code for it has few traps. Nothing is initialised.
pub fn link_instructions(cx: &mut Cx, method: &'static Method) {
    let is_linked = |it: &Instruction| {
        (op::GETSTATIC..=op::NEW).contains(&it.opcode)
            || matches!(it.opcode, op::ANEWARRAY | op::CHECKCAST | op::INSTANCEOF)
    };
    for it in method.code().into_iter().flat_map(|code| code.instructions()).filter(is_linked) {
        hasten(cx, method, |hastener| hastener.link_instruction(method, it.bci as u16));
    }
}
