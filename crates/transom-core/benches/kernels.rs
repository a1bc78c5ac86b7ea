//! Times the core alone, on the shapes of data that change which path it takes, and measures its
//! working memory: the most that it holds beyond its input and results.
//!
//! `cargo bench --bench kernels -- [ROWS] [WORD]..` runs the cases that contain one of the words.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type, IntervalMonthDayNano};
use fastrand::Rng;
use mimalloc::MiMalloc;
use transom_core::{
    Argument, Bound, Call, Context, Frame, FrameUnit, Function, Plan, SortKey, Window,
};

#[global_allocator]
static ALLOCATOR: Counting = Counting { held: AtomicUsize::new(0), peak: AtomicUsize::new(0) };

struct Counting {
    held: AtomicUsize,
    peak: AtomicUsize,
}

/// Smaller blocks are few at any time, and counting them would slow the threads down.
const COUNTED: usize = 1 << 18;

// SAFETY: it only passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= COUNTED {
            self.peak
                .fetch_max(self.held.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        }
        // SAFETY: the caller's promise.
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.size() >= COUNTED {
            self.held.fetch_sub(layout.size(), Relaxed);
        }
        // SAFETY: the caller's promise.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

/// `function arguments | partition keys | sort keys | frame or limit`. A `-` sorts descending.
const CASES: &str = "
rank | symbol | price
rank | region | price
rank | skewed | price
rank | symbol | cents
rank | url | day -price
rank | region | name
rank | shuffled | price
rank | customer | quote -time
row_number | customer | shuffled
row_number | item | shuffled
row_number | symbol | -time
row_number | region item | nearly
dense_rank | | price
dense_rank | | quote
cume_dist | region | shuffled
ntile 10 | item | price
rank | item | -price | top 3
row_number | customer | -time | top 1
avg price | symbol |
avg price | url |
avg price | category |
avg price | name |
sum quantity | customer |
sum quantity | shuffled |
sum quantity | symbol | time
sum price | customer | time
sum price | | time
sum cents | symbol | day
lag price | symbol | time
lag price | | time
lag price 5 | clustered | time
lag url | symbol | time
last_value quote | symbol | time | ignore-nulls
first_value price | symbol | time | rows 100
min price | | time | rows 1000
min price | | time | rows 100000
min price | symbol | time | rows 100
avg price | | time | rows 3
avg price | | time | rows 100
avg price | | time | rows 100000
avg price | | time | rows 1000000
avg quote | | time | rows 100
stddev price | | time | rows 100
stddev price | | time | rows 100000
stddev price | symbol | time | rows 100
sum quantity | item | shuffled | rows 7
sum price | customer | time | rows 3
stddev quote | customer | shuffled | rows 3
max price | customer | time | seconds 600
max price | symbol | time | seconds 60
avg price | | time | seconds 1
corr price quote | symbol | time | rows 100
ema price 20 | | time
median price | | time | rows 1001
median price | symbol | time | rows 11
median price | symbol |
mad price | | time | rows 101
mode quantity | | time | rows 1000
count item | region | time | rows 1000 distinct
count item | symbol | | distinct
";

fn column(name: &str, rows: usize) -> ArrayRef {
    let mut rng = Rng::with_seed(name.bytes().fold(0, |seed, byte| seed * 31 + u64::from(byte)));
    let integers = |value: &mut dyn FnMut(i64) -> i64| {
        Arc::new(Int64Array::from_iter_values((0..rows as i64).map(value)))
    };
    let texts = |value: &mut dyn FnMut(usize) -> String| {
        Arc::new(StringArray::from_iter_values((0..rows).map(value)))
    };
    let convert = |array: ArrayRef, to: DataType| cast(&array, &to).expect("a supported cast");
    let mut price = || (rng.f64() + rng.f64() + rng.f64() + 2.5).exp();
    match name {
        "price" => Arc::new(Float64Array::from_iter_values((0..rows).map(|_| price()))),
        "quote" => Arc::new(Float64Array::from_iter(
            (0..rows).map(|_| Some(price()).filter(|p| p.fract() > 0.3)),
        )),
        "cents" => convert(column("price", rows), DataType::Decimal128(12, 2)),
        "time" => convert(
            integers(&mut |row| row * 1000 + rng.i64(0..1000)),
            DataType::Timestamp(arrow::datatypes::TimeUnit::Microsecond, None),
        ),
        "day" => convert(
            convert(integers(&mut |row| row * 1000 / rows as i64), DataType::Int32),
            DataType::Date32,
        ),
        "nearly" => integers(&mut |row| row + rng.i64(0..5000)),
        "shuffled" => integers(&mut |row| row * 2_654_435_761 % rows as i64 * 1_000_003),
        "quantity" => integers(&mut |_| rng.i64(1..100)),
        "region" => convert(integers(&mut |_| rng.i64(0..10)), DataType::Int32),
        "item" => convert(integers(&mut |_| rng.i64(0..10_000)), DataType::Int32),
        "customer" => integers(&mut |_| rng.i64(0..=rows as i64 / 10) * 7919),
        "clustered" => integers(&mut |row| row / 500),
        "skewed" => integers(&mut |_| (1.0 / (rng.f64() + 1e-3).powi(2)) as i64),
        "symbol" => texts(&mut |_| format!("SYM{:04}", rng.u32(0..1000))),
        "url" => texts(&mut |_| format!("https://example.org/products/{}", rng.u32(0..5000))),
        "name" => convert(
            texts(&mut |_| format!("{:x}-customer", rng.usize(0..=rows / 10) * 7919)),
            DataType::Utf8View,
        ),
        "category" => {
            let names = column("url", rows);
            Arc::new(names.as_string::<i32>().iter().collect::<DictionaryArray<Int32Type>>())
        }
        _ => panic!("no column {name}"),
    }
}

