//! Sort keys of any type as 64-bit words that compare in the same order.
//!
//! Everything that orders or compares rows works on words alone, so it is written once.

mod dictionary;
mod text;

use std::sync::Arc;

use arrow::array::Decimal128Array;
use arrow::datatypes::DataType;

pub(crate) use dictionary::split_dictionary;

use crate::column::{Column, Reader};
use crate::parallel::blocks;
use crate::simd::extent;
use crate::{Context, Result, SortKey};

const SIGN: u64 = 1 << 63;

#[inline(always)]
pub(crate) fn integer_word(value: i64) -> u64 {
    value as u64 ^ SIGN
}

#[inline(always)]
pub(crate) fn word_integer(word: u64) -> i64 {
    (word ^ SIGN) as i64
}

/// One zero and one NaN.
#[inline(always)]
pub(crate) fn canonical(value: f64) -> f64 {
    if value.is_nan() { f64::NAN.abs() } else { value + 0.0 }
}

/// Puts NaN above infinity, and -0.0 just below 0.0 unless it was made [`canonical`].
#[inline(always)]
pub(crate) fn float_word(value: f64) -> u64 {
    let bits = if value.is_nan() { value.abs() } else { value }.to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | SIGN)
}

#[inline(always)]
pub(crate) fn word_float(word: u64) -> f64 {
    f64::from_bits(word ^ ((!word as i64 >> 63) as u64 | SIGN))
}

/// The words of a column that needs no look at other rows to make them: numbers, dates and times.
pub(crate) fn number_words(column: &Column, context: &Context) -> Result<Option<Reader<u64>>> {
    Ok(match column.data_type() {
        DataType::UInt64 => Some(column.native()),
        float if float.is_floating() => Some(column.floats().map(|v| float_word(canonical(v)))),
        DataType::Interval(_) => {
            let nanos = column.wide_integers().to_vec(column.len(), context)?;
            let lengths = Column::of(Arc::new(Decimal128Array::from(nanos)));
            Some(order_words(&lengths, context)?)
        }
        _ => column.narrow(context)?.map(|_| column.integers_as(integer_word)),
    })
}

/// A word for each row, in ascending order of the values. The word of a null is arbitrary.
pub(crate) fn order_words(column: &Column, context: &Context) -> Result<Reader<u64>> {
    if let Some((codes, values)) = split_dictionary(column) {
        return Ok(codes.look_up(order_words(&values, context)?.stored(values.len(), context)?));
    }
    let column = column.decoded(context)?;
    match number_words(&column, context)? {
        Some(words) => Ok(words),
        None => text::order_words(&column, context),
    }
}

/// The least and the greatest word of the rows that are present.
pub(crate) fn word_extent(
    words: &Reader<u64>,
    present: &Option<Reader<bool>>,
    rows: usize,
    context: &Context,
) -> Result<(u64, u64)> {
    let extents = context.map(blocks(0..rows), |block| {
        let words = words.read(block.clone());
        let Some(present) = present else { return Ok(extent(&words)) };
        let present = present.read(block);
        let Some(first) = present.iter().position(|&is| is) else { return Ok(extent(&[])) };
        let filler = words[first];
        let words = words.iter().zip(present.iter()).map(|(&w, &is)| if is { w } else { filler });
        Ok(extent(&crate::simd::collect(words)))
    })?;
    let (low, high) = extents.iter().fold(extent(&[]), |a, b| (a.0.min(b.0), a.1.max(b.1)));
    Ok((low.min(high), high))
}

/// Words that order rows by all the keys: by the first word, then the next. Direction and the
/// place of nulls are built in, and keys share a word where their ranges fit.
pub(crate) fn sort_words(
    keys: &[(Column, SortKey)],
    context: &Context,
) -> Result<Vec<Reader<u64>>> {
    let mut fields: Vec<(Reader<u64>, u32)> = Vec::new();
    let mut push = |words: Reader<u64>, greatest: u64| {
        let bits = (u64::BITS - greatest.leading_zeros()).max(1);
        match fields.pop_if(|(_, used)| *used + bits <= u64::BITS) {
            Some((high, used)) => {
                fields.push((high.zip(words, move |high, low| high << bits | low), used + bits));
            }
            None => fields.push((words, bits)),
        }
    };
    for (column, SortKey { descending, nulls_first, .. }) in keys {
        let (words, present) = (order_words(column, context)?, column.present());
        let words = if *descending { words.map(|word| !word) } else { words };
        if keys.len() == 1 && present.is_none() {
            return Ok(vec![words]);
        }
        let (low, high) = word_extent(&words, &present, column.len(), context)?;
        let (span, nulls_first) = (high - low, *nulls_first);
        match present {
            None => push(words.map(move |word| word - low), span),
            Some(present) if span < u64::MAX => {
                let (base, null) =
                    if nulls_first { (low.wrapping_sub(1), 0) } else { (low, span + 1) };
                let shift = move |word: u64, is| if is { word.wrapping_sub(base) } else { null };
                push(words.zip(present, shift), span + 1);
            }
            Some(present) => {
                push(present.clone().map(move |is| u64::from(is == nulls_first)), 1);
                push(words.or(Some(present), 0), span);
            }
        }
    }
    Ok(fields.into_iter().map(|(words, _)| words).collect())
}
