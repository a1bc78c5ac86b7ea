//! Hooks in DataFusion's SQL planner. An operator's meaning depends on types that are not final
//! yet, so each becomes a [`Rewrite`].

use std::mem::replace;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::functions_nested::expr_fn::array_has_any;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannedRelation, PlannerResult, RawBinaryExpr, RawFieldAccessExpr,
    RelationPlanner, RelationPlannerContext, RelationPlanning, TypePlanner,
};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess, LogicalPlan, Operator};
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, ExactNumberInfo, JoinConstraint, TableFactor, TableWithJoins,
    TimezoneInfo,
};

use crate::arithmetic;
use crate::convert::{Target, explicit};
use crate::functions::{self, Rewrite};
use crate::joins::{asof_mark, using};
use crate::plans::{columns, named_as, project};
use crate::syntax::joins::{nested, shared_columns, using_names};
use crate::syntax::marks;
use crate::types::{self, INTERVAL, TEXT, TIME, is_date, is_span, plain};

#[derive(Debug)]
pub struct Planner;

impl ExprPlanner for Planner {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::*;
        let RawBinaryExpr { op, mut left, mut right } = raw;
        let is_list = |expr: &Expr| expr.get_type(schema).is_ok_and(|it| it.is_nested());
        let arithmetic = |operator: Operator| {
            Rewrite::new(operator.to_string(), move |operands, scope| {
                let [left, right] = functions::exactly("an operator", operands, scope)?;
                arithmetic::bind(operator, left, right, scope)
            })
        };
        if matches!(
            op,
            Plus | Minus | Multiply | Divide | Modulo | Eq | NotEq | Lt | LtEq | Gt | GtEq
        ) {
            left = read_as_other(left, &op, &right, schema)?;
            right = read_as_other(right, &op, &left, schema)?;
        }
        let rewrite = match &op {
            Plus => arithmetic(Operator::Plus),
            Minus => arithmetic(Operator::Minus),
            Multiply => arithmetic(Operator::Multiply),
            Divide => arithmetic(Operator::Divide),
            Modulo => arithmetic(Operator::Modulo),
            DuckIntegerDivide => functions::integer_division(),
            StringConcat if !is_list(&left) && !is_list(&right) => functions::concatenation(),
            PGOverlap => return Ok(PlannerResult::Planned(array_has_any(left, right))),
            Custom(mark) => return marked(mark, left, right, schema),
            _ => return Ok(PlannerResult::Original(RawBinaryExpr { op, left, right })),
        };
        Ok(PlannerResult::Planned(rewrite.call(vec![left, right])))
    }

    fn plan_extract(&self, arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(functions::extract().call(arguments)))
    }

    fn plan_substring(&self, arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(functions::substring().call(arguments)))
    }

    /// Before its first item a list has nulls, where DataFusion counts from its end.
    fn plan_field_access(
        &self,
        mut raw: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let is_map = matches!(raw.expr.get_type(schema), Ok(DataType::Map(..)));
        if let (GetFieldAccess::ListIndex { key }, false) = (&mut raw.field_access, is_map) {
            match key.as_literal() {
                Some(ScalarValue::Int64(Some(index @ ..0))) => {
                    return plan_err!(
                        "the subscript {index} is always null; to count from the end, use list_extract"
                    );
                }
                Some(_) => {}
                None => **key = functions::SUBSCRIPT.call(vec![std::mem::take(key)]),
            }
        }
        if let GetFieldAccess::ListRange { start, stop, .. } = &mut raw.field_access {
            for bound in [start, stop] {
                if let Some(ScalarValue::Int64(Some(index @ ..0))) = bound.as_literal() {
                    return plan_err!(
                        "a slice cannot end at {index}; to count from the end, use list_slice"
                    );
                }
                **bound = functions::SUBSCRIPT.call(vec![std::mem::take(bound)]);
            }
        }
        Ok(PlannerResult::Original(raw))
    }
}

/// A quoted constant takes the type of the other operand, where DataFusion would refuse the pair.
fn read_as_other(
    operand: Expr,
    op: &BinaryOperator,
    other: &Expr,
    schema: &DFSchema,
) -> Result<Expr> {
    if !matches!(operand, Expr::Literal(ScalarValue::Utf8(_), _)) {
        return Ok(operand);
    }
    let Ok(other) = other.get_type(schema) else { return Ok(operand) };
    let scales = matches!(op, BinaryOperator::Multiply | BinaryOperator::Divide);
    let target = match plain(&other) {
        it if is_span(it) && !scales => Target::Type(INTERVAL),
        it if is_date(it) && *op == BinaryOperator::Minus => Target::Type(DataType::Date32),
        it if it.is_decimal() || is_span(it) => Target::Numeric,
        it if it.is_numeric() || *it == DataType::Boolean => Target::Type(it.clone()),
        _ => return Ok(operand),
    };
    explicit(operand, target, false)
}

