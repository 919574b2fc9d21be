//! Where a method's counters lie in its profile. The layout follows from the bytecode alone, so a profile can be kept
//! from one compilation, or one process, to the next.

use dewar_classfile::op::{self, Flow};
use dewar_classfile::{Code, Instruction};
use dewar_layout::linkage::TypeProfile;

/// The offset of the count of the method's calls.
pub const CALLS: u32 = 0;

pub const COUNTER_SIZE: u32 = 4;

/// A branch has a counter for being taken and one for falling through. A switch has one for its default and one for
/// each case; cases with the same target share the first's.
fn size_of_site(instruction: &Instruction) -> u32 {
    match (instruction.flow(), instruction.opcode) {
        (Flow::Branch, _) => 2 * COUNTER_SIZE,
        (Flow::Switch, _) => instruction.targets().count() as u32 * COUNTER_SIZE,
        (_, op::INVOKEVIRTUAL | op::INVOKEINTERFACE | op::CHECKCAST | op::INSTANCEOF | op::AASTORE) => {
            size_of::<TypeProfile>() as u32
        }
        _ => 0,
    }
}

#[derive(Debug, Default)]
pub struct Layout {
    /// Each profiled instruction's bci and offset.
    sites: Vec<(u32, u32)>,
    type_sites: Vec<u32>,
    /// In bytes.
    pub size: u32,
}

impl Layout {
    pub fn new(code: Code) -> Self {
        let mut layout = Self { size: COUNTER_SIZE, ..Self::default() };
        for instruction in code.instructions() {
            let size = size_of_site(&instruction);
            if size != 0 {
                layout.sites.push((instruction.bci, layout.size));
                layout.type_sites.extend((instruction.flow() == Flow::Next).then_some(layout.size));
                layout.size += size;
            }
        }
        layout
    }

    /// The offsets of the [`TypeProfile`]s.
    pub fn type_sites(&self) -> impl Iterator<Item = u32> {
        self.type_sites.iter().copied()
    }

    pub fn offset(&self, bci: u32) -> Option<u32> {
        self.sites.binary_search_by_key(&bci, |site| site.0).ok().map(|index| self.sites[index].1)
    }
}
