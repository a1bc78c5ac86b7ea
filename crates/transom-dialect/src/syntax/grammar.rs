//! The parser's generic grammar, with PostgreSQL's operators and their precedences.

use std::any::TypeId;

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword::{
    AND, BETWEEN, DISTINCT, FROM, IS, NOT, SYMMETRIC,
};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::build::{binary, call};

/// Between comparison and addition, where PostgreSQL puts every operator that SQL does not define.
const OTHER_OPERATOR: u8 = 25;

#[derive(Debug)]
pub struct Grammar;

macro_rules! accept {
    ($($feature:ident)+) => {
        $(fn $feature(&self) -> bool { true })+
    };
}

impl Dialect for Grammar {
    fn dialect(&self) -> TypeId {
        GenericDialect.dialect()
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        GenericDialect.is_delimited_identifier_start(character)
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character != '#' && GenericDialect.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        GenericDialect.is_identifier_part(character)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Like | Precedence::Between => GenericDialect.prec_value(Precedence::Eq) + 1,
            other => GenericDialect.prec_value(other),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        use Token::*;
        Some(Ok(match &parser.peek_token_ref().token {
            word if is_word(word, "ISNULL") => self.prec_value(Precedence::Is),
            Caret => self.prec_value(Precedence::MulDivModOp) + 1,
            StringConcat
            | Pipe
            | Ampersand
            | Sharp
            | ShiftLeft
            | ShiftRight
            | Tilde
            | TildeAsterisk
            | ExclamationMarkTilde
            | ExclamationMarkTildeAsterisk
            | Overlap
            | AtArrow
            | ArrowAt => OTHER_OPERATOR,
            _ => return None,
        }))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        // A sign binds tighter than `^`, so that `-2 ^ 2` is 4.
        parser.consume_token(&Token::Minus).then(|| {
            let operand = parser.parse_subexpr(self.prec_value(Precedence::MulDivModOp) + 1)?;
            Ok(Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(operand) })
        })
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        if is_word(&parser.peek_token_ref().token, "ISNULL") {
            parser.advance_token();
            return Some(Ok(Expr::IsNull(Box::new(left.clone()))));
        }
        if parser.parse_keywords(&[BETWEEN, SYMMETRIC]) {
            return Some(between_symmetric(parser, left, precedence));
        }
        let combine: fn(Expr, Expr) -> Expr = if parser.consume_token(&Token::Caret) {
            |base, exponent| call("power", vec![base, exponent])
        } else if parser.consume_token(&Token::Sharp) {
            |left, right| binary(left, BinaryOperator::PGBitwiseXor, right)
        } else if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
            |left, right| Expr::IsDistinctFrom(Box::new(left), Box::new(right))
        } else if parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]) {
            |left, right| Expr::IsNotDistinctFrom(Box::new(left), Box::new(right))
        } else {
            return None;
        };
        Some(parser.parse_subexpr(precedence).map(|right| combine(left.clone(), right)))
    }

    // Some of these are parsed only to be refused by name.
    accept! {
        allow_extract_custom allow_extract_single_quotes support_map_literal_syntax
        supports_array_typedef_with_brackets supports_bitwise_shift_operators
        supports_comma_separated_trim supports_connect_by supports_dictionary_syntax
        supports_empty_projections supports_explain_with_utility_options
        supports_extract_comma_syntax supports_filter_during_aggregation supports_from_first_select
        supports_group_by_expr supports_group_by_with_modifier supports_interval_options
        supports_left_associative_joins_without_parens supports_limit_by supports_limit_comma
        supports_match_recognize supports_named_fn_args_with_assignment_operator
        supports_nested_comments supports_notnull_operator
        supports_numeric_literal_underscores supports_order_by_all
        supports_parens_around_table_factor supports_pipe_operator supports_prewhere
        supports_projection_trailing_commas supports_select_format supports_select_wildcard_except
        supports_select_wildcard_exclude supports_select_wildcard_ilike
        supports_select_wildcard_rename supports_select_wildcard_replace supports_settings
        supports_string_escape_constant supports_struct_literal supports_unicode_string_literal
        supports_values_as_table_factor supports_window_clause_named_window_reference
        supports_window_function_null_treatment_arg supports_with_fill
    }
}

fn is_word(token: &Token, spelling: &str) -> bool {
    matches!(token, Token::Word(it) if it.quote_style.is_none() && it.value.eq_ignore_ascii_case(spelling))
}

fn between_symmetric(
    parser: &mut Parser,
    value: &Expr,
    precedence: u8,
) -> Result<Expr, ParserError> {
    let first = Box::new(parser.parse_subexpr(precedence)?);
    parser.expect_keyword_is(AND)?;
    let second = Box::new(parser.parse_subexpr(precedence)?);
    let between =
        |low, high| Expr::Between { expr: value.clone().into(), negated: false, low, high };
    let either =
        binary(between(first.clone(), second.clone()), BinaryOperator::Or, between(second, first));
    Ok(Expr::Nested(Box::new(either)))
}
