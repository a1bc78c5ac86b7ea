//! Expressions that DataFusion plans with another meaning, and gives no hook for.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::BinaryOperator::{And, Multiply, Or};
use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, CharacterLength, DataType, DateTimeField,
    ExactNumberInfo, Expr, Function, Interval, Subscript, TimezoneInfo, UnaryOperator, Value,
    Values,
};

use super::build::{binary, call, folded, joined, marked, number, take, text};
use super::{calls, marks, rows};

/// Rewrites to ordinary SQL, which the pass then visits.
pub fn before_operands(expr: &mut Expr) -> Result<()> {
    if let Some(without_rows) = rows::rewrite(expr)? {
        *expr = without_rows;
    }
    *expr = match expr {
        Expr::TypedString(typed) => cast(Expr::Value(typed.value.clone()), typed.data_type.clone()),
        Expr::Interval(interval) => interval_value(interval)?,
        Expr::AtTimeZone { timestamp, time_zone } => {
            call("timezone", vec![take(time_zone), take(timestamp)])
        }
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if !is_plain_number(expr) => {
            binary(take(expr), Multiply, cast(number(-1), DataType::Int(None)))
        }
        Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => {
            binary(take(expr), BinaryOperator::PGBitwiseXor, number(-1))
        }
        Expr::Value(value)
            if let Value::Number(digits, _) = &value.value
                && !fits_decimal(digits) =>
        {
            cast(text(digits.clone()), DataType::Numeric(ExactNumberInfo::None))
        }
        Expr::Collate { expr, collation }
            if matches!(&*collation.to_string(), "\"C\"" | "\"POSIX\"") =>
        {
            Expr::Nested(Box::new(take(expr)))
        }
        Expr::Collate { collation, .. } => {
            return plan_err!(
                "COLLATE {collation} is not supported; text is compared by its bytes"
            );
        }
        Expr::Like { any: true, .. } | Expr::ILike { any: true, .. } => like_any(expr)?,
        Expr::AnyOp { left, compare_op, right, .. } if let Some(items) = items(right) => {
            joined(compared(left, compare_op, items), Or)
        }
        Expr::AllOp { left, compare_op, right } if let Some(items) = items(right) => {
            joined(compared(left, compare_op, items), And)
        }
        Expr::CompoundFieldAccess { access_chain, .. } => {
            for access in access_chain {
                if let AccessExpr::Subscript(Subscript::Slice {
                    lower_bound, upper_bound, ..
                }) = access
                {
                    lower_bound.get_or_insert(number(1));
                    upper_bound.get_or_insert(number(i32::MAX));
                }
            }
            return Ok(());
        }
        Expr::Cast { expr: list, data_type: DataType::Array(_), .. }
            if let (Expr::Value(_), Some(items)) = (&**list, items(list)) =>
        {
            **list = call("make_array", items);
            return Ok(());
        }
        // DataFusion would hide the outer query's columns from the items.
        Expr::Array(array) => call("make_array", std::mem::take(&mut array.elem)),
        Expr::Function(function) => match folded_name(function).as_str() {
            "localtimestamp" => {
                cast(call("now", Vec::new()), DataType::Timestamp(None, TimezoneInfo::None))
            }
            name => return calls::respell(name, function),
        },
        _ => return Ok(()),
    };
    Ok(())
}

/// Rewrites to forms that must not be visited again.
pub fn after_operands(expr: &mut Expr) -> Result<()> {
    *expr = match expr {
        Expr::Cast { kind, expr, data_type, format: None } => {
            let lenient = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
            marked(
                take(expr),
                if lenient { marks::TRY_CAST } else { marks::CAST },
                target(data_type),
            )
        }
        Expr::Function(function) => {
            let name = folded_name(function);
            match calls::unnest_sets(&name, function) {
                Some(unnested) => unnested,
                None => return Ok(()),
            }
        }
        _ => return Ok(()),
    };
    Ok(())
}

/// Gives the quoted constants in a column of VALUES the type of a date or interval beside them. It
/// runs once casts are marked.
pub fn type_values(values: &mut Values) {
    use DataType::{Date, Interval, Time, Timestamp};
    let temporal_type = |cell: &Expr| match cell {
        Expr::BinaryOp { op: BinaryOperator::Custom(_), right, .. }
            if let Expr::Cast {
                data_type: Date | Time(..) | Timestamp(..) | Interval { .. },
                ..
            } = **right =>
        {
            Some((**right).clone())
        }
        _ => None,
    };
    for column in 0..values.rows.first().map_or(0, |row| row.len()) {
        let Some(target) = values.rows.iter().find_map(|row| temporal_type(row.get(column)?))
        else {
            continue;
        };
        for cell in values.rows.iter_mut().filter_map(|row| row.get_mut(column)) {
            if matches!(cell, Expr::Value(_)) {
                *cell = marked(take(cell), marks::CAST, target.clone());
            }
        }
    }
}

