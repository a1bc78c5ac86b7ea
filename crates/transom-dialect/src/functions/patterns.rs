//! Regular expressions, and `SIMILAR TO`.

use std::rc::Rc;

use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_datafusion_err, exec_err, plan_err};
use datafusion::functions::unicode;
use datafusion::logical_expr::{Expr, Like, ScalarUDF, lit};
use regex::{Captures, Regex};

use super::values::FromText;
use super::{Function, Rewrite, constant_text, function};

pub fn all() -> Vec<ScalarUDF> {
    let functions = [REGEXP_SUBSTR, REGEXP_EXTRACT].map(ScalarUDF::from);
    let flagged = [MATCHES, MATCH, MATCH_LIST, REGEXP_SPLIT, REPLACE].map(with_flags);
    functions.into_iter().chain(flagged.map(ScalarUDF::from)).collect()
}

impl FromText for Regex {
    fn from_text(pattern: &str) -> Result<Self> {
        if pattern.split("\\\\").any(|it| it.contains("\\b")) {
            return exec_err!(
                "\\b is a backspace in PostgreSQL's regular expressions; a word boundary is \\y"
            );
        }
        // PostgreSQL's word boundaries, and its `.`, which matches a line break too.
        let respell = |it: &str| {
            it.replace("\\m", "\\b{start}").replace("\\M", "\\b{end}").replace("\\y", "\\b")
        };
        let respelled = pattern.split("\\\\").map(respell).collect::<Vec<_>>().join("\\\\");
        let built = regex::RegexBuilder::new(&respelled).dot_matches_new_line(true).build();
        built.map_err(|error| exec_datafusion_err!("invalid regular expression: {error}"))
    }
}

/// `substring(text FROM ..)`, which takes a position or a pattern.
pub fn substring() -> Rewrite {
    Rewrite::new("substring", |arguments, scope| match scope.types_of(&arguments)?.get(1) {
        Some(pattern) if pattern.is_string() => Ok(FIRST_GROUP.call(arguments)),
        _ => {
            let whole = |(index, argument)| match index {
                0 => Ok(argument),
                _ => scope.convert(argument, &DataType::Int64),
            };
            let arguments = arguments.into_iter().enumerate().map(whole).collect::<Result<_>>()?;
            scope.bind(unicode::substr().call(arguments))
        }
    })
}

fn group(text: &str, pattern: &Regex, number: usize) -> Option<String> {
    Some(pattern.captures(text)?.get(number)?.as_str().to_owned())
}

static FIRST_GROUP: Function =
    function!("substring", |text: &str, pattern: Rc<Regex>| -> Option<String> {
        Ok(group(text, &pattern, usize::from(pattern.captures_len() > 1)))
    });

static REGEXP_SUBSTR: Function =
    function!("regexp_substr", |text: &str, pattern: Rc<Regex>| -> Option<String> {
        Ok(group(text, &pattern, 0))
    });

static REGEXP_EXTRACT: Function = function!(
    "regexp_extract",
    |text: &str, pattern: Rc<Regex>| -> String { Ok(group(text, &pattern, 0).unwrap_or_default()) },
    |text: &str, pattern: Rc<Regex>, number: i64| -> String {
        Ok(group(text, &pattern, number as usize).unwrap_or_default())
    },
);

static REGEXP_SPLIT: Function =
    function!("regexp_split_to_array", |text: &str, pattern: Rc<Regex>| -> Vec<String> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        // An empty match splits nothing at either end, or just after another match.
        for found in pattern.find_iter(text) {
            if !found.is_empty() || found.start() > start && found.start() < text.len() {
                pieces.push(text[start..found.start()].to_owned());
                start = found.end();
            }
        }
        pieces.push(text[start..].to_owned());
        Ok(pieces)
    });

/// `~` and `~*`.
pub fn matching(text: Expr, pattern: Expr, ignores_case: bool) -> Expr {
    MATCHES.call(vec![text, if ignores_case { IGNORING_CASE.call(vec![pattern]) } else { pattern }])
}

static IGNORING_CASE: Function =
    function!("ignoring_case", |pattern: &str| -> String { Ok(format!("(?i){pattern}")) });

