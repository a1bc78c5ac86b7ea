//! Each row's frame as ranges of positions. Found once, and shared by the functions on the frame.

mod calendar;
mod offset;
mod range;

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};

pub(crate) use offset::whole_numbers;

use crate::column::{Column, Reader};
use crate::error::refuse;
use crate::excerpt::Summary;
use crate::job::Job;
use crate::order::{Bounds, Layout, Peers, SLICE, Slice};
use crate::simd::{collect, vectorized};
use crate::{Argument, Bound, Call, Context, Exclusion, Frame, FrameUnit, Result, functions};

/// An offset beyond the end of any partition, and small enough that sums with it cannot overflow.
pub(crate) const FURTHEST: i64 = 1 << 31;

pub(crate) struct Frames {
    pub layout: Arc<Layout>,
    start: Edge,
    end: Edge,
    exclusion: Exclusion,
    /// Present if the exclusion needs them.
    peers: Option<Arc<Peers>>,
    /// Neither end ever moves backwards from one row to the next.
    pub advancing: bool,
    /// The offsets of the first and last row, if they are the same for every row.
    pub fixed: Option<(i64, i64)>,
}

/// One end of the frames. Offsets are negative for PRECEDING.
enum Edge {
    Partition,
    Rows(Reader<i64>),
    Groups(Reader<i64>, Arc<Peers>),
    Stored(Vec<u32>),
}

/// Refuses a frame that no data could make right.
pub(crate) fn check(call: &Call, schema: &Schema) -> Result<()> {
    let (frame, keys) = (&call.frame, &call.window.order_by);
    if frame.unit == FrameUnit::Groups && keys.is_empty() {
        refuse!("a GROUPS frame needs an ORDER BY");
    }
    if frame.open != [false; 2] && frame.unit != FrameUnit::Range {
        refuse!("only a RANGE frame can have an exclusive end");
    }
    for offset in [&frame.start, &frame.end].into_iter().filter_map(Bound::offset) {
        let offset_type = offset.data_type(schema)?;
        match (frame.unit, &keys[..]) {
            (FrameUnit::Range, [key]) => {
                offset::check_range_types(schema.field(key.column).data_type(), offset_type)?;
            }
            (FrameUnit::Range, _) => refuse!("RANGE with an offset needs exactly one ORDER BY key"),
            _ => offset::check_count_type(offset_type)?,
        }
        if let Argument::Constant(value) = offset {
            let context = Context::default();
            let key = keys.first().map(|key| schema.field(key.column).data_type());
            let value = Column::of(value.clone()).decoded(&context)?;
            offset::check_values(&value, key.unwrap_or(&DataType::Null), &context)?;
        }
    }
    Ok(())
}

impl Frame {
    pub(crate) fn is_whole(&self) -> bool {
        let unbounded = self.start == Bound::Unbounded && self.end == Bound::Unbounded;
        unbounded && self.exclusion == Exclusion::NoOthers
    }

    pub(crate) fn has_per_row_offset(&self) -> bool {
        [&self.start, &self.end].iter().any(|b| matches!(b.offset(), Some(Argument::Column(_))))
    }

    /// How many rows ahead a bound lies, if this is a ROWS frame and that is the same for all rows.
    pub(crate) fn constant_rows(&self, bound: &Bound) -> Option<i64> {
        match bound {
            _ if self.unit != FrameUnit::Rows => None,
            Bound::CurrentRow => Some(0),
            Bound::Preceding(offset) => offset.constant_integer().map(|rows| -rows),
            Bound::Following(offset) => offset.constant_integer(),
            Bound::Unbounded => None,
        }
    }
}

