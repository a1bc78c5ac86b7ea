//! A column of a test table, and the ways in which Arrow can hold it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int32Array, RunArray, UInt32Array, make_array};
use arrow::compute::{cast, nullif, take};
use arrow::datatypes::{DataType, Int32Type};
use fastrand::Rng;

use super::values::{Spread, values};
use super::{one_in, pick};
use crate::value::Value;

#[derive(Clone, Debug)]
enum Encoding {
    Plain,
    /// With keys of this type.
    Dictionary(DataType),
    RunEnd,
}

#[derive(Clone)]
pub struct Column {
    /// The values that rows choose from.
    pool: ArrayRef,
    pool_values: Arc<[Value]>,
    /// Each row's index in the pool, and whether a null hides that value.
    cells: Vec<(u32, bool)>,
    encoding: Encoding,
    pub spread: Spread,
}

impl Column {
    /// A column without nulls or encoding, whose rows are these indices in `pool`.
    pub fn new(pool: ArrayRef, indices: impl Iterator<Item = usize>) -> Self {
        Self {
            pool_values: Value::all(&pool).into(),
            pool,
            cells: indices.map(|index| (index as u32, false)).collect(),
            encoding: Encoding::Plain,
            spread: Spread::Close,
        }
    }

    pub fn of(array: ArrayRef) -> Self {
        Self::new(array.clone(), 0..array.len())
    }

    /// Rows that choose evenly among `choices` random values, or that each have their own.
    pub fn random(
        rng: &mut Rng,
        data_type: &DataType,
        rows: usize,
        choices: usize,
        spread: Spread,
    ) -> Self {
        let pool = values(rng, data_type, choices, spread);
        let indices = (0..rows).map(|row| if choices == rows { row } else { rng.usize(..choices) });
        Self { spread, ..Self::new(pool, indices) }
    }

    /// Gives two thirds of the rows the same value.
    pub fn skewed(mut self, rng: &mut Rng) -> Self {
        self.cells.iter_mut().filter(|_| !one_in(rng, 3)).for_each(|cell| cell.0 = 0);
        self
    }

    pub fn maybe_with_nulls(mut self, rng: &mut Rng) -> Self {
        let share = pick(rng, &[0.0, 0.0, 0.0, 0.0, 0.02, 0.1, 0.2, 0.5, 0.95]);
        self.cells.iter_mut().for_each(|cell| cell.1 = rng.f64() < share);
        self
    }

    pub fn maybe_encoded(mut self, rng: &mut Rng) -> Self {
        let keys = match self.pool.len() {
            ..100 => pick(rng, &[DataType::Int8, DataType::UInt16, DataType::Int32]),
            _ => pick(rng, &[DataType::Int32, DataType::UInt64]),
        };
        self.encoding = match rng.u8(..10) {
            0 | 1 => Encoding::Dictionary(keys),
            2 => Encoding::RunEnd,
            _ => Encoding::Plain,
        };
        self
    }

    pub fn reorder(&mut self, rows: &[usize]) {
        self.cells = rows.iter().map(|&row| self.cells[row]).collect();
    }

    /// The type without its encoding.
    pub fn data_type(&self) -> &DataType {
        self.pool.data_type()
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn value(&self, row: usize) -> &Value {
        match self.cells[row] {
            (_, true) => &Value::Null,
            (index, false) => &self.pool_values[index as usize],
        }
    }

    /// The column in chunks: slices of one array, or else each encoded by itself.
    pub fn chunks(&self, rng: &mut Rng, cuts: &[Range<usize>]) -> Vec<ArrayRef> {
        let whole = match &self.encoding {
            Encoding::Dictionary(keys) if rng.bool() => {
                let chunk = |rows: &Range<usize>| {
                    self.own_dictionary(&self.cells[rows.clone()], keys, rng.bool())
                };
                return cuts.iter().map(chunk).collect();
            }
            Encoding::Dictionary(keys) => dictionary(&self.cells, keys, &self.pool),
            Encoding::Plain => decode(&self.cells, &self.pool),
            Encoding::RunEnd => {
                let runs = self.cells.chunk_by(|a, b| a == b);
                let ends = runs.clone().scan(0, |end, run| {
                    *end += run.len() as i32;
                    Some(*end)
                });
                let values = decode(&runs.map(|run| run[0]).collect::<Vec<_>>(), &self.pool);
                Arc::new(
                    RunArray::<Int32Type>::try_new(&Int32Array::from_iter_values(ends), &values)
                        .unwrap(),
                )
            }
        };
        cuts.iter().map(|rows| whole.slice(rows.start, rows.len())).collect()
    }

    /// A dictionary of just the values in use, with its nulls among them or else in its keys.
    fn own_dictionary(
        &self,
        cells: &[(u32, bool)],
        keys: &DataType,
        holds_nulls: bool,
    ) -> ArrayRef {
        let (mut entries, mut known) = (Vec::new(), HashMap::new());
        let key = |&(index, is_null): &(u32, bool)| {
            let entry = if is_null { (0, true) } else { (index, false) };
            if is_null && !holds_nulls {
                return entry;
            }
            let key = known.entry(entry).or_insert_with(|| {
                entries.push(entry);
                entries.len() as u32 - 1
            });
            (*key, false)
        };
        let cells: Vec<_> = cells.iter().map(key).collect();
        dictionary(&cells, keys, &decode(&entries, &self.pool))
    }
}

/// Each null keeps a value beneath it, as one that came from a computation may.
fn decode(cells: &[(u32, bool)], pool: &ArrayRef) -> ArrayRef {
    let values =
        take(pool, &UInt32Array::from_iter_values(cells.iter().map(|cell| cell.0)), None).unwrap();
    if cells.iter().all(|cell| !cell.1) {
        return values;
    }
    nullif(&values, &BooleanArray::from_iter(cells.iter().map(|cell| Some(cell.1)))).unwrap()
}

fn dictionary(cells: &[(u32, bool)], key_type: &DataType, values: &ArrayRef) -> ArrayRef {
    let keys =
        UInt32Array::from_iter(cells.iter().map(|&(key, is_null)| (!is_null).then_some(key)));
    let data_type =
        DataType::Dictionary(key_type.clone().into(), values.data_type().clone().into());
    let data = cast(&keys, key_type).unwrap().to_data().into_builder().data_type(data_type);
    make_array(data.child_data(vec![values.to_data()]).build().unwrap())
}
