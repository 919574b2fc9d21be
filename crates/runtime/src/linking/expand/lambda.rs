//! `LambdaMetafactory`: a class that implements a functional interface by calling one method.
//!
//! Its name, fields, methods and flags are those of the JDK's class, since libraries look at them. Its static members,
//! which the JDK's lacks, are hidden from reflection.

use std::sync::atomic::{AtomicU32, Ordering};

use dewar_classfile::write::{Table, words};
use dewar_classfile::{BasicType, access, op, reference_kind as kinds};

use super::conversions::is_adaptable;
use super::draft::{Draft, slots};
use super::{CallSite, Expansion, Signature, Stop, require};
use crate::classes::link;
use crate::linking::members::{self, Reference};
use crate::linking::resolve;
use crate::{Class, Cx, Method, class, vm};

// The options of `altMetafactory`.
const SERIALIZABLE: i32 = 1;
const MARKERS: i32 = 2;
const BRIDGES: i32 = 4;

/// The static field that holds the one instance of a lambda that captures nothing.
const INSTANCE: &[u8] = b"instance";

/// The method that implements a lambda.
struct Body {
    kind: u8,
    /// The class that the reference names.
    class: &'static Class,
    method: &'static Method,
    /// Those of the method handle: a receiver is the first parameter, and a constructor gives its class.
    parameters: Vec<&'static Class>,
    result: &'static Class,
}

impl Body {
    fn has_receiver(&self) -> bool {
        !matches!(self.kind, kinds::INVOKE_STATIC | kinds::NEW_INVOKE_SPECIAL)
    }

    fn resolve(cx: &mut Cx, user: &'static Class, (kind, index): (u8, u16)) -> Expansion<Self> {
        require(kind >= kinds::INVOKE_VIRTUAL)?;
        let member = user.file().member_ref(index);
        let class = resolve::class(cx, user, member.class_index)?;
        require(!class.is_array() && members::find_polymorphic(class, member.name).is_none())?;
        let Signature { mut parameters, result, .. } = Signature::load(cx, user, member.descriptor)?;
        let reference = Reference { user: Some(user), class, name: member.name, descriptor: member.descriptor };
        let resolved = link::link(cx, class).and_then(|()| reference.method(cx, member.is_interface));
        let method = resolved.map_err(|_| (cx.clear_exception(), Stop::Declined).1)?;
        require(method.is_static() == (kind == kinds::INVOKE_STATIC))?;
        // The JDK calls these through a method handle that narrows the receiver, or that does not dispatch.
        require(!method.is(access::PROTECTED) || method.class().package() == user.package())?;
        require(
            kind != kinds::INVOKE_SPECIAL
                || class == user.principal() && method.class() == class && method.is(access::PRIVATE),
        )?;
        let result = if kind == kinds::NEW_INVOKE_SPECIAL { class } else { result };
        if !matches!(kind, kinds::INVOKE_STATIC | kinds::NEW_INVOKE_SPECIAL) {
            parameters.insert(0, class);
        }
        require(kind != kinds::NEW_INVOKE_SPECIAL || class.is_instantiable())?;
        Ok(Self { kind, class, method, parameters, result })
    }
}

struct Lambda {
    site: CallSite,
    body: Body,
    /// The interface method's descriptor, then those of its bridges.
    methods: Vec<Signature>,
    /// The types that the arguments have when the method is called.
    instantiated: Signature,
    interfaces: Vec<&'static Class>,
    is_serializable: bool,
}

/// A count, and that many static arguments.
fn list<T>(site: &mut CallSite, mut next: impl FnMut(&mut CallSite) -> Expansion<T>) -> Expansion<Vec<T>> {
    let count = usize::try_from(site.next_int()?).map_err(|_| Stop::Declined)?;
    (0..count).map(|_| next(site)).collect()
}

fn field_name(number: usize) -> Vec<u8> {
    format!("arg${}", number + 1).into_bytes()
}

impl Lambda {
    fn read(cx: &mut Cx, mut site: CallSite, has_options: bool) -> Expansion<Self> {
        let mut methods = vec![site.next_signature(cx)?];
        let body = Body::resolve(cx, site.user, site.next_handle()?)?;
        let instantiated = site.next_signature(cx)?;
        let options = if has_options { site.next_int()? } else { 0 };
        let mut interfaces = vec![site.signature.result];
        if options & MARKERS != 0 {
            for marker in list(&mut site, |site| site.next_class(cx))? {
                interfaces.extend(Some(marker).filter(|marker| !interfaces.contains(marker)));
            }
        }
        if options & BRIDGES != 0 {
            methods.extend(list(&mut site, |site| site.next_signature(cx))?);
        }
        require(!site.has_more())?;
        let mut lambda =
            Self { site, body, methods, instantiated, interfaces, is_serializable: options & SERIALIZABLE != 0 };
        if lambda.is_serializable && !lambda.inherits_serializable() {
            lambda.interfaces.push(class!("java/io/Serializable"));
        }
        Ok(lambda)
    }

