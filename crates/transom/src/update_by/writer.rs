//! Each operation as SQL.

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};

use super::formula::{self, NAN, quotient};
use super::operations::Action;
use super::{Aggregate, BadData, Control, Decay, DeltaControl, Exponential, Operation, Span};
use crate::spelling::column;
use crate::sql_text::{clause, interval, quote, quote_all, text};
use crate::{Error, Result};

const SO_FAR: &str = "ROWS UNBOUNDED PRECEDING";

pub(super) struct Writer<'a> {
    schema: &'a Schema,
    keys: Vec<String>,
    clock: Option<&'a Field>,
    /// Columns that must be computed before the windows that are partitioned by them.
    helpers: Vec<String>,
}

impl<'a> Writer<'a> {
    pub fn new(schema: &'a Schema, by: &[String], operations: &[Operation]) -> Result<Self> {
        let keys =
            by.iter().map(|key| Ok(column(schema, key)?.name().clone())).collect::<Result<_>>()?;
        let clocks =
            operations.iter().filter_map(Operation::clock).map(|name| column(schema, name));
        let mut clocks = clocks.collect::<Result<Vec<_>>>()?;
        clocks.dedup();
        match clocks[..] {
            [first, second, ..] => Err(Error::query(format!(
                "one update_by cannot have different timestamp columns: {:?} and {:?}",
                first.name(),
                second.name()
            ))),
            [clock] if !(clock.data_type().is_integer() || is_timestamp(clock)) => {
                Err(Error::query(format!(
                    "column {:?} must be a timestamp or an integer to be ts_col, not {}",
                    clock.name(),
                    clock.data_type()
                )))
            }
            _ => Ok(Self { schema, keys, clock: clocks.pop(), helpers: Vec::new() }),
        }
    }

    /// What the new columns are selected from.
    pub fn source(&self) -> String {
        match &self.helpers[..] {
            [] => "input".to_owned(),
            helpers => format!("(SELECT *, {} FROM input) AS input", helpers.join(", ")),
        }
    }

    /// The name and the SQL of each column that the operation writes.
    pub fn columns(&mut self, operation: &Operation) -> Result<Vec<(String, String)>> {
        let columns = match &operation.action {
            Action::CountWhere { output, filters, span } => {
                let condition = formula::all_of(filters)?;
                vec![(
                    output.trim().to_owned(),
                    format!("count_if({condition}) {}", self.over(span.as_ref())?),
                )]
            }
            Action::Formula { formula, parameter: None, span } => {
                let Some((name, formula)) =
                    formula.split_once('=').filter(|(_, rest)| !rest.starts_with('='))
                else {
                    return Err(Error::query(format!(
                        "the formula {formula:?} must be written as Out = .."
                    )));
                };
                let sql = formula::over(formula, None, &self.keys, &self.over(Some(span))?)?;
                vec![(name.trim().to_owned(), sql)]
            }
            action => {
                let pairs = self.pairs(operation)?.into_iter();
                pairs
                    .map(|(name, input)| Ok((name, self.value(action, input)?)))
                    .collect::<Result<_>>()?
            }
        };
        let Some(clock) = self.clock.filter(|_| operation.clock().is_some()) else {
            return Ok(columns);
        };
        let (time, is_rolling) =
            (quote(clock.name()), !matches!(operation.action, Action::Exponential(..)));
        let falls = format!("{time} < lag({time}) IGNORE NULLS OVER ({})", self.partition_by(None));
        let message = text(&format!("timestamp values in {time} must not decrease within a group"));
        let timed = |(name, sql)| {
            let sql = if is_rolling {
                format!("CASE WHEN {time} IS NOT NULL THEN {sql} END")
            } else {
                sql
            };
            (name, format!("fail_if({sql}, {falls}, {message})"))
        };
        Ok(columns.into_iter().map(timed).collect())
    }

