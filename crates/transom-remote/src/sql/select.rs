//! One SELECT, to which the steps of a plan are added until it must become a subquery.

use std::mem::take;

use arrow::datatypes::Schema;
use datafusion::common::{DFSchema, NullEquality};
use datafusion::logical_expr::{
    Aggregate, Expr, FetchType, Join, JoinType, LogicalPlan, Operator, SkipType,
};

use super::features::Feature;
use super::scalar::Writer;
use super::statement::MOST_VALUES;
use super::window::Key;
use super::{Engine, Server, Written, joined};
use crate::RemoteTable;
use crate::class::Class;
use crate::load::Temporary;

/// MySQL allows 63 levels of subqueries, and 61 tables in a join.
const MOST_SUBQUERIES: usize = 50;
const MOST_WINDOWS: usize = 40;
const MOST_COLUMNS: usize = 1000;

#[derive(Clone, Debug)]
pub(crate) struct Select {
    server: Server,
    columns: Vec<String>,
    from: String,
    conditions: Vec<String>,
    groups: Option<Vec<String>>,
    /// The order that the rows have in Transom's eyes. It is carried to where it matters.
    order: Vec<Key>,
    limit: Option<String>,
    /// Whether the next step can use the columns' SQL as it stands.
    is_open: bool,
    has_long_text: bool,
    subqueries: usize,
}

impl Select {
    fn new(server: &Server, columns: Vec<String>, from: String) -> Self {
        let (conditions, groups, order, limit) = Default::default();
        let server = server.clone();
        Self {
            server,
            columns,
            from,
            conditions,
            groups,
            order,
            limit,
            is_open: true,
            has_long_text: false,
            subqueries: 0,
        }
    }

    pub fn scan(table: &RemoteTable, columns: &[usize], fetch: Option<usize>) -> Self {
        let server = table.database.server();
        let columns = columns.iter().map(|&index| &table.description.columns[index]);
        let from = format!("{} AS t", table.name.sql(server.engine));
        let mut select =
            Self::new(server, columns.clone().map(|it| it.sql.clone()).collect(), from);
        select.has_long_text = columns.into_iter().any(|it| it.is_long);
        fetch.map_or(select.clone(), |rows| select.limited(0, Some(rows)))
    }

    /// The rows that have been moved into a temporary table.
    pub fn moved(server: &Server, table: &Temporary, schema: &DFSchema) -> Written<Self> {
        let width = schema.fields().len();
        let columns = (0..width).map(|index| format!("t.c{index}")).collect();
        let mut select = Self::new(server, columns, format!("{} AS t", table.name));
        let number = Key {
            sql: format!("t.c{width}"),
            class: Class::Integer,
            descending: false,
            nulls_first: true,
        };
        select.order.extend(table.numbered.then_some(number));
        select.checked(schema)
    }

    /// `plan`'s own step, after those of its `inputs`.
    pub fn step(plan: &LogicalPlan, mut inputs: Vec<Self>) -> Written<Self> {
        let Some(&input) = plan.inputs().first() else {
            return Err("it reads no table".to_owned());
        };
        let (first, schema) = (inputs.remove(0), &**input.schema());
        let select = match plan {
            LogicalPlan::SubqueryAlias(_) => first,
            LogicalPlan::Projection(projection) => first.project(&projection.expr, schema)?,
            LogicalPlan::Filter(filter) => {
                let mut select = first.opened();
                select.conditions.push(select.writer(schema).expr(&filter.predicate)?);
                select
            }
            LogicalPlan::Window(window) => {
                let mut select = first.opened();
                if select.server.engine.is_mysql() && window.window_expr.len() > MOST_WINDOWS {
                    return select.server.lacks("room for so many windows");
                }
                let calls = window
                    .window_expr
                    .iter()
                    .map(|call| select.writer(schema).window(call, &select.order));
                let calls = calls.collect::<Written<Vec<_>>>()?;
                select.columns.extend(calls);
                Self { is_open: false, ..select }
            }
            LogicalPlan::Aggregate(aggregate) => first.group(aggregate)?,
            LogicalPlan::Sort(sort) => {
                let mut select = first.opened();
                let keys =
                    sort.expr.iter().map(|key| select.writer(schema).key(&key.clone().into()));
                let keys = keys.collect::<Written<Vec<_>>>()?;
                keys.iter().try_for_each(|key| key.written(&select.server).map(drop))?;
                select.order.splice(0..0, keys);
                sort.fetch.map_or(select.clone(), |rows| select.limited(0, Some(rows)))
            }
            LogicalPlan::Limit(limit) => match (limit.get_skip_type(), limit.get_fetch_type()) {
                (Ok(SkipType::Literal(skip)), Ok(FetchType::Literal(rows))) => {
                    first.limited(skip, rows)
                }
                _ => return first.server.lacks("this LIMIT"),
            },
            LogicalPlan::Join(join) => first.join(inputs.remove(0), join)?,
            LogicalPlan::Union(_) => first.union(inputs)?,
            _ => return first.server.lacks("this step"),
        };
        select.checked(plan.schema())
    }

