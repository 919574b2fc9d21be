//! What a loop may store to.

use crate::ir::{Access, BlockId, Graph, Op};

#[derive(Default)]
pub struct Effects {
    /// It calls, synchronises, or stores where the compiler cannot tell.
    is_opaque: bool,
    /// And not only to arrays.
    reaches_fields: bool,
    stores: Vec<Access>,
}

impl Effects {
    pub fn of(graph: &Graph, blocks: &[BlockId]) -> Self {
        let mut effects = Self::default();
        for &value in blocks.iter().flat_map(|&block| &graph[block].nodes) {
            match graph[value].op {
                op if op.changes_any_memory() => {
                    effects.is_opaque = true;
                    effects.reaches_fields |= op.changes_fields();
                }
                Op::Store(access) if !effects.stores.contains(&access) => effects.stores.push(access),
                _ => {}
            }
        }
        effects
    }

    /// For a tracked access.
    pub fn may_change(&self, access: Access) -> bool {
        self.is_opaque && !access.survives(self.reaches_fields)
            || self.stores.iter().any(|store| store.may_overlap(access))
    }
}
