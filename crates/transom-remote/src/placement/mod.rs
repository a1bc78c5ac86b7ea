//! Decides where each step of a plan runs.
//!
//! From the leaves up, each step gets the cheapest way to have its rows at each place: in Transom,
//! and in each database that can run it. Rows change places by being fetched, or by being moved
//! into a temporary table. Transom can run every step, so there is always a way.

mod context;
mod cost;
mod exec;
mod fetch;
mod hint;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan};
use datafusion::physical_plan::ExecutionPlan;

pub use context::Hints;
pub use fetch::FetchPlanner;

use crate::error::misuse;
use crate::load::Temporary;
use crate::sql::{Keeping, Select, Written};
use crate::{Database, RemoteTable, Sources};
use cost::{Costs, Size};
use fetch::{Fetch, Upload};
use hint::Hint;

/// Places a plan's steps, and leaves the rest to the planner that it wraps.
pub struct Placer {
    pub sources: Arc<Sources>,
    pub inner: Arc<dyn QueryPlanner + Send + Sync>,
}

impl fmt::Debug for Placer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Placer").field(&self.inner).finish()
    }
}

#[async_trait]
impl QueryPlanner for Placer {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let cache =
            self.sources.cache().filter(|(_, is_automatic)| *is_automatic).map(|(cache, _)| cache);
        let Some(mut search) = Search::new(plan)? else {
            return self.inner.create_physical_plan(plan, session).await;
        };
        for database in &search.databases {
            database.meet().await?;
        }
        // A query that did not ask for the cache does not need it to be up.
        if let Some(cache) = cache
            && cache.meet().await.is_ok()
        {
            search.databases.extend((!search.databases.contains(&cache)).then(|| cache.clone()));
            search.open.push(cache);
        }
        self.inner.create_physical_plan(&search.ways(plan)?.local.plan, session).await
    }
}

/// All of `plan` as one query of `database`, if it can run there with no rows moved.
pub(crate) fn written_for(database: &Arc<Database>, plan: &LogicalPlan) -> Result<Written<Select>> {
    let Some(search) = Search::new(plan)? else {
        return Ok(Err("it reads no table of it".into()));
    };
    let ways = Search { by_cost: false, moves: false, ..search }.ways(plan)?;
    Ok(match ways.at(database) {
        Some(remote) => Ok(remote.select.clone()),
        None => Err(ways.refusal.unwrap_or_else(|| "it reads other sources".into())),
    })
}

struct Search {
    /// The query's own, and the cache.
    databases: Vec<Arc<Database>>,
    /// Those that rows may go into unasked.
    open: Vec<Arc<Database>>,
    /// Otherwise a step runs in a database whenever its inputs are there.
    by_cost: bool,
    moves: bool,
    only_scans: bool,
    in_bulk: bool,
}

/// The ways to have one step's rows.
#[derive(Clone)]
struct Ways {
    /// The step as it was planned.
    plan: LogicalPlan,
    size: Size,
    local: Local,
    remote: Vec<Remote>,
    /// Why a database that had the inputs of this step or an earlier one could not run it.
    refusal: Option<String>,
}

#[derive(Clone)]
struct Local {
    plan: LogicalPlan,
    cost: f64,
}

#[derive(Clone)]
struct Remote {
    database: Arc<Database>,
    select: Select,
    uploads: Vec<(Upload, LogicalPlan)>,
    steps: Vec<&'static str>,
    cost: f64,
}

impl Ways {
    fn at(&self, database: &Database) -> Option<&Remote> {
        self.remote.iter().find(|remote| *remote.database == *database)
    }
}

impl Search {
    /// `None` if the plan has nothing to do with databases.
    fn new(plan: &LogicalPlan) -> Result<Option<Self>> {
        let (mut databases, mut hints) = (Vec::new(), Vec::new());
        plan.apply_with_subqueries(|node| {
            databases.extend(RemoteTable::of(node).map(|table| table.database));
            hints.extend(Hint::of(node).cloned());
            Ok(TreeNodeRecursion::Continue)
        })?;
        if databases.is_empty() && hints.is_empty() {
            return Ok(None);
        }
        let open =
            Vec::from_iter(databases.iter().filter(|database| database.takes_moves).cloned());

        // The outermost hint holds.
        let (mut by_cost, mut in_bulk, mut moves, mut is_forced) = (true, true, true, false);
        let mut only_scans = false;
        for hint in hints.into_iter().rev() {
            match hint {
                Hint::ByCost(is_on) => by_cost = is_on,
                Hint::InBulk(is_on) => in_bulk = is_on,
                Hint::NoMoves => moves = false,
                Hint::OnlyScans => (moves, only_scans) = (false, true),
                Hint::Move(target) => {
                    databases.extend(target);
                    is_forced = true;
                }
            }
        }

        databases.sort_by(|a, b| a.name().cmp(b.name()));
        databases.dedup();
        Ok(Some(Self {
            databases,
            open,
            by_cost: by_cost && !is_forced,
            moves,
            only_scans,
            in_bulk,
        }))
    }

