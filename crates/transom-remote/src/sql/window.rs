//! Window calls.

use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use transom_core::Kind;
use transom_sql::{Bound, Exclusion, Frame, FrameUnit, OrderKey, WindowCall, WindowFunction};

use super::aggregate::Aggregate;
use super::features::Feature;
use super::scalar::{Writer, is_in_utc};
use super::{Engine, Server, Written, joined};
use crate::class::{Class, DAY_MICROS};

/// One key of an ORDER BY.
#[derive(Clone, Debug)]
pub(super) struct Key {
    pub sql: String,
    pub class: Class,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Key {
    pub fn written(&self, server: &Server) -> Written {
        let (sql, direction) =
            (server.ordered(&self.sql, self.class)?, if self.descending { " DESC" } else { "" });
        Ok(match (server.has(Feature::NULLS_FIRST), self.nulls_first) {
            (true, true) => format!("{sql}{direction} NULLS FIRST"),
            (true, false) => format!("{sql}{direction} NULLS LAST"),
            _ if self.has_nulls_lowest() => format!("{sql}{direction}"),
            _ => format!("({sql} IS NULL){direction}, {sql}{direction}"),
        })
    }

    fn has_nulls_lowest(&self) -> bool {
        self.descending != self.nulls_first
    }
}

impl Writer<'_> {
    pub fn key(&self, key: &OrderKey) -> Written<Key> {
        self.check_key(&key.expr)?;
        let &OrderKey { descending, nulls_first, .. } = key;
        Ok(Key {
            sql: self.expr(&key.expr)?,
            class: self.class_of(&key.expr)?,
            descending,
            nulls_first,
        })
    }

    /// `input_order` is the order of the rows, if they have one. It breaks ties.
    pub fn window(&self, expr: &Expr, input_order: &[Key]) -> Written {
        let (server, result) = (self.server, &self.type_of(expr)?);
        server.needs(Feature::WINDOWS)?;
        let Some(call) = WindowCall::from_expr(expr) else { return server.lacks(expr) };
        let WindowFunction::BuiltIn(function) = call.function else {
            return server.lacks(&call.function);
        };
        let clauses = [
            (call.distinct, "DISTINCT in a window"),
            (call.ignore_nulls, "IGNORE NULLS"),
            (call.from_last, "FROM LAST"),
            (!call.own_order.is_empty(), "ORDER BY within a window call"),
            (call.filter.is_some() && function.kind != Kind::Aggregate, "FILTER on this function"),
        ];
        if let Some((_, clause)) = clauses.iter().find(|(is_used, _)| *is_used) {
            return server.lacks(clause);
        }
        let (name, is_framed) =
            (function.name, matches!(function.kind, Kind::Aggregate | Kind::Value));
        let sees_ties = match function.kind {
            Kind::Ranking => matches!(name, "row_number" | "ntile"),
            Kind::Aggregate => call.frame.unit == FrameUnit::Rows,
            _ => true,
        };
        let ties = if sees_ties { input_order } else { &[] };
        if !ties.is_empty() && is_framed && call.frame.unit != FrameUnit::Rows {
            return server.lacks("the input's order among peers");
        }
        if !is_framed && name != "row_number" && call.order_by.is_empty() && ties.is_empty() {
            server.needs(Feature::UNORDERED_RANK)?;
        }
        let over = &self.over(&call, ties, is_framed)?;
        let position = |n: &Expr| match integer(n) {
            Some(n @ 1..=0x7fff_ffff) => Ok(n),
            _ => server.lacks(format_args!("{name} of {n}")),
        };
        match (name, &call.arguments[..]) {
            ("row_number" | "rank" | "dense_rank", []) => Ok(format!("{name}(){over}")),
            ("percent_rank" | "cume_dist", []) => self.cast(&format!("{name}(){over}"), result),
            ("ntile", [count]) => Ok(format!("ntile({}){over}", position(count)?)),
            ("lag" | "lead", [value, rest @ ..]) => self.shifted(name, value, rest, result, over),
            ("first_value" | "last_value", [value]) => {
                Ok(format!("{name}({}){over}", self.expr(value)?))
            }
            ("nth_value", [value, n]) => {
                Ok(format!("{name}({}, {}){over}", self.expr(value)?, position(n)?))
            }
            (_, arguments) if function.kind == Kind::Aggregate => {
                let (filter, moves) = (call.filter.as_ref(), call.frame.start != Bound::Unbounded);
                self.aggregate(&Aggregate {
                    name,
                    arguments,
                    filter,
                    distinct: false,
                    result,
                    over,
                    moves,
                })
            }
            _ => server.lacks(name),
        }
    }