fn prepare(case: &str, rows: usize) -> (Plan, RecordBatch) {
    let parts: Vec<Vec<_>> =
        case.split('|').map(|part| part.split_whitespace().collect()).collect();
    let mut columns = Vec::new();
    let mut add = |name: &str| {
        columns.push((columns.len().to_string(), column(name, rows)));
        columns.len() - 1
    };
    let mut argument =
        |word: &&str| word.parse().map_or_else(|_| Argument::Column(add(word)), Argument::integer);
    let arguments = parts[0][1..].iter().map(&mut argument).collect();
    let partition_by = parts[1].iter().map(|name| add(name)).collect();
    let order_by = parts[2].iter().map(|name| match name.strip_prefix('-') {
        Some(name) => SortKey::descending(add(name)),
        None => SortKey::ascending(add(name)),
    });
    let window = Window { partition_by, order_by: order_by.collect() };
    let mut call = Call::new(Function::named(parts[0][0]).expect("a function"), arguments, window);
    let options = parts.get(3).cloned().unwrap_or_default();
    let number = |name| {
        Some(options.windows(2).find(|pair| pair[0] == name)?[1].parse::<i64>().expect("a number"))
    };
    let trailing = |unit, offset| Frame::new(unit, Bound::Preceding(offset), Bound::CurrentRow);
    if let Some(width) = number("rows") {
        call.frame = trailing(FrameUnit::Rows, Argument::integer(width - 1));
    }
    if let Some(seconds) = number("seconds") {
        let interval = IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(
            0,
            0,
            seconds * 1_000_000_000,
        )]);
        call.frame = trailing(FrameUnit::Range, Argument::Constant(Arc::new(interval)));
    }
    call.distinct = options.contains(&"distinct");
    call.ignore_nulls = options.contains(&"ignore-nulls");
    let batch = RecordBatch::try_from_iter(columns).expect("columns of one length");
    let plan = Plan::new(batch.schema(), vec![call]).expect("a sound call");
    (number("top").into_iter().fold(plan, |plan, top| plan.with_rank_limit(0, top as u64)), batch)
}

fn main() {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let (sizes, words): (Vec<_>, Vec<_>) =
        arguments.iter().partition(|word| word.parse::<usize>().is_ok());
    let rows = sizes.first().and_then(|rows| rows.parse().ok()).unwrap_or(10_000_000);
    let repeats = std::env::var("REPEATS").ok().and_then(|count| count.parse().ok()).unwrap_or(4);
    let is_wanted = |case: &&str| words.is_empty() || words.iter().any(|word| case.contains(*word));
    for case in CASES.trim().lines().filter(is_wanted) {
        let (plan, batch) = prepare(case, rows);
        let (mut best, mut working) = (f64::MAX, 0);
        for _ in 0..repeats {
            ALLOCATOR.peak.store(0, Relaxed);
            let start = Instant::now();
            let results = plan.answer(std::slice::from_ref(&batch), &Context::default());
            best = best.min(start.elapsed().as_secs_f64());
            working = ALLOCATOR.peak.load(Relaxed).saturating_sub(ALLOCATOR.held.load(Relaxed));
            results.expect("the case runs");
        }
        let (nanos, bytes) = (best * 1e9 / rows as f64, working as f64 / rows as f64);
        println!("{case:52}{:10.3} ms{nanos:8.2} ns a row{bytes:6.1} bytes a row", best * 1e3);
    }
}
