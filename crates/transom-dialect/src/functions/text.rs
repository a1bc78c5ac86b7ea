//! Functions that write values of any type into text.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err, plan_err};
use datafusion::functions::{encoding, string};
use datafusion::functions_nested::string::array_to_string_udf;
use datafusion::logical_expr::{Expr, Operator, ScalarUDF, binary_expr, lit, when};

use super::{Function, Rewrite, constant_text, exactly, function};
use crate::types::{TEXT, plain};
use crate::typing::Scope;

pub fn all() -> Vec<ScalarUDF> {
    let joining = |name: &str, function: Arc<ScalarUDF>| {
        Rewrite::new(name, move |arguments, scope| {
            let texts = arguments.into_iter().map(|argument| output_text(argument, scope));
            scope.bind(function.call(texts.collect::<Result<_>>()?))
        })
    };
    vec![
        joining("concat", string::concat()).into(),
        joining("concat_ws", string::concat_ws()).into(),
        Rewrite::new("format", format).into(),
        Rewrite::new("array_to_string", |mut arguments, scope| {
            if let Some(list) = arguments.first_mut() {
                *list = scope.convert(list.clone(), &DataType::new_list(TEXT, true))?;
            }
            scope.bind(array_to_string_udf().call(arguments))
        })
        .into(),
        Rewrite::new("encode", |mut arguments, scope| {
            // DataFusion's base64 has no padding.
            if let [_, name] = &mut arguments[..]
                && constant_text(name, scope).is_some_and(|name| name == "base64")
            {
                *name = lit("base64pad");
            }
            scope.bind(encoding::encode().call(arguments))
        })
        .into(),
        LPAD.into(),
        RPAD.into(),
    ]
}

/// `||`.
pub fn concatenation() -> Rewrite {
    Rewrite::new("||", |arguments, scope| {
        let bytes = scope.types_of(&arguments)?.iter().any(|it| it.is_binary());
        let [left, right] = exactly("||", arguments, scope)?;
        let text = |value| if bytes { Ok(value) } else { as_text(value, scope) };
        scope.bind(binary_expr(text(left)?, Operator::StringConcat, text(right)?))
    })
}

fn as_text(value: Expr, scope: &Scope) -> Result<Expr> {
    if plain(&scope.type_of(&value)?).is_string() { Ok(value) } else { scope.convert(value, &TEXT) }
}

/// Text as a client would be sent it, which differs from a cast only for booleans.
fn output_text(value: Expr, scope: &Scope) -> Result<Expr> {
    match scope.type_of(&value)? {
        DataType::Boolean => when(value.clone(), lit("t")).when(!value, lit("f")).end(),
        _ => as_text(value, scope),
    }
}

/// The longest text that padding makes, in characters.
const MAX_PADDED: i64 = 1 << 28;

/// The text cut to `length`, and the filler that makes up the rest.
fn pad(text: &str, length: i64, filler: &str) -> Result<[String; 2]> {
    if length > MAX_PADDED {
        return exec_err!("the requested length {length} is above the limit of {MAX_PADDED}");
    }
    let length = length.max(0) as usize;
    let missing = length.saturating_sub(text.chars().count());
    Ok([text.chars().take(length).collect(), filler.chars().cycle().take(missing).collect()])
}

static LPAD: Function = function!(
    "lpad",
    |text: &str, length: i64| -> String {
        pad(text, length, " ").map(|[text, filler]| filler + &text)
    },
    |text: &str, length: i64, filler: &str| -> String {
        pad(text, length, filler).map(|[text, filler]| filler + &text)
    },
);

static RPAD: Function = function!(
    "rpad",
    |text: &str, length: i64| -> String { Ok(pad(text, length, " ")?.concat()) },
    |text: &str, length: i64, filler: &str| -> String { Ok(pad(text, length, filler)?.concat()) },
);

fn format(arguments: Vec<Expr>, scope: &Scope) -> Result<Expr> {
    let Some(template) = arguments.first().and_then(|template| constant_text(template, scope))
    else {
        return plan_err!("the first argument of format must be constant text");
    };
    let (mut values, mut pieces) = (arguments.into_iter().skip(1), Vec::new());
    let mut rest = template.as_str();
    while let Some((text, specifier)) = rest.split_once('%') {
        pieces.push(lit(text));
        pieces.push(match (specifier.chars().next(), &mut values) {
            (Some('%'), _) => lit("%"),
            (Some('s'), values) => match values.next() {
                Some(value) => output_text(value, scope)?,
                None => return plan_err!("too few arguments for format"),
            },
            _ => return plan_err!("format supports only %s and %%, not \"{template}\""),
        });
        rest = &specifier[1..];
    }
    pieces.push(lit(rest));
    scope.bind(string::concat().call(pieces))
}
