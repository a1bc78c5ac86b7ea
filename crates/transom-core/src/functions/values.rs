//! Functions that return the value of another row.

use arrow::array::new_null_array;
use arrow::datatypes::DataType;

use super::Kind::{Offset, Value};
use super::picker::{Nullable, Pick, Picker};
use super::{Function, Reach, Typed, is_number};
use crate::column::{Column, Payload, Reader};
use crate::error::refuse;
use crate::fold::Scan;
use crate::frame::{FURTHEST, whole_numbers};
use crate::job::Job;
use crate::order::{Bounds, Sortedness};
use crate::{Answer, Argument, Bound, Frame, FrameUnit, Result};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        Offset,
        "lag",
        &["value", "offset?", "default?"],
        "The value `offset` rows earlier (1 if left out), or `default` if there is no such row",
        signature,
        |job| evaluate(job, Pick::Before),
    ),
    Function::new(
        Offset,
        "lead",
        &["value", "offset?", "default?"],
        "The value `offset` rows later (1 if left out), or `default` if there is no such row",
        signature,
        |job| evaluate(job, Pick::After),
    ),
    Function::new(
        Value,
        "first_value",
        &["value"],
        "The value on the frame's first row",
        signature,
        |job| evaluate(job, Pick::FromFirst),
    )
    .or(&["first", "arbitrary"]),
    Function::new(
        Value,
        "last_value",
        &["value"],
        "The value on the frame's last row",
        signature,
        |job| evaluate(job, Pick::FromLast),
    )
    .or(&["last"]),
    Function::new(
        Value,
        "nth_value",
        &["value", "n"],
        "The value on the frame's n-th row, from 1",
        signature,
        |job| evaluate(job, if job.call.from_last { Pick::FromLast } else { Pick::FromFirst }),
    ),
];

fn signature(types: &[DataType]) -> Typed {
    match types {
        [_, count, ..] if !is_number(count) => Err("a whole number as its second argument"),
        [value, _, default] if !default.is_null() && default != value => {
            Err("a default of the value's type")
        }
        _ => Ok(types[0].clone()),
    }
}

fn evaluate(job: &Job, pick: Pick) -> Result<Column> {
    let (column, arguments) = (job.argument(0)?, &job.call.arguments);
    if let Some(shifted) = shift_in_place(job, &column)? {
        return Ok(shifted);
    }
    let (mut payload, handles) = Payload::new(&column);
    let values = Nullable::new(handles, &column);
    let counted = values.present.clone().filter(|_| job.call.ignore_nulls);
    let one = Argument::integer(1);
    let count = arguments.get(1).unwrap_or(&one);
    let mut handles_of = |default: &Column| {
        Ok(match default.data_type() {
            DataType::Null => Reader::constant(None),
            _ => Nullable::new(payload.add(default), default).options(),
        })
    };
    if let Some(frame) = &scanned_frame(job, pick, count)? {
        let defaults = arguments.get(2).map(|default| handles_of(&job.distinct_values(default)?));
        let defaults = defaults.transpose()?.map(|default| Reader::constant(default.at(0)));
        let results = Picker { values, defaults }.by_scan(&Job { frame, ..*job }, pick, counted)?;
        return payload.resolve(results, job.context);
    }
    let defaults = arguments.get(2).map(|default| job.gather_argument(default, &mut handles_of));
    let picker = Picker { values: values.gather(job)?, defaults: defaults.transpose()? };
    let results = match count.constant_integer() {
        _ if job.excerpt().is_some() && is_shift(job) => {
            picker.stored(job)?.in_window_order(job, Pick::After, steps_in_excerpt(job)?, None)
        }
        _ if !job.call.order_by.is_empty() => {
            picker.in_own_order(job, pick, counts(job, pick, count)?, counted)
        }
        Some(rows) if pick.is_relative() && counted.is_none() => {
            let rows = rows.clamp(-FURTHEST, FURTHEST);
            job.evaluate(|slice| {
                Ok(picker.shifted(slice, if pick == Pick::Before { -rows } else { rows }))
            })
        }
        constant => {
            // Counts that vary by row may lead anywhere in the partition.
            let picker = if constant.is_none() { picker.stored(job)? } else { picker };
            picker.in_window_order(job, pick, counts(job, pick, count)?, counted)
        }
    };
    payload.resolve(results?, job.context)
}

/// Whether the rows are one partition, whole and already in order.
fn is_one_series(job: &Job) -> Result<bool> {
    Ok(job.shared.groups.count == 1
        && job.excerpt().is_none()
        && job.sortedness()? != Sortedness::Unsorted)
}

/// `lag` or `lead` of one series is the column's own memory, beside some defaults.
fn shift_in_place(job: &Job, column: &Column) -> Result<Option<Column>> {
    let (arguments, rows) = (&job.call.arguments, job.rows());
    let count = arguments.get(1).map_or(Some(1), Argument::constant_integer);
    let Some(count) = count.filter(|_| is_shift(job) && rows > Answer::CHUNK) else {
        return Ok(None);
    };
    if matches!(arguments.get(2), Some(Argument::Column(_))) || !is_one_series(job)? {
        return Ok(None);
    }
    let default =
        arguments.get(2).map(|default| job.distinct_values(default)?.slice(0..1)).transpose()?;
    let default = default.filter(|value| !value.data_type().is_null());
    let default = default.unwrap_or_else(|| new_null_array(column.data_type(), 1));
    let missing = rows.min(count.unsigned_abs() as usize);
    let defaults = Column::repeat(&default, missing)?.chunks().to_vec();
    let chunks = match (job.name() == "lag") == (count > 0) {
        true => [defaults, column.pieces(0..rows - missing)],
        false => [column.pieces(missing..rows), defaults],
    };
    Ok(Some(Column::new(column.data_type().clone(), chunks.concat())))
}

