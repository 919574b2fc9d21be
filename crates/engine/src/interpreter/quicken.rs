//! Resolving an instruction when it first runs, and rewriting it to a template that assumes the result.
//!
//! The operand is written before the template's number, and this code reads only the class file. So threads may race here:
//! each sees either the old instruction, and comes here itself, or all of the new one.

use std::sync::atomic::{AtomicU8, Ordering};

use dewar_classfile::{BasicType, Constant, Instruction, access, op, tag};
use dewar_layout::MetaOffset;
use dewar_runtime::classes::init;
use dewar_runtime::linking::invoke::{self, Target};
use dewar_runtime::linking::resolve::{self, Resolved};
use dewar_runtime::{Class, Cx, Meta, Method, Thread, Throws, throw};

use super::ops;
use super::runtime::{current_instruction, in_runtime};

/// The template to run, and whether it may stand for the instruction from now on.
struct Choice {
    template: u8,
    lasting: bool,
}

fn lasting(template: u8) -> Throws<Choice> {
    Ok(Choice { template, lasting: true })
}

fn once(template: u8) -> Throws<Choice> {
    Ok(Choice { template, lasting: false })
}

struct Site {
    /// Whether the top of the operand stack, as a reference, is null.
    has_null: bool,
    method: &'static Method,
    instruction: Instruction<'static>,
    /// The interpreter's copy of the method.
    copy: &'static [AtomicU8],
}

impl Site {
    fn set_operand(&self, bytes: &[u8]) {
        let operand = &self.copy[self.instruction.bci as usize + 1..];
        operand.iter().zip(bytes).for_each(|(place, &byte)| place.store(byte, Ordering::Relaxed));
    }

    fn set_reference(&self, offset: MetaOffset) {
        self.set_operand(&offset.0.to_ne_bytes());
    }

    /// Initialises `class`. Until that is complete the instruction must keep checking, unless no other thread can run it.
    fn after_initialising(&self, cx: &mut Cx, class: &'static Class, template: u8) -> Throws<Choice> {
        init::initialise(cx, class)?;
        let is_own_initialiser = || self.method.class() == class && self.method.name() == b"<clinit>";
        Ok(Choice { template, lasting: class.is_initialised() || is_own_initialiser() })
    }

    fn constant(&self, cx: &mut Cx) -> Throws<Choice> {
        let (class, index) = (self.method.version(), self.instruction.index());
        let by_width = |narrow, wide| if self.instruction.opcode == op::LDC { narrow } else { wide };
        let (kind, value) = resolve::constant(cx, class, index)?;
        let bits = value.bits(cx);
        match class.file().constant(index) {
            Constant::Class(_) => lasting(by_width(ops::LDC_CLASS, ops::LDC_CLASS_W)),
            _ if kind == BasicType::Reference => lasting(by_width(ops::LDC_OBJECT, ops::LDC_OBJECT_W)),
            Constant::Dynamic(_) => {
                cx.thread().header.scratch[0].set(bits);
                once(if kind.slots() == 2 { ops::LDC2_SCRATCH } else { by_width(ops::LDC_SCRATCH, ops::LDC_SCRATCH_W) })
            }
            _ => {
                let entries = &class.pool()[usize::from(index)..][..kind.slots().into()];
                entries
                    .iter()
                    .zip([bits, bits >> 32])
                    .for_each(|(entry, half)| entry.store(half as i32, Ordering::Relaxed));
                lasting(if kind.slots() == 2 { ops::LDC2_NUMBER } else { by_width(ops::LDC_NUMBER, ops::LDC_NUMBER_W) })
            }
        }
    }

    fn field(&self, cx: &mut Cx) -> Throws<Choice> {
        let (opcode, bci) = (self.instruction.opcode, self.instruction.bci as usize);
        let (is_static, writes) = (opcode <= op::PUTSTATIC, matches!(opcode, op::PUTSTATIC | op::PUTFIELD));
        let field = resolve::field_use(cx, self.method, self.instruction.index(), is_static, writes)?;
        let pick = |get: [u8; 15], put: [u8; 15]| if writes { put } else { get }[field.kind as usize];
        if is_static {
            return self.after_initialising(cx, field.class(), pick(ops::GET_STATIC, ops::PUT_STATIC));
        }
        let Some(offset) = u16::try_from(field.offset).ok().filter(|_| !(writes && field.is(access::VOLATILE))) else {
            return lasting(pick(ops::GET_ANY, ops::PUT_ANY));
        };
        self.set_operand(&offset.to_ne_bytes());
        let fused = match self.copy[bci].load(Ordering::Relaxed) {
            ops::GETFIELD_OF_THIS => Some(ops::GET_OF_THIS),
            ops::GETFIELD_OF_COPY => Some(ops::GET_OF_COPY),
            _ => None,
        };
        fused.inspect(|fused| self.copy[bci - 1].store(fused[field.kind as usize], Ordering::Release));
        lasting(pick(ops::GET_NEAR, ops::PUT_NEAR))
    }

