//! Numbers a select item whose name is among those that a `*` stands for.
//!
//! DataFusion refuses two columns of one name, so `SELECT *, lag(x) OVER () AS x` gives `x_1`.

use std::collections::{HashMap, HashSet};

use datafusion::sql::sqlparser::ast::{Expr, Ident, SelectItem};

/// `outputs` has the names of each item's columns. Returns the aliases that were changed.
pub(crate) fn number(items: &mut [SelectItem], outputs: &mut [Vec<String>]) -> Vec<String> {
    let mut starred = HashMap::new();
    for (index, (item, names)) in items.iter().zip(&*outputs).enumerate().rev() {
        if matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)) {
            starred.extend(names.iter().map(|name| (name.clone(), index)));
        }
    }
    let mut changed = Vec::new();
    if starred.is_empty() {
        return changed;
    }
    let mut taken: HashSet<_> = outputs.iter().flatten().cloned().collect();
    for (index, (item, names)) in items.iter_mut().zip(outputs).enumerate() {
        let [name] = &mut names[..] else { continue };
        let Some(&star) = starred.get(name) else { continue };
        let expr = match item {
            SelectItem::UnnamedExpr(expr @ (Expr::Identifier(_) | Expr::CompoundIdentifier(_))) => {
                expr.clone()
            }
            // An alias before the `*` has the first claim to its name.
            SelectItem::ExprWithAlias { expr, .. } if index > star => {
                changed.push(name.clone());
                expr.clone()
            }
            _ => continue,
        };
        let free = (1..).map(|n| format!("{name}_{n}")).find(|free| taken.insert(free.clone()));
        *name = free.unwrap_or_default();
        *item = SelectItem::ExprWithAlias { expr, alias: Ident::with_quote('"', &*name) };
    }
    changed
}
