//! The joins that DataFusion refuses or misreads.

use std::mem::{replace, take};

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Join, JoinConstraint, JoinOperator, Select, TableFactor, TableWithJoins,
};

use super::build::{alias, binary, folded};
use super::marks;

pub fn respell(table: &mut TableWithJoins) -> Result<()> {
    for join in &mut table.joins {
        join.join_operator = match replace(&mut join.join_operator, JoinOperator::CrossApply) {
            JoinOperator::Semi(on) => JoinOperator::LeftSemi(on),
            JoinOperator::Anti(on) => JoinOperator::LeftAnti(on),
            // Snowflake's ASOF JOIN is always a left join.
            JoinOperator::AsOf { match_condition, constraint } => {
                join.global = true;
                JoinOperator::Left(JoinConstraint::On(match constraint {
                    JoinConstraint::On(keys) => binary(match_condition, BinaryOperator::And, keys),
                    JoinConstraint::None => match_condition,
                    _ => return plan_err!("MATCH_CONDITION with USING is not supported; use ON"),
                }))
            }
            other => other,
        };
    }
    Ok(())
}

/// DataFusion plans a lateral table only as the right side of a join.
pub fn attach_laterals(select: &mut Select) {
    let keeps_left = |join: &Join| {
        use JoinOperator::*;
        matches!(join.join_operator, Join(_) | Inner(_) | Left(_) | LeftOuter(_) | CrossJoin(_))
    };
    let is_lateral = |it: &TableFactor| matches!(it, TableFactor::Derived { lateral: true, .. });
    for mut table in take(&mut select.from) {
        let has_lateral =
            is_lateral(&table.relation) || table.joins.iter().any(|it| is_lateral(&it.relation));
        if select.from.is_empty()
            && let TableFactor::Derived { lateral, .. } = &mut table.relation
        {
            *lateral = false;
        }
        if !select.from.is_empty()
            && has_lateral
            && !table.joins.is_empty()
            && table.joins.iter().all(keeps_left)
        {
            // `a, b, c JOIN d` is `a CROSS JOIN b CROSS JOIN c JOIN d`.
            let mut tables = take(&mut select.from).into_iter();
            let mut all = tables.next().expect("FROM is not empty");
            let crossed = tables.map(|it| nested(it, None)).chain([table.relation]);
            all.joins.extend(crossed.map(|relation| Join {
                relation,
                global: false,
                join_operator: JoinOperator::CrossJoin(JoinConstraint::None),
            }));
            all.joins.extend(table.joins);
            table = all;
        }
        select.from.push(table);
    }
}

pub fn nested(table: TableWithJoins, name: Option<&str>) -> TableFactor {
    match table.joins.is_empty() {
        true => table.relation,
        false => TableFactor::NestedJoin { table_with_joins: table.into(), alias: name.map(alias) },
    }
}

/// The USING or NATURAL of a join that returns the columns of both its sides.
pub fn shared_columns(join: &mut Join) -> Option<&mut JoinConstraint> {
    use JoinOperator::*;
    let (Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on)
    | FullOuter(on)) = &mut join.join_operator
    else {
        return None;
    };
    matches!(on, JoinConstraint::Using(_) | JoinConstraint::Natural).then_some(on)
}

/// The names in a USING clause.
pub fn using_names(constraint: &JoinConstraint) -> Option<Vec<String>> {
    let JoinConstraint::Using(names) = constraint else { return None };
    Some(names.iter().filter_map(|name| name.0.last()?.as_ident()).map(folded).collect())
}

/// DataFusion lets us plan a table but not a join, so each ASOF, USING and NATURAL join is put in
/// parentheses with all that is on its left. Adds the names of USING to `shared`.
pub fn mark(mut table: TableWithJoins, shared: &mut Vec<String>) -> TableWithJoins {
    let mut prepare = |relation: &mut TableFactor, number: usize| match relation {
        TableFactor::NestedJoin { table_with_joins, .. } => {
            **table_with_joins = mark((**table_with_joins).clone(), shared);
        }
        // A column without a table cannot stand beside another of its name.
        TableFactor::Derived { alias: name @ None, .. } => {
            *name = Some(alias(&format!("joined subquery {number}")));
        }
        _ => {}
    };
    if !table.joins.is_empty() || matches!(table.relation, TableFactor::NestedJoin { .. }) {
        prepare(&mut table.relation, 0);
    }
    table.joins.iter_mut().zip(1..).for_each(|(join, number)| prepare(&mut join.relation, number));
    for mut join in take(&mut table.joins) {
        let names = shared_columns(&mut join).map(|it| using_names(it).unwrap_or_default());
        let is_ours = join.global || names.is_some();
        shared.extend(names.into_iter().flatten());
        table.joins.push(join);
        if is_ours {
            table =
                TableWithJoins { relation: nested(table, Some(marks::JOIN)), joins: Vec::new() };
        }
    }
    table
}
