//! The logical node of an ASOF join.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use datafusion::common::{DFSchemaRef, Result, plan_err};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    Expr, Extension, Join, JoinType, LogicalPlan, Operator, SortExpr, UserDefinedLogicalNodeCore,
    build_join_schema, expr_vec_fmt, lit,
};
use transom_core::{AsOfJoin, SortKey};

use super::conditions::Comparison;
use crate::functions::{Function, function, implementation};
use crate::plans::filter;

/// One of the join's conditions, from SQL planning until types are settled.
static MARK: Function = function!("asof", |_unused: i64| -> bool { Ok(true) });

pub fn asof_mark() -> Expr {
    MARK.call(vec![lit(0)])
}

fn is_mark(condition: &Expr) -> bool {
    implementation(condition) == Some(&MARK)
}

pub fn is_marked(join: &Join) -> bool {
    join.filter.iter().flat_map(split_conjunction).any(is_mark)
}

pub fn plan(join: Join) -> Result<LogicalPlan> {
    if !matches!(join.join_type, JoinType::Inner | JoinType::Left) {
        return plan_err!("an ASOF join must be an inner or a left join");
    }
    let (mut comparisons, mut on_right) = (Vec::new(), Vec::new());
    let within = |side: &LogicalPlan, expr: &Expr| {
        expr.any_column_refs()
            && expr.column_refs().into_iter().all(|it| side.schema().has_column(it))
    };
    for condition in join.filter.iter().flat_map(split_conjunction).filter(|it| !is_mark(it)) {
        match Comparison::of(condition, |it| within(&join.left, it), |it| within(&join.right, it)) {
            Some(comparison) => comparisons.push(comparison),
            None if within(&join.right, condition) => on_right.push(condition.clone()),
            None => {
                return plan_err!(
                    "each condition of an ASOF join must compare its two sides, or use only the right one"
                );
            }
        }
    }
    let (keys, times): (Vec<_>, Vec<_>) =
        comparisons.into_iter().partition(|it| it.operator == Operator::Eq);
    let Ok([time]) = <[_; 1]>::try_from(times) else {
        return plan_err!(
            "an ASOF join needs exactly one inequality, such as trades.time >= quotes.time"
        );
    };
    let search = Search {
        keys,
        time,
        ties: Vec::new(),
        limit: 1,
        keeps_unmatched: join.join_type == JoinType::Left,
    };
    search.between(
        Arc::unwrap_or_clone(join.left),
        filter(Arc::unwrap_or_clone(join.right), on_right)?,
    )
}

/// Which rows on the right a row on the left is joined to.
pub struct Search {
    pub keys: Vec<Comparison>,
    pub time: Comparison,
    /// The order of preference among rows of one time.
    pub ties: Vec<SortExpr>,
    pub limit: usize,
    pub keeps_unmatched: bool,
}

impl Search {
    pub fn between(self, left: LogicalPlan, right: LogicalPlan) -> Result<LogicalPlan> {
        let tie = |(index, key): (usize, &SortExpr)| SortKey {
            column: self.keys.len() + 1 + index,
            descending: !key.asc,
            nulls_first: key.nulls_first,
        };
        let join = AsOfJoin {
            keys: self.keys.len(),
            looks_back: self.time.looks_back(),
            takes_equal: matches!(self.time.operator, Operator::GtEq | Operator::LtEq),
            ties: self.ties.iter().enumerate().map(tie).collect(),
            limit: self.limit,
            keeps_unmatched: self.keeps_unmatched,
        };
        let pairs = self.keys.into_iter().chain([self.time]).map(|it| (it.left, it.right));
        let (mut operands, on_right): (Vec<_>, Vec<_>) = pairs.unzip();
        operands.extend(on_right.into_iter().chain(self.ties.into_iter().map(|key| key.expr)));
        Ok(LogicalPlan::Extension(Extension {
            node: Arc::new(AsOf::new(join, operands, left, right)?),
        }))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct AsOf {
    pub join: AsOfJoin,
    /// The left side's keys and time, then the right side's keys, time and ties.
    operands: Vec<Expr>,
    left: LogicalPlan,
    right: LogicalPlan,
    schema: DFSchemaRef,
}

impl AsOf {
    fn new(
        join: AsOfJoin,
        operands: Vec<Expr>,
        left: LogicalPlan,
        right: LogicalPlan,
    ) -> Result<Self> {
        let schema = Arc::new(build_join_schema(left.schema(), right.schema(), &JoinType::Left)?);
        Ok(Self { join, operands, left, right, schema })
    }

    /// Each input and the expressions that are read from it.
    pub fn sides(&self) -> [(&LogicalPlan, &[Expr]); 2] {
        let (on_left, on_right) = self.operands.split_at(self.join.keys + 1);
        [(&self.left, on_left), (&self.right, on_right)]
    }
}

impl PartialOrd for AsOf {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for AsOf {
    fn name(&self) -> &str {
        "AsOfJoin"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.left, &self.right]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        self.operands.clone()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [left, right] = self.sides().map(|(_, operands)| expr_vec_fmt!(operands));
        write!(f, "AsOfJoin: ({left}) to ({right}), {}", self.join)
    }

    fn with_exprs_and_inputs(
        &self,
        operands: Vec<Expr>,
        mut inputs: Vec<LogicalPlan>,
    ) -> Result<Self> {
        Self::new(self.join.clone(), operands, inputs.remove(0), inputs.remove(0))
    }

    fn necessary_children_exprs(&self, outputs: &[usize]) -> Option<Vec<Vec<usize>>> {
        let width = self.left.schema().fields().len();
        let (left, right): (Vec<usize>, Vec<usize>) =
            outputs.iter().partition(|index| **index < width);
        Some(vec![left, right.into_iter().map(|index| index - width).collect()])
    }
}
