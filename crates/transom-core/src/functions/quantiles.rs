//! Quantiles, the median absolute deviation, and the mode.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, interleave};
use arrow::datatypes::DataType::{self, Float64, Int64};
use arrow::datatypes::{Field, TimeUnit};

use super::Kind::Aggregate;
use super::{
    Function, Method, Typed, as_points, between_times, is_number, numbers_to_double,
    same_if_ordered,
};
use crate::column::{Block, Column, Lane, Output, Payload, Reader};
use crate::error::refuse;
use crate::fold::{Operator, Tree};
use crate::job::Job;
use crate::keys::{canonical, float_word, order_words, word_float, word_integer};
use crate::sorted::{Members, PlaceSet, Sorted, Span, Sweep};
use crate::{Argument, Result};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        Aggregate,
        "median",
        &["value"],
        "The middle value, or half-way between the two middle ones. Of text, the lower of them",
        |types| interpolated_type(&types[0]).or_else(|_| same_if_ordered(types)),
        |job| match interpolated_type(job.result_type) {
            Ok(_) => continuous(job, 0.5),
            Err(_) => discrete(job, 0.5),
        },
    )
    .by(Method::Sorted),
    Function::new(
        Aggregate,
        "quantile_cont",
        &["value", "fraction"],
        "The value at a fraction of the way from least to greatest, interpolated. A list of fractions gives a list",
        |types| per_fraction_type(interpolated_type(&types[0])?, &types[1]),
        |job| per_fraction(job, continuous),
    )
    .or(&["percentile_cont", "percentile"])
    .by(Method::Sorted),
    Function::new(
        Aggregate,
        "quantile_disc",
        &["value", "fraction"],
        "The first value with at least that fraction of all at or below it. A list of fractions gives a list",
        |types| per_fraction_type(same_if_ordered(&types[..1])?, &types[1]),
        |job| per_fraction(job, discrete),
    )
    .or(&["percentile_disc", "quantile", "approx_quantile", "approx_percentile", "percentile_approx"])
    .by(Method::Sorted),
    Function::new(Aggregate, "mad", &["value"], "The median of the distances from the median", numbers_to_double, mad).by(Method::Sorted),
    Function::new(Aggregate, "mode", &["value"], "The most frequent value, and the least of those that tie", same_if_ordered, mode)
        .by(Method::Sorted),
];

fn interpolated_type(value: &DataType) -> Typed {
    match value {
        number if is_number(number) => Ok(Float64),
        DataType::Interval(_) => Ok(DataType::Duration(TimeUnit::Microsecond)),
        time => between_times(time).ok_or("numbers or times"),
    }
}

fn list_item(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item.data_type())
        }
        _ => None,
    }
}

fn per_fraction_type(result: DataType, fraction: &DataType) -> Typed {
    match list_item(fraction) {
        Some(item) if is_number(item) => Ok(DataType::new_list(result, true)),
        None if is_number(fraction) => Ok(result),
        _ => Err("a fraction or a list of fractions as its second argument"),
    }
}

fn per_fraction(job: &Job, quantile: fn(&Job, f64) -> Result<Column>) -> Result<Column> {
    let given = job.constant(1, "fraction")?;
    if given.logical_null_count() > 0 {
        return Column::repeat(&arrow::array::new_null_array(job.result_type, 1), job.rows());
    }
    let is_list = list_item(given.data_type()).is_some();
    let fractions = match is_list {
        true => cast(given, &DataType::new_list(Float64, true))?.as_list::<i32>().value(0),
        false => given.clone(),
    };
    let fractions = Column::of(fractions).decoded(job.context)?;
    let values =
        fractions.floats().or(fractions.present(), f64::NAN).read(0..fractions.len()).into_owned();
    if values.is_empty() || !values.iter().all(|fraction| (0.0..=1.0).contains(fraction)) {
        refuse!("each fraction of {} must be between 0 and 1, and there must be one", job.name());
    }
    if !is_list {
        return quantile(job, values[0]);
    }
    let result_type = list_item(job.result_type).expect("a list of fractions gives a list");
    let each = values.iter().map(|&fraction| quantile(&Job { result_type, ..*job }, fraction));
    let each = each.collect::<Result<Vec<_>>>()?;
    let lists = job.context.map(crate::parallel::blocks(0..job.rows()), |block| {
        let arrays =
            each.iter().map(|column| column.slice(block.clone())).collect::<Result<Vec<_>>>()?;
        let order: Vec<_> = (0..block.len())
            .flat_map(|row| (0..arrays.len()).map(move |array| (array, row)))
            .collect();
        let items = interleave(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &order)?;
        let offsets = OffsetBuffer::from_repeated_length(arrays.len(), block.len());
        let field = Arc::new(Field::new_list_field(result_type.clone(), true));
        Ok(Arc::new(ListArray::try_new(field, offsets, items, arrays[0].logical_nulls())?)
            as ArrayRef)
    })?;
    Ok(Column::new(job.result_type.clone(), lists))
}

