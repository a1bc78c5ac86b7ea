//! The scalar functions that DataFusion lacks, or gives another meaning than PostgreSQL.

mod calendar;
mod checks;
mod comparable;
mod conditional;
mod constructors;
mod define;
mod differences;
mod fields;
mod formatting;
mod lists;
mod math;
mod number_pattern;
mod patterns;
mod rewrite;
mod rounding;
mod series;
mod temporal_operators;
mod text;
mod truncation;
mod values;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::{Expr, ScalarUDF, ScalarUDFImpl};

pub use comparable::{CANONICAL, SETTLE, only_tidies};
pub use conditional::coalesce;
pub(crate) use define::function;
pub use define::{Function, Overload, any_arguments, invoke, row_count, unknown};
pub use fields::extract;
pub use lists::SUBSCRIPT;
pub use math::integer_division;
pub use patterns::{like, matching, similar_to, substring};
pub use rewrite::Rewrite;
pub use temporal_operators::temporal_operator;
pub use text::concatenation;
pub use values::{Output, Parameter, reader};

use crate::typing::Scope;

/// Every function. Each replaces DataFusion's of the same name.
pub fn all() -> impl Iterator<Item = Arc<ScalarUDF>> {
    let families = [
        calendar::all,
        checks::all,
        conditional::all,
        constructors::all,
        differences::all,
        fields::all,
        lists::all,
        truncation::all,
        formatting::all,
        math::all,
        patterns::all,
        rounding::all,
        series::all,
        text::all,
    ];
    families.into_iter().flat_map(|family| family()).map(Arc::new)
}

/// What a call's function is made of, if it is a `T`.
pub fn implementation<T: ScalarUDFImpl>(expr: &Expr) -> Option<&T> {
    match expr {
        Expr::ScalarFunction(call) => call.func.inner().downcast_ref(),
        _ => None,
    }
}

/// The arguments of a function that takes exactly `N`.
pub fn exactly<const N: usize>(
    name: &str,
    arguments: Vec<Expr>,
    scope: &Scope,
) -> Result<[Expr; N]> {
    arguments.try_into().or_else(|given: Vec<Expr>| unknown(name, &scope.types_of(&given)?))
}

/// The text of a constant argument.
fn constant_text(argument: &Expr, scope: &Scope) -> Option<String> {
    Some(scope.constant(argument)?.try_as_str()??.to_owned())
}
