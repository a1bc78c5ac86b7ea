//! Writes a workbook of one sheet.
//!
//! Text is always stored as text, never as a formula. So is any value that a spreadsheet's
//! numbers and dates would change: long integers and decimals, NaN, early dates, time zones.

use std::io::{self, Write};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use arrow::util::display::ArrayFormatter;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use futures::TryStreamExt;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use super::cells::{FORMAT, plain};
use super::{Output, in_order};
use crate::error::{Cause, quoted, refuse};
use crate::{Context, Error, Result};

const MAX_ROWS: usize = 1_048_575;
const MAX_COLUMNS: usize = 16_384;
const EXACT_DIGITS: usize = 15;
const CHUNK_CELLS: usize = 1 << 16;

enum Cell {
    Empty,
    Text(String),
    Boolean(bool),
    Number(f64),
    /// Days since the end of 1899, and an index into [`DATE_FORMATS`].
    Serial(f64, usize),
}

const DATE_FORMATS: [&str; 3] = ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "hh:mm:ss"];

pub(super) async fn write(
    rows: Output,
    out: &mut (dyn Write + Send),
    context: &Context,
) -> Result<u64> {
    let fields = rows.schema.fields();
    if fields.len() > MAX_COLUMNS {
        refuse!("a sheet holds at most {MAX_COLUMNS} columns; write CSV or Parquet instead");
    }
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet_with_constant_memory().map_err(Error::writing)?;
    let (bold, formats) =
        (Format::new().set_bold(), DATE_FORMATS.map(|code| Format::new().set_num_format(code)));
    sheet.set_freeze_panes(1, 0).map_err(Error::writing)?;
    for (field, column) in fields.iter().zip(0..) {
        let least = if matches!(field.data_type(), DataType::Timestamp(..)) { 20 } else { 12 };
        let width = (field.name().chars().count() + 2).clamp(least, 50) as f64;
        sheet.set_column_width(column, width).map_err(Error::writing)?;
        sheet.write_string_with_format(0, column, field.name(), &bold).map_err(Error::writing)?;
    }
    let chunks = rows.batches.cut((CHUNK_CELLS / fields.len().max(1)).max(1));
    let jobs = chunks.map_ok(|batch| move || Ok((batch.num_rows(), to_rows(&batch)?)));
    let mut row = 0;
    let append = |rows: Vec<Vec<Cell>>| {
        for cells in rows {
            row += 1;
            if row > MAX_ROWS {
                refuse!("a sheet holds at most {MAX_ROWS} rows; write CSV or Parquet instead");
            }
            for (column, cell) in cells.into_iter().enumerate() {
                if let Err(cause) = put(sheet, row as u32, column as u16, cell, &formats) {
                    let name = quoted(fields[column].name());
                    refuse!("cannot put row {row}, column {name} in a workbook: {cause}");
                }
            }
        }
        Ok(())
    };
    let count = in_order(jobs, context, append).await?;
    // The zip library would print a failure to write, and hide its cause.
    let bytes = workbook.save_to_buffer().map_err(Error::writing)?;
    out.write_all(&bytes).map_err(Error::writing)?;
    Ok(count)
}

fn put(
    sheet: &mut Worksheet,
    row: u32,
    column: u16,
    cell: Cell,
    formats: &[Format],
) -> Result<(), XlsxError> {
    match cell {
        Cell::Empty => return Ok(()),
        Cell::Text(text) => sheet.write_string(row, column, text),
        Cell::Boolean(value) => sheet.write_boolean(row, column, value),
        Cell::Number(value) => sheet.write_number(row, column, value),
        Cell::Serial(days, format) => {
            sheet.write_number_with_format(row, column, days, &formats[format])
        }
    }
    .map(drop)
}

fn to_rows(batch: &RecordBatch) -> Result<Vec<Vec<Cell>>> {
    let mut rows: Vec<Vec<Cell>> = (0..batch.num_rows()).map(|_| Vec::new()).collect();
    for array in batch.columns() {
        let array = plain(array).map_err(Error::writing)?;
        let formatter = ArrayFormatter::try_new(&array, &FORMAT).map_err(Error::writing)?;
        let nulls = array.logical_nulls();
        for (index, row) in rows.iter_mut().enumerate() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(index)) {
                row.push(Cell::Empty);
            } else if let Some(booleans) = array.as_boolean_opt() {
                row.push(Cell::Boolean(booleans.value(index)));
            } else {
                let text = formatter.value(index).try_to_string().map_err(Error::writing)?;
                row.push(native(&text, array.data_type()).unwrap_or(Cell::Text(text)));
            }
        }
    }
    Ok(rows)
}

/// The cell for a value with this text, if a spreadsheet has a type that holds it.
fn native(text: &str, data_type: &DataType) -> Option<Cell> {
    let day = |date: NaiveDate| {
        // Spreadsheets count a 29 February 1900, and disagree about the days before it.
        let days = f64::from(date.to_epoch_days()) + 25_569.0;
        (61.0..2_958_466.0).contains(&days).then_some(days)
    };
    let part_of_day = |time: NaiveTime| {
        let seconds =
            f64::from(time.num_seconds_from_midnight()) + f64::from(time.nanosecond()) / 1e9;
        time.nanosecond().is_multiple_of(1_000_000).then_some(seconds / 86_400.0)
    };
    match data_type {
        _ if data_type.is_numeric() => {
            let digits =
                text.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
            let whole_digits = text
                .bytes()
                .skip_while(|&byte| byte == b'-')
                .take_while(u8::is_ascii_digit)
                .count();
            let exact = data_type.is_floating() || digits.max(whole_digits) <= EXACT_DIGITS;
            text.parse().ok().filter(|value: &f64| exact && value.is_finite()).map(Cell::Number)
        }
        DataType::Date32 => Some(Cell::Serial(day(text.parse().ok()?)?, 0)),
        DataType::Timestamp(_, None) | DataType::Date64 => {
            let stamp: NaiveDateTime = text.replacen(' ', "T", 1).parse().ok()?;
            Some(Cell::Serial(day(stamp.date())? + part_of_day(stamp.time())?, 1))
        }
        DataType::Time32(_) | DataType::Time64(_) => {
            Some(Cell::Serial(part_of_day(text.parse().ok()?)?, 2))
        }
        _ => None,
    }
}

impl Cause for XlsxError {
    fn into_io(self) -> io::Error {
        match self {
            Self::IoError(cause) => cause,
            other => io::Error::other(other.to_string()),
        }
    }
}