    /// Each output's name, and its input.
    fn pairs(&self, Operation { action, pairs }: &Operation) -> Result<Vec<(String, &'a Field)>> {
        if pairs.is_empty() {
            let fields = self.schema.fields().iter().map(|field| &**field);
            let is_free =
                |field: &Field| !self.keys.contains(field.name()) && Some(field) != self.clock;
            let inputs = fields.filter(|field| is_free(field) && suits(action, field.data_type()));
            return Ok(inputs.map(|field| (field.name().clone(), field)).collect());
        }
        let pair = |pair: &String| {
            let whole = column(self.schema, pair).ok().map(|field| (field.name().clone(), field));
            let (name, input) = match pair.split_once('=').filter(|_| whole.is_none()) {
                Some((name, input)) => (name.trim().to_owned(), column(self.schema, input.trim())?),
                None => whole.map_or_else(
                    || column(self.schema, pair.trim()).map(|it| (it.name().clone(), it)),
                    Ok,
                )?,
            };
            match suits(action, input.data_type()) {
                _ if name.is_empty() => {
                    Err(Error::query(format!("{pair:?} names no output column")))
                }
                true => Ok((name, input)),
                false => Err(unsuitable(input)),
            }
        };
        pairs.iter().map(pair).collect()
    }

    fn partition_by(&self, further: Option<&String>) -> String {
        clause("PARTITION BY", quote_all(&self.keys).iter().chain(further))
    }

    fn over(&self, span: Option<&Span>) -> Result<String> {
        let clock = self.clock.filter(|_| span.is_some_and(|span| span.clock.is_some()));
        let order_by = clause("ORDER BY", clock.map(|clock| quote(clock.name())));
        let frame =
            span.map_or(Ok(SO_FAR.into()), |span| span.frame(clock.is_some_and(is_timestamp)))?;
        Ok(format!("OVER ({} {order_by} {frame})", self.partition_by(None)))
    }

    fn value(&mut self, action: &Action, input: &Field) -> Result<String> {
        let x = quote(input.name());
        Ok(match action {
            Action::Aggregate(aggregate, span) => {
                let over = self.over(span.as_ref())?;
                let call = |function: &str| format!("{function}({x}) {over}");
                match aggregate {
                    Aggregate::Min => call("min"),
                    Aggregate::Max => call("max"),
                    Aggregate::Sum => call("sum"),
                    Aggregate::Avg => call("avg"),
                    Aggregate::Count => call("count"),
                    Aggregate::Std => {
                        format!("if({} = 1, {NAN}, {})", call("count"), call("stddev_samp"))
                    }
                    Aggregate::Prod if span.is_none() && input.data_type().is_integer() => {
                        call("int_product")
                    }
                    Aggregate::Prod => call("product"),
                    Aggregate::Group => format!("coalesce({}, [])", call("array_agg")),
                    Aggregate::Last => format!("last_value({x}) IGNORE NULLS {over}"),
                }
            }
            Action::WeightedAverage(weights, span) => {
                let weights = column(self.schema, weights)?;
                if !weights.data_type().is_numeric() {
                    return Err(unsuitable(weights));
                }
                let (w, over) =
                    (format!("CAST({} AS DOUBLE)", quote(weights.name())), self.over(Some(span))?);
                let total = format!("sum({w} * CAST({x} AS DOUBLE)) {over}");
                quotient(&total, &format!("sum({w}) FILTER (WHERE {x} IS NOT NULL) {over}"))
            }
            Action::Formula { formula, parameter, span } => {
                let parameter = parameter.as_deref().map(|name| (name, input.name().as_str()));
                formula::over(formula, parameter, &self.keys, &self.over(Some(span))?)?
            }
            Action::Delta(control) => self.delta(input, *control),
            Action::Exponential(kind, decay, control) => {
                self.exponential(input, *kind, decay, *control)?
            }
            Action::CountWhere { .. } => unreachable!("it has no pairs"),
        })
    }

