//! Decides which filters may run before a window.
//!
//! A condition may do so only if it keeps or drops whole partitions of every call. DataFusion's
//! rule cannot see our keys, and would move `random() < 0.5` because that reads no other column.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, Result};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, ExprSchemable, Filter, LogicalPlan, Window};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::expr::{any_part, carried, is_subquery, unaliased};

/// Takes the place of DataFusion's rule, and leaves it every filter that is not on a window.
#[derive(Debug)]
pub struct GuardedPushDown {
    pub inner: Arc<dyn OptimizerRule + Send + Sync>,
    pub shortcuts: bool,
}

impl GuardedPushDown {
    pub const NAME: &str = "push_down_filter";
}

impl OptimizerRule for GuardedPushDown {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.inner.apply_order()
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let (mut filters, mut base) = (Vec::new(), &plan);
        while let LogicalPlan::Filter(filter) = base {
            filters.push(&filter.predicate);
            base = &filter.input;
        }
        let (LogicalPlan::Window(window), false) = (base, filters.is_empty()) else {
            return self.inner.rewrite(plan, config);
        };
        let keys = shared_keys(window);
        let conditions = filters.iter().rev().flat_map(|filter| split_conjunction(filter));
        let (before, after): (Vec<_>, Vec<_>) = conditions.partition(|condition| {
            self.shortcuts
                && !condition.is_volatile()
                && !condition.contains_outer()
                && !any_part(condition, is_subquery)
                && condition.column_refs().is_subset(&keys)
        });
        if before.is_empty() && filters.len() == 1 {
            return Ok(Transformed::no(plan));
        }
        let input = filtered(before, window.input.clone())?;
        let window = Arc::new(LogicalPlan::Window(Window { input, ..window.clone() }));
        Ok(Transformed::yes(Arc::unwrap_or_clone(filtered(after, window)?)))
    }
}

pub(super) fn filtered(
    conditions: Vec<&Expr>,
    input: Arc<LogicalPlan>,
) -> Result<Arc<LogicalPlan>> {
    Ok(match conjunction(conditions.into_iter().cloned()) {
        Some(predicate) => Arc::new(LogicalPlan::Filter(Filter::try_new(predicate, input)?)),
        None => input,
    })
}

/// The columns by which every call is partitioned.
fn shared_keys(window: &Window) -> HashSet<&Column> {
    let keys = window.window_expr.iter().map(|call| {
        let keys = match (carried(call), unaliased(call)) {
            (Some((shape, operands)), _) => {
                shape.partition_by.iter().map(|&position| &operands[position]).collect()
            }
            (None, Expr::WindowFunction(call)) => call.params.partition_by.iter().collect(),
            _ => Vec::new(),
        };
        keys.into_iter().filter_map(Expr::try_as_col).collect::<HashSet<_>>()
    });
    let mut keys = keys.reduce(|left, right| &left & &right).unwrap_or_default();
    keys.retain(|&key| {
        let data_type = Expr::Column(key.clone()).get_type(window.input.schema());
        data_type.is_ok_and(|data_type| equal_means_identical(&data_type))
    });
    keys
}

/// A condition can tell -0.0 from 0.0, or a day from 24 hours, though they share a partition.
fn equal_means_identical(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => equal_means_identical(values),
        DataType::Interval(_) | DataType::RunEndEncoded(..) => false,
        other => !other.is_floating() && !other.is_nested(),
    }
}
