//! The bounds of RANGE frames.
//!
//! Keys become integers that rise through the partition, whatever their type and direction. Each
//! row gets a *threshold*, and its bound is the first key at or above that. The search starts where
//! the last one ended, so it costs O(1) a row for constant offsets and O(log n) for any others.

use std::ops::Range;

use arrow::array::timezone::Tz;
use arrow::datatypes::DataType;

use super::calendar::Calendar;
use super::offset::{divide, in_key_units, is_span};
use crate::column::{Column, Lane, Reader, Span, nanos_per_unit};
use crate::job::Job;
use crate::keys::{canonical, float_word, integer_word, word_float, word_integer};
use crate::order::{Marks, Piece, SLICE, Slice};
use crate::simd::vectorized;
use crate::{Argument, Result};

/// One end of every row's frame, by position.
pub(super) fn edges(
    job: &Job,
    offset: &Argument,
    preceding: bool,
    is_end: bool,
) -> Result<Vec<u32>> {
    let order = job.call.window.order_by[0];
    let key = job.column(&Argument::Column(order.column))?;
    let side =
        Side { subtract: preceding != order.descending, descending: order.descending, is_end };
    let search = Search {
        job,
        present: job.marks(key.present())?,
        nulls_first: order.nulls_first,
        is_end,
        scattered: matches!(offset, Argument::Column(_)),
    };
    // Inverting the bits reverses the order of integers, and cannot overflow.
    let flip = -i64::from(order.descending);
    if key.data_type().is_floating() || key.data_type().is_null() {
        let rising = move |value: f64| word_integer(float_word(canonical(value))) ^ flip;
        let keys = job.gather(key.floats().map(rising))?;
        let is_null = key.data_type().is_null();
        let offsets = job.gather_argument(offset, |offsets| {
            Ok(if is_null { Reader::constant(0.0) } else { offsets.floats() })
        })?;
        let thresholds = keys.clone().zip(offsets, move |key, offset| {
            let key = word_float(integer_word(key ^ flip));
            rising(side.float_target(key, offset)) + i64::from(is_end)
        });
        return search.all(keys, thresholds);
    }
    let zone = calendar_zone(job, key.data_type(), offset)?;
    let Some(keys) = key.narrow(job.context)? else {
        let keys = job.gather(key.wide_integers().map(move |key| key ^ i128::from(flip)))?;
        return search.all(keys.clone(), side.thresholds(job, keys, &key, offset, zone)?);
    };
    let rising = keys.map(move |key| key ^ flip);
    let keys = job.gather(rising.clone())?;
    // 64 bits do for a constant step, as long as no key can be taken for a saturated threshold.
    if zone.is_none()
        && !search.scattered
        && let Ok(step) = i64::try_from(side.threshold(0, side.sizes(job, &key, offset)?.at(0)))
        && (step <= 0
            || job
                .context
                .all_blocks(job.rows(), |block| !rising.read(block).contains(&i64::MAX))?)
    {
        return search.all(keys.clone(), keys.map(move |key| key.saturating_add(step)));
    }
    let keys = keys.map(i128::from);
    search.all(keys.clone(), side.thresholds(job, keys, &key, offset, zone)?)
}

/// The same for rows with rising `numbers`, and bounds that lie `steps` from those.
pub(super) fn numbered(
    job: &Job,
    numbers: Reader<i64>,
    offset: &Argument,
    steps: Reader<i64>,
    is_end: bool,
) -> Result<Vec<u32>> {
    let scattered = matches!(offset, Argument::Column(_));
    let thresholds = numbers.clone().zip(steps, move |at, step| at + step + i64::from(is_end));
    Search { job, present: None, nulls_first: false, is_end, scattered }.all(numbers, thresholds)
}

#[derive(Clone, Copy)]
struct Side {
    subtract: bool,
    descending: bool,
    is_end: bool,
}

impl Side {
    /// Whether the frame lies above this bound, in the keys' own values.
    fn is_lower(self) -> bool {
        self.is_end == self.descending
    }

    fn float_target(self, key: f64, offset: f64) -> f64 {
        let target = if self.subtract { key - offset } else { key + offset };
        match target.is_nan() && !key.is_nan() {
            // Infinity less infinity: every number is in range, as in PostgreSQL.
            true if self.is_lower() => f64::NEG_INFINITY,
            true => f64::INFINITY,
            false => target,
        }
    }

