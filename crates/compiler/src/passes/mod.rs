//! The passes between the front end and the back end, and which tier runs which.

mod counted;
mod effects;
mod escape;
mod hoist;
mod preheader;
mod prune;
mod ranges;
mod simplify;

use escape::ESCAPE;
use hoist::HOIST;
use prune::PRUNE;
use ranges::RANGES;
use simplify::SIMPLIFY;

use crate::ir::Graph;
use crate::vm::Facts;
use crate::{Cpu, Tier};

pub struct Context<'f, 'v, 'a> {
    pub facts: &'f mut Facts<'v, 'a>,
    pub cpu: Cpu,
}

pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Graph, &mut Context),
}

/// The parser has already folded, numbered and inlined.
const QUICK: &[Pass] = &[PRUNE];

/// The loop passes need `simplify` to have found what is invariant, and leave it their own nodes to fold. `ranges` comes
/// last of them, because it removes the polls whose states the others use.
const OPTIMISING: &[Pass] = &[PRUNE, ESCAPE, SIMPLIFY, PRUNE, ESCAPE, HOIST, RANGES, SIMPLIFY, PRUNE];

pub fn for_tier(tier: Tier) -> &'static [Pass] {
    if tier == Tier::Optimised { OPTIMISING } else { QUICK }
}
