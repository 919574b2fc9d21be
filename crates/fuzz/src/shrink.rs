//! Shrinks a case. Starting a process costs more than running a case, so each step tries many candidates at once.

use std::collections::HashSet;
use std::io;

use crate::tree::{Node, Path};

const CANDIDATES: usize = 60;

/// `fails` says for each of several sources whether it still shows the fault.
pub(crate) fn shrink(mut case: Node, mut fails: impl FnMut(&[String]) -> io::Result<Vec<bool>>) -> io::Result<Node> {
    let mut needed: HashSet<Path> = HashSet::new();
    loop {
        let mut removable = case.removable();
        removable.retain(|(path, _)| !needed.contains(path));
        removable.sort_by_key(|&(_, gain)| std::cmp::Reverse(gain));
        let paths = Vec::from_iter(removable.into_iter().take(CANDIDATES).map(|(path, _)| path));
        if paths.is_empty() {
            return Ok(case);
        }
        let without = |case: &mut Node, path: &Path| {
            case.simplify(path);
            case.clone()
        };
        let alone = fails(&Vec::from_iter(paths.iter().map(|path| without(&mut case.clone(), path).text())))?;
        let (spare, kept): (Vec<_>, Vec<_>) = paths.into_iter().zip(alone).partition(|&(_, fails)| fails);
        needed.extend(kept.into_iter().map(|(path, _)| path));

        // What can go alone cannot always go together.
        let mut shrinking = case.clone();
        let steps = Vec::from_iter(spare.iter().map(|(path, _)| without(&mut shrinking, path)));
        let together = if steps.len() > 1 { fails(&Vec::from_iter(steps.iter().map(Node::text)))? } else { Vec::new() };
        let furthest = together.iter().rposition(|&fails| fails).unwrap_or(0);
        case = steps.into_iter().nth(furthest).unwrap_or(case);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate;

    #[test]
    fn only_what_shows_the_fault_is_left() {
        let shows = |text: &String| text.contains("synchronized (") && text.contains("finally");
        let case = (0..).map(generate::case).find(|case| shows(&case.text())).unwrap();
        let shrunk = shrink(case, |texts| Ok(texts.iter().map(shows).collect())).unwrap();
        assert!(shows(&shrunk.text()));
        for (path, _) in shrunk.removable() {
            let mut smaller = shrunk.clone();
            smaller.simplify(&path);
            assert!(!shows(&smaller.text()));
        }
    }
}