/// A function whose last argument may be flags: `i` ignores case, and `g` takes every match.
fn with_flags(function: Function) -> Rewrite {
    let (name, has_limit) =
        (function.name, matches!(function.name, "regexp_replace" | "regexp_match_list"));
    let operands = function.overloads[0].parameters.len() - usize::from(has_limit);
    Rewrite::new(name, move |mut arguments, scope| {
        let flags = match arguments.len() == operands + 1 {
            true => arguments.pop().and_then(|flags| constant_text(&flags, scope)),
            false => Some(String::new()),
        };
        let known = if has_limit { "gi" } else { "i" };
        let Some(flags) = flags.filter(|it| it.chars().all(|flag| known.contains(flag))) else {
            return plan_err!("the flags of {name} must be constant, and among \"{known}\"");
        };
        if let Some(pattern) = arguments.get_mut(1).filter(|_| flags.contains('i')) {
            *pattern = IGNORING_CASE.call(vec![pattern.clone()]);
        }
        arguments.extend(has_limit.then(|| lit(i64::from(!flags.contains('g')))));
        Ok(function.call(arguments))
    })
}

/// The text of each group, or the whole match if the pattern has none.
fn groups(found: Captures) -> Vec<Option<String>> {
    let groups = found.iter().skip(usize::from(found.len() > 1));
    groups.map(|group| Some(group?.as_str().to_owned())).collect()
}

static MATCH: Function =
    function!("regexp_match", |text: &str, pattern: Rc<Regex>| -> Option<Vec<Option<String>>> {
        Ok(pattern.captures(text).map(groups))
    });

static MATCH_LIST: Function = function!("regexp_match_list", |text: &str,
                                                              pattern: Rc<Regex>,
                                                              limit: i64|
 -> Vec<Vec<Option<String>>> {
    let limit = if limit == 0 { usize::MAX } else { 1 };
    Ok(pattern.captures_iter(text).take(limit).map(groups).collect())
},);

/// A limit of zero replaces every match.
static REPLACE: Function = function!("regexp_replace", |text: &str,
                                                        pattern: Rc<Regex>,
                                                        with: &str,
                                                        limit: i64|
 -> String {
    Ok(pattern
        .replacen(text, limit as usize, |groups: &Captures| expand(with, groups))
        .into_owned())
});

/// Fills in `\1` to `\9`, and `\&` for the whole match.
fn expand(template: &str, groups: &Captures) -> String {
    let (mut text, mut characters) = (String::new(), template.chars().peekable());
    while let Some(character) = characters.next() {
        match characters.next_if(|next| character == '\\' && matches!(next, '1'..='9' | '&' | '\\'))
        {
            None | Some('\\') => text.push(character),
            Some(group) => text
                .extend(groups.get(group.to_digit(10).unwrap_or(0) as usize).map(|it| it.as_str())),
        }
    }
    text
}

/// DataFusion's LIKE knows only the backslash as its escape character.
pub fn like(mut like: Like) -> Like {
    if let Some(escape) = like.escape_char.take().filter(|escape| *escape != '\\') {
        *like.pattern = WITH_BACKSLASHES.call(vec![*like.pattern, lit(escape.to_string())]);
    }
    like
}

static WITH_BACKSLASHES: Function =
    function!("like_escape", |pattern: &str, escape: &str| -> String {
        let (mut respelled, mut characters) = (String::new(), pattern.chars());
        while let Some(character) = characters.next() {
            match character {
                _ if escape.starts_with(character) => {
                    respelled.extend(['\\'].into_iter().chain(characters.next()))
                }
                '\\' => respelled += "\\\\",
                _ => respelled.push(character),
            }
        }
        Ok(respelled)
    });

pub fn similar_to(like: Like) -> Expr {
    let escape = lit(like.escape_char.unwrap_or('\\').to_string());
    let similar =
        MATCHES.call(vec![*like.expr, SIMILAR_AS_REGEX.call(vec![*like.pattern, escape])]);
    if like.negated { !similar } else { similar }
}

static MATCHES: Function = function!("regexp_like", |text: &str, pattern: Rc<Regex>| -> bool {
    Ok(pattern.is_match(text))
});

static SIMILAR_AS_REGEX: Function = function!("similar_to_escape", |pattern: &str,
                                                                    escape: &str|
 -> String {
    let (mut regex, mut in_class, mut characters) = (String::new(), false, pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            _ if escape.starts_with(character) => match characters.next() {
                Some(letter) if letter.is_alphanumeric() => regex.extend(['\\', letter]),
                Some(symbol) => regex += &regex::escape(&symbol.to_string()),
                None => return exec_err!("the pattern \"{pattern}\" ends in its escape character"),
            },
            '%' if !in_class => regex += ".*",
            '_' if !in_class => regex.push('.'),
            '.' | '^' | '$' | '\\' if !in_class => regex.extend(['\\', character]),
            _ => {
                in_class = character == '[' || in_class && character != ']';
                regex.push(character);
            }
        }
    }
    Ok(format!("^(?:{regex})$"))
});
