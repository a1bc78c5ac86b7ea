//! Works out from a file's first rows what separates its fields and where its table starts.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use super::split::{Dialect, Origin, Piece, Pieces, Row, line_starts};
use super::tally::{Nulls, Tally};
use crate::error::refuse;
use crate::input::Input;
use crate::{Error, ReadOptions, Result};

/// Where two fit equally well the later wins, since commas are the likeliest to be part of a value.
const SEPARATORS: [u8; 4] = *b",|;\t";
const ONE_COLUMN: u8 = b'\n';

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub dialect: Dialect,
    /// One for each column. A column without a name has an empty one.
    pub names: Vec<String>,
    /// How many fields a row may have. Those beyond the columns must be empty.
    pub widths: RangeInclusive<usize>,
    /// Where the rows of data start.
    pub offset: u64,
    pub line: u64,
    /// Whether empty rows lie between the header and the data.
    pub gap: bool,
    /// What was guessed that a user would want to know.
    pub notes: Vec<String>,
}

impl Layout {
    /// Text that was made here from another format, in which a row may stop short.
    pub fn converted(origin: Origin, names: Vec<String>) -> Self {
        let dialect = Dialect { separator: b',', quotes: true, origin };
        Self {
            dialect,
            widths: 0..=names.len(),
            names,
            offset: 0,
            line: 1,
            gap: false,
            notes: Vec::new(),
        }
    }

    pub fn of_sheet(input: &Input, width: usize, options: &ReadOptions) -> Result<Self> {
        let dialect = Self::converted(Origin::Workbook, Vec::new()).dialect;
        let mut sample = Sample::read(input, dialect, (0, 1), options.skip.unwrap_or(0));
        sample.width = width;
        let mut layout = sample.layout(options)?;
        layout.names.resize(width, String::new());
        Ok(Self { widths: 0..=width, ..layout })
    }

    pub fn of_delimited(input: &Input, options: &ReadOptions) -> Result<Self> {
        let (start, hinted) = preamble(input, options.skip.unwrap_or(0))?;
        let sample = |separator| {
            let dialect =
                Dialect { separator, quotes: !options.no_quotes, origin: Origin::Delimited };
            Sample::read(input, dialect, start, 0)
        };
        if let Some(separator) = options.separator.or(hinted) {
            return sample(separator).layout(options);
        }
        let best = SEPARATORS.map(sample).into_iter().max_by_key(Sample::score);
        match best.filter(|best| !best.is_one_column(options)) {
            Some(best) => best.layout(options),
            None => sample(ONE_COLUMN).layout(options),
        }
    }

    pub fn fits(&self, piece: &Piece, row: Row) -> bool {
        let (fields, columns) = (row.fields as usize, self.names.len());
        fields == columns
            || (self.widths.contains(&fields)
                && (columns..fields).all(|extra| piece.cell(row, extra).text.is_empty()))
    }
}

/// The offset and line that follow a byte-order mark, `skip` lines and Excel's `sep=;`; and the
/// separator that the last of these names.
fn preamble(input: &Input, skip: u64) -> Result<((u64, u64), Option<u8>)> {
    let mut offset = if input.bytes(0, 3)? == "\u{feff}".as_bytes() { 3 } else { 0 };
    let mut line = 1;
    while line <= skip && offset < input.len {
        let bytes = input.bytes(offset, 1 << 16)?;
        let mut passed = bytes.len() - usize::from(bytes.len() > 1 && bytes.ends_with(b"\r"));
        for start in line_starts(&bytes[..passed]) {
            line += 1;
            if line > skip {
                passed = start;
                break;
            }
        }
        offset += passed as u64;
    }
    let bytes = input.bytes(offset, 7)?;
    Ok(match (&bytes[..], line_starts(&bytes).next()) {
        (&[b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..], Some(len @ 6..)) => {
            ((offset + len as u64, line + 1), Some(separator))
        }
        _ => ((offset, line), None),
    })
}

/// What a field holds, roughly.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Class {
    Empty,
    Text,
    /// A number that is as likely to name a column.
    Year,
    Number,
    Date,
}

struct Sample<'a> {
    input: &'a Input,
    dialect: Dialect,
    pieces: Vec<Piece>,
    /// Each with the index of its piece.
    rows: Vec<(usize, Row)>,
    /// The commonest number of fields.
    width: usize,
    /// What cut the sample short.
    failure: Option<Error>,
}

