//! Moves the window clauses that the parser does not know to places where it accepts them.
//!
//! ```text
//! OVER (w ROWS 1 PRECEDING EXCLUDE TIES)     OVER (`w EXCLUDE TIES` ROWS 1 PRECEDING)
//! nth_value(x, 2) FROM LAST OVER             `nth_value FROM LAST`(x, 2) OVER
//! lag(x IGNORE NULLS, 2) OVER                lag(x, 2) IGNORE NULLS OVER
//! rank(ORDER BY x) OVER                      rank(* ORDER BY x) OVER
//! FILTER (x > 0) OVER                        FILTER (WHERE x > 0) OVER
//! RANGE '1 day'::interval PRECEDING          RANGE ('1 day')::interval PRECEDING
//! OVER (DISTRIBUTE BY g SORT BY x)           OVER (PARTITION BY g ORDER BY x)
//! SELECT rank() OVER w WINDOW w AS ()        SELECT rank() OVER w WHERE true WINDOW w AS ()
//! ```
//!
//! Whatever does not match is left for the parser to complain about.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Word};

use crate::call::EXCLUSIONS;

pub const FROM_LAST: &str = " FROM LAST";

pub fn rewrite(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut editor = Editor::new(&tokens);
    for at in 0..editor.tokens.len() {
        if editor.is(at, "OVER") {
            editor.call_before(at);
            editor.specification(at + 1);
        } else if editor.is(at, "WINDOW") && editor.is(at + 2, "AS") {
            editor.end_select_list(at);
            editor.definitions(at + 1);
        }
    }
    let mut edits = editor.edits.into_iter();
    let mut result = Vec::with_capacity(tokens.len());
    for token in tokens {
        let edit = if is_space(&token) { None } else { edits.next().flatten() };
        match edit {
            Some(edit) => {
                result.extend(edit.into_iter().map(|t| TokenWithSpan::new(t, token.span)))
            }
            None => result.push(token),
        }
    }
    result
}

fn is_space(token: &TokenWithSpan) -> bool {
    matches!(token.token, Token::Whitespace(_))
}

/// Positions count the tokens that are not white space.
struct Editor<'a> {
    tokens: Vec<&'a Token>,
    /// For each parenthesis, the position of its partner.
    partners: Vec<Option<usize>>,
    /// What replaces each token, if anything does.
    edits: Vec<Option<Vec<Token>>>,
}

