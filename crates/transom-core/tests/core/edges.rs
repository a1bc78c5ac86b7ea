//! Cases that random tables do not reach: refusals, limits, and unusual numbers and types.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow::array::*;
use arrow::compute::{cast, take};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{
    Field, Float64Type, Int32Type, Int64Type, IntervalMonthDayNano, TimeUnit, UnionFields,
};
use transom_core::{
    Argument, Bound, Call, Context, Error, Frame, FrameUnit, Function, MemoryBudget, Plan, Result,
    SortKey, Window,
};

use crate::check::{call, evaluate};

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn parsed(texts: &[&str], data_type: DataType) -> ArrayRef {
    cast(&StringArray::from(texts.to_vec()), &data_type).unwrap()
}

fn interval(months: i32, days: i32, hours: i64) -> ArrayRef {
    let interval = IntervalMonthDayNano::new(months, days, hours * 3_600_000_000_000);
    Arc::new(IntervalMonthDayNanoArray::from(vec![interval]))
}

fn batch(columns: &[ArrayRef]) -> RecordBatch {
    let named =
        columns.iter().enumerate().map(|(index, array)| (format!("c{index}"), array.clone()));
    RecordBatch::try_from_iter(named).unwrap()
}

fn run(call: Call, columns: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(evaluate(&[call], &[batch(columns)], &Context::default())?.remove(0))
}

fn by_first_column() -> Window {
    Window { partition_by: Vec::new(), order_by: vec![SortKey::ascending(0)] }
}

/// The rows from `offset` before each key up to it.
fn count_back(unit: FrameUnit, keys: ArrayRef, offset: ArrayRef) -> Result<Vec<i64>> {
    let frame = Frame::new(unit, Bound::Preceding(Argument::Constant(offset)), Bound::CurrentRow);
    let counts = run(Call { frame, ..call("count", &[], &by_first_column()) }, &[keys])?;
    Ok(counts.as_primitive::<Int64Type>().values().to_vec())
}

