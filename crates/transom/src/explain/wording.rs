//! Small pieces of English, and expressions as people write them.

use std::fmt::Display;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

/// `1 row`, `2 rows`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`.
pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// DataFusion would show tables' names, types of constants, and operators as calls.
pub(super) fn written(expr: &Expr) -> String {
    let operand = |expr: &Expr| match operation(expr) {
        Some(_) => format!("({})", written(expr)),
        None => written(expr),
    };
    if let Some((left, operator, right)) = operation(expr) {
        return format!("{} {operator} {}", operand(left), operand(right));
    }
    match expr {
        Expr::Column(column) => column.name.clone(),
        Expr::Alias(alias) => written(&alias.expr),
        Expr::Cast(cast) => written(&cast.expr),
        Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(span)), _) => {
            let parts = [
                (f64::from(span.months), "month"),
                (f64::from(span.days), "day"),
                (span.nanoseconds as f64 / 1e9, "second"),
            ];
            let given = parts.into_iter().filter(|(number, _)| *number != 0.0);
            let words = list(given.map(|(number, unit)| count(number, unit)));
            if words.is_empty() { "0 days".to_owned() } else { words }
        }
        Expr::Literal(value, _) => match value.try_as_str() {
            Some(Some(text)) => format!("'{text}'"),
            _ => value
                .to_array()
                .ok()
                .and_then(|array| {
                    arrow::util::display::array_value_to_string(&array, 0)
                        .ok()
                        .filter(|it| !it.is_empty())
                })
                .unwrap_or_else(|| "NULL".to_owned()),
        },
        // The guard that FILTER puts around an argument.
        Expr::Case(case) if matches!(case.expr.as_deref(), Some(Expr::Cast(_))) => {
            case.when_then_expr.first().map(|(_, then)| written(then)).unwrap_or_default()
        }
        Expr::Case(case) => {
            let subject = case.expr.iter().map(|it| format!(" {}", written(it)));
            let branches = case.when_then_expr.iter();
            let branches =
                branches.map(|(a, b)| format!(" WHEN {} THEN {}", written(a), written(b)));
            let otherwise = case.else_expr.iter().map(|it| format!(" ELSE {}", written(it)));
            format!("CASE{} END", subject.chain(branches).chain(otherwise).collect::<String>())
        }
        Expr::ScalarFunction(call) => {
            let name = if call.name().contains("cast as") { "cast" } else { call.name() };
            format!("{name}({})", call.args.iter().map(written).collect::<Vec<_>>().join(", "))
        }
        other => other.human_display().to_string(),
    }
}

/// The sides and the operator of a binary operation, however it was planned.
pub(super) fn operation(expr: &Expr) -> Option<(&Expr, String, &Expr)> {
    match expr {
        Expr::BinaryExpr(it) => Some((&it.left, it.op.to_string(), &it.right)),
        Expr::ScalarFunction(call) if !call.name().starts_with(char::is_alphabetic) => {
            let [left, right] = &call.args[..] else { return None };
            Some((left, call.name().to_owned(), right))
        }
        _ => None,
    }
}
