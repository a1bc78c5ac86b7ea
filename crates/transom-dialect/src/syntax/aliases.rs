//! The names of a select list: choosing them and reusing them.

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Continue};

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Query, Select, SelectItem, VisitMut, VisitorMut,
};

use super::build::{folded, marked, take, text};
use super::expressions::folded_name;
use super::marks;

/// How many expressions reused aliases may add to one SELECT. Each reuse is a copy.
const MAX_COPIED: usize = 200_000;

/// Names each computed column before its expression is rewritten. As in PostgreSQL, a call is named
/// for its function and a cast for its operand. Where that would repeat a name, the text serves.
pub fn name_items(select: &mut Select) {
    fn short_name(expr: &Expr) -> Option<Ident> {
        match expr {
            Expr::Identifier(name) => Some(name.clone()),
            Expr::CompoundIdentifier(parts) => parts.last().cloned(),
            Expr::Cast { expr, .. } | Expr::Nested(expr) => short_name(expr),
            Expr::Function(call) => Some(Ident::with_quote('"', folded_name(call))),
            _ => None,
        }
    }
    let is_computed = |item: &SelectItem| matches!(item, SelectItem::UnnamedExpr(expr) if !matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_)));
    if !select.projection.iter().any(is_computed) {
        return;
    }
    let (mut uses, mut has_wildcard) = (HashMap::<_, usize>::new(), false);
    for item in &select.projection {
        match item {
            SelectItem::UnnamedExpr(expr) => {
                *uses.entry(short_name(expr).as_ref().map(folded)).or_default() += 1
            }
            SelectItem::ExprWithAlias { alias, .. } => {
                *uses.entry(Some(folded(alias))).or_default() += 1
            }
            _ => has_wildcard = true,
        }
    }
    for item in select.projection.iter_mut().filter(|item| is_computed(item)) {
        let SelectItem::UnnamedExpr(expr) = item else { continue };
        let short = short_name(expr).filter(|name| !has_wildcard && uses[&Some(folded(name))] == 1);
        let alias = short.unwrap_or_else(|| Ident::with_quote('"', expr.to_string()));
        *item = SelectItem::ExprWithAlias { expr: take(expr), alias };
    }
}

/// Marks the names that a USING clause has made one column of.
pub fn mark_merged(select: &mut Select, names: Vec<String>) {
    if !names.is_empty() {
        let aliases = names.into_iter().map(|name| (name.clone(), (text(name), 0))).collect();
        // The keys of DISTINCT ON must stay the same as those of ORDER BY.
        let distinct = select.distinct.take();
        let _ = select.visit(&mut Marker { aliases, ..Marker::new(marks::MERGED) });
        select.distinct = distinct;
    }
}

/// Lets later items and WHERE use an alias. An input column of the same name comes first.
pub fn reuse(select: &mut Select) -> Result<()> {
    let mut marker = Marker::new(marks::COLUMN_OR_ALIAS);
    let (count, has_filter) = (select.projection.len(), select.selection.is_some());
    for (index, item) in select.projection.iter_mut().enumerate() {
        marker.size = 0;
        if marker.aliases.is_empty() && !matches!(item, SelectItem::ExprWithAlias { .. }) {
            continue;
        }
        // A bare name would lose itself as the name of its column.
        if let SelectItem::UnnamedExpr(Expr::Identifier(_)) = item {
            continue;
        }
        let _ = item.visit(&mut marker);
        if marker.copied > MAX_COPIED {
            return plan_err!(
                "reused aliases exceed the limit of {MAX_COPIED} terms; use a subquery"
            );
        }
        if let SelectItem::ExprWithAlias { expr, alias } = item
            && (has_filter || index + 1 < count)
        {
            marker.aliases.entry(folded(alias)).or_insert_with(|| (expr.clone(), marker.size));
        }
    }
    let _ = select.selection.visit(&mut marker);
    Ok(())
}

/// Marks the names that are also aliases.
struct Marker {
    mark: &'static str,
    /// Each alias's expression, and how many terms it has.
    aliases: HashMap<String, (Expr, usize)>,
    size: usize,
    copied: usize,
    subqueries: usize,
}

impl Marker {
    fn new(mark: &'static str) -> Self {
        Self { mark, aliases: HashMap::new(), size: 0, copied: 0, subqueries: 0 }
    }
}

impl VisitorMut for Marker {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.subqueries += 1;
        Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.subqueries -= 1;
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.size += 1;
        if let (Expr::Identifier(name), 0) = (&*expr, self.subqueries)
            && let Some((aliased, size)) = self.aliases.get(&folded(name))
            && self.copied <= MAX_COPIED
        {
            (self.size, self.copied) = (self.size + size, self.copied + size);
            *expr = marked(take(expr), self.mark, aliased.clone());
        }
        Continue(())
    }
}
