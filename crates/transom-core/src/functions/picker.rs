//! The ways to find the row whose value `lag`, `lead` or `nth_value` returns.

use std::ops::Range;

use crate::Result;
use crate::column::{Block, Column, Output, Reader};
use crate::fold::{Operator, Rows, fold_blocks};
use crate::job::Job;
use crate::order::{Marks, Piece, Slice};
use crate::simd::collect;
use crate::sorted::{PlaceSet, Sorted};

/// Where a function starts to count rows from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pick {
    FromFirst,
    FromLast,
    Before,
    After,
}

/// A position, or one of the two values below.
type Choice = u32;
/// There is no such row, so the default applies.
const MISSING: Choice = u32::MAX;
/// The count is null, and so is the result.
const UNKNOWN: Choice = u32::MAX - 1;

impl Pick {
    pub(super) fn is_relative(self) -> bool {
        matches!(self, Self::Before | Self::After)
    }

    /// Counts among `size` rows. `standing` tells how many of them come before the current row and
    /// whether it is one of them, and `nth` finds one by its index.
    #[inline(always)]
    fn choose(
        self,
        count: Option<i64>,
        current: u32,
        size: u32,
        (before, is_inside): (u32, bool),
        nth: impl FnOnce(u32) -> u32,
    ) -> Choice {
        let Some(count) = count else { return UNKNOWN };
        let steps = if self == Self::Before { -count } else { count };
        let index = match self {
            Self::FromFirst => count - 1,
            Self::FromLast => i64::from(size) - count,
            _ if steps == 0 => return current,
            _ => i64::from(before) + steps - i64::from(steps > 0 && !is_inside),
        };
        if (0..i64::from(size)).contains(&index) { nth(index as u32) } else { MISSING }
    }
}

/// Handles to values, and which of them are not null.
#[derive(Clone)]
pub(super) struct Nullable {
    handles: Reader<i64>,
    pub present: Option<Reader<bool>>,
}

impl Nullable {
    pub(super) fn new(handles: Reader<i64>, column: &Column) -> Self {
        Self { handles, present: column.present() }
    }

    pub(super) fn gather(self, job: &Job) -> Result<Self> {
        Ok(Self { handles: job.gather(self.handles)?, present: job.gather_present(self.present)? })
    }

    pub(super) fn options(self) -> Reader<Option<i64>> {
        match self.present {
            Some(present) => self.handles.zip(present, |handle, is| is.then_some(handle)),
            None => self.handles.map(Some),
        }
    }
}

/// Values and defaults, by position or else by input row.
pub(super) struct Picker {
    pub values: Nullable,
    pub defaults: Option<Reader<Option<i64>>>,
}

impl Picker {
    pub(super) fn stored(self, job: &Job) -> Result<Self> {
        let Nullable { handles, present } = self.values;
        let present = present.map(|is| is.stored(job.rows(), job.context)).transpose()?;
        Ok(Self {
            values: Nullable { handles: handles.stored(job.rows(), job.context)?, present },
            ..self
        })
    }

    /// Rows come in window order, so a frame's ends are its least and greatest row numbers.
    pub(super) fn by_scan(
        self,
        job: &Job,
        pick: Pick,
        counted: Option<Reader<bool>>,
    ) -> Result<Output<i64>> {
        let flip = if matches!(pick, Pick::Before | Pick::FromLast) { u32::MAX >> 1 } else { 0 };
        let aggregate = Operator { identity: MISSING, apply: u32::min };
        let input = Reader::row_numbers().map(move |row| row ^ flip);
        // Only rows with a value are counted, so the chosen ones have one.
        let present = self.values.present.filter(|_| counted.is_none());
        let picker = Self { values: Nullable { present, ..self.values }, ..self };
        fold_blocks(
            job,
            Rows { aggregate, input: input.or(counted, MISSING), present: None },
            &|ends, _| {
                let choices = collect(
                    ends.iter().map(move |&end| if end == MISSING { end } else { end ^ flip }),
                );
                picker.fetch(0..choices.len(), &choices)
            },
        )
    }

    /// The value a constant number of rows away.
    pub(super) fn shifted(&self, slice: &Slice, rows: i64) -> Block<i64> {
        let (mut values, mut present) = match &self.defaults {
            Some(defaults) => defaults
                .read(slice.rows.clone())
                .iter()
                .map(|d| (d.unwrap_or(0), d.is_some()))
                .unzip(),
            None => (vec![0; slice.len()], vec![false; slice.len()]),
        };
        let sources = |Piece { rows: targets, partition }| {
            let source = |at: usize| {
                (at as i64 + rows).clamp(partition.start as i64, partition.end as i64) as usize
            };
            source(targets.start)..source(targets.end)
        };
        let read = slice.part_of().and(slice.pieces().next()).map_or(slice.rows.clone(), sources);
        let handles = self.values.handles.read(read.clone());
        let are_values = self.values.present.as_ref().map(|present| present.read(read.clone()));
        for from in slice.pieces().map(sources).filter(|from| !from.is_empty()) {
            let to = (from.start as i64 - rows) as usize;
            let (to, from) = (
                slice.indices(&(to..to + from.len())),
                from.start - read.start..from.end - read.start,
            );
            values[to.clone()].copy_from_slice(&handles[from.clone()]);
            match &are_values {
                Some(are_values) => present[to].copy_from_slice(&are_values[from]),
                None => present[to].fill(true),
            }
        }
        Block::new(values, present)
    }

