//! The scalar functions. Most are one line of a table: names, parameters, result and SQL.

use datafusion::sql::sqlparser::ast::Expr;
use transom::explain::count;
use transom::spelling::no_such;

use super::{Formula, patterns};
use crate::error::{Checked, fault};
use crate::types::Type::{
    self, Boolean, Date, Integer, Interval, List, Number, Text, Timestamp, Unknown,
};
use crate::value::Value;

/// The names, the types that arguments are coerced to, the result's type, and a template.
type Function = (&'static str, &'static [Type], Type, &'static str);

/// Where the engine would stop, as at `sqrt(-1)`, these give null.
#[rustfmt::skip]
const FUNCTIONS: &[Function] = &[
    ("abs", &[Number], Number, "abs({0})"),
    ("sign signum", &[Number], Number, "sign({0})"),
    ("exp", &[Number], Number, "exp(CASE WHEN {(0)} < 709 THEN greatest({0}, -708) END)"),
    ("floor", &[Number], Number, "floor(CAST({0} AS NUMERIC))"),
    ("ceil ceiling", &[Number], Number, "ceil(CAST({0} AS NUMERIC))"),
    ("round", &[Number], Number, "round(CAST({0} AS NUMERIC))"),
    ("round", &[Number, Integer], Number, "round(CAST({0} AS NUMERIC), {1})"),
    ("trunc", &[Number], Number, "trunc(CAST({0} AS NUMERIC))"),
    ("trunc", &[Number, Integer], Number, "trunc(CAST({0} AS NUMERIC), {1})"),
    ("power pow", &[Number, Number], Number, "power(CASE WHEN {(0)} > 0 OR {(0)} = 0 AND {(1)} >= 0 OR {(0)} < 0 AND {(1)} = floor({1}) THEN {0} END, {1})"),
    ("sqrt", &[Number], Number, "sqrt(CASE WHEN {(0)} >= 0 THEN {0} END)"),
    ("ln log", &[Number], Number, "ln(CASE WHEN {(0)} > 0 THEN {0} END)"),
    ("log10", &[Number], Number, "log(CASE WHEN {(0)} > 0 THEN {0} END)"),
    ("log", &[Number, Number], Number, "log(CASE WHEN {(0)} > 0 THEN nullif({0}, 1) END, CASE WHEN {(1)} > 0 THEN {1} END)"),
    ("mod", &[Number, Number], Number, "({(0)} % nullif({1}, 0))"),
    ("value number", &[Number], Number, "{(0)}"),

    ("text string", &[Text], Text, "{(0)}"),
    ("length len char_length character_length", &[Text], Integer, "length({0})"),
    ("lower lcase", &[Text], Text, "lower({0})"),
    ("upper ucase", &[Text], Text, "upper({0})"),
    ("initcap", &[Text], Text, "initcap({0})"),
    ("reverse", &[Text], Text, "reverse({0})"),
    ("md5", &[Text], Text, "md5({0})"),
    ("trim", &[Text], Text, "btrim({0})"),
    ("trim", &[Text, Text], Text, "btrim({*})"),
    ("ltrim", &[Text], Text, "ltrim({0})"),
    ("ltrim", &[Text, Text], Text, "ltrim({*})"),
    ("rtrim", &[Text], Text, "rtrim({0})"),
    ("rtrim", &[Text, Text], Text, "rtrim({*})"),
    ("lpad", &[Text, Integer, Text], Text, "lpad({*})"),
    ("rpad", &[Text, Integer, Text], Text, "rpad({*})"),
    ("left", &[Text, Integer], Text, "left({0}, CASE WHEN {(1)} < 0 THEN 0 ELSE {1} END)"),
    ("right", &[Text, Integer], Text, "right({0}, CASE WHEN {(1)} < 0 THEN 0 ELSE {1} END)"),
    ("replace", &[Text, Text], Text, "replace({*}, '')"),
    ("replace substitute", &[Text, Text, Text], Text, "replace({*})"),
    ("split_part", &[Text, Text, Integer], Text, "split_part({*})"),
    // Spark's strings double a backslash, and its replacements write a group as `$1`.
    ("regexp_replace", &[Text, Text, Text], Text, r"regexp_replace({0}, replace({1}, '\\', '\'), regexp_replace({2}, '\$(\d)', '\\\1', 'g'), 'g')"),
    ("instr", &[Text, Text], Integer, "strpos({*})"),
    ("locate", &[Text, Text], Integer, "strpos({1}, {0})"),
    ("contains", &[Text, Text], Boolean, "contains({*})"),
    ("begins startswith starts_with", &[Text, Text], Boolean, "starts_with({*})"),
    ("ends endswith ends_with", &[Text, Text], Boolean, "ends_with({*})"),
    ("uuid", &[], Text, "uuid()"),

    ("isnull", &[Unknown], Boolean, "({(0)} IS NULL)"),
    ("isnotnull", &[Unknown], Boolean, "({(0)} IS NOT NULL)"),
    ("isblank", &[Text], Boolean, "(coalesce({0}, '') = '')"),

    ("now current_timestamp", &[], Timestamp, "CAST(date_trunc('milliseconds', now()) AS TIMESTAMP)"),
    ("today current_date", &[], Date, "current_date"),
    ("to_date datevalue date", &[Date], Date, "{(0)}"),
    ("to_timestamp datetimevalue", &[Timestamp], Timestamp, "{(0)}"),
    ("datediff", &[Date, Date], Integer, "({(0)} - {(1)})"),
    ("date_add adddays", &[Date, Integer], Date, "({(0)} + {(1)})"),
    ("date_sub", &[Date, Integer], Date, "({(0)} - {(1)})"),
    ("add_months addmonths", &[Date, Integer], Date, "CAST({(0)} + {(1)} * INTERVAL '1 month' AS DATE)"),
    ("monthdiff", &[Date, Date], Integer, "date_sub('month', {*})"),
    ("months_between", &[Date, Date], Number, "((year({0}) - year({1})) * 12 + month({0}) - month({1}) + CASE WHEN {(0)} = last_day({0}) AND {(1)} = last_day({1}) THEN 0 ELSE round((day({0}) - day({1})) / 31.0, 8) END)"),
    ("last_day", &[Date], Date, "last_day({0})"),
    ("date_trunc", &[Text, Timestamp], Timestamp, "date_trunc({*})"),
    ("year", &[Date], Integer, "year({0})"),
    ("quarter", &[Date], Integer, "quarter({0})"),
    ("month", &[Date], Integer, "month({0})"),
    ("week weekofyear", &[Date], Integer, "week({0})"),
    ("day dayofmonth", &[Date], Integer, "day({0})"),
    ("dayofyear", &[Date], Integer, "dayofyear({0})"),
    ("dayofweek weekday", &[Date], Integer, "(dayofweek({0}) + 1)"),
    ("hour", &[Timestamp], Integer, "hour({0})"),
    ("minute", &[Timestamp], Integer, "minute({0})"),
    ("second", &[Timestamp], Integer, "second({0})"),
    ("unix_timestamp to_unix_timestamp epoch", &[Timestamp], Integer, "CAST(floor(epoch({0})) AS BIGINT)"),
];

/// What DCSQL means otherwise.
#[rustfmt::skip]
const POSTGRES: &[Function] = &[
    ("log", &[Number], Number, "log(CASE WHEN {(0)} > 0 THEN {0} END)"),
    ("datediff date_diff", &[Text, Timestamp, Timestamp], Integer, "date_diff({*})"),
    ("date_add dateadd", &[Text, Integer, Timestamp], Timestamp, "date_add({*})"),
    ("regexp_replace", &[Text, Text, Text], Text, "regexp_replace({*})"),
];

/// The functions that `special` defines.
const SPECIAL: &str = "coalesce nvl ifnull nullvalue blankvalue nullif max greatest min \
    least if and or concat concat_ws substr substring date_format sequence current";

impl Formula<'_, '_, '_> {
    pub(super) fn scalar(&mut self, name: &str, arguments: Vec<&Expr>) -> Checked<Value> {
        let arguments = self.values(arguments)?;
        if let ("to_date" | "to_timestamp", [text, pattern]) = (name, &arguments[..])
            && pattern.literal.as_ref().is_some_and(|it| !it.starts_with("yyyy-MM-dd"))
        {
            self.step.needs_spelling(text);
        }
        if let Some(value) = special(name, &arguments, self.is_postgres)? {
            return Ok(value);
        }
        let table = POSTGRES.iter().filter(|_| self.is_postgres).chain(FUNCTIONS);
        let mut named = table.clone().filter(|it| it.0.split(' ').any(|own| own == name));
        if let Some(&(_, parameters, result, template)) =
            named.find(|it| it.1.len() == arguments.len())
        {
            let coerced = arguments.into_iter().zip(parameters).map(|(it, &kind)| it.to(kind));
            return Ok(Value::fill(template, &coerced.collect::<Vec<_>>(), result));
        }
        if self.is_postgres && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            // The engine speaks this dialect itself.
            return Ok(Value::fill(&format!("{name}({{*}})"), &arguments, Unknown));
        }
        let names = table.map(|it| it.0).chain([SPECIAL]).flat_map(str::split_whitespace);
        let finding = match name {
            "explode" => {
                fault("syntax", "explode must be a formula's outermost call, with one list")
            }
            _ if names.clone().any(|own| own == name) => fault(
                "syntax",
                format!("{name} does not take {}", count(arguments.len(), "argument")),
            ),
            _ => fault("unknown-function", no_such("function", name, names)),
        };
        self.step.report(finding);
        Ok(Value::fill("{*}", &arguments, Unknown))
    }
}

