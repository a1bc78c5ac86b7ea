//! Cuts SQL text into statements, and finds places in it.

use std::ops::Range;

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

/// Whether `text` ends in a semicolon that closes a statement: one outside quotes and comments.
///
/// ```
/// assert!(transom::is_complete("SELECT 1; -- done"));
/// assert!(!transom::is_complete("SELECT 'a;"));
/// ```
pub fn is_complete(text: &str) -> bool {
    let (tokens, whole) = tokens(text);
    whole && tokens.last().is_some_and(|last| last.token == Token::SemiColon)
}

/// Where each statement stands in `text`, in bytes. Empty statements are left out.
pub(crate) fn statements(text: &str) -> Vec<Range<usize>> {
    let (tokens, whole) = tokens(text);
    let mut cursor = Cursor::new(text);
    let (mut statements, mut start, mut empty) = (Vec::new(), 0, true);
    for token in tokens {
        if token.token != Token::SemiColon {
            empty = false;
            continue;
        }
        let end = cursor.seek(token.span.start);
        statements.extend((!empty).then_some(start..end));
        (start, empty) = (end + 1, true);
    }
    // What cannot be read goes to the parser, which says why.
    statements.extend((!empty || !whole).then_some(start..text.len()));
    statements
}

/// The text's tokens, or none if it cannot hold `word`, which spares most statements the work.
pub(crate) fn tokens_if_mentions(text: &str, word: &str) -> Vec<TokenWithSpan> {
    if text.to_ascii_lowercase().contains(word) { tokens(text).0 } else { Vec::new() }
}

/// The tokens other than space and comments, and whether they cover the whole text.
fn tokens(text: &str) -> (Vec<TokenWithSpan>, bool) {
    let mut tokens = Vec::new();
    let whole = Tokenizer::new(&GenericDialect, text).tokenize_with_location_into_buf(&mut tokens);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    (tokens, whole.is_ok())
}

/// Turns the parser's lines and columns into byte offsets, moving forwards only.
pub(crate) struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    at: Location,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, at: Location::new(1, 1) }
    }

    pub fn seek(&mut self, target: Location) -> usize {
        for character in self.text[self.offset..].chars() {
            if self.at >= target {
                break;
            }
            self.offset += character.len_utf8();
            self.at = match character {
                '\n' => Location::new(self.at.line + 1, 1),
                _ => Location::new(self.at.line, self.at.column + 1),
            };
        }
        self.offset
    }
}
