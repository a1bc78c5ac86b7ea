//! Columns that several rows or queries share: VALUES, set operations and recursive queries.
//!
//! DataFusion fixes their types while it plans the SQL, before the operands' types are final, so
//! the casts that it added are taken off and chosen again.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::binary::type_union_resolution;
use datafusion::logical_expr::{
    Expr, Join, LogicalPlan, LogicalPlanBuilder, Projection, RecursiveQuery, Union, Values, ident,
};

use super::{Purpose, Scope, expressions, retype};
use crate::plans::{columns, numbered, project};
use crate::types::{MAX_DIGITS, digits};

fn uncast(expr: Expr) -> Expr {
    match expr {
        Expr::Cast(cast) => *cast.expr,
        Expr::Alias(mut alias) => {
            *alias.expr = uncast(*alias.expr);
            Expr::Alias(alias)
        }
        other => other,
    }
}

pub fn values(values: Values, outer: Option<&Scope>) -> Result<LogicalPlan> {
    let Values { schema, values: mut rows } = values;
    let nothing = DFSchema::empty();
    let scope = Scope::new(&nothing, Vec::new(), outer);
    let mut fields = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        let cells: Vec<_> =
            rows.iter_mut().map(|row| uncast(std::mem::take(&mut row[index]))).collect();
        let given = |cell: &&Expr| !cell.as_literal().is_some_and(|value| value.is_null());
        let planned = scope.types_of(&cells.iter().filter(given).cloned().collect::<Vec<_>>())?;
        // Otherwise the type is that of the column which an INSERT fills.
        let inferred = type_union_resolution(&planned).as_ref() == Some(field.data_type());
        let cells = cells.into_iter().map(|cell| scope.retype(cell)).collect::<Result<Vec<_>>>()?;
        let given: Vec<_> = cells.iter().filter(given).cloned().collect();
        let common = scope.common_type(&given, Purpose::Store)?.filter(|_| inferred);
        let to = common.unwrap_or_else(|| field.data_type().clone());
        for (row, cell) in rows.iter_mut().zip(cells) {
            row[index] = scope.convert(cell, &to)?;
        }
        fields.push(Field::new(field.name(), to, true));
    }
    let schema = Arc::new(Schema::new(fields).try_into()?);
    Ok(LogicalPlan::Values(Values { schema, values: rows }))
}

/// What stands for a column of a query when its common type with others is chosen.
fn stand_in(plan: &LogicalPlan, index: usize) -> Expr {
    let (qualifier, field) = plan.schema().qualified_field(index);
    let literal = match plan {
        LogicalPlan::Projection(projection) => Some(projection.expr[index].clone().unalias()),
        _ => None,
    };
    literal
        .filter(|expr| matches!(expr, Expr::Literal(..)))
        .unwrap_or_else(|| Expr::OuterReferenceColumn(Arc::clone(field), (qualifier, field).into()))
}

fn common_types(plans: &[&LogicalPlan]) -> Result<Vec<Option<DataType>>> {
    let common = |index| {
        let columns: Vec<_> = plans.iter().map(|plan| stand_in(plan, index)).collect();
        Scope::empty().common_type(&columns, Purpose::Store)
    };
    (0..plans[0].schema().fields().len()).map(common).collect()
}

fn converted(plan: Arc<LogicalPlan>, types: &[Option<DataType>]) -> Result<Arc<LogicalPlan>> {
    let columns = || plan.schema().iter().zip(types);
    if columns().all(|((_, field), to)| to.as_ref().is_none_or(|to| to == field.data_type())) {
        return Ok(plan);
    }
    let exprs = columns().map(|((qualifier, field), to)| {
        let column = Expr::from((qualifier, field));
        let column =
            Scope::above(&plan).convert(column, to.as_ref().unwrap_or(field.data_type()))?;
        Ok(column.alias_qualified(qualifier.cloned(), field.name()))
    });
    let projection = Projection::try_new(exprs.collect::<Result<_>>()?, Arc::clone(&plan))?;
    Ok(Arc::new(LogicalPlan::Projection(projection)))
}

