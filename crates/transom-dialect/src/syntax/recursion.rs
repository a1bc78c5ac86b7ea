//! A recursive query's columns widen to hold what its steps give. DataFusion refuses a step that
//! is wider than the start, so the step's types are hidden from it.

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{Query, SetExpr, SetOperator, TableFactor};

use super::build::{around, query};
use super::marks;

pub fn mark_steps(outer: &mut Query) -> Result<()> {
    let Some(with) = outer.with.as_mut().filter(|with| with.recursive) else { return Ok(()) };
    for table in &mut with.cte_tables {
        let SetExpr::SetOperation { op: SetOperator::Union, right, .. } = &mut *table.query.body
        else {
            continue;
        };
        let step = Query { body: right.clone(), ..*query("SELECT 1")? };
        *right = around("SELECT * FROM (SELECT 1) AS step", step)?.body;
        if let SetExpr::Select(select) = &mut **right
            && let TableFactor::Derived { alias: Some(alias), .. } = &mut select.from[0].relation
        {
            alias.name.value = marks::STEP.to_owned();
        }
    }
    Ok(())
}
