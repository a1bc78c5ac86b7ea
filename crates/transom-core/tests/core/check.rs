//! Runs calls through the core in several ways, and compares the results with the naive ones.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::concat;
use fastrand::Rng;
use transom_core::{Argument, Call, Context, Error, Function, Plan, Window};

use crate::naive::{Answer, Current, Partition, partitions};
use crate::random::{Table, pick};
use crate::value::Value;

/// Above this, only a sample of the rows is compared with the naive evaluator.
pub const MOST_UNSAMPLED_ROWS: usize = 1000;

/// How many values the naive evaluator may read for one call's sample.
const SAMPLE_WORK: usize = 150_000;

/// Runs `round` with one seed after another.
pub fn rounds(count: u64, round: impl Fn(&mut Rng)) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, times): (u64, u64) = (setting("TRANSOM_SEED", 0), setting("TRANSOM_ROUNDS", 1));
    let fails =
        |&seed: &u64| catch_unwind(AssertUnwindSafe(|| round(&mut Rng::with_seed(seed)))).is_err();
    let failed: Vec<_> = (first..first + count * times).filter(fails).take(12).collect();
    assert!(failed.is_empty(), "failed with TRANSOM_SEED set to each of {failed:?}");
}

/// A call on some columns, with no clause.
pub fn call(name: &str, columns: &[usize], window: &Window) -> Call {
    let arguments = columns.iter().copied().map(Argument::Column).collect();
    Call::new(Function::named(name).unwrap(), arguments, window.clone())
}

/// A context with one thread, or a few.
pub fn any_context(rng: &mut Rng) -> Context {
    static POOLS: LazyLock<[Context; 3]> =
        LazyLock::new(|| [1, 2, 5].map(|n| Context::with_threads(n).unwrap()));
    pick(rng, &*POOLS)
}

pub fn any_batches(rng: &mut Rng, table: &Table) -> Vec<RecordBatch> {
    let sizes = if table.rows > MOST_UNSAMPLED_ROWS { [700, 4096, 8192] } else { [1, 7, 64] };
    let most_rows = pick(rng, &sizes).max(table.rows / 40);
    table.batches(rng, most_rows)
}

/// Each call's results as one array.
pub fn evaluate(
    calls: &[Call],
    input: &[RecordBatch],
    context: &Context,
) -> Result<Vec<ArrayRef>, Error> {
    let plan = Plan::new(input[0].schema(), calls.to_vec())?;
    assert!(plan.explain().len() >= calls.len());
    let results = plan.evaluate(input, context)?;
    assert_eq!(results.len(), input.len());
    let column = |(index, data_type): (usize, _)| {
        let chunks: Vec<_> = results.iter().map(|batch| batch.columns[index].as_ref()).collect();
        for (chunk, batch) in chunks.iter().zip(input) {
            assert_eq!((chunk.data_type(), chunk.len()), (data_type, batch.num_rows()));
            chunk.to_data().validate_full().unwrap();
        }
        concat(&chunks).unwrap()
    };
    Ok(plan.result_types().iter().enumerate().map(column).collect())
}

/// The call in words, with the types of the columns that it names.
pub fn describe(call: &Call, input: &[RecordBatch]) -> String {
    let schema = input[0].schema();
    let text = match Plan::new(schema.clone(), vec![call.clone()]) {
        Ok(plan) => plan.explain().join(""),
        Err(_) => format!("{call:?}"),
    };
    let is_named = |name: &str| text.split(|c: char| !c.is_alphanumeric()).any(|word| word == name);
    let named = schema.fields().iter().filter(|field| is_named(field.name()));
    let types: Vec<_> =
        named.map(|field| format!("{} {}", field.name(), field.data_type())).collect();
    let rows: usize = input.iter().map(RecordBatch::num_rows).sum();
    format!("{text}\n  on {rows} rows in {} batches of {}", input.len(), types.join(", "))
}

/// Evaluates calls that must succeed, and names the one that does not.
pub fn evaluate_all(calls: &[Call], input: &[RecordBatch], context: &Context) -> Vec<ArrayRef> {
    let attempt =
        |calls: &[Call]| match catch_unwind(AssertUnwindSafe(|| evaluate(calls, input, context))) {
            Ok(results) => results.map_err(|error| error.to_string()),
            Err(_) => Err("a panic".to_owned()),
        };
    attempt(calls).unwrap_or_else(|error| {
        let culprit = calls.iter().find(|&call| attempt(std::slice::from_ref(call)).is_err());
        panic!(
            "{error} from {}",
            culprit.map_or("the calls together".into(), |c| describe(c, input))
        )
    })
}

