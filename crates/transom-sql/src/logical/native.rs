//! Window calls that were made through DataFusion's own SQL or data frames.

use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::functions_window::all_default_window_functions;
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{
    Expr, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition, lit,
};
use transom_core::{FrameUnit, Function};

use crate::expr::{carried, unaliased};
use crate::{Bound, Frame, WindowCall, WindowFunction};

/// The same call as ours. `None` if it is ours already, or calls a user's own `WindowUDF`.
pub fn adopt(expr: &Expr) -> Option<WindowCall> {
    let (Expr::WindowFunction(window), None) = (unaliased(expr), carried(expr)) else {
        return None;
    };
    let params = window.params.clone();
    let frame = params.window_frame;
    let unit = match frame.units {
        WindowFrameUnits::Rows => FrameUnit::Rows,
        WindowFrameUnits::Range => FrameUnit::Range,
        WindowFrameUnits::Groups => FrameUnit::Groups,
    };
    let call = WindowCall {
        distinct: params.distinct,
        filter: params.filter.map(|condition| *condition),
        ignore_nulls: params.null_treatment == Some(NullTreatment::IgnoreNulls),
        frame: Frame::new(unit, bound(frame.start_bound), bound(frame.end_bound)),
        ..WindowCall::new(function(&window.fun)?, params.args)
    };
    Some(call.partition_by(params.partition_by).order_by(params.order_by))
}

/// Only DataFusion's own functions are replaced: a user's `product` may mean something else.
fn function(definition: &WindowFunctionDefinition) -> Option<WindowFunction> {
    let built_in = Function::named(definition.name()).map(WindowFunction::BuiltIn);
    match definition {
        WindowFunctionDefinition::WindowUDF(function) => {
            built_in.filter(|_| all_default_window_functions().contains(function))
        }
        WindowFunctionDefinition::AggregateUDF(aggregate) => built_in
            .filter(|_| all_default_aggregate_functions().contains(aggregate))
            .or_else(|| Some(WindowFunction::Foreign(aggregate.clone()))),
    }
}

fn bound(bound: WindowFrameBound) -> Bound {
    match bound {
        _ if bound.is_unbounded() => Bound::Unbounded,
        WindowFrameBound::Preceding(offset) => Bound::Preceding(lit(offset)),
        WindowFrameBound::CurrentRow => Bound::CurrentRow,
        WindowFrameBound::Following(offset) => Bound::Following(lit(offset)),
    }
}