/// The bits to invert in each word: all if the call orders its own argument in descending order.
fn direction(job: &Job) -> u64 {
    let is_argument = |column| job.call.arguments[0] == Argument::Column(column);
    let first = job.call.order_by.first();
    if first.is_some_and(|key| key.descending && is_argument(key.column)) { !0 } else { 0 }
}

/// The words of a frame, in order.
struct Ranked<'a, const CURSORS: usize> {
    members: &'a mut PlaceSet<CURSORS>,
    span: &'a Span,
    words: &'a [u64],
}

impl<const CURSORS: usize> Ranked<'_, CURSORS> {
    #[inline(always)]
    fn word_at(&self, place: usize) -> u64 {
        self.words[self.span.rows[place] as usize]
    }

    /// The word with `before` others before it.
    #[inline(always)]
    fn word(&mut self, cursor: usize, before: usize) -> u64 {
        let place = self.members.nth_near(cursor, before);
        self.word_at(place)
    }

    /// That word and the next, unless `share` is 0 and so the next is not needed.
    #[inline(always)]
    fn pair(&mut self, before: usize, share: f64) -> (u64, u64) {
        let place = self.members.nth(before);
        let high = match self.members.neighbour(place) {
            _ if share == 0.0 => place,
            Some(next) => next,
            None => self.members.nth(before + 1),
        };
        (self.word_at(place), self.word_at(high))
    }
}

/// Calls `answer` with each frame that is not empty, and its size.
#[inline(always)]
fn each_frame<const CURSORS: usize, T: Lane>(
    sweep: &Sweep,
    answer: impl Fn(&mut Ranked<CURSORS>, usize) -> T,
) -> Result<Block<T>> {
    sweep.answers(
        &mut PlaceSet::new(),
        #[inline(always)]
        |members, visit| {
            let mut ranked = Ranked { members, span: visit.span, words: &sweep.words[0] };
            Ok(if visit.size > 0 { Some(answer(&mut ranked, visit.size)) } else { None })
        },
    )
}

/// The index at or below `fraction` of the way through `size` values, and the share of a step left.
#[inline(always)]
fn locate(fraction: f64, size: usize) -> (usize, f64) {
    let exact = fraction * f64::from(size as u32 - 1);
    (exact as u32 as usize, exact - f64::from(exact as u32))
}

#[inline(always)]
fn interpolate(low: f64, high: f64, share: f64) -> f64 {
    match high - low {
        _ if share == 0.0 => low,
        gap if gap.is_finite() => low + share * gap,
        _ => low * (1.0 - share) + high * share,
    }
}

fn float_words(column: &Column, flip: u64) -> Reader<u64> {
    column.floats().map(move |value| float_word(canonical(value)) ^ flip)
}

/// Sorts by `words`, which may be rounded. DISTINCT must see the values as they were.
fn sorted_numbers<'a>(
    job: &Job<'a>,
    words: Reader<u64>,
    present: Option<Reader<bool>>,
) -> Result<Sorted<'a>> {
    let exact = job.call.distinct.then(|| order_words(&job.argument(0)?, job.context));
    Sorted::new(job, [words].into_iter().chain(exact.transpose()?).collect(), present)
}