    fn costs(&self) -> Costs {
        Costs { by_rule: !self.by_cost }
    }

    #[recursive::recursive]
    fn ways(&self, plan: &LogicalPlan) -> Result<Ways> {
        let mut inputs =
            plan.inputs().into_iter().map(|input| self.ways(input)).collect::<Result<Vec<_>>>()?;
        if let Some(hint) = Hint::of(plan) {
            return self.hinted(hint, plan, inputs.remove(0));
        }
        let placed = |subquery: LogicalPlan| Ok(Transformed::yes(self.ways(&subquery)?.local.plan));
        let mut step = plan.clone().map_subqueries(placed)?.data;
        if let Some((there, here)) = split_filter(&step, &inputs)? {
            inputs = vec![self.step(&there, inputs)?];
            step = here;
        }
        Ok(Ways { plan: plan.clone(), ..self.step(&step, inputs)? })
    }

    fn step(&self, plan: &LogicalPlan, inputs: Vec<Ways>) -> Result<Ways> {
        let sizes = Vec::from_iter(inputs.iter().map(|input| &input.size));
        let (size, name) = (Size::of(plan, &sizes), step_name(plan));
        let (mut remote, mut refusal) = (Vec::from_iter(scan(plan)?), None);
        for database in self.databases.iter().filter(|_| !self.only_scans) {
            let found = inputs.iter().map(|input| {
                input.at(database).cloned().or_else(|| self.unasked_move(input, database))
            });
            let Some(found) = found.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) else {
                continue;
            };
            match Select::step(plan, found.iter().map(|it| it.select.clone()).collect()) {
                Ok(select) => remote.push(Remote {
                    database: database.clone(),
                    select,
                    cost: self.costs().step(plan, &sizes, Some(database))
                        + found.iter().map(|it| it.cost).sum::<f64>(),
                    steps: found.iter().flat_map(|it| it.steps.clone()).chain(name).collect(),
                    uploads: found.into_iter().flat_map(|it| it.uploads).collect(),
                }),
                Err(_) if matches!(plan, LogicalPlan::Explain(_) | LogicalPlan::Analyze(_)) => {}
                Err(reason) if inputs.iter().all(|input| input.at(database).is_some()) => {
                    refusal = Some(reason)
                }
                Err(_) => {}
            }
        }
        let reason = match &refusal {
            Some(refusal) => refusal,
            None if !remote.is_empty() => "that costs less",
            None => "its inputs are in different places",
        };
        let reason = format!("the {} runs in Transom: {reason}", name.unwrap_or("next step"));
        let mut plans = inputs.iter().map(|input| match name.is_some() || refusal.is_some() {
            true => Fetch::explained(input.local.plan.clone(), &reason),
            false => input.local.plan.clone(),
        });
        let here = Local {
            plan: plan
                .clone()
                .map_children(|_| Ok(Transformed::yes(plans.next().expect("one for each input"))))?
                .data,
            cost: self.costs().step(plan, &sizes, None)
                + inputs.iter().map(|it| it.local.cost).sum::<f64>(),
        };
        let fetched = remote.iter().map(|remote| self.fetched(remote, plan, &size));
        let local = fetched
            .chain(RemoteTable::of(plan).is_none().then_some(here))
            .min_by(|a, b| a.cost.total_cmp(&b.cost));
        let local = local.expect("a table can be fetched, and any other step run here");
        let refusal = inputs.into_iter().find_map(|input| input.refusal).or(refusal);
        Ok(Ways { plan: plan.clone(), size, local, remote, refusal })
    }

    fn fetched(&self, remote: &Remote, plan: &LogicalPlan, size: &Size) -> Local {
        let reason = match self.by_cost {
            true => "it gives Transom's answer, at the least cost",
            false => "it gives Transom's answer, and costs are not compared",
        };
        let cost = remote.cost + self.costs().fetch(size, &remote.database);
        Local { plan: Fetch::plan(remote, plan, size.rows, reason, self.in_bulk), cost }
    }

    fn unasked_move(&self, input: &Ways, database: &Arc<Database>) -> Option<Remote> {
        (self.by_cost && self.open.contains(database)).then(|| self.moved(input, database).ok())?
    }

    fn moved(&self, input: &Ways, database: &Arc<Database>) -> Written<Remote> {
        let holds = |test: fn(&LogicalPlan) -> bool| {
            input.local.plan.exists(|node| Ok(test(node))).unwrap_or(true)
        };
        // DataFusion would drop a sort that nothing above it asks for.
        if !self.moves || holds(|node| matches!(node, LogicalPlan::Sort(_))) {
            return Err("its rows cannot be moved".into());
        }
        let has_order = !holds(|node| {
            Fetch::of(node).is_some()
                || matches!(node, LogicalPlan::Join(_) | LogicalPlan::Aggregate(_))
        });
        let table = Temporary::new(
            Keeping::Temporary,
            has_order || input.plan.schema().fields().is_empty(),
        );
        let select = Select::moved(database.server(), &table, input.plan.schema())?;
        let rows = Fetch::explained(
            input.local.plan.clone(),
            &format!("the rows move into {}", database.name()),
        );
        Ok(Remote {
            database: database.clone(),
            select,
            uploads: vec![(Upload { table, rows: input.size.rows as u64 }, rows)],
            steps: Vec::new(),
            cost: input.local.cost + self.costs().load(&input.size, database),
        })
    }

    fn hinted(&self, hint: &Hint, plan: &LogicalPlan, input: Ways) -> Result<Ways> {
        let remote = match hint {
            Hint::Move(None) => Vec::new(),
            Hint::Move(Some(database)) if self.moves => match input.at(database) {
                Some(already) => vec![already.clone()],
                None => Vec::from_iter(self.moved(&input, database).ok()),
            },
            _ => input.remote.clone(),
        };
        Ok(Ways { plan: plan.clone(), remote, ..input })
    }
}