impl Frames {
    pub(crate) fn new(job: &Job) -> Result<Self> {
        let frame = job.frame;
        let needs_peers = matches!(frame.exclusion, Exclusion::Group | Exclusion::Ties);
        let (start, end) =
            (Edge::new(job, &frame.start, false)?, Edge::new(job, &frame.end, true)?);
        let constant = |edge: &Edge, far: i64| match edge {
            Edge::Partition => Some(far),
            Edge::Rows(offsets) if !frame.has_per_row_offset() => Some(offsets.at(0)),
            _ => None,
        };
        let fixed = constant(&start, -FURTHEST).zip(constant(&end, FURTHEST));
        let mut frames = Self {
            layout: job.layout()?,
            start,
            end,
            exclusion: frame.exclusion,
            peers: needs_peers.then(|| job.peers()).transpose()?,
            advancing: true,
            fixed: fixed.filter(|_| frame.exclusion == Exclusion::NoOthers),
        };
        if let Some(excerpt) = job.excerpt() {
            // A counter goes on from the result of the row before.
            let before = matches!(functions::summary(job.call), Summary::Counter(_));
            frames
                .keep_only(excerpt.wanted.start.saturating_sub(before.into())..excerpt.wanted.end);
        }
        // Month arithmetic and clock changes can move a RANGE bound backwards.
        let is_stored = |edge: &Edge| matches!(edge, Edge::Stored(_));
        if frame.has_per_row_offset() || is_stored(&frames.start) || is_stored(&frames.end) {
            frames.advancing = frames.is_advancing(job.context)?;
        }
        Ok(frames)
    }

    /// Empties the frames of an excerpt's other rows, which may be incomplete and so could fail.
    fn keep_only(&mut self, wanted: Range<usize>) {
        let Bounds { starts, ends } = self.bounds(&self.layout.whole().part(wanted.clone()));
        let before = vec![starts[0]; wanted.start];
        let after = vec![ends[ends.len() - 1]; self.layout.rows() - wanted.end];
        let stored = |edges| Edge::Stored([&before[..], edges, &after].concat());
        (self.start, self.end, self.fixed) = (stored(&starts), stored(&ends), None);
    }

    fn is_advancing(&self, context: &Context) -> Result<bool> {
        let rises =
            |at: &[u32]| vectorized!(at.iter().zip(&at[1..]).filter(|(a, b)| a > b).count() == 0);
        let slices = context.map(self.layout.slices(SLICE), |slice| {
            let bounds = self.bounds(&slice);
            let rises = rises(&bounds.starts) && rises(&bounds.ends);
            Ok((rises, bounds.get(0), bounds.get(slice.len() - 1)))
        })?;
        let follows = |a: &Range<usize>, b: &Range<usize>| a.start <= b.start && a.end <= b.end;
        Ok(slices.iter().all(|s| s.0) && slices.windows(2).all(|s| follows(&s[0].2, &s[1].1)))
    }

    /// Each row's frame before exclusion. An empty one has its end at its start.
    pub(crate) fn bounds(&self, slice: &Slice) -> Bounds {
        let starts = self.start.positions(slice, false);
        let ends = self.end.positions(slice, true);
        let ends = collect(starts.iter().zip(&ends).map(|(&start, &end)| end.max(start)));
        Bounds { starts, ends }
    }

    /// Each row's frame as up to three ranges, in order. Each of them advances if the frame does.
    pub(crate) fn parts(&self, slice: &Slice) -> Vec<Bounds> {
        let frame = self.bounds(slice);
        if self.exclusion == Exclusion::NoOthers {
            return vec![frame];
        }
        let clamp = |at: Vec<u32>| {
            collect(at.iter().zip(frame.iter()).map(|(&at, (start, end))| at.max(start).min(end)))
        };
        let within = |rows: Bounds| Bounds { starts: clamp(rows.starts), ends: clamp(rows.ends) };
        let (starts, ends) = (slice.positions(), slice.positions().map(|at| at + 1));
        let current = within(Bounds { starts: collect(starts), ends: collect(ends) });
        let gap = self.peers.as_ref().map_or(current.clone(), |peers| within(peers.bounds(slice)));
        let before = Bounds { starts: frame.starts, ends: gap.starts };
        let after = Bounds { starts: gap.ends, ends: frame.ends };
        match self.exclusion {
            Exclusion::Ties => vec![before, current, after],
            _ => vec![before, after],
        }
    }

