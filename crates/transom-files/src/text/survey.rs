//! The one pass over a whole file that finds its blocks, its ragged rows and its columns' tallies.
//!
//! A line break may lie within quotes, so only reading from the top shows for sure where rows
//! start. Each thread guesses where its block starts. A guess is right if the block before it
//! ends there, and a block whose guess was wrong is surveyed again.

use std::ops::Range;

use rayon::prelude::*;

use super::layout::Layout;
use super::pattern::Pattern;
use super::split::{Piece, Pieces, line_starts};
use super::tally::{Nulls, Tally};
use crate::input::Input;
use crate::{Context, Result};

const BLOCK_BYTES: u64 = 4 << 20;

/// Whole rows, which one thread reads at a time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub bytes: Range<u64>,
    pub first_line: u64,
    pub lines: u64,
    /// Counts bad rows too.
    pub rows: usize,
    /// The indices of the bad rows, ascending.
    pub dropped: Vec<u32>,
    /// How many of those lack only the required value.
    pub missing: usize,
}

impl Block {
    pub fn kept(&self) -> usize {
        self.rows - self.dropped.len()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub blocks: Vec<Block>,
    /// One for each of the layout's columns.
    pub tallies: Vec<Tally>,
    pub stray_quote: bool,
    pub empty_row: bool,
    /// The offset of a byte that is not UTF-8. Nothing after it was surveyed.
    pub invalid_at: Option<u64>,
}

/// A file's text and its layout.
#[derive(Debug)]
pub(crate) struct Text {
    pub input: Input,
    pub layout: Layout,
}

impl Text {
    /// Large enough that the work for each column is spread over many rows.
    fn piece_size(&self) -> usize {
        (self.layout.names.len() << 9).clamp(128 << 10, BLOCK_BYTES as usize)
    }

    pub fn pieces(&self, bytes: Range<u64>, line: u64) -> Pieces<'_> {
        let (input, dialect, size) = (&self.input, self.layout.dialect, self.piece_size());
        Pieces { input, dialect, size, offset: bytes.start, line, end: bytes.end }
    }

    /// Surveys the first `len` bytes. `patterns` has the date formats to try on each column.
    pub fn survey(
        &self,
        len: u64,
        nulls: &Nulls,
        patterns: &[Vec<Pattern>],
        context: &Context,
    ) -> Result<Survey> {
        let (mut offset, mut line) = (self.layout.offset, self.layout.line);
        let mut whole =
            Survey { tallies: vec![Tally::default(); patterns.len()], ..Survey::default() };
        let above = self.input.bytes(0, offset.min(BLOCK_BYTES) as usize)?;
        let invalid = str::from_utf8(&above).err().filter(|error| error.error_len().is_some());
        whole.invalid_at = invalid.map(|error| error.valid_up_to() as u64);
        context.progress.plan(len - offset);
        // Rounds bound the memory that tallies take, and the work that an early fault wastes.
        let round = BLOCK_BYTES * 16 * context.threads() as u64;
        while offset < len && whole.invalid_at.is_none() {
            let marks: Vec<_> =
                (offset..len.min(offset + round)).step_by(BLOCK_BYTES as usize).collect();
            let guesses = marks[1..]
                .par_iter()
                .filter_map(|&mark| Some(self.guess_row_start(mark)?.min(len)));
            let mut starts = vec![offset];
            starts.par_extend(guesses);
            starts.push(len.min(offset + round));
            let survey = |bytes: Range<u64>, line| {
                context.check_cancelled()?;
                self.survey_block(bytes, line, nulls, patterns)
            };
            let guess = |pair: &[u64]| {
                let part = survey(pair[0]..pair[1], 0).ok();
                context.progress.read(pair[1].saturating_sub(pair[0]));
                part
            };
            let guessed: Vec<_> = starts.par_windows(2).with_max_len(1).map(guess).collect();
            for (pair, guessed) in starts.windows(2).zip(guessed) {
                if offset >= pair[1] || whole.invalid_at.is_some() {
                    continue;
                }
                // A failure is met again here, where its line is known.
                let mut part = match guessed {
                    Some(part) if pair[0] == offset => part,
                    _ => survey(offset..pair[1], line)?,
                };
                part.blocks[0].first_line = line;
                (offset, line) = (part.blocks[0].bytes.end, line + part.blocks[0].lines);
                whole.append(part);
            }
        }
        Ok(whole)
    }

    /// The start of a line soon after `offset` from which rows have the right number of fields.
    fn guess_row_start(&self, offset: u64) -> Option<u64> {
        let bytes = self.input.bytes(offset, (self.layout.names.len() << 6).max(16 << 10)).ok()?;
        let plausible = |&start: &usize| {
            let piece =
                Piece::split(bytes[start..].to_vec(), self.layout.dialect, false, usize::MAX);
            let mut rows = piece.rows.iter().take(2);
            !piece.is_faulty() && rows.all(|&row| self.layout.fits(&piece, row))
        };
        let starts = || line_starts(&bytes).filter(|&start| start < bytes.len());
        let start = starts().take(64).find(plausible).or_else(|| starts().next())?;
        Some(offset + start as u64)
    }

    fn survey_block(
        &self,
        bytes: Range<u64>,
        line: u64,
        nulls: &Nulls,
        patterns: &[Vec<Pattern>],
    ) -> Result<Survey> {
        let mut survey =
            Survey { tallies: vec![Tally::default(); patterns.len()], ..Survey::default() };
        let mut block = Block::default();
        let mut pieces = self.pieces(bytes.clone(), line);
        for piece in &mut pieces {
            let mut piece = piece?;
            if let Err(error) = simdutf8::compat::from_utf8(&piece.bytes[..piece.len]) {
                survey.invalid_at = Some(piece.offset + error.valid_up_to() as u64);
                break;
            }
            let mut rows = std::mem::take(&mut piece.rows);
            rows.retain(|&row| {
                let fits = self.layout.fits(&piece, row);
                if !fits {
                    block.dropped.push(block.rows as u32);
                }
                block.rows += 1;
                fits
            });
            piece.rows = rows;
            survey.stray_quote |= piece.stray_quote;
            survey.empty_row |= piece.empty_row;
            for (field, (tally, patterns)) in survey.tallies.iter_mut().zip(patterns).enumerate() {
                tally.add_column(&piece, field, nulls, patterns);
            }
        }
        survey.blocks.push(Block {
            bytes: bytes.start..pieces.offset,
            lines: pieces.line - line,
            ..block
        });
        Ok(survey)
    }
}

impl Survey {
    fn append(&mut self, part: Self) {
        self.blocks.extend(part.blocks);
        self.tallies.iter_mut().zip(&part.tallies).for_each(|(tally, part)| tally.merge(part));
        self.stray_quote |= part.stray_quote;
        self.empty_row |= part.empty_row;
        self.invalid_at = part.invalid_at;
    }
}
