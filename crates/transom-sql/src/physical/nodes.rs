//! The logical nodes that stand for our operators. They exist only after the optimizer has run.

use std::cmp::Ordering;
use std::fmt::{self, Formatter};
use std::sync::Arc;

use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub input: Arc<LogicalPlan>,
    pub schema: DFSchemaRef,
    pub operator: Operator,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub enum Operator {
    Windows(Windows),
    /// Keeps the order of its input, which is a sort if `sorted`.
    InOrder {
        sorted: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub struct Windows {
    pub calls: Vec<Expr>,
    /// Each output column's position among the input's columns followed by the calls' results.
    pub outputs: Vec<usize>,
    /// Calls, each with the greatest result that the filter above lets through.
    pub rank_limits: Vec<(usize, u64)>,
    /// Its rows are the query's result, so no operator would gain from having them shared out.
    pub is_last: bool,
}

impl Node {
    pub fn in_order(input: Arc<LogicalPlan>, sorted: bool) -> LogicalPlan {
        Self { schema: input.schema().clone(), input, operator: Operator::InOrder { sorted } }
            .plan()
    }

    /// The node at the top of the plan and its calls, if it is a window operator.
    pub fn windows(plan: &LogicalPlan) -> Option<(&Self, &Windows)> {
        let LogicalPlan::Extension(extension) = plan else { return None };
        let node = extension.node.as_any().downcast_ref::<Self>()?;
        match &node.operator {
            Operator::Windows(windows) => Some((node, windows)),
            Operator::InOrder { .. } => None,
        }
    }

    pub fn plan(self) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(self) })
    }
}

impl PartialOrd for Node {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let ordering = (&self.input, &self.operator).partial_cmp(&(&other.input, &other.operator));
        ordering.filter(|ordering| ordering.is_ne() || self == other)
    }
}

impl UserDefinedLogicalNodeCore for Node {
    fn name(&self) -> &str {
        match self.operator {
            Operator::Windows(_) => "TransomWindow",
            Operator::InOrder { .. } => "InOrder",
        }
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    /// No rule rewrites the calls any more, and they hold no subquery that needs planning.
    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    /// The physical plan lists the calls, by window.
    fn fmt_for_explain(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.name())
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { input: Arc::new(inputs.swap_remove(0)), ..self.clone() })
    }
}
