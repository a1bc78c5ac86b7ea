//! Scalar functions that are written one row at a time.
//!
//! [`function!`] takes one closure for each set of argument types, as PostgreSQL's catalog does. The
//! first whose parameters accept the arguments is used, and a null argument gives null.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility,
};

use crate::convert::convert;
use crate::types::{self, finest_unit, first_zone, plain};

/// The signature of a function that checks and converts its own arguments.
pub fn any_arguments() -> &'static Signature {
    static SIGNATURE: LazyLock<Signature> = LazyLock::new(|| {
        let any = vec![TypeSignature::VariadicAny, TypeSignature::Nullary];
        Signature::one_of(any, Volatility::Immutable)
    });
    &SIGNATURE
}

/// Runs a kernel on arrays in which a constant has one row.
pub fn invoke(
    arguments: &[ColumnarValue],
    kernel: impl FnOnce(&[ArrayRef]) -> Result<ArrayRef>,
) -> Result<ColumnarValue> {
    let arrays = arguments.iter().map(|argument| argument.to_array(1));
    let result = kernel(&arrays.collect::<Result<Vec<_>>>()?)?;
    Ok(match arguments.iter().any(|argument| matches!(argument, ColumnarValue::Array(_))) {
        true => ColumnarValue::Array(result),
        false => ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?),
    })
}

/// The rows of a call: those of any argument that is not a constant.
pub fn row_count(arrays: &[ArrayRef]) -> usize {
    arrays.iter().map(|array| array.len()).find(|rows| *rows != 1).unwrap_or(1)
}

/// The error for a call that fits no signature.
pub fn unknown<T>(name: &str, types: &[DataType]) -> Result<T> {
    let names: Vec<_> = types.iter().map(types::name).collect();
    match &names[..] {
        [left, right] if !name.starts_with(char::is_alphabetic) => {
            plan_err!("operator does not exist: {left} {name} {right}")
        }
        _ => plan_err!("function {name}({}) does not exist", names.join(", ")),
    }
}

#[derive(Debug)]
pub struct Overload {
    /// For each parameter, the type that it reads an argument as.
    pub parameters: &'static [fn(&DataType) -> Option<DataType>],
    pub result: fn(&[DataType]) -> DataType,
    pub kernel: fn(&[ArrayRef], &DataType) -> Result<ArrayRef>,
}

#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub name: &'static str,
    pub overloads: &'static [Overload],
}

impl Function {
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn call(self, arguments: Vec<Expr>) -> Expr {
        ScalarUDF::from(self).call(arguments)
    }

    /// The overload and the types that it reads. All its timestamps share one unit and zone.
    fn resolve(&self, given: &[DataType]) -> Result<(&Overload, Vec<DataType>)> {
        for overload in self.overloads.iter().filter(|it| it.parameters.len() == given.len()) {
            let accepted =
                overload.parameters.iter().zip(given).map(|(accept, it)| accept(plain(it)));
            let Some(mut types) = accepted.collect::<Option<Vec<_>>>() else { continue };
            let (unit, zone) = (finest_unit(&types), first_zone(&types));
            for data_type in &mut types {
                match data_type {
                    DataType::Timestamp(..) => *data_type = DataType::Timestamp(unit, zone.clone()),
                    DataType::Duration(_) => *data_type = DataType::Duration(unit),
                    _ => {}
                }
            }
            return Ok((overload, types));
        }
        unknown(self.name, given)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && std::ptr::eq(self.overloads, other.overloads)
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        any_arguments()
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        let (overload, types) = self.resolve(given)?;
        Ok((overload.result)(&types))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let given: Vec<_> = call.args.iter().map(ColumnarValue::data_type).collect();
        let (overload, types) = self.resolve(&given)?;
        invoke(&call.args, |arrays| {
            let arrays = arrays.iter().zip(&types).map(|(array, to)| convert(array, to));
            (overload.kernel)(&arrays.collect::<Result<Vec<_>>>()?, call.return_type())
        })
    }
}

/// `function!("name", |a: i64, b: &str| -> String { Ok(..) }, ..)`. The types implement
/// [`Parameter`](super::values::Parameter) and [`Output`](super::values::Output).
macro_rules! function {
    ($name:literal, $(|$($parameter:ident: $type:ty),+| -> $output:ty $body:block),+ $(,)?) => {
        $crate::functions::Function {
            name: $name,
            overloads: &[$($crate::functions::Overload {
                parameters: &[$(|given| <$type as $crate::functions::Parameter>::accept(given)),+],
                result: <$output as $crate::functions::Output>::data_type,
                kernel: |arrays, to| {
                    let rows = $crate::functions::row_count(arrays);
                    let [$($parameter),+] = arrays else { unreachable!("resolved by count") };
                    $(let $parameter = $crate::functions::reader::<$type>($parameter)?;)+
                    let compute = |$($parameter: $type),+| -> datafusion::common::Result<$output> { $body };
                    let row = |row| Some(compute($($parameter(row)?),+));
                    $crate::functions::Output::collect((0..rows).map(|at| row(at).transpose()), to)
                },
            }),+],
        }
    };
}
pub(crate) use function;
