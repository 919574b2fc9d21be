//! The message of a `NullPointerException` that an instruction threw (JEP 358): what failed, and what was null.

use super::{Graph, stack_effect};
use crate::op::{self, Effect};
use crate::{BasicType, ClassFile, Code, Instruction, Method, descriptor, mutf8};

/// How many fields and array elements of an access path are spelled out.
const PATH_LENGTH: u32 = 5;
/// How many values are described at most. Indices within indices have no other bound.
const VALUES: u32 = 200;

/// The message, in modified UTF-8. None if the instruction at `bci` dereferences nothing, as when the program made the
/// exception itself.
pub fn null_message(class: ClassFile, method: Method, bci: u32) -> Option<Vec<u8>> {
    let code = method.code()?;
    let instruction = Instruction::decode(code.bytes(), bci)?;
    let mut text = format!("Cannot {}", failed_action(class, &instruction)?);
    let graph = Graph::new(code);
    let mut origins = Origins { class, method, code, entries: Vec::new(), graph, budget: VALUES };
    origins.trace();
    // What is dereferenced is always the deepest operand.
    let depth = stack_effect(class, &instruction).pops() - 1;
    if let Some(value) = origins.describe(bci, depth, PATH_LENGTH) {
        let is_call = origins.source(bci, depth).is_some_and(|(source, _)| is_call(source.opcode));
        text += &format!(" because {}\"{value}\" is null", if is_call { "the return value of " } else { "" });
    }
    Some(mutf8::from_str(&text).into_owned())
}

fn is_call(opcode: u8) -> bool {
    (op::INVOKEVIRTUAL..=op::INVOKEINTERFACE).contains(&opcode)
}

fn failed_action(class: ClassFile, instruction: &Instruction) -> Option<String> {
    const ELEMENTS: [&str; 8] = ["int", "long", "float", "double", "object", "byte/boolean", "char", "short"];
    let name = || mutf8::to_str(class.member_ref(instruction.index()).name);
    Some(match instruction.opcode {
        load @ op::IALOAD..=op::SALOAD => format!("load from {} array", ELEMENTS[usize::from(load - op::IALOAD)]),
        store @ op::IASTORE..=op::SASTORE => format!("store to {} array", ELEMENTS[usize::from(store - op::IASTORE)]),
        op::ARRAYLENGTH => "read the array length".into(),
        op::ATHROW => "throw exception".into(),
        op::MONITORENTER => "enter synchronized block".into(),
        op::MONITOREXIT => "exit synchronized block".into(),
        op::GETFIELD => format!("read field \"{}\"", name()),
        op::PUTFIELD => format!("assign field \"{}\"", name()),
        op::INVOKEVIRTUAL | op::INVOKESPECIAL | op::INVOKEINTERFACE if name() != "<init>" => {
            format!("invoke \"{}\"", method_name(class, instruction.index()))
        }
        _ => return None,
    })
}

/// Drops the package of `Object`, `String`, and the classes whose names start as theirs do.
fn abbreviate(name: &str) -> &str {
    let short = name.strip_prefix("java.lang.");
    short.filter(|short| short.starts_with("Object") || short.starts_with("String")).unwrap_or(name)
}

fn member_name(class: ClassFile, index: u16) -> String {
    let member = class.member_ref(index);
    let holder = mutf8::to_dotted(member.class);
    let is_common = matches!(&*holder, "java.lang.Object" | "java.lang.String");
    format!("{}.{}", if is_common { abbreviate(&holder) } else { &holder }, mutf8::to_str(member.name))
}

fn method_name(class: ClassFile, index: u16) -> String {
    let parameters = descriptor::parameters(class.descriptor_of(index));
    let parameters: Vec<_> = parameters.map(|it| abbreviate(&descriptor::java_type(it)).to_owned()).collect();
    format!("{}({})", member_name(class, index), parameters.join(", "))
}

#[derive(Clone, Default)]
struct State {
    /// For each slot, the bci of the instruction that pushed it, if there is just one.
    stack: Vec<Option<u32>>,
    /// Which of the first 64 locals have been stored to.
    written: u64,
}

struct Origins<'a> {
    class: ClassFile<'a>,
    method: Method<'a>,
    code: Code<'a>,
    graph: Graph,
    entries: Vec<Option<State>>,
    budget: u32,
}