/// The functions whose SQL depends on their arguments' number, types or text.
fn special(name: &str, arguments: &[Value], is_postgres: bool) -> Checked<Option<Value>> {
    let all = |kind| arguments.iter().map(|it| it.clone().to(kind)).collect::<Vec<_>>();
    let unified = |template, common| {
        let (arguments, kind) = Value::unify(arguments.to_vec(), common);
        Value::fill(template, &arguments, kind)
    };
    Ok(Some(match (name, arguments) {
        ("current", [value]) => value.clone(),
        ("coalesce", [_, ..]) | ("nvl" | "ifnull" | "nullvalue", [_, _]) => {
            unified("coalesce({*})", Type::holding)
        }
        ("blankvalue", [value, fallback]) => {
            let is_blank = value.clone().to(Text).within("coalesce({0}, '') = ''", Boolean);
            Value::case(None, vec![(is_blank, fallback.clone())], value.clone())
        }
        ("nullif", [_, _]) => unified("nullif({*})", Type::comparing),
        ("max" | "greatest", [_, _, ..]) => unified("greatest({*})", Type::comparing),
        ("min" | "least", [_, _, ..]) => unified("least({*})", Type::comparing),
        ("if", [condition, then, otherwise]) => Value::case(
            None,
            vec![(condition.clone().to(Boolean), then.clone())],
            otherwise.clone(),
        ),
        ("and", _) => return Ok(Value::chain(all(Boolean), "AND", Boolean)),
        ("or", _) => return Ok(Value::chain(all(Boolean), "OR", Boolean)),
        ("concat", [_, ..]) if is_postgres => Value::fill("concat({*})", &all(Text), Text),
        ("concat", _) => return Ok(Value::chain(all(Text), "||", Text)),
        ("concat_ws", [_, _, ..]) => Value::fill("concat_ws({*})", &all(Text), Text),
        ("substr" | "substring", [text, bounds @ ..]) if matches!(bounds.len(), 1 | 2) => {
            substring(text, bounds)
        }
        ("trunc", [moment, unit])
            if unit.literal.is_some()
                && moment.kind != Integer
                && !unit.literal.iter().any(|it| it.parse::<i64>().is_ok()) =>
        {
            let unit = match &*unit.literal.as_deref().unwrap_or_default().to_lowercase() {
                "yyyy" | "yy" => Value::text("year"),
                "mm" | "mon" => Value::text("month"),
                other => Value::text(other),
            };
            Value::fill(
                "CAST(date_trunc({*}) AS DATE)",
                &[unit, moment.clone().to(Timestamp)],
                Date,
            )
        }
        ("date_format", [moment, pattern]) => {
            patterns::format_moment(moment.clone(), constant(name, pattern)?)?
        }
        ("to_date", [text, pattern]) => {
            patterns::parse_moment(text.clone(), constant(name, pattern)?)?.to(Date)
        }
        ("to_timestamp", [text, pattern]) => {
            patterns::parse_moment(text.clone(), constant(name, pattern)?)?
        }
        ("sequence", [start, stop, step @ ..]) if step.len() < 2 => {
            sequence(start, stop, step.first())
        }
        _ => return Ok(None),
    }))
}

