//! What a typed expression does, for a program that would have another engine do it.

use datafusion::logical_expr::{Expr, Operator};

use crate::arithmetic::Arithmetic;
use crate::convert::Conversion;
use crate::functions::implementation;
use crate::typing::Class;

pub enum Operation {
    /// In the result's type, with an error for overflow or a division by zero.
    Arithmetic(Operator),
    /// To the result's type.
    Conversion,
}

impl Operation {
    /// `None` for any other expression, and for a `numeric` that is held in a double.
    pub fn of(expr: &Expr) -> Option<Self> {
        if let Some(it) = implementation::<Arithmetic>(expr) {
            return (!it.result.is_floating() || it.class == Class::Float)
                .then_some(Self::Arithmetic(it.operator));
        }
        implementation::<Conversion>(expr)
            .filter(|it| !it.makes_numeric())
            .map(|_| Self::Conversion)
    }
}
