//! Peers: the rows of a partition that tie on every sort key. Their sets are numbered in window
//! order, across all partitions.

use super::{Bounds, Marks, Slice};
use crate::simd::collect;
use crate::{Context, Result};

pub(crate) struct Peers {
    /// The first position of each set, as marks and as a list. `None` if no row has a peer.
    firsts: Option<(Marks, Vec<u32>)>,
    rows: usize,
}

impl Peers {
    pub(super) fn none(rows: usize) -> Self {
        Self { firsts: None, rows }
    }

    pub(super) fn new(firsts: Marks, context: &Context) -> Result<Self> {
        let rows = firsts.rows();
        if firsts.count() == rows {
            return Ok(Self::none(rows));
        }
        let positions = firsts.positions(context)?;
        Ok(Self { firsts: Some((firsts, positions)), rows })
    }

    pub(crate) fn any(&self) -> bool {
        self.firsts.is_some()
    }

    /// The number of each position's set. The position past the last row counts as one more set.
    pub(crate) fn numbers(&self, positions: impl ExactSizeIterator<Item = u32>) -> Vec<u32> {
        let Some((marks, list)) = &self.firsts else { return collect(positions) };
        let (rows, sets) = (self.rows as u32, list.len() as u32 - 1);
        collect(positions.map(move |at| if at < rows { marks.before(at + 1) - 1 } else { sets }))
    }

    /// The first position of each of these sets.
    pub(crate) fn starts(&self, mut numbers: Vec<u32>) -> Vec<u32> {
        if let Some((_, list)) = &self.firsts {
            numbers.iter_mut().for_each(|number| *number = list[*number as usize]);
        }
        numbers
    }

    /// The start, or else the end, of each row's set.
    pub(crate) fn edges(&self, slice: &Slice, is_end: bool) -> Vec<u32> {
        let mut numbers = self.numbers(slice.positions());
        if is_end {
            numbers.iter_mut().for_each(|number| *number += 1);
        }
        self.starts(numbers)
    }

    pub(crate) fn bounds(&self, slice: &Slice) -> Bounds {
        Bounds { starts: self.edges(slice, false), ends: self.edges(slice, true) }
    }

    /// The size of each set, or nothing if no row has a peer.
    pub(crate) fn sizes(&self) -> impl Iterator<Item = usize> {
        let list = self.firsts.iter().flat_map(|(_, list)| list.windows(2));
        list.map(|edges| (edges[1] - edges[0]) as usize)
    }
}
