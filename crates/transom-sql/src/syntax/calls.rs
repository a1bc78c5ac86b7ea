//! Reads a window call, in any engine's spelling, out of the syntax tree.

use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::Volatility;
use datafusion::sql::planner::NullOrdering;
use datafusion::sql::sqlparser::ast::{
    self, DuplicateTreatment, Expr, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, NullTreatment, OrderByExpr, OrderBySort, Value, WindowFrameBound,
    WindowFrameUnits, WindowType,
};
use transom_core::{Exclusion, FrameUnit, Function, Kind};

use super::names::function_name;
use super::tokens::FROM_LAST;
use super::visit::own_calls;
use super::windows::{NamedWindows, Window};
use super::{marker, spellings};
use crate::{Bound, Frame, OrderKey, WindowCall, WindowFunction};

pub type Call = WindowCall<WindowFunction, Expr>;

/// Replaces a call that has an OVER clause by its marker. No other call has its `number`.
pub fn rewrite(
    source: &mut ast::Function,
    number: usize,
    windows: &NamedWindows,
    state: &SessionState,
) -> Result<()> {
    let Some(over) = source.over.take() else { return Ok(()) };
    let window = windows.resolve(over.clone())?;
    let name = function_name(source);
    let from_last = source.name.to_string().contains(FROM_LAST);
    let function = if let Some(function) = Function::named(&name) {
        WindowFunction::BuiltIn(function)
    } else if let Some(aggregate) = state.aggregate_functions().get(&name) {
        WindowFunction::Foreign(aggregate.clone())
    } else if state.window_functions().contains_key(&name) {
        if from_last || window.exclusion != Exclusion::NoOthers {
            return plan_err!("{name} takes neither EXCLUDE nor FROM LAST");
        }
        source.over = Some(WindowType::WindowSpec(window.spec));
        return Ok(());
    } else if state.scalar_functions().contains_key(&name) {
        return plan_err!("{name} is not a window function or an aggregate, so it takes no OVER");
    } else {
        let aggregates = state.aggregate_functions().keys();
        return Err(WindowFunction::unknown(&name, aggregates.map(String::as_str)));
    };
    adopt_inner_calls(source, &function, &over)?;

    let nulls =
        NullOrdering::from(state.config_options().sql_parser.default_null_ordering.as_str());
    let mut call = Call { from_last, ..Call::new(function, Vec::new()) };
    let null_treatment = read_clauses(&mut call, source, nulls)?;
    read_window(&mut call, window, nulls)?;
    spellings::normalize(&mut call, null_treatment)?;
    let number = is_volatile(&mut call.arguments, state).then_some(number);
    marker::write(call, number, source)
}

fn is_volatile(arguments: &mut Vec<Expr>, state: &SessionState) -> bool {
    let mut found = false;
    own_calls(arguments, |call| {
        let function = state.scalar_functions().get(&function_name(call));
        found |= function.is_some_and(|it| it.signature().volatility == Volatility::Volatile);
    });
    found
}

/// Refuses window calls among the arguments, except for `lag` and `lead` in a function of a
/// series. There they may leave out their window, and then share the outer one.
fn adopt_inner_calls(
    source: &mut ast::Function,
    outer: &WindowFunction,
    over: &WindowType,
) -> Result<()> {
    let mut nested = false;
    own_calls(source, |inner| {
        let kind = || Function::named(&function_name(inner)).map(|f| f.kind);
        if outer.kind() == Kind::Series && kind() == Some(Kind::Offset) {
            inner.over.get_or_insert_with(|| over.clone());
        } else {
            nested |= inner.over.is_some();
        }
    });
    if nested {
        return plan_err!("window functions cannot be nested inside {outer}; use a subquery");
    }
    Ok(())
}

