//! Refuses, before any row is read, each clause that a function would not obey.

use arrow::datatypes::{DataType, Schema};
use arrow::row::{RowConverter, SortField};

use crate::column::plain_type;
use crate::error::{refuse, type_name};
use crate::{Argument, Bound, Call, Callee, Frame, FrameUnit, Kind, Result, frame};

/// The type of the call's result, if the call is sound.
pub(crate) fn call(call: &Call, schema: &Schema) -> Result<DataType> {
    let type_of = |column: usize| Argument::Column(column).data_type(schema).cloned();
    let sort_keys = call.window.order_by.iter().chain(&call.order_by).map(|key| key.column);
    for key in call.window.partition_by.iter().copied().chain(sort_keys) {
        let data_type = type_of(key)?;
        if !is_ordered(&data_type) {
            refuse!("{} cannot be a key: {data_type} has no order", schema.field(key).name());
        }
    }
    if let Some(filter) = call.filter.map(type_of).transpose()?
        && !matches!(plain_type(&filter), DataType::Boolean | DataType::Null)
    {
        refuse!("FILTER needs a condition, not a value of type {}", type_name(&filter));
    }
    clauses(call)?;
    frame::check(call, schema)?;
    let arguments = call.arguments.iter().map(|argument| argument.data_type(schema).cloned());
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    match &call.function {
        Callee::Foreign(aggregate) => Ok(aggregate.result_type()),
        Callee::BuiltIn(function) => {
            let result_type = function.result_type(&arguments)?;
            (function.check)(call, schema)?;
            Ok(result_type)
        }
    }
}

pub(crate) fn is_ordered(data_type: &DataType) -> bool {
    let data_type = plain_type(data_type);
    !data_type.is_nested() || RowConverter::supports_fields(&[SortField::new(data_type.clone())])
}

fn clauses(call: &Call) -> Result<()> {
    let name = call.function.name();
    let kind = match &call.function {
        Callee::BuiltIn(function) => function.kind,
        Callee::Foreign(_) => Kind::Aggregate,
    };
    for (clause, is_used) in [("DISTINCT", call.distinct), ("FILTER", call.filter.is_some())] {
        if is_used && kind != Kind::Aggregate {
            refuse!("{clause} applies only to aggregates, and {name} is not one");
        }
    }
    if call.distinct && call.arguments.is_empty() {
        refuse!("DISTINCT needs an argument in {name}");
    }
    let is_argument = |column| call.arguments.contains(&Argument::Column(column));
    if call.distinct && !call.order_by.iter().all(|key| is_argument(key.column)) {
        refuse!("with DISTINCT, the ORDER BY inside {name} may name only its arguments");
    }
    if call.ignore_nulls && matches!(kind, Kind::Ranking | Kind::Series) {
        refuse!("IGNORE NULLS does not apply to {name}");
    }
    if call.from_last && !(kind == Kind::Value && call.arguments.len() == 2) {
        refuse!("FROM LAST applies only to nth_value, not to {name}");
    }
    if kind == Kind::Series {
        if !call.order_by.is_empty() {
            refuse!("{name} takes no ORDER BY inside its parentheses");
        }
        let is_implied = call.frame.is_whole() && call.window.order_by.is_empty();
        if call.frame != Frame::default() && !is_implied {
            refuse!("{name} takes no frame (ROWS, RANGE or GROUPS)");
        }
    }
    Ok(())
}

/// Gives one spelling to calls that mean the same, so that they share their work.
pub(crate) fn simplify(call: &mut Call) {
    call.window.partition_by.sort_unstable();
    call.window.partition_by.dedup();
    let frame = &mut call.frame;
    // With no ORDER BY all rows are peers.
    if call.window.order_by.is_empty() && frame.unit == FrameUnit::Range {
        (frame.start, frame.end) = (Bound::Unbounded, Bound::Unbounded);
    }
    if frame.start == Bound::Unbounded && frame.end == Bound::Unbounded {
        *frame = Frame { exclusion: frame.exclusion, ..Frame::whole() };
    }
}