fn scan(plan: &LogicalPlan) -> Result<Option<Remote>> {
    let (LogicalPlan::TableScan(scan), Some(table)) = (plan, RemoteTable::of(plan)) else {
        return Ok(None);
    };
    let columns =
        scan.projection.clone().unwrap_or_else(|| (0..table.description.columns.len()).collect());
    for column in columns.iter().map(|&index| &table.description.columns[index]) {
        if let Some(fault) = &column.fault {
            misuse!("{}: column {:?} {fault}", scan.table_name.table(), column.name);
        }
    }
    let select = Select::scan(&table, &columns, scan.fetch);
    Ok(Some(Remote {
        database: table.database,
        select,
        uploads: Vec::new(),
        steps: vec!["scan"],
        cost: 0.0,
    }))
}

/// A filter as two, if the database that has its rows can test only some of its conditions.
fn split_filter(plan: &LogicalPlan, inputs: &[Ways]) -> Result<Option<(LogicalPlan, LogicalPlan)>> {
    let (LogicalPlan::Filter(filter), [Ways { remote, .. }]) = (plan, inputs) else {
        return Ok(None);
    };
    let Some(home) = remote.iter().min_by_key(|remote| remote.uploads.len()) else {
        return Ok(None);
    };
    let over = |input, condition| Filter::try_new(condition, input).map(LogicalPlan::Filter);
    let runs_there = |condition: &Expr| {
        over(filter.input.clone(), condition.clone())
            .is_ok_and(|it| Select::step(&it, vec![home.select.clone()]).is_ok())
    };
    let (there, here): (Vec<_>, Vec<_>) =
        split_conjunction(&filter.predicate).into_iter().cloned().partition(runs_there);
    let Some((there, here)) = conjunction(there).zip(conjunction(here)) else { return Ok(None) };
    let there = over(filter.input.clone(), there)?;
    Ok(Some((there.clone(), over(Arc::new(there), here)?)))
}

fn step_name(plan: &LogicalPlan) -> Option<&'static str> {
    Some(match plan {
        LogicalPlan::Filter(_) => "filter",
        LogicalPlan::Window(_) => "window",
        LogicalPlan::Aggregate(_) => "grouping",
        LogicalPlan::Join(_) => "join",
        LogicalPlan::Sort(_) => "sort",
        LogicalPlan::Limit(_) => "limit",
        LogicalPlan::Union(_) => "union",
        _ => return None,
    })
}