/// Moves everything before OVER into the call, except IGNORE NULLS or RESPECT NULLS.
fn read_clauses(
    call: &mut Call,
    source: &mut ast::Function,
    nulls: NullOrdering,
) -> Result<Option<NullTreatment>> {
    let function = call.function.clone();
    let mut own_order = std::mem::take(&mut source.within_group);
    if !own_order.is_empty() && function.kind() != Kind::Aggregate {
        return plan_err!("{function} takes no WITHIN GROUP clause as a window function");
    }
    let mut null_treatment = source.null_treatment.take();
    // ClickHouse writes the last arguments first: `quantile(0.5)(x)`.
    for list in [&mut source.args, &mut source.parameters] {
        let list = match std::mem::replace(list, FunctionArguments::None) {
            FunctionArguments::List(list) => list,
            FunctionArguments::None => continue,
            FunctionArguments::Subquery(query) => {
                call.arguments.push(Expr::Subquery(query));
                continue;
            }
        };
        call.distinct |= list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        let alone = list.args.len() == 1;
        for argument in list.args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => call.arguments.push(expr),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if alone && !call.distinct => {}
                other => return plan_err!("{function} does not take the argument {other}"),
            }
        }
        for clause in list.clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) if own_order.is_empty() => own_order = keys,
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => {
                    null_treatment = Some(treatment);
                }
                FunctionArgumentClause::Separator(text) => call.arguments.push(Expr::Value(text)),
                other => return plan_err!("{function} does not take {other} here"),
            }
        }
    }
    call.own_order = order_keys(own_order, nulls)?;
    call.filter = source.filter.take().map(|condition| *condition);
    Ok(null_treatment)
}

fn read_window(call: &mut Call, window: Window, nulls: NullOrdering) -> Result<()> {
    use WindowFrameBound::{CurrentRow, Following, Preceding};
    call.partition_by = window.spec.partition_by;
    call.order_by = order_keys(window.spec.order_by, nulls)?;
    let Some(frame) = window.spec.window_frame else { return Ok(()) };
    let end = frame.end_bound.unwrap_or(CurrentRow);
    match (&frame.start_bound, &end) {
        (Following(None), _) => return plan_err!("a frame cannot start at UNBOUNDED FOLLOWING"),
        (_, Preceding(None)) => return plan_err!("a frame cannot end at UNBOUNDED PRECEDING"),
        (Following(_), CurrentRow | Preceding(_)) | (CurrentRow, Preceding(_)) => {
            return plan_err!("a frame cannot start at {} and end at {end}", frame.start_bound);
        }
        _ => {}
    }
    let unit = match frame.units {
        WindowFrameUnits::Rows => FrameUnit::Rows,
        WindowFrameUnits::Range => FrameUnit::Range,
        WindowFrameUnits::Groups => FrameUnit::Groups,
    };
    let bound = |bound| match bound {
        CurrentRow => (Bound::CurrentRow, false),
        Preceding(None) | Following(None) => (Bound::Unbounded, false),
        Preceding(Some(offset)) => read_offset(*offset, Bound::Preceding),
        Following(Some(offset)) => read_offset(*offset, Bound::Following),
    };
    let ((start, start_is_open), (end, end_is_open)) = (bound(frame.start_bound), bound(end));
    call.frame =
        Frame { unit, start, end, exclusion: window.exclusion, open: [start_is_open, end_is_open] };
    Ok(())
}

/// The bound, and whether its offset is written as `exclusive(..)`.
fn read_offset(offset: Expr, bound: fn(Expr) -> Bound<Expr>) -> (Bound<Expr>, bool) {
    if let Expr::Function(call) = &offset
        && function_name(call) == "exclusive"
        && let FunctionArguments::List(list) = &call.args
        && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(inner))] = &list.args[..]
    {
        return (bound(as_written(inner.clone())), true);
    }
    (bound(as_written(offset)), false)
}

/// Keeps an offset such as 0.1 as text, since DataFusion would round it to a double.
fn as_written(mut offset: Expr) -> Expr {
    spellings::unquote(&mut offset, true);
    match offset {
        Expr::Nested(inner) => as_written(*inner),
        Expr::Value(number) => match number.value {
            Value::Number(digits, _) if digits.parse::<i64>().is_err() => {
                Expr::value(Value::SingleQuotedString(digits))
            }
            _ => Expr::Value(number),
        },
        other => other,
    }
}

fn order_keys(keys: Vec<OrderByExpr>, nulls: NullOrdering) -> Result<Vec<OrderKey<Expr>>> {
    let read = |OrderByExpr { expr, options, with_fill }| {
        if with_fill.is_some() {
            return plan_err!("WITH FILL is not supported");
        }
        if let Some(OrderBySort::Using(_)) = options.sort {
            return plan_err!("ORDER BY .. USING is not supported; write ASC or DESC");
        }
        let ascending = options.sort != Some(OrderBySort::Desc);
        let nulls_first = options.nulls_first.unwrap_or_else(|| nulls.nulls_first(ascending));
        Ok(OrderKey { expr, descending: !ascending, nulls_first })
    };
    keys.into_iter().map(read).collect()
}
