//! The meaning of a window call, one row at a time and with no thought for speed.
//!
//! It follows the SQL standard, then PostgreSQL, then DuckDB, and shares no code with the core.

mod aggregates;
mod frame;
mod positions;
mod statistics;

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;

use arrow::datatypes::{DataType, i256};
use transom_core::{Argument, Call, Callee, Kind, SortKey, Window};

use crate::random::Table;
use crate::value::{Value, limits, scale};

/// What a result has to be.
#[derive(Clone, Debug)]
pub enum Answer {
    Identical(Value),
    /// Any of the values that SQL holds equal to this one.
    Equal(Value),
    /// This value, give or take a distance for rounding.
    Near(Value, f64),
    List(Vec<Answer>),
    /// Rounding alone decides, as in a division by terms that cancel.
    IllConditioned,
    /// The whole call must fail.
    Overflow,
}

const NULL: Answer = Answer::Identical(Value::Null);

impl Answer {
    fn integer(value: impl TryInto<i128>) -> Self {
        Self::Identical(Value::integer(value))
    }

    /// A double that was computed from terms of about this magnitude.
    fn float(value: f64, magnitude: f64) -> Self {
        Self::Near(Value::Float(value), 1e-10 * magnitude.abs() + 1e-300)
    }

    fn unless_overflow(self, value: i256, data_type: &DataType) -> Self {
        let (low, high) = limits(data_type);
        if (low..=high).contains(&value) { self } else { Self::Overflow }
    }

    pub fn allows(&self, result: &Value) -> bool {
        match (self, result) {
            (Self::Identical(value), _) => value.is_identical(result),
            (Self::Equal(value), _) => value == result,
            (Self::Near(..), Value::Null) => false,
            (Self::Near(value @ Value::Float(a), distance), Value::Float(b)) => {
                value == result || (a.is_finite() && b.is_finite() && (a - b).abs() <= *distance)
            }
            (Self::Near(value, distance), _) => {
                Value::Exact(value.exact() - result.exact()).float(0).abs() <= *distance
            }
            (Self::List(answers), Value::List(items)) => {
                answers.len() == items.len() && answers.iter().zip(items).all(|(a, b)| a.allows(b))
            }
            (Self::IllConditioned, _) => true,
            (Self::List(_) | Self::Overflow, _) => false,
        }
    }
}

/// The order of two values under a sort key.
fn compare_values(key: &SortKey, a: &Value, b: &Value) -> Ordering {
    let is_reversed = if a.is_null() || b.is_null() { key.nulls_first } else { key.descending };
    if is_reversed { b.cmp(a) } else { a.cmp(b) }
}

pub fn compare_rows(table: &Table, keys: &[SortKey], a: usize, b: usize) -> Ordering {
    for key in keys {
        let column = &table.columns[key.column];
        match compare_values(key, column.value(a), column.value(b)) {
            Ordering::Equal => {}
            order => return order,
        }
    }
    Ordering::Equal
}

/// The rows of one partition, in window order.
pub struct Partition {
    pub rows: Vec<usize>,
    /// The number of each position's set of peers, from 0.
    peer_groups: Vec<usize>,
}

pub fn partitions(table: &Table, window: &Window) -> Vec<Partition> {
    let grouping: Vec<_> = window.partition_by.iter().copied().map(SortKey::ascending).collect();
    let keys = [&grouping[..], &window.order_by].concat();
    let mut rows: Vec<_> = (0..table.rows).collect();
    rows.sort_by(|&a, &b| compare_rows(table, &keys, a, b));
    let partition = |rows: &[usize]| {
        let peers = rows.chunk_by(|&a, &b| compare_rows(table, &window.order_by, a, b).is_eq());
        let numbers = peers.enumerate().flat_map(|(number, peers)| vec![number; peers.len()]);
        Partition { rows: rows.to_vec(), peer_groups: numbers.collect() }
    };
    rows.chunk_by(|&a, &b| compare_rows(table, &grouping, a, b).is_eq()).map(partition).collect()
}

/// A call as one row sees it. Other rows are named by their position in its partition.
pub struct Current<'a> {
    pub table: &'a Table,
    pub call: &'a Call,
    pub partition: &'a Partition,
    pub position: usize,
    /// Counts the values that are read, so that a caller can bound its time.
    pub work: &'a Cell<usize>,
}

impl<'a> Current<'a> {
    pub fn answer(&self) -> Answer {
        match self.call.function {
            Callee::BuiltIn(function) if function.kind != Kind::Aggregate => {
                positions::answer(self)
            }
            _ => aggregates::answer(self),
        }
    }

    fn name(&self) -> &str {
        self.call.function.name()
    }

    fn size(&self) -> usize {
        self.partition.rows.len()
    }

    fn column(&self, column: usize, position: usize) -> &'a Value {
        self.work.set(self.work.get() + 1);
        self.table.columns[column].value(self.partition.rows[position])
    }

    fn read(&self, argument: &Argument, position: usize) -> Cow<'a, Value> {
        match argument {
            Argument::Column(column) => Cow::Borrowed(self.column(*column, position)),
            Argument::Constant(value) => Cow::Owned(Value::read(value, 0)),
        }
    }

    fn argument(&self, index: usize, position: usize) -> Cow<'a, Value> {
        self.read(&self.call.arguments[index], position)
    }

    fn argument_type(&self, index: usize) -> &DataType {
        self.table.type_of(&self.call.arguments[index])
    }

    fn float(&self, index: usize, position: usize) -> f64 {
        self.argument(index, position).float(scale(self.argument_type(index)))
    }

    /// The order of two rows under the call's own ORDER BY.
    fn own_order(&self, a: usize, b: usize) -> Ordering {
        let rows = &self.partition.rows;
        self.work.set(self.work.get() + 1);
        compare_rows(self.table, &self.call.order_by, rows[a], rows[b])
    }
}
