//! Carries a window call through DataFusion's SQL planner, which plans only its operands.

use std::convert::identity;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawWindowExpr};
use datafusion::logical_expr::{
    Expr, Volatility, WindowFunctionDefinition, WindowUDF, create_udwf,
};
use datafusion::sql::sqlparser::ast::{
    self, FunctionArg, FunctionArgumentList, FunctionArguments, Ident, Value, WindowSpec,
    WindowType,
};

use crate::call::Shape;
use crate::{WindowCall, WindowFunction};

/// Stands for every built-in function, so that none needs a name in the session.
const PLACEHOLDER: &str = "transom_window";
/// Opens the last argument, which holds the call's shape as JSON.
const MARK: &str = "\0window:";

pub fn placeholder() -> Arc<WindowUDF> {
    let evaluator = Arc::new(|| plan_err!("there is no window function {PLACEHOLDER}"));
    let null = DataType::Null;
    Arc::new(create_udwf(PLACEHOLDER, null.clone(), null.into(), Volatility::Immutable, evaluator))
}

/// Makes `target`, whose clauses have all been moved into `call`, the marker of that call. A
/// `number` keeps it apart from calls that look the same.
pub fn write(
    call: WindowCall<WindowFunction, ast::Expr>,
    number: Option<usize>,
    target: &mut ast::Function,
) -> Result<()> {
    // A foreign aggregate keeps its name, by which the planner finds its definition.
    let name = match &call.function {
        WindowFunction::BuiltIn(_) => PLACEHOLDER,
        WindowFunction::Foreign(aggregate) => aggregate.name(),
    };
    target.name = vec![Ident::with_quote('"', name)].into();
    let (shape, mut operands) = call.map(|function| function.to_string(), identity).split();
    let json =
        serde_json::to_string(&(shape, number)).map_err(|e| DataFusionError::External(e.into()))?;
    operands.push(ast::Expr::value(Value::SingleQuotedString(format!("{MARK}{json}"))));
    target.args = FunctionArguments::List(FunctionArgumentList {
        duplicate_treatment: None,
        args: operands.into_iter().map(|operand| FunctionArg::Unnamed(operand.into())).collect(),
        clauses: Vec::new(),
    });
    target.over = Some(WindowType::WindowSpec(WindowSpec {
        window_name: None,
        partition_by: Vec::new(),
        order_by: Vec::new(),
        window_frame: None,
    }));
    Ok(())
}

/// Turns a marker back into a call.
#[derive(Debug)]
pub struct MarkerPlanner;

impl ExprPlanner for MarkerPlanner {
    fn plan_window(&self, raw: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        let text = raw.args.last().and_then(|last| last.as_literal()?.try_as_str()?);
        let Some(json) = text.and_then(|text| text.strip_prefix(MARK)) else {
            return Ok(PlannerResult::Original(raw));
        };
        let marked = serde_json::from_str::<(Shape<String>, Option<usize>)>(json).ok();
        let call = marked.and_then(|(shape, number)| Some((shape.join(&raw.args)?, number)));
        let (call, number) =
            call.ok_or_else(|| plan_datafusion_err!("a window call is malformed"))?;
        let function = match &raw.func_def {
            WindowFunctionDefinition::AggregateUDF(found) => WindowFunction::Foreign(found.clone()),
            WindowFunctionDefinition::WindowUDF(_) => WindowFunction::named(&call.function)?,
        };
        Ok(PlannerResult::Planned(call.map(|_| function, Expr::clone).into_numbered_expr(number)))
    }
}
