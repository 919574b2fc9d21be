//! Checks register allocation and stack maps as code is emitted, for `-XX:+VerifyIR`.
//!
//! The allocator's own liveness takes one pass and leans on the order of the blocks. This one is the textbook fixed point, and
//! shares no code with it. Against it: before each node, every live value is in a register or a slot that no other has; and each
//! stack map, as the runtime will decode it, lists every copy of every live reference and nothing but references. The moves
//! between places are not checked here, but by running generated programs.

use dewar_layout::code_info::{CodeInfo, Location, Site, SiteKind};

use super::Emitter;
use super::registers::each;
use crate::ir::{BlockId, Graph, Type, Value};

/// Sorted.
type Set = Vec<Value>;

/// By node.
pub struct LiveValues {
    before: Vec<Set>,
    /// Only for those that can stop.
    after: Vec<Set>,
}

fn add(graph: &Graph, set: &mut Set, value: Value) {
    if !graph[value].op.floats()
        && graph[value].ty != Type::Void
        && let Err(index) = set.binary_search(&value)
    {
        set.insert(index, value);
    }
}

fn in_state(graph: &Graph, node: Value) -> impl Iterator<Item = Value> {
    graph.frames(graph[node].state).flat_map(|state| graph.state_values(state))
}

/// A load that has become an operand is no value, and its user has its needs.
fn add_needs(graph: &Graph, fused: &[bool], set: &mut Set, node: Value) {
    in_state(graph, node).for_each(|value| add(graph, set, value));
    for &arg in graph.args(node) {
        if fused[arg.index()] { add_needs(graph, fused, set, arg) } else { add(graph, set, arg) }
    }
}

impl LiveValues {
    pub fn new(graph: &Graph, order: &[BlockId], fused: &[bool]) -> Self {
        let none = vec![Set::new(); graph.nodes.len()];
        let (mut this, mut has_changed) = (Self { before: none.clone(), after: none }, true);
        while std::mem::take(&mut has_changed) {
            for &block in order.iter().rev() {
                let mut live = Set::new();
                for &succ in &graph[block].succs {
                    let (phis, entering) = (&graph[succ].phis, &this.before[graph[succ].nodes[0].index()]);
                    for &value in entering {
                        let source = || graph.arg(value, graph.pred_index(succ, block));
                        add(graph, &mut live, if phis.contains(&value) { source() } else { value });
                    }
                }
                for &node in graph[block].nodes.iter().rev() {
                    live.retain(|&value| value != node);
                    if graph[node].state.is_some() {
                        this.after[node.index()].clone_from(&live);
                    }
                    add_needs(graph, fused, &mut live, node);
                    // Other blocks come after all their predecessors, which will see the change in this round.
                    has_changed |=
                        graph[block].is_header && node == graph[block].nodes[0] && this.before[node.index()] != live;
                    this.before[node.index()].clone_from(&live);
                }
            }
        }
        this
    }
}

impl Emitter<'_> {
    fn copies(&self, value: Value) -> impl Iterator<Item = Location> {
        let registers = each(self.places.used).filter(move |&reg| self.places.value(reg) == value);
        let slot = self.places.is_spilled(value).then(|| Location::Slot(self.slots.existing(value)));
        registers.map(|reg| Location::Register(reg.0)).chain(slot)
    }

    fn require_places(&self, node: Value, live: &[Value]) {
        let mut slots = Vec::new();
        for &value in live {
            assert!(self.copies(value).next().is_some(), "v{} is nowhere at v{}\n{}", value.0, node.0, self.graph);
            // Until a slot is first written, it has no number.
            slots.extend(self.places.is_spilled(value).then(|| self.slots.existing(value)));
        }
        slots.sort_unstable();
        let is_sound = slots.first() != Some(&0) && slots.windows(2).all(|pair| pair[0] != pair[1]);
        assert!(is_sound, "the live values have the slots {slots:?} at v{}\n{}", node.0, self.graph);
    }

    #[inline]
    pub(super) fn check_node(&self, node: Value) {
        if let Some(live) = &self.checked {
            self.require_places(node, &live.before[node.index()]);
        }
    }

    /// The site has just been described.
    #[inline]
    pub(super) fn check_site(&mut self, node: Value, site: &Site) {
        let Some(live) = &self.checked else { return };
        let is_trap = matches!(site.kind, SiteKind::Trap { .. });
        let mut needed = if is_trap { Set::new() } else { live.after[node.index()].clone() };
        in_state(self.graph, node).for_each(|value| add(self.graph, &mut needed, value));
        self.require_places(node, &needed);
        if !is_trap {
            self.check_map(node, site, &needed);
        }
    }

    fn check_map(&mut self, node: Value, site: &Site, needed: &[Value]) {
        let (info, mut listed) = (CodeInfo { data: std::mem::take(&mut self.data), ..CodeInfo::default() }, Vec::new());
        info.references(site, |location| listed.push(location));
        self.data = info.data;
        let require =
            |holds: bool, fault: &str| assert!(holds, "the map at v{}, {listed:?}, {fault}\n{}", node.0, self.graph);
        let is_reference = |value: &Value| self.graph[*value].ty == Type::Ref;
        let mut due = needed.iter().copied().filter(is_reference).flat_map(|value| self.copies(value));
        require(due.all(|copy| listed.contains(&copy)), "lacks a reference");
        let placed =
            || each(self.places.used).map(|reg| self.places.value(reg)).chain(self.places.spilled.iter().copied());
        let is_listed = |&value: &Value| self.copies(value).any(|copy| listed.contains(&copy));
        require(placed().filter(is_listed).all(|value| is_reference(&value)), "has something else");
        let mut spared = needed.iter().flat_map(|&value| self.copies(value));
        require(
            site.kind != SiteKind::Call || spared.all(|copy| matches!(copy, Location::Slot(_))),
            "is of a call that keeps a register",
        );
    }
}
