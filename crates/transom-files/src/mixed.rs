//! The mark on a text column that was probably meant to hold numbers or dates.

use std::collections::HashMap;

use arrow::datatypes::Field;

const KEYS: [&str; 4] =
    ["transom.mixed.kind", "transom.mixed.file", "transom.mixed.line", "transom.mixed.value"];

/// A text column in which at least nine values in ten are numbers, or dates. It travels in the
/// field's metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mixed {
    /// `"numbers"` or `"dates"`.
    pub kind: String,
    /// Where the first value that keeps the column from being so is, and that value.
    pub file: String,
    pub line: u64,
    pub value: String,
}

impl Mixed {
    pub fn of(field: &Field) -> Option<Self> {
        let [kind, file, line, value] = KEYS.map(|key| field.metadata().get(key).cloned());
        Some(Self { kind: kind?, file: file?, line: line?.parse().ok()?, value: value? })
    }

    pub(crate) fn into_metadata(self) -> HashMap<String, String> {
        let values = [self.kind, self.file, self.line.to_string(), self.value];
        KEYS.map(String::from).into_iter().zip(values).collect()
    }

    /// The field without its mark, which says nothing true of a file that is being written.
    pub(crate) fn unmark(field: &Field) -> Field {
        let mut field = field.clone();
        field.metadata_mut().retain(|key, _| !KEYS.contains(&key.as_str()));
        field
    }
}