/// The offset or the `n` of each position.
fn counts(job: &Job, pick: Pick, count: &Argument) -> Result<Reader<Option<i64>>> {
    let bounded = |count: i64| count.clamp(-FURTHEST, FURTHEST);
    Ok(unbounded_counts(job, pick, count)?.map(move |count| count.map(bounded)))
}

fn unbounded_counts(job: &Job, pick: Pick, count: &Argument) -> Result<Reader<Option<i64>>> {
    job.gather_argument(count, |column| {
        let what = format!("the second argument of {}", job.name());
        let counts = Nullable::new(whole_numbers(column, &what, job.context)?, column).options();
        let are_positive = |block| counts.read(block).iter().flatten().all(|&count| count > 0);
        if !pick.is_relative() && !job.context.all_blocks(column.len(), are_positive)? {
            refuse!("{what} must be greater than zero");
        }
        Ok(counts)
    })
}

/// The previous row, the next one, and the ends of a running frame can be had without moving a row.
/// Returns the frame whose first or last row is wanted, if a scan can follow it.
fn scanned_frame(job: &Job, pick: Pick, count: &Argument) -> Result<Option<Frame>> {
    let default = job.call.arguments.get(2);
    let is_plain = job.call.order_by.is_empty() && !matches!(default, Some(Argument::Column(_)));
    let rows = |start, end| Frame::new(FrameUnit::Rows, start, end);
    let frame = match pick {
        _ if !is_plain || count.constant_integer() != Some(1) => return Ok(None),
        Pick::Before => rows(Bound::Unbounded, Bound::Preceding(count.clone())),
        Pick::After => rows(Bound::Following(count.clone()), Bound::Unbounded),
        Pick::FromFirst | Pick::FromLast => job.frame.clone(),
    };
    let scans = Scan::of(&Job { frame: &frame, ..*job }, false)?.is_some()
        || job.call.ignore_nulls && is_one_series(job)?;
    Ok(scans.then_some(frame))
}

/// Whether the call only goes some number of rows back or ahead.
fn is_shift(job: &Job) -> bool {
    matches!(job.name(), "lag" | "lead") && !job.call.ignore_nulls && job.call.order_by.is_empty()
}

/// For each row of an excerpt, how many of its rows ahead is the last at or before the one to take.
fn steps_in_excerpt(job: &Job) -> Result<Reader<Option<i64>>> {
    let excerpt = job.excerpt().expect("the caller has one");
    let counts = job.call.arguments.get(1).cloned().unwrap_or(Argument::integer(1));
    let counts = unbounded_counts(job, Pick::After, &counts)?;
    let sign = if job.name() == "lag" { -1 } else { 1 };
    let steps = job.context.fill_blocks(job.rows(), |rows, steps| {
        for ((step, count), row) in steps.iter_mut().zip(counts.read(rows.clone()).iter()).zip(rows)
        {
            *step = count.map(|count| {
                let steps = count.saturating_mul(sign);
                let position = excerpt.positions[row].saturating_add(steps);
                match excerpt.positions.get(row.wrapping_add_signed(steps as isize)) {
                    Some(&found) if found == position => steps,
                    _ if !(0..excerpt.size()).contains(&position) => FURTHEST,
                    _ => excerpt.rows_up_to(position) as i64 - 1 - row as i64,
                }
            });
        }
    });
    Ok(Reader::new(steps?))
}

pub(super) fn shifted_rows(job: &Job) -> Result<Reach> {
    let wanted = job.excerpt().map_or(0..0, |excerpt| excerpt.wanted.clone());
    let steps = steps_in_excerpt(job)?;
    let steps = steps.read(wanted.clone());
    let end = |(row, step): (usize, &Option<i64>)| {
        (row as i64 + step.unwrap_or(0) + 1).min(job.rows() as i64) as u32
    };
    let ends: Vec<_> = wanted.zip(steps.iter()).map(end).collect();
    let advances = !matches!(job.call.arguments.get(1), Some(Argument::Column(_)));
    Ok(Reach { parts: vec![Bounds { starts: ends.clone(), ends }], advances, is_open: false })
}

/// A count of n goes at most n rows into a run, from either end.
pub(super) fn witnesses(job: &Job) -> Result<Option<Vec<u32>>> {
    if is_shift(job) {
        return Ok(Some(Vec::new()));
    }
    let count = job.call.arguments.get(1).map_or(Some(1), Argument::constant_integer);
    let counted = job.argument(0)?.present().filter(|_| job.call.ignore_nulls);
    Ok(count.map(|count| job.end_rows(counted, count.unsigned_abs() as usize)))
}
