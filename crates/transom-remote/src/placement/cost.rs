//! Guesses how many rows a step gives, and how many nanoseconds it takes at each place.
//!
//! The rates are from `benchmarks/databases.py`.

use datafusion::common::{Column, NullEquality};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, FetchType, Join, JoinType, LogicalPlan, Operator,
};
use transom_core::Kind;
use transom_sql::WindowCall;

use crate::class::Class;
use crate::sql::Engine;
use crate::{Database, RemoteTable};

/// What is assumed of a table, and of a column, that has no statistics.
const ROWS: f64 = 100_000.0;
const DISTINCT: f64 = 200.0;

/// Up to about this many nanoseconds' worth, the source is preferred.
const HEAD_START: f64 = 2e6;
/// For each value, at 100 MB a second.
const NETWORK: f64 = 120.0;
/// For a new connection and its table.
const MOVE: f64 = 2e7;

/// For each pair of rows, in a join that no hash or index serves.
const PAIR: f64 = 200.0;

/// Nanoseconds for each row, and for `fetch` and `load` each value.
struct Rates {
    window: f64,
    sort: f64,
    group: f64,
    join: f64,
    fetch: f64,
    load: f64,
}

const TRANSOM: Rates =
    Rates { window: 15.0, sort: 30.0, group: 15.0, join: 15.0, fetch: 0.0, load: 0.0 };
const POSTGRES: Rates =
    Rates { window: 1000.0, sort: 500.0, group: 80.0, join: 80.0, fetch: 70.0, load: 200.0 };
const MYSQL: Rates =
    Rates { window: 3000.0, sort: 600.0, group: 300.0, join: 300.0, fetch: 70.0, load: 700.0 };
const SQLITE: Rates =
    Rates { window: 1500.0, sort: 500.0, group: 500.0, join: 80.0, fetch: 40.0, load: 250.0 };

fn rates(place: Option<&Database>) -> &'static Rates {
    place.map_or(&TRANSOM, |it| [&POSTGRES, &MYSQL, &MYSQL, &SQLITE][it.server().engine as usize])
}

fn compares_every_pair(join: &Join, database: &Database) -> bool {
    let engine = database.server().engine;
    let serves = |(a, b): &(Expr, Expr)| {
        let class = a.get_type(join.left.schema()).ok().and_then(|it| Class::of(&it));
        let is_blob = engine.is_mysql() && matches!(class, Some(Class::Text | Class::Binary));
        engine == Engine::Postgres || (a.try_as_col().and(b.try_as_col()).is_some() && !is_blob)
    };
    let is_plain = matches!(join.join_type, JoinType::Inner | JoinType::Left);
    !join.on.iter().any(serves)
        || join.null_equality == NullEquality::NullEqualsNull
        || (engine == Engine::Sqlite && !is_plain)
}

pub(super) struct Costs {
    /// Counts only the steps that are left to Transom.
    pub by_rule: bool,
}

impl Costs {
    /// `place` is a database, or else Transom.
    pub fn step(&self, plan: &LogicalPlan, inputs: &[&Size], place: Option<&Database>) -> f64 {
        let is_local = f64::from(place.is_none());
        let (rates, rows) = (rates(place), inputs.iter().map(|input| input.rows).sum::<f64>());
        let rate = match plan {
            _ if self.by_rule => return is_local,
            LogicalPlan::Window(window) => {
                rates.window * (1.0 + window.window_expr.len() as f64) / 2.0
            }
            LogicalPlan::Sort(sort) if sort.fetch.is_some() => rates.sort / 10.0,
            LogicalPlan::Sort(_) => rates.sort,
            LogicalPlan::Aggregate(node) if node.group_expr.is_empty() => rates.group / 10.0,
            LogicalPlan::Aggregate(_) => rates.group,
            LogicalPlan::Join(join) if place.is_some_and(|it| compares_every_pair(join, it)) => {
                return PAIR * inputs[0].rows * inputs[1].rows;
            }
            LogicalPlan::Join(_) => rates.join,
            _ => return is_local,
        };
        rate * rows + HEAD_START * is_local
    }

    pub fn fetch(&self, size: &Size, from: &Database) -> f64 {
        self.transfer(size, rates(Some(from)).fetch, from)
    }

    pub fn load(&self, size: &Size, into: &Database) -> f64 {
        self.transfer(size, rates(Some(into)).load, into) + if self.by_rule { 0.0 } else { MOVE }
    }

    fn transfer(&self, size: &Size, rate: f64, database: &Database) -> f64 {
        let rate = rate + if database.is_on_this_machine() { 0.0 } else { NETWORK };
        // A row costs as much as two of its values.
        if self.by_rule { 0.0 } else { size.rows * (size.columns.len() + 2) as f64 * rate }
    }
}

#[derive(Clone)]
pub(super) struct Size {
    pub rows: f64,
    columns: Vec<Spread>,
}

#[derive(Clone, Copy, Default)]
struct Spread {
    distinct: Option<f64>,
    /// Whether its values are 1, 2 and so on.
    is_rank: bool,
}

