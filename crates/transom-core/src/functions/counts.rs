//! Counts of rows and of events.

use arrow::datatypes::DataType::{self, Boolean, Int64};

use super::Kind::{Aggregate as AggregateKind, Series};
use super::{Function, Typed, is_boolean, numbers_to_double, same_if_ordered};
use crate::column::{Column, Reader, both};
use crate::excerpt::Summary;
use crate::fold::{Aggregate, Operator, Rows, fold};
use crate::group::Groups;
use crate::job::Job;
use crate::{Bound, Frame, FrameUnit, Result};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        AggregateKind,
        "count",
        &["value?"],
        "The number of values that are not null; of rows, for `count(*)`",
        |_| Ok(Int64),
        count,
    ),
    Function::new(
        AggregateKind,
        "count_if",
        &["condition"],
        "The number of rows where the condition is true",
        condition_to_count,
        count_if,
    )
    .or(&["countif"]),
    Function::new(
        AggregateKind,
        "regr_count",
        &["y", "x"],
        "The number of rows where neither is null",
        |types| numbers_to_double(types).map(|_| Int64),
        count,
    ),
    Function::new(
        AggregateKind,
        "boolxor_agg",
        &["condition"],
        "Whether the condition is true on exactly one row",
        |types| condition_to_count(types).map(|_| Boolean),
        exactly_one,
    ),
    Function::new(
        Series,
        "conditional_true_event",
        &["condition"],
        "The number of rows so far where the condition is true: a session number",
        condition_to_count,
        |job| count_if(&Job { frame: &rows_so_far(), ..*job }),
    ),
    Function::new(
        Series,
        "conditional_change_event",
        &["value"],
        "How often so far the value has differed from the one before. Nulls are passed over",
        |types| same_if_ordered(types).map(|_| Int64),
        |job| count_changes(&Job { frame: &rows_so_far(), ..*job }),
    )
    .summarised(Summary::Counter(|job| Ok(Some(job.end_rows(job.complete_rows()?, 1))))),
];

fn condition_to_count(types: &[DataType]) -> Typed {
    if is_boolean(&types[0]) { Ok(Int64) } else { Err("a condition") }
}

fn rows_so_far() -> Frame {
    Frame::new(FrameUnit::Rows, Bound::Unbounded, Bound::CurrentRow)
}

/// Every fold counts its rows, so a count is a fold with no state.
pub(super) fn count_rows(job: &Job, present: Option<Reader<bool>>) -> Result<Column> {
    let aggregate = Operator { identity: (), apply: |(), ()| () };
    let rows = Rows { aggregate, input: Reader::constant(()), present };
    fold(job, rows, |(), count| Some(count))?.into_column(&Int64)
}

fn count(job: &Job) -> Result<Column> {
    count_rows(job, job.complete_rows()?)
}

fn count_if(job: &Job) -> Result<Column> {
    count_rows(job, both(job.present(&[])?, Some(job.argument(0)?.truths())))
}

fn exactly_one(job: &Job) -> Result<Column> {
    let column = job.argument(0)?;
    let rows = super::sums::small_sum(column.integers(), job.present(&[&column])?);
    let flags = fold(job, rows, |trues, count| (count > 0).then_some(i64::from(trues == 1)))?;
    flags.into_integers(&Boolean, job.context)
}

/// A run of values: its first and last, as group ids, and the changes within it.
#[derive(Clone, Copy, Default)]
struct Changes {
    first: u32,
    last: u32,
    /// One more than the changes; 0 if there is no value.
    streaks: u32,
}

impl Aggregate for Changes {
    type Input = u32;
    type State = Self;
    const COMMUTATIVE: bool = false;

    fn empty(self) -> Self {
        Self::default()
    }

    fn lift(self, id: u32) -> Self {
        Self { first: id, last: id, streaks: 1 }
    }

    fn combine(self, earlier: Self, later: Self) -> Self {
        match (earlier.streaks, later.streaks) {
            (0, _) => later,
            (_, 0) => earlier,
            (a, b) => Self {
                first: earlier.first,
                last: later.last,
                streaks: a + b - u32::from(earlier.last == later.first),
            },
        }
    }
}

fn count_changes(job: &Job) -> Result<Column> {
    let column = job.encoded(&job.call.arguments[0])?;
    let present = column.present();
    let input = Groups::new(&[column], job.rows(), job.context)?.ids;
    let rows = Rows { aggregate: Changes::default(), input, present };
    fold(job, rows, |run, _| Some(i64::from(run.streaks.saturating_sub(1))))?.into_column(&Int64)
}