    /// With columns `c0`, `c1` and so on, and holes for values.
    pub fn sql(&self) -> String {
        self.written(numbered("c", &self.columns).collect(), true)
    }

    pub fn for_view(&self, schema: &Schema) -> String {
        let (select, engine) = (self.clone().opened(), self.server.engine);
        let columns = select.columns.iter().zip(schema.fields()).map(|(sql, field)| {
            let class = Class::of(field.data_type()).expect("each step checks its columns");
            format!("{} AS {}", engine.for_people(sql, class), engine.quote(field.name()))
        });
        select.written(columns.collect(), true)
    }

    fn checked(self, schema: &DFSchema) -> Written<Self> {
        schema
            .fields()
            .iter()
            .try_for_each(|field| self.writer(schema).class(field.data_type()).map(drop))?;
        let values = self.sql().matches('\0').count() / 2;
        match self.subqueries > MOST_SUBQUERIES
            || self.columns.len() > MOST_COLUMNS
            || values > MOST_VALUES
        {
            true => self.server.lacks("room for so large a query"),
            false => Ok(self),
        }
    }

    fn writer<'a>(&'a self, schema: &'a DFSchema) -> Writer<'a> {
        Writer {
            server: &self.server,
            schema,
            columns: &self.columns,
            has_long_text: self.has_long_text,
        }
    }

    fn written(&self, items: Vec<String>, is_outermost: bool) -> String {
        let items = if items.is_empty() { "1 AS c0".to_owned() } else { items.join(", ") };
        let keys = self.order.iter().filter(|_| is_outermost || self.limit.is_some());
        let clauses = [
            ("FROM", self.from.clone()),
            ("WHERE", self.conditions.join(" AND ")),
            ("GROUP BY", self.groups.as_deref().unwrap_or_default().join(", ")),
            (
                "ORDER BY",
                joined(keys.map(|key| key.written(&self.server))).expect("keys are checked"),
            ),
            ("LIMIT", self.limit.clone().unwrap_or_default()),
        ];
        let clauses = clauses.into_iter().filter(|(_, body)| !body.is_empty());
        clauses
            .fold(format!("SELECT {items}"), |sql, (words, body)| format!("{sql} {words} {body}"))
    }

    fn wrapped(self, alias: &str) -> Self {
        let keys = Vec::from_iter(self.order.iter().map(|key| key.sql.clone()));
        let inner =
            self.written(numbered("c", &self.columns).chain(numbered("o", &keys)).collect(), false);
        let columns = (0..self.columns.len()).map(|index| format!("{alias}.c{index}")).collect();
        let order = self
            .order
            .into_iter()
            .zip(0..)
            .map(|(key, index)| Key { sql: format!("{alias}.o{index}"), ..key });
        Self {
            order: order.collect(),
            has_long_text: self.has_long_text,
            subqueries: self.subqueries + 1,
            ..Self::new(&self.server, columns, format!("({inner}) AS {alias}"))
        }
    }

    fn opened(self) -> Self {
        if self.is_open { self } else { self.wrapped("t") }
    }

    fn limited(self, skip: usize, rows: Option<usize>) -> Self {
        let select = if self.limit.is_some() { self.wrapped("t") } else { self };
        let [rows, skip] =
            [rows.unwrap_or(usize::MAX), skip].map(|count| count.min(i64::MAX as usize / 2));
        Self { limit: Some(format!("{rows} OFFSET {skip}")), is_open: false, ..select }
    }

    fn project(self, exprs: &[Expr], schema: &DFSchema) -> Written<Self> {
        let only_picks =
            exprs.iter().all(|expr| expr.clone().unalias_nested().data.try_as_col().is_some());
        // Without its aggregates, a total would no longer be one row.
        let mut select = if only_picks && self.groups.is_none() { self } else { self.opened() };
        let columns =
            exprs.iter().map(|expr| select.writer(schema).expr(expr)).collect::<Written<_>>()?;
        (select.columns, select.is_open) = (columns, select.is_open && only_picks);
        Ok(select)
    }

