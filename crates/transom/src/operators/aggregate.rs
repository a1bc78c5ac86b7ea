//! The Aggregate operator.

use std::fmt::{self, Display};
use std::str::FromStr;

use arrow::datatypes::{DataType, Field, Schema};

use super::{Common, NewColumn, Operator, column, listed, quote, require};
use crate::spelling::no_such;
use crate::{Error, Result};

/// The parameters of [`Table::aggregate`](crate::Table::aggregate). Each function is applied to
/// each column, and adds `<column>_<function>`.
#[derive(Clone, Debug, Default)]
pub struct Aggregate {
    pub common: Common,
    pub columns: Vec<String>,
    pub functions: Vec<AggregateFunction>,
    pub frame: FrameType,
    /// The first row of a `Rows` or `Range` frame. Unbounded by default.
    pub start: Option<FrameBound>,
    /// The last row of a `Rows` or `Range` frame. The current row by default.
    pub end: Option<FrameBound>,
}

/// `FirstValue` and `LastValue` keep nulls, and the others skip them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateFunction {
    Count,
    Max,
    Min,
    Sum,
    Mean,
    FirstValue,
    LastValue,
}

impl AggregateFunction {
    const ALL: [Self; 7] = [
        Self::Count,
        Self::Max,
        Self::Min,
        Self::Sum,
        Self::Mean,
        Self::FirstValue,
        Self::LastValue,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Max => "max",
            Self::Min => "min",
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::FirstValue => "first_value",
            Self::LastValue => "last_value",
        }
    }
}

impl FromStr for AggregateFunction {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase().replace('-', "_");
        let name = if matches!(&*name, "avg" | "average") { "mean" } else { &name };
        let found = Self::ALL.into_iter().find(|function| function.name() == name);
        found.ok_or_else(|| Error::query(no_such("function", text, Self::ALL.map(Self::name))))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FrameType {
    /// Every row of the partition.
    #[default]
    Partition,
    /// Bounds count rows.
    Rows,
    /// Bounds are distances from the order column's value.
    Range,
}

impl FromStr for FrameType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "partition" => Ok(Self::Partition),
            "rows" => Ok(Self::Rows),
            "range" => Ok(Self::Range),
            _ => Err(Error::query(no_such("frame type", text, ["partition", "rows", "range"]))),
        }
    }
}

/// One end of a frame, which includes it. An offset is a number, or a duration such as `30 days`.
///
/// It parses from `unbounded`, `current row`, `9 preceding` or `30 days following`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FrameBound {
    Unbounded,
    Preceding(String),
    CurrentRow,
    Following(String),
}

impl FromStr for FrameBound {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let offset = |direction| {
            let offset = lower.strip_suffix(direction)?.trim_end();
            offset.starts_with(|c: char| c.is_ascii_digit()).then(|| offset.to_owned())
        };
        let bound = match lower.as_str() {
            "unbounded" | "unbounded preceding" | "unbounded following" => Some(Self::Unbounded),
            "current" | "current row" => Some(Self::CurrentRow),
            _ => offset("preceding")
                .map(Self::Preceding)
                .or(offset("following").map(Self::Following)),
        };
        bound.ok_or_else(|| {
            Error::query(format!(
                "{text:?} is not a frame bound; write \"unbounded\", \"current row\", or an offset \
                 such as \"9 preceding\" or \"30 days following\""
            ))
        })
    }
}

impl Display for FrameBound {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unbounded => f.write_str("Unbounded"),
            Self::Preceding(offset) => write!(f, "{offset} preceding"),
            Self::CurrentRow => f.write_str("Current row"),
            Self::Following(offset) => write!(f, "{offset} following"),
        }
    }
}

impl Aggregate {
    fn bounds(&self) -> [&FrameBound; 2] {
        let end = match self.frame {
            FrameType::Partition => &FrameBound::Unbounded,
            FrameType::Rows | FrameType::Range => &FrameBound::CurrentRow,
        };
        [self.start.as_ref().unwrap_or(&FrameBound::Unbounded), self.end.as_ref().unwrap_or(end)]
    }

