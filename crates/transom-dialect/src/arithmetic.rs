//! `+ - * / %` on numbers: overflow and division by zero are errors, and a quotient keeps its digits.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, Datum, PrimitiveArray, Scalar, new_null_array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::kernels::numeric as decimal;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int32Type, Int64Type};
use arrow::error::ArrowError;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::logical_expr::Operator::{self, Divide, Minus, Modulo, Multiply, Plus};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

use crate::convert::convert;
use crate::functions::{self, any_arguments, invoke, row_count};
use crate::numeric::settle;
use crate::types::{self, MAX_DIGITS, digits};
use crate::typing::{Class, Scope};

/// A product with more decimal places is held in a double, to leave room for its whole part.
const MAX_PRODUCT_SCALE: i8 = 18;

/// An operator whose operands' types are known.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Arithmetic {
    pub operator: Operator,
    pub result: DataType,
    pub class: Class,
}

pub fn bind(operator: Operator, left: Expr, right: Expr, scope: &Scope) -> Result<Expr> {
    let operands = vec![left, right];
    let types = scope.types_of(&operands)?;
    if !types.iter().all(|it| it.is_numeric() || it.is_null()) {
        let operation = functions::temporal_operator(operator).call(operands);
        return scope.type_of(&operation).map(|_| operation);
    }
    let classes = [0, 1].map(|side| scope.class_of(&operands[side]));
    let mut class = classes[0].max(classes[1]);
    let [(p1, s1), (p2, s2)] = [0, 1].map(|side| digits(&types[side]));
    let decimal = |whole: i16, scale: i8| {
        DataType::Decimal128((whole + i16::from(scale)).clamp(1, MAX_DIGITS.into()) as u8, scale)
    };
    let (w1, w2) = (i16::from(p1) - i16::from(s1), i16::from(p2) - i16::from(s2));
    // The product of two sums may well be too large for a `bigint`.
    let large = operator == Multiply && classes == [Class::Numeric; 2];
    let exact = large
        || types.iter().any(|it| it.is_decimal() || operator == Modulo && *it == DataType::UInt64);
    let result = if types.iter().all(|it| *it == DataType::Float32) {
        DataType::Float32
    } else if types.iter().any(DataType::is_floating)
        || operator == Divide && class >= Class::Numeric
        || operator == Multiply && s1 + s2 > MAX_PRODUCT_SCALE
    {
        class = class.max(Class::Numeric);
        DataType::Float64
    } else if exact && operator == Multiply {
        decimal(w1 + w2, s1 + s2)
    } else if exact {
        decimal(w1.max(w2) + 1, s1.max(s2))
    } else {
        // A small constant is an `integer` beside one, as in PostgreSQL.
        let narrow = |side: usize| Class::of_type(&types[side]) == Class::Integer;
        let small = |side: usize| {
            narrow(side) || classes[side] == Class::Integer && operands[side].as_literal().is_some()
        };
        let int32 = narrow(0) && small(1) || small(0) && narrow(1);
        if int32 { DataType::Int32 } else { DataType::Int64 }
    };
    Ok(ScalarUDF::from(Arithmetic { operator, result, class }).call(operands))
}

impl ScalarUDFImpl for Arithmetic {
    fn name(&self) -> &str {
        match self.operator {
            Plus => "+",
            Minus => "-",
            Multiply => "*",
            Divide => "/",
            _ => "%",
        }
    }

    fn signature(&self) -> &Signature {
        any_arguments()
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        invoke(&call.args, |operands| {
            if operands.iter().any(|it| it.logical_null_count() == it.len()) {
                return Ok(new_null_array(&self.result, row_count(operands)));
            }
            match self.result {
                DataType::Int32 => integers!(self, Int32Type, operands),
                DataType::Int64 => integers!(self, Int64Type, operands),
                DataType::Decimal128(..) => {
                    self.short_decimals(operands).or_else(|_| self.decimals(operands))
                }
                _ => convert(&self.doubles(operands)?, &self.result),
            }
        })
    }
}

macro_rules! integers {
    ($self:ident, $type:ty, $operands:ident) => {{
        let fault = |_, right| Some($self.fault(right == 0));
        let checked = |result: Option<_>| (result.unwrap_or(0), result.is_none());
        match $self.operator {
            Plus => zip::<$type>($operands, |a, b| a.overflowing_add(b), fault),
            Minus => zip::<$type>($operands, |a, b| a.overflowing_sub(b), fault),
            Multiply => zip::<$type>($operands, |a, b| a.overflowing_mul(b), fault),
            Divide => zip::<$type>($operands, |a, b| checked(a.checked_div(b)), fault),
            _ => {
                zip::<$type>($operands, |a, b| checked((b != 0).then(|| a.wrapping_rem(b))), fault)
            }
        }
    }};
}
use integers;

impl Arithmetic {
    fn fault(&self, by_zero: bool) -> DataFusionError {
        match by_zero {
            true => exec_datafusion_err!("division by zero"),
            false => exec_datafusion_err!(
                "{} out of range: overflow in {}",
                types::name(&self.result),
                self.name()
            ),
        }
    }

