//! Helpers for walking the syntax tree.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Function, Query, VisitMut, VisitorMut};

/// Calls `visit` on each expression that belongs to the node's own query, parents first.
pub fn own_expressions(node: &mut impl VisitMut, mut visit: impl FnMut(&mut Expr)) {
    let _ = node.visit(&mut OutsideSubqueries { depth: 0, visit: &mut visit });
}

/// Calls `visit` on each function call that belongs to the node's own query, parents first.
pub fn own_calls(node: &mut impl VisitMut, mut visit: impl FnMut(&mut Function)) {
    own_expressions(node, |expr| {
        if let Expr::Function(call) = expr {
            visit(call);
        }
    });
}

pub fn has_window_call(node: &mut impl VisitMut) -> bool {
    let mut found = false;
    own_calls(node, |call| found |= call.over.is_some());
    found
}

struct OutsideSubqueries<'a> {
    depth: usize,
    visit: &'a mut dyn FnMut(&mut Expr),
}

impl VisitorMut for OutsideSubqueries<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if self.depth == 0 {
            (self.visit)(expr);
        }
        ControlFlow::Continue(())
    }
}
