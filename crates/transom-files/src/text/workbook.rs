//! Turns a workbook's sheet into delimited text, so that it is laid out and typed as CSV is.

use std::io::{self, BufReader, Write};
use std::path::Path;

use calamine::{
    Data, ExcelDateTime, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx,
};

use crate::error::{quoted, refuse};
use crate::input::{Input, InputReader};
use crate::write::push_quoted;
use crate::{Context, Error, MAX_COLUMNS, Result, names};

/// Far more than any spreadsheet program allows.
const MAX_ROWS: u32 = 1 << 24;

type Workbook = Sheets<BufReader<InputReader>>;

pub(crate) struct Sheet {
    pub width: usize,
    /// Says which sheet was chosen, if there was a choice.
    pub note: Option<String>,
}

fn open(input: &Input) -> Result<Workbook> {
    let reader = || BufReader::new(input.reader(0));
    Xlsx::new(reader()).map(Sheets::Xlsx).or_else(|cause| {
        let other = Xls::new(reader()).map(Sheets::Xls).ok();
        let other = other.or_else(|| Xlsb::new(reader()).map(Sheets::Xlsb).ok());
        let other = other.or_else(|| Ods::new(reader()).map(Sheets::Ods).ok());
        other.ok_or_else(|| {
            Error::Invalid(format!("cannot read {} as a workbook: {cause}", input.name))
        })
    })
}

/// The number of sheets in the workbook at `path`, or 0 if there is none.
pub(crate) fn count_sheets(path: &Path) -> usize {
    let workbook = path.is_file().then(|| calamine::open_workbook::<Xlsx<_>, _>(path).ok());
    workbook.flatten().map_or(0, |workbook| workbook.sheet_names().len())
}

pub(crate) fn convert(
    input: &Input,
    wanted: Option<&str>,
    out: &mut dyn Write,
    context: &Context,
) -> Result<Sheet> {
    let mut workbook = open(input)?;
    let (name, note) = choose(input, &mut workbook, wanted)?;
    let (mut row, mut column, mut width) = (0, 0, 0);
    let mut line = Vec::new();
    each_cell(input, &mut workbook, &name, |(at_row, at_column), value| {
        if (at_row, at_column) < (row, column)
            || at_row > MAX_ROWS
            || at_column as usize >= MAX_COLUMNS
        {
            refuse!(
                "{}: sheet {} has a cell out of place in row {}",
                input.name,
                quoted(&name),
                u64::from(at_row) + 1
            );
        }
        if at_row > row {
            context.check_cancelled()?;
            line.resize(line.len() + (at_row - row) as usize, b'\n');
            out.write_all(&line).map_err(Error::writing)?;
            line.clear();
            column = 0;
        }
        line.resize(line.len() + (at_column - column) as usize, b',');
        (row, column, width) = (at_row, at_column, width.max(at_column as usize + 1));
        let text = spell(value);
        // Quotes tell the text `1.200`, whose point may mark thousands, from the number.
        let is_typed =
            matches!(value, Data::String(_)) && text.contains('.') && !text.starts_with('#');
        if is_typed || text.contains(['"', ',', '\r', '\n']) {
            push_quoted(text.trim().as_bytes(), &mut line);
        } else {
            line.extend_from_slice(text.as_bytes());
        }
        Ok(true)
    })?;
    out.write_all(&line).map_err(Error::writing)?;
    Ok(Sheet { width, note })
}

/// The sheet that is wanted, or else the first visible one with two columns, and a note of that.
fn choose(
    input: &Input,
    workbook: &mut Workbook,
    wanted: Option<&str>,
) -> Result<(String, Option<String>)> {
    let all = workbook.sheet_names();
    let list = || all.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    if let Some(wanted) = wanted {
        let numbered = || wanted.parse::<usize>().ok()?.checked_sub(1);
        return match names::find(&all, wanted).or_else(numbered).and_then(|index| all.get(index)) {
            Some(name) => Ok((name.clone(), None)),
            None => refuse!("{} has no sheet {}; it has {}", input.name, quoted(wanted), list()),
        };
    }
    let shown = workbook.sheets_metadata().iter();
    let shown = shown.filter(|sheet| {
        sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet
    });
    let shown: Vec<_> = shown.map(|sheet| sheet.name.clone()).collect();
    if let [only] = &shown[..] {
        return Ok((only.clone(), None));
    }
    let mut best = None;
    for name in &shown {
        let (mut first_column, mut columns) = (None, 0);
        each_cell(input, workbook, name, |(row, column), _| {
            columns = if *first_column.get_or_insert(column) == column { 1 } else { 2 };
            Ok(columns < 2 && row < 1000)
        })?;
        if best.is_none_or(|(most, _)| columns > most) {
            best = Some((columns, name));
        }
        if columns == 2 {
            break;
        }
    }
    let Some((_, name)) = best else {
        refuse!("{} has no visible sheet; choose one with --sheet", input.name)
    };
    let note = format!(
        "{}: read sheet {} of {}; --sheet chooses another",
        input.name,
        quoted(name),
        list()
    );
    Ok((name.clone(), Some(note)))
}

/// Visits the cells that are not empty, row by row, while `visit` returns true.
fn each_cell(
    input: &Input,
    workbook: &mut Workbook,
    name: &str,
    mut visit: impl FnMut((u32, u32), &Data) -> Result<bool>,
) -> Result<()> {
    let failed = |cause: calamine::Error| input.failed(io::Error::other(cause.to_string()));
    // Only this format is streamed; the others are loaded whole.
    if let Sheets::Xlsx(workbook) = workbook {
        let mut cells =
            workbook.worksheet_cells_reader(name).map_err(|cause| failed(cause.into()))?;
        while let Some(cell) = cells.next_cell().map_err(|cause| failed(cause.into()))? {
            let value = Data::from(cell.get_value().clone());
            if value != Data::Empty && !visit(cell.get_position(), &value)? {
                break;
            }
        }
        return Ok(());
    }
    let range = workbook.worksheet_range(name).map_err(failed)?;
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, value) in range.used_cells() {
        if !visit((top + row as u32, left + column as u32), value)? {
            break;
        }
    }
    Ok(())
}

fn spell(value: &Data) -> String {
    match value {
        Data::Float(number) => {
            zmij::Buffer::new().format(*number).trim_end_matches(".0").to_owned()
        }
        Data::DateTime(moment) => spell_moment(moment),
        other => other.to_string(),
    }
}

/// A duration is left as its number of days.
fn spell_moment(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    let Some(stamp) = moment.as_datetime().filter(|_| !moment.is_duration()) else {
        return days.to_string();
    };
    match (days < 1.0, days.fract() == 0.0) {
        (true, _) => stamp.time().to_string(),
        (false, true) => stamp.date().to_string(),
        (false, false) => stamp.to_string(),
    }
}
