//! Checks register allocation and stack maps as code is emitted, for `-XX:+VerifyIR`.
//!
//! The allocator's own liveness takes one pass and leans on the order of the blocks. This one is the textbook fixed point, and
//! shares no code with it. Against it: before each node, every live value is in a register or a slot that no other has; and each
//! stack map, as the runtime will decode it, lists every copy of every live reference and nothing but references. On each
//! edge, the instructions that were emitted are followed backwards, from each place in which the successor expects a live value
//! to one that held it.

use dewar_layout::code_info::{CodeInfo, Location, Site, SiteKind};

use super::Emitter;
use super::edges::{Move, Spot};
use super::registers::{Places, each};
use crate::ir::{BlockId, Graph, Op, Type, Value};

/// Sorted.
type Set = Vec<Value>;

/// By node.
pub struct LiveValues {
    before: Vec<Set>,
    /// Only for those that can stop.
    after: Vec<Set>,
    /// The moves that the current node has emitted.
    moves: Vec<Move>,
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
        let (mut this, mut has_changed) = (Self { before: none.clone(), after: none, moves: Vec::new() }, true);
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

/// Where the content that `spot` has after these instructions was before them.
pub fn origin(moves: &[Move], spot: Spot) -> Spot {
    moves.iter().rfold(spot, |spot, &(to, from)| if to == spot { from } else { spot })
}

impl Emitter<'_> {
    fn spots(&self, places: &Places, value: Value) -> impl Iterator<Item = Spot> {
        let registers = each(places.used).filter(move |&reg| places.value(reg) == value).map(Spot::Reg);
        registers.chain(places.is_spilled(value).then(|| Spot::Slot(self.slots.existing(value))))
    }

    fn copies(&self, value: Value) -> impl Iterator<Item = Location> {
        self.spots(&self.places, value).filter_map(|spot| match spot {
            Spot::Reg(reg) => Some(Location::Register(reg.0)),
            Spot::Slot(slot) => Some(Location::Slot(slot)),
            Spot::Constant(_) => None,
        })
    }

    #[inline]
    pub(super) fn note_move(&mut self, step: Move) {
        if let Some(live) = &mut self.checked {
            live.moves.push(step);
        }
    }

    /// The current block leaves for `to`. The places are those before its last node's moves.
    #[inline]
    pub(super) fn check_edge(&self, to: BlockId) {
        let Some(LiveValues { before, moves, .. }) = &self.checked else { return };
        let (graph, entry) = (self.graph, self.entries[to.index()].as_ref().expect("an edge has reached it"));
        // Otherwise they are loads of a test's operands, which the places have already.
        let moves = if graph[graph.last(self.block)].op == Op::Goto { &moves[..] } else { &[] };
        for &value in &before[graph[to].nodes[0].index()] {
            let is_phi = graph[to].phis.contains(&value);
            let source = if is_phi { graph.arg(value, graph.pred_index(to, self.block)) } else { value };
            let held = |spot| spot == Spot::Constant(source) || self.spots(&self.places, source).any(|it| it == spot);
            if let Some(spot) = self.spots(entry, value).find(|&spot| !held(origin(moves, spot))) {
                panic!("{spot:?} lacks v{} from b{} to b{}, after {moves:?}\n{graph}", value.0, self.block.0, to.0);
            }
        }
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
    pub(super) fn check_node(&mut self, node: Value) {
        self.checked.iter_mut().for_each(|live| live.moves.clear());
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