/// Plans what the syntax pass carried here as an operator.
fn marked(
    mark: &str,
    left: Expr,
    right: Expr,
    schema: &DFSchema,
) -> Result<PlannerResult<RawBinaryExpr>> {
    let lenient = mark == marks::TRY_CAST;
    Ok(PlannerResult::Planned(match (mark, right) {
        (marks::CAST | marks::TRY_CAST, Expr::Cast(cast)) => {
            explicit(left, Target::Type(cast.field.data_type().clone()), lenient)?
        }
        (marks::CAST | marks::TRY_CAST, Expr::Literal(ScalarValue::Int64(Some(length)), _)) => {
            explicit(left, Target::Text { length }, lenient)?
        }
        (marks::CAST | marks::TRY_CAST, _) => explicit(left, Target::Numeric, lenient)?,
        (marks::COLUMN_OR_ALIAS, aliased) => match &left {
            Expr::Column(column)
                if schema.fields_with_unqualified_name(&column.name).is_empty() =>
            {
                if aliased.is_volatile() {
                    return plan_err!(
                        "{column} is different each time, so its alias cannot be reused; use a subquery"
                    );
                }
                aliased
            }
            _ => left,
        },
        (marks::MERGED, name) => {
            let name = name.as_literal().and_then(|name| name.try_as_str()?);
            name.and_then(|name| using::merged_column(schema, name)).map_or(left, Expr::from)
        }
        (_, right) => {
            let op = BinaryOperator::Custom(mark.to_owned());
            return Ok(PlannerResult::Original(RawBinaryExpr { op, left, right }));
        }
    }))
}

impl TypePlanner for Planner {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        use ast::DataType::*;
        let data_type = match sql_type {
            Float(ExactNumberInfo::Precision(..=24)) => DataType::Float32,
            Float(_)
            | Float64
            | Numeric(ExactNumberInfo::None)
            | Decimal(ExactNumberInfo::None) => DataType::Float64,
            Int64 => DataType::Int64,
            HugeInt => DataType::Decimal128(types::MAX_DIGITS, 0),
            UBigInt => DataType::UInt64,
            Character(_) | CharacterVarying(_) | CharVarying(_) => TEXT,
            Datetime(None) => types::TIMESTAMP,
            // Nanoseconds would end in the year 2262.
            Timestamp(precision, zone) => {
                let unit = match precision {
                    Some(0) => TimeUnit::Second,
                    Some(3) => TimeUnit::Millisecond,
                    None | Some(6) => TimeUnit::Microsecond,
                    Some(9) => TimeUnit::Nanosecond,
                    Some(_) => {
                        return plan_err!(
                            "{sql_type} is not supported; use a precision of 0, 3, 6 or 9"
                        );
                    }
                };
                let zoned = matches!(zone, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone);
                DataType::Timestamp(unit, zoned.then(|| types::UTC.into()))
            }
            Time(None | Some(6), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => TIME,
            Time(Some(9), TimezoneInfo::None) => DataType::Time64(TimeUnit::Nanosecond),
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", data_type, true))))
    }
}

impl RelationPlanner for Planner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        Ok(match relation {
            TableFactor::NestedJoin { table_with_joins, alias: Some(alias) }
                if alias.name.value == marks::JOIN =>
            {
                let plan = last_join(*table_with_joins, context)?;
                RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None)))
            }
            TableFactor::Derived { lateral, subquery, alias: Some(alias), sample }
                if alias.name.value == marks::STEP =>
            {
                let step = context.plan(TableFactor::Derived {
                    lateral,
                    subquery,
                    alias: None,
                    sample,
                })?;
                let untyped =
                    columns(step.schema()).into_iter().map(|it| Rewrite::untyped().call(vec![it]));
                let exprs = named_as(untyped, step.schema());
                RelationPlanning::Planned(Box::new(PlannedRelation::new(
                    project(step, exprs)?,
                    None,
                )))
            }
            other => RelationPlanning::Original(Box::new(other)),
        })
    }
}

/// Plans tables whose last join is an ASOF, USING or NATURAL one.
fn last_join(
    mut tables: TableWithJoins,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    let is_asof = tables.joins.last().is_some_and(|join| join.global);
    let always = JoinConstraint::On(ast::Expr::value(ast::Value::Boolean(true)));
    let shared = tables.joins.last_mut().and_then(shared_columns).map(|it| replace(it, always));
    let LogicalPlan::Join(mut join) = context.plan(nested(tables, None))? else {
        return plan_err!("this join is not supported");
    };
    let names = shared.map(|it| using_names(&it).unwrap_or_else(|| using::shared_names(&join)));
    let names = names.unwrap_or_default();
    let mut conditions = Vec::from_iter(join.filter.take().filter(|_| names.is_empty()));
    for name in &names {
        let [left, right] = using::pair(&join, name)?;
        let is_time = is_asof && names.last() == Some(name);
        conditions.push(if is_time { left.gt_eq(right) } else { left.eq(right) });
    }
    join.filter = conjunction(conditions.into_iter().chain(is_asof.then(asof_mark)));
    if names.is_empty() { Ok(LogicalPlan::Join(join)) } else { using::merge(join, &names) }
}
