//! Refuses to order, as text, a column that is nearly all numbers or dates, or whose categories
//! have an order of their own.
//!
//! As text, 10 sorts before 9. One stray value in a file would thus change every rank in silence.

use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, plan_err};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Between, BinaryExpr, Distinct, Expr, LogicalPlan, Operator};
use transom_files::{FileTable, Mixed};
use transom_sql::WindowCall;

use crate::frame::Frame;

/// `plan` has not been optimised.
pub(crate) fn check(plan: &LogicalPlan) -> Result<()> {
    let check_node = |node: &LogicalPlan| {
        let mut keys = match node {
            LogicalPlan::Sort(sort) => sort.expr.iter().map(|key| key.expr.clone()).collect(),
            LogicalPlan::Distinct(Distinct::On(on)) => {
                on.sort_expr.iter().flatten().map(|key| key.expr.clone()).collect()
            }
            LogicalPlan::Window(window) => window.window_expr.iter().flat_map(keys_of).collect(),
            LogicalPlan::Aggregate(aggregate) => {
                aggregate.aggr_expr.iter().flat_map(keys_of).collect()
            }
            _ => Vec::new(),
        };
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                keys.extend(compared(part).into_iter().cloned());
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        let in_any_input = |key| node.inputs().iter().find_map(|input| objection(key, input));
        if let Some(objection) = keys.iter().find_map(in_any_input) {
            return plan_err!("{objection}");
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(check_node).map(drop)
}

/// Why a column that `statement` names is text, if it is mixed.
pub(crate) fn why_text(statement: &str, file: &FileTable) -> Option<String> {
    let (statement, schema) = (statement.to_lowercase(), file.schema());
    let mut named =
        schema.fields().iter().filter(|field| statement.contains(&field.name().to_lowercase()));
    named.find_map(|field| Some(advice(field.name(), "is read as text", &Mixed::of(field)?)))
}

fn advice(column: &str, effect: &str, Mixed { kind, file, line, value }: &Mixed) -> String {
    let (cast, declared) =
        if kind == "numbers" { ("DOUBLE", "double") } else { ("TIMESTAMP", "timestamp") };
    format!(
        "column {column:?} is mostly {kind} but {effect}, because of {value:?} in {file}, line \
         {line}. Correct it; or use TRY_CAST({column:?} AS {cast}) in SQL; or drop such rows with \
         --type \"{column}={declared}\" --bad-rows drop"
    )
}

/// The operands among which an expression looks for the greater.
fn compared(expr: &Expr) -> Vec<&Expr> {
    use Operator::{Gt, GtEq, Lt, LtEq};
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Gt | GtEq | Lt | LtEq, right }) => {
            vec![left, right]
        }
        Expr::Between(Between { expr, low, high, .. }) => vec![expr, low, high],
        Expr::ScalarFunction(call) if matches!(call.name(), "greatest" | "least") => {
            call.args.iter().collect()
        }
        _ => Vec::new(),
    }
}

/// What a window call or an aggregate puts in order.
fn keys_of(expr: &Expr) -> Vec<Expr> {
    let (name, arguments, mut keys): (_, _, Vec<_>) = match (WindowCall::from_expr(expr), expr) {
        (Some(call), _) => {
            let keys = call.order_by.into_iter().chain(call.own_order).map(|key| key.expr);
            (call.function.name().to_owned(), call.arguments, keys.collect())
        }
        (_, Expr::AggregateFunction(call)) => {
            let keys = call.params.order_by.iter().map(|key| key.expr.clone());
            (call.func.name().to_owned(), call.params.args.clone(), keys.collect())
        }
        (_, Expr::Alias(alias)) => return keys_of(&alias.expr),
        _ => return Vec::new(),
    };
    match name.as_str() {
        "min" | "max" | "median" | "quantile_disc" | "percentile_disc" => {
            keys.extend(arguments.into_iter().take(1))
        }
        "min_by" | "max_by" | "arg_min" | "arg_max" => keys.extend(arguments.into_iter().skip(1)),
        _ => {}
    }
    keys
}

/// Why not to order by `expr`, if it gives a stored column's values unchanged. Any function of
/// them, a cast to text included, is taken to be meant.
fn objection(expr: &Expr, input: &LogicalPlan) -> Option<String> {
    match expr {
        Expr::Column(column) => to_column(input, input.schema().maybe_index_of_column(column)?),
        Expr::Alias(alias) => objection(&alias.expr, input),
        Expr::ScalarFunction(call) if matches!(call.name(), "coalesce" | "nvl") => {
            call.args.iter().find_map(|argument| objection(argument, input))
        }
        _ => None,
    }
}

fn to_column(plan: &LogicalPlan, index: usize) -> Option<String> {
    let (relation, field) = plan.schema().qualified_field(index);
    let (inputs, name) = (plan.inputs(), field.name());
    let is_text = match field.data_type() {
        DataType::Dictionary(_, values) => values.is_string(),
        other => other.is_string(),
    };
    match plan {
        _ if !is_text => None,
        LogicalPlan::TableScan(scan) if field.dict_is_ordered() == Some(true) => {
            let table = source_as_provider(&scan.source).ok()?;
            let alike =
                table.downcast_ref::<Frame>().is_some_and(|frame| frame.categories_ascend(name));
            (!alike).then(|| format!(
                "column {name:?} has categories with an order of their own, but would be ordered as \
                 text. Order by a column of their codes, or keep text order with CAST({name:?} AS TEXT)"
            ))
        }
        LogicalPlan::TableScan(_) => {
            let advice = advice(name, "would be ordered as text", &Mixed::of(field)?);
            Some(format!("{advice}; or keep text order with --type \"{name}=text\""))
        }
        LogicalPlan::Projection(projection) => {
            objection(&projection.expr[index], &projection.input)
        }
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
            inputs.iter().find_map(|input| to_column(input, index))
        }
        _ => {
            let column = Expr::Column(Column::from((relation, field)));
            inputs.iter().find_map(|input| objection(&column, input))
        }
    }
}
