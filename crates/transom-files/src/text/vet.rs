//! The further passes that only an untidy table needs: for bad rows, and for values to show.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use rayon::prelude::*;

use super::infer::Doubt;
use super::split::{Piece, Row};
use super::tally::Tally;
use super::{File, TextFiles};
use crate::error::{quoted, refuse};
use crate::{BadRows, Context, Error, Mixed, Reject, Result};

/// A value, and where it is.
#[derive(Clone, Debug)]
struct Example {
    file: String,
    line: u64,
    value: String,
    /// Whether it shows what was looked for, and is not just the column's first value.
    telling: bool,
}

fn lossy(text: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(text)
}

impl TextFiles {
    /// Marks the mixed columns and refuses the ambiguous ones, each with a value that shows why.
    pub(super) fn voice_doubts(&mut self, context: &Context) -> Result<()> {
        let columns = self.columns.iter().enumerate();
        let doubts: Vec<_> =
            columns.filter_map(|(index, column)| Some((index, column.verdict.doubt?))).collect();
        let mut examples: Vec<Option<Example>> = vec![None; doubts.len()];
        let blocks: Vec<_> = (0..self.blocks.len()).collect();
        for round in blocks.chunks(context.threads()) {
            context.check_cancelled()?;
            let open = |&at: &usize| !examples[at].as_ref().is_some_and(|example| example.telling);
            let open: Vec<_> = (0..doubts.len()).filter(open).collect();
            if open.is_empty() {
                break;
            }
            let sought: Vec<_> = open.iter().map(|&at| doubts[at]).collect();
            let found = round.par_iter().map(|&block| self.find_examples(block, &sought));
            for found in found.collect::<Result<Vec<_>>>()? {
                for (&at, found) in open.iter().zip(found) {
                    let better = |old: &Example| {
                        !old.telling && found.as_ref().is_some_and(|new| new.telling)
                    };
                    if examples[at].as_ref().is_none_or(better) {
                        examples[at] = found;
                    }
                }
            }
        }
        for ((column, doubt), example) in doubts.into_iter().zip(examples) {
            if let Some(example) = example {
                self.voice(column, doubt, example)?;
            }
        }
        Ok(())
    }

    fn voice(&mut self, column: usize, doubt: Doubt, example: Example) -> Result<()> {
        let column = &mut self.columns[column];
        let Example { file, line, value, telling } = example;
        let name = column.field.name();
        let place = format!("{file}, line {line}, column {}", quoted(name));
        let shown = quoted(&value);
        match doubt {
            Doubt::MostlyNumbers(_) | Doubt::MostlyDates { .. } => {
                let kind =
                    if matches!(doubt, Doubt::MostlyNumbers(_)) { "numbers" } else { "dates" };
                let mut value: String = value.chars().take(200).collect();
                if column.verdict.reading.empty_strings && !telling {
                    value = format!("the JSON string {value}");
                }
                column.field.set_metadata(
                    Mixed { kind: kind.to_owned(), file, line, value }.into_metadata(),
                );
            }
            Doubt::PartlyNumbers(_) => self.notes.push(format!(
                "{place}: {shown} is not a number, nor are over a tenth of the values, so the \
                 column is text and 10 comes before 9; --type {} sets such rows aside",
                quoted(&format!("{name}=double"))
            )),
            Doubt::WhichMark => {
                column.refusal = Some(format!(
                    "{place}: {shown} is ambiguous, as nothing shows whether its mark is for \
                     decimals or thousands; use --decimal point or --decimal comma"
                ));
            }
            Doubt::WhichOrder => {
                let [day_first, month_first] =
                    formats_like(&value).map(|format| quoted(&format!("{name}={format}")));
                column.refusal = Some(format!(
                    "{place}: {shown} is ambiguous, as nothing shows whether the day or the month \
                     comes first; use --date-format {day_first} or --date-format {month_first}"
                ));
            }
            Doubt::FormatFitsNothing => {
                refuse!(
                    "{place}: {}, nor is any other value",
                    column.verdict.reading.reason(&value)
                )
            }
        }
        Ok(())
    }

