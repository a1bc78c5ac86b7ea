//! Some rows of one ordered partition, for a driver that cannot hold all of it.
//!
//! An excerpt has the rows whose results are wanted, and the rows around each end of their frames.
//! Any other run of rows is left out but for a few *witnesses*, and a function's [`Summary`] says
//! which rows those must be. Kernels then run as usual, and ask here for what they cannot see.
//!
//! ```text
//! partition   ░░░░░░░░████████░░░░░░░░░░░░░░░░████████░░░░░░░░
//! excerpt     │       ████████│       │       ████████│
//!                     frames start            wanted rows
//! ```

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;

use crate::column::{Column, Reader};
use crate::group::Groups;
use crate::job::{Job, Shared};
use crate::{Context, Plan, Result, functions};

/// What a function needs of a run of rows that a frame holds wholly or not at all.
#[derive(Clone, Copy)]
pub(crate) enum Summary {
    /// Only how many rows it has.
    Size,
    /// The state of its fold, which must mean the same whatever other rows it was made beside.
    State,
    /// Some of its rows, which leave the same results as all would.
    Rows(Witnesses),
    /// The same, except that results may be off by a constant: they count from the partition's start.
    Counter(Witnesses),
    /// All of its rows.
    Whole,
}

/// Is given a job over just the run. `None` means that no few rows will do.
pub(crate) type Witnesses = fn(&Job) -> Result<Option<Vec<u32>>>;

/// An aggregate's state and its number of rows.
pub(crate) type Carried = Arc<dyn Any + Send + Sync>;

/// What stands for a run of rows. Its first row is always a witness.
pub(crate) struct Digest {
    pub witnesses: Vec<u32>,
    pub state: Option<Carried>,
}

impl Summary {
    /// Summarises some rows for the one call of `plan`. `None` means that no few rows will do.
    pub(crate) fn digest(
        self,
        plan: &Plan,
        columns: &[Column],
        rows: usize,
        context: &Context,
    ) -> Result<Option<Digest>> {
        let mut shared = Shared::new(Groups::single(rows), None);
        Ok(match self {
            Self::Size | Self::Whole => Some(Digest { witnesses: vec![0], state: None }),
            Self::Rows(find) | Self::Counter(find) => {
                find(&plan.job(0, columns, &shared, context))?.map(|mut witnesses| {
                    witnesses.push(0);
                    witnesses.sort_unstable();
                    witnesses.dedup();
                    Digest { witnesses, state: None }
                })
            }
            Self::State => {
                let (positions, states) = (Arc::default(), States::Asked(OnceLock::new()));
                shared.excerpt = Some(Excerpt { positions, sets: None, wanted: 0..0, states });
                functions::evaluate(&plan.job(0, columns, &shared, context))?;
                let Some(Excerpt { states: States::Asked(slot), .. }) = shared.excerpt else {
                    return Ok(None);
                };
                slot.into_inner().map(|state| Digest { witnesses: vec![0], state: Some(state) })
            }
        })
    }
}

pub(crate) struct Excerpt {
    /// Each row's position in the partition, and then the partition's size.
    pub positions: Arc<Vec<i64>>,
    /// The number of each row's set of peers, if the frame counts those.
    pub sets: Option<Reader<i64>>,
    pub wanted: Range<usize>,
    pub states: States,
}

pub(crate) enum States {
    /// The function's folds run as they would on a whole partition.
    Unused,
    /// The fold leaves the state of all the rows here, and gives no results.
    Asked(OnceLock<Carried>),
    /// Rows that each stand for a run, with the run's state.
    Given(Vec<(usize, Carried)>),
}

impl Excerpt {
    pub(crate) fn into_shared(self) -> Shared {
        let mut shared = Shared::new(Groups::single(self.rows()), None);
        let is_wanted = BooleanBuffer::collect_bool(self.rows(), |row| self.wanted.contains(&row));
        (shared.wanted, shared.excerpt) = (Some(is_wanted.into()), Some(self));
        shared
    }

    pub(crate) fn rows(&self) -> usize {
        self.positions.len() - 1
    }

    pub(crate) fn size(&self) -> i64 {
        self.positions[self.rows()]
    }

    pub(crate) fn position_reader(&self) -> Reader<i64> {
        let positions = self.positions.clone();
        Reader::computed(move |rows| positions[rows].to_vec())
    }

    /// How many of the excerpt's rows lie at or before a position.
    pub(crate) fn rows_up_to(&self, position: i64) -> usize {
        self.positions[..self.rows()].partition_point(|&other| other <= position)
    }
}

impl<'a> Job<'a> {
    pub(crate) fn excerpt(&self) -> Option<&'a Excerpt> {
        self.shared.excerpt.as_ref()
    }

    /// Evaluates an excerpt. `counter` is the result for the row before the wanted ones, which a
    /// [`Summary::Counter`] goes on from.
    pub(crate) fn wanted_results(&self, counter: i64) -> Result<ArrayRef> {
        let wanted = self.excerpt().expect("the caller made one").wanted.clone();
        let all = functions::evaluate(self)?;
        let results = all.slice(wanted.clone())?;
        if !matches!(functions::summary(self.call), Summary::Counter(_)) {
            return Ok(results);
        }
        let shift = wanted.start.checked_sub(1).map_or(0, |row| counter - all.integers().at(row));
        let results: Int64Array = results.as_primitive::<Int64Type>().unary(|count| count + shift);
        Ok(Arc::new(results))
    }

    /// Whether the states of this job's fold will meet those of other jobs.
    pub(crate) fn carries_states(&self) -> bool {
        self.excerpt().is_some_and(|excerpt| !matches!(excerpt.states, States::Unused))
    }

    /// The first and the last `count` of the rows that are `present`.
    pub(crate) fn end_rows(&self, present: Option<Reader<bool>>, count: usize) -> Vec<u32> {
        let present = present.unwrap_or(Reader::constant(true));
        let present = present.read(0..self.rows());
        let rows = || (0..self.rows() as u32).filter(|&row| present[row as usize]);
        rows().take(count).chain(rows().rev().take(count)).collect()
    }
}