impl<'a> Editor<'a> {
    fn new(tokens: &'a [TokenWithSpan]) -> Self {
        let tokens: Vec<_> = tokens.iter().filter(|t| !is_space(t)).map(|t| &t.token).collect();
        let mut partners = vec![None; tokens.len()];
        let mut unclosed = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            if **token == Token::LParen {
                unclosed.push(at);
            } else if **token == Token::RParen
                && let Some(open) = unclosed.pop()
            {
                (partners[open], partners[at]) = (Some(at), Some(open));
            }
        }
        Self { edits: vec![None; tokens.len()], tokens, partners }
    }

    fn word(&self, at: usize) -> Option<&'a Word> {
        match self.tokens.get(at)? {
            Token::Word(word) => Some(word),
            _ => None,
        }
    }

    /// Whether the unquoted words of `phrase` start at this position.
    fn is(&self, at: usize, phrase: &str) -> bool {
        self.word(at).is_some()
            && phrase.split(' ').zip(at..).all(|(expected, at)| {
                self.word(at).is_some_and(|word| {
                    word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected)
                })
            })
    }

    fn is_any(&self, at: usize, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.is(at, phrase))
    }

    /// Where `phrase` starts, if it stands just before `end`.
    fn before(&self, end: usize, phrase: &str) -> Option<usize> {
        end.checked_sub(phrase.split(' ').count()).filter(|&start| self.is(start, phrase))
    }

    /// The partner of the opening parenthesis at this position.
    fn close(&self, open: usize) -> Option<usize> {
        self.partners.get(open)?.filter(|&close| close > open)
    }

    /// The positions between two parentheses, without those inside further ones.
    fn inside(&self, open: usize, close: usize) -> Vec<usize> {
        let next = |&at: &usize| Some(self.close(at).unwrap_or(at) + 1);
        std::iter::successors(Some(open + 1), next).take_while(|&at| at < close).collect()
    }

    fn edit(&mut self, at: usize) -> &mut Vec<Token> {
        self.edits[at].get_or_insert_with(|| vec![self.tokens[at].clone()])
    }

    fn remove(&mut self, positions: std::ops::Range<usize>) {
        positions.for_each(|at| self.edit(at).clear());
    }

    /// Walks back from OVER to the function's name.
    fn call_before(&mut self, over: usize) -> Option<()> {
        const NULLS: [&str; 2] = ["IGNORE NULLS", "RESPECT NULLS"];
        let (mut end, mut nulls, mut from) = (over, Vec::new(), None);
        let open = loop {
            if let Some(start) = NULLS.iter().find_map(|phrase| self.before(end, phrase)) {
                nulls.push(start);
                end = start;
            } else if let Some(start) =
                self.before(end, "FROM FIRST").or_else(|| self.before(end, "FROM LAST"))
                && from.is_none()
            {
                (from, end) = (Some(start), start);
            } else {
                let open = self.partners[end.checked_sub(1)?].filter(|&open| open < end - 1)?;
                if let Some(start) = self.before(open, "FILTER") {
                    if !self.is(open + 1, "WHERE") {
                        self.edit(open).push(Token::make_keyword("WHERE"));
                    }
                    end = start;
                } else if let Some(start) = self.before(open, "WITHIN GROUP") {
                    end = start;
                } else {
                    break open;
                }
            }
        };
        let name = self.word(open.checked_sub(1)?)?;
        if let Some(from) = from {
            if self.is(from + 1, "LAST") {
                *self.edit(open - 1) = vec![identifier(Some(name), FROM_LAST)];
            }
            self.remove(from..from + 2);
        }
        if self.is(open + 1, "ORDER BY") {
            self.edit(open).push(Token::Mul);
        }
        nulls.extend(self.inside(open, end - 1).into_iter().filter(|&at| self.is_any(at, &NULLS)));
        for at in nulls {
            let clause = [self.tokens[at].clone(), self.tokens[at + 1].clone()];
            self.edit(over).splice(0..0, clause);
            self.remove(at..at + 2);
        }
        Some(())
    }

    /// Right after a select list, the parser would take the word WINDOW for an alias.
    fn end_select_list(&mut self, window: usize) {
        let previous = |&at: &usize| self.partners[at].unwrap_or(at).min(at).checked_sub(1);
        let clauses = ["SELECT", "FROM", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "WINDOW"];
        let mut earlier = std::iter::successors(Some(window), previous).skip(1);
        if earlier.find(|&at| self.is_any(at, &clauses)).is_some_and(|at| self.is(at, "SELECT")) {
            self.edit(window).splice(0..0, ["WHERE", "TRUE"].map(Token::make_keyword));
        }
    }

    /// `name AS (..), name AS other, ..`
    fn definitions(&mut self, mut at: usize) {
        while self.word(at).is_some() && self.is(at + 1, "AS") {
            self.specification(at + 2);
            let end = self.close(at + 2).unwrap_or(at + 2) + 1;
            if self.tokens.get(end) != Some(&&Token::Comma) {
                break;
            }
            at = end + 1;
        }
    }

    /// `(base PARTITION BY .. ORDER BY .. frame EXCLUDE ..)`
    fn specification(&mut self, open: usize) -> Option<()> {
        const UNITS: [&str; 3] = ["ROWS", "RANGE", "GROUPS"];
        let close = self.close(open)?;
        let positions = self.inside(open, close);
        for (spark, standard) in [("DISTRIBUTE BY", "PARTITION"), ("SORT BY", "ORDER")] {
            if let Some(&at) = positions.iter().find(|&&at| self.is(at, spark)) {
                *self.edit(at) = vec![Token::make_keyword(standard)];
            }
        }
        let starts_clause = self.is(open + 2, "BY")
            || self.is_any(open + 1, &["SELECT", "WITH"])
            || (self.is_any(open + 1, &UNITS) && open + 2 < close);
        let base = self.word(open + 1).filter(|_| !starts_clause);

        let mut suffix = String::new();
        if let Some(unit) = positions.iter().rposition(|&at| self.is_any(at, &UNITS)) {
            for &at in &positions[unit + 1..] {
                self.shield_text(at, at == positions[unit] + 1);
            }
            for (_, spelling) in EXCLUSIONS {
                if let Some(start) = self.before(close, spelling) {
                    self.remove(start..close);
                    suffix = format!(" {spelling}");
                }
            }
        }
        // This also lets a keyword such as `year` be a base window, which the parser would refuse.
        if base.is_some() {
            *self.edit(open + 1) = vec![identifier(base, &suffix)];
        } else if !suffix.is_empty() {
            self.edit(open).push(identifier(None, &suffix));
        }
        Some(())
    }

    /// The parser takes an offset that starts with text for an interval, and stops there.
    fn shield_text(&mut self, at: usize, follows_unit: bool) {
        let starts_offset = follows_unit || self.is_any(at - 1, &["BETWEEN", "AND"]);
        let has_time_unit =
            self.word(at + 1).is_some() && !self.is_any(at + 1, &["PRECEDING", "FOLLOWING"]);
        if matches!(self.tokens[at], Token::SingleQuotedString(_))
            && starts_offset
            && !has_time_unit
        {
            *self.edit(at) = vec![Token::LParen, self.tokens[at].clone(), Token::RParen];
        }
    }
}

fn identifier(word: Option<&Word>, suffix: &str) -> Token {
    Token::Word(Word {
        value: format!("{}{suffix}", word.map_or("", |word| &word.value)),
        quote_style: word.and_then(|word| word.quote_style),
        keyword: Keyword::NoKeyword,
    })
}
