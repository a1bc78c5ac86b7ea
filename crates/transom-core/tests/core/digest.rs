//! A foreign aggregate whose result shows which rows it was fed, and in what order.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::datatypes::DataType;
use transom_core::{Accumulator, ForeignAggregate, Result};

use crate::value::Value;

#[derive(Debug, Default)]
pub struct Digest(pub u64);

impl Digest {
    /// Equal values have the same effect, since DISTINCT may keep either.
    pub fn add(&mut self, value: &Value) {
        let word = match value {
            Value::Null => 1,
            Value::Float(value) if value.is_nan() => 2,
            Value::Float(value) => (value + 0.0).to_bits(),
            Value::Bytes(bytes) => bytes.iter().fold(3, |word, &byte| mix(word, byte.into())),
            Value::List(items) => {
                items.iter().for_each(|item| self.add(item));
                items.len() as u64
            }
            exact => exact.exact().as_i128() as u64,
        };
        self.0 = mix(self.0, word);
    }
}

fn mix(state: u64, word: u64) -> u64 {
    (state.rotate_left(23) ^ word).wrapping_add(1).wrapping_mul(0x2545_F491_4F6C_DD1D)
}

impl ForeignAggregate for Digest {
    fn name(&self) -> &str {
        "digest"
    }

    fn result_type(&self) -> DataType {
        DataType::UInt64
    }

    fn accumulator(&self) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Self::default()))
    }
}

impl Accumulator for Digest {
    fn update(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        for row in 0..arguments[0].len() {
            arguments.iter().for_each(|argument| self.add(&Value::read(argument, row)));
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ArrayRef> {
        Ok(Arc::new(UInt64Array::from(vec![self.0])))
    }
}
