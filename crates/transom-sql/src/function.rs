//! What a window call calls, and the types that it takes and returns.

use std::fmt::{self, Display, Formatter};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::logical_expr::AggregateUDF;
use datafusion::logical_expr::binary::type_union_coercion;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use transom_core::{Function, Kind};

use crate::refusal;

/// The function of a [`WindowCall`](crate::WindowCall).
#[derive(Clone, Debug)]
pub enum WindowFunction {
    BuiltIn(&'static Function),
    /// Any other DataFusion aggregate.
    Foreign(Arc<AggregateUDF>),
}

impl WindowFunction {
    /// The built-in function with this name or alias.
    pub fn named(name: &str) -> Result<Self> {
        let function = Function::named(name);
        function.map(Self::BuiltIn).ok_or_else(|| Self::unknown(name, []))
    }

    /// The error for a name that is neither built in nor among `others`.
    pub(crate) fn unknown<'a>(
        name: &str,
        others: impl IntoIterator<Item = &'a str>,
    ) -> datafusion::error::DataFusionError {
        let mut names: Vec<&str> = others.into_iter().collect();
        for function in Function::all() {
            names.push(function.name);
            names.extend(function.aliases);
        }
        let distances = names.into_iter().map(|other| (strsim::osa_distance(name, other), other));
        match distances.min() {
            Some((distance, nearest)) if distance <= name.len().div_ceil(3) => {
                plan_datafusion_err!("there is no window function {name}; did you mean {nearest}?")
            }
            _ => plan_datafusion_err!("there is no window function {name}"),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn(function) => function.name,
            Self::Foreign(aggregate) => aggregate.name(),
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::BuiltIn(function) => function.kind,
            Self::Foreign(_) => Kind::Aggregate,
        }
    }

    /// The types to which the arguments must be cast.
    pub(crate) fn coerce(&self, arguments: &[FieldRef]) -> Result<Vec<FieldRef>> {
        match (self, arguments) {
            (Self::Foreign(aggregate), _) => fields_with_udf(arguments, aggregate.as_ref())
                .map_err(|_| {
                    let types: Vec<_> =
                        arguments.iter().map(|field| field.data_type().to_string()).collect();
                    plan_datafusion_err!("{self} does not take ({})", types.join(", "))
                }),
            (_, [value, offset, default]) if self.kind() == Kind::Offset => {
                let (value, default) = (value.data_type(), default.data_type());
                let common = common_type(value, default).ok_or_else(|| {
                    plan_datafusion_err!("{self} of {value} cannot have a default of {default}")
                })?;
                let common = Arc::new(Field::new("", common, true));
                Ok(vec![common.clone(), offset.clone(), common])
            }
            _ => Ok(arguments.to_vec()),
        }
    }

    pub(crate) fn result_type(&self, arguments: &[FieldRef]) -> Result<DataType> {
        let arguments = self.coerce(arguments)?;
        match self {
            Self::BuiltIn(function) => {
                let types: Vec<_> =
                    arguments.iter().map(|field| field.data_type().clone()).collect();
                function.result_type(&types).map_err(refusal)
            }
            Self::Foreign(aggregate) => Ok(aggregate.return_field(&arguments)?.data_type().clone()),
        }
    }
}

/// A type that holds both the value and the default of `lag`. Where it can, it is the value's,
/// which saves casting a column.
fn common_type(value: &DataType, default: &DataType) -> Option<DataType> {
    match (value, default) {
        _ if value == default => Some(value.clone()),
        (DataType::Null, _) => Some(default.clone()),
        (DataType::Dictionary(_, values), _) if !default.is_null() => common_type(values, default),
        _ if default.is_null() || default.is_string() => Some(value.clone()),
        _ if value.is_floating() && default.is_numeric() => Some(DataType::Float64),
        _ if value.is_numeric() && default.is_floating() => Some(DataType::Float64),
        _ => type_union_coercion(value, default),
    }
}

impl Display for WindowFunction {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for WindowFunction {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::BuiltIn(left), Self::BuiltIn(right)) => left.name == right.name,
            (Self::Foreign(left), Self::Foreign(right)) => left == right,
            _ => false,
        }
    }
}

impl Eq for WindowFunction {}

impl Hash for WindowFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}