    fn shifted(
        &self,
        name: &str,
        value: &Expr,
        rest: &[Expr],
        result: &DataType,
        over: &str,
    ) -> Written {
        let (name, offset) = match rest.first().map(|offset| (offset, integer(offset))) {
            None => (name, "1".to_owned()),
            Some((_, Some(rows @ 0..=0x7fff_ffff))) => (name, rows.to_string()),
            Some((_, Some(rows @ -0x7fff_ffff..0))) => {
                (if name == "lag" { "lead" } else { "lag" }, (-rows).to_string())
            }
            Some((offset, _)) if self.class_of(offset)? == Class::Integer => {
                self.server.needs(Feature::OFFSET_BY_ROW)?;
                let rows = self.expr(offset)?;
                // No partition is as long as an `integer` allows.
                let clamped = format!(
                    "CASE WHEN {rows} > 1e9 THEN 1e9 WHEN {rows} < -1e9 THEN -1e9 ELSE {rows} END"
                );
                (name, self.cast(&clamped, &DataType::Int32)?)
            }
            Some((offset, _)) => return self.server.lacks(format_args!("the offset {offset}")),
        };
        let value = self.widened(value, result)?;
        let Some(default) = rest.get(1) else {
            return Ok(format!("{name}({value}, {offset}){over}"));
        };
        let default = self.widened(default, result)?;
        Ok(match self.engine() {
            Engine::Postgres => {
                let [value, default] = [self.cast(&value, result)?, self.cast(&default, result)?];
                format!("{name}({value}, {offset}, {default}){over}")
            }
            _ if self.server.has(Feature::LAG_DEFAULT) => {
                format!("{name}({value}, {offset}, {default}){over}")
            }
            _ => format!(
                "CASE WHEN {name}(1, {offset}){over} IS NULL THEN {default} ELSE {name}({value}, {offset}){over} END"
            ),
        })
    }

    fn over(&self, call: &WindowCall, ties: &[Key], is_framed: bool) -> Written {
        let mut keys =
            call.order_by.iter().map(|key| self.key(key)).collect::<Written<Vec<_>>>()?;
        let is_default = !is_framed || call.frame == Frame::default();
        let frame = if is_default { None } else { Some(self.frame(call, &mut keys)?) };
        let partition = joined(call.partition_by.iter().map(|key| {
            self.check_key(key)?;
            // The same sort then serves every window, and is the quickest.
            self.ordered(key).or_else(|_| self.expr(key))
        }))?;
        let order = joined(keys.iter().chain(ties).map(|key| key.written(self.server)))?;
        let clause =
            |words: &str, list: String| (!list.is_empty()).then(|| format!("{words} {list}"));
        let clauses = [clause("PARTITION BY", partition), clause("ORDER BY", order), frame];
        Ok(format!(" OVER ({})", Vec::from_iter(clauses.into_iter().flatten()).join(" ")))
    }

    /// Puts a RANGE key in the form that the offsets are written for.
    fn frame(&self, call: &WindowCall, keys: &mut [Key]) -> Written {
        let (server, Frame { unit, start, end, exclusion, open }) = (self.server, &call.frame);
        let side = |bound: &Bound, unbounded| match bound {
            Bound::Unbounded => unbounded,
            Bound::Preceding(_) => -1,
            Bound::CurrentRow => 0,
            Bound::Following(_) => 1,
        };
        if side(start, -2) > side(end, 2)
            || *open != [false; 2]
            || (*unit == FrameUnit::Groups && keys.is_empty())
        {
            return server.lacks(format_args!("the frame {}", call.frame));
        }
        let mut sizes = Vec::new();
        let mut bound = |bound: &Bound, unbounded: &str| {
            let (offset, word) = match bound {
                Bound::Unbounded => return Ok(format!("UNBOUNDED {unbounded}")),
                Bound::CurrentRow => return Ok("CURRENT ROW".to_owned()),
                Bound::Preceding(offset) => (offset, "PRECEDING"),
                Bound::Following(offset) => (offset, "FOLLOWING"),
            };
            let written = match (unit, &call.order_by[..]) {
                (FrameUnit::Range, [key]) => self.distance(offset, &key.expr)?,
                (FrameUnit::Range, _) => None,
                _ => integer(offset)
                    .filter(|rows| *rows <= i32::MAX.into())
                    .map(|rows| (rows.to_string(), rows as f64)),
            };
            let Some((sql, size)) = written.filter(|(_, size)| size.is_finite() && *size >= 0.0)
            else {
                return server.lacks(format_args!("a frame's offset of {offset}"));
            };
            sizes.push(size * f64::from(side(bound, 0)));
            Ok(format!("{sql} {word}"))
        };
        let between =
            format!("BETWEEN {} AND {}", bound(start, "PRECEDING")?, bound(end, "FOLLOWING")?);
        if !sizes.is_sorted() {
            server.needs(Feature::REVERSED_FRAME)?;
        }
        let unit = match unit {
            FrameUnit::Rows => "ROWS",
            FrameUnit::Groups => server.needs(Feature::GROUPS).map(|()| "GROUPS")?,
            FrameUnit::Range if sizes.is_empty() => "RANGE",
            FrameUnit::Range => {
                server.needs(Feature::RANGE_OFFSET)?;
                self.measure(&mut keys[0]);
                "RANGE"
            }
        };
        let excluded = match exclusion {
            Exclusion::NoOthers => return Ok(format!("{unit} {between}")),
            Exclusion::CurrentRow => "CURRENT ROW",
            Exclusion::Group => "GROUP",
            Exclusion::Ties => "TIES",
        };
        server.needs(Feature::EXCLUDE).map(|()| format!("{unit} {between} EXCLUDE {excluded}"))
    }

