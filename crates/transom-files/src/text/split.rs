//! Finds the rows and fields of delimited text.
//!
//! Each 64 bytes become bit masks of separators, line ends and quotes, after Langdale and Lemire's
//! "Parsing Gigabytes of JSON per Second". Where quotes do not simply pair up they are walked one
//! by one: a quote opens a field only at its start, so `5" nail` is ordinary text.
//! What remains is the offset of every field's end, from which any column is read in one step:
//!
//! ```text
//! bytes      a , b c \n d , e \n
//! ends   -1    1     4    6   8
//! rows   first = 0, fields = 2;  first = 2, fields = 2
//! ```

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2_iter};
use multiversion::multiversion;
use wide::u8x16;

use crate::error::refuse;
use crate::input::Input;
use crate::{MAX_COLUMNS, MAX_ROW_BYTES, Result};

/// Zeros after the text, so that vector loads near its end stay in bounds.
const PADDING: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    /// A file of one column has `\n`.
    pub separator: u8,
    pub quotes: bool,
    pub origin: Origin,
}

/// What the text was made from. In converted text a line break within quotes is no new line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Delimited,
    Workbook,
    /// Strings, and only they and nested values, are in quotes.
    Json,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    /// The index in `ends` of the line end before the row.
    first: u32,
    pub fields: u32,
    /// Counted from the piece's first line.
    line: u32,
}

/// A field without its padding and quotes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cell<'a> {
    pub text: Cow<'a, [u8]>,
    pub quoted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    OpenQuote,
    TooWide,
}

/// Whole rows of text, small enough to stay in the cache while each column is visited.
#[derive(Debug)]
pub(crate) struct Piece {
    pub bytes: Vec<u8>,
    /// The bytes that the rows take up.
    pub len: usize,
    /// Rows that hold nothing but separators and spaces are left out.
    pub rows: Vec<Row>,
    /// Whether any was left out.
    pub empty_row: bool,
    /// Whether a quote stands where a strict reader would refuse it.
    pub stray_quote: bool,
    pub offset: u64,
    first_line: u64,
    lines: u32,
    ends: Vec<u32>,
    quotes: bool,
    /// Why splitting stopped early.
    fault: Option<Fault>,
}

impl Piece {
    /// Splits the whole rows in `bytes`, up to the first that ends at or after `enough`.
    pub fn split(mut bytes: Vec<u8>, dialect: Dialect, is_last: bool, enough: usize) -> Self {
        let size = bytes.len();
        if is_last && !matches!(bytes.last(), Some(b'\n' | b'\r')) {
            bytes.push(b'\n');
        } else if !is_last && bytes.last() == Some(&b'\r') {
            bytes.pop(); // The other half of a CRLF may follow.
        }
        let len = bytes.len();
        bytes.resize(len + PADDING, 0);
        let mut quoting = Quoting { separator: dialect.separator, ..Quoting::default() };
        let (ends, line_ends, mut fault) = find_ends(&bytes, len, dialect, &mut quoting);
        if is_last && quoting.open {
            fault = fault.or(Some(Fault::OpenQuote));
        }
        let mut piece = Self {
            bytes,
            len: 0,
            rows: Vec::with_capacity(line_ends.len()),
            empty_row: false,
            stray_quote: quoting.stray,
            offset: 0,
            first_line: 0,
            lines: 0,
            ends,
            quotes: dialect.quotes,
            fault,
        };
        let count_within = quoting.hid_line_end && dialect.origin == Origin::Delimited;
        piece.find_rows(&line_ends, dialect.separator, count_within, enough);
        piece.len = piece.len.min(size);
        piece
    }

    fn find_rows(&mut self, line_ends: &[u32], separator: u8, count_within: bool, enough: usize) {
        let mut next = 0;
        for &last in line_ends {
            let first = std::mem::replace(&mut next, last);
            let end = self.ends[last as usize] as usize;
            if end < self.len {
                continue; // The LF of a CRLF.
            }
            if self.len >= enough {
                break;
            }
            let text = &self.bytes[self.len..end];
            if !text.iter().all(|&byte| byte == separator || is_padding(byte)) {
                self.rows.push(Row { first, fields: last - first, line: self.lines });
            } else {
                self.empty_row = true;
            }
            self.lines += 1 + if count_within { line_starts(text).count() as u32 } else { 0 };
            self.len = end + 1 + usize::from(self.bytes[end..end + 2] == *b"\r\n");
        }
    }

    pub fn is_faulty(&self) -> bool {
        self.fault.is_some()
    }

    pub fn line(&self, row: Row) -> u64 {
        self.first_line + u64::from(row.line)
    }

    /// Where a run of the row's fields is, with the separators between them.
    #[inline]
    pub fn span(&self, row: Row, fields: Range<usize>) -> Range<usize> {
        let first = row.first as usize;
        let start = self.ends[first + fields.start].wrapping_add(1);
        start as usize..self.ends[first + fields.end] as usize
    }