    fn delta(&self, input: &Field, control: DeltaControl) -> String {
        let (mut x, mut result) = (quote(input.name()), input.data_type());
        let mut scale = 1;
        if let DataType::Timestamp(unit, _) = result {
            let units = [TimeUnit::Nanosecond, TimeUnit::Microsecond, TimeUnit::Millisecond];
            scale = 1000_i64.pow(units.iter().position(|it| it == unit).unwrap_or(3) as u32);
            (x, result) = (format!("arrow_cast({x}, 'Int64')"), &DataType::Int64);
        }
        let step = format!("{x} - lag({x}) OVER ({})", self.partition_by(None));
        let step = match control {
            DeltaControl::NullDominates => step,
            DeltaControl::ValueDominates => format!("coalesce({step}, {x})"),
            DeltaControl::ZeroDominates => format!("coalesce({step}, if({x} IS NULL, NULL, 0))"),
        };
        let step = if scale == 1 { step } else { format!("({step}) * {scale}") };
        if result.is_decimal() { step } else { format!("arrow_cast({step}, '{result}')") }
    }

    fn exponential(
        &mut self,
        input: &Field,
        kind: Exponential,
        decay: &Decay,
        control: Control,
    ) -> Result<String> {
        let (x, is_float) = (quote(input.name()), input.data_type().is_floating());
        let cases = [
            ("a null", format!("{x} IS NULL"), control.on_null),
            ("NaN", format!("is_nan({x})"), control.on_nan),
        ];
        let cases = &cases[..1 + usize::from(is_float)];
        let mut value =
            if is_float { format!("CASE WHEN NOT is_nan({x}) THEN {x} END") } else { x.clone() };
        for (what, test, _) in cases.iter().filter(|case| case.2 == BadData::Throw) {
            value = format!(
                "fail_if({value}, {test}, {})",
                text(&format!("column {x} has {what}, and op_control is THROW"))
            );
        }
        // Each reset starts a partition of its own.
        let resets: Vec<_> =
            cases.iter().filter(|case| case.2 == BadData::Reset).map(|case| &*case.1).collect();
        let session = (!resets.is_empty()).then(|| {
            let name = quote(&format!("resets {}", self.helpers.len()));
            let count = format!(
                "count_if({}) OVER ({} {SO_FAR})",
                resets.join(" OR "),
                self.partition_by(None)
            );
            self.helpers.push(format!("{count} AS {name}"));
            name
        });
        let over = format!("OVER ({} {SO_FAR})", self.partition_by(session.as_ref()));
        let function = format!("{kind:?}").to_lowercase();
        let mut result = format!("{function}({value}, {}) {over}", self.decay(decay)?);
        if kind == Exponential::Emstd {
            result = format!("coalesce({result}, {NAN})");
        }
        if is_float && control.on_nan == BadData::Poison {
            result = format!("if(count_if(is_nan({x})) {over} > 0, {NAN}, {result})");
        }
        Ok(result)
    }

    /// The arguments after the value.
    fn decay(&self, decay: &Decay) -> Result<String> {
        let refused = || Error::query("a decay must not be negative or NaN");
        match (decay, self.clock) {
            (&Decay::Ticks(rows), _) if rows >= 0.0 => Ok(format!("CAST('{rows:?}' AS DOUBLE)")),
            (Decay::Time(_, length), Some(clock)) => {
                let nanos =
                    Some(length.nanos()?).filter(|nanos| *nanos >= 0).ok_or_else(refused)?;
                let length = if is_timestamp(clock) { interval(nanos) } else { nanos.to_string() };
                Ok(format!("{length}, {}", quote(clock.name())))
            }
            _ => Err(refused()),
        }
    }
}

fn is_timestamp(field: &Field) -> bool {
    matches!(field.data_type(), DataType::Timestamp(..))
}

fn suits(action: &Action, input: &DataType) -> bool {
    match action {
        Action::Aggregate(Aggregate::Min | Aggregate::Max, _) => {
            *input != DataType::Boolean && !input.is_nested()
        }
        Action::Aggregate(Aggregate::Sum, _) => input.is_numeric() || *input == DataType::Boolean,
        Action::Aggregate(Aggregate::Count | Aggregate::Group | Aggregate::Last, _)
        | Action::Formula { .. } => true,
        Action::Delta(_) => input.is_numeric() || matches!(input, DataType::Timestamp(..)),
        _ => input.is_numeric(),
    }
}

fn unsuitable(input: &Field) -> Error {
    Error::query(format!(
        "the operation does not support column {:?}, of type {}",
        input.name(),
        input.data_type()
    ))
}