impl Size {
    pub fn of(plan: &LogicalPlan, inputs: &[&Self]) -> Self {
        let mut columns = Vec::from_iter(inputs.iter().flat_map(|input| input.columns.clone()));
        let all = inputs.iter().map(|input| input.rows).sum::<f64>();
        let spread = |side: usize, expr: &Expr| {
            let column =
                Vec::from_iter(expr.column_refs()).pop().filter(|_| expr.column_refs().len() == 1);
            let index =
                |column: &Column| plan.inputs()[side].schema().maybe_index_of_column(column);
            column.and_then(index).map(|index| inputs[side].columns[index]).unwrap_or_default()
        };
        let groups = |keys: &[Expr]| {
            keys.iter()
                .map(|key| spread(0, key).distinct.unwrap_or(DISTINCT))
                .product::<f64>()
                .min(all)
        };
        let rows = match plan {
            LogicalPlan::TableScan(scan) => {
                let known =
                    source_as_provider(&scan.source).ok().and_then(|table| table.statistics());
                let mut rows = known
                    .and_then(|it| it.num_rows.get_value().copied())
                    .map_or(ROWS, |rows| rows as f64);
                if let Some(table) = RemoteTable::of(plan) {
                    let own = |name: &String| {
                        table.description.columns.iter().find(|column| column.name == *name)
                    };
                    let distinct =
                        plan.schema().fields().iter().map(|field| own(field.name())?.distinct);
                    columns.extend(distinct.map(|distinct| Spread { distinct, is_rank: false }));
                    rows = table.description.rows;
                }
                scan.fetch.map_or(rows, |most| rows.min(most as f64))
            }
            LogicalPlan::Projection(node) => {
                columns = node.expr.iter().map(|expr| spread(0, expr)).collect();
                all
            }
            LogicalPlan::Filter(node) => {
                all * split_conjunction(&node.predicate)
                    .into_iter()
                    .map(|it| share(it, &|expr| spread(0, expr)))
                    .product::<f64>()
            }
            LogicalPlan::Window(node) => {
                let rank = |expr| {
                    let call = WindowCall::from_expr(expr)
                        .filter(|call| call.function.kind() == Kind::Ranking)?;
                    Some(Spread {
                        distinct: Some(all / groups(&call.partition_by).max(1.0)),
                        is_rank: true,
                    })
                };
                columns.extend(node.window_expr.iter().map(|expr| rank(expr).unwrap_or_default()));
                all
            }
            LogicalPlan::Aggregate(node) => {
                columns = node.group_expr.iter().map(|key| spread(0, key)).collect();
                groups(&node.group_expr)
            }
            LogicalPlan::Join(node) => {
                let [left, right] = [inputs[0].rows, inputs[1].rows];
                // Without statistics, the smaller side's key is taken to be unique.
                let keys = node.on.iter().map(|(a, b)| {
                    match (spread(0, a).distinct, spread(1, b).distinct) {
                        (None, None) => left.min(right),
                        (a, b) => a.unwrap_or(1.0).max(b.unwrap_or(1.0)),
                    }
                });
                let matches = left * right / keys.fold(1.0, f64::max);
                match node.join_type {
                    JoinType::Inner => matches,
                    JoinType::Left => matches.max(left),
                    JoinType::Right => matches.max(right),
                    JoinType::Full => matches.max(left + right),
                    JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => {
                        columns.clone_from(&inputs[1].columns);
                        right
                    }
                    _ => left,
                }
            }
            LogicalPlan::Sort(node) => node.fetch.map_or(all, |most| all.min(most as f64)),
            LogicalPlan::Limit(node)
                if let Ok(FetchType::Literal(Some(most))) = node.get_fetch_type() =>
            {
                all.min(most as f64)
            }
            LogicalPlan::Values(node) => node.values.len() as f64,
            _ => all,
        };
        columns.resize(plan.schema().fields().len(), Spread::default());
        Self { rows: rows.clamp(1.0, 1e18), columns }
    }
}

/// The share of rows that meet a condition.
fn share(condition: &Expr, spread: &dyn Fn(&Expr) -> Spread) -> f64 {
    let one_value = |expr: &Expr| 1.0 / spread(expr).distinct.unwrap_or(DISTINCT).max(1.0);
    let share = match condition {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let bound = right.as_literal().and_then(|value| i64::try_from(value.clone()).ok());
            match (op, bound) {
                (Operator::Eq, _) => one_value(left),
                (Operator::NotEq, _) => 1.0 - one_value(left),
                (Operator::Lt | Operator::LtEq, Some(bound)) if spread(left).is_rank => {
                    bound as f64 * one_value(left)
                }
                _ => 1.0 / 3.0,
            }
        }
        Expr::InList(list) if !list.negated => list.list.len() as f64 * one_value(&list.expr),
        Expr::IsNotNull(_) => 1.0,
        _ => 1.0 / 3.0,
    };
    share.clamp(0.0, 1.0)
}