    /// About the most positions that lie between a row of a large partition and the far ends of its
    /// frame. Unless it is fixed, it is read at the first row of each slice.
    pub(crate) fn reach(&self) -> usize {
        if let Some((first, last)) = self.fixed {
            return self.layout.rows().min(((last + 1).max(0) - first.min(0)) as usize);
        }
        let slices = self.layout.slices(SLICE);
        let reaches = slices.iter().filter(|slice| slice.part_of().is_some()).map(|slice| {
            let (frame, row) = (self.bounds(&slice.first_row()).get(0), slice.rows.start);
            frame.end.max(row) - frame.start.min(row)
        });
        reaches.max().unwrap_or(0)
    }
}

impl Edge {
    fn new(job: &Job, bound: &Bound, is_end: bool) -> Result<Self> {
        let preceding = matches!(bound, Bound::Preceding(_));
        let offsets = match bound.offset() {
            None if *bound == Bound::Unbounded => return Ok(Self::Partition),
            None => Reader::constant(0),
            Some(offset) => {
                if let Argument::Column(_) = offset {
                    let key = job.call.window.order_by.first();
                    let key = key.map_or(&DataType::Null, |key| job.input[key.column].data_type());
                    offset::check_values(&job.column(offset)?, key, job.context)?;
                }
                if job.frame.unit == FrameUnit::Range {
                    // An open start lies where a closed end would, and the other way round.
                    let is_end = is_end ^ job.frame.open[usize::from(is_end)];
                    return Ok(Self::Stored(range::edges(job, offset, preceding, is_end)?));
                }

                let sign = if preceding { -1 } else { 1 };
                let furthest = if job.excerpt().is_some() { 1 << 62 } else { FURTHEST };
                let signed = move |count: i64| sign * count.min(furthest);
                let offsets = job.gather_argument(offset, |column| {
                    Ok(whole_numbers(column, "a frame offset", job.context)?.map(signed))
                })?;
                if let Some(excerpt) = job.excerpt() {
                    // Rows are missing, so they cannot be counted: their numbers are searched.
                    let numbers = excerpt.sets.clone().unwrap_or_else(|| excerpt.position_reader());
                    return Ok(Self::Stored(range::numbered(
                        job, numbers, offset, offsets, is_end,
                    )?));
                }
                offsets
            }
        };
        let peers = (job.frame.unit != FrameUnit::Rows).then(|| job.peers()).transpose()?;
        Ok(match peers {
            Some(peers) if peers.any() => Self::Groups(offsets, peers),
            _ => Self::Rows(offsets),
        })
    }

    fn positions(&self, slice: &Slice, is_end: bool) -> Vec<u32> {
        let shift = |from: Vec<u32>, offsets: &Reader<i64>, limits: Bounds| {
            let offsets = offsets.read(slice.rows.clone());
            let shifted = from.iter().zip(offsets.iter()).zip(limits.iter());
            collect(shifted.map(move |((&from, &offset), (low, high))| {
                (i64::from(from) + offset + i64::from(is_end)).max(low.into()).min(high.into())
                    as u32
            }))
        };
        match self {
            Self::Partition => slice.partition_edges(is_end),
            Self::Stored(positions) => positions[slice.rows.clone()].to_vec(),
            Self::Rows(offsets) => shift(collect(slice.positions()), offsets, slice.partitions()),
            Self::Groups(offsets, peers) => {
                let Bounds { starts, ends } = slice.partitions();
                let limits = Bounds {
                    starts: peers.numbers(starts.into_iter()),
                    ends: peers.numbers(ends.into_iter()),
                };
                peers.starts(shift(peers.numbers(slice.positions()), offsets, limits))
            }
        }
    }
}