    fn captured(&self) -> &[&'static Class] {
        &self.site.signature.parameters
    }

    fn inherits_serializable(&self) -> bool {
        self.interfaces.iter().any(|interface| interface.is_subtype_of(class!("java/io/Serializable")))
    }

    /// The linkage invariants of `LambdaMetafactory`. They also make the class type-safe, which nothing else checks.
    fn validate(&self, cx: &mut Cx) -> Expansion<()> {
        let Self { body, instantiated, .. } = self;
        let captured = self.captured();
        require(self.interfaces.iter().all(|interface| interface.is_interface()) && !self.site.name.starts_with(b"<"))?;
        require(body.parameters.len() == captured.len() + instantiated.parameters.len())?;
        for (position, (&given, &wanted)) in
            captured.iter().chain(&instantiated.parameters).zip(&body.parameters).enumerate()
        {
            require(match position {
                0 if body.has_receiver() => given.is_subtype_of(wanted),
                _ if position < captured.len() => given == wanted,
                _ => is_adaptable(cx, given, wanted, true)?,
            })?;
        }
        require(
            instantiated.result.kind() == BasicType::Void || is_adaptable(cx, body.result, instantiated.result, false)?,
        )?;
        for (number, method) in self.methods.iter().enumerate() {
            require(method.parameters.len() == instantiated.parameters.len())?;
            require(
                instantiated.parameters.iter().zip(&method.parameters).all(|(own, other)| own.is_subtype_of(other)),
            )?;
            require(is_adaptable(cx, instantiated.result, method.result, true)?)?;
            require(self.methods[..number].iter().all(|earlier| earlier.text != method.text))?;
        }
        // The serial form of an inherited method names a class that depends on how the JDK resolved it.
        let has_own_serial_form = body.method.class() == body.class && !self.site.user.is_hidden();
        require(!self.is_serializable || has_own_serial_form)?;
        require(
            !self.inherits_serializable()
                || !matches!(self.site.name, b"writeReplace" | b"writeObject" | b"readObject"),
        )
    }

    fn load_field(&self, draft: &mut Draft, number: usize) {
        draft.code.op(op::ALOAD_0);
        draft.own_member(op::GETFIELD, &field_name(number), &self.captured()[number].descriptor());
    }

    fn constructor_descriptor(&self) -> Vec<u8> {
        let parameters = self.captured().iter().flat_map(|class| class.descriptor());
        [b'('].into_iter().chain(parameters).chain(*b")V").collect()
    }

    fn write_constructor(&self, draft: &mut Draft) -> Expansion<()> {
        draft.code.op(op::ALOAD_0);
        draft.member(op::INVOKESPECIAL, class!("java/lang/Object"), "<init>", "()V");
        for (number, (kind, slot)) in slots(self.captured(), 1).enumerate() {
            let (name, descriptor) = (field_name(number), self.captured()[number].descriptor());
            draft.field(access::PRIVATE | access::FINAL, &name, &descriptor);
            draft.code.op(op::ALOAD_0);
            draft.code.load(kind, slot);
            draft.own_member(op::PUTFIELD, &name, &descriptor);
        }
        draft.code.op(op::RETURN);
        draft.method(access::PRIVATE, b"<init>", &self.constructor_descriptor(), [3, 0])
    }

    fn write_forwarder(&self, cx: &mut Cx, draft: &mut Draft, method: &Signature, flags: u16) -> Expansion<()> {
        let body = &self.body;
        if body.kind == kinds::NEW_INVOKE_SPECIAL {
            draft.with_class(op::NEW, body.class);
            draft.code.op(op::DUP);
        }
        (0..self.captured().len()).for_each(|number| self.load_field(draft, number));
        for (number, (kind, slot)) in slots(&method.parameters, 1).enumerate() {
            let instantiated = self.instantiated.parameters[number];
            draft.code.load(kind, slot);
            draft.convert(cx, method.parameters[number], instantiated)?;
            let wanted = body.parameters[self.captured().len() + number];
            if !instantiated.is_subtype_of(wanted) {
                draft.convert(cx, instantiated, wanted)?;
            }
        }
        let opcode = match body.kind {
            kinds::INVOKE_STATIC => op::INVOKESTATIC,
            kinds::NEW_INVOKE_SPECIAL => op::INVOKESPECIAL,
            _ => op::INVOKEVIRTUAL,
        };
        draft.member(opcode, body.class, body.method.name(), body.method.descriptor());
        draft.convert(cx, body.result, method.result)?;
        draft.code.return_value(method.result.kind());
        draft.method(flags, self.site.name, method.text, [body.method.header.argument_slots + 3, 0])
    }

