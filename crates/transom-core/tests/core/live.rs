//! Live windows, which reach a table's rows by a winding way and must end with the same results.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::take;
use fastrand::Rng;
use transom_core::live::{Store, Windows};
use transom_core::{
    Argument, Bound, Call, Context, Exclusion, Frame, FrameUnit, Plan, Result, SortKey, Window,
};

use crate::check::{call, describe, evaluate, evaluate_all, rounds};
use crate::naive::Answer;
use crate::random::{one_in, pick};
use crate::value::Value;

struct Live {
    store: Store,
    windows: Windows,
    results: Vec<usize>,
}

impl Live {
    fn new(calls: &[Call], rows: &RecordBatch) -> Self {
        let mut store = Store::new(Context { serial: true, ..Context::default() });
        let columns =
            rows.columns().iter().map(|column| store.add_column(column.data_type()).unwrap());
        let (columns, plan) =
            (Vec::from_iter(columns), Plan::new(rows.schema(), calls.to_vec()).unwrap());
        let (windows, results) = Windows::new(&plan, &columns, 0, &mut store).unwrap();
        Self { store, windows, results }
    }

    /// Gives each slot the values of a row of `source`.
    fn write(&mut self, slots: &[u32], source: &RecordBatch, rows: &[u32]) {
        for (column, values) in source.columns().iter().enumerate() {
            let values = take(values, &UInt32Array::from(rows.to_vec()), None).unwrap();
            self.store.write(column, slots, &values).unwrap();
        }
    }

    fn insert(&mut self, source: &RecordBatch, rows: &[u32]) -> Vec<u32> {
        let slots: Vec<_> = rows.iter().map(|_| self.store.insert().unwrap()).collect();
        self.write(&slots, source, rows);
        slots
    }

    fn commit(&mut self) -> Result<()> {
        self.windows.update(&mut self.store)?;
        self.windows.commit();
        self.store.commit();
        Ok(())
    }
}

/// Now and then checks a few of the calls. Rows arrive in bursts, some with another row's values
/// at first, among decoys that are deleted later.
pub fn check(
    rng: &mut Rng,
    calls: &[Call],
    expected: &[Vec<(usize, Answer)>],
    table: &RecordBatch,
) {
    let rows = table.num_rows() as u32;
    if !(1..200).contains(&rows) || calls.is_empty() || !one_in(rng, 8) {
        return;
    }
    let mut chosen = Vec::from_iter(0..calls.len());
    rng.shuffle(&mut chosen);
    'calls: for index in chosen.into_iter().take(3 + calls.len() / 8) {
        let mut live = Live::new(&calls[index..=index], table);
        let (mut slots, mut wrong, mut decoys) = (Vec::new(), Vec::new(), Vec::new());
        while slots.len() < rows as usize || !wrong.is_empty() || !decoys.is_empty() {
            let (fixed, right): (Vec<_>, Vec<_>) = wrong.extract_if(.., |_| rng.bool()).unzip();
            live.write(&fixed, table, &right);
            decoys.extract_if(.., |_| rng.bool()).for_each(|slot| live.store.delete(slot));
            for row in (slots.len() as u32..rows).take(rng.usize(1..=1 + rows as usize / 3)) {
                let shown = if one_in(rng, 8) { rng.u32(..rows) } else { row };
                slots.extend(live.insert(table, &[shown]));
                wrong.extend((shown != row).then_some((slots[row as usize], row)));
                if one_in(rng, 8) {
                    decoys.extend(live.insert(table, &[rng.u32(..rows)]));
                }
            }
            match live.commit() {
                Err(transom_core::Error::Overflow(_)) => continue 'calls,
                outcome => outcome.unwrap(),
            }
        }
        let results = live.store.take(live.results[0], &slots).unwrap();
        for (row, answer) in &expected[index] {
            let (result, call) =
                (Value::read(&results, *row), describe(&calls[index], std::slice::from_ref(table)));
            assert!(
                answer.allows(&result),
                "live row {row} is {result:?}, not {answer:?}, in {call}"
            );
        }
    }
}

