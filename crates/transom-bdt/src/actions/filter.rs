//! `filter` and `sqlFilter`.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{some, word};
use crate::envelope::plain;
use crate::error::{Checked, UNSUPPORTED, fault, invalid};
use crate::formula::{self, Formula};
use crate::step::Step;
use crate::types::Type;
use crate::value::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Filter {
    filter_expressions: Vec<Condition>,
    #[serde(default)]
    filter_boolean_logic: String,
}

#[derive(Deserialize)]
struct Condition {
    field: String,
    operator: String,
    #[serde(default)]
    operands: Vec<Json>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SqlFilter {
    sql_filter_expression: String,
}

/// A condition in English and in SQL.
type Test = (String, Value);

pub fn sql_filter(step: &mut Step) -> Checked {
    let SqlFilter { sql_filter_expression: text } = step.parameters()?;
    let condition = Formula::new(step, "SQL", None, None)?.value(&formula::parse(&text)?)?;
    keep(step, (text.trim().to_owned(), condition.to(Type::Boolean)));
    Ok(())
}

pub fn filter(step: &mut Step) -> Checked {
    let Filter { filter_expressions, filter_boolean_logic: logic } = step.parameters()?;
    let tests = filter_expressions.iter().map(|it| it.test(step)).collect::<Checked<Vec<_>>>()?;
    if logic.trim().is_empty() {
        match tests.into_iter().reduce(|all, test| both(all, "AND", test)) {
            Some(test) => keep(step, test),
            None => step.say("Has no condition."),
        }
        return Ok(());
    }
    let mut used = vec![false; tests.len()];
    let test = combine(&formula::parse(&logic)?, &tests, &mut used)?;
    if let Some(unused) = used.iter().position(|used| !used) {
        let message = format!("the logic {logic:?} leaves out condition {}", unused + 1);
        step.warn("filter-logic", message, "add it to filterBooleanLogic, or remove it");
    }
    keep(step, test);
    Ok(())
}

fn keep(step: &mut Step, (english, condition): Test) {
    step.say(format!("Keeps rows where {english}."));
    step.outcome.rows = "Can drop rows.";
    step.keep_rows("WHERE", condition);
}

fn both(left: Test, operator: &'static str, right: Test) -> Test {
    let english = format!("{} {} {}", left.0, operator.to_lowercase(), right.0);
    (english, left.1.binary(operator, &right.1, Type::Boolean))
}

#[recursive::recursive]
fn combine(logic: &Expr, tests: &[Test], used: &mut [bool]) -> Checked<Test> {
    Ok(match logic {
        Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
            let operator = if *op == BinaryOperator::And { "AND" } else { "OR" };
            both(combine(left, tests, used)?, operator, combine(right, tests, used)?)
        }
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
            let (english, test) = combine(expr, tests, used)?;
            (format!("not {english}"), test.within("NOT {(0)}", Type::Boolean).operation())
        }
        Expr::Nested(inner) => {
            combine(inner, tests, used).map(|(it, test)| (format!("({it})"), test))?
        }
        other => {
            let number = other.to_string().parse().ok().filter(|n| (1..=tests.len()).contains(n));
            let number: usize = number.ok_or_else(|| {
                let message = format!(
                    "the logic names condition {other}, but they run from 1 to {}",
                    tests.len()
                );
                fault("filter-logic", message)
            })?;
            used[number - 1] = true;
            tests[number - 1].clone()
        }
    })
}

