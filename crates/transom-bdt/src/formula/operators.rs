//! Operators, under which mixed types coerce and division neither truncates nor fails.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};

use super::{Formula, unsupported};
use crate::error::Checked;
use crate::types::Type::{
    self, Boolean, Date, Integer, Interval, Number, Text, Timestamp, Unknown,
};
use crate::value::Value;

impl Formula<'_, '_, '_> {
    pub(super) fn operation(&mut self, expr: &Expr) -> Checked<Value> {
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        let (template, operands) = match expr {
            Expr::BinaryOp { left, op, right } => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                return self
                    .binary(left, op, right)
                    .ok_or_else(|| unsupported(format!("the operator {op}")));
            }
            Expr::UnaryOp { op: UnaryOperator::Plus, expr } => return self.value(expr),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
                let value = self.value(expr)?;
                let value = if value.kind == Interval { value } else { value.to(Number) };
                let kind = value.kind;
                return Ok(value.within("-{(0)}", kind).operation());
            }
            Expr::InList { expr, list, negated } => {
                let mut all = self.compared([&**expr].into_iter().chain(list))?;
                return Ok(all.remove(0).among(&all, *negated));
            }
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
                ("NOT {(0)}".into(), self.all(Boolean, [expr])?)
            }
            Expr::IsNull(expr) => ("{(0)} IS NULL".into(), self.all(Unknown, [expr])?),
            Expr::IsNotNull(expr) => ("{(0)} IS NOT NULL".into(), self.all(Unknown, [expr])?),
            Expr::IsTrue(expr) => ("{(0)} IS TRUE".into(), self.all(Boolean, [expr])?),
            Expr::IsNotTrue(expr) => ("{(0)} IS NOT TRUE".into(), self.all(Boolean, [expr])?),
            Expr::IsFalse(expr) => ("{(0)} IS FALSE".into(), self.all(Boolean, [expr])?),
            Expr::IsNotFalse(expr) => ("{(0)} IS NOT FALSE".into(), self.all(Boolean, [expr])?),
            Expr::IsDistinctFrom(a, b) => {
                ("{(0)} IS DISTINCT FROM {(1)}".into(), self.compared([&**a, b])?)
            }
            Expr::IsNotDistinctFrom(a, b) => {
                ("{(0)} IS NOT DISTINCT FROM {(1)}".into(), self.compared([&**a, b])?)
            }
            Expr::Between { expr, negated, low, high } => (
                format!("{{(0)}} {}BETWEEN {{(1)}} AND {{(2)}}", not(negated)),
                self.compared([&**expr, low, high])?,
            ),
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                (format!("{{(0)}} {}LIKE {{(1)}}", not(negated)), self.all(Text, [expr, pattern])?)
            }
            Expr::ILike { negated, any: false, expr, pattern, escape_char: None } => {
                (format!("{{(0)}} {}ILIKE {{(1)}}", not(negated)), self.all(Text, [expr, pattern])?)
            }
            other => return Err(unsupported(other)),
        };
        Ok(Value::fill(&template, &operands, Boolean).operation())
    }

    fn all<const N: usize>(&mut self, kind: Type, exprs: [&Expr; N]) -> Checked<Vec<Value>> {
        Ok(self.values(exprs)?.into_iter().map(|value| value.to(kind)).collect())
    }

    fn compared<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Checked<Vec<Value>> {
        Ok(Value::unify(self.values(exprs)?, Type::comparing).0)
    }

    fn binary(&mut self, left: Value, operator: &BinaryOperator, right: Value) -> Option<Value> {
        use BinaryOperator as Op;
        let both = |kind, operator, left: Value, right: Value| {
            left.to(kind).binary(operator, &right.to(kind), kind)
        };
        let comparison = match operator {
            Op::And | Op::PGOverlap => return Some(both(Boolean, "AND", left, right)),
            Op::Or => return Some(both(Boolean, "OR", left, right)),
            Op::StringConcat => return Some(both(Text, "||", left, right)),
            Op::Plus => return Some(sum(left, "+", right)),
            Op::Minus => return Some(sum(left, "-", right)),
            Op::Multiply if left.kind == Interval || right.kind == Interval => {
                return Some(left.binary("*", &right, Interval));
            }
            Op::Multiply => return Some(arithmetic(left, "*", right)),
            Op::Divide => {
                return Some(Value::fill(
                    "safe_divide({*})",
                    &[left.to(Number), right.to(Number)],
                    Number,
                ));
            }
            Op::Modulo => {
                return Some(arithmetic(
                    left,
                    "%",
                    right.to(Number).within("nullif({0}, 0)", Number),
                ));
            }
            Op::Eq => "=",
            Op::NotEq => "<>",
            Op::Lt => "<",
            Op::LtEq => "<=",
            Op::Gt => ">",
            Op::GtEq => ">=",
            Op::Spaceship => "IS NOT DISTINCT FROM",
            _ => return None,
        };
        self.note_test(&left, comparison, &right);
        let mut sides = Value::unify(vec![left, right], Type::comparing).0;
        Some(sides.remove(0).binary(comparison, &sides[0], Boolean))
    }

    pub(super) fn note_test(&mut self, left: &Value, operator: &str, right: &Value) {
        self.step.note_test(left, operator, right, self.field.is_none());
    }
}

fn arithmetic(left: Value, operator: &'static str, right: Value) -> Value {
    let (left, right) = (left.to(Number), right.to(Number));
    let kind = left.kind.holding(right.kind);
    left.binary(operator, &right, kind)
}

/// Adds or subtracts numbers, days or intervals.
fn sum(left: Value, operator: &'static str, right: Value) -> Value {
    let days = |number: Value| number.to(Number).within("({(0)} * INTERVAL '1 day')", Interval);
    let (left, right, kind) = match (left.kind, right.kind) {
        (Interval, Interval) => (left, right, Interval),
        (_, Interval) => (left.to(Timestamp), right, Timestamp),
        (Interval, _) => (left, right.to(Timestamp), Timestamp),
        (a, b) if a.is_moment() && (b.is_moment() || b == Text) && operator == "-" => {
            (left.to(Date), right.to(Date), Integer)
        }
        // Either may turn out to be a date.
        (Unknown, _) | (_, Unknown) => (left, right, Unknown),
        (Date, _) => (left, right.to(Integer), Date),
        (Timestamp, _) => (left, days(right), Timestamp),
        (_, Date) => (left.to(Integer), right, Date),
        (_, Timestamp) => (days(left), right, Timestamp),
        _ => return arithmetic(left, operator, right),
    };
    left.binary(operator, &right, kind)
}