impl<'a> Origins<'a> {
    /// Visits each block once. Loops are not followed round: compilers leave nothing on the stack that a loop changes.
    fn trace(&mut self) {
        self.entries = vec![None; self.graph.blocks().len()];
        let mut work = std::collections::BTreeSet::new();
        let handlers = self.code.handlers().map(|row| (row.handler.into(), vec![None]));
        for (bci, stack) in handlers.chain([(0, Vec::new())]) {
            if let Some(block) = self.graph.block_starting_at(bci) {
                self.entries[block] = Some(State { stack, written: 0 });
                work.insert(block);
            }
        }
        while let Some(block) = work.pop_first() {
            let Some(state) = self.run(block, u32::MAX) else { continue };
            for &successor in self.graph.successors(block) {
                match &mut self.entries[successor] {
                    Some(entry) if work.contains(&successor) => {
                        entry.written |= state.written;
                        entry.stack.iter_mut().zip(&state.stack).for_each(|(a, b)| *a = a.filter(|_| a == b));
                    }
                    Some(_) => {}
                    entry => {
                        *entry = Some(state.clone());
                        work.insert(successor);
                    }
                }
            }
        }
    }

    /// The state in `block` before `bci`.
    fn run(&self, block: usize, bci: u32) -> Option<State> {
        let mut state = self.entries[block].clone()?;
        for instruction in self.graph.blocks()[block].instructions(self.code.bytes()).take_while(|it| it.bci < bci) {
            if let Some(local) = instruction.local().filter(|local| !local.reads && local.slot < 64) {
                state.written |= ((1 << local.kind.slots()) - 1) << local.slot;
            }
            if instruction.opcode != op::CHECKCAST {
                stack_effect(self.class, &instruction).apply(&mut state.stack, None, |_| Some(instruction.bci));
            }
        }
        Some(state)
    }

    /// What pushed the slot `depth` below the top of the stack at `bci`, and the locals written by `bci`.
    fn source(&self, bci: u32, depth: usize) -> Option<(Instruction<'a>, u64)> {
        let state = self.run(self.graph.block_at(bci)?, bci)?;
        let source = (*state.stack.iter().rev().nth(depth)?)?;
        Some((Instruction::decode(self.code.bytes(), source)?, state.written))
    }

    fn describe(&mut self, bci: u32, depth: usize, path: u32) -> Option<String> {
        let shorter = path.checked_sub(1)?;
        self.budget = self.budget.checked_sub(1)?;
        let (source, written) = self.source(bci, depth)?;
        if let Some(local) = source.local() {
            let is_index_or_object =
                matches!(source.info().effect, Effect::Fixed { push: BasicType::Int | BasicType::Reference, .. });
            let untouched = local.slot < 64 && written >> local.slot & 1 == 0;
            return is_index_or_object.then(|| self.local_name(local.slot, source.bci, untouched));
        }
        Some(match source.opcode {
            op::ACONST_NULL => "null".into(),
            op::ICONST_M1..=op::ICONST_5 | op::BIPUSH | op::SIPUSH => source.immediate().to_string(),
            op::IALOAD | op::AALOAD => {
                let (array, index) = (self.describe(source.bci, 1, shorter), self.describe(source.bci, 0, path));
                format!("{}[{}]", array.as_deref().unwrap_or("<array>"), index.as_deref().unwrap_or("..."))
            }
            op::GETSTATIC => member_name(self.class, source.index()),
            op::GETFIELD => {
                let holder = self.describe(source.bci, 0, shorter).map_or_else(String::new, |holder| holder + ".");
                holder + &mutf8::to_str(self.class.member_ref(source.index()).name)
            }
            call if is_call(call) => method_name(self.class, source.index()),
            _ => return None,
        })
    }

    fn local_name(&self, slot: u16, bci: u32, untouched: bool) -> String {
        if let Some(name) = self.code.local_name(slot, bci) {
            return mutf8::to_str(name).into_owned();
        }
        if untouched {
            let Some(mut left) = slot.checked_sub((!self.method.is_static()).into()) else { return "this".into() };
            for (number, parameter) in (1..).zip(descriptor::parameter_types(self.method.descriptor())) {
                let Some(rest) = left.checked_sub(parameter.slots()) else { return format!("<parameter{number}>") };
                left = rest;
            }
        }
        format!("<local{slot}>")
    }
}
