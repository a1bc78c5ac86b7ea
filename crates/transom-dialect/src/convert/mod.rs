//! Casts with PostgreSQL's meaning. Arrow's own cast does whatever it gets right.

mod explicit;
mod numbers;
mod temporal;
mod text;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, ListArray, PrimitiveBuilder};
use arrow::compute::{CastOptions, can_cast_types, cast, cast_with_options};
use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, lit,
};

pub use explicit::{Target, explicit};

use crate::functions::any_arguments;
use crate::numeric::Rounding;
use crate::types::{self, TEXT, is_moment, is_span, plain};
use crate::typing::Class;

/// What becomes of a value that the target type cannot hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Misfit {
    #[default]
    Error,
    /// For `TRY_CAST`.
    Null,
    /// The type's greatest or least value, which is all that a comparison needs.
    Clamp,
}

/// A cast from one type to another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Conversion {
    pub from: DataType,
    pub to: DataType,
    pub rounding: Rounding,
    pub misfit: Misfit,
    /// What a cast that the user wrote makes of a number. Any other keeps its operand's class.
    pub class: Option<Class>,
}

impl Conversion {
    pub fn new(from: &DataType, to: &DataType) -> Self {
        let (from, to) = (from.clone(), to.clone());
        Self { from, to, rounding: Rounding::default(), misfit: Misfit::default(), class: None }
    }

    /// The expression that converts `operand`.
    pub fn of(self, operand: Expr) -> Result<Expr> {
        if self.from == self.to && self.class.is_none() {
            return Ok(operand);
        }
        if self.is_arrows() && !can_cast_types(&self.from, &self.to) {
            let (from, to) = (types::name(&self.from), types::name(&self.to));
            return plan_err!("cannot cast type {from} to {to}");
        }
        match operand {
            // A number keeps its cast for now, because the cast tells its class.
            Expr::Literal(value, _) if !self.to.is_numeric() => {
                Ok(lit(ScalarValue::try_from_array(&self.apply(&value.to_array()?)?, 0)?))
            }
            operand => Ok(ScalarUDF::from(self).call(vec![operand])),
        }
    }

    pub fn apply(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let from = plain(array.data_type());
        if array.data_type() == &self.to && !self.makes_numeric() {
            return Ok(Arc::clone(array));
        }
        if let (DataType::Decimal128(narrow, scale), DataType::Decimal128(wide, same)) =
            (array.data_type(), &self.to)
            && (narrow <= wide && scale == same)
        {
            return types::retype(array, &self.to);
        }
        if self.is_arrows() {
            return self.by_arrow(array);
        }
        let array = &cast(array, if from.is_string() { &TEXT } else { from })?;
        if let (Some(lists), DataType::List(item)) = (array.as_list_opt::<i32>(), &self.to) {
            let (from, to) = (lists.value_type(), item.data_type().clone());
            let items = Self { from, to, ..self.clone() }.apply(lists.values())?;
            let (offsets, nulls) = (lists.offsets().clone(), lists.nulls().cloned());
            Ok(Arc::new(ListArray::try_new(Arc::clone(item), offsets, items, nulls)?))
        } else if self.to.is_string() {
            Ok(cast(&text::write(array)?, &self.to)?)
        } else if from.is_string() {
            text::read(array, self)
        } else if from.is_numeric() {
            numbers::convert(array, self)
        } else {
            temporal::convert(array, self)
        }
    }

    pub fn makes_numeric(&self) -> bool {
        self.class == Some(Class::Numeric) && self.to == DataType::Float64
    }

    /// Whether Arrow's cast means the same.
    fn is_arrows(&self) -> bool {
        let (from, to) = (plain(&self.from), &self.to);
        let is_time = |data_type: &DataType| matches!(data_type, DataType::Time64(_));
        if from == to && !self.makes_numeric() {
            true
        } else if let (DataType::List(_), DataType::List(_)) = (from, to) {
            false
        } else if to.is_string() {
            !(from.is_floating() || from.is_temporal() || from.is_nested())
        } else if from.is_string() {
            !(to.is_numeric() || to.is_temporal())
        } else if from.is_numeric() && to.is_numeric() {
            from.is_integer() && !matches!(to, DataType::Decimal128(_, ..0))
        } else {
            !(is_moment(from) && is_moment(to)
                || (is_span(from) || is_time(from)) && is_span(to)
                || is_span(from) && is_time(to))
        }
    }

    fn by_arrow(&self, array: &dyn Array) -> Result<ArrayRef> {
        let options = CastOptions { safe: self.misfit == Misfit::Null, ..CastOptions::default() };
        Ok(cast_with_options(array, &self.to, &options)?)
    }

    /// Converts value by value, into the bits of the target type.
    fn each<Value, Bits: ArrowPrimitiveType>(
        &self,
        values: impl IntoIterator<Item = Option<Value>>,
        convert: impl Fn(Value) -> Result<Bits::Native>,
    ) -> Result<ArrayRef> {
        let values = values.into_iter();
        let mut converted = PrimitiveBuilder::<Bits>::with_capacity(values.size_hint().0);
        for value in values {
            match value.map(&convert) {
                Some(Ok(value)) => converted.append_value(value),
                Some(Err(error)) if self.misfit != Misfit::Null => return Err(error),
                _ => converted.append_null(),
            }
        }
        types::retype(&converted.finish(), &self.to)
    }
}

/// Converts an array as an implicit cast does.
pub fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Conversion::new(array.data_type(), to).apply(array)
}

impl ScalarUDFImpl for Conversion {
    fn name(&self) -> &str {
        "cast"
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        Ok(format!("cast({}, {self:?})", args[0].schema_name()))
    }

    fn signature(&self) -> &Signature {
        any_arguments()
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.to.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        crate::functions::invoke(&call.args, |arrays| self.apply(&arrays[0]))
    }

    /// The optimizer moves a plain cast from a column to the constant beside it, so that statistics
    /// can still prune.
    fn simplify(&self, mut args: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(if self.is_arrows() && self.misfit != Misfit::Null {
            let cast = Cast::new(Box::new(args.remove(0)), self.to.clone());
            ExprSimplifyResult::Simplified(Expr::Cast(cast))
        } else {
            ExprSimplifyResult::Original(args)
        })
    }

    fn preimage(&self, args: &[Expr], value: &Expr, _: &SimplifyContext) -> Result<PreimageResult> {
        Ok(match value.as_literal().and_then(|value| temporal::preimage(self, value)) {
            Some(range) => PreimageResult::Range { expr: args[0].clone(), interval: range.into() },
            None => PreimageResult::None,
        })
    }
}
