//! Any lateral subquery as ordinary joins, after Neumann and Kemper's "Unnesting Arbitrary Queries".
//!
//! The *domain* is the distinct values of the outer columns that the subquery uses. It is joined to
//! the subquery's leaves, and its columns are carried up through every node: an aggregate also
//! groups by them, a window or a LIMIT is partitioned by them. The result, which answers the
//! subquery for all outer values at once, is joined back to the left side on those columns.

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, NullEquality, Result, not_impl_err};
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, FetchType, Join, JoinType, Limit, LogicalPlan, LogicalPlanBuilder,
    SkipType, Window, ident, lit,
};
use transom_sql::WindowCall;

use super::conditions::replace;
use super::totals::or_zero;
use super::{Lateral, is_correlated};
use crate::plans::{columns, filter, named_as, numbered, project};

pub fn plan(lateral: &Lateral) -> Result<LogicalPlan> {
    let (left, names) = (lateral.left, lateral.names);
    // Each left row can then stand for itself, and nothing need be joined back.
    let row_by_row = !lateral.keeps_unmatched && is_row_by_row(lateral.subquery);
    let used = lateral.subquery.all_out_ref_exprs();
    let is_used = |column: &Column| {
        used.iter().any(|it| matches!(it, Expr::OuterReferenceColumn(_, it) if it == column))
    };
    let outer: Vec<_> =
        left.schema().columns().into_iter().filter(|it| row_by_row || is_used(it)).collect();
    let kind = if lateral.keeps_unmatched { JoinType::Left } else { JoinType::Inner };
    let results = named_as(columns(lateral.subquery.schema()), names);
    if outer.is_empty() {
        // Its outer columns are those of a query further out, which will see to them.
        let right = project(lateral.subquery.clone(), results)?;
        let condition = lateral.condition.clone().unwrap_or(lit(true));
        return LogicalPlanBuilder::from(left.clone()).join_on(right, kind, [condition])?.build();
    }
    // A subquery is larger than any inside it, so its size makes the names unique.
    let size = size(lateral.subquery);
    let own: Vec<_> =
        (0..outer.len()).map(|index| Column::from_name(format!("outer {size}.{index}"))).collect();
    let values = outer
        .iter()
        .zip(&own)
        .map(|(outer, own)| Expr::from(outer.clone()).alias(&own.name))
        .collect();
    let values = match row_by_row {
        true => project(left.clone(), values)?,
        false if is_volatile(lateral.source) => {
            return not_impl_err!(
                "this subquery cannot refer to rows that are made by a volatile function"
            );
        }
        false => LogicalPlanBuilder::from(project(lateral.source.clone(), values)?)
            .distinct()?
            .build()?,
    };
    let domain = Domain { values, outer, own };
    let answers = domain.push(lateral.subquery)?;
    if row_by_row {
        let joined =
            project(answers, [named_as(domain.columns(), left.schema()), results].concat())?;
        return filter(joined, lateral.condition.clone());
    }
    let answers = project(answers, [results, domain.columns()].concat())?;
    let joined = join_on_equal(
        left.clone(),
        answers,
        kind,
        (domain.outer, domain.own),
        lateral.condition.clone(),
    )?;
    project(joined, [columns(left.schema()), columns(names)].concat())
}

fn join_on_equal(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    keys: (Vec<Column>, Vec<Column>),
    condition: Option<Expr>,
) -> Result<LogicalPlan> {
    // The optimizer would make keys of its equalities, and then nulls would be equal there too.
    let condition = condition.map(Expr::is_true);
    LogicalPlanBuilder::from(left)
        .join_detailed(right, kind, keys, condition, NullEquality::NullEqualsNull)?
        .build()
}

fn is_row_by_row(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Filter, Projection, SubqueryAlias, Unnest, Values};
    !is_correlated(plan)
        || matches!(plan, Filter(_) | Projection(_) | SubqueryAlias(_) | Unnest(_) | Values(_))
            && plan.inputs().into_iter().all(is_row_by_row)
}

/// A window or a LIMIT further up depends on such an order, which a join would lose.
fn is_sorted(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Filter, Projection, Sort, SubqueryAlias};
    match plan {
        Filter(_) | Projection(_) | SubqueryAlias(_) => plan.inputs().into_iter().all(is_sorted),
        other => matches!(other, Sort(_)),
    }
}

fn size(plan: &LogicalPlan) -> usize {
    1 + plan.inputs().into_iter().map(size).sum::<usize>()
}

fn is_volatile(plan: &LogicalPlan) -> bool {
    plan.exists(|node| Ok(node.expressions().iter().any(Expr::is_volatile))).unwrap_or(true)
}

