//! Java's date patterns, such as `yyyy-MM-dd`, as those of `strftime`.

use crate::error::{Checked, UNSUPPORTED, fault};
use crate::types::Type;
use crate::value::Value;

pub fn format_moment(moment: Value, pattern: &str) -> Checked<Value> {
    let parts = [moment.to(Type::Timestamp), Value::text(&translate(pattern, false)?)];
    Ok(Value::fill("strftime({*})", &parts, Type::Text))
}

/// A timestamp, or null if the text does not fit the pattern.
pub fn parse_moment(text: Value, pattern: &str) -> Checked<Value> {
    // The reader may have recognised the dates in a file already.
    if text.kind.is_moment() {
        return Ok(text.to(Type::Timestamp));
    }
    let pattern = translate(pattern, true)?;
    // Java's two-digit years are all in this century.
    let (template, pattern) = match pattern.contains("%y") {
        true => ("try_strptime('20 ' || {(0)}, {1})", format!("%C {pattern}")),
        false => ("try_strptime({*})", pattern),
    };
    let parsed = Value::fill(
        template,
        &[text.clone().to(Type::Text), Value::text(&pattern)],
        Type::Timestamp,
    );
    if text.kind != Type::Unknown {
        return Ok(parsed);
    }
    // The column may hold true dates, for which Spark ignores the pattern.
    let as_date = r"CASE WHEN regexp_like({0}, '^\d\d\d\d-\d\d-\d\d') THEN {0} END";
    Ok(parsed.or_else(text.to(Type::Text).within(as_date, Type::Text).to(Type::Timestamp)))
}

fn translate(pattern: &str, is_for_reading: bool) -> Checked<String> {
    let (mut result, mut rest, mut is_quoted) = (String::new(), pattern, false);
    while let Some(first) = rest.chars().next() {
        let mut run = first.len_utf8();
        match first {
            '\'' if rest.starts_with("''") => {
                result.push('\'');
                run = 2;
            }
            '\'' => is_quoted = !is_quoted,
            '%' => result += "%%",
            _ if is_quoted || !first.is_ascii_alphabetic() => result.push(first),
            _ => {
                run = rest.len() - rest.trim_start_matches(first).len();
                result += field(first, run, is_for_reading).ok_or_else(|| {
                    let letters = &rest[..run];
                    fault(
                        UNSUPPORTED,
                        format!("{letters} in the date pattern {pattern:?} is not supported"),
                    )
                })?;
            }
        }
        rest = &rest[run..];
    }
    Ok(result)
}

fn field(letter: char, run: usize, is_for_reading: bool) -> Option<&'static str> {
    Some(match (letter, run) {
        ('y' | 'Y', 2) => "%y",
        ('y' | 'Y', _) => "%Y",
        ('M' | 'L', 1) => "%-m",
        ('M' | 'L', 2) => "%m",
        ('M' | 'L', 3) => "%b",
        ('M' | 'L', 4) => "%B",
        ('d', 1) => "%-d",
        ('d', 2) => "%d",
        ('D', 1) => "%-j",
        ('D', 3) => "%j",
        ('E', 1..=3) => "%a",
        ('E', 4) => "%A",
        ('Q' | 'q', 1) => "%q",
        ('H', 1) => "%-H",
        ('H', 2) => "%H",
        ('h', 1) => "%-I",
        ('h', 2) => "%I",
        ('m', 1) => "%-M",
        ('m', 2) => "%M",
        ('s', 1) => "%-S",
        ('s', 2) => "%S",
        ('S', 3) => "%3f",
        ('S', 6) => "%6f",
        ('S', 9) => "%9f",
        ('a', 1) => "%p",
        ('X' | 'x' | 'Z', _) if is_for_reading => "%#z",
        // Every timestamp is in UTC.
        ('X', _) => "Z",
        ('Z', 1..=3) => "+0000",
        _ => return None,
    })
}