pub fn folded_name(function: &Function) -> String {
    match &function.name.0[..] {
        [part] => part.as_ident().map(folded).unwrap_or_default(),
        _ => function.name.to_string(),
    }
}

fn cast(operand: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: Box::new(operand), data_type, format: None }
}

/// The type of a cast, as [`marks::CAST`] carries it.
fn target(data_type: &DataType) -> Expr {
    use DataType::*;
    match data_type {
        Numeric(ExactNumberInfo::None) | Decimal(ExactNumberInfo::None) => Expr::value(Value::Null),
        Char(None) | Character(None) => number(1),
        Varchar(Some(size))
        | CharacterVarying(Some(size))
        | Char(Some(size))
        | Character(Some(size))
            if let CharacterLength::IntegerLength { length, .. } = size =>
        {
            number(length)
        }
        other => cast(Expr::value(Value::Null), other.clone()),
    }
}

/// A number with an exponent, or with very many digits, is held in a double.
fn fits_decimal(digits: &str) -> bool {
    !digits.contains(['e', 'E'])
        && digits.len() <= 38
        && (digits.parse::<u64>().is_err() || digits.parse::<i64>().is_ok())
}

fn is_plain_number(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(it) if matches!(&it.value, Value::Number(digits, _)
        if fits_decimal(digits) || format!("-{digits}").parse::<i64>().is_ok()))
}

/// `INTERVAL '1 day'`, `INTERVAL '1' DAY`, and `INTERVAL (n) DAY` for any number.
fn interval_value(interval: &mut Interval) -> Result<Expr> {
    let as_interval = |operand| cast(operand, DataType::Interval { fields: None, precision: None });
    use DateTimeField::{Day, Hour, Month, Second, Year};
    // In these, the text is read as it would be without the fields.
    if let (Some(Year), Some(Month)) | (Some(Day | Hour), Some(Second)) =
        (&interval.leading_field, &interval.last_field)
        && interval.value.to_string().contains([':', '-'])
    {
        return Ok(as_interval(take(&mut interval.value)));
    }
    if interval.last_field.is_some() || interval.leading_precision.is_some() {
        return plan_err!(
            "{interval} is not supported; write its units out, as in INTERVAL '1 day 2 hours'"
        );
    }
    let value = take(&mut interval.value);
    let Some(unit) = &interval.leading_field else { return Ok(as_interval(value)) };
    Ok(match &value {
        Expr::Value(count)
            if let Value::SingleQuotedString(count) | Value::Number(count, _) = &count.value =>
        {
            as_interval(text(format!("{count} {unit}")))
        }
        _ => binary(value, Multiply, as_interval(text(format!("1 {unit}")))),
    })
}

/// The items of `ARRAY[1, 2]`, or of `'{1,2}'`.
fn items(list: &Expr) -> Option<Vec<Expr>> {
    match list {
        Expr::Array(array) => Some(array.elem.clone()),
        Expr::Nested(list) => items(list),
        Expr::Value(it) => {
            let written = it.value.clone().into_string()?;
            let inside = written.trim().strip_prefix('{')?.strip_suffix('}')?;
            let item = |item: &str| match item.trim() {
                null if null.eq_ignore_ascii_case("null") => Expr::value(Value::Null),
                item => text(item),
            };
            let is_plain = !inside.contains(['{', '"', '\\']);
            is_plain.then(|| inside.split_terminator(',').map(item).collect())
        }
        _ => None,
    }
}

fn compared(value: &Expr, op: &BinaryOperator, items: Vec<Expr>) -> Vec<Expr> {
    items.into_iter().map(|item| binary(value.clone(), op.clone(), item)).collect()
}

fn like_any(test: &Expr) -> Result<Expr> {
    let one = |item| {
        let mut test = test.clone();
        if let Expr::Like { any, pattern, .. } | Expr::ILike { any, pattern, .. } = &mut test {
            (*any, **pattern) = (false, item);
        }
        test
    };
    match test {
        Expr::Like { pattern, .. } | Expr::ILike { pattern, .. }
            if let Some(items) = items(pattern) =>
        {
            Ok(joined(items.into_iter().map(one).collect(), Or))
        }
        _ => plan_err!("LIKE ANY needs its patterns written out, as in ARRAY['a%', 'b%']"),
    }
}