fn continuous(job: &Job, fraction: f64) -> Result<Column> {
    let (column, flip) = (job.argument(0)?, direction(job));
    let present = job.present(&[&column])?;
    if *job.result_type == Float64 {
        let between = move |low, high, share| {
            interpolate(word_float(low ^ flip), word_float(high ^ flip), share)
        };
        return neighbours(job, float_words(&column, flip), present, fraction, between)?
            .into_column(&Float64);
    }
    let times = match column.data_type() {
        DataType::Interval(_) => {
            let micros = column
                .wide_integers()
                .map(|nanos| (nanos / 1000).clamp(i64::MIN.into(), i64::MAX.into()) as i64);
            Output { values: micros.to_vec(job.rows(), job.context)?, nulls: None }
                .into_column(&Int64)?
        }
        _ => as_points(job, &column)?,
    };
    let words = order_words(&times, job.context)?.map(move |word| word ^ flip);
    let between = move |low, high, share: f64| {
        let (low, high) =
            (i128::from(word_integer(low ^ flip)), i128::from(word_integer(high ^ flip)));
        (low + ((high - low) as f64 * share).round() as i128) as i64
    };
    neighbours(job, words, present, fraction, between)?.into_integers(job.result_type, job.context)
}

/// Calls `between` with the two words around `fraction` of each frame.
fn neighbours<T: Lane>(
    job: &Job,
    words: Reader<u64>,
    present: Option<Reader<bool>>,
    fraction: f64,
    between: impl Fn(u64, u64, f64) -> T + Sync,
) -> Result<Output<T>> {
    if !job.frame.is_whole() || job.call.distinct {
        return sorted_numbers(job, words, present)?.evaluate(|sweep| {
            each_frame::<1, _>(
                sweep,
                #[inline(always)]
                |ranked, size| {
                    let (index, share) = locate(fraction, size);
                    let (low, high) = ranked.pair(index, share);
                    between(low, high, share)
                },
            )
        });
    }
    // One answer serves a whole partition, and selecting it is faster than sorting.
    let (words, present) = (job.gather(words)?, job.gather_present(present)?);
    job.layout()?.evaluate(job.rows().max(crate::order::SLICE), job.context, &|slice| {
        let mut words = words.read(slice.rows.clone()).into_owned();
        let present = present.as_ref().map(|present| present.read(slice.rows.clone()));
        let (mut values, mut are_values) =
            (vec![T::default(); slice.len()], vec![true; slice.len()]);
        for rows in slice.pieces().map(|piece| slice.indices(&piece.rows)) {
            let (words, mut size) = (&mut words[rows.clone()], rows.len());
            if let Some(present) = &present {
                size = 0;
                for (index, &is) in present[rows.clone()].iter().enumerate() {
                    words[size] = words[index];
                    size += usize::from(is);
                }
            }
            if size == 0 {
                are_values[rows].fill(false);
                continue;
            }
            let (index, share) = locate(fraction, size);
            let (_, &mut low, above) = words[..size].select_nth_unstable(index);
            values[rows].fill(between(low, above.iter().copied().min().unwrap_or(low), share));
        }
        Ok(Block::new(values, are_values))
    })
}

/// Evaluates a function whose result is the value on the row of the sweep that `rows` chooses.
fn chosen_values(
    job: &Job,
    flip: u64,
    rows: impl Fn(&Sweep) -> Result<Block<usize>> + Sync,
) -> Result<Column> {
    let (keys, column) = (job.encoded(&job.call.arguments[0])?, job.argument(0)?);
    let (payload, handles) = Payload::new(&column);
    let handles = job.gather(handles)?;
    let words = order_words(&keys, job.context)?.map(move |word| word ^ flip);
    let results = Sorted::new(job, vec![words], job.present(&[&column])?)?.evaluate(|sweep| {
        let (Block { values, present }, handles) = (rows(sweep)?, handles.read(sweep.rows.clone()));
        Ok(Block { values: values.into_iter().map(|row| handles[row]).collect(), present })
    })?;
    payload.resolve(results, job.context)
}

