//! Cuts out the parts of a query that can have no rows.
//!
//! Tools ask for keys, indexes, triggers and policies in SQL that only PostgreSQL can run. There
//! are none, so a SELECT that needs a row of such a table becomes `SELECT NULL AS name, ..` with a
//! false condition, and whatever else it says need not be understood.

use std::collections::HashSet;
use std::ops::ControlFlow::{self, Continue};
use std::sync::LazyLock;

use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArguments, GroupByExpr, Ident, JoinOperator, Query, Select, SelectItem, SetExpr,
    Statement, TableFactor, TableWithJoins, VisitMut, VisitorMut,
};

use super::system::System;
use crate::syntax::{self, null, template};

/// False, in words that mark a SELECT as one of ours.
static NEVER: LazyLock<Expr> = LazyLock::new(|| template("'a void table' IS NULL", &[]));

pub fn simplify(statement: &mut Statement) {
    let _ = statement.visit(&mut Voids::default());
}

#[derive(Default)]
struct Voids {
    /// The names of WITH queries, which hide system tables.
    hidden: HashSet<Vec<String>>,
}

impl Voids {
    fn is_void_table(&self, table: &TableFactor) -> bool {
        match table {
            TableFactor::Table { name, args: None, .. } => {
                let name = syntax::parts(name);
                System::named(&name).is_some_and(|it| it.is_void) && !self.hidden.contains(&name)
            }
            TableFactor::Derived { subquery, .. } => is_void(subquery),
            TableFactor::NestedJoin { table_with_joins, .. } => self.is_void_join(table_with_joins),
            _ => false,
        }
    }

    fn is_void_join(&self, tables: &TableWithJoins) -> bool {
        use JoinOperator::{CrossJoin, Inner, Join, Left, LeftOuter};
        let first = self.is_void_table(&tables.relation);
        tables.joins.iter().fold(first, |left, join| match join.join_operator {
            Join(_) | Inner(_) | CrossJoin(_) => left || self.is_void_table(&join.relation),
            Left(_) | LeftOuter(_) => left,
            _ => false,
        })
    }
}

impl VisitorMut for Voids {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let tables = query.with.iter().flat_map(|with| &with.cte_tables);
        self.hidden.extend(tables.map(|table| vec![table.alias.name.value.to_lowercase()]));
        Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        if select.from.iter().any(|tables| self.is_void_join(tables))
            && !may_total(select)
            && let Some(items) = select.projection.iter().map(null_item).collect()
        {
            (select.projection, select.selection) = (items, Some(NEVER.clone()));
            select.group_by = GroupByExpr::Expressions(Vec::new(), Vec::new());
            (select.distinct, select.having, select.qualify) = (None, None, None);
            select.from.clear();
            select.named_window.clear();
        }
        Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        if is_void(query) {
            query.order_by = None;
        }
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        *expr = match expr {
            Expr::Subquery(query) if is_void(query) => null(),
            Expr::Exists { subquery, negated } | Expr::InSubquery { subquery, negated, .. }
                if is_void(subquery) =>
            {
                template(&negated.to_string(), &[])
            }
            Expr::Function(call)
                if matches!(&call.args, FunctionArguments::Subquery(query) if is_void(query))
                    && syntax::function_name(call) == "array" =>
            {
                template("CAST(ARRAY[] AS text[])", &[])
            }
            _ => return Continue(()),
        };
        Continue(())
    }
}

fn is_void(query: &Query) -> bool {
    matches!(&*query.body, SetExpr::Select(select) if select.selection.as_ref() == Some(&NEVER))
}

/// Whether it may make a row out of none, as `count(*)` does.
fn may_total(select: &Select) -> bool {
    let is_column = |key: &Expr| {
        matches!(key, Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_))
    };
    let is_aggregate = |expr: &Expr| {
        let Expr::Function(call) = expr else { return false };
        let name = syntax::function_name(call);
        let mut others = all_default_aggregate_functions().into_iter();
        transom_core::Function::named(&name).is_some()
            || others.any(|it| it.name() == name || it.aliases().contains(&name))
    };
    match &select.group_by {
        GroupByExpr::Expressions(keys, _) if keys.is_empty() => {
            select.having.is_some() || OwnCalls::any(&select.projection, &is_aggregate)
        }
        GroupByExpr::Expressions(keys, modifiers) => {
            !(modifiers.is_empty() && keys.iter().all(is_column))
        }
        GroupByExpr::All(_) => true,
    }
}

/// Looks for an expression outside subqueries.
struct OwnCalls<'a> {
    test: &'a dyn Fn(&Expr) -> bool,
    depth: usize,
}

impl<'a> OwnCalls<'a> {
    fn any(items: &[SelectItem], test: &'a dyn Fn(&Expr) -> bool) -> bool {
        items.to_vec().visit(&mut Self { test, depth: 0 }).is_break()
    }
}

impl VisitorMut for OwnCalls<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth += 1;
        Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if self.depth == 0 && (self.test)(expr) { ControlFlow::Break(()) } else { Continue(()) }
    }
}

/// A null under the item's name. A `*` has none, and is left to the engine.
fn null_item(item: &SelectItem) -> Option<SelectItem> {
    let alias = match item {
        SelectItem::ExprWithAlias { alias, .. } => alias.clone(),
        SelectItem::UnnamedExpr(expr) => Ident::with_quote('"', syntax::column_name(expr)),
        _ => return None,
    };
    Some(SelectItem::ExprWithAlias { expr: null(), alias })
}