pub fn union(union: Union) -> Result<LogicalPlan> {
    let types = common_types(&union.inputs.iter().map(|input| &**input).collect::<Vec<_>>())?;
    let inputs = union.inputs.into_iter().map(|input| converted(input, &types));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let fields =
        union.schema.iter().zip(inputs[0].schema().fields()).map(|((qualifier, old), new)| {
            (
                qualifier.cloned(),
                Arc::new(Field::clone(old).with_data_type(new.data_type().clone())),
            )
        });
    let schema = DFSchema::new_with_metadata(fields.collect(), union.schema.metadata().clone())?;
    Ok(LogicalPlan::Union(Union { inputs, schema: Arc::new(schema) }))
}

/// DataFusion plans both as a join on all the columns. With ALL, each row must cancel only one of
/// the other side's, so equal rows are numbered.
pub fn intersect_or_except(mut join: Join) -> Result<LogicalPlan> {
    let all = !matches!(*join.left, LogicalPlan::Distinct(_));
    let types = common_types(&[&join.left, &join.right])?;
    let outputs = columns(join.left.schema());
    let side = |plan, name| {
        let plan = converted(plan, &types)?;
        let keys = columns(plan.schema());
        if all { numbered(plan, keys, Vec::new(), name).map(Arc::new) } else { Ok(plan) }
    };
    (join.left, join.right) = (side(join.left, "left copy")?, side(join.right, "right copy")?);
    join.on.extend(all.then(|| (ident("left copy"), ident("right copy"))));
    project(expressions(LogicalPlan::Join(join), None)?, outputs)
}

/// Widens the columns until the recursive term gives the types that it reads.
pub fn recursive(query: RecursiveQuery, outer: Option<&Scope>) -> Result<LogicalPlan> {
    let step = match Arc::unwrap_or_clone(query.recursive_term) {
        LogicalPlan::Projection(mut projection) => {
            projection.expr = projection.expr.into_iter().map(uncast).collect();
            LogicalPlan::Projection(projection)
        }
        other => other,
    };
    let mut start = Arc::new(retype(Arc::unwrap_or_clone(query.static_term), outer)?);
    loop {
        let next = retype(reading(step.clone(), &query.name, &start)?, outer)?;
        let fields = || start.schema().fields().iter().map(|field| field.data_type());
        let widen = |(old, new): (&DataType, Option<DataType>)| match new {
            // A decimal whose scale grows at each step has no fixed scale.
            Some(new) if old.is_decimal() && digits(&new).1 > digits(old).1 => {
                Some(DataType::Float64)
            }
            Some(DataType::Decimal128(_, scale)) => Some(DataType::Decimal128(MAX_DIGITS, scale)),
            new => new.or(Some(old.clone())),
        };
        let types: Vec<_> = fields().zip(common_types(&[&start, &next])?).map(widen).collect();
        if fields().eq(types.iter().flatten()) {
            let next = converted(Arc::new(next), &types)?;
            let query = RecursiveQuery::try_new(query.name, start, next, query.is_distinct)?;
            return Ok(LogicalPlan::RecursiveQuery(query));
        }
        start = converted(start, &types)?;
    }
}

/// Makes the recursive term read rows of the same types as `start`.
fn reading(step: LogicalPlan, name: &str, start: &LogicalPlan) -> Result<LogicalPlan> {
    let nullable = start.schema().fields().iter().map(|it| Field::clone(it).with_nullable(true));
    let table = CteWorkTable::new(name, Arc::new(Schema::new(nullable.collect::<Vec<_>>())));
    let source = provider_as_source(Arc::new(table));
    let replace = |plan| match &plan {
        LogicalPlan::TableScan(scan)
            if source_as_provider(&scan.source).is_ok_and(|it| {
                it.downcast_ref::<CteWorkTable>().is_some_and(|it| it.name() == name)
            }) =>
        {
            let scan = LogicalPlanBuilder::scan(scan.table_name.clone(), Arc::clone(&source), None);
            scan?.build().map(Transformed::yes)
        }
        _ => Ok(Transformed::no(plan)),
    };
    Ok(step.transform_up_with_subqueries(replace)?.data)
}
