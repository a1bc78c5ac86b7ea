//! The one type that several values take, to be compared or to share a column.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::binary::binary_numeric_coercion;

use super::{Class, Scope};
use crate::convert::{Conversion, Misfit};
use crate::functions::{CANONICAL, SETTLE};
use crate::types::{
    INTERVAL, TIMESTAMP, finest_unit, first_zone, has_nanoseconds, is_date, is_moment, is_span,
    name,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Compare,
    Store,
}

impl Scope<'_> {
    /// Converts the values where DataFusion would choose another type than PostgreSQL, or none.
    pub fn unify(&self, values: Vec<Expr>, purpose: Purpose) -> Result<Vec<Expr>> {
        let Some(to) = self.common_type(&values, purpose)? else { return Ok(values) };
        let comparing = purpose == Purpose::Compare;
        let convert = |value: Expr| {
            let from = self.type_of(&value)?;
            if comparing && from == DataType::Float64 && self.class_of(&value) == Class::Numeric {
                return Ok(SETTLE.call(vec![value]));
            }
            let misfit = if comparing { Misfit::Clamp } else { Misfit::Error };
            let value = Conversion { misfit, ..Conversion::new(&from, &to) }.of(value)?;
            Ok(if comparing && from.is_floating() { CANONICAL.call(vec![value]) } else { value })
        };
        values.into_iter().map(convert).collect()
    }

    pub fn unify_array<const N: usize>(
        &self,
        values: [Expr; N],
        purpose: Purpose,
    ) -> Result<[Expr; N]> {
        let mut values = self.unify(values.into(), purpose)?.into_iter();
        Ok(std::array::from_fn(|_| values.next().unwrap_or_default()))
    }

    /// `None` leaves the choice to DataFusion.
    pub fn common_type(&self, values: &[Expr], purpose: Purpose) -> Result<Option<DataType>> {
        let mut types = self.types_of(values)?;
        // A quoted constant has no type of its own, and any text can spell a date.
        let temporal = types.iter().any(DataType::is_temporal);
        let mut literals = values.iter().map(|value| matches!(value, Expr::Literal(..)));
        let mut quoted = false;
        types.retain(|it| {
            let untyped = (literals.next() == Some(true) || temporal) && it.is_string();
            quoted |= untyped;
            !untyped && !it.is_null()
        });
        let all = |test: fn(&DataType) -> bool| types.iter().all(test);
        let storing = purpose == Purpose::Store;
        Ok(if types.is_empty() {
            None
        } else if all(DataType::is_numeric) {
            number(&types, quoted, storing)
        } else if all(|it| *it == DataType::Boolean) {
            Some(DataType::Boolean)
        } else if all(is_date) {
            Some(DataType::Date32)
        } else if all(is_moment) {
            let (unit, zone) = (finest_unit(&types), first_zone(&types));
            let to = DataType::Timestamp(unit, zone.clone());
            // Nanoseconds end in 2262, before the `9999-12-31` of a history table.
            let too_late = |value: &Expr| {
                let converts = |value: &ScalarValue, to| {
                    value.to_array().is_ok_and(|array| crate::convert::convert(&array, to).is_ok())
                };
                self.constant(value)
                    .is_some_and(|it| !converts(&it, &to) && converts(&it, &TIMESTAMP))
            };
            let coarser = storing && has_nanoseconds(&to) && values.iter().any(too_late);
            Some(if coarser { DataType::Timestamp(TimeUnit::Microsecond, zone) } else { to })
        } else if all(is_span) {
            let is_duration = |it: &DataType| matches!(it, DataType::Duration(_));
            let fits_duration = |value: &Expr| match self.constant(value) {
                Some(ScalarValue::IntervalMonthDayNano(Some(interval))) => interval.months == 0,
                Some(_) => true,
                None => self.type_of(value).is_ok_and(|it| is_duration(&it)),
            };
            let durations =
                !storing || types.iter().any(is_duration) && values.iter().all(fits_duration);
            Some(if durations { DataType::Duration(finest_unit(&types)) } else { INTERVAL })
        } else if let Some(number) = types.iter().find(|it| it.is_numeric())
            && let Some(moment) = types.iter().find(|it| it.is_temporal())
        {
            // DataFusion would read the number as a count of days or ticks.
            return plan_err!("the types {} and {} cannot be matched", name(moment), name(number));
        } else {
            None
        })
    }
}

fn number(types: &[DataType], quoted: bool, storing: bool) -> Option<DataType> {
    if types.iter().any(DataType::is_floating) {
        let reals = types.iter().all(|it| *it == DataType::Float32);
        let single = !types.contains(&DataType::Float64) && (storing || reals);
        return Some(if single { DataType::Float32 } else { DataType::Float64 });
    }
    let widest = types.iter().try_fold(types[0].clone(), |a, b| binary_numeric_coercion(&a, b));
    // Quoted digits may need more places than a decimal column has.
    widest.filter(|widest| storing || quoted && widest.is_integer())
}
