//! One call's results for some runs of rows.
//!
//! Runs that read few other rows are laid end to end with those, each as a partition of its own,
//! and evaluated in one go. A run that reads many becomes an excerpt, in which *tiles* of 16, 256,
//! 4,096.. rows are reduced to summaries that are kept. So an append to a running total, or to a
//! very wide frame, reads a few dozen rows.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Int64Type};
use foldhash::HashMap;

use super::index::{Index, Partition};
use super::reach::Reach;
use super::{Level, Store};
use crate::column::{Column, Reader};
use crate::excerpt::{Carried, Digest, Excerpt, States, Summary};
use crate::group::Groups;
use crate::job::Shared;
use crate::{Call, Error, Plan, Result, functions};

/// A tile holds 2^4 of the next smaller ones.
const TILE_BITS: u32 = 4;

/// Reading up to this many other rows costs less than an excerpt.
const FEW_ROWS: usize = 1024;

/// The summaries of a partition's tiles, by result column and by size in bits.
#[derive(Default)]
pub(super) struct Tiles(HashMap<(usize, u32), Vec<Option<Arc<Digest>>>>);

impl Tiles {
    pub(super) fn forget_from(&mut self, position: usize) {
        self.0.iter_mut().for_each(|((_, bits), tiles)| tiles.truncate(position >> bits));
    }
}

/// Some positions of a partition.
pub(super) type Stretch = (u32, Range<usize>);

pub(super) struct LiveCall {
    pub reach: Reach,
    /// Has the one call, without its partition keys.
    plan: Plan,
    summary: Summary,
    /// The store's columns for the plan's, and for its result.
    pub reads: Vec<usize>,
    output: usize,
    level: Level,
}

/// The rows of an excerpt, as it is put together.
#[derive(Default)]
struct View {
    slots: Vec<u32>,
    positions: Vec<i64>,
    states: Vec<(usize, Carried)>,
}

impl View {
    fn show(&mut self, partition: &Partition, rows: Range<usize>) {
        self.positions.extend(rows.start as i64..rows.end as i64);
        partition.slots.copy_to(rows, &mut self.slots);
    }
}

impl LiveCall {
    /// `columns` has the store's column for each that `whole` reads.
    pub(super) fn new(
        whole: &Plan,
        call: usize,
        columns: &[usize],
        output: usize,
        level: Level,
        store: &Store,
    ) -> Result<Self> {
        let mut call: Call = whole.calls[call].clone();
        call.window.partition_by.clear();
        let (plan, reads) = whole.of_calls(vec![call.clone()])?;
        call.columns().for_each(|column| *column = columns[*column]);
        let (reach, summary) = (Reach::of(&call, store), functions::summary(&call));
        let reads = reads.iter().map(|&column| columns[column]).collect();
        Ok(Self { reach, plan, summary, reads, output, level })
    }

    /// Writes the results for stretches that do not overlap.
    pub(super) fn update(
        &self,
        wanted: Vec<Stretch>,
        index: &mut Index,
        store: &mut Store,
    ) -> Result<()> {
        let can_summarise = self.reach.has_zones && !matches!(self.summary, Summary::Whole);
        let mut plain = Vec::with_capacity(wanted.len());
        for (id, rows) in wanted {
            let run = index.run(id, rows.clone());
            let read = self.reach.read(&run, index, store);
            if can_summarise && read.len() > 2 * rows.len() + FEW_ROWS {
                let zones = self.reach.zones(&run, index, store);
                if self.by_excerpt(&mut index.partitions[id as usize], zones, store)? {
                    continue;
                }
            }
            plain.push((id, rows, read));
        }
        match self.side_by_side(&plain, index, store) {
            // The rows that are only read have frames cut short, whose totals need not fit.
            Err(Error::Overflow(_)) => {
                for (id, _, read) in &mut plain {
                    *read = 0..index.partitions[*id as usize].slots.len();
                }
                self.side_by_side(&plain, index, store)
            }
            outcome => outcome,
        }
    }

