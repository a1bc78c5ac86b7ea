//! A segment tree: the state of any range in O(log n). It serves frames that move backwards.
//! (Leis et al., "Efficient Processing of Window Functions in Analytical SQL Queries", 2015.)

use std::ops::Range;

use super::carry::Carry;
use super::{Aggregate, Rows};
use crate::order::{Bounds, Piece, Slice};

/// Node `i` combines nodes `2i` and `2i + 1`. The second half holds the leaves.
pub(crate) struct Tree<A: Aggregate> {
    aggregate: A,
    nodes: Vec<A::State>,
}

impl<A: Aggregate> Tree<A> {
    /// A tree over the leaves of all the `runs`.
    pub(crate) fn new(aggregate: A, runs: &[&[A::State]]) -> Self {
        let leaves = runs.iter().map(|run| run.len()).sum();
        let mut nodes = Vec::with_capacity(2 * leaves);
        nodes.resize(leaves, aggregate.empty());
        runs.iter().for_each(|run| nodes.extend_from_slice(run));
        for node in (1..leaves).rev() {
            nodes[node] = aggregate.combine(nodes[2 * node], nodes[2 * node + 1]);
        }
        Self { aggregate, nodes }
    }

    /// Makes room for at least `leaves` empty leaves, in a shape whose root is the [`total`](Self::total).
    pub(crate) fn clear(&mut self, leaves: usize) {
        self.nodes.clear();
        self.nodes.resize(2 * leaves.next_power_of_two(), self.aggregate.empty());
    }

    pub(crate) fn total(&self) -> A::State {
        self.nodes[1]
    }

    pub(crate) fn leaf(&self, leaf: usize) -> A::State {
        self.nodes[self.nodes.len() / 2 + leaf]
    }

    pub(crate) fn set(&mut self, leaf: usize, state: A::State) {
        let mut node = self.nodes.len() / 2 + leaf;
        self.nodes[node] = state;
        while node > 1 {
            node /= 2;
            self.nodes[node] =
                self.aggregate.combine(self.nodes[2 * node], self.nodes[2 * node + 1]);
        }
    }

    pub(crate) fn fold(&self, leaves: Range<usize>) -> A::State {
        let (aggregate, half) = (self.aggregate, self.nodes.len() / 2);
        let (mut left, mut right) = (half + leaves.start, half + leaves.end);
        let (mut earlier, mut later) = (aggregate.empty(), aggregate.empty());
        // Whether a node is taken is a coin toss, so an empty state stands in for a branch.
        let taken = |node: usize, edge: usize| {
            std::hint::select_unpredictable(edge % 2 == 1, self.nodes[node], aggregate.empty())
        };
        while left < right {
            earlier = aggregate.combine(earlier, taken(left, left));
            later = aggregate.combine(taken(right - 1, right), later);
            (left, right) = (left.div_ceil(2), right / 2);
        }
        aggregate.combine(earlier, later)
    }
}

pub(super) fn fold<A: Aggregate>(
    rows: &Rows<A>,
    carry: &Carry<A>,
    slice: &Slice,
    bounds: &Bounds,
) -> Vec<A::State> {
    let mut states = Vec::with_capacity(slice.len());
    let mut query = |tree: &Tree<A>, first: usize, rows: &Range<usize>| {
        let frames = slice.indices(rows).map(|index| bounds.get(index));
        states.extend(frames.map(|frame| tree.fold(frame.start - first..frame.end - first)));
    };
    if let Some((tree, first)) = carry.tree(slice) {
        query(tree, first, &slice.rows);
    } else {
        let leaves = carry.states(rows, slice.rows.clone());
        for Piece { rows: piece, .. } in slice.pieces() {
            query(
                &Tree::new(rows.aggregate, &[&leaves[slice.indices(&piece)]]),
                piece.start,
                &piece,
            );
        }
    }
    states
}
