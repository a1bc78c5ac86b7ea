//! From SQL text to a logical plan, rewriting what DataFusion would refuse or misread.
//!
//! [`parse`] rewrites the FROM clause, before names are resolved and clauses checked. [`plan`]
//! rewrites expressions, last of all, so that columns are still named for what the user wrote.

mod aliases;
mod build;
mod calls;
mod expressions;
mod grammar;
mod grouping;
pub mod joins;
mod ordering;
mod recursion;
mod rows;
mod table_functions;
mod tokens;
mod volatile;

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast::{
    Expr, Query, Select, SelectFlavor, SelectItem, SetExpr, TableFactor, VisitMut, VisitorMut,
};

use grammar::Grammar;

/// Names that SQL cannot spell, under which syntax reaches [`Planner`](crate::planner::Planner).
pub mod marks {
    /// `operand CAST type`. The type is a cast of null, a length of text, or null for `NUMERIC`.
    pub const CAST: &str = "\0cast";
    pub const TRY_CAST: &str = "\0try cast";
    /// `name COLUMN_OR_ALIAS expression`: the column if there is one, and else the expression.
    pub const COLUMN_OR_ALIAS: &str = "\0or alias";
    /// `name MERGED 'name'`: the column that USING made of two, if there is one.
    pub const MERGED: &str = "\0merged";
    /// The alias of tables whose last join is an ASOF, USING or NATURAL one.
    pub const JOIN: &str = "\0join";
    /// The alias of a recursive query's second part.
    pub const STEP: &str = "\0step";
}

/// Parses statements for [`plan`].
pub fn parse(text: &str) -> Result<Vec<Statement>> {
    let tokens = tokens::rewrite(transom_sql::tokenize(text, &Grammar)?);
    let mut statements = transom_sql::parse(tokens, &Grammar)?;
    statements.iter_mut().try_for_each(|statement| visit(statement, &mut Tables))?;
    Ok(statements)
}

/// Plans a statement in a session that was built [with the dialect](crate::with_dialect).
pub async fn plan(statement: Statement, state: &SessionState) -> Result<LogicalPlan> {
    transom_sql::plan_with(statement, state, |statement| visit(statement, &mut Expressions)).await
}

type Flow = ControlFlow<DataFusionError>;

fn flow(result: Result<()>) -> Flow {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

fn visit(
    statement: &mut Statement,
    visitor: &mut impl VisitorMut<Break = DataFusionError>,
) -> Result<()> {
    let outcome = match statement {
        Statement::Statement(statement) => statement.visit(visitor),
        Statement::Explain(explain) => return visit(&mut explain.statement, visitor),
        Statement::CopyTo(CopyToStatement { source: CopyToSource::Query(query), .. }) => {
            query.visit(visitor)
        }
        _ => return Ok(()),
    };
    outcome.break_value().map_or(Ok(()), Err)
}

struct Tables;

impl VisitorMut for Tables {
    type Break = DataFusionError;

    fn post_visit_query(&mut self, query: &mut Query) -> Flow {
        // It is only a hint, and DataFusion's shared result would lose the rows' order.
        for table in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            table.materialized = None;
        }
        flow(volatile::check(query).and_then(|()| ordering::order_by_all(query)))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> Flow {
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            select.projection.push(SelectItem::Wildcard(Default::default()));
        }
        select.flavor = SelectFlavor::Standard;
        grouping::spell_out(select);
        flow(select.from.iter_mut().try_for_each(joins::respell))?;
        joins::attach_laterals(select);
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> Flow {
        flow(match table {
            TableFactor::NestedJoin { table_with_joins, .. } => joins::respell(table_with_joins),
            TableFactor::Pivot { .. } => {
                plan_err!("PIVOT is not supported; use aggregates with FILTER")
            }
            TableFactor::Unpivot { .. } => {
                plan_err!("UNPIVOT is not supported; use LATERAL (VALUES ..)")
            }
            _ => table_functions::rewrite(table),
        })
    }
}

struct Expressions;

impl VisitorMut for Expressions {
    type Break = DataFusionError;

    fn pre_visit_select(&mut self, select: &mut Select) -> Flow {
        aliases::name_items(select);
        flow(select.selection.as_mut().map_or(Ok(()), rows::rewrite_filter))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> Flow {
        flow(aliases::reuse(select))?;
        grouping::group_by_all(select);
        let mut shared = Vec::new();
        let tables = std::mem::take(&mut select.from).into_iter();
        select.from = tables.map(|table| joins::mark(table, &mut shared)).collect();
        aliases::mark_merged(select, shared);
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> Flow {
        flow(ordering::order_by_inputs(query))
    }

    fn post_visit_query(&mut self, query: &mut Query) -> Flow {
        flow(recursion::mark_steps(query))?;
        if let SetExpr::Values(values) = &mut *query.body {
            expressions::type_values(values);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        flow(expressions::before_operands(expr))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        flow(expressions::after_operands(expr))
    }
}
