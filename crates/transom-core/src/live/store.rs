//! The rows of a live query, and what has happened to them since the last commit.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use super::cells::{Cells, Values};
use crate::{Context, Error, Result};

/// A place in the query: how many filters and windows lie before it. A row is *at* every level that
/// it reaches.
pub type Level = u16;

/// Every column of a query, given or computed, for each row that it has.
pub struct Store {
    columns: Vec<Cells>,
    rows: Vec<Row>,
    free: Vec<u32>,
    arrivals: u64,
    /// The slots whose `levels` have been set.
    moved: Vec<u32>,
    edits: Vec<Edit>,
    pub(super) context: Context,
}

#[derive(Clone, Copy, Default)]
struct Row {
    arrival: u64,
    /// How many levels it is at: now, and at the last commit.
    levels: Level,
    levels_before: Level,
    /// How many windows have it in their index.
    holds: u16,
    is_moved: bool,
}

struct Edit {
    column: usize,
    /// The slots that changed, each with the row of `other` that has its other value.
    changed: Vec<(u32, u32)>,
    other: Values,
    /// What was written, which the next step is likely to ask for.
    written: Option<(Vec<u32>, ArrayRef)>,
}

impl Store {
    pub fn new(context: Context) -> Self {
        let (columns, rows, free, moved, edits) = Default::default();
        Self { columns, rows, free, arrivals: 0, moved, edits, context }
    }

    /// Returns the new column's index.
    pub fn add_column(&mut self, data_type: &DataType) -> Result<usize> {
        self.columns.push(Cells::new(data_type)?);
        Ok(self.columns.len() - 1)
    }

    /// The slot of a new row, which comes after all others. Its values are still to be written.
    pub fn insert(&mut self) -> Result<u32> {
        let slot = self.free.pop().unwrap_or(self.rows.len() as u32);
        if slot == i32::MAX as u32 {
            return Err(Error::TooLarge(format!("a live table holds at most {slot} rows")));
        }
        self.rows.resize(self.rows.len().max(slot as usize + 1), Row::default());
        self.rows[slot as usize].arrival = self.arrivals;
        self.arrivals += 1;
        self.set_levels(slot, Level::MAX);
        Ok(slot)
    }

    pub fn delete(&mut self, slot: u32) {
        self.set_levels(slot, 0);
    }

    /// Says whether a row at `level` goes on to the next.
    pub fn let_pass(&mut self, slot: u32, level: Level, passes: bool) {
        let passed = self.rows[slot as usize].levels > level + 1;
        if passes != passed {
            self.set_levels(slot, if passes { Level::MAX } else { level + 1 });
        }
    }

    fn set_levels(&mut self, slot: u32, levels: Level) {
        let row = &mut self.rows[slot as usize];
        row.levels = levels;
        if !std::mem::replace(&mut row.is_moved, true) {
            self.moved.push(slot);
        }
    }

    /// How many rows came before this one, including those that have gone since.
    pub fn arrival(&self, slot: u32) -> u64 {
        self.rows[slot as usize].arrival
    }

    pub fn all_at(&self, level: Level) -> Vec<u32> {
        (0..).zip(&self.rows).filter(|(_, row)| row.levels > level).map(|(slot, _)| slot).collect()
    }

    pub fn entered(&self, level: Level) -> Vec<u32> {
        self.moved_where(|row| row.levels_before <= level && level < row.levels)
    }

    pub fn left(&self, level: Level) -> Vec<u32> {
        self.moved_where(|row| row.levels <= level && level < row.levels_before)
    }

    fn moved_where(&self, test: impl Fn(&Row) -> bool) -> Vec<u32> {
        self.moved.iter().copied().filter(|&slot| test(&self.rows[slot as usize])).collect()
    }

