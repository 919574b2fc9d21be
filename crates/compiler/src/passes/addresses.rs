//! Moves the arithmetic of raw offsets into the accesses, where the processor does it for nothing. It comes last, as it makes
//! such an access look like one of an element.

use super::prune::PRUNE;
use super::{Context, Pass};
use crate::ir::{Access, Binary, Graph, Op, Place, Value};

pub const ADDRESSES: Pass = Pass { name: "addresses", run };

fn run(graph: &mut Graph, context: &mut Context) -> bool {
    let mut has_changed = false;
    for node in graph.blocks.iter().flat_map(|block| &block.nodes).copied().collect::<Vec<_>>() {
        let mut op = graph[node].op;
        let Some(access) =
            op.access_mut().filter(|it| matches!(it.place, Place::Bytes | Place::Inside | Place::Address))
        else {
            continue;
        };
        let index = access.place.arity() - 1;
        let offset = fold(graph, access, graph.arg(node, index));
        has_changed |= offset != graph.arg(node, index);
        graph[node].op = op;
        graph.set_arg(node, index, offset);
    }
    has_changed && (PRUNE.run)(graph, context)
}

/// Gives what is left of the offset.
fn fold(graph: &Graph, access: &mut Access, mut offset: Value) -> Value {
    let split = |value: Value, op| {
        (graph[value].op == Op::Binary(op)).then(|| Some((graph.arg(value, 0), graph.bits(graph.arg(value, 1))?)))?
    };
    if let Some((rest, constant)) = split(offset, Binary::Add)
        && let Some(sum) = i32::try_from(constant).ok().and_then(|constant| access.offset.checked_add(constant))
    {
        (access.offset, offset) = (sum, rest);
    }
    match split(offset, Binary::Shl) {
        Some((index, shift)) if access.place != Place::Address && shift == access.kind.shift().into() => {
            access.place = Place::Element;
            index
        }
        _ => offset,
    }
}