    pub fn whole(&self, row: Row) -> Range<usize> {
        self.span(row, 0..row.fields as usize)
    }

    /// Where a field is. One that the row lacks is empty.
    #[inline]
    pub fn field(&self, row: Row, field: usize) -> Range<usize> {
        if field < row.fields as usize { self.span(row, field..field + 1) } else { 0..0 }
    }

    /// What lies between a field's quotes, if it has them and no padding.
    #[inline]
    pub fn within_quotes(&self, span: &Range<usize>) -> Option<Range<usize>> {
        let quoted = self.quotes && matches!(self.bytes[span.clone()], [b'"', .., b'"']);
        quoted.then(|| span.start + 1..span.end - 1)
    }

    #[inline]
    pub fn cell(&self, row: Row, field: usize) -> Cell<'_> {
        self.cell_at(self.field(row, field))
    }

    #[inline]
    pub fn cell_at(&self, span: Range<usize>) -> Cell<'_> {
        match self.bytes[span].trim_ascii() {
            [b'"', text @ .., b'"'] if self.quotes => Cell { text: unescape(text), quoted: true },
            text => Cell { text: text.into(), quoted: false },
        }
    }
}

fn is_padding(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'"', text).is_none() {
        return text.into();
    }
    let mut after_quote = false;
    let keep = |byte: &u8| {
        let second = after_quote && *byte == b'"';
        after_quote = *byte == b'"' && !second;
        !second
    };
    text.iter().copied().filter(keep).collect()
}

/// The offset after each LF, CRLF or lone CR.
pub(crate) fn line_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    let ends = memchr2_iter(b'\n', b'\r', text);
    ends.filter(|&at| !text[at..].starts_with(b"\r\n")).map(|at| at + 1)
}

/// A bit for each of the bytes that `test` picks.
#[inline(always)]
pub(crate) fn mask<const N: usize>(bytes: &[u8; N], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let lanes = bytes.as_chunks::<16>().0.iter().zip(0..);
    lanes.fold(0, |mask, (lane, at)| {
        mask | u64::from(test(u8x16::from_array(*lane)).to_bitmask()) << (16 * at)
    })
}

/// The end of each field, and the indices among those of the line ends.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn find_ends(
    bytes: &[u8],
    len: usize,
    dialect: Dialect,
    quoting: &mut Quoting,
) -> (Vec<u32>, Vec<u32>, Option<Fault>) {
    let [separator, quote, lf, cr] = [dialect.separator, b'"', b'\n', b'\r'].map(u8x16::splat);
    let (mut ends, mut count) = (vec![u32::MAX; len.min(4 << 20) / 8 + 128], 1);
    let (mut line_ends, mut row_start) = (Vec::with_capacity(len.min(4 << 20) / 64), 0);
    let windows = &bytes.as_chunks::<64>().0[..len.div_ceil(64)];
    for (window, base) in windows.iter().zip((0..).step_by(64)) {
        let mut breaks = mask(window, |lane| lane.simd_eq(lf) | lane.simd_eq(cr));
        let mut marks = mask(window, |lane| lane.simd_eq(separator)) | breaks;
        let quotes = mask(window, |lane| lane.simd_eq(quote));
        if dialect.quotes && (quotes != 0 || quoting.open) {
            let (text, base) = (&bytes[..len], base as usize);
            let paired = quoting.pair_up(text, base, quotes, marks);
            let inside = paired.unwrap_or_else(|| quoting.walk(text, base, quotes));
            quoting.hid_line_end |= breaks & inside != 0;
            marks &= !inside;
            breaks &= !inside;
        }
        while breaks != 0 {
            let before = (marks & (breaks - 1) & !breaks).count_ones() as usize;
            if count + before - row_start > MAX_COLUMNS {
                break;
            }
            row_start = count + before;
            line_ends.push(row_start as u32);
            breaks &= breaks - 1;
        }
        if ends.len() < count + 64 {
            ends.resize(ends.len() * 2, 0);
        }
        // Writing eight at a time, needed or not, saves a mispredicted branch for each window.
        let slots = ends[count..count + 64].as_chunks_mut::<8>().0;
        count += marks.count_ones() as usize;
        for group in slots {
            for slot in group {
                *slot = base + marks.trailing_zeros();
                marks &= marks.wrapping_sub(1);
            }
            if marks == 0 {
                break;
            }
        }
        if quoting.runaway {
            return (ends, line_ends, Some(Fault::OpenQuote));
        }
        if count - row_start > MAX_COLUMNS + 1 || breaks != 0 {
            return (ends, line_ends, Some(Fault::TooWide));
        }
    }
    (ends, line_ends, None)
}

