//! A class that is being written for a call site.
//!
//! It is hidden, a nestmate of the class with the site, and neither verified nor subject to access control. Every class
//! that it names is resolved beforehand, so no loader is asked about the JDK's helpers, and its host may be hidden.

use dewar_classfile::write::{ClassWriter, CodeWriter, Table};
use dewar_classfile::{BasicType, access, descriptor, op, tag};
use dewar_layout::Ref;

use super::{Expansion, Signature, require};
use crate::classes::define::{Definition, Hidden, define};
use crate::classes::init;
use crate::linking::access::nest_host;
use crate::linking::resolve;
use crate::{Class, Cx, Method, Thrown, Throws, exceptions, field};

/// The first version that can call an interface's static methods.
const VERSION: u16 = 52;

/// The name of the static method that a site calls.
const ADAPTER: &[u8] = b"call$site";

/// Branches reach no further.
const MAX_CODE: usize = i16::MAX as usize;

pub(super) struct Draft {
    user: &'static Class,
    suffix: &'static str,
    pub writer: ClassWriter,
    /// The method that is being written.
    pub code: CodeWriter,
    classes: Vec<(u16, &'static Class)>,
}

impl Draft {
    pub fn new(user: &'static Class, suffix: &'static str) -> Self {
        let name = [user.file().name(), suffix.as_bytes()].concat();
        let writer = ClassWriter::new(&name, VERSION, access::FINAL | access::SUPER | access::SYNTHETIC);
        Self { user, suffix, writer, code: CodeWriter::default(), classes: Vec::new() }
    }

    pub fn class(&mut self, class: &'static Class) -> u16 {
        // A hidden class's own name holds a number that differs from run to run.
        let index = self.writer.class(class.class_file().map_or(class.name(), |file| file.name()));
        self.classes.push((index, class));
        index
    }

    /// An instruction whose operand is a class.
    pub fn with_class(&mut self, opcode: u8, class: &'static Class) {
        let index = self.class(class);
        self.code.op_with(opcode, index);
    }

    pub fn string(&mut self, text: &[u8]) {
        let index = self.writer.string(text);
        self.code.op_with(op::LDC_W, index);
    }

    /// A call or a field instruction. `invokevirtual` on an interface becomes `invokeinterface`.
    pub fn member(&mut self, opcode: u8, class: &'static Class, name: impl AsRef<[u8]>, signature: impl AsRef<[u8]>) {
        let (index, signature) = (self.class(class), signature.as_ref());
        let tag = match opcode {
            op::GETSTATIC..=op::PUTFIELD => tag::FIELD,
            _ if class.is_interface() => tag::INTERFACE_METHOD,
            _ => tag::METHOD,
        };
        let reference = self.writer.reference(tag, index, name.as_ref(), signature);
        if opcode == op::INVOKEVIRTUAL && class.is_interface() {
            self.code.op_with(op::INVOKEINTERFACE, reference);
            self.code.code.extend([descriptor::parameter_slots(signature) as u8 + 1, 0]);
        } else {
            self.code.op_with(opcode, reference);
        }
    }

    /// As [`Self::member`], for a member of this very class.
    pub fn own_member(&mut self, opcode: u8, name: &[u8], signature: &[u8]) {
        let tag = if opcode == op::INVOKESPECIAL { tag::METHOD } else { tag::FIELD };
        let reference = self.writer.reference(tag, self.writer.this, name, signature);
        self.code.op_with(opcode, reference);
    }

    pub fn field(&mut self, flags: u16, name: &[u8], descriptor: &[u8]) {
        let row = self.writer.member(flags, name, descriptor, &Table::default());
        self.writer.fields.push(&row);
    }

    /// Makes a method of the code so far. `limits` are `max_stack`, and how many locals follow the arguments.
    pub fn method(&mut self, flags: u16, name: &[u8], signature: &[u8], limits: [u16; 2]) -> Expansion<()> {
        self.method_with(flags, name, signature, limits, Table::default())
    }

    pub fn method_with(
        &mut self,
        flags: u16,
        name: &[u8],
        signature: &[u8],
        [max_stack, temporaries]: [u16; 2],
        mut attributes: Table,
    ) -> Expansion<()> {
        let arguments = descriptor::parameter_slots(signature) as u16 + u16::from(flags & access::STATIC == 0);
        require(self.code.code.len() <= MAX_CODE && arguments <= u8::MAX.into())?;
        let body = std::mem::take(&mut self.code).finish(max_stack, arguments + temporaries);
        attributes.push(&self.writer.attribute(b"Code", &body));
        let row = self.writer.member(flags, name, signature, &attributes);
        self.writer.methods.push(&row);
        Ok(())
    }

    /// Makes the site's method of the code so far. It is the class's last.
    pub fn adapter(&mut self, site: &Signature, limits: [u16; 2]) -> Expansion<()> {
        self.method(access::PRIVATE | access::STATIC | access::SYNTHETIC, ADAPTER, site.text, limits)
    }

    /// Defines and initialises the class, with `number` after its name. Gives the site's method.
    pub fn define(&self, cx: &mut Cx, number: &str) -> Expansion<&'static Method> {
        let class = self.define_class(cx, number).map_err(|_| internal_error(cx))?;
        Ok(class.methods().last().expect("the adapter has been written"))
    }

    fn define_class(&self, cx: &mut Cx, number: &str) -> Throws<&'static Class> {
        let user = self.user;
        let mut name = user.name().to_vec();
        if let Some(plus) = name.iter().rposition(|&byte| byte == b'+').filter(|_| user.is_hidden()) {
            name[plus] = b'_';
        }
        name.extend(self.suffix.bytes().chain(number.bytes()));
        let host = nest_host(cx, user)?;
        let source = crate::vm().options.verbose_class.then(|| host.to_string());
        let definition = Definition {
            loader: user.loader(),
            name: Some(&name),
            bytes: &self.writer.bytes(),
            protection_domain: user.mirror(cx).get_ref(cx, field!("java/lang/Class", "protectionDomain": Ref)),
            source: source.as_deref(),
            hidden: Some(Hidden { nest_host: Some(host), class_data: None, owner: user.owner() }),
            expanded: true,
            ..Definition::new()
        };
        let class = define(cx, definition)?;
        self.classes.iter().for_each(|&(index, named)| resolve::preset_class(class, index, named));
        init::initialise(cx, class).map(|()| class)
    }
}

/// The JDK reports in this way that a lambda's class could not be defined or initialised.
fn internal_error(cx: &mut Cx) -> Thrown {
    if cx.exception_is("java/lang/VirtualMachineError") {
        return Thrown;
    }
    let cause = cx.take_exception();
    let message = cause.map(|cause| exceptions::describe(cx, cause).to_string());
    exceptions::throw_with_cause(cx, "java/lang/InternalError", message.as_deref(), cause)
}

/// The kind and the first slot of each of these parameters, which start at `first`.
pub(super) fn slots(parameters: &[&'static Class], first: u16) -> impl Iterator<Item = (BasicType, u16)> {
    parameters.iter().scan(first, |next, class| {
        let slot = *next;
        *next += class.kind().slots();
        Some((class.kind(), slot))
    })
}
