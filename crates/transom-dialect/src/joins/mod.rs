//! Joins whose right side depends on the row on the left.
//!
//! An ASOF join runs on the core's kernel, and so does a lateral subquery that asks for the rows
//! nearest in time (`nearest`). Any other lateral or correlated subquery becomes ordinary joins
//! (`totals`, `dependent`).

mod asof;
mod asof_exec;
mod conditions;
mod dependent;
mod flat;
mod nearest;
mod subqueries;
mod totals;
pub mod using;

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, lit};

pub use asof::asof_mark;
pub use asof_exec::AsOfPlanner;
pub use conditions::as_local;

use flat::Flat;

/// Rewrites one typed node, if it holds such a join.
pub fn decorrelate(plan: LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Join(join) if asof::is_marked(&join) => asof::plan(join),
        LogicalPlan::Join(join) if is_lateral(&join.right) => lateral(join),
        other => subqueries::to_joins(other),
    }
}

pub fn is_lateral(right: &LogicalPlan) -> bool {
    match right {
        LogicalPlan::SubqueryAlias(alias) => matches!(*alias.input, LogicalPlan::Subquery(_)),
        other => matches!(other, LogicalPlan::Subquery(_)),
    }
}

/// `left JOIN LATERAL (subquery) ON condition`.
struct Lateral<'a> {
    left: &'a LogicalPlan,
    /// What the subquery's outer columns are drawn from: `left`, or a plan with the same values.
    source: &'a LogicalPlan,
    subquery: &'a LogicalPlan,
    /// The names of the subquery's columns in the result, and in `condition`.
    names: &'a DFSchema,
    condition: Option<Expr>,
    keeps_unmatched: bool,
}

impl<'a> Lateral<'a> {
    fn left_join(left: &'a LogicalPlan, subquery: &'a LogicalPlan) -> Self {
        let names = subquery.schema();
        Self { left, source: left, subquery, names, condition: None, keeps_unmatched: true }
    }

    /// A plan with the left side's columns, then the subquery's.
    fn plan(&self) -> Result<LogicalPlan> {
        let flat = Flat::of(self.subquery)?;
        let quick = match flat.base {
            _ if !uses_only(self.subquery, self.left.schema()) => None,
            base if is_correlated(base) => totals::plan(self, &flat)?,
            _ => nearest::plan(self, flat)?,
        };
        quick.map_or_else(|| dependent::plan(self), Ok)
    }
}

fn lateral(join: Join) -> Result<LogicalPlan> {
    let mut subquery = &*join.right;
    while let LogicalPlan::SubqueryAlias(alias) = subquery {
        subquery = &alias.input;
    }
    let (LogicalPlan::Subquery(subquery), JoinType::Inner | JoinType::Left) =
        (subquery, join.join_type)
    else {
        return Ok(LogicalPlan::Join(join));
    };
    let keys = join.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
    let lateral = Lateral {
        left: &join.left,
        source: &join.left,
        subquery: &subquery.subquery,
        names: join.right.schema(),
        condition: keys.chain(join.filter.clone()).filter(|it| *it != lit(true)).reduce(Expr::and),
        keeps_unmatched: join.join_type == JoinType::Left,
    };
    lateral.plan()
}

/// Whether a subquery uses no outer columns but those of `row`.
fn uses_only(subquery: &LogicalPlan, row: &DFSchema) -> bool {
    let is_in_row =
        |it: &Expr| matches!(it, Expr::OuterReferenceColumn(_, it) if row.has_column(it));
    subquery.all_out_ref_exprs().iter().all(is_in_row)
}

/// Whether a plan uses columns of a query around it.
fn is_correlated(plan: &LogicalPlan) -> bool {
    plan.contains_outer_reference() || plan.inputs().into_iter().any(is_correlated)
}
