//! Values as text, for people to read.

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::Result;

/// The text of each value of `batch`, row by row. A null has none.
pub fn cells(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
    let options = FormatOptions::new()
        .with_null("NULL")
        .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
        .with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f%:z"));
    let mut rows = vec![Vec::with_capacity(batch.num_columns()); batch.num_rows()];
    for column in batch.columns() {
        let (formatter, nulls) =
            (ArrayFormatter::try_new(column, &options)?, column.logical_nulls());
        for (index, row) in rows.iter_mut().enumerate() {
            let valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index));
            row.push(valid.then(|| formatter.value(index).try_to_string()).transpose()?);
        }
    }
    Ok(rows)
}
