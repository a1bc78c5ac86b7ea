//! A [`WindowCall`] as a DataFusion expression.
//!
//! DataFusion's window expression has no place for half of the clauses, so it is used as a bare
//! carrier: its function holds the call's [`Shape`], and its arguments are all the operands, keys
//! included. Every rule that rewrites expressions thus reaches every operand. And since all calls
//! seem to be `OVER ()`, those of one SELECT share one `Window` node, however many windows they use.

use std::convert::identity;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, internal_datafusion_err, plan_err};
use datafusion::logical_expr::expr::{self, ScalarFunction, WindowFunctionParams};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Case, ColumnarValue, Expr, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility,
    WindowFunctionDefinition, cast, lit,
};
use transom_core::Kind;

use crate::WindowCall;
use crate::call::Shape;

impl WindowCall {
    /// An expression for `DataFrame::select`, `DataFrame::window` or `LogicalPlanBuilder::window`.
    pub fn into_expr(self) -> Expr {
        self.into_numbered_expr(None)
    }

    /// Two calls of `max(random())` are computed apart if their numbers differ.
    pub(crate) fn into_numbered_expr(mut self, number: Option<usize>) -> Expr {
        match self.function.kind() {
            Kind::Aggregate => self.guard_arguments(),
            Kind::Series => self.arguments = self.arguments.into_iter().map(hide_calls).collect(),
            Kind::Ranking | Kind::Offset | Kind::Value => {}
        }
        let name = number.map_or_else(|| self.unique_name(), |number| format!("{self} #{number}"));
        self.carry(name)
    }

    /// The call that an expression, or an alias of it, was made from.
    pub fn from_expr(expr: &Expr) -> Option<Self> {
        let (shape, operands) = carried(expr)?;
        Some(shape.join(operands)?.map(identity, Expr::clone))
    }

    /// Makes an expression of this name, with the operands as they are.
    pub(crate) fn carry(self, name: String) -> Expr {
        let (shape, operands) = self.split();
        let carrier = AggregateUDF::new_from_impl(Carrier { name, shape });
        expr::WindowFunction::new(Arc::new(carrier), operands).into()
    }

    /// Different calls need different names, but the text of an expression leaves out subqueries,
    /// some parentheses and the clauses of a hidden call. Such a call gets a number as well.
    fn unique_name(&self) -> String {
        let is_operation = |part: &Expr| matches!(part, Expr::BinaryExpr(_));
        let is_vague = |part: &Expr| match part {
            Expr::BinaryExpr(binary) => is_operation(&binary.right),
            Expr::Not(inner) | Expr::IsNull(inner) | Expr::IsNotNull(inner) => is_operation(inner),
            _ => is_subquery(part) || hidden_call(part).is_some(),
        };
        if !self.clone().split().1.iter().any(|operand| any_part(operand, is_vague)) {
            return self.to_string();
        }
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        format!("{self} #{}", hasher.finish() as u32)
    }

    /// Keeps rows that FILTER rejects from being evaluated: `sum(a / b) FILTER (WHERE b > 0)`.
    fn guard_arguments(&mut self) {
        // A volatile condition would choose other rows here than in the filter itself.
        let conditions = self.filter.iter().flat_map(split_conjunction);
        let Some(guard) = conjunction(conditions.filter(|part| !part.is_volatile()).cloned())
        else {
            return;
        };
        let keys = self.own_order.iter_mut().map(|key| &mut key.expr);
        for operand in self.arguments.iter_mut().chain(keys) {
            if !matches!(operand, Expr::Column(_)) && operand.any_column_refs() {
                // The optimizer would turn `CASE WHEN guard` around a condition into an AND.
                let subject = Box::new(cast(guard.clone(), DataType::Boolean));
                let branch = (Box::new(lit(true)), Box::new(std::mem::take(operand)));
                *operand = Expr::Case(Case::new(Some(subject), vec![branch], None));
            }
        }
    }
}

/// The shape and the operands of a call, under any alias.
pub(crate) fn carried(expr: &Expr) -> Option<(&Shape, &[Expr])> {
    let Expr::WindowFunction(window) = unaliased(expr) else { return None };
    let WindowFunctionDefinition::AggregateUDF(function) = &window.fun else { return None };
    Some((&function.inner().downcast_ref::<Carrier>()?.shape, &window.params.args))
}

