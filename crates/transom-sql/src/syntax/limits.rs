//! Limits on the size of a query. They are checked on the tokens, because merely dropping a syntax
//! tree that is too deep overflows the stack.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

const MAX_BYTES: usize = 16 << 20;
/// Brackets inside brackets.
const MAX_NESTING: usize = 64;
/// The parser's own count, which a subquery raises by two and CASE or NOT by one.
pub const MAX_RECURSION: usize = 2 * MAX_NESTING + 8;
/// Operators in one expression: `a + b + c` is a tree as deep as it is long.
const MAX_OPERATORS: usize = 4_000;
/// Joins and set operations in one query, which make a deep tree in the same way.
pub const MAX_RELATIONS: usize = 1_000;
/// Window calls in one statement, after named windows have been written out.
pub const MAX_CALLS: usize = 20_000;

pub fn check_length(text: &str) -> Result<()> {
    if text.len() > MAX_BYTES {
        return plan_err!("the SQL text is longer than the limit of {} MB", MAX_BYTES >> 20);
    }
    Ok(())
}

/// The longest chains that lead into the current token.
#[derive(Clone, Copy, Default)]
struct Chains {
    operators: usize,
    relations: usize,
}

/// What has been seen inside one pair of brackets.
#[derive(Default)]
struct Level {
    own: Chains,
    /// The longest chains in brackets that the current ones contain.
    inner: Chains,
    /// The most operators in any expression that has ended.
    longest: usize,
}

impl Level {
    fn end_expression(&mut self) {
        self.longest = self.longest.max(self.own.operators + self.inner.operators);
        (self.own.operators, self.inner.operators) = (0, 0);
    }
}

pub fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::*;
    let mut outer: Vec<Level> = Vec::new();
    let mut level = Level::default();
    for TokenWithSpan { token, span } in tokens {
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                level.own.operators += usize::from(*token == Token::LBracket);
                outer.push(std::mem::take(&mut level));
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let mut closed = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                closed.end_expression();
                let relations = closed.own.relations + closed.inner.relations;
                level.inner.operators = level.inner.operators.max(closed.longest);
                level.inner.relations = level.inner.relations.max(relations);
            }
            Token::SemiColon => level = Level::default(),
            Token::Comma => level.end_expression(),
            Token::Word(word) => match word.keyword {
                WHEN | SELECT => level.end_expression(),
                JOIN | UNION | INTERSECT | EXCEPT | MINUS | PIVOT | UNPIVOT => {
                    level.own.relations += 1;
                }
                AND | OR | XOR | IS | IN | LIKE | ILIKE | SIMILAR | REGEXP | RLIKE | AT | NOT
                | NOTNULL | OVERLAPS | OPERATOR | DIV | MEMBER => level.own.operators += 1,
                _ => {}
            },
            Token::VerticalBarRightAngleBracket => level.own.relations += 1,
            Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) => {}
            Token::Period => {}
            _ => level.own.operators += 1,
        }
        let (limit, what) = if outer.len() > MAX_NESTING {
            (MAX_NESTING, "levels of brackets")
        } else if level.own.operators + level.inner.operators > MAX_OPERATORS {
            (MAX_OPERATORS, "operators in one expression")
        } else if level.own.relations + level.inner.relations > MAX_RELATIONS {
            (MAX_RELATIONS, "joins and set operations in one query")
        } else {
            continue;
        };
        return plan_err!("the SQL exceeds the limit of {limit} {what}{}", span.start);
    }
    Ok(())
}
