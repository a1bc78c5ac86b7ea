//! Declared date formats, in the letters that Spark and Java use: `MM/dd/yy`.

use chrono::NaiveDate;

use super::moment::{Moment, Scanner, clock};
use crate::error::{quoted, refuse};
use crate::{ColumnType, Result};

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub text: String,
    tokens: Vec<Token>,
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Literal(String),
    /// A letter, and how many times it stands in a row.
    Field(char, usize),
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        let mut tokens = Vec::new();
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let run = rest.len() - rest.trim_start_matches(first).len();
            let (token, len) = match (first, run) {
                ('y', 2 | 4) | ('M', 1..=4) | ('d' | 'H' | 'h', 1 | 2) | ('m' | 's', 2) => {
                    (Token::Field(first, run), run)
                }
                ('S', 1..=9) | ('a', 1) => (Token::Field(first, run), run),
                ('\'', 2..) => (Token::Literal("'".to_owned()), 2),
                ('\'', _) => match rest[1..].split_once('\'') {
                    Some((literal, _)) => (Token::Literal(literal.to_owned()), literal.len() + 2),
                    None => refuse!("the date format {} leaves a quote open", quoted(text)),
                },
                _ if first.is_ascii_alphabetic() => refuse!(
                    "the date format {} has {}; use yyyy, yy, MM, M, MMM, dd, d, HH, H, hh, h, a, \
                     mm, ss and S, and put other letters in single quotes",
                    quoted(text),
                    &rest[..run]
                ),
                _ => (Token::Literal(rest[..run].to_owned()), run),
            };
            tokens.push(token);
            rest = &rest[len..];
        }
        let pattern = Self { text: text.to_owned(), tokens };
        let has = |letters| pattern.has(letters);
        let lacking = [
            (has("Md") || !has("Hh"), "y", "a year (yyyy or yy)"),
            (has("d"), "M", "a month (MM; mm is the minute)"),
            (has("msSa"), "Hh", "an hour (HH or hh)"),
            (has("h"), "a", "AM or PM (a) for its hh; HH counts to 23"),
            (has("a"), "h", "hh for its AM or PM"),
        ];
        match lacking.iter().find(|(needed, letters, _)| *needed && !has(letters)) {
            Some((_, _, part)) => refuse!("the date format {} lacks {part}", quoted(text)),
            None => Ok(pattern),
        }
    }

    fn has(&self, letters: &str) -> bool {
        self.tokens.iter().any(|token| matches!(token, Token::Field(l, _) if letters.contains(*l)))
    }

    /// The type that holds whatever any of the patterns reads.
    pub fn kind(patterns: &[Self]) -> ColumnType {
        let has = |letters| patterns.iter().any(|pattern| pattern.has(letters));
        let mut tokens = patterns.iter().flat_map(|pattern| &pattern.tokens);
        let nanos = tokens.any(|token| matches!(token, Token::Field('S', 7..)));
        match (has("y"), has("Hh")) {
            (true, true) => ColumnType::Timestamp { zoned: false, nanos },
            (true, false) => ColumnType::Date,
            (false, _) => ColumnType::Time,
        }
    }

    pub fn read(&self, text: &[u8]) -> Option<Moment> {
        let mut text = Scanner(text);
        let (mut year, mut month, mut day) = (None, 1, 1);
        let (mut hour, mut rest, mut afternoon) = (None, [0; 3], None);
        for (index, token) in self.tokens.iter().enumerate() {
            // Spreadsheets drop leading zeros, so `MM` takes one digit unless a number follows.
            let packed = matches!(self.tokens.get(index + 1), Some(Token::Field(..)));
            let mut small = |count| match (packed, count) {
                (true, 2) => text.exactly(2),
                _ => text.digits(2).map(|(value, _)| value),
            };
            match *token {
                Token::Field('M', count @ 1..=2) => month = small(count)?,
                Token::Field('d', count) => day = small(count)?,
                Token::Field('H' | 'h', count) => hour = Some(small(count)?),
                Token::Field('y', 2) => year = Some(2000 + text.exactly(2)?),
                Token::Field('y', _) => year = Some(text.exactly(4)?),
                Token::Field('M', _) => month = text.month()?,
                Token::Field('m', _) => rest[0] = text.exactly(2)?,
                Token::Field('s', _) => rest[1] = text.exactly(2)?,
                Token::Field('S', count) => rest[2] = text.fraction(count)?,
                Token::Field(..) => afternoon = Some(text.afternoon()?),
                Token::Literal(ref literal) => text.expect(literal.as_bytes())?,
            }
        }
        let mut moment = Moment::default();
        if let Some(year) = year {
            moment.dates = [Some(NaiveDate::from_ymd_opt(year as i32, month, day)?); 3];
        }
        if let Some(hour) = hour {
            moment.clock = Some(clock([hour, rest[0], rest[1], rest[2]], afternoon)?);
        }
        text.0.is_empty().then_some(moment)
    }
}
