//! `USING` and `NATURAL` joins, whose shared columns are merged into one and come first.
//!
//! DataFusion takes the shared column from either side, even one that an outer join leaves null.

use std::sync::Arc;

use datafusion::common::{Column, DFSchema, Result, TableReference, plan_err};
use datafusion::logical_expr::{
    Expr, Join, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder,
};

use crate::functions::coalesce;
use crate::plans::{columns, project};

/// Starts the qualifier of a merged column, which therefore sorts before any table's name. The rest
/// is the table that it is a copy from, if there is one.
const MERGED: char = ' ';

fn table_of(column: &Column) -> &str {
    column.relation.as_ref().map_or("", TableReference::table)
}

fn is_merged(column: &Column) -> bool {
    table_of(column).starts_with(MERGED)
}

/// The column that `name` means, if it is a merged one.
pub fn merged_column(schema: &DFSchema, name: &str) -> Option<Column> {
    let all = schema.columns_with_unqualified_name(name);
    let mut merged = all.iter().filter(|it| is_merged(it));
    let only = merged.next().filter(|_| merged.next().is_none())?;
    // GROUP BY may then name it in either way.
    Some(all.iter().find(|it| table_of(it) == &table_of(only)[1..]).unwrap_or(only).clone())
}

/// The names that a natural join shares.
pub fn shared_names(join: &Join) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for name in join.left.schema().fields().iter().map(|field| field.name()) {
        if join.right.schema().has_column_with_unqualified_name(name) && !names.contains(name) {
            names.push(name.clone());
        }
    }
    names
}

/// The left and the right column of this name.
pub fn pair(join: &Join, name: &str) -> Result<[Expr; 2]> {
    let find = |side: &LogicalPlan, which| {
        let all = side.schema().columns_with_unqualified_name(name);
        match (merged_column(side.schema(), name), &all[..]) {
            (Some(column), _) => Ok(column.into()),
            (_, [column]) => Ok(column.clone().into()),
            (_, []) => plan_err!("column \"{name}\" of USING is not in the {which} table"),
            _ => plan_err!("column \"{name}\" of USING is in the {which} tables more than once"),
        }
    };
    Ok([find(&join.left, "left")?, find(&join.right, "right")?])
}

/// Puts the merged columns in front of the join's.
pub fn merge(join: Join, names: &[String]) -> Result<LogicalPlan> {
    let mut others = columns(&join.schema);
    others
        .retain(|it| it.try_as_col().is_some_and(|it| !is_merged(it) || !names.contains(&it.name)));
    let (mut merged, mut hidden) = (Vec::new(), Vec::new());
    for name in names {
        let [left, right] = pair(&join, name)?;
        let of_both = format!("{MERGED}{}", right.try_as_col().map_or("", table_of));
        let value = match join.join_type {
            JoinType::Full => coalesce().call(vec![left, right]),
            JoinType::Right => right,
            _ => left,
        };
        let table = format!("{MERGED}{}", value.try_as_col().map_or(&*of_both, table_of));
        let column = Column::new(Some(TableReference::bare(table)), name);
        merged.push(value.alias_qualified(column.relation.clone(), name));
        let twins = others.iter().filter(|it| it.try_as_col().is_some_and(|it| it.name == *name));
        hidden.extend(twins.map(|twin| (column.clone().into(), twin.clone())));
    }
    // Of the columns that a USING join pairs, `*` shows only the first by name. So a join to
    // nothing tells it which to hide, until `unmark` removes it.
    let left = project(LogicalPlan::Join(join.clone()), [merged, others].concat())?;
    Ok(LogicalPlan::Join(Join {
        schema: Arc::clone(left.schema()),
        left: Arc::new(left),
        right: Arc::new(LogicalPlanBuilder::empty(true).build()?),
        on: hidden,
        filter: None,
        join_type: JoinType::Inner,
        join_constraint: JoinConstraint::Using,
        ..join
    }))
}

pub fn unmark(plan: LogicalPlan) -> LogicalPlan {
    match plan {
        LogicalPlan::Join(Join { left, right, join_constraint: JoinConstraint::Using, .. })
            if right.schema().fields().is_empty() =>
        {
            Arc::unwrap_or_clone(left)
        }
        other => other,
    }
}
