//! Dictionary columns: work on the few values, then look each row's code up.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

use crate::column::{Column, Reader};

/// The dictionaries of all chunks as one column, and each row's place in it. `None` if the column
/// has no dictionary, or if decoding it would be less work.
pub(crate) fn split_dictionary(column: &Column) -> Option<(Reader<u32>, Column)> {
    let DataType::Dictionary(key_type, value_type) = column.data_type() else { return None };
    let mut dictionaries: Vec<ArrayRef> = Vec::new();
    let (mut first, mut total) = (0, 0);
    let (mut keys, mut firsts) = (Vec::new(), Vec::new());
    for chunk in column.chunks() {
        let chunk = chunk.as_any_dictionary();
        let shared = |known: &ArrayRef| known.to_data().ptr_eq(&chunk.values().to_data());
        if !dictionaries.last().is_some_and(shared) {
            dictionaries.push(chunk.values().clone());
            (first, total) = (total, total + chunk.values().len());
        }
        keys.push(arrow::array::make_array(chunk.keys().to_data()));
        firsts.push(first as u32);
    }
    if total == 0 || total > column.len() {
        return None;
    }
    let keys = Column::new(key_type.as_ref().clone(), keys);
    let mut codes = keys.integers_as(|code| code as u32);
    if dictionaries.len() > 1 {
        codes = codes.zip(keys.per_chunk(firsts), u32::wrapping_add);
    }
    let codes = codes.or(keys.present(), 0);
    Some((codes, Column::new(value_type.as_ref().clone(), dictionaries)))
}