    pub(super) fn in_window_order(
        &self,
        job: &Job,
        pick: Pick,
        counts: Reader<Option<i64>>,
        counted: Option<Reader<bool>>,
    ) -> Result<Output<i64>> {
        let frames = (!pick.is_relative()).then(|| job.frames()).transpose()?;
        // Under IGNORE NULLS, rows are counted in a numbering that leaves the nulls out.
        let marks = job.marks(counted)?;
        let marked = marks.as_ref().map(|marks| marks.positions(job.context)).transpose()?;
        let number = |at: u32| marks.as_ref().map_or(at, |marks: &Marks| marks.before(at));
        job.evaluate(|slice| {
            let mut parts = frames
                .as_ref()
                .map_or_else(|| vec![slice.partitions()], |frames| frames.parts(slice));
            for part in parts.iter_mut().filter(|_| marks.is_some()) {
                part.starts = collect(part.starts.iter().map(|&at| number(at)));
                part.ends = collect(part.ends.iter().map(|&at| number(at)));
            }
            let counts = counts.read(slice.rows.clone());
            let choices = slice.positions().zip(counts.iter()).enumerate().map(
                |(index, (current, &count))| {
                    let size = parts.iter().map(|part| part.get(index).len() as u32).sum();
                    let standing = match pick.is_relative() {
                        true => (
                            number(current) - parts[0].starts[index],
                            number(current + 1) > number(current),
                        ),
                        false => (0, false),
                    };
                    pick.choose(count, current, size, standing, |mut wanted| {
                        let mut found = 0;
                        for rows in parts.iter().map(|part| part.get(index)) {
                            found = rows.start + wanted as usize;
                            let Some(further) = wanted.checked_sub(rows.len() as u32) else {
                                break;
                            };
                            wanted = further;
                        }
                        marked.as_ref().map_or(found as u32, |marked| marked[found])
                    })
                },
            );
            Ok(self.fetch(slice.rows.clone(), &choices.collect::<Vec<_>>()))
        })
    }

    pub(super) fn in_own_order(
        &self,
        job: &Job,
        pick: Pick,
        counts: Reader<Option<i64>>,
        counted: Option<Reader<bool>>,
    ) -> Result<Output<i64>> {
        Sorted::by_call(job, counted)?.evaluate(|sweep| {
            let counts = counts.read(sweep.slice.rows.clone());
            let mut choices = Vec::with_capacity(counts.len());
            let position = |row: usize| (sweep.rows.start + row) as u32;
            sweep.run(&mut PlaceSet::default(), |members, visit| {
                let place = visit.span.place(visit.row);
                let standing = match pick.is_relative() {
                    true => (members.count_before(place) as u32, members.contains(place)),
                    false => (0, false),
                };
                let nth = |index| position(visit.span.rows[members.nth(index as usize)] as usize);
                let count = counts[choices.len()];
                choices.push(pick.choose(
                    count,
                    position(visit.row),
                    visit.size as u32,
                    standing,
                    nth,
                ));
                Ok(())
            })?;
            Ok(self.fetch(sweep.slice.rows.clone(), &choices))
        })
    }

    /// The values that were chosen for `rows`.
    fn fetch(&self, rows: Range<usize>, choices: &[Choice]) -> Block<i64> {
        let is_row = |choice: &Choice| *choice < UNKNOWN;
        let filler = choices.iter().copied().find(is_row).unwrap_or(0);
        let positions = collect(
            choices.iter().map(move |choice| if is_row(choice) { *choice } else { filler }),
        );
        let mut values = self.values.handles.fetch(&positions);
        let mut present = collect(choices.iter().map(is_row));
        if let Some(are_values) = &self.values.present {
            present
                .iter_mut()
                .zip(are_values.fetch(&positions))
                .for_each(|(is, is_value)| *is &= is_value);
        }
        if let Some(defaults) = self.defaults.as_ref().filter(|_| choices.contains(&MISSING)) {
            let defaults = defaults.read(rows);
            for index in (0..choices.len()).filter(|&index| choices[index] == MISSING) {
                (values[index], present[index]) =
                    (defaults[index].unwrap_or(0), defaults[index].is_some());
            }
        }
        Block::new(values, present)
    }
}
