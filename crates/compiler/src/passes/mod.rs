//! The passes between the front end and the back end, and which tier runs which.

mod addresses;
mod boxes;
mod branches;
mod coarsen;
mod counted;
mod effects;
mod escape;
mod hoist;
mod lifetimes;
mod merge;
mod narrow;
mod prefix;
mod preheader;
mod prune;
mod ranges;
mod simplify;
mod sink;
mod types;
mod unroll;
mod unswitch;
mod unwrap;
mod vectorise;

use addresses::ADDRESSES;
use boxes::BOXES;
use branches::BRANCHES;
use coarsen::COARSEN;
use escape::ESCAPE;
use hoist::HOIST;
use merge::MERGE;
use narrow::NARROW;
use prune::PRUNE;
use ranges::RANGES;
use simplify::SIMPLIFY;
pub use sink::RARER;
use sink::{SINK, UNANCHOR};
use types::TYPES;
use unroll::{FLATTEN, UNROLL};
use unswitch::UNSWITCH;
use unwrap::UNWRAP;
use vectorise::VECTORISE;

use crate::ir::Graph;
use crate::vm::Facts;
use crate::{Machine, Observer, Stage, Tier};

pub struct Context<'f, 'v, 'a> {
    pub facts: &'f mut Facts<'v, 'a>,
    pub machine: Machine,
    pub keeps_objects: bool,
}

pub struct Pass {
    pub name: &'static str,
    /// Returns whether it has left something for `simplify` to do.
    run: fn(&mut Graph, &mut Context) -> bool,
}

/// The parser has already folded, numbered and inlined.
const QUICK: &[&[Pass]] = &[&[PRUNE]];

/// Each group is followed by `simplify` and `prune` if one of its passes asks for that.
///
/// `escape` runs again because `simplify` forwards loads across loops and decides type tests. `ranges` follows `hoist`
/// because it removes the polls whose states that uses, and `vectorise` needs the checks that both leave to be gone.
const OPTIMISING: &[&[Pass]] = &[
    &[PRUNE, ESCAPE, SINK, UNWRAP, UNANCHOR, BOXES, MERGE, TYPES, FLATTEN, BRANCHES],
    &[ESCAPE, MERGE, COARSEN, HOIST, NARROW, UNSWITCH, RANGES],
    &[VECTORISE, UNROLL],
    &[ADDRESSES],
];

pub fn run(graph: &mut Graph, context: &mut Context, tier: Tier, observer: &mut dyn Observer) {
    let mut run = |pass: &Pass| {
        let removes_objects = [ESCAPE, SINK, BOXES, MERGE].iter().any(|other| other.name == pass.name);
        let is_optional = ![UNANCHOR.name, UNWRAP.name].contains(&pass.name);
        let is_skipped = observer.skips(pass.name) && is_optional || context.keeps_objects && removes_objects;
        let is_untidy = !is_skipped && (pass.run)(graph, context);
        observer.inspect(Stage { pass: pass.name, graph });
        is_untidy
    };
    for group in if tier == Tier::Optimised { OPTIMISING } else { QUICK } {
        if group.iter().fold(false, |is_untidy, pass| run(pass) | is_untidy) {
            [SIMPLIFY, PRUNE].iter().for_each(|pass| _ = run(pass));
        }
    }
}
