//! The core's aggregates under GROUP BY.
//!
//! Each is registered from the core's definition, which gives its name, its types and, through
//! `buffered`, its value. The commonest need only a small state for each group, so once their types
//! are known they are handed to DataFusion, or to `fold` where DataFusion's answer is wrong.

mod buffered;
mod fold;
mod single;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::functions_aggregate::{
    average, bit_and_or_xor, bool_and_or, count, min_max, stddev, sum, variance,
};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{
    Aggregate, AggregateUDF, Expr, LogicalPlan, Operator, Projection, ident, when,
};
use transom_core::{Context, Function, Kind};

use crate::arithmetic;
use crate::typing::Scope;
use buffered::Buffered;
use fold::Fold;

/// `quantile_cont` with an ORDER BY, which DataFusion would rearrange under the usual name.
pub const ORDERED_QUANTILE: &str = "ordered quantile_cont";

pub fn named(name: &str) -> Option<&'static Function> {
    Function::named(name).filter(|function| function.kind == Kind::Aggregate)
}

pub fn all(context: &Context) -> impl Iterator<Item = Arc<AggregateUDF>> {
    let aggregates = Function::all().filter(|it| it.kind == Kind::Aggregate && it.name != "count");
    aggregates.map(|function| {
        let ordered = (function.name == "quantile_cont").then_some(ORDERED_QUANTILE);
        let aliases = function.aliases.iter().copied().chain(ordered);
        Arc::new(Buffered::new(function, aliases, context.clone()).into())
    })
}

/// Chooses how to compute a call whose operands are typed.
pub fn bind(mut call: AggregateFunction, scope: &Scope) -> Result<Expr> {
    let parameters = &mut call.params;
    // Rows that FILTER rejects are not evaluated: `sum(a / b) FILTER (WHERE b <> 0)`.
    if let Some(condition) = parameters.filter.as_deref().filter(|it| !it.is_volatile()) {
        for argument in parameters
            .args
            .iter_mut()
            .filter(|it| it.try_as_col().is_none() && it.any_column_refs())
        {
            *argument = when(condition.clone(), argument.clone()).end()?;
        }
    }
    let Some(open) = call.func.inner().downcast_ref::<Buffered>().filter(|it| !it.is_bound())
    else {
        return Ok(Expr::AggregateFunction(call));
    };
    let types = scope.types_of(&parameters.args)?;
    let result = open.result_of(&types)?;
    match (&types[..], parameters.distinct) {
        // `split_exact_means` takes it from here.
        ([value], false) if value.is_decimal() && call.func.name() == "avg" => {}
        ([value], false)
            if let Some((function, input)) = streaming(call.func.name(), value, &result) =>
        {
            parameters.args = vec![scope.convert(parameters.args.remove(0), &input)?];
            (call.func, parameters.order_by, parameters.null_treatment) =
                (function, Vec::new(), None);
        }
        _ => call.func = Arc::new(open.bind(parameters, scope)?.into()),
    }
    Ok(Expr::AggregateFunction(call))
}

/// An aggregate that does not keep its rows, and the type to give it.
fn streaming(
    name: &str,
    value: &DataType,
    result: &DataType,
) -> Option<(Arc<AggregateUDF>, DataType)> {
    let own = |fold: Fold| Arc::new(fold.into());
    let (same, double) = (value.clone(), DataType::Float64);
    Some(match name {
        "sum" if value.is_integer() && *value != DataType::UInt64 => {
            (own(Fold::Sum), DataType::Int64)
        }
        "sum" if value.is_floating() => (sum::sum_udaf(), double),
        "sum" if let DataType::Decimal128(..) = value => (own(Fold::Sum), result.clone()),
        "min" | "max" if matches!(value, DataType::Interval(_) | DataType::Float16) => return None,
        "min" if value.is_floating() => (own(Fold::Min), same),
        "max" if value.is_floating() => (own(Fold::Max), same),
        "min" => (min_max::min_udaf(), same),
        "max" => (min_max::max_udaf(), same),
        "bool_and" => (bool_and_or::bool_and_udaf(), DataType::Boolean),
        "bool_or" => (bool_and_or::bool_or_udaf(), DataType::Boolean),
        "bit_and" if value.is_integer() => (bit_and_or_xor::bit_and_udaf(), same),
        "bit_or" if value.is_integer() => (bit_and_or_xor::bit_or_udaf(), same),
        _ if !value.is_numeric() => return None,
        "avg" => (average::avg_udaf(), double),
        "var_samp" => (variance::var_samp_udaf(), double),
        "var_pop" => (variance::var_pop_udaf(), double),
        "stddev_samp" => (stddev::stddev_udaf(), double),
        "stddev_pop" => (stddev::stddev_pop_udaf(), double),
        _ => return None,
    })
}

/// Computes the mean of decimals as their exact sum over their count.
pub fn split_exact_means(plan: LogicalPlan) -> Result<LogicalPlan> {
    let as_mean = |call: &Expr| match call.clone().unalias() {
        Expr::AggregateFunction(call)
            if call.func.inner().downcast_ref::<Buffered>().is_some_and(|it| !it.is_bound()) =>
        {
            Some(call)
        }
        _ => None,
    };
    let node = match plan {
        LogicalPlan::Aggregate(node) if node.aggr_expr.iter().any(|it| as_mean(it).is_some()) => {
            node
        }
        other => return Ok(other),
    };
    let mut outputs: Vec<_> = node.schema.iter().map(Expr::from).collect();
    let first_call = outputs.len() - node.aggr_expr.len();
    let mut calls = Vec::new();
    let mut means = Vec::new();
    for (index, call) in (first_call..).zip(node.aggr_expr) {
        let Some(mean) = as_mean(&call) else {
            calls.push(call);
            continue;
        };
        let name = node.schema.field(index).name();
        means.push((
            index,
            name,
            [("sum", sum::sum_udaf()), ("count", count::count_udaf())].map(|(part, func)| {
                let part = format!("{name} {part}");
                calls.push(
                    Expr::AggregateFunction(AggregateFunction { func, ..mean.clone() })
                        .alias(&part),
                );
                ident(part)
            }),
        ));
    }
    let totals = LogicalPlan::Aggregate(Aggregate::try_new(node.input, node.group_expr, calls)?);
    for (index, name, [sum, count]) in means {
        outputs[index] =
            arithmetic::bind(Operator::Divide, sum, count, &Scope::above(&totals))?.alias(name);
    }
    Projection::try_new(outputs, Arc::new(totals)).map(LogicalPlan::Projection)
}
