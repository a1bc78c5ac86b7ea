//! The one pass over the syntax tree.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Diagnostic, Result, Span, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, Query, Select, SelectItem, SetExpr, Spanned, TableFactor,
    VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use super::limits::{MAX_CALLS, MAX_RELATIONS};
use super::visit::has_window_call;
use super::windows::NamedWindows;
use super::{calls, clauses, fetch, names, spellings};

type Flow = ControlFlow<DataFusionError>;

fn flow(result: Result<()>) -> Flow {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

pub struct Rewriter<'a> {
    state: &'a SessionState,
    /// Ends the names that we choose.
    suffix: &'a str,
    /// One for each query and each SELECT that is being visited.
    scopes: Vec<NamedWindows>,
    /// How many window calls there were.
    pub calls: usize,
    /// Whether we chose a name in a select list that has a `*`.
    pub named_beside_wildcard: bool,
    /// Whether there was a FETCH .. WITH TIES.
    pub keeps_ties: bool,
}

impl<'a> Rewriter<'a> {
    pub fn new(state: &'a SessionState, suffix: &'a str) -> Self {
        Self {
            state,
            suffix,
            scopes: Vec::new(),
            calls: 0,
            named_beside_wildcard: false,
            keeps_ties: false,
        }
    }

    pub fn rewrite(&mut self, statement: &mut Statement) -> Result<()> {
        let outcome = match statement {
            Statement::Statement(statement) => statement.visit(self),
            Statement::Explain(explain) => return self.rewrite(&mut explain.statement),
            Statement::CopyTo(CopyToStatement { source: CopyToSource::Query(query), .. }) => {
                query.visit(self)
            }
            _ => return Ok(()),
        };
        outcome.break_value().map_or(Ok(()), Err)
    }

    fn enter_query(&mut self, query: &mut Query) -> Result<()> {
        clauses::check_query(query)?;
        self.keeps_ties |= fetch::to_limit(query)?;
        // ORDER BY stands outside its SELECT, yet sees its windows.
        let definitions = match &*query.body {
            SetExpr::Select(select) if query.order_by.is_some() => select.named_window.clone(),
            _ => Vec::new(),
        };
        self.scopes.push(NamedWindows::new(definitions)?);
        Ok(())
    }

    fn enter_select(&mut self, select: &mut Select) -> Result<()> {
        clauses::check_select(select)?;
        if select.from.len() > MAX_RELATIONS {
            return plan_err!("the SQL exceeds the limit of {MAX_RELATIONS} tables in one FROM");
        }
        names::name_subqueries(select);
        if names::name_items(select, self.suffix) {
            self.named_beside_wildcard |= select.projection.iter().any(|item| {
                matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
            });
        }
        allow_any_qualify(select)?;
        self.scopes.push(NamedWindows::new(std::mem::take(&mut select.named_window))?);
        Ok(())
    }

    fn enter_expr(&mut self, expr: &mut Expr) -> Result<()> {
        let Expr::Function(call) = expr else { return Ok(()) };
        let place = call.name.span();
        self.enter_call(call).map_err(|error| {
            let diagnostic =
                Diagnostic::new_error(error.message(), Span::try_from_sqlparser_span(place));
            error.with_diagnostic(diagnostic)
        })
    }

    fn enter_call(&mut self, call: &mut Function) -> Result<()> {
        spellings::rename(call, self.state);
        if call.over.is_none() {
            return clauses::check_call(call, self.state);
        }
        self.calls += 1;
        if self.calls > MAX_CALLS {
            return plan_err!("the SQL exceeds the limit of {MAX_CALLS} window calls");
        }
        calls::rewrite(
            call,
            self.calls,
            self.scopes.last().unwrap_or(&NamedWindows::default()),
            self.state,
        )
    }

    fn leave(&mut self) -> Flow {
        self.scopes.pop();
        ControlFlow::Continue(())
    }
}

/// DataFusion refuses a QUALIFY that uses no window, even where the select list has one. So this
/// adds a call that changes nothing, and that the optimizer removes.
fn allow_any_qualify(select: &mut Select) -> Result<()> {
    if let Some(condition) = &mut select.qualify
        && !has_window_call(condition)
        && has_window_call(&mut select.projection)
    {
        let always = "(true OR count(*) OVER () IS NULL)";
        let right = Box::new(Parser::new(&GenericDialect).try_with_sql(always)?.parse_expr()?);
        let left = Box::new(Expr::Nested(Box::new(condition.clone())));
        *condition = Expr::BinaryOp { left, op: BinaryOperator::And, right };
    }
    Ok(())
}

impl VisitorMut for Rewriter<'_> {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &mut Query) -> Flow {
        flow(self.enter_query(query))
    }

    fn post_visit_query(&mut self, _: &mut Query) -> Flow {
        self.leave()
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> Flow {
        flow(self.enter_select(select))
    }

    fn post_visit_select(&mut self, _: &mut Select) -> Flow {
        self.leave()
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> Flow {
        flow(clauses::check_table(table))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        flow(self.enter_expr(expr))
    }
}
