//! Draws the first rows of a table as text.

use std::iter;

use indicatif::HumanCount;
use transom::Table;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::terminal::harmless;

/// On a screen that is too narrow for the table, longer text is cut before any column is left out.
const WIDEST_TEXT: usize = 32;
const GAP: &str = " │ ";

struct Column {
    /// The name comes first.
    cells: Vec<String>,
    is_numeric: bool,
}

impl Column {
    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.width()).max().unwrap_or(0)
    }

    fn padded(&self) -> Vec<String> {
        let width = self.width();
        let pad = |cell: &String| match " ".repeat(width - cell.width()) {
            padding if self.is_numeric => padding + cell,
            padding => format!("{cell}{padding}"),
        };
        self.cells.iter().map(pad).collect()
    }
}

/// Runs the whole query, and draws at most `most_rows` of it in at most `width` characters a line.
pub fn draw(table: &Table, most_rows: usize, width: Option<usize>) -> transom::Result<String> {
    let batches = table.stream()?;
    let schema = batches.schema();
    let mut columns = Vec::from_iter(schema.fields().iter().map(|field| Column {
        cells: vec![harmless(field.name(), &[])],
        is_numeric: field.data_type().is_numeric(),
    }));
    let mut rows = 0;
    for batch in batches {
        let batch = batch?;
        let wanted = most_rows.saturating_sub(rows).min(batch.num_rows());
        for row in transom::cells(&batch.slice(0, wanted))? {
            for (column, cell) in iter::zip(&mut columns, row) {
                column.cells.push(harmless(cell.as_deref().unwrap_or("NULL"), &[]));
            }
        }
        rows += batch.num_rows();
    }

    let hidden = width.map_or(0, |width| fit(&mut columns, width));
    let mut footer = format!("{} row{}", HumanCount(rows as u64), if rows == 1 { "" } else { "s" });
    if rows > most_rows {
        footer += &format!(", of which the first {most_rows} are shown (see --max-rows)");
    }
    if hidden > 0 {
        footer += &format!("; {hidden} of {} columns do not fit", schema.fields().len());
    }
    let padded: Vec<_> = columns.iter().map(Column::padded).collect();
    let line = |row: usize| {
        let cells: Vec<_> = padded.iter().map(|column| column[row].as_str()).collect();
        cells.join(GAP).trim_end().to_owned()
    };
    let rule: Vec<_> = columns.iter().map(|column| "─".repeat(column.width())).collect();
    let lines = [line(0), rule.join("─┼─")].into_iter().chain((1..=rows.min(most_rows)).map(line));
    Ok(lines.chain([footer]).map(|line| line + "\n").collect())
}

/// Narrows the table to `width`, and returns how many columns it left out. Those at both ends
/// stay, since keys tend to come first and results last.
fn fit(columns: &mut Vec<Column>, width: usize) -> usize {
    let room = |column: &Column| column.width() + GAP.width();
    let fits = |columns: &[Column]| columns.iter().map(room).sum::<usize>() <= width + GAP.width();
    if !fits(columns) {
        let texts = columns.iter_mut().filter(|column| !column.is_numeric);
        texts.flat_map(|column| &mut column.cells).for_each(shorten);
    }
    if columns.len() < 3 || fits(columns) {
        return 0;
    }
    let (mut start, mut end) = (1, columns.len() - 1);
    let mut used = room(&columns[0]) + room(&columns[end]) + 1;
    while end - start > 1 {
        let from_end = start + end >= columns.len();
        used += room(&columns[if from_end { end - 1 } else { start }]);
        match from_end {
            _ if used > width => break,
            true => end -= 1,
            false => start += 1,
        }
    }
    let gap = Column { cells: vec!["…".to_owned(); columns[0].cells.len()], is_numeric: false };
    columns.splice(start..end, [gap]).count()
}

fn shorten(cell: &mut String) {
    if cell.width() > WIDEST_TEXT {
        let mut used = 0;
        cell.retain(|c| {
            used += c.width().unwrap_or(0);
            used < WIDEST_TEXT
        });
        cell.push('…');
    }
}
