//! Spellings that the parser does not know, changed to ones that it does.

use datafusion::sql::sqlparser::keywords::Keyword::{self, *};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

const BLANK: Token = Token::Whitespace(Whitespace::Space);

pub fn rewrite(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut before = NoKeyword;
    for at in 0..tokens.len() {
        let (this, rest) = (&tokens[at].token, &tokens[at + 1..]);
        let mut next =
            rest.iter().map(|it| &it.token).filter(|it| !matches!(it, Token::Whitespace(_)));
        let respelled = match (this, keyword(this)) {
            (Token::Whitespace(_), _) => continue,
            (_, kind @ (ASOF | GLOBAL)) => join_prefix(kind, next),
            // Hints to PostgreSQL's planner.
            (_, NOT) if before == AS && next.next().map(keyword) == Some(MATERIALIZED) => {
                Some(BLANK)
            }
            (_, MATERIALIZED) if before == AS && next.next() == Some(&Token::LParen) => Some(BLANK),
            (Token::Word(word), TOP)
                if !matches!(next.next(), Some(Token::Number(..) | Token::LParen)) =>
            {
                let mut name = word.clone();
                name.keyword = NoKeyword;
                Some(Token::Word(name))
            }
            (Token::Number(digits, long), _) if digits.contains('_') => {
                Some(Token::Number(digits.replace('_', ""), *long))
            }
            (Token::Mul, _) if rest.first().is_some_and(|it| it.token == Token::Mul) => {
                tokens[at + 1].token = BLANK;
                Some(Token::Caret)
            }
            _ => None,
        };
        match respelled {
            Some(token) => tokens[at].token = token,
            None => before = keyword(&tokens[at].token),
        }
    }
    tokens
}

fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => NoKeyword,
    }
}

/// The parser knows only Snowflake's ASOF JOIN, with MATCH_CONDITION. DuckDB's becomes an ordinary
/// join with ClickHouse's GLOBAL flag, which has no other use here.
fn join_prefix<'a>(kind: Keyword, mut next: impl Iterator<Item = &'a Token>) -> Option<Token> {
    let after_kind = next.find(|it| !matches!(keyword(it), INNER | LEFT | RIGHT | FULL | OUTER));
    if after_kind.map(keyword) != Some(JOIN) {
        return None;
    }
    if kind == GLOBAL {
        return Some(BLANK);
    }
    let mut depth = 0;
    let after_table = next.find(|token| {
        depth += i32::from(**token == Token::LParen) - i32::from(**token == Token::RParen);
        depth < 0 || depth == 0 && matches!(keyword(token), MATCH_CONDITION | ON | USING | JOIN)
    });
    (after_table.map(keyword) != Some(MATCH_CONDITION)).then(|| Token::make_keyword("GLOBAL"))
}
