//! Carries what is known of references around loops. The parser stamps a loop's phi before it has seen the back edge, and
//! so with nothing.

use super::{Context, Pass};
use crate::ir::{Graph, Op, Stamp, Type, Value};

pub const TYPES: Pass = Pass { name: "types", run };

/// The most phis that one search passes through.
const MOST_PHIS: usize = 16;

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let headers = graph.blocks.iter().filter(|block| block.is_header);
    let mut work: Vec<_> =
        headers.flat_map(|block| &block.phis).copied().filter(|&it| graph[it].ty == Type::Ref).collect();
    work.retain(|&phi| {
        let stamp = joined(graph, phi).filter(|stamp| stamp.non_null || stamp.class.is_some());
        stamp.inspect(|&stamp| graph[phi].stamp = stamp).is_some()
    });
    !work.is_empty()
}

/// What holds of every value that can reach `phi`.
fn joined(graph: &Graph, phi: Value) -> Option<Stamp> {
    let (mut phis, mut next, mut joined, mut non_null) = (vec![phi], 0, None::<Stamp>, true);
    while let Some(&phi) = phis.get(next).filter(|_| phis.len() <= MOST_PHIS) {
        next += 1;
        for &arg in graph.args(phi) {
            let stamp = graph[arg].stamp;
            match graph[arg].op {
                Op::Phi => phis.extend((!phis.contains(&arg)).then_some(arg)),
                Op::Const(_) => non_null = false,
                _ => {
                    let so_far = joined.unwrap_or(stamp);
                    let class = so_far.class.filter(|_| so_far.class == stamp.class);
                    joined = Some(Stamp { class, exact: class.is_some() && so_far.exact && stamp.exact, ..Stamp::ANY });
                    non_null &= stamp.non_null;
                }
            }
        }
    }
    Some(Stamp { non_null, ..joined.filter(|_| next == phis.len())? })
}