impl Condition {
    fn test(&self, step: &mut Step) -> Checked<Test> {
        let (field, operator) = (step.field(&self.field), word(&self.operator));
        let says = |words: String, test: Value| Ok((format!("{} {words}", self.field), test));
        let null_test = |field: Value, template| field.within(template, Type::Boolean).operation();
        match &*operator {
            "isnull" => return says("is null".into(), null_test(field, "{(0)} IS NULL")),
            "isnotnull" => {
                return says("is not null".into(), null_test(field, "{(0)} IS NOT NULL"));
            }
            _ => {}
        }
        if let Some(operand) = self.operands.iter().find(|it| it.is_object() || it.is_array()) {
            let message = format!(
                "the operand {operand} cannot be run; write dates out, not relative to today"
            );
            return Err(fault(UNSUPPORTED, message));
        }
        let texts: Vec<_> = self.operands.iter().map(plain).collect();
        let wrong_count = |wanted| {
            invalid(format!(
                "{} on {} takes {wanted}, not {}",
                self.operator,
                self.field,
                texts.len()
            ))
        };
        if texts.is_empty() {
            return Err(wrong_count("an operand"));
        }
        let any = texts.iter().map(|it| format!("{it:?}"));
        let any = if texts.len() == 1 { some(any) } else { format!("any of ({})", some(any)) };

        if let Some((words, template)) = text_test(&operator) {
            let field = field.to(Type::Text);
            let test = |text: &String| {
                Value::fill(template, &[field.clone(), Value::text(text)], Type::Boolean)
            };
            let tests = Value::chain(texts.iter().map(test).collect(), "OR", Type::Boolean);
            return says(format!("{words} {any}"), tests.unwrap_or(Value::null()));
        }
        let kind = self.kind.as_deref().map_or(Ok(field.kind), Type::named)?;
        let rank = field.clone();
        let (field, operands) = read_as(kind, field, &texts)?;
        let shown = |index: usize| &texts[index];
        let (words, comparison) = match (&*operator, &operands[..]) {
            ("equal" | "in", _) => {
                if let [only] = &operands[..] {
                    step.note_test(&rank, "=", only, true);
                }
                return says(format!("is {any}"), is_among(field, &operands, false));
            }
            ("not" | "notequal" | "notin", _) => {
                return says(
                    format!("is not null and not {any}"),
                    is_among(field, &operands, true),
                );
            }
            ("inrange" | "between", [low, high]) => {
                let parts = [field, low.clone(), high.clone()];
                let test = Value::fill("{(0)} BETWEEN {(1)} AND {(2)}", &parts, Type::Boolean);
                return says(format!("is from {} to {}", shown(0), shown(1)), test.operation());
            }
            ("inrange" | "between", _) => return Err(wrong_count("two operands")),
            ("greaterthan" | "greater", _) => ("more than", ">"),
            ("greaterorequal" | "greaterequal" | "greaterthanorequal", _) => ("at least", ">="),
            ("lessthan" | "less", _) => ("less than", "<"),
            ("lessorequal" | "lessequal" | "lessthanorequal", _) => ("at most", "<="),
            _ => return Err(invalid(format!("there is no filter operator {:?}", self.operator))),
        };
        let [operand] = &operands[..] else { return Err(wrong_count("one operand")) };
        step.note_test(&rank, comparison, operand, true);
        says(format!("is {words} {}", shown(0)), field.binary(comparison, operand, Type::Boolean))
    }
}

fn text_test(operator: &str) -> Option<(&'static str, &'static str)> {
    Some(match operator {
        "like" => ("is like", "({(0)} LIKE {1})"),
        "startswith" => ("starts with", "starts_with({*})"),
        "endswith" => ("ends with", "ends_with({*})"),
        "contains" => ("contains", "contains({*})"),
        _ => return None,
    })
}

/// A multi-value field matches if any of its values does.
fn is_among(field: Value, operands: &[Value], negated: bool) -> Value {
    if field.kind != Type::List {
        return field.among(operands, negated);
    }
    let parts = [field, Value::fill("make_array({*})", operands, Type::List)];
    let template = if negated { "(NOT array_has_any({*}))" } else { "array_has_any({*})" };
    Value::fill(template, &parts, Type::Boolean)
}

/// The field and the constants that it is compared with, in one type.
pub(super) fn read_as(kind: Type, field: Value, texts: &[String]) -> Checked<(Value, Vec<Value>)> {
    // Such values have many spellings as text, and the file's is gone.
    let kind = match field.kind {
        Type::Boolean
            if kind == Type::Text
                && texts.iter().all(|it| it.to_lowercase().parse::<bool>().is_ok()) =>
        {
            Type::Boolean
        }
        Type::Float
            if kind == Type::Text && texts.iter().all(|it| formula::number(it).is_some()) =>
        {
            Type::Float
        }
        _ => kind,
    };
    let constant = |text: &String| match kind {
        _ if kind.is_number() => {
            formula::number(text).ok_or_else(|| invalid(format!("{text:?} is not a number")))
        }
        // These casts are strict, so that a mistyped constant is an error.
        Type::Date => Ok(Value::text(text).within("CAST({0} AS DATE)", kind)),
        Type::Timestamp => {
            Ok(Value::text(text).within("CAST(CAST({0} AS TIMESTAMPTZ) AS TIMESTAMP)", kind))
        }
        Type::Boolean => Ok(Value::text(text).within("CAST({0} AS BOOLEAN)", kind)),
        _ => Ok(Value::text(text)),
    };
    let constants = texts.iter().map(constant).collect::<Checked<_>>()?;
    let stays = field.kind == Type::List || field.kind.is_number() && kind.is_number();
    Ok((if stays { field } else { field.to(kind) }, constants))
}