pub(crate) fn unaliased(mut expr: &Expr) -> &Expr {
    while let Expr::Alias(alias) = expr {
        expr = &alias.expr;
    }
    expr
}

pub(crate) fn is_subquery(expr: &Expr) -> bool {
    use Expr::{Exists, InSubquery, ScalarSubquery, SetComparison};
    matches!(expr, ScalarSubquery(_) | Exists(_) | InSubquery(_) | SetComparison(_))
}

/// Whether `test` holds for the expression or any part of it.
pub(crate) fn any_part(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|part| Ok(test(part))).unwrap_or(false)
}

/// Disguises the `lag` in `conditional_true_event(x > lag(x))` as a scalar function, because
/// DataFusion refuses one window call inside another. [`hidden_call`] recognises it.
fn hide_calls(argument: Expr) -> Expr {
    let hidden = argument.clone().transform_down(|part| match carried(&part) {
        Some((shape, operands)) if shape.function.kind() == Kind::Offset => {
            let carrier = Carrier { name: String::new(), shape: shape.clone() };
            let function = Arc::new(ScalarUDF::new_from_impl(carrier));
            let call = ScalarFunction::new_udf(function, operands.to_vec());
            Ok(Transformed::yes(Expr::ScalarFunction(call)))
        }
        _ => Ok(Transformed::no(part)),
    });
    hidden.map_or(argument, |hidden| hidden.data)
}

/// The window call that this expression stands for inside another.
pub(crate) fn hidden_call(expr: &Expr) -> Option<WindowCall> {
    let Expr::ScalarFunction(call) = expr else { return None };
    let carrier = call.func.inner().downcast_ref::<Carrier>()?;
    Some(carrier.shape.join(&call.args)?.map(identity, Expr::clone))
}

/// Poses as an aggregate, the only kind of window function that may write its own name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Carrier {
    /// The name of the result column, which no rewriting of the operands changes. It also keeps the
    /// optimizer from taking two calls for a common subexpression, to be moved into a projection.
    name: String,
    shape: Shape,
}

static ANY_OPERANDS: LazyLock<Signature> = LazyLock::new(|| {
    let signatures = vec![TypeSignature::Nullary, TypeSignature::VariadicAny];
    Signature::one_of(signatures, Volatility::Immutable)
});

impl Carrier {
    fn field(&self, operands: &[FieldRef]) -> Result<FieldRef> {
        let arguments = operands.get(..self.shape.arguments.len()).unwrap_or(operands);
        let result = self.shape.function.result_type(arguments)?;
        Ok(Arc::new(Field::new(self.shape.function.name(), result, true)))
    }

    fn not_installed<T>(&self) -> Result<T> {
        plan_err!("{} needs a session with Transom's windows installed", self.shape.function)
    }
}

impl AggregateUDFImpl for Carrier {
    fn name(&self) -> &str {
        self.shape.function.name()
    }

    fn signature(&self) -> &Signature {
        &ANY_OPERANDS
    }

    fn window_function_schema_name(&self, _: &WindowFunctionParams) -> Result<String> {
        Ok(self.name.clone())
    }

    fn window_function_display_name(&self, params: &WindowFunctionParams) -> Result<String> {
        Ok(self.shape.join(&params.args).map_or_else(|| self.name.clone(), |call| call.to_string()))
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Err(internal_datafusion_err!("return_field gives the type of a window call"))
    }

    fn return_field(&self, operands: &[FieldRef]) -> Result<FieldRef> {
        self.field(operands)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.not_installed()
    }
}

impl ScalarUDFImpl for Carrier {
    fn name(&self) -> &str {
        self.shape.function.name()
    }

    fn signature(&self) -> &Signature {
        &ANY_OPERANDS
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Err(internal_datafusion_err!("return_field_from_args gives the type of a window call"))
    }

    fn return_field_from_args(&self, operands: ReturnFieldArgs) -> Result<FieldRef> {
        self.field(operands.arg_fields)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.not_installed()
    }
}