    fn thresholds(
        self,
        job: &Job,
        keys: Reader<i128>,
        column: &Column,
        offset: &Argument,
        zone: Option<Option<Tz>>,
    ) -> Result<Reader<i128>> {
        let (flip, end) = (-i128::from(self.descending), i128::from(self.is_end));
        let sign: i64 = if self.subtract { -1 } else { 1 };
        let key_type = column.data_type();
        if let Some(zone) = zone {
            let unit = nanos_per_unit(key_type).unwrap_or(1);
            let spans = job.gather_argument(offset, |offsets| Ok(offsets.spans()))?;
            return Ok(Reader::computed(move |rows: Range<usize>| {
                let (keys, spans) = (keys.read(rows.clone()), spans.read(rows));
                let mut calendar = Calendar::new(zone);
                let threshold = |(&key, &Span { months, days, nanos }): (&i128, &Span)| {
                    let nanos = i128::from(sign) * nanos;
                    let span = Span { months: sign * months, days: sign * days, nanos };
                    let target = calendar.shift((key ^ flip) * unit, span);
                    (divide(target, unit, self.is_lower()) ^ flip) + end
                };
                keys.iter().zip(spans.iter()).map(threshold).collect()
            }));
        }
        Ok(keys.zip(self.sizes(job, column, offset)?, move |key, size| self.threshold(key, size)))
    }

    /// Each offset in the key's units, where that does not depend on the calendar.
    fn sizes(self, job: &Job, key: &Column, offset: &Argument) -> Result<Reader<u128>> {
        let round_up = self.is_lower() != self.subtract;
        job.gather_argument(offset, |offsets| Ok(in_key_units(offsets, key.data_type(), round_up)))
    }

    fn threshold(self, key: i128, size: u128) -> i128 {
        let bound = match self.subtract == self.descending {
            true => key.saturating_add_unsigned(size),
            false => key.saturating_sub_unsigned(size),
        };
        bound.saturating_add(self.is_end.into())
    }
}

/// The key's time zone, if some offset has a length that depends on the calendar.
fn calendar_zone(job: &Job, key: &DataType, offset: &Argument) -> Result<Option<Option<Tz>>> {
    let zone = match key {
        DataType::Timestamp(_, Some(zone)) if !matches!(&**zone, "UTC" | "+00:00") => {
            Some(zone.parse()?)
        }
        DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => None,
        _ => return Ok(None),
    };
    let offsets = job.distinct_values(offset)?;
    if !is_span(offsets.data_type()) {
        return Ok(None);
    }
    let spans = offsets.spans();
    let is_fixed = |span: &Span| span.months == 0 && (span.days == 0 || zone.is_none());
    let all_fixed =
        job.context.all_blocks(offsets.len(), |block| spans.read(block).iter().all(is_fixed))?;
    Ok((!all_fixed).then_some(zone))
}

struct Search<'a> {
    job: &'a Job<'a>,
    /// The keys that are not null, if any is.
    present: Option<Marks>,
    nulls_first: bool,
    is_end: bool,
    /// Neighbouring rows may have bounds far apart.
    scattered: bool,
}

