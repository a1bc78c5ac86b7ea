//! The built-in functions. Each is defined in one place: its names, types, description and
//! evaluation stand together in the file of its family.

mod counts;
mod decay;
mod exact;
mod extremes;
mod fill;
mod foreign;
mod lists;
mod moments;
mod picker;
mod product;
mod quantiles;
mod ranking;
mod reach;
mod sums;
mod values;

use std::fmt;
use std::sync::LazyLock;

use arrow::datatypes::{DataType, Schema, TimeUnit};
use foldhash::HashMap;

pub(crate) use reach::{Reach, reach, summary};

use crate::column::{Column, plain_type};
use crate::error::{refuse, type_name};
use crate::excerpt::Summary;
use crate::job::Job;
use crate::{Call, Callee, Result};

static FAMILIES: [&[Function]; 11] = [
    ranking::FUNCTIONS,
    values::FUNCTIONS,
    counts::FUNCTIONS,
    sums::FUNCTIONS,
    product::FUNCTIONS,
    extremes::FUNCTIONS,
    moments::FUNCTIONS,
    quantiles::FUNCTIONS,
    lists::FUNCTIONS,
    decay::FUNCTIONS,
    fill::FUNCTIONS,
];

/// A built-in window function.
pub struct Function {
    pub name: &'static str,
    /// What other engines call it.
    pub aliases: &'static [&'static str],
    /// The parameters' names. Optional ones end in `?`.
    pub parameters: &'static [&'static str],
    /// What it returns, in English.
    pub description: &'static str,
    pub kind: Kind,
    pub(crate) method: Method,
    summary: Summary,
    result: Signature,
    /// Rules of its own, beyond those of its kind and signature.
    pub(crate) check: fn(&Call, &Schema) -> Result<()>,
    evaluate: fn(&Job) -> Result<Column>,
}

/// From the types of the arguments to that of the result, or to what the function takes instead.
type Signature = fn(&[DataType]) -> Typed;
type Typed = Result<DataType, &'static str>;

/// Decides which clauses a function takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `row_number`, `rank`, `ntile`..: ignores the frame, unless it has an ORDER BY of its own.
    Ranking,
    /// `lag`, `lead`: like `Ranking`, and takes IGNORE NULLS.
    Offset,
    /// `first_value`, `last_value`, `nth_value`: takes IGNORE NULLS and an ORDER BY of its own.
    Value,
    /// Takes DISTINCT, FILTER and an ORDER BY of its own, and has a meaning under GROUP BY too.
    Aggregate,
    /// `fill`, `ratio_to_report`, `conditional_*_event`: reads its partition, and takes no clause.
    Series,
}

/// The family of algorithms that evaluates a function.
#[derive(Clone, Copy)]
pub(crate) enum Method {
    Position,
    Fold,
    Sorted,
    List,
}

impl Function {
    /// Finds a function by its name or an alias, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
            let names = |f: &'static Function| {
                f.aliases.iter().chain([&f.name]).map(move |name| (*name, f))
            };
            Function::all().flat_map(names).collect()
        });
        BY_NAME.get(name.to_ascii_lowercase().as_str()).copied()
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        FAMILIES.iter().copied().flatten()
    }

    /// The type of the result, or why these arguments do not suit. Arguments need no casting, except
    /// that the default of `lag` and `lead` must have the value's type.
    pub fn result_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let required = self.parameters.iter().filter(|name| !name.ends_with('?')).count();
        if !(required..=self.parameters.len()).contains(&arguments.len()) {
            refuse!("{self} cannot take {} argument(s)", arguments.len());
        }
        let arguments: Vec<_> =
            arguments.iter().map(|argument| plain_type(argument).clone()).collect();
        (self.result)(&arguments).or_else(|wanted| {
            let given: Vec<_> = arguments.iter().map(type_name).collect();
            refuse!("{self} takes {wanted}, not {}", given.join(" and "))
        })
    }

    const fn new(
        kind: Kind,
        name: &'static str,
        parameters: &'static [&'static str],
        description: &'static str,
        result: Signature,
        evaluate: fn(&Job) -> Result<Column>,
    ) -> Self {
        let (method, summary) = match kind {
            Kind::Aggregate | Kind::Series => (Method::Fold, Summary::State),
            Kind::Ranking => (Method::Position, Summary::Size),
            Kind::Offset | Kind::Value => (Method::Position, Summary::Rows(values::witnesses)),
        };
        let check = |_: &Call, _: &Schema| Ok(());
        Self {
            name,
            aliases: &[],
            parameters,
            description,
            kind,
            method,
            summary,
            result,
            check,
            evaluate,
        }
    }

    const fn or(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn by(self, method: Method) -> Self {
        Self { method, summary: Summary::Whole, ..self }
    }

    const fn summarised(self, summary: Summary) -> Self {
        Self { summary, ..self }
    }

    const fn checked(self, check: fn(&Call, &Schema) -> Result<()>) -> Self {
        Self { check, ..self }
    }
}

/// Shows how it is called: `lag(value [, offset] [, default])`.
impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}(", self.name)?;
        for (index, parameter) in self.parameters.iter().enumerate() {
            match (parameter.strip_suffix('?'), index) {
                (Some(optional), 0) => write!(f, "[{optional}]")?,
                (Some(optional), _) => write!(f, " [, {optional}]")?,
                (None, 0) => write!(f, "{parameter}")?,
                (None, _) => write!(f, ", {parameter}")?,
            }
        }
        write!(f, ")")
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

pub(crate) fn evaluate(job: &Job) -> Result<Column> {
    match &job.call.function {
        Callee::BuiltIn(function) => (function.evaluate)(job),
        Callee::Foreign(aggregate) => foreign::evaluate(job, aggregate.as_ref()),
    }
}

/// A bare NULL passes for any type.
fn is_number(data_type: &DataType) -> bool {
    data_type.is_numeric() || data_type.is_null()
}

fn is_boolean(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Boolean | DataType::Null)
}

fn numbers_to_double(arguments: &[DataType]) -> Typed {
    if arguments.iter().all(is_number) { Ok(DataType::Float64) } else { Err("numbers") }
}

fn same_if_ordered(arguments: &[DataType]) -> Typed {
    let is_ordered = arguments.last().is_some_and(crate::check::is_ordered);
    if is_ordered { Ok(arguments[0].clone()) } else { Err("values that have an order") }
}

/// The type of a point between two values of a time type: half-way between two dates is a time.
fn between_times(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Date32 | DataType::Date64 => {
            Some(DataType::Timestamp(TimeUnit::Microsecond, None))
        }
        DataType::Interval(_) => None,
        time => time.is_temporal().then(|| time.clone()),
    }
}

/// Times in the job's result type, which is [`between_times`] of their own.
fn as_points(job: &Job, times: &Column) -> Result<Column> {
    // Arrow's direct cast of a `Date64` does not check for overflow.
    let step = match times.data_type() {
        DataType::Date64 => &DataType::Timestamp(TimeUnit::Millisecond, None),
        other => other,
    };
    times.cast(step, job.context)?.cast(job.result_type, job.context)
}
