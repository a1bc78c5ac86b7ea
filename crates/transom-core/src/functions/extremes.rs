//! Least and greatest values, and the boolean and bit aggregates.

use arrow::datatypes::DataType::{self, Boolean, Int64};

use super::Kind::Aggregate as AggregateKind;
use super::{Function, Signature, Typed, is_boolean, same_if_ordered};
use crate::Result;
use crate::column::{Column, Lane, Output, Payload, Reader};
use crate::excerpt::Summary;
use crate::fold::{Aggregate, Operator, Rows, fold};
use crate::job::Job;
use crate::keys::{float_word, integer_word, order_words, word_float, word_integer};

pub(super) static FUNCTIONS: &[Function] = &[
    choice("min", &["value"], "The least value", same_if_ordered, |job| extreme(job, LEAST)),
    choice(
        "max",
        &["value"],
        "The greatest value. NaN is above every number",
        same_if_ordered,
        |job| extreme(job, GREATEST),
    ),
    choice(
        "arg_min",
        &["value", "key"],
        "The value on the first row with the least key, of the rows that have both",
        same_if_ordered,
        |job| value_at_extreme(job, 1, LEAST),
    )
    .or(&["argmin", "min_by"]),
    choice(
        "arg_max",
        &["value", "key"],
        "The value on the first row with the greatest key, of the rows that have both",
        same_if_ordered,
        |job| value_at_extreme(job, 1, GREATEST),
    )
    .or(&["argmax", "max_by"]),
    Function::new(
        AggregateKind,
        "any_value",
        &["value"],
        "The frame's first value that is not null",
        |types| Ok(types[0].clone()),
        |job| first_least(job, Reader::constant(0)),
    )
    .summarised(Summary::Rows(|job| Ok(Some(job.end_rows(job.complete_rows()?, 1))))),
    choice("bool_and", &["condition"], "Whether every value is true", boolean, |job| {
        extreme(job, LEAST)
    })
    .or(&["every", "logical_and", "booland_agg"]),
    choice("bool_or", &["condition"], "Whether any value is true", boolean, |job| {
        extreme(job, GREATEST)
    })
    .or(&["logical_or", "boolor_agg", "some", "any"]),
    Function::new(
        AggregateKind,
        "bit_and",
        &["value"],
        "The bits that are set in every value",
        integer,
        |job| bits(job, !0, |a, b| a & b),
    )
    .or(&["bitand_agg", "bit_and_agg"]),
    Function::new(
        AggregateKind,
        "bit_or",
        &["value"],
        "The bits that are set in any value",
        integer,
        |job| bits(job, 0, |a, b| a | b),
    )
    .or(&["bitor_agg", "bit_or_agg"]),
    Function::new(
        AggregateKind,
        "bit_xor",
        &["value"],
        "The bits that are set in an odd number of values",
        integer,
        |job| bits(job, 0, |a, b| a ^ b),
    )
    .or(&["bitxor_agg", "bit_xor_agg"]),
];

/// An aggregate that chooses a row by its last argument. Its state names that row, so it cannot
/// be carried from one job to another.
const fn choice(
    name: &'static str,
    parameters: &'static [&'static str],
    description: &'static str,
    result: Signature,
    evaluate: fn(&Job) -> Result<Column>,
) -> Function {
    Function::new(AggregateKind, name, parameters, description, result, evaluate)
        .summarised(Summary::Rows(extreme_rows))
}

/// The first rows with the least and with the greatest key.
fn extreme_rows(job: &Job) -> Result<Option<Vec<u32>>> {
    let key = job.encoded(&job.call.arguments[job.call.arguments.len() - 1])?;
    let present = job.complete_rows()?.unwrap_or(Reader::constant(true));
    let words = order_words(&key, job.context)?;
    let (words, present) = (words.read(0..job.rows()), present.read(0..job.rows()));
    let rows = (0..job.rows() as u32).filter(|&row| present[row as usize]);
    let first = |flip: Flip| rows.clone().min_by_key(|&row| words[row as usize] ^ flip);
    Ok(Some([LEAST, GREATEST].into_iter().filter_map(first).collect()))
}

