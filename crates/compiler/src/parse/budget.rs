//! Shares the room for inlining among the calls of the whole call tree.
//!
//! A call is inlined if its priority, which is its worth for its size, is above a price. A first parse raises the price as the
//! graph grows, and notes each call's bid. If early calls have crowded out better ones, the method is parsed again at the one
//! price that gives the same room to the best. Each parse simplifies as it inlines, so bids have true sizes and arguments.

/// The size of graph, in nodes, from which a first parse raises the price.
const ROOM: f32 = 1200.0;

/// What inlining costs in one parse.
#[derive(Clone, Copy, Debug, PartialEq, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub struct Terms {
    price: f32,
    /// The price rises steeply beyond this many nodes.
    room: f32,
}

struct Bid {
    priority: f32,
    frequency: f32,
    /// Without those of the calls that bid within it. An estimate if it lost.
    nodes: usize,
    has_won: bool,
}

pub struct Budget {
    terms: Terms,
    bids: Vec<Bid>,
    /// The bids that are being inlined, outermost first.
    open: Vec<usize>,
    /// The graph's size when the innermost of those was last charged.
    charged: usize,
}

impl Terms {
    pub const FIRST: Self = Self { price: 1.0, room: ROOM };
}

impl Budget {
    pub fn new(terms: Terms) -> Self {
        Self { terms, bids: Vec::new(), open: Vec::new(), charged: 0 }
    }

    fn note(&mut self, priority: f32, frequency: f32, nodes: usize, has_won: bool) {
        // A call is not reached unless its caller is inlined.
        let priority = self.open.last().map_or(priority, |&caller| priority.min(self.bids[caller].priority));
        self.bids.push(Bid { priority, frequency, nodes, has_won });
    }

    /// Whether a call of a method with `bytes` of bytecode wins, when the graph has `nodes`.
    pub fn bid(&mut self, priority: f32, frequency: f32, bytes: usize, nodes: usize) -> bool {
        let has_won = priority >= self.terms.price * (nodes as f32 / self.terms.room).powi(3).max(1.0);
        if !has_won {
            self.note(priority, frequency, 2 * bytes, false);
        }
        has_won
    }

    fn charge(&mut self, nodes: usize) {
        let added = nodes - std::mem::replace(&mut self.charged, nodes);
        self.open.last().inspect(|&&bid| self.bids[bid].nodes += added);
    }

    /// A winner is being inlined, until [`Self::leave`].
    pub fn enter(&mut self, priority: f32, frequency: f32, nodes: usize) {
        self.charge(nodes);
        self.note(priority, frequency, 0, true);
        self.open.push(self.bids.len() - 1);
    }

    pub fn leave(&mut self, nodes: usize) {
        self.charge(nodes);
        self.open.pop();
    }

    /// The terms for a second parse, if that would save enough calls to be worth its time.
    pub fn better_terms(mut self, nodes: usize) -> Option<Terms> {
        self.bids.sort_by(|a, b| b.priority.total_cmp(&a.priority));
        let mut room: usize = self.bids.iter().filter(|bid| bid.has_won).map(|bid| bid.nodes).sum();
        let winners =
            self.bids.iter().take_while(|bid| room.checked_sub(bid.nodes).inspect(|&left| room = left).is_some());
        let (above, below) = self.bids.split_at(winners.count());
        let calls = |bids: &[Bid], has_won: bool| -> f32 {
            bids.iter().filter(|bid| bid.has_won == has_won).map(|bid| bid.frequency).sum()
        };
        let (saved, left) = (calls(above, false) - calls(below, true), calls(&self.bids, false));
        let price = above.last()?.priority;
        (price >= 1.0 && saved >= 0.5 && saved >= 0.25 * left).then_some(Terms { price, room: nodes as f32 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parses a method that makes these calls, each of 400 nodes. Gives which were inlined, and any better terms.
    fn parse(terms: Terms, frequencies: &[f32]) -> (Vec<bool>, Option<Terms>) {
        let (mut budget, mut nodes) = (Budget::new(terms), 0);
        let mut call = |&frequency: &f32| {
            let has_won = budget.bid(frequency * 5.0, frequency, 200, nodes);
            if has_won {
                budget.enter(frequency * 5.0, frequency, nodes);
                nodes += 400;
                budget.leave(nodes);
            }
            has_won
        };
        (frequencies.iter().map(&mut call).collect(), budget.better_terms(nodes))
    }

    #[test]
    fn late_frequent_calls_take_the_room_of_early_rare_ones() {
        let calls = [0.2, 0.21, 0.22, 0.23, 0.5, 0.9, 0.9, 0.9];
        let (first, terms) = parse(Terms::FIRST, &calls);
        assert_eq!(first, [true, true, true, true, true, false, false, false]);
        assert_eq!(parse(terms.unwrap(), &calls).0, [false, false, false, true, true, true, true, true]);
    }

    #[test]
    fn calls_in_order_of_priority_need_one_parse() {
        assert_eq!(parse(Terms::FIRST, &[0.9, 0.9, 0.9, 0.5, 0.23, 0.22, 0.21, 0.2]).1, None);
    }
}
