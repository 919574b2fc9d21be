//! How subroutines may nest (JVMS 4.9.2): none calls itself, and a `ret` leaves only one that is running.
//!
//! Inference has shown the code to be safe without these rules. A subroutine counts as running at an instruction if every
//! path there has called it and not returned, so code may leave one by a branch and call it again.

use std::collections::BTreeSet;

use dewar_classfile::Instruction;
use dewar_classfile::flow::{BlockId, Graph};
use dewar_classfile::op::Flow;

use crate::Environment;
use crate::verifier::{Checked, Verifier};

impl<E: Environment> Verifier<'_, E> {
    /// `returns` gives, for each block that follows a `jsr`, the block whose `ret` leads there.
    pub fn check_nesting(&mut self, graph: &Graph, returns: &[Option<BlockId>]) -> Checked {
        let code = self.code;
        let flow = |block: BlockId| Instruction::decode(code, graph.blocks()[block].last).map(|last| last.flow());
        let called_by = |block| (flow(block) == Some(Flow::Jsr)).then(|| graph.successors(block)[0]);
        let mut running: Vec<Option<Vec<BlockId>>> = vec![None; graph.blocks().len()];
        running[0] = Some(Vec::new());
        let (mut work, mut stored) = (BTreeSet::from([0]), 0);
        while let Some(block) = work.pop_first() {
            let outside = running[block].clone().unwrap_or_default();
            let inside = [&outside[..], called_by(block).as_slice()].concat();
            let successors = if flow(block) == Some(Flow::Ret) { &[] } else { graph.successors(block) };
            let after_return = returns.get(block + 1).copied().flatten().map(|_| block + 1);
            let others = graph.catches(block).iter().map(|catch| catch.handler).chain(after_return);
            for (to, arriving) in successors.iter().map(|&to| (to, &inside)).chain(others.map(|to| (to, &outside))) {
                let before = running[to].as_ref().map(Vec::len);
                let known = running[to].get_or_insert_with(|| arriving.clone());
                stored += known.len() * arriving.len();
                self.check_size(stored)?;
                known.retain(|subroutine| arriving.contains(subroutine));
                work.extend((before != Some(known.len())).then_some(to));
            }
        }
        for (block, subroutine) in (0..running.len()).filter_map(|block| Some((block, called_by(block)?))) {
            let runs_in = |block: BlockId| running[block].as_ref().map(|all| all.contains(&subroutine));
            self.bci = graph.blocks()[block].last;
            self.require(runs_in(block) != Some(true), "Recursive call to jsr entry")?;
            if let Some(&Some(ret)) = returns.get(block + 1) {
                self.bci = graph.blocks()[ret].last;
                self.require(runs_in(ret) != Some(false), "Illegal return from subroutine")?;
            }
        }
        Ok(())
    }
}
