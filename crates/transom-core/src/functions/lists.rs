//! Aggregates that need every row of each frame: lists and joined text.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StringBuilder, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{can_cast_types, take};
use arrow::datatypes::{DataType, Field};

use super::Kind::Aggregate;
use super::{Function, Method, Typed};
use crate::column::{Block, Column, Output, Payload, Reader};
use crate::job::Job;
use crate::parallel::cut;
use crate::sorted::{PlaceSet, Sorted, Sweep};
use crate::{Answer, Call, Error, Result};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        Aggregate,
        "array_agg",
        &["value"],
        "The values as a list, nulls included; null if there are none",
        list_type,
        |job| list(job, job.call.ignore_nulls, false),
    )
    .or(&["list", "arrayagg"])
    .by(Method::List),
    Function::new(
        Aggregate,
        "collect_list",
        &["value"],
        "The values that are not null, as a list that may be empty",
        list_type,
        |job| list(job, true, true),
    )
    .by(Method::List),
    Function::new(
        Aggregate,
        "collect_set",
        &["value"],
        "The distinct values that are not null, as a sorted list that may be empty",
        list_type,
        |job| list(&Job { call: &Call { distinct: true, ..job.call.clone() }, ..*job }, true, true),
    )
    .or(&["array_unique_agg"])
    .checked(|call, _| match call.order_by.is_empty() {
        true => Ok(()),
        false => {
            Err(Error::Invalid("collect_set takes no ORDER BY: use array_agg(DISTINCT ..)".into()))
        }
    })
    .by(Method::List),
    Function::new(
        Aggregate,
        "string_agg",
        &["value", "separator?"],
        "The values as text, joined by the separator (a comma if left out)",
        |types| match types.iter().all(|given| can_cast_types(given, &DataType::Utf8)) {
            true => Ok(DataType::Utf8),
            false => Err("values that can be written as text"),
        },
        join,
    )
    .or(&["listagg", "group_concat"])
    .by(Method::List),
];

fn list_type(types: &[DataType]) -> Typed {
    Ok(DataType::new_list(types[0].clone(), true))
}

/// Evaluates `kernel` on each sweep, with the sweep's rows of `columns`. It returns an array of
/// results, and each row's index in that: rows with the same frame share one.
pub(super) fn evaluate(
    job: &Job,
    columns: &[Column],
    present: Option<Reader<bool>>,
    kernel: impl Fn(&Sweep, &[ArrayRef]) -> Result<(ArrayRef, Block<i64>)> + Sync,
) -> Result<Column> {
    let input_rows = job.gather(Reader::row_numbers())?;
    let results = Mutex::new((Vec::new(), 0));
    let mut handles = Sorted::by_call(job, present)?.evaluate(|sweep| {
        let rows = input_rows.read(sweep.rows.clone());
        let arrays = columns.iter().map(|column| column.take(rows.to_vec(), None));
        let (array, mut indices) = kernel(sweep, &arrays.collect::<Result<Vec<_>>>()?)?;
        job.context.reserve(2 * array.get_buffer_memory_size())?;
        let (arrays, length) = &mut *results.lock().expect("a panic has already ended the query");
        indices.values.iter_mut().for_each(|index| *index += *length);
        *length += array.len() as i64;
        arrays.push(array);
        Ok(indices)
    })?;
    handles.nulls = NullBuffer::union(handles.nulls.as_ref(), job.shared.wanted.as_ref());
    let (arrays, _) = results.into_inner().expect("a panic has already ended the query");
    reserve_copies(job, &arrays, &handles)?;
    Payload::Rows(Column::new(job.result_type.clone(), arrays)).resolve(handles, job.context)
}

/// Each row gets its own copy of a shared result, so a partition's list costs the square of its size.
fn reserve_copies(job: &Job, results: &[ArrayRef], handles: &Output<i64>) -> Result<()> {
    let sizes = results.iter().map(|array| match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().offsets().lengths().collect(),
        DataType::List(_) => array.as_list::<i32>().offsets().lengths().map(|n| 8 * n).collect(),
        _ => vec![0; array.len()],
    });
    let sizes = sizes.collect::<Vec<_>>().concat();
    let size_of = |rows: Range<usize>| -> usize {
        let rows = rows.filter(|&row| handles.nulls.as_ref().is_none_or(|n| n.is_valid(row)));
        rows.map(|row| sizes[handles.values[row] as usize]).sum()
    };
    for rows in cut(0..job.rows(), Answer::CHUNK) {
        check_size(job, size_of(rows))?;
    }
    job.context.reserve(size_of(0..job.rows()))
}

/// Arrow's lists and text have 32-bit offsets.
fn check_size(job: &Job, size: usize) -> Result<()> {
    if size > i32::MAX as usize {
        let advice = "use a narrower frame, or FILTER";
        return Err(Error::TooLarge(format!(
            "the results of {} outgrow 2 GB in one batch: {advice}",
            job.name()
        )));
    }
    Ok(())
}

fn list(job: &Job, skips_nulls: bool, may_be_empty: bool) -> Result<Column> {
    let column = job.argument(0)?;
    let present = job.present(&[&column][..usize::from(skips_nulls)])?;
    evaluate(job, std::slice::from_ref(&column), present, |sweep, arrays| {
        let (mut items, mut lengths) = (Vec::new(), Vec::new());
        let indices = sweep.answers(&mut PlaceSet::default(), |members, visit| {
            check_size(job, 8 * (items.len() + visit.size))?;
            items.extend(members.iter(visit.size).map(|place| visit.span.rows[place]));
            lengths.push(visit.size);
            Ok((visit.size > 0 || may_be_empty).then_some(lengths.len() as i64 - 1))
        })?;
        let field = Arc::new(Field::new_list_field(column.data_type().clone(), true));
        let items = take(&arrays[0], &UInt32Array::from(items), None)?;
        Ok((
            Arc::new(ListArray::try_new(field, OffsetBuffer::from_lengths(lengths), items, None)?),
            indices,
        ))
    })
}

fn join(job: &Job) -> Result<Column> {
    let texts = (0..job.call.arguments.len())
        .map(|index| job.argument(index)?.cast(&DataType::Utf8View, job.context));
    let texts = texts.collect::<Result<Vec<_>>>()?;
    evaluate(job, &texts, job.present(&[&texts[0]])?, |sweep, arrays| {
        let (values, separators) =
            (arrays[0].as_string_view(), arrays.get(1).map(|array| array.as_string_view()));
        // As in PostgreSQL, each value brings the separator that goes before it.
        let separator =
            |row| separators.map_or(",", |all| if all.is_null(row) { "" } else { all.value(row) });
        let (mut joined, mut text, mut count) = (StringBuilder::new(), String::new(), 0);
        let indices = sweep.answers(&mut PlaceSet::default(), |members, visit| {
            text.clear();
            for (index, place) in members.iter(visit.size).enumerate() {
                let row = visit.span.rows[place] as usize;
                text.push_str(if index > 0 { separator(row) } else { "" });
                text.push_str(values.value(row));
            }
            check_size(job, joined.values_slice().len() + text.len())?;
            joined.append_value(&text);
            count += 1;
            Ok((visit.size > 0).then_some(count - 1))
        })?;
        Ok((Arc::new(joined.finish()), indices))
    })
}
