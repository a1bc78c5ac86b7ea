//! Finds the window calls of a plan, and follows each one's column to the query's result.

use std::convert::identity;
use std::iter::successors;
use std::rc::Rc;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::wording::{operation, written};
use super::{Test, Window, WindowCall};
use crate::session::Planned;
use crate::{Result, Session, Table};

/// A call, and where it stands.
pub(super) struct Site<'a> {
    session: &'a Session,
    query: &'a Planned,
    pub call: WindowCall,
    pub input: Arc<LogicalPlan>,
    /// The name that the plan gives the call's column.
    column: String,
    pub place: Rc<Place>,
    /// Whether its input can run alone: it is neither correlated nor recursive.
    pub stands_alone: bool,
}

/// A node of the plan, and the way from it to the root.
pub(super) struct Place {
    pub plan: LogicalPlan,
    /// The node above, and whether this is an input of it rather than a subquery.
    pub parent: Option<(Rc<Place>, bool)>,
}

impl Place {
    fn ancestors(&self) -> impl Iterator<Item = &LogicalPlan> {
        successors(Some(self), |place| Some(&place.parent.as_ref()?.0)).skip(1).map(|it| &it.plan)
    }
}

impl<'a> Site<'a> {
    /// The calls of `query`, those that are computed first coming first.
    pub fn all(session: &'a Session, query: &'a Planned) -> Result<Vec<Self>> {
        let mut sites: Vec<Self> = Vec::new();
        let mut waiting = vec![Rc::new(Place { plan: query.plan.clone(), parent: None })];
        while let Some(place) = waiting.pop() {
            let mut wait_for = |plan: &LogicalPlan, is_input| {
                let parent = Some((place.clone(), is_input));
                waiting.push(Rc::new(Place { plan: plan.clone(), parent }));
                Ok(TreeNodeRecursion::Continue)
            };
            for input in place.plan.inputs() {
                wait_for(input, true)?;
            }
            place.plan.apply_subqueries(|subquery| wait_for(subquery, false))?;

            let LogicalPlan::Window(node) = &place.plan else { continue };
            let repeats = |plan: &LogicalPlan| match plan {
                LogicalPlan::Subquery(subquery) => !subquery.outer_ref_columns.is_empty(),
                other => matches!(other, LogicalPlan::RecursiveQuery(_)),
            };
            let stands_alone = !place.ancestors().any(repeats);
            for expr in node.window_expr.iter().rev() {
                let Some(call) = WindowCall::from_expr(expr) else { continue };
                // A WITH query is in the plan once for each use.
                if !sites.iter().any(|site| site.call == call && site.input == node.input) {
                    let (input, place) = (node.input.clone(), place.clone());
                    let column = expr.qualified_name().1;
                    sites.push(Self { session, query, call, input, column, place, stands_alone });
                }
            }
        }
        sites.reverse();
        Ok(sites)
    }

    pub fn window(&self) -> Window {
        let (mut column, mut name, mut test) = (self.column.clone(), None, None);
        for plan in self.place.ancestors() {
            let filters = matches!(plan, LogicalPlan::Filter(_));
            let expressions = plan.expressions();
            test = test.or_else(|| expressions.iter().find_map(|it| test_of(it, &column, filters)));
            if !matches!(plan, LogicalPlan::Projection(_)) {
                continue;
            }
            let is_copy = |expr: &&Expr| is_column(expr, &column);
            let reads = |expr: &&Expr| expr.column_refs().iter().any(|it| it.name == column);
            let copy = expressions.iter().find(is_copy);
            let reader = copy.or_else(|| expressions.iter().find(reads));
            let found = reader.map(|expr| expr.qualified_name().1);
            name = name.or(found.clone().filter(|name| *name != self.column));
            match found.filter(|_| copy.is_some()) {
                Some(found) => column = found,
                None => break,
            }
        }
        let call = self.call.clone().map(identity, |operand| written(&operand));
        let name = name.unwrap_or_else(|| call.function.to_string());
        Window { name, call, takes_frame: true, test, evidence: None }
    }

    /// The rows of a plan that was built from the query's parts.
    pub fn table(&self, plan: LogicalPlan) -> Result<Table> {
        Table::planned(self.session, Planned { plan, ..self.query.clone() })
    }
}

fn is_column(expr: &Expr, name: &str) -> bool {
    match expr {
        Expr::Alias(alias) => is_column(&alias.expr, name),
        other => other.try_as_col().is_some_and(|column| column.name == name),
    }
}

fn test_of(expr: &Expr, column: &str, filters: bool) -> Option<Test> {
    let mut test = None;
    let search = expr.exists(|part| {
        if let Some((left, operator, Expr::Literal(number, _))) = operation(part)
            && is_column(left, column)
            && number.data_type().is_integer()
            && let Ok(ScalarValue::Int64(Some(number))) = number.cast_to(&DataType::Int64)
        {
            // Under an OR, a test drops no row by itself.
            let filters = filters && split_conjunction(expr).contains(&part);
            test = Test::new(&operator, number, filters);
        }
        Ok(test.is_some())
    });
    search.ok().and(test)
}