fn in_range(keys: ArrayRef, offset: ArrayRef) -> Vec<i64> {
    count_back(FrameUnit::Range, keys, offset).unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_float_offset_on_an_exact_key_means_what_was_written() {
    let double = |text| parsed(&[text], Float64);
    assert_eq!(in_range(integers([0, 1]), double("0.9999999")), [1, 1]);
    assert_eq!(in_range(integers([0, 1]), double("1e-300")), [1, 1]);
    for far in 123_456_789_012_340..123_456_789_012_350 {
        let offset = cast(&integers([far]), &Float64).unwrap();
        assert_eq!(in_range(integers([0, far, far + 1]), offset), [1, 2, 2]);
    }
    let tenths = parsed(&["0", "0.7", "0.8"], Decimal128(20, 12));
    assert_eq!(in_range(tenths.clone(), double("0.7")), [1, 2, 2]);
    assert_eq!(in_range(tenths, parsed(&["0.7"], Float32)), [1, 2, 2]);
}

#[test]
fn decimals_are_exact_at_their_limits() {
    let nines = "9".repeat(37);
    let keys = parsed(&[&format!("-{nines}"), &nines], Decimal128(38, 1));
    assert_eq!(
        in_range(keys, parsed(&[&format!("2{}", "0".repeat(37))], Decimal128(38, 0))),
        [1, 2]
    );
    let days = parsed(&["2020-01-01", "2020-01-02", "2020-01-03"], Date64);
    assert_eq!(in_range(days, parsed(&["1.5"], Decimal128(38, 37))), [1, 2, 2]);
    let three = parsed(&["3"], Decimal128(38, 33));
    assert_eq!(count_back(FrameUnit::Rows, integers(0..5), three).unwrap(), [1, 2, 3, 4, 4]);
}

#[test]
fn a_mean_needs_no_room_for_its_total() {
    let greatest = parsed(&[&*"9".repeat(76); 10], Decimal256(76, 0));
    let means = run(call("avg", &[0], &Window::default()), &[greatest]).unwrap();
    assert!((means.as_primitive::<Float64Type>().value(0) / 1e76 - 1.0).abs() < 1e-12);
}

#[test]
fn distinct_tells_apart_integers_that_round_to_one_double() {
    let median = Call { distinct: true, ..call("median", &[0], &Window::default()) };
    let medians = run(median, &[integers([0, 1 << 60, (1 << 60) + 1])]).unwrap();
    assert_eq!(medians.as_primitive::<Float64Type>().value(0), 2f64.powi(60));
}

/// The answers are PostgreSQL's.
#[test]
fn days_follow_the_local_clock() {
    let zoned = |texts| parsed(texts, Timestamp(TimeUnit::Second, Some("America/New_York".into())));
    // The clocks went back between these noons, so they are 25 hours apart.
    let noons = zoned(&["2021-11-06T12:00:00-04:00", "2021-11-07T12:00:00-05:00"]);
    assert_eq!(in_range(noons.clone(), interval(0, 1, 0)), [1, 2]);
    assert_eq!(in_range(noons, interval(0, 0, 24)), [1, 1]);
    // 01:30 came twice, and the later one counts. 02:30 never came, and stands for 03:30.
    let twice =
        ["2021-11-07T01:30:00-04:00", "2021-11-07T01:30:00-05:00", "2021-11-08T01:30:00-05:00"];
    assert_eq!(in_range(zoned(&twice), interval(0, 1, 0)), [1, 2, 2]);
    let never =
        ["2021-03-14T03:00:00-04:00", "2021-03-14T03:30:00-04:00", "2021-03-15T02:30:00-04:00"];
    assert_eq!(in_range(zoned(&never), interval(0, 1, 0)), [1, 2, 2]);
    let times = parsed(&["01:00", "02:00", "09:00"], Time64(TimeUnit::Microsecond));
    assert_eq!(in_range(times.clone(), interval(1, 1, 1)), [1, 2, 1]);
    assert_refused(count_back(FrameUnit::Range, times, interval(0, 2, -1)), "negative");
}

#[test]
fn bad_offsets_are_refused() {
    use FrameUnit::*;
    let keys = || integers([1, 2]);
    for unit in [Rows, Range, Groups] {
        assert_refused(count_back(unit, keys(), integers([-1])), "negative");
        assert_refused(count_back(unit, keys(), parsed(&["NaN"], Float64)), "NaN");
        assert_refused(count_back(unit, keys(), new_null_array(&Int64, 1)), "null");
        assert_refused(count_back(unit, keys(), interval(0, 1, 0)), "number");
        assert_refused(count_back(unit, new_null_array(&Null, 2), parsed(&["1"], Utf8)), "text");
        let frame = Frame::new(unit, Bound::Preceding(Argument::Column(1)), Bound::CurrentRow);
        let per_row = Call { frame, ..call("sum", &[0], &by_first_column()) };
        assert_refused(run(per_row.clone(), &[keys(), integers([0, -1])]), "negative");
        assert_refused(run(per_row, &[keys(), parsed(&["1", "none"], Int64)]), "null");
    }
    for fraction in [Float64, Decimal128(5, 2)] {
        assert_refused(count_back(Rows, keys(), parsed(&["1.5"], fraction)), "whole number");
    }
    assert_refused(count_back(Range, parsed(&["a"], Utf8), integers([1])), "text");
}

#[test]
fn bad_arguments_and_clauses_are_refused() {
    let (window, columns) = (by_first_column(), [integers([1, 0]), parsed(&["a", "b"], Utf8)]);
    let refused = |call, cause| assert_refused(run(call, &columns), cause);
    let with = |name, second| {
        let arguments = vec![Argument::Column(0), Argument::integer(second)];
        Call { arguments, ..call(name, &[], &window) }
    };
    refused(call("ntile", &[0], &window), "greater than zero");
    refused(call("nth_value", &[1, 0], &window), "greater than zero");
    refused(call("sum", &[1], &window), "text");
    refused(call("sum", &[7], &window), "no column 7");
    refused(call("quantile_cont", &[0, 0], &window), "constant");
    refused(with("quantile_cont", 2), "between 0 and 1");
    refused(with("ema", -1), "negative");
    refused(Call { distinct: true, ..call("lag", &[0], &window) }, "DISTINCT");
    refused(Call { filter: Some(0), ..call("sum", &[0], &window) }, "FILTER");
    refused(Call { ignore_nulls: true, ..call("rank", &[], &window) }, "IGNORE NULLS");
    refused(Call { from_last: true, ..call("first_value", &[0], &window) }, "FROM LAST");
    refused(Call { frame: Frame::whole(), ..call("fill", &[0], &window) }, "no frame");
}

#[test]
fn a_point_between_dates_that_no_timestamp_holds_is_an_error() {
    for name in ["avg", "median"] {
        let dates: ArrayRef = Arc::new(Date64Array::from(vec![i64::MAX / 2]));
        assert_refused(run(call(name, &[0], &Window::default()), &[dates]), "verflow");
    }
}

#[test]
fn lists_that_would_fill_the_memory_are_refused() {
    for name in ["array_agg", "string_agg"] {
        let outcome = run(call(name, &[0], &Window::default()), &[integers(0..30_000)]);
        assert!(matches!(outcome, Err(Error::TooLarge(_))));
    }
}

#[test]
fn only_wanted_rows_get_a_list() {
    let input = batch(&[integers(0..30_000)]);
    let plan = Plan::new(input.schema(), vec![call("array_agg", &[0], &Window::default())]);
    let plan = plan.unwrap().with_wanted_rows((0..30_000).map(|row| row == 5).collect());
    let results = plan.evaluate(std::slice::from_ref(&input), &Context::default()).unwrap();
    let lists = results[0].columns[0].as_list::<i32>();
    assert_eq!((&lists.value(5), lists.values().len()), (input.column(0), 30_000));
}

#[test]
fn the_context_can_stop_an_evaluation() {
    #[derive(Debug)]
    struct NoMemory;
    impl MemoryBudget for NoMemory {
        fn reserve(&self, bytes: usize) -> Result<()> {
            Err(Error::TooLarge(format!("no room for {bytes} bytes")))
        }
    }
    let rank = |context| {
        evaluate(&[call("rank", &[], &by_first_column())], &[batch(&[integers([2, 1])])], &context)
    };
    let cancelled = Arc::new(AtomicBool::new(true));
    assert!(matches!(rank(Context { cancelled, ..Context::default() }), Err(Error::Cancelled)));
    assert_refused(
        rank(Context { memory: Some(Arc::new(NoMemory)), ..Context::default() }),
        "no room",
    );
}

/// Three rows of each type that the random tables lack.
fn unusual_columns() -> Vec<ArrayRef> {
    let numbers = integers([3, 1, 3]);
    let lists = [Some(vec![Some(1)]), None, Some(vec![])];
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(lists);
    let item = Arc::new(Field::new_list_field(Int32, true));
    let fields = UnionFields::try_new([0], [Field::new("n", Int64, true)]).unwrap();
    let union = |offsets| {
        let union =
            UnionArray::try_new(fields.clone(), vec![0; 3].into(), offsets, vec![numbers.clone()]);
        Arc::new(union.unwrap())
    };
    let map = MapArray::new_from_strings(["a", "b", "c"].into_iter(), &numbers, &[0, 1, 2, 3]);
    let required =
        StructArray::from(vec![(Arc::new(Field::new("n", Int64, false)), numbers.clone())]);
    let coded =
        |values: ArrayRef| Arc::new(DictionaryArray::new(Int8Array::from(vec![2, 0, 2]), values));
    vec![
        cast(&lists, &ListView(item.clone())).unwrap(),
        cast(&lists, &LargeListView(item)).unwrap(),
        union(None),
        union(Some(vec![0, 1, 2].into())),
        Arc::new(map.unwrap()),
        Arc::new(required),
        Arc::new(StructArray::new_empty_fields(3, None)),
        coded(coded(numbers.clone())),
        coded(new_null_array(&Null, 3)),
        new_null_array(&FixedSizeBinary(0), 3),
        new_null_array(&Timestamp(TimeUnit::Second, Some("Nowhere/Known".into())), 3),
    ]
}

#[test]
fn no_type_makes_a_call_panic() {
    for column in unusual_columns() {
        let input = batch(&[column]);
        let inputs = [vec![input.clone()], vec![input.slice(0, 1), input.slice(1, 2)]];
        let windows = [
            Window::default(),
            by_first_column(),
            Window { partition_by: vec![0], order_by: vec![] },
        ];
        for (index, function) in Function::all().enumerate() {
            for (input, count) in inputs.iter().flat_map(|input| (0..3).map(move |n| (input, n))) {
                let call = call(function.name, &[0, 0][..count], &windows[(index + count) % 3]);
                // Either valid arrays, which `evaluate` asserts, or an error.
                let _ = evaluate(&[call], input, &Context::default());
            }
        }
    }
}

#[test]
fn any_type_can_be_moved() {
    for column in unusual_columns().into_iter().filter(|c| c.as_any_dictionary_opt().is_none()) {
        let frame =
            Frame::new(FrameUnit::Rows, Bound::Preceding(Argument::integer(1)), Bound::CurrentRow);
        let first = Call { frame, ..call("first_value", &[0], &Window::default()) };
        let expected = take(&column, &UInt32Array::from(vec![0, 0, 1]), None).unwrap();
        assert_eq!(&run(first, std::slice::from_ref(&column)).unwrap(), &expected);
        let lagged = run(call("lag", &[0], &Window::default()), std::slice::from_ref(&column));
        let nulls = lagged.unwrap().logical_nulls();
        assert!(nulls.is_some_and(|nulls| nulls.is_null(0)), "{}", column.data_type());
    }
}
