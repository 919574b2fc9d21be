//! The passes between the front end and the back end, and which tier runs which.

mod branches;
mod counted;
mod effects;
mod escape;
mod hoist;
mod preheader;
mod prune;
mod ranges;
mod simplify;
mod vectorise;

use branches::BRANCHES;
use escape::ESCAPE;
use hoist::HOIST;
use prune::PRUNE;
use ranges::RANGES;
use simplify::SIMPLIFY;
use vectorise::VECTORISE;

use crate::ir::Graph;
use crate::vm::Facts;
use crate::{Cpu, Observer, Stage, Tier};

pub struct Context<'f, 'v, 'a> {
    pub facts: &'f mut Facts<'v, 'a>,
    pub cpu: Cpu,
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
const OPTIMISING: &[&[Pass]] = &[&[PRUNE, ESCAPE, BRANCHES], &[ESCAPE, HOIST, RANGES], &[VECTORISE]];

pub fn run(graph: &mut Graph, context: &mut Context, tier: Tier, observer: &mut dyn Observer) {
    let mut run = |pass: &Pass| {
        let is_skipped = observer.skips(pass.name) || context.keeps_objects && pass.name == ESCAPE.name;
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
