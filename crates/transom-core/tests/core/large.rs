//! Tables whose size or shape reaches the paths that small ones never do.
//!
//! | From about | The core |
//! |---|---|
//! | 4,096 rows in a partition | cuts it into slices, and carries states between them |
//! | 2,048 groups | sorts several in one bucket |
//! | 25,000 distinct keys | grows its hash table |
//! | 32,768 rows | scans segments apart, and splits a huge group by ranges of its key |
//! | 65,536 rows in a frame | counts a sorted set on a further level |
//! | 65,536 rows in one ordered series | shifts a column without copying it |
//! | 524,288 rows in 100,000 groups | splits the rows by hash |

use std::cell::Cell;
use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Int64Type, TimeUnit};
use fastrand::Rng;
use transom_core::{Argument, Bound, Call, Exclusion, Frame, FrameUnit, SortKey, Window};

use crate::check::{
    any_batches, any_context, call, check, check_rank_limit, describe, evaluate_all, rounds,
};
use crate::naive::{Current, partitions};
use crate::random::{Arrangement, Calls, Column, Spread, Table, any_type, callees, one_in, pick};

const SLICE: usize = 4096;

fn integers(values: impl Iterator<Item = i64>) -> Column {
    Column::of(Arc::new(Int64Array::from_iter_values(values)))
}

fn any_direction(rng: &mut Rng, column: usize) -> SortKey {
    SortKey { column, descending: rng.bool(), nulls_first: rng.bool() }
}

fn rows_between(first: i64, last: i64) -> Frame {
    let bound = |rows: i64| match rows {
        i64::MIN | i64::MAX => Bound::Unbounded,
        ..0 => Bound::Preceding(Argument::integer(-rows)),
        0 => Bound::CurrentRow,
        _ => Bound::Following(Argument::integer(rows)),
    };
    Frame::new(FrameUnit::Rows, bound(first), bound(last))
}

/// One partition of a few slices, and perhaps others: tiny, or within a row of a slice's size.
fn sliced_table(rng: &mut Rng, key_type: &DataType) -> (Table, Window) {
    let mut sizes = vec![pick(rng, &[2 * SLICE, 2 * SLICE + 1, 9000, 3 * SLICE + 70])];
    if rng.bool() {
        sizes.extend([1, 2, 13, 130, pick(rng, &[0, SLICE - 1, SLICE, SLICE + 1])]);
    }
    let mut ids: Vec<_> = (0..).zip(sizes).flat_map(|(id, size)| repeat_n(id, size)).collect();
    rng.shuffle(&mut ids);
    let mut table = Table::new(ids.len());
    let partition_by = vec![table.add(integers(ids.into_iter()))];
    let choices = pick(rng, &[3, 500, table.rows, table.rows]);
    let spread = pick(rng, &[Spread::Close, Spread::Close, Spread::Wide]);
    let mut key = Column::random(rng, key_type, table.rows, choices, spread);
    if one_in(rng, 5) {
        key = key.skewed(rng);
    }
    let key = table.add(key.maybe_with_nulls(rng));
    let window = Window { partition_by, order_by: vec![any_direction(rng, key)] };
    let arrangement = pick(rng, &Arrangement::ALL);
    table.arrange(rng, &window, arrangement);
    (table, window)
}

/// A ROWS frame whose width and distance from its row lie where the method changes.
fn any_sliding_frame(rng: &mut Rng) -> Frame {
    let width = pick(rng, &[1, 2, 12, 13, 128, 1366, 4095, 4096, 4097, 4300, 8192, 8193]);
    let first = pick(rng, &[0, 1, 5000, -width / 2, 1 - width, 1 - width, -width, -width - 5000]);
    match rng.u8(..8) {
        0 => rows_between(i64::MIN, first),
        1 => rows_between(first, i64::MAX),
        _ => rows_between(first, first + width - 1),
    }
}

/// Sums of integers are differences of running totals, so even wide frames can be checked on
/// every row. The values are all distinct: DISTINCT changes the method but not the answer.
#[test]
fn every_row_of_a_wide_frame_adds_up() {
    rounds(5, |rng| {
        let key_type = pick(rng, &[Int64, Int32, Float64]);
        let (mut table, window) = sliced_table(rng, &key_type);
        let values = integers((0..table.rows as i64).map(|row| rng.i64(0..1 << 20) << 20 | row));
        let values = table.add(values.maybe_with_nulls(rng));
        let sum = |index| {
            let distinct = one_in(rng, 4);
            let frame = match index % 2 {
                0 => any_sliding_frame(rng),
                _ => Calls::new(rng, &mut table, &window).frame(!distinct),
            };
            Call { distinct, frame, ..call("sum", &[values], &window) }
        };
        let calls: Vec<_> = (0..6).map(sum).collect();
        let input = any_batches(rng, &table);
        let results = evaluate_all(&calls, &input, &any_context(rng));
        for partition in &partitions(&table, &window) {
            let mut totals = vec![0];
            for value in partition.rows.iter().map(|&row| table.columns[values].value(row)) {
                let value = if value.is_null() { 0 } else { value.exact().as_i128() as i64 };
                totals.push(totals[totals.len() - 1] + value);
            }
            for (call, sums) in calls.iter().zip(&results) {
                let sums = sums.as_primitive::<Int64Type>();
                for (position, &row) in partition.rows.iter().enumerate() {
                    let work = &Cell::new(0);
                    let total =
                        total(&Current { table: &table, call, partition, position, work }, &totals);
                    let result = sums.iter().nth(row).unwrap();
                    assert_eq!(
                        result,
                        (total > 0).then_some(total),
                        "row {row} of {}",
                        describe(call, &input)
                    );
                }
            }
        }
    });
}

