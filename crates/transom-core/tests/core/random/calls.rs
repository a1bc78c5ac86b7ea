//! Random calls that the window language allows. The core must accept every one.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Float64Type;
use fastrand::Rng;
use transom_core::{Argument, Call, Callee, Function, Kind, SortKey, Window};

use super::values::values;
use super::{Column, Spread, Table, any_type, one_in, pick};
use crate::check::MOST_UNSAMPLED_ROWS;
use crate::digest::Digest;

/// Every built-in function, and a foreign aggregate.
pub fn callees() -> Vec<Callee> {
    let foreign = Callee::Foreign(Arc::new(Digest::default()));
    Function::all().map(Callee::from).chain([foreign]).collect()
}

/// Makes calls over one window, and adds the columns that they read to the table.
pub struct Calls<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) table: &'a mut Table,
    pub(super) window: Window,
    /// The columns that may serve as any argument of their type.
    reusable: Vec<usize>,
}

fn is_number(data_type: &DataType) -> bool {
    data_type.is_numeric() || *data_type == Null
}

fn is_linear(data_type: &DataType) -> bool {
    (is_number(data_type) || data_type.is_temporal())
        && !matches!(data_type, Interval(_) | Decimal256(..))
}

/// The types that a function takes as its values.
fn accepted_by(name: &str) -> fn(&DataType) -> bool {
    match name {
        "sum" => |t| is_number(t) || matches!(t, Boolean | Duration(_) | Interval(_)),
        "avg" => |t| is_number(t) || t.is_temporal() || *t == Boolean,
        "quantile_cont" => |t| is_number(t) || t.is_temporal(),
        "bit_and" | "bit_or" | "bit_xor" | "int_product" => |t| t.is_integer() || *t == Null,
        "string_agg" => |t| t.is_integer() || matches!(t, Null | Utf8 | LargeUtf8 | Utf8View),
        "fill" => is_linear,
        "count"
        | "min"
        | "max"
        | "arg_min"
        | "arg_max"
        | "any_value"
        | "median"
        | "mode"
        | "quantile_disc"
        | "array_agg"
        | "collect_list"
        | "collect_set"
        | "digest"
        | "lag"
        | "lead"
        | "first_value"
        | "last_value"
        | "nth_value"
        | "conditional_change_event" => |_| true,
        _ => is_number,
    }
}

impl<'a> Calls<'a> {
    pub fn new(rng: &'a mut Rng, table: &'a mut Table, window: &Window) -> Self {
        Self { rng, reusable: (0..table.columns.len()).collect(), table, window: window.clone() }
    }

    /// Whether the naive evaluator will see only a sample of the rows.
    fn is_large(&self) -> bool {
        self.table.rows > MOST_UNSAMPLED_ROWS
    }

    /// `None` if the function has no meaning over this window.
    pub fn call(&mut self, callee: &Callee) -> Option<Call> {
        let (name, keys) = (callee.name(), &self.window.order_by);
        // A sample cannot tell whether some other row overflows.
        if name == "int_product" && self.is_large() {
            return None;
        }
        if name == "fill"
            && !matches!(keys[..], [key] if is_linear(self.table.columns[key.column].data_type()))
        {
            return None;
        }
        let (kind, parameters) = match callee {
            Callee::BuiltIn(function) => (function.kind, function.parameters),
            Callee::Foreign(_) => (Kind::Aggregate, &["value", "key?"][..]),
        };
        let mut call = Call::new(callee.clone(), Vec::new(), self.window.clone());
        for parameter in parameters {
            if parameter.ends_with('?') && one_in(self.rng, 3) {
                break;
            }
            let argument = self.argument(&call, parameter.trim_end_matches('?'));
            call.arguments.push(argument);
        }
        if kind != Kind::Series {
            self.add_clauses(&mut call, kind);
        }
        Some(call)
    }

    fn add_clauses(&mut self, call: &mut Call, kind: Kind) {
        let name = call.function.name();
        let decays = matches!(name, "ema" | "ems" | "emstd" | "emmin" | "emmax");
        let has_value = !call.arguments.is_empty();
        if kind == Kind::Aggregate {
            call.distinct = has_value && !decays && one_in(self.rng, 5);
            call.filter =
                one_in(self.rng, 4).then(|| self.column(&|t| matches!(t, Boolean | Null), true));
        }
        call.ignore_nulls = has_value
            && kind != Kind::Ranking
            && one_in(self.rng, if kind == Kind::Aggregate { 8 } else { 2 });
        call.from_last = name == "nth_value" && self.rng.bool();

        let is_timed = decays && self.table.type_of(&call.arguments[1]).is_temporal();
        let may_order = !is_timed && !matches!(name, "dense_rank" | "collect_set");
        while may_order && call.order_by.len() < 2 && one_in(self.rng, 4) {
            let column = match call.arguments.get(self.rng.usize(..2)) {
                Some(&Argument::Column(argument)) => argument,
                _ if call.distinct => break,
                _ => self.column(&|_| true, true),
            };
            call.order_by.push(SortKey {
                column,
                descending: self.rng.bool(),
                nulls_first: self.rng.bool(),
            });
        }

        // These pay for each row that enters or leaves a frame.
        let is_sorted = call.distinct
            || !call.order_by.is_empty()
            || matches!(name, "median" | "quantile_cont" | "quantile_disc" | "mad" | "mode");
        call.frame = match name {
            "array_agg" | "collect_list" | "collect_set" | "string_agg" | "digest"
                if self.is_large() =>
            {
                self.narrow_frame()
            }
            _ => self.frame(!(is_sorted && self.is_large())),
        };
    }

