//! Rows of values, as in `(a, b) < (c, d)`. They compare field by field, with a null as unknown as
//! anywhere else.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::BinaryOperator::{
    self, And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or, Overlaps, Plus,
};
use datafusion::sql::sqlparser::ast::{Expr, FunctionArguments, Ident, Query, SetExpr};

use super::build::{around, binary, fill, joined, not, positional};
use super::expressions::folded_name;

/// The same test without rows, if it is one of rows.
pub fn rewrite(expr: &Expr) -> Result<Option<Expr>> {
    let negate = |test, negated: &bool| if *negated { not(test) } else { test };
    let each = |row: Vec<Expr>, test: fn(Box<Expr>) -> Expr| {
        joined(row.into_iter().map(|field| test(field.into())).collect(), And)
    };
    Ok(Some(match expr {
        Expr::BinaryOp { left, op, right } if let Some((a, b)) = both(left, right) => {
            compare(&a, op, &b)?
        }
        Expr::IsNull(row) if let Some(row) = fields(row) => each(row, Expr::IsNull),
        Expr::IsNotNull(row) if let Some(row) = fields(row) => each(row, Expr::IsNotNull),
        Expr::IsDistinctFrom(a, b) if let Some((a, b)) = both(a, b) => not(same(a, b)?),
        Expr::IsNotDistinctFrom(a, b) if let Some((a, b)) = both(a, b) => same(a, b)?,
        Expr::InList { expr, list, negated } if let Some(row) = fields(expr) => {
            let equal = |other: &Expr| match fields(other) {
                Some(other) => compare(&row, &Eq, &other),
                None => plan_err!("a row cannot be compared with {other}"),
            };
            negate(joined(list.iter().map(equal).collect::<Result<_>>()?, Or), negated)
        }
        Expr::InSubquery { expr, subquery, negated } if let Some(row) = fields(expr) => {
            negate(is_among(&row, subquery)?, negated)
        }
        _ => return Ok(None),
    }))
}

/// Where a row must pass `(a, b) IN (subquery)`, null is as good as false, and a join finds it.
pub fn rewrite_filter(condition: &mut Expr) -> Result<()> {
    let mut conditions = vec![condition];
    while let Some(condition) = conditions.pop() {
        if let Expr::InSubquery { expr, subquery, negated: false } = condition
            && let Some(row) = fields(expr)
        {
            *condition = exists(subquery, &row, |other| compare(&row, &Eq, other))?;
        } else if let Expr::BinaryOp { left, op: And, right } = condition {
            conditions.extend([&mut **left, &mut **right]);
        }
    }
    Ok(())
}

fn fields(expr: &Expr) -> Option<Vec<Expr>> {
    match expr {
        Expr::Tuple(fields) => Some(fields.clone()),
        Expr::Function(call) if folded_name(call) == "row" => {
            let FunctionArguments::List(mut list) = call.args.clone() else { return None };
            list.args.iter_mut().map(|argument| positional(argument).cloned()).collect()
        }
        _ => None,
    }
}

fn both(left: &Expr, right: &Expr) -> Option<(Vec<Expr>, Vec<Expr>)> {
    Some((fields(left)?, fields(right)?))
}

fn compare(left: &[Expr], op: &BinaryOperator, right: &[Expr]) -> Result<Expr> {
    let pair = |a: &Expr, op: &BinaryOperator, b: &Expr| binary(a.clone(), op.clone(), b.clone());
    Ok(match (left, op, right) {
        ([a, b], Overlaps, [c, d]) => fill(
            "$1 > $3 AND ($1 < $4 OR $2 < $4) OR $3 > $1 AND ($3 < $2 OR $4 < $2) \
             OR $1 = $3 AND nullif($2 IS NULL OR $4 IS NULL, true) = false",
            &[period(a, b)?, period(c, d)?].concat(),
        )?,
        ([a], _, [b]) => pair(a, op, b),
        ([a, left @ ..], _, [b, right @ ..]) => {
            let rest = compare(left, op, right)?;
            let tied_and = |rest| binary(pair(a, &Eq, b), And, rest);
            match op {
                Eq => tied_and(rest),
                NotEq => binary(pair(a, op, b), Or, rest),
                Lt | LtEq => binary(pair(a, &Lt, b), Or, tied_and(rest)),
                Gt | GtEq => binary(pair(a, &Gt, b), Or, tied_and(rest)),
                _ => return plan_err!("the operator {op} does not apply to rows"),
            }
        }
        _ => return plan_err!("rows of different lengths cannot be compared"),
    })
}

/// The earlier and the later end. A null is the later.
fn period(start: &Expr, end: &Expr) -> Result<[Expr; 2]> {
    let ends = match end {
        Expr::Interval(_) => [start.clone(), binary(start.clone(), Plus, end.clone())],
        _ => [start.clone(), end.clone()],
    };
    let later = "CASE WHEN $1 > $2 THEN $1 WHEN $1 <= $2 THEN $2 END";
    Ok([fill("least($1, $2)", &ends)?, fill(later, &ends)?])
}

fn same(left: Vec<Expr>, right: Vec<Expr>) -> Result<Expr> {
    if left.len() != right.len() {
        return plan_err!("rows of different lengths cannot be compared");
    }
    let fields = left.into_iter().zip(right);
    Ok(joined(fields.map(|(a, b)| Expr::IsNotDistinctFrom(a.into(), b.into())).collect(), And))
}

/// Whether the subquery, which is as wide as `row`, has a row that passes the test.
fn exists(rows: &Query, row: &[Expr], test: impl Fn(&[Expr]) -> Result<Expr>) -> Result<Expr> {
    let names = (1..=row.len()).map(|at| Ident::with_quote('"', format!("field {at}")));
    let (listed, fields): (Vec<_>, Vec<_>) =
        names.map(|name| (name.to_string(), Expr::Identifier(name))).unzip();
    let text = format!("SELECT 1 FROM (SELECT 1) AS \"in rows\"({})", listed.join(", "));
    let mut subquery = around(&text, rows.clone())?;
    if let SetExpr::Select(select) = &mut *subquery.body {
        select.selection = Some(test(&fields)?);
    }
    Ok(Expr::Exists { subquery, negated: false })
}

fn is_among(row: &[Expr], rows: &Query) -> Result<Expr> {
    // Only rows with a null are tried against all the others.
    let unknown = |with_null: &[Expr], other: &[Expr]| {
        let nulls = with_null.iter().map(|field| Expr::IsNull(field.clone().into())).collect();
        fill("$1 AND $2 IS NULL", &[joined(nulls, Or), compare(row, &Eq, other)?])
    };
    let tests = [
        exists(rows, row, |other| compare(row, &Eq, other))?,
        exists(rows, row, |other| unknown(row, other))?,
        exists(rows, row, |other| unknown(other, other))?,
    ];
    fill("$1 OR ($2 OR $3) AND CAST(NULL AS boolean)", &tests)
}
