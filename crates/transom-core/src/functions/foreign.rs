//! Aggregates that can only be fed rows. One goes on from where it was while its frame merely
//! grows, and starts afresh otherwise.

use arrow::array::{Array, ArrayRef, UInt32Array, make_array};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::DataType;

use super::lists;
use crate::column::Column;
use crate::job::Job;
use crate::sorted::{Members, PlaceSet, Span};
use crate::{Accumulator, ForeignAggregate, Result};

/// The frame's rows, and whether the accumulator's rows are still the first of them.
#[derive(Default)]
struct Fed {
    members: PlaceSet,
    accumulator: Option<Box<dyn Accumulator>>,
    /// How many rows the accumulator has seen, and the place after the last of them.
    seen: (usize, usize),
}

impl Members for Fed {
    fn reset(&mut self, span: &Span) {
        self.members.reset(span);
        self.accumulator = None;
    }

    fn add(&mut self, place: usize, span: &Span) {
        self.members.add(place, span);
        self.accumulator.take_if(|_| place < self.seen.1);
    }

    fn remove(&mut self, place: usize, span: &Span) {
        self.members.remove(place, span);
        self.accumulator = None;
    }
}

pub(super) fn evaluate(job: &Job, aggregate: &dyn ForeignAggregate) -> Result<Column> {
    let columns = job.call.arguments.iter().map(|argument| job.encoded(argument));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let types: Vec<_> = columns.iter().map(|column| column.data_type().clone()).collect();
    let movable = columns.into_iter().map(|column| match narrow_dictionary(column.data_type()) {
        Some((_, values)) => column.cast(values, job.context),
        None => Ok(column),
    });
    let columns = movable.collect::<Result<Vec<_>>>()?;
    let any_narrow = types.iter().any(|data_type| narrow_dictionary(data_type).is_some());
    let most_rows = if any_narrow { FEWEST_KEYS } else { usize::MAX };
    let skipped: Vec<_> = columns.iter().take(job.call.ignore_nulls.into()).collect();
    lists::evaluate(job, &columns, job.present(&skipped)?, |sweep, arrays| {
        let mut results = Vec::new();
        let indices = sweep.answers(&mut Fed::default(), |fed, visit| {
            job.context.check_cancelled()?;
            let accumulator = match &mut fed.accumulator {
                Some(accumulator) => accumulator,
                none => {
                    fed.seen = (0, 0);
                    none.insert(aggregate.accumulator()?)
                }
            };
            let places: Vec<_> =
                (fed.seen.0..visit.size).map(|index| fed.members.nth(index)).collect();
            for places in places.chunks(most_rows) {
                let rows = UInt32Array::from_iter_values(
                    places.iter().map(|&place| visit.span.rows[place]),
                );
                let arguments = arrays
                    .iter()
                    .zip(&types)
                    .map(|(array, data_type)| encode(take(array, &rows, None)?, data_type));
                accumulator.update(&arguments.collect::<Result<Vec<_>>>()?)?;
                fed.seen = (visit.size, places[places.len() - 1] + 1);
            }
            results.push(accumulator.evaluate()?);
            Ok(Some(results.len() as i64 - 1))
        })?;
        Ok((concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?, indices))
    })
}

/// The rows that any type of dictionary key can number.
const FEWEST_KEYS: usize = 128;

/// The types of the keys and values of a dictionary whose keys may be too narrow for the
/// dictionaries of several batches together. Such a column is moved decoded.
fn narrow_dictionary(data_type: &DataType) -> Option<(&DataType, &DataType)> {
    match data_type {
        DataType::Dictionary(keys, values) if keys.primitive_width() < Some(4) => {
            Some((keys, values))
        }
        _ => None,
    }
}

/// Gives values back the type that they had before they were moved.
fn encode(values: ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let Some((key_type, _)) = narrow_dictionary(data_type) else { return Ok(values) };
    let keys = UInt32Array::new((0..values.len() as u32).collect(), values.logical_nulls());
    let data = cast(&keys, key_type)?.to_data().into_builder().data_type(data_type.clone());
    Ok(make_array(data.child_data(vec![values.to_data()]).build()?))
}