struct Domain {
    values: LogicalPlan,
    /// The columns of the left side, and what `values` calls each.
    outer: Vec<Column>,
    own: Vec<Column>,
}

impl Domain {
    fn columns(&self) -> Vec<Expr> {
        self.own.iter().cloned().map(Expr::Column).collect()
    }

    /// The expression with the domain's columns for the outer ones.
    fn local(&self, expr: &Expr) -> Result<Expr> {
        replace(expr.clone(), |part| match part {
            Expr::OuterReferenceColumn(_, column) => {
                Some(self.own[self.outer.iter().position(|it| it == column)?].clone().into())
            }
            _ => None,
        })
    }

    fn all_local(&self, exprs: &[Expr]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.local(expr)).collect()
    }

    /// `exprs` under the names of `plan`'s columns, then the domain's columns and `extra`.
    fn output(
        &self,
        input: LogicalPlan,
        exprs: &[Expr],
        plan: &LogicalPlan,
        extra: &[Expr],
    ) -> Result<LogicalPlan> {
        project(
            input,
            [&named_as(self.all_local(exprs)?, plan.schema()), &self.columns(), extra].concat(),
        )
    }

    /// The plan's rows for every value of the domain, with the domain's columns among its own.
    fn push(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        let builder = |input: &LogicalPlan| self.push(input).map(LogicalPlanBuilder::from);
        let union = |parts: Vec<LogicalPlan>| {
            let mut parts = parts.into_iter();
            let first = LogicalPlanBuilder::from(parts.next().unwrap_or_default());
            let all = parts.try_fold(first, LogicalPlanBuilder::union)?.build()?;
            let results = columns(all.schema());
            self.output(all, &results, plan, &[])
        };
        match plan {
            LogicalPlan::EmptyRelation(empty) if empty.produce_one_row => Ok(self.values.clone()),
            _ if !is_correlated(plan) && !is_sorted(plan) => {
                LogicalPlanBuilder::from(self.values.clone()).cross_join(plan.clone())?.build()
            }
            LogicalPlan::Filter(node) => {
                filter(self.push(&node.input)?, [self.local(&node.predicate)?])
            }
            LogicalPlan::Projection(node) => {
                self.output(self.push(&node.input)?, &node.expr, plan, &[])
            }
            LogicalPlan::SubqueryAlias(node) => {
                self.output(self.push(&node.input)?, &columns(node.input.schema()), plan, &[])
            }
            LogicalPlan::Sort(node) => {
                let keys = node.expr.iter().map(|key| Ok(key.with_expr(self.local(&key.expr)?)));
                builder(&node.input)?.sort(keys.collect::<Result<Vec<_>>>()?)?.build()
            }
            LogicalPlan::Limit(node) => self.limit(node),
            LogicalPlan::Aggregate(node) => self.aggregate(node, plan),
            LogicalPlan::Window(node) => self.window(node),
            LogicalPlan::Distinct(Distinct::All(input)) => builder(input)?.distinct()?.build(),
            LogicalPlan::Unnest(node) => builder(&node.input)?
                .unnest_columns_with_options(node.exec_columns.clone(), node.options.clone())?
                .build(),
            LogicalPlan::Values(node) => {
                let row = |row: &Vec<Expr>| self.output(self.values.clone(), row, plan, &[]);
                union(node.values.iter().map(row).collect::<Result<_>>()?)
            }
            LogicalPlan::Union(node) => {
                let part = |it: &LogicalPlan| {
                    self.output(self.push(it)?, &columns(it.schema()), plan, &[])
                };
                union(node.inputs.iter().map(|it| part(it)).collect::<Result<_>>()?)
            }
            LogicalPlan::Join(node) => self.join(node, plan),
            other => unsupported(&other.display().to_string()),
        }
    }

    fn join(&self, node: &Join, plan: &LogicalPlan) -> Result<LogicalPlan> {
        use JoinType::{Inner, Left, LeftAnti, LeftSemi};
        let mut join = node.clone();
        join.filter = node.filter.as_ref().map(|it| self.local(it)).transpose()?;
        match (is_correlated(&node.left), is_correlated(&node.right), node.join_type) {
            (_, false, Inner | Left | LeftSemi | LeftAnti) => {
                join.left = self.push(&node.left)?.into()
            }
            (false, true, Inner) => join.right = self.push(&node.right)?.into(),
            (_, true, Inner | Left | LeftSemi | LeftAnti) => {
                let copy = |own: &Expr| format!("{own} on the right");
                let mut outputs = columns(node.right.schema());
                outputs.extend(self.columns().iter().map(|own| own.clone().alias(copy(own))));
                join.right = project(self.push(&node.right)?, outputs)?.into();
                join.left = self.push(&node.left)?.into();
                if join.null_equality == NullEquality::NullEqualsNothing {
                    let keys = join.on.drain(..).map(|(left, right)| left.eq(right));
                    join.filter = keys.chain(join.filter).reduce(Expr::and).map(Expr::is_true);
                    join.null_equality = NullEquality::NullEqualsNull;
                }
                join.on.extend(self.columns().iter().map(|own| (own.clone(), ident(copy(own)))));
            }
            (.., other) => return unsupported(&format!("a {other} join")),
        }
        let joined = LogicalPlan::Join(join).recompute_schema()?;
        self.output(joined, &columns(plan.schema()), plan, &[])
    }

    fn aggregate(&self, node: &Aggregate, plan: &LogicalPlan) -> Result<LogicalPlan> {
        if matches!(node.group_expr[..], [Expr::GroupingSet(_), ..]) {
            return unsupported("GROUPING SETS");
        }
        let mut groups = named_as(
            self.all_local(&[&node.group_expr[..], &node.aggr_expr].concat())?,
            &node.schema,
        );
        let calls = groups.split_off(node.group_expr.len());
        let input = LogicalPlanBuilder::from(self.push(&node.input)?);
        if !groups.is_empty() {
            return input.aggregate([groups, self.columns()].concat(), calls)?.build();
        }
        // Without GROUP BY there is a row even for a value that matches nothing.
        let keys: Vec<_> =
            self.own.iter().map(|it| Column::from_name(format!("{} group", it.name))).collect();
        let groups = self.columns().into_iter().zip(&keys).map(|(own, key)| own.alias(&key.name));
        let totals = input.aggregate(groups, calls)?.build()?;
        let all = join_on_equal(
            self.values.clone(),
            totals,
            JoinType::Left,
            (self.own.clone(), keys),
            None,
        )?;
        let totals = columns(&node.schema).into_iter().zip(&node.aggr_expr);
        let totals: Vec<_> = totals.map(|(total, call)| or_zero(total, call)).collect();
        self.output(all, &totals, plan, &[])
    }

    fn window(&self, node: &Window) -> Result<LogicalPlan> {
        let results = node.schema.fields().iter().skip(node.input.schema().fields().len());
        let partitioned = node.window_expr.iter().zip(results).map(|(call, result)| {
            let Some(mut call) = WindowCall::from_expr(&self.local(call)?) else {
                return unsupported("a window function of the program's own");
            };
            call.partition_by.extend(self.columns());
            Ok(call.into_expr().alias(result.name()))
        });
        let calls = partitioned.collect::<Result<_>>()?;
        Window::try_new(calls, self.push(&node.input)?.into()).map(LogicalPlan::Window)
    }

    fn limit(&self, node: &Limit) -> Result<LogicalPlan> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
            (node.get_skip_type()?, node.get_fetch_type()?)
        else {
            return unsupported("a LIMIT that is not a plain number");
        };
        let number = Column::from_name(format!("{} number", self.own[0].name));
        let bound = |rows: usize| lit(i64::try_from(rows).unwrap_or(i64::MAX));
        let first = (skip > 0).then(|| Expr::from(number.clone()).gt(bound(skip)));
        let last =
            fetch.map(|fetch| Expr::from(number.clone()).lt_eq(bound(skip.saturating_add(fetch))));
        let kept = filter(self.numbered(&node.input, &number)?, first.into_iter().chain(last))?;
        self.output(kept, &columns(node.input.schema()), &node.input, &[])
    }

    /// Like [`push`](Self::push), with each row's place in its ORDER BY as one more column.
    fn numbered(&self, plan: &LogicalPlan, number: &Column) -> Result<LogicalPlan> {
        let (input, order) = match plan {
            LogicalPlan::Projection(node) if matches!(*node.input, LogicalPlan::Sort(_)) => {
                return self.output(
                    self.numbered(&node.input, number)?,
                    &node.expr,
                    plan,
                    &[number.clone().into()],
                );
            }
            LogicalPlan::Sort(node) => (&*node.input, &node.expr[..]),
            unordered => (unordered, &[][..]),
        };
        let order = order.iter().map(|key| Ok(key.with_expr(self.local(&key.expr)?)));
        numbered(self.push(input)?, self.columns(), order.collect::<Result<_>>()?, &number.name)
    }
}

fn unsupported<T>(what: &str) -> Result<T> {
    not_impl_err!("{what} is not supported in a subquery that uses columns of the outer query")
}
