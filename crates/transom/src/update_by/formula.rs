//! Filters and formulas: SQL, with `==`, `!`, `&&`, `||`, `isNull` and text in backticks.

use std::ops::ControlFlow;

use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArguments, Ident, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use transom_core::Kind;

use crate::spelling::find;
use crate::{Error, Result};

pub(super) const NAN: &str = "CAST('NaN' AS DOUBLE)";

/// A quotient as floating point has it, where SQL would fail on a zero.
pub(super) fn quotient(above: &str, below: &str) -> String {
    let above = format!("CAST({above} AS DOUBLE)");
    format!(
        "CASE WHEN {below} = 0 THEN {above} * CAST('Infinity' AS DOUBLE) ELSE {above} / ({below}) END"
    )
}

/// The SQL of a condition that holds where all the filters do.
pub(super) fn all_of(filters: &[String]) -> Result<String> {
    let each =
        filters.iter().map(|filter| Ok(format!("({})", translate(filter, None, &[], None)?)));
    Ok(each.chain([Ok("true".to_owned())]).collect::<Result<Vec<_>>>()?.join(" AND "))
}

/// The SQL of a formula over a window. A `parameter` is a name, and the column that it stands for.
pub(super) fn over(
    formula: &str,
    parameter: Option<(&str, &str)>,
    keys: &[String],
    over: &str,
) -> Result<String> {
    translate(formula, parameter, keys, Some(over))
}

fn translate(
    text: &str,
    parameter: Option<(&str, &str)>,
    keys: &[String],
    over: Option<&str>,
) -> Result<String> {
    let mut tokens =
        transom_sql::tokenize(text, &GenericDialect).map_err(|error| in_formula(text, error))?;
    for token in tokens.iter_mut().map(|token| &mut token.token) {
        *token = match &*token {
            Token::DoubleEq => Token::Eq,
            Token::ExclamationMark => Token::make_keyword("NOT"),
            Token::Overlap => Token::make_keyword("AND"),
            Token::StringConcat => Token::make_keyword("OR"),
            Token::Word(word) if word.quote_style == Some('`') => {
                Token::SingleQuotedString(word.value.clone())
            }
            Token::Word(word) => match parameter.filter(|(name, _)| *name == word.value) {
                Some((_, column)) => Token::make_word(column, Some('"')),
                None => continue,
            },
            _ => continue,
        };
    }
    let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
    let parsed =
        parser.parse_expr().and_then(|expr| parser.expect_token(&Token::EOF).map(|_| expr));
    let mut expr = parsed.map_err(|error| in_formula(text, error.into()))?;
    let _ = expr.visit(&mut Translator { keys, over, depth: 0 });
    Ok(expr.to_string())
}

fn in_formula(text: &str, error: DataFusionError) -> Error {
    Error::query(format!("in {text:?}: {}", Error::from(error).message()))
}

struct Translator<'a> {
    keys: &'a [String],
    /// `None` in a filter.
    over: Option<&'a str>,
    /// How many aggregates the visitor is inside.
    depth: usize,
}

impl VisitorMut for Translator<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.depth +=
            usize::from(matches!(expr, Expr::Function(call) if aggregate(call).is_some()));
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Some(sql) = self.respelled(expr) {
            // An unquoted name is displayed as it is.
            *expr = Expr::Identifier(Ident::new(format!("({sql})")));
        }
        ControlFlow::Continue(())
    }
}

impl Translator<'_> {
    fn respelled(&mut self, expr: &Expr) -> Option<String> {
        use BinaryOperator::*;
        match expr {
            Expr::Function(call) => {
                let (name, arguments) = (call.name.to_string().to_lowercase(), arguments(call));
                let listed =
                    arguments.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
                if let Some(template) = aggregate(call) {
                    self.depth -= 1;
                    let call = template.map_or(call.to_string(), |form| form.replace('#', &listed));
                    return Some(format!("{call} {}", self.over?));
                }
                match name.as_str() {
                    "isnull" => Some(format!("{listed} IS NULL")),
                    "isnan" => Some(format!("is_nan({listed})")),
                    "min" => Some(format!("least({listed})")),
                    "max" => Some(format!("greatest({listed})")),
                    _ => None,
                }
            }
            // Outside an aggregate, a column that is no key is the list of its values.
            Expr::Identifier(name) if self.depth == 0 => {
                let is_key = find(&name.value, self.keys.iter().map(String::as_str)).is_some();
                self.over
                    .filter(|_| !is_key)
                    .map(|over| format!("coalesce(array_agg({name}) {over}, [])"))
            }
            Expr::BinaryOp { left, op: Divide, right } => {
                Some(quotient(&left.to_string(), &right.to_string()))
            }
            Expr::BinaryOp { left, op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq), right } => {
                Some(compared(left, op, right))
            }
            Expr::Between { expr, negated, low, high } => {
                let (above, below) = (compared(expr, &GtEq, low), compared(expr, &LtEq, high));
                Some(format!("{}(({above}) AND ({below}))", if *negated { "NOT " } else { "" }))
            }
            Expr::InList { negated, .. } | Expr::Like { negated, .. } => {
                Some(format!("coalesce({expr}, {negated})"))
            }
            _ => None,
        }
    }
}

/// A comparison that is never null. Null is below every value, and NaN passes only `!=`.
fn compared(left: &Expr, op: &BinaryOperator, right: &Expr) -> String {
    let by_nulls = format!("CAST({left} IS NOT NULL AS INT) {op} CAST({right} IS NOT NULL AS INT)");
    let with_nan = *op == BinaryOperator::NotEq;
    format!(
        "if(is_nan({left}) OR is_nan({right}), {with_nan}, coalesce({left} {op} {right}, {by_nulls}))"
    )
}

fn arguments(call: &Function) -> &[FunctionArg] {
    if let FunctionArguments::List(list) = &call.args { &list.args } else { &[] }
}

/// For an aggregate, how SQL writes it if that differs, with `#` for the arguments.
fn aggregate(call: &Function) -> Option<Option<&'static str>> {
    let name = call.name.to_string().to_lowercase();
    Some(Some(match name.as_str() {
        "min" | "max" if arguments(call).len() > 1 => return None,
        "len" | "size" => "count(*)",
        "countdistinct" => "count(DISTINCT #)",
        "countneg" => "count_if(# < 0)",
        "countpos" => "count_if(# > 0)",
        "countzero" => "count_if(# = 0)",
        "abssum" => "sum(abs(#))",
        "absavg" => "avg(abs(#))",
        "cov" => "covar_samp(#)",
        "cor" => "corr(#)",
        _ => {
            let kind = transom_core::Function::named(&name)?.kind;
            return matches!(kind, Kind::Aggregate | Kind::Value).then_some(None);
        }
    }))
}