    /// Each stretch is a partition, its wanted rows, and all the rows that those read.
    fn side_by_side(
        &self,
        stretches: &[(u32, Range<usize>, Range<usize>)],
        index: &Index,
        store: &mut Store,
    ) -> Result<()> {
        if stretches.is_empty() {
            return Ok(());
        }
        let (mut slots, mut ids, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        for (id, (partition, rows, read)) in (0..).zip(stretches) {
            let first = (slots.len() + rows.start - read.start) as u32;
            wanted.extend(first..first + rows.len() as u32);
            index.partitions[*partition as usize].slots.copy_to(read.clone(), &mut slots);
            ids.resize(slots.len(), id);
        }
        let shared =
            Shared::new(Groups::of_ids(Reader::new(ids), stretches.len(), slots.len()), None);
        let columns = self.columns(&slots, store)?;
        let all = functions::evaluate(&self.plan.job(0, &columns, &shared, &store.context))?;
        let slots: Vec<_> = wanted.iter().map(|&row| slots[row as usize]).collect();
        self.write(&slots, &all.take(wanted, None)?, store)
    }

    /// The first zone is the wanted rows. Returns false if the function cannot summarise a tile.
    fn by_excerpt(
        &self,
        partition: &mut Partition,
        mut zones: Vec<Range<usize>>,
        store: &mut Store,
    ) -> Result<bool> {
        let rows = zones[0].clone();
        let before =
            rows.start.checked_sub(1).filter(|_| matches!(self.summary, Summary::Counter(_)));
        zones[0].start = before.unwrap_or(rows.start);
        zones.sort_unstable_by_key(|zone| zone.start);
        let (mut view, mut shown) = (View::default(), zones[0].start);
        for zone in zones {
            if !self.summarise(partition, shown..zone.start, &mut view, store)? {
                return Ok(false);
            }
            view.show(partition, shown.max(zone.start)..zone.end);
            shown = shown.max(zone.end);
        }
        let View { slots, mut positions, states } = view;
        let first = positions.partition_point(|&position| position < rows.start as i64);
        let wanted = first..first + rows.len();
        positions.push(partition.slots.len() as i64);
        let states = if states.is_empty() { States::Unused } else { States::Given(states) };
        let excerpt =
            Excerpt { positions: positions.into(), sets: None, wanted: wanted.clone(), states };
        let (columns, shared) = (self.columns(&slots, store)?, excerpt.into_shared());
        let counter = before.map(|row| store.take(self.output, &[partition.slots.get(row)]));
        let counter =
            counter.transpose()?.map_or(0, |last| last.as_primitive::<Int64Type>().value(0));
        let results =
            self.plan.job(0, &columns, &shared, &store.context).wanted_results(counter)?;
        self.write(&slots[wanted], &results, store).map(|()| true)
    }

    /// Shows rows that each frame holds wholly or not at all, by the largest tiles that fit.
    fn summarise(
        &self,
        partition: &mut Partition,
        mut rows: Range<usize>,
        view: &mut View,
        store: &Store,
    ) -> Result<bool> {
        while !rows.is_empty() && !matches!(self.summary, Summary::Size) {
            let bits = rows.start.trailing_zeros().min(rows.len().ilog2()) / TILE_BITS * TILE_BITS;
            if bits == 0 {
                let end = (rows.start + 1).next_multiple_of(1 << TILE_BITS).min(rows.end);
                view.show(partition, rows.start..end);
                rows.start = end;
                continue;
            }
            let tiles = partition.tiles.0.entry((self.output, bits)).or_default();
            tiles.resize(tiles.len().max((rows.start >> bits) + 1), None);
            let tile = &mut tiles[rows.start >> bits];
            if tile.is_none() {
                let mut slots = Vec::new();
                partition.slots.copy_to(rows.start..rows.start + (1 << bits), &mut slots);
                let columns = self.columns(&slots, store)?;
                *tile = self
                    .summary
                    .digest(&self.plan, &columns, slots.len(), &store.context)?
                    .map(Arc::new);
            }
            let Some(tile) = tile.clone() else { return Ok(false) };
            view.states.extend(tile.state.clone().map(|state| (view.slots.len(), state)));
            for position in tile.witnesses.iter().map(|&row| rows.start + row as usize) {
                view.show(partition, position..position + 1);
            }
            rows.start += 1 << bits;
        }
        Ok(true)
    }

    fn columns(&self, slots: &[u32], store: &Store) -> Result<Vec<Column>> {
        Ok(store.take_all(&self.reads, slots)?.into_iter().map(Column::of).collect())
    }

    fn write(&self, slots: &[u32], results: &ArrayRef, store: &mut Store) -> Result<()> {
        let rounds =
            matches!(self.summary, Summary::State) && *results.data_type() == DataType::Float64;
        store.write_rounded(self.output, slots, results, rounds.then_some(self.level))
    }
}
