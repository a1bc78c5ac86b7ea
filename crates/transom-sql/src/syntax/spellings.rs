//! Other engines' ways to write a call, put into the one form that the core takes.

use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, DuplicateTreatment, Expr, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, Interval, NullTreatment, Value,
};
use transom_core::{Function, Kind};

use super::calls::Call;
use super::names::function_name;
use crate::{Frame, WindowFunction};

/// Respells calls that have the same meaning with OVER and under GROUP BY.
pub fn rename(call: &mut ast::Function, state: &SessionState) {
    let name = function_name(call);
    let FunctionArguments::List(list) = &mut call.args else { return };
    let name = match name.as_str() {
        _ if state.aggregate_functions().contains_key(&name) => return,
        // The exact count is within any accuracy that a second argument asks for.
        "approx_count_distinct" => {
            list.args.truncate(1);
            list.duplicate_treatment = Some(DuplicateTreatment::Distinct);
            "count"
        }
        "count_star" if list.args.is_empty() => {
            list.args.push(FunctionArg::Unnamed(FunctionArgExpr::Wildcard));
            "count"
        }
        "first" | "arbitrary" if call.over.is_none() => "first_value",
        "last" if call.over.is_none() => "last_value",
        _ => return,
    };
    call.name = vec![Ident::new(name)].into();
}

/// `nulls` is what the call says of them, if anything.
pub fn normalize(call: &mut Call, nulls: Option<NullTreatment>) -> Result<()> {
    value_from_key(call)?;
    let WindowFunction::BuiltIn(function) = call.function else {
        call.ignore_nulls = nulls == Some(NullTreatment::IgnoreNulls);
        return Ok(());
    };
    match (nulls_from_argument(call, function).or(nulls), function.name, function.kind) {
        (Some(NullTreatment::IgnoreNulls), ..) => call.ignore_nulls = true,
        (None, ..) | (_, "array_agg", _) | (_, _, Kind::Value | Kind::Offset) => {}
        (_, "any_value", _) => call.function = WindowFunction::named("first_value")?,
        (_, name, _) => return plan_err!("RESPECT NULLS does not apply to {name}"),
    }
    for (parameter, argument) in function.parameters.iter().zip(&mut call.arguments) {
        match *parameter {
            "offset?" | "n" | "buckets" | "fraction" => unquote(argument, false),
            "decay" => unquote(argument, true),
            _ => {}
        }
    }
    match function.name {
        "count" if call.arguments.len() > 1 => count_rows(call),
        // Like `lag`, DuckDB's `fill` looks past the frame. Its own order replaces the window's.
        "fill" => {
            call.frame = Frame::default();
            if !call.own_order.is_empty() {
                call.order_by = std::mem::take(&mut call.own_order);
            }
        }
        _ => {}
    }
    Ok(())
}

/// `percentile_cont(0.5) WITHIN GROUP (ORDER BY x)`: the key is the first argument.
fn value_from_key(call: &mut Call) -> Result<()> {
    let lacks_value = match &call.function {
        WindowFunction::Foreign(aggregate) => aggregate.supports_within_group_clause(),
        WindowFunction::BuiltIn(function) => {
            let shape = (function.kind, function.parameters, call.arguments.len());
            matches!(shape, (Kind::Aggregate, ["value"], 0) | (_, ["value", "fraction"], 1))
        }
    };
    if lacks_value && !call.own_order.is_empty() {
        let [key] = &call.own_order[..] else {
            return plan_err!("WITHIN GROUP takes one key in {}", call.function);
        };
        call.arguments.insert(0, key.expr.clone());
        call.own_order.retain(|key| key.descending);
    }
    Ok(())
}

/// Spark's `last_value(x, true)` means IGNORE NULLS.
fn nulls_from_argument(call: &mut Call, function: &Function) -> Option<NullTreatment> {
    let takes_flag = function.kind == Kind::Value || function.name == "any_value";
    let [Expr::Value(last)] = call.arguments.get(function.parameters.len()..)? else { return None };
    let (Value::Boolean(ignore), true) = (&last.value, takes_flag) else { return None };
    let nulls = if *ignore { NullTreatment::IgnoreNulls } else { NullTreatment::RespectNulls };
    call.arguments.pop();
    Some(nulls)
}

/// `count(DISTINCT a, b)` counts the rows in which none of them is null.
fn count_rows(call: &mut Call) {
    let fields = std::mem::take(&mut call.arguments);
    let present = fields.iter().map(|field| Expr::IsNotNull(Box::new(field.clone())));
    let and = |left, right| Expr::BinaryOp { left, op: BinaryOperator::And, right };
    let conditions = call.filter.take().into_iter().chain(present);
    call.filter = conditions.reduce(|left, right| and(Box::new(left), Box::new(right)));
    call.arguments.push(Expr::Tuple(fields));
}

/// Quoted text stands for a number or an interval where nothing else would do.
pub fn unquote(operand: &mut Expr, takes_interval: bool) {
    let Expr::Value(value) = operand else { return };
    let Value::SingleQuotedString(text) = &value.value else { return };
    *operand = match text.trim().parse::<f64>() {
        Ok(number) if number.is_finite() => Expr::value(Value::Number(text.trim().into(), false)),
        Err(_) if takes_interval => Expr::Interval(Interval {
            value: Box::new(operand.clone()),
            leading_field: None,
            leading_precision: None,
            last_field: None,
            fractional_seconds_precision: None,
        }),
        _ => return,
    };
}
