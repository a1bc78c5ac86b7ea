//! The description of a window call. Columns are named by their position in the input.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType, Schema};

use crate::{Error, ForeignAggregate, Function, Result};

/// `function(DISTINCT arguments ORDER BY ..) FILTER (WHERE ..) OVER (window frame)`.
#[derive(Clone, Debug)]
pub struct Call {
    pub function: Callee,
    /// `count(*)` has none.
    pub arguments: Vec<Argument>,
    pub distinct: bool,
    /// The call's own order, in which it sees the rows of each frame.
    pub order_by: Vec<SortKey>,
    /// A boolean column. An aggregate sees only the rows where it is true.
    pub filter: Option<usize>,
    pub ignore_nulls: bool,
    /// `nth_value` counts from the end of the frame.
    pub from_last: bool,
    pub window: Window,
    pub frame: Frame,
}

impl Call {
    /// A call with SQL's default frame and no other clause.
    pub fn new(function: impl Into<Callee>, arguments: Vec<Argument>, window: Window) -> Self {
        Self {
            function: function.into(),
            arguments,
            distinct: false,
            order_by: Vec::new(),
            filter: None,
            ignore_nulls: false,
            from_last: false,
            window,
            frame: Frame::default(),
        }
    }

    /// Every mention of a column.
    pub(crate) fn columns(&mut self) -> impl Iterator<Item = &mut usize> {
        let offsets = [&mut self.frame.start, &mut self.frame.end].map(|bound| match bound {
            Bound::Preceding(offset) | Bound::Following(offset) => Some(offset),
            Bound::Unbounded | Bound::CurrentRow => None,
        });
        let operands = self.arguments.iter_mut().chain(offsets.into_iter().flatten());
        let operands = operands.filter_map(|operand| match operand {
            Argument::Column(column) => Some(column),
            Argument::Constant(_) => None,
        });
        let keys = self.order_by.iter_mut().chain(&mut self.window.order_by);
        let keys = keys.map(|key| &mut key.column).chain(&mut self.window.partition_by);
        operands.chain(keys).chain(&mut self.filter)
    }
}

#[derive(Clone, Debug)]
pub enum Callee {
    BuiltIn(&'static Function),
    Foreign(Arc<dyn ForeignAggregate>),
}

impl Callee {
    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn(function) => function.name,
            Self::Foreign(aggregate) => aggregate.name(),
        }
    }
}

impl From<&'static Function> for Callee {
    fn from(function: &'static Function) -> Self {
        Self::BuiltIn(function)
    }
}

/// A value for each row.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Column(usize),
    /// An array of one value.
    Constant(ArrayRef),
}

impl Argument {
    pub fn integer(value: i64) -> Self {
        Self::Constant(Arc::new(Int64Array::from(vec![value])))
    }

    pub(crate) fn data_type<'a>(&'a self, schema: &'a Schema) -> Result<&'a DataType> {
        match self {
            Self::Column(index) => match schema.fields().get(*index) {
                Some(field) => Ok(field.data_type()),
                None => Err(Error::Invalid(format!("the input has no column {index}"))),
            },
            Self::Constant(value) if value.len() == 1 => Ok(value.data_type()),
            Self::Constant(_) => Err(Error::Invalid("a constant must hold one value".into())),
        }
    }
}

/// `PARTITION BY .. ORDER BY ..`. Rows that tie keep their input order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Window {
    pub partition_by: Vec<usize>,
    pub order_by: Vec<SortKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    /// Ascending, nulls last.
    pub fn ascending(column: usize) -> Self {
        Self { column, descending: false, nulls_first: false }
    }

    /// Descending, nulls first.
    pub fn descending(column: usize) -> Self {
        Self { column, descending: true, nulls_first: true }
    }
}

/// The rows of its partition that a row sees. A frame that starts after its end is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub unit: FrameUnit,
    pub start: Bound,
    pub end: Bound,
    pub exclusion: Exclusion,
    /// Whether a RANGE offset at the start, and at the end, leaves out the rows exactly that far away.
    pub open: [bool; 2],
}

impl Frame {
    pub fn new(unit: FrameUnit, start: Bound, end: Bound) -> Self {
        Self { unit, start, end, exclusion: Exclusion::NoOthers, open: [false; 2] }
    }

    /// Every row of the partition.
    pub fn whole() -> Self {
        Self::new(FrameUnit::Rows, Bound::Unbounded, Bound::Unbounded)
    }
}

impl Default for Frame {
    /// `RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW`.
    fn default() -> Self {
        Self::new(FrameUnit::Range, Bound::Unbounded, Bound::CurrentRow)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameUnit {
    Rows,
    Range,
    Groups,
}

/// One end of a frame. An offset is read on the current row, and may be neither null nor negative.
///
/// ROWS and GROUPS take whole numbers. RANGE takes any number on a numeric key (a decimal is
/// exact), an interval or a duration on a date, time, timestamp, duration or interval key, and a
/// number of days on a date key.
#[derive(Clone, Debug, PartialEq)]
pub enum Bound {
    /// UNBOUNDED PRECEDING as a start, UNBOUNDED FOLLOWING as an end.
    Unbounded,
    Preceding(Argument),
    CurrentRow,
    Following(Argument),
}

impl Bound {
    pub fn offset(&self) -> Option<&Argument> {
        match self {
            Self::Preceding(offset) | Self::Following(offset) => Some(offset),
            Self::Unbounded | Self::CurrentRow => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Exclusion {
    #[default]
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}