impl<'a> Sample<'a> {
    fn read(input: &'a Input, dialect: Dialect, (offset, line): (u64, u64), skip: u64) -> Self {
        let (pieces, rows) = (Vec::new(), Vec::new());
        let mut sample = Self { input, dialect, pieces, rows, width: 1, failure: None };
        for piece in (Pieces { input, dialect, size: 16 << 10, offset, line, end: input.len }) {
            let piece = match piece {
                Ok(piece) => piece,
                Err(failure) => {
                    sample.failure = Some(failure);
                    break;
                }
            };
            let rows = piece.rows.iter().filter(|&&row| piece.line(row) > skip);
            let before = sample.rows.len();
            sample.rows.extend(rows.take(100 - before).map(|&row| (sample.pieces.len(), row)));
            let enough = match piece.offset - offset {
                0..65_536 => 100,
                65_536..1_000_000 => 8,
                _ => 2,
            };
            if sample.rows.len() > before {
                sample.pieces.push(piece);
            }
            if sample.rows.len() >= enough {
                break;
            }
        }
        let mut counts = HashMap::new();
        for index in (0..sample.rows.len()).filter(|&index| !sample.is_comment(index)) {
            *counts.entry(sample.fields(index)).or_insert(0) += 1;
        }
        let commonest = counts.into_iter().max_by_key(|&(width, count)| (count, width));
        sample.width = commonest.map_or(1, |(width, _)| width);
        sample
    }

    fn row(&self, index: usize) -> (&Piece, Row) {
        let (piece, row) = self.rows[index];
        (&self.pieces[piece], row)
    }

    fn fields(&self, index: usize) -> usize {
        self.rows[index].1.fields as usize
    }

    fn line(&self, index: usize) -> u64 {
        let (piece, row) = self.row(index);
        piece.line(row)
    }

    fn is_comment(&self, index: usize) -> bool {
        let (piece, row) = self.row(index);
        piece.bytes[piece.whole(row)].starts_with(b"#")
    }

    fn texts(&self, index: usize) -> impl Iterator<Item = String> {
        let (piece, row) = self.row(index);
        (0..self.fields(index)).map(move |field| {
            String::from_utf8_lossy(&piece.cell(row, field).text).trim().to_owned()
        })
    }

    fn classes(&self, index: usize) -> impl Iterator<Item = Class> {
        let (piece, row) = self.row(index);
        (0..self.fields(index)).map(move |field| {
            let cell = piece.cell(row, field);
            let tally = Tally::of(&cell, &Nulls::default());
            match *cell.text {
                [] => Class::Empty,
                [b'1', b'8' | b'9', _, _] | [b'2', b'0', _, _] if tally.digit_strings > 0 => {
                    Class::Year
                }
                _ if tally.numeric > 0 => Class::Number,
                _ if tally.dated > 0 => Class::Date,
                _ => Class::Text,
            }
        })
    }

    fn has_values(&self, index: usize) -> bool {
        self.classes(index).any(|class| matches!(class, Class::Number | Class::Date))
    }

    /// The better separator splits most rows alike, from an earlier row on.
    fn score(&self) -> impl Ord + use<> {
        let usual = |&index: &usize| self.width > 1 && self.fields(index) == self.width;
        let count = (0..self.rows.len()).filter(usual).count();
        let first = (0..self.rows.len()).find(usual).unwrap_or(usize::MAX);
        let tidy = self.pieces.iter().all(|piece| !piece.stray_quote);
        let splits_first =
            self.rows.first().map_or(self.failure.is_some(), |(_, row)| row.fields > 1);
        (count * 2 > self.rows.len(), count > 0, Reverse(first), count, splits_first, tidy)
    }

    /// Whether the separator is just part of the values, as in `price` above `1,5`.
    fn is_one_column(&self, options: &ReadOptions) -> bool {
        !self.rows.is_empty() && self.fields(self.top(options)) == 1
    }

