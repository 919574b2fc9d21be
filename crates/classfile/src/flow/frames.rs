//! The kind of value in each slot of an interpreter's frame, at any instruction.
//!
//! Only the state at the start of each block is kept; a query replays the block from a digest of its instructions.
//!
//! In a subroutine, a local that it leaves alone may hold a reference for one caller and an `int` for another. States
//! are therefore merged only if they hold the same return addresses in the same slots, so a block may have several,
//! and a query picks among them by the return addresses in the real frame. Rewriting the bytecode to part such locals
//! would be simpler to query, but agents and debuggers would see it.

use std::collections::BTreeSet;

use super::{BlockId, Graph, Liveness, StackEffect, stack_effect};
use crate::op::{self, Flow};
use crate::{BasicType, ClassFile, Instruction, Method, descriptor};

/// A `long` or `double` has its kind in the second of its two slots; the first is `Dead`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    Dead,
    Int,
    Float,
    Long,
    Double,
    Ref,
    ReturnAddress,
}

impl SlotKind {
    fn of(basic: BasicType) -> Self {
        match basic {
            BasicType::Void => Self::Dead,
            BasicType::Float => Self::Float,
            BasicType::Long => Self::Long,
            BasicType::Double => Self::Double,
            BasicType::Reference => Self::Ref,
            _ => Self::Int,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FrameState {
    pub locals: Vec<SlotKind>,
    /// The deepest slot comes first.
    pub stack: Vec<SlotKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Slot {
    kind: SlotKind,
    /// For a return address, where it leads; otherwise 0, which follows no `jsr`.
    target: u16,
}

impl Slot {
    const DEAD: Self = Self::new(SlotKind::Dead);

    const fn new(kind: SlotKind) -> Self {
        Self { kind, target: 0 }
    }
}

/// What an instruction does to the kinds in a frame.
#[derive(Clone, Copy, Debug)]
enum Step {
    Stack(StackEffect),
    Store { slot: u16, width: u16 },
    Jsr { next: u16 },
    Ret { slot: u16 },
}

impl Step {
    fn of(class: ClassFile, instruction: &Instruction) -> Self {
        match instruction.local() {
            Some(local) if instruction.opcode == op::RET => Self::Ret { slot: local.slot },
            Some(local) if !local.reads => Self::Store { slot: local.slot, width: local.kind.slots() },
            _ if instruction.flow() == Flow::Jsr => Self::Jsr { next: instruction.next() as u16 },
            _ => Self::Stack(stack_effect(class, instruction)),
        }
    }

    /// Steps a frame's slots: `locals` of them, then the stack.
    #[inline]
    fn apply(self, slots: &mut Vec<Slot>, locals: usize) {
        match self {
            Self::Stack(effect) => effect.apply(slots, Slot::DEAD, |pushed| Slot::new(SlotKind::of(pushed))),
            Self::Jsr { next } => slots.push(Slot { kind: SlotKind::ReturnAddress, target: next }),
            Self::Ret { .. } => {}
            Self::Store { slot, width } => {
                let (slot, width) = (usize::from(slot), usize::from(width));
                let value = slots.len().saturating_sub(width);
                if slot + width <= locals {
                    slots.copy_within(value.., slot);
                }
                if slot + width < locals && matches!(slots[slot + width].kind, SlotKind::Long | SlotKind::Double) {
                    slots[slot + width] = Slot::DEAD;
                }
                slots.truncate(value);
            }
        }
        if slots.len() < locals {
            slots.resize(locals, Slot::DEAD);
        }
    }
}

/// Kills the slots of `state` that differ in `other`. Returns whether there were any.
fn meet(state: &mut [Slot], other: &[Slot]) -> bool {
    let mut changed = false;
    for (slot, other) in state.iter_mut().zip(other) {
        if slot != other && *slot != Slot::DEAD {
            (*slot, changed) = (Slot::DEAD, true);
        }
    }
    changed
}

fn return_addresses(slots: &[Slot]) -> impl Iterator<Item = (usize, u16)> {
    slots.iter().map(|slot| slot.target).enumerate().filter(|&(_, target)| target != 0)
}

/// The states of one method's frames. It borrows nothing from the class.
#[derive(Clone, Debug)]
pub struct FrameMaps {
    locals: usize,
    max_stack: usize,
    graph: Graph,
    liveness: Liveness,
    steps: Vec<(u32, Step)>,
    /// The states at the start of each block.
    entries: Vec<Vec<Vec<Slot>>>,
    /// The locals as the method is entered.
    arguments: Vec<Slot>,
}

/// Entry states that have yet to be carried through their blocks, earliest block first.
type Worklist = BTreeSet<(BlockId, usize)>;

impl FrameMaps {
    /// A method without code has its arguments for locals, at every bci.
    pub fn new(class: ClassFile, method: Method) -> Self {
        let mut arguments = Vec::from_iter((!method.is_static()).then_some(Slot::new(SlotKind::Ref)));
        for parameter in descriptor::parameter_types(method.descriptor()) {
            arguments.extend((parameter.slots() == 2).then_some(Slot::DEAD));
            arguments.push(Slot::new(SlotKind::of(parameter)));
        }
        let code = method.code();
        let locals = code.map_or(arguments.len(), |code| code.max_locals().into());
        arguments.resize(locals, Slot::DEAD);
        let graph = code.map(Graph::new).unwrap_or_default();
        let instructions = code.into_iter().flat_map(|code| code.instructions());
        let mut maps = Self {
            locals,
            max_stack: code.map_or(0, |code| code.max_stack().into()),
            liveness: code.map(|code| Liveness::new(code, &graph)).unwrap_or_default(),
            steps: instructions.map(|instruction| (instruction.bci, Step::of(class, &instruction))).collect(),
            entries: Vec::new(),
            graph,
            arguments,
        };
        maps.entries = maps.solve();
        maps
    }

    fn steps_within(&self, start: u32, end: u32) -> impl Iterator<Item = Step> {
        let first = self.steps.partition_point(|&(bci, _)| bci < start);
        self.steps[first..].iter().take_while(move |&&(bci, _)| bci < end).map(|&(_, step)| step)
    }

    fn solve(&self) -> Vec<Vec<Vec<Slot>>> {
        let mut entries = vec![Vec::new(); self.graph.blocks().len()];
        let mut work = Worklist::new();
        let (mut slots, mut edge) = (Vec::new(), self.arguments.clone());
        if !entries.is_empty() {
            self.arrive(0, &mut edge, &mut entries[0], &mut work);
        }
        while let Some((id, number)) = work.pop_first() {
            slots.clone_from(&entries[id][number]);
            let mut leave = |to: BlockId, slots: &[Slot], pushed: Option<Slot>| {
                edge.clear();
                edge.extend(slots.iter().copied().chain(pushed));
                self.arrive(to, &mut edge, &mut entries[to], &mut work);
            };
            let block = &self.graph.blocks()[id];
            let mut previous = None;
            for step in self.steps_within(block.start, block.end) {
                if matches!(previous, None | Some(Step::Store { .. })) {
                    for catch in self.graph.catches(id) {
                        leave(catch.handler, &slots[..self.locals], Some(Slot::new(SlotKind::Ref)));
                    }
                }
                step.apply(&mut slots, self.locals);
                previous = Some(step);
            }
            slots.truncate(self.locals + self.max_stack);
            if let Some(Step::Ret { slot }) = previous {
                let address = slots.get(usize::from(slot)).copied().filter(|slot| slot.target != 0);
                if let Some(to) = address.and_then(|address| self.graph.block_starting_at(address.target.into())) {
                    // An address is returned to once only (JVMS 4.9.2).
                    slots.iter_mut().filter(|slot| Some(**slot) == address).for_each(|slot| *slot = Slot::DEAD);
                    leave(to, &slots, None);
                }
            } else {
                self.graph.successors(id).iter().for_each(|&to| leave(to, &slots, None));
            }
        }
        entries
    }

    /// Merges `slots` into the entry states of `block`.
    fn arrive(&self, block: BlockId, slots: &mut [Slot], states: &mut Vec<Vec<Slot>>, work: &mut Worklist) {
        // The verifier refuses a stack of another height. In code that it has not seen, a loop of `jsr`s could pile them up.
        if states.first().is_some_and(|state| state.len() != slots.len()) {
            return;
        }
        let mut number = 0;
        if self.graph.has_subroutines() {
            for (i, slot) in slots[..self.locals].iter_mut().enumerate() {
                if slot.target != 0 && !self.liveness.is_live_in(block, i) {
                    *slot = Slot::DEAD;
                }
            }
            let alike = |state: &Vec<Slot>| return_addresses(state).eq(return_addresses(slots));
            number = states.iter().position(alike).unwrap_or(states.len().min(Self::MAX_STATES - 1));
        }
        if number == states.len() {
            states.push(slots.to_vec());
        } else if !meet(&mut states[number], slots) {
            return;
        }
        work.insert((block, number));
    }

    /// The states of a block grow exponentially with the nesting of subroutines. Beyond this many they are merged, and
    /// answers may be wrong; the verifier refuses such methods.
    pub const MAX_STATES: usize = 1024;

    /// The state before the instruction at `bci`. Locals that will not be read again are `Dead`.
    ///
    /// `return_address` is given the number of a slot, counting the locals and then the stack, and returns the bci that
    /// the frame holds there. It is called only in subroutines, and perhaps for a slot that holds something else.
    pub fn at(&self, bci: u32, return_address: &dyn Fn(usize) -> u32) -> FrameState {
        let mut state = self.held_at(bci, return_address);
        if !self.steps.is_empty() {
            let live = self.liveness.before(&self.graph, bci);
            let dead = state.locals.iter_mut().enumerate().filter(|&(slot, _)| !live.contains(slot));
            dead.for_each(|(_, kind)| *kind = SlotKind::Dead);
        }
        state
    }

    /// As [`Self::at`], but a local keeps its kind after its last use, as debuggers expect, and programs that count on
    /// a variable in scope to keep its object from being collected.
    pub fn held_at(&self, bci: u32, return_address: &dyn Fn(usize) -> u32) -> FrameState {
        let slots = match self.graph.block_at(bci) {
            Some(block) => self.replay(block, bci, return_address),
            None => self.arguments.clone(),
        };
        let kinds = |slots: &[Slot]| slots.iter().map(|slot| slot.kind).collect();
        FrameState { locals: kinds(&slots[..self.locals]), stack: kinds(&slots[self.locals..]) }
    }

    fn replay(&self, block: BlockId, bci: u32, return_address: &dyn Fn(usize) -> u32) -> Vec<Slot> {
        let entries = &self.entries[block];
        let states = entries.iter().map(|entry| {
            let mut slots = Vec::with_capacity(self.locals + self.max_stack);
            slots.extend_from_slice(entry);
            let steps = self.steps_within(self.graph.blocks()[block].start, bci);
            steps.for_each(|step| step.apply(&mut slots, self.locals));
            slots
        });
        let possible = states.filter(|slots| {
            entries.len() == 1 || return_addresses(slots).all(|(slot, target)| return_address(slot) == target.into())
        });
        let merged = possible.reduce(|mut merged, other| {
            for (slot, other) in merged.iter_mut().zip(other) {
                if slot.kind != other.kind {
                    *slot = Slot::DEAD;
                }
            }
            merged
        });
        merged.unwrap_or_else(|| vec![Slot::DEAD; self.locals])
    }
}