fn constant<'a>(function: &str, pattern: &'a Value) -> Checked<&'a str> {
    let message = || format!("the pattern of {function} must be text in single quotes");
    pattern.literal.as_deref().ok_or_else(|| fault("syntax", message()))
}

/// A start of 0 acts as 1, and a negative one counts from the end.
fn substring(text: &Value, bounds: &[Value]) -> Value {
    let mut parts = vec![text.clone().to(Text)];
    parts.extend(bounds.iter().map(|bound| bound.clone().to(Integer)));
    let is_constant =
        |index: usize| parts.get(index).is_none_or(|it: &Value| it.sql.parse::<u32>().is_ok());
    let start = match is_constant(1) {
        true if parts[1].sql == "0" => "1",
        true => "{1}",
        false => {
            "CASE WHEN {(1)} < 0 THEN length({0}) + {(1)} + 1 WHEN {(1)} = 0 THEN 1 ELSE {1} END"
        }
    };
    let length = match (parts.len(), is_constant(2)) {
        (2, _) => "",
        (_, true) => ", {2}",
        (_, false) => ", CASE WHEN {(2)} < 0 THEN 0 ELSE {2} END",
    };
    Value::fill(&format!("substr({{0}}, {start}{length})"), &parts, Text)
}

fn sequence(start: &Value, stop: &Value, step: Option<&Value>) -> Value {
    let kind = match (start.kind.comparing(stop.kind), step.map(|step| step.kind)) {
        (Text, Some(Interval)) => Date,
        (kind @ (Date | Timestamp | Unknown), _) => kind,
        _ => Integer,
    };
    let step = step.cloned().map(|step| match step.kind {
        Interval => step,
        _ if kind.is_moment() => step.to(Integer).within("({(0)} * INTERVAL '1 day')", Interval),
        _ => step.to(Integer),
    });
    let parts: Vec<_> =
        [start, stop].map(|it| it.clone().to(kind)).into_iter().chain(step).collect();
    Value::fill("sequence({*})", &parts, List)
}
