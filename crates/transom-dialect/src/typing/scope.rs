//! Types one expression, given the columns that it can see.

use std::mem::take;
use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRewriter};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::expr::{
    Case, InList, InSubquery, ScalarFunction, SetQuantifier, WindowFunction,
};
use datafusion::logical_expr::{
    Between, BinaryExpr, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Subquery,
    binary_expr, lit,
};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use datafusion::physical_expr::create_physical_expr;
use transom_sql::WindowCall;

use super::Purpose;
use crate::arithmetic::{self, Arithmetic};
use crate::convert::Conversion;
use crate::functions::{self, Rewrite, implementation};
use crate::types::plain;
use crate::{aggregates, joins, typing};

pub struct Scope<'a> {
    schema: &'a DFSchema,
    /// The plans that the columns come from.
    pub(super) inputs: Vec<&'a LogicalPlan>,
    pub(super) outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    pub fn new(
        schema: &'a DFSchema,
        inputs: Vec<&'a LogicalPlan>,
        outer: Option<&'a Self>,
    ) -> Self {
        Self { schema, inputs, outer }
    }

    pub fn over(schema: &'a DFSchema) -> Self {
        Self::new(schema, Vec::new(), None)
    }

    pub fn above(input: &'a LogicalPlan) -> Self {
        Self::new(input.schema(), vec![input], None)
    }

    pub fn empty() -> Self {
        static EMPTY: LazyLock<DFSchema> = LazyLock::new(DFSchema::empty);
        Self::over(&EMPTY)
    }

    pub fn type_of(&self, expr: &Expr) -> Result<DataType> {
        // Asking DataFusion would walk all the operands again at each link of a long sum.
        match implementation::<Arithmetic>(expr) {
            Some(arithmetic) => Ok(arithmetic.result.clone()),
            None => expr.get_type(self.schema),
        }
    }

    /// The types of the values, however they are encoded.
    pub fn types_of(&self, exprs: &[Expr]) -> Result<Vec<DataType>> {
        exprs.iter().map(|expr| Ok(plain(&self.type_of(expr)?).clone())).collect()
    }

    /// The value of a typed expression that is the same in every row of every run.
    pub fn constant(&self, expr: &Expr) -> Option<ScalarValue> {
        if let Expr::Literal(value, _) = expr {
            return Some(value.clone());
        }
        let (schema, properties) = (Scope::empty().schema, ExecutionProps::new());
        if expr.any_column_refs() || expr.is_volatile() {
            return None;
        }
        let physical = create_physical_expr(expr, schema, &properties, &Default::default()).ok()?;
        let value = physical.evaluate(&RecordBatch::new_empty(Arc::clone(schema.inner()))).ok()?;
        ScalarValue::try_from_array(&value.into_array(1).ok().filter(|it| it.len() == 1)?, 0).ok()
    }

    /// An implicit cast.
    pub fn convert(&self, expr: Expr, to: &DataType) -> Result<Expr> {
        Conversion::new(&self.type_of(&expr)?, to).of(expr)
    }

    /// Intervals are ordered by their length, not field by field.
    pub fn sort_key(&self, key: Expr) -> Result<Expr> {
        match plain(&self.type_of(&key)?) {
            DataType::Interval(_) => Ok(self.unify(vec![key], Purpose::Compare)?.remove(0)),
            _ => Ok(key),
        }
    }

    /// Types a whole expression.
    pub fn retype(&self, expr: Expr) -> Result<Expr> {
        Ok(expr.transform_up(|expr| self.bind(expr).map(Transformed::yes))?.data)
    }

    /// Types the root of an expression whose operands are typed.
    pub fn bind(&self, expr: Expr) -> Result<Expr> {
        use Operator::{RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
        let expr = match expr {
            Expr::OuterReferenceColumn(field, column) => {
                let mut scopes = std::iter::successors(self.outer, |scope| scope.outer);
                let typed =
                    scopes.find_map(|scope| scope.schema.qualified_field_from_column(&column).ok());
                Expr::OuterReferenceColumn(
                    typed.map_or(field, |(_, field)| Arc::clone(field)),
                    column,
                )
            }
            Expr::Cast(cast) => return self.convert(*cast.expr, cast.field.data_type()),
            Expr::Negative(operand) if self.type_of(&operand)?.is_integer() => {
                let minus_one = lit(-1_i32);
                return arithmetic::bind(Operator::Multiply, *operand, minus_one, self);
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.is_numerical_operators() => {
                return arithmetic::bind(op, *left, *right, self);
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(op) => {
                let [left, right] = self.unify_array([*left, *right], Purpose::Compare)?;
                binary_expr(left, op, right)
            }
            Expr::Between(Between { expr, negated, low, high }) => {
                let above = self.bind((*expr).clone().gt_eq(*low))?;
                let within = above.and(self.bind(expr.lt_eq(*high))?);
                return Ok(if negated { !within } else { within });
            }
            Expr::InList(InList { expr, mut list, negated }) => {
                list.insert(0, *expr);
                let mut list = self.unify(list, Purpose::Compare)?;
                list.remove(0).in_list(list, negated)
            }
            Expr::Case(case) => Expr::Case(self.case(case)?),
            Expr::Like(like) => Expr::Like(functions::like(like)),
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch),
                right,
            }) => {
                let matches =
                    functions::matching(*left, *right, matches!(op, RegexIMatch | RegexNotIMatch));
                return Ok(if matches!(op, RegexMatch | RegexIMatch) { matches } else { !matches });
            }
            Expr::SimilarTo(like) => return Ok(functions::similar_to(like)),
            Expr::ScalarFunction(ScalarFunction { func, mut args }) => {
                if let Some(rewrite) = func.inner().downcast_ref::<Rewrite>() {
                    return rewrite.expand(args, self);
                }
                // DataFusion would make the float a decimal, and lose what is small, large or NaN.
                let types = self.types_of(&args)?;
                if types.iter().any(DataType::is_floating) {
                    for (argument, _) in
                        args.iter_mut().zip(types).filter(|(_, it)| it.is_decimal())
                    {
                        *argument = self.convert(take(argument), &DataType::Float64)?;
                    }
                }
                Expr::ScalarFunction(ScalarFunction { func, args })
            }
            Expr::WindowFunction(call) => Expr::WindowFunction(self.window(call)?),
            Expr::AggregateFunction(call) => aggregates::bind(call, self)?,
            Expr::ScalarSubquery(subquery) => {
                return self.subquery(subquery).map(Expr::ScalarSubquery);
            }
            Expr::Exists(mut exists) => {
                exists.subquery = self.subquery(exists.subquery)?;
                return Ok(Expr::Exists(exists));
            }
            Expr::InSubquery(mut test) => {
                (*test.expr, test.subquery) = self.compared_with(*test.expr, test.subquery)?;
                Expr::InSubquery(test)
            }
            Expr::SetComparison(mut test) => {
                (*test.expr, test.subquery) = self.compared_with(*test.expr, test.subquery)?;
                match (test.op, test.quantifier) {
                    (Operator::Eq, SetQuantifier::Any) | (Operator::NotEq, SetQuantifier::All) => {
                        let negated = test.op == Operator::NotEq;
                        Expr::InSubquery(InSubquery::new(test.expr, test.subquery, negated))
                    }
                    _ => Expr::SetComparison(test),
                }
            }
            other => other,
        };
        Ok(TypeCoercionRewriter::new(self.schema).f_up(expr)?.data)
    }

    fn window(&self, mut call: Box<WindowFunction>) -> Result<Box<WindowFunction>> {
        // The operands of a call start with its arguments.
        if matches!(call.fun.name(), "lag" | "lead")
            && WindowCall::from_expr(&Expr::WindowFunction(call.clone()))
                .is_some_and(|it| it.arguments.len() == 3)
            && let [value, _, default, ..] = &mut call.params.args[..]
        {
            [*value, *default] = self.unify_array([take(value), take(default)], Purpose::Store)?;
        }
        Ok(call)
    }

    fn case(&self, case: Case) -> Result<Case> {
        let unboxed = case.when_then_expr.into_iter().map(|(when, then)| (*when, *then));
        let (mut tests, mut results): (Vec<_>, Vec<_>) = unboxed.unzip();
        let branches = tests.len();
        if let Some(operand) = case.expr {
            tests.push(*operand);
            tests = self.unify(tests, Purpose::Compare)?;
        }
        results.extend(case.else_expr.map(|otherwise| *otherwise));
        let mut results = self.unify(results, Purpose::Store)?;
        let last = |exprs: &mut Vec<Expr>| exprs.split_off(branches).pop().map(Box::new);
        let (operand, otherwise) = (last(&mut tests), last(&mut results));
        let boxed = tests.into_iter().map(Box::new).zip(results.into_iter().map(Box::new));
        Ok(Case::new(operand, boxed.collect(), otherwise))
    }

    pub(super) fn subquery(&self, subquery: Subquery) -> Result<Subquery> {
        let plan = typing::retype(Arc::unwrap_or_clone(subquery.subquery), Some(self))?;
        let outer_ref_columns = plan.all_out_ref_exprs();
        Ok(Subquery { subquery: Arc::new(plan), outer_ref_columns, ..subquery })
    }

    /// Gives a value and the column of a subquery one type.
    fn compared_with(&self, value: Expr, subquery: Subquery) -> Result<(Expr, Subquery)> {
        let mut subquery = self.subquery(subquery)?;
        let Some((qualifier, field)) = subquery.subquery.schema().iter().next() else {
            return Ok((value, subquery));
        };
        let stand_in = Expr::OuterReferenceColumn(Arc::clone(field), (qualifier, field).into());
        let [value, stand_in] = self.unify_array([value, stand_in], Purpose::Compare)?;
        if !matches!(stand_in, Expr::OuterReferenceColumn(..)) {
            let converted = joins::as_local(stand_in)?.alias(field.name());
            let plan =
                LogicalPlanBuilder::from(Arc::clone(&subquery.subquery)).project([converted]);
            subquery.subquery = Arc::new(plan?.build()?);
        }
        Ok((value, subquery))
    }
}

fn is_comparison(operator: Operator) -> bool {
    use Operator::*;
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}
