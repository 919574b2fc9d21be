//! Java source as a tree, in which any node can give way to something simpler and leave a valid program.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    /// A `$` stands for each child in turn.
    pub template: String,
    pub children: Vec<Node>,
    /// What can stand in its place: nothing for a statement, a constant for an expression.
    pub simplest: Option<&'static str>,
}

/// The children to follow from the root to a node.
pub(crate) type Path = Vec<usize>;

impl Node {
    /// One that must stay, though its children need not.
    pub fn fixed(template: impl Into<String>, children: Vec<Node>) -> Self {
        Self { template: template.into(), children, simplest: None }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text);
        text
    }

    fn write(&self, text: &mut String) {
        let mut children = self.children.iter();
        for part in self.template.split('$') {
            text.push_str(part);
            children.next().into_iter().for_each(|child| child.write(text));
        }
    }

    /// The nodes that can be simplified, each with how much shorter that makes the text.
    pub fn removable(&self) -> Vec<(Path, usize)> {
        let own =
            self.simplest.and_then(|simplest| self.text().len().checked_sub(simplest.len())).filter(|&gain| gain > 0);
        let below = self.children.iter().enumerate().flat_map(|(i, child)| {
            child.removable().into_iter().map(move |(path, gain)| ([vec![i], path].concat(), gain))
        });
        own.map(|gain| (Path::new(), gain)).into_iter().chain(below).collect()
    }

    /// Does nothing if the node has gone with one above it.
    pub fn simplify(&mut self, path: &[usize]) {
        match (path, self.simplest) {
            ([first, rest @ ..], _) => self.children.get_mut(*first).into_iter().for_each(|child| child.simplify(rest)),
            ([], Some(simplest)) => *self = Self::fixed(simplest, Vec::new()),
            ([], None) => {}
        }
    }
}