/// Columns: a rising time with ties, a mostly null integer, and a float.
fn series(rng: &mut Rng, rows: i64) -> RecordBatch {
    let sparse = Int64Array::from_iter((0..rows).map(|_| one_in(rng, 40).then(|| rng.i64(0..9))));
    let columns: [(_, ArrayRef); 3] = [
        ("time", Arc::new(Int64Array::from_iter_values((0..rows).map(|row| row / 3)))),
        ("sparse", Arc::new(sparse)),
        ("float", Arc::new(Float64Array::from_iter_values((0..rows).map(|_| rng.f64())))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Calls that read thousands of rows, and so are evaluated from tiles.
fn far_calls() -> Vec<Call> {
    let window = Window { partition_by: Vec::new(), order_by: vec![SortKey::ascending(0)] };
    let framed = |name, column, unit, rows: [i64; 2], exclusion| {
        let bound = |rows: i64| match rows {
            ..0 => Bound::Preceding(Argument::integer(-rows)),
            _ => Bound::Following(Argument::integer(rows)),
        };
        let frame = Frame { exclusion, ..Frame::new(unit, bound(rows[0]), bound(rows[1])) };
        Call { frame, ..call(name, &[column], &window) }
    };
    let with = |name, column, n| Call {
        arguments: vec![Argument::Column(column), Argument::integer(n)],
        ..call(name, &[], &window)
    };
    let mut calls =
        Vec::from(["row_number", "rank", "dense_rank"].map(|name| call(name, &[], &window)));
    calls.extend(
        ["sum", "count", "first_value", "conditional_change_event"]
            .map(|name| call(name, &[1], &window)),
    );
    calls.extend(["stddev", "max"].map(|name| call(name, &[2], &window)));
    calls.extend([
        with("lag", 2, 1500),
        with("ema", 2, 500),
        Call { ignore_nulls: true, ..with("nth_value", 1, 3) },
        Call { ignore_nulls: true, ..with("lead", 1, 2) },
        Call { ignore_nulls: true, ..call("last_value", &[1], &window) },
        framed("avg", 2, FrameUnit::Rows, [-1700, 0], Exclusion::Ties),
        framed("min", 2, FrameUnit::Rows, [-2000, -1300], Exclusion::NoOthers),
        framed("sum", 1, FrameUnit::Range, [-600, 2], Exclusion::CurrentRow),
        framed("count", 1, FrameUnit::Groups, [-3, 1], Exclusion::NoOthers),
    ]);
    calls
}

fn assert_near(ours: &ArrayRef, expected: &ArrayRef, call: &Call, table: &RecordBatch) {
    let expected = Value::all(expected).into_iter().map(|value| match value {
        Value::Float(_) => Answer::Near(value, 1e-9),
        _ => Answer::Identical(value),
    });
    let wrong =
        Value::all(ours).iter().zip(expected).position(|(ours, answer)| !answer.allows(ours));
    assert_eq!(wrong, None, "in {}", describe(call, std::slice::from_ref(table)));
}

#[test]
fn small_changes_to_a_long_partition_agree() {
    rounds(2, |rng| {
        let (table, calls) = (series(rng, 6000), far_calls());
        let mut live = Live::new(&calls, &table);
        let mut rows = Vec::from_iter(0..5000);
        let mut slots = live.insert(&table, &rows);
        live.commit().unwrap();
        for newest in (5000..6000).step_by(25) {
            let mut edited = (rows.clone(), slots.clone());
            let back = pick(rng, &[10, 10, 10, 300, 4500]);
            let at = rows.len() - 1 - rng.usize(..back);
            let new = match rng.u8(..6) {
                0 => vec![rows[at]],
                1 => {
                    live.store.delete(edited.1.remove(at));
                    edited.0.remove(at);
                    Vec::new()
                }
                _ => Vec::from_iter(newest..newest + rng.u32(1..25)),
            };
            edited.1.extend(live.insert(&table, &new));
            edited.0.extend(new);
            if one_in(rng, 6) {
                live.windows.update(&mut live.store).unwrap();
                live.windows.roll_back();
                live.store.roll_back();
            } else {
                live.commit().unwrap();
                (rows, slots) = edited;
            }
        }
        let current = arrow::compute::take_record_batch(&table, &UInt32Array::from(rows)).unwrap();
        let fresh = evaluate_all(&calls, std::slice::from_ref(&current), &Context::default());
        for ((call, fresh), &column) in calls.iter().zip(fresh).zip(&live.results) {
            assert_near(&live.store.take(column, &slots).unwrap(), &fresh, call, &table);
        }
    });
}

#[test]
fn a_stream_gives_each_row_once_and_forgets_what_no_frame_reads() {
    rounds(1, |rng| {
        let table = series(rng, 6000);
        for call in far_calls() {
            let calls = std::slice::from_ref(&call);
            let (mut live, mut next, mut written) = (Live::new(calls, &table), 0, Vec::new());
            while next < 6000 {
                let rows = Vec::from_iter((next..6000).take(rng.usize(1..400)));
                next += rows.len() as u32;
                live.insert(&table, &rows);
                assert_eq!(live.windows.advance(&mut live.store, next == 6000).unwrap().len(), 0);
                let mut slots = live.store.entered(1);
                slots.sort_by_key(|&slot| live.store.arrival(slot));
                written.push(live.store.take(live.results[0], &slots).unwrap());
                live.store.delete_passed();
                live.windows.commit();
                live.store.commit();
            }
            let written =
                arrow::compute::concat(&Vec::from_iter(written.iter().map(AsRef::as_ref))).unwrap();
            assert_eq!(written.len(), 6000);
            let fresh = evaluate(calls, std::slice::from_ref(&table), &Context::default()).unwrap();
            assert_near(&written, &fresh[0], &call, &table);
            assert!(call.frame.start == Bound::Unbounded || live.store.all_at(0).len() < 4500);
        }
    });
}
