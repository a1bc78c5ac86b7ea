//! A test table, the order of its rows, and its batches.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema};
use fastrand::Rng;
use transom_core::{Argument, Window};

use super::{Column, one_in};
use crate::naive::partitions;

pub struct Table {
    pub rows: usize,
    pub columns: Vec<Column>,
}

/// How the rows lie with respect to a window.
#[derive(Clone, Copy, Debug)]
pub enum Arrangement {
    Random,
    /// By the sort keys alone, as a time series is.
    Sorted,
    Reversed,
    /// Sorted but for one pair of neighbours.
    NearlySorted,
    /// Each partition is in order, and they are shuffled together.
    SortedWithinPartitions,
    /// One partition after another, each in random order.
    Clustered,
    ClusteredAndSorted,
}

impl Arrangement {
    pub const ALL: [Self; 7] = [
        Self::Random,
        Self::Sorted,
        Self::Reversed,
        Self::NearlySorted,
        Self::SortedWithinPartitions,
        Self::Clustered,
        Self::ClusteredAndSorted,
    ];
}

impl Table {
    pub fn new(rows: usize) -> Self {
        Self { rows, columns: Vec::new() }
    }

    /// Returns the column's index.
    pub fn add(&mut self, column: Column) -> usize {
        assert_eq!(column.len(), self.rows);
        self.columns.push(column);
        self.columns.len() - 1
    }

    pub fn type_of<'a>(&'a self, argument: &'a Argument) -> &'a DataType {
        match argument {
            Argument::Column(index) => self.columns[*index].data_type(),
            Argument::Constant(value) => value.data_type(),
        }
    }

    pub fn arrange(&mut self, rng: &mut Rng, window: &Window, arrangement: Arrangement) {
        use Arrangement::*;
        let window = match arrangement {
            Random => return,
            Sorted | Reversed | NearlySorted => Window { partition_by: vec![], ..window.clone() },
            Clustered => Window { order_by: vec![], ..window.clone() },
            SortedWithinPartitions | ClusteredAndSorted => window.clone(),
        };
        let mut parts: Vec<_> = partitions(self, &window).into_iter().map(|p| p.rows).collect();
        rng.shuffle(&mut parts);
        let mut rows = parts.concat();
        match arrangement {
            Reversed => rows.reverse(),
            NearlySorted if self.rows > 1 => {
                // Where a block or a segment ends, a check of the order is likeliest to miss it.
                let later = match self.rows {
                    ..=4096 => rng.usize(1..self.rows),
                    _ if rng.bool() => self.rows.div_ceil(2),
                    _ => 4096 * rng.usize(1..self.rows.div_ceil(4096)),
                };
                rows.swap(later - 1, later);
            }
            SortedWithinPartitions => {
                let turns = parts.iter().enumerate().map(|(index, part)| vec![index; part.len()]);
                let mut turns: Vec<_> = turns.flatten().collect();
                rng.shuffle(&mut turns);
                rows = turns.into_iter().map(|index| parts[index].pop().unwrap()).collect();
                rows.reverse();
            }
            _ => {}
        }
        self.columns.iter_mut().for_each(|column| column.reorder(&rows));
    }

    /// The table in at least one batch, each of up to `most_rows` rows and some of none.
    pub fn batches(&self, rng: &mut Rng, most_rows: usize) -> Vec<RecordBatch> {
        let mut cuts: Vec<Range<usize>> = Vec::new();
        while cuts.last().is_none_or(|last| last.end < self.rows) {
            let start = cuts.last().map_or(0, |last| last.end);
            let length = if one_in(rng, 3) { rng.usize(..=most_rows) } else { most_rows };
            cuts.push(start..self.rows.min(start + if one_in(rng, 10) { 0 } else { length }));
        }
        let columns: Vec<_> = self.columns.iter().map(|column| column.chunks(rng, &cuts)).collect();
        let fields = columns.iter().enumerate().map(|(index, chunks)| {
            Field::new(format!("c{index}"), chunks[0].data_type().clone(), true)
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let batch = |(index, rows): (usize, &Range<usize>)| {
            let chunks = columns.iter().map(|chunks| chunks[index].clone()).collect();
            let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
            RecordBatch::try_new_with_options(schema.clone(), chunks, &options).unwrap()
        };
        cuts.iter().enumerate().map(batch).collect()
    }
}
