//! A counting sort of rows by a small id, kept as each row's place so that any column can follow it.
//!
//! With up to a few thousand ids, the runs that are being read or written all stay in the cache.

use std::ops::Range;

use super::Groups;
use crate::column::{Column, Lane, Output, Reader};
use crate::parallel::{BLOCK, Scatter, blocks};
use crate::simd::prefetch;
use crate::{Context, Result};

/// Each input row's place when the groups are laid end to end. Rows of a group keep their order.
#[derive(Clone)]
pub(crate) struct Places {
    places: Reader<u32>,
    rows: usize,
}

impl Places {
    /// The places, and where each group starts, then the number of rows.
    pub(crate) fn new(groups: &Groups, context: &Context) -> Result<(Self, Vec<u32>)> {
        let tally = Tally::new(groups, context)?;
        let edges = tally.edges();
        Ok((tally.places(groups, &edges, context)?, edges))
    }

    /// Turns values by input row into values by place.
    pub(crate) fn spread<T: Lane>(
        &self,
        values: Reader<T>,
        context: &Context,
    ) -> Result<Reader<T>> {
        if size_of::<T>() == 0 {
            return Ok(values);
        }
        let spread = Scatter::new(self.rows);
        context.map(blocks(0..self.rows), |block| {
            let (places, values) = (self.places.read(block.clone()), values.read(block));
            // Each run is written in order, but there are too many for the processor to follow.
            let start = spread.as_ptr();
            // SAFETY: no two rows have the same place.
            unsafe {
                spread.write_each(&places, &values, move |place| prefetch_next_line(start, place))
            };
            Ok(())
        })?;
        // SAFETY: the places of all rows are a permutation of the slots.
        Ok(Reader::new(unsafe { spread.finish() }))
    }

    /// Turns values by place into values by input row, as they are read.
    pub(crate) fn follow<T: Lane>(&self, values: Reader<T>) -> Reader<T> {
        self.places.clone().look_up(values)
    }

    /// Turns results by place into results by input row.
    pub(crate) fn restore<T: Lane>(
        &self,
        results: Output<T>,
        context: &Context,
    ) -> Result<Output<T>> {
        let values = results.values.as_slice();
        let restored = context.fill_blocks(self.rows, |block, restored| {
            for (restored, &place) in restored.iter_mut().zip(self.places.read(block).iter()) {
                *restored = values[place as usize];
                prefetch_next_line(values.as_ptr(), place as usize);
            }
        })?;
        let present = results.nulls.map(|nulls| self.follow(Column::flags(nulls.into_inner())));
        Output::new(restored, present, context)
    }
}

#[inline(always)]
fn prefetch_next_line<T>(items: *const T, index: usize) {
    prefetch(items, index + 64 / size_of::<T>().max(1));
}

/// The rows of each group in each segment of the input.
pub(crate) struct Tally(Vec<(Range<usize>, Vec<u32>)>);

impl Tally {
    pub(crate) fn new(groups: &Groups, context: &Context) -> Result<Self> {
        let counts = context.map(groups.segments(), |segment| {
            if groups.count == 1 {
                return Ok((segment.clone(), vec![segment.len() as u32]));
            }
            let mut counts = vec![0; groups.count];
            for block in blocks(segment.clone()) {
                groups.ids.read(block).iter().for_each(|&id| counts[id as usize] += 1);
            }
            Ok((segment, counts))
        })?;
        Ok(Self(counts))
    }

    pub(crate) fn edges(&self) -> Vec<u32> {
        let mut edges = vec![0; self.0[0].1.len() + 1];
        for (_, counts) in &self.0 {
            edges[1..].iter_mut().zip(counts).for_each(|(size, count)| *size += count);
        }
        let mut total = 0;
        for edge in &mut edges {
            total += *edge;
            *edge = total;
        }
        edges
    }

    pub(crate) fn places(
        mut self,
        groups: &Groups,
        edges: &[u32],
        context: &Context,
    ) -> Result<Places> {
        let mut next = edges.to_vec();
        for (_, counts) in &mut self.0 {
            for (count, next) in counts.iter_mut().zip(&mut next) {
                *next += std::mem::replace(count, *next);
            }
        }
        let segments = self.0.into_iter().map(|segment| (segment.0.len(), segment));
        let places = context.fill(segments, |(segment, mut next), places| {
            for (block, places) in blocks(segment).zip(places.chunks_mut(BLOCK)) {
                for (place, &id) in places.iter_mut().zip(groups.ids.read(block).iter()) {
                    *place = next[id as usize];
                    next[id as usize] += 1;
                }
            }
            Ok(())
        })?;
        Ok(Places { places: Reader::new(places), rows: groups.rows })
    }
}
