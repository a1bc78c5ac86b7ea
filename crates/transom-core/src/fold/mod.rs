//! Aggregates that are written once, as lift, combine and finish, and work over any frame.
//!
//! Nothing is ever subtracted out of a state, so a frame's result is made of its own values alone.
//! [`fold_blocks`] is the one place that chooses how states are combined.

mod advancing;
mod carry;
mod excerpt;
mod sliding;
mod tree;
mod unmoved;

use std::borrow::Cow;
use std::ops::Range;

pub(crate) use tree::Tree;
pub(crate) use unmoved::Scan;

use self::carry::Carry;
use crate::column::{Block, Lane, Output, Reader};
use crate::frame::Frames;
use crate::job::Job;
use crate::order::{Bounds, Marks, SLICE, Slice};
use crate::simd::{collect, vectorized};
use crate::{Result, sorted};

/// `combine` must be associative, with `empty` as its identity.
pub(crate) trait Aggregate: Copy + Send + Sync {
    type Input: Lane;
    type State: Lane;

    /// Whether the order of the rows matters only to rounding.
    const COMMUTATIVE: bool = true;

    fn empty(self) -> Self::State;

    fn lift(self, input: Self::Input) -> Self::State;

    fn combine(self, earlier: Self::State, later: Self::State) -> Self::State;

    fn lift_all(self, inputs: Cow<'_, [Self::Input]>) -> Cow<'_, [Self::State]> {
        Cow::Owned(collect(inputs.iter().map(move |&input| self.lift(input))))
    }
}

/// An aggregate whose state is simply a value.
#[derive(Clone, Copy)]
pub(crate) struct Operator<T, F> {
    pub identity: T,
    pub apply: F,
}

impl<T: Lane, F: Fn(T, T) -> T + Copy + Send + Sync> Aggregate for Operator<T, F> {
    type Input = T;
    type State = T;

    #[inline(always)]
    fn empty(self) -> T {
        self.identity
    }

    #[inline(always)]
    fn lift(self, input: T) -> T {
        input
    }

    #[inline(always)]
    fn combine(self, earlier: T, later: T) -> T {
        (self.apply)(earlier, later)
    }

    fn lift_all(self, inputs: Cow<'_, [T]>) -> Cow<'_, [T]> {
        inputs
    }
}

/// An aggregate and the rows that it is to see.
pub(crate) struct Rows<A: Aggregate> {
    pub aggregate: A,
    pub input: Reader<A::Input>,
    pub present: Option<Reader<bool>>,
}

/// Turns states, and how many rows each holds, into results.
pub(crate) type Finish<'a, S, T> = &'a (dyn Fn(&[S], &[u32]) -> Block<T> + Sync);

/// Aggregates each row's frame. `finish` is given its state and the number of rows present in it.
pub(crate) fn fold<A: Aggregate, T: Lane>(
    job: &Job,
    rows: Rows<A>,
    finish: impl Fn(A::State, i64) -> Option<T> + Copy + Sync,
) -> Result<Output<T>> {
    if let Some(excerpt) = job.excerpt().filter(|_| job.carries_states()) {
        return excerpt::fold(job, &excerpt.states, rows, &finish);
    }
    fold_blocks(job, rows, &|states, counts| {
        let finish = move |(&state, &count): (&A::State, &u32)| finish(state, count.into());
        Block::collect(states.iter().zip(counts).map(finish))
    })
}

/// [`fold`], for results that are better made a block at a time.
pub(crate) fn fold_blocks<A: Aggregate, T: Lane>(
    job: &Job,
    rows: Rows<A>,
    finish: Finish<A::State, T>,
) -> Result<Output<T>> {
    if job.call.distinct || !(A::COMMUTATIVE || job.call.order_by.is_empty()) {
        return sorted::fold(job, rows, finish);
    }
    if let Some(scan) = Scan::of(job, A::COMMUTATIVE)? {
        return unmoved::evaluate(job, rows, scan, finish);
    }
    let (frames, context) = (job.frames()?, job.context);
    let rows =
        Rows { input: job.gather(rows.input)?, present: job.gather_present(rows.present)?, ..rows };
    let marks = rows.present.as_ref().map(|is| Marks::new(is, job.rows(), context)).transpose()?;
    let carry = Carry::new(&rows, &frames, context)?;
    if let Some(window) = frames.fixed.and_then(sliding::Window::new) {
        return frames.layout.evaluate(window.slice_size(), context, &|slice| {
            Ok(finish(&window.fold(&rows, &carry, slice), &window.count(slice, marks.as_ref())))
        });
    }
    frames.layout.evaluate(SLICE, context, &|slice| {
        let parts = frames.parts(slice);
        Ok(finish(
            &fold_parts(&rows, &frames, &carry, slice, &parts),
            &count_rows(&parts, marks.as_ref()),
        ))
    })
}

fn fold_parts<A: Aggregate>(
    rows: &Rows<A>,
    frames: &Frames,
    carry: &Carry<A>,
    slice: &Slice,
    parts: &[Bounds],
) -> Vec<A::State> {
    let states = parts.iter().map(|bounds| match frames.advancing {
        true => advancing::fold(rows, carry, slice, bounds),
        false => tree::fold(rows, carry, slice, bounds),
    });
    let join = |earlier: Vec<_>, later: Vec<_>| {
        earlier.into_iter().zip(later).map(|(a, b)| rows.aggregate.combine(a, b)).collect()
    };
    states.reduce(join).unwrap_or_default()
}

fn count_rows(parts: &[Bounds], present: Option<&Marks>) -> Vec<u32> {
    let mut counts = vec![0; parts[0].starts.len()];
    for bounds in parts {
        let rows = counts.iter_mut().zip(bounds.iter());
        vectorized!(match present {
            Some(marks) => {
                for (count, (start, end)) in rows {
                    *count += marks.before(end) - marks.before(start);
                }
            }
            None => {
                for (count, (start, end)) in rows {
                    *count += end - start;
                }
            }
        });
    }
    counts
}

impl<A: Aggregate> Rows<A> {
    /// Whether states are so much larger than inputs that a loop had better lift each as it goes
    /// than read an array of them. It can only if every row is present.
    const LIFTS_LATE: bool = size_of::<A::State>() > 2 * size_of::<A::Input>();

