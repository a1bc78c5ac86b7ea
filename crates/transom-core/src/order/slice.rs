//! What a kernel is given: a slice of ordered partitions.
//!
//! A slice is either a run of whole small partitions or one part of a large one. A large partition
//! is cut at fixed distances from its own start, so that floats add up in the same order whatever
//! the threads, the batches or the other partitions. A kernel reads the rows that overlap its slice
//! by position, and takes the rest of its partition as a [`Carry`](crate::fold).

use std::ops::Range;

use crate::parallel::{BLOCK, cut};

/// The usual size of a slice.
pub(crate) const SLICE: usize = BLOCK;

pub(crate) struct Slice<'a> {
    /// The positions to give results for.
    pub rows: Range<usize>,
    /// The edges of the partitions that they lie in.
    edges: &'a [u32],
}

/// The part of a slice that lies in one partition.
pub(crate) struct Piece {
    pub rows: Range<usize>,
    pub partition: Range<usize>,
}

/// A range of positions for each row of a slice.
#[derive(Clone)]
pub(crate) struct Bounds {
    pub starts: Vec<u32>,
    pub ends: Vec<u32>,
}

impl Bounds {
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (u32, u32)> + Clone {
        self.starts.iter().copied().zip(self.ends.iter().copied())
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Range<usize> {
        self.starts[index] as usize..self.ends[index] as usize
    }
}

pub(super) fn slices(edges: &[u32], size: usize) -> Vec<Slice<'_>> {
    let (mut slices, mut rest) = (Vec::new(), edges);
    while let [start, next, ..] = *rest {
        let (start, next) = (start as usize, next as usize);
        let nearby = &rest[..rest.len().min(SLICE + 1)];
        let whole = (nearby.partition_point(|&edge| edge as usize <= start + SLICE) - 1).max(1);
        let edges = &rest[..=whole];
        if whole == 1 {
            slices.extend(cut(start..next, size).map(|rows| Slice { rows, edges }));
        } else {
            slices.push(Slice { rows: start..rest[whole] as usize, edges });
        }
        rest = &rest[whole..];
    }
    slices
}

impl<'a> Slice<'a> {
    pub(super) fn whole(edges: &'a [u32]) -> Self {
        Self { rows: 0..edges[edges.len() - 1] as usize, edges }
    }

    /// Some rows of the slice's first partition.
    pub(crate) fn part(&self, rows: Range<usize>) -> Slice<'a> {
        Slice { rows, edges: &self.edges[..2] }
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn positions(&self) -> Range<u32> {
        self.rows.start as u32..self.rows.end as u32
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = Piece> {
        self.edges.windows(2).map(|edges| {
            let partition = edges[0] as usize..edges[1] as usize;
            let rows = partition.start.max(self.rows.start)..partition.end.min(self.rows.end);
            Piece { rows, partition }
        })
    }

    /// The partition, if the slice is only a part of it.
    pub(crate) fn part_of(&self) -> Option<Range<usize>> {
        let partition = self.edges[0] as usize..self.edges[1] as usize;
        (partition.len() > self.len()).then_some(partition)
    }

    /// Where positions of this slice stand in an array with a value for each of its rows.
    pub(crate) fn indices(&self, rows: &Range<usize>) -> Range<usize> {
        rows.start - self.rows.start..rows.end - self.rows.start
    }

    pub(crate) fn first_row(&self) -> Slice<'a> {
        self.part(self.rows.start..self.rows.start + 1)
    }

    /// Each row's partition.
    pub(crate) fn partitions(&self) -> Bounds {
        Bounds { starts: self.partition_edges(false), ends: self.partition_edges(true) }
    }

    /// The start, or else the end, of each row's partition.
    pub(crate) fn partition_edges(&self, is_end: bool) -> Vec<u32> {
        const STRIDE: usize = 16;
        let edges = &self.edges[usize::from(is_end)..];
        if self.edges.len() == 2 {
            return vec![edges[0]; self.len()];
        }
        // Whole strides overshoot, and the next partition writes over that: small ones cost no loop.
        let mut repeated = vec![0; self.len() + STRIDE];
        for (piece, &edge) in self.pieces().zip(edges) {
            for index in self.indices(&piece.rows).step_by(STRIDE) {
                repeated[index..index + STRIDE].fill(edge);
            }
        }
        repeated.truncate(self.len());
        repeated
    }
}