/// The naive answers for all rows, or for a sample that favours the places where work is cut up.
fn answers(
    rng: &mut Rng,
    table: &Table,
    call: &Call,
    partitions: &[Partition],
) -> Vec<(usize, Answer)> {
    let work = &Cell::new(0);
    let answer = |partition: &Partition, position: usize| {
        (partition.rows[position], Current { table, call, partition, position, work }.answer())
    };
    let all = || partitions.iter().flat_map(|p| (0..p.rows.len()).map(move |at| answer(p, at)));
    if table.rows <= MOST_UNSAMPLED_ROWS {
        return all().collect();
    }
    let largest = partitions.iter().max_by_key(|partition| partition.rows.len()).unwrap();
    let sample = (0..400).take_while(|&done| done < 4 || work.get() < SAMPLE_WORK).map(|_| {
        let partition =
            if rng.bool() { largest } else { &partitions[rng.usize(..partitions.len())] };
        let (size, anywhere) = (partition.rows.len(), rng.usize(..partition.rows.len()));
        let cut = anywhere / 4096 * 4096;
        answer(partition, pick(rng, &[anywhere, anywhere, anywhere, cut, cut.max(1) - 1, size - 1]))
    });
    let sample: Vec<_> = sample.collect();
    // Ranks and neighbours are cheap enough on every row.
    let is_cheap =
        work.get() <= 2 * sample.len() || work.get() / sample.len() * table.rows < SAMPLE_WORK;
    if is_cheap { all().collect() } else { sample }
}

/// Checks the calls' results, and that batches and threads change no bit of them.
pub fn check(rng: &mut Rng, table: &Table, calls: Vec<Call>) {
    let (whole, chunked) = (table.batches(rng, usize::MAX / 2), any_batches(rng, table));
    let context = any_context(rng);
    let mut windows = std::collections::HashMap::<Window, _>::new();
    let (mut sound, mut expected) = (Vec::new(), Vec::new());
    for call in calls {
        let partitions =
            windows.entry(call.window.clone()).or_insert_with(|| partitions(table, &call.window));
        let answers = answers(rng, table, &call, partitions);
        if answers.iter().any(|(_, answer)| matches!(answer, Answer::Overflow)) {
            let outcome = evaluate(std::slice::from_ref(&call), &chunked, &context).map(drop);
            assert!(
                matches!(outcome, Err(Error::Overflow(_))),
                "{outcome:?} for an overflow in {}",
                describe(&call, &chunked)
            );
        } else {
            sound.push(call);
            expected.push(answers);
        }
    }

    let serial = evaluate_all(&sound, &whole, &Context { serial: true, ..Context::default() });
    let parallel = evaluate_all(&sound, &chunked, &context);
    let fault = |(index, call): (usize, &Call)| {
        let (serial, parallel) = (&serial[index], &parallel[index]);
        let wrong = expected[index].iter().find_map(|(row, answer)| {
            let result = Value::read(serial, *row);
            (!answer.allows(&result)).then(|| format!("row {row} is {result:?}, not {answer:?},"))
        });
        let unsteady = 0..if serial == parallel { 0 } else { table.rows };
        let fault = wrong.or_else(|| {
            unsteady.into_iter().find_map(|row| {
                let (a, b) = (Value::read(serial, row), Value::read(parallel, row));
                (!a.is_identical(&b)).then(|| format!("row {row} is {a:?} in one batch but {b:?}"))
            })
        });
        Some(format!("{} in {}", fault?, describe(call, &chunked)))
    };
    let faults: Vec<_> = sound.iter().enumerate().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    crate::spilled::check(rng, &sound, &expected, &chunked);
    if let [rows] =
        &whole.into_iter().filter(|batch| batch.num_rows() == table.rows).collect::<Vec<_>>()[..]
    {
        crate::live::check(rng, &sound, &expected, rows);
    }
}

/// Checks that a limit on `calls[0]`, a rank, keeps every row within it, and changes no result.
pub fn check_rank_limit(rng: &mut Rng, table: &Table, calls: Vec<Call>, limit: u64) {
    let (input, context) = (any_batches(rng, table), any_context(rng));
    let unlimited = evaluate_all(&calls, &input, &context);
    let plan = Plan::new(input[0].schema(), calls.clone()).unwrap().with_rank_limit(0, limit);
    let (mut first_row, mut is_kept) = (0, vec![false; table.rows]);
    for (batch, results) in input.iter().zip(plan.evaluate(&input, &context).unwrap()) {
        let rows = results
            .rows
            .map_or((0..batch.num_rows() as u32).collect(), |rows| rows.values().to_vec());
        assert!(
            rows.is_sorted_by(|a, b| a < b)
                && results.columns.iter().all(|c| c.len() == rows.len())
        );
        for (index, row) in rows.iter().map(|&row| first_row + row as usize).enumerate() {
            is_kept[row] = true;
            for (column, all) in results.columns.iter().zip(&unlimited) {
                assert_eq!(
                    Value::read(column, index),
                    Value::read(all, row),
                    "{}",
                    describe(&calls[0], &input)
                );
            }
        }
        first_row += batch.num_rows();
    }
    let is_wanted = |row| Value::read(&unlimited[0], row) <= Value::integer(limit);
    let lost = (0..table.rows).find(|&row| !is_kept[row] && is_wanted(row));
    assert_eq!(lost, None, "a limit of {limit} lost a row in {}", describe(&calls[0], &input));
    check(rng, table, calls);
}
