//! The keys of ORDER BY.

use std::ops::ControlFlow::{Break, Continue};

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, Ident, OrderBy, OrderByExpr, OrderByKind, Query, SelectItem, SetExpr,
    visit_expressions,
};

use super::aliases::name_items;
use super::build::{around, folded, number};

/// Spells out ORDER BY ALL as positions, since DataFusion takes it only for plain columns.
pub fn order_by_all(query: &mut Query) -> Result<()> {
    fn width(body: &SetExpr) -> Option<usize> {
        let is_item = |item: &SelectItem| {
            matches!(item, SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. })
        };
        match body {
            SetExpr::Select(select) => {
                select.projection.iter().all(is_item).then_some(select.projection.len())
            }
            SetExpr::Query(query) => width(&query.body),
            SetExpr::SetOperation { left, right, .. } => width(left).or_else(|| width(right)),
            SetExpr::Values(values) => values.rows.first().map(|row| row.len()),
            _ => None,
        }
    }
    let Some(order) = &mut query.order_by else { return Ok(()) };
    let OrderByKind::All(options) = order.kind.clone() else { return Ok(()) };
    if let Some(width) = width(&query.body) {
        let key = |position| OrderByExpr {
            expr: number(position),
            options: options.clone(),
            with_fill: None,
        };
        order.kind = OrderByKind::Expressions((1..=width).map(key).collect());
    } else {
        // Around the query, every column is a plain one.
        let rows =
            Query { with: None, order_by: None, limit_clause: None, fetch: None, ..query.clone() };
        query.body = around("SELECT * FROM (SELECT 1) AS ordered", rows)?.body;
    }
    Ok(())
}

/// Only a bare name means an alias rather than an input column: `SELECT round(sum(x)) AS x ..
/// ORDER BY sum(x)`. DataFusion cannot hold both, so such a key is selected, and dropped after.
pub fn order_by_inputs(query: &mut Query) -> Result<()> {
    let (SetExpr::Select(select), Some(OrderBy { kind: OrderByKind::Expressions(keys), .. })) =
        (&mut *query.body, &mut query.order_by)
    else {
        return Ok(());
    };
    if matches!(select.distinct, Some(Distinct::On(_))) {
        return Ok(());
    }
    name_items(select);
    let mut hidden = Vec::new();
    for OrderByExpr { expr: key, .. } in keys {
        if matches!(key, Expr::Identifier(_)) {
            continue;
        }
        let mut aliased = select.projection.iter().filter_map(|item| match item {
            SelectItem::ExprWithAlias { expr, alias } => Some((expr, alias)),
            _ => None,
        });
        let is_alias = |name: &Ident| aliased.clone().any(|(_, it)| folded(it) == folded(name));
        let mentions_alias = visit_expressions(&*key, |part| match part {
            Expr::Identifier(name) if is_alias(name) => Break(()),
            Expr::CompoundIdentifier(parts) if parts.last().is_some_and(is_alias) => Break(()),
            _ => Continue(()),
        });
        if !matches!(key, Expr::Value(_))
            && let Some((_, alias)) = aliased.find(|(expr, _)| *expr == key)
        {
            *key = Expr::Identifier(alias.clone());
        } else if mentions_alias.is_break() && select.distinct.is_none() {
            let alias = Ident::with_quote('"', format!("sort key {}", hidden.len()));
            hidden.push(alias.to_string());
            let expr = std::mem::replace(key, Expr::Identifier(alias.clone()));
            select.projection.push(SelectItem::ExprWithAlias { expr, alias });
        }
    }
    if !hidden.is_empty() {
        let outer = format!("SELECT * EXCLUDE ({}) FROM (SELECT 1)", hidden.join(", "));
        *query = *around(&outer, query.clone())?;
    }
    Ok(())
}