/// The sum over a row's frame, given the sum of the values before each position.
fn total(row: &Current, totals: &[i64]) -> i64 {
    let frame = row.bounded();
    let before = |position: usize| totals[position.clamp(frame.start, frame.end)];
    let over = |rows: std::ops::Range<usize>| before(rows.end) - before(rows.start);
    let own = over(row.position..row.position + 1);
    over(frame.clone())
        - match row.call.frame.exclusion {
            Exclusion::NoOthers => 0,
            Exclusion::CurrentRow => own,
            Exclusion::Group => over(row.peers()),
            Exclusion::Ties => over(row.peers()) - own,
        }
}

/// So many calls on one window also make threads take a call each.
#[test]
fn every_function_agrees_across_slices() {
    rounds(1, |rng| {
        let key_type = pick(rng, &[Int64, Float64, Timestamp(TimeUnit::Microsecond, None)]);
        let (mut table, window) = sliced_table(rng, &key_type);
        let mut calls = Calls::new(rng, &mut table, &window);
        let calls = callees().iter().filter_map(|callee| calls.call(callee)).collect();
        check(rng, &table, calls);
    });
}

#[test]
fn frames_agree_across_slices_on_any_key() {
    rounds(6, |rng| {
        let zoned = Timestamp(TimeUnit::Microsecond, Some("America/New_York".into()));
        let key_type = if one_in(rng, 3) { zoned } else { any_type(rng) };
        let (mut table, window) = sliced_table(rng, &key_type);
        let mut calls = Calls::new(rng, &mut table, &window);
        let chosen = ["count", "arg_max", "nth_value", "lag"].map(|name| call(name, &[], &window));
        let calls = chosen.iter().filter_map(|call| calls.call(&call.function)).collect();
        check(rng, &table, calls);
    });
}

/// Calls that between them show any row that is in the wrong group or place, on each way to scan,
/// move and restore rows. The first few are checked on every row.
fn probes(rng: &mut Rng, table: &mut Table, window: &Window) -> Vec<Call> {
    let values = Column::random(rng, &Float64, table.rows, 5000, Spread::Wide);
    let values = table.add(values.maybe_with_nulls(rng));
    let over = |name, frame| Call { frame, ..call(name, &[values], window) };
    let unordered = Window { order_by: Vec::new(), ..window.clone() };
    let running = [(i64::MIN, 0), (i64::MIN, -1), (0, i64::MAX), (1, i64::MAX)];
    let (first, last) = pick(rng, &running);
    vec![
        call(pick(rng, &["lag", "lead"]), &[values], window),
        call(pick(rng, &["row_number", "rank", "dense_rank", "cume_dist"]), &[], window),
        over("sum", rows_between(first, last)),
        call(pick(rng, &["avg", "count", "max", "median"]), &[values], &unordered),
        Call {
            ignore_nulls: true,
            ..over(pick(rng, &["last_value", "min", "sum"]), Frame::default())
        },
        over(pick(rng, &["min", "avg"]), rows_between(-20, 0)),
    ]
}

fn any_spread(rng: &mut Rng) -> Spread {
    pick(rng, &[Spread::Close, Spread::Close, Spread::Wide, Spread::Wide, Spread::Limits])
}

/// A table of several segments, with about so many groups and with sort keys of any type.
fn grouped_table(rng: &mut Rng, groups: usize, arrangement: Arrangement) -> (Table, Window) {
    let mut table =
        Table::new(if groups <= 3 { 70_000 } else { rng.usize(8 * SLICE..=10 * SLICE) });
    let mut window = Window::default();
    let mut key = |rng: &mut Rng, choices: usize| {
        let (data_type, spread) =
            (if rng.bool() { pick(rng, &[Int64, Utf8]) } else { any_type(rng) }, any_spread(rng));
        let mut key = Column::random(rng, &data_type, table.rows, choices.min(table.rows), spread);
        if one_in(rng, 5) {
            key = key.skewed(rng);
        }
        table.add(key.maybe_with_nulls(rng).maybe_encoded(rng))
    };
    window.partition_by = match groups {
        1 => Vec::new(),
        _ if one_in(rng, 4) => vec![key(rng, groups.isqrt()), key(rng, groups.isqrt())],
        _ => vec![key(rng, groups)],
    };
    for choices in pick(rng, &[&[usize::MAX][..], &[usize::MAX], &[300], &[5, usize::MAX]]) {
        let column = key(rng, *choices);
        window.order_by.push(any_direction(rng, column));
    }
    table.arrange(rng, &window, arrangement);
    (table, window)
}