    fn group(self, node: &Aggregate) -> Written<Self> {
        let (mut select, schema) = (self.opened(), node.input.schema());
        let keys = node.group_expr.iter().map(|key| {
            select.writer(schema).check_key(key)?;
            select.writer(schema).expr(key)
        });
        let mut keys = keys.collect::<Written<Vec<_>>>()?;
        if keys.iter().any(|key| !select.columns.contains(key)) {
            // A key that stood twice would have two placeholders for each value, and so differ.
            let width = select.columns.len();
            select.columns.extend(keys);
            select = select.wrapped("t");
            keys = select.columns.split_off(width);
        }
        let calls = node.aggr_expr.iter().map(|call| select.writer(schema).grouped(call));
        let columns: Vec<_> = keys.iter().cloned().map(Ok).chain(calls).collect::<Written<_>>()?;
        if columns.is_empty() {
            return select.server.lacks("a total of nothing");
        }
        Ok(Self { columns, groups: Some(keys), order: Vec::new(), is_open: false, ..select })
    }

    fn join(self, other: Self, join: &Join) -> Written<Self> {
        use JoinType::*;
        let (a, b): (Vec<_>, Vec<_>) = join.on.iter().map(|(a, b)| (a, b)).unzip();
        let mut left = self.with_keys_stored(&a, join.left.schema()).wrapped("l");
        let mut right = other.with_keys_stored(&b, join.right.schema()).wrapped("r");
        let server = &left.server.clone();
        let equals = match join.null_equality {
            NullEquality::NullEqualsNull => Operator::IsNotDistinctFrom,
            NullEquality::NullEqualsNothing => Operator::Eq,
        };
        let pairs = join.on.iter().map(|(a, b)| {
            let sides = [
                left.writer(join.left.schema()).expr(a)?,
                right.writer(join.right.schema()).expr(b)?,
            ];
            server.compared(sides, equals)
        });
        let mut conditions = pairs.collect::<Written<Vec<_>>>()?;
        let mut both = Self::new(
            server,
            [left.columns.clone(), right.columns.clone()].concat(),
            String::new(),
        );
        (both.has_long_text, both.subqueries) =
            (left.has_long_text || right.has_long_text, left.subqueries + right.subqueries);
        if let Some(filter) = &join.filter {
            let schema =
                join.left.schema().join(join.right.schema()).map_err(|error| error.to_string())?;
            conditions.push(both.writer(&schema).expr(filter)?);
        }
        let on = if conditions.is_empty() { "true".to_owned() } else { conditions.join(" AND ") };
        let word = match join.join_type {
            _ if join.null_aware => return server.lacks("this NOT IN"),
            Inner => "INNER",
            Left => "LEFT",
            Right => "RIGHT",
            // PostgreSQL needs an equality to make one.
            Full if !join.on.is_empty() && equals == Operator::Eq => {
                server.needs(Feature::FULL_JOIN).map(|()| "FULL")?
            }
            kind @ (LeftSemi | LeftAnti | RightSemi | RightAnti) => {
                if matches!(kind, RightSemi | RightAnti) {
                    (left, right) = (right, left);
                }
                let not = if matches!(kind, LeftAnti | RightAnti) { "NOT " } else { "" };
                both.conditions
                    .push(format!("{not}EXISTS (SELECT 1 FROM {} WHERE {on})", right.from));
                return Ok(Self { columns: take(&mut left.columns), from: left.from, ..both });
            }
            other => return server.lacks(format_args!("this {other} join")),
        };
        Ok(Self { from: format!("{} {word} JOIN {} ON {on}", left.from, right.from), ..both })
    }

    /// MySQL and SQLite hash or index only a key that is a stored column, and otherwise compare
    /// every pair of rows. A LIMIT makes them store the subquery.
    fn with_keys_stored(self, keys: &[&Expr], schema: &DFSchema) -> Self {
        let is_stored =
            |key: &&Expr| self.writer(schema).expr(key).is_ok_and(|sql| !sql.contains('('));
        match self.server.engine == Engine::Postgres
            || (self.subqueries == 0 && keys.iter().all(is_stored))
        {
            true => self,
            false => self.limited(0, None),
        }
    }

    fn union(self, others: Vec<Self>) -> Written<Self> {
        let (server, width) = (self.server.clone(), self.columns.len());
        let parts = Vec::from_iter([self].into_iter().chain(others).map(Self::opened));
        // SQLite lends the first part's affinity to the rest.
        if parts.iter().any(|part| !part.order.is_empty()) || server.engine == Engine::Sqlite {
            return server.lacks("this UNION");
        }
        let columns = (0..width).map(|index| format!("t.c{index}")).collect();
        let from =
            format!("({}) AS t", Vec::from_iter(parts.iter().map(Self::sql)).join(" UNION ALL "));
        Ok(Self {
            has_long_text: parts.iter().any(|part| part.has_long_text),
            subqueries: parts.iter().map(|part| part.subqueries + 1).sum(),
            ..Self::new(&server, columns, from)
        })
    }
}

fn numbered<'a>(letter: &'a str, items: &'a [String]) -> impl Iterator<Item = String> {
    items.iter().enumerate().map(move |(index, sql)| format!("{sql} AS {letter}{index}"))
}