    fn find_examples(
        &self,
        block: usize,
        sought: &[(usize, Doubt)],
    ) -> Result<Vec<Option<Example>>> {
        let file = self.file(block);
        let mut examples: Vec<Option<Example>> = vec![None; sought.len()];
        for piece in self.kept_rows(block) {
            let piece = piece?;
            for (&(column, doubt), example) in sought.iter().zip(&mut examples) {
                let Some(field) = file.fields[column] else { continue };
                for &row in &piece.rows {
                    if example.as_ref().is_some_and(|example| example.telling) {
                        break;
                    }
                    let cell = piece.cell(row, field);
                    let tally = Tally::of(&cell, &self.columns[column].verdict.reading.nulls);
                    let telling = doubt.is_shown_by(&tally);
                    if tally.values > 0 && (telling || example.is_none()) {
                        let (file, value) =
                            (file.text.input.name.to_string(), lossy(&cell.text).into_owned());
                        *example = Some(Example { file, line: piece.line(row), value, telling });
                    }
                }
            }
        }
        Ok(examples)
    }

    pub(super) fn read_first_value(&self, column: usize) -> Option<String> {
        let mut examples = self.find_examples(0, &[(column, Doubt::FormatFitsNothing)]).ok()?;
        Some(examples.pop()??.value)
    }

    /// The columns whose values can make a row bad.
    fn vetted_columns(&self) -> impl Iterator<Item = usize> {
        let columns = self.columns.iter().enumerate();
        columns.filter(|(_, column)| column.verdict.strict || column.required).map(|(at, _)| at)
    }

    /// Decodes a column of `rows`, and adds to `misfits` the indices of those that break its type.
    fn try_decode(
        &self,
        (file, piece, rows): (&File, &Piece, &[Row]),
        column: usize,
        misfits: &mut Vec<usize>,
    ) -> Result<ArrayRef> {
        let cells = rows.iter().map(|&row| piece.cell(row, file.field(column)));
        let array = self.columns[column].verdict.reading.decode(cells, misfits);
        array.map_err(|cause| file.text.input.failed(cause))
    }

    /// Adds the rows that break a type, or lack the required value, to the ragged ones, which the survey found.
    pub(super) fn drop_bad_rows(&mut self, policy: BadRows, context: &Context) -> Result<()> {
        if self.vetted_columns().next().is_some() {
            let size =
                |block: usize| self.blocks[block].1.bytes.end - self.blocks[block].1.bytes.start;
            context.progress.plan((0..self.blocks.len()).map(size).sum());
            let vet = |block| {
                context.check_cancelled()?;
                self.find_bad_rows(block).inspect(|_| context.progress.read(size(block)))
            };
            let dropped =
                (0..self.blocks.len()).into_par_iter().map(vet).collect::<Result<Vec<_>>>()?;
            for ((_, block), dropped) in self.blocks.iter_mut().zip(dropped) {
                (block.dropped, block.missing) = dropped;
            }
        }
        let stops = policy == BadRows::Stop && self.reject_count() > self.missing_count();
        let is_bad =
            |row: &Result<Reject>| !row.as_ref().is_ok_and(|row| row.reason == Reject::MISSING);
        let first = stops.then(|| self.rejects().find(is_bad)).flatten();
        first.map_or(Ok(()), |reject| Err(Error::BadRow(Box::new(reject?))))
    }

    /// The indices of a block's bad rows, and how many of them lack only the required value.
    fn find_bad_rows(&self, block: usize) -> Result<(Vec<u32>, usize)> {
        let (file, described) = (self.file(block), &self.blocks[block].1);
        let (mut bad, mut missing, mut before) = (described.dropped.clone(), Vec::new(), 0);
        let vetted: Vec<_> = self.vetted_columns().collect();
        for piece in file.text.pieces(described.bytes.clone(), described.first_line) {
            let piece = piece?;
            let (mut misfits, in_block) = (Vec::new(), |index| (before + index) as u32);
            for &column in &vetted {
                let array = self.try_decode((file, &piece, &piece.rows), column, &mut misfits)?;
                if let Some(nulls) = array.nulls().filter(|_| self.columns[column].required) {
                    missing.extend((!nulls.inner()).set_indices().map(in_block));
                }
            }
            bad.extend(misfits.into_iter().map(in_block));
            before += piece.rows.len();
        }
        bad.sort_unstable();
        bad.dedup();
        missing.retain(|index| bad.binary_search(index).is_err());
        bad.extend(&missing);
        bad.sort();
        Ok((bad, missing.len()))
    }