    fn invoke(&self, cx: &mut Cx) -> Throws<Choice> {
        let opcode = self.instruction.opcode;
        match invoke::link(cx, self.method, &self.instruction)? {
            Target::Static(method) => self.after_initialising(cx, method.class(), ops::INVOKE_STATIC),
            Target::Direct(method) if method.class().superclass().is_none() && method.is_constructor() => {
                lasting(ops::INIT_OBJECT)
            }
            Target::Direct(method) => match resolve::method(cx, self.method.version(), self.instruction.index())? {
                (_, Resolved::Method(resolved)) if resolved == method => lasting(ops::INVOKE_DIRECT),
                // A class between the named one and the caller's has gained an override since the caller was compiled.
                _ => {
                    cx.thread().header.scratch[0].set(i64::from(Meta::of(method).offset().0) as u64);
                    once(ops::INVOKE_SCRATCH)
                }
            },
            Target::Virtual(_) => lasting(ops::INVOKE_VIRTUAL),
            Target::Lookup(_) if opcode == op::INVOKEVIRTUAL => lasting(ops::INVOKE_INHERITED),
            Target::Lookup(key) => {
                self.set_reference(Meta::of(key).offset());
                lasting(ops::INVOKE_INTERFACE)
            }
            Target::Linked(linkage) if opcode == op::INVOKEDYNAMIC => {
                self.set_reference(Meta::of(linkage).offset());
                lasting(ops::INVOKE_DYNAMIC)
            }
            Target::Linked(_) => lasting(ops::INVOKE_HANDLE),
        }
    }

    fn choose(&self, cx: &mut Cx) -> Throws<Choice> {
        let mut class = || resolve::class(cx, self.method.version(), self.instruction.index());
        let check = if self.instruction.opcode == op::CHECKCAST { ops::CHECKCAST } else { ops::INSTANCEOF };
        match self.instruction.opcode {
            op::LDC..=op::LDC2_W => self.constant(cx),
            op::GETSTATIC..=op::PUTFIELD => self.field(cx),
            op::INVOKEVIRTUAL..=op::INVOKEDYNAMIC => self.invoke(cx),
            op::ANEWARRAY => class().and_then(|_| lasting(ops::NEW_OBJECT_ARRAY)),
            // Null passes without the class being resolved.
            op::CHECKCAST | op::INSTANCEOF if self.has_null => once(check),
            op::CHECKCAST | op::INSTANCEOF => class().and_then(|_| lasting(check)),
            _ => match class()? {
                class if !class.is_instantiable() => Err(throw!(cx, InstantiationError, "{class}")),
                class if class.name() == b"java/lang/Class" => Err(throw!(cx, IllegalAccessError, "{class}")),
                class => self.after_initialising(cx, class, ops::NEW),
            },
        }
    }
}

/// Resolves an instruction of a prepared method, and gives the template to run for it.
fn quicken(cx: &mut Cx, method: &'static Method, instruction: Instruction<'static>, has_null: bool) -> Throws<u8> {
    let copy = super::prepare::copy_of(method);
    let own = &copy[instruction.bci as usize];
    let choice = Site { has_null, method, instruction, copy }.choose(cx)?;
    if choice.lasting && own.load(Ordering::Relaxed) != ops::HOOK {
        own.store(choice.template, Ordering::Release);
    }
    Ok(choice.template)
}

/// Gives the template to run for the current instruction.
pub(crate) extern "C" fn resolve(thread: &'static Thread) -> u64 {
    in_runtime(thread, |cx, frame| {
        let (method, instruction) = current_instruction(frame);
        let has_null = frame.operand(0) as u32 == 0;
        crate::debug::events::unseen(cx, |cx| quicken(cx, method, instruction, has_null)).map(u64::from)
    })
}

/// Whether an instruction can be resolved without loading, initialising or allocating anything.
fn is_settled(cx: &Cx, method: &'static Method, instruction: &Instruction) -> Option<bool> {
    let (user, index) = (method.version(), instruction.index());
    Some(match instruction.opcode {
        op::LDC..=op::LDC2_W if user.file().tag(index) != tag::CLASS => {
            (tag::INTEGER..=tag::DOUBLE).contains(&user.file().tag(index))
        }
        op::LDC | op::LDC_W | op::ANEWARRAY | op::CHECKCAST | op::INSTANCEOF => {
            resolve::known_class(cx, user, index).is_some()
        }
        op::NEW => resolve::known_class(cx, user, index)?.is_initialised(),
        op::GETSTATIC | op::PUTSTATIC => resolve::known_field(cx, user, index)?.class().is_initialised(),
        op::GETFIELD | op::PUTFIELD => resolve::known_field(cx, user, index).is_some(),
        op::INVOKEVIRTUAL..=op::INVOKEINTERFACE => match invoke::known(cx, method, instruction)? {
            Target::Static(callee) => callee.class().is_initialised(),
            _ => true,
        },
        _ => false,
    })
}

/// Prepares a method of a linked class, and quickens what can be without any effect on the program. It is for the JDK image,
/// where the work is done once for all runs.
pub fn quicken_ahead(cx: &mut Cx, method: &'static Method) {
    let Some(code) = method.code() else { return };
    super::prepare(method);
    for instruction in code.instructions().filter(|it| it.opcode >= op::LDC && it.bytes.len() > 1) {
        if is_settled(cx, method, &instruction) == Some(true) && quicken(cx, method, instruction, false).is_err() {
            cx.clear_exception();
        }
    }
}