    fn doubles(&self, operands: &[ArrayRef]) -> Result<ArrayRef> {
        let divides = matches!(self.operator, Divide | Modulo);
        let fault = |a: f64, b: f64| {
            let by_zero = divides && b == 0.0 && !a.is_nan();
            (by_zero || a.is_finite() && b.is_finite()).then(|| self.fault(by_zero))
        };
        macro_rules! run {
            ($operands:expr, |$a:ident, $b:ident| $value:expr) => {
                zip::<Float64Type>(
                    $operands,
                    |$a, $b| {
                        let value: f64 = $value;
                        // The processor's own NaN is negative, and would group apart.
                        (if value.is_nan() { f64::NAN } else { value }, !value.is_finite())
                    },
                    fault,
                )
            };
        }
        let alone = |value| settle(value, value);
        match (self.operator, self.class) {
            (Plus, Class::Float) => run!(operands, |a, b| a + b),
            (Minus, Class::Float) => run!(operands, |a, b| a - b),
            (Multiply, Class::Float) => run!(operands, |a, b| a * b),
            (Divide, Class::Float) => run!(operands, |a, b| a / b),
            (_, Class::Float) => run!(operands, |a, b| a % b),
            (Plus, _) => run!(operands, |a, b| settle(a + b, a.abs().max(b.abs()))),
            (Minus, _) => run!(operands, |a, b| settle(a - b, a.abs().max(b.abs()))),
            (Multiply, _) => run!(operands, |a, b| alone(a * b + 0.0)),
            (Divide, _) => run!(operands, |a, b| alone(a / b + 0.0)),
            _ => run!(operands, |a, b| settle(a - alone(a / b).trunc() * b, a)),
        }
    }

    /// Fails unless all operands fit 64 bits, whose sums and products cannot overflow.
    fn short_decimals(&self, operands: &[ArrayRef]) -> Result<ArrayRef> {
        let unscaled = |array: &ArrayRef| -> Result<ArrayRef> {
            Ok(match array.data_type() {
                DataType::Decimal128(..) => types::retype(array, &Decimal128Type::DATA_TYPE)?,
                it if it.is_signed_integer() => {
                    Arc::new(types::ticks(array)?.unary::<_, Decimal128Type>(i128::from))
                }
                _ => return Err(self.fault(false)),
            })
        };
        let factor = |array: &ArrayRef| {
            let places = digits(&self.result).1 - digits(array.data_type()).1;
            10_i64.checked_pow(places as u32).ok_or_else(|| self.fault(false))
        };
        let (f, g) = (factor(&operands[0])?, factor(&operands[1])?);
        let operands = [unscaled(&operands[0])?, unscaled(&operands[1])?];
        let times = |a: i128, b: i64| i128::from(a as i64) * i128::from(b);
        let is_long = |a: i128, b: i128| (a != (a as i64).into()) | (b != (b as i64).into());
        let fault = |_, _| Some(self.fault(false));
        let result = match self.operator {
            Multiply => {
                zip::<Decimal128Type>(&operands, |a, b| (times(a, b as i64), is_long(a, b)), fault)
            }
            Plus | Minus => {
                let g = if self.operator == Minus { -g } else { g };
                zip::<Decimal128Type>(
                    &operands,
                    |a, b| (times(a, f) + times(b, g), is_long(a, b)),
                    fault,
                )
            }
            _ => return Err(self.fault(false)),
        };
        types::retype(&result?, &self.result)
    }

    fn decimals(&self, operands: &[ArrayRef]) -> Result<ArrayRef> {
        let datum = |array: &ArrayRef| -> Result<Box<dyn Datum>> {
            let (precision, scale) = digits(types::plain(array.data_type()));
            let array = convert(array, &DataType::Decimal128(precision, scale))?;
            Ok(if array.len() == 1 { Box::new(Scalar::new(array)) } else { Box::new(array) })
        };
        let kernel = match self.operator {
            Plus => decimal::add,
            Minus => decimal::sub,
            Multiply => decimal::mul,
            _ => decimal::rem,
        };
        let result = kernel(&*datum(&operands[0])?, &*datum(&operands[1])?)
            .map_err(|error| self.fault(matches!(error, ArrowError::DivideByZero)))?;
        if digits(&self.result).0 == MAX_DIGITS {
            let decimals = result.as_primitive::<Decimal128Type>();
            decimals.validate_decimal_precision(MAX_DIGITS).map_err(|_| self.fault(false))?;
        }
        types::retype(&result, &self.result)
    }
}

/// Applies an operation to every slot, null or not, in a loop without branches. Only if it doubts a
/// result are the rows looked at one by one, for `fault` to judge their operands.
fn zip<T: ArrowPrimitiveType>(
    operands: &[ArrayRef],
    operation: impl Fn(T::Native, T::Native) -> (T::Native, bool),
    fault: impl Fn(T::Native, T::Native) -> Option<DataFusionError>,
) -> Result<ArrayRef> {
    let (left, right) =
        (convert(&operands[0], &T::DATA_TYPE)?, convert(&operands[1], &T::DATA_TYPE)?);
    let (left, right) = (left.as_primitive::<T>(), right.as_primitive::<T>());
    let mut doubted = false;
    let mut apply = |a, b| {
        let (value, doubt) = operation(a, b);
        doubted |= doubt;
        value
    };
    let (values, nulls): (Vec<_>, _) = match (&left.values()[..], &right.values()[..]) {
        (all, &[b]) => (all.iter().map(|a| apply(*a, b)).collect(), left.nulls().cloned()),
        (&[a], all) => (all.iter().map(|b| apply(a, *b)).collect(), right.nulls().cloned()),
        (a, b) => {
            let nulls = NullBuffer::union(left.nulls(), right.nulls());
            (a.iter().zip(b).map(|(a, b)| apply(*a, *b)).collect(), nulls)
        }
    };
    let result = PrimitiveArray::<T>::new(values.into(), nulls);
    if doubted {
        let at = |array: &PrimitiveArray<T>, row: usize| array.value(row.min(array.len() - 1));
        let rows = (0..result.len()).filter(|row| result.is_valid(*row));
        let mut doubtful =
            rows.map(|row| (at(left, row), at(right, row))).filter(|(a, b)| operation(*a, *b).1);
        doubtful.find_map(|(a, b)| fault(a, b)).map_or(Ok(()), Err)?;
    }
    Ok(Arc::new(result))
}
