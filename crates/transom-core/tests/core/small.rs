//! Small tables of every type, where each row of each call is compared with the naive evaluator.

use std::sync::Arc;

use arrow::array::{IntervalMonthDayNanoArray, TimestampSecondArray};
use arrow::datatypes::{DataType, IntervalMonthDayNano};
use fastrand::Rng;
use transom_core::{Argument, Bound, Call, Frame, FrameUnit, Function, SortKey, Window};

use crate::check::{call, check, check_rank_limit, rounds};
use crate::random::{
    Arrangement, Calls, Column, Spread, Table, any_type, callees, one_in, pick, types,
};

fn key(rng: &mut Rng, table: &mut Table, data_type: &DataType, choices: usize) -> SortKey {
    let spread = pick(rng, &[Spread::Close, Spread::Close, Spread::Wide, Spread::Limits]);
    let column = Column::random(rng, data_type, table.rows, choices.max(1), spread);
    let column = table.add(column.maybe_with_nulls(rng).maybe_encoded(rng));
    SortKey { column, descending: rng.bool(), nulls_first: rng.bool() }
}

/// Adds the keys of a window, with sort keys of these types, and arranges the rows by it.
fn window(rng: &mut Rng, table: &mut Table, sort_types: &[DataType]) -> Window {
    let mut window = Window::default();
    for _ in 0..pick(rng, &[0, 0, 1, 1, 1, 2, 3]) {
        let (data_type, choices) = (any_type(rng), rng.usize(1..5));
        window.partition_by.push(key(rng, table, &data_type, choices).column);
    }
    for data_type in sort_types {
        let choices = pick(rng, &[3, 10, table.rows, 50 * table.rows.min(20)]);
        window.order_by.push(key(rng, table, data_type, choices));
    }
    let arrangement = pick(rng, &Arrangement::ALL);
    table.arrange(rng, &window, arrangement);
    window
}

fn any_window(rng: &mut Rng, table: &mut Table) -> Window {
    let sort_types: Vec<_> = (0..pick(rng, &[0, 1, 1, 1, 2, 3])).map(|_| any_type(rng)).collect();
    window(rng, table, &sort_types)
}

fn table(rng: &mut Rng) -> Table {
    let most_rows = pick(rng, &[3, 12, 30, 30, 30, 110]);
    Table::new(rng.usize(..=most_rows))
}

#[test]
fn every_function_agrees() {
    rounds(150, |rng| {
        let mut table = table(rng);
        let window = any_window(rng, &mut table);
        let mut calls = Calls::new(rng, &mut table, &window);
        let calls = callees().iter().filter_map(|callee| calls.call(callee)).collect();
        check(rng, &table, calls);
    });
}

#[test]
fn frames_agree_on_every_type_of_key() {
    let functions = ["count", "array_agg", "last_value", "ema", "fill"]
        .map(|name| Function::named(name).unwrap());
    rounds(12, |rng| {
        for data_type in types() {
            let mut table = table(rng);
            let window = window(rng, &mut table, &[data_type]);
            let mut calls = Calls::new(rng, &mut table, &window);
            let calls =
                functions.repeat(3).into_iter().filter_map(|f| calls.call(&f.into())).collect();
            check(rng, &table, calls);
        }
    });
}

#[test]
fn calls_that_share_keys_and_frames_agree() {
    rounds(100, |rng| {
        let mut table = table(rng);
        let first = any_window(rng, &mut table);
        let reordered =
            Window { partition_by: first.partition_by.clone(), ..any_window(rng, &mut table) };
        let mut all = Vec::new();
        for window in [first, reordered, any_window(rng, &mut table)] {
            let chosen: Vec<_> = (0..6).map(|_| pick(rng, &callees())).collect();
            let mut calls = Calls::new(rng, &mut table, &window);
            let frame = calls.frame(true);
            for (index, mut call) in
                chosen.iter().filter_map(|callee| calls.call(callee)).enumerate()
            {
                if index % 2 == 0 && call.frame != Default::default() {
                    call.frame = frame.clone();
                }
                all.push(call);
            }
        }
        rng.shuffle(&mut all);
        check(rng, &table, all);
    });
}

#[test]
fn a_rank_limit_keeps_the_rows_within_it() {
    rounds(200, |rng| {
        let mut table = Table::new(rng.usize(..300));
        let window = any_window(rng, &mut table);
        let mut names = vec!["row_number", "rank", "dense_rank"];
        rng.shuffle(&mut names);
        if one_in(rng, 8) {
            // This one needs the rows that the limit would leave out.
            names.push("cume_dist");
        }
        let calls = names.iter().map(|name| call(name, &[], &window));
        let limit = pick(rng, &[0, 1, 1, 2, 3, 10, u64::MAX]);
        check_rank_limit(rng, &table, calls.collect(), limit);
    });
}

#[test]
fn months_and_days_agree_around_clock_changes() {
    // Clocks that change at 02:00, at midnight and by half an hour, and a day that Samoa skipped.
    let changes = [
        ("America/New_York", 1_615_705_200),
        ("America/New_York", 1_636_264_800),
        ("America/Sao_Paulo", 1_541_300_400),
        ("America/Sao_Paulo", 1_550_368_800),
        ("Australia/Lord_Howe", 1_617_462_000),
        ("Pacific/Apia", 1_325_239_200),
    ];
    rounds(24, |rng| {
        let (zone, change): (_, i64) = pick(rng, &changes);
        let (months, days) = pick(rng, &[(0, 1), (0, 7), (1, 0), (1, 1)]);
        // Quarters of an hour around the change, and around where the offset leads to it or from it.
        let distance = i64::from(30 * months + days) * 86_400;
        let times =
            (0..300).map(|_| change + rng.i64(-1..=1) * distance + rng.i64(-110..110) * 900);
        let times = TimestampSecondArray::from_iter_values(times).with_timezone(zone);
        let mut table = Table::new(times.len());
        let column = table.add(Column::of(Arc::new(times)));
        let order_by = vec![SortKey { column, descending: rng.bool(), nulls_first: false }];
        let offset =
            IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(months, days, 0)]);
        let offset = Argument::Constant(Arc::new(offset));
        let frame = Frame::new(
            FrameUnit::Range,
            Bound::Preceding(offset.clone()),
            Bound::Following(offset),
        );
        let window = Window { partition_by: Vec::new(), order_by };
        check(rng, &table, vec![Call { frame, ..call("count", &[], &window) }]);
    });
}
