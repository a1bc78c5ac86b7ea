//! The same calls on disk, with so little memory that the input is split and read in excerpts.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::Int64Type;
use fastrand::Rng;
use transom_core::{
    Argument, Bound, Call, Context, Error, Frame, FrameUnit, Page, Plan, SortKey, SpillFile, Window,
};

use crate::check::{any_context, call, describe, evaluate_all};
use crate::naive::Answer;
use crate::random::{one_in, pick};
use crate::value::Value;

fn evaluate(
    calls: &[Call],
    input: &[RecordBatch],
    memory: usize,
    context: &Context,
) -> Result<Vec<ArrayRef>, Error> {
    let (plan, file) = (Plan::new(input[0].schema(), calls.to_vec())?, SpillFile::new()?);
    let pages = input.iter().flat_map(|batch| plan.spill(batch, &file, memory).unwrap());
    let pages = plan.evaluate_pages(pages.collect(), memory, context)?;
    let column = |(index, data_type): (usize, _)| {
        let read = |page: &Page| {
            let chunk = page.read(input[0].num_columns() + index).unwrap();
            assert_eq!((chunk.data_type(), chunk.len()), (data_type, page.rows()));
            chunk
        };
        let chunks: Vec<_> = pages.iter().map(read).collect();
        concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>()).unwrap()
    };
    Ok(plan.result_types().iter().enumerate().map(column).collect())
}

/// Now and then checks a few of the calls. A frame that does not fit is tried again with more memory.
pub fn check(
    rng: &mut Rng,
    calls: &[Call],
    expected: &[Vec<(usize, Answer)>],
    input: &[RecordBatch],
) {
    let rows: usize = input.iter().map(RecordBatch::num_rows).sum();
    if rows == 0 || rows > 50_000 || calls.is_empty() || !one_in(rng, 4) {
        return;
    }
    let (mut chosen, context) = (Vec::from_iter(0..calls.len()), any_context(rng));
    rng.shuffle(&mut chosen);
    chosen.truncate(2 + calls.len() / 16);
    let calls: Vec<_> = chosen.iter().map(|&index| calls[index].clone()).collect();
    let mut memory = rows * pick(rng, &[50, 90, 140]);
    let results = loop {
        match evaluate(&calls, input, memory, &context) {
            Err(Error::FrameTooLarge { .. }) => memory *= 4,
            results => break results.unwrap(),
        }
    };
    for ((call, results), index) in calls.iter().zip(results).zip(chosen) {
        for (row, answer) in &expected[index] {
            let result = Value::read(&results, *row);
            assert!(
                answer.allows(&result),
                "with {memory} bytes, row {row} is {result:?}, not {answer:?}, in {}",
                describe(call, input)
            );
        }
    }
}

/// Columns: a key with three values, a shuffled unique key, and a value that is mostly null.
fn one_partition(rows: i64) -> Vec<RecordBatch> {
    let column = |value: fn(i64) -> Option<i64>| {
        Arc::new(Int64Array::from_iter((0..rows).map(value))) as ArrayRef
    };
    let columns = [
        ("few", column(|row| Some(row % 3))),
        ("unique", column(|row| Some(row * 7919 % 100_003))),
        ("sparse", column(|row| (row % 2500 == 7).then_some(row))),
    ];
    vec![RecordBatch::try_from_iter(columns).unwrap()]
}

fn trailing(unit: FrameUnit, offset: i64) -> Frame {
    Frame::new(unit, Bound::Preceding(Argument::integer(offset)), Bound::CurrentRow)
}

/// The partition takes about six times the memory, and each set of peers twice.
const MEMORY: usize = 400_000;

#[test]
fn frames_and_peers_may_be_larger_than_memory() {
    let input = one_partition(12_000);
    let by = |key| Window { partition_by: Vec::new(), order_by: vec![SortKey::ascending(key)] };
    let over = |name, key, frame| Call { frame, ..call(name, &[1], &by(key)) };
    let lag = |column, rows| Call {
        arguments: vec![Argument::Column(column), Argument::integer(rows)],
        ..call("lag", &[], &by(1))
    };
    let calls = [
        call("rank", &[], &by(0)),
        call("dense_rank", &[], &by(1)),
        call("conditional_change_event", &[2], &by(1)),
        call("fill", &[2], &by(1)),
        lag(1, 8000),
        Call { ignore_nulls: true, ..lag(2, 2) },
        over("sum", 0, Frame::default()),
        over("sum", 0, trailing(FrameUnit::Groups, 1)),
        over("max", 0, trailing(FrameUnit::Rows, 8000)),
        over("count", 1, trailing(FrameUnit::Range, 70_000)),
        over("last_value", 0, Frame::whole()),
        over("mode", 1, trailing(FrameUnit::Rows, 100)),
        Call { distinct: true, ..over("count", 0, trailing(FrameUnit::Rows, 100)) },
    ];
    let context = Context::default();
    let results = evaluate(&calls, &input, MEMORY, &context).unwrap();
    for ((call, spilled), whole) in
        calls.iter().zip(results).zip(evaluate_all(&calls, &input, &context))
    {
        assert_eq!(
            spilled.as_primitive::<Int64Type>(),
            whole.as_primitive(),
            "{}",
            describe(call, &input)
        );
    }
}

#[test]
fn a_frame_that_must_be_held_whole_and_cannot_names_its_function() {
    let median = call("median", &[1], &Window::default());
    let error =
        evaluate(&[median], &one_partition(12_000), MEMORY, &Context::default()).unwrap_err();
    assert_eq!(error.to_string(), "one frame of median does not fit in memory");
}
