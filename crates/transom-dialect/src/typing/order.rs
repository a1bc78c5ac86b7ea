//! Clauses that depend on the order of rows, which a window supplies.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::{
    Aggregate, ColumnarValue, DistinctOn, Expr, LogicalPlan, Sort, Unnest, Volatility, create_udf,
    ident, lit,
};

use crate::plans::{columns, filter, map_named, named_as, numbered, project};

/// DISTINCT ON keeps the rows that are first in their partition.
pub fn distinct_on(node: DistinctOn) -> Result<LogicalPlan> {
    const PLACE: &str = "place in DISTINCT ON";
    let mut order = node.sort_expr.unwrap_or_default();
    let within = order.split_off(node.on_expr.len().min(order.len()));
    let placed = numbered(node.input, node.on_expr, within, PLACE)?;
    let mut firsts = filter(placed, [ident(PLACE).eq(lit(1_i64))])?;
    if !order.is_empty() {
        firsts = LogicalPlan::Sort(Sort { expr: order, input: Arc::new(firsts), fetch: None });
    }
    project(firsts, named_as(node.select_expr, &node.schema))
}

/// Whether a call lists its values, and does not say in what order.
pub fn lists_as_met(call: &Expr) -> bool {
    match call {
        Expr::Alias(alias) => lists_as_met(&alias.expr),
        Expr::AggregateFunction(call) => {
            matches!(call.func.name(), "array_agg" | "string_agg" | "collect_list")
                && call.params.order_by.is_empty()
                && !call.params.distinct
        }
        _ => false,
    }
}

/// Such calls follow the order of the input, as after a subquery's ORDER BY.
pub fn in_input_order(mut node: Aggregate) -> Result<LogicalPlan> {
    const PLACE: &str = "place in input";
    node.input = Arc::new(numbered(node.input, Vec::new(), Vec::new(), PLACE)?);
    map_named(LogicalPlan::Aggregate(node), |expr| {
        Ok(match lists_as_met(&expr).then(|| expr.clone().unalias()) {
            Some(Expr::AggregateFunction(mut call)) => {
                call.params.order_by = vec![ident(PLACE).sort(true, false)];
                Expr::AggregateFunction(call)
            }
            _ => expr,
        })
    })
}

/// DataFusion believes that a unique key is still unique after `unnest`, and so drops the sort keys
/// and the grouping that follow it. It forgets a key that passes through a function.
pub fn forget_keys(mut node: Unnest) -> Result<LogicalPlan> {
    let schema = Arc::clone(node.input.schema());
    let mut outputs = columns(&schema);
    for &index in schema.functional_dependencies().iter().flat_map(|it| &it.source_indices) {
        let (qualifier, field) = schema.qualified_field(index);
        let of = field.data_type();
        let same = Arc::new(|values: &[ColumnarValue]| Ok(values[0].clone()));
        let repeated =
            create_udf("repeated", vec![of.clone()], of.clone(), Volatility::Immutable, same);
        let value = repeated.call(vec![(qualifier, field).into()]);
        outputs[index] = value.alias_qualified(qualifier.cloned(), field.name());
    }
    if !schema.functional_dependencies().is_empty() {
        node.input = Arc::new(project(node.input, outputs)?);
    }
    Ok(LogicalPlan::Unnest(node))
}
