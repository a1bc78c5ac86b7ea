//! An aggregate without GROUP BY, as one group.

use std::fmt::Debug;

use arrow::array::{ArrayRef, new_null_array};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

#[derive(Debug)]
struct Single<Groups> {
    groups: Groups,
    zeros: Vec<usize>,
}

pub fn single(
    mut groups: impl GroupsAccumulator + Debug + Sync,
    call: &AccumulatorArgs,
) -> Result<Box<dyn Accumulator>> {
    let nothing: Vec<_> =
        call.expr_fields.iter().map(|field| new_null_array(field.data_type(), 1)).collect();
    // The group exists even if no row comes.
    groups.update_batch(&nothing, &[0], Some(&vec![false].into()), 1)?;
    Ok(Box::new(Single { groups, zeros: Vec::new() }))
}

impl<Groups: GroupsAccumulator + Debug + Sync> Accumulator for Single<Groups> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.zeros.resize(values[0].len(), 0);
        self.groups.update_batch(values, &self.zeros, None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.zeros.resize(states[0].len(), 0);
        self.groups.merge_batch(states, &self.zeros, 1)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.groups
            .state(EmitTo::All)?
            .iter()
            .map(|state| ScalarValue::try_from_array(state, 0))
            .collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.groups.evaluate(EmitTo::All)?, 0)
    }

    fn size(&self) -> usize {
        self.groups.size() + size_of_val(&self.zeros[..])
    }
}