    fn argument(&mut self, call: &Call, parameter: &str) -> Argument {
        let name = call.function.name();
        // A sample cannot tell whether some other row overflows.
        let may_overflow = matches!(name, "sum" | "fill") && self.is_large();
        // Half-way between dates is a timestamp, which the furthest dates do not fit.
        let interpolates = matches!(name, "avg" | "median" | "quantile_cont");
        match parameter {
            "value" if may_overflow && name == "fill" => self.values(&|t| *t == Float64, true),
            "value" if interpolates && one_in(self.rng, 10) => {
                self.values(&|t| matches!(t, Date32 | Date64), false)
            }
            "value" if interpolates => {
                self.values(&|t| accepted_by(name)(t) && !matches!(t, Date32 | Date64), true)
            }
            "value" | "y" | "x" | "weight" => self.values(&accepted_by(name), !may_overflow),
            "key" => self.values(&|_| true, true),
            "condition" => self.values(&|t| matches!(t, Boolean | Null), true),
            "separator" => self.values(&|t| matches!(t, Utf8 | Utf8View | Null), true),
            "default" => {
                let value_type = self.table.type_of(&call.arguments[0]).clone();
                self.values(&|t| *t == value_type || *t == Null, true)
            }
            "offset" if one_in(self.rng, 4) => Argument::integer(1),
            "offset" => self.count(i64::MIN, true, true),
            "n" | "buckets" => self.count(1, true, true),
            "time" if self.table.type_of(&call.arguments[1]).is_temporal() => {
                self.values(&|t| matches!(t, Date32 | Timestamp(..)), false)
            }
            "time" => Argument::Column(self.column(&|t| matches!(t, Int16 | Int32 | Int64), false)),
            "fraction" => Argument::Constant(self.fractions()),
            "decay" => Argument::Constant(self.decay()),
            _ => panic!("no values are known for the {parameter} of {name}"),
        }
    }

    fn values(&mut self, accepts: &dyn Fn(&DataType) -> bool, at_limits: bool) -> Argument {
        let column = self.column(accepts, at_limits);
        if !one_in(self.rng, 12) {
            return Argument::Column(column);
        }
        let (data_type, spread) =
            (self.table.columns[column].data_type(), self.table.columns[column].spread);
        Argument::Constant(match one_in(self.rng, 6) {
            true => new_null_array(data_type, 1),
            false => values(self.rng, data_type, 3, spread).slice(1, 1),
        })
    }

    fn column(&mut self, accepts: &dyn Fn(&DataType) -> bool, at_limits: bool) -> usize {
        let is_large = self.is_large();
        let (rng, table) = (&mut *self.rng, &mut *self.table);
        let suits = |column: &Column| {
            accepts(column.data_type())
                && *column.data_type() != Null
                && (at_limits || column.spread != Spread::Limits)
        };
        let known: Vec<_> =
            self.reusable.iter().copied().filter(|&index| suits(&table.columns[index])).collect();
        if !known.is_empty() && !one_in(rng, if is_large { 5 } else { 2 }) {
            return pick(rng, &known);
        }
        let data_type = loop {
            let data_type = any_type(rng);
            if accepts(&data_type) && (data_type != Null || one_in(rng, 4)) {
                break data_type;
            }
        };
        let spread =
            pick(rng, &[Spread::Close, Spread::Wide, Spread::Limits][..2 + usize::from(at_limits)]);
        let choices = pick(rng, &[2, 5, 20, table.rows.clamp(1, 5000)]);
        let column = Column::random(rng, &data_type, table.rows, choices, spread);
        self.reusable.push(table.add(column.maybe_with_nulls(rng).maybe_encoded(rng)));
        table.columns.len() - 1
    }

    fn fractions(&mut self) -> ArrayRef {
        let mut fraction = || pick(self.rng, &[0.0, 0.1, 0.25, 0.5, 0.5, 0.7, 0.99, 1.0]);
        let fractions = [fraction(), fraction(), fraction()].map(Some);
        match self.rng.u8(..12) {
            0 => new_null_array(&Float64, 1),
            1 => Arc::new(Decimal128Array::from(vec![35]).with_precision_and_scale(3, 2).unwrap()),
            2 | 3 => {
                Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>([Some(fractions)]))
            }
            _ => Arc::new(Float64Array::from(vec![fractions[0]])),
        }
    }

    fn decay(&mut self) -> ArrayRef {
        let clock =
            self.window.order_by.first().map(|key| self.table.columns[key.column].data_type());
        if clock.is_some_and(|t| t.is_temporal() && !matches!(t, Interval(_)))
            && !one_in(self.rng, 4)
        {
            return Arc::new(DurationSecondArray::from(vec![pick(
                self.rng,
                &[0, 60, 7200, 3_000_000],
            )]));
        }
        Arc::new(Float64Array::from(vec![pick(self.rng, &[0.0, 0.5, 3.0, 100.0, 1e4])]))
    }
}
