//! What a CONTEXT clause leaves in a plan. It stays there when a view is used in another query.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

use crate::Database;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Hint {
    /// Into a database, or else into Transom.
    Move(Option<Arc<Database>>),
    ByCost(bool),
    InBulk(bool),
    /// For the plan that serves when rows turn out not to fit where they were to go.
    NoMoves,
    /// For the one that serves when a database turns out not to manage its steps.
    OnlyScans,
}

impl Hint {
    pub fn over(self, input: LogicalPlan) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(Hinted { hint: self, input }) })
    }

    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        let LogicalPlan::Extension(extension) = plan else { return None };
        extension.node.as_any().downcast_ref().map(|it: &Hinted| &it.hint)
    }
}

/// Filters, columns and limits pass down through it, so they apply before a move.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Hinted {
    hint: Hint,
    input: LogicalPlan,
}

impl PartialOrd for Hinted {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for Hinted {
    fn name(&self) -> &str {
        "Context"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        HashSet::new()
    }

    fn necessary_children_exprs(&self, columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![columns.to_vec()])
    }

    fn supports_limit_pushdown(&self) -> bool {
        true
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Context: {:?}", self.hint)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { hint: self.hint.clone(), input: inputs.remove(0) })
    }
}