#[derive(Debug, Default)]
struct Quoting {
    separator: u8,
    open: bool,
    opened_at: usize,
    /// Where a quote would be the second of a doubled pair.
    doubled_at: Option<usize>,
    stray: bool,
    hid_line_end: bool,
    /// A quote was left open, and has swallowed lines up to one that opens a later field.
    runaway: bool,
}

impl Quoting {
    /// As [`walk`](Self::walk), in one step, if each quote touches one of the `marks` or is doubled.
    #[inline(always)]
    fn pair_up(&mut self, text: &[u8], base: usize, quotes: u64, marks: u64) -> Option<u64> {
        let odd = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |odd, step| odd ^ odd << step);
        let inside = if self.open { !odd } else { odd };
        let (opening, closing) = (quotes & inside, quotes & !inside);
        let is_mark = |&byte: &u8| (byte == self.separator) | (byte == b'\n') | (byte == b'\r');
        let starts = marks << 1 | u64::from(text[..base].last().is_none_or(is_mark));
        let doubled = closing << 1 | u64::from(self.doubled_at == Some(base));
        let next = text.get(base + 64).is_none_or(|byte| is_mark(byte) | (*byte == b'"'));
        let ends = (marks | quotes) >> 1 | u64::from(next) << 63;
        if opening & !(starts | doubled) | closing & !ends != 0 {
            return None;
        }
        if let Some(bit) = (opening & !doubled).checked_ilog2() {
            self.opened_at = base + bit as usize;
        }
        (self.open, self.doubled_at) =
            (inside >> 63 == 1, (closing >> 63 == 1).then_some(base + 64));
        Some(inside)
    }

    /// Moves past the `quotes` of the window at `base`, and marks the bytes that they enclose.
    fn walk(&mut self, text: &[u8], base: usize, mut quotes: u64) -> u64 {
        let separator = self.separator;
        let borders = |side: &mut dyn Iterator<Item = &u8>| {
            let mut solid = side.skip_while(|&&byte| byte != separator && is_padding(byte));
            solid.next().is_none_or(|&byte| byte == separator || byte == b'\n' || byte == b'\r')
        };
        let mut inside = if self.open { u64::MAX } else { 0 };
        while quotes != 0 {
            let bit = quotes.trailing_zeros();
            quotes &= quotes - 1;
            let at = base + bit as usize;
            if self.open {
                self.doubled_at = Some(at + 1);
                if text.get(at + 1) != Some(&b'"') && !borders(&mut text[at + 1..].iter()) {
                    self.stray = true;
                    self.runaway = line_starts(&text[self.opened_at..at]).next().is_some();
                    if self.runaway {
                        return inside;
                    }
                }
            } else if self.doubled_at != Some(at) {
                if !borders(&mut text[..at].iter().rev()) {
                    self.stray = true;
                    continue;
                }
                self.opened_at = at;
            }
            self.open = !self.open;
            inside ^= u64::MAX << bit;
        }
        inside
    }
}

/// Reads an input piece by piece, from the start of one row.
#[derive(Debug)]
pub(crate) struct Pieces<'a> {
    pub input: &'a Input,
    pub dialect: Dialect,
    /// The bytes to read at a time, unless a row needs more.
    pub size: usize,
    pub offset: u64,
    pub line: u64,
    /// Reading ends with the first row that ends here or later.
    pub end: u64,
}

impl Pieces<'_> {
    fn read(&mut self) -> Result<Piece> {
        let enough = usize::try_from(self.end - self.offset).unwrap_or(usize::MAX);
        let mut size = self.size.min(enough);
        loop {
            let mut bytes = Vec::with_capacity(size + 1 + PADDING);
            let read = self.input.read_into(self.offset, size, &mut bytes);
            read.map_err(|cause| self.input.failed(cause))?;
            let is_last = self.offset + bytes.len() as u64 == self.input.len;
            let mut piece = Piece::split(bytes, self.dialect, is_last, enough);
            if piece.len > 0 {
                (piece.offset, piece.first_line) = (self.offset, self.line);
                self.offset += piece.len as u64;
                self.line += u64::from(piece.lines);
                return Ok(piece);
            }
            let place = format!("{}, line {}", self.input.name, self.line);
            match piece.fault {
                Some(Fault::OpenQuote) => refuse!(
                    "{place}: a quote is opened and not closed; if quotes are ordinary \
                     characters in this file, use --quotes no"
                ),
                Some(Fault::TooWide) => {
                    refuse!("{place}: the row has more than the limit of {MAX_COLUMNS} columns")
                }
                None if size > MAX_ROW_BYTES => refuse!(
                    "{place}: a field or row is longer than the limit of {} MiB; is a quote left \
                     open?",
                    MAX_ROW_BYTES >> 20
                ),
                None => size = (size * 4).clamp(self.size.min(4096), MAX_ROW_BYTES + 2),
            }
        }
    }
}

impl Iterator for Pieces<'_> {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.offset < self.end).then(|| self.read().inspect_err(|_| self.end = 0))
    }
}