    /// `writeReplace`, which gives a `SerializedLambda`.
    fn write_serial_form(&self, cx: &mut Cx, draft: &mut Draft) -> Expansion<()> {
        let (form, body) = (class!(cx, "java/lang/invoke/SerializedLambda")?, &self.body);
        draft.with_class(op::NEW, form);
        draft.code.op(op::DUP);
        draft.with_class(op::LDC_W, self.site.user.principal());
        [self.site.signature.result.name(), self.site.name, self.methods[0].text]
            .iter()
            .for_each(|it| draft.string(it));
        draft.code.int(body.kind.into());
        let texts = [body.class.name(), body.method.name(), body.method.descriptor(), self.instantiated.text];
        texts.iter().for_each(|text| draft.string(text));
        draft.code.int(self.captured().len() as i16);
        draft.with_class(op::ANEWARRAY, class!("java/lang/Object"));
        for (number, captured) in self.captured().iter().enumerate() {
            draft.code.op(op::DUP);
            draft.code.int(number as i16);
            self.load_field(draft, number);
            draft.box_value(cx, captured.kind())?;
            draft.code.op(op::AASTORE);
        }
        let texts = |count| "Ljava/lang/String;".repeat(count);
        let constructor = format!("(Ljava/lang/Class;{}I{}[Ljava/lang/Object;)V", texts(3), texts(4));
        draft.member(op::INVOKESPECIAL, form, "<init>", constructor);
        draft.code.op(op::ARETURN);
        draft.method(access::PRIVATE | access::FINAL, b"writeReplace", b"()Ljava/lang/Object;", [16, 0])
    }

    /// The method that the site calls.
    fn write_factory(&self, draft: &mut Draft) -> Expansion<()> {
        if self.captured().is_empty() {
            let interface = self.site.signature.result.descriptor();
            draft.field(access::PRIVATE | access::STATIC | access::FINAL | access::SYNTHETIC, INSTANCE, &interface);
            draft.own_member(op::GETSTATIC, INSTANCE, &interface);
        } else {
            draft.code.op_with(op::NEW, draft.writer.this);
            draft.code.op(op::DUP);
            slots(self.captured(), 0).for_each(|(kind, slot)| draft.code.load(kind, slot));
            draft.own_member(op::INVOKESPECIAL, b"<init>", &self.constructor_descriptor());
        }
        draft.code.op(op::ARETURN);
        draft.adapter(&self.site.signature, [2 * self.captured().len() as u16 + 2, 0])
    }
}

/// Methods that refuse serialisation, for a lambda whose interface is serialisable although it is not.
fn write_refusals(cx: &mut Cx, draft: &mut Draft) -> Expansion<()> {
    let refusal = class!(cx, "java/io/NotSerializableException")?;
    for (name, signature) in
        [("writeObject", "(Ljava/io/ObjectOutputStream;)V"), ("readObject", "(Ljava/io/ObjectInputStream;)V")]
    {
        draft.with_class(op::NEW, refusal);
        draft.code.op(op::DUP);
        draft.string(b"Non-serializable lambda");
        draft.member(op::INVOKESPECIAL, refusal, "<init>", "(Ljava/lang/String;)V");
        draft.code.op(op::ATHROW);
        let (mut attributes, thrown) = (Table::default(), words(&[1, draft.class(refusal)]));
        attributes.push(&draft.writer.attribute(b"Exceptions", &thrown));
        draft.method_with(
            access::PRIVATE | access::FINAL,
            name.as_bytes(),
            signature.as_bytes(),
            [3, 0],
            attributes,
        )?;
    }
    Ok(())
}

pub(super) fn expand(cx: &mut Cx, site: CallSite, has_options: bool) -> Expansion<&'static Method> {
    let lambda = Lambda::read(cx, site, has_options)?;
    lambda.validate(cx)?;
    let draft = &mut Draft::new(lambda.site.user, "$$Lambda");
    for &interface in &lambda.interfaces {
        let index = draft.class(interface);
        draft.writer.interfaces.push(&index.to_be_bytes());
    }
    lambda.write_constructor(draft)?;
    for (number, method) in lambda.methods.iter().enumerate() {
        let bridge = if number > 0 && vm().feature >= 25 { access::BRIDGE } else { 0 };
        lambda.write_forwarder(cx, draft, method, access::PUBLIC | bridge)?;
    }
    if lambda.is_serializable {
        lambda.write_serial_form(cx, draft)?;
    } else if lambda.inherits_serializable() {
        write_refusals(cx, draft)?;
    }
    lambda.write_factory(draft)?;

    static COUNT: AtomicU32 = AtomicU32::new(0);
    let number =
        if vm().feature < 21 { format!("${}", COUNT.fetch_add(1, Ordering::Relaxed) + 1) } else { String::new() };
    let factory = draft.define(cx, &number)?;
    let class = factory.class();
    if let Some(field) = class.field_named(INSTANCE) {
        let instance = cx.allocate(class)?;
        field.set(cx, class.mirror(cx), instance.into());
    }
    Ok(factory)
}
