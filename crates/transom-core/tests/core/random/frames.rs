//! Random frames, and the counts that frames and functions take.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, IntervalMonthDayNanoArray};
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{IntervalMonthDayNano, TimeUnit, i256};
use transom_core::{Argument, Bound, Exclusion, Frame, FrameUnit};

use super::values::exact_array;
use super::{Calls, Column, one_in, pick};
use crate::value::limits;

impl Calls<'_> {
    /// `may_jump` allows per-row offsets that differ by as much as a large partition is long.
    pub fn frame(&mut self, may_jump: bool) -> Frame {
        let units = [
            FrameUnit::Rows,
            FrameUnit::Rows,
            FrameUnit::Range,
            FrameUnit::Range,
            FrameUnit::Groups,
        ];
        let unit = pick(self.rng, &units[..if self.window.order_by.is_empty() { 3 } else { 5 }]);
        let (start, end) = match self.rng.u8(..10) {
            0 => (Bound::Unbounded, Bound::Unbounded),
            1 => (Bound::Unbounded, Bound::CurrentRow),
            _ => (self.bound(unit, true, may_jump), self.bound(unit, false, may_jump)),
        };
        let exclusion = match one_in(self.rng, 3) {
            true => pick(self.rng, &[Exclusion::CurrentRow, Exclusion::Group, Exclusion::Ties]),
            false => Exclusion::NoOthers,
        };
        let open = [(); 2].map(|()| unit == FrameUnit::Range && one_in(self.rng, 4));
        Frame { unit, start, end, exclusion, open }
    }

    /// A ROWS frame of a few rows, for functions whose result is as large as their frame.
    pub fn narrow_frame(&mut self) -> Frame {
        let [start, end] = [(); 2].map(|()| Argument::integer(self.rng.i64(0..4)));
        let frame = Frame::new(FrameUnit::Rows, Bound::Preceding(start), Bound::Following(end));
        Frame { exclusion: pick(self.rng, &[Exclusion::NoOthers, Exclusion::Ties]), ..frame }
    }

    fn bound(&mut self, unit: FrameUnit, is_start: bool, may_jump: bool) -> Bound {
        let offset = match (self.rng.u8(..6), unit) {
            (0, _) => return Bound::Unbounded,
            (1, _) => return Bound::CurrentRow,
            (_, FrameUnit::Range) => self.range_offset(may_jump),
            _ => Some(self.count(0, false, may_jump)),
        };
        match offset {
            None => pick(self.rng, &[Bound::Unbounded, Bound::CurrentRow]),
            Some(offset) if is_start != one_in(self.rng, 4) => Bound::Preceding(offset),
            Some(offset) => Bound::Following(offset),
        }
    }

    /// Whole numbers from `least` up, in any numeric type.
    pub(super) fn count(&mut self, least: i64, may_be_null: bool, may_jump: bool) -> Argument {
        let rows = self.table.rows as i64;
        let is_per_row = one_in(self.rng, 4);
        if !is_per_row && one_in(self.rng, 12) {
            let huge_type = pick(self.rng, &[Int32, UInt32, Int64, UInt64, Decimal128(38, 0)]);
            let (low, high) = limits(&huge_type);
            let huge = if least < 0 && self.rng.bool() { low } else { high };
            return Argument::Constant(exact_array(&huge_type, [huge].into_iter()));
        }
        let scales = [1, 1, 3, 8, 30, rows / 20 + 1, rows / 3 + 1, rows + 1];
        let most = pick(self.rng, &scales[..if is_per_row && !may_jump { 5 } else { 8 }]);
        let counts = (0..8).map(|_| {
            (!(may_be_null && one_in(self.rng, 12))).then(|| self.rng.i64(least.max(-most)..=most))
        });
        let counts = Int64Array::from_iter(counts);
        let types = [Int64, Int64, Int32, Float64, Decimal128(20, 2), UInt64];
        let data_type = pick(self.rng, &types[..if least < 0 { 5 } else { 6 }]);
        self.one_of(cast(&counts, &data_type).unwrap(), is_per_row)
    }

    /// The first of some values, or else a new column that chooses among them.
    fn one_of(&mut self, values: ArrayRef, is_per_row: bool) -> Argument {
        if !is_per_row {
            return Argument::Constant(values.slice(0, 1));
        }
        let indices = (0..self.table.rows).map(|_| self.rng.usize(..values.len()));
        let column = Column::new(values.clone(), indices).maybe_encoded(self.rng);
        Argument::Column(self.table.add(column))
    }

    /// `None` if the window's keys take no offset.
    fn range_offset(&mut self, may_jump: bool) -> Option<Argument> {
        let [key] = self.window.order_by[..] else { return None };
        let offsets = match self.table.columns[key.column].data_type().clone() {
            Decimal256(..) => return None,
            Date32 | Date64 if self.rng.bool() => self.distances(),
            time if time.is_temporal() => self.spans(matches!(time, Time32(_) | Time64(_))),
            number if number.is_numeric() || number == Null => self.distances(),
            _ => return None,
        };
        let is_per_row = may_jump && one_in(self.rng, 4);
        Some(self.one_of(offsets, is_per_row))
    }

    fn distances(&mut self) -> ArrayRef {
        let types = [
            Int64,
            Int64,
            UInt8,
            UInt64,
            Float64,
            Decimal128(38, 0),
            Decimal128(9, 2),
            Decimal64(18, 5),
        ];
        let data_type: DataType = pick(self.rng, &types);
        let most = pick(self.rng, &[2, 5, 40, 300, self.table.rows as i64, 1 << 38]);
        let amounts: Vec<_> =
            (0..4).map(|_| (!one_in(self.rng, 10)).then(|| self.rng.i64(0..=most))).collect();
        if data_type == Float64 {
            let huge = pick(self.rng, &[1e300, f64::INFINITY]);
            let quarters =
                amounts.iter().map(|amount| amount.map_or(huge, |a| (a % 4000) as f64 / 4.0));
            return Arc::new(Float64Array::from_iter_values(quarters));
        }
        let (_, high) = limits(&data_type);
        exact_array(
            &data_type,
            amounts.iter().map(|amount| amount.map_or(high, i256::from).min(high)),
        )
    }

    fn spans(&mut self, is_time_of_day: bool) -> ArrayRef {
        const HOUR: i64 = 3_600_000_000_000;
        const SPANS: [(i32, i32, i64); 14] = [
            (0, 0, 0),
            (0, 0, 1),
            (0, 0, HOUR / 2),
            (0, 0, 24 * HOUR),
            (0, 1, 0),
            (0, 1, 0),
            (0, 2, -HOUR),
            (1, 0, 0),
            (1, 0, 0),
            (1, 1, HOUR),
            (1, -29, 0),
            (13, 0, 0),
            (0, 0, i64::MAX),
            (i32::MAX, i32::MAX, i64::MAX),
        ];
        if one_in(self.rng, 5) {
            let seconds =
                (0..4).map(|_| pick(self.rng, &[0, 1, 1800, 86_400, 3_000_000, i64::MAX]));
            return exact_array(&Duration(TimeUnit::Second), seconds.map(i256::from));
        }
        let spans = (0..4).map(|_| pick(self.rng, &SPANS));
        let spans = spans.map(|(months, days, nanos)| {
            IntervalMonthDayNano::new(
                months,
                days,
                if is_time_of_day { nanos.abs() } else { nanos },
            )
        });
        Arc::new(IntervalMonthDayNanoArray::from_iter_values(spans))
    }
}
