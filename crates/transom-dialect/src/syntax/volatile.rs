//! PostgreSQL runs a WITH query once, and DataFusion once for each use. That differs only if the
//! query draws random values, so a second use of such a query is refused.

use std::ops::ControlFlow::{Break, Continue};

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{Expr, Query, Visit, visit_expressions, visit_relations};

use super::build::folded;
use super::expressions::folded_name;

pub fn check(query: &Query) -> Result<()> {
    let mut volatile: Vec<String> = Vec::new();
    for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
        let draws = visit_expressions(&cte.query, |expr| match expr {
            Expr::Function(call) if matches!(&*folded_name(call), "random" | "rand" | "uuid") => {
                Break(())
            }
            _ => Continue(()),
        });
        if draws.is_break() || volatile.iter().any(|name| uses(&cte.query, name) > 0) {
            let name = folded(&cte.alias.name);
            if uses(query, &name) - uses(&cte.query, &name) > 1 {
                return plan_err!(
                    "WITH {name} holds random values, so it may be used only once; make it a table with CREATE TABLE"
                );
            }
            volatile.push(name);
        }
    }
    Ok(())
}

fn uses(query: &impl Visit, name: &str) -> usize {
    let mut count = 0;
    let _ = visit_relations(query, |table| {
        count += usize::from(table.0[0].as_ident().is_some_and(|it| folded(it) == name));
        Continue::<()>(())
    });
    count
}
