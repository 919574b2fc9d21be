//! What a loop may store to.

use crate::ir::{Access, BlockId, Graph, Mode, Op};

#[derive(Default)]
pub struct Effects {
    /// It calls, synchronises, or stores where the compiler cannot tell.
    pub is_opaque: bool,
    stores: Vec<Access>,
}

impl Effects {
    pub fn of(graph: &Graph, blocks: &[BlockId]) -> Self {
        let mut effects = Self::default();
        for &value in blocks.iter().flat_map(|&block| &graph[block].nodes) {
            match graph[value].op {
                op if op.changes_any_memory() => effects.is_opaque = true,
                Op::Store(access) if !effects.stores.contains(&access) => effects.stores.push(access),
                _ => {}
            }
        }
        effects
    }

    /// For a tracked access.
    pub fn may_change(&self, access: Access) -> bool {
        self.is_opaque && access.mode != Mode::Final || self.stores.iter().any(|store| store.may_overlap(access))
    }
}
