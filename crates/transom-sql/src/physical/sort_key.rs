//! Makes ORDER BY agree with the windows about floats. Arrow sorts -0.0 before 0.0, and a NaN whose
//! sign bit is set before everything else.

use std::sync::{Arc, LazyLock};

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, ExprSchemable, LogicalPlan, ScalarUDF, Sort, Volatility, create_udf,
};

static SORT_KEY: LazyLock<ScalarUDF> = LazyLock::new(|| {
    let evaluate = |arguments: &[ColumnarValue]| {
        let values = cast(&ColumnarValue::values_to_arrays(arguments)?[0], &DataType::Float64)?;
        let values = values.as_primitive::<Float64Type>();
        let keys = values.unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 });
        Ok(ColumnarValue::Array(Arc::new(keys)))
    };
    let double = DataType::Float64;
    create_udf("sort_key", vec![double.clone()], double, Volatility::Immutable, Arc::new(evaluate))
});

/// The sort with its float keys normalized, if it has any.
pub fn normalize(sort: &Sort) -> Result<Option<LogicalPlan>> {
    let schema = sort.input.schema();
    let mut keys = sort.expr.clone();
    for key in &mut keys {
        let is_float = match key.expr.get_type(schema)? {
            DataType::Dictionary(_, values) => values.is_floating(),
            other => other.is_floating(),
        };
        if is_float && key.expr.any_column_refs() {
            key.expr = SORT_KEY.call(vec![key.expr.clone().cast_to(&DataType::Float64, schema)?]);
        }
    }
    Ok((keys != sort.expr).then(|| LogicalPlan::Sort(Sort { expr: keys, ..sort.clone() })))
}