    fn frame_sql(&self, key: Option<&Field>) -> Result<String> {
        let range_key = key.filter(|_| self.frame == FrameType::Range);
        let bound = |bound: &FrameBound, unbounded: &str| -> Result<String> {
            Ok(match bound {
                FrameBound::Unbounded => format!("UNBOUNDED {unbounded}"),
                FrameBound::Preceding(n) => format!("{} PRECEDING", offset_sql(n, range_key)?),
                FrameBound::CurrentRow => "CURRENT ROW".to_owned(),
                FrameBound::Following(n) => format!("{} FOLLOWING", offset_sql(n, range_key)?),
            })
        };
        let unit = if range_key.is_some() { "RANGE" } else { "ROWS" };
        let [start, end] = self.bounds();
        Ok(format!(
            "{unit} BETWEEN {} AND {}",
            bound(start, "PRECEDING")?,
            bound(end, "FOLLOWING")?
        ))
    }
}

/// An offset in rows, or else along `range_key`. A plain number on a date means days.
fn offset_sql(offset: &str, range_key: Option<&Field>) -> Result<String> {
    let is_number = offset.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_number = is_number && offset.parse::<f64>().is_ok();
    let expected = match range_key.map(Field::data_type) {
        None if is_number && !offset.contains('.') => return Ok(offset.to_owned()),
        None => "a whole number of rows; for a duration, use a range frame",
        Some(key)
            if is_number
                && (key.is_numeric() || matches!(key, DataType::Date32 | DataType::Date64)) =>
        {
            return Ok(offset.to_owned());
        }
        Some(key) if key.is_numeric() => "a number, as the order column is",
        Some(key) if key.is_temporal() && is_number => "a duration, such as 30 days",
        Some(key) if key.is_temporal() => {
            return Ok(format!("INTERVAL '{}'", offset.replace('\'', "''")));
        }
        Some(_) => "measured along an order column of numbers or dates",
    };
    Err(Error::query(format!("the frame's offset {offset:?} must be {expected}")))
}

impl Operator for Aggregate {
    const NAME: &str = "Aggregate";

    fn common(&self) -> &Common {
        &self.common
    }

    fn check(&self) -> Result<()> {
        require(!self.columns.is_empty(), "name at least one column to aggregate")?;
        require(!self.functions.is_empty(), "no function is selected; name at least one")?;
        use FrameBound::{CurrentRow, Following, Preceding};
        require(
            !matches!(
                self.bounds(),
                [Following(_), CurrentRow | Preceding(_)] | [CurrentRow, Preceding(_)]
            ),
            "the frame ends before it starts; its end is the current row unless one is given",
        )?;
        match self.frame {
            FrameType::Partition => require(
                self.start.is_none() && self.end.is_none(),
                "a frame's start and end need the frame type rows or range",
            ),
            FrameType::Rows | FrameType::Range => require(
                self.common.order_by.is_some(),
                "a rows or range frame needs a column to order by",
            ),
        }
    }

    fn measured(&self) -> &[String] {
        &self.columns
    }

    fn results(&self, input: &Schema, window: &str) -> Result<Vec<NewColumn>> {
        let key = self.common.order_by.as_ref().map(|name| column(input, name)).transpose()?;
        let frame = self.frame_sql(key)?;
        let mut results = Vec::new();
        for name in &self.columns {
            let field = column(input, name)?;
            let name = field.name();
            let adds = |f: &_| matches!(f, AggregateFunction::Sum | AggregateFunction::Mean);
            if field.data_type().is_string() && self.functions.iter().any(adds) {
                return Err(Error::query(format!(
                    "column {name:?} is text, which has no sum or mean; to set aside the rows in \
                     which it is not a number, use --type \"{name}=double\""
                )));
            }
            results.extend(self.functions.iter().map(|&function| {
                let call =
                    if function == AggregateFunction::Mean { "avg" } else { function.name() };
                NewColumn {
                    name: format!("{name}_{}", function.name()),
                    sql: format!("{call}({}) OVER ({window} {frame})", quote(name)),
                }
            }));
        }
        Ok(results)
    }

    fn parameters(&self) -> Vec<(&'static str, String)> {
        let frame = match self.frame {
            FrameType::Partition => "Whole partition",
            FrameType::Rows => "Rows",
            FrameType::Range => "Range",
        };
        let [start, end] = self.bounds();
        vec![
            ("Columns", listed(&self.columns)),
            ("Functions", listed(self.functions.iter().map(|function| function.name()))),
            ("Frame Type", frame.to_owned()),
            ("Frame Start", start.to_string()),
            ("Frame End", end.to_string()),
        ]
    }
}