    pub fn missing_count(&self) -> u64 {
        self.blocks.iter().map(|(_, block)| block.missing as u64).sum()
    }

    pub fn reject_count(&self) -> u64 {
        self.blocks.iter().map(|(_, block)| block.dropped.len() as u64).sum()
    }

    pub fn rejects(&self) -> impl Iterator<Item = Result<Reject>> + Send {
        let blocks =
            (0..self.blocks.len()).filter(|&block| !self.blocks[block].1.dropped.is_empty());
        blocks.flat_map(move |block| {
            self.all_rows(block).flat_map(move |rows| match rows {
                Ok((piece, bad)) => bad
                    .into_iter()
                    .map(|row| Ok(self.explain(self.file(block), &piece, row)))
                    .collect(),
                Err(error) => vec![Err(error)],
            })
        })
    }

    fn explain(&self, file: &File, piece: &Piece, row: Row) -> Reject {
        let layout = &file.text.layout;
        let (fields, expected) = (row.fields as usize, layout.names.len());
        let text = lossy(&piece.bytes[piece.whole(row)]).into_owned();
        let value_of = |field| lossy(&piece.cell(row, field).text).into_owned();
        let misfit = self.vetted_columns().find(|&column| {
            let mut misfits = Vec::new();
            self.try_decode((file, piece, &[row]), column, &mut misfits).is_err()
                || !misfits.is_empty()
        });
        let culprit = misfit.or_else(|| self.columns.iter().position(|column| column.required));
        let (column, value, reason) = match culprit.filter(|_| layout.fits(piece, row)) {
            Some(column) => {
                let (column, value) = (&self.columns[column], value_of(file.field(column)));
                let reason = match misfit {
                    Some(_) => column.verdict.reading.reason(&value),
                    None => Reject::MISSING.to_owned(),
                };
                (Some(column.field.name().clone()), Some(value), reason)
            }
            None if fields < expected => {
                let reason =
                    format!("too few fields, {fields} of {expected}, in {}", quoted(&text));
                (Some(layout.names[fields].clone()), None, reason)
            }
            None => {
                let value = value_of(expected);
                let reason = format!(
                    "too many fields, {fields} for {expected} columns: {} follows column {}",
                    quoted(&value),
                    quoted(layout.names.last().map_or("", String::as_str))
                );
                (None, Some(value), reason)
            }
        };
        Reject {
            file: file.text.input.name.to_string(),
            line: piece.line(row),
            column,
            value,
            reason,
            text,
        }
    }
}

/// The day-first and the month-first format of a date such as `03/04/25 9:30 PM`.
fn formats_like(value: &str) -> [String; 2] {
    let (date, time) = value.split_at(value.find([' ', 'T', ',']).unwrap_or(value.len()));
    let mark = if date.contains('/') { '/' } else { '-' };
    let year = "y".repeat(date.rsplit(mark).next().map_or(4, str::len));
    let half_day = time.to_ascii_lowercase().ends_with('m');
    let mut units = [if half_day { "hh" } else { "HH" }, "mm", "ss", "SSSSSS"].into_iter();
    let mut rest = String::new();
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    for run in time.as_bytes().chunk_by(|a, b| class(a) == class(b)) {
        match run {
            [b'0'..=b'9', ..] => rest += units.next().unwrap_or_default(),
            [b'a' | b'A' | b'p' | b'P', _] => rest += "a",
            [b'A'..=b'Z', ..] => rest += &format!("'{}'", lossy(run)),
            _ => rest += &lossy(run),
        }
    }
    [format!("dd{mark}MM{mark}{year}{rest}"), format!("MM{mark}dd{mark}{year}{rest}")]
}