    /// The rows that have stayed at `level`, and have a new value in one of the columns.
    pub fn changed(&self, level: Level, columns: &[usize]) -> Vec<u32> {
        let edits = self.edits.iter().filter(|edit| columns.contains(&edit.column));
        let slots = edits.flat_map(|edit| &edit.changed).map(|(slot, _)| *slot);
        let mut slots: Vec<_> =
            slots.filter(|&slot| self.rows[slot as usize].stays(level)).collect();
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// Gives each of the slots, which must differ, its value.
    pub fn write(&mut self, column: usize, slots: &[u32], values: &ArrayRef) -> Result<()> {
        self.write_rounded(column, slots, values, None)
    }

    /// With a level, the values are doubles, and rows that have stayed there keep one that differs
    /// only by rounding.
    pub(super) fn write_rounded(
        &mut self,
        column: usize,
        slots: &[u32],
        values: &ArrayRef,
        level: Option<Level>,
    ) -> Result<()> {
        if slots.is_empty() {
            return Ok(());
        }
        let cells = &mut self.columns[column];
        let (mut other, mut changed) = (cells.encode(values, self.rows.len())?, Vec::new());
        for (index, &slot) in slots.iter().enumerate() {
            let row = &self.rows[slot as usize];
            if row.levels_before > 0 {
                let is_rounded = level.is_some_and(|level| row.stays(level));
                if cells.is_same(slot, &other, index)
                    || is_rounded && cells.is_near(slot, &other, index)
                {
                    continue;
                }
                changed.push((slot, index as u32));
            }
            cells.swap(slot, &mut other, index);
        }
        let written = level.is_none().then(|| (slots.to_vec(), values.clone()));
        self.edits.push(Edit { column, changed, other, written });
        Ok(())
    }

    pub fn take(&self, column: usize, slots: &[u32]) -> Result<ArrayRef> {
        let latest = self.edits.iter().rfind(|edit| edit.column == column);
        match latest.and_then(|edit| edit.written.as_ref()) {
            Some((written, values)) if written == slots => Ok(values.clone()),
            _ => self.columns[column].take(slots, &self.context),
        }
    }

    pub fn take_all(&self, columns: &[usize], slots: &[u32]) -> Result<Vec<ArrayRef>> {
        columns.iter().map(|&column| self.take(column, slots)).collect()
    }

    /// The values that the rows had at the last commit.
    pub fn take_earlier(&mut self, columns: &[usize], slots: &[u32]) -> Result<Vec<ArrayRef>> {
        let edits = if slots.is_empty() { 0..0 } else { 0..self.edits.len() };
        edits.clone().rev().for_each(|edit| self.toggle(edit));
        let taken = columns.iter().map(|&column| self.columns[column].take(slots, &self.context));
        let taken = taken.collect();
        edits.for_each(|edit| self.toggle(edit));
        taken
    }

    /// Undoes an edit, or does it again.
    fn toggle(&mut self, edit: usize) {
        let Edit { column, changed, other, .. } = &mut self.edits[edit];
        for &(slot, row) in &*changed {
            self.columns[*column].swap(slot, other, row as usize);
        }
    }

    pub fn commit(&mut self) {
        self.edits.clear();
        for slot in self.moved.drain(..) {
            let row = &mut self.rows[slot as usize];
            (row.levels_before, row.is_moved) = (row.levels, false);
            self.free.extend((row.levels == 0).then_some(slot));
        }
    }

    pub fn roll_back(&mut self) {
        (0..self.edits.len()).rev().for_each(|edit| self.toggle(edit));
        for &slot in &self.moved {
            let row = &mut self.rows[slot as usize];
            row.levels = row.levels_before;
        }
        self.commit();
    }

    /// For a stream, whose rows are passed on once: deletes those that no window holds any more.
    pub fn delete_passed(&mut self) {
        for &slot in &self.moved {
            let row = &mut self.rows[slot as usize];
            row.levels = if row.holds == 0 { 0 } else { row.levels };
        }
    }

    pub(super) fn hold(&mut self, slot: u32, change: i16) {
        let row = &mut self.rows[slot as usize];
        row.holds = row.holds.wrapping_add_signed(change);
        let levels = row.levels;
        self.set_levels(slot, levels);
    }

    pub(super) fn cells(&self, column: usize) -> &Cells {
        &self.columns[column]
    }
}

impl Row {
    fn stays(&self, level: Level) -> bool {
        self.levels.min(self.levels_before) > level
    }
}
