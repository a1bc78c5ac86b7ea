//! The names of a SELECT's columns. DataFusion would name a window call by its whole text, and
//! refuses two columns of one name.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow::{Break, Continue};

use datafusion::sql::sqlparser::ast::{
    Expr, Function, Ident, Select, SelectItem, SetExpr, TableAlias, TableFactor, TableWithJoins,
    visit_expressions, visit_expressions_mut,
};

use super::tokens::FROM_LAST;
use super::visit::own_expressions;

/// An identifier as PostgreSQL reads it: in lower case unless it is quoted.
pub fn folded(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_ascii_lowercase() }
}

pub fn function_name(call: &Function) -> String {
    match &call.name.0[..] {
        [part] if let Some(name) = part.as_ident() => {
            let value = name.value.strip_suffix(FROM_LAST).unwrap_or(&name.value).to_owned();
            folded(&Ident { value, ..*name })
        }
        _ => call.name.to_string(),
    }
}

/// Gives an alias, ending in `suffix`, to each item that holds a window call and has none, and
/// says whether there was such an item. Numbers the names that repeat: `rank`, `rank_1`.
pub fn name_items(select: &mut Select, suffix: &str) -> bool {
    let mut names = Names::default();
    let mut unnamed = Vec::new();
    let mut repeated = Vec::new();
    let mut qualified = HashSet::new();
    let mut unqualified = HashSet::new();
    for (index, item) in select.projection.iter_mut().enumerate() {
        let (name, qualifier) = match item {
            SelectItem::ExprWithAlias { alias, .. } => (folded(alias), None),
            SelectItem::UnnamedExpr(expr) => {
                if holds_window_call(expr) {
                    unnamed.push((index, window_name(expr) + suffix));
                    continue;
                }
                plain_name(expr)
            }
            _ => continue,
        };
        // Columns of one name from different tables can stand side by side.
        let is_new = names.taken.insert(name.clone());
        let is_distinct = match qualifier {
            Some(table) => qualified.insert((table, name.clone())) && !unqualified.contains(&name),
            None => is_new && unqualified.insert(name.clone()),
        };
        if !is_distinct {
            repeated.push((index, name));
        }
    }
    let any_unnamed = !unnamed.is_empty();
    if any_unnamed {
        // An alias would hide an input column of its name from QUALIFY and HAVING.
        own_expressions(select, |expr| {
            if let Expr::Identifier(name) = expr {
                names.taken.insert(folded(name));
            }
        });
    }
    for (index, name) in repeated.into_iter().chain(unnamed) {
        let item = &mut select.projection[index];
        if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item {
            let alias = Ident::with_quote('"', names.unique(name));
            *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
        }
    }
    any_unnamed
}

/// In QUALIFY a column beats an alias of its name. DataFusion sees to that only for the columns of
/// a table that has a name.
pub fn name_subqueries(select: &mut Select) {
    if select.qualify.is_none() {
        return;
    }
    let tables = select.from.iter_mut().flat_map(|TableWithJoins { relation, joins }| {
        std::iter::once(relation).chain(joins.iter_mut().map(|join| &mut join.relation))
    });
    for (table, number) in tables.zip(1..) {
        if let TableFactor::Derived { alias: alias @ None, .. } = table {
            let name = Ident::with_quote('"', format!("subquery {number}"));
            *alias = Some(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
        }
    }
}

#[derive(Default)]
struct Names {
    taken: HashSet<String>,
    /// The last number given to each name.
    numbers: HashMap<String, usize>,
}

impl Names {
    fn unique(&mut self, name: String) -> String {
        let mut candidate = name.clone();
        let number = self.numbers.entry(name.clone()).or_default();
        while !self.taken.insert(candidate.clone()) {
            *number += 1;
            candidate = format!("{name}_{number}");
        }
        candidate
    }
}

/// Parentheses and casts do not change a column's name.
fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => bare(inner),
        _ => expr,
    }
}

/// The name of an item without an alias, and the table that it is qualified by.
fn plain_name(expr: &Expr) -> (String, Option<String>) {
    match bare(expr) {
        Expr::Identifier(name) => (folded(name), None),
        Expr::CompoundIdentifier(parts) if let [.., table, name] = &parts[..] => {
            (folded(name), Some(folded(table)))
        }
        other => (other.to_string(), None),
    }
}

/// Calls in subqueries count too, since their markers must not become part of a name.
fn holds_window_call(expr: &Expr) -> bool {
    let found = visit_expressions(expr, |part| match part {
        Expr::Function(call) if call.over.is_some() => Break(()),
        _ => Continue(()),
    });
    found.is_break()
}

/// `rank` for a call, and `x - lag(x)` for an expression around calls. A subquery has the name of
/// its column.
fn window_name(expr: &Expr) -> String {
    match bare(expr) {
        Expr::Function(call) if call.over.is_some() => function_name(call),
        Expr::Subquery(query)
            if let SetExpr::Select(select) = &*query.body
                && let [item] = &select.projection[..] =>
        {
            match item {
                SelectItem::UnnamedExpr(expr) => window_name(expr),
                SelectItem::ExprWithAlias { alias, .. } => folded(alias),
                _ => "subquery".into(),
            }
        }
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => plain_name(expr).0,
        other => {
            let mut shortened = other.clone();
            let _ = visit_expressions_mut(&mut shortened, |part| {
                if let Expr::Function(call) = part {
                    call.over = None;
                    call.name = vec![Ident::new(function_name(call))].into();
                }
                Continue::<()>(())
            });
            shortened.to_string()
        }
    }
}
