//! What a slice of a large partition needs from the rest of it, without reading the rest.
//!
//! A first pass reduces each tile of rows to one state, and a tree merges those. Tiles lie at fixed
//! distances from the start of the partition.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use super::{Aggregate, Rows, Tree, reduce, reduce_by};
use crate::frame::Frames;
use crate::order::{SLICE, Slice};
use crate::simd::vectorized;
use crate::{Context, Result};

const TILE: usize = 256;

pub(super) struct Carry<A: Aggregate> {
    tile: usize,
    /// By the partition's first position. Only partitions of several slices have one.
    trees: HashMap<usize, Tree<A>>,
    /// Positions, ascending, whose rows have these states in place of their own.
    stand_ins: Vec<(usize, A::State)>,
}

impl<A: Aggregate> Carry<A> {
    pub(super) fn new(rows: &Rows<A>, frames: &Frames, context: &Context) -> Result<Self> {
        Self::with_stand_ins(rows, Vec::new(), frames, context)
    }

    pub(super) fn with_stand_ins(
        rows: &Rows<A>,
        stand_ins: Vec<(usize, A::State)>,
        frames: &Frames,
        context: &Context,
    ) -> Result<Self> {
        // Frames that jump about need a leaf for every row. Narrow ones need no carry at all.
        let tile = if frames.advancing { TILE } else { 1 };
        let carry = Self { tile, trees: HashMap::default(), stand_ins };
        if frames.advancing && frames.reach() <= SLICE {
            return Ok(carry);
        }
        let slices = frames.layout.slices(SLICE);
        let parts = slices.iter().filter_map(|slice| Some((slice.part_of()?.start, slice)));
        let tiles = context.map(parts, |(partition, slice)| {
            let (aggregate, span) = (rows.aggregate, slice.rows.clone());
            let is_plain = rows.present.is_none() && carry.stand_ins.is_empty();
            let tiles = if const { Rows::<A>::LIFTS_LATE } && is_plain {
                tiles(aggregate, &rows.input.read(span), tile, |input| aggregate.lift(input))
            } else {
                tiles(aggregate, &carry.states(rows, span), tile, |state| state)
            };
            Ok((partition, tiles))
        })?;
        let trees = context.map(tiles.chunk_by(|a, b| a.0 == b.0), |slices| {
            let leaves: Vec<_> = slices.iter().map(|(_, tiles)| tiles.as_slice()).collect();
            Ok((slices[0].0, Tree::new(rows.aggregate, &leaves)))
        })?;
        Ok(Self { trees: trees.into_iter().collect(), ..carry })
    }

    /// A state for each position.
    pub(super) fn states<'a>(&self, rows: &'a Rows<A>, span: Range<usize>) -> Cow<'a, [A::State]> {
        let mut states = rows.lift(span.clone());
        let later = &self.stand_ins[self.stand_ins.partition_point(|(at, _)| *at < span.start)..];
        for (at, state) in later.iter().take_while(|(at, _)| *at < span.end) {
            states.to_mut()[at - span.start] = *state;
        }
        states
    }

    /// The tree of the slice's partition, and the position of its first leaf.
    pub(super) fn tree(&self, slice: &Slice) -> Option<(&Tree<A>, usize)> {
        let start = slice.part_of()?.start;
        Some((self.trees.get(&start)?, start))
    }

    /// The states of `span`, in which one carried state stands for most of the rows that all the
    /// slice's frames share. Returns also how many states that saved.
    pub(super) fn lift<'a>(
        &self,
        rows: &'a Rows<A>,
        slice: &Slice,
        span: Range<usize>,
        shared: Range<usize>,
    ) -> (Cow<'a, [A::State]>, usize) {
        let Some((carried, state)) = self.within(slice, shared) else {
            return (self.states(rows, span), 0);
        };
        let (before, after) = (
            self.states(rows, span.start..carried.start),
            self.states(rows, carried.end..span.end),
        );
        (Cow::Owned([&before, &[state][..], &after].concat()), carried.len() - 1)
    }

    /// The state of some rows of the slice's partition.
    pub(super) fn fold(&self, rows: &Rows<A>, slice: &Slice, span: Range<usize>) -> A::State {
        reduce(rows.aggregate, &self.lift(rows, slice, span.clone(), span).0)
    }

    /// The whole tiles in `span`, if there are any, and their state.
    fn within(&self, slice: &Slice, span: Range<usize>) -> Option<(Range<usize>, A::State)> {
        let (tree, start) = self.tree(slice)?;
        let tiles = (span.start - start).div_ceil(self.tile)..(span.end - start) / self.tile;
        let carried = start + tiles.start * self.tile..start + tiles.end * self.tile;
        (!tiles.is_empty()).then(|| (carried, tree.fold(tiles)))
    }
}

/// The state of each run of `size` items.
fn tiles<A: Aggregate, I: Copy>(
    aggregate: A,
    items: &[I],
    size: usize,
    lift: impl Fn(I) -> A::State + Copy,
) -> Vec<A::State> {
    let mut tiles = Vec::with_capacity(items.len().div_ceil(size));
    vectorized!(for items in items.chunks(size) {
        tiles.push(reduce_by(aggregate, items, lift));
    });
    tiles
}