    /// A state for each of `rows`: the empty one where a row is not present.
    pub(crate) fn lift(&self, rows: Range<usize>) -> Cow<'_, [A::State]> {
        let (aggregate, input) = (self.aggregate, self.input.read(rows.clone()));
        let Some(present) = &self.present else { return aggregate.lift_all(input) };
        let lift = move |(&input, &is): (&A::Input, &bool)| {
            std::hint::select_unpredictable(is, aggregate.lift(input), aggregate.empty())
        };
        Cow::Owned(collect(input.iter().zip(present.read(rows).iter()).map(lift)))
    }

    /// One for each row that is present.
    fn weights(&self, rows: Range<usize>) -> Vec<u32> {
        match &self.present {
            Some(present) => collect(present.read(rows).iter().map(|&is| u32::from(is))),
            None => vec![1; rows.len()],
        }
    }
}

#[inline(always)]
fn reduce<A: Aggregate>(aggregate: A, states: &[A::State]) -> A::State {
    reduce_by(aggregate, states, |state| state)
}

/// Combines the states of all the items. Several runs are combined side by side, so that none
/// waits on another.
#[inline(always)]
fn reduce_by<A: Aggregate, I: Copy>(
    aggregate: A,
    items: &[I],
    lift: impl Fn(I) -> A::State,
) -> A::State {
    let mut totals = [aggregate.empty(); 8];
    let rest = if A::COMMUTATIVE {
        // Runs that take turns make whole vectors.
        let (rounds, rest) = items.as_chunks::<8>();
        for round in rounds {
            for (total, &item) in totals.iter_mut().zip(round) {
                *total = aggregate.combine(*total, lift(item));
            }
        }
        rest
    } else {
        let length = items.len() / totals.len();
        for index in 0..length {
            for (run, total) in totals.iter_mut().enumerate() {
                *total = aggregate.combine(*total, lift(items[run * length + index]));
            }
        }
        &items[totals.len() * length..]
    };
    let mut total = aggregate.empty();
    for &state in if rest.len() < items.len() { &totals[..] } else { &[] } {
        total = aggregate.combine(total, state);
    }
    for &item in rest {
        total = aggregate.combine(total, lift(item));
    }
    total
}