    /// The first row of the table, below any title and comments.
    fn top(&self, options: &ReadOptions) -> usize {
        if options.skip.is_some() {
            return 0;
        }
        let filled = |index: usize| {
            let (piece, row) = self.row(index);
            let fields = 0..self.fields(index);
            fields.filter(|&field| !piece.cell(row, field).text.is_empty()).collect::<Vec<_>>()
        };
        let all = 0..self.rows.len();
        let is_comment = |index| {
            self.is_comment(index)
                && (filled(index).len() < self.width || (self.width == 1 && self.fields(index) > 1))
        };
        let first = all.clone().find(|&index| !is_comment(index)).unwrap_or(0);
        let table = all.clone().filter(|&index| self.fields(index) <= self.width);
        let full = table.map(filled).max_by_key(Vec::len).unwrap_or_default();
        let is_title = |index| {
            let filled = filled(index);
            // A data frame saved with its index lacks only the first name.
            let indexed = full.get(1..) == Some(&filled[..]);
            let short = filled.len() <= 2 && filled.last() < full.last();
            is_comment(index)
                || (filled.len() < full.len()
                    && !indexed
                    && (short || filled.len() * 2 <= full.len()))
        };
        let top = all.clone().find(|&index| !is_title(index)).unwrap_or(first);
        if top == first || options.header == Some(false) || self.has_values(top) {
            return first;
        }
        let below = top + 1..self.rows.len().min(top + 10);
        let sure = self.line(top) > self.line(top - 1) + 1
            || below.into_iter().any(|index| self.has_values(index))
            || (full.len() > 2 && (first..top).all(|index| filled(index).len() == 1));
        if sure { top } else { first }
    }

    /// Whether a row has numbers or dates just where the next one does, and is no `0,1,2`.
    fn is_data(&self, index: usize) -> bool {
        if index + 1 == self.rows.len() {
            return self.has_values(index);
        }
        let counts_from = |start: usize| {
            let names = self.texts(index).skip_while(String::is_empty);
            self.fields(index) > 2
                && names.zip(start..).all(|(name, count)| name == count.to_string())
        };
        let mut typed = false;
        for (own, below) in self.classes(index).zip(self.classes(index + 1)) {
            match (own, below) {
                (Class::Empty, _) | (_, Class::Empty) | (Class::Text, Class::Text) => {}
                (Class::Year | Class::Number, Class::Year) | (Class::Number, Class::Number) => {
                    typed = true
                }
                (Class::Date, Class::Date) => typed = true,
                _ => return false,
            }
        }
        typed && !counts_from(0)
    }

    /// The offset and line at which row `index` starts, or else the sample ends.
    fn start_of(&self, index: usize) -> Option<(u64, u64)> {
        self.rows.get(index)?;
        let (piece, row) = self.row(index);
        Some((piece.offset + piece.whole(row).start as u64, piece.line(row)))
    }

    fn layout(mut self, options: &ReadOptions) -> Result<Layout> {
        let name = &self.input.name;
        let mut layout =
            Layout { dialect: self.dialect, ..Layout::converted(Origin::Delimited, Vec::new()) };
        layout.offset = self.input.len;
        if self.rows.is_empty() {
            return self.failure.map_or(Ok(layout), Err);
        }
        let top = self.top(options);
        if self.texts(top).any(|text| text.contains('\0')) {
            refuse!(
                "{name} does not look like text; if it is, give its encoding, as in --encoding utf-16le"
            );
        }
        if top > 0 {
            let line = self.line(top);
            layout
                .notes
                .push(format!("{name}: the table starts on line {line}; --skip says otherwise"));
        }
        let has_header = options.header.unwrap_or_else(|| !self.is_data(top));
        if has_header {
            layout.names = self.texts(top).collect();
        } else {
            layout.names = vec![String::new(); self.fields(top)];
            if options.header.is_none() {
                layout.notes.push(format!(
                    "{name}: the first row looks like data, so the columns are column1, column2 \
                     and so on; --header yes says otherwise"
                ));
            }
        }
        let data = top + usize::from(has_header)..self.rows.len();
        layout.widths = self.widths(&layout.names, data.clone());
        match self.start_of(data.start) {
            Some(start) => (layout.offset, layout.line) = start,
            None => self.failure.take().map_or(Ok(()), Err)?,
        }
        layout.gap = has_header && layout.line > self.line(top) + 1;
        Ok(layout)
    }

    /// Allows for a separator that ends the header but not the rows, or the rows but not the
    /// header. One row alone with an empty field too many may have its values shifted.
    fn widths(&self, names: &[String], data: Range<usize>) -> RangeInclusive<usize> {
        let named =
            names.iter().rposition(|name| !name.is_empty()).map_or(names.len(), |at| at + 1);
        let alike =
            data.len() > 1 && data.into_iter().all(|index| self.fields(index) == self.width);
        let fewest =
            if (named..names.len()).contains(&self.width) { self.width } else { names.len() };
        fewest..=if alike { self.width.max(names.len()) } else { names.len() }
    }
}