    /// A RANGE offset, and its size. Outside PostgreSQL, time is measured in microseconds.
    fn distance(&self, offset: &Expr, key: &Expr) -> Written<Option<(String, f64)>> {
        let (Some(value), key) = (offset.as_literal(), self.type_of(key)?) else { return Ok(None) };
        let (class, is_postgres) = (self.class(&key)?, self.engine() == Engine::Postgres);
        let span = match (class, value.cast_to(&DataType::Float64), integer(offset)) {
            (Class::Integer, _, whole) => return Ok(whole.map(|it| (it.to_string(), it as f64))),
            (Class::Float | Class::Decimal(..), Ok(ScalarValue::Float64(Some(size))), _) => {
                // Up to 15 digits, the shortest text of a double is the decimal that it was made of.
                let is_exact = class == Class::Float || size.to_string().len() <= 15;
                return Ok(is_exact.then(|| (size.to_string(), size)));
            }
            (Class::Date, _, Some(days)) => {
                i32::try_from(days).ok().map(|days| IntervalMonthDayNano::new(0, days, 0))
            }
            (Class::Date | Class::Time | Class::Timestamp { .. }, _, None) => {
                match value.cast_to(&DataType::Interval(IntervalUnit::MonthDayNano)) {
                    Ok(ScalarValue::IntervalMonthDayNano(span)) => span,
                    _ => None,
                }
            }
            _ => None,
        };
        let is_plain = |it: &IntervalMonthDayNano| {
            let calendar = it.days != 0 || it.months != 0;
            it.days >= 0
                && it.nanoseconds >= 0
                && it.nanoseconds % 1000 == 0
                && (!calendar || is_in_utc(&key))
        };
        let Some(span) = span.filter(is_plain) else { return Ok(None) };
        let micros =
            i128::from(span.days) * i128::from(DAY_MICROS) + i128::from(span.nanoseconds / 1000);
        if span.months != 0 {
            self.server.needs(Feature::MONTH_OFFSET)?;
        }
        // From a timestamp, months can move a bound backwards, which PostgreSQL does not follow.
        if span.months < 0 || (span.months > 0 && class != Class::Date) || micros > 1 << 58 {
            return Ok(None);
        }
        // Unlike a day, these are the same in every time zone.
        let sql = match is_postgres {
            true => format!("interval '{} months {micros} microseconds'", span.months),
            false => micros.to_string(),
        };
        Ok(Some((sql, micros as f64)))
    }

    /// Makes a key one to which [`distance`](Self::distance) can be added, and leaves it one key.
    fn measure(&self, key: &mut Key) {
        let (sql, engine) = (&key.sql, self.engine());
        key.sql = match (engine, key.class) {
            (Engine::Sqlite, Class::Date) => format!("({sql} * {DAY_MICROS})"),
            (Engine::Postgres | Engine::Sqlite, _) => return,
            (_, Class::Date | Class::Timestamp { .. }) => {
                format!("TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {sql})")
            }
            (_, Class::Time) => {
                format!("(TIME_TO_SEC({sql}) DIV 1 * 1000000 + MICROSECOND({sql}))")
            }
            // Neither the offset nor the sign can then overflow.
            (_, Class::Integer) => format!("CAST({sql} AS decimal(30, 0))"),
            (_, Class::Decimal(_, scale)) => format!("CAST({sql} AS decimal(65, {scale}))"),
            _ => sql.clone(),
        };
        if engine.is_mysql() && !key.has_nulls_lowest() {
            (key.sql, key.descending) = (format!("(-{})", key.sql), !key.descending);
        }
    }
}

/// The value of a constant that is a whole number.
fn integer(expr: &Expr) -> Option<i64> {
    let value =
        expr.as_literal().filter(|it| it.data_type().is_integer() || it.try_as_str().is_some())?;
    value.cast_to(&DataType::Int64).ok()?.try_into().ok()
}
