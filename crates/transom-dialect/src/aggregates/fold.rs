//! The aggregates with one number of state that DataFusion gets wrong: its exact sums wrap, and
//! its float extremes depend on where a NaN comes.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, Int32Array, PrimitiveArray,
};
use arrow::compute::{not, nullif, prep_null_mask_filter};
use arrow::datatypes::{
    DataType, Decimal128Type, Field, FieldRef, Float32Type, Float64Type, Int32Type, Int64Type,
};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature,
};
use datafusion::physical_expr::NullState;

use super::single::single;
use crate::functions::any_arguments;
use crate::types::{self, MAX_DIGITS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Sum,
    Min,
    Max,
}

/// Calls `$use` with the accumulator of a fold and a type.
macro_rules! with_groups {
    ($fold:expr, $data_type:expr, $use:expr) => {
        match ($fold, $data_type) {
            (Fold::Sum, DataType::Int64) => with_groups!(sum Int64Type, $data_type, $use),
            (Fold::Sum, _) => with_groups!(sum Decimal128Type, $data_type, $use),
            (fold, DataType::Float32) => with_groups!(extreme fold, Float32Type, f32, $use),
            (fold, _) => with_groups!(extreme fold, Float64Type, f64, $use),
        }
    };
    (sum $type:ty, $data_type:expr, $use:expr) => {
        $use(Groups::<$type, _>::new(0, |sum, value| {
            let (sum, wrapped) = sum.overflowing_add(value);
            (sum, if wrapped { value.signum() as i32 } else { 0 })
        }).of_type($data_type))
    };
    // NaN is the greatest float.
    (extreme $fold:ident, $type:ty, $float:ty, $use:expr) => {
        match $fold {
            Fold::Min => $use(Groups::<$type, _>::new(<$float>::NAN, |least, value| (least.min(value), 0))),
            _ => $use(Groups::<$type, _>::new(<$float>::NEG_INFINITY, |greatest, value| {
                (if value > greatest || value.is_nan() { value } else { greatest }, 0)
            })),
        }
    };
}

impl AggregateUDFImpl for Fold {
    fn name(&self) -> &str {
        match self {
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
        }
    }

    fn signature(&self) -> &Signature {
        any_arguments()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let field = |part, data_type| {
            Arc::new(Field::new(format!("{}[{part}]", call.name), data_type, true))
        };
        Ok(vec![field("value", call.return_type().clone()), field("wraps", DataType::Int32)])
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        with_groups!(self, call.return_type(), |groups| single(groups, &call))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        with_groups!(self, call.return_type(), |groups| Ok(Box::new(groups) as _))
    }
}

struct Groups<T: ArrowPrimitiveType, Step> {
    data_type: DataType,
    start: T::Native,
    /// The next state, and whether it wrapped upwards (1) or downwards (-1).
    step: Step,
    values: Vec<T::Native>,
    /// The few groups whose state has wrapped. A sum is right if its wraps cancel out.
    wraps: BTreeMap<usize, i32>,
    seen: NullState,
}

impl<T: ArrowPrimitiveType, Step: Fn(T::Native, T::Native) -> (T::Native, i32)> Groups<T, Step> {
    fn new(start: T::Native, step: Step) -> Self {
        let (values, wraps, seen) = (Vec::new(), BTreeMap::new(), NullState::new());
        Self { data_type: T::DATA_TYPE, start, step, values, wraps, seen }
    }

    fn of_type(self, data_type: &DataType) -> Self {
        Self { data_type: data_type.clone(), ..self }
    }

    fn emit(&mut self, emit_to: EmitTo) -> (ArrayRef, Int32Array) {
        let values = emit_to.take_needed(&mut self.values);
        let mut wraps = vec![0; values.len()];
        for (group, count) in std::mem::take(&mut self.wraps) {
            match group.checked_sub(values.len()) {
                Some(later) => _ = self.wraps.insert(later, count),
                None => wraps[group] = count,
            }
        }
        let values = PrimitiveArray::<T>::new(values.into(), self.seen.build(emit_to));
        (Arc::new(values.with_data_type(self.data_type.clone())), wraps.into())
    }
}

impl<T: ArrowPrimitiveType, Step> Debug for Groups<T, Step> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Groups").field("values", &self.values).finish_non_exhaustive()
    }
}

impl<T, Step> GroupsAccumulator for Groups<T, Step>
where
    T: ArrowPrimitiveType + Send,
    Step: Fn(T::Native, T::Native) -> (T::Native, i32) + Send + Sync + 'static,
{
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.values.resize(count, self.start);
        let (states, wraps, step) = (&mut self.values[..], &mut self.wraps, &self.step);
        self.seen.accumulate(
            groups,
            values[0].as_primitive::<T>(),
            filter,
            count,
            |group, value| {
                let (state, wrapped) = step(states[group], value);
                states[group] = state;
                if wrapped != 0 {
                    count_wraps(wraps, group, wrapped);
                }
            },
        );
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        let wraps = groups.iter().zip(states[1].as_primitive::<Int32Type>().values());
        for (group, wrapped) in wraps.filter(|(_, wrapped)| **wrapped != 0) {
            count_wraps(&mut self.wraps, *group, *wrapped);
        }
        self.update_batch(states, groups, None, count)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let (values, wraps) = self.emit(emit_to);
        Ok(vec![values, Arc::new(wraps)])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let (values, wraps) = self.emit(emit_to);
        let decimals = values.as_primitive_opt::<Decimal128Type>();
        if wraps.values().iter().any(|count| *count != 0)
            || decimals.is_some_and(|it| it.validate_decimal_precision(MAX_DIGITS).is_err())
        {
            return exec_err!("{} out of range: overflow in sum", types::name(&self.data_type));
        }
        Ok(values)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let kept = match filter {
            Some(filter) if filter.nulls().is_some() => {
                nullif(&values[0], &not(&prep_null_mask_filter(filter))?)?
            }
            Some(filter) => nullif(&values[0], &not(filter)?)?,
            None => Arc::clone(&values[0]),
        };
        Ok(vec![kept, Arc::new(Int32Array::from(vec![0; values[0].len()]))])
    }

    fn size(&self) -> usize {
        self.values.capacity() * size_of::<T::Native>() + self.wraps.len() * 32 + self.seen.size()
    }
}

#[cold]
fn count_wraps(wraps: &mut BTreeMap<usize, i32>, group: usize, count: i32) {
    *wraps.entry(group).or_default() += count;
}