fn discrete(job: &Job, fraction: f64) -> Result<Column> {
    let index = |size: usize| ((fraction * size as f64).ceil() as usize).max(1) - 1;
    chosen_values(job, direction(job), |sweep| {
        each_frame::<1, _>(
            sweep,
            #[inline(always)]
            |ranked, size| ranked.span.rows[ranked.members.nth(index(size))] as usize,
        )
    })
}

fn mad(job: &Job) -> Result<Column> {
    let column = job.argument(0)?;
    let sorted = sorted_numbers(job, float_words(&column, 0), job.present(&[&column])?)?;
    let deviations = sorted.evaluate(|sweep| {
        let start = std::cell::Cell::new(0);
        each_frame::<3, _>(
            sweep,
            #[inline(always)]
            |ranked, size| {
                let (index, share) = locate(0.5, size);
                let (low, high) = ranked.pair(index, share);
                let median = interpolate(word_float(low), word_float(high), share);
                // The values nearest the median are neighbours. Their run starts about where it did
                // in the frame before, so a galloping search from there takes a step or two.
                let last = size - index - 1;
                let first = gallop(
                    start.get().min(last),
                    last,
                    #[inline(always)]
                    |at| {
                        median - word_float(ranked.word(1, at))
                            > word_float(ranked.word(2, at + index + 1)) - median
                    },
                );
                start.set(first);
                let distance = |word| float_word((word_float(word) - median).abs());
                let low =
                    distance(ranked.word(1, first)).max(distance(ranked.word(2, first + index)));
                if share == 0.0 {
                    return word_float(low);
                }
                let below = if first > 0 { distance(ranked.word(1, first - 1)) } else { u64::MAX };
                let above = if first < last {
                    distance(ranked.word(2, first + index + 1))
                } else {
                    u64::MAX
                };
                interpolate(word_float(low), word_float(below.min(above).max(low)), share)
            },
        )
    });
    deviations?.into_column(&Float64)
}

/// The first index in `0..=last` that is not too low, looking outwards from `guess`.
#[inline(always)]
fn gallop(guess: usize, last: usize, mut is_too_low: impl FnMut(usize) -> bool) -> usize {
    let (mut low, mut high, mut probe, mut step) = (0, last, guess, 1);
    while low < high {
        let at = if (low..high).contains(&probe) { probe } else { low.midpoint(high) };
        if is_too_low(at) {
            (low, probe) = (at + 1, at + step);
        } else {
            (high, probe) = (at, at.wrapping_sub(step));
        }
        step = step.saturating_mul(2).min(last);
    }
    low
}

/// A value's count in the high half and its inverted leader in the low half, so that the greatest
/// is the most frequent value, and the least of those.
struct Frequencies<A: crate::fold::Aggregate>(Tree<A>);

impl<A: crate::fold::Aggregate<State = u64>> Frequencies<A> {
    fn change(&mut self, leader: u32, by: i64) {
        let count = (self.0.leaf(leader as usize) >> 32).wrapping_add_signed(by);
        self.0.set(leader as usize, count << 32 | u64::from(!leader));
    }
}

impl<A: crate::fold::Aggregate<State = u64>> Members for Frequencies<A> {
    fn reset(&mut self, span: &Span) {
        self.0.clear(span.rows.len());
    }

    fn add(&mut self, place: usize, span: &Span) {
        self.change(span.leaders[place], 1);
    }

    fn remove(&mut self, place: usize, span: &Span) {
        self.change(span.leaders[place], -1);
    }
}

fn mode(job: &Job) -> Result<Column> {
    chosen_values(job, direction(job), |sweep| {
        let mut frequencies =
            Frequencies(Tree::new(Operator { identity: 0, apply: u64::max }, &[]));
        sweep.answers(&mut frequencies, |frequencies, visit| {
            let leader = !(frequencies.0.total() as u32);
            Ok((visit.size > 0).then(|| visit.span.rows[leader as usize] as usize))
        })
    })
}