impl Search<'_> {
    fn all<K: Lane + Ord>(&self, keys: Reader<K>, thresholds: Reader<K>) -> Result<Vec<u32>> {
        let (layout, context) = (self.job.layout()?, self.job.context);
        let keys = if self.scattered { keys.stored(layout.rows(), context)? } else { keys };
        let slices = layout.slices(SLICE).into_iter().map(|slice| (slice.len(), slice));
        context.fill(slices, |slice, edges| {
            self.slice(&slice, &keys, &thresholds.read(slice.rows.clone()), edges);
            Ok(())
        })
    }

    /// The partition's rows with a key, and those with a null.
    fn split(&self, Range { start, end }: Range<usize>) -> (Range<usize>, Range<usize>) {
        let count =
            |marks: &Marks| (marks.before(end as u32) - marks.before(start as u32)) as usize;
        let keyed = self.present.as_ref().map_or(end - start, count);
        match self.nulls_first {
            true => (end - keyed..end, start..end - keyed),
            false => (start..start + keyed, start + keyed..end),
        }
    }

    fn slice<K: Lane + Ord>(
        &self,
        slice: &Slice,
        keys: &Reader<K>,
        thresholds: &[K],
        edges: &mut [u32],
    ) {
        let overlap = |a: &Range<usize>, b: &Range<usize>| {
            b.start.clamp(a.start, a.end)..b.end.clamp(a.start, a.end)
        };
        // Of a large partition, only the keys between the least and the greatest bound are read.
        let read = slice.part_of().map_or(slice.rows.clone(), |partition| {
            let (keyed, _) = self.split(partition);
            let thresholds = &thresholds[slice.indices(&overlap(&slice.rows, &keyed))];
            let find = |threshold: Option<K>| {
                threshold
                    .map_or(keyed.start, |threshold| first_at_least(keys, keyed.clone(), threshold))
            };
            let all = || thresholds.iter().copied();
            find(vectorized!(all().reduce(K::min)))..find(vectorized!(all().reduce(K::max)))
        });
        let keys = keys.read(read.clone());
        vectorized!(for Piece { rows, partition } in slice.pieces() {
            let (keyed, nulls) = self.split(partition);
            let null_edge = if self.is_end { nulls.end } else { nulls.start };
            edges[slice.indices(&overlap(&rows, &nulls))].fill(null_edge as u32);
            let (rows, searched) = (slice.indices(&overlap(&rows, &keyed)), overlap(&read, &keyed));
            let keys = &keys[searched.start - read.start..searched.end - read.start];
            seek_all(keys, searched.start, &thresholds[rows.clone()], &mut edges[rows]);
        });
    }
}

/// Finds the first key at or above each threshold, as a position: the first key is at `first`.
#[inline(always)]
fn seek_all<K: Lane + Ord>(keys: &[K], first: usize, thresholds: &[K], edges: &mut [u32]) {
    const LANES: usize = 8;
    let mut cursor = 0;
    for (thresholds, edges) in thresholds.chunks(LANES).zip(edges.chunks_mut(LANES)) {
        // Several thresholds at once count the next keys that lie below them, without a branch.
        if let (Some(next), Ok(thresholds)) =
            (keys[cursor..].first_chunk::<24>(), <&[K; LANES]>::try_from(thresholds))
        {
            let (floor, ceiling) = (keys[cursor.saturating_sub(1)], next[next.len() - 1]);
            if thresholds.iter().fold(true, |all, &at| all & (floor < at) & (at <= ceiling)) {
                let mut below = [0u64; LANES];
                for key in next {
                    below = std::array::from_fn(|lane| {
                        below[lane] + u64::from(*key < thresholds[lane])
                    });
                }
                edges.copy_from_slice(&below.map(|below| (first + cursor) as u32 + below as u32));
                cursor += below[LANES - 1] as usize;
                continue;
            }
        }
        for (edge, &threshold) in edges.iter_mut().zip(thresholds) {
            cursor = seek(keys, cursor, threshold);
            *edge = (first + cursor) as u32;
        }
    }
}

fn first_at_least<K: Lane + Ord>(keys: &Reader<K>, mut rows: Range<usize>, threshold: K) -> usize {
    while !rows.is_empty() {
        let middle = rows.start + rows.len() / 2;
        match keys.at(middle) < threshold {
            true => rows.start = middle + 1,
            false => rows.end = middle,
        }
    }
    rows.start
}

/// The first key at or above `threshold`, which is probably just after `cursor`.
#[inline(always)]
fn seek<K: Lane + Ord>(keys: &[K], cursor: usize, threshold: K) -> usize {
    let is_below = |key: &K| *key < threshold;
    if cursor > 0 && !is_below(&keys[cursor - 1]) {
        return keys[..cursor].partition_point(is_below);
    }
    // Counting the next few keys takes no branch, where stepping over them would mispredict.
    match keys[cursor..].first_chunk::<8>() {
        Some(next) if !is_below(&next[7]) => {
            cursor + next.iter().filter(|key| is_below(key)).count()
        }
        _ => cursor + keys[cursor..].partition_point(is_below),
    }
}
