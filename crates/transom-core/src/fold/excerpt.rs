//! Folds over an excerpt of a partition, in which a row may stand for a whole run of them.

use std::sync::Arc;

use super::carry::Carry;
use super::{Aggregate, Rows, fold_parts, reduce};
use crate::Result;
use crate::column::{Block, Lane, Output, Reader};
use crate::excerpt::{Carried, States};
use crate::job::Job;
use crate::order::SLICE;
use crate::parallel::blocks;

pub(super) fn fold<A: Aggregate, T: Lane>(
    job: &Job,
    states: &States,
    rows: Rows<A>,
    finish: &(dyn Fn(A::State, i64) -> Option<T> + Sync),
) -> Result<Output<T>> {
    let (all, context) = (0..job.rows(), job.context);
    let mut counts: Vec<_> = rows.weights(all.clone()).into_iter().map(i64::from).collect();
    let given = match states {
        States::Given(given) => &given[..],
        States::Unused => &[],
        States::Asked(slot) => {
            let states: Vec<_> =
                blocks(all).map(|block| reduce(rows.aggregate, &rows.lift(block))).collect();
            let total = (reduce(rows.aggregate, &states), counts.iter().sum::<i64>());
            slot.get_or_init(|| Arc::new(total));
            return Output::new(
                vec![T::default(); job.rows()],
                Some(Reader::constant(false)),
                context,
            );
        }
    };
    let stand_in = |(row, carried): &(usize, Carried)| {
        let &(state, count): &(A::State, i64) = carried.downcast_ref().expect("one fold made all");
        counts[*row] = count;
        (*row, state)
    };
    let frames = job.frames()?;
    let carry =
        Carry::with_stand_ins(&rows, given.iter().map(stand_in).collect(), &frames, context)?;
    let (mut before, mut total) = (counts, 0);
    before.push(0);
    before.iter_mut().for_each(|count| total += std::mem::replace(count, total));
    frames.layout.evaluate(SLICE, context, &|slice| {
        let parts = frames.parts(slice);
        let count = |row| {
            parts.iter().map(|part| before[part.get(row).end] - before[part.get(row).start]).sum()
        };
        let states = fold_parts(&rows, &frames, &carry, slice, &parts).into_iter().enumerate();
        Ok(Block::of(&states.map(|(row, state)| finish(state, count(row))).collect::<Vec<_>>()))
    })
}
