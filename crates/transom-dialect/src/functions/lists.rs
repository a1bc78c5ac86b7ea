//! Functions of lists.

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::functions::{core, unicode};
use datafusion::functions_nested::length::array_length_udf;
use datafusion::functions_nested::string::string_to_array_udf;
use datafusion::logical_expr::{Expr, ScalarUDF, lit};

use super::{Function, Rewrite, exactly, function};
use crate::typing::Scope;

pub fn all() -> Vec<ScalarUDF> {
    // In PostgreSQL an empty list has no dimension, and so no length along one.
    let along = |name: &str| {
        Rewrite::new(name, |arguments, scope| match arguments.len() {
            2 => Ok(core::nullif().call(vec![length(arguments, scope)?, lit(0_i32)])),
            _ => length(arguments, scope),
        })
    };
    let rewrites = [
        along("array_length"),
        along("array_upper"),
        Rewrite::new("len", |arguments, scope| match &scope.types_of(&arguments)?[..] {
            [list] if list.is_nested() => length(arguments, scope),
            _ => scope.bind(
                unicode::character_length().call(exactly::<1>("len", arguments, scope)?.into()),
            ),
        }),
        Rewrite::new("string_split", |arguments, scope| {
            scope.bind(string_to_array_udf().call(arguments))
        }),
    ];
    rewrites.map(ScalarUDF::from).into()
}

fn length(arguments: Vec<Expr>, scope: &Scope) -> Result<Expr> {
    scope.convert(scope.bind(array_length_udf().call(arguments))?, &DataType::Int32)
}

/// A position in a list, where nothing lies before the first.
pub static SUBSCRIPT: Function = function!("subscript", |index: i64| -> i64 { Ok(index.max(0)) });