const GROUP_COUNTS: [usize; 6] = [1, 3, 100, 3000, 20_000, usize::MAX];

#[test]
fn any_number_of_groups_agrees_in_any_order() {
    rounds(2, |rng| {
        let mut arrangements = Arrangement::ALL;
        rng.shuffle(&mut arrangements);
        for (groups, arrangement) in GROUP_COUNTS.into_iter().zip(arrangements) {
            let (mut table, window) = grouped_table(rng, groups, arrangement);
            let calls = probes(rng, &mut table, &window);
            check(rng, &table, calls);
        }
    });
}

#[test]
fn a_rank_limit_keeps_the_rows_within_it() {
    rounds(4, |rng| {
        let (groups, arrangement) = (pick(rng, &GROUP_COUNTS[..4]), pick(rng, &Arrangement::ALL));
        let (table, window) = grouped_table(rng, groups, arrangement);
        let rank = call(pick(rng, &["row_number", "rank", "dense_rank"]), &[], &window);
        let limit = pick(rng, &[1, 2, 3, 100]);
        check_rank_limit(rng, &table, vec![rank], limit);
    });
}

#[test]
fn sorted_sets_agree_on_very_wide_frames() {
    rounds(1, |rng| {
        let mut table = Table::new(70_000);
        let choices = pick(rng, &[3000, table.rows]);
        let values = Column::random(rng, &Int64, table.rows, choices, Spread::Wide);
        let (values, window) = (table.add(values), Window::default());
        let mut wide = |name| {
            let (first, last) = pick(rng, &[(i64::MIN, 0), (-17_000, 0), (-3000, i64::MAX)]);
            Call { frame: rows_between(first, last), ..call(name, &[values], &window) }
        };
        let order_by = vec![SortKey::descending(values)];
        let calls = vec![wide("median"), Call { arguments: Vec::new(), order_by, ..wide("rank") }];
        check(rng, &table, calls);
    });
}

#[test]
fn very_many_groups_agree() {
    rounds(1, |rng| {
        let mut table = Table::new((1 << 19) + rng.usize(..SLICE));
        let key_type = pick(rng, &[Int64, Int64, Utf8]);
        let key = table.add(Column::random(rng, &key_type, table.rows, 150_000, Spread::Wide));
        let time = table.add(integers(0..table.rows as i64));
        let score = table.add(Column::random(rng, &Int32, table.rows, 1000, Spread::Wide));
        let [by_time, by_score] = [time, score].map(|column| Window {
            partition_by: vec![key],
            order_by: vec![SortKey::ascending(column)],
        });
        let frame = pick(rng, &[Frame::whole(), Frame::default(), rows_between(-1, 0)]);
        let calls = vec![
            Call { frame, ..call("sum", &[score], &by_time) },
            call("lead", &[score], &by_time),
        ];
        check(rng, &table, calls);
        check_rank_limit(rng, &table, vec![call("rank", &[], &by_score)], 1);
    });
}

#[test]
fn groups_of_one_row_agree() {
    rounds(1, |rng| {
        let mut table = Table::new(1 << 19);
        let key = table.add(integers((0..table.rows as i64).map(|row| row * 1_000_003)));
        let score = table.add(Column::random(rng, &Int32, table.rows, 1000, Spread::Wide));
        let window = Window { partition_by: vec![key], order_by: vec![any_direction(rng, score)] };
        let rank = call(pick(rng, &["rank", "cume_dist"]), &[], &window);
        check(rng, &table, vec![rank]);
    });
}

/// Runs of any length, so that some blocks start in a long one and go on through short ones.
#[test]
fn groups_that_come_in_runs_agree() {
    rounds(2, |rng| {
        let mut run = || repeat_n(rng.i64(0..40), pick(rng, &[1, 2, 63, 64, 700, 5000]));
        let ids: Vec<_> = (0..45).flat_map(|_| run()).collect();
        let mut table = Table::new(ids.len());
        let partition_by = vec![table.add(integers(ids.into_iter()))];
        let window = Window { partition_by, order_by: Vec::new() };
        let calls = probes(rng, &mut table, &window);
        check(rng, &table, calls);
    });
}

#[test]
fn one_long_series_shifts_by_any_count() {
    rounds(2, |rng| {
        let mut table = Table::new(70_000);
        let data_type = any_type(rng);
        let values = Column::random(rng, &data_type, table.rows, 500, Spread::Wide);
        let (values, window) = (table.add(values.maybe_with_nulls(rng)), Window::default());
        let calls = [0, 1, -3, 66_000, 80_000].map(|count| Call {
            arguments: vec![Argument::Column(values), Argument::integer(count)],
            ..call(pick(rng, &["lag", "lead"]), &[], &window)
        });
        check(rng, &table, calls.into());
    });
}