fn boolean(types: &[DataType]) -> Typed {
    if is_boolean(&types[0]) { Ok(Boolean) } else { Err("a condition") }
}

fn integer(types: &[DataType]) -> Typed {
    match &types[0] {
        DataType::Null => Ok(Int64),
        integer if integer.is_integer() => Ok(integer.clone()),
        _ => Err("integers"),
    }
}

/// The bits to invert in each word. The greatest word is the least of the inverted ones.
type Flip = u64;
const LEAST: Flip = 0;
const GREATEST: Flip = !0;

/// The least word, as the value that `decode` makes of it.
fn least<T: Lane>(
    job: &Job,
    input: Reader<u64>,
    present: Option<Reader<bool>>,
    decode: impl Fn(u64) -> T + Copy + Sync,
) -> Result<Output<T>> {
    let aggregate = Operator { identity: u64::MAX, apply: u64::min };
    fold(job, Rows { aggregate, input, present }, move |word, count| {
        (count > 0).then_some(decode(word))
    })
}

fn extreme(job: &Job, flip: Flip) -> Result<Column> {
    let (column, context) = (job.argument(0)?, job.context);
    let present = job.present(&[&column])?;
    if column.data_type().is_floating() {
        let words = column.floats().map(move |value| float_word(value) ^ flip);
        let value = move |word| word_float(word ^ flip);
        return match job.result_type {
            DataType::Float32 => least(job, words, present, move |word| value(word) as f32)?
                .into_column(job.result_type),
            other => least(job, words, present, value)?.into_floats(other, context),
        };
    }
    if column.narrow(context)?.is_none() {
        return value_at_extreme(job, 0, flip);
    }
    let words = column.integers_as(move |value| integer_word(value) ^ flip);
    least(job, words, present, move |word| word_integer(word ^ flip))?
        .into_integers(job.result_type, context)
}

/// The least word, and the handle of the first row that has it.
#[derive(Clone, Copy, Default)]
struct Best {
    word: u64,
    handle: i64,
    is_empty: bool,
}

impl Aggregate for Best {
    type Input = (u64, i64);
    type State = Self;
    const COMMUTATIVE: bool = false;

    fn empty(self) -> Self {
        Self { word: u64::MAX, handle: 0, is_empty: true }
    }

    fn lift(self, (word, handle): Self::Input) -> Self {
        Self { word, handle, is_empty: false }
    }

    #[inline(always)]
    fn combine(self, earlier: Self, later: Self) -> Self {
        let later_wins = earlier.is_empty | (later.word < earlier.word);
        let pick = |a, b| std::hint::select_unpredictable(later_wins, a, b);
        Self {
            word: earlier.word.min(later.word),
            handle: pick(later.handle, earlier.handle),
            is_empty: earlier.is_empty & later.is_empty,
        }
    }
}

fn value_at_extreme(job: &Job, key: usize, flip: Flip) -> Result<Column> {
    let words = order_words(&job.encoded(&job.call.arguments[key])?, job.context)?;
    first_least(job, words.map(move |word| word ^ flip))
}

/// The first argument on the first row with the least word, of the rows that have every argument.
fn first_least(job: &Job, words: Reader<u64>) -> Result<Column> {
    let (payload, handles) = Payload::new(&job.argument(0)?);
    let input = words.zip(handles, |word, handle| (word, handle));
    let rows = Rows { aggregate: Best::default(), input, present: job.complete_rows()? };
    payload.resolve(fold(job, rows, |best, count| (count > 0).then_some(best.handle))?, job.context)
}

fn bits(
    job: &Job,
    identity: i64,
    apply: impl Fn(i64, i64) -> i64 + Copy + Send + Sync,
) -> Result<Column> {
    let column = job.argument(0)?;
    let rows = Rows {
        aggregate: Operator { identity, apply },
        input: column.integers(),
        present: job.present(&[&column])?,
    };
    fold(job, rows, |bits, count| (count > 0).then_some(bits))?
        .into_integers(job.result_type, job.context)
}
