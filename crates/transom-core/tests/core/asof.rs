//! ASOF joins, against a search of the whole right side for each left row.

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use fastrand::Rng;
use transom_core::{AsOfJoin, SortKey};

use crate::check::{any_batches, any_context, rounds};
use crate::naive::compare_rows;
use crate::random::{Column, Spread, Table, any_type, pick};
use crate::value::Value;

/// The right rows that a left row matches, nearest first. Rows below `split` are the right side's.
fn matches(join: &AsOfJoin, table: &Table, split: usize, left: usize) -> Vec<usize> {
    let value = |column: usize, row| table.columns[column].value(row);
    let is_whole = |row| (0..=join.keys).all(|column| !value(column, row).is_null());
    let is_match = |&right: &usize| {
        let order = value(join.keys, right).cmp(value(join.keys, left));
        let is_on_side = if join.looks_back { order.is_lt() } else { order.is_gt() };
        (0..join.keys).all(|key| value(key, right) == value(key, left))
            && is_whole(left)
            && is_whole(right)
            && (is_on_side || join.takes_equal && order.is_eq())
    };
    let mut rows: Vec<_> = (0..split).filter(is_match).collect();
    if join.looks_back {
        rows.reverse();
    }
    let nearest = SortKey { column: join.keys, descending: join.looks_back, nulls_first: false };
    let keys = [&[nearest], &join.ties[..]].concat();
    rows.sort_by(|&a, &b| compare_rows(table, &keys, a, b));
    rows.truncate(join.limit);
    rows
}

/// Cuts the batches at row `split`.
fn sides(batches: Vec<RecordBatch>, mut split: usize) -> (Vec<RecordBatch>, Vec<RecordBatch>) {
    let halves = batches.into_iter().map(|batch| {
        let before = split.min(batch.num_rows());
        split -= before;
        (batch.slice(0, before), batch.slice(before, batch.num_rows() - before))
    });
    halves.unzip()
}

fn check(rng: &mut Rng, rows: usize, split: usize) {
    let (mut table, keys) = (Table::new(rows), rng.usize(..3));
    let times = pick(rng, &[4, 40, 1000]);
    for choices in [&vec![3; keys][..], &[times, 3]].concat() {
        let (data_type, spread) = (any_type(rng), pick(rng, &[Spread::Close, Spread::Limits]));
        let column = Column::random(rng, &data_type, rows, choices, spread);
        table.add(column.maybe_with_nulls(rng).maybe_encoded(rng));
    }
    let tie = SortKey { column: keys + 1, descending: rng.bool(), nulls_first: rng.bool() };
    let label = table.add(Column::random(rng, &DataType::Int64, rows, rows, Spread::Wide));
    let join = AsOfJoin {
        keys,
        looks_back: rng.bool(),
        takes_equal: rng.bool(),
        ties: vec![tie; rng.usize(..2)],
        limit: pick(rng, &[1, 1, 3]),
        keeps_unmatched: rng.bool(),
    };

    let (right, left) = sides(any_batches(rng, &table), split);
    let labels: Vec<_> = right.iter().map(|batch| batch.project(&[label]).unwrap()).collect();
    let results = join.evaluate(&left, &right, &labels, &any_context(rng)).unwrap();
    let (mut first, mut joined) = (split, Vec::new());
    for (batch, result) in left.iter().zip(results) {
        let row = |index| result.rows.as_ref().map_or(index, |rows| rows.value(index) as usize);
        let labels = Value::all(&result.columns[0]).into_iter().enumerate();
        joined.extend(labels.map(|(index, label)| (first + row(index), label)));
        first += batch.num_rows();
    }
    let expected = (split..rows).flat_map(|left| {
        let rights = matches(&join, &table, split, left).into_iter();
        let mut labels: Vec<_> =
            rights.map(|row| table.columns[label].value(row).clone()).collect();
        labels.resize(labels.len().max(join.keeps_unmatched.into()), Value::Null);
        labels.into_iter().map(move |label| (left, label))
    });
    assert_eq!(joined, expected.collect::<Vec<_>>(), "{join:?} on {}", right[0].schema());
}

#[test]
fn small_joins_agree() {
    rounds(200, |rng| {
        let rows = rng.usize(1..100);
        let split = rng.usize(..=rows);
        check(rng, rows, split);
    });
}

#[test]
fn joins_with_one_long_side_agree() {
    rounds(4, |rng| {
        let split = pick(rng, &[20, 9980]);
        check(rng, 10_000, split);
    });
}
