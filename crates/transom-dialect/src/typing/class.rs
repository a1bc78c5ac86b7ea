//! The type that PostgreSQL would give a number, where Arrow's type does not tell.
//!
//! A sum of `bigint`s is a `numeric` there, and so divides with a fraction; here it is an `Int64`.
//! A quotient or a mean is a `numeric` and rounds a half away from zero, while a float rounds it to
//! even; here both are `Float64`. The class is found by following a column back to its source.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::Scope;
use crate::arithmetic::Arithmetic;
use crate::convert::Conversion;
use crate::functions::implementation;
use crate::types::plain;

/// Operands of two classes give the later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Integer,
    Bigint,
    Numeric,
    Float,
}

impl Class {
    pub fn of_type(data_type: &DataType) -> Self {
        match plain(data_type) {
            DataType::Int64 | DataType::UInt64 | DataType::UInt32 => Self::Bigint,
            DataType::List(item) => Self::of_type(item.data_type()),
            other if other.is_decimal() => Self::Numeric,
            other if other.is_floating() => Self::Float,
            _ => Self::Integer,
        }
    }
}

impl Scope<'_> {
    pub fn class_of(&self, expr: &Expr) -> Class {
        self.traced(expr)
            .unwrap_or_else(|| self.type_of(expr).map_or(Class::Float, |it| Class::of_type(&it)))
    }

    fn widest<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Option<Class> {
        exprs.into_iter().map(|expr| self.class_of(expr)).max()
    }

    fn traced(&self, expr: &Expr) -> Option<Class> {
        if let Some(arithmetic) = implementation::<Arithmetic>(expr) {
            return Some(arithmetic.class);
        }
        match expr {
            Expr::Literal(ScalarValue::Int64(value), _) => {
                i32::try_from(value.unwrap_or(0)).ok().map(|_| Class::Integer)
            }
            Expr::Alias(alias) => self.traced(&alias.expr),
            Expr::Negative(operand) => self.traced(operand),
            Expr::Cast(cast) => self.before_cast(&cast.expr),
            Expr::Column(column) => self
                .inputs
                .iter()
                .find_map(|input| of_column(input, input.schema().maybe_index_of_column(column)?)),
            Expr::OuterReferenceColumn(_, column) => self.outer?.traced(&column.clone().into()),
            Expr::ScalarSubquery(subquery) => of_column(&subquery.subquery, 0),
            Expr::Case(case) => {
                let results = case.when_then_expr.iter().map(|(_, then)| then);
                self.widest(results.chain(&case.else_expr).map(|result| &**result))
            }
            Expr::ScalarFunction(call) => match (implementation::<Conversion>(expr), call.name()) {
                (Some(conversion), _) => {
                    conversion.class.or_else(|| self.before_cast(&call.args[0]))
                }
                (_, "abs" | "coalesce" | "greatest" | "least" | "nullif" | "make_array") => {
                    self.widest(&call.args)
                }
                (_, "canonical" | "settle" | "generate_series" | "repeated") => {
                    self.widest(&call.args)
                }
                (_, "array_element") => self.widest(call.args.first()),
                (
                    _,
                    "exp" | "ln" | "log" | "log10" | "power" | "round" | "sign" | "sqrt" | "trunc",
                ) => self.widest(&call.args).filter(|class| *class == Class::Numeric),
                (_, "extract" | "to_number") => Some(Class::Numeric),
                // This `-` is between dates.
                (_, "-" | "width_bucket") => Some(Class::Integer),
                _ => None,
            },
            Expr::AggregateFunction(call) => self.of_aggregate(call.func.name(), &call.params.args),
            Expr::WindowFunction(call) => self.of_aggregate(call.fun.name(), &call.params.args),
            _ => None,
        }
    }

    /// An implicit cast keeps the class of a number.
    fn before_cast(&self, operand: &Expr) -> Option<Class> {
        let from = self.type_of(operand).ok()?;
        (plain(&from).is_numeric() || matches!(operand, Expr::Literal(..)))
            .then(|| self.class_of(operand))
    }

    fn of_aggregate(&self, name: &str, arguments: &[Expr]) -> Option<Class> {
        let value = || arguments.first().map(|value| self.class_of(value));
        match name {
            "sum" if value()? == Class::Integer => Some(Class::Bigint),
            "sum" | "avg" | "var" | "var_samp" | "var_pop" | "stddev" | "stddev_samp"
            | "stddev_pop" => Some(value()?.max(Class::Numeric)),
            "min" | "max" | "mode" | "quantile_disc" | "lag" | "lead" | "first_value"
            | "last_value" | "nth_value" | "array_agg" => value(),
            "ntile" => Some(Class::Integer),
            _ => None,
        }
    }
}

/// The class of a plan's output column.
fn of_column(plan: &LogicalPlan, index: usize) -> Option<Class> {
    let defined_by = |expr: &Expr, input| Some(Scope::above(input).class_of(expr));
    let same_name = || {
        let column = Expr::from(plan.schema().qualified_field(index));
        Scope::new(plan.schema(), plan.inputs(), None).traced(&column)
    };
    let traced = match plan {
        LogicalPlan::Projection(node) => defined_by(&node.expr[index], &node.input),
        LogicalPlan::Unnest(node) => of_column(&node.input, node.dependency_indices[index]),
        LogicalPlan::TableScan(scan) if scan.table_name.table() == "generate_series()" => {
            Some(Class::Integer)
        }
        LogicalPlan::Aggregate(node) => {
            let groups = plan.schema().fields().len() - node.aggr_expr.len();
            match index.checked_sub(groups) {
                Some(index) => defined_by(&node.aggr_expr[index], &node.input),
                None => node
                    .group_expr
                    .get(index)
                    .filter(|_| groups == node.group_expr.len())
                    .and_then(|key| defined_by(key, &node.input)),
            }
        }
        LogicalPlan::Window(node) => match index.checked_sub(node.input.schema().fields().len()) {
            Some(index) => defined_by(&node.window_expr[index], &node.input),
            None => of_column(&node.input, index),
        },
        LogicalPlan::Values(node) => {
            Scope::empty().widest(node.values.iter().map(|row| &row[index]))
        }
        LogicalPlan::Union(node) => node.inputs.iter().filter_map(|it| of_column(it, index)).max(),
        LogicalPlan::SubqueryAlias(node) => of_column(&node.input, index),
        LogicalPlan::Subquery(node) => of_column(&node.subquery, index),
        LogicalPlan::RecursiveQuery(node) => of_column(&node.static_term, index),
        _ => same_name(),
    };
    traced.or_else(|| Some(Class::of_type(plan.schema().field(index).data_type())))
}
