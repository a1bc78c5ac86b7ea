//! Finds where a table ends, above any totals or remarks.

use std::ops::Range;

use super::layout::Layout;
use super::split::{Piece, line_starts};
use super::tally::{Nulls, Tally};
use crate::Result;
use crate::error::{quoted, refuse};
use crate::input::Input;

const TAIL_BYTES: u64 = 1 << 20;
const LABELS: [&str; 4] = ["total", "totals", "grand total", "total:"];

/// The offset at which the rows of data end. `footer` is the declared number of rows below them.
///
/// A last row of totals would outrank every other, but may also be data. So it is refused until
/// the footer is declared.
pub(crate) fn end_of_table(input: &Input, layout: &Layout, footer: Option<usize>) -> Result<u64> {
    let start = input.len.saturating_sub(TAIL_BYTES).max(layout.offset);
    let tail = input.bytes(start, TAIL_BYTES as usize)?;
    let starts: Vec<_> = [0].into_iter().chain(line_starts(&tail)).chain([tail.len()]).collect();
    let split = |line: Range<usize>| {
        let piece = Piece::split(tail[line.clone()].to_vec(), layout.dialect, true, usize::MAX);
        (!piece.rows.is_empty() || piece.is_faulty()).then_some((line.start, piece))
    };
    let mut lines = starts.windows(2).rev().filter_map(|pair| split(pair[0]..pair[1]));
    match footer {
        Some(0) => {}
        Some(count) => match lines.nth(count - 1) {
            Some((at, _)) => return Ok(start + at as u64),
            None => refuse!("{} has no footer of {count} rows", input.name),
        },
        None => {
            // A label that recurs is a category, as in Female, Male, Total.
            if let Some((_, last)) = lines.next().filter(|(_, last)| is_total(last))
                && lines.take(1000).map(|(_, line)| is_total(&line)).reduce(|a, b| a || b)
                    == Some(false)
            {
                refuse!(
                    "{} ends with what looks like a row of totals, {}; leave it out with \
                     --footer 1, or keep it with --footer 0",
                    input.name,
                    quoted(String::from_utf8_lossy(&last.bytes[..last.len]).trim())
                );
            }
        }
    }
    Ok(input.len)
}

/// Whether a line has a label such as `Total`, then numbers and nothing else.
fn is_total(line: &Piece) -> bool {
    let Some(&row) = line.rows.first() else { return false };
    let cells = (0..row.fields as usize).map(|field| line.cell(row, field));
    let mut cells = cells.filter(|cell| !cell.text.is_empty());
    cells.next().is_some_and(|cell| {
        LABELS.iter().any(|label| cell.text.eq_ignore_ascii_case(label.as_bytes()))
    }) && cells.map(|cell| Tally::of(&cell, &Nulls::default()).numeric > 0).reduce(|a, b| a && b)
        == Some(true)
}
